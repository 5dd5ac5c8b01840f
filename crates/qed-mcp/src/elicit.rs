//! A server's form, as questions to a person.

use qed_agent::{Choice, ChoiceOption, Person};
use serde_json::{Map, Value, json};

pub(crate) async fn elicit(server: &str, request: &Value, person: Option<&Person>) -> Value {
    let Some(person) = person.filter(|person| person.is_present()) else { return json!({"action": "decline"}) };
    let message = format!("The MCP server {server} asks: {}", text(&request["message"]));
    let invitation = match request["url"].as_str() {
        Some(url) => format!("{message}\nIf you trust this address, open it and say yes: {url}"),
        None => format!("{message}\nAnswer it?"),
    };
    let content = match person.confirm(invitation).await {
        Some(true) if request["url"].is_string() => return json!({"action": "accept"}),
        Some(true) => fill(&request["requestedSchema"], person).await,
        Some(false) => return json!({"action": "decline"}),
        None => None,
    };
    content.map_or_else(|| json!({"action": "cancel"}), |content| json!({"action": "accept", "content": content}))
}

async fn fill(form: &Value, person: &Person) -> Option<Map<String, Value>> {
    let mut content = Map::new();
    for (name, field) in form["properties"].as_object().into_iter().flatten() {
        let is_required = form["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
        let mut label = field["title"].as_str().unwrap_or(name).to_owned();
        label.extend(field["description"].as_str().map(|description| format!(": {description}")));
        label.extend(field.get("default").map(|default| format!(" (default: {})", text(default))));
        let mut complaint = String::new();
        loop {
            let answer = ask(format!("{complaint}{label}"), field, is_required, person).await?;
            match answer.map(|value| value.or_else(|| field.get("default").cloned())) {
                Ok(Some(value)) => break drop(content.insert(name.clone(), value)),
                Ok(None) if !is_required => break,
                // Leaving it out twice is a way to give up.
                Ok(None) if !complaint.is_empty() => return None,
                Ok(None) => complaint = "An answer is needed. ".into(),
                Err(wanted) => complaint = format!("Give {wanted}. "),
            }
        }
    }
    Some(content)
}

/// `None` if the person has gone; else the value, none if it was skipped, or what it should have been.
async fn ask(
    question: String,
    field: &Value,
    is_required: bool,
    person: &Person,
) -> Option<Result<Option<Value>, String>> {
    let multi_select = field["type"] == "array";
    let values = options(if multi_select { &field["items"] } else { field });
    if values.is_empty() {
        let typed = person.text(question).await?;
        return Some(Some(typed.trim()).filter(|typed| !typed.is_empty()).map(|typed| parse(typed, field)).transpose());
    }
    let option = |(label, _): &(String, _)| ChoiceOption { label: label.clone(), description: String::new() };
    let (options, is_closed) = (values.iter().map(option).collect(), is_required && field.get("default").is_none());
    let choice = Choice { id: "field".into(), question, options, multi_select, is_closed, ..Choice::default() };
    let selection = person.choose(vec![choice]).await?.pop()?;
    if selection.other.is_some() {
        return Some(Err("one of the options".into()));
    }
    let chosen = values.into_iter().filter(|(label, _)| selection.labels.contains(label));
    let mut chosen: Vec<_> = chosen.map(|(_, value)| value).collect();
    Some(Ok(if multi_select && !chosen.is_empty() { Some(chosen.into()) } else { chosen.pop() }))
}

/// The label and the value of each option, in any of the ways in which the protocol lists them.
fn options(field: &Value) -> Vec<(String, Value)> {
    if field["type"] == "boolean" {
        return vec![("Yes".into(), true.into()), ("No".into(), false.into())];
    }
    let list = |key: &str| field[key].as_array().into_iter().flatten();
    let plain = list("enum").enumerate().map(|(index, value)| (field["enumNames"].get(index), value));
    let titled = list("oneOf").chain(list("anyOf")).map(|option| (option.get("title"), &option["const"]));
    plain.chain(titled).map(|(title, value)| (text(title.unwrap_or(value)), value.clone())).collect()
}

fn parse(typed: &str, field: &Value) -> Result<Value, String> {
    let (value, size, bounds, unit) = match field["type"].as_str() {
        Some(kind @ ("number" | "integer")) => {
            let number = typed.parse::<serde_json::Number>().map_err(|_| "a number")?;
            if kind == "integer" && number.is_f64() {
                return Err("a whole number".into());
            }
            (number.clone().into(), number.as_f64(), ["minimum", "maximum"], "")
        }
        _ => (typed.into(), Some(typed.chars().count() as f64), ["minLength", "maxLength"], " characters"),
    };
    match bounds.map(|key| field[key].as_f64()) {
        [Some(least), _] if size < Some(least) => Err(format!("at least {least}{unit}")),
        [_, Some(most)] if size > Some(most) => Err(format!("at most {most}{unit}")),
        _ => Ok(value),
    }
}

/// A string as it is, and anything else as JSON.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
