//! Skills: instructions that the model knows by name and description, and reads when it needs them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use qed_files::FileError;

use super::document::{Document, Frontmatter};
use super::places::{self, Place};
use super::walk::is_skill_file;
use super::{Warnings, cut};

/// The limit in the Agent Skills specification.
const MAX_DESCRIPTION_CHARS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    /// The model is not told of it; only `/skill:NAME` brings it in.
    pub hidden: bool,
}

pub(super) fn load(places: &[Place], max_listed: usize, warnings: &mut Warnings) -> Vec<Skill> {
    let mut skills: Vec<Skill> = Vec::new();
    let mut owners = HashMap::new();
    for path in places::files(places, warnings) {
        let Some(skill) = read(&path, warnings) else { continue };
        let owner = owners.entry(skill.name.clone()).or_insert_with(|| path.clone());
        if *owner == path {
            skills.push(skill);
        } else {
            warnings.skipped(&path, format_args!("{} has the name `{}` already", owner.display(), skill.name));
        }
    }

    let mut surplus = 0;
    for skill in skills.iter_mut().filter(|skill| !skill.hidden).skip(max_listed) {
        skill.hidden = true;
        surplus += 1;
    }
    if surplus > 0 {
        let total = max_listed + surplus;
        warnings.note(format!("the model is told of only {max_listed} of {total} skills (context.maxSkills)"));
    }
    skills
}

fn read(path: &Path, warnings: &mut Warnings) -> Option<Skill> {
    let is_declared = is_skill_file(path);
    let frontmatter = Document::<Frontmatter>::read(path)
        .inspect_err(|error| warnings.note(format!("skipped a skill: {error}")))
        .ok()?
        .frontmatter;
    let filled = |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let Some(mut description) = filled(frontmatter.description) else {
        // A loose file with no description is a README or the like, and was never meant as a skill.
        if is_declared {
            warnings.skipped(path, "a skill needs a `description` in its frontmatter");
        }
        return None;
    };
    if cut(&mut description, MAX_DESCRIPTION_CHARS) {
        warnings.note(format!("{}: the description is cut to {MAX_DESCRIPTION_CHARS} characters", path.display()));
    }
    let name_by_path = if is_declared { path.parent()?.file_name()? } else { path.file_stem()? };
    Some(Skill {
        name: filled(frontmatter.name).unwrap_or_else(|| name_by_path.to_string_lossy().into_owned()),
        description,
        path: path.to_owned(),
        hidden: frontmatter.disable_model_invocation == Some(true),
    })
}

impl Skill {
    /// The skill's text and the user's `request`, in the wrapper by which pi recognises a skill in a session.
    pub(super) fn expand(&self, request: &str) -> Result<String, FileError> {
        let body = Document::<Frontmatter>::read(&self.path)?.body;
        let attribute = |text: &str| text.replace('"', "&quot;").replace('\n', " ");
        let (name, location) = (attribute(&self.name), attribute(&self.path.to_string_lossy()));
        let dir = self.path.parent().unwrap_or(&self.path).display();
        let prompt = format!(
            "<skill name=\"{name}\" location=\"{location}\">\nIts relative paths start from {dir}.\n\n{body}\n</skill>\n\n{request}"
        );
        Ok(prompt.trim_end().to_owned())
    }
}
