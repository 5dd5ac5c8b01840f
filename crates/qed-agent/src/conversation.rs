//! What outlives a run: the session, and the ways to and from its front end.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use qed_llm::{Message, SystemMessage, estimate_tokens, now_ms};
use qed_session::{Session, SessionError};

use crate::{Events, Inbox, Person};

type Variable = (String, Option<String>);

/// A clone is another handle on the same conversation.
#[derive(Clone)]
pub struct Conversation {
    pub cwd: PathBuf,
    pub events: Events,
    pub inbox: Inbox,
    pub person: Person,
    /// Set or removed for the commands that its tools run.
    pub environment: Arc<Mutex<Vec<Variable>>>,
    session: Arc<Mutex<Session>>,
}

impl Conversation {
    /// Starts the name of every section that [`Self::tell`] keeps.
    pub const TOLD: &str = "now_";

    pub fn new(cwd: PathBuf, session: Session, events: Events, inbox: Inbox, person: Person) -> Self {
        Self { cwd, events, inbox, person, environment: Arc::default(), session: Arc::new(Mutex::new(session)) }
    }

    pub fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock()
    }

    /// Tells the model how things stand now, each under its own tag, unless it knows already. `None` withdraws one.
    ///
    /// These are sections of the system prompt, so they survive compaction word for word. A change is appended.
    pub fn tell<'a>(&self, facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Result<(), SessionError> {
        let mut session = self.session();
        let told = SystemMessage::replay(session.context().iter().map(|item| &*item.message)).sections;
        let mut news = SystemMessage { timestamp: now_ms(), ..SystemMessage::default() };
        for (tag, fact) in facts {
            let (name, text) = (format!("{}{tag}", Self::TOLD), fact.map(|fact| SystemMessage::tagged(tag, &fact)));
            if told.get(&name).and_then(Option::as_ref) != text.as_ref() {
                news.sections.insert(name, text);
            }
        }
        if news.sections.is_empty() {
            Ok(())
        } else {
            session.append_message(Arc::new(Message::System(news))).map(drop)
        }
    }

    /// The size of the next request: the provider's last count plus an estimate of what came since. A count that is
    /// zero, or older than the last compaction, describes some other request and is passed over.
    pub fn context_tokens(&self) -> u64 {
        let session = self.session();
        let mut estimated = 0;
        for (index, item) in session.context().iter().enumerate().rev() {
            let counted = item.message.as_assistant().filter(|reply| {
                reply.is_complete()
                    && index >= session.fresh_from()
                    && reply.usage.context_tokens() > reply.usage.output
            });
            match counted {
                Some(reply) => return reply.usage.context_tokens() + estimated,
                None => estimated += estimate_tokens(&item.message),
            }
        }
        estimated
    }
}
