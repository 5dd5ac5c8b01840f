//! Whatever a run started ends with it, and what a crashed one left ends before the next.

use parking_lot::Mutex;
use qed_agent::{Hook, Outcome, Run, Stop, async_trait};
use qed_exec::{Cleanup, Registry, Shift};

pub struct Reaper {
    registry: Mutex<Option<Registry>>,
    shift: Mutex<Option<Shift>>,
}

impl Reaper {
    pub fn new(registry: Registry) -> Self {
        Self { registry: Mutex::new(Some(registry)), shift: Mutex::default() }
    }
}

#[async_trait]
impl Hook for Reaper {
    async fn before_run(&self, run: &Run<'_>) -> Result<(), Stop> {
        *self.shift.lock() = Some(Shift::begin(run.conversation.session().id()));
        let Some(registry) = self.registry.lock().take() else { return Ok(()) };
        match registry.recover() {
            Ok(cleanup) => tell(run, &cleanup).await,
            Err(error) => run.conversation.events.warn(format!("cannot clean up after an earlier qed: {error}")).await,
        }
        registry.install();
        Ok(())
    }

    async fn after_run(&self, run: &Run<'_>, _: &mut Outcome) {
        // A hook before this one may have refused the run.
        let shift = self.shift.lock().take().unwrap_or_else(|| Shift::begin(run.conversation.session().id()));
        tell(run, &shift.end()).await;
    }
}

async fn tell(run: &Run<'_>, cleanup: &Cleanup) {
    if let Some(summary) = crate::jobs::summary(cleanup) {
        run.conversation.events.warn(summary).await;
    }
}
