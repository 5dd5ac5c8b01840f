//! An exchange that later prompts do not see.
//!
//! A note marks where it starts. The move back comes when it ends or, if qed was killed, before the next prompt.

use std::sync::Arc;

use qed_llm::Message;
use qed_session::{Node, NodeKind, Session, SessionError};
use serde_json::json;

const KIND: &str = "qed.aside";

pub fn begin(session: &mut Session) -> Result<(), SessionError> {
    let mut note = Message::note(KIND, "The next message is a question on the side. Answer it, and change nothing.");
    if let Message::Custom(note) = &mut note {
        (note.display, note.details) = (false, Some(json!({"from": session.leaf()})));
    }
    session.append_message(Arc::new(note)).map(drop)
}

pub fn is_start(node: &Node) -> bool {
    node.kind == NodeKind::Record && node.gist == KIND
}

/// Moves back from an aside that never ended.
pub fn leave_unfinished(session: &mut Session) -> Result<(), SessionError> {
    let from = session.context().iter().find_map(|item| match &*item.message {
        Message::Custom(note) if note.custom_type == KIND => note.details.clone(),
        _ => None,
    });
    from.map_or(Ok(()), |details| session.go_on_from(details["from"].as_str()))
}
