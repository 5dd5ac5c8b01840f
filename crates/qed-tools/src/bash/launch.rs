//! Starting the shell for one command.

use std::io;
use std::path::Path;

use qed_agent::{CallContext, Permit};
use qed_exec::Command;
use qed_exec::pipe::{self, Receiver, Sender};
use qed_exec::shell::{input, output};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::state::{self, REPORT_END};
use crate::execution::{Started, default_shell};
use crate::{Shared, ToolSettings};

/// Linux takes 128 KiB in one argument. A longer command reaches the shell through a pipe, as on Windows does every
/// command, since the bash of Git would change its backslashes.
const MAX_ARGUMENT_BYTES: usize = 100_000;
/// More than any system passes to a process.
const MAX_REPORT_BYTES: u64 = 8 << 20;
/// Numbers that scripts do not pick for themselves.
const REPORT_FD: i32 = 47;
const COMMAND_FD: i32 = 48;

#[derive(Default)]
pub(super) struct Pipes<'a> {
    /// A long command, still to be written.
    feed: Option<(Sender, &'a str)>,
    /// Where the shell says what state it ended in.
    report: Option<Receiver>,
}

impl Pipes<'_> {
    pub(super) async fn serve(self, report: &mut Vec<u8>) {
        tokio::join!(write_command(self.feed), read_report(self.report, report));
    }
}

pub(super) fn start<'a>(
    command: &'a str,
    shared: &Shared,
    call: &CallContext<'_>,
) -> Result<(Started, Pipes<'a>), String> {
    let program = shared.shell();
    let started = match shared.settings.shell_state.as_ref().and_then(|state| state.environment()) {
        // Outside the sandbox unasked, so nothing that an earlier command or a project's settings left may come along.
        _ if call.permit == Permit::Inspect => {
            let shell = shared.command(default_shell(), call).args(["-c", "--", command]);
            Started::new(shell).map(|started| (started, Pipes::default()))
        }
        Some(carried) => connect(shared.command_with(&program, carried, call), &program, command, &shared.settings),
        None => connect(shared.command(&program, call), &program, command, &shared.settings),
    };
    started.map_err(|error| format!("Cannot start {}: {error}", program.display()))
}

fn connect<'a>(
    mut shell: Command,
    program: &Path,
    command: &'a str,
    settings: &ToolSettings,
) -> io::Result<(Started, Pipes<'a>)> {
    let (mut feed, mut report) = (None, None);
    if cfg!(windows) || command.len() > MAX_ARGUMENT_BYTES {
        let (sender, receiver) = pipe::to_child()?;
        shell = shell.descriptor(input(COMMAND_FD).0, receiver);
        feed = Some((sender, command));
    }
    if settings.shell_state.is_some() {
        let (receiver, sender) = pipe::from_child()?;
        shell = shell.descriptor(output(REPORT_FD).0, sender);
        report = Some(receiver);
    }

    shell = match (&settings.command_prefix, &feed, &report) {
        (None, None, None) => shell.args(["-c", "--", command]),
        (prefix, ..) => shell
            .args(["-c", &wrapper(feed.is_some(), report.is_some())])
            .arg(program)
            .args([prefix.as_deref().unwrap_or_default(), if feed.is_some() { "" } else { command }]),
    };
    Ok((Started::new(shell)?, Pipes { feed, report }))
}

/// Runs the prefix in `$1` and the command in `$2`. It is a single line, so that the line numbers in the shell's
/// errors are the command's own.
fn wrapper(is_fed: bool, reports: bool) -> String {
    let setup = [is_fed.then(|| input(COMMAND_FD).1), reports.then(|| output(REPORT_FD).1)];
    let setup: String = setup.into_iter().flatten().collect();
    let source = if cfg!(windows) { "<&" } else { "/dev/fd/" };
    let command = if is_fed { &format!("$(command -p cat {source}{COMMAND_FD}) || exit") } else { "$2" };
    let run = r#"eval "$qed_prefix"; eval "$qed_command""#;
    let run = if reports { &state::reporting(run, REPORT_FD) } else { run };
    format!("{setup}qed_prefix=$1; qed_command={command}; set --; {run}")
}

async fn write_command(feed: Option<(Sender, &str)>) {
    if let Some((mut pipe, command)) = feed {
        // Fails only if the shell has died, which its status will tell.
        let _ = pipe.write_all(command.as_bytes()).await;
    }
}

/// Stops at the report's own end, since a background process may hold the pipe open.
async fn read_report(pipe: Option<Receiver>, report: &mut Vec<u8>) {
    let Some(mut pipe) = pipe.map(|pipe| pipe.take(MAX_REPORT_BYTES)) else { return };
    while !report.ends_with(REPORT_END) && matches!(pipe.read_buf(report).await, Ok(1..)) {}
}
