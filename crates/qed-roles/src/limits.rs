//! Holds a run to its role's turns, tool calls and time.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use qed_agent::{Admission, Hook, Run, Stop, async_trait};
use qed_llm::Message;

use crate::{Limits, Role};

/// The share of its time after which the model is told to finish.
const LATE: f64 = 0.8;

pub struct WithinLimits {
    role: String,
    limits: Limits,
    spent: Mutex<Spent>,
}

struct Spent {
    since: Instant,
    /// Before the run.
    waited: Duration,
    calls: u32,
    is_warned: bool,
}

impl Spent {
    fn nothing(waited: Duration) -> Self {
        Self { since: Instant::now(), waited, calls: 0, is_warned: false }
    }
}

impl WithinLimits {
    pub fn new(role: &Role) -> Self {
        Self { role: role.name.clone(), limits: role.limits, spent: Mutex::new(Spent::nothing(Duration::ZERO)) }
    }

    fn reached(&self, limit: u32, unit: &str) -> Stop {
        Stop::limit(format!(
            "stopped at the {} role's limit of {limit} {unit}; see the setting `roleLimits`",
            self.role
        ))
    }
}

/// For a local model's slot or for a person, which takes none of the role's time.
fn waited(run: &Run<'_>) -> Duration {
    run.llm().waited() + run.conversation.person.waited()
}

#[async_trait]
impl Hook for WithinLimits {
    async fn before_run(&self, run: &Run<'_>) -> Result<(), Stop> {
        *self.spent.lock() = Spent::nothing(waited(run));
        Ok(())
    }

    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        let Limits { turns, tool_calls, seconds } = self.limits;
        let mut spent = self.spent.lock();
        let worked = spent.since.elapsed().saturating_sub(waited(run).saturating_sub(spent.waited)).as_secs_f64();
        if run.turns() >= turns {
            return Err(self.reached(turns, "turns"));
        }
        if worked >= seconds.into() {
            return Err(self.reached(seconds, "seconds"));
        }
        let is_last = run.turns() + 1 == turns || spent.calls >= tool_calls || worked >= LATE * f64::from(seconds);
        if is_last && !std::mem::replace(&mut spent.is_warned, true) {
            let warning =
                "You are at your role's limit. Call no more tools: give your result now, and say what is left.";
            run.say(Message::note("qed.role", warning))?;
        }
        Ok(())
    }

    async fn before_call(&self, run: &Run<'_>, _: &mut Admission<'_>) -> Result<(), String> {
        let mut spent = self.spent.lock();
        spent.calls += 1;
        if spent.calls <= self.limits.tool_calls {
            return Ok(());
        }
        if spent.is_warned {
            run.stop(self.reached(self.limits.tool_calls, "tool calls"));
        }
        Err(format!("Not run: your {} tool calls are used up.", self.limits.tool_calls))
    }
}
