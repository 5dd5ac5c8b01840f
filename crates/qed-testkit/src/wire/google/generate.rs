//! `streamGenerateContent`, at the Gemini API and at Vertex AI.

use serde_json::{Value, json};

use super::{UNSIGNED, check_fields, check_signature, error};
use crate::reply::{Part, Refusal};
use crate::rules::{Verdict, check_at_least, check_choice, check_image_type, check_schema, require};
use crate::wire::format::Format;
use crate::wire::stream::{Issued, Stream, fresh_id};
use crate::wire::{list, string};
use crate::world::merge;
use crate::{Call, Finish, Message, Reply, Request, Role};

#[derive(PartialEq)]
pub(crate) enum Generate {
    Gemini,
    Vertex,
}

impl Format for Generate {
    fn base_path(&self) -> &'static str {
        if *self == Self::Gemini { "/v1beta" } else { "/v1" }
    }

    fn serves(&self, route: &str) -> bool {
        route.ends_with(":streamGenerateContent") && route.contains("/publishers/") == (*self == Self::Vertex)
    }

    fn fields(&self) -> &'static str {
        match self {
            Self::Gemini => "contents systemInstruction tools toolConfig safetySettings generationConfig serviceTier",
            Self::Vertex => "contents systemInstruction tools toolConfig safetySettings generationConfig labels",
        }
    }

    fn key<'a>(&self, request: &'a Request) -> Option<&'a str> {
        request.header("x-goog-api-key").or_else(|| request.bearer())
    }

    fn model<'a>(&self, request: &'a Request) -> &'a str {
        request.route().rsplit_once("/models/").map_or("", |(_, rest)| rest.trim_end_matches(":streamGenerateContent"))
    }

    fn streams(&self, request: &Request) -> bool {
        request.query("alt").is_some_and(|alt| alt == "sse")
    }

    fn tool_names<'a>(&self, body: &'a Value) -> Vec<&'a str> {
        functions(body).map(|function| string(&function["name"])).collect()
    }

    fn messages(&self, body: &Value) -> Vec<Message> {
        let mut messages = Vec::from_iter(body.get("systemInstruction").map(|system| message(Role::System, system)));
        for content in list(&body["contents"]) {
            let results = parts(content, "functionResponse").map(|result| Message {
                role: Role::Tool,
                call_id: string(&result["id"]).into(),
                text: string(result["response"].get("error").unwrap_or(&result["response"]["output"])).into(),
                images: parts(result, "inlineData").count(),
                ..Message::default()
            });
            match (Vec::from_iter(results), string(&content["role"])) {
                (results, _) if !results.is_empty() => messages.extend(results),
                (_, "model") => messages.push(message(Role::Assistant, content)),
                _ => messages.push(message(Role::User, content)),
            }
        }
        messages
    }

    fn cached_prefix(&self, body: &Value) -> Vec<String> {
        let head = [&body["systemInstruction"], &body["tools"]];
        head.into_iter().chain(list(&body["contents"])).map(Value::to_string).collect()
    }

    fn check(&self, request: &Request, issued: &Issued) -> Verdict {
        let body = &request.body;
        check_generation(&body["generationConfig"], request.model())?;
        for function in functions(body) {
            check_fields(function, "name description parameters parametersJsonSchema")?;
            check_schema(&function["parametersJsonSchema"])?;
        }
        let contents = list(&body["contents"]);
        require!(contents.last().is_some_and(|last| last["role"] == "user"), "the last turn is not the user's");
        let mut open = Vec::new();
        for content in contents {
            check_content(content, request, issued)?;
            let names = |kind| Vec::from_iter(parts(content, kind).map(|part| &part["name"]));
            require!(names("functionResponse") == open, "the results in a turn are not those of the calls before it");
            let alone = open.is_empty() || open.len() == list(&content["parts"]).len();
            require!(alone, "a turn holds results and something else");
            open = names("functionCall");
        }
        let is_prompt = |content: &&Value| content["role"] == "user" && parts(content, "text").count() > 0;
        for step in contents.iter().rev().take_while(|content| !is_prompt(content)) {
            let first = list(&step["parts"]).iter().find(|part| part.get("functionCall").is_some());
            let signed = first.is_none_or(|part| part.get("thoughtSignature").is_some());
            require!(signed || !is_gemini_3(request.model()), "a call of the current turn has no thought signature");
        }
        Ok(())
    }

    /// Older models tell calls apart by their order.
    fn check_call_ids(&self, ids: &[&str]) -> Verdict {
        let repeated = ids.iter().enumerate().any(|(at, id)| !id.is_empty() && ids[..at].contains(id));
        require!(!repeated, "a call id is used twice");
        Ok(())
    }

    fn render(&self, stream: &mut Stream) {
        let (model, id) = (stream.request.model(), fresh_id("response"));
        let response = |part: Value| {
            let candidate = json!({"content": {"role": "model", "parts": [part]}, "index": 0});
            json!({"candidates": [candidate], "modelVersion": model, "responseId": id})
        };
        let mut reason = match stream.finish() {
            Finish::Stop | Finish::ToolUse => "STOP",
            Finish::Length => "MAX_TOKENS",
            Finish::Filtered => "SAFETY",
            Finish::Other(reason) => reason,
        };
        // The signature goes on the first call, which Gemini 3 always signs, or else on a last part without text.
        let has_calls = stream.reply.parts.iter().any(|part| matches!(part, Part::Call { .. }));
        let mut pending = (has_calls && is_gemini_3(model)).then_some(UNASKED);
        let signed = |stream: &mut Stream, mut part: Value, signature: Option<&str>| {
            signature.iter().for_each(|signature| stream.issued.sign(model, "", signature));
            merge(&mut part, json!({"thoughtSignature": signature}));
            response(part)
        };
        for part in &stream.reply.parts {
            match part {
                Part::Text(pieces) => pieces.iter().for_each(|text| stream.delta(response(json!({"text": text})))),
                Part::Thinking { text, signature } => {
                    stream.delta(response(json!({"text": text, "thought": true})));
                    pending = Some(signature.as_str()).filter(|signature| !signature.is_empty()).or(pending);
                }
                Part::Call { id, name, arguments } => {
                    let Ok(args @ Value::Object(_)) = serde_json::from_str(arguments) else {
                        reason = "MALFORMED_FUNCTION_CALL";
                        break;
                    };
                    let mut call = json!({"name": name, "args": args});
                    merge(&mut call, json!({"id": id.clone().or_else(|| is_gemini_3(model).then(|| fresh_id("fc")))}));
                    let event = signed(stream, json!({"functionCall": call}), pending.take());
                    stream.delta(event);
                }
            }
        }
        let mut last = signed(stream, json!({"text": ""}), pending);
        last["candidates"][0]["finishReason"] = reason.into();
        merge(&mut last, json!({"usageMetadata": self.usage(stream)}));
        stream.finish_marker(last);
    }

    /// The Gemini API writes its error outside any event.
    fn render_failure(&self, stream: &mut Stream, message: &str) {
        match self {
            Self::Gemini => stream.write(format!("{:#}\n", error(500, message, json!([]))).as_bytes()),
            Self::Vertex => stream.event(error(500, message, json!([]))),
        }
    }

    fn refuse(&self, refusal: &Refusal) -> Reply {
        let (code, message) = match (self, refusal) {
            (Self::Vertex, Refusal::BadKey) => (401, "Request had invalid authentication credentials."),
            (Self::Vertex, Refusal::SpentCredit) => (403, "This API method requires billing to be enabled."),
            (Self::Vertex, Refusal::Overload) => (429, "Resource exhausted. Please try again later."),
            _ => return super::refuse(refusal),
        };
        Reply::json(json!([error(code, message, json!([]))])).status(code)
    }
}

