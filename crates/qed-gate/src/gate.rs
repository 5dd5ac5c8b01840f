//! Holds a trial around a run.

use std::time::SystemTime;

use qed_agent::{Admission, CheckPhase, Event, Hook, Outcome, Run, Status, Stop, Verdict, async_trait};
use qed_check::Check;
use qed_git::Snapshot;
use qed_goal::{Goal, Settlement};
use qed_llm::Message;
use qed_pins::Watch;
use qed_session::EntryKind;
use tokio::sync::Mutex;

use crate::contract::Clause;
use crate::court::Sitting;
use crate::receipt::Evidence;
use crate::trial::{Ruling, Trial};
use crate::{Contract, Court, Receipt, speech};

const MAX_REJECTIONS: u32 = 3;
const SECTION: &str = "checks";
pub const RECEIPT_ENTRY: &str = "qed.receipt";

pub struct Gate {
    court: Court,
    /// From the command line: it gates every run.
    asked: Contract,
    /// From the settings: it gates a run that changes files.
    standing: Contract,
    past: Past,
    case: Mutex<Case>,
}

/// What came before a run, where that is part of a larger job.
#[derive(Clone, Default)]
pub struct Past {
    /// What the work began from, if the files have moved on from it.
    pub start: Option<Snapshot>,
    /// Those of the checks that earlier work has met. The model hears their text only if one fails.
    pub checks: Vec<String>,
}

/// One run's.
#[derive(Default)]
struct Case {
    contract: Contract,
    is_asked_for: bool,
    watch: Option<Watch>,
    trial: Option<Trial>,
    ruling: Option<Ruling>,
    /// When that ruling was made, if the model was not sent back.
    finished: Option<SystemTime>,
    proposed: Vec<Evidence>,
    blocked: Option<String>,
    rejections: u32,
}

impl Gate {
    pub fn new(court: Court, asked: Contract, standing: Contract) -> Self {
        Self { court, asked, standing, past: Past::default(), case: Mutex::default() }
    }

    pub fn after(self, past: Past) -> Self {
        Self { past, ..self }
    }

    fn sitting<'a>(&'a self, run: &'a Run<'_>) -> Sitting<'a> {
        Sitting { court: &self.court, events: &run.conversation.events, cancel: &run.cancel }
    }

    async fn open(&self, run: &Run<'_>, case: &mut Case) -> Result<(), Stop> {
        if case.trial.is_none() && !case.contract.is_empty() {
            let (sitting, contract) = (self.sitting(run), case.contract.clone());
            let opened = match &self.past.start {
                Some(start) => Trial::open_at(sitting, contract, start.clone()).await,
                None => Trial::open(sitting, contract).await,
            };
            case.trial = Some(opened.map_err(|stop| run.proceed().err().unwrap_or(stop))?);
        }
        Ok(())
    }

    async fn run_proposed(&self, run: &Run<'_>, goal: Option<&Goal>) -> Result<Vec<Evidence>, Stop> {
        let mut proposed = Vec::new();
        for check in goal.iter().flat_map(|goal| &goal.proposed_checks).filter_map(|text| Check::parse(text).ok()) {
            let clause = Clause { check: &check, label: check.to_string(), is_hidden: false };
            let mut finding = self.sitting(run).run(&clause, CheckPhase::Proposed, None).await?;
            finding.excerpt.clear();
            proposed.push(Evidence { check: clause.label, before: None, after: Some(finding) });
        }
        Ok(proposed)
    }

    /// `None` if nothing was gated.
    async fn conclude(&self, run: &Run<'_>, case: Case) -> Result<Option<Receipt>, Stop> {
        let Some(trial) = case.trial else { return Ok(None) };
        let sitting = self.sitting(run);
        // Undo has just taken the run's last snapshot, if the run changed anything.
        let tree = match case.finished.and_then(|finished| self.court.snapshots.taken_since(finished)) {
            Some(tree) => tree,
            None => sitting.snapshot().await?,
        };
        let ruling = match case.ruling {
            Some(ruling) if ruling.tree == tree => ruling,
            Some(ruling) if case.finished.is_some() => trial.void(sitting, ruling, tree).await?,
            _ => trial.unchecked(sitting, tree).await?,
        };
        trial
            .close(&ruling)
            .await
            .map_err(|error| Stop::error(format!("cannot remember what needs review: {error}")))?;
        if !case.is_asked_for && ruling.tree == trial.base && case.rejections == 0 {
            return Ok(None);
        }
        let mut receipt =
            Receipt { proposed: case.proposed, usage: Some(run.usage()), ..Receipt::new(&trial, &ruling) };
        if let Some(reason) = case.blocked {
            receipt.verdict = Verdict::Blocked;
            receipt.reasons.insert(0, reason);
        } else if receipt.verdict == Verdict::Unchecked {
            receipt.reasons.push("the run ended before the checks could judge this tree".into());
        }
        Ok(Some(receipt))
    }

    async fn issue(&self, run: &Run<'_>, receipt: &Receipt, outcome: &mut Outcome) -> Result<(), Stop> {
        let (conversation, report) = (run.conversation, receipt.report());
        conversation
            .session()
            .append(EntryKind::Custom { custom_type: RECEIPT_ENTRY.into(), data: report.data.clone() })?;
        let settlement = match receipt.verdict {
            Verdict::Verified => Settlement::Passed { verdict: "verified" },
            Verdict::Unbroken => Settlement::Passed { verdict: "unbroken" },
            Verdict::Blocked => Settlement::Blocked(receipt.reasons[0].clone()),
            _ => Settlement::Failed,
        };
        Goal::settle(conversation, settlement)?;
        run.emit(Event::Receipt { receipt: report.data.clone() }).await;
        (outcome.verdict, outcome.receipt) = (receipt.verdict, Some(Box::new(report)));
        if outcome.status == Status::Success && !receipt.verdict.is_acceptable() {
            outcome.stop(Stop::new(Status::Unverified, format!("{}: {}", receipt.verdict, receipt.reasons.join("; "))));
        }
        Ok(())
    }
}

