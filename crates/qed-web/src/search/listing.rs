//! The results of one query from one engine, a page at a time.

use qed_llm::{JsonObject, is_loopback};
use qed_secrets::fenced;
use reqwest::RequestBuilder;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::engine::{Engine, Send};
use super::{Hit, Query};
use crate::download::{Download, receive, within};
use crate::guard::name;
use crate::{Failure, Web, extract, one_line};

/// What is looked at of one answer.
const MAX_HITS: usize = 100;

#[derive(Clone)]
pub struct Listing {
    pub query: Query,
    pub engine: Engine,
    pub hits: Vec<Hit>,
    pub ignored: Vec<&'static str>,
    pages_read: usize,
    /// The fields that ask for the next page, while there is one.
    next: Option<JsonObject>,
}

impl Listing {
    pub fn new(query: Query, engine: Engine) -> Self {
        let (fields, ignored) = engine.fill(&query, 1);
        Self { query, engine, hits: Vec::new(), ignored, pages_read: 0, next: Some(fields) }
    }

    pub fn has_more(&self) -> bool {
        self.next.is_some()
    }

    /// Asks for as few pages as it takes to have a result after the first `offset`.
    pub async fn reach(&mut self, offset: usize, web: &Web) -> Result<(), Failure> {
        let guard = web.guard()?;
        while let Some(fields) = self.next.as_ref().filter(|_| self.hits.len() <= offset) {
            let (request, is_direct) = self.request(fields, web)?;
            let download = within(web.settings.timeout / 2, receive(&web.http, request, is_direct)).await?;
            let hint = self.engine.hint.as_ref().filter(|_| download.status == 403);
            let download = download.successful().map_err(|failure| match (failure, hint) {
                (Failure::Blocked(reason), Some(hint)) => Failure::Blocked(format!("{reason}. {hint}")),
                (failure, _) => failure,
            })?;
            self.pages_read += 1;
            let (found, next) = match &self.engine.results {
                Some(pointer) => {
                    (self.json_hits(&download, pointer)?, Some(self.engine.fill(&self.query, self.pages_read + 1).0))
                }
                None => html_hits(&download, web).await?,
            };
            let known = self.hits.len();
            for Hit { title, url, snippet, date } in found.into_iter().take(MAX_HITS) {
                let is_open = |url: &Url| matches!(url.scheme(), "http" | "https") && guard.lists(url);
                let url = Url::parse(&url).ok().filter(is_open).map(String::from).filter(|url| url.len() <= 1000);
                if let Some(url) = url.filter(|url| self.hits.iter().all(|hit| hit.url != *url)) {
                    let tidy =
                        |text: String, most| one_line(&if self.engine.escaped { unescaped(&text) } else { text }, most);
                    let (title, snippet) = (tidy(title, 200), tidy(snippet, 400));
                    self.hits.push(Hit { title, url, snippet, date: date.map(|date| one_line(&date, 40)) });
                }
            }
            self.next = next.filter(|_| self.hits.len() > known && self.pages_read < self.engine.pages);
        }
        Ok(())
    }

    /// The user chose the endpoint, so the guard has no say in it.
    fn request(&self, fields: &JsonObject, web: &Web) -> Result<(RequestBuilder, bool), Failure> {
        let engine = &self.engine;
        let (mut url, key) = (engine.endpoint().map_err(Failure::Failed)?, engine.key().map_err(Failure::Failed)?);
        let is_direct = is_loopback(&url);
        if !is_direct && qed_config::is_offline() {
            return Err(Failure::Refused("qed is offline".to_owned()));
        }
        let client = if is_direct { web.http.direct_client(&url) } else { web.http.client(&url) }?;
        let pairs =
            fields.iter().map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), Into::into)));
        let request = match engine.send {
            Send::Query => {
                url.query_pairs_mut().extend_pairs(pairs);
                client.get(url)
            }
            Send::Form => (client.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded"))
                .body(form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()),
            Send::Json => {
                client.post(url).header(CONTENT_TYPE, "application/json").body(Value::from(fields.clone()).to_string())
            }
        };
        let request = request.header(ACCEPT, if engine.results.is_some() { "application/json" } else { "text/html" });
        key.iter().zip(&engine.key_variable).for_each(|(key, name)| web.secrets.learn(name, key));
        let request = match (key, &engine.key_header) {
            (Some(key), Some(header)) => request.header(header, key),
            (Some(key), None) => request.bearer_auth(key),
            (None, _) => request,
        };
        Ok((request, is_direct))
    }

    fn json_hits(&self, download: &Download, pointer: &str) -> Result<Vec<Hit>, Failure> {
        let engine = &self.engine;
        let answer: Value = serde_json::from_slice(&download.body).unwrap_or_default();
        let at = |pointer: &Option<String>| answer.pointer(pointer.as_ref()?);
        let results = match answer.pointer(pointer).and_then(Value::as_array) {
            Some(results) => &results[..],
            None if at(&engine.always).is_some() => &[],
            None => return Err(download.failed("answered with something other than results")),
        };
        let trouble = at(&engine.trouble).filter(|list| list.get(0).is_some());
        if let Some(trouble) = trouble.filter(|_| results.is_empty() && self.hits.is_empty()) {
            let said = fenced(&one_line(&trouble.to_string(), 400));
            return Err(Failure::Blocked(format!("it found nothing, and engines behind it did not answer\n{said}")));
        }
        let hit = |result: &Value| {
            let text = |pointer: &Option<String>, usual| result.pointer(pointer.as_deref().unwrap_or(usual))?.as_str();
            Some(Hit {
                url: text(&engine.link, "/url")?.to_owned(),
                title: text(&engine.title, "/title").unwrap_or_default().to_owned(),
                snippet: text(&engine.snippet, "/snippet").unwrap_or_default().to_owned(),
                date: text(&engine.date, "/date").map(str::to_owned),
            })
        };
        Ok(results.iter().filter_map(hit).collect())
    }
}

/// With no tag left and its length bounded, it is safe to parse in this process.
fn unescaped(text: &str) -> String {
    let text = one_line(text, 4000).replace("<strong>", "").replace("</strong>", "").replace('<', "&lt;");
    scraper::Html::parse_fragment(&text).root_element().text().collect()
}

async fn html_hits(download: &Download, web: &Web) -> Result<(Vec<Hit>, Option<JsonObject>), Failure> {
    let page = extract::results(download, web.settings.timeout).await?;
    // It answers 202 to a client that it has had enough of.
    if page.is_challenge || download.status == 202 {
        return Err(Failure::challenge(name(&download.url)));
    } else if !page.is_understood {
        return Err(download.failed("answered with a page that qed cannot read results from"));
    }
    let next = page.next.map(|fields| fields.into_iter().map(|(name, value)| (name, value.into())).collect());
    Ok((page.hits, next))
}
