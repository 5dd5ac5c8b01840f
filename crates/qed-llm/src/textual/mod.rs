//! Tool calls in plain text, for models that have no native ones.

use std::sync::Arc;

use crate::Message;
use crate::wire::Wire;

pub(crate) fn lower(messages: &[Arc<Message>]) -> Vec<Arc<Message>> {
    messages.to_vec()
}

/// `messages` are those before they were lowered.
pub(crate) fn wrap(wire: Box<dyn Wire>, _messages: &[Arc<Message>]) -> Box<dyn Wire> {
    wire
}
