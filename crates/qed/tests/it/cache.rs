//! Cache statistics.
