//! What the sandbox allows, as paths. The rule with the longest path decides.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use qed_files::os;

use super::caches::{self, Caches};
use super::places::Places;
use super::{SandboxMode, SandboxSettings, credentials};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Private,
    Credential,
    /// Open to commands. In qed's own process the same name could be the user's terminal.
    Terminal,
    Read,
    Write,
    Scratch,
}

impl Access {
    pub fn reads(self) -> bool {
        self == Self::Read || self.writes()
    }

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Scratch)
    }
}

/// The rest of `/dev` is closed, since a disk holds every file. The last six are for computing on a GPU.
#[rustfmt::skip]
const DEVICES: &[&str] = &[
    "null", "zero", "full", "random", "urandom", "shm",
    "dri", "dxg", "kfd", "nvidia0", "nvidiactl", "nvidia-uvm",
];
const TERMINALS: &[&str] = &["tty", "ptmx", "pts"];

/// Servers outside the sandbox that run nothing for their clients: the ssh agent, name lookup, logs and databases.
#[rustfmt::skip]
const SOCKETS: &[&str] = &[
    "$SSH_AUTH_SOCK", "/var/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/run/avahi-daemon",
    "/var/lib/sss/pipes", "/var/run/mDNSResponder", "/dev/log", "/var/run/postgresql", "/tmp/.s.PGSQL.5432",
    "/var/run/mysqld", "/var/lib/mysql/mysql.sock", "/tmp/mysql.sock", "/var/run/redis", "/tmp/mongodb-27017.sock",
];

/// Where tmux, X11, D-Bus and editors listen. Each of them runs commands for whoever connects.
const SHARED_SOCKET_DIRS: &[&str] = &["/tmp", "$TMUX_TMPDIR", "$XDG_RUNTIME_DIR"];

