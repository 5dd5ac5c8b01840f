//! Commands that read the session.

use qed_agent::{Body, Report};
use qed_llm::{Block, Message, Part, Usage};
use serde_json::json;

use super::{Answer, Call};
use crate::excerpt::headline;

pub fn session(Call { harness, .. }: Call<'_>) -> Answer {
    let context_tokens = harness.conversation.context_tokens();
    let mut session = harness.conversation.session();
    let (mut prompts, mut replies, mut calls, mut usage) = (0, 0, 0, Usage::default());
    for entry in session.entries()? {
        usage += entry.kind.usage().unwrap_or_default();
        match entry.kind.message() {
            Some(Message::User(_)) => prompts += 1,
            Some(Message::Assistant(_)) => replies += 1,
            Some(Message::ToolResult(_)) => calls += 1,
            _ => {}
        }
    }
    let (name, thinking) = (session.name(), session.thinking());
    let model = session.model().map(|(provider, id)| format!("{provider}/{id}"));
    let file = session.path().filter(|path| path.exists()).map(|path| path.display().to_string());
    let Usage { input, output, cache_read, cache_write, .. } = usage;
    let facts = [
        ("id", Some(session.id().to_owned())),
        ("name", name.clone()),
        ("file", file.clone().or(Some("not saved".into()))),
        ("directory", Some(session.cwd().display().to_string())),
        ("model", model.clone()),
        ("thinking", thinking.map(|level| level.to_string())),
        ("messages", Some(format!("{prompts} prompts, {replies} replies, {calls} tool calls"))),
        ("context", Some(format!("{context_tokens} tokens"))),
        ("tokens", Some(format!("{input} in, {output} out, {cache_read} from cache, {cache_write} to cache"))),
        ("cost", usage.spend().told()),
    ];
    let data = json!({
        "id": session.id(), "name": name, "file": file, "cwd": session.cwd().to_string_lossy(),
        "model": model, "thinking": thinking, "prompts": prompts, "replies": replies, "tool_calls": calls,
        "context_tokens": context_tokens, "usage": usage.reported(), "contextCache": session.context_cache()?,
    });
    Ok(Report::facts(facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))), data))
}

pub fn history(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let branch = harness.conversation.session().branch()?;
    let messages: Vec<_> = branch
        .iter()
        .filter_map(|entry| entry.kind.message())
        .filter(|said| !matches!(said, Message::System(_)))
        .collect();
    let mut prompts = messages.iter().enumerate().filter(|(_, said)| matches!(said, Message::User(_)));
    let start = arguments.count()?.and_then(|count| prompts.nth_back(count - 1)).map_or(0, |(index, _)| index);

    let paragraphs: Vec<_> = messages[start..].iter().flat_map(|said| paragraphs(said)).collect();
    let body = match paragraphs.is_empty() {
        true => Body::Text("Nothing has been said yet".into()),
        false => Body::Markdown(paragraphs.join("\n\n")),
    };
    Ok(Report { body, data: json!(messages[start..]) })
}

fn paragraphs(message: &Message) -> Vec<String> {
    match message {
        Message::User(user) => vec![format!("> {}", Part::join(&user.content).trim().replace('\n', "\n> "))],
        Message::Assistant(reply) => (reply.content.iter())
            .filter_map(|block| match block {
                Block::Text { text, .. } => Some(text.trim().to_owned()),
                Block::ToolCall(call) => {
                    let subject = call.arguments.values().find_map(|value| value.as_str()).unwrap_or_default();
                    Some(format!("`{} {}`", call.name, headline(subject, 100).replace('`', "'")))
                }
                _ => None,
            })
            .collect(),
        _ => Vec::new(),
    }
}
