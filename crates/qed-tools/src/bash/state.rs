//! Carrying the directory and the exported variables from one command to the next.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use qed_files::os::OsStrExt;

use crate::ToolSettings;

/// A report is the directory and each variable, all ended by NUL, and then an empty entry.
pub(super) const REPORT_END: &[u8] = b"\0\0";

const SET_BY_EVERY_SHELL: [&str; 3] = ["_", "PWD", "OLDPWD"];

/// Where the last command left the shell. Clones share it, and it lives only in memory.
#[derive(Clone, Default)]
pub struct ShellState(Arc<Mutex<Carried>>);

#[derive(Default)]
struct Carried {
    directory: Option<PathBuf>,
    environment: Option<Vec<(OsString, OsString)>>,
}

impl ShellState {
    pub(crate) fn directory(&self) -> Option<PathBuf> {
        self.0.lock().directory.clone()
    }

    pub(super) fn environment(&self) -> Option<Vec<(OsString, OsString)>> {
        self.0.lock().environment.clone()
    }

    /// Comment lines that tell how the directory and the variables differ from qed's own.
    pub(super) fn describe(&self, cwd: &Path) -> String {
        let carried = self.0.lock();
        let moved = carried.directory.iter().filter(|directory| *directory != cwd);
        let exported = carried.environment.iter().flatten().filter(|(name, value)| {
            !SET_BY_EVERY_SHELL.iter().any(|usual| name == usual)
                && !crate::execution::is_given(name, value)
                && std::env::var_os(name).as_ref() != Some(value)
        });
        let lines = (moved.map(|directory| format!("\n# in {}", directory.display())))
            .chain(exported.map(|(name, value)| format!("\n# with {}={value:?}", name.display())));
        lines.collect()
    }

    /// Takes in a shell's report. A shell that was killed or replaced leaves none, and changes nothing.
    pub(super) fn update(&self, report: &[u8], settings: &ToolSettings) {
        let Some(report) = report.strip_suffix(REPORT_END) else { return };
        let mut entries = report.split(|&byte| byte == 0);
        let directory = entries.next().and_then(|line| line.strip_suffix(b"\n")).map(OsStr::from_bytes);
        let secrets = settings.secrets.active();
        let variables = entries.filter_map(|entry| {
            let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
            let (name, value) = (OsStr::from_bytes(name), OsStr::from_bytes(&value[1..]));
            // Every shell adds one to `SHLVL`, a secret lasts only while it is active, and what the sandbox sets must
            // not follow a command out of it.
            let is_lent = name == "SHLVL"
                || secrets.iter().any(|(secret, _)| name == secret.as_str())
                || settings.sandbox.variables().iter().any(|set| name == set.0 && value == set.1);
            Some((name.to_owned(), if is_lent { std::env::var_os(name)? } else { value.to_owned() }))
        });
        *self.0.lock() = Carried { directory: directory.map(PathBuf::from), environment: Some(variables.collect()) };
    }

    /// Leaves a deleted directory for `fallback`. Returns a note for the model if the directory is no longer `before`.
    pub(super) fn settle(&self, before: &Path, fallback: &Path) -> Option<String> {
        let mut carried = self.0.lock();
        let deleted = carried.directory.take_if(|directory| !directory.is_dir());
        let now = carried.directory.as_deref().unwrap_or(fallback);
        match deleted {
            Some(deleted) => Some(format!("[{} is gone. All tools now work in {}.]", deleted.display(), now.display())),
            None => (now != before).then(|| format!("[Until you answer, all tools work in {}.]", now.display())),
        }
    }
}

/// One line of POSIX shell that runs `script` and then writes a report to descriptor `fd`, keeping the exit status.
///
/// The trap covers `exit` and `set -e`, and the plain call a script that sets a trap of its own. The test for a pipe
/// keeps the variables out of any file that the script may have opened under the same number.
pub(super) fn reporting(script: &str, fd: i32) -> String {
    // Windows takes back the directory and `PATH` only in its own spelling, and has no `/dev/fd` to open a pipe by.
    let (pwd, path, to) = match cfg!(windows) {
        true => (" -W", r#" "PATH=$(command -p cygpath -wp "$PATH")""#, "&"),
        false => ("", "", "/dev/fd/"),
    };
    let write = format!(r"command pwd{pwd} && command printf '\0' && command -p env -0{path} && command printf '\0'");
    let once = format!("qed_report() {{ :; }}; [ -p /dev/fd/{fd} ] && {{ {write}; }} >{to}{fd}");
    let call = "{ qed_report; } 2>/dev/null";
    format!(r#"qed_report() {{ set -- $?; {once} || :; return "$1"; }}; trap '{call}' EXIT; {script}; {call}"#)
}
