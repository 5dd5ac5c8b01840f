//! A login that is stored in `auth.json`.
