//! Gathers what a decision rests on: the outcomes, the models on offer and the user's own choices.

use std::collections::BTreeSet;

use qed_agent::CommandError;
use qed_config::Config;
use qed_harness::Models;
use qed_llm::{Model, Wanted};
use qed_routing::{Features, Kind, Offer, Outcome, Policy, Question, Saved, Store, Topology, weigh};
use qed_secrets::{Secrets, Sources};

use super::{SEARCH, history};
use crate::cli::Flags;
use crate::setup;

const TASK_BYTES: usize = 200;
/// An agent reads far more than it writes.
const INPUT_SHARE: f64 = 0.9;

pub struct Advisor {
    pub store: Store,
    pub outcomes: Vec<Outcome>,
    pub models: Vec<Model>,
    pub warnings: Vec<String>,
    /// What every question has in common.
    terms: Question,
    secrets: Secrets,
    saves: bool,
}

/// With `--provider` or `--base-url`, `auto` is that server's own model of the name.
pub fn is_auto(Wanted { model, provider, base_url, .. }: &Wanted) -> bool {
    model.as_deref().is_some_and(|name| name.trim().eq_ignore_ascii_case("auto"))
        && provider.is_none()
        && base_url.is_none()
}

pub fn is_checked(flags: &Flags, config: &Config) -> bool {
    !(flags.gate.check.is_empty() && flags.gate.hidden_check.is_empty() && config.settings.checks.is_empty())
}

impl Advisor {
    /// Changes nothing, and asks no server.
    pub fn load(flags: &Flags, config: &Config, models: &Models<'_>) -> Self {
        let (settings, (mut outcomes, warnings)) = (&config.settings, history::outcomes(&config.dirs.state));
        let models = on_offer(flags, config, models, &outcomes);
        let is_free = |name: &str| models.iter().any(|model| model.reference() == name && price(model) == Some(0.0));
        for outcome in outcomes.iter_mut().filter(|outcome| outcome.cost.is_none()) {
            outcome.cost = is_free(&outcome.strategy.model).then_some(0.0);
        }
        let saves = !flags.session.incognito;
        let terms = Question {
            min_success: settings.routing.min_success,
            may_try: settings.routing.trials && is_checked(flags, config) && saves,
            ..Question::default()
        };
        let secrets =
            Secrets::new(Sources { workspace: qed_git::workspace(&config.cwd), agent_dir: config.dirs.agent.clone() });
        let advisor = Self { store: Store::new(&config.dirs.state), outcomes, models, warnings, terms, secrets, saves };
        advisor.with_retrieval(setup::is_settled(SEARCH, flags, config))
    }

    /// Like [`load`](Self::load). Where the settings name no model, it finds one as any run would.
    pub async fn find(flags: &Flags, config: &Config, models: &Models<'_>) -> Result<Self, CommandError> {
        if !(0.0..=1.0).contains(&config.settings.routing.min_success) {
            return Err(CommandError::Usage("routing.minSuccess must be from 0 to 1".into()));
        }
        let mut advisor = Self::load(flags, config, models);
        match scope(flags, config) {
            [] if usual(config, models).is_none() => match models.usual().await {
                Ok(found) => {
                    advisor.models.retain(|model| model.reference() != found.reference());
                    advisor.models.insert(0, found);
                }
                Err(error) if advisor.models.is_empty() => return Err(error),
                Err(_) => {}
            },
            patterns if advisor.models.is_empty() => {
                return Err(CommandError::Usage(format!("no usable model matches {}", patterns.join(","))));
            }
            _ => {}
        }
        Ok(advisor)
    }

    /// Where search is not routing's to choose, the outcomes with it and without it count as one.
    pub fn with_retrieval(mut self, settled: Option<bool>) -> Self {
        if let Some(retrieval) = settled.filter(|_| self.terms.retrieval.is_none()) {
            self.outcomes.iter_mut().for_each(|outcome| outcome.strategy.retrieval = retrieval);
            self.terms.retrieval = settled;
        }
        self
    }

