//! `qed agents` and `qed skills`, and what the two have in common.

mod agents;
mod skills;

use qed_agent::{CommandError, Report};
use qed_config::{Config, Trust};
use serde_json::{Value, json};

pub use self::agents::AGENTS;
pub use self::skills::SKILLS;
use crate::families::{Call, Exit};

fn config(call: &Call) -> Result<Config, CommandError> {
    let config = call.config()?;
    if config.trust == Trust::Undecided {
        call.console.warn("this project's own roles and skills were left out; pass -a or run `qed /trust` to use them");
    }
    Ok(config)
}

/// Its level, what it is about, and what is wrong.
type Finding = [String; 3];

const ERROR: &str = "error";

fn finding(level: &str, subject: impl ToString, message: impl ToString) -> Finding {
    [level.into(), subject.to_string(), message.to_string()]
}

/// Exits with 1 if there is an error.
fn verdict(call: &Call, findings: Vec<Finding>, checked: usize, things: &str) -> Exit {
    let is_valid = findings.iter().all(|[level, ..]| level != ERROR);
    let listed = findings
        .iter()
        .map(|[level, subject, message]| json!({"level": level, "subject": subject, "message": message}));
    let data = json!({"valid": is_valid, "checked": checked, "findings": listed.collect::<Value>()});
    let lines = findings.iter().map(|finding| finding.join(": "));
    let lines: Vec<_> = lines.chain(is_valid.then(|| format!("Valid {things}: {checked}"))).collect();
    Ok(call.print(&Report::text(lines.join("\n"), data))?.max((!is_valid).into()))
}
