//! The replies that are long or often asked for, in pi's shapes. They are written without a tree of values.

use std::borrow::Cow;
use std::sync::Arc;

use qed_llm::{Api, Message, Model, Rates};
use qed_session::Entry;
use serde::Serialize;

#[derive(Serialize)]
pub struct Messages {
    pub messages: Vec<Arc<Message>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entries<'a> {
    pub entries: Vec<Entry>,
    pub leaf_id: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State<'a> {
    pub thinking_level: &'a str,
    pub message_count: usize,
    pub pending_message_count: usize,
    pub session_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_file: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<Listed<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed<'a> {
    id: &'a str,
    name: &'a str,
    api: &'a Api,
    provider: &'a str,
    base_url: &'a str,
    reasoning: bool,
    input: &'a [&'a str],
    context_window: u64,
    max_tokens: u64,
    cost: Cost,
    has_prices: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cost {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

impl<'a> From<&'a Model> for Listed<'a> {
    fn from(model: &'a Model) -> Self {
        let Rates { input, output, cache_read, cache_write, .. } =
            model.prices.as_ref().map(|prices| prices.base).unwrap_or_default();
        Self {
            id: &model.id,
            name: &model.name,
            api: &model.api,
            provider: &model.provider,
            base_url: &model.base_url,
            reasoning: model.reasoning,
            input: if model.images { &["text", "image"] } else { &["text"] },
            context_window: model.context_window,
            max_tokens: model.max_tokens.unwrap_or(model.context_window),
            cost: Cost { input, output, cache_read, cache_write },
            has_prices: model.prices.is_some(),
        }
    }
}
