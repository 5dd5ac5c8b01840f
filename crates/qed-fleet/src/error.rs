//! What can go wrong.

use qed_agent::{CommandError, Stop};
use qed_runner::JournalError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FleetError {
    #[error("there is an agent named `{0}` already")]
    NameTaken(String),
    /// It never existed, or was destroyed.
    #[error("there is no agent `{0}`; `qed fleet list` shows those that there are")]
    NotFound(String),
    /// A name, message, directory or flag is at fault.
    #[error("{0}")]
    Invalid(String),
    /// It is malformed, another agent's, in the future, or older than what is kept.
    #[error("{0}")]
    InvalidCursor(String),
    #[error("the key `{0}` was used for a different message")]
    KeyReused(String),
    #[error("{0} messages are waiting, which is the limit; `qed fleet cancel --all` drops them")]
    InboxFull(usize),
    /// It has no usable model or session, or its process does not start or stop.
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Journal(#[from] JournalError),
}

impl From<rusqlite::Error> for FleetError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Journal(error.into())
    }
}

impl From<std::io::Error> for FleetError {
    fn from(error: std::io::Error) -> Self {
        Self::Journal(error.into())
    }
}

impl From<serde_json::Error> for FleetError {
    fn from(error: serde_json::Error) -> Self {
        std::io::Error::other(format!("a record of the fleet's is corrupt: {error}")).into()
    }
}

impl From<CommandError> for FleetError {
    fn from(error: CommandError) -> Self {
        match error {
            CommandError::Stopped(stop) => Self::Unavailable(stop.reason),
            usage => Self::Invalid(usage.to_string()),
        }
    }
}

impl From<FleetError> for CommandError {
    fn from(error: FleetError) -> Self {
        match error {
            FleetError::Invalid(_) | FleetError::InvalidCursor(_) | FleetError::KeyReused(_) => {
                Self::Usage(error.to_string())
            }
            error => Self::failed(error),
        }
    }
}

impl From<FleetError> for Stop {
    fn from(error: FleetError) -> Self {
        Self::error(error)
    }
}
