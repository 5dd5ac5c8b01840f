//! This copy of qed: who owns it, and replacing or removing it if nobody else does.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use crate::Release;

/// What a release holds, from its prefix. The program itself is last, so that a failure leaves it to try again.
const PARTS: [&str; 6] = [
    "share/man/man1/qed.1",
    "share/bash-completion/completions/qed",
    "share/zsh/site-functions/_qed",
    "share/fish/vendor_completions.d/qed.fish",
    if cfg!(windows) { "bin/qed-cluster.exe" } else { "bin/qed-cluster" },
    PROGRAM,
];
const PROGRAM: &str = if cfg!(windows) { "bin/qed.exe" } else { "bin/qed" };
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const TRIAL_TIMEOUT: Duration = Duration::from_secs(30);

/// What put the binary there, and would be confused if it changed.
#[derive(Debug, PartialEq)]
pub struct Manager {
    pub name: &'static str,
    pub update: &'static str,
    pub uninstall: &'static str,
    owns: Sign,
}

#[derive(Debug, PartialEq)]
enum Sign {
    Under(&'static str),
    /// A file, from the binary's directory, and something that it holds.
    Beside(&'static str, &'static str),
}

const fn manager(name: &'static str, owns: Sign, update: &'static str, uninstall: &'static str) -> Manager {
    Manager { name, update, uninstall, owns }
}

const ITS_OWN: &str = "its own command";
static MANAGERS: [Manager; 8] = [
    manager("Scoop", Sign::Under("/scoop/apps/qed/"), "`scoop update qed`", "`scoop uninstall qed`"),
    manager("WinGet", Sign::Under("/WinGet/Packages/"), "`winget upgrade qed`", "`winget uninstall qed`"),
    manager("Homebrew", Sign::Under("/Cellar/qed/"), "`brew upgrade qed`", "`brew uninstall qed`"),
    manager("Nix", Sign::Under("/nix/store/"), "`nix profile upgrade qed`", "`nix profile remove qed`"),
    manager("mise", Sign::Under("/mise/installs/"), "`mise upgrade`", "`mise uninstall`"),
    manager("the system's package manager", Sign::Under("^/usr/bin/"), ITS_OWN, ITS_OWN),
    manager("Cargo", Sign::Beside("../.crates.toml", "\"qed "), "the same `cargo install`", "`cargo uninstall qed`"),
    manager("a source checkout", Sign::Beside(".cargo-lock", ""), "`git pull` and `cargo build`", "`cargo clean`"),
];

pub struct Installed {
    pub program: PathBuf,
}

impl Installed {
    pub fn running() -> Result<Self, String> {
        let program = std::env::current_exe().and_then(qed_files::os::canonical);
        Ok(Self {
            program: program.map_err(|error| format!("this binary was moved or replaced; start qed again: {error}"))?,
        })
    }

    pub fn manager(&self) -> Option<&'static Manager> {
        let path = format!("^{}", self.program.display()).replace('\\', "/");
        MANAGERS.iter().find(|manager| match manager.owns {
            Sign::Under(part) => path.contains(part),
            Sign::Beside(file, text) => fs::read_to_string(self.folder().join(file)).is_ok_and(|it| it.contains(text)),
        })
    }

    /// Those of a release's files that are here.
    pub fn files(&self) -> Vec<PathBuf> {
        self.parts().map(|(_, path)| path).collect()
    }

