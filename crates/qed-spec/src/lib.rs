//! What comes before a spec is signed, and what is learnt from it afterwards.
//!
//! A read-only agent turns a [`Wish`] into a mission with both gates, whose checks a [`Trial`] runs on today's code.
//! [`Memory`] feeds the next draft. Where a project requires a spec, [`Unsigned`] holds back every other write.

mod draft;
mod memory;
mod notes;
mod text;
mod trial;
mod unsigned;

pub use draft::Wish;
pub use memory::{Distillation, Memory};
pub use notes::Notes;
pub use text::{from_yaml, to_yaml};
pub use trial::{Findings, Trial};
pub use unsigned::{OVERRIDE, Unsigned};
