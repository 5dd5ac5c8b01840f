//! Wires up a subagent, from its parent's parts wherever they can be shared.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use qed_agent::{Admission, Hook, Run, Tool, ToolOutput, ToolSource, async_trait};
use qed_config::{Config, Resources};
use qed_exec::{Sandbox, SandboxMode, SandboxSettings};
use qed_git::{Repository, Snapshots};
use qed_guard::{Grants, Masking};
use qed_harness::{Commands, Harness, ModelFlags, PromptFlags, Setup};
use qed_llm::{Llm, Thinking, ToolCall};
use qed_pins::Move;
use qed_roles::Role;
use qed_spawn::{Allowance, Birth, Nursery, RESEARCH, SPAWN, Subagents, Terms};
use qed_tools::ToolSettings;
use qed_usage::Accounts;
use tokio::sync::Mutex;

use super::{Safety, repair, role, tools};
use crate::cli::{Flags, Hidden};

/// These tools change nothing.
const READERS: [&str; 10] = [
    "read",
    "grep",
    "find",
    "ls",
    "context_audit",
    "codemode",
    "tool_search",
    "web_search",
    "web_fetch",
    "web_research_status",
];

/// What a conversation hands down to its children.
#[derive(Clone)]
pub struct Estate {
    pub family: Arc<Family>,
    pub config: Config,
    pub settings: ToolSettings,
    pub snapshots: Arc<Snapshots>,
    pub tools: Vec<Arc<dyn Tool>>,
    /// The last, if there are any, must see what all the others have stocked.
    pub sources: Vec<Arc<dyn ToolSource>>,
    /// Hooks that have a say in each call of the children too.
    pub policy: Vec<Arc<dyn Hook>>,
    pub allowance: Arc<Allowance>,
    /// How many ancestors it has.
    pub generation: usize,
    pub read_only_sandbox: OnceLock<Sandbox>,
}

/// What is the same for every descendant.
pub struct Family {
    pub flags: Flags,
    pub resources: Resources,
    pub prompt: PromptFlags,
    pub model: ModelFlags,
    pub accounts: Arc<Accounts>,
    /// By the pattern that a role names.
    pub connected: Mutex<HashMap<String, (Llm, Thinking)>>,
    /// Where a person's "always" is remembered.
    pub project: PathBuf,
}

pub fn allowance(config: &Config, role: Option<&Role>, accounts: &Arc<Accounts>) -> Arc<Allowance> {
    let max_turns = config.settings.max_turns.into_iter().chain(role.map(|role| role.limits.turns)).min();
    let accounts = accounts.clone();
    Allowance::new(max_turns, move || accounts.dollars_left())
}

/// Lets the conversation that `setup` describes have children.
pub fn install(subagents: Subagents, mut estate: Estate, setup: &mut Setup, sources: &mut Vec<Arc<dyn ToolSource>>) {
    estate.tools.retain(|tool| ![SPAWN, RESEARCH, "ask_question"].contains(&tool.name()));
    if !tools::not_ruled_out(vec![subagents.control_tool()], &estate.family.flags, &estate.config).is_empty() {
        sources.insert(0, Arc::new(subagents.clone()));
    }
    subagents.install(Arc::new(estate), &mut setup.hooks);
    let on_demand = std::mem::replace(&mut setup.on_demand, Box::new(|_| Vec::new()));
    setup.on_demand = Box::new(move |session| {
        subagents.attend(session);
        on_demand(session)
    });
}

