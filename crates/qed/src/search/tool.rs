//! The `workspace_search` tool.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use qed_agent::{CallContext, Effect, Tool, ToolOutput};
use qed_config::Config;
use qed_exec::Sandbox;
use qed_index::{Class, Mode, Query};
use qed_llm::JsonObject;
use qed_secrets::Secrets;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::bar::{self, Pace};
use super::{MAX_HITS, Searcher, blocking};

const MAX_RESULT_BYTES: usize = 50 << 10;

pub struct WorkspaceSearch {
    config: Config,
    sandbox: Sandbox,
    secrets: Secrets,
    searcher: OnceLock<Result<Arc<Searcher>, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    query: String,
    #[serde(default)]
    mode: Mode,
    limit: Option<usize>,
    path: Option<String>,
    language: Option<String>,
    file_class: Option<Class>,
}

impl WorkspaceSearch {
    pub fn tool(config: &Config, sandbox: &Sandbox, secrets: &Secrets) -> Arc<dyn Tool> {
        let (config, sandbox, secrets) = (config.clone(), sandbox.clone(), secrets.clone());
        Arc::new(Self { config, sandbox, secrets, searcher: OnceLock::new() })
    }

    async fn search(&self, arguments: JsonObject, call: &CallContext<'_>) -> Result<ToolOutput, String> {
        let Arguments { query: text, mode, limit, path, language, file_class: class } =
            serde_json::from_value(arguments.into()).map_err(|error| format!("Invalid arguments: {error}"))?;
        if text.trim().is_empty() {
            return Err("The query is empty.".into());
        }
        let open =
            || Searcher::new(&self.config, &self.sandbox, &self.secrets).map(Arc::new).map_err(|it| it.to_string());
        let searcher = self.searcher.get_or_init(open).clone()?;
        let under = path.map_or(Ok("".into()), |path| searcher.within(&qed_files::resolve(call.cwd, &path)))?;
        let query = Query { text, mode, limit: limit.unwrap_or(8).clamp(1, MAX_HITS), language, class, under };

        let ((sender, mut lines), cancel, worker) = (mpsc::unbounded_channel(), call.cancel.clone(), searcher.clone());
        let mut work = std::pin::pin!(blocking(move || {
            let pace = Pace::new();
            worker.search(&query, &|progress| match cancel.is_cancelled() {
                false if !pace.is_due() || sender.send(bar::line(progress)).is_ok() => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            })
        }));
        let (hits, mut notes) = loop {
            tokio::select! {
                found = &mut work => break found.map_err(|error| error.to_string())?,
                Some(line) = lines.recv() => (call.progress)(ToolOutput::text(line)),
                () = call.cancel.cancelled() => return Err("The search was cancelled.".into()),
            }
        };

        let mut room = call.max_result_bytes.min(MAX_RESULT_BYTES);
        let fits = |text: &String| room.checked_sub(text.len() + 2).inspect(|left| room = *left).is_some();
        let mut parts: Vec<_> = hits.iter().map(|hit| searcher.show(call.cwd, hit)).take_while(fits).collect();
        notes.extend((parts.len() < hits.len()).then(|| format!("{} more hits do not fit", hits.len() - parts.len())));
        parts.extend(hits.is_empty().then(|| "Nothing found".to_owned()));
        parts.extend(notes.iter().map(|note| format!("[{note}]")));
        Ok(ToolOutput { structured: Some(json!(hits)), ..ToolOutput::text(parts.join("\n\n")) })
    }
}

#[async_trait]
impl Tool for WorkspaceSearch {
    fn name(&self) -> &str {
        "workspace_search"
    }

    fn description(&self) -> String {
        "Find code by what it does or by name. Returns the best places with snippets, from the files as they are now."
            .into()
    }

    fn parameters(&self) -> Value {
        let classes = "source test documentation configuration schema migration build generated vendored";
        json!({
            "type": "object",
            "properties": {
                "query": { "type": "string" },
                "mode": { "type": "string", "enum": ["hybrid", "lexical", "symbol", "semantic", "path"], "description": "Default hybrid" },
                "limit": { "type": "integer", "description": "Default 8" },
                "path": { "type": "string", "description": "Only this directory or file" },
                "language": { "type": "string" },
                "fileClass": { "type": "string", "enum": Vec::from_iter(classes.split(' ')) },
            },
            "required": ["query"],
        })
    }

    fn output_schema(&self) -> Option<Value> {
        let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
        let hit = json!({"path": text, "startLine": number, "endLine": number, "snippet": text});
        Some(json!({"type": "array", "items": {"type": "object", "properties": hit}}))
    }

    fn effect(&self, _: &JsonObject, _: &Path) -> Effect {
        self.sandbox.workspace().map_or(Effect::Nothing, |workspace| Effect::Read(workspace.to_owned()))
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        self.search(arguments, call).await.unwrap_or_else(ToolOutput::error)
    }
}
