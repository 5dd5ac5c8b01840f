//! Subagents: conversations that another one starts, in the same process.
//!
//! A child never outlives the run that started or resumed it, so whatever goes around that run (the gate, undo, the
//! clean-up of processes) goes around the child too.

mod allowance;
mod batch;
mod board;
mod brief;
mod child;
mod control;
mod errand;
mod hooks;
mod member;
mod minder;
mod place;
mod roster;
mod schedule;
mod spawn;
mod team;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;

use qed_agent::{Events, Hook, Person, async_trait};
use qed_harness::Harness;
use qed_llm::{Llm, Thinking};
use qed_roles::Role;
use qed_session::Session;

pub use allowance::Allowance;
pub use errand::{Errand, Kit};
pub use team::{Subagents, Terms};

pub const SPAWN: &str = "spawn";
pub const CONTROL: &str = "subagent";
/// Sends an [`Errand`].
pub const RESEARCH: &str = "deep_research";

/// Makes the harnesses of one conversation's children, with no more rights than it has.
#[async_trait]
pub trait Nursery: Send + Sync {
    fn terms(&self) -> Terms<'_>;

    /// How many may work at once.
    fn fan_out(&self) -> usize;

    /// How many generations may follow the conversation.
    fn depth(&self) -> usize;

    async fn raise(&self, birth: Birth) -> Result<Harness, String>;
}

pub struct Birth {
    pub role: Option<Role>,
    /// The root of its own copy of the project, if it has one.
    pub worktree: Option<PathBuf>,
    pub cwd: PathBuf,
    pub session: Session,
    /// The parent's.
    pub model: (Llm, Thinking),
    pub instructions: String,
    pub hook: Arc<dyn Hook>,
    pub may_spawn: bool,
    pub kit: Option<Kit>,
    pub events: Events,
    pub person: Person,
}
