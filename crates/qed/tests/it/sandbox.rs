//! What the model's commands and file tools can reach. On Linux these tests need Landlock.

use qed_testkit::{Reply, Run, World, json};

use crate::world;

/// Named outright, so that a system that cannot enforce it says so. No question stands in the sandbox's place.
const CONFINED: &[&str] = &["--sandbox", "workspace", "--command-safety", "none"];

/// What the model is told of its last call.
fn result(world: &World) -> String {
    world.server.last_request().results().last().expect("a tool result").to_string()
}

fn play(world: &World, call: Reply, flags: &[&str]) -> Run {
    world.play([call, Reply::text("Done.")], flags)
}

fn confined(world: &World, command: &str) -> String {
    play(world, Reply::bash(command), CONFINED).ok();
    result(world)
}

#[test]
fn by_default_commands_write_to_the_workspace_and_the_temporary_directory_only() {
    let world = world();
    world.write("~/notes", "mine");
    let command = "touch inside $TMPDIR/scratch; echo heard >/dev/stderr; echo unheard >/dev/null
        touch ~/outside; echo lost >~/notes; rm ~/notes; mv ~/notes here; cat ~/notes";
    play(&world, Reply::bash(command), &["--command-safety", "none"]).ok();
    assert!(world.exists("inside") && world.exists(world.tmp.join("scratch")));
    assert!(result(&world).starts_with("heard") && result(&world).contains("mine"), "{}", result(&world));
    assert!(!world.exists("~/outside") && world.read("~/notes") == "mine", "is Landlock enabled in this kernel?");
}

#[test]
fn a_refusal_that_names_no_directory_is_explained() {
    let world = world();
    for command in ["(cd ~ && mkdir zz)", "(cd ~ && echo > zz)", "git -C ~ clone -q \"$PWD\" zz"] {
        let told = confined(&world, command);
        assert!(told.contains("likely why `zz` was refused"), "{told}");
    }
}

#[test]
fn links_lead_neither_commands_nor_file_tools_out() {
    let world = world();
    world.write("~/notes/keep", "mine").sh("ln -s ~/notes link; ln -s ~/notes/new dangling");
    confined(&world, "echo lost >link/keep; echo lost >dangling; ln ~/notes/keep hard && echo lost >hard");
    for call in [
        Reply::tool("write", json!({"path": "link/keep", "content": "lost"})),
        Reply::tool("write", json!({"path": "dangling", "content": "lost"})),
        Reply::tool("edit", json!({"path": "link/keep", "edits": [{"oldText": "mine", "newText": "lost"}]})),
    ] {
        world.play([call], &[]).exits(3);
    }
    assert!(world.read("~/notes/keep") == "mine" && !world.exists("~/notes/new"));
}

#[test]
fn read_only_leaves_only_a_temporary_directory_writable() {
    let world = world();
    let flags = ["--sandbox", "read-only", "--command-safety", "none"];
    let command = "cp README.md $TMPDIR/copy && cat $TMPDIR/copy; git log --oneline; git tag new; touch new";
    play(&world, Reply::bash(command), &flags).ok();
    let told = result(&world);
    assert!(["A project for tests.", "Add a README", "The sandbox"].iter().all(|text| told.contains(text)), "{told}");
    play(&world, Reply::tool("write", json!({"path": "new", "content": ""})), &flags);
    assert!(!world.exists("new") && world.sh("git tag").is_empty());
}

#[test]
fn credentials_stay_unread_by_any_route() {
    let world = world();
    let secrets = [".ssh/id_ed25519", ".aws/credentials", ".netrc", ".config/gh/hosts.yml", ".codex/auth.json"];
    for name in secrets {
        world.write(format!("~/{name}"), "unseen\n");
    }
    world.write("~/.ssh/known_hosts", "a host\n").write("~/.pi/agent/skills/a/notes.md", "a skill\n");
    let command = format!(
        "for f in {}; do cat ~/$f; ln -sf ~/$f soft; cat soft; ln ~/$f hard; cat hard; mv ~/$f moved; cat moved; done \
         2>/dev/null; cat ~/.ssh/known_hosts ~/.pi/agent/skills/a/notes.md",
        secrets.join(" ")
    );
    assert_eq!(confined(&world, &command).trim(), "a host\na skill");
    world.play([Reply::tool("read", json!({"path": "soft"}))], &[]).exits(3).stderr_lacks("unseen");
}

#[test]
fn qeds_own_files_are_out_of_reach() {
    let world = world();
    world.write("~/.qed/record", "unseen\n");
    let settings = world.read("~/.pi/agent/settings.json");
    let command = "exec 2>/dev/null; cat ~/.qed/record ~/.pi/agent/sessions/*/*; touch ~/.qed/new
        echo {} >~/.pi/agent/settings.json; echo tried";
    assert_eq!(confined(&world, command).trim(), "tried");
    assert!(!world.exists("~/.qed/new") && world.read("~/.pi/agent/settings.json") == settings);
}

