//! Holds a conversation for a screen or a program: carries out its orders, and tells it what happens.

mod lines;
mod local;
mod program;
mod questions;
mod replies;
mod requests;
mod serve;
mod state;

use std::collections::VecDeque;
use std::sync::Arc;

use qed_agent::{Asked, CancellationToken, CommandError, Event, Events, Person};
use qed_config::{Config, Trust};
use qed_harness::Reload;
use qed_link::{HostEnd, Order, Update};
use qed_session::Session;
use tokio::sync::mpsc::Receiver;

use self::lines::Job;
pub use self::local::{on_own_thread, on_this_terminal, parted};
pub use self::program::for_program;
use self::questions::Open;
pub use self::replies::Listed;
pub use self::state::ends_in_receipt;
use crate::cli::Flags;
use crate::setup::{self, Extras, Parts, Wired};

const UNTRUSTED: &str = "this project's own settings and resources were left out; pass -a or send /trust to use them";

#[derive(Clone, Copy, PartialEq)]
enum Audience {
    Screen,
    Program { wants_status: bool },
}

struct Host<'a> {
    audience: Audience,
    flags: &'a Flags,
    extras: Extras,
    link: HostEnd,
    /// Fires on a signal, or when the screen hangs up.
    quit: CancellationToken,
    events: (Events, Receiver<Event>),
    questions: (Person, Receiver<Asked>),
    open: Open,
    /// Orders that came before there was a harness to take them.
    early: VecDeque<Order>,
    /// With its id, if it is a program's task.
    waiting: VecDeque<(Option<u64>, Job)>,
    /// The session and the last message in it that the screen knows of.
    shown: Option<(String, Option<String>)>,
    /// The session that was just shown ends in a verdict.
    owes_receipt: bool,
    /// Those of the harness in hand.
    extensions: Option<Arc<qed_ext::Extensions>>,
    /// Called whenever the session may be another.
    on_session: &'a dyn Fn(&Session),
}

impl<'a> Host<'a> {
    fn new(
        flags: &'a Flags,
        link: HostEnd,
        quit: CancellationToken,
        audience: Audience,
        on_session: &'a dyn Fn(&Session),
    ) -> Self {
        let (events, questions) = (Events::channel(), Person::channel());
        let (extras, open, early, waiting, shown, owes_receipt) = Default::default();
        Self {
            audience,
            flags,
            extras,
            link,
            quit,
            events,
            questions,
            open,
            early,
            waiting,
            shown,
            owes_receipt,
            extensions: None,
            on_session,
        }
    }

    /// Until the screen hangs up. What a command has made out of date is made anew between two lines.
    async fn hold(&mut self, mut wired: Wired) {
        loop {
            self.greet(&mut wired).await;
            self.start_extensions(&mut wired).await;
            let Some((config, reload)) = self.serve(&wired).await else { return self.close(&wired, "quit").await };
            if reload == Reload::Everything || config.cwd != wired.harness.config.cwd {
                self.close(&wired, "reload").await;
            }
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

    /// What is typed meanwhile waits, since a guard that came late would be passed.
    async fn start_extensions(&mut self, wired: &mut Wired) {
        let earlier = std::mem::replace(&mut self.extensions, wired.extensions.clone());
        if earlier.is_some_and(|earlier| self.extensions.as_ref().is_none_or(|now| !Arc::ptr_eq(&earlier, now))) {
            self.tell(Update::Event(Event::Extension { method: "reset".into(), params: Default::default() })).await;
        }
        if wired.extensions.is_some() {
            let flags = self.flags;
            let fault = self.attending(wired.start(flags)).await.and_then(Result::err);
            wired.warnings.extend(fault.map(|fault| fault.to_string()));
            self.greet(wired).await;
        }
    }

    /// Also once qed is to quit.
    async fn close(&mut self, wired: &Wired, reason: &str) {
        let mut closing = std::pin::pin!(wired.close(reason));
        loop {
            tokio::select! {
                biased;
                Some(event) = self.events.1.recv(), if wired.extensions.is_some() => self.tell(Update::Event(event)).await,
                () = &mut closing => break,
            }
        }
    }

    fn tell_extensions(&self, message: serde_json::Value) {
        self.extensions.iter().for_each(|extensions| extensions.tell(message.clone()));
    }

    async fn wire(
        &mut self,
        mut config: Config,
        session: Session,
        earlier: Option<&Wired>,
    ) -> Result<Wired, CommandError> {
        let (flags, has_screen, events) = (self.flags, self.audience == Audience::Screen, self.events.0.clone());
        let person = if has_screen || !flags.io.non_interactive { self.questions.0.clone() } else { Person::default() };
        if config.trust == Trust::Undecided {
            // A program is not asked about trust, not by an extension either.
            let front = (events.clone(), if has_screen { person.clone() } else { Person::default() }, has_screen);
            config = self.attending(setup::judge_trust(flags, config.clone(), front)).await.unwrap_or(Ok(config))?;
        }
        match (&config.trust, self.audience) {
            (Trust::Undecided, Audience::Screen) => config = self.settle_trust(config).await?,
            (Trust::Undecided, _) => self.warn(UNTRUSTED.into()).await,
            _ => {}
        }
        self.attending(qed_packages::provide(&config, async |message| events.warn(message).await)).await;
        let extras = Extras { has_screen, ..self.extras.clone() };
        setup::wire(self.flags, Parts { config, session, keep_shell_state: false, events, person, extras, earlier })
    }

    async fn rewire(&mut self, config: Config, earlier: &Wired) -> Result<Wired, CommandError> {
        let stand_in = Session::create(None, &config.cwd, None)?;
        let mut wired = self.wire(config, stand_in, Some(earlier)).await?;
        wired.harness.succeed(&earlier.harness);
        wired.harness.conversation.inbox.succeed(&earlier.harness.conversation.inbox);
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
