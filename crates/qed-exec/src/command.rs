//! A description of a process to start.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::pipe::Handle;
use crate::system::{Captured, ESSENTIAL_VARIABLES, spawn};
use crate::{Output, Process, Sandbox};

#[derive(Debug)]
pub struct Command {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) descriptors: BTreeMap<i32, Handle>,
    sandbox: Option<Sandbox>,
    pub(crate) session: Option<String>,
    inherits_env: bool,
    /// `None` removes the variable.
    env_changes: BTreeMap<OsString, Option<OsString>>,
}

impl Command {
    /// A `program` without a slash is looked up in qed's own `PATH`.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            program: program.as_ref().to_owned(),
            args: Vec::new(),
            cwd: None,
            descriptors: BTreeMap::new(),
            sandbox: None,
            session: None,
            inherits_env: true,
            env_changes: BTreeMap::new(),
        }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn cwd(self, directory: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(directory.into()), ..self }
    }

    pub fn env(self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        for (name, value) in variables {
            self.env_changes.insert(name.as_ref().to_owned(), Some(value.as_ref().to_owned()));
        }
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env_changes.insert(name.as_ref().to_owned(), None);
        self
    }

    /// Passes on none of qed's own environment.
    pub fn env_clear(self) -> Self {
        Self { inherits_env: false, ..self }
    }

    /// Opens `file` in the child as descriptor `number`. Given for 1 or 2, it takes the place of the captured stream.
    pub fn descriptor(mut self, number: i32, file: impl Into<Handle>) -> Self {
        self.descriptors.insert(number, file.into());
        self
    }

    /// Sends standard output and standard error to `file`, unless they have a descriptor already.
    pub fn output_to(mut self, file: Handle) -> io::Result<Self> {
        self.descriptors.entry(1).or_insert(file.try_clone()?);
        self.descriptors.entry(2).or_insert(file);
        Ok(self)
    }

    /// Confines the process and all that it starts, if `sandbox` is enforced.
    pub fn sandbox(self, sandbox: &Sandbox) -> Self {
        Self { sandbox: sandbox.is_enforced().then(|| sandbox.clone()), ..self }
    }

    /// Makes what it leaves running part of that session's [`Shift`](crate::Shift).
    pub fn for_session(self, id: &str) -> Self {
        Self { session: Some(id.to_owned()), ..self }
    }

    /// Starts the process at once. Needs no runtime.
    pub fn spawn(mut self) -> io::Result<Process> {
        let stdout = self.capture(1)?;
        let stderr = self.capture(2)?;
        let session = self.session.take();
        let pid = match self.sandbox.take() {
            Some(sandbox) => sandbox.spawn(self)?,
            None => spawn::spawn(&self)?,
        };
        Process::adopt(pid, session.as_deref(), stdout, stderr)
    }

    /// Starts a process that is no longer qed's, and outlives it. Its output goes nowhere unless it has a descriptor.
    pub fn detach(mut self) -> io::Result<()> {
        for number in [1, 2] {
            if let Entry::Vacant(stream) = self.descriptors.entry(number) {
                stream.insert(qed_files::os::nowhere()?.into());
            }
        }
        spawn::detach(&self)
    }

    /// Starts the process and collects it: see [`Process::output`].
    pub async fn output(self, timeout: Duration) -> io::Result<Output> {
        self.spawn()?.output(timeout).await
    }

    fn capture(&mut self, number: i32) -> io::Result<Option<Captured>> {
        if self.descriptors.contains_key(&number) {
            return Ok(None);
        }
        let (reader, writer) = Captured::new()?;
        self.descriptors.insert(number, writer);
        Ok(Some(reader))
    }

    /// Sets each variable unless it has been given a value other than qed's own.
    pub(crate) fn default_envs(self, defaults: &[(&str, OsString)]) -> Self {
        defaults.iter().fold(self, |command, (name, value)| match command.env_changes.get(OsStr::new(name)) {
            Some(chosen @ Some(_)) if *chosen != std::env::var_os(name) => command,
            _ => command.env(name, value),
        })
    }

    pub(crate) fn environment(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let inherited = self.inherits_env.then(std::env::vars_os).into_iter().flatten();
        let essential = ESSENTIAL_VARIABLES.iter().filter_map(|&name| Some((name.into(), std::env::var_os(name)?)));
        let is_changed = |name: &OsString| match cfg!(windows) {
            true => self.env_changes.keys().any(|changed| changed.eq_ignore_ascii_case(name)),
            false => self.env_changes.contains_key(name),
        };
        let set = self.env_changes.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
        essential.chain(inherited).filter(move |(name, _)| !is_changed(name)).chain(set)
    }
}
