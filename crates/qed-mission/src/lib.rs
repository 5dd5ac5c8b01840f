//! A mission as a state machine: [`Mission::step`] takes an [`Event`] and returns [`Command`]s.
//!
//! It does no I/O and reads no clock, so any driver can run it: over a journal, in memory, or in a workflow engine.
//! Whatever takes effort is a [`Job`] with a fence of its own. Only the open job with that fence is listened to, so
//! events may come late, twice or from an owner that was given up for dead.

mod advance;
mod budget;
mod gates;
mod job;
mod mission;
mod plan;
mod presets;
mod rules;
#[cfg(test)]
mod simulation;
mod slices;
mod step;
#[cfg(test)]
mod tests;

pub use budget::{Amounts, Resource};
pub use gates::{Closing, Review, Signature};
pub use job::{Class, Ending, Fence, Group, Hold, Job, Setback, Work};
pub use mission::{Mission, Node, Phase, TaskState};
pub use plan::{Criterion, Gate, Mode, Plan, Task};
pub use rules::{MAX_PLANNED_TASKS, check_proposal, check_tasks, is_within};
pub use slices::METERED;
pub use step::{Command, Event, Refusal};
