//! From the `api.json` of models.dev to the rows of the catalogue.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Api;
use super::listing::{self, Listing, are_namesakes};
use super::vendors::Vendor;

pub(super) const LEGEND: &str = "\
# Models that take tools and answer in text, from https://models.dev (MIT licence), as `qed update --models` writes them.
# Prices are US dollars per million tokens, in tiers of \"prompt tokens above,input,output,cache read,cache write\".
# provider\tid\tname\tcontext\toutput\tabilities\tthinking levels\tapi\tprices
";

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
/// The providers from which a reseller's model takes its thinking levels, if it names none.
const MAKERS: [&str; 3] = ["anthropic", "openai", "google"];
/// models.dev tells a model's wire format by the package that speaks it, where that is not the provider's usual one.
const PACKAGES: [(&str, Api); 4] = [
    ("@ai-sdk/anthropic", Api::AnthropicMessages),
    ("@ai-sdk/google", Api::GoogleGenerativeAi),
    ("@ai-sdk/openai", Api::OpenaiResponses),
    ("@ai-sdk/openai-compatible", Api::OpenaiCompletions),
];

/// Each model is parsed apart, so that one which is malformed costs only itself.
#[derive(Deserialize)]
struct Source<'a> {
    #[serde(borrow)]
    models: HashMap<String, &'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Card {
    id: String,
    name: String,
    status: String,
    tool_call: bool,
    reasoning: bool,
    reasoning_options: Option<Vec<Value>>,
    interleaved: Value,
    provider: Value,
    modalities: Sides<Vec<String>>,
    limit: Sides<u64>,
    cost: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sides<T> {
    context: T,
    input: T,
    output: T,
}

/// The sorted rows for each source that a built-in provider draws on.
pub(super) fn convert(json: &[u8]) -> Result<BTreeMap<&'static str, Vec<String>>, String> {
    let everything: HashMap<String, &RawValue> =
        serde_json::from_slice(json).map_err(|error| format!("the answer is no catalogue: {error}"))?;
    let cards = |source: &str| -> Vec<Card> {
        let source = everything.get(source).and_then(|source| serde_json::from_str::<Source<'_>>(source.get()).ok());
        let models = source.into_iter().flat_map(|source| source.models.into_values());
        models.filter_map(|card| serde_json::from_str(card.get()).ok()).filter(Card::is_wanted).collect()
    };
    let mut originals: Vec<_> = MAKERS.into_iter().flat_map(cards).collect();
    originals.retain(|card| card.reasoning);
    let mut sections = BTreeMap::new();
    for source in Vendor::all().map(|vendor| vendor.source).filter(|&source| source != "-") {
        sections.entry(source).or_insert_with(|| {
            let mut rows = Vec::from_iter(cards(source).iter().filter_map(|card| card.row(source, &originals)));
            rows.sort();
            rows
        });
    }
    if sections.values().all(Vec::is_empty) { Err("the answer lists no model".to_owned()) } else { Ok(sections) }
}

impl Card {
    fn is_wanted(&self) -> bool {
        let is_for_text = self.takes("text") && self.modalities.output == ["text"];
        self.tool_call && is_for_text && self.status != "deprecated" && self.limit.context > 0 && !self.id.is_empty()
    }

    fn takes(&self, modality: &str) -> bool {
        self.modalities.input.iter().any(|input| input == modality)
    }

    /// `None` for a model in a format that qed does not speak.
    fn row(&self, source: &str, originals: &[Self]) -> Option<String> {
        let (id, api) = if source == "cloudflare-ai-gateway" {
            (gateway_id(&self.id), "")
        } else if let Some(package) = self.provider["npm"].as_str() {
            let (_, api) = PACKAGES.iter().find(|(known, _)| *known == package)?;
            (self.id.clone(), api.name())
        } else {
            (self.id.clone(), "")
        };
        let Sides { context, input, output } = self.limit;
        let [_, output] = listing::limits(context, output);
        let replay = self.interleaved["field"] == "reasoning_content";
        let abilities = [("reasoning", self.reasoning), ("images", self.takes("image")), ("replay", replay)];
        let is_original = |other: &&Self| self.reasoning_options.is_none() && are_namesakes(&other.id, &id);
        let listing = Listing {
            source,
            id: &id,
            name: &self.name,
            context: &if input > 0 { input } else { context }.to_string(),
            output: &output,
            abilities: &Vec::from_iter(abilities.iter().filter(|(_, has)| *has).map(|(word, _)| *word)).join(","),
            levels: &originals.iter().find(is_original).filter(|_| self.reasoning).unwrap_or(self).levels(),
            api,
            prices: &prices(&self.cost).unwrap_or_default(),
        };
        Some(listing.to_string())
    }

