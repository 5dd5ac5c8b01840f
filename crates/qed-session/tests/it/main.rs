//! The library on real files. What shows through the `qed` binary is tested there.

#![cfg(test)]

mod finding;
mod fuzz;
mod projection;
mod storage;

use std::path::Path;
use std::sync::Arc;

use qed_llm::{Message, Part};
use qed_session::Session;

fn say(session: &mut Session, text: &str) -> String {
    session.append_message(Arc::new(Message::user(vec![Part::text(text)]))).unwrap()
}

/// What the user says in the context.
fn prompts(session: &Session) -> Vec<String> {
    let prompt = |message: &Message| match message {
        Message::User(prompt) => Some(Part::join(&prompt.content)),
        _ => None,
    };
    session.context().iter().filter_map(|item| prompt(&item.message)).collect()
}

fn start(dir: &Path) -> Session {
    Session::create(Some(dir), Path::new("/project"), None).unwrap()
}
