//! What holds of extensions with no Node.js at hand. `outside/extensions.rs` runs them.

use qed_testkit::{Reply, World, json};

use crate::world;

const EXTENSION: &str = "export default () => {};";
const OWN: &str = "~/.pi/agent/extensions/own.ts";

/// Its `node` notes that it was started, and has this version.
fn with_node(version: &str) -> World {
    let world = world();
    world.fake_program("node", &format!(r#"touch "$HOME/started"; [ "$1" = --version ] && echo {version}"#));
    world
}

#[test]
fn node_starts_only_for_an_extension_that_may_load() {
    let world = with_node("v22.19.0");
    world.play([Reply::text("OK")], &[]).ok().quiet();
    world.write(".pi/extensions/theirs.ts", EXTENSION).play([Reply::text("OK")], &[]).ok().stderr_has("left out");
    world.write(OWN, EXTENSION).play([Reply::text("OK")], &["-ne"]).ok();
    world.run(&["/about"]).ok();
    world.settings(json!({"extensions": ["!own.ts", "-builtin:mcp"]})).play([Reply::text("OK")], &[]).ok();
    assert!(!world.exists("~/started"));

    world.play([], &["--approve"]).exits(1).stderr_has("qed is offline").stderr_has("QED_NODE_MODULES");
    assert!(world.exists("~/started"));
}

#[test]
fn an_old_or_missing_node_is_named_and_nothing_runs_unguarded() {
    let mut world = with_node("v20.20.2");
    world.write(OWN, EXTENSION);
    world.play([], &[]).exits(1).stderr_has("Node.js 22.19 or later, and `node` is v20.20.2").stderr_has("-ne");
    world.set_env("QED_NODE", "/no/node").play([], &[]).exits(1).stderr_has("`/no/node` cannot be run");
    assert!(world.server.requests().is_empty());
}

#[test]
fn pis_packages_are_installed_once_and_a_failed_install_leaves_nothing() {
    let world = with_node("v24.0.0");
    let run = || world.write(OWN, EXTENSION).qed(&["-p", "go"]).env_remove("PI_OFFLINE").run().exits(1);
    world.fake_program("npm", "mkdir node_modules; echo no such registry >&2; exit 1");
    run().stderr_has("no such registry");
    assert_eq!(world.sh("ls -A ~/.qed/extensions"), "");

    let package = "node_modules/@earendil-works/pi-coding-agent";
    let install = format!(
        r#"echo "$*" >> ~/npm.log; mkdir -p {package}; echo '{{"version": "1.11.0"}}' > {package}/package.json"#
    );
    world.fake_program("npm", &install);
    run().stderr_has("installing");
    run().stderr_lacks("installing").stderr_has("the extension host ended");
    let log = world.read("~/npm.log");
    assert!(log.lines().count() == 1 && log.contains("--ignore-scripts") && log.contains("agent@1.11.0"), "{log}");
}

#[test]
fn what_cannot_be_used_is_refused() {
    let mut world = with_node("v22.19.0");
    world.play([], &["-e", "absent.ts"]).exits(2).stderr_has("there is no extension at");
    world.play([], &["--plan"]).exits(2).stderr_has("unexpected argument '--plan'");
    world
        .write(OWN, EXTENSION)
        .write("~/modules/@earendil-works/pi-coding-agent/package.json", r#"{"version": "0.9.0"}"#);
    let modules = world.path("~/modules");
    world.set_env("QED_NODE_MODULES", modules).play([], &[]).exits(1).stderr_has("1.11.0").stderr_has("has 0.9.0");
}
