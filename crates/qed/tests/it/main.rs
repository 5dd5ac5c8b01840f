//! Tests through the real binary, one module a topic. They share one executable so that there is one link step.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic as freely as the test")]

mod acp;
mod approvals;
mod ask;
mod bedrock;
mod cache;
mod catalogue;
mod codemode;
mod codex;
mod commands;
mod compaction;
mod conformance;
mod doctor;
mod eval;
mod export;
mod extensions;
mod facts;
mod files;
mod fleet;
mod gate;
mod goals;
mod google;
mod governor;
mod import;
mod index;
mod inference;
mod inference_proxy;
mod install;
mod jobs;
mod layers;
mod logins;
mod manual;
mod mcp;
mod mcp_auth;
mod missions;
mod models;
mod network;
mod outside;
mod packages;
mod pdf;
mod pipes;
mod programs;
mod questions;
mod reliability;
mod remote;
mod repair;
mod replay;
mod resources;
mod roles;
mod routing;
mod rpc;
mod sandbox;
mod screen;
mod sdk;
mod search;
mod secrets;
mod sessions;
mod settings;
mod shell;
mod specs;
mod streams;
mod subagents;
mod switching;
mod turns;
mod undo;
mod usage;
mod vault;
mod web;

use qed_testkit::World;

fn world() -> World {
    let mut world = World::new(env!("CARGO_BIN_EXE_qed"));
    // However busy the machine, facts about git come before the prompt.
    world.set_env("QED_GIT_WAIT_MS", "30000");
    outside::cluster::on_chosen_driver(world)
}

#[test]
fn the_binary_states_its_version() {
    world().run(&["--version"]).ok().stdout_has(env!("CARGO_PKG_VERSION"));
}