/// The signature of a call whose script gives no reasoning.
const UNASKED: &str = "dW5hc2tlZA==";

impl Generate {
    fn usage(&self, stream: &Stream) -> Option<Value> {
        let tokens = stream.tokens()?;
        let counts = [
            ("promptTokenCount", tokens.prompt()),
            ("cachedContentTokenCount", tokens.cache_read),
            ("candidatesTokenCount", tokens.output - tokens.reasoning),
            ("thoughtsTokenCount", tokens.reasoning),
            ("totalTokenCount", tokens.prompt() + tokens.output),
        ];
        let mut usage = Value::from_iter(counts.into_iter().filter(|(_, count)| *count > 0));
        match (self, stream.reply.tier.unwrap_or("standard")) {
            (Self::Gemini, tier) => usage["serviceTier"] = tier.into(),
            (Self::Vertex, "standard") => usage["trafficType"] = "ON_DEMAND".into(),
            (Self::Vertex, tier) => usage["trafficType"] = format!("ON_DEMAND_{}", tier.to_uppercase()).into(),
        }
        Some(usage)
    }
}

fn is_gemini_3(model: &str) -> bool {
    model.starts_with("gemini-") && !model.starts_with("gemini-2")
}

fn functions(body: &Value) -> impl Iterator<Item = &Value> {
    list(&body["tools"]).iter().flat_map(|tool| list(&tool["functionDeclarations"]))
}

