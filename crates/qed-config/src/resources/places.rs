//! Where skills, templates, themes and extensions are looked for, and which of those found are wanted.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;

use super::walk::{self, Layout, Seen};
use super::{Warnings, packages};
use crate::dirs::shared_skills_dir;
use crate::{Config, Package, Source, Trust};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Skills,
    Templates,
    Themes,
    Extensions,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Extensions, Self::Skills, Self::Templates, Self::Themes];

    /// Its name in settings and manifests, and that of its folder.
    pub fn key(self) -> &'static str {
        match self {
            Self::Skills => "skills",
            Self::Templates => "prompts",
            Self::Themes => "themes",
            Self::Extensions => "extensions",
        }
    }

    /// That of a directory which a list or a package names.
    pub(super) fn layout(self) -> Layout {
        match self {
            Self::Skills => Layout::Skills,
            Self::Templates => Layout::NestedTemplates,
            Self::Themes => Layout::Themes,
            Self::Extensions => Layout::Extensions,
        }
    }
}

/// A file that is loaded, or would be but for a rule.
#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: Kind,
    pub path: PathBuf,
    pub is_enabled: bool,
    /// Whose rules decide.
    pub scope: Source,
    /// What those rules are relative to.
    pub base: PathBuf,
    pub package: Option<Package>,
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
    scope: Source,
    /// If set, it says which files there are.
    package: Option<(Package, Kind)>,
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
    let (key, listed) = (kind.key(), kind.layout());
    let standard = if kind == Kind::Templates { Layout::Templates } else { listed };
    let place = |scope, path, layout, base: &Path, rules: &[&str]| Place {
        path,
        layout,
        base: base.to_owned(),
        rules: rules.iter().map(|&rule| rule.to_owned()).collect(),
        scope,
        package: None,
    };
    let packaged = |package: Package, rules: &[&str]| {
        let root = &package.root;
        let place = place(package.scope, root.clone(), listed, root, rules);
        Place { package: Some((package, kind)), ..place }
    };
    let mut exists = |path: &PathBuf| path.metadata().inspect_err(|error| warnings.skipped(path, error)).is_ok();

    let named = named.iter().map(|path| qed_files::resolve(&config.cwd, &path.to_string_lossy()));
    let named = named.filter(&mut exists).map(|path| place(Source::CommandLine, path, standard, &config.cwd, &[]));
    let mut places: Vec<_> = named.chain(config.named_packages.iter().map(|it| packaged(it.clone(), &[]))).collect();
    if !discover {
        return places;
    }

    // `--set` speaks for the whole run, so its exclusions reach the places of the files as well.
    let mut run_wide = Vec::new();
    for layer in config.layers.iter().rev() {
        let entries = layer.get(key).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        let entries = entries.filter(|entry| !entry.trim_start_matches(['+', '-', '!']).starts_with("builtin:"));
        let (mut rules, paths): (Vec<_>, Vec<_>) =
            entries.partition(|entry| is_signed(entry) || entry.contains(['*', '?']));
        rules.extend(&run_wide);
        let paths = paths.into_iter().map(|path| qed_files::resolve(&layer.dir, path));
        places.extend(paths.filter(&mut exists).map(|path| place(layer.source, path, listed, &layer.dir, &rules)));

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
        places.push(place(layer.source, layer.dir.join(key), standard, &layer.dir, &rules));
        if kind == Kind::Skills {
            let base = |dir: &Path| dir.parent().unwrap_or(dir).to_owned();
            let place = |dir: &PathBuf| place(layer.source, dir.clone(), Layout::SharedSkills, &base(dir), &rules);
            places.extend(shared.iter().map(place));
        }
    }
    places.extend(config.packages().into_iter().map(|package| packaged(package, &run_wide)));
    places
}

/// The wanted files in `places`, each real file once.
pub(super) fn files(places: &[Place], warnings: &mut Warnings) -> Vec<PathBuf> {
    survey(places, warnings).into_iter().filter(|(_, _, wanted)| *wanted).map(|(_, file, _)| file).collect()
}

