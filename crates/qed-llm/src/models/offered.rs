//! A hosted provider's own word on which models it offers: asked of its list endpoint, and kept for later runs.

use std::time::Duration;

use serde_json::Value;

use super::listing::{self, Listing, Listings};
use super::matching::contains;
use super::probe::Probe;
use super::provider::Provider;
use super::table::Table;
use super::{Api, Credentials, Refreshed};
use crate::{Http, http};

const MAX_PAGES: usize = 50;
/// Several times the longest list, which is OpenRouter's.
const MAX_MODELS: usize = 5000;
/// How long a name that a provider did not list goes without asking it again.
const FRESH_FOR: Duration = Duration::from_secs(60 * 60);

/// Many lists do not say what a model is for, so its id or type has to.
const NOT_FOR_CHAT: &[&str] = &[
    "embed",
    "rerank",
    "moderation",
    "whisper",
    "tts",
    "transcribe",
    "audio",
    "realtime",
    "image",
    "video",
    "dall-e",
    "sora",
    "davinci",
    "babbage",
    "decisions",
];

// Where the providers put each fact about a model, as JSON pointers.
const NAME: &[&str] = &["/display_name", "/displayName", "/name"];
const CONTEXT: &[&str] = &[
    "/max_input_tokens",
    "/inputTokenLimit",
    "/capabilities/limits/max_prompt_tokens",
    "/context_length",
    "/context_window",
    "/contextWindow",
    "/max_context_length",
    "/providers/0/context_length",
];
const OUTPUT: &[&str] = &[
    "/max_tokens",
    "/maxTokens",
    "/outputTokenLimit",
    "/max_completion_tokens",
    "/top_provider/max_completion_tokens",
    "/capabilities/limits/max_output_tokens",
];
// An ability is a flag, or a word in a list.
const IMAGES: &[&str] = &[
    "/capabilities/image_input/supported",
    "/capabilities/vision",
    "/capabilities/supports/vision",
    "/supports_image_in",
    "/supports_image_input",
    "/architecture/input_modalities",
    "/modalities/input",
    "/input_modalities",
    "/input",
];
const REASONING: &[&str] = &[
    "/capabilities/thinking/supported",
    "/capabilities/reasoning",
    "/supports_reasoning",
    "/thinking",
    "/reasoning",
    "/supported_parameters",
];
const TOOLS: &[&str] = &[
    "/capabilities/function_calling",
    "/capabilities/supports/tool_calls",
    "/supports_tools",
    "/supported_parameters",
];

impl Provider<'_> {
    /// Its last answer. There are no rows if it never gave one, or gave it at another address.
    pub fn offered(&self) -> impl Iterator<Item = Listing<'_>> {
        Table(self.offered_table()).rows().map(Listing::from_row)
    }

    fn offered_table(&self) -> &str {
        self.offered.get_or_init(|| {
            let catalogue = self.catalogue.filter(|_| self.can_be_asked());
            let table = catalogue.map(|catalogue| catalogue.read(&self.list_file())).unwrap_or_default();
            let is_from_here =
                || self.list_endpoint().is_some_and(|list| list.host == Listings::heading(Table(&table)));
            if !table.is_empty() && is_from_here() { table } else { String::new() }
        })
    }

    fn can_be_asked(&self) -> bool {
        self.vendor.is_some() && (self.api_key.is_some() || self.has_credentials())
    }

    fn list_file(&self) -> String {
        format!("offered/{}.tsv", self.id.to_ascii_lowercase())
    }

    pub fn was_asked_lately(&self) -> bool {
        let is_fresh = self.catalogue.is_some_and(|catalogue| catalogue.was_kept_within(&self.list_file(), FRESH_FOR));
        is_fresh && !self.offered_table().is_empty()
    }

    /// Asks a hosted provider for its models. `None` if it has no list or may not be asked.
    pub async fn ask_host(&mut self, http: &Http, timeout: Duration) -> Option<Refreshed> {
        let catalogue = self.catalogue.filter(|catalogue| !catalogue.offline && self.can_be_asked())?;
        let list = self.list_endpoint()?;
        let rows = match self.credentials("", self.api_key).await {
            Ok(credentials) => tokio::time::timeout(timeout, list.fetch(self.id, credentials, http))
                .await
                .unwrap_or_else(|_| Err(format!("{} gave no answer within {} seconds", list.host, timeout.as_secs()))),
            Err(error) => Err(error.to_string()),
        };
        // The old rows are written again, so that a provider that cannot answer is not waited for on every run.
        let old = || self.offered().map(|listing| listing.to_string()).collect();
        let table = format!("# {}\n{}", list.host, rows.as_ref().map_or_else(|_| old(), |rows| rows.concat()));
        let kept = catalogue.keep(&self.list_file(), &table);
        self.offered = table.into();
        Some(Refreshed { source: self.id.to_owned(), models: rows.and_then(|rows| kept.map(|()| rows.len())) })
    }

    fn list_endpoint(&self) -> Option<List> {
        let (api, base_url) = self.endpoint(None, None).ok()?;
        let path = match (self.vendor?.setting("list"), api) {
            (Some("-"), _) => return None,
            (Some(path), _) => path,
            (None, Api::OpenaiCompletions | Api::OpenaiResponses | Api::GoogleGenerativeAi) => "/models",
            (None, Api::AnthropicMessages | Api::MistralConversations) => "/v1/models",
            (None, Api::PiMessages) => "/config",
            (None, _) => return None,
        };
        let mut url = http::parse_url(base_url.trim()).ok()?;
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        Some(List { api, host: http::host_and_port(&url), url })
    }
}

