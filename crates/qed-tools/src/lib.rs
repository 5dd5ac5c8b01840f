//! The built-in tools, under pi's names and with pi's arguments.

mod bash;
mod edit;
mod execution;
mod file_tool;
mod job;
mod output;
mod paths;
mod powershell;
mod programs;
mod question;
mod read;
mod search;
mod seen;
mod text;
mod write;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use qed_agent::Tool;
use qed_exec::Sandbox;
use qed_llm::JsonObject;
use qed_secrets::Secrets;
use qed_session::Store;
use serde::de::DeserializeOwned;

pub use bash::ShellState;
use file_tool::FileTool;
pub use output::Capture;
pub use programs::{ProgramSettings, ToolkitScript};
pub use read::{attach, picture, received_image};

#[derive(Clone)]
pub struct ToolSettings {
    /// Takes the output that is too long to show.
    pub store: Store,
    /// How much of the start of a long output the model sees, unless the call says otherwise.
    pub head_chars: usize,
    pub tail_chars: usize,
    /// Applies unless the call says otherwise.
    pub command_timeout: Duration,
    pub shell_path: Option<PathBuf>,
    /// Shell code that runs before every command.
    pub command_prefix: Option<String>,
    /// Without it, every command starts afresh.
    pub shell_state: Option<ShellState>,
    /// Set for every command, over qed's own.
    pub variables: Vec<(OsString, OsString)>,
    pub resize_images: bool,
    pub sandbox: Sandbox,
    pub secrets: Secrets,
    pub programs: ProgramSettings,
}

pub fn builtin(settings: ToolSettings) -> Vec<Arc<dyn Tool>> {
    let shared = Arc::new(Shared { settings, seen: seen::Seen::default(), changing: Mutex::new(()) });
    let mut tools = vec![
        read::Read::tool(&shared),
        bash::Bash::tool(&shared),
        powershell::PowerShell::tool(&shared),
        edit::Edit::tool(&shared),
        write::Write::tool(&shared),
        search::Grep::tool(&shared),
        search::Find::tool(&shared),
        search::Ls::tool(&shared),
        job::Jobs::tool(&shared),
        Arc::new(question::AskQuestion),
    ];
    tools.extend(programs::tools(&shared));
    tools
}

/// What the tools of one conversation have in common.
struct Shared {
    settings: ToolSettings,
    seen: seen::Seen,
    /// Held while a file is changed. Effects order most changes, but not two whose names a `cd` or a new link earlier
    /// in the same batch makes into one file.
    changing: Mutex<()>,
}

impl Shared {
    /// Where relative paths start.
    fn directory(&self, cwd: &Path) -> PathBuf {
        let carried = self.settings.shell_state.as_ref().and_then(ShellState::directory);
        carried.unwrap_or_else(|| cwd.to_owned())
    }
}

fn parse<T: DeserializeOwned>(arguments: JsonObject) -> Result<T, String> {
    serde_json::from_value(arguments.into()).map_err(|error| format!("Invalid arguments: {error}"))
}
