//! One page in the browser, over the DevTools protocol: JSON messages that end in NUL.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use qed_exec::pipe::TwoWay;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::{Instant, sleep_until};
use url::{Position, Url};

use super::Rendered;
use crate::Failure;
use crate::download::{Download, MAX_BYTES};
use crate::guard::Guard;
use crate::reader::MIN_TEXT_CHARS;

const MAX_REQUESTS: usize = 200;
const MAX_PARALLEL_REQUESTS: usize = 6;
const MAX_TOTAL_BYTES: usize = 2 * MAX_BYTES;
/// A page is done after so long without a request. One with little text is given several such spells.
const QUIET: Duration = Duration::from_millis(500);
const MAX_QUIET_SPELLS: usize = 6;
/// They add no text, or never end.
const SKIPPED: [&str; 7] = ["Image", "Media", "Font", "Ping", "Manifest", "CSPViolationReport", "EventSource"];
const METHODS: [Method; 3] = [Method::GET, Method::POST, Method::OPTIONS];
const UNSENT_HEADERS: [&str; 6] = ["host", "cookie", "user-agent", "accept-encoding", "content-length", "connection"];
const UNTOLD_HEADERS: [&str; 4] = ["set-cookie", "content-encoding", "content-length", "transfer-encoding"];

const SNAPSHOT: &str = "{
    const roots = node => [...node.querySelectorAll('*')].flatMap(it => it.shadowRoot ? [it.shadowRoot, ...roots(it.shadowRoot)] : []);
    const top = document.documentElement;
    const html = top.getHTML?.({shadowRoots: roots(document)}) ?? top.outerHTML;
    [location.href, html.toWellFormed?.() ?? html]
}";

pub struct Tab<'a> {
    pipe: BufReader<TwoWay>,
    /// The start of the next message.
    heard: Vec<u8>,
    last_id: u64,
    session: Option<String>,
    guard: Guard,
    /// The page itself, which has been downloaded already.
    shell: &'a Download,
    waiting: Vec<Value>,
    under_way: FuturesUnordered<BoxFuture<'a, (Value, Result<Download, Failure>)>>,
    requests: usize,
    bytes: usize,
    refused: usize,
    last_active: Instant,
}

impl<'a> Tab<'a> {
    pub fn new(pipe: TwoWay, guard: Guard, shell: &'a Download) -> Result<Self, Failure> {
        let (pipe, last_active) = (BufReader::new(pipe), Instant::now());
        let (heard, last_id, session, waiting, under_way, requests, bytes, refused) = Default::default();
        Ok(Self {
            pipe,
            heard,
            last_id,
            session,
            guard,
            shell,
            waiting,
            under_way,
            requests,
            bytes,
            refused,
            last_active,
        })
    }

    pub async fn open(&mut self) -> Result<(), Failure> {
        // Asked of the whole browser, it covers frames, workers and pop-ups.
        self.call("Fetch.enable", json!({})).await?;
        self.call("Browser.setDownloadBehavior", json!({"behavior": "deny"})).await?;
        let target = self.call("Target.createTarget", json!({"url": "about:blank"})).await?;
        let attached = self.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        self.session = attached.await?["sessionId"].as_str().map(str::to_owned);
        self.call("Page.enable", json!({})).await.map(drop)
    }

    pub async fn settle(&mut self) -> Result<(), Failure> {
        self.call("Page.navigate", json!({"url": self.shell.url.as_str()})).await?;
        let mut spells = 0;
        loop {
            self.last_active = Instant::now();
            while !self.under_way.is_empty() || self.last_active.elapsed() < QUIET {
                self.step(Some(self.last_active + QUIET)).await?;
            }
            let requests = self.requests;
            let state = self.evaluate("[document.readyState, document.body?.innerText.length]").await?;
            if state[0] == "complete" && self.requests == requests {
                spells += 1;
                if state[1].as_u64() > Some(MIN_TEXT_CHARS as u64) || spells == MAX_QUIET_SPELLS {
                    return Ok(());
                }
            }
        }
    }

    pub async fn snapshot(&mut self) -> Result<Rendered, Failure> {
        let taken = serde_json::from_value::<(String, String)>(self.evaluate(SNAPSHOT).await?).ok();
        let taken = taken.and_then(|(url, html)| Some((Url::parse(&url).ok()?, html)));
        let (url, html) = (taken.filter(|(url, _)| url.scheme().starts_with("http")))
            .ok_or_else(|| self.shell.failed("led the browser to a page that cannot be loaded"))?;
        let refused = (self.refused > 0).then(|| format!("{} of its requests were refused.", self.refused));
        Ok(Rendered { url, html, notes: refused.into_iter().collect() })
    }

