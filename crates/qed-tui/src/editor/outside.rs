//! Hands the draft to the user's own editor.

use std::{io, mem, ptr};

use libc::c_int;
use tokio::process::Command;

const FALLBACK: &str = "\"$(command -v nano || echo vi)\"";

/// The text as the editor leaves it. `command` is read by the shell, as git reads its editor's.
pub async fn edit_outside(text: String, command: Option<String>) -> Result<String, String> {
    let variables = ["VISUAL", "EDITOR"].into_iter().flat_map(std::env::var);
    let command = command.into_iter().chain(variables).find(|command| !command.trim().is_empty());
    let command = command.as_deref().map_or(FALLBACK, str::trim);
    edit(&text, command)
        .await
        .map_err(|error| format!("the editor {command} failed, so the draft is as it was: {error}"))
}

async fn edit(text: &str, command: &str) -> io::Result<String> {
    // A directory of its own also takes away the editor's swap and backup files.
    let directory = tempfile::TempDir::with_prefix("qed-draft-")?;
    let path = directory.path().join("private/prompt.md");
    qed_files::write_private(&path, text.as_bytes())?;

    let deaf = [libc::SIGINT, libc::SIGQUIT].map(Deaf::to);
    let script = format!("trap : INT QUIT; {command} \"$1\"");
    let status = Command::new("sh").args(["-c", &script, "sh"]).arg(&path).kill_on_drop(true).status().await?;
    drop(deaf);

    let edited = qed_files::read_text(&path)?;
    if status.success() {
        return Ok(edited.trim_end_matches(['\r', '\n']).to_owned());
    }
    if edited == text {
        return Err(io::Error::other(status.to_string()));
    }
    drop(directory.keep());
    Err(io::Error::other(format!("{status}; what it saved is in {}", path.display())))
}

/// While it lives, a signal from the keyboard is the editor's alone.
struct Deaf(c_int, libc::sigaction);

#[expect(unsafe_code, reason = "no library sets a signal's handler aside and puts it back")]
impl Deaf {
    fn to(signal: c_int) -> Self {
        // Programs started meanwhile would inherit an ignored signal, but not a handler.
        extern "C" fn nothing(_: c_int) {}
        // SAFETY: zeroes are a valid `sigaction`, both pointers are valid, and the handler does nothing.
        unsafe {
            let (mut deaf, mut before): (libc::sigaction, libc::sigaction) = mem::zeroed();
            (deaf.sa_sigaction, deaf.sa_flags) = (nothing as *const () as usize, libc::SA_RESTART);
            libc::sigaction(signal, &deaf, &mut before);
            Self(signal, before)
        }
    }
}

#[expect(unsafe_code, reason = "no library sets a signal's handler aside and puts it back")]
impl Drop for Deaf {
    fn drop(&mut self) {
        // SAFETY: the action is the one that the kernel gave. Ignoring the signal first discards one that is pending.
        unsafe {
            libc::signal(self.0, libc::SIG_IGN);
            libc::sigaction(self.0, &self.1, ptr::null_mut());
        }
    }
}
