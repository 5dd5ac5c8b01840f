//! The kinds of repair, and how they are reported.

use qed_llm::{JsonObject, Part};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::ToolOutput;

/// A mistake in a call whose meaning is plain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Repair {
    ToolName,
    Envelope,
    KeyCase,
    KeyAlias,
    FlatItem,
    NullOptional,
    StringifiedJson,
    WrapItem,
    UnwrapItem,
    Number,
    Boolean,
    String,
    EnumCase,
    Argv,
}

impl Repair {
    /// What the model should do in future.
    pub fn rule(self) -> &'static str {
        match self {
            Self::ToolName => "Call each tool by its exact name.",
            Self::Envelope => "Give the fields directly, not inside another object.",
            Self::KeyCase => "Spell field names exactly as the schema does.",
            Self::KeyAlias => "Use only the field names in the schema.",
            Self::FlatItem => "Put an item's fields inside its array, even for one item.",
            Self::NullOptional => "Leave out a field that has no value.",
            Self::StringifiedJson => "Send arrays and objects as JSON, not inside a string.",
            Self::WrapItem => "Where an array is wanted, send one, even for one item.",
            Self::UnwrapItem => "Where one value is wanted, do not put it in an array.",
            Self::Number => "Send numbers without quotes.",
            Self::Boolean => "Send booleans as true or false, without quotes.",
            Self::String => "Put a string in quotes, even if it is a number.",
            Self::EnumCase => "Spell a choice exactly as the schema does.",
            Self::Argv => "Send a command as one string, not an array of words.",
        }
    }
}

impl std::fmt::Display for Repair {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Repaired {
    pub name: Repair,
    /// The field or tool, by its right name.
    pub field: String,
}

impl ToolOutput {
    /// Each kind of repair that the call needed, once.
    pub fn repairs(&self) -> impl Iterator<Item = Repair> + use<> {
        let listed = self.details.as_ref().and_then(|details| Vec::deserialize(details.get("repairs")?).ok());
        first_of_each_kind(&listed.unwrap_or_default()).map(|repaired| repaired.name).collect::<Vec<_>>().into_iter()
    }

    /// The session keeps a call as the model made it, so its result says what ran.
    pub(crate) fn explain(&mut self, repairs: &[Repaired], arguments: &JsonObject) {
        if repairs.is_empty() {
            return;
        }
        let lessons =
            first_of_each_kind(repairs).map(|Repaired { name, field }| format!(" `{field}`: {}", name.rule()));
        self.content.push(Part::text(format!("[Your call was repaired.{}]", lessons.collect::<String>())));
        if let Value::Object(details) = self.details.get_or_insert_with(|| json!({})) {
            details.insert("repairs".into(), json!(repairs));
            details.insert("repairedArguments".into(), json!(arguments));
        }
    }
}

fn first_of_each_kind(repairs: &[Repaired]) -> impl Iterator<Item = &Repaired> {
    let mut seen = std::collections::BTreeSet::new();
    repairs.iter().filter(move |repaired| seen.insert(repaired.name))
}
