//! The wire formats. Each implements [`Wire`] and has one line in [`open`].

mod anthropic;
pub(crate) mod azure;
mod bedrock;
pub(crate) mod codex;
mod completions;
mod copilot;
mod google;
mod mistral;
mod pi_messages;
mod read;
mod responses;
mod write;

use serde_json::{Value, json};

use crate::draft::Draft;
use crate::history::History;
use crate::sse::Event;
use crate::{Api, Credentials, Failure, JsonObject, Model, Thinking};

/// What a thinking budget leaves for the answer, at least.
const ANSWER_TOKENS: u64 = 1024;

pub(crate) fn open(api: Api) -> Box<dyn Wire> {
    match api {
        Api::OpenaiCompletions => Box::<completions::Completions>::default(),
        Api::OpenaiResponses => Box::<responses::Responses>::default(),
        Api::AnthropicMessages => Box::<anthropic::Messages>::default(),
        Api::AzureOpenaiResponses => azure::open(api),
        Api::OpenaiCodexResponses => codex::open(api),
        Api::GoogleGenerativeAi | Api::GoogleVertex | Api::GoogleInteractions => google::open(api),
        Api::BedrockConverseStream => bedrock::open(api),
        Api::MistralConversations => mistral::open(api),
        Api::PiMessages => pi_messages::open(api),
    }
}

/// One exchange in one format.
pub(crate) trait Wire: Send {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing;

    /// For a format that does not answer in server-sent events.
    fn framing(&self) -> Option<Box<dyn Framing>> {
        None
    }

    /// Takes in the data of one event.
    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure>;

    /// Hands over anything that was held back until the end of the stream.
    fn flush(&mut self, _draft: &mut Draft) {}
}

/// Splits a byte stream into events, wherever the network cut it.
pub(crate) trait Framing: Send {
    fn feed(&mut self, bytes: &[u8], handle: &mut dyn FnMut(Event<'_>) -> Result<(), Failure>) -> Result<(), Failure>;
}

/// How a format that has a choice reaches its server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transport {
    Sse,
    Websocket,
    #[default]
    Auto,
}

pub(crate) struct Prompt<'a> {
    pub model: &'a Model,
    pub credentials: &'a Credentials,
    pub session_id: &'a str,
    /// The provider's word for the service tier, if one is to be sent.
    pub tier: Option<&'static str>,
    pub history: History<'a>,
    /// A level that the model has.
    pub thinking: Thinking,
    pub thinking_budget: u64,
    /// The most tokens that the window leaves for the reply.
    pub room: u64,
    pub cache: Cache,
    pub cache_key: &'a str,
}

#[derive(Default)]
pub(crate) struct Outgoing {
    /// Follows the base URL.
    pub path: String,
    pub query: Vec<(&'static str, String)>,
    /// Where the key goes, if not in `Authorization`.
    pub key_header: Option<&'static str>,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

/// How long a provider is asked to keep the prompt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cache {
    None,
    Short,
    Long,
}

impl Cache {
    pub fn from_env() -> Self {
        match std::env::var("PI_CACHE_RETENTION").unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "none" => Self::None,
            "long" => Self::Long,
            _ => Self::Short,
        }
    }
}

impl Prompt<'_> {
    /// `None` leaves it to a server whose limit is not known.
    fn max_tokens(&self) -> Option<u64> {
        self.model.max_tokens.map(|limit| limit.min(self.room))
    }

    fn budget_within(&self, max_tokens: u64) -> u64 {
        self.thinking_budget.min(max_tokens.saturating_sub(ANSWER_TOKENS))
    }

    fn thinks(&self) -> bool {
        self.thinking != Thinking::Off
    }

    /// The word that the provider has for the thinking level, where it differs from ours.
    fn mapped_effort(&self) -> Option<&str> {
        self.model.thinking_map.get(&self.thinking)?.as_deref()
    }

    /// The provider's word for the thinking level. Not thinking has one only if the model names it.
    fn effort(&self) -> Option<&str> {
        self.mapped_effort().or_else(|| self.thinks().then(|| self.thinking.name()))
    }

    fn keeps_cache_long(&self) -> bool {
        self.cache == Cache::Long && self.model.compat.supports_long_cache_retention
    }

    fn system_role(&self) -> &'static str {
        if self.model.reasoning && self.model.compat.supports_developer_role { "developer" } else { "system" }
    }

    /// Anthropic's `cache_control`, for the turn at `index`, or for the head of the request if `None`.
    ///
    /// The last input is marked for the next request to find. So is the one before, where the previous request left
    /// its mark, because the provider looks back only twenty blocks for it.
    fn cache_mark(&self, index: Option<usize>) -> Option<Value> {
        let recent = index.is_none_or(|index| index + 3 >= self.history.turns.len());
        (self.cache != Cache::None && recent).then(|| {
            if self.keeps_cache_long() {
                json!({"type": "ephemeral", "ttl": "1h"})
            } else {
                json!({"type": "ephemeral"})
            }
        })
    }

    fn deployment(&self) -> &str {
        self.model.compat.deployment.as_deref().unwrap_or(&self.model.id)
    }

    /// Completes the settings of either OpenAI format with its tier, its cache key and then the user's own fields.
    fn add_openai_settings(&self, settings: &mut JsonObject, takes_cache_key: bool) {
        settings.extend(self.tier.map(|tier| ("service_tier".into(), tier.into())));
        if takes_cache_key && self.cache != Cache::None && !self.cache_key.is_empty() {
            settings.insert("prompt_cache_key".into(), self.cache_key.into());
        }
        let retention = match self.model.compat.supports_explicit_prompt_cache_mode {
            // No breakpoint follows, so nothing is written.
            true if self.cache == Cache::None => Some(("prompt_cache_options", json!({"mode": "explicit"}))),
            _ if !self.keeps_cache_long() => None,
            true => Some(("prompt_cache_options", json!({"ttl": "30m"}))),
            false => Some(("prompt_cache_retention", json!("24h"))),
        };
        settings.extend(retention.filter(|_| takes_cache_key).map(|(name, value)| (name.into(), value)));
        settings.extend(self.model.sampling(self.thinking).map(|(name, value)| (name.clone(), value.clone())));
    }
}
