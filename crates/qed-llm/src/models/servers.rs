//! The servers that people run themselves: where each listens, and how it lists its models.

use reqwest::Url;
use serde::Deserialize;

use super::ollama;
use super::probe::{Probe, Served};
use super::value::Environment;
use crate::Llm;
use crate::relay::Slots;

pub(super) struct Server {
    pub id: &'static str,
    kind: Kind,
    /// On loopback. The first is also that of an address that names neither scheme nor port.
    ports: &'static [u16],
    address_variable: Option<&'static str>,
    pub key_variable: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Ollama,
    LmStudio,
    LlamaCpp,
    Vllm,
}

pub(super) const SERVERS: &[Server] = &[
    Server {
        id: "ollama",
        kind: Kind::Ollama,
        ports: &[11434],
        address_variable: Some("OLLAMA_HOST"),
        key_variable: None,
    },
    Server {
        id: "lmstudio",
        kind: Kind::LmStudio,
        ports: &[1234],
        address_variable: None,
        key_variable: Some("LM_API_TOKEN"),
    },
    Server {
        id: "llama.cpp",
        kind: Kind::LlamaCpp,
        ports: &[8080, 9931],
        address_variable: Some("LLAMA_BASE_URL"),
        key_variable: Some("LLAMA_API_KEY"),
    },
    Server { id: "vllm", kind: Kind::Vllm, ports: &[8000], address_variable: None, key_variable: Some("VLLM_API_KEY") },
];

const LIST_VARIABLE: &str = "QED_LOCAL_SERVERS";

/// Warns of the entries of `QED_LOCAL_SERVERS` that will be passed over.
pub(super) fn check_list(warnings: &mut Vec<String>) {
    let list = std::env::var(LIST_VARIABLE).unwrap_or_default();
    let is_sound = |entry: &str| SERVERS.iter().any(|server| server.address_in(entry).is_some());
    if list.split(',').any(|entry| !entry.trim().is_empty() && !is_sound(entry)) {
        let ids = Vec::from_iter(SERVERS.iter().map(|server| server.id)).join(", ");
        warnings.push(format!("{LIST_VARIABLE}: each entry must be PROVIDER=URL, with PROVIDER one of {ids}"));
    }
}

impl Server {
    fn address_in<'a>(&self, entry: &'a str) -> Option<&'a str> {
        entry.split_once('=').filter(|(id, _)| id.trim().eq_ignore_ascii_case(self.id)).map(|(_, address)| address)
    }

    pub fn addresses(&self, environment: Environment<'_>) -> Vec<String> {
        if let Ok(list) = std::env::var(LIST_VARIABLE) {
            return list.split(',').filter_map(|entry| self.address_in(entry)).map(|url| self.base_url(url)).collect();
        }
        match self.address_variable.and_then(|name| environment.get(name)) {
            Some(address) => vec![self.base_url(&address)],
            None => self.ports.iter().map(|port| self.base_url(&format!(":{port}"))).collect(),
        }
    }

    /// Completes an address that may lack its scheme, host, port or `/v1`.
    pub fn base_url(&self, address: &str) -> String {
        let address = address.trim().trim_end_matches('/');
        let url = if address.contains("://") {
            address.to_owned()
        } else {
            let (authority, path) = address.split_at(address.find('/').unwrap_or(address.len()));
            match authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()) {
                Some(("", port)) => format!("http://127.0.0.1:{port}{path}"),
                Some(_) => format!("http://{address}"),
                None => format!("http://{authority}:{}{path}", self.ports[0]),
            }
        };
        if Url::parse(&url).is_ok_and(|url| url.path() == "/") { url + "/v1" } else { url }
    }

    /// Learns what a listing could not tell of the chosen model, and returns any warning about it.
    pub async fn prepare(&self, probe: &Probe, model: &mut Served) -> Option<String> {
        if self.kind == Kind::Ollama { ollama::measure(probe, model).await } else { None }
    }
}

impl Llm {
    /// How many requests the server says that it takes at once. Only llama.cpp and qed's own proxy do, under whatever
    /// provider's name.
    pub async fn stated_slots(&self) -> Option<Slots> {
        let model = self.model();
        if SERVERS.iter().any(|server| server.id == model.provider && server.kind != Kind::LlamaCpp) {
            return None;
        }
        let probe = Probe::new(&self.http, &model.base_url, self.is_on_this_machine(), &self.credentials).ok()?;
        probe.get(probe.native("/props")).await
    }
}

