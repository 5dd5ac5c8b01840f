//! Checks that look at files and run nothing.

use std::fmt::Display;
use std::io;
use std::path::Path;

use grep_matcher::LineTerminator;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::WalkBuilder;
use ignore::overrides::{Override, OverrideBuilder};

use crate::{Bench, Finding, State};

const MAX_LINE_BYTES: usize = 64 << 20;
const MAX_MATCHES_SHOWN: usize = 20;
const MAX_MATCH_CHARS: usize = 160;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Probe {
    Exists(String),
    Absent(String),
    Contains { path: String, text: String },
    NoMatch { regex: String, glob: Option<String> },
}

impl Probe {
    /// `None` if `text` is not meant as a probe.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let Some((kind, rest)) = text.split_once(':') else { return Ok(None) };
        let needed = |part: &str, form: &str| match part {
            "" => Err(format!("write this check as {kind}:{form}")),
            _ => Ok(part.to_owned()),
        };
        Ok(Some(match kind {
            "exists" => Self::Exists(needed(rest.trim(), "PATH")?),
            "absent" => Self::Absent(needed(rest.trim(), "PATH")?),
            "contains" => {
                let (path, text) = rest.split_once(':').unwrap_or_default();
                Self::Contains { path: needed(path.trim(), "PATH:TEXT")?, text: needed(text, "PATH:TEXT")? }
            }
            "no-match" => {
                let (regex, glob) = rest.rsplit_once(" in ").map_or((rest, None), |(a, b)| (a, Some(b.trim())));
                matcher(regex)?;
                filter(Path::new(""), glob)?;
                Self::NoMatch { regex: needed(regex, "REGEX in GLOB")?, glob: glob.map(str::to_owned) }
            }
            _ => return Ok(None),
        }))
    }

    pub async fn run(&self, bench: &Bench) -> Finding {
        let own = Bench { cancel: bench.cancel.child_token(), ..bench.clone() };
        let _stops_the_search = own.cancel.clone().drop_guard();
        let probe = self.clone();
        let looked = tokio::select! {
            biased;
            state = bench.interruption() => return Finding::new(state, ""),
            looked = tokio::task::spawn_blocking(move || probe.look(&own)) => looked,
        };
        match looked.unwrap_or_else(|error| Err(error.to_string())) {
            Ok(()) => Finding::new(State::Passed, ""),
            Err(why) => Finding::new(State::Failed, bench.secrets.mask(&why)),
        }
    }

    fn look(&self, bench: &Bench) -> Result<(), String> {
        let resolve = |path| qed_files::resolve(&bench.root, path);
        // All is absent from a directory that is not there.
        bench.root.read_dir().map_err(cannot_read(bench.root.display()))?;
        match self {
            Self::Exists(path) => match resolve(path).metadata() {
                Err(error) if qed_files::is_absent(&error) => Err(format!("{path} does not exist.")),
                found => found.map(drop).map_err(cannot_read(path)),
            },
            Self::Absent(path) => match resolve(path).symlink_metadata() {
                Err(error) if qed_files::is_absent(&error) => Ok(()),
                found => found.map_err(cannot_read(path)).and(Err(format!("{path} exists."))),
            },
            Self::Contains { path, text } => {
                let file = resolve(path);
                let content = allowed(&file, bench).and_then(qed_files::read_text).map_err(cannot_read(path))?;
                let is_there = content.replace("\r\n", "\n").contains(text);
                is_there.then_some(()).ok_or_else(|| format!("{path} does not contain: {text}"))
            }
            Self::NoMatch { regex, glob } => search(regex, glob.as_deref(), bench),
        }
    }
}

