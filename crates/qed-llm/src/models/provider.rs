//! One provider, put together from what is built in, what the user wrote and what its server says.

use std::collections::HashSet;
use std::sync::OnceLock;

use futures_util::future::join_all;

use super::auth::Stored;
use super::catalogue::Catalogue;
use super::config::{ModelConfig, ProviderConfig};
use super::listing::Listing;
use super::matching::{self, Entry};
use super::probe::{Probe, Served};
use super::servers::{self, Server};
use super::value::Environment;
use super::vendors::Vendor;
use super::{Api, Model, ModelError, Prices};
use crate::Http;
use crate::wire::azure;

/// The provider of a server that only `--base-url` names.
pub(super) const BY_URL: &str = "base-url";

#[derive(Default)]
pub(super) struct Provider<'a> {
    pub id: &'a str,
    pub vendor: Option<Vendor>,
    pub server: Option<&'static Server>,
    pub config: Option<&'a ProviderConfig>,
    pub stored: Option<&'a Stored>,
    /// `--base-url`.
    pub base_url: Option<&'a str>,
    /// `--api-key`.
    pub api_key: Option<&'a str>,
    pub catalogue: Option<&'a Catalogue>,
    /// A hosted provider's own list, once it has been read or asked for.
    pub offered: OnceLock<String>,
    /// What the server answered, once it has been asked.
    pub live: Option<Live>,
}

#[derive(Default)]
pub(super) struct Live {
    probe: Option<Probe>,
    /// The likeliest choice first.
    models: Vec<Served>,
}

