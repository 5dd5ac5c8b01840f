//! The `write` tool.

use std::borrow::Cow;
use std::io;

use qed_agent::ToolOutput;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::file_tool::{Access, FileTool, Job};
use crate::paths;

const MAX_PATCHED_BYTES: usize = 256 << 10;

#[derive(Deserialize)]
pub(crate) struct Write {
    content: String,
}

impl FileTool for Write {
    const NAME: &str = "write";
    const DESCRIPTION: &str = "Create a file and its directories, or replace all of its content.";
    const ACCESS: Access = Access::Create;

    fn parameters() -> Value {
        json!({
            "type": "object",
            "properties": { "path": { "type": "string" }, "content": { "type": "string" } },
            "required": ["path", "content"],
        })
    }

    fn rewrite(self, _: &[u8]) -> Option<Vec<u8>> {
        Some(self.content.into_bytes())
    }

    fn run(self, job: &Job) -> Result<ToolOutput, String> {
        let name = &job.name;
        let note = save_unseen_changes(job).map_err(|error| {
            format!("Cannot write {name}: it has changed since you read it, and no copy could be kept: {error}")
        })?;
        let patch = patch(job, &self.content);
        qed_files::write_atomic(&job.path, self.content.as_bytes())
            .map_err(|error| format!("Cannot write {name}: {error}"))?;
        job.shared.seen.record(&job.path);
        let details = patch.map(|patch| json!({"patch": patch}));
        Ok(ToolOutput { details, ..ToolOutput::text(format!("Wrote {} bytes to {name}.{note}", self.content.len())) })
    }
}

/// What becomes of a text file that is there, for an editor to show. The session keeps it, so it holds no secret.
fn patch(job: &Job, content: &str) -> Option<String> {
    let is_shown = content.len() <= MAX_PATCHED_BYTES && job.may(Access::Read, &qed_files::real(&job.path));
    let old = is_shown.then(|| paths::load(&job.path, MAX_PATCHED_BYTES as u64))?.ok()?;
    let is_plain = matches!(job.shared.settings.secrets.mask(str::from_utf8(&old).ok()?), Cow::Borrowed(_));
    is_plain.then(|| crate::edit::patch(&job.name, &old, content.as_bytes()))
}

/// Keeps what someone else saved after the model read the file, and returns the words that say so.
fn save_unseen_changes(job: &Job) -> io::Result<String> {
    if !job.shared.seen.is_stale(&job.path) {
        return Ok(String::new());
    }
    let (settings, old) = (&job.shared.settings, paths::load(&job.path, qed_files::MAX_TEXT_BYTES)?);
    if matches!(settings.secrets.mask(&String::from_utf8_lossy(&old)), Cow::Owned(_)) {
        return Err(io::Error::other("it holds a secret; read it again"));
    }
    let copy = settings.store.put(&old)?;
    Ok(format!(
        " It had changed since you read it. Unless that change was yours, read {copy}, which holds what you \
         replaced, and bring the change back."
    ))
}
