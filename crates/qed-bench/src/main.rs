//! Measures qed beside other coding agents. Each gets the same work from a scripted model on loopback, so what is
//! measured is the agent alone.

mod agent;
mod cluster;
mod extension;
mod fleet;
mod history;
mod isolation;
mod mcp;
mod memory;
mod mission;
mod row;
mod rpc;
mod screen;
mod table;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;
use std::{env, process, thread};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use crate::agent::{Agent, Contestant};
use crate::row::Row;
use crate::table::Cell;

/// An agent that needs longer than this for one run has hung.
const RUN_LIMIT: Duration = Duration::from_secs(180);

/// Measures qed beside other coding agents, and prints a Markdown table of medians. Lower is better in every row.
#[derive(Parser)]
struct Options {
    /// What to measure [default: everything]
    rows: Vec<Row>,
    /// The qed binary [default: the one beside this program]
    #[arg(long, value_name = "PATH")]
    qed: Option<PathBuf>,
    /// pi's launcher, which needs Node 22 on PATH
    #[arg(long, value_name = "PATH")]
    pi: Option<PathBuf>,
    /// The Codex binary
    #[arg(long, value_name = "PATH")]
    codex: Option<PathBuf>,
    /// The jcode binary
    #[arg(long, value_name = "PATH")]
    jcode: Option<PathBuf>,
    /// jarv's launcher
    #[arg(long, value_name = "PATH")]
    jarv: Option<PathBuf>,
    /// pi-fleet's launcher, which needs Node 22 and pi on PATH
    #[arg(long, value_name = "PATH", conflicts_with = "no_isolation")]
    pif: Option<PathBuf>,
    /// Measure missions on a cluster instead, with this `temporal` program. qed-cluster must be beside qed
    #[arg(long, value_name = "PATH", conflicts_with = "rows")]
    temporal: Option<PathBuf>,
    /// Runs for each figure, after one to warm up
    #[arg(long, value_name = "N", default_value = "5")]
    runs: NonZeroUsize,
    /// Where the throwaway homes go. On a RAM disk, saving a session costs less than it would in use
    #[arg(long, value_name = "DIR", default_value = "/var/tmp")]
    scratch: PathBuf,
    /// Run without namespaces: peers can then reach the network, and their background servers stay behind
    #[arg(long)]
    no_isolation: bool,
    /// Measure one row of this agent in this process, and print the figure
    #[arg(long, hide = true)]
    only: Option<Agent>,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if let Some(temporal) = &options.temporal {
        let qed = options.binary(Agent::Qed).context("no qed")?;
        return cluster::measure(&qed, &std::path::absolute(temporal)?, options.runs.get()).map(|()| ExitCode::SUCCESS);
    }
    match (options.only, &options.rows[..]) {
        (Some(agent), &[row]) => {
            writeln!(io::stdout(), "{}", median_of_runs(&options, agent, row)?)?;
            Ok(ExitCode::SUCCESS)
        }
        _ => compare(&options),
    }
}

impl Options {
    fn binary(&self, agent: Agent) -> Option<PathBuf> {
        match agent {
            Agent::Qed => self.qed.clone().or_else(|| Some(env::current_exe().ok()?.with_file_name("qed"))),
            Agent::Pi => self.pi.clone(),
            Agent::Codex => self.codex.clone(),
            Agent::Jcode => self.jcode.clone(),
            Agent::Jarv => self.jarv.clone(),
            Agent::Pif => self.pif.clone(),
        }
    }
}

fn compare(options: &Options) -> Result<ExitCode> {
    let given = Agent::value_variants().iter().filter_map(|&agent| Some((agent, options.binary(agent)?)));
    let agents: Vec<_> = given.collect();
    for (agent, binary) in &agents {
        ensure!(binary.is_file(), "no {agent} at {}: build or install it, or pass --{agent} PATH", binary.display());
    }
    let isolated = !options.no_isolation && {
        let available = isolation::check();
        let has_peers = agents.len() > 1;
        match available {
            Err(error) if has_peers => {
                return Err(error.context("cannot keep the peers off the network; --no-isolation runs them anyway"));
            }
            available => available.is_ok(),
        }
    };
    let mut out = io::stdout();
    writeln!(out, "{}", table::header(&Vec::from_iter(agents.iter().map(|(agent, _)| *agent))))?;
    let mut code = ExitCode::SUCCESS;
    for &row in if options.rows.is_empty() { Row::value_variants() } else { &options.rows } {
        let mut cells = Vec::new();
        for (agent, binary) in &agents {
            cells.push(measure_apart(options, isolated, *agent, binary, row)?);
        }
        if cells.contains(&Cell::Failed) {
            code = ExitCode::FAILURE;
        }
        writeln!(out, "{}", table::line(row, &cells))?;
    }
    Ok(code)
}

/// Each figure gets a process and namespaces of its own, so whatever an agent leaves running ends with them.
fn measure_apart(options: &Options, isolated: bool, agent: Agent, binary: &Path, row: Row) -> Result<Cell> {
    if !row.applies_to(agent) {
        return Ok(Cell::NotApplicable);
    }
    let scratch = tempfile::TempDir::with_prefix_in("qed-bench-", &options.scratch)?;
    let program = env::current_exe()?;
    let mut command = if isolated { isolation::command(&program) } else { process::Command::new(program) };
    command.args([row.to_string(), format!("--only={agent}"), format!("--runs={}", options.runs)]);
    command.arg(format!("--{agent}")).arg(binary).args((!isolated).then_some("--no-isolation"));
    let output = command.env("TMPDIR", scratch.path()).stderr(Stdio::inherit()).output()?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().parse().map_or(Cell::Failed, Cell::Figure))
}

fn median_of_runs(options: &Options, agent: Agent, row: Row) -> Result<f64> {
    let runs = options.runs.get();
    let limit = RUN_LIMIT.saturating_mul(u32::try_from(runs + 1)?);
    thread::spawn(move || {
        thread::sleep(limit);
        writeln!(io::stderr(), "{agent} hung in {row}").ok();
        process::exit(1);
    });
    let measure = || {
        let binary = options.binary(agent).context("no binary")?;
        let contestant = Contestant::new(agent, &binary, !options.no_isolation)?;
        row.prepare(&contestant);
        row.measure(&contestant)?;
        (0..runs).map(|_| row.measure(&contestant)).collect::<Result<_>>()
    };
    measure().map(table::median).with_context(|| format!("{agent} failed in {row}"))
}
