//! The terminal's keys and modes.
