//! How things stand with one provider's credentials, for those who list or change them.

use super::Renewing;

pub struct Account {
    pub provider: String,
    pub proof: Proof,
    pub takes_key: bool,
    /// A server that the person runs, and whose address they may have to give.
    pub is_local: bool,
    /// qed knows of it without `models.json`.
    pub is_built_in: bool,
    /// `auth.json` holds a login that qed may not use.
    pub has_foreign_login: bool,
    /// The variables that its address needs and nothing sets.
    pub unset_variables: Vec<String>,
}

/// What a request would carry.
pub enum Proof {
    Missing,
    Needless,
    /// A key or a cloud's own credentials, and where they are.
    Key(String),
    Login(Renewing),
}
