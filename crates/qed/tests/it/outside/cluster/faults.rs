//! Workers die, sleep and are cut off, and so does the server.

use std::time::Duration;

use qed_testkit::{Reply, Signal, eventually, free_port};

use super::*;

/// A worker in a network namespace of its own, whose only ways out are its link's.
struct Host {
    name: String,
    link: Process,
    worker: Option<Process>,
}

impl Host {
    fn new(world: &World, name: &str, ports: &[u16]) -> Self {
        let ports: Vec<_> = ports.iter().map(u16::to_string).collect();
        let link = relay(world, &Vec::from_iter(["namespace"].into_iter().chain(ports.iter().map(String::as_str))));
        let mut host = Self { name: name.into(), link, worker: None };
        host.restart(world);
        host
    }

    /// The worker that it had is killed.
    fn restart(&mut self, world: &World) {
        self.worker = None;
        let enter = format!("exec nsenter --target {} --user --preserve-credentials --net \"$@\"", self.link.stdout().trim());
        let worker = Temporal::worker(world, &self.name, &["--slots=2"]).after(&enter).start();
        worker.wait_for_stderr(" offers ");
        self.worker = Some(worker);
    }

    fn signal(&self, signal: Signal) {
        self.worker.as_ref().unwrap().signal(signal);
    }
}

/// Whether a command that an agent has run, with `word` in it, is alive.
fn is_running(word: &str) -> bool {
    let commands = std::fs::read_dir("/proc").unwrap().flatten().filter_map(|it| std::fs::read(it.path().join("cmdline")).ok());
    commands.into_iter().any(|command| String::from_utf8_lossy(&command).contains(word))
}

#[test]
#[ignore = "needs Temporal and network namespaces"]
fn no_agent_outlives_its_worker_s_lease_or_a_cancellation() {
    let world = crate::world();
    let temporal = temporal(&world);
    world.settings(json!({"cluster": {"lease": 8}}));
    let mut host = Host::new(&world, "one", &[temporal.port, world.server.port()]);
    for (number, fault) in ["killed", "suspended", "cut off", "cancelled", "cancelled in Temporal", "terminated"].into_iter().enumerate() {
        // No other process has these digits.
        let word = format!("900.{}{number}", std::process::id());
        let command = format!("sleep {word} & sleep {word}");
        world.server.script([Reply::bash(&command), Reply::text("Done.")]);
        let id = create(&world, json!({"goal": fault, "budget": {"turns": 20}}));
        let run = world.start(&["mission", "run", &id]);
        eventually("the agent is at work", || is_running(&word));
        match fault {
            "killed" => host.signal(Signal::KILL),
            "suspended" => host.signal(Signal::STOP),
            "cut off" => host.link.signal(Signal::STOP),
            "cancelled" => drop(world.run(&["mission", "cancel", &id]).ok()),
            "cancelled in Temporal" => drop(temporal.ask(&world, &["workflow", "cancel", "-w", &id]).run().ok()),
            _ => drop(temporal.ask(&world, &["workflow", "terminate", "-w", &id]).run().ok()),
        }
        eventually(&format!("the agent has stopped: {fault}"), || !is_running(&word));
        eventually(&format!("the job is given up: {fault}"), || ended(&world, &id, "lost").len() == 1);
        match fault {
            "killed" => host.restart(&world),
            "suspended" => host.signal(Signal::CONT),
            _ => host.link.signal(Signal::CONT),
        }
        let (code, turns) = match fault {
            "cancelled" | "cancelled in Temporal" => (130, 1.0),
            // A job that cannot say what it has spent is charged its whole slice.
            "terminated" => (130, 10.0),
            _ => (0, 11.0),
        };
        run.wait().exits(code);
        assert_eq!(view(&world, "show", &id)["spent"]["turns"], turns, "{fault}");
    }
}

#[test]
#[ignore = "needs Temporal and network namespaces, and takes minutes"]
fn two_hundred_tasks_on_four_hosts_survive_every_fault_and_keep_their_budget() {
    const TASKS: usize = 200;
    let (world, git_port) = (obedient(), free_port());
    let mut temporal = Temporal::start(&world, &program(), Some(world.root.join("temporal.db")));
    let daemon = [&format!("--port={git_port}"), "--listen=127.0.0.1", "--export-all", "--enable=receive-pack", "--verbose"];
    let daemon = world.program(world.sh("echo $(git --exec-path)/git-daemon").trim(), &daemon).arg(&temporal.remote).start();
    daemon.wait_for_stderr("Ready");
    let remote = format!("git://127.0.0.1:{git_port}{}", temporal.remote.display());
    world.settings(json!({"cluster": {"gitRemote": remote, "lease": 12, "historyEvents": 1500}}));
    let ports = [temporal.port, git_port, world.server.port()];
    let mut hosts = ["a", "b", "c", "d"].map(|name| Host::new(&world, name, &ports));

    // The tasks need 400 turns, so the budget runs out in the midst of the faults.
    let id = create(&world, json!({"goal": "Survive", "budget": {"turns": 260}, "tasks": many(TASKS)}));
    let start = |arguments: &[&str]| world.qed(arguments).patience(Duration::from_secs(900)).start();
    let requests = || world.server.requests().len();
    let spent = || view(&world, "show", &id)["spent"]["turns"].as_f64().unwrap();
    // So that the fault has a job to hit.
    let when_busy = |run: &Process, host: &Host, after: usize| {
        let errands = world.root.join("hosts").join(&host.name).join("errands");
        run.wait_until("a host is busy", || requests() >= after && errands.read_dir().is_ok_and(|mut it| it.next().is_some()));
    };
    let until_lost = |run: &Process, host: &Host| {
        let owner = format!("-{}-", host.worker.as_ref().unwrap().id());
        run.wait_until("its job is given up", || {
            std::thread::sleep(Duration::from_millis(500));
            ended(&world, &id, "lost").iter().any(|job| job["owner"].to_string().contains(&owner))
        });
    };

    let run = start(&["mission", "run", &id]);
    when_busy(&run, &hosts[0], 20);
    hosts[0].restart(&world);
    when_busy(&run, &hosts[1], 40);
    hosts[1].link.signal(Signal::STOP);
    until_lost(&run, &hosts[1]);
    hosts[1].link.signal(Signal::CONT);
    run.wait().exits(1).stderr_has("`turns` is spent");
    assert!(requests() as f64 <= spent() && spent() == 260.0, "{} requests, {} charged", requests(), spent());

    let run = start(&["mission", "resume", &id, "--budget=turns=3000"]);
    when_busy(&run, &hosts[2], requests() + 10);
    hosts[2].signal(Signal::STOP);
    until_lost(&run, &hosts[2]);
    hosts[2].signal(Signal::CONT);
    when_busy(&run, &hosts[3], requests() + 10);
    hosts[3].restart(&world);
    when_busy(&run, &hosts[0], requests() + 10);
    temporal.kill();
    temporal.revive(&world);
    run.wait().ok().stdout_has("verified");

    assert_done_once(&world, &id, TASKS);
    assert!(requests() as f64 <= spent() && spent() <= 3000.0, "{} requests, {} charged", requests(), spent());
    eventually("no job is left", || !is_running(&format!("job\0{id}")));
    world.sh("git fsck --no-dangling");
}
