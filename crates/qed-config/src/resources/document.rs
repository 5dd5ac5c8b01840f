//! Markdown files, with their YAML frontmatter.

use std::io;
use std::path::Path;

use qed_files::FileError;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Frontmatter {
    pub name: Option<String>,
    pub description: Option<String>,
    /// Not a string, because people leave `[file]` unquoted, which YAML reads as a list.
    pub argument_hint: Value,
    pub disable_model_invocation: Option<bool>,
}

pub struct Document<F> {
    pub frontmatter: F,
    pub body: String,
}

/// A file's text with Unix line ends, so that the model is sent the same whichever system saved it.
pub fn read_markdown(path: &Path) -> io::Result<String> {
    Ok(qed_files::read_text(path)?.replace("\r\n", "\n").replace('\r', "\n"))
}

impl<F: DeserializeOwned + Default> Document<F> {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let origin = path.display().to_string();
        let text = read_markdown(path).map_err(|error| FileError::Read { origin: origin.clone(), error })?;
        Self::parse(&text, &origin)
    }

    pub fn parse(text: &str, origin: &str) -> Result<Self, FileError> {
        let (yaml, body) = split(text).unwrap_or(("", text));
        let frontmatter = match yaml {
            "" => None,
            yaml => qed_files::parse_yaml(&with_prose_quoted(yaml)).map_err(|fault| FileError::Content {
                origin: origin.to_owned(),
                message: format!("bad frontmatter: {fault}"),
            })?,
        };
        Ok(Self { frontmatter: frontmatter.unwrap_or_default(), body: body.trim().to_owned() })
    }
}

/// The frontmatter and the body. The first keeps its opening fence, so that YAML's line numbers are the file's.
fn split(text: &str) -> Option<(&str, &str)> {
    let mut end = 0;
    let mut lines = text.split_inclusive('\n').map(|line| {
        end += line.len();
        (line.trim_end(), end - line.len()..end)
    });
    lines.find(|(line, _)| !line.is_empty()).filter(|(line, _)| *line == "---")?;
    let (_, fence) = lines.find(|(line, _)| *line == "---")?;
    Some((&text[..fence.start], &text[fence.end..]))
}

/// People write these fields as prose, in which YAML would refuse `when: asked` and `[a] [b]`, and drop `#12`.
fn with_prose_quoted(yaml: &str) -> String {
    let quoted = |line: &str, next: &str| {
        let (key, value) = line.split_once(": ").filter(|(key, _)| ["description", "argument-hint"].contains(key))?;
        let value = value.trim();
        let has_number = value.split(" #").skip(1).any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
        let is_misread = has_number || value.contains(": ") || value.contains("] ");
        let is_plain_line = !value.starts_with(['"', '\'', '|', '>']) && !next.starts_with(' ');
        (is_misread && is_plain_line).then(|| format!("{key}: {}", Value::from(value)))
    };
    let lines = yaml.lines().zip(yaml.lines().skip(1).chain([""]));
    lines.map(|(line, next)| quoted(line, next).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_needs_no_quotes() {
        let read = |yaml| Document::<Frontmatter>::parse(&format!("---\n{yaml}\n---\n"), "a.md").unwrap().frontmatter;
        for (yaml, meant) in [
            ("description: Use when: \"asked\"", "Use when: \"asked\""),
            ("description: Books seat #12 too", "Books seat #12 too"),
            ("description: Plain # a remark", "Plain"),
            ("description: 'Quoted: so'", "Quoted: so"),
            ("description: >-\n  Folded: so", "Folded: so"),
        ] {
            assert_eq!(read(yaml).description.unwrap(), meant);
        }
        assert_eq!(read("argument-hint: [file] [focus]").argument_hint, "[file] [focus]");
    }
}
