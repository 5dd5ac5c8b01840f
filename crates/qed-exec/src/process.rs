//! A running process and everything it started.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::AsyncReadExt;

use crate::background::{self, Job, Kind, Serial, ledger};
use crate::system::{self, Captured, ChildExits, Pid, Signal};

/// The most that [`Process::output`] collects from each stream.
pub const MAX_OUTPUT_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Dropping it kills the process and its descendants.
#[derive(Debug)]
pub struct Process {
    /// Not reaped until the drop, so that its status can be asked for again.
    pid: Pid,
    serial: Serial,
    stdout: Option<Captured>,
    stderr: Option<Captured>,
    kills_on_drop: bool,
}

impl Process {
    pub(crate) fn adopt(
        pid: Pid,
        session: Option<&str>,
        stdout: Option<Captured>,
        stderr: Option<Captured>,
    ) -> io::Result<Self> {
        let serial = ledger().serial_of(pid).ok_or(io::ErrorKind::NotFound)?;
        if let Some(session) = session {
            ledger().roster.assign(serial, session);
        }
        Ok(Self { pid, serial, stdout, stderr, kills_on_drop: true })
    }

    /// Waits for the process itself to exit; what it started may run on. Safe to cancel and to call again.
    pub async fn wait(&self) -> io::Result<ExitStatus> {
        ledger().open_record();
        self.exit().await
    }

    pub fn is_running(&self) -> bool {
        matches!(system::status(self.pid), Ok(None))
    }

    /// Waits for the process and collects what it wrote.
    ///
    /// Kills it and fails with `TimedOut` after `timeout`, or with `FileTooLarge` past [`MAX_OUTPUT_BYTES`].
    pub async fn output(mut self, timeout: Duration) -> io::Result<Output> {
        let (stdout, stderr) = (self.stdout.take(), self.stderr.take());
        let all = async { tokio::try_join!(self.exit(), self.collect(stdout), self.collect(stderr)) };
        let timed_out = |_| io::Error::new(io::ErrorKind::TimedOut, format!("timed out after {timeout:?}"));
        let (status, stdout, stderr) = tokio::time::timeout(timeout, all).await.map_err(timed_out)??;
        // Ending what is left of the group spares a helper that ended well the search for strays.
        ledger().kill_group(self.serial);
        self.leave_in_background();
        Ok(Output { status, stdout, stderr })
    }

    /// Asks its process group to end. On Windows, which cannot ask, ends it.
    pub fn terminate(&self) {
        system::signal_group(self.pid, Signal::TERM);
    }

    /// Lets whatever the process left behind run on, until [`stop_background`](crate::stop_background) or qed's end.
    pub fn leave_in_background(mut self) {
        self.kills_on_drop = false;
    }

    /// Lists it as a job or a daemon, under the text of its `command`. From now on it runs until the job or
    /// [`stop_background`](crate::stop_background) stops it, and a drop does not.
    pub fn enlist(&mut self, kind: Kind, command: &str) -> io::Result<Job> {
        ledger().enlist(self.serial, kind, command)?;
        self.kills_on_drop = false;
        Ok(Job(self.serial))
    }

    async fn exit(&self) -> io::Result<ExitStatus> {
        let mut child_exits = ChildExits::new()?;
        let mut status = system::status(self.pid)?;
        loop {
            if let Some(status) = status {
                return Ok(status);
            }
            child_exits.recv().await;
            status = system::status(self.pid)?;
            if status.is_none() {
                // It may have been an orphan, and this very command may be waiting for it to disappear.
                ledger().sweep();
            }
        }
    }

    /// Reads until the stream ends, or is empty after the exit: a daemon may hold it open for ever.
    async fn collect(&self, stream: Option<Captured>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let Some(stream) = stream else { return Ok(bytes) };
        let mut stream = stream.listen()?;
        let mut exit = std::pin::pin!(self.exit());
        while bytes.len() <= MAX_OUTPUT_BYTES {
            tokio::select! {
                read = stream.read_buf(&mut bytes) => if read? == 0 { return Ok(bytes) },
                _ = &mut exit => {
                    system::drain(&mut stream, &mut bytes).await?;
                    return Ok(bytes);
                }
            }
        }
        Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("wrote more than {} MiB", MAX_OUTPUT_BYTES >> 20)))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.kills_on_drop {
            background::kill(self.serial);
        }
        ledger().release(self.serial);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::{Command, ExitStatusExt};

    const PATIENCE: Duration = Duration::from_secs(60);

    fn sh(script: &str) -> Command {
        Command::new("sh").args(["-c", script])
    }

    #[tokio::test]
    async fn output_holds_the_status_and_both_streams() {
        let command = sh(r#"cat; pwd; echo "$SET ${HOME-unset}" >&2; exit 3"#);
        let output = command.cwd("/").env("SET", "set").env_remove("HOME").output(PATIENCE).await.unwrap();
        assert_eq!(
            (output.status.code(), &*output.stdout, &*output.stderr),
            (Some(3), &b"/\n"[..], &b"set unset\n"[..])
        );
    }

    #[tokio::test]
    async fn signals_that_the_parent_ignores_are_back_at_their_default() {
        let output = sh("kill -PIPE $$").output(PATIENCE).await.unwrap();
        assert_eq!(output.status.signal(), Some(libc::SIGPIPE));
    }

    #[tokio::test]
    async fn output_does_not_wait_for_a_child_that_holds_the_pipe() {
        assert_eq!(sh("sleep 600 & echo done").output(PATIENCE).await.unwrap().stdout, b"done\n");
    }

    #[tokio::test]
    async fn each_failure_has_its_kind() {
        let kind = async |command: Command, timeout| command.output(timeout).await.unwrap_err().kind();
        assert_eq!(kind(Command::new("qed-no-such-program"), PATIENCE).await, io::ErrorKind::NotFound);
        assert_eq!(kind(sh("sleep 600"), Duration::from_millis(10)).await, io::ErrorKind::TimedOut);
        assert_eq!(kind(sh("cat /dev/zero"), PATIENCE).await, io::ErrorKind::FileTooLarge);
        assert_eq!(kind(sh("a\0b"), PATIENCE).await, io::ErrorKind::InvalidInput);
    }

    #[test]
    fn dropping_a_process_kills_its_descendants() {
        let (mut reader, writer) = io::pipe().unwrap();
        let process = sh("(sleep 20; echo survived) & echo; wait").descriptor(1, writer).spawn().unwrap();
        reader.read_exact(&mut [0]).unwrap();
        drop(process);
        assert_eq!(io::read_to_string(reader).unwrap(), "");
    }
}
