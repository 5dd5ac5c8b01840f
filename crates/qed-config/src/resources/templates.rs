//! Prompt templates: Markdown files that act as slash commands.

use std::collections::HashSet;
use std::path::PathBuf;

use qed_files::FileError;
use serde_json::Value;

use super::document::{Document, Frontmatter};
use super::places::{self, Place};
use super::{Warnings, arguments, cut};

/// How much of its first line describes a template that has no description.
const SUMMARY_CHARS: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    pub name: String,
    pub description: String,
    pub argument_hint: Option<String>,
    pub path: PathBuf,
}

pub(super) fn load(places: &[Place]) -> Vec<Template> {
    let mut names = HashSet::new();
    // The time for warnings is past. A template that is broken is listed, and says why when it is used.
    let files = places::files(places, &mut Warnings::default());
    files.into_iter().filter_map(read).filter(|template| names.insert(template.name.clone())).collect()
}

fn read(path: PathBuf) -> Option<Template> {
    let name = path.file_stem()?.to_string_lossy().into_owned();
    let (description, argument_hint) = match Document::<Frontmatter>::read(&path) {
        Ok(Document { frontmatter, body }) => {
            (frontmatter.description.unwrap_or_else(|| summary(&body)), hint(&frontmatter.argument_hint))
        }
        Err(error) => (error.to_string(), None),
    };
    Some(Template { name, description, argument_hint, path })
}

fn summary(body: &str) -> String {
    let mut line = body.lines().next().unwrap_or_default().to_owned();
    if cut(&mut line, SUMMARY_CHARS) {
        line.push('…');
    }
    line
}

fn hint(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(format!("[{}]", items.iter().filter_map(hint).collect::<Vec<_>>().join(", "))),
        _ => None,
    }
}

impl Template {
    pub(super) fn expand(&self, words: &str) -> Result<String, FileError> {
        Ok(arguments::fill(&Document::<Frontmatter>::read(&self.path)?.body, words))
    }
}
