//! Service tiers.

use crate::Model;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Standard,
    Flex,
    Priority,
    Ultrafast,
}

impl Tier {
    /// What the provider calls it, or `None` if nothing is to be sent.
    pub(crate) fn word(self, _: &Model) -> Option<&'static str> {
        None
    }
}
