//! Routing through the binary: what it chooses, and that the server sees just that.

use qed_testkit::{Reply, Request, Value, Wire, World, json};

use crate::missions::create;

const CHECK: &str = "test -f done.txt";

/// `dear` is the default, and costs ten times what the others do. All but `weak` do the work.
fn market() -> World {
    let world = crate::world();
    let model =
        |id, price| json!({"id": id, "cost": {"input": price, "output": price, "cacheRead": 0, "cacheWrite": 0}});
    world.provider("shop", Wire::Chat, json!([model("dear", 10.0), model("cheap", 1.0), model("weak", 1.0)]));
    world.settings(json!({"defaultProvider": "shop", "defaultModel": "dear"}));
    world.server.script_with(|request| work(request).usage(1000, 100));
    world
}

fn work(request: &Request) -> Reply {
    let system = request.system();
    match request.ends_with_result() {
        _ if system.contains("Your role is planner") => {
            Reply::text(json!({"tasks": [{"id": "a", "goal": "Make it"}]}).to_string())
        }
        _ if system.contains("cavecrew-investigator") => Reply::text(r#"{"summary": "found"}"#),
        _ if system.contains("cavecrew-reviewer") => Reply::text(r#"{"verdict": "approve", "summary": "fine"}"#),
        _ if request.model() == "weak" => Reply::text("Done."),
        true => Reply::text("Done."),
        false => Reply::bash("touch done.txt"),
    }
}

/// Adds `count` outcomes of a fix, as routed runs would leave them. `fields` replace those of a verified one.
pub fn record(world: &World, model: &str, count: usize, fields: Value) {
    let file = "~/.qed/routing/runs.jsonl";
    let mut lines = if world.exists(file) { world.read(file) } else { String::new() };
    for _ in 0..count {
        let strategy = json!({"model": model, "topology": "agent", "retrieval": false});
        let mut outcome = json!({"at": lines.len(), "source": "run", "kind": "fix", "strategy": strategy, "verified": true, "cost": 0.1, "turns": 4});
        for (key, value) in fields.as_object().unwrap() {
            *outcome.pointer_mut(key).unwrap() = value.clone();
        }
        lines += &format!("{outcome}\r\n");
    }
    world.write(file, lines).sh("chmod 700 ~/.qed");
}

fn routing(world: &World, words: &[&str]) -> Value {
    world.run(&[&["routing", "--json"], words].concat()).ok().json()
}

fn decide(world: &World) -> Value {
    routing(world, &["decide", "--task", "Fix the paging"])
}

/// The models that the server saw meanwhile.
fn seen(world: &World, work: impl FnOnce()) -> Vec<String> {
    let before = world.server.requests().len();
    work();
    let mut models: Vec<_> = world.server.requests()[before..].iter().map(|it| it.model().to_owned()).collect();
    models.dedup();
    models
}

pub fn promote(world: &World) -> String {
    let id = routing(world, &["policy", "generate"])["id"].as_str().unwrap().to_owned();
    let terminal = world.terminal(&["qed", "routing", "policy", "promote", &id]);
    terminal.expect("[y/n]").enter("y").expect("is in force");
    terminal.wait().ok();
    id
}

#[test]
fn with_no_data_it_says_so_and_uses_plain_rules() {
    let world = market();
    world.run(&["routing", "status"]).ok().stdout_has("no outcomes yet");
    world.run(&["routing", "policy", "generate"]).exits(1).stderr_has("no strategy has the outcomes");
    world.run(&["routing", "explain"]).exits(2).stderr_has("no decision yet");
    for (task, topology, retrieval) in [
        ("Fix the paging in src/page.rs", "agent", false),
        ("Where is paging done?", "agent", true),
        ("Fix the password check", "cavecrew", false),
        ("Rename the logger everywhere", "orchestrator", true),
    ] {
        let decision = routing(&world, &["decide", "--task", task]);
        let chosen = ["model", "topology", "retrieval", "basis"].map(|key| decision[key].clone());
        assert_eq!(json!(chosen), json!(["shop/dear", topology, retrieval, "rules"]));
        assert!(decision["reason"].as_str().unwrap().contains("no data"));
        assert_eq!(routing(&world, &["decide", "--task", task]), decision);
    }
    assert!(world.server.requests().is_empty() && world.server.other_requests().is_empty());
    world.sh("rm ~/.pi/agent/*.json");
    assert_eq!(routing(&world, &["status"])["offered"], json!([]));
    world.run(&["routing", "decide", "--task", "Fix it"]).exits(1).stderr_has("no model is set up");
}

#[test]
fn the_missions_in_the_journal_decide_which_model_the_server_sees() {
    let world = market();
    let earlier = decide(&world)["id"].as_str().unwrap().to_owned();
    let task = |model, number| json!({"id": format!("{model}{number}"), "goal": "Fix it", "checks": CHECK, "model": model, "optional": true});
    for model in ["dear", "cheap", "weak"] {
        let tasks: Vec<_> = (0..3).map(|number| task(model, number)).collect();
        let id = create(&world, json!({"goal": "Fix all", "retries": {"checks": 0}, "tasks": tasks}));
        world.run(&["mission", "run", &id]);
    }
    let ranked = routing(&world, &["compare"]);
    let row =
        |at: usize| json!([ranked[at]["strategy"]["model"], ranked[at]["sources"]["mission"], ranked[at]["rate"]]);
    assert_eq!(
        json!([row(0), row(1), row(2)]),
        json!([["shop/cheap", 3, 1.0], ["shop/dear", 3, 1.0], ["shop/weak", 3, 0.0]])
    );
    assert!((ranked[0]["costPerVerified"].as_f64().unwrap() - 0.0022).abs() < 1e-9);

    assert_eq!(seen(&world, || drop(world.run(&["--model", "auto", "-p", "Fix the paging"]).ok())), ["cheap"]);
    assert_eq!(routing(&world, &["explain"])["evidence"][2]["objection"], "never verified");
    let replayed = routing(&world, &["replay", &earlier[..6]]);
    assert_eq!(
        json!([replayed["same"], replayed["then"]["model"], replayed["now"]["model"]]),
        json!([true, "shop/dear", "shop/cheap"])
    );
    world
        .run(&["routing", "compare", &earlier, decide(&world)["id"].as_str().unwrap()])
        .ok()
        .stdout_has("shop/dear")
        .stdout_has("shop/cheap");
}

#[test]
fn live_evaluations_count_too() {
    let world = market();
    let scenario = json!({"goal": "Fix it", "files": {"a.txt": "a"}, "checks": [CHECK]});
    world.write(".qed/evals/own/one.json", scenario.to_string());
    let flags = ["--mode", "live", "--live", "--model", "shop/cheap", "--max-cost", "5", "--repeat", "3"];
    world.qed(&[&["eval", "run", "own"], &flags[..]].concat()).env("QED_EVAL_LIVE", "1").run().ok();
    assert_eq!(routing(&world, &["status"])["outcomes"]["evaluation"], 3);
    assert_eq!(decide(&world)["model"], "shop/cheap");
}

#[test]
fn checked_runs_teach_it_which_of_the_listed_models_is_best() {
    let world = market();
    let run = |flags: &[&str]| {
        world.sh("rm -f done.txt");
        seen(&world, || drop(world.run(&[&["-m", "auto", "--models", "shop/*", "-p", "Fix it"], flags].concat())))
            .concat()
    };
    record(&world, "shop/dear", 2, json!({"/cost": 0.022}));
    record(&world, "shop/weak", 15, json!({"/cost": 0.004, "/verified": false}));
    assert_eq!(run(&["--check", CHECK, "--set", "routing.trials=false"]), "dear");
    assert_eq!(run(&[]), "dear", "with no check, a trial would teach nothing");
    assert_eq!([(); 3].map(|()| run(&["--check", CHECK])), ["cheap"; 3]);
    assert_eq!(run(&[]), "cheap");
    assert_eq!(routing(&world, &["status"])["outcomes"]["run"], 21);
}

#[test]
fn a_spent_quota_or_a_cap_that_lets_nothing_be_sent_is_no_outcome() {
    let world = market();
    let line = ["-m", "auto", "-p", "Fix it", "--check", CHECK];
    world.run(&[&line[..], &["--max-cost", "0.000001"]].concat()).exits(1).stderr_has("cost limit");
    let spent = json!({"error": {"type": "usage_limit_reached", "message": "The usage limit has been reached"}});
    world.server.script_with(move |_| Reply::json(spent.clone()).status(429));
    world.run(&line).exits(1).stderr_has("usage limit");
    world.run(&["routing", "status"]).ok().stdout_has("no outcomes yet");
}

#[test]
fn a_conversation_keeps_to_its_route_s_model_tools_and_budget() {
    let world = market();
    record(&world, "shop/cheap", 5, json!({"/strategy/retrieval": true}));
    let has_search = || world.server.last_request().tool_names().contains(&"workspace_search");
    world
        .run(&["-m", "auto", "--verbose", "-p", "Fix it"])
        .ok()
        .stderr_has("shop/cheap as agent with search, within 60 turns");
    let first = world.server.last_request();
    assert!(has_search());
    record(&world, "shop/weak", 5, json!({"/cost": 0.01}));
    assert_eq!(seen(&world, || drop(world.run(&["-m", "auto", "-c", "-p", "And the next"]).ok())), ["cheap"]);
    assert!(world.server.last_request().extends(&first));
    world.run(&["-m", "auto", "--models", "cheap", "-xt", "workspace_search", "-p", "Fix it"]).ok();
    assert!(!has_search());

    let mut turn = 0;
    world.server.script_with(move |_| {
        turn += 1;
        Reply::tool("read", json!({"path": format!("missing-{turn}")}))
    });
    let run = world.run(&["-m", "auto", "--output-format", "json", "-p", "Fix it"]).exits(1).json();
    assert_eq!(json!([run["status"], run["turns"]]), json!(["limit", 60]));
    let run =
        world.run(&["-m", "auto", "--max-turns", "63", "--output-format", "json", "-p", "Fix it"]).exits(1).json();
    assert_eq!(run["turns"], 63);
    assert_eq!(
        routing(&world, &["status"])["outcomes"]["run"],
        10,
        "work with no checks can only count against a model"
    );
}

#[test]
fn the_chosen_model_thinks_as_usual_though_the_default_cannot() {
    let world = market();
    world.provider("lab", Wire::Chat, json!([{"id": "deep", "reasoning": true}]));
    record(&world, "lab/deep", 5, json!({}));
    for (flags, level) in [(&[][..], "medium"), (&["--thinking", "high"], "high")] {
        world.run(&[flags, &["-m", "auto", "-p", "Fix it"]].concat()).ok();
        let entries = world.entries_of(world.session_files().pop().unwrap());
        assert_eq!(entries.iter().rev().find_map(|entry| entry["thinkingLevel"].as_str()), Some(level));
        assert_eq!(world.server.last_request().model(), "deep");
    }
}

#[test]
fn auto_is_a_provider_s_own_model_where_one_is_named_and_takes_no_key() {
    let world = market();
    assert_eq!(seen(&world, || drop(world.run(&["--provider", "shop", "-m", "auto", "-p", "go"]).ok())), ["auto"]);
    world.run(&["-m", "auto", "--api-key", "k", "-p", "go"]).exits(2).stderr_has("--api-key is for one provider");
    world.run(&["-m", "auto", "--models", "nothing*", "-p", "go"]).exits(2).stderr_has("model matches");
    world.run(&["-m", "auto", "--incognito", "--check", "test -f other.txt", "-p", "go"]).exits(4);
    assert!(!world.exists("~/.qed/routing"));
}

#[test]
fn the_planner_follows_the_topology_model_retrieval_and_budget() {
    for (topology, tasks) in [
        ("agent", vec!["main"]),
        ("orchestrator", vec!["a"]),
        ("cavecrew", vec!["code", "users", "plan", "build", "review"]),
    ] {
        let world = market();
        record(&world, "shop/dear", 5, json!({"/cost": 5.0}));
        record(
            &world,
            "shop/cheap",
            5,
            json!({"/strategy/topology": topology, "/strategy/retrieval": true, "/turns": 21}),
        );
        let run =
            |verb| world.run(&["orchestrator", verb, "Fix it", "-m", "auto", "--check", CHECK, "--json"]).ok().json();
        let preview = run("preview");
        assert!(preview["budget"]["turns"] == 63.0 && preview.to_string().contains("shop/cheap"), "{preview}");
        let mut mission = Value::Null;
        assert_eq!(seen(&world, || mission = run("start")), ["cheap"]);
        let ids = mission["tasks"].as_array().unwrap().iter().map(|task| task["id"].as_str().unwrap());
        assert_eq!((Vec::from_iter(ids), &mission["verdict"]), (tasks, &json!("verified")));
        assert_eq!(mission["budget"]["turns"], 63.0, "{mission}");
        assert!(world.server.requests().iter().any(|request| request.tool_names().contains(&"workspace_search")));
        assert_eq!(routing(&world, &["compare"])[0]["sources"], json!({"mission": 1, "run": 5}));
    }
}

#[test]
fn each_task_of_a_mission_file_is_routed_by_its_own_kind() {
    let world = market();
    for (model, kind, cost) in
        [("cheap", "fix", 0.1), ("cheap", "docs", 2.0), ("dear", "fix", 2.0), ("dear", "docs", 0.1)]
    {
        record(&world, &format!("shop/{model}"), 10, json!({"/kind": kind, "/cost": cost}));
    }
    let tasks = json!([{"id": "a", "goal": "Fix it"}, {"id": "b", "goal": "Document it", "after": "a"}]);
    let id = create(&world, json!({"goal": "Both", "tasks": tasks}));
    assert_eq!(seen(&world, || drop(world.run(&["mission", "run", &id, "-m", "auto"]).ok())), ["cheap", "dear"]);
}

#[test]
fn only_a_person_promotes_a_policy_and_it_holds_through_a_drift_until_it_is_rolled_back() {
    let world = market();
    record(&world, "shop/dear", 20, json!({"/cost": 0.5}));
    record(&world, "shop/cheap", 30, json!({}));
    world.run(&["routing", "drift", "status"]).ok().stdout_has("No drift");
    let draft = routing(&world, &["policy", "generate"])["id"].as_str().unwrap().to_owned();
    world.run(&["routing", "policy", "promote", &draft]).exits(3).stderr_has("only a person");
    let on_a_terminal = world.qed(&["routing", "policy", "promote", &draft]).env("AI_AGENT", "qed").terminal(24, 80);
    on_a_terminal.wait().exits(3);
    let command = format!("qed routing policy promote {draft}");
    world.server.script_with(
        move |request| if request.calls().is_empty() { Reply::bash(&command) } else { Reply::text("No.") },
    );
    world.run(&["--sandbox", "off", "--command-safety", "none", "-p", "Promote it"]).ok();
    assert!(world.server.last_request().mentions("only a person"));
    assert_eq!(routing(&world, &["policy", "list"])[0]["state"], "draft");

    assert_eq!(promote(&world), draft);
    record(&world, "shop/cheap", 15, json!({"/verified": false}));
    world.run(&["routing", "drift", "status"]).exits(1).stdout_has("success went from 100% to 0%");
    world.run(&["routing", "policy", "validate"]).exits(1).stdout_has("shop/cheap");
    assert_eq!(seen(&world, || drop(world.run(&["-m", "auto", "-p", "Fix it"]))), ["cheap"]);
    assert!(routing(&world, &["explain"])["reason"].as_str().unwrap().contains("it has drifted"));

    world.write(format!("~/.qed/routing/policies/{draft}.json"), r#"{"routes": {}}"#);
    world.run(&["-m", "auto", "-p", "Fix it"]).exits(1).stderr_has("has been changed").stderr_has("policy rollback");
    world.run(&["routing", "policy", "rollback"]).exits(3);
    world
        .terminal(&["qed", "routing", "policy", "rollback"])
        .expect("[y/n]")
        .enter("y")
        .expect("No policy is in force");
    assert_eq!(decide(&world)["model"], "shop/dear");
}

#[test]
fn the_screen_shows_the_chosen_model_and_a_person_s_pick_outranks_it() {
    let world = market();
    record(&world, "shop/cheap", 5, json!({}));
    let screen = world.terminal(&["qed", "-m", "auto"]);
    screen.expect("dear").enter("Fix it").expect("Route ").expect("Done.");
    qed_testkit::eventually("the footer to change", || !screen.screen().contains("dear"));
    assert_eq!(world.server.last_request().model(), "cheap");

    let (screen, before) = (world.terminal(&["qed", "-m", "auto"]), world.server.requests().len());
    screen.expect("dear").enter("/model shop/weak");
    qed_testkit::eventually("the footer to change", || !screen.screen().contains("dear"));
    screen.enter("Fix it").expect("Done.");
    assert_eq!(world.server.requests()[before].model(), "weak");
}
