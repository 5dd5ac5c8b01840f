//! How a run ends.

use std::fmt;

use qed_llm::{Failure, FailureKind, Usage};
use qed_session::SessionError;
use serde::{Deserialize, Serialize};

use crate::Report;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Success,
    Error,
    Cancelled,
    InputRequired,
    Limit,
    Unverified,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Error | Self::Limit => 1,
            Self::InputRequired => 3,
            Self::Unverified => 4,
            Self::Cancelled => 130,
        }
    }
}

/// What qed can say of the work, apart from what the model says of it. From worst to best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Failed,
    Blocked,
    NeedsReview,
    #[default]
    Unchecked,
    Unbroken,
    Verified,
}

impl Verdict {
    pub fn is_acceptable(self) -> bool {
        self >= Self::Unchecked
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Failed => "a check still fails",
            Self::Blocked => "the model says that it cannot be done",
            Self::NeedsReview => "the checks pass, but a person has to look",
            Self::Unchecked => "nothing was proved",
            Self::Unbroken => "the checks pass, as they did before",
            Self::Verified => "the checks went from red to green",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    pub verdict: Verdict,
    /// The final answer, or as much as there was of it.
    pub text: String,
    pub error: Option<String>,
    pub turns: u32,
    pub usage: Usage,
    pub receipt: Option<Box<Report>>,
    /// That of the [`Stop`] which set `error`. It does not leave the process.
    #[serde(skip)]
    pub cause: Option<Cause>,
}

/// Tells apart stops that have the same [`Status`] but call for different things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The provider's allowance is spent.
    Quota,
    /// The user's own limit on spending kept a request from being sent.
    SpendingLimit,
    /// The model's result stayed unusable, however often it was asked for.
    NoResult,
}

/// Why a run ends before the model is done.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{reason}")]
pub struct Stop {
    pub status: Status,
    pub reason: String,
    pub cause: Option<Cause>,
}

impl Stop {
    pub fn new(status: Status, reason: impl ToString) -> Self {
        Self { status, reason: reason.to_string(), cause: None }
    }

    pub fn error(reason: impl ToString) -> Self {
        Self::new(Status::Error, reason)
    }

    pub fn limit(reason: impl ToString) -> Self {
        Self::new(Status::Limit, reason)
    }

    pub fn needs_person(reason: impl ToString) -> Self {
        Self::new(Status::InputRequired, reason)
    }

    pub fn cancelled() -> Self {
        Self::new(Status::Cancelled, "cancelled")
    }

    pub fn because(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }
}

/// Nothing is acted on that is not in the session, so a run that cannot write there stops.
impl From<SessionError> for Stop {
    fn from(error: SessionError) -> Self {
        Self::error(error)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        match failure.kind {
            FailureKind::Limit => Self::limit(failure).because(Cause::SpendingLimit),
            _ => Self::error(failure),
        }
    }
}

impl Outcome {
    pub fn stop(&mut self, stop: Stop) {
        (self.status, self.error, self.cause) = (stop.status, Some(stop.reason), stop.cause);
    }

    /// For work that needed this run to succeed.
    pub fn into_stop(self) -> Stop {
        Stop { status: self.status, reason: self.error.unwrap_or_default(), cause: self.cause }
    }
}
