//! A throwaway home and repository, from which the user's keys and project are out of reach.

mod environment;
mod fixture;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_exec::{Command, Output, Sandbox, SandboxMode, SandboxSettings};
use qed_files::os::{Canonical, symlink};
use serde_json::{Value, json};

use self::environment::Variables;
use crate::lab::Trouble;
use crate::{Lab, Packs, Scenario, entries};

/// The user's settings that say how to reach a model. The rest would make results differ in ways that none records.
const CARRIED: &[&str] = &["httpProxy", "httpIdleTimeoutMs", "inference", "oauthClientIds", "retry", "transport"];
const GIT_CONFIG: &str = "[user]\nname = qed\nemail = qed@localhost\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";

pub struct Site<'a> {
    pub lab: &'a Lab,
    pub scenario: &'a Scenario,
    pub sandbox: Sandbox,
    root: PathBuf,
    checkouts: Vec<PathBuf>,
    closed: Vec<PathBuf>,
    variables: Variables,
}

impl<'a> Site<'a> {
    /// Only a built-in scenario that no real model works on may go without the sandbox, where there is none.
    pub async fn new(lab: &'a Lab, scenario: &'a Scenario, needs_sandbox: bool) -> Result<Self, Trouble> {
        let directory = tempfile::Builder::new().prefix("qed-eval-").tempdir()?;
        let (root, checkouts) = (directory.path().canonical()?, lab.checkouts().await);
        let mut closed = closed_to_commands(lab, scenario, &checkouts)?;
        if let Some(place) = closed.iter().find(|place| root.starts_with(place)) {
            let place = place.display();
            return Err(Trouble::Broken(format!(
                "set TMPDIR to a directory outside {place}, which the agent may not read"
            )));
        }
        // The settings list what is closed, and so would tell where the project is.
        closed.extend(["private", "home/.pi/agent/settings.json"].map(|path| root.join(path)));
        let must_confine = needs_sandbox || scenario.project.is_some();
        let sandbox = Sandbox::new(SandboxSettings {
            mode: if must_confine { SandboxMode::Workspace } else { SandboxMode::Auto },
            workspace: Some(root.join("project")),
            agent_dir: root.join("home/.pi/agent"),
            writable: vec![root.join("tmp"), root.join("home/.cache")],
            hidden: closed.clone(),
            ..SandboxSettings::default()
        });
        let sandbox = sandbox.map_err(|_| Trouble::Unavailable("this system cannot enforce the sandbox".into()))?;
        for name in ["home/.pi/agent", "home/.cache", "project", "tmp", "private"] {
            qed_files::create_private_dir(root.join(name))?;
        }
        std::fs::write(root.join("home/.gitconfig"), GIT_CONFIG)?;
        let _ = directory.keep();
        Ok(Self { lab, scenario, sandbox, variables: environment::plain(&root, &checkouts), root, checkouts, closed })
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> io::Result<PathBuf> {
        let path = self.path(path);
        qed_files::write_private(&path, content.as_ref()).map(|()| path)
    }

    /// A path in the fixture, unless a link leads it out.
    pub fn inside(&self, path: &str) -> io::Result<PathBuf> {
        let (project, real) = (self.path("project"), qed_files::real(&self.path("project").join(path)));
        let leaves = || io::Error::other(format!("`{path}` leads out of the fixture"));
        real.starts_with(project).then_some(real).ok_or_else(leaves)
    }

    /// The program under test, which has no way to a model but `models`.
    pub fn qed(&self, models: Value) -> io::Result<Command> {
        self.write("home/.pi/agent/models.json", models.to_string())?;
        self.configured(json!({"retry": {"baseDelayMs": 10}}), &self.variables)
    }

    /// The program under test, with the user's keys. Its commands can read them no more than they usually can.
    pub fn qed_with_keys(&self) -> io::Result<Command> {
        let dirs = &self.lab.dirs;
        qed_files::create_private_dir(self.path("home/.qed"))?;
        qed_files::create_private_dir(dirs.state.join("slots"))?;
        let logins = ["auth.json", "models.json"].map(|name| (dirs.agent.join(name), format!("home/.pi/agent/{name}")));
        let shared = ["models", "slots"].map(|name| (dirs.state.join(name), format!("home/.qed/{name}")));
        for (original, link) in logins.into_iter().chain(shared) {
            if original.exists() && !self.path(&link).is_symlink() {
                symlink(original, self.path(&link))?;
            }
        }
        let settings = qed_files::read_json::<qed_llm::JsonObject>(dirs.agent.join("settings.json"));
        let mut settings = settings.map_err(io::Error::other)?.map(|parsed| parsed.value).unwrap_or_default();
        settings.retain(|key, _| CARRIED.contains(&key.as_str()));
        self.configured(settings.into(), &environment::with_keys(&self.root, &self.checkouts))
    }

    fn configured(&self, mut settings: Value, variables: &Variables) -> io::Result<Command> {
        let closed: Vec<_> = self.closed.iter().map(|path| path.to_string_lossy()).collect();
        settings["sandboxPaths"] = json!({"hidden": closed});
        settings["sandbox"] = json!(if self.sandbox.is_enforced() { "workspace" } else { "off" });
        settings["defaultProjectTrust"] = json!("never");
        settings["checkTimeout"] = json!(self.scenario.budget.seconds);
        self.write("home/.pi/agent/settings.json", settings.to_string())?;
        Ok(Command::new(&self.lab.program).env_clear().envs(variables).cwd(self.path("project")))
    }

    /// With no keys, but outside the sandbox.
    fn unconfined(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        Command::new(program).env_clear().envs(&self.variables).cwd(self.path("project"))
    }

    /// Runs a script in the sandbox, which stops at the first command that fails.
    pub async fn shell(&self, script: &str) -> Result<Output, Trouble> {
        self.finish(self.unconfined(qed_exec::shell::sh()).args(["-ec", script]).sandbox(&self.sandbox)).await
    }

    async fn finish(&self, command: Command) -> Result<Output, Trouble> {
        let output = command.output(Duration::from_secs(self.scenario.budget.seconds.into()));
        Ok(self.lab.cancel.run_until_cancelled(output).await.ok_or(Trouble::Cancelled)??)
    }

    pub async fn find_toolchains(&self) -> Result<(), Trouble> {
        for need in ["git"].into_iter().chain(self.scenario.needs.iter().map(String::as_str)) {
            let (probe, lack) = match need.contains(' ') {
                true => (need.to_owned(), format!("`{need}` does not work here")),
                false => (format!("command -v {need}"), format!("{need} is not installed")),
            };
            if !self.shell(&probe).await?.status.success() {
                return Err(Trouble::Unavailable(lack));
            }
        }
        Ok(())
    }
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        qed_exec::stop_background();
        // What cannot be removed is in the temporary directory, for the system to clear.
        let _ = qed_files::remove_tree(&self.root);
    }
}

