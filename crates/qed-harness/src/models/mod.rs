//! Which model a conversation uses, and how hard it thinks: the person's pick, else the flags' choice, else the
//! session's, else the settings', else whatever can be found.

mod borrow;
mod router;
mod switch;

use std::path::Path;
use std::sync::Arc;

use qed_agent::{CommandError, Conversation, Events, Report};
use qed_config::{Config, Settings};
use qed_llm::{
    Choice, Credentials, Http, Llm, Meter, Model, ModelError, Options, Prices, Rates, Refreshed, Registry, Thinking,
    Tier, Transport, Wanted,
};
use qed_session::{EntryKind, Session, SessionError};
use qed_slots::{Priority, Turns};
use serde_json::{Value, json};

pub use self::router::Router;
pub(crate) use self::switch::{Handover, InUse, Pick, Wishes};

#[derive(Clone, Default)]
pub struct ModelFlags {
    pub wanted: Wanted,
    /// Patterns, as in `--models`.
    pub scope: Vec<String>,
    pub thinking: Option<Thinking>,
    pub tier: Option<Tier>,
    pub meter: Option<Arc<dyn Meter>>,
    /// Nobody is watching, so its requests give way to others at a local server.
    pub background: bool,
}

pub struct Models<'a> {
    settings: &'a Settings,
    registry: Registry,
    http: Http,
    meter: Option<Arc<dyn Meter>>,
    state_dir: &'a Path,
    priority: Priority,
    /// Hears of a wait for a slot.
    events: Option<Events>,
}

impl<'a> Models<'a> {
    pub fn load(config: &'a Config) -> Result<Self, CommandError> {
        let registry = Registry::load(&config.dirs.agent).map_err(refusal)?;
        let registry = registry.keeping(&config.dirs.state, qed_config::is_offline());
        Ok(Self {
            settings: &config.settings,
            registry,
            http: Http::new(config.settings.http_proxy.clone()),
            meter: None,
            state_dir: &config.dirs.state,
            priority: Priority::Interactive,
            events: None,
        })
    }

    pub fn with_providers(self, providers: qed_llm::JsonObject) -> Self {
        Self { registry: self.registry.with_providers(providers), ..self }
    }

    pub fn metered(self, meter: Option<Arc<dyn Meter>>) -> Self {
        Self { meter, ..self }
    }

    pub(crate) fn serving(self, flags: &ModelFlags, events: Events) -> Self {
        let priority = if flags.background { Priority::Background } else { Priority::Interactive };
        Self { priority, events: Some(events), ..self.metered(flags.meter.clone()) }
    }

    pub fn warnings(&self) -> &[String] {
        self.registry.warnings()
    }

    /// The models with credentials, at once: by the providers' last answers, and without those of local servers.
    pub fn known(&self) -> Vec<Model> {
        self.registry.known(None)
    }

    /// The models that can be used now, and warnings of lists that could not be had. This waits for the providers, so
    /// show [`known`](Self::known) meanwhile.
    pub async fn available(&self) -> (Vec<Model>, Vec<String>) {
        self.registry.survey(None, &self.http).await
    }

    /// Asks models.dev and the hosted providers anew, and says what came of each.
    pub async fn refresh(&self) -> Result<Vec<Refreshed>, CommandError> {
        self.registry.refresh(&self.http).await.map_err(refusal)
    }

    /// The [available](Self::available) models that match `search`.
    pub async fn listing(&self, search: Option<&str>, warn: impl Fn(&str)) -> Result<Report, CommandError> {
        let (models, warnings) = self.registry.survey(search, &self.http).await;
        warnings.iter().for_each(|warning| warn(warning));
        if models.is_empty() {
            return Err(match search {
                Some(search) => CommandError::failed(format!("no usable model matches `{search}`")),
                None => {
                    self.registry.discover(&self.http).await.map_or_else(refusal, |_| CommandError::failed("no models"))
                }
            });
        }
        Ok(listed(&models))
    }

