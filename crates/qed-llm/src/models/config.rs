//! `models.json`: further providers, and changes to built-in ones.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use qed_files::FileError;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::compat::CompatPatch;
use super::keys::{fields, unknown_key_warning};
use super::{Model, Prices, Rates};
use crate::Thinking;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    pub providers: IndexMap<String, ProviderConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ProviderConfig {
    pub base_url: Option<String>,
    pub api: Option<String>,
    pub api_key: Option<String>,
    pub auth_header: bool,
    pub headers: IndexMap<String, String>,
    pub compat: CompatPatch,
    pub local: bool,
    models: Vec<ModelConfig>,
    pub model_overrides: IndexMap<String, ModelConfig>,
}

/// An entry of `models`, or of `modelOverrides`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ModelConfig {
    pub id: String,
    pub name: Option<String>,
    #[serde(rename = "type")]
    kind: Kind,
    pub api: Option<String>,
    pub base_url: Option<String>,
    pub headers: IndexMap<String, String>,
    input: Option<Vec<Input>>,
    reasoning: Option<bool>,
    thinking_level_map: BTreeMap<Thinking, Option<String>>,
    pub context_window: Option<Tokens>,
    max_tokens: Option<Tokens>,
    cost: Option<CostConfig>,
    sampling_params: Map<String, Value>,
    sampling_params_by_thinking_level: BTreeMap<Thinking, Map<String, Value>>,
    compat: CompatPatch,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Chat,
    Image,
    Classifier,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Input {
    Text,
    Image,
}

/// A count that may be spelt as any JSON number, such as `1e6`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Tokens(u64);

impl TryFrom<Value> for Tokens {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let count = value.as_f64().filter(|&count| count >= 1.0);
        count.map(|count| Self(count as u64)).ok_or_else(|| format!("expected a number above zero, found {value}"))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CostConfig {
    input: Option<f64>,
    output: Option<f64>,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    tiers: Option<Vec<Tier>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tier {
    input_tokens_above: u64,
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

impl Config {
    pub fn load(path: &Path, warnings: &mut Vec<String>) -> Result<Self, FileError> {
        let Some(parsed) = qed_files::read_json::<Self>(path)? else { return Ok(Self::default()) };
        warnings.extend(parsed.unknown.iter().filter_map(|key| {
            let known = [
                fields::<Self>(),
                fields::<ProviderConfig>(),
                fields::<ModelConfig>(),
                fields::<CostConfig>(),
                fields::<CompatPatch>(),
            ];
            unknown_key_warning(path, key, &known.concat())
        }));
        for (id, provider) in &parsed.value.providers {
            if let Some(index) = provider.models.iter().position(|model| model.id.trim().is_empty()) {
                return Err(FileError::Field {
                    origin: path.display().to_string(),
                    field: format!("providers.{id}.models[{index}]"),
                    message: "a model needs an `id`".to_owned(),
                });
            }
        }
        Ok(parsed.value)
    }
}

impl ProviderConfig {
    pub fn amend(&mut self, newer: Self) {
        self.base_url = newer.base_url.or(self.base_url.take());
        self.api = newer.api.or(self.api.take());
        self.api_key = newer.api_key.or(self.api_key.take());
        self.auth_header |= newer.auth_header;
        self.headers.extend(newer.headers);
        if !newer.models.is_empty() {
            self.models = newer.models;
        }
    }

    pub fn chat_models(&self) -> impl DoubleEndedIterator<Item = &ModelConfig> {
        self.models.iter().filter(|model| model.kind == Kind::Chat)
    }
}

impl ModelConfig {
    pub fn apply(&self, model: &mut Model) {
        if let Some(name) = &self.name {
            model.name.clone_from(name);
        }
        model.images = self.input.as_ref().map_or(model.images, |input| input.contains(&Input::Image));
        model.reasoning = self.reasoning.unwrap_or(model.reasoning);
        model.thinking_map.extend(self.thinking_level_map.clone());
        model.context_window = self.context_window.map_or(model.context_window, |Tokens(count)| count);
        model.max_tokens = self.max_tokens.map(|Tokens(count)| count).or(model.max_tokens);
        if let Some(cost) = &self.cost {
            model.prices = cost.over(model.prices.take());
        }
        model.sampling.extend(self.sampling_params.clone());
        for (&level, parameters) in &self.sampling_params_by_thinking_level {
            model.sampling_by_level.entry(level).or_default().extend(parameters.clone());
        }
        self.compat.apply(&mut model.compat);
    }
}

impl CostConfig {
    /// The prices stay unknown until both input and output have one.
    fn over(&self, earlier: Option<Prices>) -> Option<Prices> {
        let rates = earlier.as_ref().map(|prices| prices.base);
        let input = self.input.or(rates.map(|rates| rates.input))?;
        let base = Rates {
            input,
            output: self.output.or(rates.map(|rates| rates.output))?,
            cache_read: self.cache_read.or(rates.map(|rates| rates.cache_read)).unwrap_or(input),
            cache_write: self.cache_write.or(rates.map(|rates| rates.cache_write)).unwrap_or(input),
        };
        let tier = |&Tier { input_tokens_above, input, output, cache_read, cache_write }: &Tier| {
            (input_tokens_above, Rates { input, output, cache_read, cache_write })
        };
        let tiers = match &self.tiers {
            Some(tiers) => tiers.iter().map(tier).collect(),
            None => earlier.unwrap_or_default().tiers,
        };
        Some(Prices { base, tiers })
    }
}
