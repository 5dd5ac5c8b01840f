//! Runs npm and git, and says why they failed.

use std::io::ErrorKind;
use std::time::Duration;

use qed_exec::Command;

use crate::{Error, Result};

pub const TO_FETCH: Duration = Duration::from_secs(600);
pub const TO_LOOK: Duration = Duration::from_secs(20);
const LINES_SHOWN: usize = 20;

/// Set where qed runs under a git hook, they would turn git on the user's own repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// Runs a program until it ends or descriptor 3 is closed, as it is when qed is killed. Left to itself, the program would
/// go on writing where the next qed is undoing its work.
const TETHER: &str = r#"command -v "$1" >/dev/null || exit 127
(read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 &
exec "$@" 3<&-"#;
const NOT_FOUND: i32 = 127;

/// Nothing can prompt, since a child has no terminal. Offline, only npm's cache and local repositories are in reach.
pub fn command(program: &str) -> Command {
    let tethered = match cfg!(windows) {
        // Its job ends with qed.
        true => Command::new(program),
        false => Command::new("/bin/sh").args(["-c", TETHER, "sh", program]),
    };
    let command = REPOSITORY_VARIABLES.iter().fold(tethered, Command::env_remove);
    let offline = [("GIT_ALLOW_PROTOCOL", "file"), ("npm_config_offline", "true")];
    command.env("GIT_TERMINAL_PROMPT", "0").envs(offline.into_iter().filter(|_| qed_config::is_offline()))
}

/// What it printed. `name` is the program and its subcommand.
pub async fn run(command: Command, name: [&str; 2], limit: Duration) -> Result<String> {
    let [program, action] = name;
    let output = async {
        let (tether, _held) = std::io::pipe()?;
        let output = command.descriptor(3, tether).output(limit).await?;
        let is_missing =
            output.status.code() == Some(NOT_FOUND) && output.stdout.is_empty() && output.stderr.is_empty();
        if is_missing { Err(std::io::Error::from(ErrorKind::NotFound)) } else { Ok(output) }
    };
    let output = output.await.map_err(|error| {
        Error::Failed(match error.kind() {
            ErrorKind::NotFound if program == "npm" => "npm is not on PATH; install Node.js, or set npmCommand".into(),
            ErrorKind::NotFound => format!("{program} is not on PATH"),
            ErrorKind::TimedOut => format!("`{program} {action}` was stopped after {} s", limit.as_secs()),
            _ => format!("cannot run {program}: {error}"),
        })
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
    }
    let said = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let lines: Vec<_> = said.trim().lines().collect();
    let mut last = lines[lines.len().saturating_sub(LINES_SHOWN)..].to_vec();
    if qed_config::is_offline() {
        last.push("PI_OFFLINE is set, so the network was not used.");
    } else if ["terminal prompts disabled", "Permission denied (", "Host key"].iter().any(|sign| said.contains(sign)) {
        last.push("git cannot ask questions here. Use a credential helper, or an SSH agent and a known host.");
    }
    Err(Error::Failed(format!("`{program} {action}` failed ({})\n{}", output.status, last.join("\n"))))
}
