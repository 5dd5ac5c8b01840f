//! `receive`.

use qed_testkit::{Reply, Value, json};
use rustix::process::Signal;

use super::{Harbour, kinds};

#[test]
fn the_history_has_each_activity_paired_and_resumes_from_any_cursor() {
    let world = Harbour::with(&[]);
    world.model(json!({"cost": {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}}));
    world.server.script([Reply::bash("seq 20").thinking("Count.", "s"), Reply::deltas(["Twen", "ty."])]);
    world.fleet(&["send", "a", "count", "--wait"]).ok();
    let events = world.history("run.finished", 1);
    assert_eq!(
        kinds(&events),
        "run.started prompt thinking.started thinking.finished tool.started tool.finished message.started \
         message.finished run.finished"
    );
    for (start, finish) in [(0, 8), (2, 3), (4, 5), (6, 7)] {
        assert_eq!(events[start]["activityId"], events[finish]["activityId"]);
    }
    assert_eq!((&events[4]["args"]["command"], &events[7]["text"]), (&json!("seq 20"), &json!("Twenty.")));
    assert!(events[8]["cost"].as_f64().unwrap() > 0.0);

    let rest = world.receive(&["--json", "--after", events[3]["cursor"].as_str().unwrap()], "run.finished", 1);
    assert_eq!(Vec::from_iter(rest.lines().map(|line| line.parse::<Value>().unwrap())), events[4..]);
    let brief = world.receive(&["--from-start"], "Run finished", 1);
    assert!(brief.contains("Prompt\n  count\n") && brief.contains("  8\n  [") && !brief.contains("v1."), "{brief}");
    assert!(world.receive(&["--from-start", "--verbose"], "Run finished", 1).contains("  20\n"));
}

#[test]
fn a_bad_foreign_future_or_pruned_cursor_is_an_error() {
    let world = Harbour::with(&["--set", "fleet.keepDays=1e-12"]);
    let id = world.status()["id"].as_str().unwrap().to_owned();
    let after = |cursor: &str| world.fleet(&["receive", "a", "--after", cursor]).exits(2);
    after("yesterday").stderr_has("no cursor");
    after("v1.abc.0").stderr_has("another agent's");
    after(&format!("v1.{id}.1")).stderr_has("past");
    for text in ["one", "two"] {
        world.echo().fleet(&["send", "a", text]).ok();
        world.fleet(&["wait", "a"]).ok();
        world.sleeps();
    }
    after(&format!("v1.{id}.1")).stderr_has("no longer kept");
    assert_eq!(world.heard(), ["one", "two"]);
}

#[test]
fn output_is_bounded_masked_and_free_of_control_codes() {
    const SECRET: &str = "s3cr3t-0123456789abcdef";
    let world = Harbour::with(&[]);
    world.write(".env", format!("API_TOKEN={SECRET}\n"));
    let write = Reply::tool("write", json!({"path": "big", "content": "x".repeat(20_000)}));
    world.server.script([write, Reply::text(format!("\x1b]0;title\x07\u{9b}2J{SECRET} {}", "é".repeat(50_000)))]);
    world.fleet(&["send", "a", &format!("use {SECRET}"), "--wait"]).ok();
    let events = world.history("run.finished", 1);
    let find = |kind: &str| events.iter().find(|event| event["type"] == kind).unwrap();
    assert!(find("tool.started")["args"].is_null() && find("tool.started")["argsTruncated"] == true);
    let text = find("message.finished")["text"].as_str().unwrap();
    assert!(text.len() <= 64 << 10 && text.ends_with("[cut]"));
    for shown in [text.to_owned(), json!(events).to_string(), world.receive(&["--from-start"], "Run finished", 1)] {
        assert!(!shown.contains(SECRET) && !shown.contains(['\x1b', '\x07', '\u{9b}']));
    }
}

#[test]
fn a_stopped_reader_stalls_nobody_and_misses_nothing() {
    let world = Harbour::with(&[]);
    world.echo().fleet(&["send", "a", "0", "--wait"]).ok();
    let reader = world.start(&["fleet", "receive", "a", "--from-start", "--json"]);
    reader.wait_for_stdout("run.finished").signal(Signal::STOP);
    for number in 1..30 {
        world.fleet(&["send", "a", &number.to_string(), "--follow-up"]).ok();
    }
    world.fleet(&["wait", "a"]).ok().prints("re: 29\n");
    reader.signal(Signal::CONT);
    reader.wait_until("every run", || reader.stdout().matches("run.finished").count() == 30).signal(Signal::INT);
    let events = reader.wait().exits(130).events();
    let numbers = events
        .iter()
        .map(|event| event["cursor"].as_str().unwrap().rsplit('.').next().unwrap().parse::<usize>().unwrap());
    assert!(numbers.eq(1..=150));
}
