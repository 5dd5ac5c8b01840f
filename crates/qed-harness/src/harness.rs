//! Puts a conversation together, and takes one prompt or command at a time through it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use qed_agent::{
    Agent, Arguments, Body, CancellationToken, CommandError, Conversation, Event, Events, Hook, Inbox, Outcome, Person,
    Report, Run, Status, Stop, Timing, Tool, ToolSource,
};
use qed_config::{Config, Delivery, Resources};
use qed_llm::{AssistantMessage, Llm, Message, Part, SystemMessage, Thinking};
use qed_session::{Session, Sessions, Store};
use tokio::sync::Mutex;

use crate::attachments::Unsaved;
use crate::compaction::Compactor;
use crate::facts::Facts;
use crate::limits::{RepeatLimit, TurnLimit};
use crate::models::{self, Handover, InUse, Pick};
use crate::settle::{self, Recovery};
use crate::{Commands, ModelFlags, Models, Overseer, PromptFlags, Router, aside, system_prompt};

/// The further tools that a session's state calls for, such as those of a goal.
pub type ToolsOnDemand = Box<dyn Fn(&mut Session) -> Vec<Arc<dyn Tool>> + Send + Sync>;

pub struct Setup {
    pub config: Config,
    pub resources: Resources,
    pub sessions: Sessions,
    pub session: Session,
    pub store: Store,
    pub model: ModelFlags,
    pub prompt: PromptFlags,
    pub tools: Vec<Arc<dyn Tool>>,
    /// The `bash` tool, whether or not the model has it.
    pub shell: Arc<dyn Tool>,
    pub on_demand: ToolsOnDemand,
    pub hooks: Vec<Arc<dyn Hook>>,
    pub commands: Commands,
}

/// What a command has made out of date in the harness that it ran in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reload {
    Settings,
    Everything,
    /// Everything, and in the directory of the session that was switched to.
    Session,
}

pub struct Harness {
    pub config: Config,
    pub resources: Resources,
    pub conversation: Conversation,
    pub commands: Commands,
    pub store: Store,
    pub router: Option<Arc<dyn Router>>,
    pub(crate) sessions: Sessions,
    pub(crate) compactor: Arc<Compactor>,
    pub(crate) shell: Arc<dyn Tool>,
    pub(crate) reload: parking_lot::Mutex<Option<Reload>>,
    pub(crate) unsaved_images: Arc<Unsaved>,
    /// Held for as long as a prompt or a summary is at work.
    pub(crate) running: Mutex<()>,
    agent: Agent,
    on_demand: ToolsOnDemand,
    facts: Arc<Facts>,
    recovery: Arc<Recovery>,
    prompt_flags: PromptFlags,
    pub(crate) model_flags: ModelFlags,
    pub(crate) in_use: Mutex<InUse>,
    pub(crate) handover: Arc<Handover>,
    /// Of the prompt that is on its way through the overseer.
    is_from_afar: AtomicBool,
    pub(crate) overseer: Option<Arc<dyn Overseer>>,
}

impl Harness {
    pub fn new(setup: Setup, events: Events, person: Person) -> Self {
        let Setup {
            config,
            resources,
            sessions,
            session,
            store,
            model,
            prompt,
            tools,
            shell,
            on_demand,
            hooks,
            commands,
        } = setup;
        let settings = &config.settings;
        let inbox = Inbox::new(Timing {
            steering_interrupts: settings.steering_interrupts,
            all_steering_at_once: settings.steering_mode == Delivery::All,
            all_follow_ups_at_once: settings.follow_up_mode == Delivery::All,
        });
        let facts = Arc::new(Facts::new(settings.context.clone()));
        let compactor = Arc::new(Compactor::new(settings, store.clone()));
        let recovery = Arc::new(Recovery::new(settings.retry.clone(), compactor.clone()));

        let handover = Arc::new(Handover { next: Default::default(), hooks: hooks.clone() });
        let mut all_hooks: Vec<Arc<dyn Hook>> = vec![handover.clone(), recovery.clone()];
        all_hooks.extend(settings.max_turns.map(|turns| Arc::new(TurnLimit(turns)) as _));
        all_hooks.extend(hooks);
        all_hooks.push(Arc::new(RepeatLimit::new(settings.repeat_limit.warn, settings.repeat_limit.stop)));
        // Compaction comes last, to measure what the others have added.
        all_hooks.extend([facts.clone() as _, compactor.clone() as _]);

        Self {
            conversation: Conversation::new(config.cwd.clone(), session, events, inbox, person),
            agent: Agent { tools, sources: Vec::new(), hooks: all_hooks, repairs: settings.tool_repair.enabled },
            on_demand,
            shell,
            reload: Default::default(),
            unsaved_images: Arc::default(),
            running: Mutex::default(),
            config,
            resources,
            commands,
            store,
            sessions,
            compactor,
            facts,
            recovery,
            prompt_flags: prompt,
            model_flags: model,
            in_use: Mutex::default(),
            handover,
            is_from_afar: AtomicBool::new(false),
            overseer: None,
            router: None,
        }
    }

