//! A session as one self-contained web page.
//!
//! The page has no script and asks the network for nothing. Whatever a person, a model or a tool wrote stays text.

mod branches;
mod export;
mod html;
mod markdown;
mod plain;
mod tool;
mod transcript;

use qed_llm::{Message, Part, Usage};
use qed_session::{Entry, Session, SessionError};

pub use crate::export::{COMMANDS, Export, export};
pub use crate::html::Html;
use crate::html::{count, minute};
pub use crate::plain::plain;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";
const TITLE_CHARS: usize = 80;

pub fn render(session: &mut Session) -> Result<String, SessionError> {
    let (entries, active) = (session.entries()?, session.branch()?);
    let title = session.name().or_else(|| first_prompt(&active)).unwrap_or_else(|| "Session".to_owned());
    let mut page = Html::default();
    page.markup("<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n")
        .markup("<meta http-equiv=\"Content-Security-Policy\" content=\"")
        .markup(POLICY)
        .markup("\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n")
        .markup("<meta name=\"referrer\" content=\"no-referrer\">\n<title>")
        .text(&title)
        .markup(concat!("</title>\n<style>\n", include_str!("page.css"), "</style>\n</head>\n<body>\n<header>"))
        .element("h1", "", &title);
    facts(&mut page, session);
    totals(&mut page, &entries);
    page.markup("</header>\n<main>\n");
    transcript::write(&mut page, &active.iter().collect::<Vec<_>>(), &branches::beside(&active, &entries));
    page.markup("</main>\n</body>\n</html>\n");
    Ok(page.into_string())
}

fn first_prompt<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Option<String> {
    entries.into_iter().filter_map(|entry| entry.kind.message()).find_map(|message| match message {
        Message::User(prompt) => Some(html::headline(&Part::join(&prompt.content), TITLE_CHARS)),
        _ => None,
    })
}

fn facts(page: &mut Html, session: &mut Session) {
    let model = session.model().map(|(provider, model)| format!("{provider}/{model}"));
    let thinking = session.thinking().map(|level| level.to_string());
    let header = session.header();
    let facts = [
        ("Directory", Some(header.cwd.display().to_string())),
        ("Started", minute(&header.timestamp)),
        ("Model", model),
        ("Thinking", thinking),
        ("Session", Some(header.id.clone())),
        ("Forked from", header.parent_session.clone()),
    ];
    definitions(page, "facts", facts.into_iter().filter_map(|(name, value)| Some((name, value?))));
}

/// Over every branch, since all of them were paid for.
fn totals(page: &mut Html, entries: &[Entry]) {
    let mut usage = Usage::default();
    entries.iter().filter_map(|entry| entry.kind.usage()).for_each(|spent| usage += spent);
    let messages = || entries.iter().filter_map(|entry| entry.kind.message());
    let prompts = messages().filter(|message| matches!(message, Message::User(_))).count();
    let calls = messages().filter_map(Message::as_assistant).flat_map(|reply| reply.calls()).count();
    let counts = [
        ("Prompts", prompts as u64),
        ("Tool calls", calls as u64),
        ("Tokens in", usage.input + usage.cache_write),
        ("From cache", usage.cache_read),
        ("Tokens out", usage.output),
    ];
    let cost = usage.spend().told().map(|spend| ("Cost", spend));
    definitions(page, "totals", counts.into_iter().map(|(name, number)| (name, count(number))).chain(cost));
}

fn definitions(page: &mut Html, class: &'static str, pairs: impl Iterator<Item = (&'static str, String)>) {
    page.open("dl", class);
    for (name, value) in pairs {
        page.open("div", "").element("dt", "", name).element("dd", "", &value).close("div");
    }
    page.close("dl");
}
