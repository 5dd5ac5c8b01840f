//! The Node process, and the two channels to it, each with one JSON message a line.
//!
//! On descriptor 3 either side asks, answers and notifies. On descriptor 4 Node asks and blocks, so nothing that
//! answers there may wait for Node.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use qed_agent::{CancellationToken, async_trait};
use qed_exec::Command;
use qed_exec::pipe::{self, Duplex, Receiver};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::sync::DropGuard;

const MAX_MESSAGE_BYTES: usize = 256 << 20;
/// How long a process that has hung up is given to end.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub type Answer = Result<Value, String>;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Incoming {
    /// Of a request that wants a reply, or of the one that this replies to.
    pub id: Option<u64>,
    /// Empty in a reply.
    pub method: String,
    pub params: Value,
    /// The request of ours that this belongs to.
    during: Option<u64>,
    error: Option<String>,
}

impl Incoming {
    pub fn named(method: &str) -> Self {
        Self { method: method.into(), ..Self::default() }
    }
}

#[async_trait]
pub trait Listener: Send + Sync {
    async fn answer(&self, method: &str, params: Value) -> Answer;

    /// Later messages wait for this.
    async fn hear(&self, message: Incoming);

    async fn mourn(&self, why: &str);
}

type Awaited = Mutex<Result<HashMap<u64, UnboundedSender<Incoming>>, String>>;

/// Dropping it ends the process.
pub struct Sidecar {
    out: UnboundedSender<String>,
    /// Or why no answer will come any more.
    awaited: Arc<Awaited>,
    last_id: AtomicU64,
    life: Mutex<Option<DropGuard>>,
}

/// A request that is under way.
pub struct Pending<'a> {
    sidecar: &'a Sidecar,
    pub id: u64,
    heard: UnboundedReceiver<Incoming>,
}

pub enum Heard {
    Answer(Answer),
    Meanwhile(Incoming),
}

impl Sidecar {
    pub fn start(command: Command, listener: Weak<dyn Listener>) -> io::Result<Self> {
        let ((link, far_link), (calls, far_calls)) = (pipe::evented_duplex()?, pipe::duplex()?);
        let (output, far_output) = pipe::from_child()?;
        let command = command.descriptor(1, far_output.try_clone()?).descriptor(2, far_output);
        let process = command.descriptor(3, far_link).descriptor(4, far_calls).spawn()?;
        let ((out, mut unsent), life) = (unbounded_channel::<String>(), CancellationToken::new());
        let awaited = Arc::new(Mutex::new(Ok(HashMap::new())));
        let sidecar = Self {
            out,
            awaited: awaited.clone(),
            last_id: 0.into(),
            life: Mutex::new(Some(life.clone().drop_guard())),
        };

        tokio::spawn(life.run_until_cancelled_owned(async move {
            let (reader, mut writer) = pipe::halves(link);
            let write = async {
                while let Some(line) = unsent.recv().await {
                    let _ = writer.write_all(line.as_bytes()).await;
                }
            };
            let beside = async {
                tokio::join!(write, answer_calls(calls, &listener), relay(output, &listener));
                std::future::pending().await
            };
            let why = async {
                match read(reader, &awaited, &listener).await {
                    Err(fault) => fault,
                    Ok(()) => match tokio::time::timeout(LAST_WORDS, process.wait()).await {
                        Ok(Ok(status)) => format!("ended with {status}"),
                        _ => "hung up".into(),
                    },
                }
            };
            let why: String = tokio::select! { biased; why = beside => why, why = why => why };
            drop(process);
            let waiting = std::mem::replace(&mut *awaited.lock(), Err(gone(&why)));
            if let Some(listener) = listener.upgrade() {
                listener.mourn(&why).await;
            }
            drop(waiting);
        }));
        Ok(sidecar)
    }

    pub fn stop(&self, why: &str) {
        *self.awaited.lock() = Err(gone(why));
        self.life.lock().take();
    }

    pub fn is_alive(&self) -> bool {
        self.awaited.lock().is_ok()
    }

