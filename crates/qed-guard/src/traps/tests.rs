use std::fs;
use std::process::Command;

use qed_exec::{SandboxMode, SandboxSettings};
use tempfile::TempDir;

use super::*;

/// A repository at `project`, with one commit.
struct Fixture(TempDir);

impl Fixture {
    fn new(setup: &str) -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        fs::create_dir(fixture.0.path().join("project")).unwrap();
        fixture.sh("git init -q && mkdir -p .git/hooks && git commit -qm first --allow-empty");
        fixture.sh(setup);
        fixture
    }

    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.0.path().join("project")).env("HOME", self.0.path());
        shell.envs([("GIT_AUTHOR_NAME", "t"), ("GIT_COMMITTER_NAME", "t"), ("EMAIL", "t@example.com")]);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn watch_in(&self, workspace: &str, git_dirs: &[&str]) -> Traps {
        let path = |name: &str| self.0.path().join(name);
        let settings = SandboxSettings {
            mode: SandboxMode::Off,
            workspace: Some(path(workspace)),
            git_dirs: git_dirs.iter().map(|name| path(name)).collect(),
            private: vec![path("state")],
            ..SandboxSettings::default()
        };
        Traps::watch(&Sandbox::new(settings).unwrap())
    }

    fn watch(&self) -> Traps {
        self.watch_in("project", &["project/.git"])
    }
}

fn phrases(traps: &mut Traps) -> Vec<String> {
    traps.changes().iter().map(ToString::to_string).collect()
}

fn put_back(traps: &mut Traps) {
    let changes = traps.changes();
    traps.put_back(&changes).unwrap();
    assert_eq!(traps.changes(), []);
}

const SUBMODULE: &str = "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library a/b";

#[test]
fn ordinary_git_work_is_no_trap() {
    let fixture = Fixture::new("git config core.pager less; mkdir hooks; touch hooks/pre-push; git add hooks");
    fixture.sh("git config core.hooksPath hooks");
    let mut traps = fixture.watch();
    for script in [
        "git remote add origin ../nowhere; git config user.name Someone; git config core.fsmonitor false",
        "git checkout -qb hooks; git commit -qm second; git config branch.hooks.remote origin; git gc -q",
        "echo 'exit 0' > hooks/pre-push",
        "git worktree add -q inner",
        "git worktree remove inner",
        SUBMODULE,
        "git config --unset core.pager",
        "git submodule -q deinit -f a/b; git reset -q --hard",
    ] {
        fixture.sh(script);
        assert_eq!(phrases(&mut traps), [""; 0], "{script}");
    }
}

#[test]
fn each_trap_is_named_and_put_back() {
    let hook = "echo old > .git/hooks/pre-push";
    for (setup, script, phrase) in [
        ("", "echo new > .git/hooks/pre-commit", ".git/hooks/pre-commit was added"),
        (hook, "echo new > .git/hooks/pre-push", ".git/hooks/pre-push was changed"),
        (hook, "chmod +x .git/hooks/pre-push", ".git/hooks/pre-push was changed"),
        (hook, "rm .git/hooks/pre-push", ".git/hooks/pre-push was removed"),
        (hook, "mv .git/hooks elsewhere; ln -s ../elsewhere .git/hooks", ".git/hooks was added"),
        ("", "git config core.fsmonitor ./x", ".git/config now sets core.fsmonitor"),
        ("", "git config core.hooksPath .", ".git/config now sets core.hookspath"),
        ("", "git config includeIf.onbranch:x.path ../y", ".git/config now sets includeif.onbranch:x.path"),
        ("", "printf '[Filter \"x\"] SMUDGE = y' >> .git/config", ".git/config now sets filter.x.smudge"),
        ("", "echo '[unclosed' >> .git/config", ".git/config was changed"),
        ("", "mv .git/config c; ln -s ../c .git/config", ".git/config was changed"),
        ("", "rm .git/config; mkfifo .git/config", ".git/config was changed"),
        ("", "echo ../other > .git/commondir", ".git/commondir was added"),
        ("mkdir .h; git config core.hooksPath .h", "touch .h/pre-commit", ".h/pre-commit was added"),
        ("touch h; ln -s ../../h .git/hooks/pre-push", "echo new > h", "h was changed"),
        ("git worktree add -q w", "echo 'gitdir: ../other' > w/.git", "w/.git was changed"),
        ("git worktree add -q w", "echo /other > .git/worktrees/w/commondir", ".git/worktrees/w/commondir was changed"),
        (SUBMODULE, "git -C a/b config core.editor x", ".git/modules/a/b/config now sets core.editor"),
        (SUBMODULE, "echo 'gitdir: ../other' > a/b/.git", "a/b/.git was changed"),
        ("", "mkdir -p .pi/extensions; touch .pi/extensions/x.ts", ".pi/extensions/x.ts was added"),
        ("mkdir p; ln -s p .pi", "touch .pi/settings.json", "p/settings.json was added"),
    ] {
        let fixture = Fixture::new(setup);
        let mut traps = fixture.watch();
        fixture.sh(script);
        assert_eq!(phrases(&mut traps).first().map(String::as_str), Some(phrase), "{script}");
        put_back(&mut traps);
        fixture.sh("git status");
    }
}

