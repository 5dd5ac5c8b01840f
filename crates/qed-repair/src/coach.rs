//! The hook that chooses a run's protocol, counts its repairs and tells the model its standing rules.

use std::mem;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use qed_agent::{Hook, Outcome, Repair, Run, Stop, ToolOutput, async_trait};
use qed_llm::{AssistantMessage, Llm, StopReason, ToolCall};

use crate::health::{Protocol, Records, Verdict};

const TAG: &str = "tool_rules";
/// Replies in a row with a call that cannot be read, after which the protocol is in doubt.
const PROBE_AFTER: u32 = 3;

pub struct Options {
    /// Outranks both the probe and the server.
    pub protocol: Option<Protocol>,
    pub tells_rules: bool,
    pub learns: bool,
}

pub struct Coach {
    options: Options,
    pub(crate) records: Records,
    /// Since the record was last updated.
    repairs: Mutex<Vec<Repair>>,
    unreadable: AtomicU32,
}

impl Coach {
    pub fn new(state_dir: &Path, options: Options) -> Self {
        Self { options, records: Records::new(state_dir), repairs: Mutex::default(), unreadable: AtomicU32::new(0) }
    }

    /// The rules that now stand, if anything was learned.
    async fn learn(&self, run: &Run<'_>) -> Option<Vec<Repair>> {
        let repairs = Some(mem::take(&mut *self.repairs.lock())).filter(|repairs| !repairs.is_empty())?;
        let updated = self.records.update(run.llm().model().reference(), |health| {
            repairs.into_iter().for_each(|repair| health.count(repair));
            health.rules()
        });
        match updated.await {
            Ok(rules) => return Some(rules),
            Err(error) => run.conversation.events.warn(format!("cannot record tool repairs: {error}")).await,
        }
        None
    }
}

#[async_trait]
impl Hook for Coach {
    async fn before_prompt(&self, run: &Run<'_>) -> Result<(), Stop> {
        let llm = run.llm();
        let health = match self.records.load() {
            Ok(mut models) => models.remove(&llm.model().reference()).unwrap_or_default(),
            Err(error) => {
                run.conversation.events.warn(format!("{error}; delete it to learn afresh")).await;
                Default::default()
            }
        };
        if let Some(protocol) = self.options.protocol.or(health.probe.and_then(Verdict::protocol)) {
            run.set_llm(speaking(&llm, protocol));
        }
        tell(run, &if self.options.tells_rules { health.rules() } else { Vec::new() })
    }

    async fn after_switch(&self, run: &Run<'_>) -> Result<(), Stop> {
        self.before_prompt(run).await
    }

    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        self.learn(run).await.map_or(Ok(()), |rules| tell(run, &rules))
    }

    async fn after_reply(&self, run: &Run<'_>, reply: &AssistantMessage) {
        // A reply without calls, or one that was cut off, says nothing of the protocol.
        if reply.stop_reason != StopReason::ToolUse || self.options.protocol.is_some() {
            return;
        }
        if reply.calls().all(|call| call.malformed.is_none()) {
            self.unreadable.store(0, Ordering::Relaxed);
        } else if self.unreadable.fetch_add(1, Ordering::Relaxed) + 1 == PROBE_AFTER {
            let model = run.llm().model().reference();
            let trouble = format!("{PROBE_AFTER} replies in a row had a tool call that could not be read");
            run.conversation.events.warn(format!("{trouble}; `/toolprobe {model}` may find a better protocol")).await;
        }
    }

    async fn after_call(&self, _: &Run<'_>, _: &ToolCall, output: &mut ToolOutput) {
        if self.options.learns {
            self.repairs.lock().extend(output.repairs());
        }
    }

    async fn after_run(&self, run: &Run<'_>, _: &mut Outcome) {
        self.learn(run).await;
    }
}

pub(crate) fn speaking(llm: &Llm, protocol: Protocol) -> Llm {
    let mut model = llm.model().clone();
    model.text_tools = protocol == Protocol::Text;
    llm.with_model(model)
}

/// The words are qed's own, so nothing that a model or a file said can become a rule.
fn tell(run: &Run<'_>, rules: &[Repair]) -> Result<(), Stop> {
    let lines: String = rules.iter().map(|repair| format!("\n- {}", repair.rule())).collect();
    Ok(run.conversation.tell([(TAG, (!rules.is_empty()).then(|| format!("When you call a tool:{lines}")))])?)
}
