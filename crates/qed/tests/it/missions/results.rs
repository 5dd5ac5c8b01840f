use qed_testkit::json;

use super::*;

fn finished(world: &World, command: &str) -> String {
    let id = create(world, json!({"goal": format!("«{command}»"), "checks": "test -f new.bin"}));
    world.run(&["mission", "run", &id]).ok();
    id
}

#[test]
fn apply_carries_new_binary_and_renamed_files_or_changes_nothing() {
    let world = obedient();
    world.write("old.txt", "moved\n").write("both.txt", "one\n").sh("git add -A && git commit -qm start");
    let id = finished(&world, "printf '\\0\\377' > new.bin; mv old.txt new.txt; echo theirs > both.txt");
    world.run(&["mission", "diff", &id]).ok().stdout_has("GIT binary patch");

    world.write("both.txt", "mine\n").write("other.txt", "mine\n");
    let before = world.sh("git status --porcelain");
    world.run(&["mission", "apply", &id]).exits(1).stderr_has("both.txt").stderr_has("nothing was changed");
    assert_eq!((world.sh("git status --porcelain"), world.read("both.txt")), (before, "mine\n".into()));

    world.sh("git checkout both.txt; chmod 600 both.txt");
    world.run(&["mission", "apply", &id]).ok().stdout_has("new.txt");
    assert_eq!((world.read_bytes("new.bin"), world.read("new.txt")), (vec![0, 255], "moved\n".into()));
    assert!(world.sh("ls -l both.txt").starts_with("-rw-------"));
    assert!(!world.exists("old.txt") && world.exists("other.txt") && world.sh("git diff --cached").is_empty());
}

#[test]
fn from_another_repository_prune_leaves_a_mission_and_apply_says_where_it_wrote() {
    let world = obedient();
    let id = finished(&world, "touch new.bin");
    world.sh("git init -q ~/other");
    let other = world.path("~/other").display().to_string();
    world.run(&["-C", &other, "mission", "prune"]).ok().stdout_has("No mission");
    world.run(&["-C", &other, "mission", "apply", &id]).ok().stdout_has("/project:\n  new.bin");
}

#[test]
fn prune_keeps_work_that_is_on_no_branch_and_says_why() {
    let world = obedient();
    let done = finished(&world, "touch new.bin");
    let failed =
        create(&world, json!({"goal": "«echo precious > draft.txt»", "checks": "false", "retries": {"checks": 0}}));
    world.run(&["mission", "run", &failed]).exits(4);
    world.run(&["mission", "prune", "--older-than", "1"]).ok().stdout_has("No mission");

    world
        .run(&["mission", "prune"])
        .ok()
        .stdout_has(&format!("Removed {done}"))
        .stdout_has("unsaved changes to draft.txt");
    assert!(
        world.exists(format!("~/.qed/worktrees/{failed}/main/draft.txt"))
            && on_branch(&world, &done).contains("new.bin")
    );
    assert!(!world.exists(format!("~/.qed/missions/{done}")));
    world.fake_program("git", "exit 1");
    world.run(&["mission", "prune"]).ok().stdout_has("git cannot tell");
    world.run(&["mission", "prune", &failed, "--force"]).ok();
    assert!(!world.exists(format!("~/.qed/worktrees/{failed}")));
}

#[test]
fn a_result_that_no_branch_holds_is_neither_begun_nor_pruned() {
    let world = obedient();
    let done = finished(&world, "touch new.bin");
    world.sh(&format!("git branch -qD qed/{done} && git branch qed"));
    world.run(&["mission", "prune"]).ok().stdout_has("or any other branch");
    let requests = world.server.requests().len();
    world
        .run(&["mission", "run", &create(&world, json!({"goal": "Next"}))])
        .exits(1)
        .stderr_has("cannot use the branch");
    assert_eq!(world.server.requests().len(), requests);
}
