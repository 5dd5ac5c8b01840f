//! How a session shows which messages it has had: each comes after a mark with its id and a digest of its words.
//!
//! The journal hears of a delivery only afterwards, so after a crash the session decides.

use qed_llm::{Message, Part};
use qed_session::{EntryKind, Session, SessionError};
use serde_json::json;

/// Marks the next message. A command, which has no `words`, counts as delivered from now on.
pub fn mark(session: &mut Session, agent: &str, message: i64, words: Option<&[Part]>) -> Result<(), SessionError> {
    session.append(EntryKind::Custom {
        custom_type: entry_type(agent),
        data: json!({"message": message, "digest": words.map(digest)}),
    })?;
    if words.is_none() { session.materialize().and_then(|()| session.sync()) } else { Ok(()) }
}

/// The id up to which this agent's messages are in the session.
pub(super) fn delivered(session: &mut Session, agent: &str) -> Result<i64, SessionError> {
    let entry_type = entry_type(agent);
    let Some(mark) = session.latest_custom(&entry_type) else { return Ok(0) };
    let id = mark["message"].as_i64().unwrap_or_default();
    let Some(wanted) = mark["digest"].as_str() else { return Ok(id) };
    for entry in session.reader()?.backwards()? {
        match entry?.kind {
            EntryKind::Custom { custom_type, .. } if custom_type == entry_type => break,
            kind if matches!(kind.message(), Some(Message::User(user)) if digest(&user.content) == wanted) => {
                return Ok(id);
            }
            _ => {}
        }
    }
    Ok(id - 1)
}

fn entry_type(agent: &str) -> String {
    format!("qed.fleet.{agent}")
}

fn digest(words: &[Part]) -> String {
    qed_files::short_sha256(Part::join(words), 16)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn a_mark_counts_only_once_its_own_words_follow() {
        let mut session = Session::create(None, "/".as_ref(), None).unwrap();
        let say = |session: &mut Session, text| session.append_message(Arc::new(Message::user(vec![Part::text(text)])));
        say(&mut session, "again").unwrap();
        mark(&mut session, "a", 7, Some(&[Part::text("again")])).unwrap();
        assert_eq!(delivered(&mut session, "a").unwrap(), 6);
        say(&mut session, "something else").unwrap();
        assert_eq!(delivered(&mut session, "a").unwrap(), 6);
        say(&mut session, "again").unwrap();
        assert_eq!((delivered(&mut session, "a").unwrap(), delivered(&mut session, "b").unwrap()), (7, 0));
    }
}
