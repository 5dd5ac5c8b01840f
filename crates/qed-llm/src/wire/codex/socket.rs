//! Codex over a WebSocket, which stays open from one turn to the next.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use reqwest::header::{self, HeaderValue};
use reqwest::{Request, Upgraded, Url};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use ring::rand::{SystemRandom, generate};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Message, Utf8Bytes};

use super::SESSION_HEADER;
use super::memory::{self, Memory};
use crate::draft::Draft;
use crate::wire::read::{Text, parse};
use crate::{Api, AssistantMessage, Failure, Llm, Transport, http, now_ms, rejection, reply, sse};

const UPGRADE_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_IDLE: Duration = Duration::from_secs(5 * 60);
/// The server closes a socket after an hour, even in the middle of a reply.
const MAX_AGE_MS: u64 = 45 * 60 * 1000;
/// How many events of other kinds may come before the reply counts as begun.
const MAX_PREAMBLE: usize = 16;
/// Errors that are about the socket, not the request.
const STALE: [&str; 2] = ["previous_response_not_found", "websocket_connection_limit_reached"];
/// From RFC 6455.
const ACCEPT_SUFFIX: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

/// The socket that waits for the next turn, if any.
#[derive(Default)]
pub(crate) struct Sockets {
    parked: Mutex<Option<Parked>>,
    failed: AtomicBool,
}

/// The server, the session and the credentials that a socket was opened with.
type Address = (Url, HeaderValue, Option<HeaderValue>);

struct Parked {
    address: Address,
    /// Dropping it has the keeper give up the socket.
    hold: oneshot::Sender<()>,
    keeper: JoinHandle<Option<Socket>>,
}

impl fmt::Debug for Sockets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Sockets").field("failed", &self.failed).finish_non_exhaustive()
    }
}

impl Sockets {
    pub fn are_used_by(llm: &Llm) -> bool {
        llm.model().api == Api::OpenaiCodexResponses
            && match llm.options.transport {
                Transport::Sse => false,
                Transport::Websocket => true,
                Transport::Auto => !llm.http.sockets().failed.load(Relaxed),
            }
    }

    /// From now on `auto` means HTTP, since whatever broke one socket would break the next.
    pub fn note_failure(&self) {
        self.failed.store(true, Relaxed);
    }

    /// Answers the server's pings meanwhile, or it would hang up during a long tool call.
    fn park(&self, address: Address, mut socket: Socket) {
        let (hold, wanted) = oneshot::channel();
        let keeper = tokio::spawn(async move {
            tokio::select! {
                biased;
                () = async { while socket.receive().await.is_ok() {} } => None,
                () = sleep(MAX_IDLE) => None,
                _ = wanted => Some(socket),
            }
        });
        *self.parked.lock() = Some(Parked { address, hold, keeper });
    }

    async fn take(&self, address: Option<&Address>) -> Option<Socket> {
        let Parked { hold, keeper, .. } = self.parked.lock().take_if(|parked| Some(&parked.address) == address)?;
        drop(hold);
        keeper.await.ok()?.filter(|socket| now_ms().saturating_sub(socket.opened_ms) < MAX_AGE_MS)
    }
}

/// One request on a socket.
pub(crate) struct Exchange {
    socket: Socket,
    /// What was read to learn that the reply had begun.
    early: VecDeque<Utf8Bytes>,
    /// `None` for a socket that is not to be kept.
    address: Option<Address>,
    body: Vec<u8>,
}

impl Exchange {
    /// Gives `None` if the request is to go by HTTP after all.
    pub async fn begin(llm: &Llm, request: &Request, draft: &mut Draft) -> Result<Option<Self>, Failure> {
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        let header = |name| request.headers().get(name).cloned();
        let address = header(SESSION_HEADER).map(|session| (request.url().clone(), session, header("authorization")));
        if let Some(mut socket) = llm.http.sockets().take(address.as_ref()).await
            && let Ok(early) = socket.ask(body).await
        {
            return Ok(Some(Self { socket, early, address, body: body.to_vec() }));
        }
        let fresh = async {
            let slow = |_| Failure::transient("timed out: the server did not open a WebSocket");
            let mut socket = timeout(UPGRADE_TIMEOUT, Socket::open(llm, request, draft)).await.map_err(slow)??;
            Ok(Self { early: socket.ask(body).await?, socket, address, body: body.to_vec() })
        };
        match fresh.await {
            Err(_) if llm.options.transport == Transport::Auto => {
                llm.http.sockets().note_failure();
                Ok(None)
            }
            begun => begun.map(Some),
        }
    }

