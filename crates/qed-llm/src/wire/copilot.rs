//! What GitHub Copilot is told of a request, in whichever format.

use super::Prompt;
use crate::history::{Piece, Turn};

pub(super) fn headers(prompt: &Prompt<'_>) -> Vec<(&'static str, String)> {
    if !prompt.model.compat.copilot_headers {
        return Vec::new();
    }
    let inputs = prompt.history.turns.iter().filter_map(|turn| match turn {
        Turn::Input(input) => Some(input),
        Turn::Reply(_) => None,
    });
    // Only a request that a person started counts against the plan.
    let follows_tools = inputs.clone().next_back().is_some_and(|last| last.content.is_empty());
    let initiator = if follows_tools { "agent" } else { "user" };
    let mut pieces =
        inputs.flat_map(|input| input.results.iter().flat_map(|result| &result.content).chain(&input.content));
    let vision = pieces.any(Piece::is_image).then_some(("copilot-vision-request", "true"));
    let headers = [("x-initiator", initiator), ("openai-intent", "conversation-edits")].into_iter().chain(vision);
    headers.map(|(name, value)| (name, value.to_owned())).collect()
}
