//! How a request stands to the one before it, which decides what the provider's cache can spare.
//!
//! It is worked out from the messages alone, so it is the same after a restart.

use std::fmt;
use std::sync::Arc;

use qed_files::sha256;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AssistantMessage, Block, Message, Part, Spend, SystemMessage, Usage};

/// Providers cache in blocks of up to this many tokens, so a smaller shortfall is no miss.
const BLOCK_TOKENS: u64 = 1024;

/// Holds no text of the prompt. A count that the provider did not report is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContextCache {
    pub prefix_fingerprint: String,
    pub system_fingerprint: String,
    pub tools_fingerprint: String,
    pub stable_prefix_bytes: usize,
    pub dynamic_suffix_bytes: usize,
    pub provider: String,
    pub model: String,
    pub prefix_changed: bool,
    pub change_reasons: Vec<Change>,
    pub continuity: Continuity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncached_input_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub miss: Option<Miss>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Initial,
    Provider,
    Model,
    Tools,
    System,
    Message,
    Thinking,
    /// Nothing differed.
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Continuity {
    Initial,
    Continued,
    Invalidated,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Miss {
    pub cause: Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_difference: Option<Difference>,
    /// How many more could have come from the cache, if the provider says how many did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// What was paid for those, in US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// Its place in the context, from 1.
    pub message: usize,
    pub role: String,
}

/// The messages of a request, followed by its reply.
#[derive(Debug)]
pub struct Exchange {
    messages: Vec<Arc<Message>>,
    head_end: usize,
    head: Arc<Head>,
}

#[derive(Debug)]
struct Head {
    /// Of both, of the system prompt, and of the tools.
    fingerprints: [String; 3],
    bytes: usize,
}

impl Exchange {
    /// Hashes the system prompt and the tools, unless they are those of `previous`.
    pub fn new(messages: Vec<Arc<Message>>, previous: Option<&Self>) -> Self {
        let head_end = SystemMessage::head_end(&messages);
        let patches = |messages: &'_ [Arc<Message>]| {
            Vec::from_iter(messages.iter().filter(|message| matches!(***message, Message::System(_))).map(Arc::as_ptr))
        };
        let head = match previous {
            Some(last) if patches(&last.messages[..last.head_end]) == patches(&messages[..head_end]) => {
                last.head.clone()
            }
            _ => Arc::new(Head::of(&messages[..head_end])),
        };
        Self { messages, head_end, head }
    }

    /// `None` unless it ends in a reply.
    pub fn compared_to(&self, previous: Option<&Self>) -> Option<ContextCache> {
        let reply = self.reply()?;
        let [prefix, system, tools] = self.head.fingerprints.clone();
        let (change_reasons, continuity, miss) = match previous.and_then(|last| Some((last, last.reply()?))) {
            None => (vec![Change::Initial], Continuity::Initial, None),
            Some((last, last_reply)) => {
                let changes = [
                    (Change::Provider, reply.provider != last_reply.provider),
                    (Change::Model, reply.model != last_reply.model),
                    (Change::Tools, tools != last.head.fingerprints[2]),
                    (Change::System, system != last.head.fingerprints[1]),
                ];
                let changes = Vec::from_iter(changes.into_iter().filter_map(|(change, is)| is.then_some(change)));
                let difference = self.first_difference(last);
                let cause = changes.first().copied().or(difference.as_ref().map(|_| Change::Message));
                let continuity = if cause.is_some() { Continuity::Invalidated } else { Continuity::Continued };
                (changes, continuity, Miss::of(cause, difference, last_reply, reply))
            }
        };
        let usage = &reply.usage;
        Some(ContextCache {
            prefix_fingerprint: prefix,
            system_fingerprint: system,
            tools_fingerprint: tools,
            stable_prefix_bytes: self.head.bytes,
            dynamic_suffix_bytes: self.history().map(|(_, message)| bytes(message)).sum(),
            provider: reply.provider.clone(),
            model: reply.model.clone(),
            prefix_changed: !change_reasons.is_empty(),
            change_reasons,
            continuity,
            cached_input_tokens: cache_reads(usage),
            cache_write_tokens: (usage.reports_cache_writes || usage.cache_write > 0).then_some(usage.cache_write),
            uncached_input_tokens: (usage.prompt_tokens() > 0).then_some(usage.input),
            miss,
        })
    }

    fn reply(&self) -> Option<&AssistantMessage> {
        self.messages.last()?.as_assistant()
    }

    /// What the request held after its head, each message with its index.
    fn history(&self) -> impl Iterator<Item = (usize, &Message)> {
        let request = self.messages[..self.messages.len().saturating_sub(1)].iter().map(|message| &**message);
        request.enumerate().filter(|(at, message)| *at >= self.head_end || !matches!(message, Message::System(_)))
    }

    fn first_difference(&self, last: &Self) -> Option<Difference> {
        let ((at, message), _) = self.history().zip(last.history()).find(|(now, then)| !say_the_same(now.1, then.1))?;
        Some(Difference { message: at + 1, role: message.role().to_owned() })
    }
}

