//! The job that puts work in the checkout for review.

use std::io;

use qed_git::{Applied, Staging};
use qed_mission::{Ending, Hold};

use super::{documents, flags};
use crate::{Journal, Record, Yield};

const STAGING: &str = "staging.json";

pub async fn stage(journal: &Journal, record: &Record) -> io::Result<(Ending, Yield)> {
    let (repository, mission, file) =
        (record.repository()?, &record.mission, journal.places.file(&record.id, STAGING)?);
    let save = |staging: &Staging| qed_files::write_private(&file, &serde_json::to_vec(staging)?);
    // After a crash the checkout may hold some of the work, and only the first look knows how it was.
    let (is_repeat, mut staging) = match saved(journal, &record.id)?.filter(|staging| staging.to == mission.head) {
        Some(staging) => (true, staging),
        None => (false, repository.prepare_staging(&record.id, mission.reviewed(), &mission.head).await?),
    };
    save(&staging)?;
    if let Applied::Conflicts(paths) = repository.stage(&mut staging).await? {
        if !is_repeat {
            forget(journal, record, &staging).await?;
        }
        let (paths, branch) =
            (paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", "), record.branch());
        let reason = format!(
            "the checkout has changes of its own to {paths}, so it was left alone; set them aside, or merge {branch}"
        );
        return Ok((Ending::Held { hold: Hold::Person { reason } }, Yield::default()));
    }
    save(&staging)?;

    let changes = flags::changes(&repository, mission.reviewed(), &mission.head).await?;
    if mission.plan.mode.is_some() {
        let digest = documents::digest(journal, record, &repository).await?;
        qed_files::write_private(journal.places.file(&record.id, documents::DIGEST)?, digest.as_bytes())?;
    }
    Ok((Ending::Staged, Yield { flags: flags::raised(journal, record, &changes), changes, ..Yield::default() }))
}

pub fn saved(journal: &Journal, id: &str) -> io::Result<Option<Staging>> {
    Ok(qed_files::read_json(journal.places.file(id, STAGING)?).map_err(io::Error::other)?.map(|file| file.value))
}

pub async fn forget(journal: &Journal, record: &Record, staging: &Staging) -> io::Result<()> {
    qed_files::remove_tree(&journal.places.file(&record.id, STAGING)?)?;
    record.repository()?.forget_staging(staging).await
}
