//! `mcp.json`: which servers there are, and how each is reached.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use qed_agent::Exposure;
use qed_config::{Config, Trust};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::auth::{self, OAuthSettings};

pub(crate) const SERVERS_KEY: &str = "mcpServers";
pub(crate) const NO_SSE: &str = "the old SSE transport is not supported; use the server's streamable HTTP URL, \
    which often ends in /mcp";
/// All that a project may change in a server that it does not define.
const OVERRIDES: [&str; 3] = ["enabled", "exposure", "toolExposure"];
const MAX_TIMEOUT_SECONDS: f64 = 1e7;

#[derive(Clone)]
pub struct ServerConfig {
    pub name: String,
    pub transport: Transport,
    pub enabled: bool,
    pub exposure: Exposure,
    pub source: Source,
    pub(crate) tool_exposure: IndexMap<String, Exposure>,
    pub(crate) description: String,
    pub(crate) timeout: Duration,
    pub(crate) is_stateless: bool,
    unknown_keys: Vec<String>,
}

/// Has no `Debug`, since it may hold secrets.
#[derive(Clone, PartialEq)]
pub enum Transport {
    Stdio { command: String, args: Vec<String>, env: IndexMap<String, String>, cwd: Option<String> },
    Http { url: Url, headers: IndexMap<String, String>, oauth: Box<OAuthSettings>, provider: Option<String> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Global,
    Project,
    /// Global, with some of its keys set by the project.
    Overridden,
    /// From the program that drives qed. Its values are taken literally.
    Session,
    Extension,
}

#[derive(Default)]
pub struct Configured {
    pub servers: Vec<ServerConfig>,
    /// Why an entry or a file was skipped.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    pub(crate) declines_codemode: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    mcp_servers: Map<String, Value>,
    auto_enable_codemode: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    r#type: Option<String>,
    command: Option<String>,
    args: Vec<String>,
    env: IndexMap<String, String>,
    cwd: Option<String>,
    url: Option<String>,
    headers: IndexMap<String, String>,
    oauth: OAuthSettings,
    auth: Option<ProviderAuth>,
    timeout: Option<f64>,
    protocol: Option<Protocol>,
    enabled: Option<bool>,
    /// As several other clients spell it.
    disabled: bool,
    description: String,
    exposure: Option<Exposure>,
    tool_exposure: IndexMap<String, Exposure>,
}

#[derive(Deserialize)]
struct ProviderAuth {
    provider: String,
}

#[derive(Deserialize, PartialEq)]
enum Protocol {
    #[serde(rename = "auto")]
    Auto,
    #[serde(rename = "2026-07-28")]
    Stateless,
}

pub fn global_file(config: &Config) -> PathBuf {
    config.dirs.agent.join("mcp.json")
}

pub fn project_file(config: &Config) -> PathBuf {
    config.cwd.join(".pi/mcp.json")
}

impl Configured {
    pub fn load(config: &Config) -> Self {
        let mut configured = Self::default();
        let mut global = Map::new();
        configured.read(&global_file(config), Source::Global, &mut global);
        if config.trust == Trust::Trusted {
            configured.read(&project_file(config), Source::Project, &mut global);
        }
        configured
    }

    /// Adds the servers of the program that drives qed, in place of any with the same names.
    pub fn with(self, entries: &Map<String, Value>) -> Self {
        self.with_those_of(Source::Session, entries)
    }

    fn with_those_of(mut self, source: Source, entries: &Map<String, Value>) -> Self {
        for (name, entry) in entries {
            let added = ServerConfig::parse(name, entry.clone()).and_then(|it| self.add(it, source));
            self.problems.extend(added.err().map(|problem| format!("MCP {problem}")));
        }
        self
    }

    /// The servers that extensions have registered.
    pub(crate) fn registered(entries: &Map<String, Value>) -> Self {
        Self::default().with_those_of(Source::Extension, entries)
    }

