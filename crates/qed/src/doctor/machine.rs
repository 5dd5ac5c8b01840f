//! What qed needs of the system: a shell, git and a sandbox.

use std::time::Duration;

use qed_config::SandboxLevel;
use qed_exec::Command;
use qed_git::Repository;

use super::exam::Level::{Fail, Warn};
use super::exam::{Exam, can_run};
use crate::setup::Safety;

/// The first with `merge-tree --write-tree`.
const GIT_FOR_MISSIONS: [u32; 2] = [2, 38];
const PATIENCE: Duration = Duration::from_secs(20);

/// It is not started, since a project may have named it.
pub fn shell(exam: &Exam<'_>) -> String {
    let cwd = &exam.config.cwd;
    let has_bash = can_run("/bin/bash", cwd) || can_run("bash", cwd);
    if !has_bash {
        exam.note(Warn, "$PATH", "there is no bash, which models write their commands for", "install bash");
    }
    if !std::env::temp_dir().is_dir() {
        exam.note(
            Fail,
            "$TMPDIR",
            format!("{} is not a directory", std::env::temp_dir().display()),
            "create it, or unset TMPDIR",
        );
    }
    let Some(shell) = exam.config.settings.shell_path.as_ref().map(|path| path.to_string_lossy()) else {
        return if has_bash { "bash" } else { "/bin/sh" }.into();
    };
    if !can_run(&shell, cwd) {
        exam.blame(Fail, "shellPath", format!("{shell} cannot be run"), "correct it, or run `qed /unset shellPath`");
    }
    shell.into()
}

pub async fn git(exam: &Exam<'_>) -> String {
    let version = match Command::new("git").arg("--version").cwd("/").output(PATIENCE).await {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        Ok(output) => return no_git(exam, String::from_utf8_lossy(&output.stderr).trim()),
        Err(error) => return no_git(exam, &error.to_string()),
    };
    let numbers = version.split(|it: char| !it.is_ascii_digit()).filter_map(|number| number.parse::<u32>().ok());
    if numbers.take(2).lt(GIT_FOR_MISSIONS) {
        let [major, minor] = GIT_FOR_MISSIONS;
        exam.note(
            Warn,
            "$PATH",
            format!("missions need git {major}.{minor}, and this is {version}"),
            "install a newer git",
        );
    }
    let Some(repository) = Repository::discover(&exam.config.cwd) else {
        return format!("{version}; this is no repository, so missions cannot run here");
    };
    if let Err(error) = repository.lines(&["rev-parse", "--git-dir"]).await {
        exam.note(Fail, repository.root().join(".git"), error, "mend what git names, until `git status` works");
    }
    format!("{version}, in {}", repository.root().display())
}

fn no_git(exam: &Exam<'_>, reason: &str) -> String {
    exam.note(Fail, "$PATH", format!("git cannot be run: {reason}"), "install git");
    "no undo, verdicts or missions".into()
}

pub fn sandbox(exam: &Exam<'_>) -> String {
    let (settings, fix) = (&exam.config.settings, "run qed on macOS, or on Linux with Landlock turned on");
    let Safety { sandbox, .. } = match Safety::new(exam.flags, &exam.config) {
        Ok(safety) => safety,
        Err(error) => {
            exam.blame(Fail, "sandbox", error, format!("set it to `auto`, or {fix}"));
            return "no command can run".into();
        }
    };
    if !sandbox.is_enforced() && settings.sandbox != SandboxLevel::Off {
        exam.blame(Warn, "sandbox", "this system cannot enforce it, so only command safety applies", fix);
    }
    let given = sandbox.settings();
    for (key, paths) in [("sandboxPaths.writable", &given.writable), ("sandboxPaths.readable", &given.readable)] {
        for path in paths.iter().filter(|path| path.is_absolute() && !path.exists() && !is_local(exam, path)) {
            exam.blame(Warn, key, format!("{} does not exist", path.display()), "create it, or correct the path");
        }
    }
    sandbox.describe()
}

/// A relative path is meant for whichever projects have it.
fn is_local(exam: &Exam<'_>, path: &std::path::Path) -> bool {
    qed_git::workspace(&exam.config.cwd).is_some_and(|workspace| path.starts_with(workspace))
}
