//! One PowerShell process. Commands go to it through a pipe of their own, so that no program can read them as its input.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use qed_agent::CallContext;
use qed_exec::pipe::{self, Listener, Receiver, Visit};
use qed_exec::{Process, Sandbox, SandboxMode, find_program};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::Shared;
use crate::execution::{Ending, Outcome, pump};
use crate::output::Capture;

const SCRIPT: &str = include_str!("serve.ps1");
const OPTIONS: [&str; 6] = ["-NoLogo", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-Command"];
/// How long output may trail an `exit`.
const GRACE: Duration = Duration::from_millis(100);
/// More than a mark with its exit code takes.
const MAX_MARK_BYTES: usize = 64;

/// What a process cannot change once it runs: its confinement and its variables.
type Terms = (Option<SandboxMode>, Vec<(OsString, OsString)>);

/// Dropping it kills the process and all that it started.
pub(super) struct Host {
    process: Process,
    output: Receiver,
    listener: Listener,
    requests: Option<Visit>,
    terms: Terms,
    is_idle: bool,
    _place: TempDir,
}

impl Host {
    pub(super) fn start(shared: &Shared, call: &CallContext<'_>) -> Result<Self, String> {
        let program = locate().ok_or("PowerShell is not installed: there is no pwsh in PATH.")?;
        let script: Vec<_> = SCRIPT.lines().map(str::trim).filter(|line| !line.starts_with('#')).collect();
        let start = || {
            let place = qed_files::os::private_temp_dir("qed-ps-")?;
            let (listener, (output, writer)) = (Listener::open(place.path())?, pipe::from_child()?);
            let command = shared.command(&program, call).args(OPTIONS).arg(script.join(" "));
            let command =
                command.env("QED_PIPE", Listener::name(place.path())?).env("NO_COLOR", "1").env("TERM", "dumb");
            let process = command.env("POWERSHELL_TELEMETRY_OPTOUT", "1").output_to(writer)?.spawn()?;
            let terms = terms(shared, call);
            Ok(Self { process, output, listener, requests: None, terms, is_idle: false, _place: place })
        };
        start().map_err(|error: io::Error| format!("Cannot start {}: {error}", program.display()))
    }

    pub(super) fn suits(&self, shared: &Shared, call: &CallContext<'_>) -> bool {
        self.terms == terms(shared, call) && self.process.is_running()
    }

    /// Whether it has finished its last command, and waits for another.
    pub(super) fn is_idle(&self) -> bool {
        self.is_idle
    }

    pub(super) async fn run(
        &mut self,
        directory: &Path,
        command: &str,
        capture: &mut Capture,
        timeout: Duration,
        call: &CallContext<'_>,
    ) -> Outcome {
        let mut end = End { mark: format!("\0{:032x}:", fastrand::u128(..)), held: Vec::new(), code: None };
        let fields = [&end.mark, &*directory.to_string_lossy(), command].map(|field| BASE64_STANDARD.encode(field));
        let (listener, requests) = (&mut self.listener, &mut self.requests);
        let send = async {
            if requests.is_none() {
                let mut visit = listener.accept().await?;
                // On Windows another user could call too, but could not write.
                visit.read_u8().await?;
                *requests = Some(visit);
            }
            let requests = requests.as_mut().ok_or(io::ErrorKind::NotConnected)?;
            requests.write_all(format!("{}\n", fields.join(" ")).as_bytes()).await
        };
        let read = async {
            pump(&mut self.output, capture, call, |chunk| end.sift(chunk)).await;
            match end.code {
                Some(code) => Ok(qed_exec::exited_with(code)),
                None => self.process.wait().await,
            }
        };
        let exit = async {
            // It fails only if the process has died, which its status will tell.
            let _ = send.await;
            let status = self.process.wait().await;
            tokio::time::sleep(GRACE).await;
            status
        };
        let ending = tokio::select! {
            biased;
            () = call.cancel.cancelled() => Ending::Cancelled,
            () = tokio::time::sleep(timeout) => Ending::TimedOut,
            status = exit => status.map_or_else(Ending::Lost, Ending::Exited),
            status = read => status.map_or_else(Ending::Lost, Ending::Exited),
        };
        capture.push(&end.held);
        self.is_idle = end.code.is_some();
        Outcome { ending, output_is_open: false }
    }
}

/// Finds the mark that follows a command's output.
struct End {
    /// Starts with NUL.
    mark: String,
    /// What may be the start of the mark.
    held: Vec<u8>,
    code: Option<i32>,
}

impl End {
    /// Leaves only output in `chunk`, and returns whether that is the last.
    fn sift(&mut self, chunk: &mut Vec<u8>) -> bool {
        chunk.splice(..0, self.held.drain(..));
        if let Some(at) = memchr::memmem::find(chunk, self.mark.as_bytes())
            && let Some((code, _)) = String::from_utf8_lossy(&chunk[at + self.mark.len()..]).split_once('\n')
        {
            self.code = Some(code.parse().unwrap_or(1));
            chunk.truncate(at);
        } else if let Some(at) = memchr::memrchr(0, chunk).filter(|at| chunk.len() - at < MAX_MARK_BYTES) {
            self.held = chunk.split_off(at);
        }
        self.code.is_some()
    }
}

fn terms(shared: &Shared, call: &CallContext<'_>) -> Terms {
    let secrets = shared.settings.secrets.active().into_iter().map(|(name, value)| (name.into(), value.into()));
    let variables = call.variables.iter().cloned().map(|(name, value)| (name.into(), value.into())).chain(secrets);
    (shared.sandbox(call).filter(|sandbox| sandbox.is_enforced()).map(Sandbox::mode), variables.collect())
}

/// Where pi looks, and in its order.
fn locate() -> Option<PathBuf> {
    let under = |variable, path| qed_files::os::executable(PathBuf::from(std::env::var_os(variable)?).join(path));
    (find_program("pwsh").or_else(|| under("ProgramFiles", "PowerShell/7/pwsh")))
        .or_else(|| find_program("powershell"))
        .or_else(|| under("SystemRoot", "System32/WindowsPowerShell/v1.0/powershell"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mark_is_found_wherever_the_output_is_cut() {
        let stream = b"a\0b\0mark:-3\n";
        for size in 1..=stream.len() {
            let (mut end, mut output) = (End { mark: "\0mark:".into(), held: Vec::new(), code: None }, Vec::new());
            for mut chunk in stream.chunks(size).map(<[u8]>::to_vec) {
                end.sift(&mut chunk);
                output.extend(chunk);
            }
            assert_eq!((&output[..], end.code), (&b"a\0b"[..], Some(-3)));
        }
    }
}
