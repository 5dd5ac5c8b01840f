//! pi's RPC protocol, on the standard streams.

use qed_agent::CommandError;
use qed_config::Config;
use qed_session::Session;

use crate::cli::Flags;

/// Returns the exit code.
pub async fn serve(_flags: &Flags, _config: Config, _session: Session) -> Result<u8, CommandError> {
    Err(CommandError::Usage("this build has no RPC mode".into()))
}
