//! Finds a Python that is new enough, or has uv install one.
//!
//! The search runs nothing that a command could have written. A virtual environment is judged by its `pyvenv.cfg`.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_agent::{CallContext, ToolOutput};
use qed_exec::{Command, Sandbox, SandboxMode};
use tokio::sync::OnceCell;

use super::{is_executable, search_path};
use crate::Shared;

const OLDEST: (u32, u32) = (3, 10);
const UV_REQUEST: &str = ">=3.10";
const ENVIRONMENTS: [&str; 2] = [".venv", "venv"];
const QUERY_TIME: Duration = Duration::from_secs(30);
const INSTALL_TIME: Duration = Duration::from_secs(600);
const NO_PYTHON: &str = "No Python 3.10 or later was found";

/// A failure is not kept, since the user may mend it.
static SYSTEM_PYTHON: OnceCell<PathBuf> = OnceCell::const_new();

pub(super) async fn find(shared: &Shared, directory: &Path, call: &CallContext<'_>) -> Result<PathBuf, String> {
    // Looked for at every call, because the model may just have made it.
    match in_environment(directory).or_else(|| in_environment(call.cwd)).or_else(in_active_environment) {
        Some(python) => Ok(python),
        None => SYSTEM_PYTHON.get_or_try_init(|| Search::new(shared, call).run()).await.cloned(),
    }
}

/// Looks in `start` and above it, up to the root of its repository.
fn in_environment(start: &Path) -> Option<PathBuf> {
    let levels = start.ancestors().position(|directory| directory.join(".git").exists()).unwrap_or(0);
    let mut candidates = start.ancestors().take(levels + 1).flat_map(|dir| ENVIRONMENTS.map(|name| dir.join(name)));
    candidates.find_map(|environment| python_of(&environment))
}

fn in_active_environment() -> Option<PathBuf> {
    python_of(&env::var_os("VIRTUAL_ENV").map(PathBuf::from).filter(|path| path.is_absolute())?)
}

fn python_of(environment: &Path) -> Option<PathBuf> {
    let config = crate::paths::load(&environment.join("pyvenv.cfg"), qed_files::MAX_TEXT_BYTES).ok()?;
    let config = String::from_utf8_lossy(&config);
    // The `venv` module writes the first key, and uv the second.
    let mut entries = config.lines().filter_map(|line| line.split_once('='));
    let (_, version) = entries.find(|(key, _)| matches!(key.trim(), "version" | "version_info"))?;
    Some(environment.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" }))
        .filter(|python| is_new_enough(version) && is_executable(python))
}

fn is_new_enough(version: &str) -> bool {
    let mut numbers = version.trim().split('.').map_while(|number| number.parse().ok());
    numbers.next().zip(numbers.next()).is_some_and(|version| version >= OLDEST)
}

struct Search<'a> {
    shared: &'a Shared,
    call: &'a CallContext<'a>,
    /// The part of `PATH` that commands cannot write to.
    directories: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    fn new(shared: &'a Shared, call: &'a CallContext<'a>) -> Self {
        let mut directories = search_path();
        directories.retain(|directory| !shared.settings.sandbox.may_write(&qed_files::real(directory)));
        Self { shared, call, directories }
    }

    async fn run(self) -> Result<PathBuf, String> {
        let Some(uv) = self.programs("uv").next() else { return self.without_uv().await };
        let sandbox = &self.shared.settings.sandbox;
        // uv's cache, which commands can write to, is left out of it.
        let uv =
            |sandbox: &Sandbox, args: &[&str]| self.command(&uv, sandbox).args(["--no-cache", "python"]).args(args);
        let find = || answer(uv(sandbox, &["find", "--system", "--no-project", UV_REQUEST]), QUERY_TIME);
        let reason = match find().await {
            Ok(python) => return Ok(python.into()),
            Err(reason) => reason,
        };
        if self.shared.settings.programs.offline || sandbox.mode() == SandboxMode::ReadOnly {
            let advice = "and none is installed while offline or read-only. The user can run `uv python install`";
            return Err(format!("{NO_PYTHON}, {advice}.\nuv: {reason}"));
        }

        (self.call.progress)(ToolOutput::text("Installing Python with uv…"));
        let failed = |reason| format!("{NO_PYTHON}, and uv could not install one: {reason}");
        let home = answer(uv(sandbox, &["dir"]), QUERY_TIME).await.map_err(failed)?;
        // The sandbox can only open what exists.
        std::fs::create_dir_all(&home).map_err(|error| failed(format!("{home}: {error}")))?;
        let install = uv(&sandbox.with_writable([home]), &["install", "--no-bin", UV_REQUEST]);
        answer(install, INSTALL_TIME).await.map_err(failed)?;
        find().await.map(PathBuf::from).map_err(failed)
    }

    async fn without_uv(&self) -> Result<PathBuf, String> {
        for python in self.programs("python3") {
            let said = answer(self.command(&python, &self.shared.settings.sandbox).arg("--version"), QUERY_TIME).await;
            if said.is_ok_and(|said| said.strip_prefix("Python ").is_some_and(is_new_enough)) {
                return Ok(python);
            }
        }
        Err(format!(
            "{NO_PYTHON}, and neither was uv, which would install one. The user can get it with `brew install uv`, \
             `pipx install uv` or from https://docs.astral.sh/uv/getting-started/installation/"
        ))
    }

    fn programs(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let is_safe = |path: &PathBuf| !self.shared.settings.sandbox.may_write(&qed_files::real(path));
        self.directories.iter().map(move |dir| dir.join(name)).filter(|path| is_executable(path)).filter(is_safe)
    }

    /// Confined even if the call is not, and started where no project's `uv.toml` or `.python-version` has a say.
    fn command(&self, program: &Path, sandbox: &Sandbox) -> Command {
        let path = env::join_paths(&self.directories).unwrap_or_default();
        let command = self.shared.command(program, self.call).sandbox(sandbox);
        command.env("PATH", path).env_remove("VIRTUAL_ENV").env("PWD", "/").cwd("/")
    }
}

/// What `command` printed, or why it failed.
async fn answer(command: Command, timeout: Duration) -> Result<String, String> {
    let output = command.env("NO_COLOR", "1").output(timeout).await.map_err(|error| error.to_string())?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
