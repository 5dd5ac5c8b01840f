use qed_testkit::{Reply, json};

use super::*;

fn is_planner(request: &Request) -> bool {
    request.system().contains("Your role is planner")
}

fn planned(tasks: Value) -> Reply {
    Reply::text(format!("Here it is:\n```json\n{}\n```", json!({"tasks": tasks})))
}

fn scoped(id: &str) -> Value {
    let mut task = maker(id, &[]);
    task["scope"] = json!(format!("{id}.txt"));
    task
}

#[test]
fn the_planner_cannot_write_and_is_told_why_its_plan_is_refused() {
    let world = crate::world();
    let clashing = planned(json!([maker("a", &[]), maker("b", &[])]));
    let loosening = planned(json!([{"id": "a", "goal": "g", "unpin": "**"}]));
    world.server.script([
        Reply::bash("touch planted"),
        clashing,
        loosening,
        planned(json!([scoped("a"), scoped("b")])),
    ]);
    let preview = world.run(&["orchestrator", "preview", "Make", "two", "--check", "test -f a.txt"]).ok();
    let last = world.server.last_request();
    assert!(last.mentions("may write the same files") && last.mentions("has no `unpin`") && !world.exists("planted"));
    assert_eq!(world.run(&["mission", "list", "--json"]).json(), json!([]));

    world.server.script_with(obey);
    let id = world
        .write("~/plan.yaml", &preview.stdout)
        .run(&["mission", "create", world.path("~/plan.yaml").to_str().unwrap()])
        .ok()
        .stdout;
    world.run(&["mission", "run", id.trim()]).ok().stdout_has("verified");
}

#[test]
fn a_proposal_is_held_to_the_same_rules() {
    let world = obedient();
    let many: Vec<_> = (0..21).map(|number| scoped(&format!("t{number}"))).collect();
    for (tasks, fault) in [
        (json!([maker("a", &["b"]), maker("b", &["a"])]), "cycle"),
        (json!([{"id": "a", "goal": "g", "role": "wizard"}]), "wizard"),
        (json!([maker("a", &[]), scoped("b")]), "same files"),
        (json!(many), "1 to 20"),
    ] {
        world.run(&["orchestrator", "start", "Go", "--proposal", &tasks.to_string()]).exits(2).stderr_has(fault);
    }
    assert!(world.server.requests().is_empty());
    let proposal = json!({"tasks": [scoped("a"), scoped("b")]}).to_string();
    world.run(&["orchestrator", "start", "Go", "--proposal", &proposal]).ok().stdout_has("verified");
}

#[test]
fn a_failed_plan_is_made_again_and_only_the_user_s_checks_verify() {
    let world = crate::world();
    world.server.script_with(|request| match is_planner(request) {
        true if request.mentions("An earlier plan failed") => planned(json!([maker("b", &["a"])])),
        true => planned(json!([maker("a", &[]), {"id": "hopeless", "goal": "Give up", "after": "a"}])),
        false if request.mentions("Give up") => Reply::text("BLOCKED: it needs b"),
        false => obey(request),
    });
    let run = world.run(&["orchestrator", "start", "Make both", "--json"]).ok().json();
    assert_eq!(run["verdict"], "unchecked");
    assert_eq!(states(&world, run["id"].as_str().unwrap()), ["done", "dropped", "done"]);
    world.run(&["orchestrator", "start", "Make both", "--check", "test -f b.txt"]).ok().stdout_has("verified");
}

fn crew(world: &World, builds: &'static [&'static str], verdict: &'static str) {
    let mut builds = builds.iter();
    world.server.script_with(move |request| {
        let (system, is_answered) = (request.system(), request.ends_with_result());
        match () {
            () if is_planner(request) => planned(json!([{"goal": "the-plan"}])),
            () if system.contains("cavecrew-investigator") => Reply::text(r#"{"summary": "a-finding"}"#),
            () if system.contains("cavecrew-reviewer") => {
                Reply::text(json!({"verdict": verdict, "summary": "too clever"}).to_string())
            }
            () if is_answered => Reply::text("Built."),
            () => {
                assert!(request.mentions("a-finding") && request.mentions("the-plan"));
                Reply::bash(builds.next().unwrap())
            }
        }
    });
}

#[test]
fn the_cavecrew_s_builder_is_rolled_back_past_two_files() {
    let world = crate::world();
    world.run(&["cavecrew", "validate"]).ok().stdout_has("cavecrew-builder");
    crew(&world, &["touch a.txt b.txt c.txt", "test ! -f c.txt && touch a.txt d.txt"], "approve");
    let run = world.run(&["cavecrew", "run", "Add a", "--check", "test -f a.txt", "--json"]).ok().json();
    assert_eq!(run["verdict"], "verified");
    assert_eq!(world.sh(&format!("git diff --name-only HEAD {}", run["branch"].as_str().unwrap())), "a.txt\nd.txt\n");
}

#[test]
fn a_reviewer_s_rejection_needs_a_person() {
    let world = crate::world();
    crew(&world, &["touch a.txt"], "reject");
    world
        .run(&["cavecrew", "run", "Add a", "--check", "test -f a.txt"])
        .exits(4)
        .stdout_has("needs_review")
        .stdout_has("too clever");
}
