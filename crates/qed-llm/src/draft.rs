//! A reply as it grows. Every wire format builds its message, and the deltas that describe it, through this.

use std::mem;

use serde_json::Value;

use crate::meter::Statement;
use crate::tier::Tariff;
use crate::{
    AssistantMessage, Bill, Block, CostStatus, Delta, Failure, JsonObject, Llm, Message, Model, QuotaWindow,
    StopReason, Thinking, Ticket, Tier, ToolCall, Usage, estimate_tokens, now_ms,
};

const MAX_REPLY_MIB: usize = 32;
const MAX_BLOCKS: usize = 4096;
/// Leaves a session entry, which wraps the arguments, well within the depth that its reader accepts.
const MAX_ARGUMENT_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Thinking,
    Call,
}

pub(crate) struct Draft {
    message: AssistantMessage,
    /// One for each block of the message.
    progress: Vec<Progress>,
    pub deltas: Vec<Delta>,
    size: usize,
    stop: Option<StopReason>,
    over: bool,
    pub usage: Usage,
    /// The part of `usage.cache_write` that is kept for an hour, at twice the price of input.
    pub long_cache_write: u64,
    /// US dollars, if the provider said.
    pub billed: Option<f64>,
    /// In the provider's own word.
    pub served_tier: Option<String>,
    pub quota: Vec<QuotaWindow>,
    pub ticket: Ticket,
    /// The request has gone out and has not been turned away, so the provider may bill it.
    pub is_under_way: bool,
    cost_status: Option<CostStatus>,
}

struct Progress {
    kind: Kind,
    /// The number by which the stream refers to the block.
    slot: u64,
    open: bool,
    /// A call's arguments, parsed once when the reply ends.
    arguments: String,
}

impl Draft {
    pub fn new(model: &Model, thinking: Thinking) -> Self {
        let message = AssistantMessage {
            api: model.api.name().to_owned(),
            provider: model.provider.clone(),
            model: model.id.clone(),
            stop_reason: StopReason::Pending,
            thinking_level: model.reasoning.then_some(thinking),
            timestamp: now_ms(),
            ..AssistantMessage::default()
        };
        let (progress, deltas, usage, billed, served_tier, quota, ticket) = Default::default();
        Self {
            message,
            progress,
            deltas,
            size: 0,
            stop: None,
            over: false,
            usage,
            long_cache_write: 0,
            billed,
            served_tier,
            quota,
            ticket,
            is_under_way: false,
            cost_status: None,
        }
    }

    pub fn message(&self) -> &AssistantMessage {
        &self.message
    }

    /// Leaves an empty one, which is not pending.
    pub fn take_message(&mut self) -> AssistantMessage {
        mem::replace(&mut self.message, AssistantMessage { stop_reason: StopReason::Stop, ..Default::default() })
    }

    pub fn take_deltas(&mut self) -> Vec<Delta> {
        mem::take(&mut self.deltas)
    }

    pub fn identify(&mut self, response_id: &str) {
        if self.message.response_id.is_none() && !response_id.is_empty() {
            self.message.response_id = Some(response_id.to_owned());
        }
    }

    /// The newest block of this kind in `slot`.
    pub fn find(&self, kind: Kind, slot: u64) -> Option<usize> {
        self.progress.iter().rposition(|block| block.kind == kind && block.slot == slot)
    }

    pub fn text(&mut self, slot: u64) -> usize {
        self.find(Kind::Text, slot).unwrap_or_else(|| self.start_text(slot))
    }

    pub fn thinking(&mut self, slot: u64) -> usize {
        self.find(Kind::Thinking, slot).unwrap_or_else(|| self.start_thinking(slot, false))
    }

    pub fn start_text(&mut self, slot: u64) -> usize {
        self.deltas.push(Delta::TextStart { content_index: self.progress.len() });
        self.start(Kind::Text, slot, Block::Text { text: String::new(), text_signature: None })
    }

    pub fn start_thinking(&mut self, slot: u64, redacted: bool) -> usize {
        self.deltas.push(Delta::ThinkingStart { content_index: self.progress.len() });
        self.start(
            Kind::Thinking,
            slot,
            Block::Thinking { thinking: String::new(), thinking_signature: None, redacted },
        )
    }

