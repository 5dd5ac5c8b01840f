//! Sessions that work side by side in one process, each of which stops only its own.

use super::{Cleanup, Serial, ledger, stop_within};

/// One run of a session. While it lasts, other sessions spare what was [started for](crate::Command::for_session) it.
#[derive(Debug)]
pub struct Shift {
    session: String,
}

/// The sessions at work, and the commands of their runs.
#[derive(Default)]
pub(crate) struct Roster(Vec<(String, Vec<Serial>)>);

/// Which commands a stop is for.
pub(super) enum Reach<'a> {
    All,
    Only(Vec<Serial>),
    /// All but those of other sessions at work.
    Session(&'a str),
}

impl Shift {
    pub fn begin(session: &str) -> Self {
        ledger().roster.0.push((session.to_owned(), Vec::new()));
        Self { session: session.to_owned() }
    }

    /// Stops what it has left running. What cannot be traced to a session goes with the last shift to end.
    pub fn end(self) -> Cleanup {
        let (session, commands) = (self.session.clone(), ledger().roster.commands_of(&self.session));
        drop(self);
        let is_last = ledger().roster.0.is_empty();
        stop_within(&if is_last { Reach::Session(&session) } else { Reach::Only(commands) })
    }
}

impl Drop for Shift {
    fn drop(&mut self) {
        let roster = &mut ledger().roster.0;
        if let Some(at) = roster.iter().position(|(session, _)| *session == self.session) {
            roster.remove(at);
        }
    }
}

/// Like [`stop_background`](super::stop_background), but spares what is known to belong to another session at work.
pub fn stop_background_of(session: &str) -> Cleanup {
    stop_within(&Reach::Session(session))
}

impl Roster {
    pub(crate) fn assign(&mut self, command: Serial, to: &str) {
        if let Some((_, commands)) = self.0.iter_mut().find(|(session, _)| session == to) {
            commands.push(command);
        }
    }

    pub(super) fn reaches(&self, reach: &Reach<'_>, command: Serial) -> bool {
        match reach {
            Reach::All => true,
            Reach::Only(commands) => commands.contains(&command),
            Reach::Session(own) => !self.0.iter().any(|(session, theirs)| session != own && theirs.contains(&command)),
        }
    }

    pub(super) fn reaches_all(&self, reach: &Reach<'_>) -> bool {
        match reach {
            Reach::All => true,
            Reach::Only(_) => false,
            Reach::Session(own) => self.0.iter().all(|(session, _)| session == own),
        }
    }

    fn commands_of(&self, wanted: &str) -> Vec<Serial> {
        self.0.iter().find(|(session, _)| session == wanted).map(|(_, commands)| commands.clone()).unwrap_or_default()
    }
}
