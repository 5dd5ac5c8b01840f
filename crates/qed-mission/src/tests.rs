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
    Ending::Worked { verdict: Verdict::Verified, commit: None, reason: None }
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
