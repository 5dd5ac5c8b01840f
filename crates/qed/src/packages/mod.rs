//! `qed install`, `remove`, `uninstall`, `update`, `list` and `config`.

mod choose;

use clap::{Args, Command};
use qed_agent::{CommandError, Report, Stop};
use qed_config::{Config, Package, PackageEntry, PackageSource, ResourceKind, Scope, Source, Trust};
use qed_packages::{Error, Updated};
use serde_json::{Value, json};

pub use self::choose::CONFIG;
use crate::families::{Call, Exit, Family};
use crate::front::Console;
use crate::{setup, signals};

pub const INSTALL: Family = Family {
    name: "install",
    grammar: |it| Target::augment_args(it).about("Fetch a package, and add it to the settings"),
    run: |call| Box::pin(install(call)),
};
pub const REMOVE: Family = Family {
    name: "remove",
    grammar: |it| Target::augment_args(it).about("Take a package out of the settings, and delete what was fetched"),
    run: |call| Box::pin(remove(call)),
};
pub const UNINSTALL: Family = Family { name: "uninstall", ..REMOVE };
pub const UPDATE: Family = Family { name: "update", grammar: Update::augment_args, run: |call| Box::pin(update(call)) };
pub const LIST: Family = Family {
    name: "list",
    grammar: |it: Command| it.about("Show the packages in the settings"),
    run: |call| Box::pin(list(call)),
};

#[derive(Args)]
struct Target {
    #[arg(help = "npm:NAME[@VERSION], git:HOST/PATH[@REF], a repository's URL, or a path")]
    source: String,
    /// For this project, in .pi
    #[arg(short, long)]
    local: bool,
}

/// Update qed, its packages, or the catalogue of models
#[derive(Args)]
struct Update {
    /// This package alone
    source: Option<String>,
    /// The same
    #[arg(long, value_name = "SOURCE", conflicts_with_all = ["source", "extensions", "itself"])]
    extension: Option<String>,
    /// Every package
    #[arg(long)]
    extensions: bool,
    /// The catalogue of models
    #[arg(long, conflicts_with_all = ["source", "extension", "extensions", "itself"])]
    models: bool,
    /// Every package, and then qed
    #[arg(long, conflicts_with_all = ["source", "extension", "models"])]
    all: bool,
    /// qed, which is the default
    #[arg(long = "self")]
    itself: bool,
    /// Install qed again, though it is up to date
    #[arg(long)]
    force: bool,
}

/// Gets the packages of a run ready. With none, it does nothing.
pub async fn provide(config: &Config, console: &Console) {
    qed_packages::provide(config, async |message| console.warn(&message)).await;
}

async fn install(call: Call) -> Exit {
    let Target { source, local } = call.subcommand()?;
    let (config, scope) = scoped(&call, local)?;
    call.console.progress(&format!("Installing {}", qed_draw::harmless(&source)));
    let installed = until_cancelled(qed_packages::install(&config, &source, scope)).await?;
    let package = installed.map_err(|error| refusal(error, "install", &source))?;
    if local && !config.would_trust() {
        call.console.warn("it loads once this project is trusted: run `qed /trust`, or pass -a");
    }
    let offered = ResourceKind::ALL.map(|kind| (package.count(kind), kind.key()));
    let counted = |&(count, name): &(usize, &str)| format!("{count} {}", &name[..name.len() - usize::from(count == 1)]);
    let offered: Vec<_> = offered.iter().filter(|(count, _)| *count > 0).map(counted).collect();
    let offered = if offered.is_empty() { "it has nothing that qed can load".into() } else { offered.join(", ") };
    call.print(&Report::text(format!("Installed {source}: {offered}"), describe(&package).await))
}

async fn remove(call: Call) -> Exit {
    let Target { source, local } = call.subcommand()?;
    let (config, scope) = scoped(&call, local)?;
    let removed = until_cancelled(qed_packages::remove(&config, &source, scope)).await?;
    let removed = removed.map_err(|error| refusal(error, "remove", &source))?;
    call.print(&Report::text(format!("Removed {source}"), json!({"source": removed})))
}

async fn update(call: Call) -> Exit {
    let Update { source, extension, extensions, models, all, itself, force } = call.subcommand()?;
    let config = call.config()?;
    if models {
        return call.print(&crate::update::models(&config).await?);
    }
    let is_named = matches!(source.as_deref(), Some("self" | "pi" | "qed"));
    let source = extension.or(source.filter(|_| !is_named));
    let wants_packages = all || extensions || source.is_some();
    let code = if wants_packages { update_packages(&call, &config, source).await? } else { 0 };
    if wants_packages && !(all || itself || is_named) {
        return Ok(code);
    }
    let updated = until_cancelled(crate::upkeep::update(config.settings.http_proxy.clone(), force)).await??;
    Ok(call.print(&updated)?.max(code))
}

