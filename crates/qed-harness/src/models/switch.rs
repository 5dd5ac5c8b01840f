//! Changing the model, or how hard it thinks, in the middle of a conversation.

use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{CommandError, Hook, Run, Stop, async_trait};
use qed_llm::{Choice, Llm, Thinking};

use crate::{Harness, Models};

/// What the person has chosen since the flags were read. It outlives a reload.
#[derive(Clone, Default)]
pub(crate) struct Wishes {
    pub pick: Option<Pick>,
    /// Patterns, in place of `--models`.
    pub scope: Option<Vec<String>>,
    /// The provider that `--base-url` and `--api-key` turned out to be for. No other gets them.
    pub flagged: Option<String>,
}

/// It holds in the session that it was made in, and in any that has no model of its own.
#[derive(Clone)]
pub(crate) struct Pick {
    pub session_id: String,
    /// Provider and id.
    pub model: (String, String),
    /// As wanted, so that a model which cannot think does not cost the next one its level.
    pub thinking: Option<Thinking>,
}

#[derive(Default)]
pub(crate) struct InUse {
    pub wishes: Wishes,
    /// With the id of the session that it is for.
    pub connected: Option<(String, Llm, Thinking)>,
}

/// Hands a change to the run in hand, before its next request.
pub(crate) struct Handover {
    pub next: Mutex<Option<(Llm, Thinking)>>,
    pub hooks: Vec<Arc<dyn Hook>>,
}

#[async_trait]
impl Hook for Handover {
    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        let Some((llm, thinking)) = self.next.lock().take() else { return Ok(()) };
        run.set_thinking(thinking);
        if llm.model().reference() != run.llm().model().reference() {
            run.set_llm(llm);
            for hook in &self.hooks {
                hook.after_switch(run).await?;
            }
        }
        Ok(())
    }
}

impl InUse {
    pub async fn current(&mut self, harness: &Harness) -> Result<(Llm, Thinking), CommandError> {
        let session_id = harness.conversation.session().id().to_owned();
        if let Some((_, llm, thinking)) = self.connected.as_ref().filter(|(id, ..)| *id == session_id) {
            return Ok((llm.clone(), *thinking));
        }
        let models = harness.models()?;
        for warning in models.warnings().iter().filter(|_| self.connected.is_none()) {
            harness.conversation.events.warn(warning).await;
        }
        let (llm, thinking) = models.connect(&harness.model_flags, &self.wishes, &harness.conversation).await?;
        if self.wishes.pick.is_none() {
            self.wishes.flagged.get_or_insert_with(|| llm.model().provider.clone());
        }
        self.connected = Some((session_id, llm.clone(), thinking));
        Ok((llm, thinking))
    }

    /// Nothing changes if the model cannot be used.
    pub async fn switch(&mut self, to: Choice, models: &Models<'_>, harness: &Harness) -> Result<(), CommandError> {
        let Choice { model, thinking } = to;
        let carried = self.connected.as_ref().filter(|(_, llm, _)| llm.model().reasoning).map(|(.., level)| *level);
        let wanted = self.wishes.pick.as_ref().and_then(|pick| pick.thinking);
        let thinking = thinking.or(models.own_level(&model)).or(carried).or(wanted);
        let pick = Pick::new(model.provider, model.id, thinking, harness);
        let wishes = Wishes { pick: Some(pick), ..self.wishes.clone() };
        let (llm, thinking) = models.connect(&harness.model_flags, &wishes, &harness.conversation).await?;
        self.wishes = wishes;
        self.hand_over(llm, thinking, harness);
        Ok(())
    }

    /// Keeps the connection.
    pub fn think(&mut self, llm: Llm, thinking: Thinking, harness: &Harness) -> Result<(), CommandError> {
        let model = llm.model();
        super::note(&mut harness.conversation.session(), model, thinking)?;
        self.wishes.pick = Some(Pick::new(model.provider.clone(), model.id.clone(), Some(thinking), harness));
        self.hand_over(llm, thinking, harness);
        Ok(())
    }

    fn hand_over(&mut self, llm: Llm, thinking: Thinking, harness: &Harness) {
        *harness.handover.next.lock() = Some((llm.clone(), thinking));
        self.connected = Some((harness.conversation.session().id().to_owned(), llm, thinking));
    }
}

impl Pick {
    pub fn new(provider: String, id: String, thinking: Option<Thinking>, harness: &Harness) -> Self {
        Self { session_id: harness.conversation.session().id().to_owned(), model: (provider, id), thinking }
    }
}
