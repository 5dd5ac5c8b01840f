//! `qed mission errand`: one job of a mission whose journal is on another host.
//!
//! The first line of its input is the errand, and each line after that says that the job is still wanted.

use std::io::{self, BufRead};
use std::time::Duration;

use qed_agent::{CancellationToken, CommandError};
use qed_files::os::AsFd;
use qed_git::Repository;
use qed_mission::{Class, Ending};
use qed_runner::errand::{Errand, Return, Visit, Word};
use serde_json::json;
use tokio::sync::mpsc;

use super::process::launch;
use crate::families::{Call, Exit};
use crate::front::write_all;
use crate::signals;

const LOG_POLL: Duration = Duration::from_millis(100);

pub async fn run(call: Call) -> Exit {
    let stop = signals::cancellation().map_err(CommandError::failed)?.child_token();
    let (sender, mut lines) = mpsc::unbounded_channel();
    // On a thread that the end of the process does not wait for.
    std::thread::spawn(move || io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let errand: Errand = serde_json::from_str(&lines.recv().await.unwrap_or_default())
        .map_err(|error| CommandError::Usage(format!("this is no errand of a qed of this version: {error}")))?;
    let repository =
        Repository::discover(&call.cwd).ok_or_else(|| CommandError::Usage("an errand needs a repository".into()))?;

    let (patience, cut_off) = (errand.posting.patience, stop.clone());
    tokio::spawn(async move {
        while let Ok(Some(_)) = tokio::time::timeout(patience, lines.recv()).await {}
        cut_off.cancel();
    });
    let done = match Visit::open(&call.dirs.state, &repository, &errand).await {
        Ok(visit) => {
            let otherwise = attend(&call, &visit, &stop).await;
            visit.close(otherwise.unwrap_or_else(|error| Ending::setback(Class::Crash, error))).await?
        }
        Err(error) => Return::unbegun(Ending::fault(error)),
    };
    say(&Word::Done(done)).map(|()| 0).map_err(CommandError::failed)
}

async fn attend(call: &Call, visit: &Visit, stop: &CancellationToken) -> io::Result<Ending> {
    let command =
        launch(call, &visit.journal, &visit.record, &visit.job, false)?.arg("--journal").arg(&visit.directory);
    let (mut work, mut said) = (std::pin::pin!(qed_runner::attend(command, stop)), 0);
    loop {
        let ended = tokio::time::timeout(LOG_POLL, &mut work).await;
        for (id, text) in visit.log(said).unwrap_or_default() {
            said = id;
            say(&Word::Said(text)).unwrap_or_else(|_| stop.cancel());
        }
        if let Ok(ended) = ended {
            return ended;
        }
    }
}

fn say(word: &Word) -> io::Result<()> {
    write_all(io::stdout().as_fd(), format!("{}\n", json!(word)).as_bytes())
}
