//! The `input` event, whose handlers see a prompt as it was typed, before its template or skill is expanded.

use qed_llm::Part;
use serde_json::json;

use crate::extensions::{Extensions, read};

/// As many as can wait for their turn.
const MAX_EXPANSIONS: usize = 256;

impl Extensions {
    pub(crate) fn note_expansion(&self, line: &str, expansion: &str) {
        let expansions = &mut self.state.lock().expansions;
        expansions.truncate(MAX_EXPANSIONS);
        expansions.push_front((line.to_owned(), expansion.to_owned()));
    }

    /// What the handlers make of a message: nothing, if one has handled it.
    pub(crate) async fn screen(&self, content: Vec<Part>, behavior: Option<&str>) -> Result<Vec<Part>, String> {
        let mut typed = content.clone();
        let line = typed.iter_mut().find_map(|part| self.take_back(part));
        let changed = self.emit("input", || json!({"content": typed, "streamingBehavior": behavior})).await?;
        let Some(mut changed) = read::<Option<Vec<Part>>>(changed)? else { return Ok(content) };
        if let Some(part) = changed.first_mut()
            && let Some(text) = part.as_text()
        {
            // Piped input and attachments come before the line.
            let at = line.and_then(|line| text.rfind(line.split_whitespace().next()?)).unwrap_or(0);
            let expanded = self.state.lock().resources.expand(&text[at..]).map_err(|error| error.to_string())?;
            *part = Part::text([&text[..at], expanded.as_deref().unwrap_or(&text[at..])].concat());
        }
        Ok(changed)
    }

    /// Puts back the line whose expansion `part` ends in, and returns it.
    fn take_back(&self, part: &mut Part) -> Option<String> {
        let (text, expansions) = (part.as_text()?, &mut self.state.lock().expansions);
        let at = expansions.iter().position(|(_, expansion)| !expansion.is_empty() && text.ends_with(expansion))?;
        let (line, expansion) = expansions.remove(at)?;
        *part = Part::text([text.strip_suffix(&expansion)?, &line].concat());
        Some(line)
    }
}
