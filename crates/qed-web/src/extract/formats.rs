//! What a download is, and the formats that need no parser.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::MAX_TEXT_BYTES;
use crate::Failure;
use crate::download::Download;

const SNIFF_BYTES: usize = 4096;
const MAX_INDENT: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Html,
    Json,
    Xml,
    Pdf,
    Text,
}

impl Format {
    pub fn of(download: &Download) -> Result<Self, Failure> {
        let (mime, start) = (download.mime(), opening(download));
        let start = start.trim_start_matches(['\u{FEFF}', ' ', '\t', '\r', '\n']);
        let is_vague = matches!(&*mime, "" | "application/octet-stream");
        Ok(match () {
            () if start.starts_with("%pdf-") || mime == "application/pdf" && start.contains("%pdf-") => Self::Pdf,
            () if start.contains('\0') && Encoding::for_bom(&download.body).is_none() && !mime.contains("html") => {
                let size = download.body.len();
                return Err(download.failed(&format!("sent {size} bytes that are neither text nor a PDF")));
            }
            () if mime.contains("html") => Self::Html,
            () if mime.ends_with("json") => Self::Json,
            () if mime.ends_with("xml") => Self::Xml,
            () if is_vague && (start.starts_with("<!doctype html") || start.contains("<html")) => Self::Html,
            () if is_vague && start.starts_with(['{', '[']) => Self::Json,
            () if is_vague && start.starts_with("<?xml") => Self::Xml,
            () => Self::Text,
        })
    }
}

fn opening(download: &Download) -> String {
    String::from_utf8_lossy(&download.body[..download.body.len().min(SNIFF_BYTES)]).to_ascii_lowercase()
}

/// A byte order mark outranks the header, which outranks what markup says of itself.
pub fn decode(download: &Download) -> String {
    let named = |text: &str, key: &str| {
        let value = text.split_once(key)?.1.trim_start_matches(['"', '\'', ' ']);
        Encoding::for_label(value.split(['"', '\'', ' ', ';', '>', '/']).next()?.as_bytes())
    };
    let header = download.header("content-type").unwrap_or_default().to_ascii_lowercase();
    let start = Some(opening(download)).filter(|start| start.trim_start().starts_with('<')).unwrap_or_default();
    let declared = || named(&start, "charset=").or_else(|| named(&start, "encoding=")).map(Encoding::output_encoding);
    let guessed = || if std::str::from_utf8(&download.body).is_ok() { UTF_8 } else { WINDOWS_1252 };
    named(&header, "charset=").or_else(declared).unwrap_or_else(guessed).decode(&download.body).0.into_owned()
}

/// One value a line. Only white space changes, so no number is rounded and no repeated key lost.
pub fn json(source: &str) -> String {
    if serde_json::from_str::<IgnoredAny>(source).is_err() {
        return source.to_owned();
    }
    let (mut text, mut depth, mut is_fresh_line) = (String::new(), 0, false);
    let mut chars = source.chars();
    while let Some(char) = chars.find(|char| !char.is_whitespace()).filter(|_| text.len() <= MAX_TEXT_BYTES) {
        let closes = matches!(char, '}' | ']');
        depth -= usize::from(closes);
        if closes != is_fresh_line {
            text.extend(std::iter::once('\n').chain(std::iter::repeat_n(' ', depth.min(MAX_INDENT))));
        }
        text.push(char);
        is_fresh_line = matches!(char, '{' | '[' | ',');
        match char {
            '{' | '[' => depth += 1,
            ':' => text.push(' '),
            '"' => {
                while let Some(inner) = chars.next() {
                    text.push(inner);
                    match inner {
                        '\\' => text.extend(chars.next()),
                        '"' => break,
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
    text
}

/// Puts tags that touch on lines of their own. No entity is expanded, and nothing that it refers to is loaded.
pub fn xml(source: &str) -> String {
    let mut text = String::new();
    let mut rest = source;
    while !rest.is_empty() {
        let (plain, from_data) = rest.split_at(rest.find("<![CDATA[").unwrap_or(rest.len()));
        let (data, after) = from_data.split_at(from_data.find("]]>").unwrap_or(from_data.len()));
        text.extend([&plain.replace("><", ">\n<"), data]);
        rest = after;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_every_token() {
        let source = r#"{"b":[1.10,12345678901234567890123,{}],"a\"":"x, {y}\\","b":[ ]}"#;
        let lines = ["{", r#" "b": ["#, "  1.10,", "  12345678901234567890123,", "  {}", " ],"];
        assert_eq!(json(source), lines.join("\n") + "\n \"a\\\"\": \"x, {y}\\\\\",\n \"b\": []\n}");
        assert_eq!(json("]]"), "]]");
    }

    #[test]
    fn xml_is_broken_between_tags_only() {
        assert_eq!(xml("<a><b><![CDATA[<i><u>]]></b></a>"), "<a>\n<b><![CDATA[<i><u>]]>\n</b>\n</a>");
    }

    #[test]
    fn fuzz_json_and_xml() {
        let solid = |text: &str| text.replace(char::is_whitespace, "");
        qed_fuzz::text(1000, &[r#"{"a":[1,{},"b\"]"],"é":[ ]}"#, "<a><b c=\"><\">é</b><!-- d --></a>"], |source| {
            assert!(solid(&json(source)) == solid(source), "JSON lost text");
            assert!(solid(&xml(source)) == solid(source), "XML lost text");
        });
    }
}
