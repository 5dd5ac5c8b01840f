//! One request, from its place in the line to the last byte of its reply.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use hyper::{Request, Response, StatusCode};
use qed_llm::relay::{self, Head};
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;

use super::Proxy;
use super::routes::Refusal;
use crate::turns::NOTICEABLE;
use crate::{Priority, Turns};

const PASSED_BACK: [&str; 3] = ["content-type", "retry-after", "retry-after-ms"];
/// The server is read ahead of the client, so that one that is slow or suspended does not keep the slot.
const MAX_REPLY_MIB: usize = 256;

pub(super) type Body = UnsyncBoxBody<Bytes, io::Error>;

pub(super) struct Exchange {
    pub proxy: Arc<Proxy>,
    pub request: Request<Bytes>,
    pub peer: IpAddr,
    pub path: &'static str,
    pub needs_slot: bool,
    /// A client that names one also understands a [queued](relay) response.
    pub priority: Option<Priority>,
    pub _permit: OwnedSemaphorePermit,
}

enum Piece {
    Begun,
    Head(Head),
    Data(Bytes),
    Broken,
}

impl Exchange {
    pub async fn begin(self) -> hyper::http::Result<Response<Body>> {
        let ((sender, mut pieces), can_be_told) = (mpsc::unbounded_channel(), self.priority.is_some());
        tokio::spawn(self.run(sender));
        if can_be_told && timeout(NOTICEABLE, pieces.recv()).await.is_err() {
            let headers = [(relay::QUEUED, "1"), ("content-type", "text/event-stream")];
            let headers = headers.map(|(name, value)| (name.into(), value.into())).into();
            return Head { status: 200, headers }.before(body(pieces, true));
        }
        loop {
            match pieces.recv().await {
                Some(Piece::Begun) => {}
                Some(Piece::Head(head)) => return head.before(body(pieces, false)),
                _ => return Response::builder().status(StatusCode::BAD_GATEWAY).body(Body::default()),
            }
        }
    }

    async fn run(self, client: UnboundedSender<Piece>) {
        let (began, mut waited) = (Instant::now(), None);
        let ended = tokio::select! {
            biased;
            () = client.closed() => Ok("the client left".to_owned()),
            ended = self.relay(&client, || waited = Some(began.elapsed())) => ended,
        };
        let outcome = ended.unwrap_or_else(|refusal| {
            let (head, body) = refusal.parts();
            let _ = [Piece::Head(head), Piece::Data(body)].map(|piece| client.send(piece));
            format!("{}  {}", refusal.0, refusal.1)
        });
        let Self { peer, path, priority, .. } = self;
        let (priority, waited) = (priority.unwrap_or_default().name(), waited.unwrap_or(began.elapsed()));
        let times = format!("waited {:.1}s of {:.1}s", waited.as_secs_f64(), began.elapsed().as_secs_f64());
        (self.proxy.log)(&format!("{peer}  {path}  {priority}  {times}  {outcome}"));
    }

    /// Says how it went. To drop it is to leave the line, or to hang up on the server and free the slot.
    async fn relay(&self, client: &UnboundedSender<Piece>, on_turn: impl FnOnce()) -> Result<String, Refusal> {
        let (Proxy { upstream, state_dir, setting, idle_timeout, .. }, request) = (&*self.proxy, &self.request);
        let send = |piece| _ = client.send(piece);
        // Made anew, since the server may have been started again with other slots.
        let turns = Turns::new(state_dir.clone(), *setting, self.priority.unwrap_or_default(), None);
        let slot = if self.needs_slot { turns.slot(upstream).await } else { Ok(None) };
        on_turn();
        send(Piece::Begun);
        let _slot = slot.map_err(|error| Refusal(503, format!("the proxy cannot keep its slots: {error}")))?;

        let limit = idle_timeout.unwrap_or(Duration::MAX);
        let sent = upstream.pass_on(
            request.method().clone(),
            request.uri(),
            request.headers().clone(),
            request.body().clone(),
        );
        let mut response = (timeout(limit, sent).await)
            .map_err(|_| Refusal(504, format!("the model's server sent nothing for {limit:?}")))?
            .map_err(|failure| Refusal(502, format!("the proxy {}", failure.message)))?;
        if response.status() == StatusCode::UNAUTHORIZED {
            // Its own words may repeat the key, and would seem to be about the worker's.
            return Err(Refusal(403, "the model's server refused the key that the proxy has for it".into()));
        }
        let header = |name: &str| Some((name.to_owned(), response.headers().get(name)?.to_str().ok()?.to_owned()));
        let status = response.status().as_u16();
        send(Piece::Head(Head { status, headers: PASSED_BACK.into_iter().filter_map(header).collect() }));
        let mut length = 0;
        while length <= MAX_REPLY_MIB << 20
            && let Ok(Ok(chunk)) = timeout(limit, response.chunk()).await
        {
            let Some(chunk) = chunk else { return Ok(status.to_string()) };
            length += chunk.len();
            // A copy, since a chunk keeps the whole of the buffer that it was read into.
            send(Piece::Data(Bytes::copy_from_slice(&chunk)));
        }
        send(Piece::Broken);
        Ok(format!("{status}  the reply broke off"))
    }
}

fn body(pieces: UnboundedReceiver<Piece>, is_waiting: bool) -> Body {
    let frames = stream::unfold((pieces, is_waiting), |(mut pieces, is_waiting)| async move {
        let next = timeout(if is_waiting { relay::HEARTBEAT } else { Duration::MAX }, pieces.recv()).await;
        let is_waiting = next.is_err();
        let bytes = match next {
            Err(_) => Ok(relay::WAITING.into()),
            Ok(None) => return None,
            Ok(Some(Piece::Begun)) => Ok(relay::BEGUN.into()),
            Ok(Some(Piece::Head(head))) => Ok(format!("{}\n", json!(head)).into()),
            Ok(Some(Piece::Data(bytes))) => Ok(bytes),
            Ok(Some(Piece::Broken)) => Err(io::ErrorKind::UnexpectedEof.into()),
        };
        Some((bytes.map(Frame::data), (pieces, is_waiting)))
    });
    StreamBody::new(frames).boxed_unsync()
}
