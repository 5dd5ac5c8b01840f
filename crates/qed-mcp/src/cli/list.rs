//! `qed mcp list`.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::IndexMap;
use qed_agent::Report;
use qed_config::Config;
use serde::Serialize;
use serde_json::json;

use super::left_out;
use crate::config::{Configured, ServerConfig, Source, Transport, global_file, project_file};
use crate::elicit::text;
use crate::server::{Context, Server, State};

/// In the shape of pi's `mcp list --json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    scope: &'static str,
    source: String,
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    overridden_by: Option<String>,
    enabled: bool,
    exposure: String,
    transport: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    auth_provider: Option<String>,
    state: &'static str,
    tools: Vec<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    tool_exposure: IndexMap<String, String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resources: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub async fn list(config: &Config, context: Arc<Context>, as_json: bool) -> (Report, bool) {
    let Configured { servers, problems, warnings, .. } = Configured::load(config);
    let rows = join_all(servers.into_iter().map(|server| Row::probe(server, config, context.clone()))).await;
    let is_well = problems.is_empty() && rows.iter().all(|row| !row.enabled || row.state == "connected");

    let mut lines: Vec<_> = rows.iter().map(Row::lines).collect();
    lines.extend(problems.iter().map(|problem| format!("config error: {problem}")));
    lines.extend(warnings.iter().map(|warning| format!("warning: {warning}")));
    if lines.is_empty() {
        lines
            .push(format!("No MCP servers configured. Add them to {} or .pi/mcp.json.", global_file(config).display()));
    }
    let mut data = json!({"servers": rows, "errors": problems});
    if let Some(note) = left_out(config) {
        data["note"] = note.as_str().into();
        lines.push(note);
    }
    (Report::text(if as_json { format!("{data:#}") } else { lines.join("\n") }, data), is_well)
}

impl Row {
    async fn probe(entry: ServerConfig, config: &Config, context: Arc<Context>) -> Self {
        let server = Server::new(entry.clone(), context.clone());
        server.start();
        let status = server.settled().await;
        let state = if matches!(status.state, State::NeedsSignIn(_)) { "needs-auth" } else { status.state.name() };
        let tools = status.catalog.iter().flat_map(|catalog| &catalog.tools);
        let tools: Vec<_> = tools.map(|tool| tool.name.to_string()).collect();
        let exceptions = tools.iter().filter(|tool| entry.exposure_of(tool) != entry.exposure);
        let tool_exposure = exceptions.map(|tool| (tool.clone(), text(&json!(entry.exposure_of(tool))))).collect();
        let (transport, auth_provider) = match entry.transport {
            Transport::Stdio { command, args, .. } => ([vec![command], args].concat().join(" "), None),
            Transport::Http { url, provider, .. } => (url.to_string(), provider),
        };
        let (is_local, shown) = (entry.source == Source::Project, |file: PathBuf| file.display().to_string());
        Self {
            name: entry.name,
            scope: if is_local { "project" } else { "global" },
            source: shown(if is_local { project_file(config) } else { global_file(config) }),
            overridden_by: (entry.source == Source::Overridden).then(|| shown(project_file(config))),
            enabled: entry.enabled,
            exposure: text(&json!(entry.exposure)),
            transport: context.secrets.mask(&transport).into_owned(),
            auth_provider,
            state,
            tools,
            tool_exposure,
            resources: status.catalog.is_some_and(|catalog| catalog.has_resources),
            error: status.state.trouble().map(String::from),
        }
    }

    fn lines(&self) -> String {
        let state = match (self.state, self.tools.len()) {
            ("connected", 1) => "connected, 1 tool".into(),
            ("connected", count) => format!("connected, {count} tools"),
            ("needs-auth", _) => "needs sign-in".into(),
            (state, _) => state.to_owned(),
        };
        let marked = |tool: &String| self.tool_exposure.get(tool).map_or(tool.clone(), |own| format!("{tool} [{own}]"));
        let mut lines =
            vec![format!("{}: {state} ({}, {})", self.name, self.exposure, self.scope), self.transport.clone()];
        lines.extend(self.overridden_by.iter().map(|file| format!("project override: {file}")));
        if !self.tools.is_empty() {
            lines.push(format!("tools: {}", Vec::from_iter(self.tools.iter().map(marked)).join(", ")));
        }
        lines.extend(self.resources.then(|| "offers resources".into()));
        lines.extend(self.error.iter().flat_map(|error| error.lines().map(String::from)));
        lines.join("\n  ")
    }
}
