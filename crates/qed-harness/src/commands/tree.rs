//! Commands that move about a session's tree, mark a place in it, or make a session of one branch.

use qed_agent::{CommandError, Report};
use qed_session::{Entry, EntryKind, Node, NodeKind, Reader, SessionError, headline};
use serde::Serialize;
use serde_json::json;

use super::sessions::{InUse, directory, replace, start_afresh};
use super::{Answer, Call, read};
use crate::compaction::Summarizer;
use crate::{Harness, aside};

const USUAL_FOCUS: &str = "what this abandoned attempt tried, and what it taught";

pub async fn tree(call @ Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let Some((wanted, focus)) = arguments.words.split_first() else {
        let list = if arguments.has("--all") { every_entry } else { prompts };
        return read(harness, move |reader| Ok(list(&reader.outline()?))).await;
    };
    if !focus.is_empty() && !arguments.has("--summarize") {
        return Err(CommandError::Arguments);
    }
    if arguments.has("--show") {
        let (id, text) = look_up(harness, wanted).await?;
        return Ok(Report::text(&text, json!({"id": id, "text": text})));
    }
    let nodes = read(harness, |reader| reader.outline()).await?;
    let at = locate(&nodes, wanted)?;
    let exchange = exchanges(&nodes).into_iter().find(|exchange| exchange.id == nodes[at].id);
    let (end, place, data) = match exchange {
        _ if arguments.has("--before") => {
            let draft = if exchange.is_some() { Some(text_of(harness, &nodes[at].id).await?) } else { None };
            (nodes[at].parent, "takes the place of", json!({"id": nodes[at].id, "draft": draft}))
        }
        Some(exchange) => (Some(exchange.end), "follows", json!(exchange)),
        None => (Some(at), "follows", json!({"id": nodes[at].id})),
    };
    go_on_from(call, &nodes, end, &focus.join(" ")).await?;
    Ok(Report::text(format!("The next prompt {place} “{}”", headline(&nodes[at].gist, 80)), data))
}

async fn go_on_from(
    Call { harness, arguments, cancel }: Call<'_>,
    nodes: &[Node],
    end: Option<usize>,
    focus: &str,
) -> Result<(), CommandError> {
    harness.require_idle()?;
    refuse_aside(nodes, end)?;
    let shared = ancestry(nodes, end).find(|node| node.active).map(|node| node.id.clone());
    let left = match arguments.has("--summarize") {
        true => read(harness, move |reader| entries_after(reader, shared.as_deref())).await?,
        false => Vec::new(),
    };
    let left: Vec<_> = left.iter().rev().filter_map(|entry| entry.kind.message()).collect();
    let mut summary = None;
    if !left.is_empty() {
        let _running = harness.running.lock().await;
        let run = harness.start_run(cancel).await?;
        let summarizer = Summarizer::new(&run, &harness.config.settings.retry);
        summary = Some(summarizer.summarize("", &left, if focus.is_empty() { USUAL_FOCUS } else { focus }).await?);
    }
    let mut session = harness.conversation.session();
    let (from_id, in_use) = (session.leaf().map(str::to_owned), InUse::of(&mut session));
    session.go_on_from(end.map(|end| nodes[end].id.as_str()))?;
    in_use.note(&mut session)?;
    if let Some((summary, usage)) = summary {
        session.append(EntryKind::BranchSummary { from_id, summary, usage: Some(usage), details: None })?;
    }
    Ok(())
}

pub async fn label(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let (wanted, words) = arguments.words.split_first().ok_or(CommandError::Arguments)?;
    let (target_id, _) = look_up(harness, wanted).await?;
    let label = Some(headline(&words.join(" "), usize::MAX)).filter(|label| !label.is_empty());
    let text = if label.is_some() { "Labelled" } else { "It has no label now" };
    let data = json!({"id": target_id, "label": label});
    harness.conversation.session().append(EntryKind::Label { target_id, label })?;
    Ok(Report::text(text, data))
}

pub async fn fork(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let nodes = read(harness, |reader| reader.outline()).await?;
    let prompt = match arguments.words.as_slice() {
        [] => return Ok(prompts(&nodes)),
        [wanted] => &nodes[locate(&nodes, wanted)?],
        _ => return Err(CommandError::Arguments),
    };
    // A program can have the entry kept, whatever it is.
    if arguments.has("--at") {
        let id = copy(harness, prompt.id.clone()).await?;
        return Ok(Report::text(format!("Forked to session {id}"), json!({"id": id})));
    }
    if prompt.kind != NodeKind::Prompt {
        return Err(CommandError::Usage("that entry is not a prompt; /fork lists them".into()));
    }
    refuse_aside(&nodes, prompt.parent)?;
    let draft = text_of(harness, &prompt.id).await?;
    let id = match prompt.parent {
        Some(parent) if ancestry(&nodes, Some(parent)).any(|node| node.kind != NodeKind::Record) => {
            copy(harness, nodes[parent].id.clone()).await?
        }
        _ => start_afresh(harness)?,
    };
    Ok(Report::text(format!("Forked to session {id}"), json!({"id": id, "draft": draft})))
}

