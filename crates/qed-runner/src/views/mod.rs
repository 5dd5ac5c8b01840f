//! The journal as people and programs see it.

mod board;
mod history;
mod mission;
mod queue;

use std::time::Duration;

use qed_draw::units;
use qed_llm::Spend;
use qed_mission::{Amounts, Resource};

pub use self::board::{Watch, missions_at_a_glance};
pub use self::history::{attempts, evidence, log_line, result};
pub use self::mission::{Standing, list, show, status};
pub(crate) use self::queue::unclaimed;
pub use self::queue::{assignments, explain, hosts, queue, unfit, workers};

fn ago(time: i64) -> String {
    format!("{} ago", lapse(crate::journal::now() - time))
}

fn lapse(milliseconds: i64) -> String {
    units::whole_seconds(Duration::from_millis(milliseconds.max(0) as u64))
}

fn spend(spent: &Amounts) -> Spend {
    Spend { dollars: spent.of(Resource::Usd), ..Spend::default() }
}

/// An amount in its resource's own unit.
pub fn amount(resource: Resource, amount: f64) -> String {
    match resource {
        Resource::Usd => Spend { dollars: amount, ..Spend::default() }.to_string(),
        Resource::Tokens => units::tokens(amount as u64),
        _ => ((amount * 10.0).round() / 10.0).to_string(),
    }
}

pub(crate) fn headline(text: &str) -> String {
    qed_draw::Line::new(text.trim().lines().next().unwrap_or_default(), qed_draw::style::PLAIN).cut(72).text()
}
