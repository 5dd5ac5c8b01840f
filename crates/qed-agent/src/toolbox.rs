//! Tools that come and go, and which of them the model is told of.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use qed_llm::{Message, SystemMessage, ToolCall};
use qed_session::Session;
use serde::{Deserialize, Serialize};

use crate::{Agent, Run, Stop, Tool};

/// The key in a result's details under which it names the tools to declare from the next request on.
pub const LOADED_TOOLS: &str = "loaded";

#[async_trait]
pub trait ToolSource: Send + Sync {
    /// Adds what it has just now, or changes what earlier sources added. Asked before each request and each call.
    fn stock(&self, toolbox: &mut Toolbox);

    /// An idle source has nothing, and costs a request nothing.
    fn is_idle(&self) -> bool {
        false
    }

    /// Returns once `namespace` is no longer pending or has had its time, and at once if it is another source's.
    async fn wait_for(&self, _namespace: &str) {}
}

/// How the model reaches a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Exposure {
    /// Declared in every request.
    Direct,
    /// Declared once a search has loaded it.
    Deferred,
    /// Called from scripts.
    #[serde(alias = "codemode-deferred")]
    Codemode,
    Hidden,
}

/// A group of tools, whose names start with its own.
#[derive(Clone, Debug, Default)]
pub struct Namespace {
    pub name: String,
    pub description: String,
    /// Longer guidance, which the model reads only when it asks.
    pub instructions: String,
    /// While its tools are missing: the exposures that they will have.
    pub pending: Vec<Exposure>,
    /// Why they are not coming.
    pub trouble: Option<String>,
}

#[derive(Clone)]
pub struct Offer {
    pub tool: Arc<dyn Tool>,
    pub exposure: Exposure,
    pub namespace: Option<String>,
}

#[derive(Clone, Default)]
pub struct Toolbox {
    /// Starts with the agent's own tools. Of two with one name, the first counts.
    pub offers: Vec<Offer>,
    pub namespaces: Vec<Namespace>,
    /// Tools that are not to come on by themselves.
    pub declined: Vec<&'static str>,
    /// What the system prompt says of the tools that are not declared.
    pub briefing: Option<String>,
}

impl Offer {
    pub fn direct(tool: Arc<dyn Tool>) -> Self {
        Self { tool, exposure: Exposure::Direct, namespace: None }
    }
}

impl Namespace {
    pub fn is_pending(&self) -> bool {
        !self.pending.is_empty() && self.trouble.is_none()
    }

    fn may_bring(&self, tool: &str) -> bool {
        self.is_pending() && tool.starts_with(&self.name)
    }
}

impl Toolbox {
    /// The tag under which the briefing is told.
    pub const SECTION: &str = "more_tools";

    pub fn add(&mut self, namespace: Namespace, tools: impl IntoIterator<Item = (Arc<dyn Tool>, Exposure)>) {
        let offer = |(tool, exposure)| Offer { tool, exposure, namespace: Some(namespace.name.clone()) };
        self.offers.extend(tools.into_iter().map(offer));
        self.namespaces.push(namespace);
    }

    /// What the model may call itself: the direct tools, and those of a namespace that `session` has loaded.
    fn declared(&self, session: &Session, told: &SystemMessage) -> Vec<Arc<dyn Tool>> {
        let lists = session.context().iter().filter_map(|item| match &*item.message {
            Message::ToolResult(result) => result.details.as_ref()?.get(LOADED_TOOLS)?.as_array(),
            _ => None,
        });
        let told = told.tools_added.iter().map(|tool| tool.name.as_str());
        let loaded: HashSet<_> = lists.flatten().filter_map(|name| name.as_str()).chain(told).collect();
        let is_declared = |offer: &&Offer| {
            offer.exposure == Exposure::Direct || offer.namespace.is_some() && loaded.contains(offer.tool.name())
        };
        self.offers.iter().filter(is_declared).map(|offer| offer.tool.clone()).collect()
    }
}

impl Agent {
    pub fn has_sources(&self) -> bool {
        self.sources.iter().any(|source| !source.is_idle())
    }

    /// Every tool that can be reached just now, so none that is hidden.
    pub fn toolbox(&self) -> Toolbox {
        let offers = self.tools.iter().cloned().map(Offer::direct).collect();
        let mut toolbox = Toolbox { offers, ..Toolbox::default() };
        self.sources.iter().for_each(|source| source.stock(&mut toolbox));
        let mut names = HashSet::new();
        toolbox.offers.retain(|offer| names.insert(offer.tool.name().to_owned()) && offer.exposure != Exposure::Hidden);
        toolbox
    }

    /// The toolbox, once the pending namespaces that are needed have arrived or given up.
    pub(crate) async fn toolbox_with(&self, is_needed: impl Fn(&Namespace) -> bool) -> Toolbox {
        let toolbox = self.toolbox();
        let awaited: Vec<_> = toolbox.namespaces.iter().filter(|it| it.is_pending() && is_needed(it)).collect();
        if awaited.is_empty() {
            return toolbox;
        }
        for namespace in awaited {
            for source in &self.sources {
                source.wait_for(&namespace.name).await;
            }
        }
        self.toolbox()
    }

    /// The tools that the calls of a reply may name.
    pub(crate) async fn tools_for(&self, run: &Run<'_>, calls: &[&ToolCall]) -> Vec<Arc<dyn Tool>> {
        if !self.has_sources() || calls.is_empty() {
            return self.tools.clone();
        }
        let arrived = self.toolbox_with(|namespace| calls.iter().any(|call| namespace.may_bring(&call.name)));
        let toolbox = run.cancel.run_until_cancelled(arrived).await.unwrap_or_default();
        let session = run.conversation.session();
        toolbox.declared(&session, &told(&session))
    }

    /// Tells the model what has changed. A tool that is only late, as after a restart, stays declared.
    pub(crate) fn declare_tools(&self, run: &Run<'_>) -> Result<(), Stop> {
        if !self.has_sources() {
            return Ok(());
        }
        let toolbox = self.toolbox();
        let patch = {
            let session = run.conversation.session();
            let told = SystemMessage { tools_added: told(&session).tools_added, ..SystemMessage::default() };
            let mut tools_added: Vec<_> = toolbox.declared(&session, &told).iter().map(|tool| tool.spec()).collect();
            let is_late = |name: &str| {
                toolbox.namespaces.iter().any(|namespace| namespace.may_bring(name))
                    && toolbox.offers.iter().all(|offer| offer.tool.name() != name)
            };
            tools_added.extend(told.tools_added.iter().filter(|tool| is_late(&tool.name)).cloned());
            told.patch_to(&SystemMessage { tools_added, ..SystemMessage::default() })
        };
        run.conversation.tell([(Toolbox::SECTION, toolbox.briefing)])?;
        patch.map_or(Ok(()), |patch| run.say(Message::System(patch)))
    }
}

fn told(session: &Session) -> SystemMessage {
    SystemMessage::replay(session.context().iter().map(|item| &*item.message))
}
