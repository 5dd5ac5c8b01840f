//! The `tool_search` tool.

use std::path::Path;

use qed_agent::{CallContext, Effect, Exposure, LOADED_TOOLS, Tool, ToolOutput, async_trait};
use qed_llm::JsonObject;
use serde_json::{Value, json};

use crate::catalog::{Catalog, DEFAULT_LIMIT, headline};
use crate::{TOOL_SEARCH, rank};

/// Each stays in every later request.
const MAX_LOADED: usize = 32;

pub(crate) struct ToolSearch;

#[async_trait]
impl Tool for ToolSearch {
    fn name(&self) -> &str {
        TOOL_SEARCH
    }

    fn description(&self) -> String {
        "Find more tools by keywords or name. You can call the matches from your next reply on.".to_owned()
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": { "query": { "type": "string" }, "limit": { "type": "integer" } },
            "required": ["query"],
        })
    }

    fn effect(&self, _: &JsonObject, _: &Path) -> Effect {
        Effect::Nothing
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        let Some(relay) = call.relay else { return ToolOutput::error("Only the model can load tools.") };
        let Some(catalog) = call.cancel.run_until_cancelled(Catalog::whole(relay)).await else {
            return ToolOutput::error("Cancelled.");
        };
        let query = arguments.get("query").and_then(Value::as_str).unwrap_or_default();
        let limit = arguments.get("limit").and_then(Value::as_u64).map_or(DEFAULT_LIMIT, |limit| limit as usize);
        let offers = catalog.offers().filter(|offer| offer.namespace.is_some() && offer.exposure != Exposure::Direct);
        let found = rank::search(&offers.collect::<Vec<_>>(), query, limit.clamp(1, MAX_LOADED));

        let lines: String = found.iter().map(|offer| format!("\n- {}", headline(offer))).collect();
        let text = if found.is_empty() { "No tool matches.".to_owned() } else { format!("Loaded:{lines}") };
        let names: Vec<_> = found.iter().map(|offer| offer.tool.name()).collect();
        ToolOutput::text(text + &catalog.latecomers()).with_details(json!({ LOADED_TOOLS: names }))
    }
}
