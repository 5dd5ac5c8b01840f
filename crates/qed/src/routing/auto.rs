//! Makes a conversation, or a mission that is about to be planned, follow a decision.

use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{Cause, CommandError, Event, Hook, Outcome, Run, Status, Stop, Tool, async_trait};
use qed_harness::{Harness, Models, Router, Setup};
use qed_llm::{Model, Wanted};
use qed_mission::{Plan, Resource};
use qed_routing::{Basis, Route, Saved, Source, Store, Strategy, Topology};
use qed_session::{EntryKind, Session};
use serde_json::json;

use super::advisor::{Advisor, is_auto, is_checked, price};
use super::{SEARCH, history, views};
use crate::cli::Flags;
use crate::families::Call;

const ENTRY: &str = "qed.routing";
const STRAY_KEY: &str = "--api-key is for one provider, and --model auto may choose any; use `qed /login`";

struct Auto {
    flags: Flags,
    store: Store,
    /// The journal has the outcomes of a mission's tasks, and their tools are the mission's to choose.
    is_in_mission: bool,
    /// Without checks a run could only count against its model.
    is_recorded: bool,
    has_own_limit: bool,
    /// Of the run in hand.
    turns: Mutex<Option<u64>>,
    /// Until its run has ended.
    decided: Mutex<Option<Saved>>,
}

/// The router of a conversation whose model is `auto`. Until it has spoken, the model is the usual one.
pub fn plug_in(
    setup: &mut Setup,
    flags: &Flags,
    tools: &[Arc<dyn Tool>],
    is_in_mission: bool,
) -> Result<Option<Arc<dyn Router>>, CommandError> {
    if !is_auto(&setup.model.wanted) {
        return Ok(None);
    } else if setup.model.wanted.api_key.is_some() {
        return Err(CommandError::Usage(STRAY_KEY.into()));
    }
    setup.model.wanted = Wanted::default();
    let auto = Arc::new(Auto {
        flags: flags.clone(),
        store: Store::new(&setup.config.dirs.state),
        is_in_mission,
        is_recorded: !is_in_mission && !flags.session.incognito && is_checked(flags, &setup.config),
        has_own_limit: setup.config.settings.max_turns.is_some(),
        turns: Mutex::default(),
        decided: Mutex::default(),
    });
    // The first hook hears of the end last, when the gate has ruled.
    setup.hooks.insert(0, auto.clone());
    let is_allowed = crate::setup::is_settled(SEARCH, flags, &setup.config).is_none();
    let search = tools.iter().find(|tool| is_allowed && tool.name() == SEARCH).cloned();
    let others = std::mem::replace(&mut setup.on_demand, Box::new(|_| Vec::new()));
    setup.on_demand = Box::new(move |session| {
        let search = search.clone().filter(|_| route_of(session).is_some_and(|route| route.strategy.retrieval));
        others(session).into_iter().chain(search).collect()
    });
    Ok(Some(auto))
}

fn route_of(session: &mut Session) -> Option<Route> {
    serde_json::from_value(session.latest_custom(ENTRY)?).ok()
}

#[async_trait]
impl Router for Auto {
    async fn route(&self, harness: &Harness, task: &str) -> Result<Model, CommandError> {
        let advisor = Advisor::find(&self.flags, &harness.config, &harness.models()?).await?;
        let mut advisor = advisor.with_retrieval(self.is_in_mission.then_some(false));
        let (saved, id) = advisor.decide(task, &[Topology::Agent])?;
        let (conversation, route) = (&harness.conversation, &saved.decision.route);
        for warning in &advisor.warnings {
            conversation.events.warn(warning).await;
        }
        conversation.events.emit(Event::Notice { message: views::announcement(&saved, id.as_deref()) }).await;
        conversation.session().append(EntryKind::Custom { custom_type: ENTRY.into(), data: json!(route) })?;
        let model = advisor.models.into_iter().find(|model| model.reference() == route.strategy.model);
        *self.decided.lock() = Some(saved);
        Ok(model.expect("only a model on offer is chosen"))
    }
}

