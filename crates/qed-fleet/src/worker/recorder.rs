//! Writes an agent's runs to the journal. None of it waits for the disk: the session, which does, is the record.

use qed_agent::{Event, Outcome, Question, Status, Stop};
use qed_runner::Sync;
use rusqlite::{Connection, params};
use serde_json::Value;

use super::activity::Activities;
use crate::inbox::hand_over;
use crate::status::{LOST, Phase};
use crate::{Agent, Happening, Result, now};

pub(super) struct Recorder {
    pub agent: Agent,
    pub activities: Activities,
    pub run: Option<i64>,
}

impl Recorder {
    /// Does nothing if a run is open.
    pub fn begin(&mut self, message_id: Option<i64>) -> Result<i64> {
        if let Some(run) = self.run {
            return Ok(run);
        }
        let run = self.agent.change(Sync::Later, |journal, _| {
            journal.execute("INSERT INTO agent_runs (agent) VALUES (?)", [&self.agent.id])?;
            let run = journal.last_insert_rowid();
            journal.execute("UPDATE agents SET run = ? WHERE id = ?", params![run, self.agent.id])?;
            self.agent.set_phase(journal, Phase::Working, None)?;
            self.agent.tell(journal, &activity(run), &Happening::RunStarted { message_id }).map(|()| run)
        })?;
        Ok(*self.run.insert(run))
    }

    /// The session has these words.
    pub fn prompt(&mut self, message_id: Option<i64>, text: &str) -> Result<()> {
        let (run, id) = (self.begin(message_id)?, self.activities.fresh_id());
        let prompt = Happening::Prompt { message_id, text: self.activities.text(text) };
        let written = self.agent.change(Sync::Later, |journal, _| {
            self.agent.tell(journal, &id, &prompt)?;
            message_id.map_or(Ok(None), |message| hand_over(journal, message, run))
        })?;
        let mut letter = written.map(|written| serde_json::from_str::<Value>(&written)).transpose()?;
        let unmasked = letter.clone();
        letter.iter_mut().for_each(|letter| self.activities.secrets.mask_json(letter));
        if letter != unmasked {
            self.agent.fleet.journal.purge();
        }
        Ok(())
    }

    pub fn event(&mut self, event: &Event) -> Result<()> {
        let happenings = self.activities.of(event);
        if happenings.is_empty() {
            return Ok(());
        }
        self.agent.change(Sync::Later, |journal, _| {
            happenings.iter().try_for_each(|(id, happening)| self.agent.tell(journal, id, happening))
        })
    }

    /// With `None`, the question is settled.
    pub fn question(&mut self, question: Option<&Question>) -> Result<()> {
        match question {
            _ if self.run.is_none() => Ok(()),
            Some(asked @ Question::Choose(_)) => self.needs(Phase::Consulting, &self.activities.question(asked)),
            Some(asked) => self.needs(Phase::Asking, &self.activities.question(asked)),
            None => self.agent.change(Sync::Later, |journal, _| self.agent.set_phase(journal, Phase::Working, None)),
        }
    }

    pub fn finish(&mut self, mut outcome: Outcome) -> Result<()> {
        outcome.text = self.activities.secrets.mask(&outcome.text).into_owned();
        outcome.error = outcome.error.map(|error| self.activities.text(&error));
        let mut receipt = serde_json::to_value(&outcome.receipt)?;
        self.activities.secrets.mask_json(&mut receipt);
        outcome.receipt = serde_json::from_value(receipt)?;
        let Outcome { status, verdict, turns, usage, .. } = outcome;
        let finished = |message_ids| Happening::RunFinished {
            message_ids,
            status,
            verdict,
            error: outcome.error.clone(),
            turns,
            cost: usage.spend().known(),
            usage: usage.reported(),
        };
        self.close(&outcome, if status == Status::InputRequired { Phase::Stopped } else { Phase::Idle }, finished)
    }

    /// For a run that an earlier process left open.
    pub fn interrupt(&mut self) -> Result<()> {
        let mut outcome = Outcome::default();
        outcome.stop(Stop::error(format!("{} was interrupted: {LOST}", self.agent.name)));
        self.close(&outcome, Phase::Interrupted, |message_ids| Happening::RunInterrupted { message_ids })
    }

    pub fn needs(&mut self, phase: Phase, reason: &str) -> Result<()> {
        let (id, reason) = (self.activities.fresh_id(), self.activities.text(reason));
        self.agent.change(Sync::Later, |journal, _| {
            self.agent.set_phase(journal, phase, Some(&reason))?;
            self.agent.tell(journal, &id, &Happening::InputRequired { reason })
        })
    }

    fn close(&mut self, outcome: &Outcome, phase: Phase, told: impl FnOnce(Vec<i64>) -> Happening) -> Result<()> {
        let Some(run) = self.run.take() else { return Ok(()) };
        self.agent.change(Sync::Later, |journal, _| {
            let end = "UPDATE agent_runs SET ended = ?, outcome = ? WHERE id = ?";
            journal.execute(end, params![now(), serde_json::to_string(outcome)?, run])?;
            journal.execute("UPDATE agents SET run = NULL WHERE id = ?", [&self.agent.id])?;
            self.agent.set_phase(journal, phase, outcome.error.as_deref())?;
            self.agent.tell(journal, &activity(run), &told(self.messages_of(journal, run)?))
        })
    }

    fn messages_of(&self, journal: &Connection, run: i64) -> Result<Vec<i64>> {
        let mut select = journal.prepare("SELECT id FROM messages WHERE agent = ? AND run = ? ORDER BY id")?;
        Ok(select.query_map(params![self.agent.id, run], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

fn activity(run: i64) -> String {
    format!("run-{run}")
}