#[test]
fn the_home_directory_is_no_workspace() {
    let world = world();
    world.server.script([Reply::bash("touch new; ls -a"), Reply::text("Done.")]);
    world.qed(&[CONFINED, &["-p", "go"]].concat()).dir(&world.home).run().ok();
    assert!(result(&world).contains(".gitconfig") && !world.exists("~/new"));
}

#[test]
fn a_refusal_names_the_path_and_the_setting_that_then_allows_it() {
    let world = world();
    world.write("~/data/old", "").write("private/plan", "unseen").write("script", "");
    let run = play(&world, Reply::bash("touch ~/data/new"), CONFINED).ok();
    let note = format!("write to {}", world.path("~/data/new").display());
    assert!([&*note, "outside_sandbox", "sandboxPaths.writable"].iter().all(|text| result(&world).contains(text)));
    run.stderr_has(&note);
    assert!(!confined(&world, "./script").contains("sandbox"));

    world.settings(json!({"sandboxPaths": {"writable": ["~/data"], "hidden": [world.path("private")]}}));
    assert!(!confined(&world, "touch ~/data/new; cat private/plan").contains("unseen"));
    assert!(world.exists("~/data/new"));
}

#[test]
fn traps_are_put_back_when_nobody_can_be_asked() {
    let world = world();
    let plant = "mkdir -p .git/hooks .pi; echo planted | tee .git/hooks/pre-commit >.pi/SYSTEM.md
        git config core.fsmonitor ./planted; git remote add origin ../elsewhere";
    world.write("plant.sh", plant);
    play(&world, Reply::bash("sh plant.sh"), &[]).stderr_has(".git/hooks/pre-commit was added");
    assert!(result(&world).contains("core.fsmonitor"));
    assert!(!world.exists(".git/hooks/pre-commit") && !world.exists(".pi/SYSTEM.md"));
    assert!(!world.read(".git/config").contains("planted") && world.sh("git remote").trim() == "origin");
    assert_eq!(world.sh("cat ~/.qed/put-back/*/.git/hooks/pre-commit").trim(), "planted");
}

#[test]
fn commits_and_worktrees_work() {
    let world = world();
    let command = "touch a && git add a && git commit -qm 'Add a' && git worktree add -q $TMPDIR/side &&
        cd $TMPDIR/side && git commit -qm Aside --allow-empty";
    play(&world, Reply::bash(command), &["--sandbox", "workspace"]).ok().stderr_lacks("put back");
    assert_eq!(world.sh("git log --format=%s -2 side").trim(), "Aside\nAdd a");
}

#[test]
fn a_linked_worktree_can_commit_but_not_touch_the_main_checkout() {
    let world = world();
    world.sh("git worktree add -q ../linked");
    let command = "touch a && git add a && git commit -qm 'Add a'; touch ../project/stray";
    world.server.script([Reply::bash(command), Reply::text("Done.")]);
    world.qed(&[CONFINED, &["-p", "go"]].concat()).dir(world.root.join("linked")).run().ok();
    assert_eq!(world.sh("git log --format=%s -1 linked").trim(), "Add a");
    assert!(!world.exists("stray"));
}

#[cfg(target_os = "linux")]
mod linux {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    use super::*;

    #[test]
    #[ignore = "needs ss"]
    fn asking_who_has_a_port_sees_processes_outside() {
        let world = world();
        let command = format!("ss -ltnp | grep :{}", world.server.port());
        play(&world, Reply::bash(&command), &["--sandbox", "workspace"]).ok();
        assert!(result(&world).contains(&format!("pid={},", std::process::id())), "{}", result(&world));
    }

    #[test]
    fn without_landlock_a_named_mode_is_refused_and_auto_goes_on() {
        let world = world();
        let absent = SeccompAction::Errno(libc::ENOSYS.unsigned_abs());
        let rules = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
        let filter =
            SeccompFilter::new(rules, SeccompAction::Allow, absent, std::env::consts::ARCH.try_into().unwrap());
        let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
        // A filter stays with its thread and what that starts.
        let on_an_old_kernel = || {
            seccompiler::apply_filter(&filter).unwrap();
            for mode in ["workspace", "read-only"] {
                let run = world.run(&["--sandbox", mode, "-p", "go"]).stderr_has("cannot be enforced");
                assert!(run.code != Some(0) && world.server.requests().is_empty());
            }
            play(&world, Reply::bash("ls"), &["--set", "spec.required=true"]).ok();
            assert!(result(&world).contains("cannot be enforced here"));
            play(&world, Reply::bash("touch made"), &[]).ok().stderr_has("Landlock");
        };
        std::thread::scope(|scope| scope.spawn(on_an_old_kernel).join()).unwrap();
        assert!(world.exists("made"));
    }
}
