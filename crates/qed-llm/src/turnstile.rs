//! Lets requests to a server that takes few at once wait for their turn.

use std::any::Any;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Llm, http};

/// Kept until the reply ends or is dropped.
pub type Turn = Box<dyn Any + Send + Sync>;

#[async_trait::async_trait]
pub trait Turnstile: Debug + Send + Sync {
    /// Before a request is sent, and outside the idle timeout. It may be dropped at any point.
    async fn enter(&self, llm: &Llm) -> Turn;

    /// The word for how urgent its requests are, for a server that [queues them itself](crate::relay).
    fn priority(&self) -> Option<&'static str> {
        None
    }

    /// Such a server has said that a request waits.
    async fn queued(&self, _: &Llm) {}
}

#[derive(Debug, Default)]
pub(crate) struct Waits {
    ended: Duration,
    /// How many requests wait now, and since when any has.
    open: Option<(usize, Instant)>,
}

pub(crate) struct Wait<'a>(&'a Mutex<Waits>);

impl Llm {
    /// How long requests of this and its clones have waited for a turn, up to now. Overlapping waits count once.
    pub fn waited(&self) -> Duration {
        let waits = self.waits.lock();
        waits.ended + waits.open.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }

    /// With a turnstile of its own in place of any that it has, and a count of its own of the waits.
    pub fn behind(&self, turnstile: impl FnOnce() -> std::sync::Arc<dyn Turnstile>) -> Self {
        let mut llm = self.clone();
        if llm.options.turnstile.is_some() {
            std::sync::Arc::make_mut(&mut llm.options).turnstile = Some(turnstile());
            llm.waits = Default::default();
        }
        llm
    }

    /// Its host and port, with one name for all of loopback.
    pub fn server(&self) -> String {
        let Ok(url) = http::parse_url(&self.model().base_url) else { return "unknown".to_owned() };
        let host = if http::is_loopback(&url) { "localhost" } else { url.host_str().unwrap_or_default() };
        format!("{host}:{}", url.port_or_known_default().unwrap_or_default())
    }

    pub(crate) async fn turn(&self) -> Option<Turn> {
        let turnstile = self.options.turnstile.as_ref()?;
        let _wait = self.wait();
        Some(turnstile.enter(self).await)
    }

    /// Counted until it is dropped.
    pub(crate) fn wait(&self) -> Wait<'_> {
        self.waits.lock().open.get_or_insert((0, Instant::now())).0 += 1;
        Wait(&self.waits)
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let mut waits = self.0.lock();
        match waits.open.take() {
            Some((1, since)) => waits.ended += since.elapsed(),
            open => waits.open = open.map(|(count, since)| (count - 1, since)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Api, Credentials, Http, Model, Options, Request, StopReason, Thinking};

    #[derive(Debug)]
    struct Shut;

    #[async_trait::async_trait]
    impl Turnstile for Shut {
        async fn enter(&self, _: &Llm) -> Turn {
            std::future::pending().await
        }
    }

    #[tokio::test]
    async fn a_wait_is_counted_while_it_lasts_and_is_no_silence_of_the_server() {
        let (url, moment) = ("http://127.0.0.1:1/v1", Duration::from_millis(5));
        let options =
            Options { turnstile: Some(Arc::new(Shut)), idle_timeout: Some(Duration::ZERO), ..Options::default() };
        let llm = Llm::new(
            Model::new("test", "m", Api::OpenaiCompletions, url),
            Credentials::default(),
            Http::new(None),
            options,
        );
        let request =
            Request { messages: &[], thinking: Thinking::Off, session_id: "s", max_tokens: None, cache: true };
        let mut reply = llm.with_purpose("clone").reply(request);
        tokio::select! {
            biased;
            _ = reply.next() => panic!("it has no turn"),
            () = async { tokio::time::sleep(moment).await } => {}
        }
        let waited = llm.waited();
        assert_eq!((reply.abort().stop_reason, llm.waited()), (StopReason::Aborted, waited));
        assert!(waited >= moment);
        assert_eq!(llm.server(), "localhost:1");
    }
}