    /// The efforts that the model takes, with "off" if it has a switch besides. Empty if it names none.
    fn levels(&self) -> String {
        let option = |kind: &str| self.reasoning_options.iter().flatten().find(|option| option["type"] == kind);
        let named = option("effort").and_then(|option| option["values"].as_array());
        let is_named = |effort: &&str| named.is_some_and(|named| named.iter().any(|word| word == effort));
        let mut levels: Vec<_> = EFFORTS.into_iter().filter(is_named).collect();
        if levels.first().is_some_and(|&lowest| lowest != "none")
            && option("toggle").or(option("budget_tokens")).is_some()
        {
            levels.insert(0, "off");
        }
        levels.join(",")
    }
}

/// Cloudflare passes requests for these two on to their makers, who know only their own ids.
fn gateway_id(id: &str) -> String {
    id.strip_prefix("anthropic/").map_or_else(|| id.trim_start_matches("openai/").to_owned(), |id| id.replace('.', "-"))
}

/// `None` unless every tier has its price.
fn prices(cost: &Value) -> Option<String> {
    let by_context = cost["tiers"].as_array().into_iter().flatten().filter(|tier| tier["tier"]["type"] == "context");
    let mut tiers: BTreeMap<_, _> =
        by_context.map(|tier| Some((tier["tier"]["size"].as_u64()?, tier))).collect::<Option<_>>()?;
    if let Some(tier) = cost.get("context_over_200k").filter(|_| tiers.is_empty()) {
        tiers.insert(200_000, tier);
    }
    tiers.insert(0, cost);
    let spelt = tiers.into_iter().map(|(above, tier)| {
        let rate = |kind: &str| tier[kind].as_f64().filter(|&rate| rate >= 0.0);
        let (input, output) = (rate("input")?, rate("output")?);
        // A cached token with no price of its own costs what any other does.
        let [read, write] = ["cache_read", "cache_write"].map(|kind| rate(kind).unwrap_or(input));
        Some(format!("{above},{input},{output},{read},{write}"))
    });
    Some(spelt.collect::<Option<Vec<_>>>()?.join(" "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn card(id: &str, fields: Value) -> Value {
        let mut card = json!({
            "id": id, "name": "M", "tool_call": true, "limit": {"context": 9, "output": 9},
            "modalities": {"input": ["text"], "output": ["text"]},
        });
        card.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        card
    }

    #[test]
    fn a_card_becomes_a_row_unless_it_cannot_serve() {
        let long = json!({"input": 3, "output": 4, "tier": {"type": "context", "size": 5}});
        let efforts = json!([{"type": "toggle"}, {"type": "effort", "values": ["max", "low", null]}]);
        for (fields, row) in [
            (json!({}), Some("9|||||")),
            (json!({"limit": {"context": 9, "input": 7, "output": 2}}), Some("7|2||||")),
            (json!({"reasoning": true, "reasoning_options": efforts}), Some("9||reasoning|off,low,max||")),
            (
                json!({"cost": {"input": 1, "output": 2, "cache_read": 0.1, "tiers": [long]}}),
                Some("9|||||0,1,2,0.1,1 5,3,4,3,3"),
            ),
            (
                json!({"cost": {"input": 1, "output": 2, "context_over_200k": long}}),
                Some("9|||||0,1,2,1,1 200000,3,4,3,3"),
            ),
            (json!({"cost": {"input": -1, "output": -1}}), Some("9|||||")),
            (json!({"cost": {"input": 1}}), Some("9|||||")),
            (json!({"provider": {"npm": "@ai-sdk/google"}}), Some("9||||google-generative-ai|")),
            (json!({"provider": {"npm": "other"}}), None),
            (json!({"status": "deprecated"}), None),
            (json!({"tool_call": false}), None),
            (json!({"limit": "none"}), None),
        ] {
            let models = json!({"m": card("m", fields.clone()), "z": card("z", json!({}))});
            let sections = convert(json!({"opencode": {"models": models}}).to_string().as_bytes()).unwrap();
            let first = sections["opencode"][0].trim_end_matches('\n').replace('\t', "|");
            assert_eq!(first.strip_prefix("opencode|m|M|"), row, "{fields}");
        }
    }
}
