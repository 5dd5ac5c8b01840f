//! A `generateContent` request.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use super::{UNSIGNED, is_gemma_4, thinking_level};
use crate::history::{Input, Outcome, Piece, Said, Turn};
use crate::wire::write::{self, Joined, List, Object};
use crate::wire::{Outgoing, Prompt};
use crate::{Api, Model, ThinkingConfig};

pub(super) fn encode(prompt: &Prompt<'_>) -> Outgoing {
    let (model, family) = (prompt.model, Family::of(prompt.model));
    let vertex = model.api == Api::GoogleVertex;
    let generation = write::present([
        ("maxOutputTokens", prompt.max_tokens().map(Value::from)),
        ("thinkingConfig", model.reasoning.then(|| thinking(prompt, family))),
    ]);
    let settings = write::present([
        ("generationConfig", Some(generation.into())),
        ("serviceTier", prompt.tier.filter(|_| !vertex).map(Value::from)),
    ]);
    let tier = prompt.tier.filter(|_| vertex).map(|tier| ("x-vertex-ai-llm-shared-request-type", tier.to_owned()));
    Outgoing {
        path: format!("{}:streamGenerateContent", resource(model)),
        query: vec![("alt", "sse".to_owned())],
        key_header: Some("x-goog-api-key"),
        headers: Vec::from_iter(tier),
        body: write::body(&settings, |body| conversation(body, prompt, family)),
    }
}

/// An id may be the whole name of a resource, such as a tuned model.
fn resource(model: &Model) -> String {
    let id = &model.id;
    let is_version = |word: &str| word.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
    let version = if model.base_url.split('/').skip(3).any(is_version) { "" } else { "/v1" };
    match (model.api, id.split_once('/')) {
        (Api::GoogleVertex, Some(("projects" | "publishers" | "models", _))) => format!("{version}/{id}"),
        (Api::GoogleVertex, Some((publisher, name))) => format!("{version}/publishers/{publisher}/models/{name}"),
        (Api::GoogleVertex, None) => format!("{version}/publishers/google/models/{id}"),
        (_, Some(("models" | "tunedModels", _))) => format!("/{id}"),
        _ => format!("/models/{id}"),
    }
}

#[derive(Clone, Copy)]
struct Family {
    /// Gemini 3 or later, which checks the signatures of calls and takes images in their results.
    modern: bool,
    takes_ids: bool,
    takes_level: bool,
}

impl Family {
    fn of(model: &Model) -> Self {
        let (id, compat) = (model.id.to_ascii_lowercase(), &model.compat);
        // Every Gemini whose name has no version, such as gemini-flash-latest, is a recent one.
        let recent = id.split_once("gemini-").is_some_and(|(_, rest)| {
            let major = rest.split(['.', '-']).next().and_then(|major| major.parse::<u32>().ok());
            major.is_none_or(|major| major >= 3)
        });
        Self {
            modern: recent || compat.requires_tool_call_id == Some(true),
            takes_ids: compat.requires_tool_call_id.unwrap_or(recent),
            takes_level: compat.thinking_config.map_or(recent || is_gemma_4(&id), |kind| kind == ThinkingConfig::Level),
        }
    }
}

fn thinking(prompt: &Prompt<'_>, family: Family) -> Value {
    let mut config = match family.takes_level {
        true => json!({"thinkingLevel": thinking_level(prompt).to_ascii_uppercase()}),
        false => json!({"thinkingBudget": budget(prompt)}),
    };
    if prompt.thinks() {
        config["includeThoughts"] = true.into();
    }
    config
}

/// Kept within what the model takes. Gemini 2.5 Pro cannot stop thinking.
fn budget(prompt: &Prompt<'_>) -> u64 {
    let (least, most) = match &prompt.model.id {
        id if id.contains("2.5-pro") => (128, 32_768),
        _ if !prompt.thinks() => return 0,
        id if id.contains("2.5-flash-lite") => (512, 24_576),
        _ => (0, 24_576),
    };
    prompt.budget_within(prompt.max_tokens().unwrap_or(u64::MAX)).clamp(least, most)
}

fn conversation(body: &mut Object<'_>, prompt: &Prompt<'_>, family: Family) {
    let history = &prompt.history;
    if !history.system.is_empty() {
        body.object("systemInstruction").put("role", "user").list("parts").object().put("text", &history.system);
    }
    if !history.tools.is_empty() {
        let mut tools = body.list("tools");
        let mut tool = tools.object();
        let mut functions = tool.list("functionDeclarations");
        for tool in &history.tools {
            let mut function = functions.object();
            function.put("name", &tool.name).put("description", &tool.description);
            function.put("parametersJsonSchema", Schema(&tool.parameters));
        }
    }
    let mut contents = body.list("contents");
    for turn in &history.turns {
        match turn {
            Turn::Input(given) => input(&mut contents, given, family),
            Turn::Reply(said) => reply(&mut contents.object().put("role", "model").list("parts"), said, family),
        }
    }
}

