//! `/mcp` and `/mcp-prompt`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use qed_agent::{Arguments, Command, CommandError, CommandSpec, Host, Needs, Report, Stop, async_trait};
use serde_json::{Value, json};

use crate::config::{SERVERS_KEY, ServerConfig, Source, Transport};
use crate::elicit::text;
use crate::hub::{Hub, exposure};
use crate::server::{Server, State};

/// How long a listing waits for servers that are starting.
const PATIENCE: Duration = Duration::from_secs(3);

pub const COMMANDS: &[CommandSpec] = &[
    CommandSpec {
        name: "mcp",
        usage: "[[reconnect|enable|disable|login|logout] SERVER | exposure SERVER HOW] [--project]",
        summary: "Show or manage MCP servers",
        needs: Needs::Nothing,
    },
    CommandSpec {
        name: "mcp-prompt",
        usage: "[SERVER NAME [KEY=VALUE...]]",
        summary: "List the prompts of MCP servers, or run one",
        needs: Needs::Writing,
    },
];

#[async_trait]
impl Command for Hub {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, name: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let words = Vec::from_iter(arguments.words.iter().map(String::as_str));
        let work = async {
            match name {
                "mcp" => self.manage(&words, arguments.has("--project"), host).await,
                _ => self.prompt(&words, &host.conversation().person).await,
            }
        };
        host.cancel().run_until_cancelled(work).await.ok_or_else(Stop::cancelled)?
    }
}

impl Hub {
    async fn manage(&self, words: &[&str], in_project: bool, host: &dyn Host) -> Result<Report, CommandError> {
        let server = match *words {
            [] => return Ok(self.listing().await),
            [name] | [_, name, ..] => &self.server(name)?,
        };
        let mut config = ServerConfig::clone(&server.config());
        match *words {
            [_] => {}
            ["reconnect", _] => {
                server.stop();
                server.connect().await.map_err(CommandError::failed)?;
            }
            ["login", _] => {
                let conversation = host.conversation();
                server.sign_in(&conversation.person, &conversation.events).await.map_err(CommandError::failed)?;
            }
            ["logout", name] => {
                let had_tokens = match server.oauth() {
                    Some(oauth) => oauth.sign_out().await.map_err(CommandError::failed)?,
                    None => false,
                };
                if had_tokens {
                    server.stop();
                }
                let said = if had_tokens { "Signed out of" } else { "You were not signed in to" };
                return Ok(Report::text(format!("{said} {name}."), json!({"signedOut": had_tokens})));
            }
            [action @ ("enable" | "disable"), _] => {
                config.enabled = action == "enable";
                self.save(server, "enabled", json!(config.enabled), config, in_project)?;
            }
            ["exposure", _, how] => {
                let unknown = |_| CommandError::Usage("the exposures are codemode, deferred, direct and hidden".into());
                config.exposure = serde_json::from_value(how.to_lowercase().into()).map_err(unknown)?;
                self.save(server, "exposure", json!(config.exposure), config, in_project)?;
            }
            _ => return Err(CommandError::Arguments),
        }
        wake([server]).await;
        Ok(details(server))
    }

    pub(crate) fn server(&self, name: &str) -> Result<Arc<Server>, CommandError> {
        self.servers().into_iter().find(|server| server.config().name == name).ok_or_else(|| {
            let names = Vec::from_iter(self.servers().iter().map(|server| server.config().name.clone()));
            let known =
                if names.is_empty() { "none is configured".into() } else { format!("there are {}", names.join(", ")) };
            CommandError::Usage(format!("there is no MCP server `{name}`; {known}"))
        })
    }

    /// Writes to the file that has the last word on the server, or with `in_project` to the project's.
    fn save(
        &self,
        server: &Server,
        key: &str,
        value: Value,
        mut config: ServerConfig,
        in_project: bool,
    ) -> Result<(), CommandError> {
        if in_project && config.source == Source::Global {
            config.source = Source::Overridden;
        }
        let untrusted = || CommandError::failed("this project's mcp.json would not be read; run /trust first");
        let file = match config.source {
            Source::Global => Some(&self.global_file),
            Source::Project | Source::Overridden => Some(self.project_file.as_ref().ok_or_else(untrusted)?),
            Source::Session | Source::Extension => None,
        };
        if let Some(file) = file {
            qed_files::edit_json(file, &[SERVERS_KEY, &config.name, key], Some(value)).map_err(CommandError::failed)?;
        }
        server.reconfigure(config);
        Ok(())
    }

    async fn listing(&self) -> Report {
        wake(&self.servers()).await;
        let mut servers = Vec::from_iter(self.servers().iter().map(|server| describe(server)));
        servers.sort_by_key(|server| server["error"].is_null());
        let data = json!({"servers": servers, "problems": self.problems});
        if servers.is_empty() && self.problems.is_empty() {
            return Report::text("No MCP server is configured. `qed mcp add` adds one.", data);
        }
        let rows = servers.iter().map(|server| {
            let [name, state, exposure, source] = ["name", "state", "exposure", "source"].map(|key| text(&server[key]));
            let tools = server["tools"].as_array().map_or(0, Vec::len).to_string();
            [name, state, tools, exposure, source, server["error"].as_str().unwrap_or_default().into()]
        });
        let problems = self.problems.iter().map(|problem| ["", "", "", "", "", problem].map(String::from));
        Report::table(["Server", "State", "Tools", "Exposure", "Source", "Problem"], rows.chain(problems), data)
    }
}

/// Starts those that are idle, and gives them a moment.
pub(crate) async fn wake<'a>(servers: impl IntoIterator<Item = &'a Arc<Server>>) {
    let waking = join_all(servers.into_iter().map(|server| {
        if server.recalled().state == State::Idle {
            server.start();
        }
        server.settled()
    }));
    let _ = tokio::time::timeout(PATIENCE, waking).await;
}

fn describe(server: &Server) -> Value {
    let (config, status) = (server.config(), server.status());
    let catalog = status.catalog.unwrap_or_default();
    let tools = catalog.tools.iter().map(|tool| {
        let exposure = exposure(&config, tool);
        json!({"name": tool.name, "fullName": tool.full_name, "exposure": exposure, "description": tool.description})
    });
    let address = match &config.transport {
        Transport::Stdio { command, args, .. } => [std::slice::from_ref(command), args].concat().join(" "),
        Transport::Http { url, .. } => url.to_string(),
    };
    json!({
        "name": config.name,
        "state": status.state.name(),
        "error": status.state.trouble(),
        "address": server.context.secrets.mask(&address),
        "exposure": config.exposure,
        "source": config.source,
        "tools": Vec::from_iter(tools),
        "log": server.log(),
    })
}

fn details(server: &Server) -> Report {
    let data = describe(server);
    let fact = |label, key: &str| Some((label, data[key].as_str()?.to_owned()));
    let labels = [("Server", "name"), ("State", "state"), ("Problem", "error"), ("Address", "address")];
    let labels = labels.into_iter().chain([("Exposure", "exposure"), ("Source", "source")]);
    let mut facts = Vec::from_iter(labels.filter_map(|(label, key)| fact(label, key)));
    let tools = data["tools"].as_array().into_iter().flatten();
    let tools = tools.map(|tool| format!("{} ({})", text(&tool["fullName"]), text(&tool["exposure"])));
    for (label, lines) in
        [("Tools", Vec::from_iter(tools)), ("Log", text(&data["log"]).lines().map(String::from).collect())]
    {
        facts.extend(std::iter::once(label).chain(std::iter::repeat("")).zip(lines));
    }
    Report::facts(facts, data)
}
