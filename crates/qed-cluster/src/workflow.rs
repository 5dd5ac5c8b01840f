//! A running mission. It keeps one activity open for each job, and feeds what comes of them to the state machine.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::{Duration, SystemTime};

use qed_mission::{Event, Fence, Phase};
use temporalio_common::{ActivityDefinition, Priority, RetryPolicy};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, CancellableFuture, ContinueAsNewOptions, SyncWorkflowContext,
    TimerOptions, WaitConditionOptions, WorkflowCancellationToken, WorkflowContext, WorkflowContextView,
    WorkflowResult,
};

use crate::books::Books;
use crate::wire::{Charter, Claim, Grant, News, Outcome, Ticket};

/// Temporal requires a limit. A job's real ones are its lease and its budget.
const FOR_EVER: Duration = Duration::from_secs(365 * 86_400);
/// A timer that is due so little later than wanted will do.
const SLACK_MS: u64 = 1000;

#[workflow]
pub struct MissionWorkflow {
    books: Books,
}

#[workflow_methods]
impl MissionWorkflow {
    #[init]
    pub fn new(_: &WorkflowContextView, charter: Charter) -> Self {
        Self { books: Books::new(charter) }
    }

    #[run(name = "qed-mission")]
    pub async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<Phase> {
        drive(ctx).await
    }

    /// A worker that has the job's activity asks for the job, and for a slice of the budget.
    #[update]
    pub fn claim(&mut self, ctx: &mut SyncWorkflowContext<Self>, claim: Claim) -> Option<Grant> {
        self.books.claim(millis(ctx.workflow_time()), claim)
    }

    /// What a person has done at home, with its number.
    #[signal]
    pub fn tell(&mut self, ctx: &mut SyncWorkflowContext<Self>, told: (u64, Event)) {
        self.books.hear(millis(ctx.workflow_time()), told.0, told.1);
    }

    #[query]
    pub fn news(&self, _ctx: &WorkflowContextView, from: usize) -> News {
        self.books.news(from)
    }
}

/// Named after the kind of its job.
struct JobActivity(&'static str);

impl ActivityDefinition for JobActivity {
    type Input = Ticket;
    type Output = Outcome;

    fn name(&self) -> &str {
        self.0
    }
}

struct Flight<F> {
    fence: Fence,
    activity: Pin<Box<F>>,
    is_recalled: bool,
}

enum Wake {
    Landed(usize, Option<Outcome>),
    Rang(usize),
    Cancelled,
    Changed,
}

async fn drive(ctx: &WorkflowContext<MissionWorkflow>) -> WorkflowResult<Phase> {
    // A cancelled workflow is a cancelled mission, which still waits to hear what its jobs have spent.
    let (apart, mut cancelled) = (WorkflowCancellationToken::new, Some(Box::pin(ctx.cancelled())));
    let (mut flights, mut timers) = (Vec::<Flight<_>>::new(), Vec::new());
    loop {
        let now = millis(ctx.workflow_time());
        ctx.state_mut(|it| it.books.count(ctx.history_length()));
        if let Some(phase) = ctx.state(|it| it.books.is_at_rest().then_some(it.books.charter.mission.phase)) {
            return Ok(phase);
        }
        if let Some(charter) = ctx.state(|it| it.books.is_ready_to_renew().then(|| it.books.charter.clone())) {
            let mut options = ContinueAsNewOptions::default();
            options.memo = Some(charter.memo());
            ctx.continue_as_new(charter, options)?;
        }

        let (offers, priority) = ctx.state(|MissionWorkflow { books }| {
            let new = books.offers().filter(|job| flights.iter().all(|flight| flight.fence != job.fence));
            (Vec::from_iter(new.map(|job| (job.work.kind(), books.ticket(job)))), books.charter.mission.plan.priority)
        });
        for (kind, (ticket, queue)) in offers {
            let (fence, options) = (ticket.fence, options(&ticket, queue, priority));
            let activity = Box::pin(ctx.execute_activity(JobActivity(kind), ticket, options));
            flights.push(Flight { fence, activity, is_recalled: false });
        }
        for flight in flights.iter_mut().filter(|flight| !ctx.state(|it| it.books.is_wanted(flight.fence))) {
            if !std::mem::replace(&mut flight.is_recalled, true) {
                flight.activity.cancel();
            }
        }
        if let Some(wait) = ctx.state(|it| it.books.next_tick()) {
            let due = now + wait.as_millis() as u64;
            if timers.iter().all(|(at, _)| *at > due + SLACK_MS) {
                timers
                    .push((due, Box::pin(ctx.timer(TimerOptions::builder(wait).cancellation_token(apart()).build()))));
            }
        }

        let seen = ctx.state(|it| it.books.version);
        let options = WaitConditionOptions::builder().cancellation_token(apart()).build();
        let mut changed = pin!(ctx.wait_condition_with_options(move |it| it.books.version != seen, options));
        // In a fixed order, and with no waker of our own, as a replay requires.
        let wake = poll_fn(|task| {
            for (at, flight) in flights.iter_mut().enumerate() {
                if let Poll::Ready(outcome) = flight.activity.as_mut().poll(task) {
                    return Poll::Ready(Wake::Landed(at, outcome.ok()));
                }
            }
            if let Some(at) = timers.iter_mut().position(|(_, timer)| timer.as_mut().poll(task).is_ready()) {
                return Poll::Ready(Wake::Rang(at));
            }
            if cancelled.take_if(|cancelled| cancelled.as_mut().poll(task).is_ready()).is_some() {
                return Poll::Ready(Wake::Cancelled);
            }
            changed.as_mut().poll(task).map(|_| Wake::Changed)
        })
        .await;
        let now = millis(ctx.workflow_time());
        ctx.state_mut(|MissionWorkflow { books }| match wake {
            Wake::Landed(at, outcome) => books.settle(now, flights.remove(at).fence, outcome),
            Wake::Rang(at) => {
                drop(timers.remove(at));
                books.step(now, Event::Tick);
            }
            Wake::Cancelled => books.step(now, Event::Cancel),
            Wake::Changed => {}
        });
    }
}

fn options(ticket: &Ticket, queue: String, priority: i32) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(FOR_EVER)
        .task_queue(queue)
        .summary(ticket.place.clone())
        .heartbeat_timeout(ticket.lease)
        // Whether to try again is for the state machine to say.
        .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(WorkflowCancellationToken::new())
        // Temporal has five levels, of which 1 comes first.
        .priority(Priority::builder().priority_key((3 - priority.clamp(-2, 2)) as u32).build())
        .do_not_eagerly_execute(true)
        .build()
}

fn millis(time: Option<SystemTime>) -> u64 {
    time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default().as_millis() as u64
}
