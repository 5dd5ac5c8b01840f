//! What the commands in hand share: the link to the host, what is awaited from it, and the output.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use qed_agent::{Arguments, CancellationToken, Report};
use qed_link::{Loaded, Order, Reported, Request, Task};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use crate::front::protocol;

const GONE: &str = "qed is shutting down";

/// What a reply repeats of its command.
#[derive(Clone, Serialize)]
pub struct Sender {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    pub command: String,
}

/// A reply's data as JSON, if it has any. It is qed's own writing, and is not parsed again.
pub type Replied = Result<Option<String>, String>;

pub type Json = Result<String, String>;

type Awaited<T> = RefCell<BTreeMap<u64, oneshot::Sender<Result<T, String>>>>;

pub fn data(data: impl Serialize) -> Replied {
    serde_json::to_string(&data).map(Some).map_err(|error| error.to_string())
}

/// A task that the host has not answered yet.
pub struct Pending {
    pub id: u64,
    pub line: String,
    pub kind: Kind,
    pub is_at_work: bool,
    pub ended: CancellationToken,
}

pub enum Kind {
    /// With its sender until it has had its reply.
    Prompt(Option<Sender>),
    /// With the output that was last streamed.
    Bash(Sender, String),
    Other,
}

/// What the updates have told so far.
#[derive(Default)]
pub struct Seen {
    pub loaded: Box<Loaded>,
    pub is_compacting: bool,
    pub awaits_retry: bool,
    pub has_queue: bool,
    pub was_aborted: bool,
}

#[derive(Default)]
pub struct Desk {
    pub out: RefCell<Vec<u8>>,
    pub tasks: RefCell<Vec<Pending>>,
    pub seen: RefCell<Seen>,
    orders: RefCell<Option<UnboundedSender<Order>>>,
    awaited: Awaited<Report>,
    requested: Awaited<String>,
    last_id: Cell<u64>,
}

impl Desk {
    pub fn new(orders: UnboundedSender<Order>) -> Self {
        Self { orders: RefCell::new(Some(orders)), ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        self.orders.borrow().is_some()
    }

    /// The host then cancels its work, and winds up.
    pub fn hang_up(&self) {
        self.orders.take();
    }

    /// Fails whatever the host has left unanswered.
    pub fn abandon(&self) {
        let ids = Vec::from_iter(self.tasks.borrow().iter().map(|task| task.id));
        ids.into_iter().for_each(|id| self.answered(id, Err(GONE.into())));
        self.awaited.take();
        self.requested.take();
        self.hang_up();
    }

    /// Whether the host got it.
    pub fn order(&self, order: Order) -> bool {
        self.orders.borrow().as_ref().is_some_and(|orders| orders.send(order).is_ok())
    }

    pub async fn request(&self, request: Request) -> Json {
        self.await_answer(|id| Order::Request { id, request }, &self.requested).await
    }

    pub async fn look_up(&self, request: Request) -> Result<Value, String> {
        serde_json::from_str(&self.request(request).await?).map_err(|error| error.to_string())
    }

    pub fn replied(&self, id: u64, json: Result<Box<RawValue>, String>) {
        let json = json.map(|json| Box::<str>::from(json).into());
        drop(self.requested.borrow_mut().remove(&id).map(|answer| answer.send(json)));
    }

    /// Runs a slash command at once.
    pub async fn query(&self, name: &str, words: &[&str], flags: &[&str]) -> Result<Value, String> {
        let owned = |words: &[&str]| words.iter().copied().map(String::from).collect();
        let arguments = Arguments { words: owned(words), flags: owned(flags) };
        self.call(|id| Order::Query { id, name: name.into(), arguments }).await
    }

    pub async fn submit(&self, task: Task, kind: Kind) -> Result<Value, String> {
        self.call(|id| self.submission(id, task, kind)).await
    }

    pub fn submission(&self, id: u64, task: Task, kind: Kind) -> Order {
        let pending = Pending { id, line: task.line(), kind, is_at_work: false, ended: CancellationToken::new() };
        self.tasks.borrow_mut().push(pending);
        Order::Submit { id, task }
    }

    /// Returns once they have ended.
    pub async fn cancel(&self, is_meant: impl Fn(&Pending) -> bool) {
        let meant = Vec::from_iter(
            self.tasks.borrow().iter().filter(|task| is_meant(task)).map(|task| (task.id, task.ended.clone())),
        );
        for (id, _) in meant.iter().rev() {
            self.order(Order::Cancel(*id));
        }
        for (_, ended) in meant {
            ended.cancelled().await;
        }
    }

    pub fn next_id(&self) -> u64 {
        self.last_id.update(|id| id + 1);
        self.last_id.get()
    }

    async fn call(&self, order: impl FnOnce(u64) -> Order) -> Result<Value, String> {
        Ok(self.await_answer(order, &self.awaited).await?.data)
    }

    async fn await_answer<T>(&self, order: impl FnOnce(u64) -> Order, awaited: &Awaited<T>) -> Result<T, String> {
        let (id, (answer, answered)) = (self.next_id(), oneshot::channel());
        if self.order(order(id)) {
            awaited.borrow_mut().insert(id, answer);
            if let Ok(answer) = answered.await {
                return answer;
            }
        }
        Err(GONE.into())
    }

    pub fn answered(&self, id: u64, reported: Reported) {
        let task = self.tasks.borrow_mut().extract_if(.., |task| task.id == id).next();
        if let Some(Pending { kind, ended, .. }) = task {
            ended.cancel();
            if let Kind::Prompt(sender) = kind {
                return self.conclude(sender, reported);
            }
        }
        if let Some(answer) = self.awaited.borrow_mut().remove(&id) {
            drop(answer.send(reported));
        }
    }

    pub fn write(&self, record: &impl Serialize) {
        protocol::line(record, &mut self.out.borrow_mut());
    }

    pub fn reply(&self, sender: &Sender, replied: Replied) {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "response")]
        struct Reply<'a> {
            #[serde(flatten)]
            sender: &'a Sender,
            success: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<&'a String>,
        }
        self.write(&Reply { sender, success: replied.is_ok(), error: replied.as_ref().err() });
        if let Ok(Some(data)) = replied {
            let out = &mut *self.out.borrow_mut();
            out.truncate(out.len() - "}\n".len());
            [r#","data":"#, &data, "}\n"].iter().for_each(|piece| out.extend_from_slice(piece.as_bytes()));
        }
    }

    /// Writes a UI request, and returns its id.
    pub fn show(&self, method: &str, fields: Value) -> String {
        let id = format!("ui-{}", self.next_id());
        let mut request = json!({"type": "extension_ui_request", "id": id, "method": method});
        merge(&mut request, fields);
        self.write(&request);
        id
    }

    pub fn notify(&self, level: &str, message: &str) {
        self.show("notify", json!({"message": message, "notifyType": level}));
    }
}

pub fn merge(record: &mut Value, more: Value) {
    if let (Value::Object(record), Value::Object(more)) = (record, more) {
        record.extend(more);
    }
}
