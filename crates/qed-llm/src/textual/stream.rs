//! Shows a reply's prose as it comes, holds back what may be a call, and reads that once, at the end.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use serde_json::Value;

use super::parse::{self, Scanner};
use crate::draft::Draft;
use crate::wire::{Framing, Outgoing, Prompt, Wire};
use crate::{Delta, Failure, Message, Part};

pub(super) struct Listener {
    wire: Box<dyn Wire>,
    request: Vec<Arc<Message>>,
    /// By the index of their block.
    texts: BTreeMap<usize, Text>,
}

#[derive(Default)]
struct Text {
    scanner: Scanner,
    shown: usize,
    /// The block has ended, and that was held back too.
    has_ended: bool,
}

impl Listener {
    pub fn new(wire: Box<dyn Wire>, request: Vec<Arc<Message>>) -> Self {
        Self { wire, request, texts: BTreeMap::new() }
    }

    /// Lets the format add to `draft`, and passes on only the deltas of prose.
    fn sift<T>(&mut self, draft: &mut Draft, add: impl FnOnce(&mut dyn Wire, &mut Draft) -> T) -> T {
        let earlier = mem::take(&mut draft.deltas);
        let result = add(self.wire.as_mut(), draft);
        for delta in mem::replace(&mut draft.deltas, earlier) {
            match delta {
                Delta::TextDelta { content_index, .. } => {
                    let (text, streamed) =
                        (self.texts.entry(content_index).or_default(), draft.streamed(content_index));
                    let end = text.scanner.prose(streamed);
                    let delta = streamed.get(mem::replace(&mut text.shown, end)..end).unwrap_or_default().to_owned();
                    draft.deltas.extend((!delta.is_empty()).then_some(Delta::TextDelta { content_index, delta }));
                }
                Delta::TextEnd { content_index, .. } => self.texts.entry(content_index).or_default().has_ended = true,
                other => draft.deltas.push(other),
            }
        }
        result
    }
}

/// A file or a command's output must not be able to make a call by having the model repeat it. Attachments and piped
/// input are part of a prompt, so prompts count too.
fn quoted_calls(message: &Message) -> Vec<Value> {
    let parts = match message {
        Message::ToolResult(result) => &result.content,
        Message::User(user) => &user.content,
        Message::Custom(note) => &note.content,
        Message::BashExecution(run) => return parse::spelled_out(&run.output).collect(),
        _ => return Vec::new(),
    };
    parts.iter().filter_map(Part::as_text).flat_map(parse::spelled_out).collect()
}

impl Wire for Listener {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        self.wire.encode(prompt)
    }

    fn framing(&self) -> Option<Box<dyn Framing>> {
        self.wire.framing()
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        self.sift(draft, |wire, draft| wire.decode(data, draft))
    }

    fn flush(&mut self, draft: &mut Draft) {
        self.sift(draft, |wire, draft| wire.flush(draft));
        let quoted = LazyCell::new(|| Vec::from_iter(self.request.iter().flat_map(|message| quoted_calls(message))));
        let is_quotation = |call: &parse::Call| call.source.as_ref().is_some_and(|source| quoted.contains(source));
        for (content_index, text) in mem::take(&mut self.texts) {
            let (content, calls) = parse::split(draft.streamed(content_index), is_quotation);
            draft.streamed(content_index).truncate(content.floor_char_boundary(text.shown));
            draft.complete(content_index, &content);
            draft.deltas.extend(text.has_ended.then_some(Delta::TextEnd { content_index, content }));
            for call in calls {
                let block = draft.start_call(0, "", &call.name);
                draft.append(block, &call.arguments);
                if let Err(too_large) = draft.check_size() {
                    return draft.fail(&too_large.message);
                }
            }
        }
    }
}
