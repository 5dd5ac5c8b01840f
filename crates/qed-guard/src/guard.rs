//! Carries out the judge's ruling: asks a person where it says to, and tells the model where it says no.

use std::sync::OnceLock;

use parking_lot::Mutex;
use qed_agent::{Admission, Approval, Decision, Effect, Hook, Outcome, Permit, Run, Stop, ToolOutput, async_trait};
use qed_exec::SandboxMode;
use qed_llm::{Part, ToolCall};
use qed_secrets::Secrets;

use crate::judge::{Case, Level, Ruling, Terrain, judge};
use crate::tripwire::Tripwire;
use crate::{Auditor, Grants};

const MAX_QUOTED_BYTES: usize = 2000;

pub struct Guard {
    level: Level,
    terrain: Terrain,
    grants: Grants,
    auditor: Option<Auditor>,
    secrets: Secrets,
    tripwire: Tripwire,
    /// The calls now running outside the sandbox on a person's word.
    freed: Mutex<Vec<String>>,
    told_of_no_sandbox: OnceLock<()>,
}

impl Guard {
    pub fn new(level: Level, terrain: Terrain, grants: Grants, auditor: Option<Auditor>, secrets: Secrets) -> Self {
        Self {
            level,
            terrain,
            grants,
            auditor,
            secrets,
            tripwire: Tripwire::default(),
            freed: Mutex::default(),
            told_of_no_sandbox: OnceLock::new(),
        }
    }

    /// Returns whether a person said yes, as opposed to the auditor.
    async fn obtain_consent(
        &self,
        run: &Run<'_>,
        admission: &Admission<'_>,
        case: &Case,
        leaves_sandbox: bool,
    ) -> Result<bool, String> {
        let subject = self.secrets.mask(&admission.subject()).into_owned();
        // The arguments of an outside tool are seldom the same twice, so "always" is said of the tool.
        let granted = if matches!(admission.effect, Effect::Outside(_)) { &admission.call.name } else { &subject };
        if self.grants.holds(granted, &case.paths) {
            return Ok(true);
        }
        let opinion = match &self.auditor {
            Some(auditor) => auditor.consider(run, &subject, case).await,
            None => None,
        };
        if opinion.as_ref().is_some_and(|opinion| opinion.approves) {
            return Ok(false);
        }

        let diff = admission.tool.preview(&admission.call.arguments, &run.conversation.cwd);
        let approval = Approval {
            subject: subject.clone(),
            reasons: case.reasons.clone(),
            diff: diff.map(|diff| self.secrets.mask(&diff).into_owned()),
            advice: opinion.map(|opinion| opinion.advice),
            leaves_sandbox: leaves_sandbox
                && self.terrain.sandbox.is_enforced()
                && matches!(admission.effect, Effect::Run(_)),
            can_remember: self.grants.can_remember(),
            call_id: Some(admission.call.id.clone()),
        };
        let advice = approval.advice.as_ref().map(|advice| format!("\n{advice}")).unwrap_or_default();
        match run.cancel.run_until_cancelled(run.conversation.person.approve(approval)).await.flatten() {
            Some(Decision::Once) => Ok(true),
            Some(Decision::Always) => {
                if let Err(error) = self.grants.remember(granted, &case.paths) {
                    run.conversation.events.warn(format!("allowed once only: {error}")).await;
                }
                Ok(true)
            }
            Some(Decision::No { because }) if because.is_empty() => Err("Not run: the user said no.".into()),
            Some(Decision::No { because }) => Err(format!("Not run: the user said no, because: {because}")),
            None => {
                let reasons = case.reasons.join("; ");
                let subject = &subject[..subject.floor_char_boundary(MAX_QUOTED_BYTES)];
                run.stop(Stop::needs_person(format!(
                    "this needs a yes, and nobody gave one: {subject}\n({reasons}){advice}"
                )));
                Err(format!("Not run: it needs the user's approval ({reasons}), and nobody gave it."))
            }
        }
    }
}

#[async_trait]
impl Hook for Guard {
    /// A key from a flag or a command is in no file or variable where it could be found.
    async fn before_run(&self, run: &Run<'_>) -> Result<(), Stop> {
        run.llm().key().inspect(|key| self.secrets.learn("API_KEY", key));
        Ok(())
    }

    async fn before_call(&self, run: &Run<'_>, admission: &mut Admission<'_>) -> Result<(), String> {
        let sandbox = &self.terrain.sandbox;
        let is_missing = sandbox.settings().mode == SandboxMode::Auto && !sandbox.is_enforced();
        if is_missing && matches!(admission.effect, Effect::Run(_)) && self.told_of_no_sandbox.set(()).is_ok() {
            let warning = format!("the sandbox is {}, so command safety alone guards commands", sandbox.describe());
            run.conversation.events.warn(warning).await;
        }
        match judge(&admission.effect, self.level, &self.terrain).await {
            Ruling::Allow => {}
            Ruling::Refuse(reason) => return Err(reason),
            Ruling::Ask(case) => {
                let is_read_only = sandbox.mode() == SandboxMode::ReadOnly || admission.permit == Permit::ReadOnly;
                let leaves_sandbox = case.needs_out && !is_read_only;
                if self.obtain_consent(run, admission, &case, leaves_sandbox).await? && leaves_sandbox {
                    admission.permit = Permit::Free;
                    self.freed.lock().push(admission.call.id.clone());
                }
            }
        }
        let inspects = matches!(&admission.effect, Effect::Run(run) if run.analysis.only_inspects_processes);
        if inspects && admission.permit != Permit::Free && sandbox.is_enforced() {
            admission.permit = Permit::Inspect;
        }
        if admission.effect.may_write() {
            self.tripwire.arm(sandbox);
        }
        // What a person lets through should be all that their yes covers.
        if admission.permit == Permit::Free {
            self.tripwire.look_closely();
            self.tripwire.settle(run).await;
        }
        Ok(())
    }

    async fn after_call(&self, run: &Run<'_>, call: &ToolCall, output: &mut ToolOutput) {
        if self.freed.lock().extract_if(.., |id| *id == call.id).count() > 0 {
            return self.tripwire.accept();
        }
        output.content.extend(self.tripwire.settle(run).await.map(Part::text));
    }

    async fn after_run(&self, run: &Run<'_>, _: &mut Outcome) {
        self.tripwire.look_closely();
        self.tripwire.settle(run).await;
        self.tripwire.disarm();
    }
}
