//! Runs a model's script, which calls tools.
