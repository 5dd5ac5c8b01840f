//! The sender's side of `qed mission errand`, or of a command such as `ssh` that leads to it.

use std::fs::File;
use std::io::{self, Seek};

use qed_exec::pipe::{self, Receiver, Sender};
use qed_exec::{Command, Process};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};

use super::{Errand, Word};

/// Dropping it kills the process.
pub struct Courier {
    process: Process,
    lifeline: Option<Sender>,
    words: Lines<BufReader<Receiver>>,
    complaints: File,
}

impl Courier {
    pub async fn start(command: Command, errand: &Errand) -> io::Result<Self> {
        let ((mut lifeline, input), (words, output)) = (pipe::to_child()?, pipe::from_child()?);
        let complaints = tempfile::tempfile()?;
        let process =
            command.descriptor(0, input).descriptor(1, output).descriptor(2, complaints.try_clone()?).spawn()?;
        let mut line = serde_json::to_vec(errand)?;
        line.push(b'\n');
        // A process that does not take it says why when it ends.
        let _ = tokio::time::timeout(errand.posting.patience, lifeline.write_all(&line)).await;
        let words = BufReader::new(words).lines();
        Ok(Self { process, lifeline: Some(lifeline), words, complaints })
    }

    /// Tells the host that the job is still wanted. Without that, it stops once its patience has run out.
    pub fn reassure(&self) {
        self.lifeline.iter().for_each(|lifeline| drop(lifeline.try_write(b"\n")));
    }

    /// Asks the host to stop. It still says [`Word::Done`], with what it has spent and made.
    pub fn recall(&mut self) {
        self.lifeline = None;
    }

    /// Safe to cancel. Fails with the process's complaint when it has no more to say.
    pub async fn next(&mut self) -> io::Result<Word> {
        // A login script may print lines of its own.
        while let Some(line) = self.words.next_line().await? {
            if let Ok(word) = serde_json::from_str(&line) {
                return Ok(word);
            }
        }
        let status = self.process.wait().await?;
        self.complaints.rewind()?;
        let complaint = io::read_to_string(&self.complaints)?;
        Err(io::Error::other(format!("its process ended with {status}: {}", complaint.trim())))
    }

    /// After [`Word::Done`], lets the host clear its files away.
    pub async fn finish(mut self) {
        self.recall();
        let _ = tokio::time::timeout(crate::driver::GRACE, self.process.wait()).await;
    }
}