impl<'a> Provider<'a> {
    pub fn environment(&self) -> Environment<'a> {
        Environment(self.stored.map(|stored| &stored.env))
    }

    pub fn is_local(&self) -> bool {
        self.server.is_some() || self.config.is_some_and(|config| config.local)
    }

    /// The models that `models.json` lists.
    pub fn configured(&self) -> impl DoubleEndedIterator<Item = &'a ModelConfig> + use<'a> {
        self.config.into_iter().flat_map(ProviderConfig::chat_models)
    }

    fn definition(&self, id: &str) -> Option<&'a ModelConfig> {
        self.configured().rfind(|model| model.id == id)
    }

    /// What `models.json` says of one model, the last word last.
    pub fn model_configs(&self, id: &str) -> impl Iterator<Item = &'a ModelConfig> + use<'a> {
        self.definition(id).into_iter().chain(self.config.and_then(|config| config.model_overrides.get(id)))
    }

    fn listings(&self) -> impl Iterator<Item = Listing<'a>> + use<'a> {
        self.vendor.zip(self.catalogue).into_iter().flat_map(|(vendor, catalogue)| catalogue.listings(vendor.source))
    }

    fn served(&self) -> &[Served] {
        self.live.as_ref().map_or(&[], |live| &live.models)
    }

    /// Its models, each once. A hosted provider's are left out unless `with_catalogue`.
    pub fn entries(&self, with_catalogue: bool) -> Vec<Entry<'_>> {
        let configured =
            self.configured().map(|model| self.entry(&model.id, model.name.as_deref().unwrap_or_default()));
        let mut entries: Vec<_> =
            configured.chain(self.served().iter().map(|model| self.entry(&model.id, ""))).collect();
        if let Some(vendor) = self.vendor.filter(|_| with_catalogue) {
            let offered = self.offered().flat_map(|listing| [Some(listing.id), matching::undated(listing.id)]);
            let offered: HashSet<_> = offered.flatten().collect();
            let listed = self.listings().filter(|listing| vendor.carries(listing.id));
            let known = listed.chain(self.offered()).map(|listing| self.entry(listing.id, listing.name));
            entries.extend(
                known
                    .chain([self.entry(vendor.default_model, "")])
                    .map(|entry| Entry { offered: offered.is_empty() || offered.contains(entry.id), ..entry }),
            );
        }
        let mut seen = HashSet::new();
        entries.retain(|entry| seen.insert(entry.id));
        // A key on the command line goes to whichever provider is chosen, so other keys must not sway the choice.
        if !entries.is_empty() && self.api_key.is_none() && self.has_credentials() {
            entries.iter_mut().for_each(|entry| entry.usable = true);
        }
        entries
    }

    fn entry<'e>(&'e self, id: &'e str, name: &'e str) -> Entry<'e> {
        Entry { provider: self.id, id, name, usable: false, offered: true }
    }

    pub fn default_model(&self) -> Option<&str> {
        let configured = self.configured().next().map(|model| model.id.as_str());
        let served = self.served().first().map(|model| model.id.as_str());
        configured.or(served).or_else(|| {
            // A default that the provider has retired gives way to its nearest relative.
            let default = self.vendor?.default_model;
            let offered = self.offered().map(|listing| listing.id);
            Some(offered.max_by_key(|&id| (kinship(id, default), id)).unwrap_or(default))
        })
    }

    /// Where its server may be, the likeliest first. Empty for a hosted provider.
    pub fn addresses(&self) -> Vec<String> {
        let given = self.base_url.or(self.config.and_then(|config| config.base_url.as_deref()));
        match (self.server, given) {
            (Some(server), Some(given)) => vec![server.base_url(given)],
            (Some(server), None) => server.addresses(self.environment()),
            (None, Some(given)) if self.id == BY_URL => vec![given.to_owned()],
            (None, _) => Vec::new(),
        }
    }

    /// Asks its server, once, which models it has. One that does not answer has none.
    pub async fn ask(&mut self, http: &Http) {
        let addresses = self.addresses();
        if self.live.is_some() || addresses.is_empty() {
            return;
        }
        let credentials = self.credentials("", self.api_key).await.unwrap_or_default();
        let server = self.server;
        let probes =
            addresses.iter().filter_map(|address| Probe::new(http, address, server.is_some(), &credentials).ok());
        let answers = join_all(probes.map(|probe| async move {
            let mut models = servers::list(server, &probe).await?;
            models.sort_by_key(|model| (model.lacks_tools, !model.loaded));
            Some(Live { probe: Some(probe), models })
        }));
        self.live = Some(answers.await.into_iter().flatten().find(|live| !live.models.is_empty()).unwrap_or_default());
    }

    pub async fn prepare_default(&mut self, http: &Http) -> Result<Model, ModelError> {
        if self.default_model().is_none() {
            self.ask(http).await;
        }
        let Some(id) = self.default_model().map(str::to_owned) else {
            let addresses = self.addresses().into_iter().filter_map(|address| reqwest::Url::parse(&address).ok());
            let hosts: Vec<_> = addresses.map(|url| crate::http::host_and_port(&url)).collect();
            return Err(ModelError::Setup(if hosts.is_empty() {
                format!("the provider {} lists no model; name one with --model", self.id)
            } else {
                format!(
                    "no server at {} lists a chat model; start one, or name a model with --model",
                    hosts.join(" or ")
                )
            }));
        };
        self.prepare(&id, http).await
    }

    /// The model as it will run, with the context window that a local server really gives it.
    pub async fn prepare(&mut self, id: &str, http: &Http) -> Result<Model, ModelError> {
        let configs = || self.model_configs(id);
        if configs().any(|config| config.context_window.is_some() || config.base_url.is_some()) {
            return self.model(id);
        }
        self.ask(http).await;
        let mut warning = None;
        if let (Some(server), Some(Live { probe: Some(probe), models })) = (self.server, &mut self.live)
            && let Some(served) = models.iter_mut().find(|served| served.is(id))
        {
            warning = server.prepare(probe, served).await;
        }
        let mut model = self.model(id)?;
        model.warnings.extend(warning);
        Ok(model)
    }

    /// The model as far as it is known by now. `id` need not be listed.
    pub fn model(&self, id: &str) -> Result<Model, ModelError> {
        let definition = self.definition(id);
        let listing = if definition.is_some() { None } else { self.closest_listing(id) };
        let listed_api = self.vendor.and_then(|vendor| vendor.api_for(id)).or(listing.map(|listing| listing.api));
        let (api, base_url) = self.endpoint(definition, listed_api)?;
        let mut model = Model::new(self.id, id, api, &base_url);
        match listing {
            Some(own) if own.id == id => own.describe(&mut model),
            relative if definition.is_none() && self.vendor.is_some() => self.borrow(relative, &mut model),
            _ => {}
        }
        if let Some(vendor) = self.vendor {
            vendor.apply_quirks(&mut model);
        }
        if let Some(served) = self.served().iter().find(|served| served.is(id)) {
            served.describe(&mut model);
        }
        if self.is_local() {
            model.local = true;
            model.prices = Some(Prices::default());
        }
        if let Some(config) = self.config {
            config.compat.apply(&mut model.compat);
        }
        self.model_configs(id).for_each(|config| config.apply(&mut model));
        // Azure's variables come before `models.json`, but not before `--base-url`.
        let is_address = |name: &str| name.ends_with("_BASE_URL") || name.ends_with("_RESOURCE_NAME");
        let variable =
            |name: &str| self.environment().get(name).filter(|_| self.base_url.is_none() || !is_address(name));
        azure::settle(&mut model, variable).map_err(ModelError::Setup)?;
        Ok(model)
    }

    /// Describes a model that the catalogue lacks at this provider. It has no price, as only its own would hold.
    fn borrow(&self, relative: Option<Listing<'_>>, model: &mut Model) {
        let namesake = self.catalogue.and_then(|catalogue| catalogue.namesake(&model.id));
        if let Some(likeness) = namesake.map(Listing::for_reseller).or(relative.map(Listing::for_relative)) {
            likeness.describe(model);
        }
        // Too high a limit is refused, so one is borrowed only where a request must name one.
        let is_claude = model.api == Api::BedrockConverseStream && model.id.contains("claude");
        model.max_tokens.take_if(|_| model.api != Api::AnthropicMessages && !is_claude);
        if let Some(stated) = self.offered().find(|listing| listing.id == model.id) {
            stated.describe(model);
        }
    }

    /// The model's own listing, or else that of the relative whose id starts most like it.
    fn closest_listing(&self, id: &str) -> Option<Listing<'a>> {
        let default = self.vendor?.default_model;
        self.listings().max_by_key(|listing| (kinship(listing.id, id), listing.id == default))
    }

    pub fn endpoint(
        &self,
        definition: Option<&ModelConfig>,
        listed_api: Option<&str>,
    ) -> Result<(Api, String), ModelError> {
        let problem = |what: String| ModelError::Setup(format!("cannot use the provider {}: {what}", self.id));
        let formats = || Api::ALL.map(Api::name).join(", ");
        // An unlisted model of a custom provider is served where its first model is.
        let definition = definition.or_else(|| self.configured().next().filter(|_| self.vendor.is_none()));
        let (own_api, own_url) =
            definition.map_or((None, None), |model| (model.api.as_deref(), model.base_url.as_deref()));
        let (api, url) = self.config.map_or((None, None), |config| (config.api.as_deref(), config.base_url.as_deref()));

        let vendor = self
            .vendor
            .map(|vendor| own_api.or(api).or(listed_api).and_then(|api| vendor.speaking(api)).unwrap_or(vendor));
        let plain = (self.server.is_some() || self.config.is_none()).then_some(Api::OpenaiCompletions.name());
        let name = own_api.or(api).or(vendor.map(|vendor| vendor.api)).or(plain);
        let name = name.ok_or_else(|| problem(format!("models.json must give its `api`, one of {}", formats())))?;
        let api = Api::named(name).ok_or_else(|| {
            problem(format!("its `api` in models.json is `{name}`, and qed speaks only {}", formats()))
        })?;

        let url = match (self.base_url.or(own_url).or(url), self.server, vendor) {
            (Some(url), Some(server), _) if api != Api::AnthropicMessages => Some(server.base_url(url)),
            (Some(url), ..) => Some(url.to_owned()),
            (None, _, Some(vendor)) => Some(vendor.address(self.environment()).map_err(problem)?),
            (None, ..) => {
                let answered = self.live.as_ref().and_then(|live| live.probe.as_ref());
                answered.map(|probe| probe.base_url.clone()).or_else(|| self.addresses().into_iter().next())
            }
        };
        Ok((api, url.ok_or_else(|| problem("give it a `baseUrl` in models.json, or pass --base-url".to_owned()))?))
    }
}

/// Greater for ids that start more alike, and greatest for one and the same.
fn kinship(one: &str, other: &str) -> (bool, usize) {
    (one == other, one.bytes().zip(other.bytes()).take_while(|(ours, theirs)| ours == theirs).count())
}
