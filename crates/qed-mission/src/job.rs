//! The work that a mission hands out, and how it can end.

use std::collections::BTreeMap;
use std::fmt;

use qed_agent::Verdict;
use serde::{Deserialize, Serialize};

use crate::{Amounts, Resource, Task};

/// Rises with each job of a mission, and is never used again.
pub type Fence = u64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub fence: Fence,
    pub work: Work,
    pub needs: Vec<String>,
    /// The commit that holds everything merged so far.
    pub head: String,
    pub offered_at: u64,
    pub owner: Option<String>,
    /// Its owner is to stop. It can spend no more, and its result will not count.
    pub revoked: bool,
    /// What it has reserved and not yet settled, by serial.
    pub holds: BTreeMap<u64, Amounts>,
    pub last_serial: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Work {
    /// Write the tasks, or new ones for those that failed.
    Plan {
        because: Option<String>,
    },
    Attempt {
        task: String,
    },
    Merge {
        task: String,
        commit: String,
    },
    /// Judge the merged tree.
    Verify(Group),
    /// Judge each criterion, and write the review packet.
    Grade,
    /// Put the work in the user's checkout, for review.
    Stage,
}

/// Checks that one worker can run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    pub checks: Vec<String>,
    /// With the hidden checks, the scope and the project's standing checks.
    pub is_main: bool,
    /// A model chose them. They have to pass, and prove nothing.
    pub is_proposed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Ending {
    Planned {
        tasks: Vec<Task>,
    },
    /// An attempt that the gate let through. It has a commit if it changed anything.
    Worked {
        verdict: Verdict,
        commit: Option<String>,
        lines: u64,
        reason: Option<String>,
    },
    Merged {
        commit: String,
    },
    Judged {
        verdict: Verdict,
        reason: Option<String>,
    },
    Graded {
        objection: Option<String>,
        doubt: Option<String>,
    },
    Staged,
    Setback(Setback),
    /// The model says that it cannot be done.
    Blocked {
        reason: String,
    },
    Held {
        hold: Hold,
    },
    /// What it needed is reserved by other jobs, which may not use it all.
    Crowded,
    /// It needs more than the slice of the budget that it borrowed.
    Outgrown {
        resource: Resource,
    },
    /// Its owner died or was interrupted, which is no fault of the work.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setback {
    pub class: Class,
    pub reason: String,
}

/// Each has a count of retries of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Checks,
    /// The agent got nowhere, or reached a limit of its role.
    Stall,
    /// The answer was missing, or not of the form that the role asks for.
    Result,
    /// The work went past what its role allows, and was rolled back.
    Rollback,
    Provider,
    Conflict,
    Crash,
    /// The checks failed on the merged tree.
    Repair,
    Replan,
}

/// Why work cannot go on until a person does something.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Hold {
    /// The mission's, or else one task's own.
    Budget {
        resource: Resource,
        task: Option<String>,
    },
    Person {
        reason: String,
    },
    /// Trying again as things are would fail again.
    Fault {
        reason: String,
    },
    Paused,
}

impl Work {
    pub fn task(&self) -> Option<&str> {
        match self {
            Self::Attempt { task } | Self::Merge { task, .. } => Some(task),
            Self::Plan { .. } | Self::Verify(_) | Self::Grade | Self::Stage => None,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Plan { .. } => "plan",
            Self::Attempt { .. } => "attempt",
            Self::Merge { .. } => "merge",
            Self::Verify(_) => "verify",
            Self::Grade => "grade",
            Self::Stage => "stage",
        }
    }
}

impl Ending {
    pub fn setback(class: Class, reason: impl ToString) -> Self {
        Self::Setback(Setback { class, reason: reason.to_string() })
    }

    pub fn fault(reason: impl ToString) -> Self {
        Self::Held { hold: Hold::Fault { reason: reason.to_string() } }
    }

    /// With no reason longer than `bytes`.
    pub fn clipped(mut self, bytes: usize) -> Self {
        let reasons = match &mut self {
            Self::Worked { reason, .. } | Self::Judged { reason, .. } => vec![reason.as_mut()],
            Self::Graded { objection, doubt } => vec![objection.as_mut(), doubt.as_mut()],
            Self::Setback(Setback { reason, .. })
            | Self::Blocked { reason }
            | Self::Held { hold: Hold::Person { reason } | Hold::Fault { reason } } => vec![Some(reason)],
            _ => Vec::new(),
        };
        reasons.into_iter().flatten().for_each(|reason| reason.truncate(reason.floor_char_boundary(bytes)));
        self
    }
}

impl Class {
    pub const ALL: [Self; 9] = [
        Self::Checks,
        Self::Stall,
        Self::Result,
        Self::Rollback,
        Self::Provider,
        Self::Conflict,
        Self::Crash,
        Self::Repair,
        Self::Replan,
    ];

    /// Unless the plan says otherwise. A result has been asked for again before its attempt ends.
    pub fn retries(self) -> u32 {
        match self {
            Self::Result => 0,
            Self::Checks | Self::Stall | Self::Rollback | Self::Repair => 1,
            Self::Provider | Self::Crash | Self::Replan => 2,
            Self::Conflict => 3,
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Budget { resource, task: None } => write!(formatter, "the budget `{resource}` is spent"),
            Self::Budget { resource, task: Some(task) } => {
                write!(formatter, "the budget `{resource}` of `{task}` is spent")
            }
            Self::Person { reason } | Self::Fault { reason } => formatter.write_str(reason),
            Self::Paused => formatter.write_str("it was interrupted"),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Planned { tasks } => {
                write!(formatter, "planned {}", Vec::from_iter(tasks.iter().map(|task| &*task.id)).join(", "))
            }
            Self::Worked { verdict, reason, .. } | Self::Judged { verdict, reason } => match reason {
                Some(reason) => write!(formatter, "{verdict}: {reason}"),
                None => verdict.fmt(formatter),
            },
            Self::Graded { objection: Some(objection), .. } => write!(formatter, "the grader objects: {objection}"),
            Self::Graded { objection: None, .. } => formatter.write_str("graded"),
            Self::Staged => formatter.write_str("staged for review"),
            Self::Merged { commit } => write!(formatter, "merged as {commit:.12}"),
            Self::Setback(Setback { class, reason }) => write!(formatter, "{class}: {reason}"),
            Self::Blocked { reason } => write!(formatter, "blocked: {reason}"),
            Self::Held { hold } => write!(formatter, "held: {hold}"),
            Self::Crowded => formatter.write_str("waits for budget that others have reserved"),
            Self::Outgrown { resource } => write!(formatter, "needs a larger slice of the budget `{resource}`"),
            Self::Lost => formatter.write_str("interrupted"),
        }
    }
}
