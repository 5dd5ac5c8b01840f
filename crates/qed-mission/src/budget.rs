//! What a mission can run out of.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Resource {
    Turns,
    Tokens,
    #[serde(alias = "tool_calls", alias = "tool-calls")]
    ToolCalls,
    /// While anything is at work.
    Minutes,
    Retries,
    Usd,
    /// Agents at work at once.
    #[serde(alias = "fan_out", alias = "fan-out")]
    FanOut,
    /// Levels of agents, of which a mission's tasks are the first.
    Depth,
}

impl Resource {
    pub const ALL: [Self; 8] = [
        Self::Turns,
        Self::Tokens,
        Self::ToolCalls,
        Self::Minutes,
        Self::Retries,
        Self::Usd,
        Self::FanOut,
        Self::Depth,
    ];

    /// In any letter case, with or without `_` and `-`.
    pub fn named(name: &str) -> Result<Self, String> {
        let bare = name.replace(['_', '-'], "");
        Self::ALL.into_iter().find(|resource| resource.to_string().eq_ignore_ascii_case(bare.trim())).ok_or_else(|| {
            format!("there is no budget `{name}`; there are {}", Self::ALL.map(|it| it.to_string()).join(", "))
        })
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Caps, where a resource that is left out has none, or what is used, where it is zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amounts(BTreeMap<Resource, f64>);

impl Amounts {
    pub fn cap(&self, resource: Resource) -> Option<f64> {
        self.0.get(&resource).copied()
    }

    pub fn of(&self, resource: Resource) -> f64 {
        self.cap(resource).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Resource, f64)> {
        self.0.iter().map(|(resource, amount)| (*resource, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, more: &Self) {
        more.iter().for_each(|(resource, amount)| *self.0.entry(resource).or_default() += amount);
    }

    pub fn replace(&mut self, caps: &Self) {
        self.0.extend(caps.iter());
    }

    /// The lower of each pair of caps.
    pub fn tightened(&self, other: &Self) -> Self {
        let lower = |resource| [self, other].into_iter().filter_map(|caps| caps.cap(resource)).reduce(f64::min);
        Resource::ALL.into_iter().filter_map(|resource| Some((resource, lower(resource)?))).collect()
    }

    /// Refuses caps that make no sense.
    pub fn check(&self) -> Result<(), String> {
        let least = |resource| if matches!(resource, Resource::FanOut | Resource::Depth) { 1.0 } else { 0.0 };
        match self.iter().find(|(resource, cap)| !cap.is_finite() || *cap < least(*resource)) {
            Some((resource, cap)) => {
                Err(format!("the budget `{resource}` must be {} or more, not {cap}", least(resource)))
            }
            None => Ok(()),
        }
    }
}

impl FromIterator<(Resource, f64)> for Amounts {
    fn from_iter<I: IntoIterator<Item = (Resource, f64)>>(amounts: I) -> Self {
        Self(amounts.into_iter().collect())
    }
}

impl<const N: usize> From<[(Resource, f64); N]> for Amounts {
    fn from(amounts: [(Resource, f64); N]) -> Self {
        Self(amounts.into())
    }
}
