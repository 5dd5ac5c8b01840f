//! What `qed inference serve` and its workers say to each other, besides a model's own format.
//!
//! A request with a [`PRIORITY`] that has to wait is answered at once, with [`QUEUED`] and a body that wraps the real
//! response: a [`WAITING`] now and then, [`BEGUN`] when its turn comes, a line that is the [`Head`], and the real body.

use std::num::NonZeroU32;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::{BodyStream, StreamBody};
use reqwest::header::HeaderMap;
use reqwest::{Body, Method, Response};
use serde::{Deserialize, Serialize};

use crate::reply::unless_idle;
use crate::{Api, Failure, Llm, http, rejection};

pub const PRIORITY: &str = "qed-priority";
pub const QUEUED: &str = "qed-queued";
pub const WAITING: &[u8] = b"\n";
pub const BEGUN: &[u8] = b" ";
/// The time between two [`WAITING`]s.
pub const HEARTBEAT: Duration = Duration::from_secs(5);

/// A part of the answer at `/props`.
#[derive(Deserialize, Serialize)]
pub struct Slots {
    pub total_slots: NonZeroU32,
    /// Only the proxy says this.
    pub qed_load: Option<Load>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Load {
    pub running: usize,
    pub waiting: usize,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct Head {
    pub status: u16,
    pub headers: Vec<(String, String)>,
}

impl Head {
    pub fn before<B>(&self, body: B) -> ::http::Result<::http::Response<B>> {
        let response = ::http::Response::builder().status(self.status);
        self.headers.iter().fold(response, |response, (name, value)| response.header(name, value)).body(body)
    }
}

impl Llm {
    /// Sends someone else's request to the model's server, under its credentials. `target` is a path that starts at the
    /// server's root, as `/v1/models` and `/props` do.
    pub async fn pass_on(
        &self,
        method: Method,
        target: &::http::Uri,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Failure> {
        let mut url = http::parse_url(&self.model().base_url)?;
        let (base, is_anthropic) = (url.path().trim_end_matches('/'), self.model().api == Api::AnthropicMessages);
        let path = match target.path().strip_prefix("/v1") {
            Some(rest) if !is_anthropic => format!("{base}{rest}"),
            _ => format!("{}{}", base.trim_end_matches("/v1"), target.path()),
        };
        url.set_path(&path);
        let query = Vec::from_iter(url.query().into_iter().chain(target.query())).join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        let request = self.authorized(method, url, headers, is_anthropic.then_some("x-api-key"))?;
        request.body(body).send().await.map_err(|error| self.http.failure(&error, self.is_on_this_machine()))
    }
}

pub(crate) fn is_queued(llm: &Llm, response: &Response) -> bool {
    llm.options.turnstile.is_some() && response.headers().contains_key(QUEUED)
}

/// The response that `queued` wraps. Until its turn has come, `idle_limit` does not apply.
pub(crate) async fn sit_out(llm: &Llm, mut queued: Response, idle_limit: Duration) -> Result<Response, Failure> {
    let (mut wait, mut line) = (Some(llm.wait()), Vec::new());
    if let Some(turnstile) = &llm.options.turnstile {
        turnstile.queued(llm).await;
    }
    let rest = loop {
        let limit = if wait.is_some() { 12 * HEARTBEAT } else { idle_limit };
        let Ok(Some(mut chunk)) = unless_idle(limit, queued.chunk()).await? else {
            return Err(Failure::transient("the connection broke while the request waited for a slot"));
        };
        if wait.is_some() {
            let Some(begun) = memchr::memmem::find(&chunk, BEGUN) else { continue };
            (wait, chunk) = (None, chunk.slice(begun..));
        }
        let end = memchr::memchr(b'\n', &chunk);
        line.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
        match end {
            Some(end) => break chunk.slice(end + 1..),
            None if line.len() > rejection::MAX_BODY => return Err(rejection::garbled("its head has no end")),
            None => {}
        }
    };
    let head: Head = serde_json::from_slice(&line).map_err(rejection::garbled)?;
    let frames = BodyStream::new(Body::from(rest)).chain(BodyStream::new(Body::from(queued)));
    let body = Body::wrap(StreamBody::new(frames));
    Ok(head.before(body).map_err(rejection::garbled)?.into())
}

#[cfg(test)]
mod tests {
    use futures_util::stream;

    use super::*;
    use crate::{Credentials, Http, Model, Options};

    #[tokio::test]
    async fn the_wrapped_response_does_not_depend_on_where_reads_fall() {
        let model = Model::new("test", "m", Api::OpenaiCompletions, "http://127.0.0.1:1/v1");
        let llm = Llm::new(model, Credentials::default(), Http::new(None), Options::default());
        let whole = b"\n\n\n {\"status\":429,\"headers\":[[\"retry-after\",\"3\"]]}\n\n slow down\n";
        for size in 1..=whole.len() {
            let reads = stream::iter(whole.chunks(size)).flat_map(|read| BodyStream::new(Body::from(read)));
            let queued = ::http::Response::new(Body::wrap(StreamBody::new(reads)));
            let response = sit_out(&llm, queued.into(), Duration::MAX).await.unwrap();
            assert_eq!((response.status().as_u16(), response.headers()["retry-after"].as_bytes()), (429, &b"3"[..]));
            assert_eq!(response.bytes().await.unwrap(), "\n slow down\n");
        }
    }
}