/// The sandbox looks for credentials in the home directory, which is about to be another.
fn closed_to_commands(lab: &Lab, scenario: &Scenario, checkouts: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    qed_files::create_private_dir(&lab.dirs.state)?;
    let in_home = qed_files::home().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    // Shells' start-up files are where keys are exported.
    let start_up = in_home.map(|entry| entry.path()).filter(|path| path.is_file());
    let copies = qed_files::home().map(|home| home.join(".cache/qed"));
    let own = [lab.dirs.agent.clone(), lab.dirs.state.clone()].into_iter().chain(copies);
    let packs = scenario.project.as_deref().map(Packs::directory);
    // A pack may be a link to a directory elsewhere.
    let packs = packs.into_iter().flat_map(|packs| entries(&packs).unwrap_or_default());
    let closed = lab.sandbox.closed().map(Path::to_owned).chain(start_up).chain(own).chain(packs);
    Ok(closed.filter_map(|path| path.canonical().ok()).chain(checkouts.iter().cloned()).collect())
}

/// What a command printed, or else the end of its complaint.
fn printed(what: &str, output: Output) -> Result<Vec<u8>, Trouble> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(Trouble::Broken(format!(
        "{what} failed ({}): {}",
        output.status,
        complaint.trim().lines().last().unwrap_or("-")
    )))
}
