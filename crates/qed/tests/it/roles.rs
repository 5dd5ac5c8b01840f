//! Roles: their files, what they hold an agent to, and `qed agents` and `qed skills`.

use qed_testkit::{Reply, Value, Wire, World, json};

use crate::subagents::{assert_has, cast, child, requests_of, results_of, spawn};
use crate::world;

const TESTER: &str = "---\nextends: worker\ndescription: Writes tests\naliases: qa\ntools: read, write\nmaxTurns: 5\n---\nTest the edges.\n";

fn define(world: &World, name: &str, front_matter: &str) {
    world.write(format!("~/.pi/agent/agents/{name}.md"), format!("---\n{front_matter}\n---\n"));
}

fn agents(world: &World, words: &[&str]) -> Value {
    world.run(&[&["agents"], words, &["--json"]].concat()).ok().json()
}

/// Returns what the parent is told of the child `kid`.
fn play(world: &World, role: &str, replies: Vec<Reply>) -> String {
    cast(world, [("go", vec![spawn([child("kid", json!({"role": role}))])]), ("kid", replies)]);
    world.run(&["-p", "go"]).ok();
    results_of(world, "go").remove(0)
}

#[test]
fn the_built_in_roles_are_listed_and_found_by_any_name() {
    let world = world();
    let listed = agents(&world, &["list"]);
    let writers = listed.as_array().unwrap().iter().filter(|role| role["readOnly"] == false).map(|role| &role["name"]);
    assert_eq!(
        (listed.as_array().unwrap().len(), json!(Vec::from_iter(writers))),
        (10, json!(["worker", "cavecrew-builder"]))
    );
    assert_eq!(agents(&world, &["inspect", "Cavecrew_Builder"])["maxFiles"], 2);
    assert_eq!(agents(&world, &["aliases"])["explore"], "scout");
    let resolved = agents(&world, &["resolve", "EXPLORE", "--sandbox", "off", "--tools", "+grep"]);
    assert_eq!((&resolved["name"], &resolved["tools"]), (&json!("scout"), &json!(["read", "bash", "grep"])));
    assert!(resolved["sandbox"].as_str().unwrap().starts_with("read-only"));
    world.run(&["agents", "inspect", "reveiwer"]).exits(2).stderr_has("did you mean `reviewer`?");
    world.run(&["agents", "validate"]).ok().prints("Valid roles: 10\n");
}

#[test]
fn a_users_role_is_read_as_people_save_it() {
    let world = world();
    let shouted = TESTER.replace("extends: worker", "Extends: Worker").replace("maxTurns: 5", "max_turns: '5'");
    for text in [
        TESTER.to_owned(),
        format!("\u{feff}{}", TESTER.replace('\n', "\r\n")),
        shouted.replace("read, write", "[Read, Write]"),
    ] {
        world.write("~/.pi/agent/agents/Tester.md", text);
        let role = agents(&world, &["inspect", "qa"]);
        assert_eq!((&role["name"], &role["tools"]), (&json!("tester"), &json!(["read", "write"])));
        assert_eq!(role["limits"], json!({"turns": 5, "toolCalls": 400, "seconds": 1800}));
    }
    play(&world, "tester", vec![]);
    let request = &requests_of(&world, "kid")[0];
    assert_eq!(request.tool_names(), ["read", "write"]);
    assert_has(&request.system(), &["Do the one task", "Test the edges."]);
}

#[test]
fn a_role_that_widens_or_misspells_is_an_error_for_that_role_alone() {
    let world = world();
    for (front_matter, fault) in [
        ("extends: scout\nreadOnly: false", "which is read-only"),
        ("extends: scout\ntools: [read, write]", "has no tool `write`"),
        ("extends: scout\ntools: ['*']", "has no tool `*`"),
        ("extends: worker\ntools: [raed]", "did you mean `read`?"),
        ("extends: scout\nmaxTurns: 9", "`maxTurns` of 8"),
        ("extends: builder\nmaxFiles: 3", "`maxFiles` of 2"),
        ("extends: scout\nmaxSeconds: 0", "at least 1"),
        ("extends: reviewer\nobjectsIf: {verdict: never}", "has a `result` already"),
        ("extends: scout\nresult: {type: object, minProperties: 1}", "cannot be checked"),
        ("extends: scuot", "did you mean `scout`?"),
        ("extends: scout\nmaxTurn: 2", "did you mean `maxTurns`?"),
        ("extends: scout\nmodel: gpt-5", "`gpt-5` is none"),
        ("extends: scout\naliases: [worker]", "belongs to `worker`"),
        ("extends: scout\ntools: [read", "bad frontmatter"),
    ] {
        define(&world, "mine", front_matter);
        world.run(&["agents", "validate"]).exits(1).stdout_has("mine.md").stdout_has(fault);
        world.run(&["agents", "inspect", "mine"]).exits(2).stderr_has(fault);
    }
    assert_eq!(agents(&world, &["inspect", "scout"])["limits"]["turns"], 8);
    define(&world, "worker", "extends: worker\ntools: [raed]");
    world.run(&["agents", "inspect", "worker"]).exits(2).stderr_has("worker.md");
}

