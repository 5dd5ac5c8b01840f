//! Every provider and model that qed can reach.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::{OptionFuture, join, join_all};
use globset::GlobBuilder;
use indexmap::IndexMap;

use super::auth::{self, Stored};
use super::catalogue::Catalogue;
use super::choose::Choice;
use super::config::Config;
use super::matching::{self, Entry};
use super::provider::{BY_URL, Provider};
use super::servers::{self, SERVERS};
use super::value::Environment;
use super::vendors::Vendor;
use super::{Credentials, Model, ModelError};
use crate::{Http, Thinking};

/// How long a download may take when nobody asked for it, and when somebody did.
pub(super) const BRIEF: Duration = Duration::from_secs(5);
const PATIENT: Duration = Duration::from_secs(60);

/// What came of asking one source for its models.
pub struct Refreshed {
    /// `models.dev`, or a provider.
    pub source: String,
    /// How many it has, or why its last answer stands.
    pub models: Result<usize, String>,
}

impl fmt::Display for Refreshed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = &self.source;
        match &self.models {
            Ok(1) => write!(formatter, "{source}: 1 model"),
            Ok(count) => write!(formatter, "{source}: {count} models"),
            Err(reason) => write!(formatter, "{source}: not refreshed: {reason}"),
        }
    }
}

pub struct Registry {
    models_json: PathBuf,
    config: Config,
    stored: IndexMap<String, Stored>,
    catalogue: Catalogue,
    warnings: Vec<String>,
}

impl Registry {
    /// Reads `models.json` and `auth.json`. Neither has to exist.
    pub fn load(agent_dir: &Path) -> Result<Self, ModelError> {
        let mut warnings = Vec::new();
        let models_json = agent_dir.join("models.json");
        let config = Config::load(&models_json, &mut warnings)?;
        let stored = auth::load(&agent_dir.join("auth.json"), &mut warnings)?;
        servers::check_list(&mut warnings);
        Ok(Self { models_json, config, stored, catalogue: Catalogue::default(), warnings })
    }

    /// Keeps what models.dev and hosted providers say in `state_dir`. When `offline`, it only reads what is there.
    #[must_use]
    pub fn keeping(self, state_dir: &Path, offline: bool) -> Self {
        Self { catalogue: Catalogue::new(state_dir.join("models"), offline), ..self }
    }

    /// Adds providers as `models.json` would have them. One that it has already is changed in the fields given.
    #[must_use]
    pub fn with_providers(mut self, providers: crate::JsonObject) -> Self {
        for (id, given) in providers {
            // Its stored login is its own to use and to renew.
            if given["signsInItself"] == true {
                self.stored.shift_remove(&id);
            }
            match qed_files::from_value(given, format!("the provider `{id}`")) {
                Ok(parsed) => self.config.providers.entry(id).or_default().amend(parsed.value),
                Err(error) => self.warnings.push(error.to_string()),
            }
        }
        self
    }

