//! Finds and describes tools by the loose names that scripts give them.

use std::time::Duration;

use qed_agent::{Namespace, Offer, Relay, Toolbox};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::signature::{identifier, shorten, signature, summary};
use crate::{TOOL_SEARCH, rank};

pub(crate) const DEFAULT_LIMIT: usize = 8;
/// For a look at every namespace, which one that hangs must not hold up for long.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_LISTING_BYTES: usize = 6000;
const MAX_INSTRUCTION_BYTES: usize = 1500;
const HIT_BYTES: usize = 600;
const HEADLINE_BYTES: usize = 120;
const SIGNATURES_PER_SEARCH: usize = 2;
const MAX_NAMESAKES: usize = 5;

pub(crate) struct Catalog(Toolbox);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Query {
    pub query: String,
    pub namespace: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a name, or {query, namespace?, limit?}")]
pub(crate) enum Topic {
    Name(String),
    Query(Query),
}

impl Catalog {
    pub async fn now(relay: &Relay<'_>) -> Self {
        Self(relay.toolbox(|_| false).await)
    }

    pub async fn whole(relay: &Relay<'_>) -> Self {
        match tokio::time::timeout(PATIENCE, relay.toolbox(|_| true)).await {
            Ok(toolbox) => Self(toolbox),
            Err(_) => Self::now(relay).await,
        }
    }

    /// Waits for the namespace that `name` stands for or starts with.
    pub async fn with(relay: &Relay<'_>, name: &str) -> Self {
        let (now, wanted) = (Self::now(relay).await, plain(name));
        if now.exactly(name).is_some() {
            return now;
        }
        let starts = |namespace: &Namespace| spellings(&namespace.name).any(|start| wanted.starts_with(&start));
        Self(relay.toolbox(starts).await)
    }

    pub async fn for_query(relay: &Relay<'_>, query: &Query) -> Self {
        match &query.namespace {
            Some(name) => Self::with(relay, name).await,
            None => Self::whole(relay).await,
        }
    }

    pub fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.0.offers.iter().filter(|offer| offer.tool.name() != TOOL_SEARCH)
    }

    fn exactly(&self, name: &str) -> Option<&Offer> {
        self.offers().find(|offer| offer.tool.name() == name)
    }

    /// The tool of that name, or else the only one that differs from it in no more than case and punctuation.
    pub fn tool(&self, name: &str) -> Result<&Offer, String> {
        let only = |is_meant: &dyn Fn(&str) -> bool| {
            let mut meant = self.offers().filter(|offer| is_meant(offer.tool.name()));
            meant.next().filter(|_| meant.next().is_none())
        };
        let wanted = plain(name);
        let found = self.exactly(name).or_else(|| only(&|it| identifier(it) == name));
        found.or_else(|| only(&|it| spellings(it).any(|spelling| spelling == wanted))).ok_or_else(|| {
            let near = rank::search(&self.offers().collect::<Vec<_>>(), name, MAX_NAMESAKES);
            let near = if near.is_empty() { String::new() } else { format!(" The nearest are {}.", names(&near)) };
            format!("There is no tool named `{name}`.{near}{}", self.latecomers())
        })
    }

    fn namespace(&self, name: &str) -> Option<&Namespace> {
        let (wanted, all) = (plain(name), || self.0.namespaces.iter());
        all().find(|it| it.name == name).or_else(|| all().find(|it| spellings(&it.name).any(|it| it == wanted)))
    }

    fn members(&self, namespace: &Namespace) -> Vec<&Offer> {
        self.offers().filter(|offer| offer.namespace.as_ref() == Some(&namespace.name)).collect()
    }

    pub fn search(&self, Query { query, namespace, limit }: &Query) -> Result<Vec<&Offer>, String> {
        let offers = match namespace {
            Some(name) => self.members(self.namespace(name).ok_or_else(|| format!("There is no namespace `{name}`."))?),
            None => self.offers().collect(),
        };
        Ok(rank::search(&offers, query, limit.unwrap_or(DEFAULT_LIMIT)))
    }

