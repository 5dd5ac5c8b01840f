//! What is saved so that an agent behaves the same whoever wakes it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use qed_files::os::replace_umask;
use qed_secrets::{Secrets, is_secret_name};
use serde::{Deserialize, Serialize};

/// These lead to a login session, and the maker's may be long over.
const WAKERS: [&str; 8] = [
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "KRB5CCNAME",
];
/// These describe the shell or the terminal that the agent was made from.
const LEFT_OUT: [&str; 9] = ["_", "PWD", "OLDPWD", "SHLVL", "TMUX", "TMUX_PANE", "STY", "SSH_TTY", "GPG_TTY"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub agent_dir: PathBuf,
    /// Where it was made, whose settings and trust hold even if it works in a worktree.
    pub origin: PathBuf,
    /// The repository that its worktree is of.
    pub repository: Option<PathBuf>,
    pub flags: Vec<String>,
    pub environment: Environment,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Environment {
    values: BTreeMap<String, String>,
    /// Only their names are saved. Their values are the waker's.
    secrets: Vec<String>,
    umask: Option<u32>,
}

impl Environment {
    /// This process's, with `changes`.
    pub fn capture(changes: impl IntoIterator<Item = (OsString, OsString)>, known: &Secrets) -> Self {
        // It can be read only by setting it.
        let mask = replace_umask(0o077).inspect(|&mask| _ = replace_umask(mask));
        let mut saved = Self { umask: mask, ..Self::default() };
        for (name, value) in env::vars_os().chain(changes) {
            let is_kept = |name: &String| !WAKERS.contains(&&**name) && !LEFT_OUT.contains(&&**name);
            let Some(name) = name.into_string().ok().filter(is_kept) else { continue };
            match value.into_string() {
                Ok(value) if !is_secret_name(&name) && known.mask(&value) == value => {
                    saved.values.insert(name, value);
                }
                _ => saved.secrets.push(name),
            }
        }
        saved
    }

    /// Takes these for secrets, whatever they look like.
    pub fn withhold(&mut self, is_secret: impl Fn(&str) -> bool) {
        self.secrets.extend(self.values.extract_if(.., |_, value| is_secret(value)).map(|(name, _)| name));
    }

    pub(crate) fn restore(&self) -> impl Iterator<Item = (&str, OsString)> {
        let borrowed = self.secrets.iter().map(String::as_str).chain(WAKERS);
        let borrowed = borrowed.filter_map(|name| Some((name, env::var_os(name)?)));
        self.values.iter().map(|(name, value)| (name.as_str(), value.into())).chain(borrowed)
    }

    pub(crate) fn apply_umask(&self) {
        self.umask.map(replace_umask);
    }

    /// The secrets that the maker had, and this process has not.
    pub(crate) fn lacking(&self) -> Vec<&str> {
        let is_lacking = |name: &&str| env::var_os(name).is_none_or(|value| value.is_empty());
        self.secrets.iter().map(String::as_str).filter(is_lacking).collect()
    }
}