    fn read(&mut self, path: &Path, source: Source, global: &mut Map<String, Value>) {
        let (file, unknown) = match qed_files::read_json::<File>(path) {
            Ok(Some(parsed)) => (parsed.value, parsed.unknown),
            Ok(None) => return,
            Err(error) => return self.problems.push(error.to_string()),
        };
        let origin = path.display();
        // Other programs keep keys of their own in this file. `servers` is where VS Code keeps the servers.
        for key in unknown.iter().filter(|key| *key == "servers" || file.mcp_servers.is_empty() && *key != "$schema") {
            self.warnings.push(format!("{origin}: `{key}` is not read; servers go under `{SERVERS_KEY}`"));
        }
        self.declines_codemode = file.auto_enable_codemode.map_or(self.declines_codemode, |enable| !enable);
        for (name, entry) in &file.mcp_servers {
            let is_override = |keys: &&Map<_, _>| !["command", "url", "type"].iter().any(|key| keys.contains_key(*key));
            let parsed = match entry.as_object().filter(is_override).filter(|_| source == Source::Project) {
                Some(keys) => overridden(name, keys, global).map(|server| (server, Source::Overridden)),
                None => ServerConfig::parse(name, entry.clone()).map(|server| (server, source)),
            };
            let added = parsed.and_then(|(server, source)| {
                let unknown = server.unknown_keys.iter().filter(|_| source != Source::Overridden);
                self.warnings.extend(unknown.map(|key| format!("{origin}: server `{name}`: `{key}` is not known")));
                self.add(server, source)
            });
            self.problems.extend(added.err().map(|problem| format!("{origin}: {problem}")));
        }
        *global = file.mcp_servers;
    }

    fn add(&mut self, server: ServerConfig, source: Source) -> Result<(), String> {
        let server = ServerConfig { source, ..server };
        let name = &server.name;
        if matches!(source, Source::Project | Source::Session)
            && matches!(server.transport, Transport::Http { provider: Some(_), .. })
        {
            return Err(format!("server `{name}`: only the global mcp.json may send a provider's key with `auth`"));
        }
        match self.servers.iter_mut().find(|other| other.namespace() == server.namespace()) {
            Some(other) if other.name != *name && source != Source::Session => {
                return Err(format!("server `{name}` would have the same tool names as `{}`", other.name));
            }
            Some(other) => *other = server,
            None => self.servers.push(server),
        }
        Ok(())
    }
}

fn overridden(name: &str, keys: &Map<String, Value>, global: &Map<String, Value>) -> Result<ServerConfig, String> {
    let Some(Value::Object(mut entry)) = global.get(name).cloned() else {
        return Err(format!("server `{name}` needs `command` or `url`, or a global server of that name"));
    };
    if let Some(key) = keys.keys().find(|key| !OVERRIDES.contains(&key.as_str())) {
        return Err(format!("server `{name}`: a project cannot override `{key}`, only {}", OVERRIDES.join(", ")));
    }
    entry.extend(keys.clone());
    ServerConfig::parse(name, entry.into())
}

impl ServerConfig {
    pub fn parse(name: &str, entry: Value) -> Result<Self, String> {
        let origin = format!("server `{name}`");
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
            return Err(format!("{origin}: a name holds only letters, digits, _ and -"));
        }
        let Value::Object(entry) = entry else { return Err(format!("{origin} must be an object")) };
        let parsed = qed_files::from_value::<Entry>(tidy(entry).into(), &origin).map_err(|error| error.to_string())?;
        let mut entry = parsed.value;
        let timeout = entry.timeout.unwrap_or(60.0);
        if timeout <= 0.0 {
            return Err(format!("{origin}: `timeout` must be a number of seconds above zero"));
        }
        Ok(Self {
            name: name.to_owned(),
            enabled: entry.enabled.unwrap_or(!entry.disabled),
            exposure: entry.exposure.unwrap_or(Exposure::Codemode),
            source: Source::Global,
            tool_exposure: std::mem::take(&mut entry.tool_exposure),
            description: std::mem::take(&mut entry.description),
            timeout: Duration::from_secs_f64(timeout.min(MAX_TIMEOUT_SECONDS)),
            is_stateless: entry.protocol == Some(Protocol::Stateless),
            unknown_keys: parsed.unknown,
            transport: entry.transport().map_err(|problem| format!("{origin}: {problem}"))?,
        })
    }

    /// `tool` is the server's own name for it.
    pub fn exposure_of(&self, tool: &str) -> Exposure {
        let by_pattern = || self.tool_exposure.iter().find(|(pattern, _)| fits(pattern, tool)).map(|(_, it)| it);
        *self.tool_exposure.get(tool).or_else(by_pattern).unwrap_or(&self.exposure)
    }

