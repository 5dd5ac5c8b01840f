//! One server: whether it is connected, and what it offers.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{Events, Person};
use qed_config::{Config, Dirs};
use qed_llm::Http;
use qed_secrets::Secrets;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::auth::OAuth;
use crate::catalog::Catalog;
use crate::config::{ServerConfig, Transport};
use crate::dial::Dial;
use crate::link::{Caller, Fault, Link};
use crate::log::Log;
use crate::web::Bearer;

/// What all servers have in common.
pub struct Context {
    pub(crate) cwd: PathBuf,
    pub(crate) dirs: Dirs,
    pub(crate) http: Http,
    pub(crate) secrets: Secrets,
    pub keeps_catalogs: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Disabled,
    /// It starts when it is needed.
    Idle,
    Connecting,
    Connected,
    NeedsSignIn(String),
    Failed(String),
}

#[derive(Clone)]
pub struct Status {
    pub state: State,
    /// The last one, which may be from an earlier run.
    pub catalog: Option<Arc<Catalog>>,
    link: Option<Arc<Link>>,
}

/// Dropping it ends the connection.
pub struct Server {
    config: Mutex<Arc<ServerConfig>>,
    pub(crate) context: Arc<Context>,
    bearer: Bearer,
    status: watch::Sender<Status>,
    log: Mutex<Arc<Log>>,
    connection: Mutex<Option<AbortOnDropHandle<()>>>,
    /// The last trouble that the user was told of.
    reported: Mutex<Option<String>>,
}

impl Context {
    pub fn new(config: &Config, secrets: Secrets) -> Self {
        let http = Http::new(config.settings.http_proxy.clone());
        Self { cwd: config.cwd.clone(), dirs: config.dirs.clone(), http, secrets, keeps_catalogs: true }
    }

    pub(crate) fn directory(&self, cwd: Option<&str>) -> PathBuf {
        qed_files::resolve(&self.cwd, cwd.unwrap_or("."))
    }
}

impl State {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Disabled => "disabled",
            Self::Idle => "idle",
            Self::Connecting => "connecting",
            Self::Connected => "connected",
            Self::NeedsSignIn(_) => "needs sign-in",
            Self::Failed(_) => "failed",
        }
    }

    pub fn trouble(&self) -> Option<&str> {
        let (Self::NeedsSignIn(reason) | Self::Failed(reason)) = self else { return None };
        Some(reason)
    }

    fn after(fault: &Fault, log: &Log, secrets: &Secrets) -> Self {
        let reason = secrets.mask(fault.reason()).into_owned();
        match fault {
            Fault::NeedsSignIn(_) => Self::NeedsSignIn(reason),
            Fault::Failed(_) => match log.ending().and(log.text(secrets).lines().next_back()) {
                Some(line) => {
                    Self::Failed(format!("{reason}; it last said: {}", String::from_iter(line.chars().take(300))))
                }
                None => Self::Failed(reason),
            },
        }
    }
}

