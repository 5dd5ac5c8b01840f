//! Runs the calls of one reply: independent ones together, the rest in the order given.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use qed_llm::{Message, Part, ToolCall, ToolResultMessage, now_ms};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::arguments::{self, Repaired};
use crate::{Admission, Agent, CallContext, Effect, Event, Permit, Relay, Run, Stop, Tool, ToolOutput};

pub(crate) const MAX_PARALLEL_CALLS: usize = 16;

/// Low enough for dense text such as numbers and code.
const BYTES_PER_TOKEN: usize = 3;
const MIN_RESULT_BYTES: usize = 2000;

pub(crate) struct Planned<'a> {
    pub call: ToolCall,
    /// Or why the call cannot run.
    pub tool: Result<&'a dyn Tool, String>,
    pub repairs: Vec<Repaired>,
    pub effect: Option<Effect>,
    pub max_result_bytes: usize,
    /// The id of the call that made it, unless the model did.
    pub caller: Option<&'a str>,
    pub cancel: &'a CancellationToken,
    pub done: CancellationToken,
}

pub(crate) struct Answered {
    pub output: ToolOutput,
    /// How many parts of the result are the tool's own, before those that hooks added.
    pub own_parts: usize,
    pub has_run: bool,
}

impl Planned<'_> {
    fn must_follow(&self, earlier: &Self) -> bool {
        self.effect.as_ref().zip(earlier.effect.as_ref()).is_some_and(|(this, that)| this.conflicts_with(that))
    }
}

impl Agent {
    /// Every call but an open question gets a result, also when the run is cancelled. Results are saved in order.
    pub(crate) async fn answer_calls(&self, run: &Run<'_>, calls: Vec<&ToolCall>) -> Vec<Arc<Message>> {
        // Half the window at most, so that the model sees each result before any compaction takes it.
        let room = run.llm().model().context_window as usize / 2 * BYTES_PER_TOKEN;
        let share = (room / calls.len().max(1)).max(MIN_RESULT_BYTES);
        let tools = self.tools_for(run, &calls).await;
        let plan: Vec<_> = calls.into_iter().map(|call| self.plan(run, call.clone(), &tools, share)).collect();
        let slots = Semaphore::new(MAX_PARALLEL_CALLS);
        let mut answers = FuturesOrdered::new();
        for (index, planned) in plan.iter().enumerate() {
            answers.push_back(self.answer_in_turn(run, planned, &plan[..index], &slots));
        }
        let mut results = Vec::new();
        while let Some(result) = answers.next().await {
            match result.map(|result| run.record(Message::ToolResult(result))).transpose() {
                Ok(result) => results.extend(result),
                Err(unsaved) => run.abort(unsaved),
            }
        }
        results
    }