    /// A model for work on the side, named as `--model` would name it.
    pub async fn named(&self, pattern: &str) -> Result<Llm, ModelError> {
        let wanted = Wanted { model: Some(pattern.to_owned()), ..Wanted::default() };
        let model = self.registry.choose(&wanted, &self.http).await?.model;
        let credentials = self.registry.credentials(&model, None).await?;
        Ok(self.llm(model, credentials))
    }

    /// One model of each local provider at each of its addresses.
    pub async fn local(&self) -> Vec<Llm> {
        let mut models = self.registry.local(&self.http).await;
        models.dedup_by_key(|model| (model.provider.clone(), model.base_url.clone()));
        let mut llms = Vec::new();
        for model in models {
            let credentials = self.registry.credentials(&model, None).await.unwrap_or_default();
            llms.push(self.llm(model, credentials));
        }
        llms
    }

    pub(crate) fn knows(&self, provider: &str) -> bool {
        self.registry.accounts().iter().any(|account| account.provider == provider)
    }

    pub fn scoped(&self, patterns: &[String]) -> Vec<Choice> {
        self.registry.scoped(patterns)
    }

    /// The models to cycle through. Servers are asked only if that leaves nowhere to go.
    pub(crate) async fn ring(&self, patterns: &[String]) -> Vec<Choice> {
        let scoped = self.scoped(patterns);
        if !scoped.is_empty() {
            return scoped;
        }
        let known = self.known();
        let all = if known.len() > 1 { known } else { self.available().await.0 };
        all.into_iter().map(|model| Choice { model, thinking: None }).collect()
    }

    /// The model that `--model` would find, on the server of `--base-url` if nobody else has it.
    pub(crate) async fn find(&self, name: &str, flags: &ModelFlags, wishes: &Wishes) -> Result<Choice, CommandError> {
        let flagged = name.split_once('/').and_then(|(provider, id)| as_flagged(provider, id, flags, wishes));
        let plain = Wanted { model: Some(name.to_owned()), ..Wanted::default() };
        match self.registry.choose(flagged.as_ref().unwrap_or(&plain), &self.http).await {
            Err(_) if flags.wanted.base_url.is_some() => {
                self.registry.choose(&Wanted { model: plain.model, ..flags.wanted.clone() }, &self.http).await
            }
            found => found,
        }
        .map_err(refusal)
    }

    /// The level that the settings give this model in particular.
    fn own_level(&self, model: &Model) -> Option<Thinking> {
        self.settings.model_thinking_levels.get(&model.reference())?.parse().ok()
    }

    /// Settles on a model and a thinking level, and notes them in the session.
    async fn connect(
        &self,
        flags: &ModelFlags,
        wishes: &Wishes,
        conversation: &Conversation,
    ) -> Result<(Llm, Thinking), CommandError> {
        let (saved_model, saved_thinking, session_id) = {
            let mut session = conversation.session();
            (session.model(), session.thinking(), session.id().to_owned())
        };
        let Choice { model, thinking } = match &wishes.pick {
            None => {
                let Choice { model, thinking } = self.choose(flags, saved_model.as_ref(), conversation).await?;
                Choice { model, thinking: flags.thinking.or(thinking).or(saved_thinking) }
            }
            Some(pick) => {
                let own = saved_model.as_ref().filter(|_| pick.session_id != session_id);
                match self.restore(own, flags, wishes, conversation).await {
                    Some(model) => Choice { model, thinking: saved_thinking },
                    None => Choice {
                        model: self.picked(pick, flags, wishes).await?,
                        thinking: pick.thinking.or(flags.thinking),
                    },
                }
            }
        };
        for warning in &model.warnings {
            conversation.events.warn(warning).await;
        }
        let usual = self.settings.default_thinking_level.as_ref().and_then(|level| level.parse().ok());
        let thinking = model.clamp(thinking.or(self.own_level(&model)).or(usual).unwrap_or_default());
        let is_flagged = wishes.flagged.as_ref().map_or(wishes.pick.is_none(), |provider| *provider == model.provider);
        let key = flags.wanted.api_key.as_deref().filter(|_| is_flagged);
        let credentials = self.registry.credentials(&model, key).await.map_err(refusal)?;
        let saved_tier = self.settings.service_tiers.get(&model.provider);
        let (tier, notice) = Tier::choose(&model, flags.tier, saved_tier).map_err(CommandError::Usage)?;
        if let Some(notice) = notice {
            conversation.events.warn(notice).await;
        }

        note(&mut conversation.session(), &model, thinking)?;
        let mut llm = self.llm(model, credentials);
        llm.tier = tier;
        Ok((llm, thinking))
    }

