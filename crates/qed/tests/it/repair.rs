//! Tool calls from weak models.
