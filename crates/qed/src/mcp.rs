//! `qed mcp`.

use std::ffi::OsString;

use qed_agent::CommandError;
use qed_config::Config;

use crate::cli::Flags;
use crate::front::Console;

/// `words` are those after `mcp`, as they were typed. Returns the exit code.
pub async fn run(
    _words: Vec<OsString>,
    _flags: &Flags,
    _config: Config,
    _console: &Console,
) -> Result<u8, CommandError> {
    Err(CommandError::Usage("this build has no MCP client".into()))
}
