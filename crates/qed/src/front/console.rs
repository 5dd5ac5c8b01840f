//! The standard streams outside a run: warnings, errors, reports and plain questions.

use std::io::{self, IsTerminal};

use qed_agent::{Body, CommandError, Outcome, Report, Status, Verdict};
use qed_draw::{Look, harmless};
use qed_files::os::{AsFd, BorrowedFd};
pub use qed_term::{has_room, write_all};

use super::protocol;
use super::view::Pending;
use crate::cli::{Flags, Mode, OutputFormat};

const EXIT_USAGE: u8 = 2;

/// What standard output is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    /// pi's JSON events.
    Events,
    /// One JSON document.
    Result,
    /// A short JSON line for each step, and then the result.
    Steps,
}

#[derive(Clone, Copy)]
pub struct Console {
    pub format: Format,
    pub quiet: bool,
    pub verbose: bool,
    /// No flag says that a script is the caller.
    may_ask: bool,
    non_interactive: bool,
}

impl Console {
    pub fn new(flags: &Flags) -> Self {
        let io = &flags.io;
        let format = match io.output_format {
            _ if io.mode == Some(Mode::Json) => Format::Events,
            _ if io.json => Format::Result,
            Some(OutputFormat::Json) => Format::Result,
            Some(OutputFormat::Jsonl) => Format::Steps,
            Some(OutputFormat::Text) | None => Format::Text,
        };
        let scripted =
            io.print || io.non_interactive || io.quiet || io.output_format.is_some() || format != Format::Text;
        Self { format, quiet: io.quiet, verbose: io.verbose, may_ask: !scripted, non_interactive: io.non_interactive }
    }

    /// Whether a person sits at the other end of both streams.
    pub fn is_attended(&self) -> bool {
        self.may_ask && io::stdin().is_terminal() && io::stdout().is_terminal()
    }

    /// Whether an approval can be asked for, which only `--non-interactive` or the lack of a terminal rules out.
    pub fn has_person(&self) -> bool {
        !self.non_interactive && io::stderr().is_terminal() && qed_term::has_terminal()
    }

    pub fn can_draw(&self) -> bool {
        look(io::stdout().as_fd(), false).is_some() && qed_term::has_terminal()
    }

    pub fn may_ask(&self) -> bool {
        self.may_ask
    }

    pub fn warn(&self, message: &str) {
        if !self.quiet {
            self.tell(message);
        }
    }

    pub fn tell(&self, message: &str) {
        let _ = write_all(io::stderr().as_fd(), diagnostic(message).as_bytes());
    }

    /// Reports an error that came before any run, and returns its exit code.
    pub fn fail(&self, error: &CommandError) -> u8 {
        self.tell(&error.to_string());
        let mut outcome = Outcome::default();
        let code = match error {
            CommandError::Stopped(stop) => {
                outcome.stop(stop.clone());
                stop.status.exit_code()
            }
            usage => {
                outcome.stop(qed_agent::Stop::error(usage));
                EXIT_USAGE
            }
        };
        if matches!(self.format, Format::Result | Format::Steps) {
            let mut line = Vec::new();
            protocol::result(&outcome, None, code, &mut line);
            let _ = write_all(io::stdout().as_fd(), &line);
        }
        code
    }

    /// Prints a command's answer, and returns the exit code.
    pub fn report(&self, report: &Report, color: bool) -> u8 {
        let look = look(io::stdout().as_fd(), color);
        let text = match (&report.body, &look) {
            _ if self.format != Format::Text => format!("{}\n", report.data),
            (Body::Table { header, rows }, _) => table(header, rows, look.as_ref()),
            (Body::Markdown(text), Some(look)) => qed_draw::markdown::markdown(text, look),
            (Body::Diff(text), Some(look)) => qed_tui::diff(text, look.color),
            // Untouched, so that it applies as a patch.
            (Body::Diff(text), None) if !io::stdout().is_terminal() => text.clone(),
            (
                Body::Markdown(text)
                | Body::Diff(text)
                | Body::Prompt(text)
                | Body::Text(text)
                | Body::Ran(Outcome { text, .. }),
                _,
            ) => {
                format!("{}\n", harmless(text))
            }
        };
        self.print(&text)
    }

    pub fn is_for_programs(&self) -> bool {
        self.format != Format::Text
    }

    /// Prints how a run that was not watched has ended, and returns the exit code.
    pub fn outcome(&self, outcome: &Outcome, session_id: Option<&str>, color: bool) -> u8 {
        let mut pending = Pending::default();
        self.conclusion(outcome, session_id, color, false, &mut pending);
        let printed = self.print(&String::from_utf8_lossy(&pending.stdout));
        let _ = write_all(io::stderr().as_fd(), &pending.stderr);
        printed.max(outcome.status.exit_code())
    }

