//! The ways to tools that are not declared: `tool_search` loads them, and `codemode` calls them from JavaScript.
//!
//! A script runs in QuickJS in a child: this same program, started with a hidden argument. It can only send requests
//! to its parent, so however it loops, grows or crashes, qed goes on.

mod catalog;
mod child;
mod codemode;
mod gateways;
mod memory;
mod output;
mod rank;
mod script;
mod search;
mod signature;
mod source;

pub use child::serve_if_asked;
pub use codemode::Picture;
pub use gateways::Gateways;

pub const CODEMODE: &str = "codemode";
pub const TOOL_SEARCH: &str = "tool_search";
