//! RPC beside pi's.
