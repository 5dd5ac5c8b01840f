//! `/update` and `/uninstall`: qed's care of its own files.

use std::path::{Path, PathBuf};

use qed_agent::{
    Approval, Arguments, Command, CommandError, CommandSpec, Decision, Host, Needs, Report, Stop, async_trait,
};
use qed_config::{Config, Dirs};
use qed_llm::Http;
use qed_release::{Installed, Releases, VERSION};
use qed_secrets::Secrets;
use serde_json::json;

pub const COMMANDS: &[CommandSpec] = &[
    CommandSpec { name: "update", usage: "[--force]", summary: "Install the newest qed", needs: Needs::Nothing },
    CommandSpec {
        name: "uninstall",
        usage: "[--purge] [--yes]",
        summary: "Remove qed, and with --purge the data that is its alone",
        needs: Needs::Nothing,
    },
];

pub struct Upkeep {
    pub dirs: Dirs,
    pub proxy: Option<String>,
    pub secrets: Secrets,
}

#[async_trait]
impl Command for Upkeep {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, name: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let work = async {
            match name {
                _ if !arguments.words.is_empty() => Err(CommandError::Arguments),
                "update" => update(self.proxy.clone(), arguments.has("--force")).await,
                _ => self.uninstall(host, arguments).await,
            }
        };
        host.cancel().run_until_cancelled(work).await.ok_or_else(Stop::cancelled)?
    }
}

pub async fn update(proxy: Option<String>, force: bool) -> Result<Report, CommandError> {
    let swap = async {
        let installed = Installed::running()?;
        if let Some(manager) = installed.manager() {
            return Err(format!("it comes from {}, so use {}", manager.name, manager.update));
        } else if qed_config::is_offline() {
            return Err("PI_OFFLINE is set".into());
        }
        let releases = Releases::locate(Http::new(proxy))?;
        let newest = releases.newest().await?;
        let version = newest.version.to_string();
        if !(newest.is_newer() || force && version == VERSION) {
            return Ok((format!("qed {VERSION} is up to date"), VERSION.into()));
        }
        installed.replace(&newest, releases.archive(&newest).await?).await?;
        Ok((format!("qed {VERSION} -> {version}. Start it again to use the new one"), version))
    };
    let (text, version) =
        swap.await.map_err(|reason| CommandError::failed(format!("qed was not updated: {reason}")))?;
    Ok(Report::text(text, json!({"from": VERSION, "to": version})))
}

/// Tells of a newer version, once the screen has been up for a while.
pub fn remind(config: &Config, events: qed_agent::Events) {
    let (state, http) = (config.dirs.state.clone(), Http::new(config.settings.http_proxy.clone()));
    tokio::spawn(async move {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        if let Some(message) = qed_release::reminder(&state, http).await {
            events.emit(qed_agent::Event::Notice { message }).await;
        }
    });
}

impl Upkeep {
    async fn uninstall(&self, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let installed = Installed::running().map_err(CommandError::failed)?;
        let by_manager = installed.manager().map(|it| format!("qed comes from {}, so use {}", it.name, it.uninstall));
        let mut doomed = if arguments.has("--purge") { Vec::from_iter(self.purgeable()?) } else { Vec::new() };
        match &by_manager {
            Some(advice) if doomed.is_empty() => {
                return Err(CommandError::failed(format!("nothing was removed: {advice}")));
            }
            Some(_) => {}
            None => doomed.extend(installed.files()),
        }
        let names = Vec::from_iter(doomed.iter().map(|path| path.display().to_string()));
        if !arguments.has("--yes") {
            let lost = "undo, usage, agents and missions go too, with any work left in their worktrees";
            let reasons = names.iter().cloned().chain(arguments.has("--purge").then(|| lost.into())).collect();
            let approval = Approval { subject: "Remove qed".into(), reasons, ..Approval::default() };
            let unasked = || Stop::needs_person("/uninstall needs a yes, or --yes; nothing was removed");
            if let Decision::No { .. } = host.conversation().person.approve(approval).await.ok_or_else(unasked)? {
                return Ok(Report::text("Nothing was removed", json!({"removed": []})));
            }
        }
        for path in &doomed {
            let removed = if path.is_dir() { qed_files::remove_tree(path) } else { qed_release::remove(path) };
            removed.map_err(|error| CommandError::failed(format!("cannot remove {}: {error}", path.display())))?;
        }
        let kept = [&self.dirs.agent, &self.dirs.state].into_iter().filter(|path| path.exists());
        let lines = (names.iter().map(|name| format!("Removed {name}")))
            .chain(kept.map(|path| format!("Kept {}", path.display())))
            .chain(by_manager);
        Ok(Report::text(Vec::from_iter(lines).join("\n"), json!({"removed": names})))
    }

    /// The state directory, if there is one, and it holds nothing of anyone else's and is not in use.
    fn purgeable(&self) -> Result<Option<PathBuf>, CommandError> {
        let state = &self.dirs.state;
        let holds = |path: &Path| qed_files::real(path).starts_with(qed_files::real(state));
        let reason = if !state.exists() {
            return Ok(None);
        } else if Dirs::usual_state().as_ref() != Some(state) || state.is_symlink() {
            "is a place that you chose, which may hold other things; remove it yourself"
        } else if holds(&self.dirs.agent) {
            "holds the directory that is shared with pi"
        } else if self.is_in_use()? {
            "is in use; end what `qed /fleet`, `qed worker list` and `qed jobs` show"
        } else {
            return Ok(Some(state.clone()));
        };
        Err(CommandError::failed(format!("nothing was removed: {} {reason}", state.display())))
    }

    fn is_in_use(&self) -> Result<bool, CommandError> {
        let fleet = qed_fleet::Fleet::open(&self.dirs.state, None)?;
        let jobs =
            crate::setup::registry(&self.dirs.state, self.secrets.clone()).list().map_err(CommandError::failed)?;
        let has_agents = fleet.list()?.iter().any(|agent| agent.pid.is_some());
        Ok(has_agents || !jobs.is_empty() || !fleet.journal().crew.alive().is_empty())
    }
}
