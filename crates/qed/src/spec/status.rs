//! How the gate and the specs stand.

use qed_agent::{CommandError, Report, Stop};
use qed_mission::{Closing, Phase};
use qed_runner::views::{self, Standing};
use qed_runner::{Record, gates};
use qed_spec::{Memory, OVERRIDE};
use serde_json::json;

use super::grammar::Switch;
use super::sitting::{Sitting, notes};

/// Of the specs that have ended, and of the overrides, only the latest are listed.
const LATEST: usize = 5;

impl Sitting {
    pub fn status(&self, id: Option<String>) -> Result<Report, CommandError> {
        if id.is_some() {
            return Ok(self.standing(&*self.choose(id, "exists", |_| true)?));
        }
        let (journal, notes) = (&self.desk.journal, notes(&self.config));
        journal.survey()?;
        let (is_required, is_off) = (self.config.settings.spec.required, notes.is_gate_off());
        let gate = match (is_required, is_off) {
            (false, _) => "off, since spec.required is not set".to_owned(),
            (true, true) => format!("switched off; `{} gate on` ends that", self.command),
            (true, false) => "on: only signed work changes this repository".to_owned(),
        };
        let lessons = Memory::load(&notes, journal)?.lessons;
        let overrides = Vec::from_iter(lessons.iter().rev().filter(|lesson| lesson.kind == OVERRIDE));
        let (ended, mut specs): (Vec<_>, Vec<_>) =
            self.specs()?.into_iter().partition(|it| it.mission.phase.has_ended());
        specs.extend(ended.into_iter().take(LATEST));

        let mut facts = vec![("gate", gate)];
        facts.extend(overrides.iter().take(LATEST).map(|lesson| ("flag", lesson.note.clone())));
        let mut shown = Vec::new();
        for record in &specs {
            let (mut data, mut lines) = (views::show(journal, record).data, vec![self.state(record)]);
            data["flags"] = gates::packet(journal, record)?.data["flags"].take();
            lines.extend(
                data["flags"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|flag| Some(format!("flag: {}", flag.as_str()?))),
            );
            lines.extend(self.next_step(record).map(|step| format!("next: {step}")));
            facts.push(("spec", lines.join("\n")));
            shown.push(data);
        }
        facts.extend(specs.is_empty().then(|| ("spec", format!("none yet; `{} WORDS` drafts one", self.command))));
        let gate = if is_required && !is_off { "on" } else { "off" };
        Ok(Report::facts(facts, json!({"required": is_required, "gate": gate, "overrides": overrides, "specs": shown})))
    }

    pub fn standing(&self, record: &Record) -> Report {
        let (journal, mission) = (&self.desk.journal, &record.mission);
        let checkout = match (mission.phase, mission.review.closed) {
            (Phase::Review, _) | (_, Some(Closing::Accepted)) => {
                Some("the work was staged in it, for you to commit".to_owned())
            }
            _ => None,
        };
        let facts = [
            ("spec", Some(self.state(record))),
            ("because", Standing::of(record, &journal.crew.alive()).reason),
            ("checkout", checkout),
            ("next", self.next_step(record)),
        ];
        Report::facts(
            facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))),
            views::show(journal, record).data,
        )
    }

    /// In place of what a mission says of itself once it is closed.
    pub fn closed(&self, report: Report) -> Report {
        let record = self.desk.journal.get(report.data["id"].as_str().unwrap_or_default());
        Report { body: record.map_or(report.body, |record| self.standing(&record).body), data: report.data }
    }

    pub fn next_step(&self, record: &Record) -> Option<String> {
        let standing = Standing::of(record, &self.desk.journal.crew.alive());
        let (command, id) = (self.command, &record.id);
        match standing.state {
            _ if record.mission.review.closed.is_some() => None,
            Phase::Draft => Some(format!("{command} approve {id}")),
            Phase::Review => Some(format!("{command} review {id}")),
            Phase::Running => Some(format!("it goes on in the background; to watch it, {command} resume {id}")),
            Phase::Ready => Some(format!("{command} resume {id}")),
            // Only a mission's own command knows of a task's budget.
            _ => standing.next_step(record).map(|step| match step.contains("--task") {
                true => step,
                false => step.replace("qed mission resume", &format!("{command} resume")),
            }),
        }
    }

    pub fn switch(&self, state: Switch) -> Result<Report, CommandError> {
        if !self.config.settings.spec.required {
            return match state {
                Switch::Off => self.status(None),
                Switch::On => Err(CommandError::failed("the gate needs the setting: /set spec.required true --local")),
            };
        }
        if qed_exec::is_started_by_qed() {
            return Err(Stop::needs_person(
                "only a person can switch the gate, from a shell of their own or with /spec",
            )
            .into());
        }
        let (notes, is_off) = (notes(&self.config), state == Switch::Off);
        if is_off && !notes.is_gate_off() {
            notes.learn("", OVERRIDE, "The gate was switched off".into())?;
        }
        notes.set_gate_off(is_off)?;
        Ok(match is_off {
            true => Report::text(
                format!("The gate is off for this project, until `{} gate on`.", self.command),
                json!({"gate": "off"}),
            ),
            false => Report::text("The gate is on.", json!({"gate": "on"})),
        })
    }

    fn state(&self, record: &Record) -> String {
        let mission = &record.mission;
        let state = match mission.review.closed {
            Some(closing) => format!("{closing:?}").to_lowercase(),
            None => Standing::of(record, &self.desk.journal.crew.alive()).state.to_string(),
        };
        format!("{}, {state}{}", record.id, mission.verdict.map(|verdict| format!(", {verdict}")).unwrap_or_default())
    }
}