#[derive(Debug, Default)]
pub(super) struct Table {
    /// Resolved paths. A directory sorts before what is in it.
    pub rules: BTreeMap<PathBuf, Access>,
    /// Where a command may connect to a socket that was made outside the sandbox.
    pub sockets: Vec<PathBuf>,
    /// What commands need in their environment to stay within the rules.
    pub variables: Vec<(&'static str, OsString)>,
    pub workspace: Option<PathBuf>,
    git_dirs: Vec<PathBuf>,
    agent_dir: PathBuf,
    /// A temporary directory that is writable in every mode.
    own_temp: PathBuf,
    caches: Caches,
    npmrc: Option<(PathBuf, String)>,
}

impl Table {
    pub fn new(settings: &SandboxSettings, extra: &[(PathBuf, Access)], places: &Places) -> Self {
        let resolve_all = |paths: &[PathBuf]| paths.iter().map(|path| places.resolve(path)).collect::<Vec<_>>();
        let writes = settings.mode != SandboxMode::ReadOnly;
        let temp = places.resolve(&places.expand("$TMPDIR").unwrap_or_default());
        let mut table = Self {
            workspace: settings.workspace.as_ref().map(|workspace| places.resolve(workspace)),
            git_dirs: resolve_all(&settings.git_dirs),
            agent_dir: places.resolve(&settings.agent_dir),
            own_temp: temp.join(format!("qed-{}", os::user())),
            ..Self::default()
        };

        table.add_system();
        let work = table.workspace.iter().chain(&table.git_dirs);
        table.rules.extend(work.map(|path| (path.clone(), if writes { Access::Write } else { Access::Read })));
        table.rules.insert(table.agent_dir.clone(), Access::Read);
        table.add_credentials(places);
        for path in resolve_all(&settings.readable) {
            table.allow_reading(path);
        }
        if writes {
            table.rules.extend(resolve_all(&settings.writable).into_iter().map(|path| (path, Access::Write)));
        }
        table.rules.extend(resolve_all(&settings.private).into_iter().map(|path| (path, Access::Private)));
        let unwritable = extra.iter().filter(|(_, access)| *access == Access::Read);
        table.rules.extend(unwritable.map(|(path, access)| (places.resolve(path), *access)));
        table.add_temp(&temp, writes, places);
        if writes {
            table.add_caches(places);
        }
        for path in resolve_all(&settings.hidden) {
            table.rules.retain(|inner, _| !inner.starts_with(&path) || Some(inner) == table.workspace.as_ref());
            table.rules.insert(path, Access::Credential);
        }
        table.rules.extend(extra.iter().map(|(path, access)| (places.resolve(path), *access)));
        table.add_sockets(&temp, places);
        table
    }

    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|ancestor| self.rules.get(ancestor).copied()).unwrap_or(Access::Private)
    }

    /// The rules for what lies strictly inside `directory`.
    pub fn inside<'a>(&'a self, directory: &'a Path) -> impl Iterator<Item = (&'a Path, Access)> {
        use std::ops::Bound::{Excluded, Unbounded};
        let after = self.rules.range::<Path, _>((Excluded(directory), Unbounded));
        after.map(|(path, access)| (path.as_path(), *access)).take_while(move |(path, _)| path.starts_with(directory))
    }

    pub fn is_trap(&self, path: &Path) -> bool {
        // Some file systems ignore case.
        let is = |part: &std::ffi::OsStr, name: &str| part.eq_ignore_ascii_case(name);
        let steers_git = |inner: &Path| {
            let is_ref = inner.iter().next().is_some_and(|first| is(first, "refs") || is(first, "logs"));
            let names = ["hooks", "config", "config.worktree", "commondir"];
            inner.as_os_str().is_empty() || !is_ref && inner.iter().any(|part| names.iter().any(|name| is(part, name)))
        };
        let is_named = |directory: &Path, name| directory.file_name().is_some_and(|last| is(last, name));
        let within = self.workspace.as_ref().and_then(|workspace| path.strip_prefix(workspace).ok()).unwrap_or(path);
        path.starts_with(&self.agent_dir)
            || within.iter().any(|part| is(part, ".pi"))
            || (path.ancestors())
                .filter(|directory| is_named(directory, ".git") || self.git_dirs.iter().any(|known| known == directory))
                .any(|git_dir| path.strip_prefix(git_dir).is_ok_and(steers_git))
    }

    /// Makes what the rules and variables name but does not exist yet.
    pub fn prepare(&self) -> io::Result<()> {
        let failure = |cause: &dyn std::fmt::Display| io::Error::other(format!("{}: {cause}", self.own_temp.display()));
        qed_files::create_private_dir(&self.own_temp).map_err(|error| failure(&error))?;
        let found = fs::symlink_metadata(&self.own_temp)?;
        if !found.is_dir() || !os::is_own(&found) {
            return Err(failure(&"it is not a directory of this user's; remove it or set TMPDIR"));
        }
        if let Some((copy, text)) = &self.npmrc {
            // Commands can write here, so a link must not be followed. Another qed may just have made the same file.
            let _ = fs::remove_file(copy);
            File::create_new(copy).map_or(Ok(()), |mut file| file.write_all(text.as_bytes()))?;
        }
        // A cache that cannot be made is the tool's to report, if it is ever run.
        for directory in &self.caches.directories {
            let _ = fs::create_dir_all(directory);
        }
        for file in &self.caches.lock_files {
            let _ = File::create_new(file);
        }
        Ok(())
    }

    fn add_system(&mut self) {
        let dev = Path::new("/dev");
        self.rules.extend([("/".into(), Access::Read), (dev.into(), Access::Private)]);
        self.rules.extend(DEVICES.iter().map(|name| (dev.join(name), Access::Scratch)));
        self.rules.extend(TERMINALS.iter().map(|name| (dev.join(name), Access::Terminal)));
    }

    fn add_credentials(&mut self, places: &Places) {
        let mut rules = credentials::rules(places);
        rules.push((self.agent_dir.join("auth.json"), Access::Credential));
        if let Some(npmrc) = places.expand("~/.npmrc")
            && let Some(text) = credentials::npmrc_without_secrets(&npmrc)
        {
            rules.push((npmrc, Access::Credential));
            self.npmrc = Some((self.own_temp.join("npmrc"), text));
        }
        for (path, access) in rules {
            match (places.resolve(&path), access) {
                (path, Access::Read) => self.allow_reading(path),
                (path, access) => drop(self.rules.insert(path, access)),
            }
        }
    }

    fn allow_reading(&mut self, path: PathBuf) {
        if !self.access(&path).reads() {
            self.rules.insert(path, Access::Read);
        }
    }

    /// A directory is writable as a whole or not at all. If the temporary one holds something that must not be,
    /// commands are given another.
    fn add_temp(&mut self, temp: &Path, writes: bool, places: &Places) {
        let holds_home = places.home.as_ref().is_some_and(|home| home.starts_with(temp));
        if writes && !holds_home && self.inside(temp).all(|(_, access)| access.writes()) {
            self.rules.entry(temp.to_owned()).or_insert(Access::Scratch);
        } else {
            self.variables.push(("TMPDIR", self.own_temp.clone().into()));
        }
        self.rules.insert(self.own_temp.clone(), Access::Scratch);
        if let Some(home) = places.home.clone().filter(|home| self.access(home) == Access::Scratch) {
            self.rules.insert(home, Access::Read);
        }
    }

    fn add_caches(&mut self, places: &Places) {
        let mut caches = caches::find(places, &self.own_temp);
        for paths in [&mut caches.directories, &mut caches.lock_files] {
            // Where commands can write already, one of them may have left a link to anywhere.
            paths.retain(|path| {
                !path.ancestors().skip(1).any(|above| self.rules.get(above).is_some_and(|a| a.writes()))
            });
            for path in paths.iter().map(|path| places.resolve(path)) {
                if self.access(&path) == Access::Read && !places.home.as_ref().is_some_and(|h| h.starts_with(&path)) {
                    self.rules.entry(path).or_insert(Access::Scratch);
                }
            }
        }
        self.variables.append(&mut caches.variables);
        self.caches = caches;

        let npmrc_is_hidden =
            places.expand("~/.npmrc").is_some_and(|path| !self.access(&places.resolve(&path)).reads());
        let has_another =
            ["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"].iter().any(|v| places.variable(v).is_some());
        if let Some((copy, _)) = self.npmrc.as_ref().filter(|_| npmrc_is_hidden && !has_another) {
            self.variables.push(("NPM_CONFIG_USERCONFIG", copy.into()));
        }
    }

    fn add_sockets(&mut self, temp: &Path, places: &Places) {
        let expand = |patterns: &'static [&str]| patterns.iter().filter_map(|pattern| places.expand(pattern));
        let shared: Vec<_> = expand(SHARED_SOCKET_DIRS).map(|path| places.resolve(&path)).collect();
        let own = (self.rules.iter())
            .filter(|(path, access)| **access == Access::Write || *path == temp || **path == self.own_temp)
            .filter(|(path, _)| !shared.iter().any(|shared| shared.starts_with(path)))
            .map(|(path, _)| path.clone());
        self.sockets =
            expand(SOCKETS).filter(|path| path.exists()).map(|path| places.resolve(&path)).chain(own).collect();
    }
}
