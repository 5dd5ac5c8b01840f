//! What the researcher wrote, and what qed could confirm of it.

use std::cell::OnceCell;
use std::io;
use std::sync::Arc;

use qed_agent::ToolOutput;
use qed_secrets::fenced;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::quote::{self, Plain};
use crate::page::{self, Page, Position};
use crate::{Web, fetch, one_line};

const MAX_QUOTES: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Draft {
    summary: String,
    findings: Vec<Claim>,
    disagreements: Vec<Disagreement>,
    gaps: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct Claim {
    claim: String,
    #[serde(default, skip_serializing)]
    quotes: Vec<Quote>,
    /// The ids of the quotes that were confirmed.
    #[serde(skip_deserializing)]
    citations: Vec<usize>,
}

#[derive(Deserialize, Serialize)]
struct Disagreement {
    topic: String,
    sides: Vec<Claim>,
}

#[derive(Deserialize, Serialize)]
struct Quote {
    url: String,
    quote: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Citation {
    id: usize,
    url: String,
    title: Option<String>,
    fetched_at: String,
    store: String,
    sha256: String,
    #[serde(flatten)]
    position: Position,
    /// As the stored page has it.
    quote: String,
    #[serde(skip)]
    source: Arc<Page>,
}

#[derive(Serialize)]
struct Rejection {
    #[serde(flatten)]
    quote: Quote,
    reason: &'static str,
}

pub struct Report {
    draft: Draft,
    citations: Vec<Citation>,
    rejected: Vec<Rejection>,
}

impl Draft {
    pub fn schema() -> Value {
        let text = json!({"type": "string"});
        let list = |items: Value| json!({"type": "array", "items": items});
        let object =
            |required: &[&str], fields: Value| json!({"type": "object", "required": required, "properties": fields});
        let quotes = list(object(&["url", "quote"], json!({"url": text, "quote": text})));
        let claims = list(object(&["claim"], json!({"claim": text, "quotes": quotes})));
        let disagreements = list(object(&["topic", "sides"], json!({"topic": text, "sides": claims})));
        let fields =
            json!({"summary": text, "findings": claims, "disagreements": disagreements, "gaps": list(text.clone())});
        object(&["summary", "findings"], fields)
    }
}

impl Report {
    pub fn check(mut draft: Draft, pages: &[Arc<Page>]) -> Self {
        let pages: Vec<_> = pages.iter().map(|page| (page, OnceCell::new())).collect();
        let (mut citations, mut rejected) = (Vec::<Citation>::new(), Vec::new());
        let sides = draft.disagreements.iter_mut().flat_map(|disagreement| &mut disagreement.sides);
        for claim in draft.findings.iter_mut().chain(sides) {
            for quote in std::mem::take(&mut claim.quotes) {
                let has_room = citations.len() + rejected.len() < MAX_QUOTES;
                match if has_room {
                    cite(&quote, &pages, citations.len() + 1)
                } else {
                    Err("there are too many quotes")
                } {
                    Ok(new) => match citations.iter().find(|it| it.sha256 == new.sha256 && it.quote == new.quote) {
                        Some(known) => claim.citations.push(known.id),
                        None => {
                            claim.citations.push(new.id);
                            citations.push(new);
                        }
                    },
                    Err(reason) => rejected.push(Rejection { quote, reason }),
                }
            }
        }
        Self { draft, citations, rejected }
    }

    /// For the researcher.
    pub fn complaint(&self) -> Option<String> {
        let list: String = self.rejected.iter().take(20).map(Rejection::line).collect();
        let advice = "Copy them word for word, or drop them and what rests on them";
        (!list.is_empty()).then(|| format!("these quotes were not confirmed.\n{}\n{advice}", fenced(&list)))
    }

    /// `stop` is why the researcher did not finish.
    pub fn tell(self, web: &Web, stop: Option<String>, room: usize) -> io::Result<ToolOutput> {
        // A citation should outlast the pruning of the store.
        for (index, citation) in self.citations.iter().enumerate() {
            if self.citations[..index].iter().all(|earlier| earlier.sha256 != citation.sha256) {
                web.store.put_pinned(citation.source.text.as_bytes())?;
            }
        }
        let mut body = self.body();
        body.extend(stop.as_ref().map(|reason| format!("\nThe research was cut short: {}", one_line(reason, 300))));
        let (_, reference, _) = page::keep(&web.store, &web.secrets, "(a report on several)", &body)?;
        let shown = &body[..body.floor_char_boundary(room.saturating_sub(600))];
        let (confirmed, rejected, pages) = (self.citations.len(), self.rejected.len(), web.pages.lock().len());
        let text = format!(
            "{}\n[Pages read: {pages}. Quotes that qed found in their pages: {confirmed}. Rejected: {rejected}. Whether \
             a quote bears out its claim is the researcher's word. {} {reference}.]",
            fenced(shown),
            if shown.len() < body.len() { "The report goes on: read" } else { "Kept as" },
        );
        let Draft { summary, findings, disagreements, gaps } = self.draft;
        let details = json!({
            "summary": summary, "findings": findings, "disagreements": disagreements, "gaps": gaps,
            "citations": self.citations, "rejected": self.rejected, "complete": stop.is_none(),
        });
        Ok(ToolOutput::text(text).with_details(details))
    }

    /// Each of the researcher's texts is on one line after a mark of qed's, so none can pass for a citation.
    fn body(&self) -> String {
        let Draft { summary, findings, disagreements, gaps } = &self.draft;
        let disagreement = |it: &Disagreement| {
            format!("- On: {}\n", one_line(&it.topic, 300))
                + &it.sides.iter().map(|it| it.line("  ")).collect::<String>()
        };
        let sections: [(_, String); 5] = [
            ("Findings", findings.iter().map(|claim| claim.line("")).collect()),
            ("Sources disagree", disagreements.iter().map(disagreement).collect()),
            ("Not established", gaps.iter().map(|gap| format!("- Open: {}\n", one_line(gap, 500))).collect()),
            ("Citations", self.citations.iter().map(Citation::lines).collect()),
            ("Rejected quotes", self.rejected.iter().take(20).map(Rejection::line).collect()),
        ];
        let sections = sections.iter().filter(|(_, text)| !text.is_empty());
        let sections: String = sections.map(|(title, text)| format!("\n## {title}\n{text}")).collect();
        format!("Summary: {}\n{sections}", one_line(summary, 4000))
    }
}

fn cite(quote: &Quote, pages: &[(&Arc<Page>, OnceCell<Plain>)], id: usize) -> Result<Citation, &'static str> {
    let bare = |url: &Url| url[url::Position::BeforeHost..url::Position::AfterQuery].trim_end_matches('/').to_owned();
    let wanted = fetch::parse(&quote.url).ok().map(|url| bare(&url));
    let is_named = |page: &Page| [&page.url, &page.wish.url].into_iter().any(|url| Some(bare(url)) == wanted);
    let mut named = pages.iter().filter(|(page, _)| is_named(page)).peekable();
    named.peek().ok_or("that page was not fetched")?;
    match quote.quote.trim().len() {
        ..quote::MIN_BYTES => return Err("it is too short to show anything"),
        quote::MAX_BYTES.. => return Err("it is too long"),
        _ => {}
    }
    let found = named.find_map(|(page, plain)| {
        let (start, body) = (page.body_start(), &page.text[page.body_start()..]);
        let range = plain.get_or_init(|| Plain::new(body)).find(body, &quote.quote)?;
        Some((*page, start + range.start..start + range.end))
    });
    let (page, range) = found.ok_or("it is not in that page")?;
    Ok(Citation {
        id,
        url: page.url.to_string(),
        title: page.about.title.clone(),
        fetched_at: page.fetched_at.clone(),
        store: page.reference.to_string(),
        sha256: page.reference.sha256().to_owned(),
        quote: page.text[range.clone()].to_owned(),
        position: page.position(range),
        source: page.clone(),
    })
}

impl Claim {
    fn line(&self, indent: &str) -> String {
        let marks: String = self.citations.iter().map(|id| format!("[{id}]")).collect();
        format!(
            "{indent}- {}: {}\n",
            if marks.is_empty() { "[unsupported]" } else { &marks },
            one_line(&self.claim, 1000)
        )
    }
}

impl Citation {
    fn lines(&self) -> String {
        let Self { id, url, store, position, quote, .. } = self;
        format!("[{id}] {url} ({store}, {position})\n> {}\n", one_line(quote, quote::MAX_BYTES))
    }
}

impl Rejection {
    fn line(&self) -> String {
        let Quote { url, quote } = &self.quote;
        format!("- Since {}: \"{}\" at {}\n", self.reason, one_line(quote, 100), one_line(url, 200))
    }
}
