//! The measurements. Each checks that the agent did the work before it gives a figure.

use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use qed_testkit::{Gate, Reply, Value, json};

use crate::agent::{Agent, Contestant, LAST_WORD, Lap};
use crate::history::{self, EXCHANGES_PER_MEGABYTE};
use crate::{extension, fleet, mcp, memory, mission, rpc, screen, table};

const SESSION: &str = "../session.jsonl";

#[derive(Clone, Copy, ValueEnum)]
pub enum Row {
    /// From launch to exit, for one answer and a saved session
    OneShot,
    /// The same in a repository of 50,000 files
    BigRepo,
    /// Like `one-shot`, with an extension that imports only types and typebox (qed and pi, if QED_NODE_MODULES is set)
    ExtensionLight,
    /// The same with one that imports pi's code
    ExtensionHeavy,
    /// From a reply that calls `echo` to the request with its output, the median of 100 turns
    Turn,
    /// From the first byte of an answer in 50,000 deltas to exit
    Stream,
    /// Peak memory of all the agent's processes while a command prints 250 MB
    Flood,
    /// Peak memory while 100 read-only subagents each read a file, and then wait for the model at once (qed)
    Subagents,
    /// A mission of 20 tasks in a row that each write a file behind the gate, over 20 (qed)
    Task,
    /// Size of the first request
    Prompt,
    /// One answer in a session of 100 MB that was last compacted 250 KB ago (qed and pi)
    LongSession,
    /// Like `turn`, with 1 MB of history in every request (qed and pi)
    LongTurn,
    /// Like `stream`, for 20,000 deltas sent in 128-byte writes and printed as JSON events (qed and pi)
    JsonStream,
    /// From an RPC `get_state` to its reply after one prompt, the median of 1,000 (qed and pi)
    Rpc,
    /// The first undo snapshot of the 50,000 files and a `.env`, over the time of `git status` there (qed)
    Snapshot,
    /// What `--check` adds to a run that edits one of 5,000 files, less the check's own time (qed)
    Gate,
    /// From launch on a terminal until a typed character is drawn
    FirstInput,
    /// The same with an MCP server of 200 tools configured (qed and pi)
    FirstInputMcp,
    /// All processes of one interactive session after one exchange
    Memory,
    /// The same for ten sessions at once
    #[value(name = "memory-10")]
    Memory10,
    /// From launch on the 100 MB session until its last answer is drawn (qed and pi)
    Resume,
    /// From a key to its drawing at the 99th percentile, while a reply streams into 10,000 messages (qed and pi)
    Keystroke,
    /// Processor time of an interactive session in three seconds of doing nothing
    Idle,
    /// From launch to exit, for making a background agent (qed and pi-fleet)
    FleetCreate,
    /// From the launch of a send to an idle agent until the model has the message (qed and pi-fleet)
    FleetSend,
    /// All processes of a background agent while a reply streams (qed and pi-fleet)
    FleetMemory,
    /// All processes of ten background agents that have each answered once (qed and pi-fleet)
    FleetIdle,
    /// From launch to exit, for a list of 1,000 idle agents (qed)
    FleetList,
}

