//! pi's example extensions, as its package has them.
//!
//! Each case of `extensions_examples.txt` is played to pi and to qed. It starts with `# FILE FLAGS...`, and each line
//! after that is a step:
//!
//! | Step | Does |
//! |---|---|
//! | `sh SCRIPT` | Runs before the agent starts |
//! | `call TOOL JSON`, `reply TEXT` | Scripts the model, which otherwise says `OK` |
//! | `say TEXT`, `do TEXT` | Sends a prompt over RPC, and waits until its run has settled, or only for the response |
//! | `rpc COMMAND [JSON]` | Sends any other command |
//! | `see TEXT` | Waits until the agent has shown that, or has sent it to the model |
//! | `then SCRIPT` | Runs after the agent has ended, and must succeed |
//! | `enter LINE`, `keys JSON`, `expect TEXT` | The same on a terminal, where a case with these is played |
//!
//! Over RPC, each dialog gets its first option or a yes, and the two agents must show the very same things.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use qed_testkit::{Launch, Process, Reply, Value, World, json};

use super::extensions::world;
use super::{Agent, PI, QED, installed};

const LEAST_DRIVEN: usize = 50;

type Steps<'a> = [(&'a str, &'a str)];

fn examples() -> PathBuf {
    installed("pi/node_modules/@earendil-works/pi-coding-agent/examples/extensions")
}

#[test]
#[ignore = "needs pi"]
fn every_example_loads() {
    let (world, mut flags) = (world(), Vec::new());
    // It is copied to where its one dependency can be found.
    world.write("../gondolin/index.ts", fs::read(examples().join("gondolin/index.ts")).unwrap());
    symlink(installed("gondolin/node_modules"), world.path("../gondolin/node_modules")).unwrap();
    let paths = fs::read_dir(examples()).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| !path.ends_with("README.md")) {
        let path = if path.ends_with("gondolin") { world.path("../gondolin") } else { path };
        flags.extend(["-e".into(), if path.is_dir() { path.join("index.ts") } else { path }]);
    }
    assert_eq!(flags.len() / 2, 78);
    // The first one to start ends the host, so that no example's session starts.
    world.write("first.ts", "export default (pi) => pi.on('session_start', () => { console.log(`${pi.getCommands().length} commands`); process.exit(); });");
    let run = flags.iter().fold(world.qed(&["-e", "first.ts", "-p", "go"]), Launch::arg).run();
    run.stderr_lacks("cannot load").stderr_has(" commands");
}

/// What a record shows of an extension's work, if anything.
fn shown(record: &Value) -> Option<String> {
    let text = |content: &Value| match content.as_array() {
        Some(parts) => Vec::from_iter(parts.iter().filter_map(|part| part["text"].as_str())).join("\n"),
        None => content.as_str().unwrap_or_default().to_owned(),
    };
    let message = &record["message"];
    let line = match record["type"].as_str()? {
        "extension_ui_request" if record.get("report").is_none() => {
            let fields = ["method", "title", "message", "options", "statusText", "widgetLines", "text"];
            Vec::from_iter(fields.iter().filter_map(|key| record.get(key)).map(Value::to_string)).join(" ")
        }
        "tool_execution_end" => format!("{} {}", record["isError"], text(&record["result"]["content"]).trim()),
        "message_end" if message["role"] == "user" || message["role"] == "custom" => text(&message["content"]),
        "response" if record["data"]["cancelled"] == true => "cancelled".into(),
        _ => return None,
    };
    let mut pieces = line.split("\\u001b[");
    let first = pieces.next()?.to_owned();
    Some(pieces.fold(first, |plain, piece| plain + piece.split_once('m').map_or(piece, |(_, rest)| rest)))
}

fn records(process: &Process) -> Vec<Value> {
    let stdout = process.stdout();
    stdout.split_inclusive('\n').filter(|line| line.ends_with('\n')).filter_map(|line| line.parse().ok()).collect()
}

