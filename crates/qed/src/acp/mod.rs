//! The Agent Client Protocol, on the standard streams.

use qed_agent::CommandError;
use qed_config::Dirs;

use crate::cli::Flags;

/// Returns the exit code.
pub async fn serve(_flags: &Flags, _dirs: Dirs) -> Result<u8, CommandError> {
    Err(CommandError::Usage("this build has no ACP mode".into()))
}
