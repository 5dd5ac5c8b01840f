//! What the page on switching says of qed is true.

use qed_testkit::{Reply, World, json};

use crate::world;

const PAGE: &str = include_str!("../../../../docs/switching.md");
/// The screen answers these itself, and the tests of the screen type them.
const SCREEN_TABLE: &str = include_str!("../../../qed-tui/src/app/commands.rs");

/// The code spans in the columns headed `qed` and `Same in qed`.
fn named() -> Vec<&'static str> {
    let (mut column, mut spans) = (None, Vec::new());
    let mut is_heading = true;
    for line in PAGE.lines() {
        let mut cells = line.trim_matches(['|', ' ']).split(" | ");
        if !std::mem::replace(&mut is_heading, !line.starts_with('|')) {
            spans.extend(column.and_then(|at| cells.nth(at)).unwrap_or_default().split('`').skip(1).step_by(2));
        } else if line.starts_with('|') {
            column = cells.position(|cell| cell == "qed" || cell == "Same in qed");
        }
        column = column.filter(|_| line.starts_with('|'));
    }
    spans
}

/// Words in capitals stand for what the user gives, and `a\|b` for each of the two.
fn subcommand_exists(world: &World, usage: &str, span: &str) -> bool {
    let is_word = |word: &&str| word.starts_with(|it: char| it.is_ascii_lowercase());
    let words = Vec::from_iter(span.split(' ').take_while(is_word));
    let (last, path) = words.split_last().unwrap();
    let help = |words: &[&str]| world.run(&[words, &["--help"]].concat()).stdout;
    let has = |help: &str, word: &str| help.split(|it: char| !it.is_alphanumeric() && it != '-').any(|it| it == word);
    last.split(r"\|").all(|last| {
        let own = help(&[path, &[last]].concat());
        let is_there = match path {
            // Some have no help but their line of the usage.
            [] => own != usage || usage.contains(&format!("qed {last} ")),
            ["auth"] => has(&own, last),
            _ => !own.is_empty() && own != help(path),
        };
        let flags = span.split(' ').filter(|word| word.starts_with("--") && word.len() > 2);
        is_there && flags.into_iter().all(|flag| has(&own, flag) || has(usage, flag))
    })
}

#[test]
fn every_command_flag_setting_and_tool_that_it_names_exists() {
    let world = world();
    let [usage, commands] = ["--help", "/help"].map(|it| world.run(&[it]).ok().stdout);
    let settings = world.run(&["/config", "--json"]).ok().json();
    let keys = Vec::from_iter(settings.as_array().unwrap().iter().map(|it| it["key"].as_str().unwrap()));
    let tools = world.run(&["--tools", "reed", "-p", "hello"]).exits(2).stderr;
    let exists = |span: &str| {
        let first = span.split([' ', '=']).next().unwrap();
        let is_in = |text: &str| text.split([' ', ',', '\n', '(', ')', '[', ']']).any(|word| word == first);
        match first {
            "qed" => span.split_once(' ').is_none_or(|(_, rest)| subcommand_exists(&world, &usage, rest)),
            _ if first.starts_with('/') => {
                let line = commands.lines().find(|line| line.split(' ').next() == Some(first));
                let has_rest =
                    |line: &str| span.split(' ').take(2).flat_map(|it| it.split(r"\|")).all(|it| line.contains(it));
                line.is_some_and(has_rest) || SCREEN_TABLE.contains(&format!("(\"{}\", ", &span[1..]))
            }
            _ if first.starts_with('-') => is_in(&usage),
            _ => is_in(&tools) || keys.iter().any(|key| *key == first || key.starts_with(&format!("{first}."))),
        }
    };
    let named = named();
    assert!(named.len() > 250, "the tables were not read");
    assert_eq!(Vec::from_iter(named.into_iter().filter(|span| !exists(span))), [""; 0]);
    for invented in
        ["qed frobnicate", "qed fleet frobnicate", "qed fleet send --nope", "qed auth nope", "/nope", "--nope", "nope"]
    {
        assert!(!exists(invented), "{invented}");
    }
}

#[test]
fn jarvs_flags_and_jensens_words_work() {
    let world = world();
    world.write("JARV.md", "Our own rule.").settings(json!({"tools": {"defaultActiveToolNames": ["read", "grep"]}}));
    let flags = ["-s", "Be a poet.", "--no-project-context", "--no-update-check", "--config", "context.date=false"];
    world.play([Reply::text("Verse.")], &flags).ok().quiet();
    let request = world.server.last_request();
    assert!(request.mentions("Be a poet.") && !request.mentions("Our own rule.") && !request.mentions("Add a README"));
    assert_eq!(request.tool_names(), ["read", "grep"]);

    let id = world.write("plan.yaml", "goal: Nothing").run(&["mission", "create", "plan.yaml"]).ok().stdout;
    world.run(&["scheduler", "enqueue", id.trim()]).ok();
    for words in [["scheduler", "list"], ["orchestrator", "status"]] {
        world.run(&[&words[..], &["--json"]].concat()).ok().stdout_has(id.trim());
    }
    world.run(&["route", "preview"]).ok().stdout_has("no worker is running");
    world.run(&["orchestrator", "cancel", id.trim()]).stdout_has("cancelled");
    assert_eq!(world.run(&["/zense", "longrun", "status"]).ok().stdout, world.run(&["/spec", "status"]).ok().stdout);
    assert_eq!(world.server.requests().len(), 1);
}

#[test]
fn an_old_habit_never_reaches_the_model_as_a_prompt() {
    let world = world();
    world.run(&["-c", "command_safety=all", "investigate"]).exits(2).stderr_has("--set KEY=VALUE");
    world.run(&["executor", "register", "box"]).exits(2).stderr_has("qed worker");
    world.run(&["/settings"]).exits(2).stderr_has("needs the screen");
    world.qed(&["/settings"]).terminal(30, 100).expect("Find: a few letters");
    assert!(world.server.requests().is_empty());
    world.server.script([Reply::text("Two.")]);
    world.run(&["-c", "--", "x=1", "plus", "one"]).ok().prints("Two.\n");
}
