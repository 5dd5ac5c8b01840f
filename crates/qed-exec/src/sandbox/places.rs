//! Where the user's directories are, according to the environment.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use qed_files::real;

pub(super) struct Places {
    /// Resolved.
    pub home: Option<PathBuf>,
    variables: HashMap<OsString, OsString>,
}

impl Places {
    pub fn of_this_process() -> Self {
        Self::new(env::home_dir(), env::vars_os().collect())
    }

    pub fn new(home: Option<PathBuf>, variables: HashMap<OsString, OsString>) -> Self {
        Self { home: home.filter(|home| home.is_absolute()).map(|home| real(&home)), variables }
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// The value of a variable, if it is an absolute path.
    pub fn named_by(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// Expands a path that starts with `/`, `~/` or `$VARIABLE`. XDG's variables have their usual defaults.
    pub fn expand(&self, pattern: &str) -> Option<PathBuf> {
        let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
        let mut path = match first.strip_prefix('$') {
            Some("TMPDIR") if cfg!(windows) => env::temp_dir(),
            Some(name) => self.named_by(name).or_else(|| self.expand(default_of(name)?))?,
            None if first == "~" => self.home.clone()?,
            None => PathBuf::from("/"),
        };
        path.extend(Path::new(rest));
        Some(path)
    }

    /// Follows symbolic links. Most paths lie in the home directory and have none, which a look or two can tell.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let is_resolved = self.home.as_ref().is_some_and(|home| {
            let mut below_home = path.ancestors().take_while(|ancestor| ancestor != home);
            path.starts_with(home) && below_home.all(|step| step.file_name().is_some() && !step.is_symlink())
        });
        if is_resolved { path.to_owned() } else { real(path) }
    }
}

fn default_of(variable: &str) -> Option<&'static str> {
    match variable {
        "XDG_CONFIG_HOME" => Some("~/.config"),
        "XDG_DATA_HOME" => Some("~/.local/share"),
        "XDG_CACHE_HOME" if cfg!(target_vendor = "apple") => Some("~/Library/Caches"),
        "XDG_CACHE_HOME" => Some("~/.cache"),
        "CARGO_HOME" => Some("~/.cargo"),
        "TMPDIR" => Some("/tmp"),
        _ => None,
    }
}
