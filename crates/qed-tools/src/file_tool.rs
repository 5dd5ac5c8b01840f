//! What the tools that work on a `path` share: finding it, declaring the effect, and leaving the async thread.

use std::io::{self, ErrorKind};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use qed_agent::{CallContext, Effect, Permit, Tool, ToolOutput};
use qed_llm::JsonObject;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::read::{Read, web};
use crate::text::MAX_RESULT_BYTES;
use crate::{Shared, parse, paths};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// Changes a file that exists.
    Change,
    /// May create the file, so its name is taken literally.
    Create,
}

/// Implemented by a tool's arguments, all but `path`.
pub(crate) trait FileTool: DeserializeOwned + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const ACCESS: Access;

    fn parameters() -> Value;

    fn normalize(_arguments: &mut JsonObject) {}

    /// What the file would hold afterwards, for a tool that changes it.
    fn rewrite(self, _before: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// May block.
    fn run(self, job: &Job) -> Result<ToolOutput, String>;

    fn tool(shared: &Arc<Shared>) -> Arc<dyn Tool> {
        Arc::new(Adapter::<Self> { shared: Arc::clone(shared), tool: PhantomData })
    }
}

pub(crate) struct Job {
    pub path: PathBuf,
    /// The path as the model wrote it.
    pub name: String,
    pub shared: Arc<Shared>,
    pub cancel: CancellationToken,
    pub model_sees_images: bool,
    /// The most text to return at once.
    pub max_bytes: usize,
    permit: Permit,
}

impl Job {
    /// Whether the sandbox's bounds allow this job to touch `path`, whose links are resolved.
    pub(crate) fn may(&self, access: Access, path: &Path) -> bool {
        let sandbox = &self.shared.settings.sandbox;
        self.permit == Permit::Free
            || !sandbox.is_enforced()
            || if access == Access::Read { sandbox.may_read(path) } else { sandbox.may_write(path) }
    }
}

struct Adapter<T> {
    shared: Arc<Shared>,
    tool: PhantomData<fn() -> T>,
}

impl<T: FileTool> Adapter<T> {
    fn reads_url(arguments: &JsonObject) -> bool {
        T::NAME == Read::NAME && web::is_url(path_of(arguments))
    }
}

#[async_trait]
impl<T: FileTool> Tool for Adapter<T> {
    fn name(&self) -> &str {
        T::NAME
    }

    fn description(&self) -> String {
        T::DESCRIPTION.to_owned()
    }

    fn parameters(&self) -> Value {
        T::parameters()
    }

    fn normalize(&self, arguments: &mut JsonObject) {
        T::normalize(arguments);
    }

    fn effect(&self, arguments: &JsonObject, cwd: &Path) -> Effect {
        let name = path_of(arguments);
        match locate(&self.shared, cwd, name, T::ACCESS) {
            _ if Self::reads_url(arguments) || self.shared.settings.store.locate(name).is_some() => Effect::Nothing,
            Ok(path) if T::ACCESS == Access::Read => Effect::Read(qed_files::real(&path)),
            Ok(path) => Effect::Write(qed_files::real(&path)),
            Err(_) => Effect::Unknown,
        }
    }

    fn preview(&self, arguments: &JsonObject, cwd: &Path) -> Option<String> {
        let name = path_of(arguments);
        let path = locate(&self.shared, cwd, name, T::ACCESS).ok().filter(|_| T::ACCESS != Access::Read)?;
        let before = paths::load(&path, qed_files::MAX_TEXT_BYTES).unwrap_or_default();
        let after = parse::<T>(arguments.clone()).ok()?.rewrite(&before)?;
        Some(crate::edit::patch(name, &before, &after))
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        let (shared, cwd, cancel) = (Arc::clone(&self.shared), call.cwd.to_owned(), call.cancel.clone());
        let (model_sees_images, permit) = (call.model_sees_images, call.permit);
        let max_bytes = call.max_result_bytes.min(MAX_RESULT_BYTES);
        if Self::reads_url(&arguments) {
            return web::fetch(arguments, max_bytes, call).await;
        }
        let work = tokio::task::spawn_blocking(move || {
            let name = path_of(&arguments).to_owned();
            let path =
                locate(&shared, &cwd, &name, T::ACCESS).map_err(|error| format!("Cannot use {name}: {error}"))?;
            let job = Job { path, name, shared, cancel, model_sees_images, max_bytes, permit };
            let is_stored = job.shared.settings.store.locate(&job.name).is_some();
            // Policy has judged the path, but a running command could have put a link in its way since.
            if !is_stored && !job.may(T::ACCESS, &qed_files::real(&job.path)) {
                return Err(format!("Cannot use {}: it is outside the sandbox's bounds", job.name));
            }
            let _turn = (T::ACCESS != Access::Read).then(|| job.shared.changing.lock());
            let output = parse::<T>(arguments)?.run(&job)?;
            Ok(if is_stored { web::fence_if_page(&job.path, output) } else { output })
        });
        // A change is seen through, so that the result tells the truth about it.
        let result = tokio::select! {
            biased;
            () = call.cancel.cancelled(), if T::ACCESS == Access::Read => Err("Cancelled".to_owned()),
            joined = work => joined.unwrap_or_else(|error| Err(error.to_string())),
        };
        result.unwrap_or_else(ToolOutput::error)
    }
}

fn path_of(arguments: &JsonObject) -> &str {
    arguments.get("path").and_then(Value::as_str).filter(|path| !path.is_empty()).unwrap_or(".")
}

fn locate(shared: &Shared, cwd: &Path, name: &str, access: Access) -> io::Result<PathBuf> {
    match (shared.settings.store.locate(name), access) {
        (Some(stored), Access::Read) => stored,
        (Some(_), _) => Err(io::Error::new(ErrorKind::PermissionDenied, "stored output cannot be changed")),
        (None, Access::Create) => Ok(qed_files::resolve(shared.directory(cwd), name)),
        (None, _) => Ok(paths::find(&shared.directory(cwd), name)),
    }
}
