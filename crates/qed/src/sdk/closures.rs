//! Tools and hooks that are too small to deserve a type.

use std::error::Error;
use std::path::Path;

use futures_util::future::BoxFuture;
use qed_agent::{Admission, CallContext, Claim, Effect, Hook, Run, Tool, ToolOutput, async_trait};
use qed_llm::{JsonObject, ToolCall};
use serde::de::DeserializeOwned;
use serde_json::Value;

type Returned = Result<String, Box<dyn Error + Send + Sync>>;

/// A [`Tool`] made by [`tool`].
pub struct FnTool {
    name: String,
    description: String,
    parameters: Value,
    claim: Claim,
    run: Box<dyn Fn(JsonObject) -> serde_json::Result<BoxFuture<'static, Returned>> + Send + Sync>,
}

/// Makes a tool of a closure, which takes a [`Value`] or any type that the JSON Schema in `parameters` describes.
///
/// The model sees the text or the error that it returns. If the work is cancelled, its future is dropped.
///
/// ```
/// use qed::{Value, json};
///
/// let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
/// let double = qed::tool("double", "Doubles a number", schema, |arguments: Value| async move {
///     let doubled = arguments["n"].as_i64().and_then(|n| n.checked_mul(2)).ok_or("too large")?;
///     Ok(doubled.to_string())
/// });
/// let builder = qed::Session::builder().tool(double.read_only());
/// ```
pub fn tool<A, F>(
    name: impl Into<String>,
    description: impl Into<String>,
    parameters: Value,
    run: impl Fn(A) -> F + Send + Sync + 'static,
) -> FnTool
where
    A: DeserializeOwned,
    F: Future<Output = Result<String, Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    let run = Box::new(move |arguments: JsonObject| Ok(Box::pin(run(serde_json::from_value(arguments.into())?)) as _));
    FnTool { name: name.into(), description: description.into(), parameters, claim: Claim::Neither, run }
}

impl FnTool {
    /// Says that it changes nothing. It may then run beside others that say so, and under a read-only sandbox.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { claim: Claim::ReadOnly, ..self }
    }

    /// Says that it can destroy data, so that a call needs a yes.
    #[must_use]
    pub fn destructive(self) -> Self {
        Self { claim: Claim::Destructive, ..self }
    }
}

#[async_trait]
impl Tool for FnTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> String {
        self.description.clone()
    }

    fn parameters(&self) -> Value {
        self.parameters.clone()
    }

    fn effect(&self, _: &JsonObject, _: &Path) -> Effect {
        Effect::Outside(self.claim)
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        let running = match (self.run)(arguments) {
            Ok(running) => running,
            Err(error) => return ToolOutput::error(format!("Wrong arguments: {error}")),
        };
        match call.cancel.run_until_cancelled(running).await {
            Some(Ok(text)) => ToolOutput::text(text),
            Some(Err(error)) => ToolOutput::error(error.to_string()),
            None => ToolOutput::error("Cancelled."),
        }
    }
}

pub struct BeforeCall<F>(pub F);

#[async_trait]
impl<F: Fn(&ToolCall) -> Result<(), String> + Send + Sync> Hook for BeforeCall<F> {
    async fn before_call(&self, _: &Run<'_>, admission: &mut Admission<'_>) -> Result<(), String> {
        self.0(admission.call)
    }
}
