//! Why a request failed, and what can be done about it.

use std::time::Duration;

use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// Names the provider, the status and the reason. Never holds a key.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The same request may work later, after `wait` if the provider named one.
    Transient { wait: Option<Duration> },
    /// The request does not fit the context window, whose size some providers name.
    Overflow { window: Option<u64> },
    /// A plan's allowance is spent, until `resets_at` if the provider named a time.
    Quota { resets_at: Option<Timestamp> },
    /// The user's own limit on spending kept the request from being sent.
    Limit,
    /// Trying again cannot help.
    Fatal,
}

impl Failure {
    pub fn fatal(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Fatal, message: message.into() }
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Limit, message: message.into() }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Transient { wait: None }, message: message.into() }
    }
}