impl Row {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Flood | Self::Subagents | Self::Memory | Self::Memory10 | Self::FleetMemory | Self::FleetIdle => "MB",
            Self::Prompt => "KB",
            Self::Rpc => "µs",
            Self::Snapshot => "% of git status",
            _ => "ms",
        }
    }

    pub fn applies_to(self, agent: Agent) -> bool {
        match self {
            Self::LongSession | Self::LongTurn | Self::JsonStream | Self::Rpc | Self::Resume | Self::Keystroke => {
                agent.has_pi_formats()
            }
            Self::ExtensionLight | Self::ExtensionHeavy => {
                agent.has_pi_formats() && std::env::var_os(extension::MODULES).is_some()
            }
            Self::FirstInputMcp => agent.has_pi_formats(),
            Self::Snapshot | Self::Gate | Self::Subagents | Self::Task => agent == Agent::Qed,
            Self::FleetCreate | Self::FleetSend | Self::FleetMemory | Self::FleetIdle => {
                matches!(agent, Agent::Qed | Agent::Pif)
            }
            Self::FleetList => agent == Agent::Qed,
            _ => agent != Agent::Pif,
        }
    }

    /// What all runs of the row share.
    pub fn prepare(self, Contestant { world, .. }: &Contestant) {
        match self {
            Self::BigRepo | Self::Snapshot | Self::Gate => {
                let files = if matches!(self, Self::Gate) { 5000 } else { 50_000 };
                for file in 0..files {
                    world.write(format!("lib/{}/{file}.txt", file % (files / 100)), format!("{}\n", file % 50));
                }
                // Git rereads every file that is as new as the index, which no lived-in repository makes it do.
                thread::sleep(Duration::from_millis(1100));
                world.sh("git add lib && git commit -qm 'Add many files'");
            }
            Self::LongSession | Self::Resume => {
                world.write(SESSION, history::session(&world.project, LONG_SESSION, 50));
                // Otherwise the first agent to sync the file would pay for writing all of it.
                world.sh("sync");
            }
            Self::ExtensionLight | Self::ExtensionHeavy => {
                extension::configure(world, matches!(self, Self::ExtensionHeavy))
            }
            Self::FirstInputMcp => mcp::configure(world),
            _ => {}
        }
    }

    pub fn measure(self, contestant: &Contestant) -> Result<f64> {
        let answer = |flags| contestant.run(vec![Reply::text(LAST_WORD)], flags);
        match self {
            Self::OneShot | Self::BigRepo => answer(&[]).map(|lap| milliseconds(lap.started, lap.ended)),
            Self::ExtensionLight | Self::ExtensionHeavy => {
                extension::one_shot(contestant).map(|lap| milliseconds(lap.started, lap.ended))
            }
            Self::Turn => turns(contestant, &[]).map(|lap| median_turn(&lap)),
            Self::Stream => stream(contestant, 50_000, |reply| reply, &[]),
            Self::Flood => flood(contestant),
            Self::Subagents => subagents(contestant),
            Self::Task => mission::task(contestant).map(in_milliseconds),
            Self::Prompt => answer(&[]).map(|lap| lap.turns[0].bytes.len() as f64 / 1000.0),
            Self::LongSession => {
                let lap = answer(&["--session", SESSION])?;
                ensure!(lap.turns[0].mentions(&history::verdict(LONG_SESSION - 1)), "it did not send the history");
                Ok(milliseconds(lap.started, lap.ended))
            }
            Self::LongTurn => {
                let world = &contestant.world;
                world.write(SESSION, history::session(&world.project, EXCHANGES_PER_MEGABYTE * 11 / 10, usize::MAX));
                let lap = turns(contestant, &["--session", SESSION])?;
                ensure!(lap.turns.iter().all(|turn| turn.bytes.len() > 1_000_000), "it did not send the history");
                Ok(median_turn(&lap))
            }
            Self::JsonStream => {
                stream(contestant, 20_000, |reply| reply.dribble(128, Duration::ZERO), &["--mode", "json"])
            }
            Self::Rpc => rpc::round_trip(contestant),
            Self::Snapshot => snapshot(contestant),
            Self::Gate => gate(contestant),
            Self::FirstInput | Self::FirstInputMcp => screen::first_input(contestant).map(in_milliseconds),
            Self::Memory => screen::memory(contestant, 1),
            Self::Memory10 => screen::memory(contestant, 10),
            Self::Resume => {
                screen::resume(contestant, SESSION, &history::verdict(LONG_SESSION - 1)).map(in_milliseconds)
            }
            Self::Keystroke => {
                contestant.world.write(SESSION, history::session(&contestant.world.project, 2500, usize::MAX));
                screen::keystroke(contestant, SESSION).map(in_milliseconds)
            }
            Self::FleetCreate => fleet::create(contestant).map(in_milliseconds),
            Self::FleetSend => fleet::send(contestant).map(in_milliseconds),
            Self::FleetMemory => fleet::working_memory(contestant),
            Self::FleetIdle => fleet::idle_memory(contestant),
            Self::FleetList => fleet::list(contestant).map(in_milliseconds),
            Self::Idle => screen::idle(contestant).map(in_milliseconds),
        }
    }
}

const LONG_SESSION: usize = 100 * EXCHANGES_PER_MEGABYTE + 25;

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// Each command's output takes a shell to work out, and must come back in the next request.
fn turns(contestant: &Contestant, flags: &[&str]) -> Result<Lap> {
    let numbers = 1..=100;
    let calls = numbers.clone().map(|n| contestant.agent.shell_call(&format!("echo square=$(({n} * {n}))")));
    let lap = contestant.run(calls.chain([Reply::text(LAST_WORD)]).collect(), flags)?;
    for n in numbers {
        let result = lap.turns[n].results().pop().unwrap_or_default();
        ensure!(result.contains(&format!("square={}", n * n)), "command {n} gave {result:?}");
    }
    Ok(lap)
}