    /// For any task of this kind, under no policy.
    pub fn about(&self, kind: Kind) -> Question {
        self.question(Features { kind, ..Features::default() }, Some(kind))
    }

    pub fn overall(&self) -> Question {
        self.question(Features::default(), None)
    }

    fn question(&self, features: Features, kind: Option<Kind>) -> Question {
        let models = self.models.iter().map(|model| Offer { model: model.reference(), price: price(model) }).collect();
        let evidence = weigh(&self.outcomes, kind);
        Question { features, models, evidence, topologies: Topology::ALL.into(), ..self.terms.clone() }
    }

    pub fn promoted(&self) -> Result<Option<(String, Policy)>, CommandError> {
        self.store.promoted().map_err(CommandError::failed)
    }

    /// Saves nothing.
    pub fn answer(&self, task: String, features: Features, topologies: &[Topology]) -> Result<Saved, CommandError> {
        let kind = features.kind;
        let policy = self.promoted()?.map(|(id, mut policy)| (id, policy.routes.remove(&kind).unwrap_or_default()));
        let question = Question { task, policy, topologies: topologies.into(), ..self.question(features, Some(kind)) };
        let decision = question.decide().ok_or_else(|| CommandError::failed("there is no model to route to"))?;
        Ok(Saved { decision, question })
    }

    /// The decision, with its id if it could be saved.
    pub fn decide(&mut self, task: &str, topologies: &[Topology]) -> Result<(Saved, Option<String>), CommandError> {
        let masked = self.secrets.mask(task);
        let opening = masked[..masked.floor_char_boundary(TASK_BYTES)].split_whitespace().collect::<Vec<_>>().join(" ");
        let saved = self.answer(opening, Features::of(task), topologies)?;
        let id = self.saves.then(|| self.store.save(&saved)).transpose();
        let id = id.inspect_err(|error| self.warnings.push(format!("cannot save the routing decision: {error}")));
        Ok((saved, id.ok().flatten()))
    }
}

fn scope<'a>(flags: &'a Flags, config: &'a Config) -> &'a [String] {
    if flags.model.models.is_empty() { &config.settings.enabled_models } else { &flags.model.models }
}

fn usual(config: &Config, models: &Models<'_>) -> Option<Model> {
    let id = config.settings.default_model.as_ref()?;
    let name = config.settings.default_provider.as_ref().map_or(id.clone(), |provider| format!("{provider}/{id}"));
    Some(models.scoped(&[name]).into_iter().next()?.model)
}

/// Those that the user lists, or else the usual one and all that have outcomes. The usual one comes first.
fn on_offer(flags: &Flags, config: &Config, models: &Models<'_>, outcomes: &[Outcome]) -> Vec<Model> {
    let usual = usual(config, models);
    let is_usual = |model: &Model| usual.as_ref().is_some_and(|usual| usual.reference() == model.reference());
    let named = |patterns: &[String]| models.scoped(patterns).into_iter().map(|choice| choice.model);
    if let patterns @ [_, ..] = scope(flags, config) {
        let mut listed: Vec<_> = named(patterns).collect();
        listed.sort_by_key(|model| !is_usual(model));
        return listed;
    }
    let tried = Vec::from_iter(BTreeSet::from_iter(outcomes.iter().map(|outcome| outcome.strategy.model.clone())));
    let known = if tried.is_empty() { Vec::new() } else { models.known() };
    let is_still_there = |model: &Model| model.local || known.iter().any(|it| it.reference() == model.reference());
    let others =
        named(&tried).filter(|model| tried.contains(&model.reference()) && is_still_there(model) && !is_usual(model));
    usual.clone().into_iter().chain(others).collect()
}

pub fn price(model: &Model) -> Option<f64> {
    let blended = |rates: qed_llm::Rates| INPUT_SHARE * rates.input + (1.0 - INPUT_SHARE) * rates.output;
    if model.local { Some(0.0) } else { model.prices.as_ref().map(|prices| blended(prices.base)) }
}