    /// Makes up an id if the server sent none, or one that this reply has used.
    pub fn start_call(&mut self, slot: u64, id: &str, name: &str) -> usize {
        let content_index = self.progress.len();
        let unusable = id.is_empty() || self.message.calls().any(|call| call.id == id);
        let id = if unusable { format!("call_{:x}_{content_index}", self.message.timestamp) } else { id.to_owned() };
        self.count(id.len() + name.len());
        self.deltas.push(Delta::ToolcallStart { content_index, id: id.clone(), tool_name: name.to_owned() });
        self.start(Kind::Call, slot, Block::ToolCall(ToolCall { id, name: name.to_owned(), ..ToolCall::default() }))
    }

    fn start(&mut self, kind: Kind, slot: u64, block: Block) -> usize {
        self.message.content.push(block);
        self.progress.push(Progress { kind, slot, open: true, arguments: String::new() });
        self.progress.len() - 1
    }

    /// The name of a call, which some servers send late.
    pub fn name_mut(&mut self, index: usize) -> Option<&mut String> {
        match &mut self.message.content[index] {
            Block::ToolCall(call) => Some(&mut call.name),
            _ => None,
        }
    }

    /// The text, reasoning or arguments that a block has so far.
    pub fn streamed(&mut self, index: usize) -> &mut String {
        match &mut self.message.content[index] {
            Block::Text { text, .. } | Block::Thinking { thinking: text, .. } => text,
            Block::ToolCall(_) | Block::Unknown => &mut self.progress[index].arguments,
        }
    }

    pub fn append(&mut self, index: usize, more: &str) {
        if more.is_empty() {
            return;
        }
        self.count(more.len());
        self.streamed(index).push_str(more);
        if let Some(
            Delta::TextDelta { content_index, delta }
            | Delta::ThinkingDelta { content_index, delta }
            | Delta::ToolcallDelta { content_index, delta },
        ) = self.deltas.last_mut()
            && *content_index == index
        {
            return delta.push_str(more);
        }
        let (content_index, delta) = (index, more.to_owned());
        self.deltas.push(match self.progress[index].kind {
            Kind::Text => Delta::TextDelta { content_index, delta },
            Kind::Thinking => Delta::ThinkingDelta { content_index, delta },
            Kind::Call => Delta::ToolcallDelta { content_index, delta },
        });
    }

    /// Takes the server's last word on a block, of which any part may have been streamed.
    pub fn complete(&mut self, index: usize, whole: &str) {
        match whole.strip_prefix(self.streamed(index).as_str()) {
            Some(rest) => self.append(index, rest),
            None if whole.is_empty() => {}
            None => {
                self.count(whole.len());
                whole.clone_into(self.streamed(index));
            }
        }
    }

    /// Adds to the signature of a block, after clearing it if `replace`.
    pub fn sign(&mut self, index: usize, more: &str, replace: bool) {
        self.count(more.len());
        if let Block::Text { text_signature: signature, .. }
        | Block::Thinking { thinking_signature: signature, .. }
        | Block::ToolCall(ToolCall { thought_signature: signature, .. }) = &mut self.message.content[index]
            && !more.is_empty()
        {
            signature.take_if(|_| replace);
            signature.get_or_insert_default().push_str(more);
        }
    }

    /// For a format that tells only at its end that reasoning is encrypted.
    pub fn redact(&mut self, index: usize) {
        if let Block::Thinking { redacted, .. } = &mut self.message.content[index] {
            *redacted = true;
        }
    }

    /// Ends a block of text or reasoning. Calls end with the reply, which alone tells whether they were cut off.
    pub fn close(&mut self, content_index: usize) {
        let ended = match &self.message.content[content_index] {
            _ if !self.progress[content_index].open => return,
            Block::Text { text, .. } => Delta::TextEnd { content_index, content: text.clone() },
            Block::Thinking { thinking, .. } => Delta::ThinkingEnd { content_index, content: thinking.clone() },
            Block::ToolCall(_) | Block::Unknown => return,
        };
        self.progress[content_index].open = false;
        self.deltas.push(ended);
    }

    /// Counts bytes towards the limit on a reply.
    pub fn count(&mut self, bytes: usize) {
        self.size += bytes;
    }

