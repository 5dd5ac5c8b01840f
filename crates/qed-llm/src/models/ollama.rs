//! Ollama's own API, which alone tells what its models can do and how much context they get.

use std::time::Duration;

use futures_util::future::join_all;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::probe::{Probe, QUICK, Served};

/// As long as Ollama itself waits for a model to load.
const LOAD_TIMEOUT: Duration = Duration::from_secs(300);
/// What Ollama gives a model on a machine with less than 24 GiB of video memory.
const DEFAULT_WINDOW: u64 = 4096;
/// Below this, reading a few files fills the window.
const SMALL_WINDOW: u64 = 16_384;

#[derive(Default, Deserialize)]
struct Models {
    models: Vec<Card>,
}

#[derive(Deserialize)]
struct Card {
    name: String,
    /// Set for a model that runs in Ollama's cloud.
    remote_host: Option<String>,
    context_length: Option<u64>,
}

#[derive(Deserialize)]
struct Details {
    capabilities: Vec<String>,
}

/// Leaves out cloud models: finding a local server must not send the user's code elsewhere.
pub(super) async fn list(probe: &Probe) -> Option<Vec<Served>> {
    let installed: Models = probe.get(probe.native("/api/tags")).await?;
    let running = &running(probe).await;
    let local = installed.models.into_iter().filter(|card| card.remote_host.is_none());
    let served = join_all(local.map(|card| async move {
        let details: Option<Details> = probe.post(probe.native("/api/show"), json!({"model": card.name}), QUICK).await;
        let can = |what| details.as_ref().map(|details| details.capabilities.iter().any(|listed| listed == what));
        let loaded = running.iter().find(|running| running.name == card.name);
        (can("completion") != Some(false)).then(|| Served {
            context_window: Some(loaded.and_then(|card| card.context_length).unwrap_or(DEFAULT_WINDOW)),
            images: can("vision") == Some(true),
            reasoning: can("thinking") == Some(true),
            lacks_tools: can("tools") == Some(false),
            loaded: loaded.is_some(),
            id: card.name,
        })
    }));
    Some(served.await.into_iter().flatten().collect())
}

async fn running(probe: &Probe) -> Vec<Card> {
    probe.get::<Models>(probe.native("/api/ps")).await.unwrap_or_default().models
}

/// Finds the window that `model` really gets, and warns if it is small.
///
/// Ollama drops what does not fit without an error, and settles the window only as it loads a model. The first request
/// would load it anyway.
pub(super) async fn measure(probe: &Probe, model: &mut Served) -> Option<String> {
    if !model.loaded {
        let request = json!({"model": model.id, "stream": false});
        probe.post::<IgnoredAny>(probe.native("/api/generate"), request, LOAD_TIMEOUT).await;
        let loaded = running(probe).await.into_iter().find(|card| card.name == model.id);
        model.context_window = loaded.and_then(|card| card.context_length).or(model.context_window);
    }
    let window = model.context_window.filter(|&window| window < SMALL_WINDOW)?;
    Some(format!(
        "Ollama gives {} a context window of only {window} tokens; for more, start it with \
         `OLLAMA_CONTEXT_LENGTH=64000 ollama serve`",
        model.id
    ))
}
