//! What undo keeps in a session, and the prompts that it reads from there.

use std::collections::HashMap;

use qed_git::Snapshot;
use qed_llm::{Message, Part};
use qed_session::{Entry, EntryKind, Session, SessionError};
use serde::{Deserialize, Serialize};
use serde_json::json;

const CUSTOM_TYPE: &str = "qed.undo";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub snapshot: Snapshot,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// `prompt` is the id of the message that started a run. A run with one message and no writes leaves no record.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Record {
    /// The user's messages since the prompt were steering or follow-ups.
    Continued {
        prompt: String,
    },
    Before {
        prompt: String,
        workspace: String,
        state: State,
    },
    /// Files may change, and no snapshot could be taken.
    Unsaved {
        prompt: String,
    },
    After {
        prompt: String,
        state: State,
    },
    /// Follows the entry that the conversation went back to.
    Undone(Undone),
    /// Only makes the move last, since a session's leaf is its last line.
    Redone,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Undone {
    /// Where the conversation was. After several undos that is the previous one's record, so they form a stack.
    pub leaf: String,
    pub text: String,
    /// What the undo itself did to the files.
    pub files: Option<Move>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Move {
    pub workspace: String,
    pub from: Snapshot,
    pub to: Snapshot,
}

impl Record {
    pub fn save(&self, session: &mut Session) -> Result<(), SessionError> {
        session.append(EntryKind::Custom { custom_type: CUSTOM_TYPE.into(), data: json!(self) }).map(drop)
    }

    fn of(entry: &Entry) -> Option<Self> {
        match &entry.kind {
            EntryKind::Custom { custom_type, data } if custom_type == CUSTOM_TYPE => Self::deserialize(data).ok(),
            _ => None,
        }
    }
}

/// A run, with its steering and follow-ups.
#[derive(Debug)]
pub struct Prompt {
    pub text: String,
    /// The entry that it follows.
    pub parent: Option<String>,
    pub files: Files,
    pub id: String,
}

#[derive(Debug)]
pub enum Files {
    /// Also those of a prompt that another program ran.
    Untouched,
    Unsaved,
    Saved {
        workspace: String,
        before: State,
        after: Option<State>,
    },
}

/// The prompts of the active branch, oldest first.
pub fn prompts(session: &Session) -> Result<Vec<Prompt>, SessionError> {
    let mut prompts: Vec<Prompt> = Vec::new();
    let mut parent = None;
    for entry in session.branch()? {
        if let Some(text) = user_text(&entry) {
            prompts.push(Prompt { text, parent, files: Files::Untouched, id: entry.id.clone() });
        }
        let mut resume = |id: String| {
            prompts.truncate(prompts.iter().rposition(|prompt| prompt.id == id)? + 1);
            Some(prompts.len() - 1)
        };
        match Record::of(&entry) {
            Some(Record::Continued { prompt }) => drop(resume(prompt)),
            Some(Record::Unsaved { prompt }) if let Some(at) = resume(prompt.clone()) => {
                prompts[at].files = Files::Unsaved
            }
            Some(Record::Before { prompt, workspace, state }) if let Some(at) = resume(prompt.clone()) => {
                prompts[at].files = Files::Saved { workspace, before: state, after: None };
            }
            Some(Record::After { prompt, state }) if let Some(at) = resume(prompt.clone()) => {
                prompts[at].end(Some(state))
            }
            _ => {}
        }
        parent = Some(entry.id);
    }
    if prompts.iter().any(Prompt::lacks_end) {
        // Going back to a prompt's last reply leaves the record that followed it on another branch.
        let mut ends: HashMap<_, _> = (session.entries()?.iter().filter_map(Record::of))
            .filter_map(
                |record| if let Record::After { prompt, state } = record { Some((prompt, state)) } else { None },
            )
            .collect();
        prompts.iter_mut().filter(|prompt| prompt.lacks_end()).for_each(|prompt| prompt.end(ends.remove(&prompt.id)));
    }
    Ok(prompts)
}

/// The latest undo, unless a prompt has come since.
pub fn undone(session: &Session) -> Result<Option<Undone>, SessionError> {
    let branch = session.branch()?;
    let mut records = branch.iter().rev().take_while(|entry| user_text(entry).is_none()).filter_map(Record::of);
    Ok(records.find_map(|record| if let Record::Undone(undone) = record { Some(undone) } else { None }))
}

impl Prompt {
    fn lacks_end(&self) -> bool {
        matches!(self.files, Files::Saved { after: None, .. })
    }

    fn end(&mut self, state: Option<State>) {
        if let Files::Saved { after, .. } = &mut self.files {
            *after = state;
        }
    }
}

/// Enough of a user's message to know it by.
fn user_text(entry: &Entry) -> Option<String> {
    const LENGTH: usize = 60;
    let Message::User(user) = entry.kind.message()? else { return None };
    Some(qed_session::headline(&Part::join(&user.content), LENGTH))
}
