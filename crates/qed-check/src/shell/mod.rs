//! Runs a check's command.

mod environment;
mod pipes;
mod steps;

use std::future::pending;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_exec::pipe::{self, Receiver};
use qed_exec::{Command, ExitStatusExt, shell};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

pub(crate) use self::pipes::keeps_output;
pub(crate) use self::steps::{Joint, Step, Steps, is_assignment};
use crate::output::{Ending, Transcript};
use crate::{Bench, Finding, State};

/// What the shell calls itself in its errors.
pub(crate) const NAME: &str = "qed-check";
/// The command comes by descriptor 9, since any process can read another's arguments.
const RUN: &str = r#"qed_check=$(command -p cat <&9) || exit; exec 9<&-; eval "$qed_check""#;
/// How long output may trail the shell's exit, as that of `> >(tee log)` does. Spent only if the pipe is still open.
const GRACE: Duration = Duration::from_millis(100);
/// Spent only if a process escaped the kill.
const LAST_READ: Duration = Duration::from_secs(2);
/// All that a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;

pub(crate) async fn run(command: &str, bench: &Bench) -> Finding {
    run_with(find_bash(bench).as_deref(), command, bench).await
}

pub(crate) async fn run_with(bash: Option<&Path>, command: &str, bench: &Bench) -> Finding {
    let run = shell::input(9).1 + RUN;
    let (shell, script) = match bash {
        // With `-p`, bash takes no start-up file, function or option from the environment.
        Some(bash) => {
            let wrapper = format!("{}{run}", pipes::FUNCTIONS);
            (Command::new(bash).args(["-p", "-o", "pipefail", "-c", &wrapper, NAME]), pipes::rewrite(command))
        }
        None if Steps::read(command).has_pipe() => {
            let why = "A check with a pipeline needs bash, without which a failure before the last `|` would be lost.";
            return Finding::new(State::NotFound, why);
        }
        None => (Command::new(shell::sh()).args(["-c", &run, NAME]), command.to_owned()),
    };
    let found = follow(shell, &script, Transcript::new(command, &bench.secrets), bench).await;
    let place = bench.root.display();
    found.unwrap_or_else(|error| Finding::new(State::Failed, format!("Cannot run the check in {place}: {error}")))
}

async fn follow(shell: Command, script: &str, mut transcript: Transcript, bench: &Bench) -> io::Result<Finding> {
    let scratch = tempfile::Builder::new().prefix("qed-check-").tempdir()?;
    // By the file system's clock, which lags behind the system's.
    let started = scratch.path().metadata()?.modified()?;
    let ((mut feed, fed), (mut output, written)) = (pipe::to_child()?, pipe::from_child()?);
    let process = environment::apply(shell, bench, scratch.path())?
        .cwd(&bench.root)
        .descriptor(1, written.try_clone()?)
        .descriptor(2, written)
        .descriptor(shell::input(9).0, fed)
        .sandbox(&bench.sandbox)
        .spawn()?;

    let exit = async {
        // Fails only if the shell has died, which its status will tell.
        let _ = feed.write_all(script.as_bytes()).await;
        drop(feed);
        process.wait().await
    };
    let ending = tokio::select! {
        biased;
        status = exit => status.map(|it| Ending::Exited(it.code().unwrap_or(128 + it.signal().unwrap_or(0))))?,
        state = bench.interruption() => Ending::Stopped(state),
        never = async { pump(&mut output, &mut transcript).await; pending().await } => never,
    };
    if let Ending::Exited(_) = ending {
        let _ = timeout(GRACE, pump(&mut output, &mut transcript)).await;
    }
    drop(process);
    let _ = timeout(LAST_READ, pump(&mut output, &mut transcript)).await;

    let bench = bench.clone();
    let conclude = move || {
        drop(scratch);
        transcript.conclude(ending, started, &bench)
    };
    Ok(tokio::task::spawn_blocking(conclude).await?)
}

/// Reads to the end. Safe to cancel and to call again.
async fn pump(output: &mut Receiver, transcript: &mut Transcript) {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    while let Ok(1..) = output.read_buf(&mut chunk).await {
        transcript.push(&chunk);
        chunk.clear();
        // A flood of output must not hold up the time limit, or the rest of qed.
        tokio::task::yield_now().await;
    }
}

/// The system's own, or else one on the `PATH` that the code being checked cannot have put there.
fn find_bash(bench: &Bench) -> Option<PathBuf> {
    let system = shell::usual_bashes().into_iter().chain(cfg!(unix).then(|| "/usr/bin/bash".into()));
    let on_path = qed_exec::find_programs("bash").filter(|bash| {
        let real = qed_files::real(bash);
        !real.starts_with(qed_files::real(&bench.root)) && !bench.sandbox.may_write(&real)
    });
    system.chain(on_path).find(|bash| bash.is_file())
}
