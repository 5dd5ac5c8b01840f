//! A choice of model that waits for the task.

use qed_agent::{CommandError, async_trait};
use qed_llm::{Model, Part};
use qed_session::EntryKind;

use crate::Harness;

#[async_trait]
pub trait Router: Send + Sync {
    /// The model for a conversation that opens with `task`.
    async fn route(&self, harness: &Harness, task: &str) -> Result<Model, CommandError>;
}

impl Harness {
    /// Once a model has answered it stays, for the sake of the prompt cache. So does one that a person has picked.
    pub(crate) async fn consult_router(&self, prompt: &[Part]) -> Result<(), CommandError> {
        let Some(router) = &self.router else { return Ok(()) };
        let has_begun = self.conversation.session().context().iter().any(|it| it.message.as_assistant().is_some());
        if has_begun || self.in_use.lock().await.wishes.pick.is_some() {
            return Ok(());
        }
        let Model { provider, id, .. } = router.route(self, &Part::join(prompt)).await?;
        self.conversation.session().append(EntryKind::ModelChange { provider, model_id: id })?;
        self.reconnect().await;
        Ok(())
    }
}
