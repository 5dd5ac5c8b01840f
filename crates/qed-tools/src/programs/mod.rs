//! Tools that run a program with no shell in between.

mod interpreter;
mod process;
mod python;
mod shortlist;
mod toolkit;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use qed_agent::{Effect, Execution, Tool};
use qed_shell::{Analysis, Place, analyze_words};

use crate::Shared;

const MAX_ARGS: usize = 64;
const MAX_ARGS_BYTES: usize = 32 << 10;

#[derive(Clone, Debug, Default)]
pub struct ProgramSettings {
    /// What `run_process` may run.
    pub allowed: Vec<String>,
    /// The variables that `run_process` passes on, besides the few that every program needs.
    pub passed_variables: Vec<String>,
    pub toolkit: Vec<ToolkitScript>,
    /// Python is not downloaded.
    pub offline: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ToolkitScript {
    pub name: String,
    /// Absolute.
    pub path: PathBuf,
    pub description: String,
    pub aliases: Vec<String>,
    /// The words before the path, such as `uv run`. Without them, the script itself is executed.
    pub runner: Option<String>,
}

pub(crate) fn tools(shared: &Arc<Shared>) -> [Arc<dyn Tool>; 3] {
    [
        Arc::new(python::Python(Arc::clone(shared))),
        Arc::new(process::RunProcess(Arc::clone(shared))),
        Arc::new(toolkit::RunToolkitScript(Arc::clone(shared))),
    ]
}

/// What policy judges: the command that would do the same in a shell.
fn effect(shared: &Shared, argv: &[String], directory: PathBuf) -> Effect {
    let Ok(text) = shlex::try_join(argv.iter().map(String::as_str)) else { return Effect::Unknown };
    // The program is not known to be the system's, so being named `lsof` must not get it out of the sandbox.
    let analysis = Analysis { only_inspects_processes: false, ..analyze_words(argv, &Place::new(directory)) };
    Effect::Run(Execution { text, analysis, ordered: shared.settings.shell_state.is_some(), wants_out: false })
}

fn check_args(args: &[String]) -> Result<(), String> {
    if args.len() > MAX_ARGS || args.iter().map(String::len).sum::<usize>() > MAX_ARGS_BYTES {
        Err(format!("At most {MAX_ARGS} args are allowed, of {} KiB in all.", MAX_ARGS_BYTES >> 10))
    } else if args.iter().any(|arg| arg.contains('\0')) {
        Err("An argument cannot hold a NUL character.".to_owned())
    } else {
        Ok(())
    }
}

/// The directories of `PATH`, less the relative ones, which would let a project stand in for any program.
fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|directory| directory.is_absolute()).collect()
}

/// The file that `program` means: a path starts from `project`, and a bare name is looked up in `PATH`.
fn locate(program: &str, project: &Path) -> Result<PathBuf, String> {
    if program.contains(std::path::is_separator) {
        return Ok(qed_files::resolve(project, program));
    }
    qed_exec::find_program(program).ok_or_else(|| format!("Cannot start {program}: it is not in PATH."))
}

fn is_executable(path: &Path) -> bool {
    qed_files::os::executable(path.to_owned()).is_some()
}
