//! Finds paths to complete, on a thread that lives as long as its list is open.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::time::{Duration, Instant};

use ignore::WalkBuilder;
use tokio::sync::Notify;

use crate::widgets::rank;

const MAX_WALKED: usize = 500_000;
const MAX_FOUND: usize = 200;
/// While a tree is walked, what was found so far is told this often.
const STRETCH: Duration = Duration::from_millis(50);
/// How long a key that picks the best match waits for the walk to end.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Finder {
    queries: Sender<String>,
    found: Receiver<Found>,
}

pub struct Found {
    pub query: String,
    /// The best first. A directory ends in a slash.
    pub paths: Vec<String>,
    pub is_settled: bool,
}

impl Finder {
    /// A fuzzy one looks through all of `root`, unless the query leads out of it.
    pub fn start(root: PathBuf, is_fuzzy: bool, waker: Arc<Notify>) -> Self {
        let ((queries, asked), (tell, found)) = (mpsc::channel(), mpsc::channel());
        tokio::task::spawn_blocking(move || {
            serve(&root, is_fuzzy, &asked, |found| {
                tell.send(found).ok();
                waker.notify_one();
            })
        });
        Self { queries, found }
    }

    pub fn ask(&self, query: &str) {
        self.queries.send(query.to_owned()).ok();
    }

    pub fn latest(&self) -> Option<Found> {
        self.found.try_iter().last()
    }
}

fn serve(root: &Path, is_fuzzy: bool, asked: &Receiver<String>, tell: impl Fn(Found)) -> Option<()> {
    let (mut walk, mut walked, mut is_walked) = (walk(root), Vec::new(), false);
    let (mut query, started) = (asked.recv().ok()?, Instant::now());
    loop {
        match asked.try_recv() {
            Ok(newer) => {
                query = newer;
                continue;
            }
            Err(TryRecvError::Disconnected) => return None,
            Err(TryRecvError::Empty) => {}
        }
        let is_listed = !is_fuzzy || ["/", "~/", "./", "../"].iter().any(|start| query.starts_with(start));
        let until = Instant::now() + STRETCH;
        while !is_listed && !is_walked && Instant::now() < until {
            is_walked = walk.next().map(|path| walked.push(path)).is_none();
        }
        let paths = if is_listed { listing(root, &query) } else { best(&query, &walked) };
        let is_whole = is_listed || is_walked;
        tell(Found { query: query.clone(), paths, is_settled: is_whole || started.elapsed() > PATIENCE });
        if is_whole {
            query = asked.recv().ok()?;
        }
    }
}

/// Hidden files count, but not ignored ones.
fn walk(root: &Path) -> impl Iterator<Item = Box<str>> {
    let mut builder = WalkBuilder::new(root);
    builder.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let named = move |entry: ignore::DirEntry| {
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        Some([entry.path().strip_prefix(root).ok()?.to_str()?, slash].concat().into())
    };
    builder.build().skip(1).flatten().filter_map(named).take(MAX_WALKED)
}

fn best(query: &str, paths: &[Box<str>]) -> Vec<String> {
    let mut ranked = rank(query, paths);
    if query.is_empty() {
        ranked.retain(|index| !paths[*index].trim_end_matches('/').contains('/'));
        ranked.sort_by_key(|index| (paths[*index].starts_with('.'), &paths[*index]));
    }
    ranked.into_iter().take(MAX_FOUND).map(|index| paths[index].to_string()).collect()
}

/// The entries of one directory that start as `query` ends, as a shell would offer them.
fn listing(root: &Path, query: &str) -> Vec<String> {
    let (directory, start) = query.split_at(query.rfind('/').map_or(0, |slash| slash + 1));
    let (place, start) = (qed_files::resolve(root, directory), start.to_lowercase());
    let names = fs::read_dir(&place).into_iter().flatten().flatten().flat_map(|entry| entry.file_name().into_string());
    let is_offered =
        |name: &String| name.to_lowercase().starts_with(&start) && !(start.is_empty() && name.starts_with('.'));
    let mut names: Vec<_> = names.filter(is_offered).collect();
    names.sort_unstable();
    let path = |name: &String| [directory, name, if place.join(name).is_dir() { "/" } else { "" }].concat();
    names.iter().take(MAX_FOUND).map(path).collect()
}