    /// What was passed over while loading.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn has_credentials(&self, provider: &str) -> bool {
        self.provider(provider).is_some_and(|provider| provider.has_credentials())
    }

    /// The key comes from `flag_key`, `auth.json`, `models.json` or the environment, whichever has one first.
    pub async fn credentials(&self, model: &Model, flag_key: Option<&str>) -> Result<Credentials, ModelError> {
        let provider =
            self.provider(&model.provider).unwrap_or(Provider { id: &model.provider, ..Provider::default() });
        provider.credentials(&model.id, flag_key).await
    }

    /// The model that a session or a setting names, listed or not. `None` if its provider is unknown or unusable.
    pub async fn exact(&self, provider: &str, id: &str, http: &Http) -> Option<Model> {
        self.provider(provider)?.prepare(id, http).await.ok()
    }

    /// The models with credentials that `patterns` mean, in order. No server is asked, so a glob misses their models.
    pub fn scoped(&self, patterns: &[String]) -> Vec<Choice> {
        if patterns.is_empty() {
            return Vec::new();
        }
        let providers = self.usable_providers();
        let entries: Vec<_> = providers.iter().flat_map(|provider| provider.entries(true)).collect();
        let mut choices = IndexMap::new();
        for pattern in patterns {
            let (matched, thinking) = in_scope(pattern.trim(), &providers, &entries);
            for (provider, id) in matched {
                let model = providers.iter().find(|known| known.id == provider).and_then(|known| known.model(id).ok());
                choices.entry((provider, id)).or_insert(model.map(|model| Choice { model, thinking }));
            }
        }
        choices.into_values().flatten().collect()
    }

    /// Like [`available`](Self::available), but asks nobody: it goes by the last answers, and misses local servers.
    pub fn known(&self, search: Option<&str>) -> Vec<Model> {
        models_of(&self.usable_providers(), search)
    }

    /// The models that could be used now, and whose provider, id or name holds each word of `search`.
    /// With them comes a warning for each source whose last answer had to stand.
    ///
    /// It asks every provider, and models.dev if the catalogue is stale.
    pub async fn survey(&self, search: Option<&str>, http: &Http) -> (Vec<Model>, Vec<String>) {
        let mut providers = self.usable_providers();
        let asked = join_all(providers.iter_mut().map(|provider| async {
            provider.ask(http).await;
            provider.ask_host(http, BRIEF).await
        }));
        let is_due = !self.catalogue.offline && self.catalogue.is_stale();
        let (lists, catalogue) = join(asked, OptionFuture::from(is_due.then(|| self.download(http, BRIEF)))).await;
        let failed = catalogue.into_iter().chain(lists.into_iter().flatten()).filter(|asked| asked.models.is_err());
        (models_of(&providers, search), failed.map(|asked| asked.to_string()).collect())
    }

    /// The local models that could be used now. No hosted provider is asked.
    pub async fn local(&self, http: &Http) -> Vec<Model> {
        let mut providers = self.usable_providers();
        providers.retain(Provider::is_local);
        join_all(providers.iter_mut().map(|provider| provider.ask(http))).await;
        models_of(&providers, None)
    }

    /// The chat models that an OpenAI-compatible server lists. `key` is as it would be written in `auth.json`.
    pub async fn served_at(base_url: &str, key: Option<&str>, http: &Http) -> Result<Vec<String>, ModelError> {
        let key = OptionFuture::from(key.map(|key| async { Environment(None).resolve(key).await })).await;
        let key = key.transpose().map_err(ModelError::Setup)?;
        let mut provider =
            Provider { id: BY_URL, base_url: Some(base_url), api_key: key.as_deref(), ..Provider::default() };
        provider.ask(http).await;
        Ok(provider.entries(false).iter().map(|entry| entry.id.to_owned()).collect())
    }

    /// Asks models.dev and every hosted provider that has credentials and a list, however fresh their last answers.
    pub async fn refresh(&self, http: &Http) -> Result<Vec<Refreshed>, ModelError> {
        if self.catalogue.offline {
            return Err(ModelError::Setup("cannot refresh the models under --offline or PI_OFFLINE".to_owned()));
        }
        let mut providers = self.usable_providers();
        let asked = join_all(providers.iter_mut().map(|provider| provider.ask_host(http, PATIENT)));
        let (catalogue, lists) = join(self.download(http, PATIENT), asked).await;
        Ok([catalogue].into_iter().chain(lists.into_iter().flatten()).collect())
    }

    async fn download(&self, http: &Http, timeout: Duration) -> Refreshed {
        Refreshed { source: "models.dev".to_owned(), models: self.catalogue.refresh(http, timeout).await }
    }

    /// A model for a user who named none: from `models.json`, else by a key, else from a local server.
    pub async fn discover(&self, http: &Http) -> Result<Model, ModelError> {
        let mut providers = self.providers();
        let is_ready = |provider: &Provider<'_>| {
            provider.has_credentials() && provider.default_model().is_some_and(|id| provider.model(id).is_ok())
        };
        let is_configured = |provider: &Provider<'_>| provider.configured().next().is_some();
        let is_last = |provider: &Provider<'_>| {
            provider.config.is_none() && provider.vendor.is_some_and(|vendor| vendor.is("last"))
        };
        providers.sort_by_key(is_last);
        let mut found = providers.iter().position(|provider| is_configured(provider) && is_ready(provider));
        found = found.or_else(|| providers.iter().position(|provider| !is_last(provider) && is_ready(provider)));
        if found.is_none() {
            join_all(providers.iter_mut().map(|provider| provider.ask(http))).await;
            // What is wrong with a provider that the user set up says more than general advice does.
            let is_set_up = |provider: &Provider<'_>| {
                is_configured(provider) || provider.vendor.is_some() && provider.has_credentials()
            };
            found = providers.iter().position(is_ready).or_else(|| providers.iter().position(is_set_up));
        }
        if let Some(index) = found {
            return providers[index].prepare_default(http).await;
        }
        Err(self.advice())
    }

    fn advice(&self) -> ModelError {
        let problem = match self.stored.iter().find(|(_, stored)| stored.is_login()) {
            Some((provider, _)) => format!("the {provider} login in auth.json works only in pi"),
            None => "no model is set up".to_owned(),
        };
        ModelError::Setup(format!(
            "{problem}. Run `qed /setup`, or set a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY.\n\
             Or start Ollama, LM Studio, llama.cpp or vLLM with a chat model.\n\
             Or name another server with --base-url or in {}",
            self.models_json.display()
        ))
    }

    /// Those of `models.json` first, in its order.
    pub(super) fn providers(&self) -> Vec<Provider<'_>> {
        let mut providers: Vec<_> = self.configured().map(|id| self.assemble(id, Vendor::named(id))).collect();
        let hosted = Vendor::all().map(|vendor| (vendor.id, Some(vendor)));
        let built_in = hosted.chain(SERVERS.iter().map(|server| (server.id, None)));
        let untouched = built_in.filter(|(id, _)| !self.configured().any(|other| other.eq_ignore_ascii_case(id)));
        providers.extend(untouched.map(|(id, vendor)| self.assemble(id, vendor)));
        providers
    }

    fn usable_providers(&self) -> Vec<Provider<'_>> {
        self.providers().into_iter().filter(Provider::has_credentials).collect()
    }

    pub(super) fn provider(&self, id: &str) -> Option<Provider<'_>> {
        let vendor = Vendor::named(id);
        let known = self.configured().chain(vendor.map(|vendor| vendor.id));
        let mut known = known.chain(SERVERS.iter().map(|server| server.id));
        known.find(|known| known.eq_ignore_ascii_case(id)).map(|id| self.assemble(id, vendor))
    }

    fn configured(&self) -> impl Iterator<Item = &str> {
        self.config.providers.keys().map(String::as_str)
    }

    fn assemble<'a>(&'a self, id: &'a str, vendor: Option<Vendor>) -> Provider<'a> {
        let is_it = |other: &str| other.eq_ignore_ascii_case(id);
        Provider {
            id,
            vendor,
            server: SERVERS.iter().find(|server| is_it(server.id)),
            config: self.config.providers.get(id),
            stored: self.stored.iter().find(|(other, _)| is_it(other)).map(|(_, stored)| stored),
            catalogue: Some(&self.catalogue),
            ..Provider::default()
        }
    }
}

