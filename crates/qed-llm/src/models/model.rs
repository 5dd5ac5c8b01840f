//! One model at one provider: where it is, what it can do and what it costs.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

use super::Compat;
use crate::{Cost, Thinking, Usage};

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    OpenaiCompletions,
    OpenaiResponses,
    AnthropicMessages,
    AzureOpenaiResponses,
    OpenaiCodexResponses,
    GoogleGenerativeAi,
    GoogleVertex,
    GoogleInteractions,
    BedrockConverseStream,
    MistralConversations,
    PiMessages,
}

impl Api {
    pub const ALL: [Self; 11] = [
        Self::OpenaiCompletions,
        Self::OpenaiResponses,
        Self::AnthropicMessages,
        Self::AzureOpenaiResponses,
        Self::OpenaiCodexResponses,
        Self::GoogleGenerativeAi,
        Self::GoogleVertex,
        Self::GoogleInteractions,
        Self::BedrockConverseStream,
        Self::MistralConversations,
        Self::PiMessages,
    ];

    pub fn name(self) -> &'static str {
        [
            "openai-completions",
            "openai-responses",
            "anthropic-messages",
            "azure-openai-responses",
            "openai-codex-responses",
            "google-generative-ai",
            "google-vertex",
            "google-interactions",
            "bedrock-converse-stream",
            "mistral-conversations",
            "pi-messages",
        ][self as usize]
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.name().eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub name: String,
    pub api: Api,
    /// Has no final `/`. It includes `/v1` for the OpenAI formats and leaves it out for Anthropic's.
    pub base_url: String,
    pub reasoning: bool,
    pub images: bool,
    pub context_window: u64,
    pub max_tokens: Option<u64>,
    /// `None` when unknown, which is not the same as free.
    pub prices: Option<Prices>,
    /// The provider's word for a level, or `None` for a level that the model lacks.
    pub thinking_map: BTreeMap<Thinking, Option<String>>,
    pub compat: Compat,
    /// Runs on the user's own hardware.
    pub local: bool,
    /// Paid for by a subscription, not by the token.
    pub plan: bool,
    /// Tools are described and called in plain text.
    pub text_tools: bool,
    /// What the user should hear before a run with this model.
    pub warnings: Vec<String>,
    pub(crate) sampling: Map<String, Value>,
    pub(crate) sampling_by_level: BTreeMap<Thinking, Map<String, Value>>,
}

impl Model {
    /// A text model about which nothing more is known.
    pub fn new(provider: &str, id: &str, api: Api, base_url: &str) -> Self {
        Self {
            provider: provider.to_owned(),
            id: id.to_owned(),
            name: id.to_owned(),
            api,
            base_url: base_url.trim().trim_end_matches('/').to_owned(),
            reasoning: false,
            images: false,
            context_window: 128_000,
            max_tokens: None,
            prices: None,
            thinking_map: BTreeMap::new(),
            compat: Compat::default(),
            local: false,
            plan: false,
            text_tools: false,
            warnings: Vec::new(),
            sampling: Map::new(),
            sampling_by_level: BTreeMap::new(),
        }
    }

    /// `provider/id`, as `--model` takes it.
    pub fn reference(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    /// `level` if the model has it, else the next level up that it has, else its highest.
    pub fn clamp(&self, level: Thinking) -> Thinking {
        let offered = || Thinking::ALL.into_iter().filter(|&level| self.offers(level));
        offered().find(|&offered| offered >= level).or_else(|| offered().next_back()).unwrap_or(Thinking::Off)
    }

    fn offers(&self, level: Thinking) -> bool {
        self.reasoning && self.thinking_map.get(&level).map_or(level <= Thinking::High, Option::is_some)
    }

    /// Further request fields for the OpenAI formats. Of two with one name, the later counts.
    pub fn sampling(&self, level: Thinking) -> impl Iterator<Item = (&String, &Value)> {
        self.sampling.iter().chain(self.sampling_by_level.get(&level).into_iter().flatten())
    }

    /// What one request cost. Without [`prices`](Self::prices) it is zero, so a budget must look at those.
    pub fn cost(&self, usage: &Usage) -> Cost {
        let Some(prices) = &self.prices else { return Cost::default() };
        let rates = prices.rates(usage.input + usage.cache_read + usage.cache_write);
        let dollars = |tokens: u64, rate: f64| tokens as f64 * rate / 1e6;
        let (input, output) = (dollars(usage.input, rates.input), dollars(usage.output, rates.output));
        let cache_read = dollars(usage.cache_read, rates.cache_read);
        let cache_write = dollars(usage.cache_write, rates.cache_write);
        Cost { input, output, cache_read, cache_write, total: input + output + cache_read + cache_write }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prices {
    pub base: Rates,
    /// Rates for the whole of a request whose prompt has more tokens than the key.
    pub tiers: BTreeMap<u64, Rates>,
}

impl Prices {
    fn rates(&self, prompt_tokens: u64) -> &Rates {
        self.tiers.range(..prompt_tokens).next_back().map_or(&self.base, |(_, rates)| rates)
    }
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}
