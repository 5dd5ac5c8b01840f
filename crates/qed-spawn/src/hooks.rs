//! Ties children to their parent's run.

use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{Admission, Hook, Outcome, Run, Status, Stop, ToolOutput, async_trait};
use qed_llm::{AssistantMessage, Message, ToolCall, Usage};
use qed_session::EntryKind;
use tokio::sync::OwnedRwLockReadGuard;

use crate::allowance::Hold;
use crate::member::Member;
use crate::team::{Debts, Parent, Team};
use crate::{CONTROL, RESEARCH, SPAWN};

const NEWS_BYTES: usize = 16_000;

/// Tells the parent of children that end, and keeps it from finishing before them. It is the first hook, so that no
/// check runs meanwhile.
pub struct Waker(pub Arc<Team>);

impl Waker {
    fn untold(&self) -> Vec<Arc<Member>> {
        self.0.members().into_iter().filter(|member| member.has_ended() && !member.record.lock().is_told).collect()
    }

    fn tell_news(&self, run: &Run<'_>) -> Result<(), Stop> {
        let ended = self.untold();
        if ended.is_empty() {
            return Ok(());
        }
        let left = self.0.members().iter().filter(|member| !member.has_ended()).count();
        let news = format!("Subagents have ended, and {left} are still at work.\n\n{}", Team::tell(&ended, NEWS_BYTES));
        run.say(Message::note("qed.subagents", news))
    }
}

#[async_trait]
impl Hook for Waker {
    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        self.tell_news(run)
    }

    async fn before_finish(&self, run: &Run<'_>) -> Result<(), Stop> {
        let has_news = || !self.untold().is_empty() || self.0.members().iter().all(|member| member.has_ended());
        tokio::select! {
            biased;
            () = self.0.until(has_news) => {}
            () = run.conversation.inbox.arrival() => {}
            () = run.cancel.cancelled() => {}
        }
        run.proceed()?;
        self.tell_news(run)
    }
}

/// Keeps the accounts, and the parent's writes apart from its children's. It is the last hook, so that the children
/// are gone before any other looks at how the run ended.
pub struct Keeper {
    team: Arc<Team>,
    /// By the id of the call.
    writing: Mutex<Vec<(String, OwnedRwLockReadGuard<()>)>>,
    hold: Mutex<Option<Hold>>,
}

impl Keeper {
    pub fn new(team: Arc<Team>) -> Self {
        Self { team, writing: Mutex::default(), hold: Mutex::default() }
    }

    /// `more` turns are kept for the parent. Fails if it has none left.
    fn settle(&self, run: &Run<'_>, more: u32) -> Result<(), Stop> {
        let mut debts = self.team.debts.lock();
        let usage = std::mem::take(&mut debts.usage);
        if usage != Usage::default() {
            run.spend(usage);
            let (llm, kind) = (run.llm(), "subagents".to_owned());
            let (provider, model) = (llm.model().provider.clone(), llm.model().id.clone());
            if let Err(unsaved) = run.conversation.session().append(EntryKind::Usage { kind, provider, model, usage }) {
                debts.stop = Some(unsaved.into());
            }
        }
        debts.stop.take().into_iter().for_each(|stop| run.stop(stop));
        let terms = self.team.terms();
        if terms.is_root { terms.allowance.settle(run, more) } else { Ok(()) }
    }

    fn has_started_any(&self) -> bool {
        self.team.parent.lock().is_some()
    }
}

#[async_trait]
impl Hook for Keeper {
    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        if !self.has_started_any() {
            return Ok(());
        }
        self.settle(run, 2)?;
        let terms = self.team.terms();
        if terms.is_root {
            let hold = terms.allowance.hold(run).await?;
            *self.hold.lock() = hold;
        }
        Ok(())
    }

    async fn after_reply(&self, run: &Run<'_>, _: &AssistantMessage) {
        if self.has_started_any() {
            *self.hold.lock() = None;
            // The limit is enforced before the next request.
            let _ = self.settle(run, 1);
        }
    }

    async fn before_call(&self, run: &Run<'_>, admission: &mut Admission<'_>) -> Result<(), String> {
        if [SPAWN, CONTROL, RESEARCH].contains(&admission.tool.name()) {
            let model = (run.llm(), run.thinking());
            *self.team.parent.lock() = Some(Parent { model, cancel: run.cancel.clone() });
            let _ = self.settle(run, 1);
        } else if self.has_started_any() && admission.effect.may_write() {
            let guard = run.cancel.run_until_cancelled(self.team.checkout.clone().read_owned()).await;
            self.writing.lock().extend(guard.map(|guard| (admission.call.id.clone(), guard)));
        }
        Ok(())
    }

    async fn after_call(&self, run: &Run<'_>, call: &ToolCall, _: &mut ToolOutput) {
        if self.has_started_any() {
            self.writing.lock().retain(|(id, _)| *id != call.id);
            let _ = self.settle(run, 1);
        }
    }

    async fn after_run(&self, run: &Run<'_>, outcome: &mut Outcome) {
        let team = &self.team;
        if self.has_started_any() {
            *self.hold.lock() = None;
            self.writing.lock().clear();
            team.interrupt_all();
            team.tasks.close();
            team.tasks.wait().await;
            team.tasks.reopen();
            if let (Some(stop), Status::Success) = (team.debts.lock().stop.take(), outcome.status) {
                outcome.stop(stop);
            }
            let _ = self.settle(run, 0);
            (outcome.turns, outcome.usage) = (run.turns(), run.usage());
            (*team.parent.lock(), *team.debts.lock()) = (None, Debts::default());
            if team.terms().is_root {
                team.terms().allowance.renew();
            }
        }
        let saved = team.roster.lock().save();
        if let Err(error) = saved {
            run.conversation.events.warn(format!("the subagents cannot be resumed after a restart: {error}")).await;
        }
    }
}