/// Each real file, the first place that has it, and whether that place wants it.
fn survey<'a>(places: &'a [Place], warnings: &mut Warnings) -> Vec<(&'a Place, PathBuf, bool)> {
    let mut seen = Seen::default();
    let mut files = Vec::new();
    for place in places {
        let found = place.find(warnings).into_iter().filter(|(file, _)| seen.is_new(file));
        files.extend(found.map(|(file, wanted)| (place, file, wanted)));
    }
    files
}

impl Place {
    fn find(&self, warnings: &mut Warnings) -> Vec<(PathBuf, bool)> {
        let found = match &self.package {
            Some((package, kind)) => packages::find(package, *kind, warnings),
            None => walk::find(&self.path, self.layout, warnings).into_iter().map(|file| (file, true)).collect(),
        };
        let filter = Filter::new(&self.base, if found.is_empty() { &[] } else { &self.rules }, warnings);
        found.into_iter().map(|(file, wanted)| (file.clone(), wanted && filter.admits(&file))).collect()
    }
}

impl Config {
    /// Every extension, skill, template and theme that settings can turn on or off.
    pub fn resources(&self) -> Vec<Resource> {
        let of_kind = |kind| {
            let warnings = &mut Warnings::default();
            let describe = |(place, path, is_enabled): (&Place, _, _)| {
                let package = place.package.as_ref().map(|(package, _)| package.clone());
                Resource { kind, path, is_enabled, scope: place.scope, base: place.base.clone(), package }
            };
            survey(&list(self, kind, &[], true, warnings), warnings).into_iter().map(describe).collect::<Vec<_>>()
        };
        Kind::ALL.into_iter().flat_map(of_kind).filter(|resource| resource.scope != Source::CommandLine).collect()
    }
}

pub(super) fn is_signed(entry: &str) -> bool {
    entry.starts_with(['!', '+', '-'])
}

#[derive(Default)]
pub(super) struct Filter {
    base: PathBuf,
    only: Vec<GlobMatcher>,
    except: Vec<GlobMatcher>,
    always: Vec<PathBuf>,
    never: Vec<PathBuf>,
}

impl Filter {
    pub fn new(base: &Path, rules: &[String], warnings: &mut Warnings) -> Self {
        let mut filter = Self { base: base.to_owned(), ..Self::default() };
        let mut glob = |pattern: &str| {
            let pattern = qed_files::expand_home(pattern.trim_start_matches("./"));
            let glob = GlobBuilder::new(&pattern.to_string_lossy()).literal_separator(true).build();
            glob.inspect_err(|error| warnings.note(error.to_string())).map(|glob| glob.compile_matcher())
        };
        for rule in rules {
            match rule.split_at_checked(1) {
                Some(("+", path)) => filter.always.push(qed_files::resolve(base, path)),
                Some(("-", path)) => filter.never.push(qed_files::resolve(base, path)),
                Some(("!", pattern)) => filter.except.extend(glob(pattern)),
                _ => filter.only.extend(glob(rule)),
            }
        }
        filter
    }

    pub fn admits(&self, file: &Path) -> bool {
        let by_pattern = (self.only.is_empty() || self.matches(&self.only, file)) && !self.matches(&self.except, file);
        (by_pattern || is_among(&self.always, file)) && !is_among(&self.never, file)
    }

    /// Whether any rule is about this file, for or against.
    pub fn mentions(&self, file: &Path) -> bool {
        [&self.only, &self.except].iter().any(|globs| self.matches(globs, file))
            || [&self.always, &self.never].iter().any(|exact| is_among(exact, file))
    }

    fn matches(&self, globs: &[GlobMatcher], file: &Path) -> bool {
        aliases(file)
            .flat_map(|path| [Some(path), path.strip_prefix(&self.base).ok(), path.file_name().map(Path::new)])
            .flatten()
            .any(|spelling| globs.iter().any(|glob| glob.is_match(spelling)))
    }
}

fn is_among(exact: &[PathBuf], file: &Path) -> bool {
    aliases(file).any(|path| exact.iter().any(|listed| listed == path))
}

/// A skill also answers to the path of its directory.
fn aliases(file: &Path) -> impl Iterator<Item = &Path> {
    file.ancestors().take(if walk::is_skill_file(file) { 2 } else { 1 })
}
