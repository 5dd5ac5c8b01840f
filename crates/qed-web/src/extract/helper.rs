//! HTML is parsed in a child, this same program, because a page can make a parser take any time and memory.

use std::io::{self, Seek, Write};
use std::time::Duration;

use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::TreeBuilderOpts;
use html5ever::{ParseOpts, driver};
use qed_exec::Command;
use qed_exec::helper::{started_with, this_program};
use scraper::{Html, HtmlTreeSink};
use serde::de::DeserializeOwned;
use url::Url;

use super::{article, results};
use crate::Failure;

/// Followed by the job. Standard input has the URL on its first line, and then the page.
const ARGUMENT: &str = "--internal-html";
const MAX_MEMORY_BYTES: u64 = 2 << 30;
/// For a child whose parent has died.
const MAX_CPU_SECONDS: u64 = 120;
/// Each tag costs the parser as much as it is deep.
const MAX_DEPTH: usize = 1000;
const MAX_NODES: usize = 2_000_000;
const CHUNK_BYTES: usize = 2048;

#[derive(Clone, Copy)]
pub enum Job {
    Article,
    Results,
}

impl Job {
    fn name(self) -> &'static str {
        match self {
            Self::Article => "article",
            Self::Results => "results",
        }
    }
}

pub async fn ask<T: DeserializeOwned>(job: Job, source: &str, url: &Url, patience: Duration) -> Result<T, Failure> {
    let mut input = tempfile::tempfile()?;
    write!(input, "{url}\n{source}")?;
    input.rewind()?;
    let command = Command::new(this_program()?).args([ARGUMENT, job.name()]).descriptor(0, input);
    let unreadable = |cause: String| Failure::Failed(format!("the HTML cannot be parsed: {cause}"));
    let output = command.output(patience).await.map_err(|error| unreadable(error.to_string()))?;
    serde_json::from_slice(&output.stdout).map_err(|_| unreadable(format!("the parser ended with {}", output.status)))
}

/// Does the child's work and exits, if that is what this process was started for.
pub fn serve_if_asked() {
    if let Some(mut arguments) = started_with(ARGUMENT) {
        qed_exec::helper::limit(Some(MAX_MEMORY_BYTES), MAX_CPU_SECONDS);
        std::process::exit(serve(arguments.next().is_some_and(|job| job == Job::Results.name())).is_err().into());
    }
}

fn serve(wants_results: bool) -> io::Result<()> {
    let input = io::read_to_string(io::stdin())?;
    let (url, source) = input.split_once('\n').unwrap_or_default();
    let url = Url::parse(url).map_err(io::Error::other)?;
    let answer = match wants_results {
        true => serde_json::to_vec(&results::read(source, &url)),
        false => serde_json::to_vec(&article::read(source, &url)),
    };
    let mut out = io::stdout();
    out.write_all(&answer?)?;
    out.flush()
}

/// The tree, and whether a limit kept the end of `source` out of it.
pub fn parse(mut source: &str) -> (Html, bool) {
    // Without scripts, `noscript` holds markup.
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let options = ParseOpts { tree_builder, ..ParseOpts::default() };
    let mut parser = driver::parse_document(HtmlTreeSink::new(Html::new_document()), options);
    while !source.is_empty() {
        let (chunk, rest) = source.split_at(source.ceil_char_boundary(CHUNK_BYTES));
        parser.process(chunk.into());
        source = rest;
        let html = parser.tokenizer.sink.sink.0.borrow();
        let mut nodes = html.tree.nodes();
        if nodes.len() > MAX_NODES || nodes.next_back().is_some_and(|last| last.ancestors().count() > MAX_DEPTH) {
            break;
        }
    }
    (parser.finish(), !source.is_empty())
}
