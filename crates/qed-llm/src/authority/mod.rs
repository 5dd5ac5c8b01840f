//! Credentials that expire, or that sign each request.

pub(crate) mod aws;
mod context;
pub(crate) mod federation;
pub(crate) mod google;
mod login;

pub use self::login::*;
use crate::{Failure, Http};

#[async_trait::async_trait]
pub trait Authority: Send + Sync {
    /// Adds proof of the caller to a request that is otherwise complete, fetching or renewing what that takes.
    async fn authorize(&self, request: &mut reqwest::Request, http: &Http) -> Result<(), Failure>;

    /// The server has refused the proof. Returns whether there is now another to try.
    async fn replace_proof(&self, _: &Http) -> Result<bool, Failure> {
        Ok(false)
    }

    /// What it has put in requests so far, to keep out of error messages.
    fn secrets(&self) -> Vec<String>;
}
