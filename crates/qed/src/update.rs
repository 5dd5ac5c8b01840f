//! `qed update --models`.

use qed_agent::{CommandError, Report};
use qed_config::Config;

pub async fn models(_: &Config) -> Result<Report, CommandError> {
    Err(CommandError::Arguments)
}