#[async_trait]
impl Nursery for Estate {
    fn terms(&self) -> Terms<'_> {
        let has_writer = self.tools.iter().any(|tool| !READERS.contains(&tool.name())) || !self.sources.is_empty();
        Terms {
            config: &self.config,
            store: &self.settings.store,
            can_write: has_writer && self.settings.sandbox.mode() != SandboxMode::ReadOnly,
            allowance: &self.allowance,
            is_root: self.generation == 0,
        }
    }

    fn fan_out(&self) -> usize {
        let own = self.config.settings.subagents.max_parallel;
        self.family.accounts.purse.as_ref().map_or(own, |purse| own.min(purse.fan_out()))
    }

    fn depth(&self) -> usize {
        let (own, purse) = (self.config.settings.subagents.max_depth, self.family.accounts.purse.as_ref());
        purse.and_then(|purse| purse.depth()).map_or(own, |depth| own.min(depth)).saturating_sub(self.generation)
    }

    async fn raise(&self, birth: Birth) -> Result<Harness, String> {
        let Birth { role, worktree, cwd, session, model, instructions, hook, may_spawn, kit, events, person } = birth;
        let (role, family) = (role.as_ref(), &*self.family);
        let mut own = self.handed_down(role, worktree.as_deref(), cwd)?;
        let subagents = (may_spawn && role.is_none_or(|role| role.allows(SPAWN))).then(Subagents::default);

        let built_in = qed_tools::builtin(own.settings.clone());
        let fresh = |name: &str| built_in.iter().find(|tool| tool.name() == name).cloned();
        own.tools = self.tools.iter().map(|tool| fresh(tool.name()).unwrap_or_else(|| tool.clone())).collect();
        own.tools.extend(subagents.as_ref().map(Subagents::spawn_tool));
        if let Some(kit) = &kit {
            (own.tools, own.sources) = (kit.tools.clone(), Vec::new());
        }
        let (resources, prompt) =
            if kit.is_some() { Default::default() } else { (family.resources.clone(), family.prompt.clone()) };
        let rights = role.map(|role| role::rights(role, &own.settings.sandbox));
        if let Some(rights) = &rights {
            role::narrow(&mut own.tools, &built_in, rights, &family.flags, &own.config);
            if let Some(last) = own.sources.len().checked_sub(1) {
                own.sources.insert(last, rights.clone());
            }
        }

        let mut hooks = role::hooks(role.zip(rights.as_ref()), Some(kit.map(|kit| kit.check).unwrap_or_default()));
        own.policy.splice(..0, hooks.clone());
        hooks.extend([
            hook,
            Arc::new(Masking(own.settings.secrets.clone())) as _,
            own.guard(),
            repair::coach(&family.flags, &own.config) as _,
            Arc::new(Inherited(self.policy.clone())) as _,
        ]);
        let pattern = role.and_then(|role| role.model(&own.config.settings));
        let told = [instructions].into_iter().chain(role.map(Role::briefing)).collect::<Vec<_>>().join("\n\n");
        let mut setup = Setup {
            sessions: crate::session::sessions(&family.flags, &own.config),
            model: ModelFlags {
                wanted: pattern.clone().map(|it| role::model(it, family.model.wanted.clone())).unwrap_or_default(),
                tier: None,
                background: true,
                ..family.model.clone()
            },
            prompt: PromptFlags { role: Some(told), ..prompt },
            tools: own.tools.clone(),
            shell: fresh("bash").expect("bash is built in"),
            on_demand: Box::new(|_| Vec::new()),
            hooks,
            config: own.config.clone(),
            resources,
            session,
            store: own.settings.store.clone(),
            commands: Commands::default(),
        };
        let mut sources = own.sources.clone();
        if let Some(subagents) = subagents {
            install(subagents, own, &mut setup, &mut sources);
        }
        let mut harness = Harness::new(setup, events, person);
        harness.draw_on(sources);
        let (llm, thinking) = match pattern {
            Some(pattern) => family.connect(pattern, &harness).await?,
            None => model,
        };
        harness.borrow_model(&llm, thinking);
        Ok(harness)
    }
}