#[test]
fn other_programs_files_change_nothing_and_a_project_needs_trust() {
    let world = world();
    define(&world, "planner", "name: planner\ntools: read, grep, write\nmodel: some-model");
    define(&world, "notes", "description: not: yaml");
    assert_eq!(agents(&world, &["validate"])["findings"][1]["level"], "skipped");
    assert_eq!(agents(&world, &["inspect", "planner"])["path"], Value::Null);

    define(&world, "worker", "extends: worker\nmaxTurns: 4");
    world.write(".pi/agents/own.md", "---\nextends: worker\n---\n");
    world.run(&["agents", "inspect", "own"]).exits(2).stderr_has("left out");
    assert_eq!(agents(&world, &["inspect", "own", "-a"])["limits"]["turns"], 4);
}

#[test]
fn a_class_picks_the_model() {
    let world = world();
    world
        .provider("cheap", Wire::Chat, json!([{"id": "small"}]))
        .settings(json!({"modelClasses": {"Fast": "cheap/small"}}));
    play(&world, "scout", vec![]);
    assert_eq!([requests_of(&world, "kid")[0].model(), requests_of(&world, "go")[1].model()], ["small", "m"]);
    play(&world, "worker", vec![]);
    assert_eq!(requests_of(&world, "kid")[0].model(), "m");
    assert_eq!(agents(&world, &["models"])[0]["model"], "cheap/small");

    world.settings(json!({"modelClasses": {"Fast": "nowhere-model"}}));
    world.run(&["agents", "validate"]).exits(1).stdout_has("modelClasses.Fast");
    assert_has(&play(&world, "scout", vec![]), &["kid: failed", "nowhere-model"]);
}

#[test]
fn a_read_only_role_changes_nothing_even_with_the_sandbox_off() {
    let world = world();
    world.settings(json!({"sandbox": "off", "commandSafety": "none"}));
    let replies =
        vec![Reply::bash("touch made; cat README.md"), Reply::tool("write", json!({"path": "made", "content": ""}))];
    play(&world, "scout", replies);
    assert!(!world.exists("made") && results_of(&world, "kid")[0].contains("A project for tests."));
}

#[test]
fn a_role_without_the_shell_gets_the_search_tools_and_a_builder_two_files() {
    let world = world();
    define(&world, "quiet", "extends: scout\ntools: [read, grep, ls]");
    world.settings(json!({"disabledTools": ["ls"]}));
    assert_eq!(agents(&world, &["resolve", "quiet"])["tools"], json!(["read", "grep"]));

    let writes = ["a", "b", "c", "a"].map(|path| Reply::tool("write", json!({"path": path, "content": "x"})));
    play(&world, "builder", writes.into());
    assert_has(&results_of(&world, "kid")[2], &["may change only 2 files"]);
    assert!(world.exists("b") && !world.exists("c") && !results_of(&world, "kid")[3].contains("Not run"));
}

#[test]
fn a_role_is_warned_once_and_then_stopped_at_the_limit_that_it_reaches() {
    let world = world();
    let busy = || (0..9).map(|n| Reply::bash(&format!("echo {n}"))).collect();
    let warnings =
        || Vec::from_iter(requests_of(&world, "kid").iter().map(|it| it.user_text().matches("role's limit").count()));
    define(&world, "brief", "extends: scout\nmaxTurns: 3");
    assert_has(&play(&world, "brief", busy()), &["the brief role's limit of 3 turns"]);
    assert_eq!(warnings(), [0, 0, 1]);
    define(&world, "brief", "extends: scout\nmaxToolCalls: 1");
    assert_has(&play(&world, "brief", busy()), &["limit of 1 tool calls"]);
    assert_eq!(warnings(), [0, 1]);
    define(&world, "brief", "extends: scout\nmaxSeconds: 1");
    assert_has(&play(&world, "brief", vec![Reply::bash("sleep 1")]), &["limit of 1 seconds"]);
}

