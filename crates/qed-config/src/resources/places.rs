//! Where skills, templates and themes are looked for, and which of those found are wanted.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;

use super::Warnings;
use super::walk::{self, Layout, Seen};
use crate::dirs::shared_skills_dir;
use crate::{Config, Source, Trust};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Skills,
    Templates,
    Themes,
}

/// A file or directory to search.
#[derive(Clone, Debug)]
pub struct Place {
    path: PathBuf,
    layout: Layout,
    /// What `rules` are relative to.
    base: PathBuf,
    /// The entries of a settings list that are not paths: `pattern`, `!pattern`, `+path` and `-path`.
    rules: Vec<String>,
}

/// The places for one kind of resource, those that win a clash of names first.
///
/// `named` are the paths on the command line, which are all there is unless `discover` is set.
pub(super) fn list(
    config: &Config,
    kind: Kind,
    named: &[PathBuf],
    discover: bool,
    warnings: &mut Warnings,
) -> Vec<Place> {
    let (key, listed, standard) = match kind {
        Kind::Skills => ("skills", Layout::Skills, Layout::Skills),
        Kind::Templates => ("prompts", Layout::NestedTemplates, Layout::Templates),
        Kind::Themes => ("themes", Layout::Themes, Layout::Themes),
    };
    let place = |path, layout, base: &Path, rules: &[&str]| Place {
        path,
        layout,
        base: base.to_owned(),
        rules: rules.iter().map(|&rule| rule.to_owned()).collect(),
    };
    let mut exists = |path: &PathBuf| path.metadata().inspect_err(|error| warnings.skipped(path, error)).is_ok();

    let named = named.iter().map(|path| qed_files::resolve(&config.cwd, &path.to_string_lossy()));
    let mut places: Vec<_> = named.filter(&mut exists).map(|path| place(path, standard, &config.cwd, &[])).collect();
    if !discover {
        return places;
    }

    // `--set` speaks for the whole run, so its exclusions reach the places of the files as well.
    let mut run_wide = Vec::new();
    for layer in config.layers.iter().rev() {
        let entries = layer.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let (mut rules, paths): (Vec<_>, Vec<_>) =
            entries.partition(|entry| is_signed(entry) || entry.contains(['*', '?']));
        rules.extend(&run_wide);
        let paths = paths.into_iter().map(|path| qed_files::resolve(&layer.dir, path));
        places.extend(paths.filter(&mut exists).map(|path| place(path, listed, &layer.dir, &rules)));

        // An unsigned pattern narrows only the paths listed beside it.
        rules.retain(|rule| is_signed(rule));
        let shared = match layer.source {
            Source::Global => qed_files::home().iter().map(|home| shared_skills_dir(home)).collect(),
            Source::Project if config.trust == Trust::Trusted => config.shared_skills.clone(),
            Source::Project | Source::Default => continue,
            Source::CommandLine => {
                run_wide = rules;
                continue;
            }
        };
        places.push(place(layer.dir.join(key), standard, &layer.dir, &rules));
        if kind == Kind::Skills {
            let base = |dir: &Path| dir.parent().unwrap_or(dir).to_owned();
            places.extend(shared.iter().map(|dir| place(dir.clone(), Layout::SharedSkills, &base(dir), &rules)));
        }
    }
    places
}

/// The wanted files in `places`, each real file once.
pub(super) fn files(places: &[Place], warnings: &mut Warnings) -> Vec<PathBuf> {
    let mut seen = Seen::default();
    let mut files = Vec::new();
    for place in places {
        let found = walk::find(&place.path, place.layout, warnings);
        if !found.is_empty() {
            let filter = Filter::new(place, warnings);
            files.extend(found.into_iter().filter(|file| filter.admits(file) && seen.is_new(file)));
        }
    }
    files
}

fn is_signed(entry: &str) -> bool {
    entry.starts_with(['!', '+', '-'])
}

#[derive(Default)]
struct Filter {
    base: PathBuf,
    only: Vec<GlobMatcher>,
    except: Vec<GlobMatcher>,
    always: Vec<PathBuf>,
    never: Vec<PathBuf>,
}

impl Filter {
    fn new(place: &Place, warnings: &mut Warnings) -> Self {
        let mut filter = Self { base: place.base.clone(), ..Self::default() };
        let mut glob = |pattern: &str| {
            let pattern = qed_files::expand_home(pattern.trim_start_matches("./"));
            let glob = GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build();
            glob.inspect_err(|error| warnings.note(error.to_string())).map(|glob| glob.compile_matcher())
        };
        for rule in &place.rules {
            match rule.split_at_checked(1) {
                Some(("+", path)) => filter.always.push(qed_files::resolve(&place.base, path)),
                Some(("-", path)) => filter.never.push(qed_files::resolve(&place.base, path)),
                Some(("!", pattern)) => filter.except.extend(glob(pattern)),
                _ => filter.only.extend(glob(rule)),
            }
        }
        filter
    }

    fn admits(&self, file: &Path) -> bool {
        // A skill also answers to the path of its directory.
        let paths = || file.ancestors().take(if walk::is_skill_file(file) { 2 } else { 1 });
        let is_among = |exact: &[PathBuf]| paths().any(|path| exact.iter().any(|listed| listed == path));
        let matches = |globs: &[GlobMatcher]| {
            paths()
                .flat_map(|path| [Some(path), path.strip_prefix(&self.base).ok(), path.file_name().map(Path::new)])
                .flatten()
                .any(|spelling| globs.iter().any(|glob| glob.is_match(spelling)))
        };
        let by_pattern = (self.only.is_empty() || matches(&self.only)) && !matches(&self.except);
        (by_pattern || is_among(&self.always)) && !is_among(&self.never)
    }
}
