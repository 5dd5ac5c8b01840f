//! The part of qed that speaks to Temporal. qed starts it, with its orders on standard input.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() -> ExitCode {
    let done = run();
    qed_exec::stop_background();
    let _ = match &done {
        Ok(text) => writeln!(io::stdout(), "{text}"),
        Err(error) => writeln!(io::stderr(), "{error:#}"),
    };
    if done.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run() -> Result<String> {
    let argument = std::env::args().nth(1).unwrap_or_default();
    if matches!(argument.as_str(), "--version" | "-V") {
        return Ok(format!("qed-cluster {VERSION}"));
    }
    let version = argument.strip_prefix("--for=").filter(|_| !io::stdin().is_terminal());
    let version =
        version.context("qed starts this program: set cluster.address, and use `qed mission` or `qed worker`")?;
    ensure!(version == VERSION, "qed-cluster is version {VERSION} and qed is {version}; install both of one version");
    let orders = serde_json::from_reader(io::stdin().lock()).context("qed-cluster cannot read its orders")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let done = runtime.block_on(qed_cluster::obey(orders));
    // Long polls are not waited for.
    runtime.shutdown_background();
    done
}
