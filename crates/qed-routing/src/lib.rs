//! Chooses a model and a way of working by what each has cost per verified task.
//!
//! [`weigh`] turns [`Outcome`]s into [`Evidence`], and [`Question::decide`] turns that into a [`Decision`]. Both are
//! pure: no clock, no chance and no I/O. Only the [`Store`] touches the disk.

mod decide;
mod drift;
mod evidence;
mod features;
mod outcome;
mod policy;
#[cfg(test)]
mod simulation;
mod store;

pub use decide::{Basis, Decision, Offer, Question, Route};
pub use drift::{Drift, Measure};
pub use evidence::{Evidence, weigh};
pub use features::{Features, Kind};
pub use outcome::{Outcome, Source, Strategy, Topology};
pub use policy::{Pin, Policy};
pub use store::{Damage, Saved, Shelf, Store};

/// Each variant as JSON spells it.
macro_rules! display_as_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }
    )*};
}

display_as_json!(Basis, Kind, Source, Topology);
