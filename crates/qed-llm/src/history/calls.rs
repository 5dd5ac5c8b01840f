//! Gives stored calls ids and names that the next provider accepts.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::{Api, JsonObject, Model, ToolCall};

/// OpenAI's limit, the lowest but for Mistral's.
const MAX_ID: usize = 40;
const MAX_NAME: usize = 64;
/// Mistral takes ids of exactly this many letters and digits. Those made here fit that too.
const SHORT_ID: usize = 9;

#[derive(Debug, PartialEq)]
pub(crate) struct Call<'a> {
    pub id: Cow<'a, str>,
    /// The id of the Responses item that held the call, which is stored after a `|` in the call's own.
    pub item_id: Option<&'a str>,
    pub name: Cow<'a, str>,
    pub arguments: &'a JsonObject,
    pub signature: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct CallIds<'a>(HashSet<Cow<'a, str>>);

impl<'a> CallIds<'a> {
    /// A model gets its `own` ids back in whatever form it gave them, since some chat templates parse them. Only
    /// Mistral's API holds them to its rule too.
    pub fn admit(&mut self, call: &'a ToolCall, own: bool, model: &Model) -> Call<'a> {
        let (id, item_id) = call.id.split_once('|').map_or((&*call.id, None), |(id, item)| (id, Some(item)));
        let mistral = model.api == Api::MistralConversations;
        let portable = if mistral || model.compat.requires_short_tool_call_ids {
            id.len() == SHORT_ID && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        } else {
            is_plain(id, MAX_ID)
        };
        let kept = (portable || (own && !mistral && !id.is_empty())) && self.0.insert(id.into());
        Call {
            id: if kept { id.into() } else { self.fresh() },
            item_id: item_id.filter(|_| own && kept),
            name: if is_plain(&call.name, MAX_NAME) { Cow::from(&call.name) } else { plain_name(&call.name).into() },
            arguments: &call.arguments,
            signature: call.thought_signature.as_deref().filter(|_| own),
        }
    }

    /// Numbered by position, so a call gets the same id in every request.
    fn fresh(&mut self) -> Cow<'a, str> {
        let mut number = self.0.len();
        loop {
            let id = Cow::<str>::from(format!("call{number:05x}"));
            if self.0.insert(id.clone()) {
                return id;
            }
            number += 1;
        }
    }
}

fn is_plain_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn is_plain(text: &str, limit: usize) -> bool {
    (1..=limit).contains(&text.len()) && text.chars().all(is_plain_char)
}

/// A name that the model made up is refused with the call, but must not get every later request refused too.
fn plain_name(name: &str) -> String {
    let name = if name.is_empty() { "unnamed" } else { name };
    name.chars().take(MAX_NAME).map(|c| if is_plain_char(c) { c } else { '_' }).collect()
}
