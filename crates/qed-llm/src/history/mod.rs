//! The one pass that turns stored messages into a conversation that any provider accepts.
//!
//! What it makes of a message depends only on the messages up to the next reply, so requests only grow.

mod calls;
#[cfg(test)]
mod tests;
mod turn;

use std::borrow::Cow;
use std::sync::Arc;

use calls::CallIds;
pub(crate) use turn::{Input, Outcome, Piece, Said, Turn};

use crate::{Api, AssistantMessage, BashExecution, Block, Message, Model, Part, StopReason, SystemMessage, ToolSpec};

const NO_REPLY: &str = "(No reply was given.)";
const NO_INPUT: &str = "(Continue.)";
const NO_OUTPUT: &str = "(No output.)";
const NO_IMAGE: &str = "(An image was left out here: this model is not sent images.)";
pub(crate) const NO_RESULT: &str =
    "No result was recorded, so the outcome of this call is unknown. Check before repeating it.";

pub(crate) struct History<'a> {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    /// Input and replies alternate, with input at both ends. No turn is empty, and only signed text is blank.
    pub turns: Vec<Turn<'a>>,
}

impl<'a> History<'a> {
    pub fn new(messages: &'a [Arc<Message>], model: &'a Model, images: bool) -> Self {
        let head_end = SystemMessage::head_end(messages);
        let head = SystemMessage::replay(messages[..head_end].iter().map(|message| &**message));

        let (ids, turns, input, awaited) = Default::default();
        let mut pass = Pass { model, images, ids, turns, input, awaited };
        for (at, message) in messages.iter().enumerate() {
            if at >= head_end || !matches!(**message, Message::System(_)) {
                pass.take(message);
            }
        }
        pass.end_input();
        Self { system: head.text(), tools: head.tools_added, turns: pass.turns }
    }
}

struct Pass<'a> {
    model: &'a Model,
    images: bool,
    ids: CallIds<'a>,
    turns: Vec<Turn<'a>>,
    /// All that has come since the last reply.
    input: Input<'a>,
    /// For each of `input.results`, the stored id of its call, until a result claims it.
    awaited: Vec<Option<&'a str>>,
}

impl<'a> Pass<'a> {
    fn take(&mut self, message: &'a Message) {
        match message {
            Message::Assistant(reply) => self.reply(reply),
            Message::ToolResult(result) => {
                let Some(at) = self.awaited.iter().position(|id| *id == Some(&result.tool_call_id)) else { return };
                self.awaited[at] = None;
                let outcome = &mut self.input.results[at];
                outcome.is_error = result.is_error;
                outcome.content = pieces(&result.content, self.images).collect();
                if outcome.content.is_empty() {
                    outcome.content.push(Piece::Text(NO_OUTPUT.into()));
                }
            }
            Message::User(user) => self.input.content.extend(pieces(&user.content, self.images)),
            Message::Custom(custom) => self.input.content.extend(pieces(&custom.content, self.images)),
            Message::System(patch) => {
                self.say(&patch.content);
                for (name, text) in &patch.sections {
                    match text {
                        Some(text) => self.say(text),
                        None => self.say(format!("(The earlier `{name}` section no longer applies.)")),
                    }
                }
            }
            Message::BashExecution(run) if !run.exclude_from_context => self.say(describe(run)),
            Message::BranchSummary(branch) => {
                self.summary("This conversation came back from another branch, summarised here.", &branch.summary);
            }
            Message::CompactionSummary(compaction) => {
                self.summary("This summary stands for the earlier part of the conversation.", &compaction.summary);
            }
            Message::BashExecution(_) | Message::Unknown => {}
        }
    }

    fn say(&mut self, text: impl Into<Cow<'a, str>>) {
        self.input.content.extend(Some(text.into()).filter(|text| !is_blank(text)).map(Piece::Text));
    }

    fn summary(&mut self, lead: &str, summary: &str) {
        self.say(format!("{lead}\n\n<summary>\n{summary}\n</summary>"));
    }

    /// A request was made at this point, so its last turn is final, even if the reply to it is then dropped.
    fn end_input(&mut self) {
        let mut input = std::mem::take(&mut self.input);
        self.awaited.clear();
        let unanswered = matches!(self.turns.last(), Some(Turn::Input(_)));
        match (input == Input::default(), unanswered) {
            (true, true) => return,
            (true, false) => input.content.push(Piece::Text(NO_INPUT.into())),
            (false, true) => self.turns.push(Turn::Reply(vec![Said::Text { text: NO_REPLY, signature: None }])),
            (false, false) => {}
        }
        self.turns.push(Turn::Input(input));
    }

    fn reply(&mut self, reply: &'a AssistantMessage) {
        self.end_input();
        let whole = reply.is_complete();
        if !whole && reply.stop_reason != StopReason::Aborted {
            return;
        }
        let model = self.model;
        let own = whole && reply.model == model.id && reply.provider == model.provider && reply.api == model.api.name();
        let signed = |signature: &'a Option<String>| signature.as_deref().filter(|text| own && !is_blank(text));
        // Gemini may end a reply with a part that holds nothing but its signature, and wants that back.
        let google = matches!(model.api, Api::GoogleGenerativeAi | Api::GoogleVertex | Api::GoogleInteractions);
        let mut said = Vec::with_capacity(reply.content.len());
        for block in &reply.content {
            match block {
                Block::Text { text, text_signature }
                    if !is_blank(text) || (google && signed(text_signature).is_some()) =>
                {
                    said.push(Said::Text { text, signature: signed(text_signature) });
                }
                Block::Thinking { thinking: text, thinking_signature, redacted } => {
                    let signature = signed(thinking_signature);
                    if signature.is_some() || (own && !is_blank(text)) {
                        said.push(Said::Reasoning { text, signature, redacted: *redacted });
                    }
                }
                Block::ToolCall(stored) if whole => {
                    let call = self.ids.admit(stored, own, model);
                    let content = vec![Piece::Text(NO_RESULT.into())];
                    let outcome = Outcome { id: call.id.clone(), name: call.name.clone(), content, is_error: true };
                    self.input.results.push(outcome);
                    self.awaited.push(Some(&stored.id));
                    said.push(Said::Call(call));
                }
                _ => {}
            }
        }
        if said.iter().any(says_something) {
            self.turns.push(Turn::Reply(said));
        }
    }
}

fn says_something(said: &Said) -> bool {
    matches!(said, Said::Call(_)) || matches!(said, Said::Text { text, .. } if !is_blank(text))
}

fn pieces(parts: &[Part], images: bool) -> impl Iterator<Item = Piece<'_>> {
    parts.iter().filter_map(move |part| match part {
        Part::Text { text } => (!is_blank(text)).then(|| Piece::Text(text.into())),
        Part::Image { data, .. } if data.is_empty() => None,
        Part::Image { data, mime_type } if images => Some(Piece::Image { mime_type, data }),
        Part::Image { .. } => Some(Piece::Text(NO_IMAGE.into())),
    })
}

fn describe(run: &BashExecution) -> String {
    let ending = match run.exit_code {
        _ if run.cancelled => "It was cancelled.".to_owned(),
        Some(code) => format!("It exited with status {code}."),
        None => "It gave no exit status.".to_owned(),
    };
    let cut = if run.truncated { " Only part of its output is shown." } else { "" };
    let (command, output) = (&run.command, run.output.trim_end());
    format!("I ran a command myself. {ending}{cut}\n<command>\n{command}\n</command>\n<output>\n{output}\n</output>")
}

fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}
