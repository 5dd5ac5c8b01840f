use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use fastrand::Rng;

use super::*;

struct Project {
    root: PathBuf,
    snapshots: Snapshots,
    directory: TempDir,
}

/// Every path below a directory but `.git`, with its mode and its bytes or target.
type Disk = BTreeMap<PathBuf, (u32, Vec<u8>)>;

const COMMIT: &str = "git add -A && git -c user.name=t -c user.email=t@example.com commit -qm files";
/// Enough files that the index is trusted in place of reading them.
const MANY: &str = "mkdir many && for n in $(seq 200); do echo $n > many/$n; done";

impl Project {
    fn new(script: &str) -> Self {
        Self::limited(script, 1 << 30)
    }

    fn limited(script: &str, max_bytes: u64) -> Self {
        let directory = TempDir::with_prefix("odd: \"name\" ").unwrap();
        let root = directory.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let snapshots = Snapshots::new(&directory.path().join("state"), Some(root.clone()), max_bytes);
        let project = Self { root, snapshots, directory };
        project.sh(script);
        project
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = std::process::Command::new("sh");
        let script = script.replace("COMMIT", COMMIT).replace("MANY", MANY);
        shell.args(["-ec", &script]).current_dir(&self.root).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        let output = shell.env("HOME", self.directory.path()).env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    async fn take(&self) -> Snapshot {
        self.snapshots.take().await.unwrap()
    }

    async fn files(&self) -> Vec<String> {
        let files = self.snapshots.files(&self.take().await).await.unwrap();
        files.iter().map(|path| path.display().to_string()).collect()
    }

    /// Runs `change`, then `later`, and takes the first back.
    async fn undo(&self, change: &str, later: &str) -> Restored {
        let before = self.take().await;
        self.sh(change);
        let after = self.take().await;
        self.sh(later);
        self.snapshots.restore(&after, &before).await.unwrap()
    }

    async fn protection(&self, name: &str) -> Protection {
        self.snapshots.protections(&[self.root.join(name)]).await[0]
    }

    fn stored_bytes(&self) -> u64 {
        let objects = disk(&self.directory.path().join("state/snapshots/sha1/objects"));
        objects.values().map(|(_, content)| content.len().next_multiple_of(4096) as u64).sum()
    }
}

fn disk(root: &Path) -> Disk {
    let (mut disk, mut pending) = (Disk::new(), vec![root.to_owned()]);
    while let Some(directory) = pending.pop() {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            let mode = stamp::mode_at(&path).unwrap();
            let is_directory = mode & stamp::KIND == stamp::DIRECTORY;
            if !path.ends_with(".git") {
                let content = if is_directory { Vec::new() } else { capture::content(&path, mode).unwrap() };
                disk.insert(path.strip_prefix(root).unwrap().to_owned(), (mode, content));
                pending.extend(is_directory.then_some(path));
            }
        }
    }
    disk
}

fn paths<const N: usize>(names: [&str; N]) -> Vec<PathBuf> {
    names.map(PathBuf::from).into()
}

/// Few names, so that files, links and directories often take each other's place.
fn scramble(root: &Path, random: &mut Rng, changes: usize) {
    let leaves: [&[u8]; 8] = [b"a", b"a.b", b"a0", b"-x y", b"line\nbreak", b":(glob)*", "é\"".as_bytes(), b"secret"];
    for _ in 0..changes {
        let mut path = root.to_owned();
        for _ in 0..random.usize(..3) {
            path.push(name::path(random.choice(leaves).unwrap()));
            if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                let _ = fs::remove_file(&path);
                fs::create_dir(&path).unwrap();
            }
        }
        path.push(name::path(random.choice(leaves).unwrap()));
        let chmod = |mode| fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        let modes = [0o644, 0o644, 0o755, 0o600, 0o444, 0o664, 0o700];
        if random.u8(..4) == 0 && path.symlink_metadata().is_ok_and(|found| found.is_file()) {
            chmod(random.choice(modes).unwrap());
            continue;
        }
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        match random.u8(..8) {
            0 => {}
            1 => symlink(random.choice(["a", "..", "nowhere"]).unwrap(), &path).unwrap(),
            2 => {
                fs::create_dir(&path).unwrap();
                chmod(random.choice([0o755, 0o700]).unwrap());
            }
            _ => {
                let pieces = (0..random.usize(..6)).map(|_| random.choice(["x", "\n", "\r\n", "\0", "$Id$"]).unwrap());
                fs::write(&path, pieces.collect::<String>()).unwrap();
                chmod(random.choice(modes).unwrap());
            }
        }
    }
}

