//! Whether and when a failed request is sent again.

use std::time::{Duration, SystemTime};

use jiff::{Timestamp, tz::TimeZone};
use qed_agent::{Approval, Cause, Decision, Retry, Run, Stop};
use qed_config::RetrySettings;
use qed_llm::{Failure, FailureKind};
use tokio::time::{Instant, sleep};

/// Allows for a clock that runs ahead of the provider's.
const AFTER_RESET: Duration = Duration::from_secs(1);
/// Timers stand still while the machine sleeps, so a long wait looks at the time of day this often.
const GLANCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default)]
pub struct Retries {
    pub made: u32,
}

impl Retries {
    /// The retry to make after `failure`, if any.
    pub async fn next(&mut self, settings: &RetrySettings, run: &Run<'_>, failure: &Failure) -> Option<Retry> {
        match self.plan(settings, failure) {
            None => self.offer(run, failure).await,
            planned => planned,
        }
    }

    /// Waits as long as the provider asks, or else twice as long each time, and never past the cap.
    fn plan(&mut self, settings: &RetrySettings, failure: &Failure) -> Option<Retry> {
        let FailureKind::Transient { wait } = failure.kind else { return None };
        if !settings.enabled || self.made >= settings.max_retries {
            return None;
        }
        let backoff = settings.base_delay_ms.saturating_mul(2u64.saturating_pow(self.made));
        let asked = wait.map(|wait| u64::try_from(wait.as_millis()).unwrap_or(u64::MAX));
        self.made += 1;
        Some(Retry {
            attempt: self.made,
            max_attempts: settings.max_retries,
            delay_ms: asked.unwrap_or(backoff).min(settings.max_agent_delay_ms),
            error_message: failure.message.clone(),
        })
    }

    /// Offers a person to wait until a spent quota is renewed. The wait has no cap, so nobody else can agree to it.
    async fn offer(&mut self, run: &Run<'_>, failure: &Failure) -> Option<Retry> {
        let FailureKind::Quota { resets_at: Some(reset) } = failure.kind else { return None };
        let error_message = stop(failure).reason;
        let subject = "Wait for the quota to reset, and then carry on?".into();
        let question = Approval { subject, reasons: vec![error_message.clone()], ..Approval::default() };
        let answer = run.cancel.run_until_cancelled(run.conversation.person.approve(question)).await?;
        answer.filter(|decision| !matches!(decision, Decision::No { .. }))?;
        let wait = Duration::try_from(Timestamp::now().duration_until(reset)).unwrap_or_default() + AFTER_RESET;
        self.made += 1;
        let delay_ms = u64::try_from(wait.as_millis()).unwrap_or(u64::MAX);
        Some(Retry { attempt: self.made, max_attempts: self.made, delay_ms, error_message })
    }
}

/// How a run ends when nothing more is tried.
pub fn stop(failure: &Failure) -> Stop {
    match failure.kind {
        FailureKind::Quota { resets_at: Some(reset) } => {
            let time = reset.to_zoned_datetime(TimeZone::system());
            Stop::limit(format!("{failure} (the quota resets at {})", time.strftime("%F %R %Z"))).because(Cause::Quota)
        }
        FailureKind::Quota { resets_at: None } => Stop::limit(failure).because(Cause::Quota),
        _ => failure.clone().into(),
    }
}

pub async fn pause(run: &Run<'_>, retry: &Retry) -> Result<(), Stop> {
    let (delay, started, started_at) = (Duration::from_millis(retry.delay_ms), Instant::now(), SystemTime::now());
    let passed = || started.elapsed().max(started_at.elapsed().unwrap_or_default());
    while passed() < delay && !run.cancel.is_cancelled() {
        run.cancel.run_until_cancelled(sleep(delay.saturating_sub(passed()).min(GLANCE))).await;
    }
    run.proceed()
}
