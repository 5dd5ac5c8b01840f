//! What the server at the end of a socket already holds, so that only the rest of a request need be sent.
//!
//! It works on the encoded body, whose last field is `input`. A request continues another only if it begins with
//! that one and its reply, byte for byte, so no edit to the conversation or the settings can be missed.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::history::{History, Turn};
use crate::wire::responses;
use crate::wire::write::List;
use crate::{AssistantMessage, Message, Model, StopReason};

pub(super) struct Memory {
    response_id: String,
    /// How the next body begins, up to its first new item.
    prefix: Vec<u8>,
}

impl Memory {
    pub fn after(mut body: Vec<u8>, reply: &AssistantMessage, model: &Model) -> Option<Self> {
        let response_id = reply.response_id.clone().filter(|_| reply.stop_reason != StopReason::Length)?;
        let stored = [Arc::new(Message::Assistant(reply.clone()))];
        let history = History::new(&stored, model, false);
        let Some(Turn::Reply(said)) = history.turns.get(1) else { return None };
        body.truncate(body.strip_suffix(b"]}")?.len());
        responses::replay(&mut List::reopen(&mut body), said);
        *body.last_mut()? = b',';
        Some(Self { response_id, prefix: body })
    }

    /// The fields of `body`, without the items that the server holds.
    fn shorten<'a>(&'a self, body: &'a [u8]) -> Option<[&'a [u8]; 2]> {
        #[derive(Deserialize)]
        struct Body<'a> {
            #[serde(borrow)]
            input: &'a RawValue,
        }
        let new = body.strip_prefix(&*self.prefix)?;
        let input = serde_json::from_slice::<Body<'_>>(body).ok()?.input.get();
        Some([body.get(1..body.len() - input.len())?, new])
    }
}

/// The message that asks for a reply to `body`.
pub(super) fn message(body: &[u8], memory: Option<&Memory>) -> String {
    let mut message = String::from(r#"{"type":"response.create","#);
    let mut fields = [body.get(1..).unwrap_or_default(), b""];
    if let Some((memory, shorter)) = memory.and_then(|memory| Some((memory, memory.shorten(body)?))) {
        message += &format!(r#""previous_response_id":{},"#, Value::from(&*memory.response_id));
        fields = shorter;
    }
    message.extend(fields.map(String::from_utf8_lossy));
    message
}
