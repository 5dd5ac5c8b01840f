//! Asks again for a result that is blank or ill-formed, without doing the work again.

use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{Admission, Cause, Hook, Run, Stop, async_trait};
use qed_llm::{AssistantMessage, Message};

use crate::{Role, answer};

const MAX_RETRIES: u32 = 2;

type Check = Arc<dyn Fn(&str) -> Result<(), String> + Send + Sync>;

pub struct ResultCheck {
    check: Check,
    on_retry: Arc<dyn Fn() -> Result<(), Stop> + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    answer: String,
    /// Since the last good result. Tools are refused unless it is zero.
    retries: u32,
    has_called: bool,
}

/// A copy has a count of its own.
impl Clone for ResultCheck {
    fn clone(&self) -> Self {
        Self { check: self.check.clone(), on_retry: self.on_retry.clone(), state: Mutex::default() }
    }
}

/// Takes any answer that is not blank.
impl Default for ResultCheck {
    fn default() -> Self {
        Self::new(|_| Ok(()))
    }
}

impl ResultCheck {
    /// `check` sees no blank answer. The model is shown its error.
    pub fn new(check: impl Fn(&str) -> Result<(), String> + Send + Sync + 'static) -> Self {
        Self { check: Arc::new(check), on_retry: Arc::new(|| Ok(())), state: Mutex::default() }
    }

    /// Is called before the model is asked again. An error ends the run.
    pub fn on_retry(self, allow: impl Fn() -> Result<(), Stop> + Send + Sync + 'static) -> Self {
        Self { on_retry: Arc::new(allow), ..self }
    }

    /// Checks the role's schema first.
    pub fn for_role(self, role: &Role) -> Self {
        let (role, check) = (role.clone(), self.check);
        Self { check: Arc::new(move |answer| role.check_result(answer).and_then(|_| check(answer))), ..self }
    }

    fn ask_again(&self, run: &Run<'_>, state: &mut State, fault: &str) -> Result<(), Stop> {
        let fault = fault.trim_end_matches('.');
        if state.retries == MAX_RETRIES {
            let reason = format!("the model gave no usable result in {} tries: {fault}", MAX_RETRIES + 1);
            return Err(Stop::error(reason).because(Cause::NoResult));
        }
        (self.on_retry)()?;
        state.retries += 1;
        let request =
            format!("Your answer cannot be used: {fault}. Call no tools, and reply with the whole result alone.");
        run.say(Message::note("qed.result", request))
    }
}

#[async_trait]
impl Hook for ResultCheck {
    async fn before_run(&self, _: &Run<'_>) -> Result<(), Stop> {
        *self.state.lock() = State::default();
        Ok(())
    }

    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        let state = &mut *self.state.lock();
        match std::mem::take(&mut state.has_called) && state.retries > 0 {
            true => self.ask_again(run, state, "it is a tool call"),
            false => Ok(()),
        }
    }

    async fn after_reply(&self, _: &Run<'_>, reply: &AssistantMessage) {
        let mut state = self.state.lock();
        (state.answer, state.has_called) = (reply.text(), reply.is_complete() && reply.calls().next().is_some());
    }

    async fn before_call(&self, _: &Run<'_>, _: &mut Admission<'_>) -> Result<(), String> {
        if self.state.lock().retries == 0 { Ok(()) } else { Err("Not run: only your result is wanted now.".into()) }
    }

    async fn before_finish(&self, run: &Run<'_>) -> Result<(), Stop> {
        let state = &mut *self.state.lock();
        match answer::filled(&state.answer).and_then(|_| (self.check)(&state.answer)) {
            Ok(()) => state.retries = 0,
            Err(fault) => self.ask_again(run, state, &fault)?,
        }
        Ok(())
    }
}
