//! What the scripted model says, in no particular wire format, and how it is delivered.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::Gate;

/// One answer to one request. Parts go out in the order they were added.
///
/// The `*_after(n)` methods count deltas (of text, thinking or arguments), so they mean the same in every format.
/// With `n` past the last delta they act just before the finish marker. In a raw body every event counts.
#[derive(Clone, Default)]
#[must_use]
pub struct Reply {
    pub(crate) body: Body,
    pub(crate) parts: Vec<Part>,
    pub(crate) finish: Option<Finish>,
    pub(crate) usage: Usage,
    pub(crate) tier: Option<&'static str>,
    pub(crate) billed: Option<f64>,
    /// After how many deltas the stream ends early, and with what complaint.
    pub(crate) failure: Option<(usize, Option<String>)>,
    pub(crate) fragment: Option<usize>,
    pub(crate) status: Option<u16>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) transform: Option<Transform>,
    pub(crate) delay: Duration,
    pub(crate) dribble: Option<(usize, Duration)>,
    pub(crate) interruptions: Vec<(usize, Interruption)>,
}

type Transform = Arc<dyn Fn(String) -> String + Send + Sync>;

/// Why the model stopped. Without one, a reply with calls ends in `ToolUse` and any other in `Stop`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Stop,
    ToolUse,
    Length,
    /// A refusal or a content filter.
    Filtered,
    /// Sent as it is.
    Other(&'static str),
}

#[derive(Clone, Default)]
pub(crate) enum Body {
    #[default]
    Stream,
    Refusal(Refusal),
    Raw(Vec<u8>),
}

/// A reason not to answer. Each format words it as its vendor does.
#[derive(Clone)]
pub(crate) enum Refusal {
    BadKey,
    SpentCredit,
    /// With the seconds to wait.
    RateLimit(u64),
    Overload,
    Overflow {
        tokens: usize,
        window: usize,
    },
    /// This status and these words.
    Other(u16, String),
}

#[derive(Clone)]
pub(crate) enum Part {
    Text(Vec<String>),
    Thinking { text: String, signature: String },
    Call { id: Option<String>, name: String, arguments: String },
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Usage {
    /// From the sizes of the request and the reply.
    #[default]
    Measured,
    Stated(Tokens),
    Missing,
}

/// `input` leaves out the cached tokens; `output` includes the reasoning.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tokens {
    pub input: usize,
    pub output: usize,
    pub cache_read: usize,
    pub cache_write: usize,
    pub reasoning: usize,
}

#[derive(Clone)]
pub(crate) enum Interruption {
    Cut,
    Stall,
    Hold(Gate),
}

impl Reply {
    /// A reply with nothing in it yet.
    pub fn new() -> Self {
        Self::default()
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new().say(text)
    }

    /// One text, streamed in these pieces.
    pub fn deltas(deltas: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::new().part(Part::Text(deltas.into_iter().map(Into::into).collect()))
    }

    /// A reply that only calls one tool.
    pub fn tool(name: &str, arguments: Value) -> Self {
        Self::new().call(name, arguments)
    }

    pub fn bash(command: &str) -> Self {
        Self::tool("bash", json!({"command": command}))
    }

    /// An HTTP error in the shape that the request's format uses.
    pub fn error(status: u16, message: &str) -> Self {
        Self::refusal(Refusal::Other(status, message.into()))
    }

    /// What the format's vendor says to a key that it does not know.
    pub fn bad_key() -> Self {
        Self::refusal(Refusal::BadKey)
    }

    /// What it says when no wait will help until someone pays.
    pub fn spent_credit() -> Self {
        Self::refusal(Refusal::SpentCredit)
    }

    /// What it says to ask for a wait.
    pub fn rate_limit(seconds: u64) -> Self {
        Self::refusal(Refusal::RateLimit(seconds))
    }

    /// What it says when it is too busy.
    pub fn overload() -> Self {
        Self::refusal(Refusal::Overload)
    }

    /// What it says when a request exceeds the context window.
    pub fn overflow() -> Self {
        Self::refusal(Refusal::Overflow { tokens: 0, window: 0 })
    }

    /// Exactly these bytes, labelled as an event stream unless a `content-type` header says otherwise.
    pub fn raw(body: impl Into<Vec<u8>>) -> Self {
        Self { body: Body::Raw(body.into()), ..Self::new() }
    }

    pub fn json(body: Value) -> Self {
        Self::raw(body.to_string()).header("content-type", "application/json")
    }

    /// Adds text.
    pub fn say(self, text: impl Into<String>) -> Self {
        self.part(Part::Text(vec![text.into()]))
    }

    /// Adds reasoning, ahead of any text or calls. Chat Completions has nowhere to put the signature.
    pub fn thinking(mut self, text: &str, signature: &str) -> Self {
        let at = self.parts.iter().take_while(|part| matches!(part, Part::Thinking { .. })).count();
        self.parts.insert(at, Part::Thinking { text: text.into(), signature: signature.into() });
        self
    }

    pub fn call(self, name: &str, arguments: Value) -> Self {
        self.raw_call(name, &arguments.to_string())
    }