    pub fn check_size(&self) -> Result<(), Failure> {
        if self.size > MAX_REPLY_MIB << 20 || self.progress.len() > MAX_BLOCKS {
            return Err(Failure::fatal(format!("the reply is larger than {MAX_REPLY_MIB} MiB or {MAX_BLOCKS} blocks")));
        }
        Ok(())
    }

    /// The model has stopped. Usage may still follow, and so may a second reason, which cannot undo a cut.
    pub fn stop(&mut self, reason: StopReason) {
        if self.stop != Some(StopReason::Length) {
            self.stop = Some(reason);
        }
    }

    /// The stream's last event has come.
    pub fn last_event(&mut self) {
        self.stop.get_or_insert(StopReason::Stop);
        self.over = true;
    }

    pub fn has_stopped(&self) -> bool {
        self.stop.is_some()
    }

    pub fn is_over(&self) -> bool {
        self.over
    }

    pub fn fail(&mut self, message: &str) {
        self.stop = Some(StopReason::Error);
        self.message.error_message = Some(message.to_owned());
    }

    /// Ends every block, and settles the stop reason and the cost.
    pub fn conclude(&mut self, model: &Model) {
        for index in 0..self.progress.len() {
            self.close(index);
            self.close_call(index);
        }
        self.message.stop_reason = match self.stop {
            Some(reason @ (StopReason::Length | StopReason::Error | StopReason::Aborted)) => reason,
            _ if self.message.calls().next().is_some() => StopReason::ToolUse,
            _ => StopReason::Stop,
        };
        self.settle_cost(model);
    }

    fn settle_cost(&mut self, model: &Model) {
        let (mut usage, message) = (self.usage, &self.message);
        let began = usage.context_tokens() > 0 || message.response_id.is_some() || !message.content.is_empty();
        if !began && !self.is_under_way {
            return;
        }
        if !message.is_complete() && usage.prompt_tokens() > 0 && !message.content.is_empty() {
            // The count of the output comes last, so that of a cut reply is too low.
            usage.output = usage.output.max(estimate_tokens(&Message::Assistant(message.clone())));
        }
        let Self { long_cache_write, billed, .. } = *self;
        let statement = Statement { usage, long_cache_write, billed, served_tier: self.served_tier.as_deref() };
        let (usage, status) = self.ticket.price(model, &statement);
        (self.message.usage, self.cost_status) = (usage, Some(status));
    }

    /// Tells the meter of a concluded reply.
    pub fn report(&self, llm: &Llm) {
        let Some(meter) = &llm.options.meter else { return };
        let served_tier = self
            .served_tier
            .as_deref()
            .map(|word| Tariff::served(llm.model(), word).1.map_or(word, |tier: Tier| tier.name()));
        let Self { ticket, message: reply, quota, .. } = self;
        meter.record(&Bill { ticket, reply, status: self.cost_status, served_tier, quota });
    }

    fn close_call(&mut self, content_index: usize) {
        // Some servers mend the JSON of a call that was cut off, so even one that parses is not trusted.
        let cut_off = self.stop == Some(StopReason::Length) && content_index + 1 == self.progress.len();
        let progress = &mut self.progress[content_index];
        let Block::ToolCall(call) = &mut self.message.content[content_index] else { return };
        if !mem::take(&mut progress.open) {
            return;
        }
        match parse_arguments(&mem::take(&mut progress.arguments)) {
            _ if cut_off => {
                call.malformed = Some("the reply reached the output limit before the call was whole".into())
            }
            Ok(arguments) => call.arguments = arguments,
            Err(reason) => call.malformed = Some(reason),
        }
        self.deltas.push(Delta::ToolcallEnd { content_index, tool_call: call.clone() });
    }
}

fn parse_arguments(text: &str) -> Result<JsonObject, String> {
    if text.trim().is_empty() {
        return Ok(JsonObject::new());
    }
    match serde_json::from_str(text).map_err(|error| format!("the arguments are not valid JSON: {error}"))? {
        value if depth(&value) > MAX_ARGUMENT_DEPTH => {
            Err(format!("the arguments are nested more than {MAX_ARGUMENT_DEPTH} deep"))
        }
        Value::Object(arguments) => Ok(arguments),
        Value::Null => Ok(JsonObject::new()),
        _ => Err("the arguments are not a JSON object".into()),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
