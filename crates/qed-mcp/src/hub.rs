//! A conversation's servers: when they start, and what the model gets from them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use qed_agent::{Exposure, Hook, Namespace, Offer, Outcome, Run, Stop, Tool, ToolSource, Toolbox, async_trait};
use qed_config::{Config, Trust};
use serde_json::{Map, Value};
use tokio::time::timeout;

use crate::catalog::ToolInfo;
use crate::config::{Configured, ServerConfig, Source, global_file, project_file};
use crate::content::Shaper;
use crate::resources::{Action, Resources};
use crate::server::{Context, Server, State};
use crate::tool::ServerTool;

/// How long a prompt waits for tools that belong in its first request.
const PROMPT_PATIENCE: Duration = Duration::from_secs(10);
const CALL_PATIENCE: Duration = Duration::from_secs(60);

pub struct Hub {
    servers: Mutex<Vec<Arc<Server>>>,
    context: Arc<Context>,
    pub(crate) problems: Vec<String>,
    pub(crate) global_file: PathBuf,
    /// Only if the project may have one.
    pub(crate) project_file: Option<PathBuf>,
    shaper: Arc<Shaper>,
    declines_codemode: bool,
}

impl Hub {
    /// Starts nothing. The servers of `earlier` that would connect in the same way stay connected.
    pub fn new(
        configured: Configured,
        config: &Config,
        context: Context,
        shaper: Shaper,
        earlier: Option<&Self>,
    ) -> Self {
        let (context, running) = (Arc::new(context), earlier.map(Self::servers).unwrap_or_default());
        Self {
            servers: Mutex::new(
                configured.servers.into_iter().map(|wanted| adopt(wanted, &running, &context)).collect(),
            ),
            context,
            problems: [configured.problems, configured.warnings].concat(),
            global_file: global_file(config),
            project_file: matches!(config.trust, Trust::Trusted | Trust::NotNeeded).then(|| project_file(config)),
            shaper: Arc::new(shaper),
            declines_codemode: configured.declines_codemode,
        }
    }

    /// Takes these in place of the servers that extensions had registered, and says what is wrong with them. One of
    /// `mcp.json` keeps its name. With `at_once`, they do not wait for a run to start them.
    pub fn register(&self, entries: &Map<String, Value>, at_once: bool) -> Vec<String> {
        let (mut servers, Configured { servers: wanted, problems, .. }) =
            (self.servers.lock(), Configured::registered(entries));
        let earlier = Vec::from_iter(servers.extract_if(.., |server| server.config().source == Source::Extension));
        for wanted in wanted {
            if servers.iter().all(|server| server.config().namespace() != wanted.namespace()) {
                let server = adopt(wanted, &earlier, &self.context);
                if at_once && server.recalled().state == State::Idle {
                    server.start();
                }
                servers.push(server);
            }
        }
        earlier.iter().filter(|old| !servers.iter().any(|new| Arc::ptr_eq(old, new))).for_each(|old| old.stop());
        problems
    }

    pub(crate) fn servers(&self) -> Vec<Arc<Server>> {
        self.servers.lock().clone()
    }

    pub fn is_empty(&self) -> bool {
        self.servers.lock().is_empty()
    }

    /// What is wrong with the configuration.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    async fn report(&self, run: &Run<'_>) {
        for news in self.servers().iter().filter_map(|server| server.news()) {
            run.conversation.events.warn(news).await;
        }
    }
}

fn adopt(wanted: ServerConfig, running: &[Arc<Server>], context: &Arc<Context>) -> Arc<Server> {
    let Some(server) = running.iter().find(|server| server.config().connects_like(&wanted)) else {
        return Server::new(wanted, context.clone());
    };
    server.reconfigure(wanted);
    server.clone()
}

/// A tool that would spoil every request it is declared in is left to scripts.
pub(crate) fn exposure(config: &ServerConfig, tool: &ToolInfo) -> Exposure {
    match config.exposure_of(&tool.name) {
        Exposure::Direct | Exposure::Deferred if !tool.can_be_declared() => Exposure::Codemode,
        exposure => exposure,
    }
}

#[async_trait]
impl ToolSource for Hub {
    fn stock(&self, toolbox: &mut Toolbox) {
        if self.declines_codemode {
            toolbox.declined.push("codemode");
        }
        let mut with_resources = Vec::new();
        for server in self.servers() {
            let config = server.config();
            if config.exposures().is_empty() {
                continue;
            }
            let status = server.recalled();
            let mut namespace =
                Namespace { name: config.namespace(), description: config.description.clone(), ..Namespace::default() };
            let Some(catalog) = status.catalog else {
                let trouble = status.state.trouble().map(String::from);
                toolbox.add(Namespace { pending: config.exposures(), trouble, ..namespace }, []);
                continue;
            };
            namespace.instructions.clone_from(&catalog.instructions);
            if namespace.description.trim().is_empty() {
                let mut lines = catalog.instructions.lines().map(str::trim);
                namespace.description =
                    lines.find(|it| !it.is_empty() && !it.ends_with(':')).unwrap_or_default().into();
            }
            let tools = catalog.tools.iter().enumerate().map(|(index, info)| {
                let tool =
                    ServerTool { server: server.clone(), shaper: self.shaper.clone(), catalog: catalog.clone(), index };
                (Arc::new(tool) as Arc<dyn Tool>, exposure(&config, info))
            });
            toolbox.add(namespace, tools);
            if catalog.has_resources && config.exposure != Exposure::Hidden {
                with_resources.push(server.clone());
            }
        }
        let widest = [Exposure::Direct, Exposure::Codemode, Exposure::Deferred].into_iter().find_map(|exposure| {
            with_resources.iter().map(|server| server.config()).find(|config| config.exposure == exposure)
        });
        let Some(widest) = widest else { return };
        toolbox.offers.extend([Action::List, Action::ListTemplates, Action::Read].map(|action| Offer {
            tool: Arc::new(Resources { action, servers: with_resources.clone(), shaper: self.shaper.clone() }),
            exposure: widest.exposure,
            namespace: Some(widest.namespace()),
        }));
    }

    async fn wait_for(&self, namespace: &str) {
        if let Some(server) = self.servers().iter().find(|server| server.config().namespace() == namespace) {
            let _ = timeout(CALL_PATIENCE, server.connect()).await;
        }
    }
}

#[async_trait]
impl Hook for Hub {
    /// A server whose tools are known starts at its first call, unless a person is there and a session may follow.
    async fn before_run(&self, run: &Run<'_>) -> Result<(), Stop> {
        let mut awaited = Vec::new();
        for server in self.servers().into_iter().filter(|server| !server.config().exposures().is_empty()) {
            let status = server.recalled();
            let is_due = matches!(status.state, State::Idle | State::NeedsSignIn(_));
            if is_due && (status.catalog.is_none() || run.conversation.person.is_present()) {
                server.start();
                if status.catalog.is_none() && server.config().exposures().contains(&Exposure::Direct) {
                    awaited.push(server);
                }
            }
        }
        let settled = join_all(awaited.iter().map(|server| server.settled()));
        run.cancel.run_until_cancelled(timeout(PROMPT_PATIENCE, settled)).await;
        run.proceed()?;
        for server in awaited.iter().filter(|server| server.status().state == State::Connecting) {
            let name = &server.config().name;
            run.conversation
                .events
                .warn(format!("MCP server {name} is still starting; its tools come when it has"))
                .await;
        }
        Ok(())
    }

    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        self.report(run).await;
        Ok(())
    }

    async fn after_run(&self, run: &Run<'_>, _: &mut Outcome) {
        self.report(run).await;
    }
}
