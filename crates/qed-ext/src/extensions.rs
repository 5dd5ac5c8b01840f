//! The extensions of one conversation: starting them, what they have registered, and asking them things.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use qed_agent::{CancellationToken, CommandError, CommandSpec, Conversation, Event, Tool, async_trait};
use qed_config::{Config, Resources};
use qed_harness::Harness;
use qed_llm::{JsonObject, Llm, Meter, Model, Tab, Thinking};
use qed_mcp::{Hub, Shaper};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Notify, OnceCell};
use tokio::time::{sleep, timeout};

use crate::outbox::Outbox;
use crate::runtime;
use crate::sidecar::{Answer, Incoming, Listener, Pending, Sidecar};
use crate::terminal::Program;
use crate::tools::Definition;

/// How long an extension has to wind up once it is cancelled, or to show that it is alive.
pub(crate) const GRACE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(250);
/// Time for `session_shutdown`. It is short, since a person who reloads may be doing so because of a hang.
const SHUTDOWN_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Tui,
    Rpc,
    Json,
    Print,
}

/// What a sidecar is started for. It serves one harness after another for as long as this stays the same.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Launch {
    pub files: Vec<PathBuf>,
    pub cwd: PathBuf,
    pub mode: Mode,
    /// Those of the command line that qed does not know, with their values.
    pub flags: Vec<(String, Option<String>)>,
}

/// What flags and settings say of a tool: `Some(true)` if they name it, and `Some(false)` if they rule it out.
type ToolChoice = Box<dyn Fn(&str) -> Option<bool> + Send + Sync>;

/// What the extensions are given of the harness that they serve.
pub struct Context {
    pub conversation: Conversation,
    pub config: Config,
    pub shaper: Arc<Shaper>,
    pub meter: Arc<dyn Meter>,
    /// Takes the servers that they register, unless qed's MCP client is off.
    pub mcp: Option<Arc<Hub>>,
    /// qed's own tools that are on, or that an extension may turn on, and which of the two.
    pub tools: Vec<(Arc<dyn Tool>, bool)>,
    pub choice: ToolChoice,
    pub is_read_only: bool,
    /// Commands that an extension cannot replace.
    pub reserved: Vec<&'static str>,
    /// Patterns, as in `--models`.
    pub scope: Vec<String>,
    /// A model in pi's shape.
    pub describe: fn(&Model) -> Value,
}

/// Resources that extensions bring.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Discovered {
    pub skills: Vec<PathBuf>,
    pub templates: Vec<PathBuf>,
    pub themes: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Registered {
    pub events: HashSet<String>,
    pub tools: Vec<Arc<Definition>>,
    /// With their descriptions.
    pub commands: Vec<(String, String)>,
    pub providers: JsonObject,
    /// As `mcp.json` would have them.
    pub servers: JsonObject,
}

#[derive(Default)]
pub(crate) struct State {
    pub registered: Registered,
    pub commands: &'static [CommandSpec],
    /// Tools that an extension has turned on or off.
    pub switched: HashMap<String, bool>,
    /// Why the extensions are not all there.
    pub fault: Option<String>,
    pub model: Option<(Value, Thinking)>,
    pub llm: Option<Llm>,
    /// The extensions' own requests that are under way.
    pub tabs: HashMap<u64, Tab>,
    pub resources: Resources,
    /// Lines on their way to the `input` handlers, each with what it was expanded to, the latest first.
    pub expansions: VecDeque<(String, String)>,
    pub has_new_providers: bool,
    /// What the system prompt is made of, and every command, as the sidecar is given them.
    pub prompt_parts: Value,
    pub offered: Value,
    /// Cancels the run in hand.
    pub run: Option<CancellationToken>,
    /// The system prompt of the run in hand, if an extension has changed it.
    pub prompt: Option<String>,
    /// The calls of this turn whose results are to end the run.
    pub last_calls: HashSet<String>,
    pub outbox: Outbox,
    pub errands: VecDeque<Incoming>,
    pub dialogs: HashMap<u64, CancellationToken>,
    pub wants_to_quit: bool,
    /// It is being ended on purpose.
    pub is_closing: bool,
}

pub struct Extensions {
    pub launch: Launch,
    pub(crate) me: Weak<Self>,
    pub(crate) state: Mutex<State>,
    /// Fires when there is an errand.
    pub(crate) bell: Notify,
    /// Fires when the screen has let go of the terminal.
    pub(crate) lent: Notify,
    /// Held for a prompt, and for those that extensions add to it.
    pub(crate) turn: tokio::sync::Mutex<()>,
    is_reload: bool,
    context: Mutex<Option<Arc<Context>>>,
    sidecar: OnceCell<Result<Sidecar, String>>,
    loaded: OnceCell<()>,
    started: OnceCell<Discovered>,
}

