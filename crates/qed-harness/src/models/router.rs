//! A choice of model that waits for the task.

use qed_agent::{CommandError, async_trait};
use qed_llm::{Choice, Model, Part};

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
        let model = router.route(self, &Part::join(prompt)).await?;
        let mut in_use = self.in_use.lock().await;
        in_use.switch(Choice { model, thinking: self.model_flags.thinking }, &self.models()?, self).await?;
        // The session remembers it, and the next one is to be routed anew.
        in_use.wishes.pick = None;
        Ok(())
    }
}
