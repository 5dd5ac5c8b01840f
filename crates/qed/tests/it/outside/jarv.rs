//! `qed import jarv`, on files that jarv itself has just written.

use std::env;
use std::process::Command;

use qed_testkit::{Reply, Role, Run, Wire, World, json};

use super::installed;
use crate::import::{contents, sessions};
use crate::world;

const KEY: &str = "sk-jarv-0123456789abcdefghij";

/// jarv looks for updates and catalogues, so the test starts again where there is no network but loopback.
fn is_cut_off() -> bool {
    if env::var_os("QED_TEST_CUT_OFF").is_some() {
        return true;
    }
    let mut again = Command::new("unshare");
    again.args([
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        r#"PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && "$@""#,
        "sh",
    ]);
    again.arg(env::current_exe().unwrap()).args(["--exact", std::thread::current().name().unwrap(), "--ignored"]);
    let output = again.env("QED_TEST_CUT_OFF", "1").output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    false
}

fn jarv(world: &World, args: &[&str]) -> Run {
    world.program(installed("jarv/bin/jarv"), args).env("TERM_SESSION_ID", "one").run().ok()
}

fn ask(world: &World, prompt: &str, replies: impl IntoIterator<Item = Reply>) {
    world.server.script(replies);
    jarv(world, &["--non-interactive", "--output-format", "text", prompt]);
}

fn goes_on_where_jarv_left_off(provider: &str, wire: Wire) {
    let world = world().speaking(wire);
    world.write("~/.pi/agent/settings.json", "{}").server.lenient();
    let url = world.server.base_url(wire);
    world.merge_json("~/.jarv/config.json", json!({"check_updates": false, "provider": provider, "model": "m"}));
    for [key, value] in [["base_url", &url], ["api_key", KEY], ["command_timeout", "7"], ["colour", "false"]] {
        jarv(&world, &["/set", key, value]);
    }
    ask(&world, "Put this away", [Reply::text("Away.")]);
    jarv(&world, &["/archive"]);
    let count =
        Reply::new().thinking("Counting will do.", "signed").call("run_command", json!({"command": "seq 20000"}));
    ask(&world, "Count far", [count.usage(100, 10).cached(40, 0), Reply::text("Counted.")]);
    let child = Reply::tool("finish", json!({"longform": "The whole report.", "tldr": "In short."}));
    let spawn = Reply::tool("spawn", json!({"children": [{"label": "scout", "task": "Look about"}]}));
    ask(&world, "Send a scout", [spawn, child, Reply::text("Scouted.")]);
    for (prompt, answer) in [("A wrong turn", "Lost."), ("Another wrong turn", "Lost again.")] {
        ask(&world, prompt, [Reply::text(answer)]);
        jarv(&world, &["/undo"]);
    }

    let before = contents(&world, "~/.jarv");
    world.run(&["import", "jarv"]).ok().quiet().stdout_lacks(KEY).stdout_has("2 new").stdout_lacks("turn_summary");
    assert_eq!(contents(&world, "~/.jarv"), before);
    let settings = json!({"defaultProvider": provider.replace("openai", "jarv").replace("anthropic", "jarv"),
        "defaultModel": "m", "commandTimeout": 7, "color": false});
    assert_eq!(world.read_json("~/.pi/agent/settings.json"), settings);
    assert_eq!((sessions(&world, "--all").len(), sessions(&world, "--archived").len()), (1, 1));
    world.run(&["-c", "/tree"]).ok().stdout_has("A wrong turn").stdout_has("Another wrong turn");

    let records = world.entries_of("~/.jarv/usage.jsonl");
    let sum = |field: &str| json!(records.iter().filter_map(|record| record[field].as_u64()).sum::<u64>());
    let usage = world.run(&["usage", "all", "--json"]).ok().json();
    assert_eq!((&usage["requests"], &usage["output_tokens"]), (&json!(8), &sum("output_tokens")));
    assert_eq!((&usage["cache_read_tokens"], sum("cached_input_tokens")), (&json!(40), json!(40)));
    assert_eq!(world.run(&["-c", "usage", "session", "--json"]).ok().json()["requests"], 7);

    // The model reads what jarv had kept aside, by the references that the results now have.
    let mut is_first = true;
    world.server.route("/v1/models", Reply::json(json!({"data": [{"id": "m", "owned_by": "vllm"}]})));
    world.server.script_with(move |request| match std::mem::take(&mut is_first) {
        true => request.results().iter().zip([12_345, 1]).fold(Reply::new(), |reply, (result, offset)| {
            let path = result.rsplit(' ').next().unwrap().trim_end_matches(']');
            reply.call("read", json!({"path": path, "offset": offset, "limit": 1}))
        }),
        false => Reply::text("Went on."),
    });
    world.run(&["-c", "-p", "Go on"]).ok().prints("Went on.\n");
    let request = world.server.last_request();
    assert_eq!(request.key(), Some(KEY));
    assert!(request.texts(Role::Assistant).concat().contains("Scouted.") && !request.mentions("wrong turn"));
    assert_eq!(request.calls()[0].name, "bash");
    assert!(request.results()[2].contains("12345") && request.results()[3].contains("The whole report."));

    let before = (contents(&world, "~/.pi"), contents(&world, "~/.qed/usage"));
    jarv(&world, &["/archive"]);
    world.run(&["import", "jarv"]).ok().stdout_lacks("imported");
    assert_eq!((contents(&world, "~/.pi"), contents(&world, "~/.qed/usage")), before);
}

#[test]
#[ignore = "needs jarv"]
fn qed_goes_on_where_jarv_left_off() {
    if is_cut_off() {
        for (provider, wire) in [("vllm", Wire::Chat), ("openai", Wire::Responses), ("anthropic", Wire::Anthropic)] {
            goes_on_where_jarv_left_off(provider, wire);
        }
    }
}
