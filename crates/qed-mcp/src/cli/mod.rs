//! `qed mcp`, with pi's flags and wording.

mod edit;
mod list;

use std::sync::Arc;
use std::time::Duration;

use clap::{Args, Parser};
use qed_agent::{Events, Person, Report};
use qed_config::{Config, Trust};
use qed_secrets::Secrets;
use serde_json::json;

use crate::auth::OAuth;
use crate::config::{Configured, Source, Transport, global_file, project_file};
use crate::server::{Context, Server, State};

type Result<T> = std::result::Result<T, String>;

/// Set up MCP servers, check them and sign in to them. They are kept in ~/.pi/agent/mcp.json and, for a trusted
/// project, in .pi/mcp.json.
#[derive(Parser)]
#[command(name = "qed mcp", bin_name = "qed mcp", no_binary_name = true)]
pub enum Command {
    /// Add a server, or replace the one of that name
    Add(Box<edit::Add>),
    /// Remove a server
    Remove(Named),
    /// Connect to each server and show its tools; exit with 1 if any has a problem
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Sign in to a server in a browser
    Login {
        #[command(flatten)]
        named: Named,
        /// Give up after this long
        #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds)]
        timeout: Duration,
    },
    /// Delete a server's stored sign-in
    Logout(Named),
}

#[derive(Args)]
pub struct Named {
    /// The server's name: letters, digits, `_` and `-`
    server: String,
    /// The server is in the project's .pi/mcp.json
    #[arg(short, long)]
    local: bool,
}

impl Command {
    /// Returns the answer, and whether all is well.
    pub async fn run(
        self,
        config: &Config,
        secrets: Secrets,
        person: Person,
        events: Events,
    ) -> Result<(Report, bool)> {
        let context = || Arc::new(Context::new(config, secrets));
        let text = match self {
            Self::Add(add) => add.run(config)?,
            Self::Remove(named) => edit::remove(&named, config)?,
            Self::List { json } => return Ok(list::list(config, context(), json).await),
            Self::Login { named, timeout } => {
                let (server, oauth) = named.find(config, context(), "login")?;
                login(&server, &oauth, timeout, &person, &events).await?
            }
            Self::Logout(named) => match named.find(config, context(), "logout")?.1.sign_out().await? {
                true => format!("Signed out of MCP server \"{}\".", named.server),
                false => format!("No stored credentials for MCP server \"{}\".", named.server),
            },
        };
        Ok((Report::text(&text, json!(text)), true))
    }
}

impl Named {
    fn find(&self, config: &Config, context: Arc<Context>, verb: &str) -> Result<(Arc<Server>, OAuth)> {
        let (name, Configured { servers, problems, .. }) = (&self.server, Configured::load(config));
        let Some(found) = servers.iter().find(|server| server.name == *name) else {
            let names: Vec<_> = servers.iter().map(|server| server.name.as_str()).collect();
            let mut parts = vec![format!("No MCP server named \"{name}\".")];
            parts.extend(
                qed_files::nearest(name, names.iter().copied()).map(|near| format!("Did you mean \"{near}\"?")),
            );
            parts.extend(left_out(config));
            parts.push(format!("Configured: {}.", if names.is_empty() { "none".into() } else { names.join(", ") }));
            parts.extend(problems.iter().map(|problem| format!("\nconfig error: {problem}")));
            return Err(parts.join(" "));
        };
        if self.local && found.source != Source::Project {
            let file = global_file(config);
            return Err(format!("MCP server \"{name}\" is defined in {}; omit --local.", file.display()));
        }
        if let Transport::Http { provider: Some(provider), .. } = &found.transport {
            return Err(format!(
                "MCP server \"{name}\" uses the login of {provider}: run `qed auth {verb} {provider}`."
            ));
        }
        let mut found = found.clone();
        // One may sign in to a server before turning it on.
        found.enabled = true;
        let server = Server::new(found, context);
        let oauth = server.oauth().cloned().ok_or_else(|| {
            format!("MCP server \"{name}\" does not use OAuth: it is a command, or has an Authorization header.")
        })?;
        Ok((server, oauth))
    }
}

async fn login(server: &Server, oauth: &OAuth, limit: Duration, person: &Person, events: &Events) -> Result<String> {
    let named = format!("MCP server \"{}\"", server.config().name);
    let tools = || server.status().catalog.map_or(0, |catalog| catalog.tools.len());
    // A refusal also says where to sign in.
    match server.connect().await {
        Ok(()) if !oauth.lacks_scope().await => {
            return Ok(format!("Already signed in to {named} ({} tools).", tools()));
        }
        Err(reason) if !matches!(server.status().state, State::NeedsSignIn(_)) => return Err(reason),
        _ => {}
    }
    let late = |_| format!("Sign-in to {named} was not completed within {} seconds.", limit.as_secs_f64());
    let signed_in = tokio::time::timeout(limit, oauth.sign_in(person, events)).await.map_err(late)?;
    signed_in.map_err(|reason| format!("Sign-in to {named} failed: {reason}"))?;
    server.stop();
    server.connect().await.map_err(|reason| format!("Signed in, but {reason}"))?;
    Ok(format!("Signed in to {named} ({} tools).", tools()))
}

/// Says so if the project's file is there but not read.
fn left_out(config: &Config) -> Option<String> {
    let file = project_file(config);
    (config.trust != Trust::Trusted && file.exists()).then(|| {
        format!("{} is ignored because the project is not trusted. To trust it, run `qed /trust`.", file.display())
    })
}

fn seconds(text: &str) -> Result<Duration> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "expected a number of seconds above 0".into())
}