#[tokio::test]
async fn any_change_is_undone_and_redone_exactly() {
    for seed in 0..30 {
        let (project, random) = (Project::new(""), &mut Rng::with_seed(seed));
        scramble(&project.root, random, 25);
        if seed % 3 > 0 {
            project.sh("git init -q; echo secret > .gitignore; echo '* text=auto ident' > .gitattributes; COMMIT");
            scramble(&project.root, random, 4);
        }
        let (before, old) = (project.take().await, disk(&project.root));
        scramble(&project.root, random, 12);
        let (after, new) = (project.take().await, disk(&project.root));

        for (from, to, wanted) in [(&after, &before, old), (&before, &after, new)] {
            let restored = project.snapshots.restore(from, to).await.unwrap();
            assert_eq!(disk(&project.root), wanted, "seed {seed}: {restored:?}");
            let (changed, removed) = (restored.changed.clone(), restored.removed.clone());
            assert_eq!(restored, Restored { changed, removed, ..Restored::default() }, "seed {seed}");
            assert!(project.take().await.is_identical_to(to), "seed {seed}");
        }
    }
}

#[tokio::test]
async fn the_tree_is_the_one_git_would_write_whatever_state_the_repository_is_in() {
    let conflict = "git switch -qc other; echo other > a; COMMIT; git switch -q -; echo this > a; COMMIT
        git -c user.name=t -c user.email=t@example.com merge other || true";
    for (init, state) in [
        ("", ""),
        ("--object-format=sha256", "echo new > a"),
        ("--separate-git-dir=../elsewhere", "git switch -q --detach; rm a"),
        ("", "git switch -q --orphan unborn; echo new > b"),
        ("", "mv ../project ../main; git -C ../main worktree add -q ../project"),
        ("", "git update-index --index-version 4; echo new > b; git add -N b"),
        ("", "git update-index --split-index; echo new > a; echo new > b; git add a b; git rm -q many/1"),
        ("", "git sparse-checkout set --sparse-index many"),
        ("", "git update-index --assume-unchanged a; git update-index --skip-worktree d/f; echo x | tee a d/f"),
        ("", conflict),
    ] {
        let project =
            Project::new(&format!("git init -q {init}; MANY; mkdir d; echo a | tee a d/f d.f d0; COMMIT; {state}"));
        let git_dirs = project.snapshots.repository().unwrap().git_dirs();
        let untouched: Vec<_> = git_dirs.iter().map(|git_dir| disk(git_dir)).collect();
        let (snapshot, copy) = (project.take().await, project.directory.path().join("copy"));
        project.snapshots.export(&snapshot, &copy).await.unwrap();
        assert_eq!(disk(&copy), disk(&project.root), "{state}");
        assert!(git_dirs.iter().map(|git_dir| disk(git_dir)).eq(untouched), "{state}");
        let init = init.replace("--separate-git-dir=../elsewhere", "");
        assert_eq!(snapshot.id(), project.sh(&format!("cd ../copy; git init -q {init}; git add -A; git write-tree")));
    }
}

#[tokio::test]
async fn files_that_git_holds_are_not_copied() {
    for state in ["", "git gc -q", "touch a; git add a; git rm -qf a"] {
        let project = Project::new(&format!("git init -q; MANY; COMMIT; {state}"));
        assert_eq!(project.take().await, project.snapshots.of_commit("HEAD").await.unwrap());
        assert!(project.stored_bytes() <= 3 * 4096, "{state}");
    }
}

#[tokio::test]
async fn converted_and_filtered_files_come_back_byte_for_byte() {
    for conversion in [
        "git config core.autocrlf true",
        "echo '*.txt text eol=crlf' > d/.gitattributes",
        "git config filter.same-size.clean 'tr a-z n-za-m'; echo '*.txt filter=same-size' > .git/info/attributes",
        "git config filter.pointer.clean cksum; echo '*.txt filter=pointer' > .gitattributes",
    ] {
        let files = r"printf 'one\r\ntwo\r\n' > d/a.txt; MANY";
        let project = Project::new(&format!("git init -q; mkdir d; {conversion}; {files}; COMMIT"));
        assert_ne!(project.sh("git show HEAD:d/a.txt"), "one\r\ntwo");
        project.undo("rm d/a.txt", "").await;
        assert_eq!(fs::read(project.root.join("d/a.txt")).unwrap(), b"one\r\ntwo\r\n", "{conversion}");
    }
}

