//! From `--provider`, `--model` and `--base-url` to one model.

use futures_util::future::join_all;
use qed_files::suggestion;

use super::matching::{self, Entry, Matches};
use super::provider::{BY_URL, Provider};
use super::registry::BRIEF;
use super::{Model, ModelError, Registry};
use crate::{Http, Thinking};

/// What the command line says.
#[derive(Clone, Default)]
pub struct Wanted {
    pub provider: Option<String>,
    /// An id, `provider/id` or part of an id or name, with an optional `:level`.
    pub model: Option<String>,
    /// Without a provider, the address of any OpenAI-compatible server.
    pub base_url: Option<String>,
    pub api_key: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub model: Model,
    /// The level that followed the model's name.
    pub thinking: Option<Thinking>,
}

struct Pick {
    provider: String,
    id: String,
    thinking: Option<Thinking>,
    listed: bool,
}

impl Registry {
    pub async fn choose(&self, wanted: &Wanted, http: &Http) -> Result<Choice, ModelError> {
        let name = wanted.model.as_deref().map(str::trim).filter(|name| !name.is_empty());
        let is_bound = wanted.provider.is_some() || wanted.base_url.is_some();
        let mut providers = self.candidates(wanted)?;
        let Some(name) = name else {
            let model = match providers.as_mut_slice() {
                [provider] if is_bound => provider.prepare_default(http).await?,
                _ => self.discover(http).await?,
            };
            return Ok(Choice { model, thinking: None });
        };

        let pick = pick(name, &mut providers, wanted.api_key.is_some(), http).await?;
        let provider = providers.iter_mut().find(|provider| provider.id == pick.provider);
        let provider = provider.ok_or_else(|| not_found(name, &[]))?;
        let mut model = provider.prepare(&pick.id, http).await?;
        if !pick.listed {
            model.reasoning |= pick.thinking.is_some_and(|level| level != Thinking::Off);
            if provider.id != BY_URL {
                let (reference, window) = (model.reference(), model.context_window);
                model.warnings.push(format!("{reference} is not listed; assuming a context window of {window} tokens"));
            }
        }
        Ok(Choice { model, thinking: pick.thinking })
    }

    fn candidates<'a>(&'a self, wanted: &'a Wanted) -> Result<Vec<Provider<'a>>, ModelError> {
        let base_url = wanted.base_url.as_deref().map(str::trim);
        if let Some(Err(failure)) = base_url.map(crate::http::parse_url) {
            return Err(ModelError::Usage(format!("--base-url: {failure}")));
        }
        let providers = match wanted.provider.as_deref().map(str::trim) {
            Some(id) => vec![self.provider(id).ok_or_else(|| {
                let advice = suggestion(id, self.providers().iter().map(|provider| provider.id));
                ModelError::Usage(format!("there is no provider `{id}`, built in or in models.json{advice}"))
            })?],
            None if base_url.is_some() => vec![Provider { id: BY_URL, ..Provider::default() }],
            None => self.providers(),
        };
        let api_key = wanted.api_key.as_deref();
        Ok(providers.into_iter().map(|provider| Provider { base_url, api_key, ..provider }).collect())
    }
}

