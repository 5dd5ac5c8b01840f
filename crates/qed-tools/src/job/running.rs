//! One job: starting it, typing into it and waiting for it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use grep_regex::RegexMatcher;
use parking_lot::Mutex;
use qed_agent::{CallContext, Execution, Permit, ToolOutput};
use qed_exec::{Kind, Terminal};
use qed_files::os::nowhere;
use qed_shell::Place;
use tokio::sync::watch;
use tokio::time::{self, Instant};

use super::output::{self, Output};
use super::screen::{COLUMNS, ROWS};
use super::typing::{Line, reads_commands};
use crate::Shared;
use crate::execution::describe;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// How long a program that is not reading may hold up what is typed.
const TYPING_PATIENCE: Duration = Duration::from_secs(5);
/// The most that one call types, together with the line that it continues.
const MAX_TYPED_BYTES: usize = 64 << 10;

pub(super) struct Job {
    pub command: String,
    /// It was let out of a sandbox that is in force.
    pub is_free: bool,
    permit: Permit,
    pub processes: qed_exec::Job,
    directory: PathBuf,
    /// A daemon has none, since it would go when qed does.
    terminal: Option<Arc<Terminal>>,
    output: watch::Sender<Output>,
    line: Mutex<Line>,
}

/// The job's end, and cancellation, end every wait.
pub(super) struct Until {
    pub pattern: Option<RegexMatcher>,
    /// A pause this long after some output.
    pub lull: Option<Duration>,
    pub timeout: Duration,
}

#[derive(PartialEq)]
pub(super) enum Woken {
    /// By what was waited for, or by the job's end.
    InTime,
    TimedOut,
    Cancelled,
}

impl Job {
    pub(super) fn start(text: String, is_daemon: bool, shared: &Shared, call: &CallContext<'_>) -> io::Result<Self> {
        let prefix = shared.settings.command_prefix.as_ref().map(|prefix| format!("{prefix}\n")).unwrap_or_default();
        let command = shared.command(shared.shell(), call).args(["-c", "--", &(prefix + &text)]);
        let (terminal, mut process, kind) = if is_daemon {
            (None, command.descriptor(1, nowhere()?).descriptor(2, nowhere()?).spawn()?, Kind::Daemon)
        } else {
            // A size inherited from the user's terminal would overrule this one's.
            let command = command.env("TERM", "xterm").env_remove("LINES").env_remove("COLUMNS");
            // What the model types is no part of the user's shell history.
            let (terminal, process) = Terminal::spawn(command.env("HISTFILE", "/dev/null"), ROWS, COLUMNS)?;
            (Some(Arc::new(terminal)), process, Kind::Job)
        };
        let processes = process.enlist(kind, &shared.settings.secrets.mask(&text))?;
        let output = watch::Sender::new(Output::new(shared.job_capture(call)));
        tokio::spawn(output::follow(process, terminal.clone(), output.clone()));
        Ok(Self {
            command: text,
            is_free: matches!(call.permit, Permit::Inspect | Permit::Free) && shared.settings.sandbox.is_enforced(),
            permit: call.permit,
            processes,
            directory: shared.directory(call.cwd),
            terminal,
            output,
            line: Mutex::default(),
        })
    }

    /// How it ended and whether that was a success, once it has.
    pub(super) fn ending(&self) -> Option<(String, bool)> {
        Some(match self.output.borrow().ending.as_ref()? {
            Ok(status) => (describe(*status), status.success()),
            Err(error) => (format!("Command could not be waited for: {error}"), false),
        })
    }

    /// What typing these pieces would amount to.
    pub(super) fn typing(&self, pieces: &[String]) -> Execution {
        let entered = self.line.lock().clone().extend(pieces);
        let programs = self.processes.programs();
        let shell = programs.iter().rfind(|program| reads_commands(&program.arguments));
        // Text that is typed ahead waits for a shell that has yet to start.
        let mut commands = self.command.split([';', '&', '|', '\n']).map(|command| {
            command.split_whitespace().skip_while(|word| *word == "exec" || word.contains('=')).collect::<Vec<_>>()
        });
        let is_for_shell = shell.is_some() || programs.is_empty() || commands.any(|words| reads_commands(&words));
        let directory = shell.or(programs.last()).and_then(|program| program.directory.as_ref());
        let directory = directory.unwrap_or(&self.directory);
        let shown = match entered.text.trim_end() {
            "" => pieces.concat().escape_debug().to_string(),
            lines => lines.to_owned(),
        };
        Execution {
            text: format!("{shown}\n# typed into `{}` in {}", self.command, directory.display()),
            analysis: entered.analyze(&Place::new(directory), is_for_shell),
            ordered: true,
            wants_out: self.is_free,
        }
    }

