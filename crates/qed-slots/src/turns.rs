//! Makes a conversation's requests wait for a slot.

use std::io;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use qed_agent::{Events, async_trait};
use qed_llm::{Llm, Turn, Turnstile};
use tokio::sync::OnceCell;

use crate::line::Slot;
use crate::{Line, Priority, Request, Size, Source};

/// A lock cannot be waited for in order, or given up on, so the queue is polled: less often by those further back.
const POLL: Duration = Duration::from_millis(10);
const MAX_POLL: Duration = Duration::from_millis(250);
/// A shorter wait is not worth a word.
pub(crate) const NOTICEABLE: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Turns {
    state_dir: PathBuf,
    setting: Option<NonZeroU32>,
    priority: Priority,
    events: Option<Events>,
    size: OnceCell<Size>,
    has_told: AtomicBool,
}

impl Turns {
    /// `setting` is the number of slots for a server that does not state its own.
    pub fn new(state_dir: PathBuf, setting: Option<NonZeroU32>, priority: Priority, events: Option<Events>) -> Self {
        Self { state_dir, setting, priority, events, size: OnceCell::new(), has_told: AtomicBool::new(false) }
    }

    /// None is taken for a proxy, where a request that waited here too would lose its rank.
    pub(crate) async fn slot(&self, llm: &Llm) -> io::Result<Option<Slot>> {
        let (line, request) = (Line::new(&self.state_dir, &llm.server()), Request::now(self.priority));
        // Every server has one slot, so it is asked for their number only when that one is taken.
        if let Some(slot) = line.walk_in(request, self.size.get().map_or(1, |size| size.slots))? {
            return Ok(Some(slot));
        }
        let (place, began) = (line.join(request)?, Instant::now());
        let Size { slots, source } = *self.size.get_or_init(|| Size::of(llm, self.setting)).await;
        if let Source::Proxy(_) = source {
            return Ok(None);
        }
        loop {
            let ahead = match line.look(&place, self.priority, slots)? {
                Ok(slot) => return Ok(Some(slot)),
                Err(ahead) => ahead as u32 / slots,
            };
            if began.elapsed() > NOTICEABLE {
                self.tell(|| format!("waiting for a free slot at {}; see `qed inference queue`", line.server())).await;
            }
            tokio::time::sleep((POLL * (ahead + 1)).min(MAX_POLL)).await;
        }
    }

    async fn tell(&self, message: impl FnOnce() -> String) {
        if let Some(events) = self.events.as_ref().filter(|_| !self.has_told.swap(true, Ordering::Relaxed)) {
            events.warn(message()).await;
        }
    }
}

#[async_trait]
impl Turnstile for Turns {
    async fn enter(&self, llm: &Llm) -> Turn {
        match self.slot(llm).await {
            Ok(slot) => Box::new(slot),
            // The server has a queue of its own, so a request out of turn does less harm than one never sent.
            Err(error) => {
                let place = self.state_dir.join("slots");
                self.tell(|| format!("requests do not wait for a slot: {}: {error}", place.display())).await;
                Box::new(())
            }
        }
    }

    fn priority(&self) -> Option<&'static str> {
        Some(self.priority.name())
    }

    async fn queued(&self, llm: &Llm) {
        self.tell(|| format!("waiting for a free slot at {}; see `qed inference status`", llm.server())).await;
    }
}
