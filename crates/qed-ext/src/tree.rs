//! A move in the session's tree, with the summary and the label that extensions want for it.

use qed_agent::{Arguments, CancellationToken, CommandError, Report};
use qed_harness::Harness;
use qed_llm::Usage;
use qed_session::EntryKind;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::extensions::Extensions;

const SUMMARIZE: &str = "--summarize";

/// What the handlers of `session_before_tree` return.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wishes {
    summary: Option<Summary>,
    custom_instructions: Option<String>,
    label: Option<String>,
}

#[derive(Deserialize)]
struct Summary {
    summary: String,
    details: Option<Value>,
    usage: Option<Usage>,
}

impl Extensions {
    pub(crate) async fn climb(
        &self,
        harness: &Harness,
        mut arguments: Arguments,
        Wishes { summary, custom_instructions, label }: Wishes,
        cancel: &CancellationToken,
    ) -> Result<Report, CommandError> {
        let given = summary.filter(|_| arguments.has(SUMMARIZE));
        let is_own = given.is_some();
        if is_own {
            arguments.flags.retain(|flag| flag != SUMMARIZE);
            arguments.words.truncate(1);
        } else if let Some(focus) = custom_instructions.filter(|_| arguments.has(SUMMARIZE)) {
            arguments.words.splice(1.., [focus]);
        }
        let from_id = harness.conversation.session().leaf().map(str::to_owned);
        let report = harness.plain_command("tree", &arguments, cancel).await?;
        let fields = {
            let mut session = harness.conversation.session();
            if let Some(Summary { summary, details, usage }) = given {
                session.append(EntryKind::BranchSummary { from_id: from_id.clone(), summary, usage, details })?;
            }
            let is_summary =
                |kind: &EntryKind| matches!(kind, EntryKind::BranchSummary { from_id: it, .. } if *it == from_id);
            let entry = session.branch()?.last().filter(|entry| is_summary(&entry.kind)).map(|entry| json!(entry));
            let target = entry.as_ref().unwrap_or(&report.data)["id"].as_str().unwrap_or_default().to_owned();
            if label.is_some() {
                session.append(EntryKind::Label { target_id: target, label })?;
            }
            json!({"newLeafId": session.leaf(), "oldLeafId": from_id, "summaryEntry": entry, "fromExtension": is_own})
        };
        self.announce("session_tree", || fields).await;
        Ok(report)
    }
}
