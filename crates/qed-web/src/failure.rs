//! Why there is no result.

use std::{fmt, io};

use qed_agent::ToolOutput;
use serde_json::json;

/// Whatever a message repeats of a server's words is fenced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// By qed.
    Refused(String),
    /// By the server, which takes qed for unwanted.
    Blocked(String),
    Failed(String),
}

impl Failure {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Refused(_) => "refused",
            Self::Blocked(_) => "blocked",
            Self::Failed(_) => "failed",
        }
    }

    pub fn challenge(host: &str) -> Self {
        Self::Blocked(format!("{host} answered with a challenge for people, which qed does not solve"))
    }

    pub fn into_output(self) -> ToolOutput {
        ToolOutput::error(self.to_string()).with_details(json!({"failure": self.kind()}))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(reason) => write!(formatter, "Refused: {reason}"),
            Self::Blocked(reason) => write!(formatter, "Blocked: {reason}"),
            Self::Failed(reason) => write!(formatter, "Failed: {reason}"),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<qed_llm::Failure> for Failure {
    fn from(failure: qed_llm::Failure) -> Self {
        Self::Failed(failure.message)
    }
}