    pub(crate) fn plan<'a>(
        &self,
        run: &'a Run<'_>,
        mut call: ToolCall,
        tools: &'a [Arc<dyn Tool>],
        max_result_bytes: usize,
    ) -> Planned<'a> {
        let (tool, repairs) = match arguments::conform(&mut call, tools, self.repairs) {
            Ok((tool, repairs)) => (Ok(tool), repairs),
            Err(fault) => (Err(fault), Vec::new()),
        };
        let effect = tool.as_ref().ok().map(|tool| tool.effect(&call.arguments, &run.conversation.cwd));
        Planned {
            call,
            tool,
            repairs,
            effect,
            max_result_bytes,
            caller: None,
            cancel: &run.cancel,
            done: CancellationToken::new(),
        }
    }

    async fn answer_in_turn(
        &self,
        run: &Run<'_>,
        planned: &Planned<'_>,
        earlier: &[Planned<'_>],
        slots: &Semaphore,
    ) -> Option<ToolResultMessage> {
        let _done = planned.done.drop_guard_ref();
        for before in earlier.iter().filter(|before| planned.must_follow(before)) {
            before.done.cancelled().await;
        }
        let _slot = slots.acquire().await;
        let ToolOutput { content, details, is_error, is_open, .. } = self.answer(run, planned).await.output;
        let (tool_call_id, tool_name) = (planned.call.id.clone(), planned.call.name.clone());
        (!is_open).then(|| ToolResultMessage {
            tool_call_id,
            tool_name,
            content,
            details,
            is_error,
            timestamp: now_ms(),
        })
    }

    /// The one path of every call.
    pub(crate) async fn answer(&self, run: &Run<'_>, planned: &Planned<'_>) -> Answered {
        let call = &planned.call;
        let (tool_call_id, tool_name, args) = (call.id.clone(), call.name.clone(), Arc::new(call.arguments.clone()));
        let parent = || planned.caller.map(str::to_owned);
        run.emit(Event::ToolExecutionStart {
            tool_call_id,
            tool_name,
            args: args.clone(),
            parent_tool_call_id: parent(),
        })
        .await;
        let progress = |partial_result| {
            let (tool_call_id, tool_name, args) = (call.id.clone(), call.name.clone(), args.clone());
            run.conversation.events.offer(Event::ToolExecutionUpdate {
                tool_call_id,
                tool_name,
                args,
                partial_result,
                parent_tool_call_id: parent(),
            });
        };
        let mut edited = Cow::Borrowed(call);
        let (mut output, duration_ms) = match self.admit(run, planned, &mut edited).await {
            Ok(admission) => {
                let started = Instant::now();
                let relay = planned.caller.is_none().then(|| Relay::new(self, run, call));
                (
                    execute(run, admission, planned, relay.as_ref(), &progress).await,
                    Some(started.elapsed().as_millis() as u64),
                )
            }
            Err(refusal) => (ToolOutput::error(refusal), None),
        };
        let own_parts = output.content.len();
        output.explain(&planned.repairs, &call.arguments);
        for hook in &self.hooks {
            hook.after_call(run, &edited, &mut output).await;
        }

        let (tool_call_id, tool_name, is_error) = (call.id.clone(), call.name.clone(), output.is_error);
        if output.is_open {
            run.stop(Stop::needs_person(Part::join(&output.content)));
        }
        let result =
            ToolOutput { content: output.content.clone(), details: output.details.clone(), structured: None, ..output };
        run.emit(Event::ToolExecutionEnd {
            tool_call_id,
            tool_name,
            result,
            is_error,
            duration_ms,
            parent_tool_call_id: parent(),
        })
        .await;
        Answered { output, own_parts, has_run: duration_ms.is_some() }
    }

    async fn admit<'a>(
        &self,
        run: &Run<'_>,
        planned: &'a Planned<'_>,
        call: &'a mut Cow<'_, ToolCall>,
    ) -> Result<Admission<'a>, String> {
        let is_wanted = || if planned.cancel.is_cancelled() { Err(Stop::cancelled()) } else { Ok(()) };
        let proceed = || run.proceed().and(is_wanted()).map_err(|stop| format!("Not run: {stop}."));
        proceed()?;
        if run.conversation.inbox.interrupts() {
            return Err("Not run: the user sent a new message first.".into());
        }
        let tool = planned.tool.clone()?;
        for hook in &self.hooks {
            hook.edit_call(run, call).await?;
        }
        // Asked afresh, because an earlier call may have changed where a path leads.
        let effect = tool.effect(&call.arguments, &run.conversation.cwd);
        let mut admission = Admission { call, tool, effect, permit: Permit::Confined };
        for hook in &self.hooks {
            hook.before_call(run, &mut admission).await?;
        }
        proceed()?;
        Ok(admission)
    }
}

async fn execute(
    run: &Run<'_>,
    Admission { call, tool, permit, .. }: Admission<'_>,
    planned: &Planned<'_>,
    relay: Option<&Relay<'_>>,
    progress: &(dyn Fn(ToolOutput) + Send + Sync),
) -> ToolOutput {
    let llm = run.llm();
    let model = llm.model();
    let mut variables = vec![
        ("PI_PROVIDER", model.provider.clone()),
        ("PI_MODEL", model.id.clone()),
        ("PI_REASONING_LEVEL", run.thinking().to_string()),
    ];
    {
        let session = run.conversation.session();
        variables.push(("PI_SESSION_ID", session.id().to_owned()));
        variables.extend(session.path().map(|path| ("PI_SESSION_FILE", path.display().to_string())));
    }
    let context = CallContext {
        id: &call.id,
        conversation: run.conversation,
        cwd: &run.conversation.cwd,
        cancel: planned.cancel,
        variables: &variables,
        model_sees_images: model.images,
        max_result_bytes: planned.max_result_bytes,
        permit,
        relay,
        person: &run.conversation.person,
        progress,
        warn: &|message| run.conversation.events.offer(Event::Warning { message }),
    };
    tool.run(call.arguments.clone(), &context).await
}
