//! Every role: the built-in ones, the user's and a trusted project's.

use std::path::{Path, PathBuf};

use qed_config::{Config, Settings};
use serde::Serialize;

use crate::definition::{Definition, hint, normal};
use crate::role::class_entry;
use crate::{CLASSES, Role};

const BUILT_IN: [&str; 10] = [
    include_str!("../roles/scout.md"),
    include_str!("../roles/planner.md"),
    include_str!("../roles/worker.md"),
    include_str!("../roles/reviewer.md"),
    include_str!("../roles/librarian.md"),
    include_str!("../roles/security.md"),
    include_str!("../roles/pentester.md"),
    include_str!("../roles/cavecrew-investigator.md"),
    include_str!("../roles/cavecrew-builder.md"),
    include_str!("../roles/cavecrew-reviewer.md"),
];

#[derive(Clone, Debug, Default)]
pub struct Roles {
    /// The built-in ones come first.
    roles: Vec<Role>,
    problems: Vec<Problem>,
}

/// A file that gives no role.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    pub name: String,
    pub path: PathBuf,
    pub message: String,
    /// It was written for another program, so nothing is wrong with it.
    pub is_foreign: bool,
}

impl Roles {
    pub fn built_in() -> Self {
        let role =
            |text| Definition::parse(text).and_then(Definition::into_built_in).expect("a built-in role is valid");
        Self { roles: BUILT_IN.map(role).into(), problems: Vec::new() }
    }

    /// A file that cannot be used fails only the role that it would define.
    pub fn load(config: &Config) -> Self {
        let built_in = Self::built_in().roles.into_iter().map(|role| role.limited_by(&config.settings));
        let mut roles = Self { roles: built_in.collect(), problems: Vec::new() };
        let mut files: Vec<_> = config.folders("agents").iter().flat_map(|folder| roles.read(folder)).collect();
        // What narrows a built-in role under its own name holds for every role that extends it.
        files.sort_by_key(|(name, ..)| roles.built_in_index(name).is_none());
        for (name, path, definition) in files {
            if let Err(message) = roles.add(&name, &path, definition, &config.settings) {
                roles.problems.push(Problem { name, path, message, is_foreign: false });
            }
        }
        roles
    }

    /// By name or alias, in any letter case.
    pub fn get(&self, name: &str) -> Result<Role, String> {
        let wanted = normal(name);
        let role = self.named(&wanted);
        let is_about = |problem: &&Problem| match role {
            Some(role) => {
                !problem.is_foreign && [Some(&role.name), role.extends.as_ref()].contains(&Some(&problem.name))
            }
            None => problem.name == wanted,
        };
        match (self.problems.iter().find(is_about), role) {
            (Some(Problem { path, message, .. }), _) => {
                Err(format!("the role `{name}` cannot be used: {}: {message}", path.display()))
            }
            (None, Some(role)) => Ok(role.clone()),
            (None, None) => {
                let aliases = self.iter().flat_map(|role| &role.aliases).map(String::as_str);
                let meant = qed_files::nearest(&wanted, aliases).and_then(|alias| self.named(alias));
                let names = self.roles.iter().map(|role| role.name.as_str());
                Err(format!("there is no role `{name}`{}", hint(meant.map_or(&wanted, |role| &role.name), names)))
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Role> {
        self.roles.iter()
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    fn named(&self, name: &str) -> Option<&Role> {
        self.iter().find(|role| role.goes_by(name))
    }

    fn built_in_index(&self, name: &str) -> Option<usize> {
        self.iter().take(BUILT_IN.len()).position(|role| role.name == name)
    }

    fn read(&mut self, folder: &Path) -> Vec<(String, PathBuf, Definition)> {
        let is_markdown = |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).filter(is_markdown).collect();
        paths.sort();
        let mut files = Vec::new();
        for path in paths {
            let stem = normal(&path.file_stem().unwrap_or_default().to_string_lossy());
            if stem.starts_with('.') || path.is_dir() {
                continue;
            }
            let text = qed_config::read_markdown(&path).map_err(|error| error.to_string());
            let field = |key| text.as_deref().ok().and_then(|text| raw_field(text, key));
            let is_foreign = text.is_ok() && field("extends").is_none();
            let name = field("name").map_or(stem.clone(), normal);
            match text.and_then(|text| match is_foreign {
                true => Err("it has no `extends`, so it is taken for another program's file".to_owned()),
                false => Definition::parse(&text),
            }) {
                Ok(definition) => files.push((definition.name.as_deref().map_or(stem, normal), path, definition)),
                Err(message) => self.problems.push(Problem { name, path, message, is_foreign }),
            }
        }
        files
    }

    fn add(&mut self, name: &str, path: &Path, definition: Definition, settings: &Settings) -> Result<(), String> {
        let extends = normal(&definition.extends);
        let Some(base) = self.named(&extends).and_then(|role| self.built_in_index(&role.name)) else {
            let names = self.roles[..BUILT_IN.len()].iter().map(|role| role.name.as_str());
            return Err(format!("`extends` names no built-in role{}", hint(&extends, names)));
        };
        let role = Role { path: Some(path.to_owned()), ..definition.narrow(name.to_owned(), &self.roles[base])? };
        let replaces = self.roles[base].name == name;
        for word in role.aliases.iter().chain([&role.name]) {
            if !(1..=64).contains(&word.len()) || !word.chars().all(|c| c.is_alphanumeric() || "-.".contains(c)) {
                return Err(format!("the name `{word}` must have 1 to 64 letters, digits or `-`"));
            }
            if let Some(owner) = self.named(word).filter(|owner| !(replaces && owner.name == name)) {
                let place = owner.path.as_ref().map_or("built in".into(), |path| path.display().to_string());
                return Err(format!("the name `{word}` belongs to `{}` ({place})", owner.name));
            }
        }
        let is_known = |class: &&String| {
            CLASSES.contains(&class.as_str()) || class_entry(&settings.model_classes, class).is_some()
        };
        if let Some(class) = role.model_class.as_ref().filter(|class| !is_known(class)) {
            let classes = CLASSES.into_iter().chain(settings.model_classes.keys().map(String::as_str));
            return Err(format!(
                "`model` names a class from `modelClasses`, and `{class}` is none{}",
                hint(class, classes)
            ));
        }
        match replaces {
            true => self.roles[base] = role,
            false => self.roles.push(role.limited_by(settings)),
        }
        Ok(())
    }
}

/// A field of the front matter, even if that is not valid YAML or is never closed.
fn raw_field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let lines = text.trim_start().strip_prefix("---")?.lines().skip(1).take_while(|line| line.trim_end() != "---");
    let bare = |text: &'a str| text.trim().trim_matches(['"', '\'']);
    let mut fields = lines.filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| bare(name).eq_ignore_ascii_case(key)).map(|(_, value)| bare(value))
}
