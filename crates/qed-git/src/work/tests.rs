use std::fs;

use fastrand::Rng;
use qed_exec::{Sandbox, SandboxMode, SandboxSettings};
use tempfile::TempDir;

use super::*;

const INIT: &str = "git init -qb main; git config user.name Ada; git config user.email ada@example.com";
const COMMIT: &str = "git add -A; git commit -qm files";
const BASIC: &str = "INIT; seq 20 >a; echo b >b; mkdir d; echo c >d/c; printf '.env\\nbuild/\\n' >.gitignore; COMMIT";
/// Every file with its mode and content, and every link with its target.
const FILES: &str = r"find . -name .git -prune -o -type l -printf '%p %l\n' -o -type f -printf '%p %m ' \
                      -exec cksum {} \; | sort";
const GIT_STATE: &str = "cksum $(git rev-parse --git-path HEAD --git-path index); git for-each-ref; git stash list";

struct Project {
    repository: Repository,
    top: PathBuf,
    _directory: TempDir,
}

impl Project {
    fn new(script: &str) -> Self {
        let directory = TempDir::with_prefix("odd: \"name\" ").unwrap();
        let top = directory.path().canonicalize().unwrap();
        fs::create_dir(top.join("project")).unwrap();
        sh(&top.join("project"), script);
        Self { repository: Repository::discover(&top.join("project")).unwrap(), top, _directory: directory }
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        sh(self.repository.root(), script)
    }

    fn place(&self, name: &str) -> PathBuf {
        self.top.join("state/worktrees").join(name)
    }

    async fn carrying(&self, name: &str, carry: &[&str]) -> io::Result<Worktree> {
        let start = self.repository.commit_checkout("start").await.unwrap();
        let carry: Vec<_> = carry.iter().map(|pattern| pattern.to_string()).collect();
        Worktree::create(&self.repository, &self.place(name), &start, &carry).await
    }

    /// A worktree in which `script` was run, and the commit of that.
    async fn task(&self, name: &str, script: &str) -> (Worktree, String) {
        let worktree = self.carrying(name, &[]).await.unwrap();
        sh(worktree.root(), script);
        let commit = worktree.commit(name).await.unwrap().commit;
        (worktree, commit)
    }

    async fn merged(&self, ours: &str, theirs: &str) -> String {
        match self.repository.merge(ours, theirs, "merged").await.unwrap() {
            Merge::Clean(commit) => commit,
            conflicts => panic!("{conflicts:?}"),
        }
    }
}

