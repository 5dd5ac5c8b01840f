//! The entries of a branch, in reading order.

use std::collections::HashMap;

use qed_llm::{AssistantMessage, BashExecution, Block, Message, Part, StopReason, SystemMessage, ToolResultMessage};
use qed_session::{Entry, EntryKind};

use crate::branches::Branches;
use crate::first_prompt;
use crate::html::{Html, count, headline, minute};
use crate::tool::{self, GIST_CHARS};

/// The results that follow one reply, by call id. Some servers use the same ids in every reply.
type Results<'a> = HashMap<&'a str, &'a ToolResultMessage>;

pub fn write(page: &mut Html, entries: &[&Entry], others: &Branches) {
    other_branches(page, others.get(&None));
    let mut shown = Results::new();
    for (index, entry) in entries.iter().enumerate() {
        match entry.kind.message() {
            Some(Message::Assistant(reply)) => shown = self::reply(page, reply, &entries[index + 1..]),
            Some(Message::ToolResult(result)) if shown.remove(result.tool_call_id.as_str()).is_some() => {}
            Some(message) => self::message(page, message, &entry.timestamp),
            None => event(page, &entry.kind),
        }
        other_branches(page, others.get(&Some(entry.id.as_str())));
    }
}

fn other_branches(page: &mut Html, runs: Option<&Vec<Vec<&Entry>>>) {
    for run in runs.into_iter().flatten() {
        let gist = first_prompt(run.iter().copied()).unwrap_or_default();
        page.fold("branch", "Other branch", &gist, |page| write(page, run, &Branches::new()));
    }
}

/// Returns the results that it showed with their calls.
fn reply<'a>(page: &mut Html, reply: &AssistantMessage, later: &[&'a Entry]) -> Results<'a> {
    let mut results = Results::new();
    let turn = later.iter().filter_map(|entry| entry.kind.message()).take_while(|next| next.as_assistant().is_none());
    for message in turn {
        if let Message::ToolResult(result) = message {
            results.entry(&result.tool_call_id).or_insert(result);
        }
    }
    let mut shown = Results::new();
    for block in &reply.content {
        match block {
            Block::Text { text, .. } => _ = page.markdown(text),
            Block::Thinking { thinking, .. } if !thinking.is_empty() => prose(page, "aside", "Thinking", thinking),
            Block::ToolCall(call) => {
                let result = results.remove_entry(call.id.as_str());
                tool::call(page, call, result.map(|(_, result)| result));
                shown.extend(result);
            }
            Block::Thinking { .. } | Block::Unknown => {}
        }
    }
    let trouble = match reply.stop_reason {
        StopReason::Error => reply.error_message.as_deref().unwrap_or("The request failed."),
        StopReason::Aborted => "The reply was interrupted.",
        StopReason::Length => "The reply reached the limit on its length.",
        StopReason::Stop | StopReason::ToolUse | StopReason::Pending => return shown,
    };
    page.element("p", "trouble", trouble);
    shown
}

fn message(page: &mut Html, message: &Message, timestamp: &str) {
    match message {
        Message::User(prompt) => {
            page.open("section", "prompt").open("h2", "").text("User");
            page.element("span", "", &minute(timestamp).unwrap_or_default()).close("h2");
            page.parts("", &prompt.content).close("section").markup("\n");
        }
        Message::System(system) => system_prompt(page, system),
        Message::ToolResult(result) => tool::lone_result(page, result),
        Message::BashExecution(run) => users_command(page, run),
        Message::Custom(custom) => custom_message(page, &custom.custom_type, &custom.content),
        Message::BranchSummary(left) => prose(page, "summary", "Summary of another branch", &left.summary),
        Message::CompactionSummary(earlier) => compaction(page, earlier.tokens_before, &earlier.summary),
        Message::Assistant(_) | Message::Unknown => {}
    }
}

fn event(page: &mut Html, kind: &EntryKind) {
    let note = match kind {
        EntryKind::Compaction(earlier) => return compaction(page, earlier.tokens_before, &earlier.summary),
        EntryKind::BranchSummary { summary, .. } => {
            return prose(page, "summary", "Summary of another branch", summary);
        }
        EntryKind::CustomMessage { custom_type, content, .. } => return custom_message(page, custom_type, content),
        EntryKind::ModelChange { provider, model_id } => format!("Model {provider}/{model_id}"),
        EntryKind::ThinkingLevelChange { thinking_level } => format!("Thinking {thinking_level}"),
        EntryKind::Label { label: Some(label), .. } => format!("Label {label}"),
        EntryKind::Damaged => {
            page.element("p", "trouble", "An entry here is damaged or missing.");
            return;
        }
        _ => return,
    };
    page.element("span", "chip", &note);
}

fn prose(page: &mut Html, class: &'static str, label: &str, text: &str) {
    page.fold(class, label, &headline(text, GIST_CHARS), |page| _ = page.markdown(text));
}

fn compaction(page: &mut Html, tokens_before: u64, summary: &str) {
    let gist = format!("from {} tokens", count(tokens_before));
    page.fold("summary", "Context compacted", &gist, |page| _ = page.markdown(summary));
}

fn custom_message(page: &mut Html, custom_type: &str, content: &[Part]) {
    let gist = headline(&Part::join(content), GIST_CHARS);
    page.fold("aside", custom_type, &gist, |page| _ = page.parts("", content));
}

fn users_command(page: &mut Html, run: &BashExecution) {
    let class = if run.cancelled || run.exit_code != Some(0) { "tool failed" } else { "tool" };
    page.fold(class, "The user ran", &headline(&run.command, GIST_CHARS), |page| {
        page.element("pre", "code", &run.command).element("pre", "code", &run.output);
    });
}

fn system_prompt(page: &mut Html, system: &SystemMessage) {
    let tools = system.tools_added.iter().map(|tool| tool.name.as_str());
    let names: Vec<_> = system.sections.keys().map(String::as_str).chain(tools).collect();
    page.fold("aside", "System prompt", &headline(&names.join(", "), GIST_CHARS), |page| {
        page.element("pre", "code", &system.text());
        for tool in &system.tools_added {
            page.fold("tool", &tool.name, &headline(&tool.description, GIST_CHARS), |page| {
                page.element("pre", "", &tool.description).element("pre", "code", &format!("{:#}", tool.parameters));
            });
        }
        for tool in &system.tools_removed {
            page.element("p", "note", &format!("The tool {} was taken away.", tool.name));
        }
    });
}
