//! Settings, trust, instructions, skills and prompt templates.
//!
//! [`Config`] holds the settings and whether the project is trusted; [`Resources`] holds what they let the model see.
//! Loading either creates no file.

mod config;
mod dirs;
mod display;
mod error;
mod keys;
mod layer;
mod packages;
mod resources;
mod safety;
mod settings;
mod tools;
mod trust;
mod values;

pub use config::{Config, Scope, Setting};
pub use dirs::Dirs;
pub use display::*;
pub use error::ConfigError;
pub use layer::Source;
pub use packages::{GitSource, NpmSource, Package, PackageEntry, PackageFilter, PackageSource, manifest};
pub use resources::{
    Document, Instructions, Resource, ResourceFlags, ResourceKind, Resources, Skill, Template, read_markdown,
};
pub use safety::{CommandSafety, SandboxLevel};
pub use settings::*;
pub use tools::{ToolSelection, select_tools};
pub use trust::Trust;

/// Whether `--offline` or `PI_OFFLINE` rules out fetching anything but a model's replies.
pub fn is_offline() -> bool {
    std::env::var("PI_OFFLINE").is_ok_and(|value| matches!(value.to_ascii_lowercase().as_str(), "1" | "true" | "yes"))
}
