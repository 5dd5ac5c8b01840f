//! Runs git, which is outside the sandbox and so must start nothing that a repository names.

use std::io;
use std::path::Path;
use std::time::Duration;

use qed_exec::{Command, Output};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Runs no hook or monitor, fetches nothing, and takes no lock that the user's own git could trip on.
pub fn git(directory: &Path) -> Command {
    // Started from a hook or an alias, qed inherits variables that point at some other repository or index.
    let misleads = |name: &str| name.starts_with("GIT_") && !name.starts_with("GIT_CONFIG_") && name != "GIT_EXEC_PATH";
    let inherited = std::env::vars_os().map(|(name, _)| name).filter(|name| name.to_str().is_some_and(misleads));
    inherited
        .fold(Command::new("git"), Command::env_remove)
        .args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false"])
        .envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_ALLOW_PROTOCOL", "")])
        .cwd(directory)
}

/// What the command printed, or else its complaint.
pub async fn run(command: Command) -> io::Result<Vec<u8>> {
    Ok(finish(command, TIME_LIMIT, &[0]).await?.stdout)
}

/// The command's output if it exits with one of `codes`, or else its complaint.
pub async fn finish(command: Command, limit: Duration, codes: &[i32]) -> io::Result<Output> {
    let output = command.output(limit).await;
    let output = output.map_err(|error| io::Error::new(error.kind(), format!("git: {error}")))?;
    match output.status.code().is_some_and(|code| codes.contains(&code)) {
        true => Ok(output),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim())),
    }
}

/// The records of what a command printed under `-z`.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}
