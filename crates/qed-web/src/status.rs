//! How the web tools are set up and how they have fared. It never holds a query, a page or a key.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use qed_agent::{CallContext, ToolOutput};
use qed_config::{Config, WebSettings};
use qed_llm::{Http, is_loopback};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::download::{MAX_BYTES, MAX_REDIRECTS};
use crate::guard::Guard;
use crate::research::Depth;
use crate::search::Engine;
use crate::{Failure, Web, WebTool, browser};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// In the order in which they are tried.
    pub engines: Vec<EngineStatus>,
    pub browser: Option<PathBuf>,
    /// Why there is no browser.
    pub no_browser: Option<String>,
    /// The one for HTTPS, without its password.
    pub proxy: Option<String>,
    pub offline: bool,
    /// Settings that make calls fail.
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct EngineStatus {
    pub name: String,
    pub origin: Option<String>,
    /// Why it cannot answer, as far as is known without leaving this machine.
    pub problem: Option<String>,
}

impl Status {
    /// Sends nothing, and connects only to an engine on this machine.
    pub async fn of(config: &Config) -> Self {
        Self::with(&config.settings.web, &Http::new(config.settings.http_proxy.clone())).await
    }

    async fn with(settings: &WebSettings, http: &Http) -> Self {
        let (chosen, browser) = (Engine::chosen(settings), browser::find(settings));
        let proxy = http.proxy_for(&"https://example.com".parse().expect("a URL")).map_err(|failure| failure.message);
        let lists = Guard::new(settings, http.clone()).err().map(|failure| failure.to_string());
        let problems = [chosen.as_ref().err().cloned(), proxy.clone().err(), lists].into_iter().flatten().collect();
        let mut engines = Vec::new();
        for engine in chosen.unwrap_or_default() {
            let (origin, problem) = (engine.endpoint().ok().map(|url| origin(&url)), check(&engine).await.err());
            engines.push(EngineStatus { name: engine.name, origin, problem });
        }
        Self {
            engines,
            no_browser: browser.clone().err(),
            browser: browser.ok(),
            proxy: proxy.ok().flatten().map(|url| origin(&url)),
            offline: qed_config::is_offline(),
            problems,
        }
    }
}

fn origin(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPort])
}

async fn check(engine: &Engine) -> Result<(), String> {
    let url = engine.key().and(engine.endpoint())?;
    if is_loopback(&url) {
        let addresses = url.socket_addrs(|| None).map_err(|error| error.to_string())?;
        let connected = tokio::time::timeout(Duration::from_secs(2), tokio::net::TcpStream::connect(&addresses[..]));
        connected.await.ok().and_then(Result::ok).ok_or("nothing listens there")?;
    }
    Ok(())
}

/// Since the conversation was set up, with what its researchers did.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counters {
    /// By tool, and then by outcome.
    calls: BTreeMap<&'static str, BTreeMap<&'static str, usize>>,
    /// By engine.
    last_outcomes: BTreeMap<String, &'static str>,
    pub downloaded_bytes: usize,
    pub renders: usize,
}

impl Counters {
    pub fn count(&mut self, tool: &'static str, failure: Option<&Failure>) {
        *self.calls.entry(tool).or_default().entry(failure.map_or("ok", Failure::kind)).or_default() += 1;
    }

    pub fn heard_from(&mut self, engine: &str, failure: Option<&Failure>) {
        self.last_outcomes.insert(engine.to_owned(), failure.map_or("ok", Failure::kind));
    }
}

#[derive(Deserialize)]
pub struct Ask {}

impl WebTool for Ask {
    const NAME: &str = "web_research_status";
    const DESCRIPTION: &str = "Show the web tools' engines, health, limits and counters.";

    fn parameters() -> Value {
        json!({"type": "object", "properties": {}})
    }

    async fn run(self, web: &Web, _: &CallContext<'_>) -> Result<ToolOutput, Failure> {
        let WebSettings { allow, deny, timeout, .. } = &web.settings;
        let budget = |(name, depth): (&str, Depth)| {
            let (queries, sources, seconds) = depth.budget();
            (name.to_owned(), json!({"queries": queries, "sources": sources, "seconds": seconds}))
        };
        let mut status = json!(Status::with(&web.settings, &web.http).await);
        status["hosts"] = json!({"allow": allow, "deny": deny});
        status["limits"] = json!({"bytes": MAX_BYTES, "redirects": MAX_REDIRECTS, "seconds": timeout.as_secs_f64()});
        status["research"] = Value::Object(Depth::ALL.into_iter().map(budget).collect());
        status["counters"] = json!(*web.counters.lock());
        Ok(ToolOutput::text(status.to_string()).with_details(status))
    }
}
