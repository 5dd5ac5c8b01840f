//! Following a process to its end.

use std::future::pending;
use std::io;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use futures_util::future::maybe_done;
use qed_agent::{CallContext, ToolOutput};
use qed_exec::Process;
use qed_exec::pipe::Receiver;
use tokio::io::AsyncReadExt;
use tokio::time::{self, Instant};

use super::Started;
use crate::output::Capture;

/// How long output may trail the shell's exit, as that of `> >(tee log)` does. Spent only if the pipe is still open.
const GRACE: Duration = Duration::from_millis(100);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// All that a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;

pub(crate) enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Cancelled,
    Lost(io::Error),
}

pub(crate) struct Outcome {
    pub ending: Ending,
    /// Whether a process that the command left behind could still write.
    pub output_is_open: bool,
}

pub(super) async fn watch(
    Started { process, mut output }: Started,
    beside: impl Future<Output = ()>,
    capture: &mut Capture,
    timeout: Duration,
    call: &CallContext<'_>,
) -> Outcome {
    let mut output_is_open = true;
    let ending = {
        let read_output = async {
            pump(&mut output, capture, call, |_| false).await;
            output_is_open = false;
        };
        let pipes = async { tokio::join!(read_output, beside) };
        let mut pipes = pin!(maybe_done(pipes));
        let ending = tokio::select! {
            biased;
            ending = supervise(process, timeout, call) => ending,
            never = async { pipes.as_mut().await; pending().await } => never,
        };
        let _ = time::timeout(GRACE, pipes).await;
        ending
    };
    if output_is_open {
        // Unread, the pipe would fill and block the writer. Closed, it would kill it.
        tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
    }
    Outcome { output_is_open: output_is_open && matches!(ending, Ending::Exited(_)), ending }
}

/// Unless the shell exits by itself, dropping `process` kills it and all that it started.
async fn supervise(process: Process, timeout: Duration, call: &CallContext<'_>) -> Ending {
    let status = tokio::select! {
        biased;
        status = process.wait() => status,
        () = call.cancel.cancelled() => return Ending::Cancelled,
        () = time::sleep(timeout) => return Ending::TimedOut,
    };
    status.inspect(|_| process.leave_in_background()).map_or_else(Ending::Lost, Ending::Exited)
}

/// `sift` may take bytes out of each chunk, and says whether it is the last.
pub(crate) async fn pump(
    output: &mut Receiver,
    capture: &mut Capture,
    call: &CallContext<'_>,
    mut sift: impl FnMut(&mut Vec<u8>) -> bool,
) {
    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
    // Set while there is output that the user has not been shown.
    let mut progress_due = None;
    loop {
        tokio::select! {
            biased;
            () = time::sleep_until(progress_due.unwrap_or_else(Instant::now)), if progress_due.is_some() => {
                (call.progress)(ToolOutput::text(capture.latest()));
                progress_due = None;
            }
            read = output.read_buf(&mut chunk) => {
                let Ok(1..) = read else { return };
                let is_last = sift(&mut chunk);
                capture.push(&chunk);
                if is_last {
                    return;
                }
                chunk.clear();
                progress_due.get_or_insert_with(|| Instant::now() + PROGRESS_INTERVAL);
            }
        }
    }
}
