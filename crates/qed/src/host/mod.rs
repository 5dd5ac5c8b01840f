//! Holds a conversation for a screen: carries out its orders, and tells it what happens.

mod lines;
mod local;
mod questions;
mod serve;
mod state;

use std::collections::VecDeque;

use qed_agent::{Asked, CancellationToken, CommandError, Event, Events, Person};
use qed_config::{Config, Trust};
use qed_harness::Reload;
use qed_link::{HostEnd, Order, Update};
use qed_session::Session;
use tokio::sync::mpsc::Receiver;

use self::lines::Job;
pub use self::local::on_this_terminal;
use self::questions::Open;
use crate::cli::Flags;
use crate::setup::{self, Parts, Wired};

struct Host<'a> {
    flags: &'a Flags,
    link: HostEnd,
    /// Fires on a signal, or when the screen hangs up.
    quit: CancellationToken,
    events: (Events, Receiver<Event>),
    questions: (Person, Receiver<Asked>),
    open: Open,
    /// Orders that came before there was a harness to take them.
    early: VecDeque<Order>,
    waiting: VecDeque<Job>,
    /// The session and the last message in it that the screen knows of.
    shown: Option<(String, Option<String>)>,
    /// Called whenever the session may be another.
    on_session: &'a dyn Fn(&Session),
}

impl<'a> Host<'a> {
    fn new(flags: &'a Flags, link: HostEnd, quit: CancellationToken, on_session: &'a dyn Fn(&Session)) -> Self {
        let (events, questions) = (Events::channel(), Person::channel());
        let (open, early, waiting, shown) = Default::default();
        Self { flags, link, quit, events, questions, open, early, waiting, shown, on_session }
    }

    /// Until the screen hangs up. What a command has made out of date is made anew between two lines.
    async fn hold(&mut self, mut wired: Wired) {
        loop {
            self.greet(&mut wired).await;
            let Some((config, reload)) = self.serve(&wired).await else { return };
            // A new harness would look for its model and key again, which a change of theme is not worth.
            if reload == Reload::Settings && config.settings.runs_like(&wired.harness.config.settings) {
                wired.harness.config = config;
                continue;
            }
            match self.rewire(config, &wired).await {
                Ok(newer) => wired = newer,
                Err(error) => wired.warnings.push(format!("nothing was reloaded: {error}")),
            }
        }
    }

    async fn wire(
        &mut self,
        mut config: Config,
        session: Session,
        earlier: Option<&Wired>,
    ) -> Result<Wired, CommandError> {
        if config.trust == Trust::Undecided {
            config = self.settle_trust(config).await?;
        }
        let (events, person) = (self.events.0.clone(), self.questions.0.clone());
        setup::wire(
            self.flags,
            Parts { config, session, keep_shell_state: false, events, person, extras: Default::default(), earlier },
        )
    }

    async fn rewire(&mut self, config: Config, earlier: &Wired) -> Result<Wired, CommandError> {
        let stand_in = Session::create(None, &config.cwd, None)?;
        let mut wired = self.wire(config, stand_in, Some(earlier)).await?;
        wired.harness.succeed(&earlier.harness);
        Ok(wired)
    }

    /// The settings as they are now, if a command has made them out of date. The screen hears at once.
    async fn reconsider(&self, wired: &Wired, pending: Option<Reload>) -> Option<(Config, Reload)> {
        let harness = &wired.harness;
        let reload = harness.take_reload()?.max(pending.unwrap_or(Reload::Settings));
        let moved_to = Some(harness.conversation.session().cwd().to_owned()).filter(|_| reload == Reload::Session);
        let cwd = moved_to.filter(|cwd| cwd.is_dir()).unwrap_or_else(|| harness.config.cwd.clone());
        match setup::config(self.flags, harness.config.dirs.clone(), &cwd) {
            Ok(config) => {
                self.tell(Update::Loaded(Box::new(state::loaded(self.flags, &config, Some(wired))))).await;
                Some((config, reload))
            }
            Err(error) => {
                self.warn(format!("nothing was reloaded: {error}")).await;
                None
            }
        }
    }

    /// A screen that is gone shows in its orders ending.
    async fn tell(&self, update: Update) {
        let _ = self.link.updates.send(update).await;
    }

    async fn warn(&self, message: String) {
        self.tell(Update::Event(Event::Warning { message })).await;
    }
}
