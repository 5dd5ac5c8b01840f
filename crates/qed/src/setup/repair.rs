//! Wires up what helps a weak model with its tools.

use qed_config::Config;

use super::plugins::Plugins;
use crate::cli::Flags;

pub fn plug_in(_: &mut Plugins, _: &Flags, _: &Config) {}
