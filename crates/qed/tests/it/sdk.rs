//! qed as a library.
