//! The shell's front end: shows a harness's events as they come, and passes on what a person types.

mod console;
mod dialog;
mod keyboard;
mod oversee;
pub mod protocol;
mod view;

use std::io;
use std::time::Duration;

use qed_agent::{Arguments, Asked, Body, CancellationToken, CommandError, Event, Outcome, Status, Stop};
use qed_config::Config;
use qed_files::os::AsFd;
use qed_harness::Harness;
use qed_llm::Part;
use serde_json::json;
use tokio::sync::mpsc::Receiver;

pub use self::console::{Console, look, write_all};
use self::console::{Format, diagnostic};
pub use self::dialog::{attend, put};
use self::keyboard::{Keyboard, Typed};
pub use self::oversee::oversee;
use self::view::{Pending, View};
use crate::cli::Flags;
use crate::setup::Wired;

/// Where a command that has a report, and has not succeeded, puts its exit code in the data.
pub const EXIT_CODE: &str = "exitCode";

const QUIT: [&str; 2] = ["/quit", "/exit"];
const FRAME: Duration = Duration::from_millis(100);
const EVENTS_PER_WRITE: usize = 256;

pub struct Front {
    console: Console,
    view: View,
    events: Receiver<Event>,
    questions: Receiver<Asked>,
    keyboard: Option<Keyboard>,
    /// Fires on a signal, or when standard output can take no more.
    quit: CancellationToken,
    output_error: Option<io::Error>,
    /// Events from before the protocol was opened.
    held: Vec<Event>,
}

impl Front {
    pub fn new(
        console: Console,
        config: &Config,
        show_progress: bool,
        (events, questions): (Receiver<Event>, Receiver<Asked>),
        quit: CancellationToken,
    ) -> Self {
        let view = View::new(console, config, show_progress);
        // A pager at the other end of a pipe wants the keys for itself.
        let listens = console.may_ask() && show_progress && io::IsTerminal::is_terminal(&io::stdout());
        Self {
            console,
            view,
            events,
            questions,
            keyboard: listens.then(Keyboard::open).flatten(),
            quit,
            output_error: None,
            held: Vec::new(),
        }
    }

    /// Starts the extensions, if there are any.
    pub async fn start(&mut self, wired: &mut Wired, flags: &Flags) -> Result<(), CommandError> {
        if wired.extensions.is_none() {
            return Ok(());
        }
        let (console, mut held) = (self.console, Vec::new());
        let mut take = |event| match event {
            Event::Warning { message } => console.warn(&message),
            event => held.push(event),
        };
        let started = {
            let mut starting = std::pin::pin!(self.quit.run_until_cancelled(wired.start(flags)));
            loop {
                tokio::select! {
                    biased;
                    Some(event) = self.events.recv() => take(event),
                    started = &mut starting => break started,
                }
            }
        };
        wired.warnings.drain(..).for_each(|warning| console.warn(&warning));
        self.held = held;
        if !matches!(started, Some(Ok(()))) {
            self.held.drain(..).for_each(|event| self.view.event(&event));
            self.flush().await;
        }
        started.ok_or_else(Stop::cancelled)?
    }

    pub async fn close(&mut self, wired: &Wired) {
        if wired.extensions.is_some() {
            self.watch(&wired.harness, &self.quit.clone(), wired.close("quit")).await;
        }
    }

    /// Settles on a model, so that a run that cannot start has printed nothing, and opens the protocol.
    pub async fn begin(&mut self, harness: &Harness) -> Result<(), CommandError> {
        let cancel = self.quit.clone();
        let connected = self.watch(harness, &cancel, cancel.run_until_cancelled(harness.model())).await;
        let (llm, _) = connected.ok_or_else(Stop::cancelled)??;
        let model = llm.model();
        let out = &mut self.view.pending.stdout;
        match self.console.format {
            Format::Events => protocol::line(harness.conversation.session().header(), out),
            Format::Steps => {
                protocol::line(&json!({"type": "start", "provider": model.provider, "model": model.id}), out)
            }
            Format::Text | Format::Result => {}
        }
        self.held.drain(..).for_each(|event| self.view.event(&event));
        Ok(())
    }

    /// Sends the messages one after another, as long as all goes well. Returns the exit code.
    pub async fn converse(&mut self, harness: &Harness, messages: Vec<Vec<Part>>) -> Result<u8, CommandError> {
        let cancel = self.quit.child_token();
        let work = async {
            let mut total = Outcome::default();
            for message in messages {
                let mut outcome = harness.prompt(message, &cancel).await?;
                outcome.turns += total.turns;
                outcome.usage += total.usage;
                total = outcome;
                if total.status != Status::Success {
                    break;
                }
            }
            Ok::<_, CommandError>(total)
        };
        let outcome = self.watch(harness, &cancel, work).await?;
        self.conclude(harness, &outcome).await
    }

    pub async fn command(&mut self, harness: &Harness, name: &str, arguments: &Arguments) -> Result<u8, CommandError> {
        let cancel = self.quit.child_token();
        let report = self.watch(harness, &cancel, harness.command(name, arguments, &cancel)).await?;
        match &report.body {
            Body::Ran(outcome) => self.conclude(harness, outcome).await,
            _ => {
                let own = report.data[EXIT_CODE].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(0);
                Ok(self.console.report(&report, harness.config.settings.color).max(own))
            }
        }
    }