#[tokio::test]
async fn nothing_that_a_repository_names_is_run() {
    let project = Project::new(
        r#"git init -q inner; (cd inner; echo a > a; echo '* filter=x' > .gitattributes; COMMIT)
        git init -q; MANY; echo a > a; echo '* filter=x=y diff=x' > .gitattributes; COMMIT
        printf '#!/bin/sh\ntouch "%s/../ran"; cat\n' "$(pwd | sed 's/"/\\"/g')" > .git/trap; chmod +x .git/trap
        cp .git/trap .git/hooks/post-index-change; git -C inner config filter.x.clean ../.git/trap
        for key in filter.x=y.clean filter.x=y.smudge diff.x.textconv diff.external core.fsmonitor; do
            git config -f .git/more $key .git/trap
        done
        git config -f .git/more filter.x=y.required true; git config include.path more; echo b | tee a inner/a"#,
    );
    assert_eq!(project.snapshots.repository().unwrap().status().await.unwrap(), [" M a"]);
    let (from, to) = (project.snapshots.of_commit("HEAD").await.unwrap(), project.take().await);
    assert!(project.snapshots.diff(&from, &to).await.unwrap().contains("\n-a\n+b\n"));
    project.undo("rm a", "").await;
    project.sh("test ! -e ../ran; git -c core.fsmonitor=false status; test -e ../ran");
}

const MIXED: &str = "git init -q; printf '%s\n' .env '*.o' '*.db' data notes build > .gitignore
    mkdir -p src data notes build web/node_modules/x env dist; touch src/a src/a.o build/a dist/a web/node_modules/x/a
    touch .env notes/a env/pyvenv.cfg data/small; git init -q nested; touch nested/a; mkfifo pipe; ln -s data link
    dd if=/dev/null of=big.db bs=1 seek=2000000; for n in 1 2 3 4 5; do dd if=/dev/null of=data/$n bs=1 seek=999999; done
    dd if=/dev/null of=huge bs=1 seek=40000000";

#[tokio::test]
async fn small_ignored_files_are_held_and_output_and_bulk_are_not() {
    assert_eq!(
        Project::new(MIXED).files().await,
        [".env", ".gitignore", "dist/a", "link", "nested/a", "notes/a", "src/a"]
    );
    assert_eq!(Project::new("mkdir -p node_modules/x; touch a node_modules/x/a").files().await, ["a"]);
    assert_eq!(
        Project::new("git init -q; mkdir build; touch build/a; COMMIT; echo build > .git/info/exclude").files().await,
        ["build/a"]
    );
}

#[tokio::test]
async fn protection_says_what_a_loss_would_cost() {
    let project = Project::new(MIXED);
    for (protection, names) in [
        (Protection::Absent, "none build/none ../none"),
        (Protection::Covered, "src src/a .env notes notes/a nested/a dist link"),
        (Protection::Disposable, "build build/a src/a.o web web/node_modules/x/a env"),
        (Protection::Uncovered, ". .. .git .git/HEAD nested data data/small link/small big.db huge pipe"),
    ] {
        for name in names.split(' ') {
            assert_eq!(project.protection(name).await, protection, "{name}");
        }
        // So many share one scan.
        let batch: Vec<_> = names.split(' ').cycle().take(40).map(|name| project.root.join(name)).collect();
        assert_eq!(project.snapshots.protections(&batch).await, [protection; 40], "{names}");
    }
    project.take().await;
    project.sh("rm .gitignore");
    assert_eq!(project.protection("big.db").await, Protection::Uncovered);
}

#[tokio::test]
async fn past_its_limit_a_snapshot_fails_and_protects_nothing() {
    let project = Project::limited("mkdir a b; touch a/one; dd if=/dev/null of=b/big bs=1 seek=2000000", 4 << 20);
    assert_eq!(project.protection("a").await, Protection::Covered);
    assert!(matches!(project.snapshots.take().await, Err(SnapshotError::TooLarge(1))));
    assert_eq!(project.protection("a").await, Protection::Uncovered);
    assert_eq!(project.stored_bytes(), 0);
}

#[tokio::test]
async fn later_changes_are_merged_or_left_alone() {
    let project = Project::new("seq 9 | tee apart close; mkdir d ../outside; echo a > d/a; echo mine > ../outside/a");
    let change = "(echo agent; seq 2 9) | tee apart close; echo agent | tee new d/a";
    let later = "echo user | tee -a apart new other; (echo user; seq 2 9) > close; rm -r d; ln -s ../outside d";
    let restored = project.undo(change, later).await;
    let (merged, kept) = (paths(["apart"]), paths(["new", "close", "d/a"]));
    assert_eq!(restored, Restored { merged, kept, ..Restored::default() });
    let contents = project.sh("echo $(cat apart) / $(head -1 close) / $(cat new other ../outside/a)");
    assert_eq!(contents, "1 2 3 4 5 6 7 8 9 user / user / agent user user mine");
}

#[tokio::test]
async fn what_was_left_out_is_never_deleted_and_its_loss_is_named() {
    let project = Project::new(MIXED);
    let restored = project.undo("rm .gitignore big.db; echo cut > huge", "").await;
    assert_eq!(restored.changed, paths([".gitignore"]));
    assert!(["big.db", "data", "huge"].iter().all(|name| restored.uncovered.contains(&name.into())), "{restored:?}");
    project.sh("ls huge data/5 build/a src/a.o");
}

