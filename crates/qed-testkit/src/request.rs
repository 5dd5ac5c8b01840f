//! A request as the server received it, readable without knowing its wire format.

use std::fmt;
use std::sync::OnceLock;
use std::time::Instant;

use serde_json::Value;

use crate::Wire;

pub struct Request {
    pub method: String,
    /// As sent: with its query, and absolute when the server is used as a proxy.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub bytes: Vec<u8>,
    /// `Null` unless the bytes are JSON.
    pub body: Value,
    /// Equal for requests that shared a connection.
    pub connection: usize,
    /// When the last byte was read.
    pub arrived: Instant,
    pub(crate) answered: OnceLock<Instant>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Also the developer role.
    System,
    #[default]
    User,
    Assistant,
    /// The result of one call.
    Tool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub role: Role,
    /// Its text blocks, joined by newlines.
    pub text: String,
    /// Each replayed piece of reasoning: its text and its signature.
    pub thinking: Vec<(String, String)>,
    pub calls: Vec<Call>,
    /// The call that a `Tool` message answers.
    pub call_id: String,
    pub images: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// `Null` if they were not JSON.
    pub arguments: Value,
}

impl Request {
    /// One that has just arrived.
    pub(crate) fn new(
        method: &str,
        path: &str,
        headers: Vec<(String, String)>,
        bytes: Vec<u8>,
        connection: usize,
    ) -> Self {
        let (arrived, answered) = (Instant::now(), OnceLock::new());
        let body = match ruzstd::decoding::StreamingDecoder::new(&bytes[..]) {
            Ok(zstd) => serde_json::from_reader(zstd).unwrap_or_default(),
            Err(_) => serde_json::from_slice(&bytes).unwrap_or_default(),
        };
        Self { method: method.into(), path: path.into(), headers, bytes, body, connection, arrived, answered }
    }

    /// The format that the path asks for.
    pub fn wire(&self) -> Option<Wire> {
        Wire::serving(self.route()).filter(|_| self.method == "POST")
    }

    /// The path without its query.
    pub fn route(&self) -> &str {
        self.path.split_once('?').map_or(&self.path, |(route, _)| route)
    }

    /// A field of the query, decoded.
    pub fn query(&self, name: &str) -> Option<String> {
        field(self.path.split_once('?')?.1.as_bytes(), name)
    }

    /// A field of a URL-encoded body, decoded.
    pub fn form(&self, name: &str) -> Option<String> {
        field(&self.bytes, name)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    /// The API key, from wherever the format takes it.
    pub fn key(&self) -> Option<&str> {
        self.wire().unwrap_or(Wire::Chat).format().key(self)
    }

    pub fn model(&self) -> &str {
        self.wire().unwrap_or(Wire::Chat).format().model(self)
    }

    /// When the first byte of the reply was about to be written.
    #[track_caller]
    pub fn answered(&self) -> Instant {
        *self.answered.get().expect("the request has not been answered yet")
    }

    /// The whole conversation, system prompt first, with one `Tool` message for each result.
    pub fn messages(&self) -> Vec<Message> {
        self.wire().map(|wire| wire.format().messages(&self.body)).unwrap_or_default()
    }

    /// The text of each message with this role.
    pub fn texts(&self, role: Role) -> Vec<String> {
        self.messages().into_iter().filter(|message| message.role == role).map(|message| message.text).collect()
    }

    pub fn system(&self) -> String {
        self.texts(Role::System).join("\n")
    }

    /// All that the user said, joined by newlines.
    pub fn user_text(&self) -> String {
        self.texts(Role::User).join("\n")
    }

    pub fn results(&self) -> Vec<String> {
        self.texts(Role::Tool)
    }

    /// Whether the last word is a tool's. On a busy machine, facts about git come late and may follow it.
    pub fn ends_with_result(&self) -> bool {
        let is_fact = |text: &str| text.starts_with("<git") && text.ends_with('>');
        self.messages()
            .iter()
            .rfind(|it| it.role != Role::User || !is_fact(&it.text))
            .is_some_and(|it| it.role == Role::Tool)
    }

    pub fn calls(&self) -> Vec<Call> {
        self.messages().into_iter().flat_map(|message| message.calls).collect()
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.wire().map(|wire| wire.format().tool_names(&self.body)).unwrap_or_default()
    }

    /// Whether the text occurs anywhere in the conversation, arguments and reasoning included.
    pub fn mentions(&self, text: &str) -> bool {
        self.messages().iter().any(|message| {
            message.text.contains(text)
                || message.thinking.iter().any(|(thought, _)| thought.contains(text))
                || message.calls.iter().any(|call| call.arguments.to_string().contains(text))
        })
    }

    /// The size that the server's context window and default usage go by.
    pub fn tokens(&self) -> usize {
        self.bytes.len().div_ceil(4)
    }

    /// Whether this repeats all of `earlier` and only appends, so that a prompt cache would hit.
    /// Key order counts; where the cache marks sit does not.
    pub fn extends(&self, earlier: &Request) -> bool {
        let prefix = |request: &Request| request.wire().unwrap_or(Wire::Chat).format().cached_prefix(&request.body);
        self.model() == earlier.model() && prefix(self).starts_with(&prefix(earlier))
    }
}

fn field(encoded: &[u8], name: &str) -> Option<String> {
    form_urlencoded::parse(encoded).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} {}", self.method, self.path, crate::run::abridged(&String::from_utf8_lossy(&self.bytes)))
    }
}
