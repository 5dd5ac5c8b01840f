//! Workers die, sleep and are cut off, and so does the server.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use qed_testkit::{Gate, Reply, Signal, eventually, free_port};

use super::network::Host;
use super::*;
use crate::missions::obey;

/// Whether a command that an agent has run, with `word` in it, is alive.
fn is_running(word: &str) -> bool {
    let commands =
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(|it| std::fs::read(it.path().join("cmdline")).ok());
    commands.into_iter().any(|command| String::from_utf8_lossy(&command).contains(word))
}

#[test]
#[ignore = "needs Temporal and network namespaces"]
fn no_agent_outlives_its_worker_s_lease_or_a_cancellation() {
    let world = crate::world();
    let temporal = temporal(&world);
    world.settings(json!({"cluster": {"lease": 10}}));
    let mut host = Host::new(&world, "one", &temporal, None);
    for (number, fault) in
        ["killed", "suspended", "cut off", "cancelled", "cancelled in Temporal", "terminated"].into_iter().enumerate()
    {
        // No other process has these digits.
        let word = format!("900.{}{number}", std::process::id());
        let command = format!("sleep {word} & sleep {word}");
        world.server.script([Reply::bash(&command), Reply::text("Done.")]);
        let id = create(&world, json!({"goal": fault, "budget": {"turns": 20}}));
        let run = world.start(&["mission", "run", &id]);
        run.wait_until("the agent is at work", || is_running(&word));
        match fault {
            "killed" => host.signal(Signal::KILL),
            "suspended" => host.signal(Signal::STOP),
            "cut off" => host.set_link(&world, "down"),
            "cancelled" => drop(world.run(&["mission", "cancel", &id]).ok()),
            "cancelled in Temporal" => drop(temporal.ask(&world, &["workflow", "cancel", "-w", &id]).run().ok()),
            _ => drop(temporal.ask(&world, &["workflow", "terminate", "-w", &id]).run().ok()),
        }
        eventually(&format!("the agent has stopped: {fault}"), || !is_running(&word));
        eventually(&format!("the job is given up: {fault}"), || ended(&world, &id, "lost").len() == 1);
        match fault {
            "killed" => host.restart(&world),
            "suspended" => host.signal(Signal::CONT),
            _ => host.set_link(&world, "up"),
        }
        let (code, turns) = match fault {
            "cancelled" | "cancelled in Temporal" => (130, 1.0),
            // A job that cannot say what it has spent is charged its whole slice.
            "terminated" => (130, 10.0),
            _ => (0, 11.0),
        };
        run.wait().exits(code);
        assert_eq!(view(&world, "show", &id)["spent"]["turns"], turns, "{fault}");
        if matches!(fault, "killed" | "cancelled" | "cancelled in Temporal") {
            record(&world, &temporal, &id, &fault.to_lowercase().replace(' ', "-"));
        }
    }
}

#[test]
#[ignore = "needs Temporal and network namespaces, and takes minutes"]
fn two_hundred_tasks_on_four_hosts_survive_every_fault_and_keep_their_budget() {
    const TASKS: usize = 200;
    let (world, git_port) = (crate::world(), free_port());
    let mut temporal = Temporal::start(&world, &program(), Some(world.root.join("temporal.db")));
    let daemon =
        [&format!("--port={git_port}"), "--listen=127.0.0.1", "--export-all", "--enable=receive-pack", "--verbose"];
    let daemon =
        world.program(world.sh("echo $(git --exec-path)/git-daemon").trim(), &daemon).arg(&temporal.remote).start();
    daemon.wait_for_stderr("Ready");
    let remote = format!("git://127.0.0.1:{git_port}{}", temporal.remote.display());
    world.settings(json!({"cluster": {"gitRemote": remote, "lease": 12, "historyEvents": 1500}}));
    let [mut a, b, c, mut d] = ["a", "b", "c", "d"].map(|name| Host::new(&world, name, &temporal, Some(git_port)));

    // The tasks need 400 turns, so the budget runs out in the midst of the faults.
    let id = create(&world, json!({"goal": "Survive", "budget": {"turns": 260}, "tasks": many(TASKS)}));
    let count = Arc::new(AtomicUsize::new(0));
    let requests = || count.load(Ordering::SeqCst);
    let spent = || view(&world, "show", &id)["spent"]["turns"].as_f64().unwrap();
    // Runs the mission until a reply to each of two hosts is held, so that their faults have a job to hit.
    let catch = |arguments: &[&str], names: [&'static str; 2]| {
        let (gate, free) = (Gate::new(), Arc::new(Mutex::new(names.to_vec())));
        let (held, uncaught, count) = (gate.clone(), free.clone(), count.clone());
        world.server.script_with(move |request| {
            let is_caught = uncaught.lock().unwrap().extract_if(.., |name| Host::has_sent(name, request)).count() > 0;
            count.fetch_add(1, Ordering::SeqCst);
            if is_caught { obey(request).hold_after(0, &held) } else { obey(request) }
        });
        let run = world.qed(arguments).patience(Duration::from_secs(900)).start();
        run.wait_until("both hosts are at work", || free.lock().unwrap().is_empty());
        (run, gate)
    };
    let until_lost = |run: &Process, pids: [u32; 2]| {
        run.wait_until("their jobs are given up", || {
            std::thread::sleep(Duration::from_millis(500));
            let owners =
                Value::from_iter(ended(&world, &id, "lost").iter().map(|job| job["owner"].clone())).to_string();
            pids.iter().all(|pid| owners.contains(&format!("-{pid}-")))
        });
    };

    let ((run, gate), pids) = (catch(&["mission", "run", &id], ["a", "b"]), [a.pid(), b.pid()]);
    b.set_link(&world, "down");
    a.restart(&world);
    gate.open();
    until_lost(&run, pids);
    b.set_link(&world, "up");
    run.wait().exits(1).stderr_has("`turns` is spent");
    assert!(requests() as f64 <= spent() && spent() == 260.0, "{} requests, {} charged", requests(), spent());

    let ((run, gate), pids) =
        (catch(&["mission", "resume", &id, "--budget=turns=3000"], ["c", "d"]), [c.pid(), d.pid()]);
    c.signal(Signal::STOP);
    d.restart(&world);
    // The suspended worker's agent now finishes, and its result comes too late.
    gate.open();
    temporal.kill();
    temporal.revive(&world);
    until_lost(&run, pids);
    c.signal(Signal::CONT);
    run.wait().ok().stdout_has("verified");

    assert_done_once(&world, &id, TASKS);
    assert!(requests() as f64 <= spent() && spent() <= 3000.0, "{} requests, {} charged", requests(), spent());
    temporal.ask(&world, &["workflow", "list"]).run().ok().stdout_has("ContinuedAsNew");
    eventually("no job is left", || !is_running(&format!("job\0{id}")));
    world.sh("git fsck --no-dangling");
}