#[async_trait]
impl Hook for Gate {
    async fn before_run(&self, run: &Run<'_>) -> Result<(), Stop> {
        let goal = Goal::active(run).map(|goal| Contract::new(&goal.checks, &[], &goal.scope, &goal.unpin));
        let asked = self.asked.clone().and(&goal.transpose().map_err(Stop::error)?.unwrap_or_default());
        let workspace = self.court.snapshots.workspace().unwrap_or(&self.court.cwd);
        let watch = Watch::begin(&self.court.state_dir, workspace).await;
        run.conversation.session().path().inspect(|file| self.court.snapshots.leave_out(file));
        let mut case = self.case.lock().await;
        *case = Case {
            is_asked_for: !asked.is_empty() && !run.is_aside,
            contract: asked.and(&self.standing),
            watch,
            ..Case::default()
        };
        run.conversation
            .tell([(SECTION, (!case.contract.is_empty()).then(|| speech::terms(&case.contract, &self.past.checks)))])?;
        if case.is_asked_for { self.open(run, &mut case).await } else { Ok(()) }
    }

    async fn before_call(&self, run: &Run<'_>, admission: &mut Admission<'_>) -> Result<(), String> {
        let mut case = self.case.lock().await;
        // A message that came during the checks has put the model back to work.
        case.finished = None;
        if admission.effect.may_write()
            && let Err(stop) = self.open(run, &mut case).await
        {
            run.stop(stop.clone());
            return Err(format!("Not run: {stop}."));
        }
        Ok(())
    }

    async fn before_finish(&self, run: &Run<'_>) -> Result<(), Stop> {
        let case = &mut *self.case.lock().await;
        let goal = Goal::current(&mut run.conversation.session());
        let stopped = |stop| run.proceed().err().unwrap_or(stop);
        case.proposed = self.run_proposed(run, goal.as_ref().filter(|goal| goal.is_active())).await.map_err(stopped)?;
        let Some(trial) = &case.trial else { return Ok(()) };
        // A process of the model's could answer in a check's place, or change the tree under it.
        let session = run.conversation.session().id().to_owned();
        qed_exec::stop_background_of(&session);
        if !case.is_asked_for && case.rejections == 0 && self.sitting(run).snapshot().await? == trial.base {
            return Ok(());
        }
        case.blocked = qed_goal::blocked(&run.conversation.session().last_answer())
            .or(goal.and_then(|goal| goal.blocked_reason().map(Into::into)));
        let ruling = case.ruling.insert(trial.rule(self.sitting(run), None).await.map_err(stopped)?);
        let rejection = speech::rejection(&trial.contract, ruling, case.rejections + 1, MAX_REJECTIONS);
        let rejection = rejection.filter(|_| case.blocked.is_none() && case.rejections < MAX_REJECTIONS);
        case.finished = rejection.is_none().then(SystemTime::now);
        case.rejections += u32::from(rejection.is_some());
        rejection.map_or(Ok(()), |rejection| run.say(Message::note("qed.gate", rejection)))
    }

    async fn after_run(&self, run: &Run<'_>, outcome: &mut Outcome) {
        let mut case = std::mem::take(&mut *self.case.lock().await);
        let watch = case.watch.take();
        let issued = match self.conclude(run, case).await {
            Ok(Some(receipt)) => self.issue(run, &receipt, outcome).await,
            other => other.map(drop),
        };
        if let Some(watch) = watch
            && let Err(error) = watch.end().await
        {
            run.conversation.events.warn(format!("cannot note the agent's commits: {error}")).await;
        }
        if let (Err(stop), Status::Success) = (issued, outcome.status) {
            outcome.stop(stop);
        }
    }
}
