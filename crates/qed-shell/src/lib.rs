//! What a shell command would do, read from its syntax.
//!
//! `syntax` parses the command. `walk` follows it as bash would, keeping what can be known of directories, variables
//! and pipes, and so arrives at each program with its arguments. `rules.txt` says what a program does with those, and
//! `programs` has the few that need code. Nothing is run, but directories are read for globs and `find`.

mod analysis;
mod args;
mod inspection;
mod place;
mod powershell;
mod programs;
mod rules;
mod syntax;
mod walk;

pub use analysis::{Analysis, Concern, ConcernKind};
pub use place::Place;
pub use powershell::analyze_powershell;
use walk::{Stream, Walker};

/// Reads a bash command line or script.
pub fn analyze(command: &str, place: &Place) -> Analysis {
    let mut walker = Walker::new(place, command.len());
    let Some(list) = walker.parse(command) else { return walker.finish() };
    walker.list(&list, &Stream::Outside);
    Analysis { only_inspects_processes: inspection::only_inspects(&list), ..walker.finish() }
}

/// Reads a program and its arguments, which no shell will see.
pub fn analyze_words(argv: &[String], place: &Place) -> Analysis {
    let mut walker = Walker::new(place, argv.iter().map(String::len).sum());
    walker.program(argv, &Stream::Outside);
    Analysis { only_inspects_processes: inspection::inspects(argv), ..walker.finish() }
}
