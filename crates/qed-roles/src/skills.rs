//! What a skill rests on, whether that is there, and bringing its names for roles up to date.

use std::ops::Range;
use std::path::Path;

use pulldown_cmark::{Event, Parser, Tag};
use qed_config::{Document, Skill};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::Roles;

const KEY: &str = "roles";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    pub kind: &'static str,
    pub name: String,
    /// Why it cannot be used.
    pub fault: Option<String>,
}

/// A skill's file as it would be, byte for byte as it was but for `changes`.
pub struct Migration {
    pub before: String,
    pub after: String,
    pub changes: Vec<String>,
}

/// The roles that a skill lists under `roles` or calls a subagent, and the files that it links to.
pub fn dependencies(skill: &Skill, roles: &Roles) -> Result<Vec<Dependency>, String> {
    let Document { frontmatter, body } = read(&skill.path)?;
    let mut names = declared(&frontmatter)?;
    names.extend(subagents(&body).into_iter().map(|span| body[span].to_owned()));
    let role = |name: String| match roles.get(&name) {
        Ok(role) => Dependency { kind: "role", name: role.name, fault: None },
        Err(fault) => Dependency { kind: "role", name, fault: Some(fault) },
    };
    let file = |name: String| {
        let fault =
            (!skill.path.with_file_name(&name).exists()).then(|| format!("it links to {name}, which is missing"));
        Dependency { kind: "file", name, fault }
    };
    let mut found: Vec<_> = names.into_iter().map(role).chain(links(&body).map(file)).collect();
    found.sort_by(|a, b| (b.kind, &a.name).cmp(&(a.kind, &b.name)));
    found.dedup_by(|a, b| (a.kind, &a.name) == (b.kind, &b.name));
    Ok(found)
}

/// What other agents, which keep to the Agent Skills format, would object to in its name.
pub fn name_fault(skill: &Skill) -> Option<String> {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() && !c.is_uppercase());
    let folder = skill.path.parent().and_then(Path::file_name).filter(|_| skill.path.ends_with("SKILL.md"));
    if skill.name.chars().count() > 64 || !skill.name.split('-').all(is_word) {
        return Some("its name should be at most 64 small letters, digits and single hyphens".into());
    }
    folder
        .filter(|folder| **folder != *skill.name)
        .map(|folder| format!("its folder has another name, {}", folder.display()))
}

/// Puts each role's own name in place of an alias, and lists the roles under `roles` if nothing is there.
pub fn migrate(skill: &Skill, roles: &Roles) -> Result<Migration, String> {
    let before = std::fs::read_to_string(&skill.path).map_err(|error| format!("it cannot be rewritten: {error}"))?;
    let Document { frontmatter, .. } = read(&skill.path)?;
    let is_fence = |(_, line): &(usize, &str)| line.trim_start_matches('\u{feff}').trim_end() == "---";
    let (fence, closing) = lines(&before).filter(is_fence).nth(1).ok_or("its front matter cannot be found")?;
    let (mut after, mut changes, mut used) = (before.clone(), Vec::new(), Vec::new());
    let body = fence + closing.len();
    for span in subagents(&before[body..]).into_iter().rev() {
        let span = body + span.start..body + span.end;
        let Ok(role) = roles.get(&before[span.clone()]) else { continue };
        if role.name != before[span.clone()] {
            let line = before[..span.start].matches('\n').count() + 1;
            changes.push(format!("line {line}: `{}` becomes `{}`", &before[span.clone()], role.name));
            after.replace_range(span, &role.name);
        }
        used.push(role.name);
    }
    used.sort();
    used.dedup();
    if !used.is_empty() && !frontmatter.contains_key(KEY) {
        let line = format!("{KEY}: [{}]", used.join(", "));
        after.insert_str(fence, &format!("{line}{}", if closing.ends_with("\r\n") { "\r\n" } else { "\n" }));
        changes.push(format!("the front matter gains `{line}`"));
        let reread = Document::<Map<String, Value>>::parse(after.trim_start_matches('\u{feff}'), "");
        if !reread.is_ok_and(|it| it.frontmatter.len() == frontmatter.len() + 1) {
            return Err(format!("`{line}` has to be added to its front matter by hand"));
        }
    }
    changes.reverse();
    Ok(Migration { before, after, changes })
}

fn read(path: &Path) -> Result<Document<Map<String, Value>>, String> {
    Document::read(path).map_err(|error| error.to_string())
}

fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)))
}

fn declared(frontmatter: &Map<String, Value>) -> Result<Vec<String>, String> {
    let entries = match frontmatter.get(KEY) {
        None | Some(Value::Null) => &[],
        Some(Value::Array(entries)) => entries.as_slice(),
        Some(one) => std::slice::from_ref(one),
    };
    let texts: Vec<_> =
        entries.iter().map(Value::as_str).collect::<Option<_>>().ok_or("`roles` must be a list of names")?;
    let names = texts.iter().flat_map(|text| text.split(',')).map(str::trim);
    Ok(names.filter(|name| !name.is_empty()).map(String::from).collect())
}

/// Where the text has a name as code, and then the word "subagent".
fn subagents(text: &str) -> Vec<Range<usize>> {
    let named = |(event, span): (Event<'_>, Range<usize>)| {
        let Event::Code(name) = event else { return None };
        let next = text[span.end..].split_whitespace().next()?.to_lowercase().replace('-', "");
        let start = span.start + text[span].find(&*name)?;
        next.starts_with("subagent").then_some(start..start + name.len())
    };
    Parser::new(text).into_offset_iter().filter_map(named).collect()
}

/// The relative paths that `text` links to.
fn links(text: &str) -> impl Iterator<Item = String> {
    Parser::new(text).filter_map(|event| {
        let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event else { return None };
        let path = dest_url.split(['#', '?']).next()?.replace("%20", " ");
        (!path.is_empty() && !path.contains([':', '@', '{', '$']) && !path.starts_with(['/', '~'])).then_some(path)
    })
}
