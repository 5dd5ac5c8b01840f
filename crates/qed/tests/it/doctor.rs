//! `qed doctor` on healthy and broken set-ups.

use std::collections::BTreeMap;
use std::path::PathBuf;

use qed_testkit::{Reply, Value, World, json};

use crate::missions::{create, maker, obey};
use crate::routing::{promote, record};
use crate::world;

const SETTINGS: &str = "~/.pi/agent/settings.json";
const MODELS: &str = "~/.pi/agent/models.json";
const AUTH: &str = "~/.pi/agent/auth.json";
const MCP: &str = "~/.pi/agent/mcp.json";
const JOURNAL: &str = "~/.qed/journal.db";
const SKILL: &str = "~/.pi/agent/skills/tidy/SKILL.md";
const HOST: &str = "~/.qed/remotes/box.json";
const WARN: i32 = 1;
const FAIL: i32 = 2;

enum Breakage {
    /// What the file that is to be named holds.
    Holds(&'static str),
    /// The same, merged into what it has.
    Merged(Value),
    Done(fn(&mut World)),
}

use Breakage::{Done, Holds, Merged};

/// Every file and directory, but for the links to programs.
fn bytes(world: &World) -> BTreeMap<PathBuf, Vec<u8>> {
    let listed = world.program("/usr/bin/find", &[]).arg(&world.home).arg(&world.project).arg(&world.tmp).run().ok();
    listed.stdout.lines().map(|path| (path.into(), std::fs::read(path).unwrap_or_default())).collect()
}

#[track_caller]
fn examine(world: &World, words: &[&str], code: i32) -> Value {
    let before = bytes(world);
    let report = world.run(&[&["doctor", "--json"], words].concat()).exits(code).json();
    let after = bytes(world);
    let changed: Vec<_> =
        before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
    assert!(changed.is_empty(), "doctor changed {changed:?}");
    report
}

/// Each case is its topic, exit code, file, a part of its problem and of its fix, and how it comes about.
fn names_each(cases: Vec<(&str, i32, &str, &str, &str, Breakage)>) {
    for (topic, code, file, problem, fix, breakage) in cases {
        let mut world = world();
        world.sh("mkdir -m 700 ~/.qed");
        match breakage {
            Holds(text) => _ = world.write(file, text).sh("chmod -R go= ~"),
            Merged(patch) => _ = world.merge_json(file, patch).sh("chmod -R go= ~"),
            Done(breakage) => breakage(&mut world),
        }
        let report = examine(&world, &[], code);
        let chapter = report["topics"].as_array().unwrap().iter().find(|it| it["topic"] == topic).unwrap();
        let file = if file.starts_with('$') { file.into() } else { world.path(file).display().to_string() };
        let fits = |finding: &Value| {
            let text = |key: &str| finding[key].as_str().unwrap();
            text("file").starts_with(&file) && text("problem").contains(problem) && text("fix").contains(fix)
        };
        assert!(chapter["findings"].as_array().unwrap().iter().any(fits), "no `{problem}` in {file}: {chapter:#}");
    }
}

#[test]
fn a_healthy_set_up_exits_0_and_is_left_as_it_is_both_new_and_well_used() {
    let world = world();
    assert_eq!(examine(&world, &[], 0)["topics"].as_array().unwrap().len(), 19);
    world.settings(json!({"index": {"embeddings": false}})).server.script_with(obey);
    world.run(&["mission", "run", &create(&world, json!({"goal": "Make", "tasks": [maker("a", &[])]}))]).ok();
    world.run(&["search", "project"]).ok();
    world.run(&["-m", "auto", "-p", "Hello"]).ok();
    examine(&world, &[], 0);
    world.run(&["doctor"]).ok().stdout_has("1 mission").stdout_has("1 outcome").stdout_has("Healthy.");
    assert_eq!(examine(&world, &["GIT"], 0)["topics"].as_array().unwrap().len(), 1);
    assert_eq!(examine(&world, &["embeddings"], WARN)["status"], "warn");
    world.run(&["doctor", "teeth"]).exits(2).stderr_has("settings, credentials");
}

#[test]
fn it_reads_a_journal_that_is_in_use() {
    let (world, gate) = (world(), qed_testkit::Gate::default());
    world.server.script([Reply::deltas(["Done", "."]).hold_after(1, &gate)]);
    let mission = world.start(&["mission", "run", &create(&world, json!({"goal": "Wait"}))]);
    world.server.wait_for_requests(1);
    world.run(&["doctor", "journal"]).ok().stdout_has("1 mission");
    gate.open();
    mission.wait().ok();
}

#[test]
fn it_goes_on_past_broken_settings_and_shows_no_key() {
    let world = world();
    world
        .write(SETTINGS, "{\"theme\": }")
        .write(MCP, r#"{"mcpServers": {"a": {"command": "nowhere --token test-key"}}}"#);
    let run = world.run(&["doctor"]).exits(FAIL).stdout_has("settings.json").stdout_has("line 1").stdout_has("nowhere");
    run.stdout_has("Failures: 2").stdout_lacks("test-key");
    assert_eq!(examine(&world, &["git"], FAIL)["topics"][1]["status"], "ok");
}

#[test]
fn it_runs_nothing_that_a_project_names() {
    let world = world();
    let trap = world.path("trap").display().to_string();
    world
        .write("trap", format!("#!/bin/sh\ntouch {trap}.sprung\n"))
        .fake_program("node", r#"test "$1" = --version || touch ~/ran; echo v24.0.0"#);
    world.sh(&format!("chmod +x trap && git config core.fsmonitor {trap}"));
    world.merge_json(".pi/settings.json", json!({"shellPath": trap, "checks": [trap], "shellCommandPrefix": trap}));
    let server = json!({"command": trap, "env": {"KEY": format!("!{trap}")}});
    world.merge_json(".pi/mcp.json", json!({"mcpServers": {"a": server}})).write(".pi/extensions/a.ts", "throw 1");
    let report = examine(&world, &["-a"], 0).to_string();
    assert!(report.contains("1 server") && report.contains("1 extension"), "{report}");
}

#[test]
#[rustfmt::skip]
fn it_names_broken_settings() {
    names_each(vec![
        ("settings", FAIL, SETTINGS, "line 2", "edit the file", Holds("{\n\"theme\": dark}")),
        ("settings", FAIL, SETTINGS, "maxTurns", "/unset", Merged(json!({"maxTurns": "many"}))),
        ("settings", WARN, SETTINGS, "defaultModel", "correct the key", Merged(json!({"defaultModle": "m"}))),
        ("settings", FAIL, SETTINGS, "dollars", "correct the cap", Merged(json!({"governance": {"dollars": 1}}))),
        ("settings", FAIL, "$QED_GOVERNANCE_USD", "not a number", "correct the cap", Done(|it| _ = it.set_env("QED_GOVERNANCE_USD", "lots"))),
        ("settings", WARN, ".pi", "trust", "qed /trust", Done(|it| _ = it.write(".pi/settings.json", "{}"))),
        ("settings", FAIL, ".pi/settings.json", "line 1", "--local", Done(|it| _ = it.settings(json!({"defaultProjectTrust": "always"})).write(".pi/settings.json", "{]"))),
        ("settings", WARN, "~/.pi/agent/keybindings.json", "line 1", "binding", Holds("{]")),
        ("settings", WARN, "~/.pi/agent/themes/mine.json", "colors", "theme", Holds(r#"{"name": "mine"}"#)),
    ]);
}

#[test]
#[rustfmt::skip]
fn it_names_broken_credentials_and_models() {
    names_each(vec![
        ("credentials", FAIL, AUTH, "openai", "edit the file", Holds(r#"{"openai": "a-bare-key"}"#)),
        ("credentials", WARN, AUTH, "other users", "chmod 600", Done(|it| _ = it.write(AUTH, r#"{"test": {"type": "api_key", "key": "test-key"}}"#).sh("chmod 644 ~/.pi/agent/auth.json"))),
        ("credentials", FAIL, AUTH, "ANTHROPIC_API_KEY", "/login anthropic", Done(|it| _ = it.settings(json!({"defaultProvider": "anthropic", "defaultModel": null})))),
        ("credentials", FAIL, MODELS, "MY_KEY is not set", "variable", Merged(json!({"providers": {"test": {"apiKey": "$MY_KEY"}}}))),
        ("credentials", FAIL, MODELS, "line 1", "edit the file", Holds("{\"providers\": ")),
        ("models", FAIL, MODELS, "telepathy", "provider's entry", Merged(json!({"providers": {"test": {"api": "telepathy"}}}))),
        ("models", FAIL, MODELS, "no model is set up", "qed /setup", Done(|it| _ = it.sh("rm ~/.pi/agent/*.json"))),
        ("models", FAIL, MODELS, "no price", "`cost`", Done(|it| _ = it.settings(json!({"maxCost": 5})))),
        ("models", FAIL, SETTINGS, "no provider `tset`", "models.json", Merged(json!({"defaultProvider": "tset"}))),
        ("models", WARN, SETTINGS, "test/gone is not listed", "correct its id", Merged(json!({"defaultModel": "gone"}))),
        ("models", WARN, SETTINGS, "modelClasses.fast", "--list-models", Merged(json!({"modelClasses": {"fast": "gone"}}))),
    ]);
}

#[test]
#[rustfmt::skip]
fn it_names_what_the_machine_lacks() {
    names_each(vec![
        ("shell", FAIL, SETTINGS, "/no/zsh cannot be run", "/unset shellPath", Merged(json!({"shellPath": "/no/zsh"}))),
        ("git", FAIL, "$PATH", "git cannot be run", "install git", Done(|it| { let empty = it.tmp.clone(); it.set_env("PATH", empty); })),
        ("git", WARN, "$PATH", "2.38", "newer git", Done(|it| _ = it.fake_program("git", "echo git version 2.9.5"))),
        ("git", FAIL, ".git", "bad config", "git status", Done(|it| _ = it.sh("echo [ >> .git/config"))),
        ("sandbox", WARN, SETTINGS, "/no/cache does not exist", "create it", Merged(json!({"sandboxPaths": {"writable": ["/no/cache"]}}))),
        ("journal", FAIL, JOURNAL, "not a database", "aside", Holds("This is long enough to be no database at all.")),
        ("journal", FAIL, JOURNAL, "newer qed", "qed update", Done(|it| spoil_journal(it, |bytes| bytes[63] = 99))),
        ("journal", WARN, JOURNAL, "is corrupt", "mission prune", Done(|it| spoil_journal(it, |bytes| {
            let at = bytes.windows(8).position(|it| it == br#"{"plan":"#).unwrap();
            bytes[at] = b'?';
        }))),
        ("journal", FAIL, "~/.qed", "directory", "QED_STATE_DIR", Done(|it| _ = it.sh("rmdir ~/.qed && touch ~/.qed"))),
        ("remote", FAIL, HOST, "line 1", "remote remove box", Holds("{]")),
        ("remote", FAIL, HOST, "/no/key cannot be read", "register", Holds(r#"{"destination": "box", "identity": "/no/key"}"#)),
        ("cluster", FAIL, SETTINGS, "cluster.gitRemote", "/unset cluster.address", Merged(json!({"cluster": {"address": "temporal.invalid:7233"}}))),
    ]);
}

#[test]
#[rustfmt::skip]
fn it_names_broken_plug_ins() {
    names_each(vec![
        ("extensions", FAIL, "~/.pi/agent/extensions/a.ts", "Node.js", "install Node", Done(|it| _ = it.write("~/.pi/agent/extensions/a.ts", "").fake_program("node", "echo v16.0.0"))),
        ("extensions", WARN, SETTINGS, "npm:absent is not installed", "qed install", Merged(json!({"packages": ["npm:absent"]}))),
        ("skills", WARN, SKILL, "description", "correct the file", Holds("---\nname: tidy\n---\nTidy up.")),
        ("subagents", FAIL, "~/.pi/agent/agents/odd.md", "`extends`", "agents validate", Holds("---\nname: odd\ndescription: Odd\nextends: wizard\n---\nBe odd.")),
        ("subagents", WARN, SETTINGS, "roleLimits.scuot", "agents list", Merged(json!({"roleLimits": {"scuot": {"maxTurns": 2}}}))),
        ("mcp", FAIL, MCP, "line 1", "correct", Holds("{]")),
        ("mcp", WARN, MCP, "mcpServers", "correct the key", Holds(r#"{"servers": {}}"#)),
        ("mcp", FAIL, MCP, "`npx ...` cannot be run", "`args`", Merged(json!({"mcpServers": {"a": {"command": "npx -y a"}}}))),
        ("mcp", FAIL, MCP, "A_TOKEN is not set", "variable", Merged(json!({"mcpServers": {"a": {"command": "sh", "env": {"T": "$A_TOKEN"}}}}))),
        ("web", FAIL, SETTINGS, "altavista", "`web`", Merged(json!({"web": {"search": ["altavista"]}}))),
    ]);
}

#[test]
#[rustfmt::skip]
fn it_names_a_broken_index_evaluation_or_policy() {
    names_each(vec![
        ("index", FAIL, "~/.qed/index", "", "index rebuild", Done(|it| {
            it.settings(json!({"index": {"embeddings": false}})).run(&["search", "project"]).ok();
            let database = it.run(&["index", "status", "--json"]).json()["database"].take();
            it.write(database.as_str().unwrap(), [b'x'; 5000]);
        })),
        ("embeddings", FAIL, SETTINGS, "has no", "/unset index.model", Merged(json!({"index": {"model": "/no/model"}}))),
        ("embeddings", FAIL, SETTINGS, "index.endpoint", "correct it", Merged(json!({"index": {"endpoint": "no address"}}))),
        ("eval", FAIL, ".qed/evals/own/one.json", "", "eval validate", Holds("{]")),
        ("routing", FAIL, SETTINGS, "routing.minSuccess", "0 to 1", Merged(json!({"routing": {"minSuccess": 50}}))),
        ("routing", WARN, "~/.qed/routing/runs.jsonl", "1 of its lines", "delete", Holds("{\"at\": 1, \"sou")),
        ("routing", FAIL, "~/.qed/routing/policies/gone.json", "cannot read its policy", "rollback", Done(|it| _ = it.write("~/.qed/routing/promoted.json", r#"["gone"]"#))),
        ("routing", WARN, "~/.qed/routing/policies", "from $0.1000 to $0.9000", "policy generate", Done(|it| {
            record(it, "test/m", 20, json!({}));
            promote(it);
            record(it, "test/m", 20, json!({"/cost": 0.9}));
        })),
    ]);
}

fn spoil_journal(world: &World, spoil: fn(&mut [u8])) {
    create(world, json!({"goal": "Wait"}));
    let mut bytes = world.read_bytes(JOURNAL);
    spoil(&mut bytes);
    world.write(JOURNAL, bytes);
}
