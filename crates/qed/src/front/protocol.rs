//! The JSON lines that programs read.

use qed_agent::{Event, Outcome};
use qed_llm::{Delta, Part};
use serde::Serialize;
use serde_json::{Value, json};

const ROOT_AGENT: &str = "root";

pub fn line(record: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    match serde_json::to_writer(&mut *out, record) {
        Ok(()) => out.push(b'\n'),
        Err(_) => out.truncate(start),
    }
}

/// The last record of a process.
pub fn result(outcome: &Outcome, session_id: Option<&str>, exit_code: u8, out: &mut Vec<u8>) {
    let mut record = self::outcome(outcome);
    (record["session_id"], record["exit_code"]) = (json!(session_id), json!(exit_code));
    line(&record, out);
}

pub fn outcome(Outcome { status, verdict, text, error, turns, usage, receipt, .. }: &Outcome) -> Value {
    let mut record = json!({
        "type": "result", "status": status, "verdict": verdict, "text": text, "error": error, "turns": turns,
        "usage": usage.reported(),
    });
    if let Some(receipt) = receipt {
        record["receipt"] = receipt.data.clone();
    }
    record
}

/// Tells a run as `--output-format jsonl` does.
#[derive(Default)]
pub struct Steps {
    turn: u32,
    /// The next turn is another try at the same one.
    repeats: bool,
}

impl Steps {
    pub fn step(&mut self, event: &Event) -> Option<Value> {
        let (agent, turn) = (ROOT_AGENT, self.turn);
        Some(match event {
            Event::TurnStart if std::mem::take(&mut self.repeats) => return None,
            Event::TurnStart => {
                self.turn += 1;
                json!({"type": "turn_start", "agent": agent, "turn": self.turn})
            }
            Event::MessageUpdate { delta: Delta::TextDelta { delta, .. }, .. } => {
                json!({"type": "text_delta", "agent": agent, "turn": turn, "text": delta})
            }
            Event::ToolExecutionStart { tool_call_id, tool_name, args, .. } => {
                json!({"type": "tool_call", "agent": agent, "call_id": tool_call_id, "name": tool_name, "arguments": args})
            }
            Event::ToolExecutionEnd { tool_call_id, tool_name, result, is_error, .. } => json!({
                "type": "tool_result", "agent": agent, "call_id": tool_call_id, "name": tool_name,
                "output": Part::join(&result.content), "is_error": is_error,
            }),
            Event::CheckEnd { check, phase, passed, summary } => {
                json!({"type": "check", "check": check, "phase": phase, "passed": passed, "summary": summary})
            }
            Event::AutoRetryStart(_) | Event::CompactionEnd { will_retry: true, .. } => {
                self.repeats = true;
                json!({"type": "retry", "agent": agent, "turn": turn})
            }
            _ => return None,
        })
    }
}
