//! Releases: packing, installing, updating and removing qed itself.

use qed_testkit::{Launch, Reply, World, json};

const PACKAGING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packaging");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const PROGRAM: &str = "~/.local/bin/qed";
const LIST: &str = "/releases/latest/download/SHA256SUMS";

fn world() -> World {
    let mut world = crate::world();
    let address = format!("{}/releases", world.server.origin());
    world.set_env("QED_RELEASES_URL", address).set_env("PI_OFFLINE", "0");
    world
}

/// Packs and serves a release whose programs are a script. Returns its archive's address.
fn publish(world: &World, version: &str, ending: &str) -> String {
    let script =
        format!("#!/bin/sh\nif [ $1 = --version ]; then echo {version}; else echo $2 {version}; fi\n{ending}\n");
    world.write("~/built/qed", &script).write("~/built/qed-cluster", &script);
    let pack = format!("chmod +x ~/built/* && rm -rf ~/dist && PACKING=1 {PACKAGING}/archive.sh ~/built ~/dist");
    let archive = world.sh(&format!("{pack} && {PACKAGING}/complete.sh ~/dist"));
    let address = format!("/releases/download/v{version}/{}", archive.trim().rsplit('/').next().unwrap());
    world.server.route(&address, Reply::raw(world.read_bytes(archive.trim())));
    world.server.route(LIST, Reply::raw(world.read_bytes("~/dist/SHA256SUMS")));
    address
}

/// The real qed, where the script would have put it.
fn installed() -> World {
    let world = world();
    world.write("~/.local/share/man/man1/qed.1", "old").write("~/.local/bin/other", "not qed's");
    world.sh("cp \"$(command -v qed)\" ~/.local/bin/qed");
    world
}

fn qed(world: &World, words: &[&str]) -> Launch {
    world.program(world.path(PROGRAM), words)
}

#[test]
fn the_scripts_install_and_remove_a_release() {
    let world = world();
    let address = publish(&world, "7.0.0-rc.1", "");
    let script = |name| world.program("sh", &[]).stdin(world.read(name)).env_remove("QED_RELEASES_URL").run();
    script("~/dist/install.sh").ok().stdout_has("Installed qed 7.0.0-rc.1").stdout_has("not on your PATH");
    assert_eq!(world.files("~/.local").len(), 6);
    assert!(world.read("~/dist/qed.rb").contains(&world.read("~/dist/SHA256SUMS")[..64]));

    world.server.route(&address, Reply::raw("something else"));
    script("~/dist/install.sh").exits(1).stderr_has("checksum");
    qed(&world, &["--version"]).run().ok().prints("7.0.0-rc.1\n");
    script("~/dist/uninstall.sh").ok();
    assert!(world.files("~/.local").is_empty());
}

#[test]
fn an_update_is_verified_before_it_is_swapped_in() {
    let world = installed();
    let refused = |reason| {
        qed(&world, &["update"]).run().exits(1).stderr_has(reason);
        qed(&world, &["--version"]).run().ok().stdout_has(VERSION);
        assert_eq!(world.files("~/.local").len(), 3);
    };
    publish(&world, "0.0.1", "");
    qed(&world, &["update", "--force"]).run().ok().stdout_has("up to date");
    publish(&world, "7.0.0", "[ $PACKING ] || { echo GLIBC is too old >&2; exit 1; }");
    refused("GLIBC is too old");
    let address = publish(&world, "7.0.0", "");
    world.server.route(&address, Reply::raw("something else"));
    refused("checksum");
    qed(&world, &["update"]).env("QED_RELEASES_URL", "http://example.test").run().exits(1).stderr_has("https://");

    publish(&world, "7.0.0", "");
    qed(&world, &["/update"]).run().ok().stdout_has("-> 7.0.0");
    qed(&world, &["--version"]).run().ok().prints("7.0.0\n");
    assert_eq!(world.read("~/.local/share/man/man1/qed.1"), "man 7.0.0\n");
    assert_eq!(world.files("~/.local").len(), 3);
}

