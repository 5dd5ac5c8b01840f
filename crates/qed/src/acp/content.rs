//! Content blocks, as prompts bring them and as the editor shows them.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use qed_agent::Body;
use qed_config::Settings;
use qed_llm::Part;
use qed_secrets::Secrets;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text { text: String },
    Image { data: String },
    ResourceLink { uri: String },
    Resource { resource: Resource },
}

#[derive(Deserialize)]
pub struct Resource {
    uri: String,
    text: Option<String>,
    blob: Option<String>,
}

/// The line that was typed, and what goes with it. A link is only named, so that reading it passes the policy.
pub fn prompt(blocks: Vec<Block>, settings: &Settings, secrets: &Secrets) -> Result<(String, Vec<Part>), String> {
    let (mut line, mut attached) = (String::new(), Vec::new());
    for block in blocks {
        let words = match block {
            Block::Text { text } => text,
            Block::ResourceLink { uri } => name(&uri),
            Block::Image { data } => {
                attached.push(qed_tools::received_image(&data, settings.images.auto_resize)?);
                continue;
            }
            Block::Resource { resource: Resource { uri, text, blob } } => {
                let bytes = text.map_or_else(|| decode(&blob.unwrap_or_default()), |text| Ok(text.into_bytes()))?;
                attached.extend(attach(&name(&uri), &bytes, settings, secrets)?);
                name(&uri)
            }
        };
        let is_apart = line.is_empty() || line.ends_with(char::is_whitespace) || words.starts_with(char::is_whitespace);
        line.extend([if is_apart { "" } else { " " }, &words]);
    }
    match line.trim().is_empty() && attached.is_empty() {
        true => Err("the prompt is empty".into()),
        false => Ok((line, attached)),
    }
}

/// A file goes by its path, and the lines that were selected in it.
fn name(uri: &str) -> String {
    let file = Url::parse(uri).ok().filter(|url| url.scheme() == "file").and_then(|url| {
        let lines = url.fragment().map(|lines| format!("#{lines}")).unwrap_or_default();
        Some(format!("{}{lines}", url.to_file_path().ok()?.display()))
    });
    file.unwrap_or_else(|| uri.to_owned())
}

fn decode(data: &str) -> Result<Vec<u8>, String> {
    BASE64_STANDARD.decode(data).map_err(|error| format!("an attachment is not in Base64: {error}"))
}

/// By way of a file, so that it is checked, scaled, cut and masked as an `@file` is.
fn attach(name: &str, bytes: &[u8], settings: &Settings, secrets: &Secrets) -> Result<Vec<Part>, String> {
    let file = tempfile::NamedTempFile::new().and_then(|mut file| file.write_all(bytes).map(|()| file));
    let file = file.map_err(|error| format!("cannot attach {name}: {error}"))?;
    let named = |text: &str| text.replacen(&*file.path().to_string_lossy(), &name.replace('"', "&quot;"), 1);
    let parts =
        qed_tools::attach(file.path(), settings.context.max_attachment_bytes, settings.images.auto_resize, secrets);
    let parts = parts.map_err(|fault| named(&fault))?.into_iter();
    Ok(parts.map(|part| part.as_text().map(named).map_or(part, Part::text)).collect())
}

pub fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Markdown in which `text` stays text.
pub fn fenced(text: &str, language: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", qed_draw::harmless(text.trim_end()))
}

pub fn markdown(body: &Body) -> Option<String> {
    Some(match body {
        Body::Markdown(text) => text.clone(),
        Body::Text(text) if text.trim().is_empty() => return None,
        Body::Text(text) => fenced(text, ""),
        Body::Diff(diff) => fenced(diff, "diff"),
        Body::Table { header, rows } => {
            let row = |cells: &Vec<String>| cells.iter().map(|cell| format!("| {} ", escaped(cell))).collect();
            let rule = "|---".repeat(header.len());
            let lines = [row(header), rule].into_iter().chain(rows.iter().map(row));
            Vec::from_iter(lines.map(|line: String| line + "|")).join("\n")
        }
        Body::Prompt(_) | Body::Ran(_) => return None,
    })
}

/// One line of Markdown in which `text` stays text.
pub fn escaped(text: &str) -> String {
    let letters = text.trim().chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    letters.flat_map(|letter| "\\`*_[]<>|~&".contains(letter).then_some('\\').into_iter().chain([letter])).collect()
}