impl Extensions {
    /// Starts nothing yet.
    pub fn new(launch: Launch, is_reload: bool) -> Arc<Self> {
        let (state, bell, lent, turn, context, sidecar, loaded, started) = Default::default();
        Arc::new_cyclic(|me| Self {
            launch,
            me: me.clone(),
            state,
            bell,
            lent,
            turn,
            is_reload,
            context,
            sidecar,
            loaded,
            started,
        })
    }

    /// Comes before any other use.
    pub fn attach(&self, context: Context) {
        *self.context.lock() = Some(Arc::new(context));
        self.register_servers(&self.state.lock());
    }

    pub fn is_alive(&self) -> bool {
        self.sidecar().is_ok_and(Sidecar::is_alive)
    }

    /// Loads the extensions and starts their session, once. Fails for as long as one of them is missing, since it
    /// might have guarded something.
    pub async fn start(&self, harness: &Harness) -> Result<Discovered, CommandError> {
        self.load().await;
        let start = || async {
            let reason = if self.is_reload { "reload" } else { "startup" };
            self.begin(harness, json!({"reason": reason})).await
        };
        let discovered = self.beside(harness, self.started.get_or_init(start)).await.clone();
        self.describe(harness);
        self.fault().map_or(Ok(discovered), |fault| Err(CommandError::failed(fault)))
    }

    /// Ends the extensions' session, and the sidecar. `reason` is `quit` or `reload`.
    pub async fn close(&self, harness: &Harness, reason: &str) {
        let Ok(sidecar) = self.sidecar() else { return };
        if self.has_started() && self.is_responsive().await {
            let mut ending = sidecar.ask("end", json!({"reason": reason}));
            let _ = timeout(SHUTDOWN_TIME, self.beside(harness, ending.answer())).await;
        }
        self.state.lock().is_closing = true;
        let _ = timeout(GRACE, sidecar.ask("exit", Value::Null).answer()).await;
        sidecar.stop("was stopped");
        self.state.lock().tabs.clear();
    }

    /// What the `project_trust` handlers say of the project, if anything, and whether that is to be remembered.
    pub async fn judge_trust(&self) -> Option<(bool, bool)> {
        self.load().await;
        read(self.announce("project_trust", || json!({"cwd": self.launch.cwd.to_string_lossy()})).await).ok()
    }

    /// Passes on what the screen says to the extensions' components.
    pub fn tell(&self, message: Value) {
        if message == "lent" { self.lent.notify_waiters() } else { self.notify("screen", message) }
    }

    pub(crate) fn has_started(&self) -> bool {
        self.started.initialized()
    }

    /// Why the extensions are not all there.
    pub fn fault(&self) -> Option<String> {
        self.state.lock().fault.as_ref().map(|fault| format!("{fault}\nTo go on without extensions, pass -ne"))
    }

    pub(crate) async fn load(&self) {
        let load = || async {
            let fault = match self.spawn().await {
                Ok(()) => return,
                Err(fault) if self.is_alive() => fault,
                // Asked only now, so that a start that goes well costs one process.
                Err(fault) => runtime::check_node().await.err().unwrap_or(fault),
            };
            self.state.lock().fault = Some(fault);
        };
        self.loaded.get_or_init(load).await;
    }

    async fn spawn(&self) -> Result<(), String> {
        let context = self.context();
        let Context { config, conversation, .. } = &*context;
        let start = || async {
            let command = runtime::command(&config.dirs.state.join("extensions"), &conversation.events).await?;
            let command = command.cwd(&self.launch.cwd).env("PI_CODING_AGENT_DIR", &config.dirs.agent);
            Sidecar::start(command, self.me.clone()).map_err(|error| format!("cannot start Node.js: {error}"))
        };
        self.sidecar.get_or_init(start).await;
        let has_ui = matches!(self.launch.mode, Mode::Tui | Mode::Rpc) && conversation.person.is_present();
        let launch = serde_json::to_value(&self.launch).map_err(|error| format!("an extension's path: {error}"))?;
        let has_mcp = context.mcp.is_some();
        let params = json!({"launch": launch, "hasUI": has_ui, "hasMcp": has_mcp, "reserved": context.reserved});
        self.in_time(self.sidecar()?.ask("load", params), "loading").await.map(drop)
    }

    /// Starts a session, for which the sidecar makes the extensions anew if they have had one.
    pub(crate) async fn begin(&self, harness: &Harness, event: Value) -> Discovered {
        self.follow_model(harness, None).await;
        self.describe(harness);
        if self.fault().is_some() {
            return Discovered::default();
        }
        let started = self.request("start", event, "session_start").await;
        let discovered = started.and_then(read);
        discovered.inspect_err(|fault| self.state.lock().fault = Some(fault.clone())).unwrap_or_default()
    }

    pub(crate) fn context(&self) -> Arc<Context> {
        self.context.lock().clone().expect("extensions are attached before they are used")
    }

    pub(crate) fn sidecar(&self) -> Result<&Sidecar, String> {
        self.sidecar.get().ok_or("the extensions have not been loaded")?.as_ref().map_err(String::clone)
    }

