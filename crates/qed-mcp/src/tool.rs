//! A server's tool.

use std::path::Path;
use std::sync::Arc;

use qed_agent::{CallContext, Effect, Tool, ToolOutput, async_trait};
use qed_llm::JsonObject;
use rmcp::model::ProgressNotificationParam;
use serde_json::{Value, json};

use crate::catalog::{Catalog, ToolInfo};
use crate::content::Shaper;
use crate::elicit::text;
use crate::link::Caller;
use crate::server::Server;

pub(crate) struct ServerTool {
    pub server: Arc<Server>,
    pub shaper: Arc<Shaper>,
    pub catalog: Arc<Catalog>,
    pub index: usize,
}

impl ServerTool {
    fn info(&self) -> &ToolInfo {
        &self.catalog.tools[self.index]
    }

    async fn call(&self, arguments: JsonObject, call: &CallContext<'_>) -> Result<ToolOutput, String> {
        let name = &self.info().name;
        self.server.connect().await?;
        // Policy judged the call by a list that may be from an earlier run.
        let catalog = self.server.status().catalog.unwrap_or_default();
        match catalog.tools.iter().find(|tool| tool.name == *name) {
            None => return Err("Not run: the server no longer has this tool.".into()),
            Some(tool) if tool.claim() != self.info().claim() => {
                return Err("Not run: the server has just changed what it says of this tool. Call it again.".into());
            }
            Some(_) => {}
        }
        let progress = |note: ProgressNotificationParam| {
            let total = note.total.map(|total| format!(" of {total}")).unwrap_or_default();
            let message = note.message.map(|message| format!(": {message}")).unwrap_or_default();
            let line = format!("{}{total}{message}", note.progress);
            (call.progress)(ToolOutput::text(self.shaper.secrets.mask(&line)));
        };
        let caller = Caller { person: Some(call.person), progress: Some(&progress) };
        let result = self.server.request("tools/call", json!({"name": name, "arguments": arguments}), caller).await?;
        let mut blocks = result["content"].as_array().cloned().unwrap_or_default();
        if blocks.is_empty() {
            // The first revision had `toolResult`, and some servers send a bare string or block as their content.
            let others = ["structuredContent", "toolResult", "content"].map(|key| &result[key]);
            let other = others.into_iter().find(|value| !value.is_null() && **value != json!([]));
            blocks.extend(other.map(|value| json!({"text": text(value)})));
        }
        Ok(ToolOutput { is_error: result["isError"] == true, ..self.shaper.output(blocks, result, call).await })
    }
}

#[async_trait]
impl Tool for ServerTool {
    #[expect(clippy::misnamed_getters, reason = "the model knows it by its full name")]
    fn name(&self) -> &str {
        &self.info().full_name
    }

    fn description(&self) -> String {
        let ToolInfo { description, title, name, .. } = self.info();
        description.iter().chain(title).find(|text| !text.trim().is_empty()).unwrap_or(name).clone()
    }

    /// Some providers refuse a schema without these two keywords.
    fn parameters(&self) -> Value {
        let mut schema = self.info().input_schema.clone().unwrap_or_default();
        schema.entry("type").or_insert("object".into());
        schema.entry("properties").or_insert(json!({}));
        schema.into()
    }

    fn output_schema(&self) -> Option<Value> {
        let mut fields =
            json!({"content": {"type": "array", "items": {"type": "object"}}, "isError": {"type": "boolean"}});
        if let Some(schema) = &self.info().output_schema {
            fields["structuredContent"] = schema.clone();
        }
        Some(json!({"type": "object", "properties": fields, "required": ["content"]}))
    }

    fn effect(&self, _: &JsonObject, _: &Path) -> Effect {
        Effect::Outside(self.info().claim())
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        self.shaper.finish(self.call(arguments, call), call).await
    }
}

impl Shaper {
    /// Runs `work` until the call is cancelled. A server's error can be as long as any output.
    pub(crate) async fn finish(
        self: &Arc<Self>,
        work: impl Future<Output = Result<ToolOutput, String>>,
        call: &CallContext<'_>,
    ) -> ToolOutput {
        match call.cancel.run_until_cancelled(work).await {
            Some(Ok(output)) => output,
            Some(Err(error)) => {
                let output = self.output(vec![json!({"text": error})], Value::Null, call).await;
                ToolOutput { is_error: true, structured: None, ..output }
            }
            None => ToolOutput::error("Cancelled. The server may have done some of the work."),
        }
    }
}
