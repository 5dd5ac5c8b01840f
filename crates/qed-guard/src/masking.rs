//! Keeps known secrets out of results, and masks out of files.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use async_trait::async_trait;
use qed_agent::{Admission, Effect, Hook, Run, ToolOutput};
use qed_llm::{Part, ToolCall};
use qed_secrets::{Secrets, mask_of};
use serde_json::Value;

pub struct Masking(pub Secrets);

#[async_trait]
impl Hook for Masking {
    async fn before_call(&self, _run: &Run<'_>, admission: &mut Admission<'_>) -> Result<(), String> {
        let Admission { call, effect, .. } = &*admission;
        match effect {
            Effect::Read(path) | Effect::Write(path) => self.0.notice(path),
            Effect::Run(execution) => execution.analysis.reads.iter().for_each(|path| self.0.notice(path)),
            Effect::Nothing | Effect::Outside(_) | Effect::Unknown => {}
        }
        let mut names = BTreeSet::new();
        if effect.may_write() {
            call.arguments.values().for_each(|argument| self.collect_masks(argument, &mut names));
        }
        match (names.first(), effect) {
            (None, _) => Ok(()),
            (Some(_), Effect::Write(path)) => self.check_file(path, &names, call.arguments.contains_key("content")),
            (Some(name), Effect::Outside(_)) => Err(refusal(name, "Leave it out, or ask the user to pass it on.")),
            (Some(name), _) => Err(refusal(
                name,
                "Have the command take the value from its variable or file, as in \"$NAME\" or `. ./.env`, and change \
                 such a file with a pattern that does not spell the value out.",
            )),
        }
    }

    async fn after_call(&self, _run: &Run<'_>, _call: &ToolCall, output: &mut ToolOutput) {
        for part in &mut output.content {
            if let Part::Text { text } = part
                && let Cow::Owned(masked) = self.0.mask(text)
            {
                *text = masked;
            }
        }
        for value in output.details.iter_mut().chain(&mut output.structured) {
            self.0.mask_json(value);
        }
    }
}

impl Masking {
    fn collect_masks<'a>(&self, value: &'a Value, names: &mut BTreeSet<&'a str>) {
        match value {
            Value::String(text) => names.extend(self.0.masks_in(text)),
            Value::Array(items) => items.iter().for_each(|item| self.collect_masks(item, names)),
            Value::Object(fields) => fields.values().for_each(|field| self.collect_masks(field, names)),
            _ => {}
        }
    }

    /// A file that itself spells out a mask may go on doing so, unless the real value is there too and would be lost.
    fn check_file(&self, path: &Path, names: &BTreeSet<&str>, replaces_all: bool) -> Result<(), String> {
        let text = path.is_file().then(|| qed_files::read_text(path).ok()).flatten().unwrap_or_default();
        let shown = self.0.mask(&text);
        for name in names {
            let mask = mask_of(name);
            let spelled_out = text.matches(&mask).count();
            let holds_value = shown.matches(&mask).count() > spelled_out;
            if holds_value && (replaces_all || spelled_out == 0) {
                let advice = "The file holds the real value. To change its other lines, use edit with oldText and \
                              newText that leave the masked part out, or append with `>>`.";
                return Err(refusal(name, advice));
            }
            if spelled_out == 0 {
                let advice = "Have the code read the value from its variable, copy it with a command such as `grep \
                              NAME .env >> FILE`, or write a placeholder of your own.";
                return Err(refusal(name, advice));
            }
        }
        Ok(())
    }
}

fn refusal(name: &str, advice: &str) -> String {
    format!("Not run: {} is a mask that you see in place of a secret, not its value. {advice}", mask_of(name))
}
