//! Bounds on what a command can read, write and reach, enforced by the operating system.
//!
//! One [`Table`] says what is allowed. The system's rules are built from it, and in-process tools ask it directly.

#[cfg(windows)]
mod absent;
mod caches;
mod credentials;
mod explain;
#[cfg(target_os = "linux")]
mod linux;
mod places;
#[cfg(any(test, target_os = "macos"))]
mod seatbelt;
mod table;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

#[cfg(windows)]
use self::absent::Enforcer;
#[cfg(target_os = "linux")]
use self::linux::Enforcer;
use self::places::Places;
#[cfg(target_os = "macos")]
use self::seatbelt::Enforcer;
use self::table::{Access, Table};
use crate::Command;
use crate::system::Pid;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SandboxMode {
    /// `Workspace` where the system can enforce it, and otherwise `Off`.
    #[default]
    Auto,
    Workspace,
    ReadOnly,
    Off,
}

/// All paths are absolute. They need not exist, and may lead through symbolic links.
#[derive(Clone, Debug, Default)]
pub struct SandboxSettings {
    pub mode: SandboxMode,
    pub workspace: Option<PathBuf>,
    /// The workspace's git directory and common directory, which lie outside a linked worktree.
    pub git_dirs: Vec<PathBuf>,
    /// qed's own files, which are neither readable nor writable. The first is the state directory.
    pub private: Vec<PathBuf>,
    pub agent_dir: PathBuf,
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
#[error("the sandbox cannot be enforced: {reason}. `--sandbox auto` goes on without it")]
pub struct SandboxError {
    reason: &'static str,
}

/// Questions about a path take it with symbolic links resolved, and are answered whether or not the sandbox is
/// enforced. Only the first one looks at the disk.
#[derive(Clone, Debug)]
pub struct Sandbox(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    settings: SandboxSettings,
    /// Rules that qed itself adds, which outrank the settings.
    extra: Vec<(PathBuf, Access)>,
    state: State,
    table: OnceLock<Table>,
    enforcer: Mutex<Option<Enforcer>>,
    read_only: OnceLock<Option<Sandbox>>,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Enforced { gap: Option<&'static str> },
    Unavailable { reason: &'static str },
    Off,
}

impl Sandbox {
    pub fn new(settings: SandboxSettings) -> Result<Self, SandboxError> {
        let state = match (settings.mode != SandboxMode::Off).then(Enforcer::probe) {
            None => State::Off,
            Some(Ok(gap)) => State::Enforced { gap },
            Some(Err(reason)) if settings.mode == SandboxMode::Auto => State::Unavailable { reason },
            Some(Err(reason)) => return Err(SandboxError { reason }),
        };
        Ok(Self::assemble(settings, Vec::new(), state))
    }

    /// A separate sandbox that can also write to `paths`, even in read-only mode or inside a private directory.
    pub fn with_writable(&self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.with(paths, Access::Write)
    }

    /// A separate sandbox that can neither read nor write `paths`.
    pub fn with_hidden(&self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.with(paths, Access::Private)
    }

    /// A separate sandbox that can read `paths` but not write them, even inside a private directory.
    pub fn with_readable(&self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.with(paths, Access::Read)
    }

    /// A sandbox with other settings. Of the paths that were added to this one, it has all but the writable.
    pub fn with_settings(&self, settings: SandboxSettings) -> Result<Self, SandboxError> {
        let extra = self.0.extra.iter().filter(|(_, access)| !access.writes()).cloned().collect();
        Ok(Self::assemble(settings.clone(), extra, Self::new(settings)?.0.state))
    }

    /// A separate sandbox that cannot write to `paths`, although they lie in the temporary directory.
    pub fn with_unwritable(&self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.with(paths, Access::Read)
    }

    /// This one in read-only mode, even if it is off, wherever the system can enforce that.
    pub fn read_only(&self) -> Option<&Self> {
        let make = || self.with_settings(SandboxSettings { mode: SandboxMode::ReadOnly, ..self.0.settings.clone() });
        self.0.read_only.get_or_init(|| make().ok()).as_ref()
    }

    pub fn is_enforced(&self) -> bool {
        matches!(self.0.state, State::Enforced { .. })
    }

    /// The mode in effect, which is never `Auto`.
    pub fn mode(&self) -> SandboxMode {
        match self.0.settings.mode {
            _ if !self.is_enforced() => SandboxMode::Off,
            SandboxMode::Auto => SandboxMode::Workspace,
            named => named,
        }
    }

    /// The mode in effect and what enforces it, or why nothing does.
    pub fn describe(&self) -> String {
        let mode = if self.mode() == SandboxMode::ReadOnly { "read-only" } else { "workspace" };
        match self.0.state {
            State::Enforced { gap: None } => format!("{mode} ({})", Enforcer::NAME),
            State::Enforced { gap: Some(gap) } => format!("{mode} ({}; {gap})", Enforcer::NAME),
            State::Unavailable { reason } => format!("off ({reason})"),
            State::Off => "off".to_owned(),
        }
    }

    pub fn settings(&self) -> &SandboxSettings {
        &self.0.settings
    }

    pub fn workspace(&self) -> Option<&Path> {
        self.0.settings.workspace.as_deref()
    }

    pub fn may_read(&self, path: &Path) -> bool {
        self.table().access(path).reads()
    }

    pub fn may_write(&self, path: &Path) -> bool {
        self.table().access(path).writes()
    }

    /// Whether `path` holds a known kind of credential, or the user has hidden it.
    pub fn is_credential(&self, path: &Path) -> bool {
        self.table().access(path) == Access::Credential
    }

    /// The credentials and the files of qed's own that commands cannot read, as far as they exist.
    pub fn closed(&self) -> impl Iterator<Item = &Path> {
        let closed = self.table().rules.iter().filter(|(path, access)| !access.reads() && !path.starts_with("/dev"));
        closed.map(|(path, _)| path.as_path()).filter(|path| path.exists())
    }

    /// Whether `path` is a temporary file or in a build cache, and so nobody's work.
    pub fn is_scratch(&self, path: &Path) -> bool {
        self.table().access(path) == Access::Scratch
    }

    /// Whether what is written to `path` could later run outside the sandbox.
    pub fn is_trap(&self, path: &Path) -> bool {
        self.table().is_trap(path)
    }

    /// A note on a failed command's `output`, if the sandbox is the likely cause, that says how to allow it.
    pub fn explain(&self, output: &str) -> Option<String> {
        self.is_enforced().then(|| explain::explain(self.table(), output))?
    }

    /// What confined commands find in their environment in place of qed's own, such as a `TMPDIR` that they can use.
    pub fn variables(&self) -> &[(&'static str, OsString)] {
        if self.is_enforced() { &self.table().variables } else { &[] }
    }

    /// Starts `command` inside the sandbox, which must be enforced.
    pub(crate) fn spawn(&self, command: Command) -> io::Result<Pid> {
        let table = self.table();
        let mut slot = self.0.enforcer.lock();
        let enforcer = match &mut *slot {
            Some(enforcer) => enforcer,
            None => slot.insert(table.prepare().and_then(|()| Enforcer::new(table)).map_err(cannot_enter)?),
        };
        enforcer.spawn(table, command.default_envs(&table.variables))
    }

    fn table(&self) -> &Table {
        self.0.table.get_or_init(|| Table::new(&self.0.settings, &self.0.extra, &Places::of_this_process()))
    }

    fn with(&self, paths: impl IntoIterator<Item = impl Into<PathBuf>>, access: Access) -> Self {
        let extra = self.0.extra.iter().cloned().chain(paths.into_iter().map(|path| (path.into(), access)));
        Self::assemble(self.0.settings.clone(), extra.collect(), self.0.state)
    }

    fn assemble(settings: SandboxSettings, extra: Vec<(PathBuf, Access)>, state: State) -> Self {
        let (table, enforcer, read_only) = Default::default();
        Self(Arc::new(Shared { settings, extra, state, table, enforcer, read_only }))
    }
}

/// Drops the error's kind, so that a missing directory does not pass for a missing program.
fn cannot_enter(error: io::Error) -> io::Error {
    io::Error::other(format!("cannot set up the sandbox: {error}"))
}
