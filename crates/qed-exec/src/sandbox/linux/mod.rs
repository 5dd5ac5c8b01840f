//! Enforcement on Linux.
//!
//! Landlock, seccomp and capabilities all belong to a thread and pass to what it starts. So a thread is confined once
//! and then starts every command, and no command needs a `fork`.
//!
//! There are two layers. The outer one lasts as long as the sandbox and decides whom a command can signal or connect
//! to. The inner one holds the file rules and is replaced when they go out of date, after which a new command can
//! still reach the server that an earlier one started.

mod files;
mod reach;
#[cfg(test)]
mod tests;
mod worker;

use std::io;

use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
use rustix::process::Pid;

use self::files::Listed;
use self::worker::Worker;
use super::cannot_enter;
use super::table::Table;
use crate::Command;
use crate::system::spawn;

#[derive(Debug)]
pub(super) struct Enforcer {
    outer: Worker,
    inner: Worker,
    listed: Listed,
}

impl Enforcer {
    pub const NAME: &str = "Landlock";

    /// What this kernel leaves open, or why it cannot enforce a sandbox at all.
    pub fn probe() -> Result<Option<&'static str>, &'static str> {
        let kernel = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        if reach::architecture().is_err() {
            Err("qed has no seccomp filter for this processor")
        } else if kernel().handle_access(AccessFs::ResolveUnix).is_ok() {
            Ok(None)
        } else if kernel().scope(Scope::Signal).is_ok() {
            Ok(Some("Unix sockets are open before Linux 7.1"))
        } else if kernel().handle_access(AccessFs::Truncate).is_ok() {
            Ok(Some("signals are open before Linux 6.12, and Unix sockets before 7.1"))
        } else {
            Err("it needs Linux 6.2 or later with Landlock enabled")
        }
    }

    pub fn new(table: &Table) -> io::Result<Self> {
        let ruleset = reach::ruleset(table).map_err(io::Error::other)?;
        let outer = Worker::start(move || reach::confine(ruleset))?;
        let (inner, listed) = confine_files(&outer, table)?;
        Ok(Self { outer, inner, listed })
    }

    pub fn spawn(&mut self, table: &Table, command: Command) -> io::Result<Pid> {
        if self.listed.has_changed() {
            (self.inner, self.listed) = confine_files(&self.outer, table).map_err(cannot_enter)?;
        }
        self.inner.run(move || spawn::spawn(&command))
    }
}

fn confine_files(outer: &Worker, table: &Table) -> io::Result<(Worker, Listed)> {
    let (ruleset, listed) = files::ruleset(table).map_err(io::Error::other)?;
    Ok((outer.run(move || Worker::start(move || files::enter(ruleset)))?, listed))
}
