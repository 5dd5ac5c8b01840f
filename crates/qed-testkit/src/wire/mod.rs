//! The wire formats. Each module reads, judges and answers requests in one of them, as a [`Format`].

mod anthropic;
mod bedrock;
mod chat;
mod codex;
mod format;
mod google;
mod mistral;
mod pi_messages;
mod responses;
mod stream;

use serde_json::Value;

use self::format::Format;
pub(crate) use self::stream::Issued;
use self::stream::Stream;
use crate::http::Response;
use crate::reply::Body;
use crate::{Message, Reply, Request, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
    Azure,
    Codex,
    Gemini,
    Vertex,
    /// Google's Interactions API.
    Interactions,
    Bedrock,
    Mistral,
    PiMessages,
}

impl Wire {
    pub const ALL: [Self; 11] = {
        use Wire::*;
        [Chat, Responses, Anthropic, Azure, Codex, Gemini, Vertex, Interactions, Bedrock, Mistral, PiMessages]
    };

    /// The formats that many servers speak. They are served below any path.
    pub const COMMON: [Self; 3] = [Self::Chat, Self::Responses, Self::Anthropic];

    /// Its name in `models.json`.
    pub fn api(self) -> &'static str {
        self.entry().0
    }

    pub(crate) fn format(self) -> &'static dyn Format {
        self.entry().1
    }

    fn entry(self) -> (&'static str, &'static dyn Format) {
        match self {
            Self::Chat => ("openai-completions", &chat::Chat),
            Self::Responses => ("openai-responses", &responses::Responses),
            Self::Anthropic => ("anthropic-messages", &anthropic::Anthropic),
            Self::Azure => ("azure-openai-responses", &codex::Azure),
            Self::Codex => ("openai-codex-responses", &codex::Codex),
            Self::Gemini => ("google-generative-ai", &google::Gemini),
            Self::Vertex => ("google-vertex", &google::Vertex),
            Self::Interactions => ("google-interactions", &google::Interactions),
            Self::Bedrock => ("bedrock-converse-stream", &bedrock::Bedrock),
            Self::Mistral => ("mistral-conversations", &mistral::Mistral),
            Self::PiMessages => ("pi-messages", &pi_messages::PiMessages),
        }
    }

    /// Vendors' paths collide, so each format but the common ones is served below its own name.
    pub(crate) fn base_path(self) -> String {
        let base = self.format().base_path();
        if Self::COMMON.contains(&self) { base.into() } else { format!("/{}{base}", self.api()) }
    }

    pub(crate) fn serving(route: &str) -> Option<Self> {
        let named = Self::ALL.into_iter().find(|wire| route.split('/').nth(1) == Some(wire.api()));
        let candidates = if named.is_some() { named.as_slice() } else { &Self::COMMON };
        candidates.iter().copied().find(|wire| wire.format().serves(route))
    }
}

/// Renders a reply in the format of the request.
pub(crate) fn respond(mut reply: Reply, request: &Request, window: Option<usize>, issued: &mut Issued) -> Response {
    let wire = request.wire().unwrap_or(Wire::Chat);
    let format = wire.format();
    if let Body::Refusal(refusal) = &reply.body {
        let refused = format.refuse(&refusal.sized(request.tokens(), window));
        reply = reply.worded_as(refused);
    }
    let whole = matches!(reply.body, Body::Stream) && wire == Wire::Chat && !format.streams(request);
    let mut stream = Stream::new(&reply, request, issued);
    match &reply.body {
        Body::Raw(bytes) => stream.raw(bytes),
        _ if whole => stream.raw(chat::whole(&stream).to_string().as_bytes()),
        _ => format.render(&mut stream),
    }
    if let Some((deltas, message)) = &reply.failure {
        stream.truncate(*deltas);
        message.iter().for_each(|message| format.render_failure(&mut stream, message));
    }
    let stretches = stream.into_stretches();
    let mut headers = reply.headers;
    if !headers.iter().any(|(name, _)| name == "content-type") {
        let kind = if whole { "application/json" } else { format.content_type() };
        headers.push(("content-type".into(), kind.into()));
    }
    Response { status: reply.status.unwrap_or(200), headers, stretches, dribble: reply.dribble }
}

/// A copy that lacks this field at every depth.
fn without(value: &Value, field: &str) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| without(item, field)).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| *key != field);
            kept.map(|(key, inner)| (key.clone(), without(inner, field))).collect()
        }
        _ => value.clone(),
    }
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn role(name: &Value) -> Role {
    match string(name) {
        "system" | "developer" => Role::System,
        "assistant" => Role::Assistant,
        "tool" => Role::Tool,
        _ => Role::User,
    }
}

/// The text and images of content that is a string or a list of blocks.
fn message(role: Role, content: &Value) -> Message {
    let texts: Vec<_> = list(content).iter().filter_map(|block| block["text"].as_str()).collect();
    let images = list(content).iter().filter(|block| string(&block["type"]).contains("image")).count();
    Message { role, text: content.as_str().map_or_else(|| texts.join("\n"), Into::into), images, ..Message::default() }
}

fn result(call_id: &Value, content: &Value) -> Message {
    Message { call_id: string(call_id).into(), ..message(Role::Tool, content) }
}

/// A call as both OpenAI formats write it, with its arguments in a string.
fn openai_call(id: &Value, function: &Value) -> crate::Call {
    let arguments = serde_json::from_str(string(&function["arguments"])).unwrap_or_default();
    crate::Call { id: string(id).into(), name: string(&function["name"]).into(), arguments }
}
