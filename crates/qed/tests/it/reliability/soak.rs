//! One session of many turns, through cut streams, server errors, kills and a full disk.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, fs};

use fastrand::Rng;
use qed_testkit::{Reply, Request, Role, Value, World, json};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use super::Driver;

const SESSION: &str = "../session.jsonl";
/// What the heap may gain in the second half of the run.
const GROWTH_KIB: u64 = 2048;

/// Reads, runs a command that leaves a mark, reads again and answers. Any other request is for a summary.
fn work(prompt: usize, request: &Request) -> Reply {
    let last = request.messages().pop().unwrap();
    let read = || Reply::tool("read", json!({"path": "notes.txt"}));
    let id = |step| format!("call_{prompt}_{step}");
    match last.role {
        Role::User if last.text.ends_with(&format!("Do {prompt}.")) => read().id(&id(1)),
        Role::Tool if last.call_id == id(1) => Reply::bash(&format!("echo {prompt} >> $TMPDIR/marks")).id(&id(2)),
        Role::Tool if last.call_id == id(2) => read().id(&id(3)),
        Role::Tool => Reply::deltas(["Did ".to_owned(), format!("{prompt}.")]),
        _ => Reply::deltas(["It goes", " well."]),
    }
}

/// Scripted anew for each prompt, so that the server forgets the requests.
fn script(world: &World, prompt: usize, requests: &Arc<AtomicUsize>) {
    let requests = Arc::clone(requests);
    world.server.script_with(move |request| match requests.fetch_add(1, Relaxed) {
        count if count % 37 == 5 => Reply::deltas(["Half", " of it"]).cut_after(1),
        count if count % 53 == 7 => Reply::error(503, "Try again"),
        _ => work(prompt, request),
    });
}

impl Driver {
    fn limit_files_to(&self, bytes: Option<u64>) {
        let limit = getrlimit(Resource::Fsize);
        let limit = Rlimit { current: bytes.or(limit.current), ..limit };
        prlimit(Some(Pid::from_child(&self.qed)), Resource::Fsize, limit).unwrap();
    }

    fn heap_kib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.qed.id())).unwrap();
        status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    }
}

/// The text and the call ids of the messages that lead to the last entry.
fn on_the_branch(world: &World) -> HashSet<String> {
    let file = world.read_bytes(SESSION);
    let lines = file.split(|byte| *byte == b'\n').skip(1);
    let entries = Vec::from_iter(lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok()));
    let by_id: HashMap<_, _> = entries.iter().map(|entry| (entry["id"].as_str().unwrap(), entry)).collect();
    let branch = std::iter::successors(entries.last(), |entry| Some(by_id[entry["parentId"].as_str()?]));
    let parts = branch.flat_map(|entry| entry["message"]["content"].as_array()).flatten();
    parts.filter_map(|part| Some(part["text"].as_str().or(part["id"].as_str())?.to_owned())).collect()
}

#[test]
#[ignore = "takes a minute"]
fn a_long_session_with_faults_loses_nothing_and_keeps_its_size() {
    let wanted: u64 = env::var("QED_SOAK_TURNS").map_or(1000, |turns| turns.parse().unwrap());
    let (world, requests, mut random) = (crate::world(), Arc::default(), Rng::with_seed(1));
    world.model(json!({"contextWindow": 8000})).settings(json!({"context": {"git": false, "date": false}}));
    world.write("notes.txt", "A line of the notes.\n".repeat(40));
    let start = || Driver::start(&world, &["--session", SESSION]);
    let (mut driver, mut turns, mut finished, mut heap) = (start(), 0, Vec::new(), Vec::new());
    let (mut kills, mut full_disks) = (0, 0);

    for prompt in 0.. {
        script(&world, prompt, &requests);
        let message = format!("Do {prompt}.");
        // One process lives through the last two thirds, so that a leak has time to show.
        if prompt % 7 == 3 && turns < wanted / 3 {
            driver.send(&json!({"type": "prompt", "message": message}));
            let _ = (0..random.usize(1..45)).any(|_| driver.next()["type"] == "agent_settled");
            drop(driver);
            (driver, kills) = (start(), kills + 1);
        } else if prompt % 23 == 11 {
            driver.limit_files_to(Some(fs::metadata(world.path(SESSION)).unwrap().len() + random.u64(..2500)));
            let result = driver.prompt(&message);
            assert!(result["error"].as_str().is_some_and(|error| error.contains("session.jsonl")), "{result}");
            driver.limit_files_to(None);
            full_disks += 1;
        } else {
            let result = driver.prompt(&message);
            assert_eq!(result["text"], format!("Did {prompt}."), "{result}");
            turns += result["turns"].as_u64().unwrap();
            finished.push(prompt);
            heap.push(driver.heap_kib());
        }
        if turns >= wanted {
            break;
        }
    }
    drop(driver);

    let (kept, marks) = (on_the_branch(&world), world.read(world.tmp.join("marks")));
    let ran: HashSet<usize> = marks.lines().map(|mark| mark.parse().unwrap()).collect();
    assert_eq!(ran.len(), marks.lines().count(), "a command ran twice");
    assert!(ran.iter().all(|prompt| kept.contains(&format!("call_{prompt}_2"))), "a command ran unrecorded");
    for prompt in &finished {
        let is_kept = kept.contains(&format!("Do {prompt}.")) && kept.contains(&format!("Did {prompt}."));
        assert!(is_kept && ran.contains(prompt), "prompt {prompt} is lost");
    }
    let recorded = world.run(&["usage", "all", "--json"]).ok().json()["requests"].as_u64().unwrap();
    assert!(recorded >= turns, "the ledger has {recorded} of {turns} turns");

    let (midway, last) = (heap[heap.len() / 2], heap[heap.len() - 1]);
    println!("{turns} turns, {kills} kills, {full_disks} full disks; heap {midway} KiB midway, {last} at last");
    assert!(last < midway + GROWTH_KIB);
}
