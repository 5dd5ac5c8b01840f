//! The command lines of the processes that work on a mission.

use std::ffi::OsString;
use std::io;

use qed_mission::Job;
use qed_pins::Move;
use qed_runner::{Journal, Origin, Places, Record};

use crate::families::Call;

/// The process for a job. A worker's model, and so its key, is only for its own mission and for those that name none.
pub fn launch(
    call: &Call,
    journal: &Journal,
    record: &Record,
    job: &Job,
    is_own: bool,
) -> io::Result<qed_exec::Command> {
    let Origin { model_flags, flags, .. } = &record.origin;
    record.repository()?;
    let command = qed(call)?.args(flags).args(&call.profile.other).args(model_flags);
    let command =
        if is_own || model_flags.is_empty() { command.args(&call.profile.model).args(key(call)) } else { command };
    let command = command.args(["mission", "job", &record.id, &job.fence.to_string()]).cwd(&record.origin.cwd);
    let to = journal.places.worktree(&record.id, &Places::of(job));
    let command =
        command.envs(Move { from: record.origin.repository.clone(), to }.worktree_variables(&record.origin.cwd));
    Ok(job.work.task().into_iter().fold(command.env_remove("QED_TASK"), |it, task| it.env("QED_TASK", task)))
}

pub fn qed(call: &Call) -> io::Result<qed_exec::Command> {
    Ok(qed_exec::Command::new(qed_exec::helper::this_program()?).args(dirs(call)))
}

pub fn dirs(call: &Call) -> impl Iterator<Item = OsString> {
    let dirs = [("--state-dir", &call.dirs.state), ("--agent-dir", &call.dirs.agent)];
    dirs.into_iter().flat_map(|(flag, path)| [OsString::from(flag), path.into()])
}

/// It is passed on, and never saved.
pub fn key(call: &Call) -> Option<String> {
    call.flags.model.api_key.as_ref().map(|key| format!("--api-key={key}"))
}