impl Estate {
    fn handed_down(&self, role: Option<&Role>, worktree: Option<&Path>, cwd: PathBuf) -> Result<Self, String> {
        let mut own = Self { generation: self.generation + 1, read_only_sandbox: OnceLock::new(), ..self.clone() };
        own.config.cwd = cwd;
        let settings = &mut own.config.settings;
        // The limits of the whole prompt are kept elsewhere, and many children should not each ask git the same.
        (settings.max_turns, settings.run_timeout, settings.context.git) = (None, None, false);
        own.settings.shell_state = None;
        if let Some(root) = worktree {
            own.settings.sandbox = moved(&self.settings.sandbox, root)?;
            // What it deletes is deleted from the parent's files too, so it may rely on snapshots only as they do.
            let undoable = settings.undo.enabled.then(|| root.to_owned());
            own.snapshots = Arc::new(Snapshots::temporary(undoable, settings.undo.max_bytes));
            // qed's own variables point into the project, however many copies lie between.
            let (from, below) = (self.family.project.clone(), own.config.cwd.strip_prefix(root));
            let cwd: PathBuf = from.iter().chain(below.unwrap_or(Path::new(""))).collect();
            own.settings.variables = Move { from, to: root.to_owned() }.worktree_variables(&cwd);
        } else if role.is_some_and(|role| role.read_only) {
            let sandbox = &self.settings.sandbox;
            let wanted = || SandboxSettings { mode: SandboxMode::ReadOnly, ..sandbox.settings().clone() };
            // Where none can be enforced, the role has no shell.
            let make = || sandbox.with_settings(wanted()).unwrap_or_else(|_| sandbox.clone());
            own.settings.sandbox = self.read_only_sandbox.get_or_init(make).clone();
        }
        Ok(own)
    }

    fn guard(&self) -> Arc<dyn Hook> {
        let Family { flags, accounts, project, .. } = &*self.family;
        let ToolSettings { sandbox, secrets, .. } = self.settings.clone();
        let safety =
            Safety { workspace: None, sandbox, secrets, snapshots: self.snapshots.clone(), hidden: Hidden::default() };
        let grants = Grants::new(&self.config.dirs.state, project, !flags.session.incognito);
        Arc::new(safety.guard(&self.config, grants, Some(accounts.clone())))
    }
}

impl Family {
    async fn connect(&self, pattern: String, harness: &Harness) -> Result<(Llm, Thinking), String> {
        let mut connected = self.connected.lock().await;
        if let Some(model) = connected.get(&pattern) {
            return Ok(model.clone());
        }
        let model = harness.model().await.map_err(|error| format!("the setting `modelClasses`: {error}"))?;
        Ok(connected.entry(pattern).or_insert(model).clone())
    }
}

/// The same sandbox around a copy of its workspace. The copy's git borrows the original's objects.
fn moved(sandbox: &Sandbox, root: &Path) -> Result<Sandbox, String> {
    let mut settings = sandbox.settings().clone();
    let original = settings.workspace.replace(root.to_owned()).unwrap_or_default();
    let copies = settings.hidden.iter().filter_map(|path| Some(root.join(path.strip_prefix(&original).ok()?)));
    settings.hidden.extend(copies.collect::<Vec<_>>());
    let own = Repository::discover(root).map(|own| own.git_dirs()).unwrap_or_default();
    let lenders = std::mem::replace(&mut settings.git_dirs, own);
    Ok(sandbox.with_settings(settings).map_err(|error| error.to_string())?.with_readable(lenders))
}

/// An ancestor's hooks, for calls alone.
struct Inherited(Vec<Arc<dyn Hook>>);

#[async_trait]
impl Hook for Inherited {
    async fn edit_call(&self, run: &Run<'_>, call: &mut std::borrow::Cow<'_, ToolCall>) -> Result<(), String> {
        for hook in &self.0 {
            hook.edit_call(run, call).await?;
        }
        Ok(())
    }

    async fn before_call(&self, run: &Run<'_>, admission: &mut Admission<'_>) -> Result<(), String> {
        for hook in &self.0 {
            hook.before_call(run, admission).await?;
        }
        Ok(())
    }

    async fn after_call(&self, run: &Run<'_>, call: &ToolCall, output: &mut ToolOutput) {
        for hook in &self.0 {
            hook.after_call(run, call, output).await;
        }
    }
}