    /// Adds sources of tools that come and go. Each sees what those before it have stocked.
    pub fn draw_on(&mut self, sources: impl IntoIterator<Item = Arc<dyn ToolSource>>) {
        self.agent.sources.extend(sources);
    }

    pub fn oversee(&mut self, overseer: Arc<dyn Overseer>) {
        let _ = self.compactor.overseer.set(overseer.clone());
        self.overseer = Some(overseer);
    }

    /// What the template or skill that `line` calls for stands for, if it calls for one.
    pub fn expand(&self, line: &str) -> Result<Option<String>, CommandError> {
        let expanded = self.resources.expand(line).map_err(CommandError::failed)?;
        if let (Some(overseer), Some(expansion)) = (&self.overseer, &expanded) {
            overseer.expanded(line, expansion);
        }
        Ok(expanded)
    }

    /// Works on a prompt until nothing is left to do. Fails only if no run could start, for want of a model.
    /// With no `content`, it goes on from an open question.
    pub async fn prompt(&self, content: Vec<Part>, cancel: &CancellationToken) -> Result<Outcome, CommandError> {
        match &self.overseer {
            Some(overseer) => overseer.prompt(self, content, cancel).await,
            None => self.plain_prompt(content, cancel).await,
        }
    }

    pub async fn plain_prompt(&self, content: Vec<Part>, cancel: &CancellationToken) -> Result<Outcome, CommandError> {
        cancel.run_until_cancelled(self.consult_router(&content)).await.ok_or_else(Stop::cancelled)??;
        let mut run = self.start_run(cancel).await?;
        run.is_answer = self.is_from_afar.swap(false, Ordering::Relaxed);
        Ok(self.carry_out(run, content).await)
    }

    /// Like [`prompt`](Self::prompt), from someone who cannot be asked: it answers any question that is open.
    pub async fn prompt_from_afar(
        &self,
        content: Vec<Part>,
        cancel: &CancellationToken,
    ) -> Result<Outcome, CommandError> {
        self.is_from_afar.store(true, Ordering::Relaxed);
        let outcome = self.prompt(content, cancel).await;
        self.is_from_afar.store(false, Ordering::Relaxed);
        outcome
    }

    pub(crate) async fn carry_out(&self, run: Run<'_>, content: Vec<Part>) -> Outcome {
        let _running = self.running.lock().await;
        let mut outcome = Outcome::default();
        let ending = tokio::select! {
            biased;
            ending = self.answer(&run, content) => ending,
            never = self.enforce_time_limit(&run) => match never {},
        };
        outcome.text = ending.as_ref().map(AssistantMessage::text).unwrap_or_default();
        (outcome.turns, outcome.usage) = (run.turns(), run.usage());
        if let Err(stop) = ending.and_then(|reply| settle::judge(&reply)) {
            outcome.stop(stop);
        }
        for hook in self.agent.hooks.iter().rev() {
            hook.after_run(&run, &mut outcome).await;
        }
        let synced = self.conversation.session().sync();
        if let (Err(unsaved), Status::Success) = (synced, outcome.status) {
            outcome.stop(unsaved.into());
        }
        run.emit(Event::AgentSettled { aborted: run.cancel.is_cancelled() }).await;
        outcome
    }

    pub async fn command(
        &self,
        name: &str,
        arguments: &Arguments,
        cancel: &CancellationToken,
    ) -> Result<Report, CommandError> {
        match &self.overseer {
            Some(overseer) => overseer.command(self, name, arguments, cancel).await,
            None => self.plain_command(name, arguments, cancel).await,
        }
    }

