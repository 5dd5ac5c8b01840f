//! An agent that a program drives over pi's RPC protocol.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use qed_testkit::{Reply, Value, json};

use crate::agent::{Contestant, LAST_WORD};
use crate::table;

/// The first half lets a compiler that works at run time warm up.
const TRIPS: usize = 2000;

/// In microseconds.
pub fn round_trip(Contestant { world, .. }: &Contestant) -> Result<f64> {
    world.server.script([Reply::text(LAST_WORD)]);
    let mut agent = world.qed(&["--mode", "rpc"]).command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut stdin, stdout) = agent.stdin.take().zip(agent.stdout.take()).context("no pipes")?;
    let mut lines = BufReader::new(stdout).lines();
    let mut next = || anyhow::Ok(lines.next().context("it hung up")??);
    writeln!(stdin, "{}", json!({"type": "prompt", "message": "Do the work"}))?;
    while !next()?.contains(r#""type":"agent_settled""#) {}

    let mut times = Vec::new();
    for id in (0..TRIPS).map(|trip| trip.to_string()) {
        let command = format!("{}\n", json!({"type": "get_state", "id": id}));
        let started = Instant::now();
        stdin.write_all(command.as_bytes())?;
        let line = next()?;
        times.push(started.elapsed().as_secs_f64() * 1e6);
        let reply: Value = line.parse()?;
        ensure!(reply["id"] == id && reply["data"]["model"]["id"] == "m", "it replied {line:.500}");
    }
    drop(stdin);
    ensure!(agent.wait()?.success(), "it did not end well");
    Ok(table::median(times.split_off(TRIPS / 2)))
}