fn search(regex: &str, glob: Option<&str>, bench: &Bench) -> Result<(), String> {
    let root = &bench.root;
    let (matcher, filter) = (matcher(regex)?, filter(root, glob)?);
    let mut searcher = SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        // Stopping at a NUL would let one byte hide a whole file.
        .binary_detection(BinaryDetection::convert(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .build();
    let entries = WalkBuilder::new(root)
        .hidden(false)
        // Inside a repository, ignore files above its root do not count. Outside one, all do.
        .require_git(root.ancestors().any(|directory| directory.join(".git").exists()))
        .current_dir(root)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();

    let (mut searched_any, mut matches) = (false, Vec::new());
    for entry in entries.take_while(|_| !bench.cancel.is_cancelled()) {
        let path = entry.map_err(cannot_read("a directory"))?.into_path();
        let name = path.strip_prefix(root).unwrap_or(&path);
        if !(is_wanted(&filter, name) && path.is_file()) {
            continue;
        }
        searched_any = true;
        let collect = sinks::Lossy(|number, line| {
            bench.secrets.notice(&path);
            let line = anstream::adapter::strip_str(line.trim()).to_string();
            let line: String = bench.secrets.mask(&line).chars().take(MAX_MATCH_CHARS).collect();
            matches.push(format!("{}:{number}: {line}", name.display()));
            Ok(matches.len() < MAX_MATCHES_SHOWN)
        });
        let searched = allowed(&path, bench).and_then(|path| searcher.search_path(&matcher, path, collect));
        searched.map_err(in_plain_words).map_err(cannot_read(name.display()))?;
        if matches.len() == MAX_MATCHES_SHOWN {
            matches.push("[The search stopped here.]".to_owned());
            break;
        }
    }
    match glob {
        _ if !matches.is_empty() => Err(matches.join("\n")),
        _ if searched_any => Ok(()),
        Some(glob) => Err(format!("Nothing was searched: {glob} matches no file that is not ignored.")),
        None => Err("Nothing was searched: there is no file that is not ignored.".to_owned()),
    }
}

/// The searcher has no kind of error for its limit.
fn in_plain_words(error: io::Error) -> String {
    let (said, limit) = (error.to_string(), MAX_LINE_BYTES >> 20);
    match said.contains("allocation limit") {
        true => format!("it has a line of over {limit} MiB. Leave it out with ` in GLOB` or an .ignore file."),
        false => said,
    }
}

fn matcher(regex: &str) -> Result<RegexMatcher, String> {
    RegexMatcherBuilder::new().multi_line(true).crlf(true).build(regex).map_err(|error| format!("bad regex: {error}"))
}

/// As in `.gitignore`, a glob with a slash starts at the root, and one without matches names at any depth.
fn filter(root: &Path, glob: Option<&str>) -> Result<Override, String> {
    let glob = match glob {
        None | Some("." | "./") => "*",
        Some(glob) => glob.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(glob),
    };
    OverrideBuilder::new(root).add(glob).and_then(|globs| globs.build()).map_err(|error| format!("bad glob: {error}"))
}

/// A glob that matches a directory speaks for all that is in it.
fn is_wanted(filter: &Override, file: &Path) -> bool {
    let directories = file.ancestors().skip(1).filter(|directory| !directory.as_os_str().is_empty());
    let mut verdicts = directories.map(|directory| filter.matched(directory, true));
    match verdicts.find(|verdict| !verdict.is_none()) {
        Some(verdict) => verdict.is_whitelist(),
        None => !filter.matched(file, false).is_ignore(),
    }
}

/// A probe runs outside the sandbox, and a link in the tree can lead anywhere.
fn allowed<'a>(path: &'a Path, bench: &Bench) -> io::Result<&'a Path> {
    let is_hidden = bench.sandbox.is_enforced() && !bench.sandbox.may_read(&qed_files::real(path));
    if is_hidden { Err(io::Error::other("the sandbox hides it")) } else { Ok(path) }
}

fn cannot_read<E: Display>(what: impl Display) -> impl FnOnce(E) -> String {
    move |error| format!("Cannot read {what}: {error}")
}
