//! What a call would touch. Policy judges it, and the loop orders calls by it.

use std::path::PathBuf;

use qed_shell::Analysis;

/// The paths of a file tool are absolute, with symbolic links resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Touches no file and starts no process, but keeps its place among the other calls.
    Nothing,
    /// Reads a file, or anything below a directory.
    Read(PathBuf),
    Write(PathBuf),
    Run(Execution),
    /// Whatever a tool that the user installed does, beyond qed's sight.
    Outside(Claim),
    /// The tool does not say.
    Unknown,
}

/// What an outside tool declares of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    ReadOnly,
    Destructive,
    Neither,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Execution {
    /// The command, as a person should see it.
    pub text: String,
    pub analysis: Analysis,
    /// It shares state with other commands, so it never runs beside one.
    pub ordered: bool,
    /// The model asks for it to run outside the sandbox.
    pub wants_out: bool,
}

impl Effect {
    pub fn may_write(&self) -> bool {
        match self {
            Self::Nothing | Self::Read(_) => false,
            Self::Run(execution) => execution.analysis.may_write(),
            Self::Outside(claim) => *claim != Claim::ReadOnly,
            Self::Write(_) | Self::Unknown => true,
        }
    }

    /// Whether two calls must keep the order in which the model made them.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        if matches!((self, other), (Self::Outside(Claim::ReadOnly), Self::Outside(Claim::ReadOnly))) {
            return false;
        }
        let (Some(this), Some(that)) = (self.footprint(), other.footprint()) else { return true };
        let overlap = |(a, b): (&PathBuf, &PathBuf)| a.starts_with(b) || b.starts_with(a);
        this.iter()
            .any(|(a, changes_a)| that.iter().any(|(b, changes_b)| (*changes_a || *changes_b) && overlap((a, b))))
    }

    /// Every path touched, and whether it is changed, if that is known.
    fn footprint(&self) -> Option<Vec<(&PathBuf, bool)>> {
        match self {
            Self::Read(path) => Some(vec![(path, false)]),
            Self::Write(path) => Some(vec![(path, true)]),
            Self::Run(Execution { analysis, ordered: false, .. })
                if !analysis.opaque && analysis.concerns.is_empty() =>
            {
                let changed = analysis.writes.iter().chain(&analysis.destroys).map(|path| (path, true));
                Some(analysis.reads.iter().map(|path| (path, false)).chain(changed).collect())
            }
            _ => None,
        }
    }
}
