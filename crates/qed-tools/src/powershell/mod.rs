//! The `powershell` tool. PowerShell is slow to start, so one process serves command after command.

mod host;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use qed_agent::{CallContext, Effect, Execution, Tool, ToolOutput};
use qed_llm::JsonObject;
use qed_shell::Place;
use serde::Deserialize;
use serde_json::{Value, json};

use self::host::Host;
use crate::execution::Limits;
use crate::{Shared, parse};

pub(crate) struct PowerShell {
    shared: Arc<Shared>,
    idle: Mutex<Option<Host>>,
}

#[derive(Deserialize)]
struct Arguments {
    command: String,
    timeout: Option<f64>,
}

#[async_trait]
impl Tool for PowerShell {
    fn name(&self) -> &str {
        "powershell"
    }

    fn description(&self) -> String {
        "Run a PowerShell command, with no stdin or terminal. Each starts in the working directory. Variables and \
         modules may be gone by the next. Long output is cut to its head and tail and stored."
            .to_owned()
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": {
                "command": { "type": "string" },
                "timeout": { "type": "number", "description": "Seconds; set it for slow commands" },
            },
            "required": ["command"],
        })
    }

    fn effect(&self, arguments: &JsonObject, cwd: &Path) -> Effect {
        let command = arguments.get("command").and_then(Value::as_str).unwrap_or_default();
        let analysis = qed_shell::analyze_powershell(command, &Place::new(self.shared.directory(cwd)));
        Effect::Run(Execution { text: command.to_owned(), analysis, ordered: true, wants_out: false })
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        self.try_run(arguments, call).await.unwrap_or_else(ToolOutput::error)
    }
}

impl PowerShell {
    pub(crate) fn tool(shared: &Arc<Shared>) -> Arc<dyn Tool> {
        Arc::new(Self { shared: Arc::clone(shared), idle: Mutex::default() })
    }

    async fn try_run(&self, arguments: JsonObject, call: &CallContext<'_>) -> Result<ToolOutput, String> {
        let Arguments { command, timeout } = parse(arguments)?;
        let limits = Limits { timeout: self.shared.timeout(timeout)?, ..self.shared.limits() };
        let idle = self.idle.lock().take().filter(|host| host.suits(&self.shared, call));
        let mut host = idle.map_or_else(|| Host::start(&self.shared, call), Ok)?;
        let mut capture = self.shared.fitted_capture(limits, call);
        let outcome = host.run(&self.shared.directory(call.cwd), &command, &mut capture, limits.timeout, call).await;
        *self.idle.lock() = host.is_idle().then_some(host);
        Ok(self.shared.conclude(capture, &outcome, limits, call))
    }
}
