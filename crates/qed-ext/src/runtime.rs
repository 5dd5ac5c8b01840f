//! What the sidecar needs on disk: Node, pi's packages, and its own scripts.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_agent::Events;
use qed_exec::Command;
use qed_files::os;
use serde_json::Value;

/// The sidecar knows where this version keeps things, so no other will do.
pub const PI_VERSION: &str = "1.11.0";
const PI_PACKAGE: &str = "@earendil-works/pi-coding-agent";
const LEAST_NODE: (u32, u32) = (22, 19);
const VERSION_TIME: Duration = Duration::from_secs(20);
const INSTALL_TIME: Duration = Duration::from_secs(600);

macro_rules! scripts {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../sidecar/", $name)))),*] };
}

const SCRIPTS: &[(&str, &str)] = scripts![
    "actions.mjs",
    "arguments.mjs",
    "environment.mjs",
    "events.mjs",
    "host.mjs",
    "keys.mjs",
    "link.mjs",
    "logins.mjs",
    "main.mjs",
    "meter.mjs",
    "models.mjs",
    "mouse.mjs",
    "overlays.mjs",
    "pi.mjs",
    "prompt.mjs",
    "providers.mjs",
    "relaunch.mjs",
    "renderers.mjs",
    "screen.mjs",
    "session.mjs",
    "stage.mjs",
    "stand-ins.mjs",
    "terminal.mjs",
    "tools.mjs",
    "ui.mjs",
];

/// For extensions that start `pi`.
const PI_SHIM: &str = "#!/bin/sh\nexec \"$QED_PROGRAM\" \"$@\"\n";

/// The command that starts the sidecar. What is missing is fetched into `cache` first.
pub async fn command(cache: &Path, events: &Events) -> Result<Command, String> {
    let unwritable = |error| format!("cannot write to {}: {error}", cache.display());
    qed_files::create_private_dir(cache).map_err(unwritable)?;
    let modules = match env::var_os("QED_NODE_MODULES").filter(|path| !path.is_empty()) {
        Some(path) => ready_made(std::path::absolute(path).map_err(|error| error.to_string())?)?,
        None => installed(cache, events).await?,
    };
    let scripts = unpacked(cache).map_err(unwritable)?;
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([scripts.join("bin")].into_iter().chain(env::split_paths(&path))).unwrap_or(path);
    Ok(Command::new(node())
        .arg(scripts.join("main.mjs"))
        .args([modules.as_os_str(), cache.as_os_str()])
        .env("PATH", path)
        .env("QED_PROGRAM", env::current_exe().map_err(|error| format!("cannot find qed itself: {error}"))?)
        .env("PI_SUBAGENT_PI_BINARY", scripts.join("bin/pi"))
        .env("PI_SUBAGENTS_PI_CODING_AGENT_PACKAGE_ROOT", modules.join(PI_PACKAGE)))
}

fn node() -> OsString {
    env::var_os("QED_NODE").filter(|program| !program.is_empty()).unwrap_or_else(|| "node".into())
}

/// Says what to install if Node is missing or too old.
pub async fn check_node() -> Result<(), String> {
    let found = match Command::new(node()).arg("--version").output(VERSION_TIME).await {
        Ok(output) => {
            let version = String::from_utf8_lossy(&output.stdout).trim().to_owned();
            let mut numbers = version.trim_start_matches('v').split('.').map(|number| number.parse().unwrap_or(0));
            if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) >= LEAST_NODE {
                return Ok(());
            }
            format!("is {version}")
        }
        Err(error) => format!("cannot be run ({error})"),
    };
    let ((major, minor), node) = (LEAST_NODE, node());
    Err(format!(
        "extensions need Node.js {major}.{minor} or later, and `{}` {found}. Install it from https://nodejs.org, or \
         name it in QED_NODE",
        node.display()
    ))
}

fn version_in(modules: &Path) -> Option<String> {
    let manifest: Value =
        serde_json::from_slice(&fs::read(modules.join(PI_PACKAGE).join("package.json")).ok()?).ok()?;
    manifest["version"].as_str().map(str::to_owned)
}

fn ready_made(modules: PathBuf) -> Result<PathBuf, String> {
    match version_in(&modules) {
        Some(version) if version == PI_VERSION => Ok(modules),
        other => Err(format!(
            "QED_NODE_MODULES must hold {PI_PACKAGE} {PI_VERSION}, and {} has {}",
            modules.display(),
            other.as_deref().unwrap_or("none")
        )),
    }
}

async fn installed(cache: &Path, events: &Events) -> Result<PathBuf, String> {
    let (home, package) = (cache.join(format!("pi-{PI_VERSION}")), format!("{PI_PACKAGE}@{PI_VERSION}"));
    let modules = home.join("node_modules");
    if version_in(&modules).is_some() {
        return Ok(modules);
    }
    check_node().await?;
    let failed = |why: String| {
        format!("cannot install {package}, which extensions import: {why}. QED_NODE_MODULES can name a folder with it")
    };
    if qed_config::is_offline() {
        return Err(failed("qed is offline".into()));
    }
    events.warn(format!("installing {package} for extensions; this happens once")).await;
    let draft = tempfile::tempdir_in(cache).map_err(|error| failed(error.to_string()))?;
    // Started outside the project, whose `.npmrc` could name another registry.
    let npm = Command::new("npm").cwd(draft.path()).args(["install", "--ignore-scripts", "--no-audit", "--no-fund"]);
    let npm = npm.args(["--loglevel", "error", "--prefix", "."]).arg(&package);
    let output = npm.output(INSTALL_TIME).await.map_err(|error| failed(format!("npm: {error}")))?;
    if !output.status.success() || version_in(&draft.path().join("node_modules")).is_none() {
        return Err(failed(format!("npm says: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    settle(draft.path(), &home, &modules.join(PI_PACKAGE).join("package.json"))
        .map_err(|error| failed(error.to_string()))?;
    Ok(modules)
}

fn unpacked(cache: &Path) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    SCRIPTS.hash(&mut hasher);
    let home = cache.join(format!("sidecar-{:016x}", hasher.finish()));
    let shim = home.join("bin/pi");
    if !shim.exists() {
        let draft = tempfile::tempdir_in(cache)?;
        SCRIPTS.iter().try_for_each(|(name, text)| fs::write(draft.path().join(name), text))?;
        fs::create_dir(draft.path().join("bin"))?;
        fs::write(draft.path().join("bin/pi"), PI_SHIM)?;
        os::set_mode(draft.path().join("bin/pi"), 0o700)?;
        settle(draft.path(), &home, &shim)?;
    }
    Ok(home)
}

/// Moves a finished folder into place. Another qed may have been first, which `proof` then shows.
fn settle(draft: &Path, home: &Path, proof: &Path) -> io::Result<()> {
    match fs::rename(draft, home) {
        Err(_) if proof.exists() => Ok(()),
        Err(_) => qed_files::remove_tree(home).and_then(|()| fs::rename(draft, home)),
        done => done,
    }
}