pub async fn clone(Call { harness, .. }: Call<'_>) -> Answer {
    let leaf = {
        let session = harness.conversation.session();
        session.leaf().filter(|_| !session.context().is_empty()).map(str::to_owned)
    };
    let id = copy(harness, leaf.ok_or_else(|| CommandError::failed("there is nothing to clone yet"))?).await?;
    Ok(Report::text(format!("Cloned to session {id}"), json!({"id": id})))
}

async fn copy(harness: &Harness, leaf: String) -> Result<String, CommandError> {
    harness.require_idle()?;
    let (dir, cwd) = (directory(harness), harness.config.cwd.clone());
    replace(harness, read(harness, move |reader| reader.up_to(&leaf).fork(dir.as_deref(), &cwd)).await?)
}

/// A whole id beats the start of a prompt's, and that beats the start of any other entry's.
fn locate(nodes: &[Node], wanted: &str) -> Result<usize, CommandError> {
    let rank = |at: &usize| (nodes[*at].id != wanted, nodes[*at].kind != NodeKind::Prompt);
    let mut found: Vec<_> = (0..nodes.len()).filter(|at| nodes[*at].id.starts_with(wanted)).collect();
    let best = found.iter().map(rank).min();
    found.retain(|at| Some(rank(at)) == best);
    match found[..] {
        [at] => Ok(at),
        _ => Err(CommandError::Usage(format!("`{wanted}` is not the id of one prompt or entry; /tree lists them"))),
    }
}

fn ancestry(nodes: &[Node], end: Option<usize>) -> impl Iterator<Item = &Node> {
    std::iter::successors(end.map(|end| &nodes[end]), |node| node.parent.map(|parent| &nodes[parent]))
}

fn refuse_aside(nodes: &[Node], end: Option<usize>) -> Result<(), CommandError> {
    match ancestry(nodes, end).any(aside::is_start) {
        true => Err(CommandError::Usage("that was an aside, from which a conversation cannot go on".into())),
        false => Ok(()),
    }
}

/// The last first.
fn entries_after(reader: Reader, id: Option<&str>) -> Result<Vec<Entry>, SessionError> {
    reader.backwards()?.take_while(|entry| !entry.as_ref().is_ok_and(|entry| Some(entry.id.as_str()) == id)).collect()
}

/// An entry's id and text. A whole id is found without reading every entry.
async fn look_up(harness: &Harness, wanted: &str) -> Result<(String, String), CommandError> {
    if let Ok(text) = text_of(harness, wanted).await {
        return Ok((wanted.to_owned(), text));
    }
    let nodes = read(harness, |reader| reader.outline()).await?;
    let id = &nodes[locate(&nodes, wanted)?].id;
    Ok((id.clone(), text_of(harness, id).await?))
}

async fn text_of(harness: &Harness, id: &str) -> Result<String, CommandError> {
    let id = id.to_owned();
    read(harness, move |reader| reader.text_of(&id)).await
}

fn every_entry(nodes: &[Node]) -> Report {
    let row = |node: &Node| {
        let after = node.parent.map_or("", |parent| &nodes[parent].id);
        let label = node.label.as_ref().map_or("", |(label, _)| label);
        [node.id.as_str(), after, if node.active { "*" } else { "" }, label, &headline(&node.gist, 60)]
            .map(String::from)
    };
    Report::table(["id", "after", "", "label", "entry"], nodes.iter().map(row), json!(nodes))
}

fn prompts(nodes: &[Node]) -> Report {
    let exchanges = exchanges(nodes);
    let row = |Exchange { id, after, active, prompt, .. }: &Exchange<'_>| {
        [*id, after.unwrap_or(""), if *active { "*" } else { "" }, prompt].map(String::from)
    };
    Report::table(["id", "after", "", "prompt"], exchanges.iter().map(row), json!(exchanges))
}

/// A prompt and all the work on it.
#[derive(Serialize)]
struct Exchange<'a> {
    id: &'a str,
    after: Option<&'a str>,
    active: bool,
    prompt: String,
    #[serde(skip)]
    end: usize,
}

fn exchanges(nodes: &[Node]) -> Vec<Exchange<'_>> {
    use NodeKind::{Calls, Failure, Prompt, Reply, Result};
    let (mut exchanges, mut exchange_of) = (Vec::<Exchange<'_>>::new(), Vec::<Option<usize>>::new());
    for (at, node) in nodes.iter().enumerate() {
        let mut index = node.parent.and_then(|parent| exchange_of[parent]);
        match (node.kind, index) {
            (Prompt, _) => {
                let after = index.replace(exchanges.len()).map(|earlier| exchanges[earlier].id);
                let prompt = headline(&node.gist, 80);
                exchanges.push(Exchange { id: &node.id, after, active: node.active, prompt, end: at });
            }
            (Reply | Calls | Failure | Result, Some(index)) => exchanges[index].end = at,
            _ => {}
        }
        exchange_of.push(index);
    }
    exchanges
}
