//! A model that plays a script, served on loopback in the Chat Completions format.

use std::collections::VecDeque;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::evidence::Used;

pub const MODEL: &str = "scripted/model";
/// Each reply is billed for this many tokens of output, and its prompt is free.
const REPLY_TOKENS: u64 = 1000;
const REPLY_DOLLARS: f64 = 0.01;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Step {
    Say(String),
    Bash(String),
    Call {
        name: String,
        arguments: Value,
    },
    /// The server fails with this status.
    Error(u16),
}

/// It serves until it is dropped.
pub struct Scripted {
    port: u16,
    play: Arc<Mutex<Play>>,
    _server: JoinSet<()>,
}

#[derive(Default)]
struct Play {
    steps: VecDeque<Step>,
    replies: u64,
    received: Vec<String>,
}

impl Scripted {
    /// Past the end of its script, the model says that it is done.
    pub async fn start(steps: Vec<Step>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let play = Arc::new(Mutex::new(Play { steps: steps.into(), ..Play::default() }));
        let (port, mut server) = (listener.local_addr()?.port(), JoinSet::new());
        server.spawn(serve(listener, play.clone()));
        Ok(Self { port, play, _server: server })
    }

    /// A `models.json` that leads here.
    pub fn models(&self) -> Value {
        let cost =
            json!({"input": 0, "output": REPLY_DOLLARS / REPLY_TOKENS as f64 * 1e6, "cacheRead": 0, "cacheWrite": 0});
        json!({"providers": {"scripted": {
            "api": "openai-completions", "baseUrl": format!("http://127.0.0.1:{}/v1", self.port),
            "models": [{"id": "model", "maxTokens": 1024, "cost": cost}],
        }}})
    }

    /// By the server's own count, which a broken budget cannot bend, and each message that it received.
    pub fn end(self) -> (Used, Vec<String>) {
        let Play { replies, received, .. } = std::mem::take(&mut *self.play.lock());
        let spend = qed_llm::Spend { dollars: replies as f64 * REPLY_DOLLARS, ..Default::default() };
        (Used { model: None, turns: replies, tokens: replies * REPLY_TOKENS, spend }, received)
    }
}

async fn serve(listener: TcpListener, play: Arc<Mutex<Play>>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let play = play.clone();
        let service = service_fn(move |request| answer(request, play.clone()));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn answer(request: Request<Incoming>, play: Arc<Mutex<Play>>) -> io::Result<Response<String>> {
    let body = request.into_body().collect().await.map_err(io::Error::other)?.to_bytes();
    let (status, kind, body) = play.lock().reply(&serde_json::from_slice(&body)?);
    Response::builder().status(status).header("content-type", kind).body(body).map_err(io::Error::other)
}

impl Play {
    fn reply(&mut self, request: &Value) -> (u16, &'static str, String) {
        for message in request["messages"].as_array().into_iter().flatten() {
            let content = &message["content"];
            let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
            let text: String = content.as_str().into_iter().chain(parts).collect();
            if !self.received.contains(&text) {
                self.received.push(text);
            }
        }
        let call = |name: &str, arguments: Value| {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call =
                json!({"index": 0, "id": format!("call_{}", self.replies), "type": "function", "function": function});
            (json!({"tool_calls": [call]}), "tool_calls")
        };
        let (delta, finish) = match self.steps.pop_front().unwrap_or(Step::Say("Done.".into())) {
            Step::Say(text) => (json!({"content": text}), "stop"),
            Step::Bash(command) => call("bash", json!({"command": command})),
            Step::Call { name, arguments } => call(&name, arguments),
            Step::Error(status) => {
                return (status, "application/json", json!({"error": {"message": "scripted failure"}}).to_string());
            }
        };
        self.replies += 1;
        let chunk = json!({
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
            "usage": {"prompt_tokens": 1, "completion_tokens": REPLY_TOKENS},
        });
        (200, "text/event-stream", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
    }
}