    async fn evaluate(&mut self, expression: &str) -> Result<Value, Failure> {
        let mut answer =
            self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true})).await?;
        Ok(answer.pointer_mut("/result/value").map(Value::take).unwrap_or_default())
    }

    async fn call(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        let id = self.send(method, params).await?;
        loop {
            match self.step(None).await?.filter(|answer| answer["id"] == id) {
                // A script is cut short when the page moves on.
                Some(answer) if answer.get("error").is_some() && method != "Runtime.evaluate" => {
                    return Err(Failure::Failed(format!("the browser refused {method}")));
                }
                Some(mut answer) => return Ok(answer["result"].take()),
                None => {}
            }
        }
    }

    async fn send(&mut self, method: &str, params: Value) -> Result<u64, Failure> {
        self.last_id += 1;
        let mut message = json!({"id": self.last_id, "method": method, "params": params});
        if let Some(session) = self.session.as_deref().filter(|_| !method.starts_with("Fetch.")) {
            message["sessionId"] = session.into();
        }
        self.pipe.write_all(format!("{message}\0").as_bytes()).await?;
        Ok(self.last_id)
    }

    /// Deals with the next thing that happens, and returns it if it is the answer to a call.
    async fn step(&mut self, until: Option<Instant>) -> Result<Option<Value>, Failure> {
        let (room, is_idle) = (MAX_TOTAL_BYTES.saturating_sub(self.heard.len()), self.under_way.is_empty());
        let mut pipe = (&mut self.pipe).take(room as u64);
        tokio::select! {
            read = pipe.read_until(0, &mut self.heard) => {
                read?;
                let mut message = std::mem::take(&mut self.heard);
                message.pop().filter(|end| *end == 0).ok_or_else(|| self.shell.failed("crashed or flooded the browser"))?;
                return self.hear(serde_json::from_slice(&message).unwrap_or_default()).await;
            }
            Some((mut paused, result)) = self.under_way.next() => {
                // From now on, a request may be this document's.
                let is_public = paused["resourceType"] == "Document" && result.as_ref().is_ok_and(|it| it.is_public);
                self.guard = self.guard.clone().following(is_public);
                self.answer(paused["requestId"].take(), result.as_ref()).await?;
                self.start_waiting();
            }
            () = sleep_until(until.unwrap_or(self.last_active)), if is_idle && until.is_some() => {}
        }
        Ok(None)
    }

    async fn hear(&mut self, mut message: Value) -> Result<Option<Value>, Failure> {
        match message["method"].as_str() {
            Some("Fetch.requestPaused") => self.consider(message["params"].take()).await?,
            Some("Page.javascriptDialogOpening") => {
                self.send("Page.handleJavaScriptDialog", json!({"accept": false})).await?;
            }
            Some("Inspector.targetCrashed") => return Err(self.shell.failed("crashed the browser")),
            Some(_) => {}
            None => return Ok(message.is_object().then_some(message)),
        }
        Ok(None)
    }

    async fn consider(&mut self, paused: Value) -> Result<(), Failure> {
        let id = paused["requestId"].clone();
        let is_icon = paused["request"]["url"].as_str().is_some_and(|url| url.ends_with(".ico"));
        if is_icon || SKIPPED.iter().any(|kind| paused["resourceType"] == *kind) {
            return self.fail(id).await;
        }
        self.requests += 1;
        if self.requests == 1 && paused["request"]["url"] == self.shell.url[..Position::AfterQuery] {
            return self.answer(id, Ok(self.shell)).await;
        } else if self.requests > MAX_REQUESTS {
            self.refused += 1;
            return self.fail(id).await;
        }
        self.waiting.insert(0, paused);
        self.start_waiting();
        Ok(())
    }

    fn start_waiting(&mut self) {
        while self.under_way.len() < MAX_PARALLEL_REQUESTS
            && let Some(paused) = self.waiting.pop()
        {
            let (guard, has_room) = (self.guard.clone(), self.bytes < MAX_TOTAL_BYTES);
            self.under_way.push(Box::pin(async move {
                let result = match request(&paused["request"]).filter(|_| has_room) {
                    Some((method, url, headers, body)) => guard.hop_for_browser(method, url, headers, body).await,
                    None => Err(Failure::Refused("it is past what a page may ask for".to_owned())),
                };
                (paused, result)
            }));
        }
    }

    /// A redirect goes back to the browser like any answer, so its target is handed over in turn.
    async fn answer(&mut self, id: Value, result: Result<&Download, &Failure>) -> Result<(), Failure> {
        self.last_active = Instant::now();
        self.refused += usize::from(matches!(result, Err(Failure::Refused(_))));
        let Ok(download) = result else { return self.fail(id).await };
        self.bytes += download.body.len();
        let told = download.headers.iter().filter(|(name, _)| !UNTOLD_HEADERS.contains(&name.as_str()));
        let told = told.filter_map(|(name, value)| Some(json!({"name": name.as_str(), "value": value.to_str().ok()?})));
        let response = json!({
            "requestId": id, "responseCode": download.status.as_u16(), "responsePhrase": "-",
            "responseHeaders": told.collect::<Vec<_>>(), "body": STANDARD.encode(&download.body),
        });
        self.send("Fetch.fulfillRequest", response).await.map(drop)
    }

    async fn fail(&mut self, id: Value) -> Result<(), Failure> {
        self.send("Fetch.failRequest", json!({"requestId": id, "errorReason": "BlockedByClient"})).await.map(drop)
    }
}

fn request(told: &Value) -> Option<(Method, Url, HeaderMap, Option<Vec<u8>>)> {
    let method = METHODS.into_iter().find(|method| told["method"] == method.as_str())?;
    let header = |(name, value): (&String, &Value)| {
        let name = HeaderName::try_from(name).ok().filter(|name| !UNSENT_HEADERS.contains(&name.as_str()))?;
        Some((name, HeaderValue::from_str(value.as_str()?).ok()?))
    };
    let headers = told["headers"].as_object()?.iter().filter_map(header).collect();
    let part = |entry: &Value| STANDARD.decode(entry["bytes"].as_str()?).ok();
    let body = told["postDataEntries"].as_array().map(|entries| entries.iter().filter_map(part).flatten().collect());
    Some((method, told["url"].as_str()?.parse().ok()?, headers, body))
}
