//! Which models there are, which one to use, and the credentials for it.

mod auth;
mod catalogue;
mod choose;
mod compat;
mod config;
mod credentials;
mod error;
mod keys;
mod listing;
mod llama;
mod matching;
mod model;
mod models_dev;
mod offered;
mod ollama;
mod probe;
mod provider;
mod registry;
mod servers;
mod table;
mod value;
mod vendors;

pub use choose::{Choice, Wanted};
pub use compat::{CacheControlFormat, Compat, MaxTokensField, PromptCacheKeyMode, ThinkingConfig, ThinkingFormat};
pub use credentials::Credentials;
pub use error::ModelError;
pub use llama::LlamaRouter;
pub use model::{Api, Model, Prices, Rates};
pub use registry::{Refreshed, Registry};
pub(crate) use value::Environment as Variables;
pub use value::resolve_value;
