//! Tells after each reply what became of the provider's cache.

use parking_lot::Mutex;
use qed_agent::{Event, Hook, Run, Stop, async_trait};
use qed_llm::{AssistantMessage, Exchange};

pub struct CacheWatch {
    /// Whether a miss is worth a warning.
    warns: bool,
    last: Mutex<Last>,
}

#[derive(Default)]
struct Last {
    session_id: String,
    exchange: Option<Exchange>,
}

impl CacheWatch {
    pub fn new(warns: bool) -> Self {
        Self { warns, last: Mutex::default() }
    }
}

#[async_trait]
impl Hook for CacheWatch {
    async fn before_run(&self, run: &Run<'_>) -> Result<(), Stop> {
        let (session, mut last) = (run.conversation.session(), self.last.lock());
        if last.session_id != session.id() {
            *last = Last { session_id: session.id().to_owned(), exchange: session.exchange(0)? };
        }
        Ok(())
    }

    async fn after_reply(&self, run: &Run<'_>, reply: &AssistantMessage) {
        if !reply.is_complete() {
            return;
        }
        let cache = {
            let (messages, previous) = (run.conversation.session().messages(), &mut self.last.lock().exchange);
            let exchange = Exchange::new(messages, previous.as_ref());
            let cache = exchange.compared_to(previous.as_ref());
            *previous = Some(exchange);
            cache
        };
        let Some(cache) = cache else { return };
        if let Some(miss) = cache.miss.as_ref().filter(|_| self.warns) {
            run.conversation.events.warn(format!("cache miss: {miss}")).await;
        }
        run.emit(Event::ContextCache(Box::new(cache))).await;
    }
}
