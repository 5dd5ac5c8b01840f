//! Makes room in the context by swapping old results for references, or by putting a summary in place of its older
//! part.

mod checkpoint;
mod cut;
mod governor;
mod summary;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use qed_agent::{CompactionReason, CompactionResult, Event, Hook, Run, Status, Stop, async_trait};
use qed_config::{CompactionSettings, RetrySettings, Settings};
use qed_llm::{Failure, Message, SystemMessage, estimate_tokens};
use qed_session::{Compaction, ContextItem, EntryKind, Store};

use self::checkpoint::Checkpoint;
use self::cut::Budget;
pub use self::summary::Summarizer;
use crate::{Cut, Overseer};

pub struct Compactor {
    settings: CompactionSettings,
    governs: bool,
    retry: RetrySettings,
    store: Store,
    /// A compaction near the limit has failed in this run. Only an overflow tries another.
    gave_up: AtomicBool,
    pub overseer: OnceLock<Arc<dyn Overseer>>,
}

impl Compactor {
    pub fn new(settings: &Settings, store: Store) -> Self {
        let (governs, retry) = (settings.governor.enabled, settings.retry.clone());
        Self {
            settings: settings.compaction.clone(),
            governs,
            retry,
            store,
            gave_up: AtomicBool::new(false),
            overseer: OnceLock::new(),
        }
    }

    /// After the provider refused a request as too long, and perhaps named the size of its `window`.
    pub async fn recover(&self, run: &Run<'_>, overflow: &Failure, window: Option<u64>) -> Result<(), Stop> {
        if !self.settings.enabled {
            return Err(Stop::error(format!("{overflow} (compaction is off; run /compact or start a new session)")));
        }
        let llm = run.llm();
        if let Some(window) = window.filter(|window| *window < llm.model().context_window) {
            let mut model = llm.model().clone();
            model.context_window = window;
            run.set_llm(llm.with_model(model));
        }
        match self.compact(run, CompactionReason::Overflow, "").await {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(Stop::error(format!("the prompt alone does not fit the context: {overflow}"))),
            Err(stop) if stop.status == Status::Error => Err(Stop::error(format!("{overflow}; {stop}"))),
            Err(stop) => Err(stop),
        }
    }

    /// `None` if nothing is old enough to summarise. On failure the history stays as it was.
    pub async fn compact(
        &self,
        run: &Run<'_>,
        reason: CompactionReason,
        focus: &str,
    ) -> Result<Option<CompactionResult>, Stop> {
        let context = run.conversation.session().context().to_vec();
        let Some(cut) = cut::choose(&context, &self.budget(run)) else { return Ok(None) };

        run.emit(Event::CompactionStart { reason }).await;
        let result = self.replace(run, &context, cut, reason, focus).await.map_err(|stop| match stop.status {
            Status::Error => Stop::error(format!("compaction failed, and the history is unchanged: {stop}")),
            _ => stop,
        });
        let aborted = result.is_err() && run.cancel.is_cancelled();
        run.emit(Event::CompactionEnd {
            reason,
            result: result.as_ref().ok().cloned(),
            aborted,
            will_retry: result.is_ok() && reason == CompactionReason::Overflow,
            error_message: result.as_ref().err().filter(|_| !aborted).map(Stop::to_string),
        })
        .await;
        result.map(Some)
    }

    async fn replace(
        &self,
        run: &Run<'_>,
        context: &[ContextItem],
        cut: usize,
        reason: CompactionReason,
        focus: &str,
    ) -> Result<CompactionResult, Stop> {
        let tokens_before = run.conversation.context_tokens();
        let (old, first_kept_entry_id) = (&context[..cut], context.get(cut).map(|item| item.entry_id.as_str()));
        let given = match self.overseer.get() {
            Some(overseer) => overseer.compact(run, Cut { old, first_kept_entry_id, reason, focus }).await?,
            None => None,
        };
        let made = match given {
            Some(given) => given,
            None => Compaction {
                first_kept_entry_id: first_kept_entry_id.map(str::to_owned),
                ..self.summarize(run, old, focus).await?
            },
        };
        let system_message = Some(SystemMessage::replay(context.iter().map(|item| &*item.message)));
        let entry = EntryKind::Compaction(Compaction { tokens_before, system_message, ..made.clone() });
        let own_id = run.conversation.session().append(entry)?;
        Ok(CompactionResult {
            summary: made.summary,
            first_kept_entry_id: made.first_kept_entry_id.unwrap_or(own_id),
            tokens_before,
            estimated_tokens_after: run.conversation.context_tokens(),
            usage: made.usage.unwrap_or_default(),
            details: made.details.unwrap_or_default(),
        })
    }

    async fn summarize(&self, run: &Run<'_>, old: &[ContextItem], focus: &str) -> Result<Compaction, Stop> {
        let unswapped = |item| governor::unswapped(&run.conversation.session(), item);
        let old: Vec<_> = old.iter().map(unswapped).collect();
        let old: Vec<&Message> = old.iter().map(Arc::as_ref).collect();
        let previous = run.conversation.session().last_compaction().cloned();

        let earlier = previous.as_ref().map_or("", |previous| checkpoint::written_part(&previous.summary));
        let (written, usage) = Summarizer::new(run, &self.retry).summarize(earlier, &old, focus).await?;
        let checkpoint = Checkpoint::extend(previous.and_then(|previous| previous.details), &old, &self.store)
            .map_err(|error| Stop::error(format!("cannot store the summarised results: {error}")))?;
        let summary = checkpoint.append_to(written, self.budget(run).limit / 8);
        let details = Some(serde_json::to_value(checkpoint).map_err(Stop::error)?);
        Ok(Compaction { summary, usage: Some(usage), details, ..Compaction::default() })
    }

    fn budget(&self, run: &Run<'_>) -> Budget {
        let llm = run.llm();
        let wanted = self.settings.for_model(&llm.model().reference());
        Budget::within(llm.model().context_window, wanted.reserve_tokens, wanted.keep_recent_tokens)
    }
}

#[async_trait]
impl Hook for Compactor {
    async fn before_run(&self, _: &Run<'_>) -> Result<(), Stop> {
        self.gave_up.store(false, Ordering::Relaxed);
        Ok(())
    }

    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        let budget = self.budget(run);
        if !self.settings.enabled || run.conversation.context_tokens() <= budget.limit {
            return Ok(());
        }
        if self.governs && governor::swap(run.conversation, &budget, &self.store)? {
            return Ok(());
        }
        let due =
            !self.gave_up.load(Ordering::Relaxed) && fixed_tokens(run.conversation.session().context()) < budget.limit;
        // The request may still fit, and the event has told the user.
        if due && self.compact(run, CompactionReason::Threshold, "").await.is_err() {
            self.gave_up.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// What a compaction cannot remove. Once that passes the limit, compacting again on every turn would gain nothing.
fn fixed_tokens(context: &[ContextItem]) -> u64 {
    context.iter().filter(|item| cut::is_fixed(&item.message)).map(|item| estimate_tokens(&item.message)).sum()
}
