//! Downloading and embedding, in this process or in one that is left to do it and then end.

use std::fs::{self, File};
use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use qed_config::Config;
use qed_index::{Embedder, Error, Progress, Watch};
use qed_secrets::Secrets;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Searcher;
use super::model::Model;

/// After a failure, searches start no new attempt for this long.
const PAUSE: Duration = Duration::from_secs(600);

/// What makes another qed index as this one does. It goes through a pipe, since anyone can read arguments.
#[derive(Default, Serialize, Deserialize)]
pub struct Handover {
    /// As for `--set`.
    pub settings: Vec<String>,
    /// Some are known only to a session, such as a vault's, and would otherwise reach an endpoint.
    pub secrets: Vec<(String, String)>,
}

impl Handover {
    pub fn receive() -> io::Result<Self> {
        Ok(serde_json::from_reader(io::stdin().lock())?)
    }
}

/// Starts a process that has this one's settings, whichever files or flags they came from.
pub struct Launcher {
    directories: [(&'static str, PathBuf); 2],
    settings: Vec<String>,
    secrets: Secrets,
}

impl Launcher {
    pub fn new(Config { dirs, settings, .. }: &Config, secrets: &Secrets) -> Self {
        let mut sets = vec![format!("httpProxy={}", json!(settings.http_proxy))];
        for (section, fields) in [("index", json!(settings.index)), ("sandboxPaths", json!(settings.sandbox_paths))] {
            sets.extend(
                fields.as_object().into_iter().flatten().map(|(name, value)| format!("{section}.{name}={value}")),
            );
        }
        let directories = [("QED_STATE_DIR", dirs.state.clone()), ("PI_CODING_AGENT_DIR", dirs.agent.clone())];
        Self { directories, settings: sets, secrets: secrets.clone() }
    }

    fn start(&self, root: &Path) -> io::Result<()> {
        let (reader, mut writer) = io::pipe()?;
        let qed = qed_exec::Command::new(qed_exec::helper::this_program()?).envs(self.directories.clone()).cwd(root);
        qed.args(["index", "embed", "--background"]).descriptor(0, reader).detach()?;
        let handover = Handover { settings: self.settings.clone(), secrets: self.secrets.export() };
        writer.write_all(&serde_json::to_vec(&handover)?)
    }
}

impl Searcher {
    /// Starts a process that embeds, unless one is at work. An error says why none will.
    pub(super) fn embed_later(&self, model: &Model) -> Result<(), String> {
        let age = self.failure_file().metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
        match (&self.launcher, self.last_failure(model)) {
            _ if self.is_embedding() => Ok(()),
            (None, _) => Err("run `qed index embed`".into()),
            (_, Some(failure)) if age.is_some_and(|age| age < PAUSE) => {
                Err(format!("{failure}; `qed index embed` tries again"))
            }
            (Some(launcher), _) => launcher.start(self.index.root()).map_err(|_| "run `qed index embed`".into()),
        }
    }

    /// Gives way to all other work, and ends early if the workspace or its index is removed.
    pub(super) fn embed_in_background(&self, model: &Model) -> qed_index::Result<usize> {
        qed_exec::lower_priority();
        let is_wanted = || self.index.root().is_dir() && self.lock_file().exists();
        let Some(_lock) = self.try_lock()? else { return Ok(0) };
        self.catch_up(model, &|_| if is_wanted() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    /// Shows the progress of a process that is already at it, and then does what is left.
    pub(super) fn embed_now(&self, model: &Model, watch: Watch) -> qed_index::Result<usize> {
        loop {
            if let Some(_lock) = self.try_lock()? {
                return self.catch_up(model, watch);
            }
            let status = self.index.status(Some(model.id()), false)?;
            let _ = watch(Progress::Embedding { done: status.embedded_chunks, total: status.chunks });
            thread::sleep(Duration::from_millis(500));
        }
    }

    /// Goes on until a pass finds nothing to do, since files may have changed meanwhile.
    fn catch_up(&self, model: &Model, watch: Watch) -> qed_index::Result<usize> {
        let _ = fs::remove_file(self.failure_file());
        let passes = || {
            model.fetch(watch).map_err(Error::Embedding)?;
            let counts = (0..3).map(|_| self.index.embed(model, watch));
            counts.take_while(|count| !matches!(count, Ok(0))).sum()
        };
        let outcome: qed_index::Result<usize> = passes();
        if let Err(error @ (Error::Embedding(_) | Error::Io(_))) = &outcome {
            let _ = fs::write(self.failure_file(), format!("{}\n{error}", model.id()));
        }
        outcome
    }

    pub(super) fn last_failure(&self, model: &Model) -> Option<String> {
        Some(fs::read_to_string(self.failure_file()).ok()?.strip_prefix(model.id())?.strip_prefix('\n')?.to_owned())
    }

    pub(super) fn is_embedding(&self) -> bool {
        File::open(self.lock_file()).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    /// Tries more than once, since a process that only looks at the lock holds it for a moment.
    fn try_lock(&self) -> io::Result<Option<File>> {
        qed_files::create_private_dir(self.index.folder())?;
        let lock = File::create(self.lock_file())?;
        let is_taken =
            (0..3).any(|_| lock.try_lock().inspect_err(|_| thread::sleep(Duration::from_millis(10))).is_ok());
        Ok(is_taken.then_some(lock))
    }

    fn lock_file(&self) -> PathBuf {
        self.index.folder().join("embedding.lock")
    }

    fn failure_file(&self) -> PathBuf {
        self.index.folder().join("embedding.failure")
    }
}