    pub async fn next(&mut self) -> Result<Utf8Bytes, Failure> {
        match self.early.pop_front() {
            Some(event) => Ok(event),
            None => self.socket.receive().await,
        }
    }

    /// Keeps the socket for the request that follows `reply`.
    pub fn finish(self, llm: &Llm, reply: &AssistantMessage) {
        if let Some(address) = self.address {
            llm.http
                .sockets()
                .park(address, Socket { memory: Memory::after(self.body, reply, llm.model()), ..self.socket });
        }
    }
}

struct Socket {
    stream: WebSocketStream<Upgraded>,
    opened_ms: u64,
    memory: Option<Memory>,
}

impl Socket {
    /// Upgrades through the usual client, so that proxies and certificates work as for any other request.
    async fn open(llm: &Llm, request: &Request, draft: &mut Draft) -> Result<Self, Failure> {
        let nonce = generate::<[u8; 16]>(&SystemRandom::new()).map_err(broken)?;
        let key = BASE64_STANDARD.encode(nonce.expose());
        let mut headers = request.headers().clone();
        for name in ["content-type", "accept", "openai-beta"] {
            headers.remove(name);
        }
        let client = llm.http.client_for(request.url(), llm.is_on_this_machine(), true)?;
        let upgrade = (client.get(request.url().clone()).headers(headers))
            .header("openai-beta", "responses_websockets=2026-02-06")
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, &key);
        let response = reply::accepted(llm, upgrade.send().await, draft).await?;
        let proof = BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, (key + ACCEPT_SUFFIX).as_bytes()));
        if response.headers().get(header::SEC_WEBSOCKET_ACCEPT).is_none_or(|accept| *accept != proof) {
            return Err(Failure::fatal("the server did not open a WebSocket; set `transport` to `sse` or `auto`"));
        }
        let limit = Some(sse::MAX_EVENT_MIB << 20);
        let config =
            WebSocketConfig::default().read_buffer_size(16 << 10).max_message_size(limit).max_frame_size(limit);
        let upgraded = response.upgrade().await.map_err(|error| broken(http::root_cause(&error)))?;
        let stream = WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(config)).await;
        Ok(Self { stream, opened_ms: now_ms(), memory: None })
    }

    /// Reads on until the server takes or refuses the request. An error means that another connection may do better.
    async fn ask(&mut self, body: &[u8]) -> Result<VecDeque<Utf8Bytes>, Failure> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Head<'a> {
            #[serde(rename = "type", borrow)]
            kind: Text<'a>,
            code: Value,
            error: Value,
        }
        self.stream.send(Message::text(memory::message(body, self.memory.take().as_ref()))).await.map_err(broken)?;
        let (mut early, mut begun) = (VecDeque::new(), false);
        while !begun && early.len() < MAX_PREAMBLE {
            let event = self.receive().await?;
            let head: Head<'_> = parse(&event).unwrap_or_default();
            if STALE.iter().any(|&stale| head.error["code"] == stale || head.code == stale) {
                return Err(Failure::transient(rejection::in_stream(&event).message));
            }
            begun = head.kind.starts_with("response.") || &*head.kind == "error";
            early.push_back(event);
        }
        Ok(early)
    }

    async fn receive(&mut self) -> Result<Utf8Bytes, Failure> {
        loop {
            match self.stream.next().await.unwrap_or(Ok(Message::Close(None))).map_err(broken)? {
                Message::Close(frame) => {
                    let reason = frame.map(|frame| format!(": {frame}")).unwrap_or_default();
                    return Err(Failure::transient(format!(
                        "the connection closed before the reply was finished{reason}"
                    )));
                }
                Message::Ping(_) | Message::Pong(_) => {}
                event => return event.into_text().map_err(rejection::garbled),
            }
        }
    }
}

fn broken(cause: impl fmt::Display) -> Failure {
    Failure::transient(format!("the connection broke: {cause}"))
}
