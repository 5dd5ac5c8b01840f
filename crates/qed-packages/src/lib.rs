//! Installs, updates and removes packages, in pi's folders and settings.
//!
//! Each change happens whole or not at all, also when its future is dropped or qed is killed.
//! Finding what an installed package offers
//! is `qed-config`'s job, and takes no process.

mod change;
mod choices;
mod git;
mod listing;
mod npm;
mod program;

use std::io;
use std::path::Path;

use qed_config::{Config, Package, PackageEntry, PackageSource, Scope, Source};

pub use self::change::mend;
use self::change::{Change, Turn};
pub use self::choices::{choices, choose};
use self::npm::Npm;

const SCRIPTS: [&str; 6] = ["ts", "js", "mts", "mjs", "cts", "cjs"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The words given name no package, and may have been meant as a prompt.
    #[error("{0}")]
    NoPackage(String),
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    File(#[from] qed_files::FileError),
}

type Result<T> = std::result::Result<T, Error>;

/// The versions or commits before and after an update.
pub struct Updated {
    pub from: Option<String>,
    pub to: Option<String>,
}

/// Fetches the package and lists it in the settings. An entry that it has there already keeps its filters.
pub async fn install(config: &Config, source: &str, scope: Scope) -> Result<Package> {
    let package = as_listed(config, source, scope)?;
    if let PackageSource::Path(path) = &package.source {
        check_path(&package, path)?;
    }
    let _turn = Turn::take(config, &package).await?;
    let change = fetch(config, &package).await?;
    listing::add(config, scope, &package)?;
    change.keep()?;
    Ok(package)
}

/// Takes the package out of the settings, and deletes what was fetched for it. Returns its entry's source.
pub async fn remove(config: &Config, source: &str, scope: Scope) -> Result<String> {
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        find(config, source)?.into_iter().partition(|package| package.scope == scope.into());
    let Some(package) = here.first() else {
        let advice = match elsewhere.first().map(|package| package.scope) {
            Some(Source::Project) => "this project's; add -l to remove it",
            Some(Source::Global) => "yours and not the project's; leave out -l to remove it",
            _ => "not in any settings file",
        };
        return Err(Error::Failed(format!("{source} is {advice}")));
    };
    let _turn = Turn::take(config, package).await?;
    let change = match &package.source {
        _ if package.is_borrowed || package.root.symlink_metadata().is_err() => Change::default(),
        PackageSource::Npm(npm) => Npm::new(config).uninstall(&package.store, npm).await?,
        PackageSource::Git(_) => Change::replacing(package)?,
        PackageSource::Path(_) => Change::default(),
    };
    listing::remove(config, scope, package)?;
    change.keep()?;
    Ok(package.name().to_owned())
}

/// The listed packages that `source` names, in any scope. There is at least one.
pub fn find(config: &Config, source: &str) -> Result<Vec<Package>> {
    let parse = |text: &str| PackageSource::parse(text, &config.cwd);
    let (wanted, listed) = (parse(source), Vec::from_iter(config.listed_packages().into_iter().flatten()));
    let is_named = |it: &&Package| wanted.as_ref().is_ok_and(|wanted| it.source.is_same(wanted));
    let mut found: Vec<_> = listed.iter().filter(is_named).cloned().collect();
    if found.is_empty() {
        // A path as `qed list` shows it, which is relative to its settings file.
        found.extend(listed.iter().filter(|package| package.name() == source).cloned());
    }
    if !found.is_empty() {
        return Ok(found);
    }
    wanted.map_err(Error::Failed)?;
    let prefixed: Vec<_> = ["npm", "git"].iter().flat_map(|prefix| parse(&format!("{prefix}:{source}"))).collect();
    let meant = listed.iter().find(|package| prefixed.iter().any(|source| package.source.is_same(source)));
    Err(match meant.map(Package::name).or_else(|| qed_files::nearest(source, listed.iter().map(Package::name))) {
        Some(meant) => Error::Failed(format!("no package matches {source}; did you mean {meant}?")),
        None => Error::NoPackage(format!("no package matches {source}")),
    })
}

/// Brings the package to the newest state that its source allows, and installs it if it is missing.
pub async fn update(config: &Config, package: &Package) -> Result<Updated> {
    let _turn = Turn::take(config, package).await?;
    if package.scope == Source::CommandLine {
        let cache = config.package_cache();
        qed_files::create_private_dir(&cache).map_err(at(&cache))?;
    }
    let from = revision(package).await;
    let change = match &package.source {
        PackageSource::Npm(npm) => Npm::new(config).update(package, npm).await?,
        _ => fetch(config, package).await?,
    };
    change.keep()?;
    Ok(Updated { from, to: revision(package).await })
}

/// Installs the packages that a run lacks, and refreshes those of `-e`. Says what it does, and what it cannot.
///
/// A package that cannot be had is left out, and the run goes on.
pub async fn provide(config: &Config, say: impl AsyncFn(String)) {
    for reason in config.listed_packages().into_iter().filter_map(|listed| listed.err()) {
        say(reason).await;
    }
    for package in config.named_packages.iter().chain(&config.packages()).filter(|package| !package.is_borrowed) {
        if let Err(error) = mend(config, package) {
            say(format!("cannot undo an unfinished change: {error}")).await;
        }
        let (name, is_missing) = (package.name(), !package.is_installed());
        match &package.source {
            PackageSource::Path(path) if is_missing && package.scope != Source::CommandLine => {
                say(format!("skipped {}: it does not exist", path.display())).await
            }
            PackageSource::Path(_) => {}
            _ if qed_config::is_offline() && is_missing => {
                say(format!("skipped {name}: it is not installed, and PI_OFFLINE is set")).await;
            }
            _ if is_missing => {
                say(format!("installing {name}")).await;
                if let Err(error) = update(config, package).await {
                    say(format!("skipped {name}: {error}")).await;
                }
            }
            _ if package.scope == Source::CommandLine && !qed_config::is_offline() => {
                if let Err(error) = update(config, package).await {
                    say(format!("using the cached copy of {name}: {error}")).await;
                }
            }
            _ => {}
        }
    }
}

/// The version of a package from npm, or the commit of one from git.
pub async fn revision(package: &Package) -> Option<String> {
    match package.source {
        PackageSource::Git(_) => git::head(&package.root).await.map(|commit| commit.chars().take(7).collect()),
        _ => package.version(),
    }
}

async fn fetch(config: &Config, package: &Package) -> Result<Change> {
    match &package.source {
        PackageSource::Npm(npm) => Npm::new(config).install(package, npm, npm.wanted.as_deref()).await,
        PackageSource::Git(source) => git::fetch(package, source, &Npm::new(config)).await,
        PackageSource::Path(_) => Ok(Change::default()),
    }
}

/// A path is typed from the working directory, and listed from the settings file.
fn as_listed(config: &Config, source: &str, scope: Scope) -> Result<Package> {
    let written = match PackageSource::parse(source, &config.cwd).map_err(Error::Failed)? {
        PackageSource::Path(path) => listing::relative(config, scope, &path),
        _ => source.trim().to_owned(),
    };
    config.package(PackageEntry::Whole(written), scope.into()).map_err(Error::Failed)
}

/// Any word is a path, so one that holds nothing to load is taken for a slip.
fn check_path(package: &Package, path: &Path) -> Result<()> {
    let is_script = path.extension().is_some_and(|extension| SCRIPTS.iter().any(|known| extension == *known));
    let fault = match path.is_dir() {
        _ if !path.exists() => "does not exist. A package from npm is written npm:NAME",
        true if package.is_empty() => "has no extensions, skills, prompts or themes",
        false if !is_script => "is neither a folder nor an extension's script",
        _ => return Ok(()),
    };
    Err(Error::NoPackage(format!("{} {fault}", path.display())))
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Failed(format!("{}: {error}", path.display()))
}
