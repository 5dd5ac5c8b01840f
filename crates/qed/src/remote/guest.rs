//! `qed mission host`: what a home asks of this machine through ssh.

use std::fs::{self, File};
use std::io::{self, Write};

use clap::Subcommand;
use qed_agent::CommandError;
use qed_files::os::AsFd;
use qed_remote::{Depot, answer};
use qed_runner::Offer;

use crate::families::{Call, Exit};
use crate::missions;

#[derive(Subcommand)]
pub enum Guest {
    Describe,
    Stock { depot: String },
    Take { depot: String },
    Errand { depot: String },
    Give { depot: String, commit: String, theirs: Vec<String> },
}

impl Guest {
    pub async fn run(&self, mut call: Call) -> Exit {
        let mut output = File::from(io::stdout().as_fd().try_clone_to_owned().map_err(CommandError::failed)?);
        let open =
            |key: &str| Depot::new(&call.dirs.state, key).map_err(|error| CommandError::Usage(error.to_string()));
        let done = match self {
            Self::Describe => output.write_all(answer(offer(&call).await?).as_bytes()),
            Self::Stock { depot } => {
                open(depot)?.stock().await.and_then(|stock| output.write_all(answer(stock).as_bytes()))
            }
            Self::Take { depot } => open(depot)?.take(io::stdin().lock()).await,
            Self::Give { depot, commit, theirs } => open(depot)?.give(commit, theirs, &output).await,
            Self::Errand { depot } => {
                call.cwd = open(depot)?.repository().map_err(CommandError::failed)?.root().to_owned();
                // Ends any line that a login script has begun.
                writeln!(output).map_err(CommandError::failed)?;
                return missions::errand::run(call).await;
            }
        };
        done.map(|()| 0).map_err(CommandError::failed)
    }
}

async fn offer(call: &Call) -> Result<Offer, CommandError> {
    let config = call.config()?;
    let worker = missions::worker(&config, &[]);
    let programs = std::env::split_paths(&worker.path).flat_map(fs::read_dir).flatten().flatten();
    let tools =
        programs.filter(|entry| entry.path().is_file()).filter_map(|entry| entry.file_name().into_string().ok());
    let offer = Offer { tools: tools.collect(), labels: worker.labels, models: missions::models(&config).await? };
    match offer.tools.contains("git") {
        true => Ok(offer),
        false => Err(CommandError::failed("git is not on the PATH that ssh gets there")),
    }
}
