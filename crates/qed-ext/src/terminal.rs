//! Lends the screen's terminal to an extension, between `tui.stop` and `tui.start`.
//!
//! The sidecar is in a session of its own, where a program would have neither `/dev/tty` nor Ctrl+C. So its programs
//! are started from here, as the screen starts a person's editor.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::process::{Output, Stdio};

use qed_agent::Event;
use qed_exec::ExitStatusExt;
use qed_term::SetAside;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

use crate::extensions::{Extensions, GRACE};
use crate::sidecar::Answer;

#[derive(Deserialize)]
pub struct Program {
    file: String,
    args: Vec<String>,
    cwd: PathBuf,
    env: HashMap<String, String>,
    /// Whether each of the standard streams is the terminal.
    inherits: [bool; 3],
    input: String,
}

impl Extensions {
    /// Returns once the screen has let go of the terminal, and has written `text` to it.
    pub(crate) async fn borrow_terminal(&self, text: Value) -> Answer {
        let lent = self.lent.notified();
        let event = Event::Extension { method: "lend".into(), params: json!({"text": text}) };
        self.context().conversation.events.emit(event).await;
        timeout(GRACE, lent).await.map(|()| Value::Null).map_err(|_| "the terminal is not free".into())
    }
}

impl Program {
    pub async fn run(self) -> Answer {
        let _deaf = SetAside::interrupts();
        let Output { status, stdout, stderr } =
            self.output().await.map_err(|error| format!("{}: {error}", self.file))?;
        let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
        Ok(json!({"status": status.code(), "signal": status.signal(), "stdout": stdout, "stderr": stderr}))
    }

    async fn output(&self) -> io::Result<Output> {
        let [stdin, stdout, stderr] = self.inherits.map(|it| if it { Stdio::inherit() } else { Stdio::piped() });
        let mut command = Command::new(&self.file);
        command.args(&self.args).current_dir(&self.cwd).env_clear().envs(&self.env).kill_on_drop(true);
        let mut child = command.stdin(stdin).stdout(stdout).stderr(stderr).spawn()?;
        let stdin = child.stdin.take();
        let feed = async move { stdin?.write_all(self.input.as_bytes()).await.ok() };
        tokio::join!(feed, child.wait_with_output()).1
    }
}
