//! What a conversation and all its descendants draw on together.

use std::sync::Arc;

use qed_agent::{Run, Stop};
use qed_llm::Usage;
use tokio::sync::watch;

const MAX_CHILDREN: usize = 500;

pub struct Allowance {
    max_turns: Option<u32>,
    dollars_left: Box<dyn Fn() -> Option<f64> + Send + Sync>,
    drawn: watch::Sender<Drawn>,
}

/// During one prompt.
#[derive(Default)]
struct Drawn {
    /// Those that the first conversation has counted, and the one that it will need to answer.
    root_turns: u32,
    uncounted_turns: u32,
    children: usize,
    /// The most that each request in flight can cost.
    holds: Vec<f64>,
}

/// Room for one request under the limit on cost.
pub(crate) struct Hold(Arc<Allowance>, f64);

impl Allowance {
    /// `dollars_left` is what the limit on cost leaves, if there is one, with nothing taken off for requests in flight.
    pub fn new(max_turns: Option<u32>, dollars_left: impl Fn() -> Option<f64> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { max_turns, dollars_left: Box::new(dollars_left), drawn: watch::Sender::default() })
    }

    pub(crate) fn renew(&self) {
        self.drawn.send_replace(Drawn::default());
    }

    pub(crate) fn take_children(&self, count: usize) -> Result<(), String> {
        let fits = self.take(|drawn| (drawn.children + count <= MAX_CHILDREN).then(|| drawn.children += count));
        fits.ok_or_else(|| format!("one prompt can start {MAX_CHILDREN} subagents at most"))
    }

    pub(crate) fn take_turn(&self) -> Result<(), Stop> {
        let most = self.max_turns.unwrap_or(u32::MAX);
        self.take(|drawn| (drawn.root_turns + drawn.uncounted_turns < most).then(|| drawn.uncounted_turns += 1))
            .ok_or_else(|| self.spent())
    }

    /// Counts the descendants' turns to the first conversation's run, and keeps `more` of the rest for it.
    pub(crate) fn settle(&self, run: &Run<'_>, more: u32) -> Result<(), Stop> {
        self.drawn.send_modify(|drawn| {
            run.count_turns(std::mem::take(&mut drawn.uncounted_turns));
            drawn.root_turns = run.turns() + more;
        });
        if self.max_turns.is_some_and(|most| run.turns() >= most) { Err(self.spent()) } else { Ok(()) }
    }

    /// The meter refuses a request if those in flight could use up what is left, so near the limit they take turns.
    pub(crate) async fn hold(self: &Arc<Self>, run: &Run<'_>) -> Result<Option<Hold>, Stop> {
        if (self.dollars_left)().is_none() {
            return Ok(None);
        }
        let llm = run.llm();
        let (model, input) = (llm.model(), run.conversation.context_tokens() * 2);
        let output = model.max_tokens.unwrap_or(model.context_window);
        // Twice the list price covers writing to the cache, and a dearer tier.
        let worst = 2.0 * model.cost(&Usage { input, output, ..Usage::default() }).total;
        let fits = |drawn: &Drawn| {
            drawn.holds.is_empty()
                || (self.dollars_left)().is_none_or(|left| drawn.holds.iter().sum::<f64>() + worst <= left)
        };
        let mut changes = self.drawn.subscribe();
        while self.take(|drawn| fits(drawn).then(|| drawn.holds.push(worst))).is_none() {
            run.cancel.run_until_cancelled(changes.changed()).await;
            run.proceed()?;
        }
        Ok(Some(Hold(self.clone(), worst)))
    }

    fn take(&self, take: impl FnOnce(&mut Drawn) -> Option<()>) -> Option<()> {
        self.drawn.send_if_modified(|drawn| take(drawn).is_some()).then_some(())
    }

    fn spent(&self) -> Stop {
        Stop::limit(format!(
            "stopped at the limit of {} turns, with those of subagents",
            self.max_turns.unwrap_or_default()
        ))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.take(|drawn| {
            drawn.holds.iter().position(|held| *held == self.1).map(|at| _ = drawn.holds.swap_remove(at))
        });
    }
}
