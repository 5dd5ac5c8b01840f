//! What `store()` keeps for later scripts. Each script's changes are an entry in the session, in pi's format.

use qed_llm::JsonObject;
use qed_session::{EntryKind, Session, SessionError};
use serde::{Deserialize, Serialize};
use serde_json::json;

const ENTRY: &str = "codemode-store";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Changes {
    set: JsonObject,
    delete: Vec<String>,
}

pub(crate) fn recall(session: &mut Session) -> Result<JsonObject, SessionError> {
    let mut values = JsonObject::new();
    // Spares most sessions a reading of their whole branch.
    if session.latest_custom(ENTRY).is_none() {
        return Ok(values);
    }
    for entry in session.branch()? {
        if let EntryKind::Custom { custom_type, data } = entry.kind
            && custom_type == ENTRY
            && let Ok(Changes { set, delete }) = serde_json::from_value(data)
        {
            values.retain(|key, _| !delete.contains(key));
            values.extend(set);
        }
    }
    Ok(values)
}

impl Changes {
    pub fn save(&self, session: &mut Session) -> Result<(), SessionError> {
        if self.set.is_empty() && self.delete.is_empty() {
            return Ok(());
        }
        session.append(EntryKind::Custom { custom_type: ENTRY.into(), data: json!(self) }).map(drop)
    }
}