#[tokio::test]
async fn new_files_stay_if_they_may_be_all_that_is_left_of_something() {
    for change in ["mv big.db copy", "cp big.db copy; echo > big.db", "cat data/* > copy; rm -r data"] {
        let project = Project::new(MIXED);
        let restored = project.undo(change, "").await;
        assert_eq!((restored.spared, restored.removed), (paths(["copy"]), Vec::new()), "{change}");
        project.sh("ls copy");
    }
    assert_eq!(Project::new(MIXED).undo("cp big.db copy; rm -r build", "").await.removed, paths(["copy"]));
}

#[tokio::test]
async fn what_was_only_staged_outlives_a_gc() {
    for history in ["", "COMMIT", "MANY; COMMIT", "MANY; COMMIT; git gc -q"] {
        // The second gives the index trees that no commit has. The pause lets the index be trusted.
        for staging in ["git add -A", "git add -A; git write-tree", "git add -A; git update-index --split-index"] {
            let start = format!("git init -q; mkdir d e; echo old | tee d/a e/b e/c\n{history}");
            let project = Project::new(&format!("{start}\necho staged > d/a; rm e/b; sleep 0.02; {staging}"));
            let (before, old) = (project.take().await, disk(&project.root));
            project.sh("git rm -rqf d e; git gc -q --prune=now");
            project.snapshots.restore(&project.take().await, &before).await.unwrap();
            assert_eq!(disk(&project.root), old, "{history}; {staging}");
        }
    }
}

#[tokio::test]
async fn nothing_is_restored_once_git_has_dropped_a_borrowed_object() {
    let project = Project::new("git init -q; echo committed > a; COMMIT; echo own > b");
    let before = project.take().await;
    project.sh("rm -rf .git a b; git init -q");
    let error = project.snapshots.restore(&project.take().await, &before).await.unwrap_err();
    assert!(matches!(error, SnapshotError::Gone(_)), "{error}");
    assert_eq!(disk(&project.root), Disk::new());
}

#[tokio::test]
async fn notes_that_are_cut_short_are_gone() {
    let project = Project::new("git init -q; echo .env > .gitignore; mkdir empty");
    let snapshot = project.take().await;
    project.snapshots.left_out(&snapshot).unwrap();
    let notes = oid::Oid::parse(snapshot.notes.as_deref().unwrap()).unwrap();
    let path = project.snapshots.store(notes.format()).unwrap().git_dir.join(notes.loose_path());
    let whole = fs::read(&path).unwrap();
    for length in 0..whole.len() / 2 {
        fs::write(&path, &whole[..length]).unwrap();
        assert!(matches!(project.snapshots.left_out(&snapshot), Err(SnapshotError::Gone(_))), "{length}");
    }
}

#[tokio::test]
async fn pruning_takes_old_snapshots_and_keeps_what_new_ones_share_with_them() {
    const MAX_BYTES: u64 = 200_000;
    let (project, mut random) = (Project::limited("echo constant > constant", MAX_BYTES), Rng::with_seed(1));
    let mut taken = Vec::new();
    for _ in 0..20 {
        fs::write(project.root.join("noise"), Vec::from_iter((0..20_000).map(|_| random.u8(..)))).unwrap();
        taken.push(project.take().await);
        assert!(project.stored_bytes() <= MAX_BYTES);
        // Snapshots within one tick of the clock would be equally old.
        tokio::time::sleep(std::time::Duration::from_millis(15)).await;
    }
    let both = paths(["constant", "noise", "none"]);
    assert!(matches!(project.snapshots.read_many(&taken[0], &both).await, Err(SnapshotError::Gone(_))));
    let read = project.snapshots.read_many(&taken[18], &both).await.unwrap();
    assert_eq!(
        Vec::from_iter(read.iter().map(|content| content.as_ref().map(Vec::len))),
        [Some(9), Some(20_000), None]
    );
}

#[tokio::test]
async fn a_remembered_hash_serves_only_while_its_file_and_its_object_last() {
    let project = Project::new("echo one | tee same rewritten");
    // Nothing newer than the coarsest clock's tick is remembered.
    tokio::time::sleep(std::time::Duration::from_millis(3100)).await;
    let first = project.take().await;
    project.sh("test -s ../state/snapshots/sha1/objects/hashes/*");
    project.sh("cp -p rewritten ../old; echo two > rewritten; touch -r ../old rewritten");
    let second = project.take().await;
    let change = Change { path: "rewritten".into(), kind: ChangeKind::Modified };
    assert_eq!(project.snapshots.changes(&first, &second).await.unwrap(), [change]);
    project.sh("rm -r ../state/snapshots/sha1/objects/??");
    assert_eq!(project.snapshots.read(&project.take().await, Path::new("same")).await.unwrap().unwrap(), b"one\n");
}