    /// Nothing changes until the new program has been seen to run on this machine.
    pub async fn replace(&self, release: &Release, archive: Vec<u8>) -> Result<(), String> {
        let folder = self.folder();
        let draft = tempfile::Builder::new().prefix(".qed-").tempdir_in(folder);
        let draft = draft.map_err(|error| format!("cannot write to {}: {}", folder.display(), error.kind()))?;
        let root = draft.path().to_owned();
        let unpacked = tokio::task::spawn_blocking(move || unpack(&archive, &root)).await;
        unpacked.map_err(io::Error::from).flatten().map_err(|error| format!("cannot unpack the archive: {error}"))?;

        let trial = qed_exec::Command::new(draft.path().join(PROGRAM)).args(["--version"]).output(TRIAL_TIMEOUT).await;
        let trial = trial.map_err(|error| format!("the new program does not start: {error}"))?;
        let version = release.version.to_string();
        if !trial.status.success() || !String::from_utf8_lossy(&trial.stdout).split_whitespace().any(|it| it == version)
        {
            let said = String::from_utf8_lossy(&trial.stderr);
            return Err(format!("the new program does not run here as version {version}. {}", said.trim()));
        }
        for (part, path) in self.parts() {
            let new = draft.path().join(part);
            // Only the programs are sure to be on the draft's file system, and only they may be running.
            let moved = match part.starts_with("bin/") {
                true => swap_in(&new, &path),
                false => fs::read(&new).and_then(|content| qed_files::write_atomic(&path, &content)),
            };
            moved.map_err(|error| format!("cannot replace {}: {error}", path.display()))?;
        }
        Ok(())
    }

    fn folder(&self) -> &Path {
        self.program.parent().unwrap_or(&self.program)
    }

    fn parts(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let (folder, prefix) = (self.folder(), self.folder().parent().filter(|_| self.folder().ends_with("bin")));
        let place = move |part: &str| match part.strip_prefix("bin/") {
            _ if part == PROGRAM => Some(self.program.clone()),
            Some(name) => Some(folder.join(name)),
            None => Some(prefix?.join(part)),
        };
        PARTS.into_iter().filter_map(move |part| Some((part, place(part).filter(|path| path.is_file())?)))
    }
}

/// Windows lets a program that runs be renamed, but not replaced. The next update removes the old one.
fn swap_in(new: &Path, program: &Path) -> io::Result<()> {
    if !cfg!(windows) {
        return fs::rename(new, program);
    }
    let aside = program.with_added_extension("old");
    fs::rename(program, &aside)?;
    let moved = fs::rename(new, program);
    let _ = if moved.is_ok() { fs::remove_file(&aside) } else { fs::rename(&aside, program) };
    moved
}

/// Removes one of [`Installed::files`]. On Windows, one that runs is moved among the temporary files.
pub fn remove(file: &Path) -> io::Result<()> {
    fs::remove_file(file).or_else(|error| match cfg!(windows) {
        true => fs::rename(file, std::env::temp_dir().join(format!("qed-{}.old", std::process::id()))),
        false => Err(error),
    })
}

/// Takes the known files alone, so no name in the archive decides where anything is written.
fn unpack(archive: &[u8], root: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(io::Read::take(flate2::read::GzDecoder::new(archive), MAX_UNPACKED_BYTES));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name: PathBuf = entry.path()?.components().skip(1).collect();
        if let Some(part) = PARTS.iter().find(|part| name == Path::new(part) && entry.header().entry_type().is_file()) {
            let path = root.join(part);
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            entry.unpack(&path)?;
            // Windows flushes only what is open for writing, which elsewhere its mode may forbid.
            fs::File::options().read(true).write(cfg!(windows)).open(&path)?.sync_all()?;
        }
    }
    match PARTS.iter().find(|part| !root.join(part).exists()) {
        Some(missing) => Err(io::Error::other(format!("it has no {missing}"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_tells_its_manager() {
        let manager = |path: &str| Installed { program: path.into() }.manager().map(|manager| manager.name);
        assert_eq!(manager("/opt/homebrew/Cellar/qed/1.0.0/bin/qed"), Some("Homebrew"));
        assert_eq!(manager("/usr/bin/qed"), Some("the system's package manager"));
        assert_eq!(manager(r"C:\Users\u\scoop\apps\qed\1.0.0\bin\qed.exe"), Some("Scoop"));
        assert_eq!(manager(r"C:\Users\u\AppData\Local\Microsoft\WinGet\Packages\qed.qed\qed.exe"), Some("WinGet"));
        assert_eq!(manager("/nowhere/usr/bin/qed"), None);
    }
}