fn models_of(providers: &[Provider<'_>], search: Option<&str>) -> Vec<Model> {
    let is_sought = |entry: &Entry<'_>| {
        let text = format!("{} {}", entry.reference(), entry.name);
        entry.offered && search.unwrap_or_default().split_whitespace().all(|word| matching::contains(&text, word))
    };
    let mut models = Vec::new();
    for provider in providers {
        let sought = provider.entries(true).into_iter().filter(is_sought);
        models.extend(sought.filter_map(|entry| provider.model(entry.id).ok()));
    }
    models.sort_by(|one, other| (&one.provider, &one.id).cmp(&(&other.provider, &other.id)));
    models
}

/// The providers and ids that one pattern means. An id such as `m[1m]` is no glob.
fn in_scope<'a>(
    pattern: &'a str,
    providers: &[Provider<'a>],
    entries: &[Entry<'a>],
) -> (Vec<(&'a str, &'a str)>, Option<Thinking>) {
    let name = |entry: &Entry<'a>| (entry.provider, entry.id);
    if let Some(matches) = matching::best(pattern, entries) {
        return (matches.entries.iter().map(name).collect(), matches.thinking);
    }
    let (pattern, thinking) = matching::split_level(pattern);
    if !pattern.contains(['*', '?', '[']) {
        let unlisted = |provider: &Provider<'a>| Some((provider.id, matching::strip_provider(pattern, provider.id)?));
        return (providers.iter().filter_map(unlisted).collect(), thinking);
    }
    let glob = GlobBuilder::new(pattern).case_insensitive(true).build().map(|glob| glob.compile_matcher());
    let fits = |entry: &&Entry<'a>| {
        entry.offered && glob.as_ref().is_ok_and(|glob| glob.is_match(entry.id) || glob.is_match(entry.reference()))
    };
    (entries.iter().filter(fits).map(name).collect(), thinking)
}
