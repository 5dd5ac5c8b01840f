//! Drives npm, pnpm or Bun with the arguments that pi gives them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use nodejs_semver::Version;
use qed_config::{Config, NpmSource, Package, Source};
use serde_json::Value;

use crate::change::Change;
use crate::program::{self, TO_FETCH, TO_LOOK};
use crate::{Error, Result, at};

const MANIFEST: &str = "{\n  \"name\": \"pi-extensions\",\n  \"private\": true\n}";
const INSTALL_SCRIPTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Npm,
    Pnpm,
    Bun,
    Other,
}

pub struct Npm<'a> {
    program: &'a str,
    arguments: &'a [String],
    dialect: Dialect,
    cwd: &'a Path,
}

impl<'a> Npm<'a> {
    pub fn new(config: &'a Config) -> Self {
        let words = &config.settings.npm_command;
        let (program, arguments) = words.split_first().map_or(("npm", &[][..]), |(first, rest)| (first, rest));
        // A wrapper, such as `mise exec node@22 -- pnpm`, names the manager last.
        let wrapped = words.rsplit(|word| word == "--").next().unwrap_or_default();
        let named = wrapped.iter().find_map(|word| match word.rsplit('/').next()? {
            "npm" => Some(Dialect::Npm),
            "pnpm" => Some(Dialect::Pnpm),
            "bun" => Some(Dialect::Bun),
            _ => None,
        });
        let dialect = named.unwrap_or(if words.is_empty() { Dialect::Npm } else { Dialect::Other });
        Self { program, arguments, dialect, cwd: &config.cwd }
    }

    pub async fn install(&self, package: &Package, source: &NpmSource, wanted: Option<&str>) -> Result<Change> {
        let change = Change::in_place(&package.store)?;
        let manifest = package.store.join("package.json");
        if !manifest.exists() {
            fs::write(&manifest, MANIFEST).map_err(at(&manifest))?;
        }
        let spec = wanted.map_or(source.name.clone(), |wanted| format!("{}@{wanted}", source.name));
        self.run_on(&package.store, "install", &spec, self.without_peers()).await?;
        match package.is_installed() {
            true => Ok(change),
            false => Err(Error::Failed(format!("{} did not put {spec} in {}", self.program, package.root.display()))),
        }
    }

    pub async fn update(&self, package: &Package, source: &NpmSource) -> Result<Change> {
        // With the name alone, npm would stay within the range that it saved last time.
        let wanted = source.wanted.as_deref().unwrap_or("latest");
        if let Some(installed) = package.version().filter(|version| source.accepts(version)) {
            if source.is_pinned() {
                return Ok(Change::default());
            }
            match self.newest(package, &format!("{}@{wanted}", source.name)).await {
                Ok(Some(newest)) if Version::parse(installed).is_ok_and(|installed| installed >= newest) => {
                    return Ok(Change::default());
                }
                // A run that has a copy does not wait for a second failure.
                Err(error) if package.scope == Source::CommandLine => return Err(error),
                _ => {}
            }
        }
        self.install(package, source, Some(wanted)).await
    }

    pub async fn uninstall(&self, store: &Path, source: &NpmSource) -> Result<Change> {
        let change = Change::in_place(store)?;
        let flags = if matches!(self.dialect, Dialect::Pnpm | Dialect::Bun) { &[] } else { self.without_peers() };
        self.run_on(store, "uninstall", &source.name, flags).await?;
        Ok(change)
    }

    /// Installs what a checkout needs to run. One that needs nothing takes no Node.
    pub async fn furnish(&self, checkout: &Path) -> Result<()> {
        let manifest = qed_config::manifest(checkout);
        let has_some = |key: &&str| manifest[key].as_object().is_some_and(|names| !names.is_empty());
        let needs_npm = ["dependencies", "optionalDependencies"].iter().any(has_some)
            || !manifest["workspaces"].is_null()
            || INSTALL_SCRIPTS.iter().any(|script| manifest["scripts"][script].is_string());
        let flags = match self.dialect {
            _ if !needs_npm => return Ok(()),
            Dialect::Npm | Dialect::Bun => [&["--omit=dev"], self.without_peers()].concat(),
            Dialect::Pnpm => [&["--prod"], self.without_peers()].concat(),
            Dialect::Other => Vec::new(),
        };
        self.run(checkout, "install", &flags, TO_FETCH).await.map(drop)
    }

    /// pi's libraries are peers of most packages, and the host supplies them.
    fn without_peers(&self) -> &'static [&'static str] {
        match self.dialect {
            Dialect::Npm | Dialect::Other => &["--legacy-peer-deps", "--no-audit", "--no-fund"],
            Dialect::Bun => &["--omit=peer"],
            Dialect::Pnpm => &[
                "--config.auto-install-peers=false",
                "--config.strict-peer-dependencies=false",
                "--config.strict-dep-builds=false",
            ],
        }
    }

    /// Asked from the store, so that the `.npmrc` of a project that is not trusted has no say.
    async fn newest(&self, package: &Package, spec: &str) -> Result<Option<Version>> {
        let answer = self.run(&package.store, "view", &[spec, "version", "--json"], TO_LOOK).await?;
        let versions = match serde_json::from_str(&answer).unwrap_or_default() {
            Value::Array(versions) => versions,
            version => vec![version],
        };
        Ok(versions.iter().filter_map(|version| Version::parse(version.as_str()?).ok()).max())
    }

    async fn run_on(&self, store: &Path, action: &str, spec: &str, flags: &[&str]) -> Result<()> {
        // Through a symbolic link, npm writes wrong paths into its lock file.
        let store = qed_files::real(store);
        let place = if self.dialect == Dialect::Bun { "--cwd" } else { "--prefix" };
        self.run(self.cwd, action, &[&[spec, place, &store.to_string_lossy()], flags].concat(), TO_FETCH)
            .await
            .map(drop)
    }

    async fn run(&self, dir: &Path, action: &str, words: &[&str], limit: Duration) -> Result<String> {
        if qed_config::is_offline() && !matches!(self.dialect, Dialect::Npm | Dialect::Pnpm) {
            return Err(Error::Failed(format!("PI_OFFLINE is set, and {} might use the network", self.program)));
        }
        let command = program::command(self.program).args(self.arguments).arg(action).args(words).cwd(dir);
        program::run(command, [self.program, action], limit).await
    }
}