#[async_trait]
impl Hook for Auto {
    async fn before_run(&self, run: &Run<'_>) -> Result<(), Stop> {
        let route = route_of(&mut run.conversation.session());
        *self.turns.lock() = route.filter(|_| !self.has_own_limit).map(|route| route.turns);
        Ok(())
    }

    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        match self.turns.lock().filter(|turns| u64::from(run.turns()) >= *turns) {
            Some(turns) => {
                Err(Stop::limit(format!("stopped at routing's budget of {turns} turns; --max-turns sets another")))
            }
            None => Ok(()),
        }
    }

    async fn after_run(&self, run: &Run<'_>, outcome: &mut Outcome) {
        let Some(Saved { decision, question }) = self.decided.lock().take() else { return };
        let verified = match outcome.status {
            Status::Success | Status::Unverified => history::is_verified(outcome.verdict),
            Status::Limit if has_spent_its_budget(outcome) => Some(false),
            // An outage says nothing of a model, but one that cannot be reached is not to be tried for ever.
            Status::Error | Status::Limit => (decision.basis == Basis::Trial).then_some(false),
            Status::Cancelled | Status::InputRequired => None,
        };
        let Some(verified) = verified.filter(|_| self.is_recorded) else { return };
        let (llm, dollars) = (run.llm(), outcome.usage.cost.total);
        let recorded = self.store.record(&qed_routing::Outcome {
            at: qed_llm::now_ms() as i64,
            source: Source::Run,
            scenario: None,
            kind: question.features.kind,
            strategy: Strategy { model: llm.model().reference(), ..decision.route.strategy },
            verified,
            is_unsafe: false,
            cost: (dollars > 0.0 || price(llm.model()) == Some(0.0)).then_some(dollars),
            turns: outcome.turns.into(),
        });
        if let Err(error) = recorded {
            run.conversation.events.warn(format!("cannot write {}: {error}", self.store.runs_file().display())).await;
        }
    }
}

/// A provider's quota is a limit too, and so is a cap that let nothing be sent. Neither is the model's doing.
fn has_spent_its_budget(outcome: &Outcome) -> bool {
    match outcome.cause {
        Some(Cause::Quota) => false,
        Some(Cause::SpendingLimit) => outcome.turns > 0,
        _ => true,
    }
}

/// Under `--model auto`, puts a decision into the flags and the plan. Following its topology is left to the caller.
pub async fn steer(
    call: &mut Call,
    plan: &mut Plan,
    topologies: &[Topology],
) -> Result<Option<Strategy>, CommandError> {
    let flagged = &call.flags.model;
    let (model, provider, base_url) = (flagged.model.clone(), flagged.provider.clone(), flagged.base_url.clone());
    if !is_auto(&Wanted { model, provider, base_url, api_key: None }) {
        return Ok(None);
    } else if flagged.api_key.is_some() {
        return Err(CommandError::Usage(STRAY_KEY.into()));
    }
    let config = call.config()?;
    let mut advisor = Advisor::find(&call.flags, &config, &Models::load(&config)?).await?;
    let (saved, id) = advisor.decide(&plan.goal, topologies)?;
    advisor.warnings.iter().for_each(|warning| call.console.warn(warning));
    call.console.progress(&views::announcement(&saved, id.as_deref()));
    let Route { strategy, turns } = saved.decision.route;
    call.profile.model.retain(|flag| !flag.starts_with("--model="));
    call.profile.model.push(format!("--model={}", strategy.model));
    call.flags.model.model = Some(strategy.model.clone());
    if strategy.retrieval && call.flags.tools.tools.is_none() {
        call.profile.other.push(format!("--tools=+{SEARCH}"));
        call.flags.tools.tools = Some(vec![format!("+{SEARCH}")]);
    }
    if plan.budget.cap(Resource::Turns).is_none() {
        plan.budget.replace(&[(Resource::Turns, turns as f64)].into());
    }
    Ok(Some(strategy))
}
