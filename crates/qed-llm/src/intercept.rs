//! A say in what is sent to a provider, and a sight of what comes back.

use std::fmt::Debug;

use futures_util::future::BoxFuture;
use reqwest::header::HeaderMap;
use reqwest::{Request, Response};
use serde_json::Value;

use crate::{Failure, JsonObject, http};

pub trait Interceptor: Debug + Send + Sync {
    /// Takes the body and the headers, and gives those to send. A header that is not a string is dropped.
    fn request(&self, body: Value, headers: JsonObject) -> BoxFuture<'_, Result<(Option<Value>, JsonObject), String>>;

    fn response(&self, status: u16, headers: JsonObject) -> BoxFuture<'_, ()>;

    /// The data of one event of the stream.
    fn event(&self, data: &str);
}

pub(crate) async fn request(interceptor: &dyn Interceptor, request: &mut Request) -> Result<(), Failure> {
    let body = request.body().and_then(|body| serde_json::from_slice(body.as_bytes()?).ok()).unwrap_or_default();
    let before = as_object(request.headers());
    let (body, headers) = interceptor.request(body, before.clone()).await.map_err(Failure::fatal)?;
    if let Some(body) = body {
        *request.body_mut() = Some(body.to_string().into());
    }
    for name in before.keys().filter(|name| !headers.get(*name).is_some_and(Value::is_string)) {
        request.headers_mut().remove(name);
    }
    for (name, value) in headers.iter().filter(|(name, value)| before.get(*name) != Some(value)) {
        value.as_str().map_or(Ok(()), |value| http::set_header(request.headers_mut(), name, value, true))?;
    }
    Ok(())
}

pub(crate) async fn response(interceptor: &dyn Interceptor, response: &Response) {
    interceptor.response(response.status().as_u16(), as_object(response.headers())).await;
}

fn as_object(headers: &HeaderMap) -> JsonObject {
    headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into()))).collect()
}
