//! The `codemode` tool.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use qed_agent::{CallContext, Effect, Tool, ToolOutput, async_trait};
use qed_llm::{JsonObject, Part};
use qed_session::Store;
use serde_json::{Value, json};

use crate::output::Output;
use crate::{CODEMODE, script, source};

pub(crate) const BYTES_PER_TOKEN: usize = 4;
const DEFAULT_OUTPUT_TOKENS: usize = 10_000;

/// Makes an image that providers accept out of one in base64.
pub type Picture = Arc<dyn Fn(&str) -> Result<Part, String> + Send + Sync>;

pub(crate) struct Codemode {
    pub store: Store,
    pub picture: Picture,
}

#[async_trait]
impl Tool for Codemode {
    fn name(&self) -> &str {
        CODEMODE
    }

    fn description(&self) -> String {
        "Run JavaScript, as an async function body with no I/O or timers, to chain or filter tool calls. \
         `await tools.NAME(args)` calls any tool and throws if it fails; bash gives {output, exit_code}. Get unknown \
         signatures first: `return api(NAMESPACE or TOOL or KEYWORDS, ...)`. You see only the return value, text(x), \
         image(block) and console.log. store(key, json) and load(key) last between scripts. Optional first line: \
         // @options: {\"max_output_tokens\":10000,\"timeout_ms\":60000}"
            .to_owned()
    }

    fn parameters(&self) -> Value {
        json!({ "type": "object", "properties": { "code": { "type": "string" } }, "required": ["code"] })
    }

    /// Each of its calls is judged on its own.
    fn effect(&self, _: &JsonObject, _: &Path) -> Effect {
        Effect::Nothing
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        let code = arguments.get("code").and_then(Value::as_str).unwrap_or_default();
        let Some(relay) = call.relay else { return ToolOutput::error("Not run: only the model can run a script.") };
        let options = match source::options(code) {
            Ok(options) => options,
            Err(fault) => return ToolOutput::error(format!("Not run: {fault}.")),
        };
        let (started, mut output) = (Instant::now(), Output::default());
        let timeout = options.timeout_ms.map(|ms| Duration::from_millis(ms.get().into()));
        let ending = script::run(code, timeout, relay, call, &mut output).await;

        let word = if ending.is_ok() { "completed" } else { "failed" };
        let room = options.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_TOKENS).saturating_mul(BYTES_PER_TOKEN);
        let body = output.render(room.min(call.max_result_bytes), &self.store);
        let error = ending.as_ref().err().map(|error| format!("\nScript error: {error}")).unwrap_or_default();
        let mut result =
            ToolOutput::text(format!("Script {word} in {:.1} s{body}{error}", started.elapsed().as_secs_f64()));
        for data in output.images {
            let image = self.image(data, call).await;
            result.content.push(image.unwrap_or_else(|fault| Part::text(format!("[An image is left out: {fault}.]"))));
        }
        result.content.extend(output.remarks);
        ToolOutput { is_error: ending.is_err(), ..result }
    }
}

impl Codemode {
    async fn image(&self, data: String, call: &CallContext<'_>) -> Result<Part, String> {
        if !call.model_sees_images {
            return Err("this model cannot see images".to_owned());
        }
        let picture = self.picture.clone();
        tokio::task::spawn_blocking(move || picture(&data)).await.map_err(|error| error.to_string())?
    }
}
