//! What every wire format must do.
