//! What a program can ask at any time.

use std::path::Path;

use qed_agent::{CommandError, Event, OfferKind, Offered};
use qed_config::Config;
use qed_harness::Harness;
use qed_link::Request;
use qed_llm::{Message, Model, Part, Usage};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::lines;
use super::replies::{Entries, Listed, Messages, State};

pub async fn answer(harness: &Harness, request: Request) -> Result<Box<RawValue>, CommandError> {
    let conversation = &harness.conversation;
    let data = match request {
        Request::State => return state(harness).await,
        Request::Models => json!({"models": Vec::from_iter(models(harness).await?.iter().map(Listed::from))}),
        Request::Commands => {
            json!({"commands": Value::from_iter(harness.offered().iter().map(|offered| command(harness, offered)))})
        }
        Request::Messages => return written(Messages { messages: conversation.session().messages() }),
        Request::LastAnswer => {
            let messages = conversation.session().messages();
            let mut texts = messages.iter().rev().filter_map(|message| Some(message.as_assistant()?.text()));
            json!({"text": texts.find(|text| !text.trim().is_empty()).as_deref().map(str::trim)})
        }
        Request::Entries { since } => {
            let session = conversation.session();
            return written(Entries { entries: session.entries_after(since.as_deref())?, leaf_id: session.leaf() });
        }
        Request::Stats => stats(harness).await?,
        Request::Queue { text, attached, follows_up } => {
            queue(harness, &text, attached, follows_up).await?;
            conversation.events.emit(conversation.inbox.update()).await;
            json!({"disposition": "queued"})
        }
        Request::ClearQueue => {
            let (steering, follow_up) = conversation.inbox.texts();
            conversation.inbox.clear();
            conversation.events.emit(Event::QueueUpdate { steering: Vec::new(), follow_up: Vec::new() }).await;
            json!({"steering": steering, "followUp": follow_up})
        }
    };
    written(data)
}

fn written(data: impl Serialize) -> Result<Box<RawValue>, CommandError> {
    serde_json::value::to_raw_value(&data).map_err(CommandError::failed)
}

pub async fn queue(harness: &Harness, text: &str, attached: Vec<Part>, follows_up: bool) -> Result<(), CommandError> {
    if let Some(spec) = lines::command(text, harness) {
        return Err(CommandError::Usage(format!("/{} cannot be queued; send it as a prompt", spec.name)));
    }
    let (inbox, message) = (&harness.conversation.inbox, lines::message(harness, text, attached).await?);
    if follows_up {
        inbox.follow_up(message)
    } else {
        inbox.steer(message)
    }
    Ok(())
}

async fn state(harness: &Harness) -> Result<Box<RawValue>, CommandError> {
    let in_use = harness.model().await.ok();
    let mut session = harness.conversation.session();
    written(State {
        thinking_level: in_use.as_ref().map_or("off", |(_, thinking)| thinking.name()),
        message_count: session.context().len(),
        pending_message_count: harness.conversation.inbox.sizes().len(),
        session_name: session.name(),
        session_id: session.id(),
        session_file: session.path().map(Path::to_string_lossy),
        model: in_use.as_ref().map(|(llm, _)| llm.model().into()),
    })
}

/// Servers are asked only if the list would offer no choice without them.
async fn models(harness: &Harness) -> Result<Vec<Model>, CommandError> {
    let models = harness.models()?;
    let mut all = models.known();
    if all.len() < 2 {
        all = models.available().await.0;
    }
    let current = harness.model().await.ok().map(|(llm, _)| llm.model().clone());
    all.splice(0..0, current.filter(|current| all.iter().all(|model| model.reference() != current.reference())));
    Ok(all)
}

fn command(harness: &Harness, Offered { name, summary, kind, .. }: &Offered) -> Value {
    let (resources, Config { cwd, dirs, .. }) = (&harness.resources, &harness.config);
    let (source, file) = match kind {
        OfferKind::Command => ("extension", None),
        OfferKind::Template => ("prompt", resources.templates().iter().find(|it| it.name == *name).map(|it| &it.path)),
        OfferKind::Skill => {
            let skill = resources.skills.iter().find(|it| name.strip_prefix("skill:") == Some(&it.name));
            ("skill", skill.map(|skill| &skill.path))
        }
    };
    let (path, found, scope) = match file {
        None => (format!("builtin:{name}").into(), "builtin", "temporary"),
        Some(file) if file.starts_with(cwd) && !file.starts_with(&dirs.agent) => {
            (file.to_string_lossy(), "local", "project")
        }
        Some(file) => (file.to_string_lossy(), "local", "user"),
    };
    let mut info = json!({"path": path, "source": found, "scope": scope, "origin": "top-level"});
    add(&mut info, "baseDir", file.and_then(|file| file.parent()).map(Path::to_string_lossy));
    json!({"name": name, "description": summary, "source": source, "sourceInfo": info})
}

async fn stats(harness: &Harness) -> Result<Value, CommandError> {
    let window = harness.model().await.ok().map(|(llm, _)| llm.model().context_window).filter(|window| *window > 0);
    let tokens = harness.conversation.context_tokens();
    let session = harness.conversation.session();
    let (entries, mut usage) = (session.entries()?, Usage::default());
    entries.iter().filter_map(|entry| entry.kind.usage()).for_each(|more| usage += more);
    let messages = Vec::from_iter(entries.iter().filter_map(|entry| entry.kind.message()));
    let count = |is_wanted: fn(&Message) -> bool| messages.iter().filter(|message| is_wanted(message)).count();
    let replies = messages.iter().filter_map(|message| message.as_assistant());
    let Usage { input, output, cache_read, cache_write, cost, unpriced_requests, .. } = usage;
    let mut stats = json!({
        "sessionId": session.id(),
        "userMessages": count(|message| matches!(message, Message::User(_))),
        "assistantMessages": replies.clone().count(),
        "toolCalls": replies.flat_map(|reply| reply.calls()).count(),
        "toolResults": count(|message| matches!(message, Message::ToolResult(_))),
        "totalMessages": messages.len(),
        "tokens": {
            "input": input, "output": output, "cacheRead": cache_read, "cacheWrite": cache_write,
            "total": input + output + cache_read + cache_write,
        },
        "cost": cost.total, "unpricedRequests": unpriced_requests, "contextCache": session.context_cache()?,
    });
    let context =
        |window| json!({"tokens": tokens, "contextWindow": window, "percent": tokens as f64 * 100.0 / window as f64});
    add(&mut stats, "sessionFile", session.path().map(Path::to_string_lossy));
    add(&mut stats, "contextUsage", window.map(context));
    Ok(stats)
}

/// pi leaves out what is not there.
fn add(record: &mut Value, key: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        record[key] = value.into();
    }
}
