//! A stream of events while it is being rendered, and what the server remembers of it.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::Value;

use crate::reply::{Interruption, Part, Tokens, Usage};
use crate::{Finish, Reply, Request};

/// What the server has handed out, and so expects back unchanged.
#[derive(Default)]
pub(crate) struct Issued {
    thoughts: HashSet<[String; 3]>,
    /// For a Responses item, the reasoning item that led to it.
    pub(super) reasoning_of: HashMap<String, String>,
}

impl Issued {
    pub fn sign(&mut self, model: &str, thinking: &str, signature: &str) {
        self.thoughts.insert([model, thinking, signature].map(Into::into));
    }

    pub fn signed(&self, model: &str, thinking: &str, signature: &str) -> bool {
        self.thoughts.contains(&[model, thinking, signature].map(Into::into))
    }
}

pub(crate) struct Stream<'a> {
    pub reply: &'a Reply,
    pub request: &'a Request,
    pub issued: &'a mut Issued,
    bytes: Vec<u8>,
    /// Where each delta ends.
    deltas: Vec<usize>,
    /// Where the finish marker starts.
    finish: Option<usize>,
}

impl<'a> Stream<'a> {
    pub fn new(reply: &'a Reply, request: &'a Request, issued: &'a mut Issued) -> Self {
        Self { reply, request, issued, bytes: Vec::new(), deltas: Vec::new(), finish: None }
    }

    /// Writes an event, named by its `type` if it has one.
    pub fn event(&mut self, data: Value) {
        if let Some(name) = data["type"].as_str() {
            self.bytes.extend(format!("event: {name}\n").bytes());
        }
        self.bytes.extend(format!("data: {data}\n\n").bytes());
    }

    pub fn delta(&mut self, data: Value) {
        self.event(data);
        self.end_delta();
    }

    pub fn finish_marker(&mut self, data: Value) {
        self.begin_finish();
        self.event(data);
    }

    /// For a format with its own framing, as are the next two.
    pub fn write(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    /// What was last written carried text, thinking or arguments.
    pub fn end_delta(&mut self) {
        self.deltas.push(self.bytes.len());
    }

    /// What is written next says why the model stopped.
    pub fn begin_finish(&mut self) {
        self.finish = Some(self.bytes.len());
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.write(line);
            if self.finish.is_none() && line.trim_ascii().is_empty() {
                self.deltas.push(self.bytes.len());
            }
        }
    }

    pub fn finish(&self) -> Finish {
        let calls = self.reply.parts.iter().any(|part| matches!(part, Part::Call { .. }));
        self.reply.finish.unwrap_or(if calls { Finish::ToolUse } else { Finish::Stop })
    }

    pub fn tokens(&self) -> Option<Tokens> {
        let size = |part: &Part| match part {
            Part::Text(deltas) => deltas.iter().map(String::len).sum(),
            Part::Thinking { text, .. } | Part::Call { arguments: text, .. } => text.len(),
        };
        let output = self.reply.parts.iter().map(size).sum::<usize>().div_ceil(4);
        match self.reply.usage {
            Usage::Measured => Some(Tokens { input: self.request.tokens(), output, ..Tokens::default() }),
            Usage::Stated(tokens) => Some(tokens),
            Usage::Missing => None,
        }
    }

    /// Adds what was billed, in the field that gateways use.
    pub fn with_cost(&self, mut usage: Value) -> Value {
        crate::world::merge(&mut usage, serde_json::json!({"cost": self.reply.billed}));
        usage
    }

    pub fn fragments(&self, arguments: &str) -> Vec<String> {
        let characters: Vec<char> = arguments.chars().collect();
        characters.chunks(self.reply.fragment.unwrap_or(usize::MAX)).map(String::from_iter).collect()
    }

    /// Where the stream stands after so many deltas.
    fn offset(&self, deltas: usize) -> usize {
        let end_of = |last| self.deltas.get(last).copied().or(self.finish).unwrap_or(self.bytes.len());
        deltas.checked_sub(1).map_or(0, end_of)
    }

    pub fn truncate(&mut self, deltas: usize) {
        self.bytes.truncate(self.offset(deltas));
        self.deltas.truncate(deltas);
        self.finish = None;
    }

    pub fn into_stretches(self) -> Vec<(Vec<u8>, Option<Interruption>)> {
        let stops = self.reply.interruptions.iter().map(|(deltas, then)| (self.offset(*deltas), Some(then.clone())));
        let mut start = 0;
        let stretch = |(end, then)| {
            let bytes = &self.bytes[std::mem::replace(&mut start, end)..end];
            match &self.reply.transform {
                Some(rewrite) => (rewrite(String::from_utf8_lossy(bytes).into()).into_bytes(), then),
                None => (bytes.to_vec(), then),
            }
        };
        stops.chain([(self.bytes.len(), None)]).map(stretch).collect()
    }
}

/// Unique across servers too, since one conversation may move between them.
pub(super) fn fresh_id(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}_{:06}", NEXT.fetch_add(1, Relaxed))
}