impl Server {
    /// Starts nothing and reads nothing.
    pub fn new(config: ServerConfig, context: Arc<Context>) -> Arc<Self> {
        learn_secrets(&config.transport, &context.secrets);
        let bearer = match &config.transport {
            Transport::Http { provider: Some(provider), .. } => Bearer::Provider(provider.clone()),
            Transport::Http { url, headers, oauth, .. }
                if !headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) =>
            {
                let (secrets, http) = (context.secrets.clone(), context.http.clone());
                let mask = Arc::new(move |token: &str| secrets.learn("MCP_TOKEN", token));
                let settings = (**oauth).clone();
                Bearer::OAuth(Arc::new(OAuth::new(
                    &config.name,
                    url.clone(),
                    settings,
                    &context.dirs.agent,
                    http,
                    mask,
                )))
            }
            _ => Bearer::Header,
        };
        let state = if config.enabled { State::Idle } else { State::Disabled };
        let status = watch::Sender::new(Status { state, catalog: None, link: None });
        let (log, connection, reported) = Default::default();
        Arc::new(Self { config: Mutex::new(Arc::new(config)), context, bearer, status, log, connection, reported })
    }

    pub fn config(&self) -> Arc<ServerConfig> {
        self.config.lock().clone()
    }

    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    /// The end of its stderr and its log messages.
    pub fn log(&self) -> String {
        self.log.lock().text(&self.context.secrets)
    }

    pub fn oauth(&self) -> Option<&OAuth> {
        let Bearer::OAuth(oauth) = &self.bearer else { return None };
        Some(oauth)
    }

    /// Connects unless it is connected. The server's timeout bounds the wait.
    pub async fn connect(&self) -> Result<(), String> {
        self.link().await.map(drop)
    }

    pub async fn sign_in(&self, person: &Person, events: &Events) -> Result<(), String> {
        let oauth = self.oauth().ok_or_else(|| format!("{} does not use OAuth", self.config().name))?;
        // The refusal says where to sign in, and for which scopes.
        if self.status().state == State::Idle {
            let _ = self.connect().await;
        }
        oauth.sign_in(person, events).await?;
        self.stop();
        self.connect().await
    }

    /// Ends the connection. The next need makes a new one.
    pub fn stop(&self) {
        self.connection.lock().take();
        let state = if self.config().enabled { State::Idle } else { State::Disabled };
        self.status.send_modify(|status| (status.state, status.link) = (state, None));
    }

    /// `config` must connect like the one that it replaces.
    pub(crate) fn reconfigure(&self, config: ServerConfig) {
        let enabled = config.enabled;
        let was_enabled = std::mem::replace(&mut *self.config.lock(), Arc::new(config)).enabled;
        if enabled != was_enabled || self.status().state.trouble().is_some() {
            self.stop();
        }
    }

    /// The status, with the catalog of an earlier run if the server has not been started.
    pub(crate) fn recalled(&self) -> Status {
        self.status.send_if_modified(|status| {
            if status.catalog.is_none() && status.state == State::Idle {
                status.catalog = Catalog::recall(&self.config(), &self.context).map(Arc::new);
            }
            false
        });
        self.status()
    }

    /// Begins to connect, unless it is disabled, connecting or connected.
    pub(crate) fn start(&self) {
        let mut connection = self.connection.lock();
        if matches!(self.status().state, State::Disabled | State::Connecting | State::Connected) {
            return;
        }
        let log = Arc::<Log>::default();
        *self.log.lock() = log.clone();
        let dial = Dial { config: self.config(), context: self.context.clone(), bearer: self.bearer.clone(), log };
        let status = self.status.clone();
        status.send_modify(|status| (status.state, status.link) = (State::Connecting, None));
        *connection = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let publish = |link: &Arc<Link>, catalog| {
                let (catalog, link) = (Some(Arc::new(catalog)), Some(link.clone()));
                status.send_replace(Status { state: State::Connected, catalog, link });
            };
            let state = State::after(&dial.hold(publish).await, &dial.log, &dial.context.secrets);
            status.send_modify(|status| (status.state, status.link) = (state, None));
        })));
    }

    /// The status, once it is no longer connecting.
    pub(crate) async fn settled(&self) -> Status {
        let _ = self.status.subscribe().wait_for(|status| status.state != State::Connecting).await;
        self.status()
    }

    pub(crate) async fn link(&self) -> Result<Arc<Link>, String> {
        self.start();
        let Status { state, link, .. } = self.settled().await;
        link.ok_or_else(|| self.complaint(state.trouble().unwrap_or(state.name())))
    }

    pub(crate) async fn request(&self, method: &str, params: Value, caller: Caller<'_>) -> Result<Value, String> {
        let link = self.link().await?;
        link.request(method, params, caller).await.map_err(|fault| self.explain(&fault, &link))
    }

    pub(crate) async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, String> {
        let link = self.link().await?;
        link.list(method, key).await.map_err(|fault| self.explain(&fault, &link))
    }

    /// Its trouble, if the user has not heard of it.
    pub(crate) fn news(&self) -> Option<String> {
        let trouble = self.status().state.trouble()?.to_owned();
        (self.reported.lock().replace(trouble.clone()).as_ref() != Some(&trouble)).then(|| self.complaint(&trouble))
    }

    fn explain(&self, fault: &Fault, link: &Link) -> String {
        let state = State::after(fault, &link.client.log, &self.context.secrets);
        let complaint = self.complaint(state.trouble().unwrap_or_default());
        // The next call must not find a link that is known to be dead.
        let is_current = self.status().link.is_some_and(|current| std::ptr::eq(&*current, link));
        if is_current && (matches!(fault, Fault::NeedsSignIn(_)) || link.client.log.ending().is_some()) {
            self.stop();
            self.status.send_modify(|status| status.state = state);
        }
        complaint
    }

    fn complaint(&self, trouble: &str) -> String {
        format!("MCP server {}: {trouble}", self.config().name)
    }
}

/// Those that are written out. What a variable or a command stands for is learnt when it is looked up.
fn learn_secrets(transport: &Transport, secrets: &Secrets) {
    let values = match transport {
        Transport::Stdio { args, env, .. } => {
            let mut flag = "";
            for arg in args {
                let (name, value) = arg.split_once('=').filter(|_| !arg.contains("://")).unwrap_or((flag, arg));
                secrets.learn_if_secret(name.trim_start_matches('-'), value);
                flag = if arg.starts_with('-') && !arg.contains('=') { arg } else { "" };
            }
            env
        }
        Transport::Http { url, headers, .. } => {
            secrets.learn_if_secret("url", url.as_str());
            url.query_pairs().for_each(|(name, value)| secrets.learn_if_secret(&name, &value));
            headers
        }
    };
    let written_out = values.iter().filter(|(_, value)| !value.starts_with('!') && !value.contains("${"));
    written_out.for_each(|(name, value)| secrets.learn_if_secret(name, value));
}