struct List {
    api: Api,
    url: reqwest::Url,
    host: String,
}

impl List {
    /// All of it or nothing, since part of a list would hide models.
    async fn fetch(&self, provider: &str, mut credentials: Credentials, http: &Http) -> Result<Vec<String>, String> {
        let (key_header, page_size) = match self.api {
            Api::AnthropicMessages => {
                credentials.headers.insert(0, ("anthropic-version".to_owned(), "2023-06-01".to_owned()));
                (Some("x-api-key"), Some(("limit", "1000")))
            }
            Api::GoogleGenerativeAi => (Some("x-goog-api-key"), Some(("pageSize", "1000"))),
            _ => (None, None),
        };
        if let Some(name) = key_header.filter(|_| !credentials.bearer)
            && let Some(key) = credentials.key.take()
        {
            credentials.headers.insert(0, (name.to_owned(), key));
        }
        let probe = Probe::new(http, self.url.as_str(), false, &credentials)?;
        let (mut rows, mut page) = (Vec::new(), Value::Null);
        for _ in 0..MAX_PAGES {
            let mut url = self.url.clone();
            for (name, value) in page_size.into_iter().chain(next_page(&page)) {
                url.query_pairs_mut().append_pair(name, value);
            }
            page = probe.fetch(url).await?;
            let cards = [&page["data"], &page["models"], &page].into_iter().find_map(Value::as_array);
            rows.extend(cards.ok_or("the answer is no list of models")?.iter().filter_map(|card| row(provider, card)));
            if rows.len() > MAX_MODELS {
                break;
            }
            if next_page(&page).is_none() {
                return if rows.is_empty() { Err("the answer lists no chat model".to_owned()) } else { Ok(rows) };
            }
        }
        Err(format!("the list has more than {MAX_PAGES} pages or {MAX_MODELS} models"))
    }
}

/// The query that asks for what follows `page`.
fn next_page(page: &Value) -> Option<(&str, &str)> {
    let token = page["nextPageToken"].as_str().filter(|token| !token.is_empty()).map(|token| ("pageToken", token));
    token.or(page["last_id"].as_str().filter(|_| page["has_more"] == true).map(|id| ("after_id", id)))
}

/// `None` for a model that cannot hold a conversation with tools.
fn row(provider: &str, card: &Value) -> Option<String> {
    let facts = |pointers: &'static [&str]| pointers.iter().filter_map(|pointer| card.pointer(pointer));
    let can = |pointers, word: &str| {
        let holds = |words: &Vec<Value>| words.iter().any(|listed| listed == word);
        facts(pointers).find_map(|fact| fact.as_bool().or_else(|| fact.as_array().map(holds)))
    };
    let id =
        facts(&["/id", "/slug"]).find_map(Value::as_str).or_else(|| card["name"].as_str()?.strip_prefix("models/"))?;
    let mut labels = facts(&["/type", "/capabilities/type"]).filter_map(Value::as_str).chain([id]);
    if id.trim().is_empty()
        || labels.any(|label| NOT_FOR_CHAT.iter().any(|word| contains(label, word)))
        || [can(TOOLS, "tools"), can(&["/supportedGenerationMethods"], "generateContent")].contains(&Some(false))
        || card["policy"]["state"] == "disabled"
        || matches!(card["visibility"].as_str(), Some("hide" | "none"))
    {
        return None;
    }
    let tokens = |pointers| facts(pointers).filter_map(Value::as_u64).find(|&tokens| tokens > 0).unwrap_or(0);
    let [context, output] = &listing::limits(tokens(CONTEXT), tokens(OUTPUT));
    let abilities = [("reasoning", can(REASONING, "reasoning")), ("images", can(IMAGES, "image"))];
    let abilities = abilities.into_iter().filter_map(|(word, has)| Some([if has? { "" } else { "!" }, word].concat()));
    let (name, abilities) = (facts(NAME).find_map(Value::as_str).unwrap_or(id), &Vec::from_iter(abilities).join(","));
    Some(Listing { source: provider, id, name, context, output, abilities, ..Listing::default() }.to_string())
}
