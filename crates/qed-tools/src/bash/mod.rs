//! The `bash` tool.

mod launch;
mod state;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use qed_agent::{CallContext, Effect, Execution, Tool, ToolOutput};
use qed_llm::{JsonObject, Part};
use qed_shell::Place;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::state::ShellState;
use crate::execution::Limits;
use crate::text::append_note;
use crate::{Shared, parse};

/// The most that a call may ask for at each end of the output.
const MAX_END_CHARS: usize = 100_000;

pub(crate) struct Bash(Arc<Shared>);

#[derive(Deserialize)]
struct Arguments {
    command: String,
    timeout: Option<f64>,
    head_chars: Option<usize>,
    tail_chars: Option<usize>,
}

#[async_trait]
impl Tool for Bash {
    fn name(&self) -> &str {
        "bash"
    }

    // Names no setting, so that a flag which lasts one run does not cost a session its prompt cache.
    fn description(&self) -> String {
        "Run a bash command, with no stdin or terminal. Long output is cut to its head and tail (each at most 100000 \
         chars) and stored. Start servers with & and redirect their output."
            .to_owned()
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": {
                "command": { "type": "string" },
                "timeout": { "type": "number", "description": "Seconds; set it for slow commands" },
                "head_chars": { "type": "integer" },
                "tail_chars": { "type": "integer" },
                "outside_sandbox": { "type": "boolean", "description": "Asks the user; only after the sandbox blocked it" },
            },
            "required": ["command"],
        })
    }

    fn effect(&self, arguments: &JsonObject, cwd: &Path) -> Effect {
        let command = arguments.get("command").and_then(Value::as_str).unwrap_or_default();
        let analysis = qed_shell::analyze(command, &Place::new(self.0.directory(cwd)));
        let state = self.0.settings.shell_state.as_ref();
        // A person who approves a command should see what earlier ones have done to its surroundings.
        let surroundings = state.map(|state| state.describe(cwd)).unwrap_or_default();
        Effect::Run(Execution {
            text: format!("{command}{surroundings}"),
            analysis,
            ordered: state.is_some(),
            wants_out: arguments.get("outside_sandbox") == Some(&Value::Bool(true)),
        })
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        self.try_run(arguments, call).await.unwrap_or_else(ToolOutput::error)
    }
}

impl Bash {
    pub(crate) fn tool(shared: &Arc<Shared>) -> Arc<dyn Tool> {
        Arc::new(Self(Arc::clone(shared)))
    }

    async fn try_run(&self, arguments: JsonObject, call: &CallContext<'_>) -> Result<ToolOutput, String> {
        let settings = &self.0.settings;
        let Arguments { command, timeout, head_chars, tail_chars } = parse(arguments)?;
        let timeout = self.0.timeout(timeout)?;
        if command.contains('\0') {
            return Err("A command cannot hold a NUL character. Write it as \\0 for printf.".to_owned());
        }
        let directory = self.0.directory(call.cwd);
        if !directory.is_dir() {
            // The command was written for that directory, and could do harm in another.
            let mut refusal = format!("Not run: the working directory {} no longer exists.", directory.display());
            if let Some(moved) = settings.shell_state.as_ref().and_then(|state| state.settle(&directory, call.cwd)) {
                append_note(&mut refusal, &moved);
            }
            return Err(refusal);
        }

        let chars = |asked: Option<usize>, default| asked.map_or(default, |asked| asked.min(MAX_END_CHARS));
        let usual = self.0.limits();
        let limits = Limits {
            timeout,
            head_chars: chars(head_chars, usual.head_chars),
            tail_chars: chars(tail_chars, usual.tail_chars),
        };
        let (started, pipes) = launch::start(&command, &self.0, call)?;
        let mut report = Vec::new();
        let mut output = self.0.follow(started, pipes.serve(&mut report), limits, call).await;
        if let Some(state) = &settings.shell_state {
            state.update(&report, settings);
            if let (Some(moved), Some(Part::Text { text })) =
                (state.settle(&directory, call.cwd), output.content.last_mut())
            {
                append_note(text, &moved);
            }
        }
        Ok(output)
    }
}
