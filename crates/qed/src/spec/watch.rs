//! The work between the gates. It has a process of its own, so it outlives whoever watches.

use qed_agent::{Board, CommandError, Event, Report, Status, Stop};
use qed_draw::units;
use qed_mission::{Mission, Phase, Resource, TaskState, Work};
use qed_runner::views::{Standing, Watch};
use qed_runner::{Record, operator_caps};
use serde_json::json;

use super::sitting::Sitting;
use crate::missions::FRAME;

const LOG_LINES: usize = 500;

impl Sitting {
    /// Returns nothing once the work has come to rest.
    pub async fn work(&self, record: &Record) -> Result<Option<(Report, Status)>, CommandError> {
        let (journal, id) = (&*self.desk.journal, &record.id);
        if !Standing::is_moving(journal, record) {
            // The process would be this same program, which has no `mission run` if qed is only its library.
            if self.desk.call.flags.matches.is_none() {
                return Err(Stop::needs_person(format!("to start the work: qed spec resume {id}")).into());
            }
            let caps = operator_caps(&self.config.settings).map_err(CommandError::Usage)?.0;
            let remarks = self.desk.start_silently(record, &caps).await?;
            let warning = remarks.warning.map(|message| Event::Warning { message: message.into() });
            for event in remarks.notice.map(|message| Event::Notice { message }).into_iter().chain(warning) {
                self.events.emit(event).await;
            }
            self.desk.detach(id, &[]).await?;
        }
        let mut watch = Watch::default();
        loop {
            let record = journal.current(id)?;
            let (is_moving, spent) = (Standing::is_moving(journal, &record), &record.mission.spent);
            let is_final = !is_moving || self.cancel.is_cancelled();
            watch.news(journal, id)?;
            let title =
                tally(&phase(&record.mission), spent.of(Resource::Turns) as u64, spent.of(Resource::Tokens) as u64);
            let board = Board { id: Board::SPEC.into(), title, is_final, ..watch.board(journal, &record) };
            self.events.emit(Event::Board(Box::new(board))).await;
            if is_final {
                return Ok(is_moving.then(|| (self.standing(&record), Status::Cancelled)));
            }
            self.cancel.run_until_cancelled(tokio::time::sleep(FRAME)).await;
        }
    }

    /// By default that of the spec which changed last.
    pub fn log(&self, id: Option<String>) -> Result<Report, CommandError> {
        let record = match id {
            None => self.specs()?.into_iter().max_by_key(|record| record.updated),
            id => Some(self.choose(id, "exists", |_| true)?),
        };
        let lines = record.map(|record| self.desk.journal.log(&record.id, 0)).transpose()?.unwrap_or_default();
        let lines = &lines[lines.len().saturating_sub(LOG_LINES)..];
        let rows = lines.iter().map(|line| [line.task.clone().unwrap_or_default(), line.text.clone()]);
        Ok(Report::table(["task", "what"], rows, json!(lines)))
    }
}

pub fn tally(phase: &str, turns: u64, tokens: u64) -> String {
    format!("{phase} · {} · {} tokens", units::counted(turns as usize, "turn"), units::tokens(tokens))
}

fn phase(mission: &Mission) -> String {
    let next =
        mission.tasks.iter().position(|node| node.state != TaskState::Done).filter(|_| mission.plan.mode.is_some());
    match (mission.jobs.values().next().map(|job| &job.work), next) {
        (Some(Work::Verify(_)), _) => "Checking".into(),
        (Some(Work::Grade), _) => "Grading".into(),
        (Some(Work::Stage), _) => "Staging".into(),
        (Some(_), Some(at)) => format!("Phase {} of {}", at + 1, mission.tasks.len()),
        (Some(_), None) => "Working".into(),
        (None, _) if mission.phase == Phase::Review => "Staged for review".into(),
        (None, _) => format!("The work is {}", mission.phase),
    }
}
