//! `qed import`. The outside suite tries it on files that jarv wrote.

use std::path::PathBuf;

use qed_testkit::{PNG, Reply, Value, Wire, World, json};

use crate::world;

const CONFIG: &str = "~/.jarv/config.json";
const SETTINGS: &str = "~/.pi/agent/settings.json";
const HISTORY: &str = "~/.jarv/sessions/history-0123456789ab.json";
const KEY: &str = "!sk-$HOME-0123456789abcdefghij";

pub fn contents(world: &World, directory: &str) -> Vec<(Vec<u8>, PathBuf)> {
    world.files(directory).into_iter().map(|file| (world.read_bytes(&file), file)).collect()
}

pub fn sessions(world: &World, flag: &str) -> Vec<Value> {
    world.run(&["/sessions", flag, "--json"]).ok().json().as_array().unwrap().clone()
}

fn exchange(prompt: &str) -> [Value; 2] {
    let asked = json!({"role": "user", "content": prompt, "id": prompt, "created_at": "2026-03-01T10:00:00Z"});
    [asked, json!({"role": "assistant", "content": format!("{prompt}: answered")})]
}

fn with_history(items: &[Value]) -> World {
    let world = world();
    let facts = json!({"title": "Mine", "history_file": r"C:\Users\me\.jarv\sessions\history-0123456789ab.json",
        "directories": {world.project.to_str().unwrap(): "2026-03-01T10:00:00+00:00", "/gone": "2026-04-01T10:00:00"}});
    world
        .write(HISTORY, json!(items).to_string())
        .merge_json("~/.jarv/sessions.json", json!({"sessions": {"s": facts}}));
    world
}

#[test]
fn only_chosen_settings_come_over_and_none_replaces_the_users_own() {
    let world = world();
    world.write(SETTINGS, "// mine\n{\"defaultProvider\": \"test\", \"subagents\": {\"timeout\": 5},}\n");
    let config = json!({"model": "gpt-4o", "command_timeout": 60, "subagent_timeout": 9, "max_subagent_depth": 2,
        "command_safety": "none", "reasoning_effort": "none", "service_tiers": {"gemini": "flex"}, "monochrome": true,
        "max_tool_output_chars": 900, "disabled_tools": ["edit", "run_command"], "interactive_commands": true,
        "project_context": false, "headsup_intro_logo": false, "system_prompt": "Answer in Dutch."});
    world.write(CONFIG, format!("\u{feff}{config:#}").replace('\n', "\r\n"));
    let before = contents(&world, "~");
    world
        .run(&["import", "jarv", "--dry-run"])
        .ok()
        .stdout_has("subagents.maxDepth = 2")
        .stderr_has("nothing was written");
    assert_eq!(contents(&world, "~"), before);

    world.run(&["import", "jarv"]).ok().stdout_has("qed /set commandSafety none").stdout_has("headsup_intro_logo");
    let saved = world.run(&["/config", "--json"]).ok().quiet().json();
    let saved = saved.as_array().unwrap().iter().filter(|it| it["source"] == "global");
    let expected = json!({"defaultProvider": "test", "subagents.timeout": 5, "subagents.maxDepth": 2, "color": false,
        "defaultThinkingLevel": "off", "serviceTiers.google": "flex", "defaultTools": ["+job"], "contextFiles": "global",
        "toolOutput.headChars": 450, "toolOutput.tailChars": 450, "context.git": false,
        "disabledTools": ["edit", "run_command", "write"]});
    assert_eq!(Value::from_iter(saved.map(|it| (it["key"].as_str().unwrap(), it["value"].clone()))), expected);
    assert!(world.read(SETTINGS).starts_with("// mine"));
    world.play([Reply::text("Ja.")], &[]).ok();
    let request = world.server.last_request();
    assert!(request.mentions("Answer in Dutch.") && !request.tool_names().contains(&"bash"));
}

