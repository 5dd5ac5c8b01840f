//! How many of a real small model's replies hold a usable tool call, and that pi honours the governor's swaps.

#![expect(clippy::print_stderr, reason = "the figures are the point")]

use std::env;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use qed_testkit::{Reply, Run, Value, Wire, World, json};

use super::{PI, installed};
use crate::world;

/// A prompt, and what the arguments of a call that serves it would mention.
const TASKS: [(&str, &str); 16] = [
    ("Read the file README.md.", "README.md"),
    ("What does src/main.py contain?", "main.py"),
    ("Show me the first 5 lines of config.toml.", "config.toml"),
    ("Open notes.txt, starting at line 10.", "notes.txt"),
    ("Run the command `git status`.", "git status"),
    ("List the files in this directory.", "ls"),
    ("Run make test, with a timeout of 300 seconds.", "make test"),
    ("Use the shell to count the lines in data.csv.", "data.csv"),
    ("Create a file hello.txt that says hi.", "hello.txt"),
    ("Write the word done to status.log.", "status.log"),
    ("Make a .gitignore that ignores the build directory.", ".gitignore"),
    ("Save print(1) as one.py.", "one.py"),
    ("In app.js, replace foo with bar.", "app.js"),
    ("Fix the typo teh in README.md: it should be the.", "README.md"),
    ("Change port = 80 to port = 8080 in config.toml.", "config.toml"),
    ("Use the edit tool to rename count to total in sum.py.", "sum.py"),
];

/// Every command needs an approval that nobody gives, so none of the model's is run.
const ONE_REPLY: [&str; 7] = ["--incognito", "--max-turns", "1", "--command-safety", "all", "--mode", "json"];

#[derive(Debug, Default)]
struct Score {
    with_a_call: usize,
    valid_as_sent: usize,
    usable_without_repair: usize,
    usable_with_repair: usize,
    on_target: usize,
}

/// The calls that got past their tool's schema, as the events that started and ended them.
fn usable(run: &Run) -> Vec<(Value, Value)> {
    let starts = run.events_of("tool_execution_start");
    let with_start = |end: Value| {
        let text = end["result"]["content"][0]["text"].as_str()?;
        let is_refused = ["There is no tool", "Not run: `", "Not run: the arguments", "Not run: the reply"];
        let start = starts.iter().find(|start| start["toolCallId"] == end["toolCallId"])?.clone();
        (!is_refused.iter().any(|refusal| text.starts_with(refusal))).then_some((start, end))
    };
    run.events_of("tool_execution_end").into_iter().filter_map(with_start).collect()
}

fn score(world: &World, protocol: &str, tasks: &[(&str, &str)]) -> Score {
    let mut score = Score::default();
    for &(prompt, target) in tasks {
        let flags = ["--model", "box/small", "--set", &format!("toolRepair.protocol={protocol}"), "-p", prompt];
        let run = world.qed(&[&ONE_REPLY[..], &flags].concat()).patience(Duration::from_secs(1800)).run();
        let reply = &run.events_of("turn_end")[0]["message"];
        assert_ne!(reply["stopReason"], "error", "{run}");
        eprintln!("{protocol}: {prompt} {}", reply["content"]);
        let calls =
            Vec::from_iter(reply["content"].as_array().unwrap().iter().filter(|block| block["type"] == "toolCall"));
        if calls.is_empty() {
            continue;
        }
        let again = |reply: Reply, call: &&Value| reply.call(call["name"].as_str().unwrap(), call["arguments"].clone());
        let without_repair = [&ONE_REPLY[..], &["--set", "toolRepair.enabled=false"]].concat();
        let replay = world.play([calls.iter().fold(Reply::new(), again)], &without_repair);
        let usable_calls = usable(&run);
        score.with_a_call += 1;
        score.valid_as_sent +=
            usize::from(usable_calls.iter().any(|(_, end)| end["result"]["details"]["repairs"].is_null()));
        score.usable_without_repair += usize::from(!usable(&replay).is_empty());
        score.usable_with_repair += usize::from(!usable_calls.is_empty());
        score.on_target +=
            usize::from(usable_calls.iter().any(|(start, _)| start["args"].to_string().contains(target)));
    }
    score
}

#[test]
#[ignore = "needs llama.cpp"]
fn a_small_model_loses_no_call_to_repair_or_to_the_text_protocol() {
    let world = world();
    let free = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
    let port = free.expect("a free port").port();
    let weights = env::var_os("QED_SMALL_MODEL").map_or_else(|| installed("model/model.gguf"), PathBuf::from);
    let flags = format!("--host 127.0.0.1 --port {port} --offline --jinja -c 4096 --parallel 1 --threads 1 --temp 0");
    let launch = world.program(installed("llama/bin/llama-server"), &Vec::from_iter(flags.split(' ')));
    let server = launch.arg("--model").arg(weights).start();
    server.wait_for_stderr("server is listening");
    world.provider("box", Wire::Chat, json!([{"id": "small", "contextWindow": 4096, "maxTokens": 80}]));
    let address = json!({"providers": {"box": {"baseUrl": format!("http://127.0.0.1:{port}/v1")}}});
    world.merge_json("~/.pi/agent/models.json", address);
    world.settings(json!({"context": {"date": false, "git": false}, "httpIdleTimeoutMs": 0}));

    // The whole measurement takes minutes, and one task is enough to show that it still runs.
    let tasks = if env::var_os("QED_ALL_TASKS").is_some() { &TASKS[..] } else { &TASKS[..1] };
    let [native, text] = ["native", "text"].map(|protocol| score(&world, protocol, tasks));
    eprintln!("Of {} replies:\nnative: {native:?}\ntext: {text:?}", tasks.len());
    assert!([&native, &text].iter().all(|score| score.usable_with_repair >= score.usable_without_repair));
    assert!(text.usable_with_repair >= native.usable_with_repair);
}

#[test]
#[ignore = "needs pi"]
fn pi_sends_the_references_that_qed_swapped_in() {
    let world = world();
    world.model(json!({"contextWindow": 16_000}));
    let commands = (0..10).map(|n| Reply::bash(&format!("echo {n}; yes 'some filler' | head -n 330")));
    world.play(commands.chain([Reply::text("Done.")]), &[]).ok();
    let swapped = world.server.last_request().results();
    assert!(swapped[0].contains("store:") && swapped[9].contains("some filler"), "{swapped:?}");

    world.model(json!({"contextWindow": 100_000})).server.script([Reply::text("Yes.")]);
    PI(&world, &["-c", "-p", "Sure?"]).run().ok();
    assert_eq!(world.server.last_request().results(), swapped);
}
