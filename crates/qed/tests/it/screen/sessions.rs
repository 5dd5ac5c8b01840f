//! Finding a session, and a place in one.
