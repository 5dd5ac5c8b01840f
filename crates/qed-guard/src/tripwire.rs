//! A change to what would later run outside the sandbox needs a yes, or is put back.

use parking_lot::Mutex;
use qed_agent::{Approval, Decision, Run, Stop};
use qed_exec::Sandbox;

use crate::traps::Traps;

#[derive(Default)]
pub struct Tripwire {
    traps: Mutex<Option<Traps>>,
    /// Calls that end together ask about a change once.
    settling: tokio::sync::Mutex<()>,
}

impl Tripwire {
    pub fn arm(&self, sandbox: &Sandbox) {
        if sandbox.is_enforced() {
            self.traps.lock().get_or_insert_with(|| Traps::watch(sandbox));
        }
    }

    /// Between runs, changes are the user's.
    pub(crate) fn disarm(&self) {
        *self.traps.lock() = None;
    }

    pub(crate) fn look_closely(&self) {
        self.traps.lock().iter_mut().for_each(Traps::look_closely);
    }

    pub(crate) fn accept(&self) {
        self.traps.lock().iter_mut().for_each(Traps::accept);
    }

    /// Returns what to tell the model, if anything was put back.
    pub(crate) async fn settle(&self, run: &Run<'_>) -> Option<String> {
        let _settling = self.settling.lock().await;
        let changes = self.traps.lock().as_mut().map(|traps| traps.changes()).filter(|changes| !changes.is_empty())?;
        let approval = Approval {
            subject: "Keep this change? It would later run outside the sandbox.".into(),
            reasons: changes.iter().map(ToString::to_string).collect(),
            ..Approval::default()
        };
        let decision = run.cancel.run_until_cancelled(run.conversation.person.approve(approval)).await.flatten();
        if matches!(decision, Some(Decision::Once | Decision::Always)) {
            self.accept();
            return None;
        }

        let note = self.put_back()?.unwrap_or_else(|note| {
            run.stop(Stop::needs_person(&note));
            note
        });
        run.conversation.events.warn(&note).await;
        Some(format!("[qed: {note}]"))
    }

    /// Asks nobody. Says what was put back, or what could not be, if anything had changed.
    pub fn put_back(&self) -> Option<Result<String, String>> {
        let mut traps = self.traps.lock();
        let traps = traps.as_mut()?;
        traps.look_closely();
        let changes = Some(traps.changes()).filter(|changes| !changes.is_empty())?;
        let listed = changes.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        Some(match traps.put_back(&changes) {
            Ok(()) => {
                let kept = traps.kept_in();
                Ok(format!(
                    "put back, since it would later run outside the sandbox: {listed} (kept in {})",
                    kept.display()
                ))
            }
            Err(error) => {
                Err(format!("this would later run outside the sandbox, and cannot be put back ({error}): {listed}"))
            }
        })
    }
}
