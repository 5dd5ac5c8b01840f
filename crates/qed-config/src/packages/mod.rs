//! The packages that settings and `-e` name, and the folders that qed and pi keep them in.

mod source;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::source::{GitSource, NpmSource, PackageSource};
use crate::dirs::project_dir;
use crate::{Config, ResourceKind, Source};

/// An item of the setting `packages`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a source, or an object with `source` and lists of patterns")]
pub enum PackageEntry {
    Whole(String),
    Filtered(PackageFilter),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackageFilter {
    source: String,
    autoload: Option<bool>,
    extensions: Option<Vec<String>>,
    skills: Option<Vec<String>>,
    prompts: Option<Vec<String>>,
    themes: Option<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct Package {
    pub entry: PackageEntry,
    pub source: PackageSource,
    /// One from the command line is only cached.
    pub scope: Source,
    /// The folder that it shares with other packages of its sort and scope.
    pub store: PathBuf,
    /// Where it is, or would be once installed.
    pub root: PathBuf,
    /// It only adjusts the user's copy of the package.
    pub is_borrowed: bool,
}

impl Package {
    /// The source as it was written.
    pub fn name(&self) -> &str {
        self.entry.source()
    }

    pub fn manifest(&self) -> Value {
        manifest(&self.root)
    }

    pub fn version(&self) -> Option<String> {
        self.manifest()["version"].as_str().map(Into::into)
    }

    pub fn is_installed(&self) -> bool {
        match &self.source {
            PackageSource::Npm(npm) => self.version().is_some_and(|version| npm.accepts(&version)),
            PackageSource::Git(_) | PackageSource::Path(_) => self.root.exists(),
        }
    }
}

impl PackageEntry {
    pub fn source(&self) -> &str {
        match self {
            Self::Whole(source) | Self::Filtered(PackageFilter { source, .. }) => source,
        }
    }

    /// With `"autoload": false`, it speaks only of the files that its patterns match.
    pub(crate) fn is_partial(&self) -> bool {
        matches!(self, Self::Filtered(PackageFilter { autoload: Some(false), .. }))
    }

    pub(crate) fn patterns(&self, kind: ResourceKind) -> Option<&[String]> {
        let Self::Filtered(filter) = self else { return None };
        match kind {
            ResourceKind::Extensions => filter.extensions.as_deref(),
            ResourceKind::Skills => filter.skills.as_deref(),
            ResourceKind::Templates => filter.prompts.as_deref(),
            ResourceKind::Themes => filter.themes.as_deref(),
        }
    }
}

/// The `package.json` in `dir`, or `null` if there is none that can be read.
pub fn manifest(dir: &Path) -> Value {
    qed_files::read_json(dir.join("package.json")).ok().flatten().map_or(Value::Null, |file| file.value)
}

impl Config {
    /// The package that `entry` would be if `scope` listed it.
    pub fn package(&self, entry: PackageEntry, scope: Source) -> Result<Package, String> {
        let base = match scope {
            Source::Project => project_dir(&self.origin),
            Source::CommandLine => self.cwd.clone(),
            Source::Global | Source::Default => self.dirs.agent.clone(),
        };
        let source = PackageSource::parse(entry.source(), &base)?;
        let cache = |sort: &str, key: &str| {
            let hash = qed_files::short_sha256(format!("{sort}-{key}"), 8);
            self.package_cache().join(sort).join(hash)
        };
        let is_cached = scope == Source::CommandLine;
        let (store, inside): (_, PathBuf) = match &source {
            PackageSource::Npm(npm) => {
                (if is_cached { cache("npm", "") } else { base.join("npm") }, Path::new("node_modules").join(&npm.name))
            }
            PackageSource::Git(GitSource { host, path, reference, .. }) if is_cached => {
                let key = reference.as_ref().map_or(path.clone(), |reference| format!("{path}@{reference}"));
                (cache(&format!("git-{host}"), &key), path.into())
            }
            PackageSource::Git(git) => (base.join("git"), Path::new(&git.host).join(&git.path)),
            PackageSource::Path(path) => (base, path.clone()),
        };
        Ok(Package { entry, source, scope, root: store.join(inside), store, is_borrowed: false })
    }

    /// Where the packages of single runs are kept.
    pub fn package_cache(&self) -> PathBuf {
        self.dirs.agent.join("tmp/extensions")
    }

    /// Every package that settings list, the strongest first, or why an entry names none.
    pub fn listed_packages(&self) -> Vec<Result<Package, String>> {
        let mut packages = Vec::<Result<Package, _>>::new();
        for layer in &self.layers {
            let entries = layer.values.get("packages").and_then(Value::as_array).into_iter().flatten();
            let entries = entries.filter_map(|entry| PackageEntry::deserialize(entry).ok());
            let borrowing = |own: Package| {
                let lender = packages.iter().flatten().find(|lender| lender.source.is_same(&own.source));
                match lender.filter(|_| own.entry.is_partial()) {
                    Some(lender) => Package { entry: own.entry, scope: own.scope, is_borrowed: true, ..lender.clone() },
                    None => own,
                }
            };
            let own: Vec<_> = entries.map(|entry| self.package(entry, layer.source).map(borrowing)).collect();
            packages.splice(..0, own);
        }
        packages
    }

    /// The listed packages that no stronger entry replaces.
    pub fn packages(&self) -> Vec<Package> {
        let mut kept = Vec::<Package>::new();
        for package in self.listed_packages().into_iter().flatten() {
            if !kept.iter().any(|stronger| !stronger.is_borrowed && stronger.source.is_same(&package.source)) {
                kept.push(package);
            }
        }
        kept
    }

    /// Adds the packages that `-e` names. They load even where the rest of a kind of resource is off.
    pub fn name_packages<'a>(&mut self, sources: impl IntoIterator<Item = &'a str>) -> Result<(), String> {
        for source in sources {
            let package = self.package(PackageEntry::Whole(source.into()), Source::CommandLine)?;
            self.named_packages.push(package);
        }
        Ok(())
    }
}