    async fn choose(
        &self,
        flags: &ModelFlags,
        saved: Option<&(String, String)>,
        conversation: &Conversation,
    ) -> Result<Choice, CommandError> {
        let Wanted { model, provider, base_url, .. } = &flags.wanted;
        if model.is_some() || provider.is_some() || base_url.is_some() {
            return self.registry.choose(&flags.wanted, &self.http).await.map_err(refusal);
        }
        if let Some(model) = self.restore(saved, flags, &Wishes::default(), conversation).await {
            return Ok(Choice { model, thinking: None });
        }
        let default = self.by_default();
        let mut scoped = self.scoped(scope_of(flags, &Wishes::default(), self.settings));
        if !scoped.is_empty() {
            let is_default = |Choice { model, .. }: &Choice| {
                default.model.as_ref() == Some(&model.id) && default.provider.as_ref() == Some(&model.provider)
            };
            let Choice { model, thinking } = scoped.swap_remove(scoped.iter().position(is_default).unwrap_or(0));
            // A local server knows its window better than the configuration does.
            let model = self.registry.exact(&model.provider, &model.id, &self.http).await.unwrap_or(model);
            return Ok(Choice { model, thinking });
        }
        if !flags.scope.is_empty() {
            return Err(CommandError::Usage(format!("no model matches --models {}", flags.scope.join(","))));
        }
        self.registry.choose(&default, &self.http).await.map_err(CommandError::failed)
    }

    /// The model for a user who names none.
    pub async fn usual(&self) -> Result<Model, CommandError> {
        Ok(self.registry.choose(&self.by_default(), &self.http).await.map_err(CommandError::failed)?.model)
    }

    fn by_default(&self) -> Wanted {
        let (model, provider) = (self.settings.default_model.clone(), self.settings.default_provider.clone());
        Wanted { model, provider, ..Wanted::default() }
    }

    /// A session's own model, if it can be used.
    async fn restore(
        &self,
        saved: Option<&(String, String)>,
        flags: &ModelFlags,
        wishes: &Wishes,
        conversation: &Conversation,
    ) -> Option<Model> {
        let (provider, id) = saved?;
        let model = match as_flagged(provider, id, flags, wishes) {
            Some(wanted) => self.registry.choose(&wanted, &self.http).await.ok().map(|choice| choice.model),
            None => {
                self.registry.exact(provider, id, &self.http).await.filter(|_| self.registry.has_credentials(provider))
            }
        };
        if model.is_none() {
            conversation.events.warn(format!("this session's model, {provider}/{id}, is not available")).await;
        }
        model
    }

    async fn picked(&self, pick: &Pick, flags: &ModelFlags, wishes: &Wishes) -> Result<Model, CommandError> {
        let (provider, id) = &pick.model;
        let plain = || Wanted { provider: Some(provider.clone()), model: Some(id.clone()), ..Wanted::default() };
        let wanted = as_flagged(provider, id, flags, wishes).unwrap_or_else(plain);
        Ok(self.registry.choose(&wanted, &self.http).await.map_err(refusal)?.model)
    }

