//! A model that can be asked: the step from a conversation to an HTTP request.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Url};

use crate::history::History;
use crate::turnstile::Waits;
use crate::wire::{self, Cache, Outgoing, Prompt};
use crate::{
    Credentials, Failure, Http, Message, Meter, Model, Reply, Thinking, Ticket, Tier, Transport, Turnstile, http,
    textual,
};

/// The longest `prompt_cache_key` that OpenAI takes.
const MAX_CACHE_KEY: usize = 64;

#[derive(Clone, Debug)]
pub struct Options {
    /// How long a server may stay silent.
    pub idle_timeout: Option<Duration>,
    /// Tokens of reasoning by level, for models that take a budget. A level left out has a default.
    pub thinking_budgets: BTreeMap<Thinking, u64>,
    /// Sends a note in place of every image.
    pub block_images: bool,
    pub transport: Transport,
    pub meter: Option<Arc<dyn Meter>>,
    pub turnstile: Option<Arc<dyn Turnstile>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            idle_timeout: Some(Duration::from_secs(300)),
            thinking_budgets: BTreeMap::new(),
            block_images: false,
            transport: Transport::Auto,
            meter: None,
            turnstile: None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub messages: &'a [Arc<Message>],
    pub thinking: Thinking,
    pub session_id: &'a str,
    /// The room left in the window. It lowers the model's own limit.
    pub max_tokens: Option<u64>,
    /// False for a request that no later one will repeat.
    pub cache: bool,
}

#[derive(Clone, Debug)]
pub struct Llm {
    model: Arc<Model>,
    pub(crate) credentials: Arc<Credentials>,
    pub(crate) http: Http,
    pub(crate) options: Arc<Options>,
    pub(crate) waits: Arc<Mutex<Waits>>,
    pub tier: Option<Tier>,
    pub interceptor: Option<Arc<dyn crate::Interceptor>>,
    purpose: Option<&'static str>,
}

impl Llm {
    pub fn new(model: Model, credentials: Credentials, http: Http, options: Options) -> Self {
        Self {
            model: Arc::new(model),
            credentials: Arc::new(credentials),
            http,
            options: Arc::new(options),
            waits: Arc::default(),
            tier: None,
            interceptor: None,
            purpose: None,
        }
    }

