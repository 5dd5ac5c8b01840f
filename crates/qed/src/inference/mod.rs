//! `qed inference`: the slots of local servers, who has or awaits them, and their sharing with other machines.

mod serve;

use std::collections::BTreeMap;
use std::io;

use clap::Subcommand;
use futures_util::future::join_all;
use qed_agent::{CommandError, Report};
use qed_config::Config;
use qed_harness::Models;
use qed_llm::Llm;
use qed_llm::relay::Load;
use qed_slots::{Line, Request, Size, Source};
use serde_json::json;

use crate::families::{Call, Exit, Family, table};

pub const FAMILY: Family =
    Family { name: "inference", grammar: Inference::augment_subcommands, run: |call| Box::pin(run(call)) };

/// The slots of local model servers, which all qed processes share
#[derive(Subcommand)]
enum Inference {
    /// Each local server's slots, and how many requests have or await one
    Status,
    /// The requests that have a slot, then those that wait, in order
    Queue,
    /// Give a local server's slots to workers on other machines, by priority and behind a token
    Serve(serve::Options),
}

async fn run(call: Call) -> Exit {
    let lines = || Line::all(&call.dirs.state).map_err(unreadable);
    call.print(&match call.subcommand()? {
        Inference::Status => status(&call.config()?, lines()?).await?,
        Inference::Queue => queue(&lines()?).map_err(unreadable)?,
        Inference::Serve(options) => return serve::run(&call, options).await,
    })
}

async fn status(config: &Config, used: Vec<Line>) -> Result<Report, CommandError> {
    let mut servers: BTreeMap<_, Vec<Llm>> = used.into_iter().map(|line| (line, Vec::new())).collect();
    for llm in Models::load(config)?.local().await {
        servers.entry(Line::new(&config.dirs.state, &llm.server())).or_default().push(llm);
    }
    let sizes = join_all(servers.values().map(async |llms| {
        let llm = llms.first()?;
        Some(Size::of(llm, config.settings.inference.slots.get(&llm.model().provider).copied()).await)
    }));
    let mut records = Vec::new();
    for ((line, llms), size) in servers.iter().zip(sizes.await) {
        let Load { running, waiting } = match size.map(|size| size.source) {
            Some(Source::Proxy(load)) => load,
            _ => line.load().map_err(unreadable)?,
        };
        let provider = llms.first().map(|llm| &llm.model().provider);
        if provider.is_some() || running + waiting > 0 {
            records.push(json!({
                "server": line.server(), "provider": provider, "slots": size.map(|size| size.slots),
                "source": size.map(|size| size.source.name()), "running": running, "waiting": waiting,
            }));
        }
    }
    Ok(table(["server", "provider", "slots", "source", "running", "waiting"], records, "There is no local model."))
}

fn queue(lines: &[Line]) -> io::Result<Report> {
    let mut records = Vec::new();
    for line in lines {
        for (state, requests) in [("running", line.running()?), ("waiting", line.waiting()?)] {
            records.extend(requests.iter().map(|Request { pid, priority, since }| {
                let (server, seconds) = (line.server(), since.elapsed().unwrap_or_default().as_secs());
                json!({"server": server, "state": state, "priority": priority.name(), "pid": pid, "seconds": seconds})
            }));
        }
    }
    Ok(table(["server", "state", "priority", "pid", "seconds"], records, "No request has a slot or waits for one."))
}

fn unreadable(error: io::Error) -> CommandError {
    CommandError::failed(format!("cannot read the records of slots: {error}"))
}