    fn llm(&self, model: Model, credentials: Credentials) -> Llm {
        let budget = |level: Thinking| Some((level, self.settings.thinking_budgets.for_level(level.name())?));
        let slots = self.settings.inference.slots.get(&model.provider).copied();
        let turns = || Arc::new(Turns::new(self.state_dir.to_owned(), slots, self.priority, self.events.clone())) as _;
        let options = Options {
            idle_timeout: self.settings.idle_timeout(),
            thinking_budgets: Thinking::ALL.into_iter().filter_map(budget).collect(),
            block_images: self.settings.images.block_images,
            transport: match self.settings.transport {
                qed_config::Transport::Sse => Transport::Sse,
                qed_config::Transport::Websocket => Transport::Websocket,
                qed_config::Transport::Auto => Transport::Auto,
            },
            meter: self.meter.clone(),
            turnstile: model.local.then(turns),
        };
        Llm::new(model, credentials, self.http.clone(), options)
    }
}

/// Brings the session's record of its model up to date.
pub(crate) fn note(session: &mut Session, model: &Model, thinking: Thinking) -> Result<(), SessionError> {
    let (provider, model_id) = (model.provider.clone(), model.id.clone());
    if session.model() != Some((provider.clone(), model_id.clone())) {
        session.append(EntryKind::ModelChange { provider, model_id })?;
    }
    if session.thinking() != Some(thinking) {
        session.append(EntryKind::ThinkingLevelChange { thinking_level: thinking })?;
    }
    Ok(())
}

/// The patterns of the models to cycle through.
pub(crate) fn scope_of<'a>(flags: &'a ModelFlags, wishes: &'a Wishes, settings: &'a Settings) -> &'a [String] {
    wishes.scope.as_ref().unwrap_or(if flags.scope.is_empty() { &settings.enabled_models } else { &flags.scope })
}

/// How the flags would name `id`, if `--base-url` or `--api-key` is for this provider.
fn as_flagged(provider: &str, id: &str, flags: &ModelFlags, wishes: &Wishes) -> Option<Wanted> {
    let wanted = &flags.wanted;
    let applies =
        wishes.flagged.as_deref() == Some(provider) && (wanted.base_url.is_some() || wanted.api_key.is_some());
    let provider = if wanted.base_url.is_some() { wanted.provider.clone() } else { Some(provider.to_owned()) };
    applies.then(|| Wanted { provider, model: Some(id.to_owned()), ..wanted.clone() })
}

pub(crate) fn listed(models: &[Model]) -> Report {
    let yes_or_no = |yes| if yes { "yes" } else { "no" }.to_owned();
    let row = |model: &Model| {
        let (context, max_out) = (model.context_window.to_string(), model.max_tokens.map(|tokens| tokens.to_string()));
        let (thinking, images) = (yes_or_no(model.reasoning), yes_or_no(model.images));
        [model.provider.clone(), model.id.clone(), context, max_out.unwrap_or("-".into()), thinking, images]
    };
    let record = |model: &Model| {
        json!({
            "provider": model.provider, "id": model.id, "name": model.name, "contextWindow": model.context_window,
            "maxTokens": model.max_tokens, "reasoning": model.reasoning, "images": model.images, "local": model.local,
            "api": model.api, "plan": model.plan, "cost": model.prices.as_ref().map(cost),
        })
    };
    let header = ["provider", "model", "context", "max-out", "thinking", "images"];
    Report::table(header, models.iter().map(row), models.iter().map(record).collect())
}

/// As `models.json` spells it.
fn cost(prices: &Prices) -> Value {
    let rates = |rates: &Rates| json!({"input": rates.input, "output": rates.output, "cacheRead": rates.cache_read, "cacheWrite": rates.cache_write});
    let tier = |(above, tier): (&u64, &Rates)| {
        let mut tier = rates(tier);
        tier["inputTokensAbove"] = json!(above);
        tier
    };
    let mut cost = rates(&prices.base);
    cost["tiers"] = prices.tiers.iter().map(tier).collect();
    cost
}

fn refusal(error: ModelError) -> CommandError {
    if error.is_usage() { CommandError::Usage(error.to_string()) } else { CommandError::failed(error) }
}