/// Looks in `models.json`, then the catalogue, then local servers, and stops at an exact id that can be used. Hosted
/// providers are asked only about a name that means nothing so far.
async fn pick(name: &str, providers: &mut [Provider<'_>], has_key: bool, http: &Http) -> Result<Pick, ModelError> {
    let named = named_provider(name, providers).map(|(provider, _)| std::slice::from_ref(provider));
    for (pool, with_catalogue) in [(&*providers, false), (named.unwrap_or_default(), true), (providers, true)] {
        // `--api-key` makes no provider usable, but it serves the one that the user has set up or named.
        let is_meant = providers.len() == 1 || has_key && (!with_catalogue || pool.len() == 1);
        if let Some(Matches { entries, exact: true, thinking }) = matching::best(name, &entries(pool, with_catalogue))
            && let [entry] = entries.as_slice()
            && (entry.usable || is_meant)
        {
            return Ok(Pick::listed(entry, thinking));
        }
    }
    let named_server = named_provider(name, providers).and_then(|(provider, _)| provider.server.map(|_| provider.id));
    let asked = providers.iter_mut().filter(|provider| named_server.is_none_or(|id| id == provider.id));
    join_all(asked.map(|provider| provider.ask(http))).await;

    if let Some(pick) = best_listed(name, providers) {
        return pick;
    }

    // `--api-key` may go only to the provider that it is for.
    let only =
        owner(name, providers).filter(|(owner, _)| has_key || owner.has_credentials()).map(|(owner, _)| owner.id);
    let asked = providers.iter_mut().filter(|provider| only.map_or(!has_key, |id| id == provider.id));
    join_all(asked.filter(|provider| !provider.was_asked_lately()).map(|provider| provider.ask_host(http, BRIEF)))
        .await;
    best_listed(name, providers).unwrap_or_else(|| {
        let (owner, rest) = owner(name, providers).ok_or_else(|| not_found(name, &entries(providers, true)))?;
        let (id, thinking) = matching::split_level(rest);
        Ok(Pick { provider: owner.id.to_owned(), id: id.to_owned(), thinking, listed: false })
    })
}

fn best_listed(name: &str, providers: &[Provider<'_>]) -> Option<Result<Pick, ModelError>> {
    let entries = entries(providers, true);
    // A model that is newer than the catalogue must not be mistaken for one at a gateway that cannot be used.
    let is_plausible = |matches: &Matches<'_>| {
        owner(name, providers).is_none_or(|(owner, _)| {
            let at_owner = |entry: &Entry<'_>| entry.provider == owner.id && (matches.exact || owner.id != BY_URL);
            matches.entries.iter().any(|entry| at_owner(entry) || entry.usable && matches.exact)
        })
    };
    matching::best(name, &entries).filter(is_plausible).map(|matches| match matches.entries.as_slice() {
        [entry] => Ok(Pick::listed(entry, matches.thinking)),
        several => Err(ambiguous(name, several, providers.iter().any(|it| it.api_key.is_some()))),
    })
}

/// The one provider that `name` can be meant for, and the name of the model there.
fn owner<'p, 'r, 'n>(name: &'n str, providers: &'p [Provider<'r>]) -> Option<(&'p Provider<'r>, &'n str)> {
    named_provider(name, providers).or(match providers {
        [only] => Some((only, name)),
        _ => None,
    })
}

impl Pick {
    fn listed(entry: &Entry<'_>, thinking: Option<Thinking>) -> Self {
        Self { provider: entry.provider.to_owned(), id: entry.id.to_owned(), thinking, listed: true }
    }
}

fn entries<'a>(providers: &'a [Provider<'_>], with_catalogue: bool) -> Vec<Entry<'a>> {
    providers.iter().flat_map(|provider| provider.entries(with_catalogue)).collect()
}

/// The provider that `name` starts with, and the rest of it. A provider's id may itself hold a `/`.
fn named_provider<'p, 'r, 'n>(name: &'n str, providers: &'p [Provider<'r>]) -> Option<(&'p Provider<'r>, &'n str)> {
    let named = providers.iter().filter_map(|provider| Some((provider, matching::strip_provider(name, provider.id)?)));
    named.min_by_key(|(_, rest)| rest.len())
}

fn ambiguous(name: &str, entries: &[Entry<'_>], has_key: bool) -> ModelError {
    let references = Vec::from_iter(entries.iter().map(Entry::reference)).join(", ");
    ModelError::Usage(if has_key || entries.iter().any(|entry| entry.usable) {
        format!("several providers have a model like `{name}`; name one of {references}")
    } else {
        format!("no provider of a model like `{name}` has a key; run `qed /login` for one of {references}")
    })
}

fn not_found(name: &str, entries: &[Entry<'_>]) -> ModelError {
    let usable = || entries.iter().filter(|entry| entry.usable && entry.offered);
    let references: Vec<_> = usable().map(Entry::reference).collect();
    let advice = suggestion(name, usable().map(|entry| entry.id).chain(references.iter().map(String::as_str)));
    let hint = "--list-models shows what can be used, and PROVIDER/ID names a model that is not listed";
    ModelError::Usage(format!("there is no model `{name}`{advice}\n{hint}"))
}
