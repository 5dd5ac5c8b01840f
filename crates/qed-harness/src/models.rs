//! Which model a conversation uses, and how hard it thinks: the flags' choice, else the session's, else the
//! settings', else whatever can be found.

use std::sync::Arc;

use qed_agent::{CommandError, Conversation, Report};
use qed_config::{Config, Settings};
use qed_llm::{
    Choice, Http, Llm, Meter, Model, ModelError, Options, Prices, Rates, Refreshed, Registry, Thinking, Tier,
    Transport, Wanted,
};
use qed_session::EntryKind;
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct ModelFlags {
    pub wanted: Wanted,
    /// Patterns, as in `--models`.
    pub scope: Vec<String>,
    pub thinking: Option<Thinking>,
    pub tier: Option<Tier>,
    pub meter: Option<Arc<dyn Meter>>,
}

pub struct Models<'a> {
    settings: &'a Settings,
    registry: Registry,
    http: Http,
    meter: Option<Arc<dyn Meter>>,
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
        })
    }

    pub fn metered(self, meter: Option<Arc<dyn Meter>>) -> Self {
        Self { meter, ..self }
    }

    pub fn warnings(&self) -> &[String] {
        self.registry.warnings()
    }

    /// The models with credentials, at once: by the providers' last answers, and without those of local servers.
    pub fn known(&self) -> Vec<Model> {
        self.registry.known(None)
    }

    /// The models that can be used now. This waits for the providers, so show [`known`](Self::known) meanwhile.
    pub async fn available(&self) -> Vec<Model> {
        self.registry.available(None, &self.http).await
    }

    /// Asks models.dev and the hosted providers anew, and says what came of each.
    pub async fn refresh(&self) -> Result<Vec<Refreshed>, CommandError> {
        self.registry.refresh(&self.http).await.map_err(refusal)
    }

    /// The [available](Self::available) models that match `search`.
    pub async fn listing(&self, search: Option<&str>) -> Result<Report, CommandError> {
        let models = self.registry.available(search, &self.http).await;
        if models.is_empty() {
            return Err(match search {
                Some(search) => CommandError::failed(format!("no usable model matches `{search}`")),
                None => {
                    self.registry.discover(&self.http).await.map_or_else(refusal, |_| CommandError::failed("no models"))
                }
            });
        }
        let yes_or_no = |yes| if yes { "yes" } else { "no" }.to_owned();
        let row = |model: &Model| {
            let (context, max_out) =
                (model.context_window.to_string(), model.max_tokens.map(|tokens| tokens.to_string()));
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
        Ok(Report::table(header, models.iter().map(row), models.iter().map(record).collect()))
    }

    /// A model for work on the side, named as `--model` would name it.
    pub async fn named(&self, pattern: &str) -> Result<Llm, ModelError> {
        let wanted = Wanted { model: Some(pattern.to_owned()), ..Wanted::default() };
        let model = self.registry.choose(&wanted, &self.http).await?.model;
        let credentials = self.registry.credentials(&model, None).await?;
        Ok(Llm::new(model, credentials, self.http.clone(), self.options()))
    }

    /// Settles on a model and a thinking level, and notes them in the session.
    pub(crate) async fn connect(
        &self,
        flags: &ModelFlags,
        conversation: &Conversation,
    ) -> Result<(Llm, Thinking), CommandError> {
        let (saved_model, saved_thinking) = {
            let mut session = conversation.session();
            (session.model(), session.thinking())
        };
        let Choice { model, thinking } = self.choose(flags, saved_model.as_ref(), conversation).await?;
        for warning in &model.warnings {
            conversation.events.warn(warning).await;
        }
        let configured = (self.settings.model_thinking_levels.get(&model.reference()))
            .or(self.settings.default_thinking_level.as_ref())
            .and_then(|level| level.parse().ok());
        let thinking = model.clamp(flags.thinking.or(thinking).or(saved_thinking).or(configured).unwrap_or_default());
        let credentials = self.registry.credentials(&model, flags.wanted.api_key.as_deref()).await.map_err(refusal)?;
        let saved_tier = self.settings.service_tiers.get(&model.provider);
        let (tier, notice) = Tier::choose(&model, flags.tier, saved_tier).map_err(CommandError::Usage)?;
        if let Some(notice) = notice {
            conversation.events.warn(notice).await;
        }

        let mut session = conversation.session();
        let (provider, model_id) = (model.provider.clone(), model.id.clone());
        if saved_model != Some((provider.clone(), model_id.clone())) {
            session.append(EntryKind::ModelChange { provider, model_id })?;
        }
        if saved_thinking != Some(thinking) {
            session.append(EntryKind::ThinkingLevelChange { thinking_level: thinking })?;
        }
        let mut llm = Llm::new(model, credentials, self.http.clone(), self.options());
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
        if let Some((provider, id)) = saved {
            match self.usable(provider, id).await {
                Some(model) => return Ok(Choice { model, thinking: None }),
                None => {
                    conversation.events.warn(format!("this session's model, {provider}/{id}, is not available")).await
                }
            }
        }
        let default = Wanted {
            model: self.settings.default_model.clone(),
            provider: self.settings.default_provider.clone(),
            ..Wanted::default()
        };
        let mut scoped =
            self.registry.scoped(if flags.scope.is_empty() { &self.settings.enabled_models } else { &flags.scope });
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

    async fn usable(&self, provider: &str, id: &str) -> Option<Model> {
        self.registry.exact(provider, id, &self.http).await.filter(|_| self.registry.has_credentials(provider))
    }

    fn options(&self) -> Options {
        let budget = |level: Thinking| Some((level, self.settings.thinking_budgets.for_level(level.name())?));
        Options {
            idle_timeout: self.settings.idle_timeout(),
            thinking_budgets: Thinking::ALL.into_iter().filter_map(budget).collect(),
            block_images: self.settings.images.block_images,
            transport: match self.settings.transport {
                qed_config::Transport::Sse => Transport::Sse,
                qed_config::Transport::Websocket => Transport::Websocket,
                qed_config::Transport::Auto => Transport::Auto,
            },
            meter: self.meter.clone(),
        }
    }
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
