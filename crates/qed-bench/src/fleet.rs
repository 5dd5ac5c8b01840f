//! Background agents. qed and pi-fleet spell their commands alike.

use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use qed_testkit::{Reply, eventually};

use crate::agent::{Agent, Contestant, LAST_WORD};
use crate::memory;

const NAME: &str = "scout";
const IDLE_AGENTS: usize = 10;
const LISTED_AGENTS: usize = 1000;
/// For a process that is done to end, and for the sampling of memory.
const REST: Duration = Duration::from_millis(300);

pub fn create(contestant: &Contestant) -> Result<Duration> {
    let started = Instant::now();
    command(contestant, &["create", NAME])?;
    let took = started.elapsed();
    command(contestant, &["destroy", NAME]).map(|_| took)
}

pub fn send(contestant: &Contestant) -> Result<Duration> {
    command(contestant, &["create", NAME])?;
    exchange(contestant, NAME)?;
    thread::sleep(REST);
    let took = exchange(contestant, NAME)?;
    command(contestant, &["destroy", NAME]).map(|_| took)
}

pub fn working_memory(contestant: &Contestant) -> Result<f64> {
    contestant.world.server.script([Reply::deltas(["Still", " going"]).stall_after(1)]);
    command(contestant, &["create", NAME])?;
    command(contestant, &["send", NAME, "Do the work"])?;
    contestant.world.server.wait_for_requests(1);
    let held = held(contestant);
    ensure!(held > 0.0, "memory is read from Linux's /proc");
    command(contestant, &["destroy", NAME]).map(|_| held)
}

pub fn idle_memory(contestant: &Contestant) -> Result<f64> {
    let names = Vec::from_iter((0..IDLE_AGENTS).map(|number| format!("{NAME}{number}")));
    for name in &names {
        command(contestant, &["create", name])?;
        exchange(contestant, name)?;
    }
    let held = held(contestant);
    names.iter().try_for_each(|name| command(contestant, &["destroy", name]).map(drop)).map(|()| held)
}

pub fn list(contestant: &Contestant) -> Result<Duration> {
    let count = || command(contestant, &["list"]).map(|listed| listed.matches("idle").count());
    if count()? == 0 {
        command(contestant, &["create", NAME])?;
        multiply(contestant)?;
    }
    let started = Instant::now();
    let (listed, took) = (count()?, started.elapsed());
    ensure!(listed == LISTED_AGENTS && held(contestant) == 0.0, "{listed} were listed, or some have a process");
    Ok(took)
}

/// Copies the one agent's rows and lock, since making each would wait for the disk.
fn multiply(Contestant { world, .. }: &Contestant) -> Result<()> {
    let mut journal = rusqlite::Connection::open(world.path("~/.qed/journal.db"))?;
    let copies = journal.transaction()?;
    for id in (1..LISTED_AGENTS).map(|number| format!("{number:016x}")) {
        let agent = "INSERT INTO agents (id, name, created, active, cwd, session) \
            SELECT ?1, name || ?1, created, active, cwd, session FROM agents WHERE name = ?2";
        copies.execute(agent, [&id, NAME])?;
        copies.execute("INSERT INTO launches SELECT ?, launch FROM launches LIMIT 1", [&id])?;
        world.write(format!("~/.qed/fleet/{id}/lock"), "");
    }
    Ok(copies.commit()?)
}

/// Returns how long the message took to reach the model, once the agent is idle again.
fn exchange(contestant: &Contestant, name: &str) -> Result<Duration> {
    let server = contestant.world.server.script([Reply::text(LAST_WORD)]);
    let started = Instant::now();
    command(contestant, &["send", name, "Do the work"])?;
    let request = server.wait_for_requests(1).remove(0);
    ensure!(request.mentions("Do the work"), "the model did not get the message");
    eventually("the agent is idle", || command(contestant, &["status", name]).is_ok_and(|said| said.contains("idle")));
    Ok(request.arrived - started)
}

fn held(contestant: &Contestant) -> f64 {
    thread::sleep(REST);
    memory::peak_during(contestant.ancestor, || thread::sleep(REST)).1
}

fn command(Contestant { agent, world, .. }: &Contestant, words: &[&str]) -> Result<String> {
    let family: &[&str] = if *agent == Agent::Qed { &["fleet"] } else { &[] };
    let output = world.qed(&[family, words].concat()).command().stdin(Stdio::null()).output()?;
    ensure!(output.status.success(), "{words:?}: {:.500}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