    pub fn ask(&self, method: &str, params: Value) -> Pending<'_> {
        let (id, (sender, heard)) = (self.last_id.fetch_add(1, Ordering::Relaxed), unbounded_channel());
        if let Ok(awaited) = &mut *self.awaited.lock() {
            awaited.insert(id, sender);
        }
        self.send(&json!({"id": id, "method": method, "params": params}));
        Pending { sidecar: self, id, heard }
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(&json!({"method": method, "params": params}));
    }

    pub fn reply(&self, id: Option<u64>, answer: Answer) {
        if id.is_some() {
            self.send(&reply(id, answer));
        }
    }

    fn send(&self, message: &Value) {
        let _ = self.out.send(format!("{message}\n"));
    }
}

impl Pending<'_> {
    pub async fn next(&mut self) -> Heard {
        match self.heard.recv().await {
            Some(message) if message.method.is_empty() => Heard::Answer(message.error.map_or(Ok(message.params), Err)),
            Some(message) => Heard::Meanwhile(message),
            None => Heard::Answer(Err(self.sidecar.awaited.lock().as_ref().err().cloned().unwrap_or_default())),
        }
    }

    pub async fn answer(&mut self) -> Answer {
        loop {
            if let Heard::Answer(answer) = self.next().await {
                return answer;
            }
        }
    }

    pub fn abort(&self) {
        self.sidecar.notify("abort", self.id.into());
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Ok(awaited) = &mut *self.sidecar.awaited.lock() {
            awaited.remove(&self.id);
        }
    }
}

fn gone(why: &str) -> String {
    format!("the extension host {why}; /reload starts it again")
}

fn reply(id: Option<u64>, answer: Answer) -> Value {
    match answer {
        Ok(params) => json!({"id": id, "params": params}),
        Err(error) => json!({"id": id, "error": error}),
    }
}

fn lines<R: AsyncRead>(reader: R) -> FramedRead<R, AnyDelimiterCodec> {
    FramedRead::new(reader, AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_MESSAGE_BYTES))
}

async fn read(reader: impl AsyncRead + Unpin, awaited: &Awaited, listener: &Weak<dyn Listener>) -> Result<(), String> {
    let mut lines = lines(reader);
    while let Some(line) = lines.next().await {
        let line = match line {
            Ok(line) => line,
            Err(tokio_util::codec::AnyDelimiterCodecError::Io(_)) => break,
            Err(_) => return Err(format!("sent a message of more than {} MiB", MAX_MESSAGE_BYTES >> 20)),
        };
        let message: Incoming =
            serde_json::from_slice(&line).map_err(|error| format!("sent what cannot be read ({error})"))?;
        match (if message.method.is_empty() { message.id } else { message.during }, listener.upgrade()) {
            (Some(id), _) => {
                if let Some(asker) = awaited.lock().as_ref().ok().and_then(|awaited| awaited.get(&id)) {
                    let _ = asker.send(message);
                }
            }
            (None, Some(listener)) => listener.hear(message).await,
            (None, None) => break,
        }
    }
    Ok(())
}

async fn answer_calls(calls: Duplex, listener: &Weak<dyn Listener>) {
    let (reader, mut writer) = pipe::halves(calls);
    let mut lines = lines(reader);
    while let Some(Ok(line)) = lines.next().await {
        let answer = match (serde_json::from_slice::<Incoming>(&line), listener.upgrade()) {
            (Ok(call), Some(listener)) => listener.answer(&call.method, call.params).await,
            (Ok(_), None) => Err("qed is ending".into()),
            (Err(error), _) => Err(error.to_string()),
        };
        let _ = writer.write_all(format!("{}\n", reply(None, answer)).as_bytes()).await;
    }
}

/// What Node itself prints, and the children that inherit its streams.
async fn relay(mut output: Receiver, listener: &Weak<dyn Listener>) {
    let mut chunk = vec![0; 16 << 10];
    while let Ok(count @ 1..) = output.read(&mut chunk).await
        && let Some(listener) = listener.upgrade()
    {
        let params = json!({"method": "output", "params": {"text": String::from_utf8_lossy(&chunk[..count])}});
        listener.hear(Incoming { params, ..Incoming::named("show") }).await;
    }
}
