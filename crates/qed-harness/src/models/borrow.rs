//! Using a model that another conversation has connected to.

use std::sync::Arc;

use qed_llm::{Llm, Thinking};
use qed_slots::{Priority, Turns};

use crate::Harness;

impl Harness {
    /// Shares `llm`'s connections, credentials and meter, but waits for a local server's slots by itself.
    pub fn borrow_model(&mut self, llm: &Llm, thinking: Thinking) {
        let slots = self.config.settings.inference.slots.get(&llm.model().provider).copied();
        let priority = if self.model_flags.background { Priority::Background } else { Priority::Interactive };
        let llm = llm.behind(|| Arc::new(Turns::new(self.config.dirs.state.clone(), slots, priority, None)));
        self.in_use.get_mut().connected = Some((self.conversation.session().id().to_owned(), llm, thinking));
    }
}
