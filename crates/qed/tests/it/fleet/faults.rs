//! Processes that die or hang.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use qed_testkit::{Reply, eventually, json};
use rustix::process::{Pid, Signal, test_kill_process};

use super::{Harbour, kinds, said};

#[test]
fn a_worker_that_dies_just_after_accepting_delivers_once_and_is_never_called_working() {
    let world = Harbour(crate::world());
    // The key's command keeps the worker from getting as far as the session.
    let (started, go) = (world.path("../started"), world.path("../go"));
    let key = format!("!touch {started:?}; while [ ! -e {go:?} ]; do sleep 0.01; done; echo key");
    world.echo().write(&go, "").merge_json("~/.pi/agent/models.json", json!({"providers": {"test": {"apiKey": key}}}));
    world.fleet(&["create", "a"]).ok();
    world.sh("rm ../started ../go");
    world.fleet(&["send", "a", "only once"]).ok();
    eventually("the worker has started", || started.exists());
    world.reaches("working");
    world.kill();
    assert_eq!((&world.status()["state"], &world.status()["waiting"]), (&json!("interrupted"), &json!(1)));
    assert_eq!(world.fleet(&["list", "--json"]).json()[0]["state"], "interrupted");

    world.write(&go, "");
    world.fleet(&["wait", "a"]).ok().prints("re: only once\n");
    assert_eq!((world.heard(), world.server.requests().len()), (vec!["only once".to_owned()], 1));
}

#[test]
fn the_session_decides_when_the_journal_has_not_heard_of_a_delivery() {
    let world = Harbour::with(&[]);
    // A prompt is saved before its checks are first run, and the journal hears of it only after.
    world.echo().fleet(&["send", "a", "saved", "--check", "touch checking; sleep 600"]).ok();
    eventually("the check runs", || world.exists("checking"));
    assert_eq!(world.status()["waiting"], 1);
    world.kill();
    world.fleet(&["wait", "a"]).exits(1).stderr_has("interrupted");
    assert_eq!((world.heard(), world.server.requests().len()), (vec!["saved".to_owned()], 0));
    assert_eq!(kinds(&world.history("run.interrupted", 1)), "run.started prompt run.interrupted");
}

#[test]
fn an_interrupted_agent_says_so_until_new_work_and_runs_nothing_again() {
    let world = Harbour::with(&[]);
    world.server.script([Reply::bash("echo ran >> log; sleep 600 & echo $! > pid; wait"), Reply::text("Fine.")]);
    let sender = world.start(&["fleet", "send", "a", "work", "--wait"]);
    eventually("the command runs", || world.exists("pid") && world.read("pid").ends_with('\n'));
    assert!(world.signal(Signal::KILL));
    sender.wait().exits(1).stderr_has("interrupted");
    world.sleeps();
    assert_eq!(world.status()["state"], "interrupted");
    let sleeper = Pid::from_raw(world.read("pid").trim().parse().unwrap()).unwrap();
    eventually("its command has ended", || test_kill_process(sleeper).is_err());

    world.fleet(&["send", "a", "go on", "--wait"]).ok().prints("Fine.\n");
    assert_eq!((world.read("log"), &world.status()["state"]), ("ran\n".to_owned(), &json!("idle")));
}

#[test]
fn a_hung_agent_is_destroyed() {
    let world = Harbour::with(&[]);
    world.server.script([Reply::deltas(["a", "b"]).stall_after(1)]);
    let sender = world.start(&["fleet", "send", "a", "work", "--wait"]);
    world.server.wait_for_requests(1);
    world.history("message.started", 1);
    let pid = Pid::from_raw(world.status()["pid"].as_i64().unwrap() as i32).unwrap();
    assert!(world.signal(Signal::STOP));
    world.fleet(&["destroy", "a"]).ok();
    eventually("its process is gone", || test_kill_process(pid).is_err());
    sender.wait().exits(1).stderr_has("no agent");
    assert!(world.files("~/.qed/fleet").is_empty());
}