    pub(crate) fn wants(&self, event: &str) -> bool {
        self.state.lock().registered.events.contains(event)
    }

    pub(crate) fn notify(&self, method: &str, params: Value) {
        self.sidecar().into_iter().next().inspect(|sidecar| sidecar.notify(method, params));
    }

    /// Runs the handlers of an event, if it has any, and gives what they made of it.
    pub(crate) async fn emit(&self, name: &str, fields: impl FnOnce() -> Value) -> Answer {
        if !self.wants(name) {
            return Ok(Value::Null);
        }
        self.request("event", named(name, fields()), name).await
    }

    /// For an event that guards nothing. That the sidecar is gone has been said already.
    pub(crate) async fn announce(&self, name: &str, fields: impl FnOnce() -> Value) -> Value {
        match self.emit(name, fields).await {
            Err(fault) if self.is_alive() && !self.run_token().is_cancelled() => self.warn(fault).await,
            answer => return answer.unwrap_or_default(),
        }
        Value::Null
    }

    /// Has a time limit, and ends with the run in hand.
    pub(crate) async fn request(&self, method: &str, params: Value, what: &str) -> Answer {
        self.in_time(self.sidecar()?.ask(method, params), what).await
    }

    /// Takes as long as it takes.
    pub(crate) async fn errand(&self, method: &str, params: Value, cancel: &CancellationToken) -> Answer {
        until_cancelled(&mut self.sidecar()?.ask(method, params), cancel).await
    }

    pub(crate) async fn warn(&self, message: String) {
        self.context().conversation.events.warn(message).await;
    }

    pub(crate) fn run_token(&self) -> CancellationToken {
        self.state.lock().run.clone().unwrap_or_default()
    }

    /// The clock stands still while a person is being asked.
    async fn in_time(&self, mut pending: Pending<'_>, what: &str) -> Answer {
        let (limit, cancel) = (self.context().config.settings.extension_timeout, self.run_token());
        let clock = async {
            let mut left = limit;
            while !left.is_zero() {
                sleep(TICK.min(left)).await;
                left = left.saturating_sub(if self.state.lock().dialogs.is_empty() { TICK } else { Duration::ZERO });
            }
        };
        tokio::select! {
            answer = until_cancelled(&mut pending, &cancel) => return answer,
            () = clock => {}
        }
        if !self.is_responsive().await {
            self.sidecar()?.stop("hung, and was stopped");
            self.mourn("hung, and was stopped").await;
            return pending.answer().await;
        }
        Err(format!("an extension spent more than {} s on {what} (extensionTimeout)", limit.as_secs_f64()))
    }

    async fn is_responsive(&self) -> bool {
        let Ok(sidecar) = self.sidecar() else { return false };
        matches!(timeout(GRACE, sidecar.ask("ping", Value::Null).answer()).await, Ok(Ok(_)))
    }
}

async fn until_cancelled(pending: &mut Pending<'_>, cancel: &CancellationToken) -> Answer {
    if let Some(answer) = cancel.run_until_cancelled(pending.answer()).await {
        return answer;
    }
    pending.abort();
    timeout(GRACE, pending.answer()).await.unwrap_or_else(|_| Err("cancelled".into()))
}

pub(crate) fn named(name: &str, mut fields: Value) -> Value {
    fields["type"] = name.into();
    fields
}

pub(crate) fn read<T: serde::de::DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_json::from_value(value).map_err(|error| format!("an extension gave what qed cannot use: {error}"))
}

#[async_trait]
impl Listener for Extensions {
    async fn answer(&self, method: &str, params: Value) -> Answer {
        match method {
            "borrowTerminal" => self.borrow_terminal(params).await,
            "runOnTerminal" => read::<Program>(params)?.run().await,
            _ => self.answer_at_once(method, params),
        }
    }

    async fn hear(&self, mut message: Incoming) {
        let events = &self.context().conversation.events;
        match message.method.as_str() {
            "show" => {
                let method = message.params["method"].as_str().unwrap_or_default().to_owned();
                events.emit(Event::Extension { method, params: message.params["params"].take() }).await;
            }
            "warn" => events.warn(message.params.as_str().unwrap_or_default()).await,
            "notice" => {
                events.emit(Event::Notice { message: message.params.as_str().unwrap_or_default().into() }).await
            }
            "dialog" => self.open_dialog(message),
            "withdraw" => self.close_dialog(message.params.as_u64()),
            _ => self.add_errand(message),
        }
    }

    async fn mourn(&self, why: &str) {
        self.close_dialogs();
        self.state.lock().tabs.clear();
        let is_news = !self.state.lock().is_closing && self.loaded.initialized();
        self.context().conversation.events.emit(Event::Extension { method: "reset".into(), params: json!({}) }).await;
        if is_news {
            self.warn(format!("the extension host {why}. What its hooks guard is blocked until /reload")).await;
        }
    }
}
