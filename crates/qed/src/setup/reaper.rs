//! Whatever a run started ends with it, and what a crashed one left ends before the next.

use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use qed_agent::{Hook, Outcome, Run, Stop, async_trait};
use qed_exec::{Cleanup, Registry};

/// Each run of this process holds a weak reference.
static RUNS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

pub struct Reaper {
    registry: Mutex<Option<Registry>>,
    run: Mutex<Option<Weak<()>>>,
}

impl Reaper {
    pub fn new(registry: Registry) -> Self {
        Self { registry: Mutex::new(Some(registry)), run: Mutex::default() }
    }
}

#[async_trait]
impl Hook for Reaper {
    async fn before_run(&self, run: &Run<'_>) -> Result<(), Stop> {
        *self.run.lock() = Some(Arc::downgrade(&RUNS));
        let Some(registry) = self.registry.lock().take() else { return Ok(()) };
        match registry.recover() {
            Ok(cleanup) => tell(run, &cleanup).await,
            Err(error) => run.conversation.events.warn(format!("cannot clean up after an earlier qed: {error}")).await,
        }
        registry.install();
        Ok(())
    }

    /// What is left running cannot be told apart by session, so the last run to end stops it all.
    async fn after_run(&self, run: &Run<'_>, _: &mut Outcome) {
        *self.run.lock() = None;
        if Arc::weak_count(&RUNS) == 0 {
            tell(run, &qed_exec::stop_background()).await;
        }
    }
}

async fn tell(run: &Run<'_>, cleanup: &Cleanup) {
    if let Some(summary) = crate::jobs::summary(cleanup) {
        run.conversation.events.warn(summary).await;
    }
}
