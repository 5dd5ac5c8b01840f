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
    // After a crash the checkout may hold some of the work. If that cannot be taken back, the first look stands, since
    // only it knows how the checkout was.
    let mut earlier = saved(journal, record)?.filter(|staging| staging.to == mission.head);
    if let Some(staging) = &earlier
        && repository.unstage(staging).await?.is_ok()
    {
        forget(journal, record, staging).await?;
        earlier = None;
    }
    let (is_repeat, staging) = match earlier {
        Some(staging) => (true, staging),
        None => (false, repository.prepare_staging(&record.id, mission.reviewed(), &mission.head).await?),
    };
    qed_files::write_private(&file, &serde_json::to_vec(&staging)?)?;
    if let Applied::Conflicts(paths) = repository.stage(&staging).await? {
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

    let changes = flags::changes(&repository, mission.reviewed(), &mission.head).await?;
    if mission.plan.mode.is_some() {
        let digest = documents::digest(journal, record, &repository).await?;
        qed_files::write_private(journal.places.file(&record.id, documents::DIGEST)?, digest.as_bytes())?;
    }
    let mut flags = flags::raised(journal, record, &changes);
    flags.extend(flags::unchecked(repository.drift(&staging).await?));
    Ok((Ending::Staged, Yield { flags, changes, ..Yield::default() }))
}

/// A crash may have left that of work which is accepted by now.
pub fn saved(journal: &Journal, record: &Record) -> io::Result<Option<Staging>> {
    let file = qed_files::read_json::<Staging>(journal.places.file(&record.id, STAGING)?).map_err(io::Error::other)?;
    Ok(file.map(|file| file.value).filter(|staging| staging.from == record.mission.reviewed()))
}

pub async fn forget(journal: &Journal, record: &Record, staging: &Staging) -> io::Result<()> {
    qed_files::remove_tree(&journal.places.file(&record.id, STAGING)?)?;
    record.repository()?.forget_staging(staging).await
}
