//! Why there is no model to talk to.

use qed_files::FileError;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The command line names no single model.
    #[error("{0}")]
    Usage(String),
    /// Something has to be set, corrected or started first.
    #[error("{0}")]
    Setup(String),
    #[error(transparent)]
    File(#[from] FileError),
}

impl ModelError {
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::Usage(_))
    }
}