    /// With `is_shown`, the answer is on the terminal already.
    pub(super) fn conclusion(
        &self,
        outcome: &Outcome,
        session_id: Option<&str>,
        color: bool,
        is_shown: bool,
        pending: &mut Pending,
    ) {
        let on_terminal = io::stdout().is_terminal();
        let out = &mut pending.stdout;
        match self.format {
            Format::Result | Format::Steps => protocol::result(outcome, session_id, outcome.status.exit_code(), out),
            Format::Events => {}
            Format::Text if outcome.text.trim().is_empty() || is_shown => {}
            Format::Text => {
                let text = if on_terminal { harmless(&outcome.text) } else { outcome.text.as_str().into() };
                out.extend(text.as_bytes());
                out.extend((!text.ends_with('\n')).then_some(b'\n'));
            }
        }
        let receipt = outcome.receipt.as_ref().filter(|_| self.format == Format::Text && !self.quiet);
        let shown = receipt.and_then(|receipt| match &receipt.body {
            Body::Text(text) => {
                Some(qed_tui::receipt(text, outcome.verdict, look(io::stderr().as_fd(), color).as_ref()))
            }
            _ => None,
        });
        // A receipt has said why it is not verified.
        let error = outcome.error.as_deref().filter(|_| shown.is_none() || outcome.status != Status::Unverified);
        pending.stderr.extend(shown.into_iter().chain(error.map(diagnostic)).flat_map(String::into_bytes));
    }

    fn print(&self, text: &str) -> u8 {
        match write_all(io::stdout().as_fd(), text.as_bytes()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                self.fail(&CommandError::failed(format!("cannot write the output: {error}")))
            }
            _ => 0,
        }
    }

    pub fn receipt(&self, receipt: &Report, verdict: Verdict, color: bool) -> u8 {
        match (&receipt.body, look(io::stdout().as_fd(), color)) {
            (Body::Text(text), Some(look)) if self.format == Format::Text => {
                self.print(&qed_tui::receipt(text, verdict, Some(&look)))
            }
            _ => self.report(receipt, color),
        }
    }

    /// A line on standard error, for someone who is watching.
    pub fn progress(&self, line: &str) {
        if self.verbose || (!self.quiet && io::stderr().is_terminal()) {
            let _ = write_all(io::stderr().as_fd(), format!("{line}\n").as_bytes());
        }
    }

    /// `None` if nobody is there to say.
    pub fn confirm(&self, question: &str) -> Option<bool> {
        let answer = self.ask(&format!("{} [y/n] ", harmless(question)))?;
        match answer.to_ascii_lowercase().as_str() {
            "y" | "yes" => Some(true),
            "n" | "no" => Some(false),
            _ => None,
        }
    }

    /// Offers the rows of a table by number, and returns the index of the one picked.
    pub fn pick(&self, choices: &Report, question: &str) -> Option<usize> {
        let Body::Table { header, rows } = &choices.body else { return None };
        let numbered = |number: String, cells: &[String]| [&[number], &cells[1..]].concat();
        let listed: Vec<_> = (1..).zip(rows).map(|(number, row): (u32, _)| numbered(number.to_string(), row)).collect();
        let list = table(&numbered("#".into(), header), &listed, look(io::stderr().as_fd(), true).as_ref());
        let answer = self.ask(&format!("{list}{question} [1] "))?;
        let number = if answer.is_empty() { 1 } else { answer.parse::<usize>().ok()? };
        number.checked_sub(1).filter(|index| *index < rows.len())
    }

    pub fn ask(&self, question: &str) -> Option<String> {
        if !self.may_ask || !io::stderr().is_terminal() {
            return None;
        }
        qed_term::ask(question).map(|answer| answer.trim().to_owned())
    }
}

pub fn diagnostic(message: &str) -> String {
    format!("qed: {}\n", harmless(message))
}

/// How to draw on `stream`, if it is a terminal that can be drawn on.
pub fn look(stream: BorrowedFd<'_>, color: bool) -> Option<Look> {
    let size = qed_term::size(stream)?;
    let or = |cells: u16, usual| if cells == 0 { usual } else { usize::from(cells) };
    std::env::var_os("TERM").is_none_or(|name| name != "dumb").then(|| Look {
        width: or(size.columns, 80),
        height: or(size.rows, 24),
        color: color && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
        has_panels: false,
        cwd: std::env::current_dir().unwrap_or_default(),
    })
}

fn table(header: &[String], rows: &[Vec<String>], look: Option<&Look>) -> String {
    qed_draw::table(&header.iter().map(String::as_str).collect::<Vec<_>>(), rows, look)
}
