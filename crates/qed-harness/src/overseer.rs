//! A say in what hooks do not reach: whole prompts and commands, summaries, and which models there are.

use qed_agent::{
    Arguments, CancellationToken, CommandError, CompactionReason, Outcome, Report, Run, Stop, async_trait,
};
use qed_llm::{JsonObject, Part};
use qed_session::{Compaction, ContextItem};

use crate::Harness;

/// What a compaction is about to summarise.
pub struct Cut<'a> {
    pub old: &'a [ContextItem],
    pub first_kept_entry_id: Option<&'a str>,
    pub reason: CompactionReason,
    pub focus: &'a str,
}

/// Stands between a front end and the harness. To let something through, it calls the harness's `plain_` method.
#[async_trait]
pub trait Overseer: Send + Sync {
    /// Returns once [`Self::providers`] has its answer.
    async fn arrive(&self);

    /// By name, as `models.json` would have them.
    fn providers(&self) -> JsonObject;

    /// Hears that a prompt on its way holds `expansion` where the person typed `line`.
    fn expanded(&self, line: &str, expansion: &str);

    async fn prompt(
        &self,
        harness: &Harness,
        content: Vec<Part>,
        cancel: &CancellationToken,
    ) -> Result<Outcome, CommandError>;

    async fn command(
        &self,
        harness: &Harness,
        name: &str,
        arguments: &Arguments,
        cancel: &CancellationToken,
    ) -> Result<Report, CommandError>;

    async fn shell(
        &self,
        harness: &Harness,
        command: &str,
        unseen: bool,
        cancel: &CancellationToken,
    ) -> Result<Outcome, CommandError>;

    /// A compaction in place of qed's own.
    async fn compact(&self, run: &Run<'_>, cut: Cut<'_>) -> Result<Option<Compaction>, Stop>;
}
