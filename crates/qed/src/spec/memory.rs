//! `memory` and `distill`.

use qed_agent::{Body, CommandError, Report, Stop};
use qed_draw::units::counted;
use qed_runner::gates::LESSONS;
use qed_spec::{Distillation, Memory};
use serde_json::json;

use super::sitting::{Sitting, notes};
use crate::setup::Safety;

impl Sitting {
    pub async fn memory(&self) -> Result<Memory, CommandError> {
        let memory = Memory::load(&notes(&self.config), &self.desk.journal)?;
        if let [first, ..] = memory.bad_lines[..] {
            let count = counted(memory.bad_lines.len(), "line");
            self.events.warn(format!("{LESSONS}:{first} is no lesson; {count} passed over")).await;
        }
        Ok(memory)
    }

    pub async fn show_memory(&self, as_json: bool) -> Result<Report, CommandError> {
        let report = self.memory().await?.report();
        Ok(if as_json { Report { body: Body::Text(format!("{:#}", report.data)), ..report } } else { report })
    }

    pub async fn distill(&self, yes: bool) -> Result<Report, CommandError> {
        let memory = self.memory().await?;
        let distillation = memory.distillation();
        let count = distillation.lessons.len();
        if count == 0 {
            return Ok(memory.report());
        }
        let question = format!(
            "Have a model condense {}, and put the result in {LESSONS} in their place?",
            counted(count, "lesson")
        );
        match if yes { Some(true) } else { self.ask(self.person.confirm(question)).await? } {
            Some(true) => {}
            Some(false) => {
                return Ok(Report::text("The lessons are as they were.", json!({"before": count, "after": count})));
            }
            None => {
                return Err(Stop::needs_person("nothing was distilled; pass --yes to do it without being asked").into());
            }
        }
        let (notes, _) =
            self.consult("Distilling", Distillation::role(), distillation.request(), Distillation::read).await?;
        let secrets = Safety::new(&self.desk.call.flags, &self.config)?.secrets;
        let archive = distillation.swap(&Vec::from_iter(notes.iter().map(|note| secrets.mask(note).into_owned())))?;
        let text = format!(
            "{} became {}. The old ones are kept in {}.",
            counted(count, "lesson"),
            notes.len(),
            archive.display()
        );
        Ok(Report::text(text, json!({"before": count, "after": notes.len(), "archive": archive})))
    }
}
