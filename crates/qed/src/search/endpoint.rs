//! Embeddings from a server that speaks OpenAI's format.

use std::time::Duration;

use qed_config::IndexSettings;
use qed_index::Purpose;
use qed_llm::{Http, body_up_to, is_loopback};
use serde::Deserialize;
use serde_json::json;
use tokio::runtime::Handle;
use url::Url;

/// A search waits for its query's vector, and has other ways to go on.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const PASSAGES_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 32 << 20;

pub struct Endpoint {
    url: Url,
    key: Option<String>,
    http: Http,
    runtime: Handle,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Endpoint {
    pub fn new(base: &str, settings: &IndexSettings, http: Http) -> Result<Self, String> {
        let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or("index.endpoint is not an http or https address")?;
        url.set_path(&format!("{}/embeddings", url.path().trim_end_matches('/').trim_end_matches("/embeddings")));
        match url.host_str().filter(|_| !is_loopback(&url)) {
            Some(host) if !settings.allow_remote => {
                return Err(format!(
                    "index.endpoint would send your code to {host}; set index.allowRemote to allow that"
                ));
            }
            Some(host) if qed_config::is_offline() => return Err(format!("qed is offline, so {host} is not asked")),
            _ => {}
        }
        let read =
            |name: &String| std::env::var(name).map_err(|_| format!("index.apiKeyEnv names {name}, which is not set"));
        Ok(Self { url, key: settings.api_key_env.as_ref().map(read).transpose()?, http, runtime: Handle::current() })
    }

    pub fn embed(&self, model: &str, purpose: Purpose, texts: &[String]) -> Result<Vec<Vec<f32>>, String> {
        let is_direct = is_loopback(&self.url);
        let client = if is_direct { self.http.direct_client(&self.url) } else { self.http.client(&self.url) };
        let request = (client.map_err(|failure| failure.message)?.post(self.url.clone()))
            .header("content-type", "application/json")
            .timeout(if purpose == Purpose::Query { QUERY_TIMEOUT } else { PASSAGES_TIMEOUT })
            .body(json!({"model": model, "input": texts}).to_string());
        let request = self.key.iter().fold(request, |request, key| request.bearer_auth(key));
        let (status, body) = self.runtime.block_on(async {
            let unreached = |error| self.http.failure(&error, is_direct).message;
            let mut response = request.send().await.map_err(unreached)?;
            let body = body_up_to(&mut response, MAX_REPLY_BYTES).await.map_err(unreached)?;
            Ok::<_, String>((response.status(), body))
        })?;
        let Some(Reply { mut data }) = serde_json::from_slice(&body).ok().filter(|_| status.is_success()) else {
            let text = String::from_utf8_lossy(&body);
            let text = self
                .key
                .iter()
                .filter(|key| !key.is_empty())
                .fold(text.into_owned(), |text, key| text.replace(key, "…"));
            let said = &text[..text.floor_char_boundary(200)];
            return Err(format!("the embeddings endpoint answered {status} and no vectors: {}", said.trim()));
        };
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}
