//! One question to an authorisation server, and the use of the token in its answer.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Method, Request, RequestBuilder, Url};
use serde_json::Value;

use crate::http::{body_up_to, host_and_port, is_loopback, set_header};
use crate::{Failure, Http};

/// Half of the time for which pi waits for the lock that a renewal holds.
const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const MAX_REASON_BYTES: usize = 300;

pub struct Refusal {
    /// OAuth's word for it, such as `slow_down`. Empty if the server gave none.
    pub code: String,
    pub failure: Failure,
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self { code: String::new(), failure }
    }
}

pub(crate) struct Exchange {
    pub headers: HeaderMap,
    status: u16,
    host: String,
    body: Value,
}

impl Exchange {
    pub fn request(http: &Http, method: Method, url: Url) -> Result<RequestBuilder, Failure> {
        if url.scheme() != "https" && !is_loopback(&url) {
            return Err(Failure::fatal(format!("tokens go to {} only over https", host_and_port(&url))));
        }
        Ok(http.client(&url)?.request(method, url).header("accept", "application/json").timeout(TIMEOUT))
    }

    pub fn json(http: &Http, url: Url, body: &Value) -> Result<RequestBuilder, Failure> {
        Ok(Self::request(http, Method::POST, url)?.header("content-type", "application/json").body(body.to_string()))
    }

    pub fn form(http: &Http, url: Url, fields: &[(&str, &str)]) -> Result<RequestBuilder, Failure> {
        let mut encoded = url.clone();
        encoded.query_pairs_mut().clear().extend_pairs(fields);
        let body = encoded.query().unwrap_or_default().to_owned();
        Ok(Self::request(http, Method::POST, url)?
            .header("content-type", "application/x-www-form-urlencoded")
            .body(body))
    }

    pub async fn send(http: &Http, request: RequestBuilder) -> Result<Self, Failure> {
        let unanswered = |error| http.failure(&error, false);
        let mut response = request.send().await.map_err(unanswered)?;
        let bytes = body_up_to(&mut response, MAX_ANSWER_BYTES).await.map_err(unanswered)?;
        Ok(Self {
            headers: std::mem::take(response.headers_mut()),
            status: response.status().as_u16(),
            host: host_and_port(response.url()),
            body: serde_json::from_slice(&bytes).unwrap_or_default(),
        })
    }

    /// `sent` is what a refusal must not repeat.
    pub fn answer(self, sent: &[&str]) -> Result<Value, Refusal> {
        let Self { status, host, body, .. } = self;
        // GitHub refuses with a status of 200.
        if (200..300).contains(&status) && body.is_object() && body["error"].is_null() {
            return Ok(body);
        }
        let code = body["error"].as_str().unwrap_or_default().to_owned();
        let reasons = [&body["error_description"], &body["error"]["message"], &body["message"], &body["error"]];
        let unreadable = if body.is_object() { "no reason given" } else { "the answer is not JSON" };
        let mut reason = reasons.into_iter().find_map(Value::as_str).unwrap_or(unreadable).to_owned();
        for secret in sent.iter().filter(|secret| !secret.is_empty()) {
            reason = reason.replace(secret, "<hidden>");
        }
        reason.truncate(reason.floor_char_boundary(MAX_REASON_BYTES));
        let message = format!("{host} answered {status}: {reason}");
        let passes = matches!(status, 408 | 429 | 500..);
        Err(Refusal { code, failure: if passes { Failure::transient(message) } else { Failure::fatal(message) } })
    }
}

/// A field of an answer that is to go in a header.
pub(crate) fn token<'a>(answer: &'a Value, field: &str) -> Result<&'a str, Failure> {
    (answer[field].as_str().filter(|token| !token.is_empty() && !token.contains(char::is_control)))
        .ok_or_else(|| Failure::fatal(format!("the server's answer has no usable `{field}`")))
}

/// When the token in an answer expires, in Unix milliseconds. Some servers quote the number, and some give none.
pub(crate) fn expiry(answer: &Value) -> i64 {
    let lifetime = &answer["expires_in"];
    let seconds = lifetime.as_f64().or_else(|| lifetime.as_str()?.parse().ok()).unwrap_or(3600.0);
    now().saturating_add((seconds * 1000.0) as i64)
}

pub(crate) fn now() -> i64 {
    crate::now_ms() as i64
}

pub(crate) fn put_bearer(request: &mut Request, token: &str) -> Result<(), Failure> {
    put(request, "authorization", &format!("Bearer {token}"))
}

pub(crate) fn put(request: &mut Request, name: &str, secret: &str) -> Result<(), Failure> {
    set_header(request.headers_mut(), name, secret, true)
}
