//! The hosted providers that are built in.

use super::compat::CompatPatch;
use super::table::Table;
use super::value::Environment;
use super::{Api, CacheControlFormat, Model};
use crate::Thinking;

const VENDORS: Table<'_, 8> = Table(include_str!("../../data/vendors.tsv"));

/// One provider's endpoint for one wire format.
#[derive(Clone, Copy)]
pub(super) struct Vendor {
    pub id: &'static str,
    pub api: &'static str,
    /// May name environment variables.
    pub base_url: &'static str,
    variables: &'static str,
    /// Its name in the catalogue.
    pub source: &'static str,
    pub default_model: &'static str,
    compat: &'static str,
    /// `vendors.tsv` explains them.
    traits: &'static str,
}

/// An environment variable that may hold a key.
#[derive(Clone, Copy)]
pub(super) struct KeyVariable {
    pub name: &'static str,
    pub bearer: bool,
}

impl Vendor {
    /// Each provider's usual endpoint.
    pub fn all() -> impl Iterator<Item = Self> {
        let mut previous = "";
        VENDORS
            .rows()
            .map(Self::from_row)
            .filter(move |vendor| std::mem::replace(&mut previous, vendor.id) != vendor.id)
    }

    pub fn named(id: &str) -> Option<Self> {
        VENDORS.section(&id.to_ascii_lowercase()).next().map(Self::from_row)
    }

    fn from_row([id, api, base_url, variables, source, default_model, compat, traits]: [&'static str; 8]) -> Self {
        Self { id, api, base_url, variables, source, default_model, compat, traits }
    }

    pub fn address(self, environment: Environment<'_>) -> Result<String, String> {
        self.base_url.split('|').map(|url| environment.expand(url)).reduce(Result::or).unwrap_or(Ok(String::new()))
    }

    pub fn is(self, quality: &str) -> bool {
        self.traits.split(' ').any(|word| word == quality)
    }

    pub fn setting(self, name: &str) -> Option<&'static str> {
        self.traits.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    /// Whether it has this one of the catalogue's models.
    pub fn carries(self, id: &str) -> bool {
        self.setting("only").is_none_or(|starts| starts_with_any(id, starts))
    }

    /// The wire format that the id of a model calls for here, if it calls for one.
    pub fn api_for(self, id: &str) -> Option<&'static str> {
        let claims = |row: &Self| row.setting("ids").is_some_and(|starts| starts_with_any(id, starts));
        VENDORS.section(self.id).map(Self::from_row).find(claims).map(|row| row.api)
    }

    /// The same provider's endpoint for `api`, if it has one.
    pub fn speaking(self, api: &str) -> Option<Self> {
        VENDORS.section(self.id).map(Self::from_row).find(|vendor| vendor.api == api)
    }

    pub fn key_variables(self) -> impl Iterator<Item = KeyVariable> {
        self.variables.split_terminator(',').map(|entry| match entry.strip_prefix("bearer:") {
            Some(name) => KeyVariable { name, bearer: true },
            None => KeyVariable { name: entry, bearer: false },
        })
    }

    pub fn apply_quirks(self, model: &mut Model) {
        let compat = self.speaking(model.api.name()).unwrap_or(self).compat;
        serde_json::from_str::<CompatPatch>(compat).unwrap_or_default().apply(&mut model.compat);
        model.plan = self.is("plan");
        // A plan's models are listed at zero, but they are not free.
        model.prices.take_if(|prices| self.is("borrowed") || model.plan && *prices == Default::default());
        // Going by the id also serves models that are newer than the catalogue.
        if let Some(version) = claude_version(&model.id) {
            let is_native = matches!(model.api, Api::AnthropicMessages | Api::BedrockConverseStream);
            model.compat.force_adaptive_thinking = is_native && version >= (4, 6);
            let binds_reasoning_since = if model.id.contains("opus") { (5, 0) } else { (5, 1) };
            model.compat.supports_mid_convo_effort =
                matches!(self.id, "anthropic" | "amazon-bedrock") && version >= binds_reasoning_since;
            model.compat.cache_control_format = (self.id == "openrouter").then_some(CacheControlFormat::Anthropic);
        }
        model.compat.supports_reasoning_replay &=
            model.api != Api::BedrockConverseStream || !model.id.contains("kimi-k3");
        model.compat.supports_explicit_prompt_cache_mode =
            self.id == "openai" && starts_with_any(&model.id, "gpt-5.6,gpt-6");
        // Gemini 2 was the last that could stop thinking.
        let is_google = matches!(model.api, Api::GoogleGenerativeAi | Api::GoogleVertex | Api::GoogleInteractions);
        if is_google && !model.id.starts_with("gemini-2") {
            model.thinking_map.insert(Thinking::Off, None);
        }
    }
}

fn starts_with_any(id: &str, starts: &str) -> bool {
    starts.split(',').any(|start| id.get(..start.len()).is_some_and(|id| id.eq_ignore_ascii_case(start)))
}

/// A Claude that names no version is an alias for the latest.
fn claude_version(id: &str) -> Option<(u8, u8)> {
    let (_, rest) = id.split_once("claude-")?;
    let mut numbers = rest.split(['-', '.', ':']).filter_map(|part| part.parse().ok());
    Some((numbers.next().unwrap_or(u8::MAX), numbers.next().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::super::catalogue::Catalogue;
    use super::*;

    #[test]
    fn every_row_is_sound() {
        for vendor in VENDORS.rows().map(Vendor::from_row) {
            assert!(Api::named(vendor.api).is_some(), "{}", vendor.id);
            let address = vendor.base_url.rsplit('|').next().unwrap();
            assert!(address.starts_with("https://") || vendor.id == "azure", "{}", vendor.id);
            let names = ["", "plan", "borrowed", "last", "only", "ids", "list"];
            assert!(vendor.traits.split(' ').all(|word| names.contains(&word.split('=').next().unwrap())));
            let compat = qed_files::from_value::<CompatPatch>(vendor.compat.parse().unwrap(), vendor.id).unwrap();
            assert_eq!(compat.unknown, [""; 0], "{}", vendor.id);
            let listed = Catalogue::default().listings(vendor.source).any(|listing| listing.id == vendor.default_model);
            let has_own_source = vendor.source != "-" && !vendor.is("borrowed");
            assert!(listed || !has_own_source, "the catalogue lacks the default model of {}", vendor.id);
        }
    }

    #[test]
    fn a_listing_shows_a_variable_s_key_to_one_host_alone() {
        let mut hosts = std::collections::HashMap::new();
        for vendor in Vendor::all().filter(|vendor| vendor.setting("list") != Some("-")) {
            let host = vendor.base_url.split('/').nth(2);
            for KeyVariable { name, .. } in vendor.key_variables() {
                assert_eq!(*hosts.entry(name).or_insert(host), host, "{name}");
            }
        }
    }

    #[test]
    fn claude_versions_leave_out_dates() {
        for (id, version) in [
            ("claude-opus-4-20250514", Some((4, 0))),
            ("claude-3-7-sonnet-latest", Some((3, 7))),
            ("anthropic/claude-sonnet-4.6:thinking", Some((4, 6))),
            ("~anthropic/claude-opus-latest", Some((u8::MAX, 0))),
            ("MiniMax-M3", None),
        ] {
            assert_eq!(claude_version(id), version, "{id}");
        }
    }
}
