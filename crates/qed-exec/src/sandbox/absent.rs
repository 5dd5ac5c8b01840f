//! Windows has no sandbox, so one that is asked for is refused.

use std::io;

use super::table::Table;
use crate::Command;
use crate::system::Pid;

const REASON: &str = "qed has no sandbox on Windows";

#[derive(Debug)]
pub(super) enum Enforcer {}

impl Enforcer {
    pub const NAME: &str = "nothing";

    pub fn probe() -> Result<Option<&'static str>, &'static str> {
        Err(REASON)
    }

    pub fn new(_: &Table) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, REASON))
    }

    pub fn spawn(&mut self, _: &Table, _: Command) -> io::Result<Pid> {
        match *self {}
    }
}
