//! What every tool that runs the model's commands or code shares: the environment, the sandbox, and the following of a
//! process to its result.

mod watch;

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use qed_agent::{CallContext, Permit, ToolOutput};
use qed_exec::pipe::{self, Receiver};
use qed_exec::{Command, ExitStatusExt, Process, Sandbox, shell};
use signal_hook::low_level::signal_name;

pub(crate) use self::watch::{Ending, Outcome, pump};
use crate::Shared;
use crate::output::Capture;
use crate::text::append_note;

/// Nobody is there to turn a page, close an editor or type a password. Git takes the message that it has prepared.
const UNATTENDED: [(&str, &str); 8] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
];
const IDENTITY: [(&str, &str); 2] = [("AI_AGENT", "qed"), ("PI_CODING_AGENT", "true")];
/// The terminal's token, and what an agent that started qed said of its own session.
const WITHHELD: [&str; 6] =
    ["OSC7577_TOKEN", "PI_SESSION_ID", "PI_SESSION_FILE", "PI_PROVIDER", "PI_MODEL", "PI_REASONING_LEVEL"];

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub timeout: Duration,
    pub head_chars: usize,
    pub tail_chars: usize,
}

/// A process whose standard output and standard error share one pipe, which keeps their order.
pub(crate) struct Started {
    process: Process,
    output: Receiver,
}

impl Started {
    pub(crate) fn new(command: Command) -> io::Result<Self> {
        let (output, writer) = pipe::from_child()?;
        Ok(Self { process: command.output_to(writer)?.spawn()?, output })
    }
}

