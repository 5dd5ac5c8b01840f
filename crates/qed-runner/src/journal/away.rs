//! Missions whose jobs are done on other hosts.

use std::collections::BTreeMap;

use qed_mission::Mission;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Journal, Origin, Result, Sync, Yield, now, to_json};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Away {}

impl Journal {
    /// Takes in the excerpt of another journal's mission, with the reports that its job needs.
    pub(crate) fn host(
        &self,
        id: &str,
        origin: &Origin,
        excerpt: &Mission,
        reports: &BTreeMap<String, String>,
    ) -> Result<()> {
        self.write(Sync::Later, |db| {
            let mission = params![id, now(), to_json(origin)?, to_json(excerpt)?];
            db.execute("INSERT INTO missions VALUES (?1, ?2, ?2, 0, TRUE, ?3, ?4)", mission)?;
            let mut insert = db.prepare("INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, '', 0, NULL, NULL, ?5)")?;
            for job in excerpt.jobs.values() {
                insert.execute(params![id, job.fence as i64, job.work.kind(), job.work.task(), None::<String>])?;
            }
            // Below zero, where no job's fence is.
            for (number, (task, answer)) in (1..).zip(reports) {
                let made = to_json(&Yield { answer: answer.clone(), ..Yield::default() })?;
                insert.execute(params![id, -number, "attempt", task, made])?;
            }
            Ok(())
        })
    }
}
