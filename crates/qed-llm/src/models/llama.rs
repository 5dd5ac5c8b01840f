//! llama.cpp's router, which has several models and loads, unloads and downloads them on request.

use serde_json::{Value, json};

use super::Registry;
use super::probe::Probe;
use crate::Http;

pub struct LlamaRouter {
    probe: Probe,
    /// Each one's id and state, as they were when it was found.
    pub models: Vec<(String, String)>,
}

impl Registry {
    pub async fn llama_router(&self, http: &Http) -> Result<LlamaRouter, String> {
        let provider = self.provider("llama.cpp").ok_or("there is no provider `llama.cpp`")?;
        let credentials = provider.credentials("", None).await.unwrap_or_default();
        for address in provider.addresses() {
            let probe = Probe::new(http, &address, true, &credentials)?;
            let answer: Value = probe.get(probe.native("/models")).await.unwrap_or_default();
            let model = |card: &Value| {
                let state =
                    if card["status"]["failed"] == true { "failed" } else { card["status"]["value"].as_str()? };
                Some((card["id"].as_str()?.to_owned(), state.to_owned()))
            };
            if let Some(models) = answer["data"].as_array().and_then(|cards| cards.iter().map(model).collect()) {
                return Ok(LlamaRouter { probe, models });
            }
        }
        Err("no llama.cpp router answers; start `llama-server` without a model, or set LLAMA_BASE_URL".into())
    }
}

impl LlamaRouter {
    /// `path` is `/models` to download, or `/models/load` or `/models/unload`. The server goes on with it by itself.
    pub async fn order(&self, path: &str, model: &str) -> Result<(), String> {
        self.probe.order(self.probe.native(path), json!({"model": model})).await
    }
}
