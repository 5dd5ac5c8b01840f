//! Evaluations, and the routing that rests on them.

use qed_draw::units::counted;
use qed_eval::Severity;
use qed_harness::Models;
use qed_routing::{Damage, Store};

use super::exam::Exam;
use super::exam::Level::{Fail, Warn};
use crate::routing::Advisor;

pub fn eval(exam: &Exam<'_>) -> String {
    let health = qed_eval::health(&exam.config.dirs.state, qed_git::workspace(&exam.config.cwd).as_deref());
    for finding in health.findings {
        let level = if finding.severity == Severity::Failure { Fail } else { Warn };
        exam.note(level, finding.file, finding.problem, finding.fix);
    }
    format!("{} packs, {} scenarios, {}", health.packs, health.scenarios, counted(health.results, "result"))
}

pub fn routing(exam: &Exam<'_>) -> String {
    let store = Store::new(&exam.config.dirs.state);
    if !(0.0..=1.0).contains(&exam.config.settings.routing.min_success) {
        exam.blame(Fail, "routing.minSuccess", "it is a share", "give a number from 0 to 1");
    }
    match store.runs() {
        Ok((_, 0)) => {}
        Ok((_, lines)) => {
            exam.note(Warn, store.runs_file(), format!("{lines} of its lines cannot be read"), "delete those lines")
        }
        Err(error) => exam.note(Warn, store.runs_file(), error, "make it readable, or delete it"),
    }
    let promoted = store.promoted().unwrap_or_else(|Damage { file, problem, fix }| {
        exam.note(Fail, file, format!("--model auto cannot read its policy: {problem}"), fix);
        None
    });
    let Ok(models) = Models::load(&exam.config) else {
        return "not checked, since the providers cannot be read".into();
    };
    let advisor = Advisor::load(exam.flags, &exam.config, &models);
    let outcomes = advisor.outcomes.len();
    let Some((id, policy)) = promoted else {
        // With no policy, routing has already moved away from what has drifted.
        return if outcomes == 0 { "no outcomes yet, so plain rules".into() } else { counted(outcomes, "outcome") };
    };
    for fault in policy.faults(|kind| advisor.about(kind)) {
        exam.note(
            Warn,
            store.policies.file(&id),
            fault,
            "promote a new one from `qed routing policy generate`, or roll it back",
        );
    }
    format!("{}, under the policy {id}", counted(outcomes, "outcome"))
}
