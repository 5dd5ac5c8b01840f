//! JSON-RPC with the editor, in both directions.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use qed_agent::{CancellationToken, CommandError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::rpc::stdio::BadLine;

#[derive(Serialize)]
pub struct Fault {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

#[derive(Clone, Copy)]
pub enum Code {
    Parse = -32700,
    Request = -32600,
    Method = -32601,
    Params = -32602,
    Internal = -32603,
    SignIn = -32000,
    NotFound = -32002,
}

impl Code {
    pub fn because(self, reason: impl ToString) -> Fault {
        Fault { code: self as i32, message: reason.to_string(), data: Value::Null }
    }
}

impl From<CommandError> for Fault {
    fn from(error: CommandError) -> Self {
        Code::Internal.because(error)
    }
}

pub fn params<T: DeserializeOwned>(params: Value) -> Result<T, Fault> {
    T::deserialize(if params.is_null() { json!({}) } else { params }).map_err(|error| Code::Params.because(error))
}

fn id_of(message: &Value) -> Value {
    message.get("id").filter(|id| id.is_string() || id.is_number()).cloned().unwrap_or_default()
}

/// A request, or with no id a notification.
#[derive(Deserialize)]
pub struct Call {
    pub id: Option<Value>,
    pub method: String,
    #[serde(default)]
    pub params: Value,
}

pub struct Peer {
    output: mpsc::Sender<Value>,
    last_id: Cell<u64>,
    asked: RefCell<HashMap<u64, oneshot::Sender<Value>>>,
}

impl Peer {
    pub fn new(output: mpsc::Sender<Value>) -> Self {
        Self { output, last_id: Cell::default(), asked: RefCell::default() }
    }

    /// Deals with a message, unless it is a call.
    pub async fn receive(&self, message: Result<Value, BadLine>) -> Option<Call> {
        let (id, fault) = match message {
            // With no method, it may be an answer, whose id is not one of the editor's.
            Err(BadLine { fault, head }) => {
                (if head["method"].is_string() { id_of(&head) } else { Value::Null }, Code::Parse.because(fault))
            }
            Ok(Value::Object(mut message)) if message.contains_key("result") || message.contains_key("error") => {
                let asker = self.asked.borrow_mut().remove(&message.get("id")?.as_u64()?)?;
                let _ = asker.send(message.remove("result").filter(|_| !message.contains_key("error"))?);
                return None;
            }
            Ok(message) => {
                let id = id_of(&message);
                let is_sound = message["jsonrpc"] == "2.0" && message["id"] == id;
                match serde_json::from_value(message) {
                    Ok(call) if is_sound => return Some(call),
                    _ => (id, Code::Request.because("this is not a JSON-RPC 2.0 request")),
                }
            }
        };
        self.reply(id, Err(fault)).await;
        None
    }

    pub async fn reply(&self, id: Value, answer: Result<Value, Fault>) {
        let (key, value) = answer.map_or_else(|fault| ("error", json!(fault)), |result| ("result", result));
        self.send(json!({"jsonrpc": "2.0", "id": id}), key, value).await;
    }

    pub async fn notify(&self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method}), "params", params).await;
    }

    /// `None` if the editor answers with an error, or the request is `withdrawn` first.
    pub async fn request(&self, method: &str, params: Value, withdrawn: &CancellationToken) -> Option<Value> {
        let (id, (sender, answer)) = (self.last_id.get() + 1, oneshot::channel());
        self.last_id.set(id);
        self.asked.borrow_mut().insert(id, sender);
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method}), "params", params).await;
        let answer = withdrawn.run_until_cancelled(answer).await;
        let is_unanswered = self.asked.borrow_mut().remove(&id).is_some();
        if is_unanswered {
            self.notify("$/cancel_request", json!({"requestId": id})).await;
        }
        answer?.ok()
    }

    /// Waits for a slow reader. One that is gone ends the whole process.
    async fn send(&self, mut message: Value, key: &str, value: Value) {
        message[key] = value;
        let _ = self.output.send(message).await;
    }
}