    /// Whether its key, or a header that it was given, is made of this text.
    pub fn holds_credential(&self, text: &str) -> bool {
        let Credentials { key, headers, .. } = &*self.credentials;
        let is_in = |value: &String| value == text || (text.len() >= 8 && value.contains(text));
        !text.is_empty() && key.iter().chain(headers.iter().map(|(_, value)| value)).any(is_in)
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// A plan pays for its requests.
    pub fn is_prepaid(&self) -> bool {
        self.model.plan || self.credentials.subscription
    }

    /// For masking it.
    pub fn key(&self) -> Option<&str> {
        self.credentials.key.as_deref()
    }

    /// Keeps the credentials, so `model` must be at the same provider.
    pub fn with_model(&self, model: Model) -> Self {
        Self { model: Arc::new(model), ..self.clone() }
    }

    /// Says in the ledger what its requests are for.
    pub fn with_purpose(&self, purpose: &'static str) -> Self {
        Self { purpose: Some(purpose), ..self.clone() }
    }

    /// Encodes the request. Nothing is sent until the reply is read.
    pub fn reply(&self, request: Request<'_>) -> Reply {
        let cache = if request.cache { Cache::from_env() } else { Cache::None };
        let mut ticket = Ticket {
            session_id: request.session_id.to_owned(),
            purpose: self.purpose.unwrap_or(if request.cache { "turn" } else { "side" }),
            // A request on the side is not worth a premium, and should not wait in a queue.
            tier: self.tier.map(|tier| if request.cache { tier } else { Tier::Standard }),
            prepaid: self.is_prepaid(),
            long_cache: cache == Cache::Long,
            ..Ticket::default()
        };
        let admitted = self.options.meter.as_ref().map_or(Ok(()), |meter| {
            meter.admit(&self.model, &request, &ticket).map(|allowance| ticket.allowance = allowance)
        });
        let limited = ticket.allowance.max_tokens.map(|limit| {
            let mut model = self.model().clone();
            model.max_tokens = Some(limit);
            model
        });
        let model = limited.as_ref().unwrap_or(&self.model);
        let (wire, lowered) = match model.text_tools {
            true => (textual::wrap(wire::open(model.api), request.messages), Some(textual::lower(request.messages))),
            false => (wire::open(model.api), None),
        };
        let messages = lowered.as_deref().unwrap_or(request.messages);
        let thinking = model.clamp(request.thinking);
        let prompt = Prompt {
            model,
            credentials: &self.credentials,
            session_id: request.session_id,
            tier: ticket.tier.and_then(|tier| tier.word(model)),
            history: History::new(messages, model, model.images && !self.options.block_images),
            thinking,
            thinking_budget: self.thinking_budget(thinking),
            room: request.max_tokens.unwrap_or(u64::MAX).max(1),
            cache,
            cache_key: &request.session_id[..request.session_id.floor_char_boundary(MAX_CACHE_KEY)],
        };
        let request = admitted.and_then(|()| self.address(wire.encode(&prompt), request.session_id));
        Reply::new(self.clone(), wire, request, thinking, ticket)
    }

    /// A proxy could not reach such a model. A gateway on loopback is left to `NO_PROXY`, like any other server.
    pub(crate) fn is_on_this_machine(&self) -> bool {
        // An extension's provider is served by the extension host, in pi's own format.
        let is_direct = self.model.local || self.model.api == crate::Api::PiMessages;
        is_direct && self.model.base_url.parse().is_ok_and(|url| http::is_loopback(&url))
    }

    fn thinking_budget(&self, level: Thinking) -> u64 {
        let configured = |level| self.options.thinking_budgets.get(&level).copied();
        configured(level).or_else(|| configured(level.min(Thinking::High))).unwrap_or(match level {
            Thinking::Off => 0,
            Thinking::Minimal => 1024,
            Thinking::Low => 2048,
            Thinking::Medium => 8192,
            Thinking::High | Thinking::Xhigh | Thinking::Max => 16384,
        })
    }

    fn address(&self, outgoing: Outgoing, session_id: &str) -> Result<RequestBuilder, Failure> {
        let mut url = http::parse_url(&self.model.base_url)?;
        // Joined as a path, so that a query in the base URL stays a query.
        url.set_path(&format!("{}{}", url.path().trim_end_matches('/'), outgoing.path));
        if !outgoing.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&outgoing.query);
        }

        let mut headers = HeaderMap::new();
        let mut set = |name: &str, value: &str, secret| http::set_header(&mut headers, name, value, secret);
        set("content-type", "application/json", false)?;
        for (name, value) in &outgoing.headers {
            set(name, value, false)?;
        }
        if let Some(name) = &self.model.compat.session_header {
            set(name, session_id, false)?;
        }
        if let Some(priority) = self.options.turnstile.as_ref().and_then(|turnstile| turnstile.priority()) {
            set(crate::relay::PRIORITY, priority, false)?;
        }
        Ok(self.authorized(Method::POST, url, headers, outgoing.key_header)?.body(outgoing.body))
    }

    /// `key_header` is where the format wants the key, if not in `authorization`.
    pub(crate) fn authorized(
        &self,
        method: Method,
        url: Url,
        mut headers: HeaderMap,
        key_header: Option<&str>,
    ) -> Result<RequestBuilder, Failure> {
        let mut set = |name: &str, value: &str, secret| http::set_header(&mut headers, name, value, secret);
        if let Some(key) = &self.credentials.key {
            let usual = key_header.filter(|_| !self.credentials.bearer);
            let name = self.model.compat.key_header.as_deref().or(usual).unwrap_or("authorization");
            let scheme = if name.to_ascii_lowercase().ends_with("authorization") { "Bearer " } else { "" };
            set(name, &format!("{scheme}{key}"), true)?;
        }
        for (name, value) in &self.credentials.headers {
            set(name, value, true)?;
        }
        let client = if self.is_on_this_machine() { self.http.direct_client(&url) } else { self.http.client(&url) };
        Ok(client?.request(method, url).headers(headers))
    }
}
