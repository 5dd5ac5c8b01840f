//! A host and a screen in this process. The screen has a thread of its own, so that no work delays a key.

use std::io;
use std::thread::JoinHandle;

use qed_agent::{CancellationToken, CommandError, Status};
use qed_config::Config;
use qed_link::{ScreenEnd, Update};
use qed_session::Session;
use qed_tui::Start;

use super::lines::Job;
use super::{Audience, Host, state};
use crate::cli::Flags;
use crate::prompt::Input;
use crate::signals;

/// Returns the exit code. An error comes once the terminal is as it was.
pub async fn on_this_terminal(
    flags: &Flags,
    config: Config,
    session: Session,
    mut input: Input,
    on_session: &dyn Fn(&Session),
) -> Result<u8, CommandError> {
    let signalled = signals::cancellation().map_err(CommandError::failed)?;
    let start = Start {
        dirs: config.dirs.clone(),
        loaded: state::loaded(flags, &config, None),
        saves: !flags.session.incognito,
        opening: flags.session.resume.then(|| "/resume".into()).or_else(|| input.take_screen_command()),
        way_back: None,
    };
    let (screen_end, host_end) = qed_link::pair();
    let screen = on_own_thread(start, screen_end)?;

    let mut host = Host::new(flags, host_end, signalled.child_token(), Audience::Screen, on_session);
    let held = host.open_with(config, session, input).await;
    drop(host);
    held.and(parted(screen, &signalled).await)
}

pub fn on_own_thread(start: Start, link: ScreenEnd) -> Result<JoinHandle<io::Result<()>>, CommandError> {
    std::thread::Builder::new().name("screen".into()).spawn(|| show(start, link)).map_err(CommandError::failed)
}

/// Waits for the screen to give the terminal back, and returns the exit code.
pub async fn parted(screen: JoinHandle<io::Result<()>>, signalled: &CancellationToken) -> Result<u8, CommandError> {
    // The screen may be stuck on a terminal that takes no output, and a signal must still end qed.
    match tokio::task::spawn_blocking(|| screen.join()).await {
        _ if signalled.is_cancelled() => Ok(Status::Cancelled.exit_code()),
        Ok(Ok(Ok(()))) => Ok(0),
        Ok(Ok(Err(error))) => Err(CommandError::failed(format!("the terminal is gone: {error}"))),
        _ => Err(CommandError::failed("the screen failed")),
    }
}

fn show(start: Start, link: ScreenEnd) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let shown = runtime.block_on(qed_tui::run(start, link));
    runtime.shutdown_background();
    shown
}

impl Host<'_> {
    async fn open_with(&mut self, config: Config, session: Session, input: Input) -> Result<(), CommandError> {
        self.show_session(&session).await;
        // The whole status takes longer than a short conversation may, and the screen parts with these.
        let (session_id, session_file) = (session.id().to_owned(), session.path().map(Into::into));
        self.tell(Update::Status(qed_link::Status { session_id, session_file, ..Default::default() })).await;
        let wired = self.wire(config, session, None).await?;
        let mut messages = input.into_messages(&wired.harness, &wired.secrets)?;
        if messages.is_empty() && wired.harness.has_open_question() {
            messages.push(Vec::new());
        }
        self.waiting.extend(messages.into_iter().map(|message| (None, Job::Prompt(message))));

        let connected = self.attending(wired.harness.model()).await;
        match connected {
            Some(Err(error @ CommandError::Usage(_))) => return Err(error),
            Some(Err(error)) => {
                self.tell(Update::Loaded(Box::new(state::loaded(self.flags, &wired.harness.config, Some(&wired)))))
                    .await;
                self.warn(error.to_string()).await;
                self.waiting.push_front((None, Job::Line("/setup".into())));
            }
            Some(Ok(_)) | None => {}
        }
        if !self.flags.session.incognito {
            crate::upkeep::remind(&wired.harness.config, self.events.0.clone());
        }
        self.hold(wired).await;
        Ok(())
    }
}
