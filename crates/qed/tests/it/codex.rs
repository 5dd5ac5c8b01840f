//! The Codex backend, Azure and quotas.
