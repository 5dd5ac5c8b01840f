//! The gate's slash commands.

use std::path::PathBuf;

use qed_agent::{Arguments, Command, CommandError, CommandSpec, Host, Needs, Report, async_trait};
use serde_json::json;

use crate::Receipt;
use crate::gate::RECEIPT_ENTRY;

pub const COMMANDS: &[CommandSpec] = &[
    CommandSpec {
        name: "accept",
        usage: "",
        summary: "Accept the changes that need review in this project",
        needs: Needs::Nothing,
    },
    CommandSpec {
        name: "receipt",
        usage: "",
        summary: "Show the receipt of this session's last gated run",
        needs: Needs::Reading,
    },
];

pub struct GateCommands {
    pub state_dir: PathBuf,
    pub workspace: PathBuf,
}

#[async_trait]
impl Command for GateCommands {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, name: &str, host: &dyn Host, _: &Arguments) -> Result<Report, CommandError> {
        let conversation = host.conversation();
        if name == "receipt" {
            let saved = conversation.session().latest_custom(RECEIPT_ENTRY);
            let saved = saved.ok_or_else(|| CommandError::failed("no run in this session was gated"))?;
            return Ok(serde_json::from_value::<Receipt>(saved).map_err(CommandError::failed)?.report());
        }
        let accepted = qed_pins::accept(&self.state_dir, &self.workspace).map_err(CommandError::failed)?;
        let text = match accepted.is_empty() {
            true => "Nothing needs review".to_owned(),
            false => format!("Accepted:\n  {}", accepted.join("\n  ")),
        };
        Ok(Report::text(text, json!({"accepted": accepted})))
    }
}
