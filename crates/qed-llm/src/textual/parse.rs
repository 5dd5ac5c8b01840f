//! Tells the calls in a reply from its prose.

use serde_json::{Deserializer, Value};

use super::{CLOSE, OPEN, RESULT};

const FENCE: &str = "```";

pub(super) struct Call {
    pub name: String,
    /// As JSON, or as written if it is none.
    pub arguments: String,
    /// The whole of it, if it is JSON.
    pub source: Option<Value>,
}

/// Finds where the prose of a growing text ends, looking at each byte once.
#[derive(Default)]
pub(super) struct Scanner {
    at: usize,
    has_begun: bool,
    in_fence: bool,
}

impl Scanner {
    /// How much of `text` is surely prose. A tag in backticks or a code block is only being talked about.
    pub fn prose(&mut self, text: &str) -> usize {
        let bytes = text.as_bytes();
        while let Some(rest @ [byte, ..]) = bytes.get(self.at..) {
            let may_be = |mark: &str| rest.iter().zip(mark.bytes()).all(|(byte, wanted)| *byte == wanted);
            let is_quoted = self.in_fence || bytes[..self.at].ends_with(b"`");
            match byte {
                b'{' | b'[' if !self.has_begun => break,
                b'<' if !is_quoted && may_be(OPEN) => break,
                b'`' if may_be(FENCE) && (!self.has_begun || rest.len() < FENCE.len()) => break,
                b'`' if may_be(FENCE) => {
                    self.in_fence = !self.in_fence;
                    self.at += FENCE.len();
                }
                _ => {
                    let is_solid = |rest: &str| !rest.starts_with(char::is_whitespace);
                    self.has_begun = self.has_begun || text.get(self.at..).is_some_and(is_solid);
                    self.at += 1;
                }
            }
        }
        self.at.min(text.len())
    }
}

/// The prose and the calls of a whole text. A call for which `is_quotation` holds stays prose.
pub(super) fn split(text: &str, is_quotation: impl Fn(&Call) -> bool) -> (String, Vec<Call>) {
    let is_meant = |calls: &Vec<Call>| !calls.iter().any(&is_quotation);
    if let Some(calls) = untagged(text).filter(is_meant) {
        return (text[..text.len() - text.trim_start().len()].to_owned(), calls);
    }
    let (mut prose, mut calls, mut rest) = (String::new(), Vec::new(), text);
    loop {
        let (before, tagged) = rest.split_at(Scanner { has_begun: true, ..Scanner::default() }.prose(rest));
        // A model that fails to stop makes up the result, and whatever follows rests on that.
        if let Some((honest, _)) = before.split_once(RESULT).filter(|_| !calls.is_empty()) {
            return (prose + honest.trim_end(), calls);
        }
        prose += if calls.is_empty() { before } else { before.trim_end() };
        // A tag that nothing like a call follows is only being talked about.
        let Some(body) = tagged.strip_prefix(OPEN).filter(|body| body.contains(['{', '<'])) else {
            return (prose + tagged, calls);
        };
        let (found, after) = read(body);
        match is_meant(&found) {
            true => calls.extend(found),
            false => prose += &tagged[..tagged.len() - after.len()],
        }
        rest = after;
    }
}

/// Every object in `text` that could be taken for a call, wherever it stands.
pub(super) fn spelled_out(text: &str) -> impl Iterator<Item = Value> {
    let object_at = |(at, _)| Deserializer::from_str(&text[at..]).into_iter().next()?.ok();
    text.match_indices('{').filter_map(object_at).filter(|object: &Value| object["name"].is_string())
}

/// The calls of a text that is nothing but their JSON, perhaps in a code block.
fn untagged(text: &str) -> Option<Vec<Call>> {
    let body = unfenced(text);
    let body = body.strip_prefix(OPEN).map_or(body, |body| body.strip_suffix(CLOSE).unwrap_or(body));
    let items = items(serde_json::from_str(body).ok()?);
    let is_call = |item: &Value| item["name"].is_string() && arguments(item).is_some();
    (!items.is_empty() && items.iter().all(is_call)).then(|| items.iter().map(call).collect())
}

fn unfenced(text: &str) -> &str {
    let inside = text.trim().strip_prefix(FENCE).and_then(|text| text.strip_suffix(FENCE));
    inside.map_or(text, |inside| inside.trim_start_matches(char::is_alphabetic)).trim()
}

/// The calls that follow an opening tag, and the text after them. Their JSON says where they end, so a string in it
/// may hold the closing tag, and the tag may be missing.
fn read(body: &str) -> (Vec<Call>, &str) {
    let mut values = Deserializer::from_str(body).into_iter();
    if let Some(Ok(value @ (Value::Object(_) | Value::Array(_)))) = values.next() {
        let after = body[values.byte_offset()..].trim_start();
        if after.is_empty() || after.starts_with('<') {
            return (items(value).iter().map(call).collect(), after.strip_prefix(CLOSE).unwrap_or(after));
        }
    }
    let (written, after) = body.split_once(CLOSE).unwrap_or((body, ""));
    let broken = || {
        let name = written.split_once("\"name\"").and_then(|(_, after)| after.split('"').nth(1));
        vec![Call { name: name.unwrap_or_default().to_owned(), arguments: written.to_owned(), source: None }]
    };
    (untagged(written).unwrap_or_else(broken), after)
}

fn items(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value { items } else { vec![value] }
}

fn arguments(item: &Value) -> Option<&Value> {
    item.get("arguments").or_else(|| item.get("parameters"))
}

fn call(item: &Value) -> Call {
    let mut beside = item.clone();
    let name = beside.as_object_mut().and_then(|fields| fields.shift_remove("name")).unwrap_or_default();
    let arguments = match arguments(item).unwrap_or(&beside) {
        Value::String(json) => json.clone(),
        arguments => arguments.to_string(),
    };
    Call { name: name.as_str().unwrap_or_default().to_owned(), arguments, source: Some(item.clone()) }
}
