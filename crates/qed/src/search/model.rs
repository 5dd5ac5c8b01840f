//! The embedding model that the settings name.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use qed_config::Config;
use qed_index::{Embedder, Purpose, Watch};
use qed_llm::Http;

use super::endpoint::Endpoint;
use super::hub::Hub;

pub struct Model {
    pub name: String,
    id: String,
    query_prefix: String,
    passage_prefix: String,
    backend: Backend,
}

enum Backend {
    Local {
        folder: PathBuf,
        /// Where it comes from, unless the folder is the user's.
        hub: Option<Hub>,
        cache: PathBuf,
        loaded: OnceLock<Box<qed_embed::Model>>,
    },
    Endpoint(Endpoint),
}

impl Model {
    /// `None` if embeddings are off. Nothing is loaded yet.
    pub fn chosen(config: &Config) -> Option<Result<Self, String>> {
        let settings = Some(&config.settings.index).filter(|settings| settings.embeddings)?;
        let (name, http) = (settings.model.clone(), Http::new(config.settings.http_proxy.clone()));
        let cache = config.dirs.state.join("models");
        let local = |folder, hub| Backend::Local { folder, hub, cache: cache.clone(), loaded: OnceLock::new() };
        let (id, backend) = match &settings.endpoint {
            Some(url) => match Endpoint::new(url, settings, http) {
                Ok(endpoint) => (format!("{name} at {url}"), Backend::Endpoint(endpoint)),
                Err(problem) => return Some(Err(problem)),
            },
            None if is_hub_id(&name) => {
                (name.clone(), local(cache.join(&name), Some(Hub::new(settings.hub.clone(), http))))
            }
            None => {
                let folder = qed_files::resolve(&config.dirs.agent, &name);
                (format!("{} of {}", folder.display(), last_change(&folder)), local(folder, None))
            }
        };
        let (query_prefix, passage_prefix) = (settings.query_prefix.clone(), settings.passage_prefix.clone());
        Some(Ok(Self { name, id: id + &passage_prefix, query_prefix, passage_prefix, backend }))
    }

    pub fn backend(&self) -> &'static str {
        if matches!(self.backend, Backend::Local { .. }) { "local" } else { "endpoint" }
    }

    /// Says so if the model's files are not all there.
    pub fn absence(&self) -> Option<String> {
        let Backend::Local { folder, hub, .. } = &self.backend else { return None };
        let missing = qed_embed::FILES.into_iter().find(|file| !folder.join(file).is_file())?;
        Some(match hub {
            Some(_) if qed_config::is_offline() => format!("{} is not downloaded, and qed is offline", self.name),
            Some(_) => format!("{} is not downloaded yet", self.name),
            None => format!("the embedding model in {} has no {missing}", folder.display()),
        })
    }

    pub fn awaits_download(&self) -> bool {
        matches!(self.backend, Backend::Local { hub: Some(_), .. }) && self.absence().is_some()
    }

    pub fn can_be_fetched(&self) -> bool {
        !qed_config::is_offline() && self.awaits_download()
    }

    /// Downloads what is missing, if anything.
    pub fn fetch(&self, watch: Watch) -> Result<(), String> {
        match &self.backend {
            Backend::Local { folder, hub: Some(hub), .. } if self.can_be_fetched() => {
                hub.fetch(&self.name, folder, watch)
            }
            _ => Ok(()),
        }
    }
}

impl Embedder for Model {
    fn id(&self) -> &str {
        &self.id
    }

    fn embed(&self, purpose: Purpose, texts: &[String]) -> Result<Vec<Vec<f32>>, String> {
        let prefix = if purpose == Purpose::Query { &self.query_prefix } else { &self.passage_prefix };
        let texts: Vec<_> = texts.iter().map(|text| format!("{prefix}{text}")).collect();
        match &self.backend {
            Backend::Endpoint(endpoint) => endpoint.embed(&self.name, purpose, &texts),
            Backend::Local { folder, cache, loaded, .. } => {
                let model = match loaded.get() {
                    Some(model) => model,
                    None => {
                        let explain =
                            |error: qed_embed::ModelError| self.absence().unwrap_or_else(|| error.to_string());
                        let model = qed_embed::Model::load(folder, cache).map_err(explain)?;
                        loaded.get_or_init(|| model.into())
                    }
                };
                let embed = |texts: &[String]| Vec::from_iter(texts.iter().map(|text| model.embed(text)));
                Ok(qed_files::in_shares(&texts, 1, embed).concat())
            }
        }
    }
}

/// `OWNER/NAME`. Anything else is a folder.
fn is_hub_id(name: &str) -> bool {
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, name)| is_plain(owner) && is_plain(name))
}

fn last_change(folder: &Path) -> u128 {
    let changed = |file| folder.join(file).metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok();
    qed_embed::FILES.into_iter().filter_map(changed).max().unwrap_or_default().as_nanos()
}
