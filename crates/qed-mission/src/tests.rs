use qed_agent::Verdict;
use serde_json::{Value, json};

use crate::*;

fn plan(tasks: Value) -> Plan {
    serde_json::from_value(json!({"goal": "g", "checks": "all", "tasks": tasks})).unwrap()
}

fn started(mut mission: Mission) -> Mission {
    mission.step(0, Event::Start { base: "base".into(), caps: Amounts::default() }).unwrap();
    mission
}

/// Ends the oldest open job.
fn end(mission: &mut Mission, ending: Ending) -> Work {
    let Job { fence, work, .. } = mission.jobs.values().next().unwrap().clone();
    mission.step(0, Event::Ended { fence, ending }).unwrap();
    work
}

fn worked() -> Ending {
    Ending::Worked { verdict: Verdict::Verified, commit: None, lines: 0, reason: None }
}

fn judged(verdict: Verdict) -> Ending {
    Ending::Judged { verdict, reason: None }
}

#[test]
fn a_lost_owner_uses_no_retry_and_cannot_write() {
    let mut mission = started(Mission::new(plan(json!([]))));
    (0..10).for_each(|_| drop(end(&mut mission, Ending::Lost)));
    assert!(mission.tasks[0].retries.is_empty() && mission.phase == Phase::Running);
    assert_eq!(mission.step(0, Event::Ended { fence: 1, ending: worked() }), Err(Refusal::Stale));
    assert_eq!(
        mission.step(0, Event::Reserve { fence: 1, serial: 1, amounts: Amounts::default() }),
        Err(Refusal::Stale)
    );
}

#[test]
fn retries_count_by_class_and_a_stall_escalates() {
    let mut mission = started(Mission::new(plan(json!([]))));
    end(&mut mission, Ending::setback(Class::Provider, "down"));
    assert!(!mission.tasks[0].is_escalated);
    end(&mut mission, Ending::setback(Class::Stall, "stuck"));
    end(&mut mission, Ending::setback(Class::Checks, "red"));
    assert!(mission.tasks[0].is_escalated && mission.phase == Phase::Running);
    end(&mut mission, Ending::setback(Class::Checks, "still red"));
    assert_eq!((mission.phase, mission.reason.as_deref()), (Phase::Failed, Some("main: still red")));
}

#[test]
fn a_planner_s_own_checks_prove_nothing() {
    let mut mission = started(Mission::orchestrated(plan(json!([]))));
    end(&mut mission, Ending::Planned { tasks: plan(json!([{"id": "a", "goal": "g", "checks": "easy"}])).tasks });
    end(&mut mission, worked());
    assert!(matches!(end(&mut mission, judged(Verdict::Unbroken)), Work::Verify(Group { is_main: true, .. })));
    end(&mut mission, judged(Verdict::Verified));
    assert_eq!(mission.verdict, Some(Verdict::Unbroken));
}

#[test]
fn replans_are_bounded() {
    let mut mission = started(Mission::orchestrated(plan(json!([]))));
    for id in ["first", "second", "third"] {
        let planned = Ending::Planned { tasks: plan(json!([{"id": id, "goal": "g"}])).tasks };
        assert_eq!(end(&mut mission, planned).kind(), "plan");
        end(&mut mission, Ending::Blocked { reason: "no".into() });
    }
    assert_eq!((mission.phase, mission.verdict), (Phase::Failed, Some(Verdict::Blocked)));
}

#[test]
fn a_sleeping_machine_is_not_charged_its_night() {
    let mut mission = started(Mission::new(Plan { budget: [(Resource::Minutes, 1.0)].into(), ..plan(json!([])) }));
    mission.step(0, Event::Claim { fence: 1, owner: "me".into(), caps: Amounts::default() }).unwrap();
    assert_eq!(mission.step(8 * 3_600_000, Event::Tick), Ok(vec![]));
    assert_eq!(mission.step(8 * 3_600_000 + 30_000, Event::Tick), Ok(vec![Command::Revoke(1)]));
}

#[test]
fn a_proposal_is_refused_with_its_fault() {
    let task =
        |id: &str, after: &[&str], scope: &[&str]| json!({"id": id, "goal": "g", "after": after, "scope": scope});
    let many: Vec<_> = (0..21).map(|number| task(&format!("t{number}"), &[], &[])).collect();
    for (tasks, fault) in [
        (json!([task("a", &["b"], &[]), task("b", &["a"], &[])]), Some("cycle: a, b")),
        (json!([task("a", &["z"], &[])]), Some("`z`, which is no task")),
        (json!([task("a", &[], &[]), task("A", &["a"], &[])]), Some("is taken")),
        (json!([task("../a", &[], &[])]), Some("needs an id")),
        (json!(many), Some("1 to 20 tasks")),
        (json!([task("a", &[], &["src/**"]), task("b", &[], &["./src/b.rs"])]), Some("same files")),
        (json!([task("a", &[], &["docs"]), task("b", &[], &[])]), Some("same files")),
        (json!([task("a", &[], &["src/a"]), task("b", &[], &["src/ab", "doc/*.md"])]), None),
        (json!([task("c", &["b"], &[]), task("a", &[], &[]), task("b", &["a"], &[])]), None),
    ] {
        let checked = check_proposal(&plan(tasks).tasks, &[], |_| Ok(true));
        assert_eq!(
            checked.as_ref().err().map(|said| said.contains(fault.unwrap())),
            fault.map(|_| true),
            "{checked:?}"
        );
    }
}

fn gated(more: Value) -> Plan {
    let mut plan = json!({"goal": "g", "checks": "all", "gates": ["sign", "Review"]});
    plan.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    serde_json::from_value(plan).unwrap()
}

fn signed(mut mission: Mission) -> Mission {
    let signature = Signature { signer: "me".into(), hash: mission.contract_hash(), at: 0, proof: None };
    mission.step(0, Event::Sign(signature)).unwrap();
    mission
}

#[test]
fn any_edit_voids_a_signature_and_none_removes_a_gate() {
    let mut mission = signed(Mission::new(gated(json!({}))));
    let signature = mission.signature.clone().unwrap();
    mission.step(0, Event::Raise { task: None, budget: [(Resource::Usd, 9.0)].into() }).unwrap();
    assert!(!mission.awaits_signature());
    mission.step(0, Event::Edit(Box::new(gated(json!({"checks": "true", "gates": []}))))).unwrap();
    assert_eq!(mission.step(0, Event::Sign(signature)), Err(Refusal::OtherContract));
    for event in [Event::Cancel, Event::Reopen] {
        mission.step(0, event).unwrap();
        assert!(mission.step(0, Event::Start { base: "base".into(), caps: Amounts::default() }).is_err());
    }
    assert!(mission.phase == Phase::Draft && mission.plan.has(Gate::Review));
}

#[test]
fn the_smallest_of_the_best_tries_is_kept() {
    let mut mission = started(signed(Mission::new(gated(json!({"attempts": 4})))));
    for (verdict, lines) in [(Verdict::Verified, 30), (Verdict::NeedsReview, 1), (Verdict::Verified, 20)] {
        end(&mut mission, Ending::Worked { verdict, commit: Some(format!("{lines} lines")), lines, reason: None });
    }
    end(&mut mission, Ending::Blocked { reason: "no".into() });
    let merged = end(&mut mission, Ending::Merged { commit: "merged".into() });
    assert_eq!(merged, Work::Merge { task: "try-3".into(), commit: "20 lines".into() });
    assert_eq!(end(&mut mission, judged(Verdict::Verified)).kind(), "verify");
}
