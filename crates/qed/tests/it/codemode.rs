//! Scripts that call tools.
