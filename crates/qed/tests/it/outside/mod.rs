//! Tests against programs that `.ci/install` provides. They run with `--ignored`, and fail if a program is missing.

mod acp;
pub mod cluster;
mod eval;
mod examples;
mod extensions;
mod extensions_api;
mod extensions_examples;
mod extensions_hosts;
mod extensions_screen;
mod harbor;
mod jarv;
mod llama_cpp;
mod mcp_conformance;
mod mcp_servers;
mod npm_packages;
mod pi_bedrock;
mod pi_codex;
mod pi_events;
mod pi_google;
mod pi_logins;
mod pi_packages;
mod pi_requests;
mod pi_rpc;
mod pi_sessions;
mod powershell;
mod projects;
mod python;
mod relay;
mod search;
mod small_models;
mod ssh;
mod verdicts;
mod web;

use std::env;
use std::path::{Path, PathBuf};

use qed_testkit::{Launch, Wire, World, json};

fn installed(path: &str) -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(".cache/qed-ci");
    let path = env::var_os("QED_CI_TOOLS").map_or_else(default, PathBuf::from).join(path);
    assert!(path.exists(), "{} is missing: run .ci/install", path.display());
    path
}

fn node() -> PathBuf {
    installed("node/bin/node")
}

/// A file of a package for the ACP and MCP tests, such as `.bin/mcp-server-everything`.
fn protocol_package(path: &str) -> PathBuf {
    installed(&format!("protocols/node_modules/{path}"))
}

fn put_on_path(world: &mut World, program: &Path) {
    let directories = program.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&world.env["PATH"]));
    let path = env::join_paths(directories).expect("a valid PATH");
    world.set_env("PATH", path);
}

/// Either agent, as a way to start it in a world.
type Agent = fn(&World, &[&str]) -> Launch;

const QED: Agent = World::qed;

const PI: Agent = |world, args| {
    let launch = world.program(node(), &[]).arg(installed("pi/node_modules/.bin/pi"));
    args.iter().fold(launch, Launch::arg)
};

/// What pi needs to reach the server in this format, where it is not told by a login or by TLS.
fn suit_pi(world: &mut World, wire: Wire, provider: &str) {
    world.set_env("AWS_BEDROCK_FORCE_HTTP1", "1");
    if wire == Wire::Interactions {
        world.merge_json("~/.pi/agent/models.json", json!({"providers": {provider: {"authHeader": true}}}));
    }
}