    /// Adds a call whose arguments need not be JSON.
    pub fn raw_call(self, name: &str, arguments: &str) -> Self {
        self.part(Part::Call { id: None, name: name.into(), arguments: arguments.into() })
    }

    /// Names the call that was just added. Others get a fresh id.
    #[track_caller]
    pub fn id(mut self, call_id: &str) -> Self {
        let Some(Part::Call { id, .. }) = self.parts.last_mut() else { panic!("`id` must follow a call") };
        *id = Some(call_id.into());
        self
    }

    /// Streams the arguments of calls in deltas of this many characters.
    pub fn fragments(self, characters: usize) -> Self {
        Self { fragment: Some(characters), ..self }
    }

    pub fn finish(self, finish: Finish) -> Self {
        Self { finish: Some(finish), ..self }
    }

    /// States the token counts. Without this they are a quarter of the bytes sent each way.
    pub fn usage(self, uncached_input: usize, output: usize) -> Self {
        self.tokens(|tokens| Tokens { input: uncached_input, output, ..tokens })
    }

    /// Input tokens read from and written to the cache, on top of those given to [`usage`](Self::usage).
    pub fn cached(self, read: usize, written: usize) -> Self {
        self.tokens(|tokens| Tokens { cache_read: read, cache_write: written, ..tokens })
    }

    /// How many of the output tokens were reasoning.
    pub fn reasoning_tokens(self, reasoning: usize) -> Self {
        self.tokens(|tokens| Tokens { reasoning, ..tokens })
    }

    pub fn no_usage(self) -> Self {
        Self { usage: Usage::Missing, ..self }
    }

    /// The service tier that served the request, in a format that can say so.
    pub fn tier(self, tier: &'static str) -> Self {
        Self { tier: Some(tier), ..self }
    }

    /// What the request cost, in a format that can say so.
    pub fn billed(self, dollars: f64) -> Self {
        Self { billed: Some(dollars), ..self }
    }

    pub fn status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    /// Rewrites the rendered body, or each stretch of it between interruptions.
    pub fn transform(self, rewrite: impl Fn(String) -> String + Send + Sync + 'static) -> Self {
        Self { transform: Some(Arc::new(rewrite)), ..self }
    }

    /// Waits before sending even the status line.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Writes the body `bytes` at a time, with `pause` after each write.
    pub fn dribble(self, bytes: usize, pause: Duration) -> Self {
        Self { dribble: Some((bytes, pause)), ..self }
    }

    /// Drops the connection.
    pub fn cut_after(self, deltas: usize) -> Self {
        self.interrupt(deltas, Interruption::Cut)
    }

    /// Ends the stream with the format's event for a breakdown on the server's side.
    pub fn fail_after(self, deltas: usize, message: &str) -> Self {
        Self { failure: Some((deltas, Some(message.into()))), ..self }
    }

    /// Ends the body in good order, but with the reply unfinished.
    pub fn end_after(self, deltas: usize) -> Self {
        Self { failure: Some((deltas, None)), ..self }
    }

    /// Goes silent, and keeps the connection open until the client leaves.
    pub fn stall_after(self, deltas: usize) -> Self {
        self.interrupt(deltas, Interruption::Stall)
    }

    /// Waits for the gate to open, then carries on.
    pub fn hold_after(self, deltas: usize, gate: &Gate) -> Self {
        self.interrupt(deltas, Interruption::Hold(gate.clone()))
    }

    fn refusal(refusal: Refusal) -> Self {
        Self { body: Body::Refusal(refusal), ..Self::new() }
    }

    /// Takes the body of `words`, and its status and headers where this has none.
    pub(crate) fn worded_as(mut self, mut words: Self) -> Self {
        words.headers.retain(|(name, _)| self.headers.iter().all(|(own, _)| own != name));
        self.headers.extend(words.headers);
        Self { body: words.body, status: self.status.or(words.status), ..self }
    }

    fn part(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    fn tokens(self, change: impl FnOnce(Tokens) -> Tokens) -> Self {
        let tokens = if let Usage::Stated(tokens) = self.usage { tokens } else { Tokens::default() };
        Self { usage: Usage::Stated(change(tokens)), ..self }
    }

    fn interrupt(mut self, deltas: usize, interruption: Interruption) -> Self {
        self.interruptions.push((deltas, interruption));
        self.interruptions.sort_by_key(|(deltas, _)| *deltas);
        self
    }
}

impl Refusal {
    /// Gives an overflow its numbers.
    pub fn sized(&self, tokens: usize, window: Option<usize>) -> Self {
        match self {
            Self::Overflow { .. } => Self::Overflow { tokens, window: window.unwrap_or(tokens / 2) },
            other => other.clone(),
        }
    }

    /// A JSON error that names its wait, if it has one, in the standard header.
    pub fn with_retry_after(&self, status: u16, body: Value) -> Reply {
        let reply = Reply::json(body).status(status);
        if let Self::RateLimit(seconds) = self { reply.header("retry-after", &seconds.to_string()) } else { reply }
    }
}

impl Tokens {
    /// All input, as the OpenAI formats count it.
    pub fn prompt(&self) -> usize {
        self.input + self.cache_read + self.cache_write
    }
}
