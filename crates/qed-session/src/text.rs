//! What an entry says, as plain text.

use qed_llm::{Message, Part, ToolCall};

use crate::EntryKind;

/// The start of `text`, on one line.
pub fn headline(text: &str, max_chars: usize) -> String {
    let mut chars = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(max_chars).collect();
    line.extend(chars.next().map(|_| '…'));
    line
}

/// The tool, and the first of its arguments that is text.
pub fn call_line(call: &ToolCall, max_chars: usize) -> String {
    let subject = call.arguments.values().find_map(|value| value.as_str()).unwrap_or_default();
    format!("{} {}", call.name, headline(subject, max_chars))
}

impl EntryKind {
    /// What a message says, or a few words for what another entry records. A reply without text gives its calls.
    pub fn text(&self) -> String {
        match self {
            Self::Message { message } => said(message),
            Self::Custom { custom_type, .. } | Self::CustomMessage { custom_type, display: false, .. } => {
                custom_type.clone()
            }
            Self::CustomMessage { content, .. } => Part::join(content),
            Self::Compaction(compaction) => compaction.summary.clone(),
            Self::BranchSummary { summary, .. } => summary.clone(),
            Self::ModelChange { provider, model_id } => format!("model {provider}/{model_id}"),
            Self::ThinkingLevelChange { thinking_level } => format!("thinking {thinking_level}"),
            Self::Label { label, .. } => format!("label {}", label.as_deref().unwrap_or("cleared")),
            Self::SessionInfo { name } => format!("name {name}"),
            Self::Usage { kind, .. } => format!("usage {kind}"),
            Self::ContextEdit { target_id, .. } => format!("edit of {target_id}"),
            Self::Damaged => "damaged".into(),
            Self::Unknown => "unknown".into(),
        }
    }
}

fn said(message: &Message) -> String {
    match message {
        Message::User(prompt) => Part::join(&prompt.content),
        Message::Assistant(reply) => {
            let mut lines = vec![reply.text()];
            lines.retain(|text| !text.trim().is_empty());
            if lines.is_empty() {
                lines.extend(reply.calls().map(|call| call_line(call, usize::MAX)));
            }
            lines.extend(reply.error_message.clone());
            lines.join("\n")
        }
        Message::ToolResult(result) => Part::join(&result.content),
        Message::BashExecution(run) => format!("{}\n{}", run.command, run.output),
        Message::Custom(note) => Part::join(&note.content),
        Message::BranchSummary(left) => left.summary.clone(),
        Message::CompactionSummary(earlier) => earlier.summary.clone(),
        Message::System(_) | Message::Unknown => message.role().into(),
    }
}