#[test]
fn a_package_managers_binary_is_left_to_it() {
    let world = installed();
    publish(&world, "7.0.0", "");
    world.write("~/.local/.crates.toml", "[v1]\n\"qed 0.1.0 (path+file:///src)\" = [\"qed\"]\n");
    qed(&world, &["update"]).run().exits(1).stderr_has("cargo install");
    qed(&world, &["/uninstall", "--yes"]).run().exits(1).stderr_has("cargo uninstall qed");
    assert!(world.exists(PROGRAM) && world.server.other_requests().is_empty());
}

#[test]
fn uninstalling_asks_and_spares_what_is_not_qeds_alone() {
    let world = installed();
    world.play([Reply::text("Hello.")], &[]).ok();
    let purge = ["/uninstall", "--purge", "--yes"];
    qed(&world, &["/uninstall"]).run().exits(3).stderr_has("--yes");
    qed(&world, &purge).env("QED_STATE_DIR", &world.home).run().exits(1).stderr_has("that you chose");
    qed(&world, &purge).env("PI_CODING_AGENT_DIR", world.path("~/.qed/pi")).run().exits(1).stderr_has("shared with pi");
    world.run(&["fleet", "create", "busy"]).ok();
    world.server.script([Reply::text("Never.").stall_after(0)]);
    world.run(&["fleet", "send", "busy", "Work"]).ok();
    world.server.wait_for_requests(1);
    let refused = qed(&world, &purge).run();
    world.run(&["fleet", "destroy", "busy"]).ok();
    refused.exits(1).stderr_has("in use");

    let shared = world.files("~/.pi");
    qed(&world, &purge).run().ok().stdout_has("Kept");
    assert_eq!(world.files("~/.local"), [world.path("~/.local/bin/other")]);
    assert_eq!((world.exists("~/.qed"), world.files("~/.pi")), (false, shared));
}

#[test]
fn the_screen_looks_for_a_new_version_once_a_day() {
    let world = installed();
    publish(&world, "7.0.0", "");
    world.settings(json!({"turnSummary": false}));
    let open = |skip: &str| qed(&world, &[]).env("PI_SKIP_VERSION_CHECK", skip).terminal(30, 100);
    let lingers = |skip| {
        open(skip).expect("test/m").enter("!sleep 2; echo lingered $((1 + 1))").expect("lingered 2");
    };
    lingers("1");
    assert!(world.server.requests_to(LIST).is_empty());
    open("").expect("qed 7.0.0 is out").expect("/update");
    lingers("");
    assert_eq!(world.server.requests_to(LIST).len(), 1);
    world.sh("touch -t 202001010000 ~/.qed/version-checked");
    open("").expect("qed 7.0.0 is out");
}

#[test]
fn bash_completes_subcommands_and_flags_and_the_man_page_has_them() {
    let world = world();
    let complete = |words: &str| {
        let ask = format!("COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))");
        let show = "_qed qed ${COMP_WORDS[COMP_CWORD]} ${COMP_WORDS[COMP_CWORD - 1]}; echo ${COMPREPLY[*]}";
        world.program("bash", &["-c", &format!("eval \"$(qed completions bash)\"; {ask}; {show}")]).run().ok()
    };
    complete("qed veri").prints("verify\n");
    complete("qed mission cre").prints("create\n");
    complete("qed mcp logi").prints("login\n");
    complete("qed --hidden-c").stdout_has("--hidden-check");
    for shell in ["zsh", "fish", "powershell"] {
        world.run(&["completions", shell]).ok().stdout_has("hidden-check");
    }
    world
        .run(&["completions", "man"])
        .ok()
        .stdout_has(".TH qed 1")
        .stdout_has("hidden\\-check")
        .stdout_has("qed mission");
}