fn median_turn(lap: &Lap) -> f64 {
    table::median(lap.turns.array_windows().map(|[this, next]| milliseconds(this.answered(), next.arrived)).collect())
}

fn stream(contestant: &Contestant, deltas: usize, deliver: fn(Reply) -> Reply, flags: &[&str]) -> Result<f64> {
    let words: Vec<_> = (1..deltas).map(|n| format!("token{n} ")).chain([LAST_WORD.into()]).collect();
    let lap = contestant.run(vec![deliver(Reply::deltas(&words))], flags)?;
    ensure!(lap.stdout.matches("token").count() >= deltas - 1, "it printed only part of the answer");
    Ok(milliseconds(lap.turns[0].answered(), lap.ended))
}

fn flood(contestant: &Contestant) -> Result<f64> {
    let replies = vec![contestant.agent.shell_call("seq 29000000 && touch flooded"), Reply::text(LAST_WORD)];
    let (lap, peak) = memory::peak_during(contestant.ancestor, || contestant.run(replies, &[]));
    lap?;
    ensure!(fs::remove_file(contestant.world.path("flooded")).is_ok(), "the command did not run to its end");
    ensure!(peak > 0.0, "memory is read from Linux's /proc");
    Ok(peak)
}

fn subagents(contestant: &Contestant) -> Result<f64> {
    const COUNT: usize = 100;
    let (world, gate) = (&contestant.world, Gate::new());
    world.write("source.txt", "A line of a file that each of them reads.\n".repeat(500));
    let child = |n| json!({"label": format!("k{n}"), "task": "Read source.txt", "role": "scout"});
    let (children, held) = (json!({"children": Vec::from_iter((0..COUNT).map(child))}), gate.clone());
    world.server.script_with(move |request| match (request.tool_names().contains(&"spawn"), request.results().len()) {
        (true, 0) => Reply::tool("spawn", children.clone()),
        (true, _) => Reply::text(LAST_WORD),
        (false, 0) => Reply::tool("read", json!({"path": "source.txt"})),
        (false, _) => Reply::text("It repeats.").hold_after(0, &held),
    });
    let (run, peak) = memory::peak_during(contestant.ancestor, || {
        let process = world.start(&["-p", "go"]);
        world.server.wait_for_requests(1 + 2 * COUNT);
        gate.open();
        process.wait()
    });
    run.ok();
    ensure!(world.server.last_request().results()[0].matches("It repeats.").count() == COUNT, "some did not report");
    ensure!(peak > 0.0, "memory is read from Linux's /proc");
    Ok(peak)
}

/// The turn of a prompt's first write, which waits for the snapshot, from an empty store.
fn snapshot(contestant: &Contestant) -> Result<f64> {
    let world = &contestant.world;
    // qed's own `git status` would run beside the snapshot only because this model answers at once.
    world.settings(json!({"context": {"git": false}}));
    world.write(".gitignore", ".env\n").write(".env", "KEY=value\n").sh("rm -rf ~/.qed/snapshots new.txt");
    let started = Instant::now();
    ensure!(world.program("git", &["status"]).command().output()?.status.success(), "git status failed");
    let status = milliseconds(started, Instant::now());

    let write = Reply::tool("write", json!({"path": "new.txt", "content": "new"}));
    let lap = contestant.run(vec![write, Reply::text(LAST_WORD)], &[])?;
    world.run(&["-c", "/undo"]);
    ensure!(
        lap.turns[1].results().concat().contains("new.txt") && !world.exists("new.txt"),
        "the write was not undone"
    );
    Ok(100.0 * median_turn(&lap) / status)
}

fn gate(contestant: &Contestant) -> Result<f64> {
    let fix = |flags: &[&str]| {
        contestant.world.write("state.txt", "broken");
        let write = Reply::tool("write", json!({"path": "state.txt", "content": "fixed"}));
        contestant.run(vec![write, Reply::text(LAST_WORD)], &[&["--json"], flags].concat())
    };
    let (plain, gated) = (fix(&[])?, fix(&["--check", "grep -q fixed state.txt"])?);
    let result: Value = gated.stdout.parse()?;
    ensure!(result["verdict"] == "verified", "the verdict was {}", result["verdict"]);
    let check = &result["receipt"]["checks"][0];
    let own: f64 = ["before", "after"].iter().filter_map(|run| check[run]["duration_ms"].as_f64()).sum();
    Ok(milliseconds(gated.started, gated.ended) - milliseconds(plain.started, plain.ended) - own)
}

fn milliseconds(from: Instant, to: Instant) -> f64 {
    in_milliseconds(to - from)
}

fn in_milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