async fn update_packages(call: &Call, config: &Config, source: Option<String>) -> Exit {
    let mut packages = match &source {
        Some(source) => qed_packages::find(config, source).map_err(|error| refusal(error, "update", source))?,
        None => listed(config, &call.console),
    };
    packages.retain(|package| !package.is_borrowed && !matches!(package.source, PackageSource::Path(_)));
    if qed_config::is_offline() && !packages.is_empty() {
        return Err(CommandError::failed("nothing was updated, because PI_OFFLINE is set"));
    }
    until_cancelled(update_each(call, config, &packages)).await?
}

/// One failure does not hold the others back.
async fn update_each(call: &Call, config: &Config, packages: &[Package]) -> Exit {
    let (mut lines, mut data, mut has_failed) = (Vec::new(), Vec::new(), false);
    for package in packages {
        let (name, scope) = (package.name(), scope_name(package.scope));
        call.console.progress(&format!("Checking {}", qed_draw::harmless(name)));
        match qed_packages::update(config, package).await {
            Ok(Updated { from, to }) => {
                let [before, after] = [&from, &to].map(|revision| revision.as_deref().unwrap_or("none"));
                let step =
                    if from == to { format!("is up to date at {after}") } else { format!("{before} -> {after}") };
                lines.push(format!("{name} {step}"));
                data.push(json!({"source": name, "scope": scope, "from": from, "to": to}));
            }
            Err(error) => {
                call.console.tell(&format!("{name}: {error}"));
                lines.push(format!("{name} is as it was"));
                data.push(json!({"source": name, "scope": scope, "error": error.to_string()}));
                has_failed = true;
            }
        }
    }
    let text = if lines.is_empty() { "There is no package to update.".into() } else { lines.join("\n") };
    Ok(call.print(&Report::text(text, data.into()))?.max(has_failed.into()))
}

async fn list(call: Call) -> Exit {
    let config = setup::settle_trust(&call.flags, call.config()?, &call.console)?;
    let mut data = Vec::new();
    for package in listed(&config, &call.console) {
        qed_packages::mend(&config, &package).map_err(CommandError::failed)?;
        data.push(describe(&package).await);
    }
    if data.is_empty() {
        return call.print(&Report::text("No packages are installed.", data.into()));
    }
    let row = |package: &Value| {
        let text = |key, or| package[key].as_str().unwrap_or(or).to_owned();
        let source = text("source", "") + if package["filtered"] == true { " (filtered)" } else { "" };
        [source, text("scope", ""), text("version", ""), text("path", "not installed")]
    };
    let rows: Vec<_> = data.iter().map(row).collect();
    call.print(&Report::table(["Package", "Scope", "Version", "Path"], rows, data.into()))
}

/// The settings, and which file to change. A project's is changed only if the project is trusted, or has none yet.
fn scoped(call: &Call, local: bool) -> Result<(Config, Scope), CommandError> {
    let config = call.config()?;
    if !local {
        return Ok((config, Scope::Global));
    }
    let config = setup::settle_trust(&call.flags, config, &call.console)?;
    // npm and git obey the files that they find in these folders.
    let is_fresh = || !["npm", "git"].iter().any(|store| config.cwd.join(".pi").join(store).exists());
    let is_allowed = match config.trust {
        Trust::NotNeeded => call.flags.trust().unwrap_or_else(|| is_fresh() || config.would_trust()),
        trust => trust == Trust::Trusted,
    };
    match is_allowed {
        true => Ok((config, Scope::Project)),
        false => Err(CommandError::failed("this project is not trusted; pass -a or run `qed /trust` to change it")),
    }
}

fn listed(config: &Config, console: &Console) -> Vec<Package> {
    let packages = config.listed_packages().into_iter();
    packages.filter_map(|package| package.inspect_err(|reason| console.warn(reason)).ok()).collect()
}

async fn describe(package: &Package) -> Value {
    json!({
        "source": package.name(),
        "scope": scope_name(package.scope),
        "filtered": matches!(package.entry, PackageEntry::Filtered(_)),
        "version": qed_packages::revision(package).await,
        "path": package.is_installed().then(|| package.root.to_string_lossy()),
    })
}

fn scope_name(scope: Source) -> &'static str {
    match scope {
        Source::Default => "qed",
        Source::Global => "user",
        Source::Project => "project",
        Source::CommandLine => "run",
    }
}

/// Dropping the work is what undoes it.
async fn until_cancelled<T>(work: impl Future<Output = T>) -> Result<T, CommandError> {
    let quit = signals::cancellation().map_err(CommandError::failed)?;
    Ok(quit.run_until_cancelled(work).await.ok_or_else(Stop::cancelled)?)
}

fn refusal(error: Error, command: &str, source: &str) -> CommandError {
    CommandError::failed(match error {
        Error::NoPackage(reason) if !source.contains([':', '/']) => {
            format!("{reason}. To send these words as a prompt: qed ask {command} {source}")
        }
        error => error.to_string(),
    })
}