impl Shared {
    /// A command in the current directory, with the environment and the confinement that `call` is due.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>, call: &CallContext<'_>) -> Command {
        let directory = self.directory(call.cwd);
        let command = Command::new(program).env("PWD", &directory).cwd(directory);
        let command = command.for_session(call.conversation.session().id());
        let command = match self.sandbox(call) {
            Some(sandbox) => command.sandbox(sandbox),
            None if call.permit == Permit::Inspect => {
                return command.env_clear().env("PATH", shell::system_path()).cwd("/");
            }
            None => command,
        };
        let command = call.conversation.environment.lock().iter().fold(command, |command, (name, value)| match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        });
        let command = command.envs(self.settings.variables.iter().cloned());
        let withheld = WITHHELD.iter().chain(qed_secrets::WITHHELD);
        let command = withheld.fold(command.envs(UNATTENDED), Command::env_remove);
        command.envs(IDENTITY).envs(call.variables.iter().cloned()).envs(self.settings.secrets.active())
    }

    pub(crate) fn sandbox(&self, call: &CallContext<'_>) -> Option<&Sandbox> {
        let sandbox = &self.settings.sandbox;
        match call.permit {
            Permit::Confined => Some(sandbox),
            Permit::ReadOnly => Some(sandbox.read_only().expect("policy has seen that it can be enforced")),
            Permit::Inspect | Permit::Free => None,
        }
    }

    /// A command like any other, with `variables` in place of qed's own environment.
    pub(crate) fn command_with(
        &self,
        program: impl AsRef<OsStr>,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
        call: &CallContext<'_>,
    ) -> Command {
        let is_ours = |name: &OsStr| {
            name == "PWD" || WITHHELD.iter().chain(qed_secrets::WITHHELD).any(|withheld| name == *withheld)
        };
        let variables = variables.into_iter().filter(|(name, _)| !is_ours(name.as_ref()));
        match call.permit {
            Permit::Inspect => self.command(program, call),
            _ => self.command(program, call).env_clear().envs(variables).envs(self.settings.secrets.active()),
        }
    }

    pub(crate) fn shell(&self) -> PathBuf {
        self.settings.shell_path.clone().unwrap_or_else(default_shell)
    }

    pub(crate) fn timeout(&self, seconds: Option<f64>) -> Result<Duration, String> {
        match seconds {
            None => Ok(self.settings.command_timeout),
            Some(seconds) if seconds > 0.0 => Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
            Some(seconds) => Err(format!("timeout must be a number of seconds above 0, not {seconds}")),
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        let settings = &self.settings;
        Limits { timeout: settings.command_timeout, head_chars: settings.head_chars, tail_chars: settings.tail_chars }
    }

    pub(crate) fn capture(&self, head_chars: usize, tail_chars: usize) -> Capture {
        Capture::new(self.settings.store.clone(), self.settings.secrets.stream(), head_chars, tail_chars)
    }

    pub(crate) async fn run(&self, command: Command, limits: Limits, call: &CallContext<'_>) -> ToolOutput {
        match Started::new(command) {
            Ok(started) => self.follow(started, async {}, limits, call).await,
            Err(error) => ToolOutput::error(format!("Cannot start the program: {error}")),
        }
    }

    /// `beside` serves the process's other pipes, and ends with them.
    pub(crate) async fn follow(
        &self,
        started: Started,
        beside: impl Future<Output = ()>,
        limits: Limits,
        call: &CallContext<'_>,
    ) -> ToolOutput {
        let mut capture = self.fitted_capture(limits, call);
        let outcome = watch::watch(started, beside, &mut capture, limits.timeout, call).await;
        self.conclude(capture, &outcome, limits, call)
    }

    pub(crate) fn fitted_capture(&self, limits: Limits, call: &CallContext<'_>) -> Capture {
        let wanted = limits.head_chars.saturating_add(limits.tail_chars).max(call.max_result_bytes);
        let fitted = |chars: usize| (chars as u128 * call.max_result_bytes as u128 / wanted.max(1) as u128) as usize;
        self.capture(fitted(limits.head_chars), fitted(limits.tail_chars))
    }

    pub(crate) fn conclude(
        &self,
        capture: Capture,
        outcome: &Outcome,
        limits: Limits,
        call: &CallContext<'_>,
    ) -> ToolOutput {
        let mut text = capture.finish();
        let structured = match (&outcome.ending, call.relay) {
            (Ending::Exited(status), None) => {
                status.code().map(|code| serde_json::json!({ "output": text, "exit_code": code }))
            }
            _ => None,
        };
        let failure = failure(&outcome.ending, limits.timeout);
        if text.is_empty() && failure.is_none() {
            text.push_str("(no output)");
        }
        if outcome.output_is_open {
            append_note(&mut text, "[Something is still running in the background. Its further output is discarded.]");
        }
        // A denial in the middle of a list or a pipeline leaves the status at zero.
        let denial = self.sandbox(call).and_then(|sandbox| sandbox.explain(&text));
        for note in denial.iter().chain(&failure) {
            append_note(&mut text, note);
        }
        denial.into_iter().for_each(call.warn);
        ToolOutput { is_error: failure.is_some(), structured, ..ToolOutput::text(text) }
    }
}

/// Whether this is a variable that every command is given.
pub(crate) fn is_given(name: &OsStr, value: &OsStr) -> bool {
    WITHHELD.iter().any(|own| name == *own)
        || UNATTENDED.iter().chain(&IDENTITY).any(|given| name == given.0 && value == given.1)
}

pub(crate) fn default_shell() -> PathBuf {
    qed_exec::find_bash().unwrap_or_else(shell::sh)
}

fn failure(ending: &Ending, timeout: Duration) -> Option<String> {
    match ending {
        Ending::Exited(status) => (!status.success()).then(|| describe(*status)),
        Ending::TimedOut => Some(format!("Command timed out after {} seconds", timeout.as_secs_f64())),
        Ending::Cancelled => Some("Command aborted".to_owned()),
        Ending::Lost(error) => Some(format!("Command was stopped, because it could not be waited for: {error}")),
    }
}

pub(crate) fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal().and_then(signal_name)) {
        (Some(code), _) => match signal_name(code - 128) {
            Some(signal) => format!("Command exited with code {code}, which is how a shell reports {signal}"),
            None => format!("Command exited with code {code}"),
        },
        (None, Some(signal)) => format!("Command was killed by {signal}"),
        (None, None) => format!("Command was killed by {status}"),
    }
}
