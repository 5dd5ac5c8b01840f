//! Wires up what keeps an unattended run from doing damage.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use qed_agent::{CommandError, Stop};
use qed_config::{CommandSafety, Config, Resources, SandboxLevel};
use qed_exec::{Registry, Sandbox, SandboxMode, SandboxSettings};
use qed_git::{Repository, Snapshots};
use qed_guard::{Auditor, Connect, Grants, Guard, Level, Terrain};
use qed_harness::Models;
use qed_llm::Meter;
use qed_secrets::{Secrets, Sources};

use crate::cli::{Flags, Hidden, erase_from_command_line};

/// The agent directory's files that hold keys or conversations.
const PRIVATE: [&str; 5] = ["auth.json", "models.json", "mcp.json", "mcp-auth.json", "sessions"];

pub struct Safety {
    pub workspace: Option<PathBuf>,
    pub sandbox: Sandbox,
    pub secrets: Secrets,
    pub snapshots: Arc<Snapshots>,
    pub hidden: Hidden,
}

impl Safety {
    pub fn new(flags: &Flags, config: &Config) -> Result<Self, CommandError> {
        let (dirs, paths) = (&config.dirs, &config.settings.sandbox_paths);
        let cluster_keys = [&config.settings.cluster.client_key, &config.settings.cluster.api_key_file];
        let workspace = qed_git::workspace(&config.cwd);
        let base = workspace.as_ref().unwrap_or(&config.cwd);
        let resolved = |paths: &[String]| paths.iter().map(|path| qed_files::resolve(base, path)).collect();
        let repository = Repository::discover(&config.cwd).filter(|found| Some(found.root()) == workspace.as_deref());
        // It has the passwords of the usual fleet, whichever state directory this run uses.
        let usual_state = qed_config::Dirs::usual_state().filter(|usual| *usual != dirs.state);
        let sandbox = Sandbox::new(SandboxSettings {
            mode: match config.settings.sandbox {
                SandboxLevel::Off => SandboxMode::Off,
                SandboxLevel::Auto => SandboxMode::Auto,
                SandboxLevel::Workspace => SandboxMode::Workspace,
                SandboxLevel::ReadOnly => SandboxMode::ReadOnly,
            },
            workspace: workspace.clone(),
            git_dirs: repository.map(|repository| repository.git_dirs()).unwrap_or_default(),
            private: std::iter::once(dirs.state.clone())
                .chain(usual_state)
                .chain(PRIVATE.map(|name| dirs.agent.join(name)))
                .chain(cluster_keys.into_iter().flatten().map(|file| qed_files::expand_home(&file.to_string_lossy())))
                .collect(),
            agent_dir: dirs.agent.clone(),
            writable: resolved(&paths.writable),
            readable: resolved(&paths.readable),
            hidden: resolved(&paths.hidden),
        });
        let secrets = Secrets::new(Sources { workspace: Some(base.clone()), agent_dir: dirs.agent.clone() });
        let (undoable, max_bytes) =
            (workspace.clone().filter(|_| config.settings.undo.enabled), config.settings.undo.max_bytes);
        let snapshots = Arc::new(match flags.session.saves() {
            true => Snapshots::new(&dirs.state, undoable, max_bytes),
            false => Snapshots::temporary(undoable, max_bytes),
        });
        let hidden = Hidden::read(&flags.gate.hidden_check)?;
        let mut sandbox = sandbox.map_err(CommandError::failed)?;
        if let Some(checkout) = &flags.checkout {
            sandbox = sandbox.with_unwritable([checkout]);
        }
        Ok(Self { workspace, sandbox, secrets, snapshots, hidden })
    }

    pub fn guard(&self, config: &Config, grants: Grants, meter: Option<Arc<dyn Meter>>) -> Guard {
        let level = match config.settings.command_safety {
            CommandSafety::None => Level::None,
            CommandSafety::Risky => Level::Risky,
            CommandSafety::All => Level::All,
        };
        let terrain = Terrain { sandbox: self.sandbox.clone(), snapshots: self.snapshots.clone() };
        Guard::new(level, terrain, grants, auditor(config, meter), self.secrets.clone())
    }

    /// Keeps the hidden checks from the model.
    pub fn hide_checks(&mut self, flags: &Flags, warnings: &mut Vec<String>) -> Result<(), CommandError> {
        let Hidden { checks, files } = &self.hidden;
        let is_in_project =
            |file: &&PathBuf| self.workspace.as_ref().is_some_and(|workspace| file.starts_with(workspace));
        if let Some(file) = files.iter().find(is_in_project) {
            let file = file.display();
            return Err(CommandError::Usage(format!(
                "move {file} out of the project, where git would show it to the model"
            )));
        }
        if !checks.is_empty()
            && erase_from_command_line(&flags.gate.hidden_check).is_err()
            && files.len() < checks.len()
        {
            warnings.push("other processes can see a hidden check among qed's arguments; give it as @FILE".into());
        }
        if !files.is_empty() {
            if !self.sandbox.is_enforced() {
                warnings.push("with no sandbox, commands can read the file of a hidden check".into());
            }
            self.sandbox = self.sandbox.with_hidden(files);
        }
        // The process that started qed may still show them.
        checks.iter().for_each(|check| self.secrets.learn("HIDDEN_CHECK", check));
        Ok(())
    }
}

pub fn registry(state_dir: &Path, secrets: Secrets) -> Registry {
    Registry::new(state_dir, move |text| secrets.mask(text).into_owned())
}

fn auditor(config: &Config, meter: Option<Arc<dyn Meter>>) -> Option<Auditor> {
    let settings = Some(&config.settings.auditor).filter(|auditor| auditor.enabled)?;
    let connect = |pattern: &String| -> Connect {
        let wanted = Arc::new((config.clone(), pattern.clone(), meter));
        Box::new(move || {
            let wanted = wanted.clone();
            Box::pin(async move {
                let (config, pattern, meter) = &*wanted;
                Models::load(config)
                    .map_err(Stop::error)?
                    .metered(meter.clone())
                    .named(pattern)
                    .await
                    .map_err(Stop::error)
            })
        })
    };
    Some(Auditor { model: settings.model.as_ref().map(connect), may_approve: settings.auto_approve })
}

/// Strips what a person who reads the instructions would not see, and warns of that and of attempts to hijack.
pub fn screen(resources: &mut Resources) {
    let files = resources.instructions.iter_mut().map(|file| (file.path.display().to_string(), file.text.as_mut()));
    let system = [("SYSTEM.md", &mut resources.system), ("APPEND_SYSTEM.md", &mut resources.append_system)];
    let system = system.map(|(name, text)| (name.to_owned(), text.as_mut()));
    let skills = resources
        .skills
        .iter_mut()
        .map(|skill| (format!("the description in {}", skill.path.display()), Some(&mut skill.description)));
    for (name, text) in files.chain(system).chain(skills).filter_map(|(name, text)| Some((name, text?))) {
        let findings = qed_secrets::suspicious(text);
        if !findings.is_empty() {
            *text = qed_secrets::without_invisible(text).into_owned();
            resources.warnings.extend(findings.iter().map(|finding| format!("{name}: {finding}")));
        }
    }
}
