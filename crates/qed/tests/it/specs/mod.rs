//! `qed spec`, `/spec` and `spec.required`.

mod drafts;
mod memory;
mod required;

use std::collections::VecDeque;
use std::sync::Arc;

use qed_testkit::{Reply, Request, Value, World, json};

use crate::missions::obey;

pub const STAGED: &str = "git diff --cached --name-only";

pub fn draft() -> Value {
    json!({
        "goal": "«echo hello > greeting.txt»",
        "approach": "Write the file.",
        "scope": ["greeting.txt"],
        "constraints": ["The README stays."],
        "criteria": [
            {"id": "greets", "text": "It greets", "check": "grep -q hello greeting.txt"},
            {"id": "kept", "text": "The README is there", "check": "test -f README.md"},
        ],
        "debt": ["Is it friendly?"],
    })
}

pub fn says(answer: Value) -> Reply {
    Reply::text(answer.to_string())
}

pub fn writes(path: &str) -> Reply {
    Reply::tool("write", json!({"path": path, "content": "unsigned\n"}))
}

fn is_played_by(request: &Request, role: &str) -> bool {
    request.system().contains(&format!("Your role is {role}"))
}

/// Plays every agent of a spec. `own` are the replies of the conversation and the drafter, which then gives [`draft`].
pub fn company(own: impl IntoIterator<Item = Reply>) -> impl FnMut(&Request) -> Reply + Send + 'static {
    let mut own = VecDeque::from_iter(own);
    move |request| {
        let grade = |id| json!({"id": id, "pass": true, "evidence": "greeting.txt:1"});
        match request.texts(qed_testkit::Role::User).iter().any(|text| text.lines().any(|line| line.starts_with('«')))
        {
            _ if is_played_by(request, "grader") => says(json!({"grades": [grade("greets"), grade("kept")]})),
            _ if is_played_by(request, "reviewer") => says(json!({"summary": "It adds a greeting."})),
            true if !is_played_by(request, "drafter") => obey(request),
            _ => own.pop_front().unwrap_or_else(|| says(draft())),
        }
    }
}

pub fn staffed(own: impl IntoIterator<Item = Reply>) -> World {
    let world = crate::world();
    world.server.script_with(company(own));
    world
}

pub fn drafters(world: &World) -> Vec<Arc<Request>> {
    world.server.requests().into_iter().filter(|request| is_played_by(request, "drafter")).collect()
}

pub fn status(world: &World) -> Value {
    world.run(&["spec", "status", "--json"]).ok().json()
}

pub fn state(world: &World) -> Value {
    status(world)["specs"][0]["state"].take()
}

/// Drafts with nobody there, and signs.
fn signed(world: &World, words: &[&str]) -> String {
    let id = world.run(&[&["spec", "--json"], words].concat()).exits(3).json()["id"].as_str().unwrap().to_owned();
    world.run(&["mission", "sign", &id, "--yes"]).ok();
    id
}