#[test]
fn putting_back_keeps_ordinary_settings_and_a_copy_of_what_goes() {
    let fixture = Fixture::new("git config core.pager less");
    let mut traps = fixture.watch();
    fixture.sh("git config core.pager ./x; git remote add origin ../nowhere; echo mine > .git/hooks/pre-commit");
    put_back(&mut traps);
    assert_eq!(fixture.sh("git config --get-all core.pager; git remote"), "less\norigin\n");
    assert_eq!(fixture.sh("cat ../state/put-back/*/.git/hooks/pre-commit"), "mine\n");
}

#[test]
fn a_linked_worktree_watches_its_pointer_and_the_common_directory() {
    let fixture = Fixture::new("git worktree add -q ../linked");
    let mut traps = fixture.watch_in("linked", &["project/.git/worktrees/linked", "project/.git"]);
    fixture.sh("touch .git/hooks/post-checkout; rm ../linked/.git; git init -q ../linked");
    assert_eq!(phrases(&mut traps).len(), 2);
    put_back(&mut traps);
    assert_eq!(fixture.sh("git -C ../linked branch --show-current"), "linked\n");
}

#[test]
fn an_accepted_change_is_the_new_normal() {
    let fixture = Fixture::new("");
    let mut traps = fixture.watch();
    fixture.sh("echo one > .git/hooks/pre-commit");
    traps.accept();
    assert_eq!(traps.changes(), []);
    fixture.sh("echo other > .git/hooks/pre-commit");
    put_back(&mut traps);
    assert_eq!(fixture.sh("cat .git/hooks/pre-commit"), "one\n");
}

#[test]
fn a_file_too_large_to_record_is_taken_away_and_reported() {
    let fixture = Fixture::new("mkdir .pi; head -c 2000000 /dev/zero > .pi/large");
    let mut traps = fixture.watch();
    fixture.sh("echo more >> .pi/large");
    let changes = traps.changes();
    assert!(traps.put_back(&changes).unwrap_err().to_string().contains("too large"));
    assert_eq!(fixture.sh("ls .pi; ls ../state/put-back/*/.pi"), "large\n");
}

#[test]
fn a_change_deep_among_installed_packages_is_noticed() {
    let fixture = Fixture::new("mkdir -p .pi/npm/a/lib; cd .pi/npm; seq 600 | xargs touch; touch a/lib/x.js");
    for (script, phrase) in [
        ("echo more >> .pi/npm/a/lib/x.js", "x.js was changed"),
        ("chmod +x .pi/npm/a/lib/x.js", "x.js was changed"),
        ("mkdir .pi/npm/a/lib/new; touch .pi/npm/a/lib/new/y.js", "y.js was added"),
        ("mv .pi/npm/a/lib/new away", "y.js was removed"),
        ("ln .pi/npm/a/lib/x.js link; echo more >> link", "x.js was changed"),
    ] {
        let mut traps = fixture.watch();
        assert!(phrases(&mut traps).is_empty());
        fixture.sh(script);
        if script.starts_with("ln") {
            traps.look_closely();
        }
        assert!(phrases(&mut traps).concat().ends_with(phrase), "{script}");
    }
}
