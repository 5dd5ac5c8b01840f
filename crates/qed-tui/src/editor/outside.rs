//! Hands a draft to the user's own editor.

use std::io;
use std::path::Path;

use qed_agent::Document;
use qed_term::SetAside;
use tokio::process::Command;

const FALLBACK: &str = "\"$(command -v nano || echo vi)\"";

/// The text as the editor leaves it. `command` is read by the shell, as git reads its editor's.
pub async fn edit_outside(document: &Document, command: Option<String>) -> Result<String, String> {
    let variables = ["VISUAL", "EDITOR"].into_iter().flat_map(std::env::var);
    let command = command.into_iter().chain(variables).find(|command| !command.trim().is_empty());
    let command = command.as_deref().map_or(FALLBACK, str::trim);
    edit(document, command)
        .await
        .map_err(|error| format!("the editor {command} failed, so the draft is as it was: {error}"))
}

async fn edit(Document { name, text }: &Document, command: &str) -> io::Result<String> {
    // A directory of its own also takes away the editor's swap and backup files.
    let directory = tempfile::TempDir::with_prefix("qed-draft-")?;
    let path = directory.path().join("private").join(Path::new(name).file_name().unwrap_or_default());
    qed_files::write_private(&path, text.as_bytes())?;

    let deaf = SetAside::interrupts();
    let script = format!("trap : INT QUIT; {command} \"$1\"");
    let status =
        Command::new(qed_exec::shell::sh()).args(["-c", &script, "sh"]).arg(&path).kill_on_drop(true).status().await?;
    drop(deaf);

    let edited = qed_files::read_text(&path)?;
    if status.success() {
        return Ok(edited.trim_end_matches(['\r', '\n']).to_owned());
    }
    if edited == *text {
        return Err(io::Error::other(status.to_string()));
    }
    drop(directory.keep());
    Err(io::Error::other(format!("{status}; what it saved is in {}", path.display())))
}
