//! Questions to a server about its models.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Credentials, Model};
use crate::{Http, Thinking, http};

/// A closed port refuses at once, so this is only spent on a server that hangs.
pub(super) const QUICK: Duration = Duration::from_secs(2);
/// Many times the size of models.dev.
const MAX_ANSWER_MIB: usize = 64;

pub(super) struct Probe {
    http: Http,
    client: Client,
    local: bool,
    /// Of the server's OpenAI-compatible API.
    pub base_url: String,
    credentials: Credentials,
}

impl Probe {
    pub fn new(http: &Http, base_url: &str, local: bool, credentials: &Credentials) -> Result<Self, String> {
        let base_url = base_url.trim().trim_end_matches('/').to_owned();
        let client = if local { http.direct_client(&base_url) } else { http.client(&base_url) };
        let client = client.map_err(|failure| failure.message)?;
        Ok(Self { http: http.clone(), client, local, base_url, credentials: credentials.clone() })
    }

    /// The URL of `path` in the server's own API, which lies beside `/v1`.
    pub fn native(&self, path: &str) -> String {
        format!("{}{path}", self.base_url.trim_end_matches("/v1"))
    }

    pub async fn get<T: DeserializeOwned>(&self, url: String) -> Option<T> {
        self.send(self.client.get(url).timeout(QUICK)).await.ok()
    }

    pub async fn post<T: DeserializeOwned>(&self, url: String, body: Value, timeout: Duration) -> Option<T> {
        self.send(self.posting(url, &body).timeout(timeout)).await.ok()
    }

    /// Like [`post`](Self::post), but waits as long as its caller does, and says what went wrong.
    pub async fn order(&self, url: String, body: Value) -> Result<(), String> {
        self.send::<Value>(self.posting(url, &body)).await.map(drop)
    }

    fn posting(&self, url: String, body: &Value) -> RequestBuilder {
        self.client.post(url).header(CONTENT_TYPE, "application/json").body(body.to_string())
    }

    /// Like [`get`](Self::get), but waits as long as its caller does, and says what went wrong.
    pub async fn fetch(&self, url: Url) -> Result<Value, String> {
        self.send(self.client.get(url)).await
    }

    async fn send<T: DeserializeOwned>(&self, mut request: RequestBuilder) -> Result<T, String> {
        let Credentials { key, headers, authority, .. } = &self.credentials;
        if let Some(key) = key {
            request = request.bearer_auth(key);
        }
        let mut replacements = HeaderMap::new();
        for (name, value) in headers {
            http::set_header(&mut replacements, name, value, true).map_err(|failure| failure.message)?;
        }
        let unreached = |error| self.http.failure(&error, self.local).message;
        let mut request = request.headers(replacements).build().map_err(unreached)?;
        if let Some(authority) = authority {
            authority.authorize(&mut request, &self.http).await.map_err(|failure| failure.message)?;
        }
        let body = body(self.client.execute(request).await.map_err(unreached)?).await?;
        serde_json::from_slice(&body).map_err(|error| format!("the answer is no list of models: {error}"))
    }
}

/// The whole body of a success. That of a refusal is not shown, since it may repeat the key.
pub(super) async fn body(mut response: Response) -> Result<Vec<u8>, String> {
    let host = http::host_and_port(response.url());
    if !response.status().is_success() {
        return Err(format!("{host} answered {}", response.status()));
    }
    let broken = |error| format!("the answer from {host} broke off: {}", http::root_cause(&error));
    let body = http::body_up_to(&mut response, MAX_ANSWER_MIB << 20).await.map_err(broken)?;
    if body.len() > MAX_ANSWER_MIB << 20 {
        return Err(format!("the answer from {host} is larger than {MAX_ANSWER_MIB} MiB"));
    }
    Ok(body)
}

/// A chat model as its server describes it.
#[derive(Default)]
pub(super) struct Served {
    pub id: String,
    pub context_window: Option<u64>,
    pub images: bool,
    pub reasoning: bool,
    pub lacks_tools: bool,
    pub loaded: bool,
}

impl Served {
    /// Ollama adds the tag `latest` to a name that has none.
    pub fn is(&self, id: &str) -> bool {
        self.id == id || self.id.strip_suffix(":latest") == Some(id)
    }

    pub fn describe(&self, model: &mut Model) {
        model.text_tools = self.lacks_tools;
        model.context_window = self.context_window.filter(|&tokens| tokens > 0).unwrap_or(model.context_window);
        model.images = self.images;
        model.reasoning = self.reasoning;
        if self.reasoning {
            // Without an effort the model thinks as it pleases, and Ollama knows none below "low".
            model.thinking_map = [(Thinking::Off, Some("none".to_owned())), (Thinking::Minimal, None)].into();
        }
    }
}
