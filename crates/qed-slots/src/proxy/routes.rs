//! Which requests are let through, and the answers that the proxy gives itself.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::header::HeaderValue;
use hyper::{HeaderMap, Method, Request, Response, Uri};
use qed_llm::relay::{self, Head, Slots};
use serde_json::{Map, Value, json};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::exchange::{Body, Exchange};
use super::{MAX_REQUESTS, Proxy};
use crate::{Line, Priority, Size};

/// A token buys replies. It does not let a worker pull or delete a model, or read what is in another's slot.
const ROUTES: &[(Method, &str, Route)] = &[
    (Method::POST, "/v1/chat/completions", Route::InSlot),
    (Method::POST, "/v1/completions", Route::InSlot),
    (Method::POST, "/v1/embeddings", Route::InSlot),
    (Method::POST, "/v1/messages", Route::InSlot),
    (Method::POST, "/v1/responses", Route::InSlot),
    (Method::POST, "/v1/messages/count_tokens", Route::AtOnce),
    (Method::GET, "/v1/models", Route::AtOnce),
    (Method::GET, "/props", Route::Properties),
];
const PASSED_ON: [&str; 4] = ["accept", "anthropic-beta", "anthropic-version", "content-type"];
/// Marks what a proxy has sent. One that led back to itself would wait for its own slot.
const RELAYED: &str = "qed-relayed";
const MAX_BODY_MIB: usize = 64;
const UPLOAD: Duration = Duration::from_secs(120);
/// Half of what a worker gives the proxy for the same question.
const QUICK: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
enum Route {
    InSlot,
    AtOnce,
    Properties,
}

/// A status, and the reason for it.
pub(super) struct Refusal(pub u16, pub String);

impl Refusal {
    /// In a shape that the clients of each format understand.
    pub fn parts(&self) -> (Head, Bytes) {
        json_parts(self.0, &json!({"type": "error", "error": {"type": "proxy_error", "message": self.1}}))
    }
}

impl Proxy {
    pub(super) async fn answer(
        self: &Arc<Self>,
        request: Request<Incoming>,
        peer: IpAddr,
        room: &Arc<Semaphore>,
    ) -> hyper::http::Result<Response<Body>> {
        let (head, body) = match self.admit(request, peer, room).await {
            Ok(Some(exchange)) => return exchange.begin().await,
            Ok(None) => json_parts(200, &self.properties().await),
            Err(refusal) => {
                (self.log)(&format!("{peer}  {}  {}", refusal.0, refusal.1));
                refusal.parts()
            }
        };
        head.before(Full::new(body).map_err(|never| match never {}).boxed_unsync())
    }

    /// `None` for a question about the proxy itself.
    async fn admit(
        self: &Arc<Self>,
        request: Request<Incoming>,
        peer: IpAddr,
        room: &Arc<Semaphore>,
    ) -> Result<Option<Exchange>, Refusal> {
        let (asked, body) = request.into_parts();
        if !self.token.is_in(&asked.headers) {
            return Err(Refusal(401, "the key is not the token of this `qed inference serve`".into()));
        }
        if asked.headers.contains_key(RELAYED) {
            return Err(Refusal(400, "one `qed inference serve` cannot stand before another".into()));
        }
        let route = ROUTES.iter().find(|(method, path, _)| *method == asked.method && *path == asked.uri.path());
        let &(_, path, route) = route.ok_or_else(|| Refusal(404, "the proxy passes on no such request".into()))?;
        if route == Route::Properties {
            return Ok(None);
        }
        let named = |value: &HeaderValue| value.to_str().ok().and_then(Priority::named);
        let unknown = || Refusal(400, format!("{} is `interactive` or `background`", relay::PRIORITY));
        let priority = asked.headers.get(relay::PRIORITY).map(|value| named(value).ok_or_else(unknown)).transpose()?;
        let full = |_| Refusal(503, format!("the proxy already holds {MAX_REQUESTS} requests"));
        let permit = room.clone().try_acquire_owned().map_err(full)?;

        let body = read(body).await?;
        let mut headers = relayed();
        for name in PASSED_ON {
            asked.headers.get_all(name).iter().for_each(|value| _ = headers.append(name, value.clone()));
        }
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (asked.method, asked.uri, headers);
        let (proxy, needs_slot) = (self.clone(), route == Route::InSlot);
        Ok(Some(Exchange { proxy, request, peer, path, needs_slot, priority, _permit: permit }))
    }

    /// llama.cpp's, if the server is that, and in any case the slots.
    async fn properties(&self) -> Value {
        let own = async {
            let target = Uri::from_static("/props");
            let response = self.upstream.pass_on(Method::GET, &target, relayed(), Bytes::new()).await.ok()?;
            serde_json::from_slice::<Map<_, _>>(&response.error_for_status().ok()?.bytes().await.ok()?).ok()
        };
        let mut properties = timeout(QUICK, own).await.ok().flatten().unwrap_or_default();
        let size = Size::given(serde_json::from_value(properties.clone().into()).ok(), &self.upstream, self.setting);
        let slots = Slots {
            total_slots: NonZeroU32::new(size.slots).unwrap_or(NonZeroU32::MIN),
            qed_load: Some(Line::new(&self.state_dir, &self.upstream.server()).load().unwrap_or_default()),
        };
        properties.extend(json!(slots).as_object().cloned().unwrap_or_default());
        properties.into()
    }
}

/// All of it before any wait, so that a slow sender holds no slot.
async fn read(body: Incoming) -> Result<Bytes, Refusal> {
    let too_large = || Refusal(413, format!("the request is larger than {MAX_BODY_MIB} MiB"));
    if hyper::body::Body::size_hint(&body).lower() > (MAX_BODY_MIB << 20) as u64 {
        return Err(too_large());
    }
    match timeout(UPLOAD, Limited::new(body, MAX_BODY_MIB << 20).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        _ => Err(Refusal(408, "the request did not arrive whole".into())),
    }
}

fn relayed() -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(RELAYED, HeaderValue::from_static("1"));
    headers
}

fn json_parts(status: u16, body: &Value) -> (Head, Bytes) {
    (Head { status, headers: vec![("content-type".into(), "application/json".into())] }, body.to_string().into())
}
