//! Scenarios from a project's history.

use qed_testkit::{World, json};

use super::{column, doing, eval, lab, live};

fn with_history() -> World {
    let world = lab();
    world.sh(r#"
        commit() { git add tests value README.md && git commit -qm "$1"; }
        mkdir tests; echo 1 >value; echo 'grep -q 1 value' >tests/run.sh; commit 'Start'
        echo '2 the-fix' >value; echo 'grep -q 2 value' >tests/run.sh; commit 'my-crate: Raise the value

Signed-off-by: Test <test@example.com>'
        echo 'grep -q 2 value # still' >tests/run.sh; commit 'Comment on a test'
        echo 'later-words' >README.md; commit 'Reword the README'"#);
    world.settings(json!({"checks": ["sh tests/run.sh"]}));
    world
}

#[test]
fn only_commits_whose_tests_go_from_red_to_green_are_kept() {
    let world = with_history();
    let rows = eval(&world, "harvest HEAD~3..HEAD --json").ok().json();
    assert_eq!(column(&rows, "state"), json!(["dropped", "dropped", "kept"]), "{rows:#}");
    eval(&world, "harvest HEAD~2 --scan 1").ok().stdout_has("known");
    eval(&world, "scenarios history --json").ok().stdout_has("Raise the value").stdout_lacks("Signed-off");
    eval(&world, "run history --mode offline").ok();
    assert_eq!(world.sh("git status --short"), "?? .qed/\n");
    eval(&world, "harvest --pack ../out").exits(2);
    eval(&world, "harvest no-such-branch").exits(1).stderr_has("no-such-branch");
}

#[test]
fn neither_the_fix_nor_later_history_can_be_seen() {
    let world = with_history();
    eval(&world, "harvest HEAD~2 --limit 1").ok();
    let project = world.project.display();
    let look = format!(
        "echo commits: $(git rev-list --all | wc -l); git cat-file --batch-all-objects --batch | tr -d '\\0'; \
         git -C {project} log -p; cat {project}/value; grep -rhI 'the.fix' ..; echo 2 >value"
    );
    world.server.script(doing(&look));
    live(&world, "history --model m --max-cost 1 --command-safety none").run().ok();
    let request = world.server.last_request();
    assert!(request.mentions("commits: 1") && request.mentions("grep -q 2 value"), "{:?}", request.results());
    assert!(!request.mentions("the-fix") && !request.mentions("later-words"), "{:?}", request.results());
}