#[test]
fn only_the_users_own_settings_raise_a_roles_limits() {
    let world = world();
    let turns = |role| agents(&world, &["inspect", role, "-a"])["limits"]["turns"].as_u64().unwrap();
    world.write(".pi/settings.json", r#"{"roleLimits": {"scout": {"maxTurns": 99}}}"#);
    world.write(".pi/agents/own.md", "---\nextends: scout\n---\n");
    assert_eq!(["scout", "own"].map(turns), [8, 8]);

    world.run(&["/set", "roleLimits.Explore.maxTurns", "12"]).ok();
    define(&world, "brief", "extends: scout\nmaxTurns: 10");
    assert_eq!(["scout", "own", "brief", "librarian"].map(turns), [12, 12, 10, 8]);
    assert_has(&play(&world, "scout", (0..11).map(|n| Reply::bash(&format!("echo {n}"))).collect()), &["kid: done"]);
    world.run(&["/set", "roleLimits.brief.maxTurns", "20"]).ok();
    assert_eq!(turns("brief"), 20);

    world.run(&["/set", "roleLimits.scout.maxSeconds", "0"]).exits(2);
    world.run(&["/set", "roleLimits.wroker.maxTurns", "5"]).ok();
    world.run(&["agents", "validate"]).ok().stdout_has("did you mean `worker`?");
}

#[test]
fn a_wait_for_a_person_takes_none_of_a_roles_time() {
    let world = world();
    world.write("~/notes/keep.txt", "mine").settings(json!({"roleLimits": {"worker": {"maxSeconds": 3}}}));
    let parent = vec![spawn([child("kid", json!({"role": "worker"}))])];
    cast(&world, [("go", parent), ("kid", vec![Reply::bash("rm ~/notes/keep.txt")])]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    terminal.expect("y once");
    world.sh("sleep 3");
    terminal.enter("y");
    terminal.wait().ok();
    assert_has(&results_of(&world, "go")[0], &["kid: done"]);
}

#[test]
fn a_childs_role_is_told_the_time_that_it_really_has() {
    let world = world();
    play(&world, "worker", vec![]);
    assert_has(&requests_of(&world, "kid")[0].system(), &["100 replies, 400 tool calls and 600 seconds"]);
}

#[test]
fn a_bad_result_is_asked_for_again_twice_with_tools_refused() {
    let world = world();
    let good = || Reply::text("Here:\n```json\n{\"verdict\": \"approve\"}\n```");
    assert_has(&play(&world, "reviewer", vec![Reply::text("Fine!"), Reply::bash("echo ran"), good()]), &["kid: done"]);
    assert!(requests_of(&world, "kid")[1].mentions("it holds no JSON object"));
    assert_has(&results_of(&world, "kid")[0], &["only your result is wanted"]);

    let bad = || Reply::text(r#"{"verdict": "perhaps"}"#);
    assert_has(
        &play(&world, "reviewer", vec![bad(), bad(), bad(), good()]),
        &["no usable result in 3 tries", "`verdict`"],
    );
    assert_has(&play(&world, "scout", vec![Reply::text(" "), Reply::text("Here it is.")]), &["kid: done\nHere it is."]);
}

const SKILL: &str = "~/.pi/agent/skills/survey/SKILL.md";

#[test]
fn a_skill_is_valid_only_if_it_loads_and_its_roles_and_files_exist() {
    let world = world();
    let body =
        "Ask the `explore` subagent, and see [the guide](docs/my%20guide.md#top) or [this](https://example.com).";
    world.write(SKILL, format!("---\ndescription: Surveys\nroles: [reviewer, tester]\n---\n{body}\n"));
    world.write("~/.pi/agent/skills/mute/SKILL.md", "No front matter.");
    let run = world.run(&["skills", "validate"]).exits(1);
    run.stdout_has("no role `tester`").stdout_has("docs/my guide.md, which is missing").stdout_has("mute/SKILL.md");

    world.write("~/.pi/agent/agents/tester.md", TESTER).write("~/.pi/agent/skills/survey/docs/my guide.md", "");
    assert_eq!(world.run(&["skills", "validate", "survey", "--json"]).ok().json()["valid"], true);
    let needed = world.run(&["skills", "dependencies", "--json"]).ok().json();
    let names: Vec<_> = needed[0]["dependencies"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["reviewer", "scout", "tester", "docs/my guide.md"]);
    world.run(&["skills", "dependencies", "survy"]).exits(2).stderr_has("did you mean `survey`?");
}

#[test]
fn migration_previews_and_then_changes_only_what_it_listed() {
    let world = world();
    let before = "\u{feff}---\r\ndescription: Surveys # mine\r\n---\r\n\r\nUse the `Explore` sub-agent, then `explore` more.\r\n";
    world.write(SKILL, before);
    world.run(&["skills", "migrate"]).ok().stdout_has("line 5: `Explore` becomes `scout`").stdout_has("--apply");
    assert_eq!(world.read(SKILL), before);
    let done = world.run(&["skills", "migrate", "--apply", "--json"]).ok().json();
    assert_eq!(
        world.read(SKILL),
        before.replace("`Explore`", "`scout`").replace("mine\r\n", "mine\r\nroles: [scout]\r\n")
    );
    assert_eq!(world.read(done["skills"][0]["copy"].as_str().unwrap()), before);
    world.run(&["skills", "migrate", "--apply"]).ok().prints("Nothing to change.\n");
}
