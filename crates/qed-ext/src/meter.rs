//! The requests that extensions make of models themselves. They go through the same meter as qed's.

use std::sync::Arc;

use qed_llm::{Api, AssistantMessage, Message, Model, Part, Prices, Rates, Request, Tab, Thinking};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::extensions::Extensions;
use crate::sidecar::Answer;

/// In the ledger.
const PURPOSE: &str = "extension";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wanted {
    tab: u64,
    provider: String,
    id: String,
    /// For input, output, and reading and writing the cache, as the extension has them.
    rates: [f64; 4],
    longest_reply: Option<u64>,
    max_tokens: Option<u64>,
    messages: Vec<Value>,
}

impl Extensions {
    /// Answers with the limit on output that the budget calls for, if any.
    pub(crate) fn admit(&self, wanted: Wanted) -> Answer {
        let (context, model) = (self.context(), self.priced(&wanted)?);
        let as_text = |message: &Value| Message::user(vec![Part::text(message.to_string())]);
        let read = |message| Arc::new(Message::deserialize(message).unwrap_or_else(|_| as_text(message)));
        let session_id = context.conversation.session().id().to_owned();
        let request = Request {
            messages: &Vec::from_iter(wanted.messages.iter().map(read)),
            thinking: Thinking::Off,
            session_id: &session_id,
            max_tokens: wanted.max_tokens,
            cache: false,
        };
        let tab = Tab::open(context.meter.clone(), model, &request, PURPOSE).map_err(|failure| failure.message)?;
        let limit = json!(tab.max_tokens());
        self.state.lock().tabs.insert(wanted.tab, tab);
        Ok(limit)
    }

    /// A reply that cannot be read counts as one of unknown cost.
    pub(crate) fn record(&self, (tab, reply): (u64, Value)) {
        let tab = self.state.lock().tabs.remove(&tab);
        if let (Some(tab), Ok(reply)) = (tab, AssistantMessage::deserialize(reply)) {
            tab.close(reply);
        }
    }

    /// The model as qed knows it, and else as the extension does. There, rates of zero mean that none are known.
    fn priced(&self, Wanted { provider, id, rates, longest_reply, .. }: &Wanted) -> Result<Model, String> {
        let in_use = self.state.lock().llm.clone().filter(|llm| llm.model().provider == *provider);
        let mut model = match &in_use {
            Some(llm) if llm.model().id == *id => llm.model().clone(),
            _ => (self.known_models()?.into_iter().find(|model| model.provider == *provider && model.id == *id))
                .unwrap_or_else(|| Model::new(provider, id, Api::PiMessages, "")),
        };
        let [input, output, cache_read, cache_write] = *rates;
        let own = Prices { base: Rates { input, output, cache_read, cache_write }, tiers: Default::default() };
        model.prices = model.prices.or((input + output > 0.0).then_some(own));
        model.max_tokens = model.max_tokens.max(*longest_reply);
        model.plan |= in_use.is_some_and(|llm| llm.is_prepaid());
        Ok(model)
    }
}
