//! One session of the editor's, and its end of the link to the host that holds it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use futures_util::FutureExt;
use qed_agent::{Arguments, CancellationToken, Event, Question};
use qed_config::Config;
use qed_link::{Loaded, Order, Reported, Update};
use qed_secrets::{Secrets, Sources};
use qed_session::{Session, SessionError};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify, mpsc, oneshot};

use super::panel;
use super::peer::Peer;
use super::transcript::Transcript;

/// How many messages of a session are in memory at once while it is replayed.
const PAGE: usize = 200;
const MAX_HELD: usize = 100;

pub struct Thread<'a> {
    pub id: String,
    pub peer: &'a Peer,
    pub has_forms: bool,
    /// Has the host wind up.
    pub quit: CancellationToken,
    /// Fires once it has.
    pub closed: CancellationToken,
    /// Whether the editor has been told of the session.
    pub is_open: Cell<bool>,
    pub loaded: RefCell<Loaded>,
    pub secrets: Secrets,
    pub transcript: RefCell<Transcript>,
    /// Warnings from between two turns, where an editor has no place for them.
    pub held: RefCell<Vec<Event>>,
    pub models: RefCell<Vec<Value>>,
    pub plan: RefCell<Vec<Value>>,
    pub steps_moved: Notify,
    /// Held by the prompt in hand.
    pub floor: Mutex<()>,
    /// The one in hand and those that wait, by the ids of their requests.
    pub prompts: RefCell<Vec<(Value, CancellationToken)>>,
    orders: mpsc::UnboundedSender<Order>,
    last_order: Cell<u64>,
    waiting: RefCell<HashMap<u64, oneshot::Sender<Reported>>>,
}

type Asked = (u64, Question, CancellationToken);

impl<'a> Thread<'a> {
    pub fn new(
        id: String,
        config: &Config,
        orders: mpsc::UnboundedSender<Order>,
        peer: &'a Peer,
        has_forms: bool,
        quit: CancellationToken,
    ) -> Self {
        let sources = Sources { workspace: Some(config.cwd.clone()), agent_dir: config.dirs.agent.clone() };
        let (closed, is_open, loaded, held, models, plan, steps_moved, floor, prompts, last_order, waiting) =
            Default::default();
        let (secrets, transcript) = (Secrets::new(sources), RefCell::new(Transcript::new(config.cwd.clone())));
        Self {
            id,
            peer,
            has_forms,
            quit,
            closed,
            is_open,
            loaded,
            secrets,
            transcript,
            held,
            models,
            plan,
            steps_moved,
            floor,
            prompts,
            orders,
            last_order,
            waiting,
        }
    }

    /// Pages lead backwards, so their ends are found first.
    pub async fn replay(&self, session: &mut Session) -> Result<(), SessionError> {
        let mut ends = vec![None];
        while let Some(end) = session.page(ends[ends.len() - 1].as_ref(), PAGE)?.earlier {
            ends.push(Some(end));
        }
        for end in ends.into_iter().rev() {
            for message in session.page(end.as_ref(), PAGE)?.messages {
                self.show(|transcript| transcript.replay(&message)).await;
            }
        }
        Ok(())
    }

    /// Until the host has wound up.
    pub async fn listen(&self, updates: mpsc::Receiver<Update>) {
        let (questions, mut asked) = mpsc::unbounded_channel::<Asked>();
        let asking = async {
            while let Some((id, question, withdrawn)) = asked.recv().await {
                self.send(Order::Answer { id, answer: self.ask(question, &withdrawn).await });
            }
        };
        tokio::join!(self.relay(updates, questions), asking);
        self.waiting.take();
    }

    async fn relay(&self, mut updates: mpsc::Receiver<Update>, questions: mpsc::UnboundedSender<Asked>) {
        // Dropping it withdraws the question that is open.
        let mut open = None;
        let mut usage = None;
        while let Some(update) = updates.recv().await {
            match update {
                Update::Event(event @ (Event::Warning { .. } | Event::Notice { .. }))
                    if self.floor.try_lock().is_ok() =>
                {
                    let mut held = self.held.borrow_mut();
                    held.push(event);
                    held.truncate(MAX_HELD);
                }
                Update::Event(event) if self.is_open.get() => {
                    self.show(|transcript| transcript.event(&event)).await;
                    if matches!(&event, Event::ToolExecutionEnd { tool_name, .. } if tool_name == "task_steps") {
                        self.steps_moved.notify_one();
                    }
                }
                Update::Question { id, .. } if !self.is_open.get() => self.send(Order::Answer { id, answer: None }),
                Update::Question { id, question } => {
                    let withdrawn = CancellationToken::new();
                    let _ = questions.send((id, question, withdrawn.clone()));
                    drop(open.replace(withdrawn.drop_guard()));
                }
                Update::Withdrawn { .. } => drop(open.take()),
                Update::Answered { id, reported } => {
                    if let Some(asker) = self.waiting.borrow_mut().remove(&id) {
                        drop(asker.send(reported));
                    }
                }
                Update::Loaded(loaded) => {
                    self.loaded.replace(*loaded);
                    self.show_commands().await;
                }
                Update::Status(status) if self.is_open.get() && usage != panel::usage(&status) => {
                    usage = panel::usage(&status);
                    self.show(|transcript| usage.iter().for_each(|usage| transcript.push(usage.clone()))).await;
                }
                _ => {}
            }
        }
    }

    pub async fn show_commands(&self) {
        if self.is_open.get() {
            let commands = panel::commands(&self.loaded.borrow().commands);
            self.update(commands).await;
        }
    }

    pub async fn show(&self, change: impl FnOnce(&mut Transcript)) {
        change(&mut self.transcript.borrow_mut());
        let updates = self.transcript.borrow_mut().take();
        for update in updates {
            self.update(update).await;
        }
    }

    pub async fn update(&self, update: Value) {
        self.peer.notify("session/update", json!({"sessionId": self.id, "update": update})).await;
    }

    /// Runs a slash command for its data.
    pub async fn query(&self, name: &str, word: Option<String>) -> Reported {
        let arguments = Arguments { words: Vec::from_iter(word), flags: Vec::new() };
        self.order(|id| Order::Query { id, name: name.to_owned(), arguments }).1.await
    }

    pub fn order(&self, order: impl FnOnce(u64) -> Order) -> (u64, impl Future<Output = Reported>) {
        let (id, (sender, answer)) = (self.last_order.get() + 1, oneshot::channel());
        self.last_order.set(id);
        if self.orders.send(order(id)).is_ok() {
            self.waiting.borrow_mut().insert(id, sender);
        }
        (id, answer.map(|answer| answer.unwrap_or_else(|_| Err("the session was closed".into()))))
    }

    /// A host that is gone shows in its updates ending.
    pub fn send(&self, order: Order) {
        let _ = self.orders.send(order);
    }

    pub async fn close(&self) {
        self.cancel(|_| true);
        self.quit.cancel();
        self.closed.cancelled().await;
    }
}