#[test]
fn a_destruction_that_was_cut_short_is_finished_by_the_next_maker() {
    let world = Harbour::with(&[]);
    world.server.script([Reply::deltas(["a", "b"]).stall_after(1)]);
    world.fleet(&["send", "a", "work"]).ok();
    world.history("message.started", 1);
    let pid = Pid::from_raw(world.status()["pid"].as_i64().unwrap() as i32).unwrap();
    assert!(world.signal(Signal::STOP));
    let destroyer = world.start(&["fleet", "destroy", "a"]);
    eventually("its name is free", || world.fleet(&["list", "--json"]).json() == json!([]));
    drop(destroyer);
    world.fleet(&["create", "a"]).ok();
    eventually("its process is gone", || test_kill_process(pid).is_err());
    assert_eq!(world.files("~/.qed/fleet").len(), 2);
}

#[test]
fn racing_makers_get_one_agent() {
    let world = Harbour(crate::world());
    let makers: Vec<_> = (0..4).map(|_| world.start(&["fleet", "create", "a"])).collect();
    assert_eq!(makers.into_iter().map(|maker| maker.wait()).filter(|run| run.code == Some(0)).count(), 1);
    assert_eq!(world.files("~/.qed/fleet").len(), 2);
}

#[test]
fn racing_senders_under_kills_get_each_message_through_once_and_in_order() {
    storm(15, 10);
}

#[test]
#[ignore = "starts over a thousand processes"]
fn a_thousand_sends_under_a_hundred_kills() {
    storm(250, 100);
}

/// Four clients send `each` messages apiece. One that is killed before it is acknowledged sends again under its key.
fn storm(each: usize, kills: usize) {
    const CLIENTS: usize = 4;
    let world = Harbour::with(&["--set", "compaction.enabled=false", "--set", "context.git=false"]);
    world.model(json!({"contextWindow": 100_000_000}));
    // So that there is nearly always a worker to kill.
    world.server.script_with(|_| Reply::deltas(["Do", "ne."]).delay(Duration::from_millis(40)));
    let (sent, killed) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let client = |client: usize| {
        let mut random = fastrand::Rng::with_seed(client as u64);
        for number in 0..each {
            let text = format!("{client} {number}");
            let flag = if random.u8(..8) == 0 { "--follow-up" } else { "--quiet" };
            loop {
                let is_due =
                    |killed: usize| killed < kills && killed * each * CLIENTS * 4 / 5 <= sent.load(SeqCst) * kills;
                let strikes = killed.fetch_update(SeqCst, SeqCst, |killed| is_due(killed).then_some(killed + 1));
                let mut sender = world.qed(&["fleet", "send", "a", &text, "--key", &text, flag]).command();
                let mut sender = sender.stdout(std::process::Stdio::null()).spawn().unwrap();
                if strikes.is_ok() {
                    thread::sleep(Duration::from_micros(random.u64(..30_000)));
                }
                let hits_worker = strikes.is_ok() && random.u8(..3) > 0 && world.signal(Signal::KILL);
                if strikes.is_ok() && !hits_worker {
                    sender.kill().unwrap();
                }
                match sender.wait().unwrap().code() {
                    Some(code) => {
                        assert_eq!(code, 0);
                        killed.fetch_sub(usize::from(strikes.is_ok() && !hits_worker), SeqCst);
                        break;
                    }
                    None => continue,
                }
            }
            sent.fetch_add(1, SeqCst);
        }
    };
    thread::scope(|scope| (0..CLIENTS).for_each(|number| drop(scope.spawn(move || client(number)))));
    world.fleet(&["send", "a", "end", "--follow-up", "--wait"]).ok();
    assert_eq!(killed.into_inner(), kills);

    let heard = world.heard();
    for client in 0..CLIENTS {
        let own = heard.iter().filter_map(|text| text.strip_prefix(&format!("{client} "))?.parse::<usize>().ok());
        assert_eq!(Vec::from_iter(own), Vec::from_iter(0..each), "client {client}");
    }
    assert_eq!(said(&world.server.last_request()), heard);
    let prompts = world.history("prompt", heard.len()).into_iter().filter(|event| event["type"] == "prompt");
    assert_eq!(Vec::from_iter(prompts.map(|event| event["text"].as_str().unwrap().to_owned())), heard);
}
