//! A job's work, evidence and transcripts as one commit, whose parent is the work.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::Path;

use qed_git::Repository;
use qed_mission::{Ending, Fence};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bench::Files;
use crate::journal::Result;
use crate::{Bench, Journal, Record, Yield};

const MANIFEST: &str = "parcel.json";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parcel {
    pub fence: Fence,
    /// How the job ended, unless it was packed between jobs.
    pub ending: Option<Ending>,
    pub made: Yield,
    pub log: Vec<String>,
    /// A task's.
    pub(super) files: Option<Files>,
    /// Each is beside the manifest, as `NAME.jsonl`.
    pub(super) sessions: Vec<String>,
}

impl Parcel {
    pub async fn read(repository: &Repository, commit: &str) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        repository.extract(commit, MANIFEST, &file).await?;
        file.rewind()?;
        Ok(serde_json::from_reader(BufReader::new(file))?)
    }

    /// Whether `commit` is its work.
    pub fn holds(&self, commit: &str) -> bool {
        self.files.as_ref().is_some_and(|files| files.work == commit)
    }

    /// Fails unless its evidence is that of this job, this ending and the commit that the ending names.
    pub fn vouch(&self, fence: Fence, ending: &Ending) -> io::Result<()> {
        let is_its_work = match ending {
            Ending::Worked { commit: Some(commit), .. } => self.holds(commit),
            _ => true,
        };
        match self.fence == fence && self.ending.as_ref() == Some(ending) && is_its_work {
            true => Ok(()),
            false => Err(io::Error::other("the evidence that came back is not that of the work")),
        }
    }

    /// Returns its commit.
    pub(super) async fn seal(&self, journal: &Journal, record: &Record) -> io::Result<String> {
        let place = tempfile::tempdir()?;
        let manifest = place.path().join(MANIFEST);
        fs::write(&manifest, serde_json::to_vec(self)?)?;
        let sessions = self.sessions.iter().map(|name| journal.places.session(&record.id, name));
        let parent = self.files.as_ref().map_or(&record.mission.head, |files| &files.work);
        let message = format!("Evidence and transcripts\n\nQed-Mission: {}\n", record.id);
        record.repository()?.enclose(&Vec::from_iter(sessions.chain([manifest])), parent, &message).await
    }
}

impl Journal {
    /// What another host needs to go on with a task, if it has been begun.
    pub async fn pack_task(&self, record: &Record, task: &str) -> Result<Option<String>> {
        let has_session = self.places.session(&record.id, task).exists();
        if !has_session && !self.places.worktree(&record.id, task).exists() {
            return Ok(None);
        }
        let accepted = record.mission.task(task).and_then(|node| node.commit.as_deref());
        let files = Bench::files(self, record, task, accepted).await?;
        let made = Yield { answer: self.answer(&record.id, task)?, ..Yield::default() };
        let sessions = Vec::from_iter(has_session.then(|| task.to_owned()));
        Ok(Some(Parcel { made, files, sessions, ..Parcel::default() }.seal(self, record).await?))
    }

    /// Its transcripts and files take the place of those here.
    pub async fn unpack(&self, record: &Record, place: &str, commit: &str, parcel: &Parcel) -> io::Result<()> {
        let (repository, cwd) = (record.repository()?, Bench::cwd(self, record, place));
        let is_own = |name: &&String| {
            let agent = name.strip_suffix(&format!(".{}", parcel.fence));
            *name == place || agent.is_some_and(|agent| agent.bytes().all(|byte| byte.is_ascii_alphabetic()))
        };
        for name in parcel.sessions.iter().filter(is_own) {
            let (name, theirs) = (format!("{name}.jsonl"), tempfile::tempfile()?);
            repository.extract(commit, &name, &theirs).await?;
            rehome(theirs, &cwd, &self.places.file(&record.id, &name)?)?;
        }
        let Some(files) = &parcel.files else { return Ok(()) };
        Bench::replace(self, record, place, files).await?;
        // A person may want to see it, or to see it through.
        if matches!(
            parcel.ending,
            Some(Ending::Setback(_) | Ending::Blocked { .. } | Ending::Held { .. } | Ending::Lost)
        ) {
            Bench::open(self, record, place, &files.start).await?;
        }
        Ok(())
    }
}

/// Saves a session as one that works in `cwd`.
fn rehome(mut session: File, cwd: &Path, to: &Path) -> io::Result<()> {
    session.rewind()?;
    let (mut rest, mut first) = (BufReader::new(session), String::new());
    rest.read_line(&mut first)?;
    let Ok(Value::Object(mut header)) = serde_json::from_str(&first) else { return Ok(()) };
    header.insert("cwd".into(), cwd.to_string_lossy().into());
    let mut draft = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to))?;
    writeln!(draft, "{}", Value::Object(header))?;
    io::copy(&mut rest, &mut draft)?;
    draft.persist(to).map(drop).map_err(io::Error::from)
}
