//! `--mode acp`.