    /// The next thing that the person has to say, or `None` when they are done.
    pub async fn read_prompt(&mut self) -> Option<String> {
        self.keyboard.as_ref()?.line.capture().ok()?;
        self.view.pending.stderr.push(b'\n');
        let line = loop {
            self.view.prompt(&self.keyboard.as_ref()?.draft, false);
            self.flush().await;
            let keyboard = self.keyboard.as_mut()?;
            match self.quit.run_until_cancelled(keyboard.typed()).await.flatten() {
                Some(Typed::Steer(line) | Typed::FollowUp(line)) => break Some(line),
                Some(Typed::Cancel) if !keyboard.draft.is_empty() => keyboard.draft.clear(),
                Some(Typed::Nothing) => {}
                Some(Typed::Cancel | Typed::End) | None => break None,
            }
        };
        self.view.prompt(line.as_deref().unwrap_or_default(), true);
        self.flush().await;
        qed_term::restore_line();
        line.filter(|line| !QUIT.contains(&line.as_str()))
    }

    async fn conclude(&mut self, harness: &Harness, outcome: &Outcome) -> Result<u8, CommandError> {
        if self.output_error.is_none() {
            self.view.outcome(outcome, harness.conversation.session().id());
            self.flush().await;
        }
        match self.output_error.take().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            Some(error) => Err(CommandError::failed(format!("cannot write the output: {error}"))),
            None => Ok(outcome.status.exit_code()),
        }
    }

    /// Shows every event of `work`. The two run side by side, so a slow reader never keeps a timeout from firing.
    async fn watch<T>(&mut self, harness: &Harness, cancel: &CancellationToken, work: impl Future<Output = T>) -> T {
        let done = CancellationToken::new();
        let work = async {
            let _done = done.drop_guard_ref();
            work.await
        };
        let captured =
            self.view.is_live() && self.keyboard.as_ref().is_some_and(|keyboard| keyboard.line.capture().is_ok());
        let (result, ()) = tokio::join!(work, self.show(harness, cancel, &done, captured));
        if captured {
            qed_term::restore_line();
        }
        self.view.close_live_area();
        let draft = self.keyboard.as_mut().map(|keyboard| std::mem::take(&mut keyboard.draft));
        let waiting = harness.conversation.inbox.clear().into_iter().map(|message| Part::join(&message));
        for unsent in waiting.chain(draft).filter(|text| !text.trim().is_empty()) {
            self.view.pending.stderr.extend(diagnostic(&format!("not sent: {unsent}")).into_bytes());
        }
        self.flush().await;
        result
    }

    async fn show(
        &mut self,
        harness: &Harness,
        cancel: &CancellationToken,
        done: &CancellationToken,
        mut listen: bool,
    ) {
        let (inbox, mut batch) = (&harness.conversation.inbox, Vec::new());
        loop {
            let keyboard = self.keyboard.as_mut().filter(|_| listen);
            tokio::select! {
                biased;
                Some(typed) = async { Some(keyboard?.typed().await) } => match typed {
                    Some(Typed::Nothing | Typed::End) => {}
                    Some(Typed::Steer(text) | Typed::FollowUp(text)) if is_command(harness, &text) => {
                        batch.push(Event::Warning { message: format!("not run, since a prompt is at work: {text}") });
                    }
                    Some(Typed::Steer(text)) => {
                        inbox.steer(vec![Part::text(text)]);
                        batch.push(inbox.update());
                    }
                    Some(Typed::FollowUp(text)) => {
                        inbox.follow_up(vec![Part::text(text)]);
                        batch.push(inbox.update());
                    }
                    Some(Typed::Cancel) => cancel.cancel(),
                    None => listen = false,
                },
                _ = self.events.recv_many(&mut batch, EVENTS_PER_WRITE) => {}
                Some(asked) = self.questions.recv() => self.ask(harness, asked, listen).await,
                () = done.cancelled() => if self.events.is_empty() { return },
                () = tokio::time::sleep(FRAME), if self.view.is_live() => {}
            }
            batch.drain(..).for_each(|event| self.view.event(&event));
            self.view.frame(self.keyboard.as_ref().map_or("", |keyboard| &keyboard.draft));
            self.flush().await;
        }
    }

    async fn ask(&mut self, harness: &Harness, asked: Asked, captured: bool) {
        self.view.clear_live_area();
        self.flush().await;
        qed_term::restore_line();
        let color = console::look(io::stderr().as_fd(), harness.config.settings.color).is_some_and(|look| look.color);
        dialog::put(asked, color, harness.config.settings.external_editor.clone()).await;
        if let Some(keyboard) = self.keyboard.as_ref().filter(|_| captured) {
            let _ = keyboard.line.capture();
        }
    }

    async fn flush(&mut self) {
        let Pending { stdout, stderr } = std::mem::take(&mut self.view.pending);
        if (stdout.is_empty() && stderr.is_empty()) || self.output_error.is_some() {
            return;
        }
        let is_instant = stderr.is_empty() && console::has_room(io::stdout().as_fd(), stdout.len());
        let write = move || {
            let written = write_all(io::stdout().as_fd(), &stdout);
            let _ = write_all(io::stderr().as_fd(), &stderr);
            written
        };
        let written = if is_instant { Ok(write()) } else { tokio::task::spawn_blocking(write).await };
        if let Ok(Err(error)) = written {
            self.output_error = Some(error);
            self.quit.cancel();
        }
    }
}

fn is_command(harness: &Harness, line: &str) -> bool {
    line.split_whitespace().next().is_some_and(|word| QUIT.contains(&word) || harness.commands.find(word).is_some())
}