/// Vertex refuses a turn that holds anything beside results, so the rest follows in a turn of its own.
fn input(contents: &mut List<'_>, input: &Input<'_>, family: Family) {
    if !input.results.is_empty() {
        let mut content = contents.object();
        let mut parts = content.put("role", "user").list("parts");
        for outcome in &input.results {
            result(&mut parts.object().object("functionResponse"), outcome, family);
        }
    }
    let images = input.results.iter().filter(|_| !family.modern).flat_map(Outcome::captioned_images);
    let rest: Vec<_> = images.chain(input.content.iter().map(Piece::reborrow)).collect();
    if !rest.is_empty() {
        pieces(&mut contents.object().put("role", "user").list("parts"), &rest);
    }
}

fn result(response: &mut Object<'_>, outcome: &Outcome<'_>, family: Family) {
    let text_only = (!family.modern).then(|| outcome.without_images());
    let content = text_only.as_ref().unwrap_or(&outcome.content);
    let text = Joined(content.iter().filter_map(Piece::as_text), "\n");
    response.put_some("id", family.takes_ids.then_some(&outcome.id)).put("name", &outcome.name);
    response.object("response").put(if outcome.is_error { "error" } else { "output" }, text);
    if content.iter().any(Piece::is_image) {
        pieces(&mut response.list("parts"), content.iter().filter(|piece| piece.is_image()));
    }
}

fn pieces<'a>(parts: &mut List<'_>, pieces: impl IntoIterator<Item = &'a Piece<'a>>) {
    for piece in pieces {
        let mut part = parts.object();
        match piece {
            Piece::Text(text) => _ = part.put("text", text),
            Piece::Image { mime_type, data } => {
                part.object("inlineData").put("mimeType", mime_type).put("data", data);
            }
        }
    }
}

fn reply(parts: &mut List<'_>, said: &[Said<'_>], family: Family) {
    // Of parallel calls only the first is signed, and Vertex refuses a stand-in on the others.
    let mut stand_in = family.modern.then_some(UNSIGNED);
    for said in said {
        let mut part = parts.object();
        let signature = match said {
            Said::Text { text, signature } => {
                part.put("text", text);
                *signature
            }
            Said::Reasoning { text, signature, .. } => {
                part.put("thought", true).put("text", text);
                *signature
            }
            Said::Call(call) => {
                let mut function = part.object("functionCall");
                function.put_some("id", family.takes_ids.then_some(&call.id));
                function.put("name", &call.name).put("args", call.arguments);
                call.signature.or(stand_in.take())
            }
        };
        part.put_some("thoughtSignature", signature);
    }
}

/// A JSON Schema with each `const`, which Gemini ignores, as an `enum` of one.
struct Schema<'a>(&'a Value);

impl Serialize for Schema<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = match self.0 {
            Value::Object(fields) => fields,
            Value::Array(items) => return serializer.collect_seq(items.iter().map(Schema)),
            plain => return plain.serialize(serializer),
        };
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in fields {
            match name.as_str() {
                "const" if (value.is_string() || value.is_number()) && !fields.contains_key("enum") => {
                    map.serialize_entry("enum", &[value])?;
                }
                "const" | "default" | "enum" | "examples" => map.serialize_entry(name, value)?,
                _ => map.serialize_entry(name, &Schema(value))?,
            }
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_becomes_a_choice_of_one_but_data_stays() {
        let schema = |rule| json!({"properties": {"const": {"type": "string"}, "a": {"anyOf": [rule]}}, "default": {"const": 1}});
        assert_eq!(json!(Schema(&schema(json!({"const": "x"})))), schema(json!({"enum": ["x"]})));
    }

    #[test]
    fn an_id_is_a_name_or_a_whole_resource() {
        for (api, base, id, path) in [
            (Api::GoogleGenerativeAi, "", "tunedModels/t", "/tunedModels/t"),
            (Api::GoogleGenerativeAi, "", "google/g", "/models/google/g"),
            (Api::GoogleVertex, "/v1beta1/projects/p", "g", "/publishers/google/models/g"),
            (Api::GoogleVertex, "/vertex", "meta/l", "/v1/publishers/meta/models/l"),
            (Api::GoogleVertex, "/v1", "projects/p/locations/l/endpoints/1", "/projects/p/locations/l/endpoints/1"),
        ] {
            assert_eq!(resource(&Model::new("p", id, api, &format!("https://v2.test{base}"))), path);
        }
    }
}
