use qed_testkit::{Reply, Wire, json};

use super::*;

/// Its model never finishes, and never repeats itself.
fn restless() -> World {
    let (world, mut count) = (crate::world(), 0);
    world.server.script_with(move |_| {
        count += 1;
        Reply::bash(&format!("echo {count}")).usage(1000, 1000)
    });
    world
}

fn three(budget: Value) -> Value {
    json!({"goal": "Three", "budget": budget, "tasks": [maker("a", &[]), maker("b", &[]), maker("c", &[])]})
}

#[test]
fn a_spent_budget_names_itself_and_can_be_raised() {
    let world = restless();
    let id = create(&world, three(json!({"turns": 7})));
    for _ in 0..2 {
        world
            .run(&["mission", "run", &id])
            .exits(1)
            .stderr_has("the budget `turns` is spent")
            .stdout_has("--budget turns=N");
        assert_eq!(world.server.requests().len(), 7);
    }
    world.run(&["governance", "status"]).ok().stdout_has("turns");
    world.server.script_with(|request| {
        if request.mentions("made-it") {
            Reply::text("Done.")
        } else {
            Reply::bash("touch $QED_TASK.txt; echo made-it")
        }
    });
    world
        .run(&["mission", "resume", &id, "--budget", "turns=13"])
        .ok()
        .stdout_has("verified")
        .stdout_has("turns 13 of 13");
}

#[test]
fn dollars_tokens_and_calls_are_never_overspent() {
    for (resource, cap) in [("usd", 0.2), ("tokens", 30_000.0), ("toolCalls", 5.0)] {
        let world = restless();
        world.model(json!({"cost": {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}, "maxTokens": 8000}));
        let id = create(&world, three(json!({resource: cap})));
        world.run(&["mission", "run", &id]).exits(1).stderr_has(&format!("`{resource}` is spent"));
        let spent = view(&world, "show", &id)["spent"].take();
        assert!((cap * 0.7..=cap).contains(&spent[resource].as_f64().unwrap()), "{spent}");
        assert_eq!(spent["tokens"], 2000.0 * world.server.requests().len() as f64);
    }
}

#[test]
fn an_unknown_price_under_a_dollar_cap_is_refused() {
    let world = restless();
    world.run(&["mission", "run", &create(&world, three(json!({"usd": 5})))]).exits(1).stderr_has("no known price");
    assert!(world.server.requests().is_empty());
}

#[test]
fn time_runs_out_in_the_middle_of_a_reply() {
    let world = crate::world();
    world.server.script_with(|_| Reply::text("Never").stall_after(0));
    let id = create(&world, json!({"goal": "Wait", "budget": {"minutes": 0.01}}));
    world.run(&["mission", "run", &id]).exits(1).stderr_has("`minutes` is spent");
}

#[test]
fn a_task_s_own_budget_holds_only_that_task() {
    let world = obedient();
    let mut poor = maker("poor", &[]);
    poor["budget"] = json!({"turns": 1});
    let id = create(&world, json!({"goal": "Two", "tasks": [poor, maker("rich", &[])]}));
    world.run(&["mission", "run", &id]).exits(1).stderr_has("`turns` of `poor`");
    assert_eq!(states(&world, &id), ["held", "done"]);
    world.run(&["mission", "resume", &id, "--task", "poor", "--budget", "turns=3"]).ok();
}

#[test]
fn the_operator_s_caps_bound_every_mission_and_a_project_only_tightens() {
    let world = restless();
    world.settings(json!({"governance": {"turns": 4, "fanOut": 1}}));
    world.merge_json(".pi/settings.json", json!({"governance": {"turns": 99, "toolCalls": 50}}));
    let policy =
        world.qed(&["governance", "policy", "--json", "-a"]).env("QED_GOVERNANCE_TOOL_CALLS", "9").run().ok().json();
    assert_eq!(policy["caps"], json!({"turns": 4.0, "toolCalls": 9.0, "fanOut": 1.0}));

    let id = create(&world, three(json!({"turns": 100})));
    world
        .qed(&["mission", "run", &id, "-a"])
        .env("QED_GOVERNANCE_TURNS", "2")
        .run()
        .exits(1)
        .stdout_has("operator's cap");
    assert_eq!(world.server.requests().len(), 2);
    world.run(&["mission", "resume", &id, "--budget", "turns=500"]).exits(1);
    assert_eq!(world.server.requests().len(), 4);
    assert!(world.server.requests().iter().all(|request| request.mentions("`a`")));
    world.qed(&["mission", "run", &id]).env("QED_GOVERNANCE_TURNS", "many").run().exits(2).stderr_has("not a number");
}

#[test]
fn a_stalled_task_goes_to_the_stronger_model_in_the_same_session() {
    let (world, mut count) = (crate::world(), 0);
    world.provider("big", Wire::Chat, json!([{"id": "brain"}]));
    world.settings(json!({"missions": {"stallTurns": 2, "escalateTo": "big/brain"}}));
    world.server.script_with(move |request| {
        count += 1;
        if request.model() == "brain" { obey(request) } else { Reply::bash(&format!("echo look {count}")) }
    });
    let id = create(&world, json!({"goal": "«touch a.txt»", "checks": "test -f a.txt"}));
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
    let attempts = view(&world, "attempts", &id);
    assert_eq!((&attempts[0]["ending"]["class"], &attempts[1]["model"]), (&json!("stall"), &json!("big/brain")));
    assert!(world.server.last_request().mentions("look 1"));
}

#[test]
fn an_empty_result_is_asked_for_again_alone() {
    let world = crate::world();
    world.server.script([Reply::bash("echo once >> a.txt"), Reply::new(), Reply::text("Done.")]);
    let id = create(&world, json!({"goal": "Write", "checks": "test -f a.txt"}));
    world.run(&["mission", "run", &id]).ok().stdout_has("verified").stdout_has("retries 1");
    assert_eq!(world.sh(&format!("git show qed/{id}:a.txt")), "once\n");

    world.server.script_with(|_| Reply::new());
    let id = create(&world, json!({"goal": "Say nothing"}));
    world.run(&["mission", "run", &id]).exits(4).stdout_has("no usable result");
    assert_eq!(world.server.requests().len(), 3);
}

#[test]
fn an_outage_holds_the_task_and_fails_nothing() {
    let world = crate::world();
    world.settings(json!({"retry": {"enabled": false}}));
    world.server.script_with(|_| Reply::overload());
    let id = create(&world, json!({"goal": "«touch a.txt»", "checks": "test -f a.txt"}));
    world.run(&["mission", "run", &id]).exits(1);
    assert_eq!(view(&world, "show", &id)["tasks"][0]["retries"], json!({"provider": 2}));
    world.server.script_with(obey);
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
}

#[test]
fn a_cap_given_once_as_a_flag_goes_on_holding() {
    let world = restless();
    let id = create(&world, three(json!({})));
    world.run(&["mission", "run", &id, "--set", "governance.turns=3"]).exits(1);
    world.run(&["mission", "run", &id]).exits(1);
    assert_eq!(world.server.requests().len(), 3);
    world.run(&["mission", "run", &id, "--max-cost", "1"]).exits(1);
    assert_eq!(view(&world, "show", &id)["budget"]["usd"], 1.0);
}
