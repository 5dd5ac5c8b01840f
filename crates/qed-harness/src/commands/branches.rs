//! Commands that change what the next request will hold.

use qed_agent::{CommandError, CompactionReason, Hook, Report};
use qed_llm::Part;
use serde_json::json;

use super::{Answer, Call};
use crate::aside;

pub async fn compact(Call { harness, arguments, cancel }: Call<'_>) -> Answer {
    let _running = harness.running.lock().await;
    let run = harness.start_run(cancel).await?;
    let result = harness.compactor.compact(&run, CompactionReason::Manual, &arguments.text()).await?;
    let result = result.ok_or_else(|| CommandError::failed("there is nothing to compact"))?;
    let text = format!("Compacted from {} to about {} tokens", result.tokens_before, result.estimated_tokens_after);
    Ok(Report::text(text, json!(result)))
}

pub async fn btw(Call { harness, arguments, cancel }: Call<'_>) -> Answer {
    if arguments.words.is_empty() {
        return Err(CommandError::Arguments);
    }
    let mut run = harness.start_run(cancel).await?;
    run.is_aside = true;
    // A compaction on the side branch would be lost with it.
    harness.compactor.before_request(&run).await?;
    let leaf = harness.conversation.session().leaf().map(str::to_owned);
    aside::begin(&mut harness.conversation.session())?;
    let outcome = harness.carry_out(run, vec![Part::text(arguments.text())]).await;
    harness.conversation.session().go_on_from(leaf.as_deref())?;
    Ok(outcome.into())
}
