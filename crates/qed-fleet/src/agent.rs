//! One agent, and waking it.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use qed_runner::Sync;
use rusqlite::{Connection, OptionalExtension, Transaction, params};

use crate::post::Post;
use crate::status::{self, Phase, Row, Sighting};
use crate::{Fleet, FleetError, Launch, Result, Status, WORKER_ARGUMENT};

/// It stands for the agent and not for the name, which another may take once this one is destroyed.
#[derive(Clone, Debug)]
pub struct Agent {
    pub(crate) fleet: Fleet,
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) post: Post,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Errand {
    Work,
    /// It waits a little for a screen.
    Screen,
}

impl Agent {
    pub(crate) fn new(fleet: Fleet, id: String, name: String) -> Self {
        Self { post: Post::new(&fleet.state_dir, &id), fleet, id, name }
    }

    /// Never used again.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// It wakes nobody.
    pub fn status(&self) -> Result<Status> {
        Ok(self.look()?.status(self))
    }

    pub(crate) fn look(&self) -> Result<Sighting> {
        status::confirm(self, self.row()?)
    }

    pub(crate) fn row(&self) -> Result<Row> {
        self.row_in(&self.fleet.journal.connection())
    }

    pub(crate) fn row_in(&self, journal: &Connection) -> Result<Row> {
        Row::of(journal, &self.id)?.ok_or_else(|| FleetError::NotFound(self.name.clone()))
    }

    /// One transaction, which fails if the agent is no more.
    pub(crate) fn change<T>(&self, sync: Sync, work: impl FnOnce(&Transaction<'_>, Row) -> Result<T>) -> Result<T> {
        self.fleet.journal.transact(sync, |journal| work(journal, self.row_in(journal)?))
    }

    pub(crate) fn set_phase(&self, journal: &Connection, phase: Phase, reason: Option<&str>) -> Result<()> {
        journal.execute(
            "UPDATE agents SET phase = ?, reason = ? WHERE id = ?",
            params![serde_json::to_value(phase)?.as_str(), reason, self.id],
        )?;
        Ok(())
    }

    pub(crate) fn launch(&self) -> Result<Launch> {
        self.launch_in(&self.fleet.journal.connection())
    }

    fn launch_in(&self, journal: &Connection) -> Result<Launch> {
        let select = "SELECT launch FROM launches WHERE agent = ?";
        let saved: Option<String> = journal.query_row(select, [&self.id], |row| row.get(0)).optional()?;
        Ok(serde_json::from_str(&saved.ok_or_else(|| FleetError::NotFound(self.name.clone()))?)?)
    }

    pub(crate) fn worktree(&self) -> PathBuf {
        self.fleet.state_dir.join("fleet/worktrees").join(&self.id)
    }

    /// Returns whether it had to start a process.
    pub(crate) fn wake(&self, errand: Errand) -> Result<bool> {
        self.change(Sync::Later, |journal, row| self.wake_in(journal, &row, errand))
    }

    /// A process also leaves its post within a transaction, so either it sees the new work or this finds it gone. A new
    /// one gets ready while the transaction waits for the disk.
    pub(crate) fn wake_in(&self, journal: &Transaction<'_>, row: &Row, errand: Errand) -> Result<bool> {
        let Some(lock) = self.post.claim()? else { return Ok(false) };
        match row.phase {
            Phase::Working | Phase::Asking | Phase::Consulting => self.set_phase(journal, Phase::Interrupted, None)?,
            Phase::Held => self.set_phase(journal, Phase::Idle, None)?,
            _ => {}
        }
        self.start(lock, &self.launch_in(journal)?, errand).map(|()| true)
    }

    /// The lock passes to the process as its standard input, so the post is never seen empty in between.
    fn start(&self, lock: File, launch: &Launch, errand: Errand) -> Result<()> {
        let Fleet { program, state_dir, .. } = &self.fleet;
        let start = || {
            let program = program.clone().map_or_else(qed_exec::helper::this_program, Ok)?;
            let command = qed_exec::Command::new(program).arg(WORKER_ARGUMENT).arg(state_dir).arg(&self.id);
            let command = command.args((errand == Errand::Screen).then_some("screen")).cwd(&self.post.0);
            let command = command.env_clear().envs(launch.environment.restore());
            command.descriptor(0, lock).descriptor(2, File::create(self.post.log())?).detach()
        };
        start().map_err(|error: io::Error| FleetError::Unavailable(format!("cannot start {}: {error}", self.name)))
    }
}
