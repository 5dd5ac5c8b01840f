//! What a person types on the terminal while the agent works, or between prompts.

use std::time::Duration;

use qed_term::Line;
use tokio::time::timeout;

const ESCAPE: char = '\x1b';
/// A long paste arrives in pieces, closer together than this.
const PASTE_GAP: Duration = Duration::from_millis(15);

#[derive(Debug, PartialEq)]
pub enum Typed {
    /// The draft changed.
    Nothing,
    /// Enter.
    Steer(String),
    /// Alt+Enter.
    FollowUp(String),
    /// Escape or Ctrl+C.
    Cancel,
    /// Ctrl+D on an empty draft.
    End,
}

pub struct Keyboard {
    pub line: Line,
    /// Keys that are read and not yet applied.
    burst: Vec<u8>,
    pub draft: String,
}

impl Keyboard {
    pub fn open() -> Option<Self> {
        Some(Self { line: Line::open()?, burst: Vec::new(), draft: String::new() })
    }

    /// `None` once the terminal is gone.
    pub async fn typed(&mut self) -> Option<Typed> {
        if self.burst.is_empty() {
            self.line.fill_captured(&mut self.burst).await?;
        }
        while self.burst.len() > 1 && matches!(timeout(PASTE_GAP, self.line.fill(&mut self.burst)).await, Ok(Some(())))
        {
        }
        Some(edit(&mut self.draft, &String::from_utf8_lossy(&std::mem::take(&mut self.burst))))
    }

    /// With the terminal's own line editing, a whole line, or several that were pasted.
    pub async fn read(&self) -> Option<String> {
        let mut bytes = Vec::new();
        self.line.fill(&mut bytes).await?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Only a line break that ends the burst sends the draft: those inside it were pasted.
fn edit(draft: &mut String, keys: &str) -> Typed {
    if keys == "\x1b" || keys.contains('\x03') {
        return Typed::Cancel;
    }
    if keys == "\x04" && draft.is_empty() {
        return Typed::End;
    }
    let (keys, send) = match (keys.strip_suffix("\x1b\n"), keys.strip_suffix('\n')) {
        (Some(keys), _) => (keys, Some(Typed::FollowUp as fn(String) -> Typed)),
        (_, Some(keys)) => (keys, Some(Typed::Steer as _)),
        _ => (keys, None),
    };
    let mut keys = keys.chars();
    while let Some(key) = keys.next() {
        match key {
            '\x7f' | '\x08' => drop(draft.pop()),
            '\x15' => draft.clear(),
            ESCAPE if matches!(keys.next(), Some('[' | 'O')) => drop(keys.find(|key| ('@'..='~').contains(key))),
            '\n' | '\t' => draft.push(key),
            _ if key.is_control() => {}
            _ => draft.push(key),
        }
    }
    match send.filter(|_| !draft.trim().is_empty()) {
        Some(send) => send(std::mem::take(draft).trim().to_owned()),
        None => Typed::Nothing,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_the_draft_and_only_a_final_enter_sends_it() {
        let mut draft = String::new();
        assert_eq!(edit(&mut draft, "wrong\x15use é\x7f\x1b[1;5Ax"), Typed::Nothing);
        assert_eq!(edit(&mut draft, "\npasted\n"), Typed::Steer("use x\npasted".into()));
        assert_eq!(edit(&mut draft, "\n"), Typed::Nothing);
        assert_eq!(edit(&mut draft, "later\x1b\n"), Typed::FollowUp("later".into()));
        assert_eq!(edit(&mut draft, "\x1b"), Typed::Cancel);
    }
}
