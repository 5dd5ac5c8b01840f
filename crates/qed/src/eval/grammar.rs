//! The subcommands of `qed eval`.

use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};
use qed_eval::{Mode, Way};
use serde::de::DeserializeOwned;

/// Measure models and ways of working on tasks with known answers
#[derive(Subcommand)]
pub enum Eval {
    /// The built-in packs, and this project's in .qed/evals
    Packs,
    /// Their scenarios
    Scenarios(Named),
    /// Show that each scenario is red as given, and verified with its solution
    Validate(Named),
    /// Run scenarios, and store the results
    Run(Run),
    /// Make scenarios of the commits whose tests go from red to green; --check names the tests
    Harvest(Harvest),
    /// List the stored runs, or show one
    Runs { run: Option<String> },
    /// Have the gate judge stored work again, with no model
    Replay(Stored),
    /// Score stored evidence by the scenarios' present assertions
    Rescore(Stored),
    /// Pass rates with intervals, cost and time, by candidate
    Compare {
        /// [default: the latest run's pack]
        #[arg(value_name = "PACK|RUN|baseline")]
        names: Vec<String>,
        /// Also write a page with plots
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Which scenarios a candidate passes only sometimes
    Stability {
        /// [default: all results]
        #[arg(value_name = "PACK|RUN")]
        name: Option<String>,
    },
    /// Show the baselines, or make a run the baseline of its packs
    Baseline { run: Option<String> },
    /// Remove old runs, other than baselines
    Prune {
        #[arg(long, value_name = "DAYS", default_value_t = 90)]
        older_than: u16,
        /// Only show them
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
pub struct Named {
    /// [default: all]
    #[arg(value_name = "PACK[/SCENARIO]")]
    pub names: Vec<String>,
}

#[derive(Args)]
pub struct Stored {
    /// [default: the latest run]
    #[arg(value_name = "RUN|RESULT|PACK")]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct Run {
    #[arg(value_name = "PACK[/SCENARIO]", required = true)]
    pub names: Vec<String>,
    /// offline, fixture, sandbox, or live, which needs QED_EVAL_LIVE=1, --live, --model and --max-cost
    #[arg(long, default_value = "fixture", value_parser = variant::<Mode>)]
    pub mode: Mode,
    /// Yes, spend money on a real model
    #[arg(long)]
    pub live: bool,
    /// How a real model works: agent, orchestrator or cavecrew [default: agent]
    #[arg(long, value_parser = variant::<Way>)]
    pub way: Option<Way>,
    /// The model that answers the scenarios' `judge` questions
    #[arg(long, value_name = "MODEL")]
    pub judge: Option<String>,
    /// Attempts at each scenario
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    pub repeat: u32,
    /// What comparisons call this set-up, in place of its flags
    #[arg(long)]
    pub label: Option<String>,
    /// Another build of qed to do the work
    #[arg(long, value_name = "PATH")]
    pub program: Option<PathBuf>,
}

#[derive(Args)]
pub struct Harvest {
    /// A commit or range, as for git log
    #[arg(default_value = "HEAD")]
    pub revisions: String,
    /// Only commits that change this path
    #[arg(long)]
    pub path: Vec<String>,
    /// Run this in each fixture first, to install what the tests need
    #[arg(long, value_name = "COMMAND")]
    pub setup: Option<String>,
    /// The pack to add them to
    #[arg(long, value_name = "NAME", default_value = "history")]
    pub pack: String,
    /// Stop at this many new scenarios
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    pub limit: u32,
    /// Look at this many commits at most
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    pub scan: u32,
}

fn variant<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_value(text.to_ascii_lowercase().into())
        .map_err(|error| error.to_string().replace("variant", "name"))
}