    pub(super) async fn press(&self, pieces: &[String], call: &CallContext<'_>) -> Result<(), String> {
        let terminal = self.terminal.as_ref().ok_or("A daemon has no terminal to type into.")?;
        let (all, pending) = (pieces.concat(), self.line.lock().len());
        if pending + all.len() > MAX_TYPED_BYTES && all != "\x03" {
            return Err(format!("Nothing was typed: the limit is {} KiB. Use a file.", MAX_TYPED_BYTES >> 10));
        }
        if call.permit == Permit::ReadOnly && self.permit != Permit::ReadOnly && all != "\x03" {
            return Err("Nothing was typed: commands are read-only now, and this job is not.".into());
        }
        // The terminal would drop the end of the line, and the program would get what policy never saw.
        let lengths = all.split('\r').enumerate().map(|(at, line)| line.len() + if at == 0 { pending } else { 0 });
        if let Some(limit) = terminal.line_limit().filter(|&limit| all != "\x03" && lengths.max() > Some(limit)) {
            return Err(format!("Nothing was typed: the terminal takes lines of at most {limit} bytes. Use a file."));
        }

        self.line.lock().extend(pieces);
        let mut rest = all.as_bytes();
        let writing = async {
            while !rest.is_empty() {
                rest = &rest[terminal.write(rest).await?..];
            }
            io::Result::Ok(())
        };
        if let Some(Ok(Ok(()))) = call.cancel.run_until_cancelled(time::timeout(TYPING_PATIENCE, writing)).await {
            return Ok(());
        }
        self.line.lock().is_lost = true;
        Err(format!("The job is not reading: it took {} of {} bytes.", all.len() - rest.len(), all.len()))
    }

    pub(super) async fn wait(&self, until: &Until, shared: &Shared, call: &CallContext<'_>) -> Woken {
        let mut changes = self.output.subscribe();
        let mut timeout = std::pin::pin!(time::sleep(until.timeout));
        let (mut lull_ends, mut progress_due) = (None, None);
        let at = |instant: Option<Instant>| time::sleep_until(instant.unwrap_or_else(Instant::now));
        while !self.with_output(|output| {
            output.ending.is_some() || until.pattern.as_ref().is_some_and(|pattern| output.matches(pattern))
        }) {
            tokio::select! {
                biased;
                () = call.cancel.cancelled() => return Woken::Cancelled,
                () = &mut timeout => return Woken::TimedOut,
                () = at(progress_due), if progress_due.is_some() => {
                    let output = self.output.borrow();
                    let (masked, unmasked) = output.latest();
                    (call.progress)(ToolOutput::text(format!("{masked}{}", mask_so_far(unmasked, shared))));
                    progress_due = None;
                }
                _ = changes.changed() => {
                    lull_ends = until.lull.map(|lull| Instant::now() + lull);
                    progress_due.get_or_insert_with(|| Instant::now() + PROGRESS_INTERVAL);
                }
                () = at(lull_ends), if lull_ends.is_some() => break,
            }
        }
        Woken::InTime
    }

    pub(super) fn read(&self, shared: &Shared, call: &CallContext<'_>) -> String {
        self.with_output(|output| output.take(shared.job_capture(call)))
    }

    /// Wakes nobody.
    fn with_output<T: Default>(&self, use_it: impl FnOnce(&mut Output) -> T) -> T {
        let mut result = T::default();
        self.output.send_if_modified(|output| {
            result = use_it(output);
            false
        });
        result
    }
}

/// Holds back an end that may turn out to be the start of a secret.
fn mask_so_far(mut text: String, shared: &Shared) -> String {
    shared.settings.secrets.stream().apply(&mut text, false);
    text
}

impl Shared {
    fn job_capture(&self, call: &CallContext<'_>) -> crate::output::Capture {
        let (limits, room) = (self.limits(), call.max_result_bytes / 2);
        self.capture(limits.head_chars.min(room), limits.tail_chars.min(room))
    }
}
