//! `qed search` and `qed retrieval`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use qed_agent::{CommandError, Report};
use qed_files::os::Canonical;
use qed_index::{Class, Mode, Plan, Query};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::bar::Bar;
use super::upkeep::{Place, facts};
use super::{MAX_HITS, Searcher, blocking};
use crate::families::{Call, Exit, Family};

pub const SEARCH: Family = Family { name: "search", grammar: Search::augment_args, run: |call| Box::pin(search(call)) };
pub const RETRIEVAL: Family =
    Family { name: "retrieval", grammar: Retrieval::augment_subcommands, run: |call| Box::pin(retrieval(call)) };

/// Find code in this project by words, by a symbol's name, by meaning or by path
#[derive(Args)]
struct Search {
    /// A mode (lexical, symbol, semantic, hybrid or path), if not hybrid, and then the query
    #[arg(required = true)]
    words: Vec<String>,
    /// The most hits to show
    #[arg(long, value_name = "N", default_value = "10", value_parser = clap::value_parser!(u16).range(1..=MAX_HITS as i64))]
    limit: u16,
    /// Only files in this language, or with this extension
    #[arg(long, value_name = "NAME")]
    language: Option<String>,
    /// Only files of this class, such as source, test or documentation
    #[arg(long, value_name = "NAME", value_parser = named::<Class>)]
    class: Option<Class>,
    /// Only this file or directory
    #[arg(long, value_name = "PATH")]
    under: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
}

/// How a search finds what it finds
#[derive(Subcommand)]
enum Retrieval {
    /// Which searches a query would get, and their weights
    Plan {
        /// As for `qed search`
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Where a hit came from
    Explain {
        /// From `qed search --json`
        id: String,
        #[command(flatten)]
        place: Place,
    },
}

fn named<T: DeserializeOwned>(name: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(name.into())
}

/// The first word is a mode only if more follows.
fn mode_and_text(words: &[String]) -> Result<(Option<Mode>, String), CommandError> {
    let mode = words.first().filter(|_| words.len() > 1).and_then(|word| named(word).ok());
    let text = words[mode.is_some().into()..].join(" ");
    if text.trim().is_empty() { Err(CommandError::Usage("the query is empty".into())) } else { Ok((mode, text)) }
}

/// Whether unquoted words read like a task for an agent, as in `qed search the web for a fix`.
fn is_request(words: &[String]) -> bool {
    const OPENERS: [&str; 10] = ["the", "for", "and", "online", "through", "in", "this", "my", "our", "all"];
    words.len() > 2 && OPENERS.contains(&words[0].as_str())
}

async fn search(mut call: Call) -> Exit {
    let Search { words, limit, language, class, under, place } = call.subcommand()?;
    let (mode, text) = mode_and_text(&words)?;
    if is_request(&words) {
        let advice = format!("to search this project, quote the query. To send it as a prompt: qed ask search {text}");
        return Err(CommandError::Usage(advice));
    }
    let (cwd, console) = (call.cwd.clone(), call.console);
    let searcher = place.enter(&mut call)?;
    let under = under.map(|path| searcher.within(&cwd.join(path))).transpose().map_err(CommandError::Usage)?;
    let (mode, limit, under) = (mode.unwrap_or_default(), limit.into(), under.unwrap_or_default());
    let query = Query { text, mode, limit, language, class, under };
    let report = blocking(move || {
        let bar = Bar::new(console);
        let (hits, notes) = searcher.search(&query, &|progress| bar.show(progress))?;
        drop(bar);
        notes.iter().for_each(|note| console.warn(note));
        let shown: Vec<_> = hits.iter().map(|hit| searcher.show(&cwd, hit)).collect();
        Ok(Report::text(if hits.is_empty() { "Nothing was found.".into() } else { shown.join("\n\n") }, json!(hits)))
    });
    call.print(&report.await?)
}

async fn retrieval(mut call: Call) -> Exit {
    let report = match call.subcommand()? {
        Retrieval::Plan { words } => {
            let (mode, text) = mode_and_text(&words)?;
            facts(json!(Plan::new(&text, mode.unwrap_or_default())))
        }
        Retrieval::Explain { id, place } => {
            let searcher = place.enter(&mut call)?;
            let origin = searcher.index.origin(&id, searcher.model_id()).map_err(CommandError::failed)?;
            let unknown = || CommandError::failed(format!("no hit has the id {id}; its text may have changed since"));
            facts(json!(origin.ok_or_else(unknown)?))
        }
    };
    call.print(&report)
}

impl Searcher {
    /// `path` from the root.
    pub(super) fn within(&self, path: &Path) -> Result<PathBuf, String> {
        let real = path.canonical().map_err(|error| format!("cannot search {}: {error}", path.display()))?;
        let outside = |_| format!("{} is outside the workspace", path.display());
        real.strip_prefix(self.index.root()).map(Into::into).map_err(outside)
    }
}
