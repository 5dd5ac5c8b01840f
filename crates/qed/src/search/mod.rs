//! Search of the workspace: `qed search`, `qed index`, `qed retrieval` and the tool `workspace_search`.

mod background;
mod bar;
mod endpoint;
mod hub;
mod model;
mod query;
mod tool;
mod upkeep;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use qed_agent::CommandError;
use qed_config::Config;
use qed_exec::Sandbox;
use qed_git::Repository;
use qed_index::{Answer, Embedder, Hit, Index, Query, Watch};
use qed_secrets::Secrets;
use serde::Serialize;

use self::background::Launcher;
use self::model::Model;
pub use self::query::{RETRIEVAL, SEARCH};
pub use self::tool::WorkspaceSearch;
pub use self::upkeep::INDEX;
use crate::families::Call;
use crate::setup::Safety;

const MAX_HITS: usize = 1_000;

/// A workspace's index, and the model that goes with it. Its methods block.
pub struct Searcher {
    index: Index,
    /// `None` if embeddings are off, and an error if their settings cannot be used.
    model: Option<Result<Model, String>>,
    /// `None` if no process may be left to embed in the background.
    launcher: Option<Launcher>,
}

/// The state of an index and of its embeddings.
#[derive(Serialize)]
pub struct Health {
    #[serde(flatten)]
    pub index: qed_index::Status,
    pub embeddings: Embeddings,
}

#[derive(Serialize)]
pub struct Embeddings {
    /// `off`, `local` or `endpoint`.
    pub backend: &'static str,
    pub model: Option<String>,
    /// Whether a process is embedding now.
    pub running: bool,
    /// Why the model cannot be used, or why it last failed.
    pub problem: Option<String>,
    /// Whether `problem` is no more than that.
    #[serde(skip)]
    pub awaits_download: bool,
}

impl Searcher {
    /// Must be called within the runtime.
    pub fn new(config: &Config, sandbox: &Sandbox, secrets: &Secrets) -> Result<Self, CommandError> {
        let root = sandbox.workspace().map(Path::to_owned).ok_or_else(|| {
            CommandError::Usage("the home directory, or one above it, is not indexed; search from a project".into())
        })?;
        let repository = Repository::discover(&root).filter(|repository| repository.root() == root);
        let shared = repository.and_then(|repository| repository.git_dirs().pop()).unwrap_or_else(|| root.clone());
        let (sandbox, indexes) = (sandbox.clone(), config.dirs.state.join("index"));
        let index = Index::new(&indexes, &shared, root, secrets.clone(), move |path| sandbox.may_read(path));
        let launcher = config.settings.index.background.then(|| Launcher::new(config, secrets));
        Ok(Self { index, model: Model::chosen(config), launcher })
    }

    /// For a subcommand, with the same rights as an agent.
    pub fn of(call: &Call) -> Result<Arc<Self>, CommandError> {
        let config = call.config()?;
        config.warnings.iter().for_each(|warning| call.console.warn(warning));
        let Safety { sandbox, secrets, .. } = Safety::new(&call.flags, &config)?;
        Self::new(&config, &sandbox, &secrets).map(Arc::new)
    }

    /// Changes nothing, and uses no network. A `thorough` look reads the whole index and every file.
    pub fn health(&self, thorough: bool) -> qed_index::Result<Health> {
        let failure = self.model().and_then(|model| self.last_failure(model));
        let awaits_download = failure.is_none() && self.model().is_some_and(Model::awaits_download);
        let (backend, problem) = match &self.model {
            None => ("off", None),
            Some(Err(problem)) => ("endpoint", Some(problem.clone())),
            Some(Ok(model)) => (model.backend(), failure.or_else(|| model.absence())),
        };
        let model = self.model().map(|model| model.name.clone());
        let embeddings = Embeddings { backend, model, running: self.is_embedding(), problem, awaits_download };
        Ok(Health { index: self.index.status(self.model_id(), thorough)?, embeddings })
    }

    fn model(&self) -> Option<&Model> {
        self.model.as_ref()?.as_ref().ok()
    }

    fn model_id(&self) -> Option<&str> {
        self.model().map(Embedder::id)
    }

    /// The hits, and notes on whatever the search had to do without. It never waits for a download.
    fn search(&self, query: &Query, watch: Watch) -> qed_index::Result<(Vec<Hit>, Vec<String>)> {
        let Answer { hits, chunks, unembedded, embedding_failure, skipped } =
            self.index.search(query, self.model().map(|model| model as _), watch)?;
        let mut notes = Vec::from_iter(unread(&skipped));
        let fallback = "searched by word and symbol only";
        match (&self.model, embedding_failure) {
            (None, _) if query.mode == qed_index::Mode::Semantic => {
                notes.push(format!("{fallback}: index.embeddings is off"))
            }
            (Some(Err(problem)), _) if query.plan().semantic > 0.0 => notes.push(format!("{fallback}: {problem}")),
            (Some(Ok(model)), Some(_)) if model.can_be_fetched() => {
                let state = self.embed_later(model).err().unwrap_or_else(|| "it is being downloaded".into());
                notes.push(format!("{fallback}: there is no embedding model yet; {state}"));
            }
            (_, Some(failure)) => notes.push(format!("{fallback}: {failure}")),
            (Some(Ok(model)), None) if unembedded > 0 => {
                let state = self.embed_later(model).err().unwrap_or_else(|| "they follow in the background".into());
                notes.push(format!("{unembedded} of {chunks} chunks cannot be searched by meaning yet; {state}"));
            }
            _ => {}
        }
        Ok((hits, notes))
    }

    /// A hit's path as it would be typed in `cwd`.
    fn path_from(&self, cwd: &Path, hit: &Hit) -> PathBuf {
        let path = self.index.root().join(&hit.path);
        path.strip_prefix(cwd).map(Path::to_owned).unwrap_or(path)
    }

    fn show(&self, cwd: &Path, hit: &Hit) -> String {
        let Hit { start_line, end_line, symbol, kind, snippet_line, snippet, .. } = hit;
        let path = self.path_from(cwd, hit).display().to_string().replace('\n', "\\n");
        let mut text = format!("{path}:{start_line}-{end_line}");
        text.extend(kind.iter().chain(symbol).flat_map(|word| [" ", word]));
        text.extend(snippet.lines().zip(*snippet_line..).map(|(line, number)| format!("\n{number}: {line}")));
        text
    }
}

fn unread(skipped: &[String]) -> Option<String> {
    match skipped {
        [] => None,
        [only] => Some(format!("not searched: {only}")),
        [first, rest @ ..] => Some(format!("not searched: {first}, and {} more", rest.len())),
    }
}

/// Runs `work` on a thread of its own, so that the runtime can serve its requests.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> qed_index::Result<T> + Send + 'static,
) -> Result<T, CommandError> {
    tokio::task::spawn_blocking(work).await.map_err(CommandError::failed)?.map_err(CommandError::failed)
}