fn over_rpc(world: &World, launch: Launch, steps: &Steps<'_>) -> Vec<String> {
    let (mut process, mut answered) = (launch.arg("--mode").arg("rpc").open_stdin().start(), 0);
    let trace = |records: &[Value]| Vec::from_iter(records.iter().filter_map(shown));
    for (id, &(verb, rest)) in steps.iter().enumerate() {
        let (kind, fields) = rest.split_once(' ').unwrap_or((rest, "{}"));
        let (id, from) = (id.to_string(), records(&process).len());
        match verb {
            "say" | "do" => process.send(format!("{}\n", json!({"id": id, "type": "prompt", "message": rest}))),
            "rpc" => {
                let mut command: Value = fields.parse().unwrap();
                (command["id"], command["type"]) = (json!(id), json!(kind));
                process.send(format!("{command}\n"));
            }
            "see" => {}
            _ => continue,
        }
        process.wait_until(&format!("{verb} {rest}"), || {
            let records = records(&process);
            for dialog in &records[std::mem::replace(&mut answered, records.len())..] {
                let mut response = match dialog["method"].as_str() {
                    Some("select") => json!({"value": dialog["options"][0]}),
                    Some("confirm") => json!({"confirmed": true}),
                    Some("input" | "editor") => json!({"value": "typed"}),
                    _ => continue,
                };
                (response["type"], response["id"]) = (json!("extension_ui_response"), dialog["id"].clone());
                process.send(format!("{response}\n"));
            }
            match verb {
                "say" => records[from..].iter().any(|record| record["type"] == "agent_settled"),
                "see" => {
                    trace(&records).iter().any(|line| line.contains(rest))
                        || world.server.requests().iter().any(|request| request.mentions(rest))
                }
                _ => records.iter().any(|record| record["type"] == "response" && record["id"] == id),
            }
        });
    }
    let seen = trace(&records(&process));
    process.close_stdin();
    process.wait();
    let steady = |line: String| {
        let line = line.replace(world.root.to_str().unwrap(), "");
        if line.contains("System: ") { line.replace(|letter: char| letter.is_ascii_digit(), "") } else { line }
    };
    seen.into_iter().map(steady).collect()
}

fn on_a_terminal(launch: Launch, steps: &Steps<'_>) {
    let terminal = launch.arg("-e").arg("../ready.ts").terminal(40, 100);
    terminal.expect("ready to go");
    for &(verb, rest) in steps {
        match verb {
            // A paste, so that no list of commands opens and takes the Enter.
            "enter" => terminal.type_keys(&format!("\x1b[200~{rest} \x1b[201~")).expect(rest).type_keys("\r"),
            "keys" => terminal.type_keys(rest.parse::<Value>().unwrap().as_str().unwrap()),
            "expect" => terminal.expect(rest),
            _ => continue,
        };
    }
}

fn play(agent: Agent, title: &str, steps: &Steps<'_>) -> Vec<String> {
    let world = world();
    world.write(
        "../ready.ts",
        "export default (pi) => pi.on('session_start', (_, ctx) => ctx.ui.setWidget('ready', ['ready to go']));",
    );
    let of = |wanted: &'static str| steps.iter().filter(move |(verb, _)| *verb == wanted).map(|(_, rest)| *rest);
    of("sh").for_each(|script| drop(world.sh(script)));
    let reply = |&(verb, rest): &(&str, &str)| match (verb, rest.split_once(' ')) {
        ("call", Some((tool, input))) => Some(Reply::tool(tool, input.parse().unwrap())),
        ("reply", _) => Some(Reply::text(rest.replace("\\n", "\n"))),
        _ => None,
    };
    let mut replies = VecDeque::from_iter(steps.iter().filter_map(reply));
    world.server.script_with(move |_| replies.pop_front().unwrap_or_else(|| Reply::text("OK")));

    let mut words = title.split(' ');
    let example = examples().join(words.next().unwrap());
    let launch = words.fold(agent(&world, &["--approve", "-e"]).arg(example), Launch::arg);
    let mut seen = Vec::new();
    match of("expect").next() {
        Some(_) => on_a_terminal(launch, steps),
        None => seen = over_rpc(&world, launch, steps),
    }
    of("then").for_each(|script| drop(world.sh(script)));
    seen
}

/// `QED_CASE=todo,hello` plays only the cases with one of those words in their title.
#[test]
#[ignore = "needs pi"]
fn the_examples_do_their_jobs_as_under_pi() {
    let cases = Vec::from_iter(include_str!("extensions_examples.txt").split("\n# ").skip(1));
    assert!(cases.len() >= LEAST_DRIVEN);
    let (wanted, mut failed) = (std::env::var("QED_CASE").unwrap_or_default(), Vec::new());
    for (title, steps) in cases.iter().filter_map(|case| case.split_once('\n')) {
        let steps = Vec::from_iter(steps.lines().filter_map(|step| step.split_once(' ')));
        let compare = || assert_eq!(play(QED, title, &steps), play(PI, title, &steps), "{title}");
        if wanted.split(',').any(|word| title.contains(word)) && std::panic::catch_unwind(compare).is_err() {
            failed.push(title);
        }
    }
    assert!(failed.is_empty(), "{failed:?}");
}
