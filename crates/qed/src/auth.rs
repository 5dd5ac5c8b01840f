//! `qed auth`.

use qed_agent::{CommandError, CommandSpec, Needs};
use qed_config::Config;
use qed_harness::Commands;

use crate::cli::Flags;
use crate::front::Console;

/// Each `[--flag]` of its usage is taken out of the command line and handed to [`run`].
pub const SPEC: CommandSpec = CommandSpec { name: "auth", usage: "", summary: "", needs: Needs::Nothing };

pub fn plug_in(_: &mut Commands, _: &Flags, _: &Config) {}

/// Returns the exit code.
pub async fn run(_: &qed_agent::Arguments, _: &Flags, _: &Config, _: &Console) -> Result<u8, CommandError> {
    Err(CommandError::Arguments)
}
