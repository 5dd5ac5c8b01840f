//! The end of a review, and what the project keeps of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use qed_agent::{CommandError, Report, Stop};
use qed_mission::{Closing, Event, Phase, Plan};
use qed_secrets::{Secrets, Sources};
use serde_json::json;

use super::documents::DIGEST;
use super::{LESSONS, Lesson, lessons, require_person, spec, stage};
use crate::{Journal, Record, views};

const OWN: &str = ".qed";
const SPECS: &str = ".qed/specs";
const QUOTED_LINES: usize = 6;
const QUOTED_BYTES: usize = 400;

pub async fn accept(journal: &Journal, id: &str, agent_dir: &Path) -> Result<Report, CommandError> {
    require_person("accept")?;
    let record = journal.current(id)?;
    let Some(staging) =
        stage::saved(journal, &record).map_err(CommandError::failed)?.filter(|_| record.mission.phase == Phase::Review)
    else {
        return Err(nothing_staged(&record));
    };
    let repository = record.repository().map_err(CommandError::failed)?;
    if repository.has_lost(&staging).await.map_err(CommandError::failed)? {
        return Err(CommandError::failed(format!(
            "none of the work is in the checkout any more; `qed mission apply {id} --force` puts it back, or discard it"
        )));
    }
    let edits = repository.edits_since(&staging).await.map_err(CommandError::failed)?;
    journal.apply(id, Event::Close { closing: Closing::Accepted })?;
    stage::forget(journal, &record, &staging).await.map_err(CommandError::failed)?;
    let learned = edits.iter().map(|(path, patch)| {
        let changed =
            patch.lines().skip_while(|line| !line.starts_with("@@")).filter(|line| line.starts_with(['+', '-']));
        let quoted = changed.take(QUOTED_LINES).collect::<Vec<_>>().join("\n");
        Lesson::new(&record, "edit", format!("in review, a person changed {}:\n{quoted}", path.display()))
    });
    archive(journal, id, agent_dir, learned.collect())
}

pub async fn discard(journal: &Journal, id: &str, agent_dir: &Path) -> Result<Report, CommandError> {
    require_person("discard")?;
    let record = journal.current(id)?;
    // A discard that was cut short may have left a review with nothing staged.
    if record.is_open() || !(unstage(journal, &record).await? || record.mission.phase == Phase::Review) {
        return Err(nothing_staged(&record));
    }
    journal.apply(id, Event::Close { closing: Closing::Discarded })?;
    archive(journal, id, agent_dir, Vec::new())
}

/// Stops the mission and removes its worktrees. Its branch stays, and nothing is written to the project.
pub async fn abandon(journal: &Journal, id: &str) -> Result<Report, CommandError> {
    require_person("abandon")?;
    if journal.current(id)?.is_open() {
        journal.cancel(id).await?;
    }
    unstage(journal, &*journal.get(id)?).await?;
    journal.apply(id, Event::Close { closing: Closing::Abandoned })?;
    journal.places.erase_worktrees(id).map_err(CommandError::failed)?;
    Ok(views::show(journal, &*journal.get(id)?))
}

/// Returns whether anything was staged.
async fn unstage(journal: &Journal, record: &Record) -> Result<bool, CommandError> {
    let Some(staging) = stage::saved(journal, record).map_err(CommandError::failed)? else { return Ok(false) };
    let unstaged =
        record.repository().map_err(CommandError::failed)?.unstage(&staging).await.map_err(CommandError::failed)?;
    unstaged.map_err(|reason| Stop::error(format!("nothing was changed: {reason}")))?;
    stage::forget(journal, record, &staging).await.map_err(CommandError::failed).map(|()| true)
}

fn archive(journal: &Journal, id: &str, agent_dir: &Path, mut learned: Vec<Lesson>) -> Result<Report, CommandError> {
    let record = journal.get(id)?;
    let (root, mission) = (&record.origin.repository, &record.mission);
    let secrets = Secrets::new(Sources { workspace: Some(root.clone()), agent_dir: agent_dir.to_owned() });
    mission.plan.hidden_checks.iter().for_each(|check| secrets.learn("HIDDEN_CHECK", check));
    learned.splice(..0, lessons(journal, &record)?);
    for Lesson { note, .. } in &mut learned {
        *note = secrets.mask(note).into_owned();
        note.truncate(note.floor_char_boundary(QUOTED_BYTES));
    }
    let write = || {
        let keep = |name: &str, text: &str| {
            qed_files::write_atomic(own_file(root, &format!("{SPECS}/{id}/{name}"))?, text.as_bytes())
        };
        append_lessons(root, &learned)?;
        let contract = mission.contract.as_deref().map(|plan| Plan { hidden_checks: Vec::new(), ..plan.clone() });
        let mut signed = json!({"contract": contract, "hash": mission.contract_hash(), "signature": mission.signature});
        secrets.mask_json(&mut signed["contract"]);
        keep("contract.json", &format!("{signed:#}\n"))?;
        keep("spec.md", &format!("{}\n", secrets.mask(&spec(&record))))?;
        match fs::read_to_string(journal.places.file(id, DIGEST)?) {
            Ok(digest) => keep(DIGEST, &secrets.mask(&digest)),
            Err(_) => Ok(()),
        }
    };
    write()
        .map_err(|error| CommandError::failed(format!("the review is closed, but .qed cannot be written: {error}")))?;
    let mut shown = views::show(journal, &record);
    shown.data["lessons"] = json!(learned);
    Ok(shown)
}

pub fn append_lessons(root: &Path, lessons: &[Lesson]) -> io::Result<()> {
    let file = own_file(root, LESSONS)?;
    fs::create_dir_all(root.join(OWN))?;
    let lines: String = lessons.iter().map(|lesson| format!("{}\n", json!(lesson))).collect();
    // An editor may have left the last line without its end.
    let gap = if fs::read(&file).is_ok_and(|old| old.last().is_some_and(|byte| *byte != b'\n')) { "\n" } else { "" };
    File::options().append(true).create(true).open(file)?.write_all(format!("{gap}{lines}").as_bytes())
}

/// A file in the project's `.qed`. A clone, or the work under review, may have put a link in its place.
pub fn own_file(root: &Path, path: &str) -> io::Result<PathBuf> {
    let file = root.join(path);
    match file.ancestors().take_while(|above| *above != root).find(|above| above.is_symlink()) {
        Some(link) => Err(io::Error::other(format!("{} is a link, so it was left alone", link.display()))),
        None => Ok(file),
    }
}

fn nothing_staged(record: &Record) -> CommandError {
    CommandError::failed(format!("{} has nothing staged for review; its state is {}", record.id, record.mission.phase))
}
