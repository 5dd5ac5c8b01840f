//! What each level and each mode of the sandbox makes of each kind of call.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::sync::Arc;

use qed_agent::{Claim, Effect, Execution};
use qed_exec::SandboxMode;
use qed_git::Snapshots;
use qed_guard::{Level, Ruling};

use crate::ground::{Ground, on_ground};

/// `expected` is the ruling under `risky`, `all` and `none`.
async fn check(ground: &Ground, cases: &[(Effect, &str)]) {
    for (effect, expected) in cases {
        let mut rulings = Vec::new();
        for level in [Level::Risky, Level::All, Level::None] {
            rulings.push(match ground.judge(effect, level).await {
                Ruling::Allow => "allow",
                Ruling::Ask(_) => "ask",
                Ruling::Refuse(_) => "refuse",
            });
        }
        assert_eq!(rulings.join(" "), *expected, "{effect:?}");
    }
}

fn wanting_out(ground: &Ground) -> Effect {
    Effect::Run(Execution { wants_out: true, ..ground.execution("make") })
}

#[test]
fn an_enforced_sandbox_leaves_questions_for_losses_and_for_leaving_it() {
    on_ground(async |ground| {
        let (home, project) = (&ground.home, &ground.project);
        symlink(home.join("notes"), project.join("link")).unwrap();
        let cases = [
            (Effect::Nothing, "allow allow allow"),
            (Effect::Unknown, "allow ask allow"),
            (Effect::Outside(Claim::ReadOnly), "allow ask allow"),
            (Effect::Outside(Claim::Neither), "allow ask allow"),
            (Effect::Outside(Claim::Destructive), "ask ask allow"),
            (Effect::Read(home.join("notes/keep.txt")), "allow allow allow"),
            (Effect::Read(home.join(".ssh/id_rsa")), "ask ask refuse"),
            (Effect::Write(project.join("README.md")), "allow ask allow"),
            (Effect::Write(project.join("data/app.db")), "ask ask allow"),
            (Effect::Write(project.join(".git/hooks/pre-commit")), "ask ask refuse"),
            (Effect::Write(home.join("new")), "ask ask refuse"),
            (ground.run("touch ~/new; rm -r src target $TMPDIR/scratch.txt link"), "allow ask allow"),
            (ground.run("git reset --hard"), "allow ask allow"),
            (ground.run("git -C ../other reset --hard"), "ask ask allow"),
            (ground.run("rm link/keep.txt"), "ask ask allow"),
            (ground.run("echo key >> ~/.ssh/authorized_keys"), "ask ask allow"),
            (wanting_out(&ground), "ask ask refuse"),
        ];
        check(&ground, &cases).await;
    });
}

#[test]
fn without_a_sandbox_or_a_workspace_it_matters_where_a_write_lands() {
    on_ground(async |ground| {
        let off = ground.with(SandboxMode::Off, true);
        let cases = [
            (off.run("touch new"), "allow ask allow"),
            (off.run("touch ~/new"), "ask ask allow"),
            (Effect::Write(off.home.join("new")), "ask ask allow"),
            (wanting_out(&off), "allow ask allow"),
        ];
        check(&off, &cases).await;
        let homeless = ground.with(SandboxMode::Workspace, false);
        check(&homeless, &[(off.run("touch new"), "ask ask allow"), (off.run("ls"), "allow ask allow")]).await;
        let creations = ["git clone --depth 1 ../other p", "git clone host:a/b.git", "git init p"];
        check(&homeless, &creations.map(|command| (off.run(command), "ask ask allow"))).await;
    });
}

#[test]
fn read_only_never_asks_about_a_write() {
    on_ground(async |ground| {
        let ground = ground.with(SandboxMode::ReadOnly, true);
        let cases = [
            (Effect::Write(ground.project.join("new")), "refuse refuse refuse"),
            (wanting_out(&ground), "refuse refuse refuse"),
            // The sandbox itself refuses this one.
            (ground.run("rm -r data"), "allow ask allow"),
        ];
        check(&ground, &cases).await;
    });
}

#[test]
fn a_case_is_undoable_only_if_a_snapshot_holds_all_of_it() {
    on_ground(async |ground| {
        for (command, undoable) in [
            ("rm src/old.rs; echo > new; mkdir a", true),
            ("rm -r target", false),
            ("rm $TMPDIR/scratch.txt", false),
            ("touch ~/new", false),
            ("echo >> data/app.db", false),
            ("make", false),
            ("git push", false),
        ] {
            let ruling = ground.judge(&ground.run(command), Level::All).await;
            assert!(matches!(&ruling, Ruling::Ask(case) if case.undoable == undoable), "{command}: {ruling:?}");
        }
    });
}

#[test]
fn a_yes_lifts_the_sandbox_only_for_what_the_sandbox_would_stop() {
    on_ground(async |ground| {
        for (command, needs_out) in [
            ("make", false),
            ("touch ~/new > data/app.db", false),
            ("git stash clear", false),
            ("git -C ../other stash clear", true),
            ("rm -r data ~/notes", true),
            ("rm -r data; git push", true),
        ] {
            let ruling = ground.judge(&ground.run(command), Level::All).await;
            assert!(matches!(&ruling, Ruling::Ask(case) if case.needs_out == needs_out), "{command}: {ruling:?}");
        }
    });
}

#[test]
fn an_ignored_log_may_be_overwritten_however_large() {
    on_ground(async |ground| {
        File::create(ground.project.join("debug.log")).unwrap().set_len(3 << 20).unwrap();
        check(&ground, &[(ground.run("npm test > debug.log"), "allow ask allow")]).await;
    });
}

#[test]
fn resetting_a_branch_asks_if_it_exists() {
    on_ground(async |ground| {
        let git = ground.project.join(".git");
        fs::write(git.join("HEAD"), "ref: refs/heads/loose\n").unwrap();
        fs::write(git.join("refs/heads/loose"), "").unwrap();
        fs::write(git.join("packed-refs"), "1234 refs/heads/packed\n").unwrap();
        let cases = [
            ("git checkout -B loose main", "ask ask allow"),
            ("git switch -C packed main", "ask ask allow"),
            ("git switch --force-create=packed", "ask ask allow"),
            ("git worktree add -B packed tree", "ask ask allow"),
            ("git branch -M packed", "ask ask allow"),
            ("git branch -M loose", "allow ask allow"),
            ("git checkout -B pack main", "allow ask allow"),
        ];
        check(&ground, &cases.map(|(command, expected)| (ground.run(command), expected))).await;
    });
}

#[test]
fn without_snapshots_ordinary_edits_go_ahead_and_deleting_asks() {
    on_ground(async |mut ground| {
        let too_large = Snapshots::temporary(Some(ground.project.clone()), 0);
        assert!(too_large.take().await.is_err());
        for snapshots in [Snapshots::temporary(None, u64::MAX), too_large] {
            ground.terrain.snapshots = Arc::new(snapshots);
            let cases = [
                (Effect::Write(ground.project.join("README.md")), "allow ask allow"),
                (ground.run("sed -i s/a/b/ src/*.rs; sort Makefile > new && mv new Makefile"), "allow ask allow"),
                (ground.run("echo > README.md; rm README.md"), "ask ask allow"),
                (ground.run("shred README.md"), "ask ask allow"),
                (ground.run("echo > data/app.db"), "ask ask allow"),
                (ground.run("echo > ~/notes/keep.txt"), "ask ask allow"),
            ];
            check(&ground, &cases).await;
        }
    });
}