    pub fn describe_namespace(&self, name: &str) -> Option<Value> {
        let namespace @ Namespace { name, description, instructions, .. } = self.namespace(name)?;
        let tools: Vec<_> = self.members(namespace).iter().map(|offer| identifier(offer.tool.name())).collect();
        Some(json!({ "name": name, "description": description, "instructions": instructions, "tools": tools }))
    }

    /// What `api()` says of one argument.
    pub async fn explain(relay: &Relay<'_>, topic: Topic) -> Result<String, String> {
        let query = match topic {
            Topic::Query(query) => query,
            Topic::Name(name) => match Self::with(relay, &name).await.explain_name(&name) {
                Some(text) => return Ok(text),
                None => Query { query: name, ..Query::default() },
            },
        };
        let catalog = Self::for_query(relay, &query).await;
        let namespace = query.namespace.as_ref().filter(|_| query.query.is_empty());
        if let Some(namespace) = namespace.and_then(|name| catalog.namespace(name)) {
            return Ok(catalog.listing(namespace));
        }
        let line = |(place, offer): (usize, &Offer)| match place {
            ..SIGNATURES_PER_SEARCH => signature(&*offer.tool, HIT_BYTES),
            _ => format!("// {}", headline(offer)),
        };
        let lines: Vec<_> = catalog.search(&query)?.into_iter().enumerate().map(line).collect();
        Ok(if lines.is_empty() { "No tool matches.".to_owned() } else { lines.join("\n") } + &catalog.latecomers())
    }

    fn explain_name(&self, name: &str) -> Option<String> {
        if let Some(namespace) = self.namespace(name) {
            return Some(self.listing(namespace));
        }
        let wanted = plain(name);
        let is_namesake = |offer: &&Offer| offer.tool.name().rsplit("__").next().is_some_and(|it| plain(it) == wanted);
        let found = self.tool(name).map_or_else(|_| self.offers().filter(is_namesake).collect(), |offer| vec![offer]);
        let lines = || found.iter().map(|offer| signature(&*offer.tool, usize::MAX)).collect::<Vec<_>>().join("\n");
        (1..=MAX_NAMESAKES).contains(&found.len()).then(lines)
    }

    fn listing(&self, namespace: &Namespace) -> String {
        let members = self.members(namespace);
        let mut tools = members.iter().map(|offer| signature(&*offer.tool, 0)).collect::<Vec<_>>().join("\n");
        if members.is_empty() {
            tools = format!("It has no tools that you can use.{}", self.latecomers());
        } else if tools.len() > MAX_LISTING_BYTES {
            tools = format!("Pass api() those that you need of: {}", names(&members));
        }
        format!("// {} {}\n{tools}", namespace.name, shorten(&namespace.instructions, MAX_INSTRUCTION_BYTES))
    }

    /// A line for each namespace whose tools are missing from an answer.
    pub fn latecomers(&self) -> String {
        let line = |namespace @ Namespace { name, trouble, .. }: &Namespace| match trouble {
            Some(trouble) => Some(format!("\n{name} is not available: {}", shorten(trouble, HIT_BYTES))),
            None => namespace.is_pending().then(|| format!("\nStill connecting: {name}.")),
        };
        self.0.namespaces.iter().filter_map(line).collect()
    }
}

pub(crate) fn entry(offer: &Offer) -> Value {
    json!({ "name": identifier(offer.tool.name()), "description": offer.tool.description() })
}

pub(crate) fn headline(offer: &Offer) -> String {
    format!("{}: {}", offer.tool.name(), summary(&offer.tool.description(), HEADLINE_BYTES))
}

fn names(offers: &[&Offer]) -> String {
    offers.iter().map(|offer| identifier(offer.tool.name())).collect::<Vec<_>>().join(", ")
}

/// Without case and punctuation.
fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A name in [`plain`] form, with and without the prefix that says what kind of source it is from.
fn spellings(name: &str) -> impl Iterator<Item = String> {
    [Some(name), name.split_once("__").map(|(_, rest)| rest)].into_iter().flatten().map(plain)
}
