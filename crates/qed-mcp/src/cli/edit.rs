//! `qed mcp add` and `qed mcp remove`.

use std::path::{Path, PathBuf};

use clap::Args;
use qed_config::Config;
use serde_json::{Map, Value, json};

use super::{Named, Result};
use crate::config::{SERVERS_KEY, ServerConfig, global_file, project_file};

const STDIO: &str = "For a command";
const HTTP: &str = "For a URL";

#[derive(Args)]
#[command(
    override_usage = "qed mcp add <SERVER> [OPTIONS] -- <COMMAND>...\n       qed mcp add <SERVER> [OPTIONS] --url <URL>"
)]
pub struct Add {
    #[command(flatten)]
    named: Named,
    /// The program that serves over stdio, and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "url", conflicts_with = "url")]
    command: Vec<String>,
    /// How the model reaches its tools: codemode (the default), deferred, direct or hidden
    #[arg(long, value_name = "MODE")]
    exposure: Option<String>,
    /// What it is for, as the model is told
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,

    /// Set a variable (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, conflicts_with = "url", help_heading = STDIO)]
    env: Vec<(String, String)>,
    /// Start it in this directory
    #[arg(long, value_name = "DIR", conflicts_with = "url", help_heading = STDIO)]
    cwd: Option<String>,

    /// Its streamable HTTP endpoint
    #[arg(long, help_heading = HTTP)]
    url: Option<String>,
    /// Send a header (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, conflicts_with = "command", help_heading = HTTP)]
    header: Vec<(String, String)>,
    /// Send this variable's value as the bearer token
    #[arg(long, value_name = "NAME", conflicts_with = "command", help_heading = HTTP)]
    bearer_token_env_var: Option<String>,
    /// Sign in as a client that is registered already
    #[arg(long, value_name = "ID", conflicts_with = "command", help_heading = HTTP)]
    oauth_client_id: Option<String>,
    /// That client's secret, which may be ${NAME} or !command
    #[arg(long, value_name = "SECRET", conflicts_with = "command", help_heading = HTTP, allow_hyphen_values = true)]
    oauth_client_secret: Option<String>,
    /// The port that the browser is sent back to
    #[arg(long, value_name = "PORT", conflicts_with = "command", help_heading = HTTP)]
    oauth_callback_port: Option<u16>,
    /// The name to register under
    #[arg(long, value_name = "NAME", conflicts_with = "command", help_heading = HTTP)]
    oauth_client_name: Option<String>,
    /// auto, cimd or dcr; saved for pi, since qed always registers
    #[arg(long, value_name = "MODE", conflicts_with = "command", help_heading = HTTP)]
    oauth_client_registration: Option<String>,
}

impl Add {
    pub fn run(self, config: &Config) -> Result<String> {
        let (name, (scope, file), entry) = (&self.named.server, place(self.named.local, config), self.entry());
        ServerConfig::parse(name, entry.clone())?;
        let others = names_in(&file)?;
        let is_twin = |other: &&String| *other != name && other.replace('-', "_") == name.replace('-', "_");
        if let Some(twin) = others.iter().find(is_twin) {
            return Err(format!("\"{name}\" would give its tools the same names as \"{twin}\" in {}.", file.display()));
        }
        // The user's own file may come to hold keys; a project's is there to be shared.
        if !self.named.local && !file.exists() {
            let created = qed_files::write_private(&file, b"{\n}\n");
            created.map_err(|error| format!("cannot write {}: {error}", file.display()))?;
        }
        qed_files::edit_json(&file, &[SERVERS_KEY, name], Some(entry)).map_err(|error| error.to_string())?;

        let verb = if others.contains(name) { "Replaced" } else { "Added" };
        let mut lines = vec![format!("{verb} {scope} MCP server \"{name}\" in {}.", file.display())];
        // The file may be the first thing in the project to need trust.
        if self.named.local && !config.would_trust() {
            lines.push("The project is not trusted, so that file is ignored until you run `qed /trust`.".into());
        }
        let has_key = self.headers().keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        lines.push(match self.url.is_some() && !has_key {
            true => format!("Check it with: qed mcp list. If it requires sign-in: qed mcp login {name}"),
            false => "Check it with: qed mcp list".into(),
        });
        Ok(lines.join("\n"))
    }

    fn entry(&self) -> Value {
        given(json!({
            "command": self.command.first(),
            "args": self.command.get(1..),
            "env": Value::from_iter(self.env.clone()),
            "cwd": self.cwd,
            "url": self.url,
            "headers": self.headers(),
            "oauth": given(json!({
                "clientId": self.oauth_client_id,
                "clientSecret": self.oauth_client_secret,
                "callbackPort": self.oauth_callback_port,
                "clientName": self.oauth_client_name,
                "clientRegistration": self.oauth_client_registration,
            })),
            "exposure": self.exposure,
            "description": self.description,
        }))
    }

    fn headers(&self) -> Map<String, Value> {
        let bearer =
            self.bearer_token_env_var.iter().map(|name| ("Authorization".into(), format!("Bearer ${{{name}}}")));
        self.header.iter().cloned().chain(bearer).map(|(name, value)| (name, value.into())).collect()
    }
}

pub fn remove(Named { server: name, local }: &Named, config: &Config) -> Result<String> {
    let (scope, file) = place(*local, config);
    if qed_files::edit_json(&file, &[SERVERS_KEY, name], None).map_err(|error| error.to_string())? {
        return Ok(format!("Removed {scope} MCP server \"{name}\" from {}.", file.display()));
    }
    let (_, other) = place(!local, config);
    let advice = match names_in(&other).is_ok_and(|names| names.contains(name)) {
        true => format!(" It is defined in {}; {} --local.", other.display(), if *local { "omit" } else { "use" }),
        false => String::new(),
    };
    Err(format!("No {scope} MCP server named \"{name}\" in {}.{advice}", file.display()))
}

fn place(is_local: bool, config: &Config) -> (&'static str, PathBuf) {
    if is_local { ("project", project_file(config)) } else { ("global", global_file(config)) }
}

fn names_in(file: &Path) -> Result<Vec<String>> {
    let parsed = qed_files::read_json::<Value>(file).map_err(|error| error.to_string())?;
    match parsed.as_ref().and_then(|parsed| parsed.value.get(SERVERS_KEY)) {
        Some(Value::Object(servers)) => Ok(servers.keys().cloned().collect()),
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(_) => Err(format!("{}: {SERVERS_KEY} must be an object, with a key for each server", file.display())),
    }
}

/// Leaves out the fields that are null or have no items.
fn given(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    }
    object
}

fn pair(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
