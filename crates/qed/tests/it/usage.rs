//! The ledger and limits on cost.
