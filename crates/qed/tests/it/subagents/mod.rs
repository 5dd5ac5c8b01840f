//! `spawn` and `subagent`.

mod background;
mod batches;
mod writers;

use std::collections::VecDeque;
use std::sync::Arc;

use qed_testkit::{Gate, Reply, Request, Role, Signal, Value, World, eventually, json};

use crate::missions::{create, on_branch};
use crate::world;

/// The prompt `go`, or a child's task, which ends its first message.
fn who(request: &Request) -> String {
    let first = request.texts(Role::User).remove(0);
    let is_checks = |line: &&str| line.contains("checks>");
    first.lines().take_while(|line| !is_checks(line)).filter(|line| !line.is_empty()).last().unwrap_or("go").to_owned()
}

/// Gives each agent its own replies, and after them `Done: TASK`.
pub fn cast<const N: usize>(world: &World, parts: [(&'static str, Vec<Reply>); N]) {
    let mut parts = parts.map(|(name, replies)| (name, VecDeque::from(replies)));
    world.server.script_with(move |request| {
        let who = who(request);
        let part = parts.iter_mut().find(|(name, _)| who.starts_with(name));
        part.and_then(|(_, replies)| replies.pop_front()).unwrap_or_else(|| Reply::text(format!("Done: {who}")))
    });
}

pub fn requests_of(world: &World, name: &str) -> Vec<Arc<Request>> {
    world.server.requests().into_iter().filter(|request| who(request).starts_with(name)).collect()
}

pub fn results_of(world: &World, name: &str) -> Vec<String> {
    requests_of(world, name).last().unwrap().results()
}

/// Its task is its label.
pub fn child(label: &str, more: Value) -> Value {
    let mut child = json!({"label": label, "task": label});
    child.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    child
}

pub fn spawn(children: impl IntoIterator<Item = Value>) -> Reply {
    Reply::tool("spawn", json!({"children": Vec::from_iter(children)}))
}

fn plain(label: &str) -> Value {
    child(label, json!({}))
}

fn scout(label: &str) -> Value {
    child(label, json!({"role": "scout"}))
}

fn in_background(children: impl IntoIterator<Item = Value>) -> Reply {
    Reply::tool("spawn", json!({"children": Vec::from_iter(children), "background": true}))
}

fn control(action: &str, label: &str, message: Option<&str>) -> Reply {
    Reply::tool("subagent", json!({"action": action, "labels": [label], "message": message}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::tool("write", json!({"path": path, "content": content}))
}

fn held(reply: Reply, gate: &Gate) -> Reply {
    reply.hold_after(0, gate)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} in:\n{text}");
}

fn worktrees(world: &World) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(world.path("~/.qed/subagent-work")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).filter(|path| !path.to_string_lossy().ends_with("@qed")).collect()
}