impl Head {
    fn of(messages: &[Arc<Message>]) -> Self {
        let head = SystemMessage::replay(messages.iter().map(|message| &**message));
        let (system, tools) = (head.text(), serde_json::to_string(&head.tools_added).unwrap_or_default());
        let [of_system, of_tools] = [&system, &tools].map(sha256);
        let of_both = sha256(format!("{of_system}{of_tools}"));
        Self { fingerprints: [of_both, of_system, of_tools], bytes: system.len() + tools.len() }
    }
}

impl Miss {
    fn of(
        cause: Option<Change>,
        first_difference: Option<Difference>,
        last: &AssistantMessage,
        reply: &AssistantMessage,
    ) -> Option<Self> {
        let (before, now) = (&last.usage, &reply.usage);
        // A server that has never shown a cached token may have no cache to miss.
        let has_cache = [before, now].iter().any(|usage| usage.cache_read + usage.cache_write > 0);
        let repeated = before.prompt_tokens().min(now.prompt_tokens());
        let tokens = (has_cache && repeated > 0).then(|| repeated.saturating_sub(now.cache_read));
        let cause = match cause {
            Some(cause) => cause,
            None if tokens? < BLOCK_TOKENS => return None,
            None if reply.thinking_level != last.thinking_level => Change::Thinking,
            None => Change::Expired,
        };
        let (paid, paid_for) = (now.cost.input + now.cost.cache_write, now.input + now.cache_write);
        let cost = tokens.filter(|_| paid > 0.0 && paid_for > 0).map(|tokens| paid * tokens as f64 / paid_for as f64);
        Some(Self { cause, first_difference, tokens, cost })
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.cause {
            Change::Provider => Some("the provider changed"),
            Change::Model => Some("the model changed"),
            Change::Tools => Some("the tools changed"),
            Change::System => Some("the system prompt changed"),
            Change::Thinking => Some("the thinking level changed"),
            Change::Expired => Some("nothing differed, so the provider's cache had expired"),
            Change::Initial | Change::Message => None,
        };
        let differed = |Difference { message, role }: &Difference| format!("message {message} ({role}) differed");
        let difference = self.first_difference.as_ref().map(differed);
        out.write_str(&Vec::from_iter(cause.into_iter().chain(difference.as_deref())).join(", and "))?;
        self.tokens.map_or(Ok(()), |tokens| write!(out, "; {tokens} tokens were not read from the cache"))?;
        self.cost.map_or(Ok(()), |dollars| write!(out, ", at {}", Spend { dollars, ..Spend::default() }))
    }
}

fn cache_reads(usage: &Usage) -> Option<u64> {
    (usage.reports_cache_reads || usage.cache_read > 0).then_some(usage.cache_read)
}

/// A history that only grows shares its messages, so a turn compares addresses alone.
fn say_the_same(one: &Message, other: &Message) -> bool {
    match (one, other) {
        _ if std::ptr::eq(one, other) => true,
        (Message::User(one), Message::User(other)) => one.content == other.content,
        _ => one == other,
    }
}

/// The length of its content, found without reading it.
fn bytes(message: &Message) -> usize {
    let part = |(Part::Text { text: content } | Part::Image { data: content, .. }): &Part| content.len();
    let block = |block: &Block| match block {
        Block::Text { text, .. } | Block::Thinking { thinking: text, .. } => text.len(),
        Block::ToolCall(call) => call.arguments.values().map(json_bytes).sum(),
        Block::Unknown => 0,
    };
    match message {
        Message::System(patch) => patch.sections.values().flatten().chain([&patch.content]).map(String::len).sum(),
        Message::User(user) => user.content.iter().map(part).sum(),
        Message::Custom(custom) => custom.content.iter().map(part).sum(),
        Message::ToolResult(result) => result.content.iter().map(part).sum(),
        Message::Assistant(reply) => reply.content.iter().map(block).sum(),
        Message::BashExecution(run) if !run.exclude_from_context => run.command.len() + run.output.len(),
        Message::BranchSummary(branch) => branch.summary.len(),
        Message::CompactionSummary(compaction) => compaction.summary.len(),
        Message::BashExecution(_) | Message::Unknown => 0,
    }
}

fn json_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(json_bytes).sum(),
        Value::Object(fields) => fields.values().map(json_bytes).sum(),
        _ => 1,
    }
}