#[test]
fn a_key_stays_text_goes_only_to_its_own_address_and_is_never_shown() {
    let world = world();
    let keys =
        json!({"groq": KEY, "deepseek": "sk-other-0123456789", "gemini": "AI-0123456789", "together": "t-0123456789"});
    let url = world.server.base_url(Wire::Chat);
    world
        .write(SETTINGS, "{}")
        .merge_json(CONFIG, json!({"provider": "groq", "model": "x", "base_url": url, "api_keys": keys}));
    world.merge_json("~/.pi/agent/auth.json", json!({"google": {"type": "api_key", "key": "mine"}}));
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"deepseek": {"baseUrl": url}}}));
    let run = world.qed(&["import", "jarv", "--json"]).env("TOGETHER_API_KEY", "mine").run();
    run.ok().quiet().stdout_lacks("0123456789");
    let auth = world.read_json("~/.pi/agent/auth.json");
    assert_eq!(Vec::from_iter(auth.as_object().unwrap().keys()), ["google", "jarv"]);
    assert_eq!(auth["google"]["key"], "mine");
    world.play([Reply::text("Hello.")], &[]).ok();
    assert_eq!((world.server.last_request().key(), world.server.last_request().model()), (Some(KEY), "x"));

    for broken in [format!("\"{KEY}\""), format!("{{\"api_key\": {}}}", &KEY[1..]), format!("{{\"api_key\": \"{KEY}")] {
        let run = world.write(CONFIG, broken).run(&["import", "jarv"]).exits(1).stdout_has("config.json");
        run.stdout_lacks("0123456789").stderr_lacks("0123456789");
    }
}

