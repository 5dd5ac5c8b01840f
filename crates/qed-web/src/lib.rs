//! Searches, reads and cites the web.
//!
//! Whatever a model or a page names is reached only past the guard, and whatever comes back is fenced as untrusted.

mod browser;
mod download;
mod extract;
mod failure;
mod fetch;
mod guard;
mod page;
mod passages;
mod reader;
mod research;
mod search;
mod status;

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{CallContext, Claim, Effect, Tool, ToolOutput, async_trait};
use qed_config::{Config, WebSettings};
use qed_llm::{Http, JsonObject};
use qed_secrets::Secrets;
use qed_session::Store;
use qed_spawn::Subagents;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use extract::serve_if_asked;
use failure::Failure;
use guard::Guard;
use research::Budget;
use status::Counters;
pub use status::{EngineStatus, Status};

/// `web_search`, `web_fetch`, `deep_research` and `web_research_status`. Nothing is read or opened before a call.
pub fn tools(config: &Config, store: Store, secrets: Secrets, subagents: Subagents) -> [Arc<dyn Tool>; 4] {
    let web = Arc::new(Web {
        settings: config.settings.web.clone(),
        http: Http::new(config.settings.http_proxy.clone()),
        store,
        secrets,
        subagents,
        counters: Arc::default(),
        pages: Mutex::default(),
        searches: Mutex::default(),
        budget: None,
    });
    [search::Search::tool(&web), fetch::Fetch::tool(&web), research::Research::tool(&web), status::Ask::tool(&web)]
}

/// What the tools of one conversation, or of one piece of research, have in common.
struct Web {
    settings: WebSettings,
    http: Http,
    store: Store,
    secrets: Secrets,
    subagents: Subagents,
    counters: Arc<Mutex<Counters>>,
    /// The latest first, kept so that reading on asks no server again.
    pages: Mutex<VecDeque<Arc<page::Page>>>,
    searches: Mutex<VecDeque<search::Listing>>,
    /// Only research has one.
    budget: Option<Budget>,
}

impl Web {
    fn guard(&self) -> Result<Guard, Failure> {
        Guard::new(&self.settings, self.http.clone())
    }

    /// Refuses what a model wants to send out if it holds a known secret, in any common encoding, or a secret's mask.
    fn screen(&self, outgoing: &str) -> Result<(), Failure> {
        let decoded = percent_encoding::percent_decode_str(outgoing).decode_utf8_lossy();
        // A URL loses its tabs and line ends when it is parsed.
        for text in [outgoing, &decoded, &decoded.replace(['\t', '\r', '\n'], "")] {
            let masked = self.secrets.mask(text);
            if let Some(name) = self.secrets.masks_in(&masked).first() {
                return Err(Failure::Refused(format!("it holds the secret {name}, which must not leave this machine")));
            }
        }
        Ok(())
    }
}

/// Implemented by a tool's arguments.
trait WebTool: DeserializeOwned + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// It ends by itself when the call is cancelled, and must not be dropped before.
    const WINDS_DOWN: bool = false;

    fn parameters() -> Value;

    fn run(self, web: &Web, call: &CallContext<'_>) -> impl Future<Output = Result<ToolOutput, Failure>> + Send;

    fn tool(web: &Arc<Web>) -> Arc<dyn Tool> {
        Arc::new(Adapter::<Self>(web.clone(), PhantomData))
    }
}

struct Adapter<T>(Arc<Web>, PhantomData<fn() -> T>);

#[async_trait]
impl<T: WebTool> Tool for Adapter<T> {
    fn name(&self) -> &str {
        T::NAME
    }

    fn description(&self) -> String {
        T::DESCRIPTION.to_owned()
    }

    fn parameters(&self) -> Value {
        T::parameters()
    }

    fn effect(&self, _: &JsonObject, _: &Path) -> Effect {
        Effect::Outside(Claim::ReadOnly)
    }

    async fn run(&self, mut arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        // Models that must fill in every argument send these for "none".
        arguments.retain(|_, value| !(value.is_null() || *value == 0 || value.as_str().is_some_and(is_blank)));
        let arguments: T = match serde_json::from_value(arguments.into()) {
            Ok(arguments) => arguments,
            Err(error) => return ToolOutput::error(format!("Invalid arguments: {error}")),
        };
        let result = tokio::select! {
            biased;
            () = call.cancel.cancelled(), if !T::WINDS_DOWN => return ToolOutput::error("Cancelled"),
            result = arguments.run(&self.0, call) => result,
        };
        self.0.counters.lock().count(T::NAME, result.as_ref().err());
        result.unwrap_or_else(Failure::into_output)
    }
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// At most `most` characters of `text`, on one line.
fn one_line(text: &str, most: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let line: String = chars.by_ref().take(most).collect();
    if chars.next().is_some() { line + "…" } else { line }
}
