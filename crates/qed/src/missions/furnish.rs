//! Runs a mission's `setup` in a worktree.

use qed_agent::{CancellationToken, CommandError, Stop};
use qed_config::Config;
use qed_runner::{Bench, Record};

use crate::cli::Flags;
use crate::setup::Safety;

const OUTPUT_BYTES: usize = 1500;

/// `config` is that for work at the bench. The inner error is the script's own failure.
pub async fn furnish(
    bench: &mut Bench,
    record: &Record,
    script: &str,
    (flags, config): (&Flags, &Config),
    cancel: &CancellationToken,
) -> Result<Result<(), String>, CommandError> {
    let safety = Safety::new(flags, config)?;
    let before = bench.worktree.commit("Before setup").await.map_err(CommandError::failed)?.commit;
    let command = qed_exec::Command::new(qed_exec::find_bash().unwrap_or("bash".into()))
        .args(["-e", "-c", script])
        .cwd(&bench.cwd)
        .sandbox(&safety.sandbox);
    let output = cancel.run_until_cancelled(command.output(config.settings.check_timeout)).await;
    let output = match output.ok_or_else(Stop::cancelled)? {
        Ok(output) => output,
        Err(error) => return Ok(Err(format!("setup failed: {error}"))),
    };
    if !output.status.success() {
        let said = safety.secrets.mask(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat())).into_owned();
        let end = &said[said.ceil_char_boundary(said.len().saturating_sub(OUTPUT_BYTES))..];
        return Ok(Err(format!("setup failed with {}: {}", output.status, end.trim())));
    }
    bench.furnished_since(record, &before).await.map(Ok).map_err(CommandError::failed)
}