#[test]
fn a_history_becomes_a_session_that_any_model_can_go_on_with() {
    let [asked, answered] = exchange("Look");
    let call = |id, arguments| json!({"type": "function_call", "call_id": id, "name": "read", "arguments": arguments});
    let image = json!({"type": "input_image", "image_url": format!("data:image/png;base64,{PNG}")});
    let output = json!([{"type": "input_text", "text": "its key is sk-jarv-0123456789abcdef"}, image]);
    let result = json!({"type": "function_call_output", "call_id": "a", "output": output});
    let status = json!({"type": "status", "content": "Thought for 2 s"});
    let world =
        with_history(&[asked, status, call("a", r#"{"input": "a.png"}"#), call("unanswered", "{"), result, answered]);
    let world = world.speaking(Wire::Anthropic);
    let branch = |prompt, parent| json!({"items": exchange(prompt), "parent_frame_id": parent});
    let frames = [branch("Child", "Side"), branch("Side", "Look"), branch("Loop", "Loop"), branch("Orphan", "gone")];
    world.write(HISTORY.replace("history", "branches"), json!({"frames": frames}).to_string());
    world.merge_json(CONFIG, json!({"api_key": "sk-jarv-0123456789abcdef"})).model(json!({"input": ["text", "image"]}));
    world.run(&["import", "jarv"]).ok();

    let listed = &sessions(&world, "--all")[0];
    assert_eq!((&listed["name"], &listed["modified"]), (&json!("Mine"), &json!("2026-03-01T10:00:00Z")));
    assert!(!world.read(world.session_file()).contains("0123456789abcdef"));
    ["Child", "Side", "Loop", "Orphan"]
        .into_iter()
        .fold(world.run(&["-c", "/tree"]).ok().quiet(), |run, it| run.stdout_has(it));
    world.play([Reply::text("Seen.")], &["-c"]).ok().quiet();
    let request = world.server.last_request();
    assert!(request.mentions("Look: answered") && !request.mentions("Side") && !request.mentions("Thought for"));
    assert!(request.body.to_string().contains(PNG) && request.body.to_string().contains(r#""path":"a.png""#));
}

#[test]
fn a_repeat_adds_only_what_is_new_and_one_bad_file_stops_no_other() {
    let world = with_history(&exchange("First"));
    let record = json!({"created_at": "2026-03-01T10:00:00Z", "provider": "gemini", "model": "g", "input_tokens": 100,
        "cached_input_tokens": 30, "cache_creation_input_tokens": 20, "estimated_cost_usd": 0.25});
    let unknown = json!({"created_at": "2026-03-02T10:00:00", "provider": "groq", "model": "g"});
    world.write("~/.jarv/usage.jsonl", format!("{record}\n{unknown}\n{record}\n{{\"torn\n"));
    world.write("~/.jarv/usage.json", json!({"records": [record]}).to_string());
    world.write("~/.jarv/archive/history-bad.json", "[{");
    let usage = |fields: [&str; 4]| {
        let usage = world.run(&["usage", "all", "--json"]).ok().json();
        json!(fields.map(|field| &usage[field]))
    };
    let fields = ["requests", "unpriced_requests", "input_tokens", "cost"];
    for started in [(); 3].map(|()| world.start(&["import", "jarv"])) {
        started.wait().exits(1).stdout_has("history-bad.json").stdout_has("1 unreadable");
    }
    assert_eq!((usage(fields), sessions(&world, "--all").len()), (json!([4, 1, 150, 0.75]), 1));

    world.write("~/.jarv/archive/history-bad.json", "[]");
    world.run(&["/delete", "jarv-"]).ok();
    world.run(&["import", "jarv"]).ok().stdout_lacks("imported");
    world.write(HISTORY, json!([exchange("First"), exchange("Second")].concat()).to_string());
    world.write("~/.jarv/usage.jsonl", format!("{record}\n{unknown}\n{record}\n{record}\n"));
    world.run(&["import", "jarv"]).ok();
    assert_eq!((usage(fields), sessions(&world, "--all").len()), (json!([5, 1, 200, 1.0]), 1));
    world.run(&["-c", "/history"]).ok().stdout_has("Second: answered");
}

#[test]
fn zenses_lessons_decisions_and_models_come_over_once() {
    let world = world();
    let notes = ["signed spec v1", "flag: tests changed", "flag: tests changed", "eval: distilled · Pin the clock"];
    let memory = notes.map(|note| json!({"at": 1_787_134_356_794_u64, "phase": "review", "note": note}).to_string());
    world.write(".zense/memory.jsonl", memory.join("\r\n") + "\nA plain line\n");
    world.write(".zense/adr/001-generated.md", "# Generated code\nDENY: src/gen/ → it is generated\n");
    world.write(".zense/adr/002-mine.md", "Theirs").write(".qed/decisions/002-mine.md", "Mine");
    world.write(".zense/models.json", json!({"requirements": "test/m:high", "grader": "test/m:low"}).to_string());
    world
        .write(".qed/lessons.jsonl", json!({"at": "2026-01-01T00:00:00Z", "kind": "edit", "note": "Mine"}).to_string());
    let theirs = contents(&world, ".zense");
    world.write("src/a", "").qed(&["import", "zense"]).dir(world.path("src")).run().ok().stdout_has("4 new");
    world.run(&["import", "zense"]).ok().stdout_lacks("imported");
    assert_eq!((contents(&world, ".zense"), world.read(".qed/decisions/002-mine.md")), (theirs, "Mine".into()));
    assert!(world.read(".qed/decisions/001-generated.md").contains("DENY: `**/*src/gen/*` → it is generated"));
    let lessons = world.run(&["-a", "spec", "memory", "--json"]).ok().quiet().json();
    let kinds = Vec::from_iter(lessons.as_array().unwrap().iter().map(|lesson| &lesson["kind"]));
    assert_eq!(kinds, ["note", "edit", "flag", "flag", "distilled"]);
    world.run(&["-a", "agents", "resolve", "reviewer"]).ok().stdout_has("review").stdout_has("low");
    world.run(&["-a", "agents", "resolve", "planner"]).ok().stdout_has("high");

    world.server.script([Reply::text(json!({"lessons": ["All in one"]}).to_string())]);
    world.run(&["-a", "spec", "distill", "--yes"]).ok();
    world.run(&["import", "zense"]).ok().stdout_lacks("imported");
}

#[test]
fn with_nothing_to_import_it_says_where_it_looked() {
    let world = world();
    world.run(&["import", "jarv"]).exits(1).stderr_has(".jarv holds none of jarv's files");
    world.run(&["import", "zense", "--from", "elsewhere"]).exits(1).stderr_has("elsewhere holds none");
    world.run(&["import", "the", "logging", "module"]).exits(2).stderr_has("qed ask import the logging module");
}
