//! A client of Model Context Protocol servers.

pub mod auth;
mod catalog;
pub mod cli;
mod client;
mod command;
mod config;
mod content;
mod dial;
mod elicit;
mod hub;
mod link;
mod log;
mod paced;
mod prompts;
mod resources;
mod server;
mod stdio;
mod tool;
mod web;

pub use command::COMMANDS;
pub use config::{Configured, Source, Transport, global_file, project_file};
pub use content::Shaper;
pub use hub::Hub;
pub use server::Context;
