//! A search engine, as a row of `engines.json` or of the setting `web.engines`.

use std::collections::BTreeMap;

use qed_config::WebSettings;
use qed_llm::JsonObject;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{Freshness, Query};
use crate::is_blank;

const BUILT_IN: &str = include_str!("engines.json");

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Engine {
    #[serde(skip)]
    pub name: String,
    url: String,
    path: String,
    pub send: Send,
    pub key_variable: Option<String>,
    /// Without it, the key is a bearer token.
    pub key_header: Option<String>,
    /// One that names a `{variable}` with no value is left out.
    fields: JsonObject,
    /// By variable: the engine's own words for its values.
    words: BTreeMap<String, BTreeMap<String, String>>,
    pub pages: usize,
    /// JSON pointers. Without `results`, the answer is a page of DuckDuckGo Lite.
    pub results: Option<String>,
    /// What an answer has even if it leaves out `results` for being empty.
    pub always: Option<String>,
    pub link: Option<String>,
    pub title: Option<String>,
    pub snippet: Option<String>,
    pub date: Option<String>,
    /// Its titles and snippets hold HTML's entities.
    pub escaped: bool,
    /// A list that explains why there are no results.
    pub trouble: Option<String>,
    /// Said when it answers 403.
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Send {
    #[default]
    Query,
    Form,
    Json,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !is_blank(value)).map(|value| value.trim().to_owned())
}

pub fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace("duckduckgo-lite", "duckduckgo")
}

impl Engine {
    /// Those that the user has chosen, in order.
    pub fn chosen(settings: &WebSettings) -> Result<Vec<Self>, String> {
        let mut rows: BTreeMap<String, JsonObject> = serde_json::from_str(BUILT_IN).expect("the table is valid");
        for (name, changes) in &settings.engines {
            let changes = changes.as_object().ok_or_else(|| format!("web.engines.{name} is not an object"))?;
            rows.entry(canonical(name)).or_default().extend(changes.clone());
        }
        if let Some(url) = variable("JENSEN_SEARXNG_URL") {
            rows.entry("searxng".to_owned()).or_default().insert("url".to_owned(), url.into());
        }
        let named = variable("JENSEN_WEB_SEARCH_PROVIDER").filter(|name| canonical(name) != "auto");
        let engine = |name: &String| {
            let (name, known) = (canonical(name), || rows.keys().cloned().collect::<Vec<_>>().join(", "));
            let row = rows.get(&name).ok_or_else(|| format!("there is no search engine `{name}`, only {}", known()))?;
            let engine = Self::deserialize(row).map_err(|error| format!("web.engines.{name}: {error}"))?;
            Ok(Self { name, ..engine })
        };
        named.map_or_else(|| settings.search.clone(), |name| vec![name]).iter().map(engine).collect()
    }

    pub fn endpoint(&self) -> Result<Url, String> {
        let (base, path) = (self.url.trim().trim_end_matches('/'), self.path.as_str());
        let url = Url::parse(&format!("{}{path}", base.strip_suffix(path.trim_end_matches('/')).unwrap_or(base)));
        (url.ok().filter(|url| matches!(url.scheme(), "http" | "https")))
            .ok_or_else(|| format!("the URL of {} is not an http:// or https:// one", self.name))
    }

    pub fn key(&self) -> Result<Option<String>, String> {
        self.key_variable.as_ref().map(|name| variable(name).ok_or_else(|| format!("{name} is not set"))).transpose()
    }

    /// The fields of a request for `page`, from 1, and the filters that none of them carries.
    pub fn fill(&self, query: &Query, page: usize) -> (JsonObject, Vec<&'static str>) {
        let since = |freshness: Freshness| format!("{:.0}", jiff::Timestamp::now() - freshness.span());
        // Each variable, its value, and the filter that it stands for.
        let variables = [
            ("query", Some(query.text(self)), None),
            ("page", Some(page.to_string()), None),
            ("pageIndex", Some((page - 1).to_string()), None),
            ("freshness", query.freshness.map(|it| it.word().to_owned()), Some("freshness")),
            ("since", query.freshness.map(since), Some("freshness")),
            ("language", query.language.clone(), Some("language")),
            ("region", query.region.as_ref().map(|it| it.to_lowercase()), Some("region")),
            ("REGION", query.region.as_ref().map(|it| it.to_uppercase()), Some("region")),
            ("category", query.category.clone(), Some("category")),
            (
                "safeSearch",
                query.safe_search.clone().or(Some("moderate".into())),
                query.safe_search.as_ref().and(Some("safeSearch")),
            ),
        ];
        let mut ignored: Vec<_> =
            variables.iter().filter_map(|(_, value, filter)| value.as_ref().and(*filter)).collect();
        ignored.dedup();
        let mut fill = |template: &str| {
            let (mut text, mut carried) = (String::new(), Vec::new());
            for (index, piece) in template.split(['{', '}']).enumerate() {
                if index % 2 == 0 {
                    text += piece;
                    continue;
                }
                let (_, value, filter) = variables.iter().find(|(name, ..)| *name == piece)?;
                let value = value.as_ref()?;
                text += self.words.get(piece).and_then(|words| words.get(value)).unwrap_or(value);
                carried.extend(*filter);
            }
            ignored.retain(|filter| !carried.contains(filter));
            Some(text)
        };
        let fields = self.fields.iter().filter_map(|(name, value)| match value {
            Value::String(template) => Some((name.clone(), fill(template)?.into())),
            constant => Some((name.clone(), constant.clone())),
        });
        (fields.collect(), ignored)
    }
}
