//! The replies that are views of a session's entries.

use std::collections::HashMap;
use std::fmt::Write;

use serde_json::{Value, json};

use super::desk::{Replied, data};

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn prompts(session: &Value) -> Replied {
    let prompt = |entry: &Value| {
        let text =
            String::from_iter(list(&entry["message"]["content"]).iter().filter_map(|part| part["text"].as_str()));
        (entry["message"]["role"] == "user" && !text.is_empty()).then(|| json!({"entryId": entry["id"], "text": text}))
    };
    data(json!({"messages": Value::from_iter(list(&session["entries"]).iter().filter_map(prompt))}))
}

/// The tree is as deep as the session is long, so it is written without recursion.
pub fn tree(session: &Value) -> Replied {
    let entries = list(&session["entries"]);
    let (mut places, mut labels) = (HashMap::new(), HashMap::new());
    // The last list is that of the roots.
    let mut children = vec![Vec::new(); entries.len() + 1];
    for (at, entry) in entries.iter().enumerate() {
        children[places.get(&entry["parentId"]).copied().unwrap_or(entries.len())].push(at);
        places.insert(&entry["id"], at);
        if entry["type"] == "label" {
            labels.insert(&entry["targetId"], entry);
        }
    }
    let mut text = format!(r#"{{"leafId":{},"tree":["#, session["leafId"]);
    let mut open = vec![children[entries.len()].iter()];
    while let Some(siblings) = open.last_mut() {
        let Some(&at) = siblings.next() else {
            open.pop();
            text += "]}";
            continue;
        };
        let comma = if text.ends_with('[') { "" } else { "," };
        let _ = write!(text, r#"{comma}{{"entry":{},"#, entries[at]);
        if let Some(label) = labels.get(&entries[at]["id"]).filter(|label| label["label"].is_string()) {
            let _ = write!(text, r#""label":{},"labelTimestamp":{},"#, label["label"], label["timestamp"]);
        }
        text += r#""children":["#;
        open.push(children[at].iter());
    }
    Ok(Some(text))
}