    pub async fn plain_command(
        &self,
        name: &str,
        arguments: &Arguments,
        cancel: &CancellationToken,
    ) -> Result<Report, CommandError> {
        let report = self.commands.run(self, name, arguments, cancel).await?;
        if let ("setup", Some(provider), Some(id)) =
            (name, report.data["provider"].as_str(), report.data["model"].as_str())
        {
            let pick = Pick::new(provider.into(), id.into(), None, self);
            let mut in_use = self.in_use.lock().await;
            (in_use.wishes.pick, in_use.connected) = (Some(pick), None);
            self.reload.lock().get_or_insert(Reload::Settings);
        }
        self.conversation.session().sync()?;
        let Body::Prompt(prompt) = report.body else { return Ok(report) };
        Ok(self.prompt(vec![Part::text(prompt)], cancel).await?.into())
    }

    pub fn take_reload(&self) -> Option<Reload> {
        self.reload.lock().take()
    }

    /// Takes over from a harness that was made with older settings.
    pub fn succeed(&mut self, earlier: &Self) {
        self.unsaved_images = earlier.unsaved_images.clone();
        std::mem::swap(&mut *self.conversation.session(), &mut *earlier.conversation.session());
        self.in_use.get_mut().wishes = earlier.in_use.try_lock().map(|it| it.wishes.clone()).unwrap_or_default();
    }

    /// Fails while a prompt is at work, for a command that would take the session from under it.
    pub(crate) fn require_idle(&self) -> Result<(), CommandError> {
        if self.is_running() { Err(CommandError::failed("a prompt is at work; cancel it first")) } else { Ok(()) }
    }

    pub fn is_running(&self) -> bool {
        self.running.try_lock().is_err()
    }

    /// Whether the session ended on a question that can now be asked again. With nobody there, the next prompt is
    /// its answer.
    pub fn has_open_question(&self) -> bool {
        self.conversation.person.is_present() && !self.agent.open_calls(&self.conversation).is_empty()
    }

    /// The model in use, which is chosen on first need: most commands have none.
    pub async fn model(&self) -> Result<(Llm, Thinking), CommandError> {
        if let Some(overseer) = &self.overseer {
            overseer.arrive().await;
        }
        self.in_use.lock().await.current(self).await
    }

    pub fn models(&self) -> Result<Models<'_>, CommandError> {
        let providers = self.overseer.as_ref().map(|overseer| overseer.providers()).unwrap_or_default();
        Ok(Models::load(&self.config)?
            .with_providers(providers)
            .serving(&self.model_flags, self.conversation.events.clone()))
    }

    pub fn opening(&self) -> SystemMessage {
        system_prompt::build(&self.prompt_flags, &self.resources, &self.agent.tools, &self.config.cwd)
    }

    pub async fn reconnect(&self) {
        self.in_use.lock().await.connected = None;
    }

    pub(crate) async fn start_run(&self, cancel: &CancellationToken) -> Result<Run<'_>, CommandError> {
        aside::leave_unfinished(&mut self.conversation.session())?;
        *self.handover.next.lock() = None;
        let (llm, thinking) = cancel.run_until_cancelled(self.model()).await.ok_or_else(Stop::cancelled)??;
        // A branch that was moved to may remember another model.
        models::note(&mut self.conversation.session(), llm.model(), thinking)?;
        Ok(Run::new(&self.conversation, llm, thinking, cancel))
    }

    async fn answer(&self, run: &Run<'_>, content: Vec<Part>) -> Result<AssistantMessage, Stop> {
        if self.has_open_question() && !run.is_answer {
            self.agent.reopen(run).await?;
        }
        let mut agent = self.agent.clone();
        let mut demanded = (self.on_demand)(&mut self.conversation.session());
        demanded.retain(|tool| agent.tools.iter().all(|selected| selected.name() != tool.name()));
        agent.tools.extend(demanded);
        let wanted = system_prompt::build(&self.prompt_flags, &self.resources, &agent.tools, &self.config.cwd);
        let patch = system_prompt::patch(&self.conversation.session(), wanted, agent.has_sources());
        patch.map_or(Ok(()), |patch| run.say(Message::System(patch)))?;
        self.facts.refresh(&self.conversation).await?;
        for hook in &self.agent.hooks {
            hook.before_prompt(run).await?;
        }
        if !content.is_empty() {
            run.say(Message::user(content))?;
        }
        for hook in &self.agent.hooks {
            hook.before_run(run).await?;
        }
        self.recovery.settle(&agent, run).await
    }

    /// Never returns, so that the run it aborts can clean up after itself.
    async fn enforce_time_limit(&self, run: &Run<'_>) -> std::convert::Infallible {
        if let Some(limit) = self.config.settings.run_timeout {
            tokio::time::sleep(limit).await;
            run.abort(Stop::limit(format!("stopped at the time limit of {} s (--run-timeout)", limit.as_secs_f64())));
        }
        std::future::pending().await
    }
}
