//! The Codex backend: Responses as a ChatGPT plan serves it, over HTTP or a WebSocket.

mod memory;
mod socket;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;

pub(crate) use self::socket::{Exchange, Sockets};
use super::responses::Responses;
use super::{Cache, Outgoing, Prompt, Wire};
use crate::draft::Draft;
use crate::{Api, Failure};

/// Sent only with a request that a later one will repeat.
const SESSION_HEADER: &str = "session-id";

pub(super) fn open(_: Api) -> Box<dyn Wire> {
    Box::new(Codex(Responses::default()))
}

struct Codex(Responses);

impl Wire for Codex {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        let base = &prompt.model.base_url;
        let given = ["/codex/responses", "/codex"].into_iter().find(|end| base.ends_with(end)).unwrap_or_default();
        let fixed = [("originator", "qed"), ("openai-beta", "responses=experimental"), ("accept", "text/event-stream")];
        let mut headers = Vec::from(fixed.map(|(name, value)| (name, value.to_owned())));
        headers.extend(prompt.credentials.key.as_deref().and_then(account).map(|id| ("chatgpt-account-id", id)));
        if prompt.cache != Cache::None && !prompt.cache_key.is_empty() {
            headers.extend([SESSION_HEADER, "x-client-request-id"].map(|name| (name, prompt.cache_key.to_owned())));
        }
        Outgoing { path: "/codex/responses"[given.len()..].into(), headers, ..self.0.encode(prompt) }
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        self.0.decode(data, draft)
    }
}

/// The workspace that an access token is for. A gateway's own key names none.
pub(crate) fn account(token: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    claims["https://api.openai.com/auth"]["chatgpt_account_id"].as_str().map(str::to_owned)
}
