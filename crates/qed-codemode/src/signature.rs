//! A tool as a line of TypeScript, which takes far fewer tokens than its JSON Schema.

use qed_agent::Tool;
use serde_json::Value;

const SUMMARY_BYTES: usize = 160;
const NOTE_BYTES: usize = 120;
const MAX_DEPTH: usize = 6;
/// References can make a small schema a huge type.
const MAX_TYPE_BYTES: usize = 8000;

pub(crate) fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '$', "_")
}

/// The first sentence of `text` on one line, marked if there is more.
pub(crate) fn summary(text: &str, max_bytes: usize) -> String {
    let text = text.trim();
    let end = [text.find(". ").map(|at| at + 1), text.find('\n')].into_iter().flatten().min();
    shorten(text, end.unwrap_or(text.len()).min(max_bytes))
}

pub(crate) fn shorten(text: &str, max_bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(max_bytes)];
    let mark = if kept.len() < text.len() { "…" } else { "" };
    kept.split_whitespace().collect::<Vec<_>>().join(" ") + mark
}

/// With the description cut to `about_bytes`, or for 0 to its first sentence.
pub(crate) fn signature(tool: &dyn Tool, about_bytes: usize) -> String {
    let description = tool.description();
    let about =
        if about_bytes == 0 { summary(&description, SUMMARY_BYTES) } else { shorten(&description, about_bytes) };
    let output = tool.output_schema().map_or_else(|| "string".to_owned(), |schema| type_of(&schema));
    format!(
        "/** {about} */ tools.{}(args: {}): Promise<{output}>",
        identifier(tool.name()),
        type_of(&tool.parameters())
    )
}

fn type_of(schema: &Value) -> String {
    let mut writer = Writer { root: schema, text: String::new() };
    writer.write(schema, 0);
    writer.text
}

struct Writer<'a> {
    root: &'a Value,
    text: String,
}

impl Writer<'_> {
    fn write(&mut self, schema: &Value, depth: usize) {
        let list = |key| schema[key].as_array().filter(|items| !items.is_empty());
        if depth > MAX_DEPTH || self.text.len() > MAX_TYPE_BYTES {
            self.text += "unknown";
        } else if let Some(target) = schema["$ref"].as_str().and_then(|to| self.root.pointer(to.strip_prefix('#')?)) {
            self.write(target, depth + 1);
        } else if let Some(values) = list("enum").map(Vec::as_slice).or(schema.get("const").map(std::slice::from_ref)) {
            self.join(values, " | ", |writer, value| writer.text += &value.to_string());
        } else if let Some(choices) = list("anyOf").or(list("oneOf")) {
            self.join(choices, " | ", |writer, choice| writer.write(choice, depth + 1));
        } else if let Some(parts) = list("allOf") {
            self.join(parts, " & ", |writer, part| writer.write(part, depth + 1));
        } else {
            let kinds = list("type").map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
            self.join(kinds, " | ", |writer, kind| writer.write_kind(kind.as_str(), schema, depth));
        }
    }

    fn write_kind(&mut self, kind: Option<&str>, schema: &Value, depth: usize) {
        match (kind, schema["properties"].as_object()) {
            (Some("object") | None, Some(fields)) => {
                self.text += "{";
                self.join(fields, "; ", |writer, (name, field)| {
                    let is_required = schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
                    let key = if identifier(name) == *name { name.clone() } else { Value::from(&**name).to_string() };
                    writer.text += &format!("{key}{}: ", if is_required { "" } else { "?" });
                    writer.write(field, depth + 1);
                    if let Some(note) = field["description"].as_str() {
                        writer.text += &format!(" /* {} */", shorten(note, NOTE_BYTES));
                    }
                });
                self.text += "}";
            }
            (Some("array"), _) => {
                self.text += "Array<";
                self.write(&schema["items"], depth + 1);
                self.text += ">";
            }
            (Some("integer"), _) => self.text += "number",
            (kind, _) => self.text += kind.unwrap_or("unknown"),
        }
    }

    fn join<T>(&mut self, items: impl IntoIterator<Item = T>, between: &str, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if self.text.len() > MAX_TYPE_BYTES {
                return self.text.push('…');
            }
            self.text += if index == 0 { "" } else { between };
            write(self, item);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_becomes_a_type() {
        let schema = json!({
            "type": "object",
            "required": ["id"],
            "$defs": { "state": { "enum": ["open", 2] } },
            "properties": {
                "id": { "type": "integer", "description": "Its\nnumber" },
                "by-state": { "type": "array", "items": { "$ref": "#/$defs/state" } },
                "note": { "type": ["string", "null"] },
                "any": true,
            },
        });
        let expected =
            r#"{id: number /* Its number */; "by-state"?: Array<"open" | 2>; note?: string | null; any?: unknown}"#;
        assert_eq!(type_of(&schema), expected);
    }

    #[test]
    fn a_schema_that_refers_to_itself_stays_small() {
        let schema = json!({ "anyOf": vec![json!({ "$ref": "#" }); 500] });
        assert!(type_of(&schema).len() < MAX_TYPE_BYTES + 100);
    }
}
