//! What every topic works with, and its findings.

use std::cell::{OnceCell, RefCell};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use qed_agent::CommandError;
use qed_config::{Config, ConfigError, Dirs, Scope, Source};
use qed_files::os::Access;
use qed_runner::Worker;
use qed_secrets::{Secrets, Sources};
use serde::Serialize;

use crate::cli::Flags;
use crate::families::Call;
use crate::search::Health;

/// Its number is the exit code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warn,
    Fail,
}

#[derive(PartialEq, Serialize)]
pub struct Finding {
    pub level: Level,
    /// Or the variable or flag in its place, such as `$PATH`.
    #[serde(serialize_with = "lossily")]
    pub file: PathBuf,
    pub problem: String,
    pub fix: String,
}

pub struct Exam<'a> {
    pub flags: &'a Flags,
    /// Without whatever is `broken`.
    pub config: Config,
    pub broken: Option<ConfigError>,
    /// The user has named a topic.
    pub is_pointed: bool,
    pub search: OnceCell<Option<Result<Health, String>>>,
    secrets: Secrets,
    findings: RefCell<Vec<Finding>>,
}

impl<'a> Exam<'a> {
    pub fn begin(Call { flags, dirs, cwd, .. }: &'a Call, is_pointed: bool) -> Result<Self, CommandError> {
        let load = |dirs: &Dirs, trust| Config::load(dirs.clone(), cwd, trust, &flags.overrides());
        let (config, broken) = match load(dirs, flags.trust()) {
            Ok(config) => (config, None),
            Err(error) if error.is_usage() => return Err(qed_harness::settings_refusal(error)),
            Err(error) => {
                let nowhere = Dirs { agent: dirs.agent.join("no settings"), ..dirs.clone() };
                let fallback = load(dirs, Some(false)).or_else(|_| load(&nowhere, Some(false)));
                let mut config = fallback.map_err(qed_harness::settings_refusal)?;
                config.dirs = dirs.clone();
                (config, Some(error))
            }
        };
        let secrets = Secrets::new(Sources { workspace: qed_git::workspace(cwd), agent_dir: dirs.agent.clone() });
        Ok(Self { flags, config, broken, is_pointed, search: OnceCell::new(), secrets, findings: RefCell::default() })
    }

    pub fn note(&self, level: Level, file: impl AsRef<Path>, problem: impl Display, fix: impl Display) {
        let problem = self.secrets.mask(&problem.to_string()).into_owned();
        let finding = Finding { level, file: file.as_ref().into(), problem, fix: fix.to_string() };
        let mut findings = self.findings.borrow_mut();
        if findings.last() != Some(&finding) {
            findings.push(finding);
        }
    }

    /// For a loader's own message, which as a rule starts with its file. If it does not, the file is `otherwise`.
    pub fn relay(&self, level: Level, otherwise: impl AsRef<Path>, message: impl Display, fix: &str) {
        let message = message.to_string();
        let openings = ["skipped a skill: ", "skipped ", "cannot read "];
        let rest = openings.iter().fold(&*message, |rest, opening| rest.strip_prefix(opening).unwrap_or(rest));
        match rest.split_once(": ").filter(|(file, _)| file.starts_with('/')) {
            Some((file, problem)) => self.note(level, file, problem, fix),
            None => self.note(level, otherwise, &message, fix),
        }
    }

    /// Of a setting, which is looked for in the file that it comes from.
    pub fn blame(&self, level: Level, key: &str, problem: impl Display, fix: impl Display) {
        self.note(level, self.origin(key), format!("`{key}`: {problem}"), fix);
    }

    pub fn origin(&self, key: &str) -> PathBuf {
        let is_within =
            |inner: &str, outer| inner.strip_prefix(outer).is_some_and(|it| it.is_empty() || it.starts_with('.'));
        let settings = self.config.effective();
        let mut related = settings.iter().filter(|it| is_within(&it.key, key) || is_within(key, it.key.as_str()));
        match related.find(|it| it.source != Source::Default).map(|it| it.source) {
            Some(Source::CommandLine) => "--set".into(),
            Some(Source::Project) => self.settings_file(Scope::Project),
            _ => self.settings_file(Scope::Global),
        }
    }

    pub fn settings_file(&self, scope: Scope) -> PathBuf {
        scope.file(&self.config.dirs, &self.config.cwd)
    }

    pub fn take_findings(&self) -> Vec<Finding> {
        self.findings.take()
    }
}

/// Whether `program` could be started in `directory`. It is not.
pub fn can_run(program: &str, directory: &Path) -> bool {
    match program.contains('/') {
        true => Some(qed_files::resolve(directory, program))
            .is_some_and(|file| file.is_file() && may(&file, Access::Execute)),
        false => Worker::here([]).meets(&format!("tool:{program}")),
    }
}

pub fn may(path: &Path, access: Access) -> bool {
    qed_files::os::access(path, access).is_ok()
}

/// Whether users other than its owner have any right to it.
pub fn is_open_to_others(path: &Path) -> bool {
    // Windows has access lists, which modes do not show.
    cfg!(unix) && path.metadata().is_ok_and(|metadata| qed_files::os::mode(&metadata) & 0o077 != 0)
}

fn lossily<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
