//! A page of results from DuckDuckGo Lite.

use scraper::ElementRef;
use serde::{Deserialize, Serialize};
use url::Url;

use super::article::CHALLENGE;
use super::css;
use super::helper::parse;
use crate::search::Hit;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ResultsPage {
    pub hits: Vec<Hit>,
    /// The fields of the form that asks for the next page.
    pub next: Option<Vec<(String, String)>>,
    pub is_challenge: bool,
    /// It has results or says that there are none, unlike a page whose layout has changed.
    pub is_understood: bool,
}

pub fn read(source: &str, url: &Url) -> ResultsPage {
    let (html, _) = parse(source);
    let text = |element: ElementRef<'_>| element.text().collect::<String>();
    // An advert is `None`, so that its snippet goes with it.
    let mut hits: Vec<Option<Hit>> = Vec::new();
    for element in html.select(&css("a.result-link, .result-snippet")) {
        match (element.attr("href"), hits.last_mut()) {
            (Some(href), _) => {
                hits.push(target(url, href).map(|url| Hit { title: text(element), url, ..Hit::default() }))
            }
            (None, Some(Some(hit))) => hit.snippet = text(element),
            (None, _) => {}
        }
    }
    let (submit, input) = (css("input[type=submit][value*=next i]"), css("input[type=hidden]"));
    let next = html.select(&css("form")).find(|form| form.select(&submit).next().is_some());
    let field = |input: ElementRef<'_>| Some((input.attr("name")?.into(), input.attr("value").unwrap_or("").into()));
    let all = text(html.root_element()).to_lowercase();
    ResultsPage {
        is_understood: !hits.is_empty() || all.contains("no results") || all.contains("no more results"),
        hits: hits.into_iter().flatten().collect(),
        next: next.map(|form| form.select(&input).filter_map(field).collect()),
        is_challenge: html.select(&css(CHALLENGE)).next().is_some(),
    }
}

/// Where a link leads in the end, unless that is an advert or another search.
fn target(page: &Url, href: &str) -> Option<String> {
    let link = page.join(href).ok()?;
    let inner = link.query_pairs().find(|(name, _)| name == "uddg" && link.path() == "/l/");
    let url = inner.and_then(|(_, url)| Url::parse(&url).ok()).unwrap_or_else(|| link.clone());
    let is_filler =
        matches!((url.domain(), url.path()), (Some("duckduckgo.com"), "/y.js") | (Some("www.google.com"), "/search"));
    (!is_filler).then(|| url.into())
}