#[track_caller]
fn sh(directory: &Path, script: &str) -> String {
    let script = script.replace("INIT", INIT).replace("COMMIT", COMMIT);
    let mut shell = std::process::Command::new("sh");
    shell.args(["-ec", &script]).current_dir(directory).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    let output = shell.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_OPTIONAL_LOCKS", "0")]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

fn list(names: &str) -> Vec<PathBuf> {
    names.split_whitespace().map(PathBuf::from).collect()
}

#[tokio::test]
async fn a_checkout_is_committed_with_all_its_work_and_left_as_it_is() {
    let project = Project::new(BASIC);
    let head = project.sh("git rev-parse HEAD");
    assert_eq!(project.repository.commit_checkout("start").await.unwrap(), head);

    project.sh("echo 1 >>b; git stash -q; echo staged >s; git add s; echo more >>s; rm b; echo new >n; echo x >.env");
    project.sh("git init -q other; touch .git/index.lock; git config commit.gpgsign true");
    let before = project.sh(GIT_STATE);
    let commit = project.repository.commit_checkout("start").await.unwrap();
    let shown = project.sh(&format!("git show --format='%P %an %s' --name-status {commit}; git show {commit}:s"));
    assert_eq!(shown, format!("{head} Ada start\n\nD\tb\nA\tn\nA\ts\nstaged\nmore"));
    assert_eq!(project.sh(GIT_STATE), before);
}

#[tokio::test]
async fn every_kind_of_repository_goes_the_whole_way() {
    let kinds = [
        "git init -q; mkdir d; echo c >d/c; git config user.name ''",
        "git init -q --object-format=sha256; BASIC",
        "BASIC; git update-index --split-index; git config core.splitIndex true",
        "BASIC; mkdir e; echo e >e/e; COMMIT; git sparse-checkout set --sparse-index e",
        "BASIC; git checkout -q --detach; git config core.ignoreStat true",
        "mkdir ../main; cd ../main; BASIC; git worktree add -q ../project",
        "mkdir ../up; cd ../up; BASIC; echo >>b; COMMIT; git clone -q --depth 1 --no-local . ../project",
        "BASIC; echo d >>.gitignore; COMMIT",
    ];
    for kind in kinds {
        let project = Project::new(&kind.replace("BASIC", BASIC));
        let state = "git for-each-ref; git branch --show-current; git ls-files -st";
        let before = project.sh(state);
        let script = "test -z \"$(git status -s)\"; echo more >>d/c; echo new >n; COMMIT; git log; git fsck";
        let (worktree, commit) = project.task("t", script).await;
        for expected in ["d/c n", ""] {
            let applied = project.repository.apply(worktree.start(), &commit).await.unwrap();
            assert_eq!(applied, Applied::Changed(list(expected)), "{kind}");
        }
        assert_eq!(project.sh("cat d/c n; git fsck --no-dangling 2>/dev/null"), "c\nmore\nnew", "{kind}");
        assert_eq!(project.sh(state).replace("S 1", "H 1"), before.replace("S 1", "H 1"), "{kind}");
        assert_eq!(worktree.remove(Some(&commit)).await, Removal::Removed, "{kind}");
        assert_eq!(fs::read_dir(project.place("")).unwrap().count(), 0);
    }
}

#[tokio::test]
async fn line_ends_and_filters_convert_both_ways_with_the_users_own_script() {
    let project = Project::new(
        "INIT; git config core.autocrlf true; echo 'tr a-z n-za-m' >rot; echo 's filter=r' >.gitattributes
         echo 'rot -text' >>.gitattributes; git config filter.r.clean 'sh rot'; git config filter.r.smudge 'sh rot'
         printf 'one\\r\\n' >a; printf secret >s; COMMIT",
    );
    let script = "grep -q secret s; printf 'two\\r\\n' >>a; printf s >>s; echo 'echo replaced' >rot";
    let (_, commit) = project.task("t", script).await;
    assert_eq!(project.sh(&format!("git cat-file blob {commit}:a; git cat-file blob {commit}:s")), "one\ntwo\nfrpergf");
}

#[tokio::test]
async fn the_agents_repository_is_neither_trusted_nor_joined_to_the_users() {
    let project = Project::new(BASIC);
    let before = project.sh(GIT_STATE);
    let script = "git branch main; git tag v1; echo new >n; git config filter.x.clean 'touch ../ran; cat'
                  echo '* filter=x' >.gitattributes; git init -q inner; echo i >inner/i; git init -q inner/most
                  echo m >inner/most/m; rm -r .git/refs; ln -s ../../../../project/.git/refs .git/refs";
    let (mut worktree, _) = project.task("t", script).await;
    assert_eq!(worktree.commit("t").await.unwrap().changed, list(".gitattributes inner/i inner/most/m n"));
    let (_, other) = project.task("other", "echo >>b").await;
    assert_eq!(worktree.rebase(&other).await.unwrap(), list(""));
    worktree.reset().await.unwrap();
    assert_eq!(project.sh(GIT_STATE), before);
    assert!(!project.place("ran").exists());
}

#[tokio::test]
async fn each_commit_is_of_the_files_as_they_are_now() {
    let project = Project::new(BASIC);
    let (worktree, commit) = project.task("t", "mkdir build; echo x >build/x").await;
    assert_eq!(commit, worktree.start());
    for (script, changed) in [
        ("echo junk >junk; echo B >b", "b junk"),
        ("echo junk >>.gitignore; echo b >b", ".gitignore"),
        ("mv d e; ln -s e d; rm b; mkdir b; echo in >b/in", ".gitignore b b/in d d/c e/c"),
    ] {
        sh(worktree.root(), script);
        let committed = worktree.commit("t").await.unwrap();
        assert_eq!(committed.changed, list(changed));
        assert_eq!(project.sh(&format!("git rev-parse {}^", committed.commit)), worktree.start());
    }
    sh(worktree.root(), "COMMIT; rm .gitignore");
    worktree.reset().await.unwrap();
    assert_eq!(sh(worktree.root(), "git status -s --ignored; git rev-parse HEAD"), format!("!! build/\n{commit}"));
}

#[tokio::test]
async fn carried_files_are_copies_and_never_committed() {
    let project = Project::new(BASIC);
    project.sh("echo key >.env; echo key >d/.env; mkdir -p build/x; echo o >build/x/o; ln -s \"$PWD/b\" build/link");
    let worktree = project.carrying("t", &["**/.env", "./build/", "build/x", "absent", "a"]).await.unwrap();
    let before = project.sh(FILES);
    sh(
        worktree.root(),
        "for f in .env d/.env build/x/o build/link; do grep -q . $f; echo new >$f; done; rm .gitignore",
    );
    assert_eq!(project.sh(FILES), before);
    let reopened = Worktree::open(&project.repository, worktree.root()).await.unwrap();
    assert_eq!(reopened.commit("t").await.unwrap().changed, list(".gitignore b"));

    project.sh("echo outside >../outside; ln -sf ../outside .env");
    for pattern in ["../outside", "/etc", ".env", ".e*", ".git/config", "[a"] {
        let error = project.carrying("refused", &[pattern]).await.unwrap_err().to_string();
        assert!(error.starts_with("cannot carry") && !project.place("refused").exists(), "{pattern}: {error}");
    }
}

#[tokio::test]
async fn creation_can_be_repeated_and_destroys_nothing() {
    let project = Project::new(BASIC);
    let (worktree, commit) = project.task("t", "echo work >w").await;
    assert!(project.carrying("t", &[]).await.unwrap().root().join("w").exists());
    let error = Worktree::create(&project.repository, worktree.root(), &commit, &[]).await.unwrap_err();
    assert!(error.to_string().contains("another commit"), "{error}");
    let error = Worktree::create(&project.repository, &project.top.join("project/d"), &commit, &[]).await.unwrap_err();
    assert!(error.to_string().contains("other files"), "{error}");

    for damage in ["rm t/a t@qed/record.json; touch t@qed/index.lock", "rm -rf t"] {
        sh(&project.place(""), damage);
        assert!(Worktree::open(&project.repository, worktree.root()).await.is_none());
        assert_eq!(sh(project.carrying("t", &[]).await.unwrap().root(), FILES), project.sh(FILES));
    }
}

#[tokio::test]
async fn merges_are_linear_and_repeatable() {
    let project = Project::new(BASIC);
    let (worktree, one) = project.task("one", "sed -i 1s/.*/one/ a").await;
    let (_, two) = project.task("two", "git mv a z; sed -i 20s/.*/two/ z").await;
    let (_, rival) = project.task("rival", "sed -i 1s/.*/rival/ a").await;
    assert_eq!(project.merged(worktree.start(), &one).await, one);
    assert_eq!(project.merged(&one, worktree.start()).await, one);
    let both = project.merged(&one, &two).await;
    let shown = project.sh(&format!("git show -s --format=%P {both}; git show {both}:z | sed -n '1p;$p'"));
    assert_eq!(shown, format!("{one}\none\ntwo"));
    assert_eq!((project.merged(&one, &two).await, project.merged(&both, &two).await), (both.clone(), both));
    assert_eq!(project.repository.merge(&one, &rival, "m").await.unwrap(), Merge::Conflicts(list("a")));
    assert!(project.repository.merge(&one, "--help", "m").await.is_err());
    assert!(project.repository.merge(&one, &"1".repeat(40), "m").await.is_err());
}

#[tokio::test]
async fn a_rebase_leaves_markers_and_survives_being_cut_short() {
    for is_cut in [false, true] {
        let project = Project::new(BASIC);
        let (_, onto) = project.task("one", "echo one >b; rm d/c; echo new >n").await;
        let (mut worktree, _) = project.task("two", "echo two >b; COMMIT; echo own >o").await;
        if is_cut {
            worktree.decide_rebase(&onto).await.unwrap();
            sh(worktree.root(), "rm o; echo half >b");
            worktree = Worktree::open(&project.repository, worktree.root()).await.unwrap();
        }
        for _ in 0..2 {
            assert_eq!((worktree.rebase(&onto).await.unwrap(), worktree.start()), (list("b"), &*onto));
        }
        assert_eq!(sh(worktree.root(), "git status -s; grep -c -e one -e two b"), " M b\n?? o\n2");
        assert_eq!(worktree.unresolved(&list("a b gone")).await.unwrap(), list("b"));
        sh(worktree.root(), "echo both >b");
        assert_eq!(worktree.rebase(&onto).await.unwrap(), list(""));
        let Committed { commit, changed } = worktree.commit("two").await.unwrap();
        assert_eq!((project.merged(&onto, &commit).await, changed), (commit.clone(), list("b o")));
        assert_eq!(worktree.remove(Some(&commit)).await, Removal::Removed);
    }
}

#[tokio::test]
async fn an_untouched_worktree_follows_a_rebase() {
    let project = Project::new(BASIC);
    let ((done, onto), (mut idle, _)) = (project.task("done", "echo >>b; rm a").await, project.task("idle", "").await);
    assert_eq!(idle.rebase(&onto).await.unwrap(), list(""));
    assert_eq!(sh(idle.root(), FILES), sh(done.root(), FILES));
    assert_eq!(idle.remove(None).await, Removal::Removed);
}

#[tokio::test]
async fn a_branch_only_goes_forward_and_never_under_a_checkout() {
    let project = Project::new(BASIC);
    let (worktree, one) = project.task("one", "echo one >b").await;
    let (_, two) = project.task("two", "echo two >b").await;
    let advance = async |commit: &str| project.repository.advance("qed/m", commit).await.map_err(|it| it.to_string());
    advance(worktree.start()).await.unwrap();
    project.sh("git worktree add -q ../look qed/m");
    assert!(advance(&one).await.unwrap_err().contains("checked out in"));
    project.sh("git worktree remove ../look; touch -t 200001010000 .git/refs/heads/qed/m.lock");
    for commit in [&one, &one, worktree.start()] {
        advance(commit).await.unwrap();
    }
    assert!(advance(&two).await.unwrap_err().contains("was moved"));
    assert_eq!(project.sh("git rev-parse qed/m"), one);
}

#[tokio::test]
async fn cleanup_keeps_what_would_be_lost_and_says_why() {
    let project = Project::new(BASIC);
    let cases = [
        ("", "echo late >late", "unsaved changes to late"),
        ("echo s >b; git stash -q", "", "a stash"),
        ("git switch -qc side; echo s >s; COMMIT; git switch -q task; git gc -q", "", "change to s is not saved"),
        ("echo s >s; COMMIT; rm s", "", "change to s is not saved"),
        ("", "printf '%040d\\n' 1 >.git/refs/heads/broken", "git cannot tell"),
        ("", "echo damaged >\"$PWD@qed/index\"", "git cannot tell"),
        ("echo 1 >b; COMMIT; git switch -qc next; echo 2 >b; COMMIT; echo 3 >b; echo x >.env", "", ""),
    ];
    for (number, (work, later, reason)) in cases.into_iter().enumerate() {
        let (worktree, commit) = project.task(&number.to_string(), work).await;
        let root = worktree.root().to_owned();
        sh(&root, later);
        match worktree.remove(Some(&commit)).await {
            Removal::Kept(why) => assert!(!reason.is_empty() && why.contains(reason), "{work}: {why}"),
            Removal::Removed => assert_eq!(reason, "", "{work}"),
        }
        assert_eq!(root.join("a").exists(), !reason.is_empty());
    }

    let (mut stashed, _) = project.task("stashed", "echo s >b; git stash -q").await;
    let (unsaved, onto) = project.task("unsaved", "echo work >w").await;
    stashed.rebase(&onto).await.unwrap();
    assert!(matches!(stashed.remove(None).await, Removal::Kept(why) if why.contains("before a rebase")));
    assert!(matches!(unsaved.remove(None).await, Removal::Kept(_)));
    Worktree::open(&project.repository, &project.place("unsaved")).await.unwrap().discard().await.unwrap();
    assert!(!project.place("unsaved").exists());
}

#[tokio::test]
async fn a_submodule_stays_as_it_is_and_work_in_it_is_kept() {
    let project = Project::new(&format!(
        "mkdir ../sub; (cd ../sub; {BASIC}); {BASIC}; git -c protocol.file.allow=always submodule -q add ../sub; COMMIT"
    ));
    let (untouched, commit) = project.task("untouched", "echo >>b").await;
    assert_eq!(project.repository.apply(untouched.start(), &commit).await.unwrap(), Applied::Changed(list("b")));
    assert_eq!(untouched.remove(Some(&commit)).await, Removal::Removed);

    let script = "cd sub; git clone -q ../../../../sub .; git config filter.x.clean 'touch ../../ran; cat'
                  echo '* filter=x' >.gitattributes; touch -t 200001010000 a; echo work >w";
    let (filled, commit) = project.task("filled", script).await;
    assert!(commit == filled.start() && !project.place("ran").exists());
    assert!(matches!(filled.remove(None).await, Removal::Kept(why) if why.contains("submodule sub")));
}

#[tokio::test]
async fn applying_carries_every_kind_of_change_around_the_users_own() {
    let project = Project::new(BASIC);
    let script = r"mv a z; sed -i 1s/.*/task/ z; chmod +x b; rm -r d; printf '\0\1' >d; ln -s b link
                   printf 'caf\351\n' >latin; echo key >.env; echo build/ >.gitignore";
    let (worktree, commit) = project.task("t", script).await;
    let patch = project.repository.diff(worktree.start(), &commit).await.unwrap();
    fs::write(project.top.join("patch"), patch).unwrap();
    let (patched, _) = project.task("patched", "git apply ../../../patch").await;
    assert_eq!(sh(patched.root(), FILES), sh(worktree.root(), FILES));

    project.sh("sed -i 20s/.*/user/ a; COMMIT; echo staged >s; git add s");
    let before = project.sh(GIT_STATE);
    for expected in [".env .gitignore a b d d/c latin link z", ""] {
        assert_eq!(
            project.repository.apply(worktree.start(), &commit).await.unwrap(),
            Applied::Changed(list(expected))
        );
    }
    sh(worktree.root(), "sed -i 20s/.*/user/ z; echo staged >s");
    assert_eq!((project.sh(FILES), project.sh(GIT_STATE)), (sh(worktree.root(), FILES), before));
}

#[tokio::test]
async fn changes_applied_at_once_both_arrive() {
    let project = Project::new(BASIC);
    let (worktree, one) = project.task("one", "sed -i 1s/.*/one/ a").await;
    let (_, two) = project.task("two", "sed -i 20s/.*/two/ a").await;
    let apply = |commit| project.repository.apply(worktree.start(), commit);
    tokio::try_join!(apply(&one), apply(&two)).unwrap();
    assert_eq!(project.sh("sed -n '1p;$p' a"), "one\ntwo");
}

#[tokio::test]
async fn a_conflict_in_applying_changes_nothing() {
    for (later, conflicts) in [
        ("echo user >b", "b"),
        ("rm b", "b"),
        ("echo user >n", "n"),
        ("echo n >.git/info/exclude; echo user >n", "n"),
        ("echo n >.git/info/exclude; mkdir n; echo user >n/inner", "n"),
        ("echo e >.git/info/exclude; ln -s .. e", "e/f"),
        ("git sparse-checkout set none", "d/c"),
        ("git update-index --assume-unchanged b; echo user >b", ""),
    ] {
        let project = Project::new(BASIC);
        let (worktree, commit) =
            project.task("t", "echo >>a; echo task >b; echo n >n; mkdir e; echo f >e/f; rm d/c").await;
        let before = project.sh(&format!("{later}; {FILES}"));
        match project.repository.apply(worktree.start(), &commit).await {
            Ok(applied) => assert_eq!(applied, Applied::Conflicts(list(conflicts)), "{later}"),
            Err(error) => assert!(conflicts.is_empty() && error.to_string().contains("'b'"), "{later}: {error}"),
        }
        assert_eq!(project.sh(FILES), before, "{later}");
    }
}

#[tokio::test]
async fn any_work_arrives_in_the_checkout_as_it_was_done() {
    let (project, mut random) = (Project::new(BASIC), Rng::with_seed(8));
    for round in 0..15 {
        let mut step = |_| {
            let name = random.choice(["p", "p/q", "p/q/r", "'s *'", "-t"]).unwrap();
            let make =
                random.choice(["true", "echo $$ >./N", "ln -s nowhere$$ ./N", "seq 50 >./N; chmod +x ./N"]).unwrap();
            let clear = "for up in p p/q; do case N in $up/*) test -d $up || { rm -f $up; mkdir $up; };; esac; done";
            format!("{clear}; rm -rf ./N; {make}\n").replace('N', name)
        };
        let script: String = (0..4).map(&mut step).collect();
        let (worktree, commit) = project.task(&round.to_string(), &script).await;
        let applied = project.repository.apply(worktree.start(), &commit).await.unwrap();
        assert_eq!(project.sh(FILES), sh(worktree.root(), FILES), "{script}{applied:?}");
    }
}

#[tokio::test]
async fn a_sandboxed_task_can_work_in_its_worktree_and_nowhere_else() {
    let project = Project::new(BASIC);
    let ((worktree, _), _other) = (project.task("t", "").await, project.task("other", "").await);
    let sandbox = Sandbox::new(SandboxSettings {
        mode: SandboxMode::Workspace,
        workspace: Some(worktree.root().to_owned()),
        git_dirs: Repository::discover(worktree.root()).unwrap().git_dirs(),
        private: vec![project.top.join("state")],
        agent_dir: project.top.join("agent"),
        ..SandboxSettings::default()
    });
    let script = r#"echo new >n && git add -A && git commit -qm own && git log --format=%s
        for f in ../other/a ../t@qed/index; do cat $f; echo >>$f && echo wrote; done; touch ../new && echo made
        git -C ../../../project branch moved && echo moved"#;
    let shell = Command::new("sh").args(["-c", script]).cwd(worktree.root()).sandbox(&sandbox.unwrap());
    let output = shell.output(TIME_LIMIT).await.unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "own\nfiles\n", "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn a_bundle_is_one_to_git_too_and_holds_only_what_the_other_side_lacks() {
    for init in ["INIT", "export GIT_DEFAULT_HASH=sha256; INIT"] {
        let project = Project::new(&format!("{init}; head -c 100000 /dev/urandom >large; COMMIT; echo b >b; COMMIT"));
        let [old, new] = ["HEAD~", "HEAD"].map(|name| project.sh(&format!("git rev-parse {name}")).trim().to_owned());
        let other = Repository::ensure(&project.top.join("other"), &old).await.unwrap();
        let (state, unknown) = (project.sh(GIT_STATE), "1".repeat(old.len()));
        let bundle = async |name: &str, commit: &str, theirs: &[&str]| {
            let file = fs::File::create_new(project.top.join(name)).unwrap();
            project.repository.bundle(&[commit], theirs, &file).await.unwrap();
            file
        };
        let (whole, rest) = (bundle("whole", &old, &[]).await, bundle("rest", &new, &[&old, &unknown]).await);
        assert!(rest.metadata().unwrap().len() < 1000);
        project.sh("git bundle verify -q ../whole && git bundle verify -q ../rest");
        assert!(other.unbundle(&rest, true).await.is_err() && other.unbundle(&rest, false).await.is_err());
        assert_eq!(other.unbundle(&whole, true).await.unwrap(), [old]);
        assert_eq!(other.unbundle(&rest, true).await.unwrap(), [new]);
        assert_eq!((project.sh(GIT_STATE), sh(other.root(), "git for-each-ref")), (state, String::new()));
    }
}

#[tokio::test]
async fn a_strict_unbundling_refuses_a_path_into_dot_git() {
    let project = Project::new(BASIC);
    let tree = r"printf '040000 tree %s\t.git\n' $(git rev-parse HEAD:d) | git mktree";
    let commit = project.sh(&format!("git commit-tree -m trap $({tree})")).trim().to_owned();
    let (other, file) =
        (Repository::ensure(&project.top.join("other"), &commit).await.unwrap(), tempfile::tempfile().unwrap());
    project.repository.bundle(&[&commit], &[], &file).await.unwrap();
    assert!(other.unbundle(&file, true).await.unwrap_err().to_string().contains("hasDotgit"));
}
