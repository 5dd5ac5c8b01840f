//! The two places where a person decides: signing the contract, and reviewing the result.

use qed_agent::Verdict;
use serde::{Deserialize, Serialize};

use crate::mission::Ruling;
use crate::{Amounts, Class, Command, Gate, Group, Mission, Mode, Phase, Plan, Setback, TaskState, Work};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub signer: String,
    /// Of the contract.
    pub hash: String,
    pub at: u64,
    /// A git commit that names the hash and is signed with the signer's key, if there is one.
    pub proof: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// The commit that was graded.
    pub graded: Option<String>,
    /// What the grader holds against it.
    pub objection: Option<String>,
    /// What only the grader could judge, and did not. More work would not settle it.
    pub doubt: Option<String>,
    /// The commit up to which a person has taken the work into the checkout.
    pub accepted: Option<String>,
    pub closed: Option<Closing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closing {
    Accepted,
    Discarded,
    Abandoned,
}

impl Mission {
    /// Covers all that was written but the budget, which a person can raise without signing again.
    pub fn contract_hash(&self) -> String {
        let terms = self.contract.as_deref().map(|plan| Plan { budget: Amounts::default(), ..plan.clone() });
        hex::encode(ring::digest::digest(&ring::digest::SHA256, serde_json::json!(terms).to_string().as_bytes()))
    }

    pub fn awaits_signature(&self) -> bool {
        self.plan.has(Gate::Sign) && self.signature.as_ref().is_none_or(|it| it.hash != self.contract_hash())
    }

    /// The commit that the work which awaits review starts from.
    pub fn reviewed(&self) -> &str {
        self.review.accepted.as_ref().unwrap_or(&self.base)
    }

    /// What is done and unchanged stays done, and nothing that was spent is forgotten.
    pub(crate) fn edit(&mut self, mut plan: Plan) {
        // Otherwise an edit would be a way around a gate.
        let dropped = [Gate::Sign, Gate::Review].into_iter().filter(|gate| self.plan.has(*gate) && !plan.has(*gate));
        plan.gates.extend(dropped.collect::<Vec<_>>());
        let Self { plan, contract, phase, mut tasks, .. } = Self::new(plan);
        for node in &mut tasks {
            match self.task(&node.task.id) {
                Some(old) if matches!(old.state, TaskState::Done | TaskState::Dropped) && old.task == node.task => {
                    node.clone_from(old)
                }
                Some(old) if !self.base.is_empty() => {
                    node.spent.clone_from(&old.spent);
                    node.setback = Some(Setback { class: Class::Replan, reason: "the contract has changed".into() });
                }
                _ => {}
            }
        }
        let review = Review { accepted: self.review.accepted.take(), ..Review::default() };
        let Self { caps, spent, base, head, last_fence, clock, .. } = std::mem::take(self);
        *self = Self {
            plan,
            contract,
            phase,
            tasks,
            review,
            caps,
            spent,
            base,
            head,
            last_fence,
            clock,
            ..Self::default()
        };
    }

    /// Whether a phase is merged that a person has to see before the next begins.
    pub(crate) fn is_between_phases(&self) -> bool {
        let is_unbegun = |at: usize| self.tasks[at].state == TaskState::Waiting && !self.tasks[at].is_main;
        self.plan.mode == Some(Mode::Manual) && self.head != self.reviewed() && (0..self.tasks.len()).any(is_unbegun)
    }

    /// The checks have passed, with this verdict.
    pub(crate) fn deliver(&mut self, verdict: Verdict, reason: Option<String>, commands: &mut Vec<Command>) {
        if !self.plan.has(Gate::Review) {
            return self.finish(Phase::Done, verdict, reason);
        }
        if self.review.graded.as_ref() != Some(&self.head) {
            return self.offer(Work::Grade, Vec::new(), commands);
        }
        let objection = self.review.objection.clone();
        if objection.is_some() && self.take_retry(Class::Repair) {
            let group = Group { checks: self.plan.checks.clone(), is_main: true, is_proposed: false };
            self.add_repair(Ruling { group, needs: Vec::new(), verdict, reason: objection });
            return self.advance(commands);
        }
        if self.hold.is_none() {
            let objection = objection.or(self.review.doubt.clone());
            self.verdict = Some(if objection.is_some() { Verdict::NeedsReview } else { verdict });
            self.reason = reason.or(objection);
            self.offer(Work::Stage, Vec::new(), commands);
        }
    }

    pub(crate) fn close(&mut self, closing: Closing) {
        if closing == Closing::Accepted {
            self.review.accepted = Some(self.head.clone());
        }
        self.phase = match closing {
            Closing::Accepted if self.verdict.is_none() => return self.phase = Phase::Ready,
            Closing::Accepted => Phase::Done,
            Closing::Discarded | Closing::Abandoned => Phase::Cancelled,
        };
        self.review.closed = Some(closing);
    }
}