    /// Every way in which some tool of the server may be reached.
    pub(crate) fn exposures(&self) -> Vec<Exposure> {
        let all = self.tool_exposure.values().chain([&self.exposure]).copied();
        all.filter(|exposure| self.enabled && *exposure != Exposure::Hidden).collect()
    }

    pub(crate) fn namespace(&self) -> String {
        format!("mcp__{}", self.name.replace('-', "_"))
    }

    pub(crate) fn connects_like(&self, other: &Self) -> bool {
        let way = |it: &Self| (it.timeout, it.is_stateless, it.source == Source::Session);
        self.name == other.name && self.transport == other.transport && way(self) == way(other)
    }
}

impl Entry {
    fn transport(self) -> Result<Transport, String> {
        let Self { args, env, cwd, headers, oauth, .. } = self;
        match (self.r#type.as_deref(), self.url, self.command) {
            (Some("sse"), ..) => Err(NO_SSE.into()),
            (None | Some("http" | "streamable-http" | "streamablehttp"), Some(url), _) => {
                let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.ok_or("`url` must start with http:// or https://")?;
                oauth.check()?;
                let provider = self.auth.map(|auth| auth.provider);
                if provider.is_some() && !auth::is_secure(&url) {
                    return Err("with `auth`, `url` must use HTTPS or be on this machine".into());
                }
                Ok(Transport::Http { url, headers, oauth: Box::new(oauth), provider })
            }
            (None | Some("stdio"), _, Some(command)) => Ok(Transport::Stdio { command, args, env, cwd }),
            (None | Some("stdio" | "http" | "streamable-http" | "streamablehttp"), ..) => {
                Err("it needs `command` for stdio, or `url` for HTTP".into())
            }
            (Some(other), ..) => Err(format!("`type` is `{other}`, not stdio, http or streamable-http")),
        }
    }
}

/// Takes null for absent, keywords in any case, and a port or a switch without its quotes.
fn tidy(mut entry: Map<String, Value>) -> Map<String, Value> {
    entry.retain(|_, value| !value.is_null());
    for (key, value) in &mut entry {
        let values = match value {
            Value::Array(items) => Vec::from_iter(items),
            Value::Object(fields) => fields.values_mut().collect(),
            single => vec![single],
        };
        for value in values {
            *value = match (key.as_str(), &*value) {
                ("type" | "exposure" | "toolExposure", Value::String(word)) => word.trim().to_lowercase().into(),
                ("args" | "env" | "headers", _) if value.is_i64() || value.is_boolean() => value.to_string().into(),
                _ => continue,
            };
        }
    }
    entry
}

/// Whether `name` fits a pattern in which `*` stands for anything.
fn fits(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (Some(first), Some(last)) = (pieces.next(), pieces.next_back()) else { return pattern == name };
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_entry_may_be_written_as_for_other_clients() {
        let entry = json!({
            "type": " Stdio", "command": "x", "args": ["-p", 80], "env": {"ON": true}, "cwd": null, "description": null,
            "disabled": true, "exposure": "Direct", "toolExposure": {"Drop": "HIDDEN"},
        });
        let server = ServerConfig::parse("s", entry).unwrap();
        let Transport::Stdio { args, env, .. } = &server.transport else { panic!("not stdio") };
        assert_eq!((args.join(" ").as_str(), env["ON"].as_str(), server.enabled), ("-p 80", "true", false));
        assert_eq!(["Drop", "drop"].map(|tool| server.exposure_of(tool)), [Exposure::Hidden, Exposure::Direct]);
        assert!(ServerConfig::parse("s", json!({"type": "streamableHttp", "url": "http://localhost"})).is_ok());
        assert!(ServerConfig::parse("s", json!({"command": "x", "args": [1.10]})).is_err());
    }

    #[test]
    fn an_exact_name_wins_and_then_the_first_pattern() {
        let exposures = json!({"get_*": "direct", "*_a*b": "deferred", "get_key": "hidden", "ab*ba": "hidden"});
        let server = ServerConfig::parse("s", json!({"command": "x", "toolExposure": exposures})).unwrap();
        let found = ["get_key", "get_ab", "x_a_b", "x_ba", "aba"].map(|tool| server.exposure_of(tool));
        assert_eq!(
            found,
            [Exposure::Hidden, Exposure::Direct, Exposure::Deferred, Exposure::Codemode, Exposure::Codemode]
        );
    }
}
