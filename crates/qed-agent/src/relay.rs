//! How a running tool calls other tools: by the same path as the model, past every hook.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use qed_llm::{JsonObject, Part, ToolCall};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::calls::{Answered, MAX_PARALLEL_CALLS, Planned};
use crate::{Agent, Effect, Namespace, Run, Stop, Tool, ToolOutput, Toolbox};

/// The result goes to a program, which has more room than a model.
const MAX_RESULT_BYTES: usize = 1 << 20;

pub struct Relay<'a> {
    agent: &'a Agent,
    run: &'a Run<'a>,
    caller: &'a ToolCall,
    made: AtomicUsize,
    /// Each call's effect, and what fires when it is done.
    under_way: Mutex<Vec<(Effect, CancellationToken)>>,
    slots: Semaphore,
}

pub struct Relayed {
    pub output: ToolOutput,
    /// What qed added to the result for the model to read, such as word of a repair.
    pub remarks: Vec<Part>,
    /// False if it was refused.
    pub has_run: bool,
}

impl<'a> Relay<'a> {
    pub(crate) fn new(agent: &'a Agent, run: &'a Run<'a>, caller: &'a ToolCall) -> Self {
        let (made, under_way) = Default::default();
        Self { agent, run, caller, made, under_way, slots: Semaphore::new(MAX_PARALLEL_CALLS) }
    }

    /// What can be called, once the pending namespaces that are needed have arrived. The caller is left out, and so is
    /// a tool whose call could stay open after the caller's has ended.
    pub async fn toolbox(&self, is_needed: impl Fn(&Namespace) -> bool) -> Toolbox {
        let mut toolbox = self.agent.toolbox_with(is_needed).await;
        toolbox.offers.retain(|offer| offer.tool.name() != self.caller.name && !offer.tool.reopens());
        toolbox
    }

    /// Calls a tool of [`Self::toolbox`]. The call has events, under the id `CALLER/N`, but no place in the session.
    /// To end it early, fire `cancel` and let it return: the hooks have to see its end.
    pub async fn call(&self, tool: Arc<dyn Tool>, arguments: JsonObject, cancel: &CancellationToken) -> Relayed {
        let id = format!("{}/{}", self.caller.id, self.made.fetch_add(1, Ordering::Relaxed) + 1);
        let call = ToolCall { id, name: tool.name().to_owned(), arguments, ..ToolCall::default() };
        let tools = [tool];
        let planned = self.agent.plan(self.run, call, &tools, MAX_RESULT_BYTES);
        let planned = Planned { cancel, caller: Some(&self.caller.id), ..planned };
        let _done = planned.done.drop_guard_ref();
        for earlier in self.line_up(&planned) {
            earlier.cancelled().await;
        }
        let _slot = self.slots.acquire().await;
        let Answered { mut output, own_parts, has_run } = self.agent.answer(self.run, &planned).await;
        Relayed { remarks: output.content.split_off(own_parts.min(output.content.len())), output, has_run }
    }

    /// Fails once the run is to end, after which no call runs.
    pub fn proceed(&self) -> Result<(), Stop> {
        self.run.proceed()
    }

    /// The calls to wait for. A program that starts two outside calls at once means them to overlap.
    fn line_up(&self, planned: &Planned<'_>) -> Vec<CancellationToken> {
        let Some(effect) = &planned.effect else { return Vec::new() };
        let must_follow = |earlier: &Effect| {
            !matches!((effect, earlier), (Effect::Outside(_), Effect::Outside(_))) && effect.conflicts_with(earlier)
        };
        let mut under_way = self.under_way.lock();
        under_way.retain(|(_, done)| !done.is_cancelled());
        let earlier = under_way.iter().filter(|(it, _)| must_follow(it)).map(|(_, done)| done.clone()).collect();
        under_way.push((effect.clone(), planned.done.clone()));
        earlier
    }
}
