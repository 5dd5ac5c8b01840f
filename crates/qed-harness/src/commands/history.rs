//! Commands that read the session.

use qed_agent::{Arguments, Body, CommandError, Report};
use qed_llm::{Message, Usage};
use qed_session::{EntryKind, NodeKind, Reader, Saying};
use serde_json::json;

use super::{Answer, Call, apart, read};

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

pub async fn history(Call { harness, arguments, .. }: Call<'_>) -> Answer {
    let (files, words): (Vec<_>, _) = arguments.words.iter().cloned().partition(|word| word.ends_with(".jsonl"));
    let prompts = Arguments { words, flags: Vec::new() }.count()?.unwrap_or(usize::MAX);
    let is_brief = arguments.has("--brief");
    let report = move |reader: Reader| {
        let read = reader.last(prompts, |entry| match entry.kind {
            EntryKind::Message { ref message } if !is_brief && !matches!(**message, Message::System(_)) => {
                (Saying::all_of(&entry.kind), Some(message.clone()))
            }
            kind => (Saying::all_of(&kind), None),
        })?;
        let sayings: Vec<_> = read.iter().flat_map(|(sayings, _)| sayings).collect();
        let paragraphs: Vec<_> = sayings.iter().copied().filter_map(paragraph).collect();
        let body = match paragraphs.is_empty() {
            true => Body::Text("Nothing has been said yet".into()),
            false => Body::Markdown(paragraphs.join("\n\n")),
        };
        let messages: Vec<_> = read.iter().filter_map(|(_, message)| message.as_ref()).collect();
        Ok(Report { body, data: if is_brief { json!(sayings) } else { json!(messages) } })
    };
    match files.as_slice() {
        [] => read(harness, report).await,
        [file] => {
            let path = qed_files::resolve(&harness.config.cwd, file);
            Ok(apart(move || report(Reader::open(&path)?)).await??)
        }
        _ => Err(CommandError::Arguments),
    }
}

fn paragraph(Saying(kind, text): &Saying) -> Option<String> {
    match kind {
        NodeKind::Prompt => Some(format!("> {}", text.replace('\n', "\n> "))),
        NodeKind::Reply | NodeKind::Failure => Some(text.clone()),
        NodeKind::Calls => Some(format!("`{}`", text.replace('`', "'"))),
        _ => None,
    }
}
