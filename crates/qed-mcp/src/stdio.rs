//! A server that is a child process, with one message on each line.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use qed_exec::pipe::{self, Receiver, Sender};
use qed_exec::{Command, Process};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Mutex, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use crate::link::MAX_MESSAGE_BYTES;
use crate::log::Log;
use crate::paced::PAUSE;

/// How long a server has to go once its input is closed, and again after TERM.
const GRACE: Duration = Duration::from_secs(1);
/// After this many lines that are not messages, reading pauses.
const STRAY_BURST: usize = 256;

pub(crate) struct Stdio {
    input: Arc<Mutex<Sender>>,
    lines: FramedRead<Receiver, AnyDelimiterCodec>,
    strays: usize,
    log: Arc<Log>,
    /// Closed once the log says how the process ended. Dropping it stops the process.
    alive: oneshot::Receiver<()>,
}

impl Stdio {
    pub fn start(command: Command, log: Arc<Log>) -> io::Result<Self> {
        let ((input, stdin), (output, stdout), (errors, stderr)) =
            (pipe::to_child()?, pipe::from_child()?, pipe::from_child()?);
        let process = command.descriptor(0, stdin).descriptor(1, stdout).descriptor(2, stderr).spawn()?;
        let (life, alive) = oneshot::channel();
        tokio::spawn(supervise(Child(Some(process)), errors, log.clone(), life));
        let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_MESSAGE_BYTES);
        Ok(Self { input: Arc::new(Mutex::new(input)), lines: FramedRead::new(output, codec), strays: 0, log, alive })
    }
}

impl rmcp::transport::Transport<RoleClient> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let input = self.input.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            match input.lock().await.write_all(&line).await {
                // The reader is about to learn why.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                written => written,
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        while let Some(line) = self.lines.next().await {
            let Ok(line) = line else {
                self.log.end(format!("it sent a line of more than {} MiB", MAX_MESSAGE_BYTES >> 20));
                return None;
            };
            match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
                Ok(message) => return Some(message),
                // Many servers print a greeting or their log here.
                Err(_) => [&line[..], b"\n"].iter().for_each(|bytes| self.log.write(bytes)),
            }
            self.strays += 1;
            if self.strays.is_multiple_of(STRAY_BURST) {
                sleep(PAUSE).await;
            }
        }
        if !self.alive.is_terminated() {
            let _ = timeout(GRACE, &mut self.alive).await;
        }
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Still held when the runtime ends, it is left to `stop_background`, which sends TERM before KILL.
struct Child(Option<Process>);

impl Drop for Child {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Process::leave_in_background);
    }
}

async fn supervise(mut child: Child, mut errors: Receiver, log: Arc<Log>, mut life: oneshot::Sender<()>) {
    let record = async {
        let mut chunk = vec![0; 64 << 10];
        while let Ok(count @ 1..) = errors.read(&mut chunk).await {
            log.write(&chunk[..count]);
            sleep(PAUSE).await;
        }
    };
    let mut record = std::pin::pin!(futures_util::future::maybe_done(record));
    let Some(process) = &child.0 else { return };
    let dismissed = async {
        life.closed().await;
        sleep(GRACE).await;
        process.terminate();
        sleep(GRACE).await;
    };
    tokio::select! {
        Ok(status) = process.wait() => log.end(format!("it ended with {status}")),
        () = dismissed => {}
        () = async { record.as_mut().await; std::future::pending().await } => {}
    }
    drop(child.0.take());
    let _ = timeout(GRACE, record).await;
}