/// The chat models of `server`, or without one, of any OpenAI-compatible server.
pub(super) async fn list(server: Option<&Server>, probe: &Probe) -> Option<Vec<Served>> {
    match server.map(|server| server.kind) {
        Some(Kind::Ollama) => ollama::list(probe).await,
        Some(Kind::LmStudio) => lm_studio(probe).await,
        Some(Kind::LlamaCpp) => llama_cpp(probe).await,
        Some(Kind::Vllm) => openai(probe, Some("vllm")).await,
        None => openai(probe, None).await,
    }
}

/// Many programs listen on 8000 and 8080, paid gateways among them, so a local server must name itself as `owner`.
async fn openai(probe: &Probe, owner: Option<&str>) -> Option<Vec<Served>> {
    #[derive(Deserialize)]
    struct Answer {
        data: Vec<Card>,
    }
    #[derive(Deserialize)]
    struct Card {
        id: String,
        owned_by: Option<String>,
        /// vLLM's.
        max_model_len: Option<u64>,
        /// llama.cpp's, for a model that is loaded.
        meta: Option<Context>,
    }

    let answer: Answer = probe.get(format!("{}/models", probe.base_url)).await?;
    // This API does not say what a model is for, so only its name can.
    let is_for_chat = |id: &str| !["embed", "rerank"].iter().any(|word| super::matching::contains(id, word));
    let cards = answer.data.into_iter().filter(|card| owner.is_none() || card.owned_by.as_deref() == owner);
    let served = cards.filter(|card| is_for_chat(&card.id)).map(|card| Served {
        id: card.id,
        loaded: card.meta.is_some(),
        context_window: card.max_model_len.or(card.meta.and_then(|meta| meta.n_ctx)),
        ..Served::default()
    });
    Some(served.collect())
}

#[derive(Default, Deserialize)]
struct Context {
    n_ctx: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Vision {
    vision: bool,
}

async fn llama_cpp(probe: &Probe) -> Option<Vec<Served>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Properties {
        default_generation_settings: Context,
        modalities: Vision,
        chat_template_caps: serde_json::Value,
    }

    let mut models = openai(probe, Some("llamacpp")).await?;
    if let [model] = models.as_mut_slice() {
        let properties: Properties = probe.get(probe.native("/props")).await.unwrap_or_default();
        model.context_window = model.context_window.or(properties.default_generation_settings.n_ctx);
        model.images = properties.modalities.vision;
        model.lacks_tools = properties.chat_template_caps["supports_tools"] == false;
    }
    Some(models)
}

async fn lm_studio(probe: &Probe) -> Option<Vec<Served>> {
    #[derive(Deserialize)]
    struct Answer {
        models: Vec<Card>,
    }
    #[derive(Deserialize)]
    struct Card {
        key: String,
        max_context_length: Option<u64>,
        loaded_instances: Vec<Instance>,
        /// An embedding model has none.
        capabilities: Option<Capabilities>,
    }
    #[derive(Deserialize)]
    struct Instance {
        config: Loaded,
    }
    #[derive(Deserialize)]
    struct Loaded {
        context_length: u64,
    }
    #[derive(Deserialize)]
    struct Capabilities {
        vision: bool,
        trained_for_tool_use: bool,
    }

    let answer: Answer = probe.get(probe.native("/api/v1/models")).await?;
    let served = answer.models.into_iter().filter_map(|card| {
        let (capabilities, instance) = (card.capabilities?, card.loaded_instances.first());
        Some(Served {
            id: card.key,
            context_window: instance.map(|instance| instance.config.context_length).or(card.max_context_length),
            images: capabilities.vision,
            lacks_tools: !capabilities.trained_for_tool_use,
            loaded: instance.is_some(),
            reasoning: false,
        })
    });
    Some(served.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_completed() {
        for (address, base_url) in [
            ("0.0.0.0", "http://0.0.0.0:11434/v1"),
            (":9", "http://127.0.0.1:9/v1"),
            ("box:9/", "http://box:9/v1"),
            ("[::1]", "http://[::1]:11434/v1"),
            ("[::1]:9/v1", "http://[::1]:9/v1"),
            (" https://box\n", "https://box/v1"),
            ("https://box/ai/v1/", "https://box/ai/v1"),
        ] {
            assert_eq!(SERVERS[0].base_url(address), base_url);
        }
    }
}
