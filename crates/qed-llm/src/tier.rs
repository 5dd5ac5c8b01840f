//! Service tiers: which a provider has, what it calls them and what they cost.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Model;

const TIERS: &str = include_str!("../data/tiers.tsv");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Standard,
    Flex,
    Priority,
    Ultrafast,
}

/// How a tier is paid for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tariff {
    Times(f64),
    Contract,
    Unknown,
}

struct Row {
    /// `None` for a tier that can be served but not asked for.
    tier: Option<Tier>,
    sent_as: &'static str,
    served_as: &'static str,
    tariff: Tariff,
}

impl Tier {
    const ALL: [Self; 4] = [Self::Standard, Self::Flex, Self::Priority, Self::Ultrafast];

    pub fn name(self) -> &'static str {
        ["standard", "flex", "priority", "ultrafast"][self as usize]
    }

    /// The tier to use, and a notice if the saved one is passed over. One that is asked for outright has to exist.
    pub fn choose(
        model: &Model,
        asked: Option<Self>,
        saved: Option<&String>,
    ) -> Result<(Option<Self>, Option<String>), String> {
        let offered = |tier: Self| {
            let all = Vec::from_iter(Self::ALL.into_iter().filter(|tier| tier.is_offered(model)).map(Self::name));
            let lack = || format!("{} has no {tier} service tier, only {}", model.reference(), all.join(", "));
            tier.is_offered(model).then_some(tier).ok_or_else(lack)
        };
        Ok(match (asked, saved) {
            (Some(tier), _) => (Some(offered(tier)?), None),
            (None, Some(name)) => match name.parse().and_then(offered) {
                Ok(tier) => (Some(tier), None),
                Err(reason) => (Some(Self::Standard), Some(format!("serviceTiers: {reason}; using standard"))),
            },
            (None, None) => (None, None),
        })
    }

    /// What the provider calls it, or `None` if nothing is to be sent.
    pub(crate) fn word(self, model: &Model) -> Option<&'static str> {
        Some(self.row(model)?.sent_as).filter(|word| !word.is_empty())
    }

    fn is_offered(self, model: &Model) -> bool {
        self == Self::Standard || self.row(model).is_some()
    }

    fn row(self, model: &Model) -> Option<Row> {
        rows(model).find(|row| row.tier == Some(self))
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Tier {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|tier| tier.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("`{name}` is none of {}", Self::ALL.map(Self::name).join(", ")))
    }
}

impl Tariff {
    pub fn asked(model: &Model, tier: Option<Tier>) -> Self {
        tier.and_then(|tier| tier.row(model)).map_or(Self::Times(1.0), |row| row.tariff)
    }

    /// By the provider's word for the tier that it served, with our name for that tier if it has one.
    pub fn served(model: &Model, word: &str) -> (Self, Option<Tier>) {
        match rows(model).find(|row| row.served_as.split(',').any(|known| known.eq_ignore_ascii_case(word))) {
            Some(row) => (row.tariff, row.tier),
            None if rows(model).next().is_some() => (Self::Unknown, None),
            None => (Self::Times(1.0), None),
        }
    }
}

fn rows(model: &Model) -> impl Iterator<Item = Row> {
    TIERS.lines().filter_map(|line| {
        let mut cells = line.strip_prefix(&model.provider)?.strip_prefix('\t')?.split('\t');
        let [id, api, tier, sent_as, served_as, price] = std::array::from_fn(|_| cells.next().unwrap_or_default());
        let fits = id.strip_suffix('*').map_or(id == model.id, |start| model.id.starts_with(start));
        let tariff =
            if price == "contract" { Tariff::Contract } else { price.parse().map_or(Tariff::Unknown, Tariff::Times) };
        (fits && (api.is_empty() || api == model.api.name())).then(|| Row {
            tier: tier.parse().ok(),
            sent_as,
            served_as,
            tariff,
        })
    })
}