/// The field `kind` of each part that has it.
fn parts<'a>(content: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    list(&content["parts"]).iter().filter_map(move |part| part.get(kind))
}

fn message(role: Role, content: &Value) -> Message {
    let texts = |thought: bool| {
        let of_kind = list(&content["parts"]).iter().filter(move |part| (part["thought"] == true) == thought);
        of_kind.filter_map(|part| part["text"].as_str()).filter(|text| !text.is_empty())
    };
    let signatures = parts(content, "thoughtSignature").map(string).filter(|text| ![UNSIGNED, UNASKED].contains(text));
    let thinking = (String::from_iter(texts(true)), String::from_iter(signatures));
    let call = |call: &Value| Call {
        id: string(&call["id"]).into(),
        name: string(&call["name"]).into(),
        arguments: call["args"].clone(),
    };
    Message {
        role,
        text: Vec::from_iter(texts(false)).join("\n"),
        thinking: Vec::from_iter(Some(thinking).filter(|thinking| *thinking != Default::default())),
        calls: parts(content, "functionCall").map(call).collect(),
        images: parts(content, "inlineData").count(),
        ..Message::default()
    }
}

fn check_generation(config: &Value, model: &str) -> Verdict {
    let thinking = &config["thinkingConfig"];
    check_fields(config, "maxOutputTokens temperature topP topK seed stopSequences thinkingConfig")?;
    check_fields(thinking, "includeThoughts thinkingBudget thinkingLevel")?;
    check_at_least(config, "maxOutputTokens", 1)?;
    if let Some(level) = thinking.get("thinkingLevel") {
        require!(thinking.get("thinkingBudget").is_none(), "both a thinking level and a budget");
        require!(!model.starts_with("gemini-2"), "a thinking level for a model that takes a budget");
        check_choice("the thinking level", level, &["MINIMAL", "LOW", "MEDIUM", "HIGH", "XHIGH"])?;
    }
    let allowed = |budget: i64| match model {
        "gemini-2.5-flash-lite" => budget == 0 || (512..=24_576).contains(&budget),
        _ if model.contains("-pro") => (128..=32_768).contains(&budget),
        _ => (0..=24_576).contains(&budget),
    };
    let budget = thinking["thinkingBudget"].as_i64().filter(|&budget| budget != -1);
    require!(budget.is_none_or(allowed), "the thinking budget is out of this model's range");
    Ok(())
}

fn check_content(content: &Value, request: &Request, issued: &Issued) -> Verdict {
    check_fields(content, "role parts")?;
    check_choice("a role", &content["role"], &["user", "model"])?;
    require!(!list(&content["parts"]).is_empty(), "a turn has no parts");
    for part in list(&content["parts"]) {
        check_fields(part, "text thought thoughtSignature inlineData functionCall functionResponse")?;
        check_fields(&part["functionCall"], "id name args")?;
        check_fields(&part["functionResponse"], "id name response parts")?;
        check_signature(&part["thoughtSignature"], request, issued)?;
        require!(part["text"] != "" || part.get("thoughtSignature").is_some(), "an empty text part");
    }
    let mut later_calls = list(&content["parts"]).iter().filter(|part| part.get("functionCall").is_some()).skip(1);
    require!(later_calls.all(|part| part["thoughtSignature"] != UNSIGNED), "a stand-in signature on a parallel call");
    let nested = || parts(content, "functionResponse").flat_map(|result| parts(result, "inlineData"));
    require!(
        nested().count() == 0 || !request.model().starts_with("gemini-2"),
        "an image in a result, before Gemini 3"
    );
    for image in parts(content, "inlineData").chain(nested()) {
        check_fields(image, "mimeType data")?;
        check_image_type(string(&image["mimeType"]))?;
        require!(!string(&image["data"]).is_empty(), "an image is empty");
    }
    Ok(())
}
