//! A real server with a real, tiny model: its streams, token counts, calls, cache and errors, over each of its APIs.

use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use qed_testkit::{Process, Run, Value, Wire, World, eventually, json};

use super::installed;
use super::relay::Relay;
use crate::inference::listed;
use crate::inference_proxy::Served;
use crate::world;

const WINDOW: u64 = 2048;

/// The model rambles, so the server holds it to one sentence.
const ONE_SENTENCE: [&str; 2] = ["--grammar", r#"root ::= [A-Z] [A-Za-z ,]{20,120} ".""#];
const WITH_TOOLS: [&str; 2] = ["--chat-template", include_str!("tools.jinja")];

/// Saves the server most of its reading.
const BRIEF: [&str; 4] = ["--system-prompt", "Be brief.", "--tools", "read"];

struct Llama {
    world: World,
    url: String,
    _server: Process,
}

impl Llama {
    fn start([option, value]: [&str; 2]) -> Self {
        let world = world();
        let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let port = free.expect("a free port").port();
        let flags = format!(
            "--host 127.0.0.1 --port {port} --offline --jinja --alias tiny --ctx-size {WINDOW} --parallel 1 \
             --threads 1 --temp 0 --seed 1"
        );
        let launch = world.program(installed("llama/bin/llama-server"), &Vec::from_iter(flags.split(' ')));
        let server = launch.arg(option).arg(value).arg("--model").arg(installed("model/model.gguf")).start();
        server.wait_for_stderr("server is listening");
        Self { world, url: format!("http://127.0.0.1:{port}"), _server: server }
    }

    /// Makes it the default model, by way of `models.json`.
    fn configured(wire: Wire, manner: [&str; 2], context_window: u64) -> Self {
        let llama = Self::start(manner);
        let models = json!([{"id": "tiny", "contextWindow": context_window, "maxTokens": 200}]);
        let world = llama.world.provider("box", wire, models);
        let url = world.server.base_url(wire).replace(&world.server.origin(), &llama.url);
        world.merge_json("~/.pi/agent/models.json", json!({"providers": {"box": {"baseUrl": url}}}));
        world.settings(json!({"defaultProvider": "box", "defaultModel": "tiny"}));
        llama
    }

    fn ask(&self, prompt: &str) -> Run {
        self.try_asking(prompt).ok()
    }

    fn try_asking(&self, prompt: &str) -> Run {
        let args = [&BRIEF[..], &["-c", "--mode", "json", "--max-turns", "2", "-p", prompt]].concat();
        self.world.qed(&args).patience(Duration::from_secs(600)).run()
    }
}

fn replies(run: &Run) -> Vec<Value> {
    let messages = run.events_of("message_end").into_iter().map(|mut event| event["message"].take());
    messages.filter(|message| message["role"] == "assistant").collect()
}

fn answer(run: &Run) -> Value {
    let answer = replies(run).pop().unwrap_or_default();
    assert_eq!(answer["stopReason"], "stop", "{run}");
    answer
}

fn tokens(message: &Value, kind: &str) -> u64 {
    message["usage"][kind].as_u64().expect("a token count")
}

#[test]
#[ignore = "needs llama.cpp"]
fn a_running_server_is_found() {
    let mut llama = Llama::start(ONE_SENTENCE);
    llama.world.sh("rm -r ~/.pi");
    llama.world.set_env("QED_LOCAL_SERVERS", format!("llama.cpp={}", llama.url));
    let answer = answer(&llama.world.qed(&["--mode", "json", "Hello."]).patience(Duration::from_secs(600)).run().ok());
    assert_eq!([&answer["provider"], &answer["model"]], ["llama.cpp", "tiny"]);
}

#[test]
#[ignore = "needs llama.cpp"]
fn answers_are_streamed_and_counted_and_the_second_hits_the_cache() {
    for wire in Wire::COMMON {
        let llama = Llama::configured(wire, ONE_SENTENCE, WINDOW);
        let run = llama.ask("What is the capital of France?");
        let (first, updates) = (answer(&run), run.events_of("message_update"));
        let deltas =
            Vec::from_iter(updates.iter().filter_map(|update| update["assistantMessageEvent"]["delta"].as_str()));
        assert!(deltas.len() > 1 && first["content"][0]["text"] == deltas.concat(), "{run}");
        assert!(tokens(&first, "input") > 0 && tokens(&first, "output") >= deltas.len() as u64, "{first}");
        assert_eq!((&first["api"], tokens(&first, "cacheRead")), (&json!(wire.api()), 0));
        let second = answer(&llama.ask("And of Spain?"));
        assert!(tokens(&second, "cacheRead") >= tokens(&first, "input"), "{first}\n{second}");
    }
}

/// The model is too small to think of a call, but it can copy one. It then repeats the result, often without end.
#[test]
#[ignore = "needs llama.cpp"]
fn a_call_is_run_and_its_result_reaches_the_model() {
    for wire in Wire::COMMON {
        let llama = Llama::configured(wire, WITH_TOOLS, WINDOW);
        llama.world.write("fruit.txt", "quince\n").settings(json!({"context": {"date": false, "git": false}}));
        let brief = json!([{"id": "tiny", "contextWindow": WINDOW, "maxTokens": 40}]);
        llama.world.merge_json("~/.pi/agent/models.json", json!({"providers": {"box": {"models": brief}}}));
        let call = r#"{"name": "read", "arguments": {"path": "fruit.txt"}}"#;
        let run = llama.try_asking(&format!("Repeat this exactly: <tool_call>\n{call}\n</tool_call>"));
        let [first, second] = &replies(&run)[..] else { panic!("{run}") };
        assert_eq!(first["content"][0]["arguments"], json!({"path": "fruit.txt"}), "{run}");
        assert!(second["content"][0]["text"].as_str().is_some_and(|text| text.contains("quince")), "{run}");
        assert!(tokens(second, "cacheRead") >= tokens(first, "input"), "{run}");
    }
}

#[test]
#[ignore = "needs llama.cpp"]
fn an_overflow_is_compacted_and_the_run_recovers() {
    // The claimed window is far too large, so only the server's error can tell qed that it is full.
    let llama = Llama::configured(Wire::Chat, ONE_SENTENCE, 100_000);
    let filler = "The river runs past the mill and on to the sea. ".repeat(40);
    let mut runs = (1..=6).map(|part| llama.ask(&format!("Here is part {part} of a story. {filler}")));
    let run = runs.find(|run| !run.events_of("compaction_end").is_empty()).expect("six parts exceed the window");

    let compaction = &run.events_of("compaction_end")[0];
    assert_eq!([&compaction["reason"], &compaction["willRetry"]], [&json!("overflow"), &json!(true)], "{run}");
    assert!(tokens(&answer(&run), "totalTokens") < WINDOW);
    assert!(llama.world.entries().iter().any(|entry| entry["type"] == "compaction"));
    answer(&llama.ask("What was the story about?"));
}

#[test]
#[ignore = "needs llama.cpp"]
fn four_missions_share_one_slot() {
    let mut llama = Llama::start(ONE_SENTENCE);
    let relay = Relay::to(&llama.url);
    llama.world.sh("rm -r ~/.pi");
    llama.world.set_env("QED_LOCAL_SERVERS", format!("llama.cpp={}", relay.url));
    // Only the server's own word can keep them apart.
    let world = llama.world.settings(json!({"inference": {"slots": {"llama.cpp": 4}}}));

    let shut = relay.counts.lock().unwrap();
    world.write("../mission.json", json!({"goal": "Say hello.", "checks": ["true"]}).to_string());
    let start = |_| {
        let id = world.run(&[&["mission", "create", "../mission.json"], &BRIEF[..]].concat()).ok().stdout;
        world.qed(&["mission", "run", id.trim()]).patience(Duration::from_secs(600)).start()
    };
    let runs = [(); 4].map(start);
    eventually("three wait", || world.run(&["inference", "status", "--json"]).ok().json()[0]["waiting"] == 3);
    drop(shut);
    runs.into_iter().for_each(|run| drop(run.wait().ok()));
    let counts = relay.counts.lock().unwrap();
    assert!(counts.total >= 4 && counts.most_at_once == 1, "{} at once, of {}", counts.most_at_once, counts.total);
}

#[test]
#[ignore = "needs llama.cpp"]
fn workers_and_the_host_share_one_slot_through_the_proxy() {
    let mut llama = Llama::start(ONE_SENTENCE);
    let relay = Relay::to(&llama.url);
    llama.world.sh("rm -r ~/.pi");
    llama.world.set_env("QED_LOCAL_SERVERS", format!("llama.cpp={}", relay.url));
    let served = Served::by(&llama.world, &[]);
    let workers = [(); 3].map(|()| served.worker(Wire::Chat));

    let shut = relay.counts.lock().unwrap();
    let ask = |world: &World| {
        world.qed(&[&BRIEF[..], &["--mode", "json", "Say hello."]].concat()).patience(Duration::from_secs(600)).start()
    };
    let runs = Vec::from_iter(workers.iter().chain([&llama.world]).map(ask));
    eventually("three wait", || listed(&llama.world, "status")[0]["waiting"] == 3);
    drop(shut);
    runs.into_iter().for_each(|run| assert!(tokens(&answer(&run.wait().ok()), "output") > 0));
    let counts = relay.counts.lock().unwrap();
    assert_eq!((counts.total, counts.most_at_once), (4, 1));
    drop(counts);

    for wire in [Wire::Responses, Wire::Anthropic] {
        answer(&ask(served.worker(wire).model(json!({"maxTokens": 200}))).wait().ok());
    }
}

/// Held to one sentence, the model can change no file, and so its true score is nought.
#[test]
#[ignore = "needs llama.cpp"]
fn a_live_evaluation_records_a_failure_as_one() {
    let Llama { world, _server, .. } = Llama::configured(Wire::Chat, ONE_SENTENCE, 2 * WINDOW);
    world.merge_json("~/.pi/agent/models.json", json!({"providers": {"box": {"local": true}}}));
    let line = "eval run coding/shell-rotate --mode live --live --model box/tiny --max-cost 1 --json";
    let live = world.qed(&Vec::from_iter(line.split(' ').chain(BRIEF))).env("QED_EVAL_LIVE", "1");
    let run = live.patience(Duration::from_secs(600)).run().exits(1);
    let attempt = &run.json()["scenarios"][0]["attempts"][0];
    assert_eq!([&attempt["grade"], &attempt["verdict"]], ["fail", "failed"], "{run}");
    assert!(attempt["tokens"].as_u64().unwrap() > 0 && attempt["cost"] == 0.0, "{run}");
}

#[test]
#[ignore = "needs llama.cpp"]
fn a_routers_models_are_listed_loaded_and_unloaded() {
    let mut world = world();
    world.run(&["/llama"]).exits(1).stderr_has("no llama.cpp router answers");
    world.sh(&format!("mkdir models && ln -s '{}' models/tiny.gguf", installed("model/model.gguf").display()));
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    let port = free.expect("a free port").port();
    let flags = format!("--host 127.0.0.1 --port {port} --offline --models-dir models --ctx-size {WINDOW} --threads 1");
    let _router = world.program(installed("llama/bin/llama-server"), &Vec::from_iter(flags.split(' '))).start();
    world.set_env("QED_LOCAL_SERVERS", format!("llama.cpp=127.0.0.1:{port}"));
    let becomes = |state: &str| {
        let listed = format!("{}\n", json!([{"id": "tiny", "state": state}]));
        eventually(state, || world.run(&["/llama", "--json"]).stdout == listed);
    };
    becomes("unloaded");
    world.run(&["/llama", "load", "huge"]).exits(1).stderr_has("no model `huge`");
    for (verb, state) in [("load", "loaded"), ("unload", "unloaded")] {
        world.run(&["/llama", verb, "tiny"]).ok();
        becomes(state);
    }
}
