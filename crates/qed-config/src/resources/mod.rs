//! The Markdown that people write for the model: instructions, system prompts, skills and templates.

mod arguments;
mod document;
mod entries;
mod instructions;
mod packages;
mod places;
mod skills;
mod templates;
mod walk;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use document::{Document, read_markdown};
pub use instructions::Instructions;
pub use places::{Kind as ResourceKind, Resource};
pub use skills::Skill;
pub use templates::Template;

use crate::{Config, ConfigError};
use places::{Kind, Place};

/// What the command line says about resources. Paths named here load even when the rest of their kind is off.
#[derive(Clone, Debug, Default)]
pub struct ResourceFlags {
    pub no_context_files: bool,
    pub no_skills: bool,
    pub no_templates: bool,
    pub skills: Vec<PathBuf>,
    pub templates: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Resources {
    /// From the most general to the most specific.
    pub instructions: Vec<Instructions>,
    /// `SYSTEM.md`, which replaces the built-in prompt.
    pub system: Option<String>,
    /// `APPEND_SYSTEM.md`.
    pub append_system: Option<String>,
    pub skills: Vec<Skill>,
    pub warnings: Vec<String>,
    template_places: Vec<Place>,
    templates: OnceLock<Vec<Template>>,
}

impl Resources {
    /// Loads what it can; a file that cannot be used costs a warning and nothing else.
    pub fn load(config: &Config, flags: &ResourceFlags) -> Self {
        let context = &config.settings.context;
        let mut warnings = Warnings::default();
        let instructions = if flags.no_context_files { Vec::new() } else { instructions::load(config, &mut warnings) };
        let mut system_file = |name| context.system_files.then(|| instructions::system(config, name, &mut warnings))?;
        let (system, append_system) = (system_file("SYSTEM.md"), system_file("APPEND_SYSTEM.md"));

        let mut places = |kind, named, discover| places::list(config, kind, named, discover, &mut warnings);
        let skill_places = places(Kind::Skills, &flags.skills, context.skills && !flags.no_skills);
        let template_places = places(Kind::Templates, &flags.templates, context.templates && !flags.no_templates);
        let skills = skills::load(&skill_places, context.max_skills, &mut warnings);

        let (warnings, templates) = (warnings.0, OnceLock::new());
        Self { instructions, system, append_system, skills, warnings, template_places, templates }
    }

    /// The prompt templates, which are read at the first call.
    pub fn templates(&self) -> &[Template] {
        self.templates.get_or_init(|| templates::load(&self.template_places))
    }

    /// The prompt that `/skill:NAME ARGS` or `/TEMPLATE ARGS` stands for, or `None` if `input` is neither.
    pub fn expand(&self, input: &str) -> Result<Option<String>, ConfigError> {
        let prompt = if let Some(command) = input.strip_prefix("/skill:") {
            invoked(command, &self.skills, |skill| &skill.name).map(|(skill, request)| skill.expand(request))
        } else if let Some(command) = input.strip_prefix('/') {
            invoked(command, self.templates(), |template| &template.name)
                .map(|(template, words)| template.expand(words))
        } else {
            None
        };
        Ok(prompt.transpose()?)
    }
}

/// A path that was named but is not there comes last, for whoever reads the themes to report.
pub(crate) fn theme_files(config: &Config, named: &[PathBuf], discover: bool) -> Vec<PathBuf> {
    let warnings = &mut Warnings::default();
    let files = places::files(&places::list(config, Kind::Themes, named, discover, warnings), warnings);
    let named = named.iter().map(|path| qed_files::resolve(&config.cwd, &path.to_string_lossy()));
    files.into_iter().chain(named.filter(|path| !path.exists())).collect()
}

pub(crate) fn extension_files(config: &Config, discover: bool) -> (Vec<PathBuf>, Vec<String>) {
    let mut warnings = Warnings::default();
    let files = places::files(&places::list(config, Kind::Extensions, &[], discover, &mut warnings), &mut warnings);
    (files, warnings.0)
}

/// The item whose name `command` starts with, and the text after it. Names may hold spaces, so the longest wins.
fn invoked<'a, T>(command: &'a str, items: &'a [T], name: impl Fn(&T) -> &String) -> Option<(&'a T, &'a str)> {
    items
        .iter()
        .filter_map(|item| Some((item, command.strip_prefix(name(item))?)))
        .filter(|(_, rest)| rest.chars().next().is_none_or(char::is_whitespace))
        .min_by_key(|(_, rest)| rest.len())
        .map(|(item, rest)| (item, rest.trim()))
}

#[derive(Default)]
struct Warnings(Vec<String>);

impl Warnings {
    fn skipped(&mut self, path: &Path, reason: impl Display) {
        self.0.push(format!("skipped {}: {reason}", path.display()));
    }

    fn note(&mut self, message: String) {
        self.0.push(message);
    }
}

/// Shortens `text` to `limit` characters, and returns whether it was longer.
fn cut(text: &mut String, limit: usize) -> bool {
    text.char_indices().nth(limit).map(|(end, _)| end).inspect(|&end| text.truncate(end)).is_some()
}
