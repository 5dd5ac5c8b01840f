//! Signs in to providers: keys, browser and device-code logins.

pub const COMMANDS: &[qed_agent::CommandSpec] = &[];
