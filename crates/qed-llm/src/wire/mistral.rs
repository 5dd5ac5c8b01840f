//! Mistral's dialect of Chat Completions. Its replies are read like any other's, but it refuses fields that it does not
//! know, takes images in a tool's result, and takes reasoning back as part of the content.

use serde_json::{Value, json};

use super::completions::{self, Completions};
use super::write::{self, Object};
use super::{Cache, Outgoing, Prompt, Wire};
use crate::draft::Draft;
use crate::history::{Said, Turn};
use crate::{Api, Failure};

pub(super) fn open(_: Api) -> Box<dyn Wire> {
    Box::<Mistral>::default()
}

#[derive(Default)]
struct Mistral(Completions);

impl Wire for Mistral {
    fn encode(&self, prompt: &Prompt<'_>) -> Outgoing {
        let model = prompt.model;
        let cache_key = Some(prompt.cache_key).filter(|key| prompt.cache != Cache::None && !key.is_empty());
        // The dated Magistral models have only a switch. Later ones take a level, and all of them have `high`.
        let has_levels = !model.thinking_map.is_empty();
        let has_switch = !has_levels && model.id.starts_with("magistral") && !model.id.ends_with("latest");
        let effort = if has_levels { prompt.effort() } else { (prompt.thinks() && !has_switch).then_some("high") };
        let mut settings = write::present([
            ("model", Some(json!(model.id))),
            ("stream", Some(json!(true))),
            ("max_tokens", prompt.max_tokens().map(Value::from)),
            ("reasoning_effort", effort.filter(|_| model.reasoning).map(Value::from)),
            ("prompt_mode", (prompt.thinks() && has_switch).then(|| json!("reasoning"))),
            ("prompt_cache_key", cache_key.map(Value::from)),
            ("service_tier", prompt.tier.map(Value::from)),
        ]);
        settings.extend(model.sampling(prompt.thinking).map(|(name, value)| (name.clone(), value.clone())));
        let version = if model.base_url.ends_with("/v1") { "" } else { "/v1" };
        Outgoing {
            path: format!("{version}/chat/completions"),
            headers: Vec::from_iter(cache_key.map(|key| ("x-affinity", key.to_owned()))),
            body: write::body(&settings, |body| conversation(body, prompt)),
            ..Outgoing::default()
        }
    }

    fn decode(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        self.0.decode(data, draft)
    }
}

fn conversation(body: &mut Object<'_>, prompt: &Prompt<'_>) {
    let history = &prompt.history;
    if !history.tools.is_empty() {
        let mut tools = body.list("tools");
        history.tools.iter().for_each(|tool| _ = tools.object().put("type", "function").put("function", tool));
    }
    let mut messages = body.list("messages");
    if !history.system.is_empty() {
        messages.object().put("role", "system").put("content", &history.system);
    }
    for turn in &history.turns {
        let input = match turn {
            Turn::Input(input) => input,
            Turn::Reply(said) => {
                reply(messages.object().put("role", "assistant"), said);
                continue;
            }
        };
        for result in &input.results {
            let mut message = messages.object();
            message.put("role", "tool").put("tool_call_id", &result.id).put("name", &result.name);
            completions::content(&mut message, &result.content, prompt, None);
        }
        if !input.content.is_empty() {
            // The user may not speak straight after a tool.
            if !input.results.is_empty() {
                messages.object().put("role", "assistant").put("content", "(Results received.)");
            }
            completions::content(messages.object().put("role", "user"), &input.content, prompt, None);
        }
    }
}

fn reply(message: &mut Object<'_>, said: &[Said<'_>]) {
    if said.iter().any(|said| said.as_call().is_none()) {
        let mut parts = message.list("content");
        for said in said {
            match said {
                Said::Text { text, .. } => _ = parts.object().put("type", "text").put("text", text),
                Said::Reasoning { text, signature, .. } => {
                    let mut part = parts.object();
                    part.put("type", "thinking").put_some("signature", *signature);
                    part.list("thinking").object().put("type", "text").put("text", text);
                }
                Said::Call(_) => {}
            }
        }
    }
    completions::calls(message, said);
}
