//! `--mode rpc`.
