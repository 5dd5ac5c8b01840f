//! One line of a session file, from bytes and to bytes.

use std::fmt;
use std::io;

use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::{Entry, EntryKind};

/// The time as entries are stamped.
pub fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

pub fn push(out: &mut Vec<u8>, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.push(b'\n');
    Ok(())
}

pub fn push_entry(out: &mut Vec<u8>, entry: &Entry) -> io::Result<()> {
    match &entry.kind {
        EntryKind::Compaction(compaction) if compaction.first_kept_entry_id.is_none() => {
            let mut stored = serde_json::to_value(entry)?;
            stored["firstKeptEntryId"] = entry.id.as_str().into();
            push(out, &stored)
        }
        _ => push(out, entry),
    }
}

/// Parses JSON as JavaScript writes it, where a string can hold half of a surrogate pair.
pub fn parse<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    serde_json::from_slice(line).or_else(|_| serde_json::from_str(&mend_text(line))).ok()
}

pub fn parse_entry(line: &[u8]) -> Option<Entry> {
    let mut entry: Entry = parse(line).or_else(|| parse_without_bookkeeping(line))?;
    if let EntryKind::Compaction(compaction) = &mut entry.kind {
        compaction.first_kept_entry_id.take_if(|first| *first == entry.id);
    }
    Some(entry)
}

/// An odd figure, such as the `null` that JavaScript writes for a cost of NaN, is no reason to lose what was said.
fn parse_without_bookkeeping(line: &[u8]) -> Option<Entry> {
    let mut entry: Value = parse(line)?;
    entry.as_object_mut()?.shift_remove("usage");
    if let Some(Value::Object(message)) = entry.get_mut("message") {
        message.retain(|key, _| !matches!(key.as_str(), "usage" | "timestamp" | "thinkingLevel"));
    }
    serde_json::from_value(entry).ok()
}

pub fn is_json(line: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(line).is_ok()
}

/// Puts U+FFFD in place of bytes that are not UTF-8 and of escapes that are half a surrogate pair.
pub fn mend_text(line: &[u8]) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let text = String::from_utf8_lossy(line);
    let mut mended = String::with_capacity(text.len());
    let mut rest = &*text;
    while let Some(at) = rest.find('\\') {
        let (before, escape) = rest.split_at(at);
        let (put, taken) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (&escape[..12], 12),
            (Some(0xD800..=0xDFFF), _) => ("\u{FFFD}", 6),
            _ if escape.starts_with(r"\\") => (r"\\", 2),
            _ => (r"\", 1),
        };
        mended.extend([before, put]);
        rest = &escape[taken..];
    }
    mended + rest
}

/// An entry's place in the tree.
pub struct Links {
    pub id: String,
    pub parent_id: Option<String>,
}

impl Links {
    /// Reads `line` only until both links are known, so it also succeeds on most torn lines.
    pub fn of(line: &[u8]) -> Option<Self> {
        let mut found = None;
        // Leaving an object early is an error to the parser, which is why the result goes round it.
        serde_json::Deserializer::from_slice(line).deserialize_map(LinksVisitor(&mut found)).ok();
        found
    }

    pub fn into_entry(self, kind: EntryKind) -> Entry {
        Entry { id: self.id, parent_id: self.parent_id, timestamp: String::new(), kind }
    }
}

struct LinksVisitor<'a>(&'a mut Option<Links>);

impl<'de> Visitor<'de> for LinksVisitor<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an entry")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        #[derive(Deserialize)]
        #[serde(field_identifier, rename_all = "camelCase")]
        enum Key {
            Id,
            ParentId,
            #[serde(other)]
            Other,
        }
        let (mut id, mut parent_id) = (None, None);
        while id.is_none() || parent_id.is_none() {
            match map.next_key()? {
                Some(Key::Id) => id = Some(map.next_value()?),
                Some(Key::ParentId) => parent_id = Some(map.next_value()?),
                Some(Key::Other) => map.next_value::<IgnoredAny>().map(drop)?,
                None => break,
            }
        }
        *self.0 = id.map(|id| Links { id, parent_id: parent_id.flatten() });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unpaired_surrogates_are_replaced() {
        let cases = [
            (r#""a\ud83d""#, "a\u{FFFD}"),
            (r#""\ude00\ud83d\ude00""#, "\u{FFFD}😀"),
            (r#""\ud83d\ud83d\ude00é""#, "\u{FFFD}😀é"),
            (r#""\\ud83d \ud83d\n\u00e9""#, "\\ud83d \u{FFFD}\né"),
        ];
        for (json, text) in cases {
            assert_eq!(parse::<String>(json.as_bytes()).as_deref(), Some(text));
        }
    }

    #[test]
    fn a_cost_of_null_does_not_lose_the_reply() {
        let line = br#"{"type":"message","id":"a","parentId":null,"message":{"role":"assistant",
            "content":[{"type":"text","text":"hi"}],"usage":{"cost":{"total":null}}}}"#;
        assert_eq!(parse_entry(line).unwrap().kind.message().unwrap().as_assistant().unwrap().text(), "hi");
    }
}
