//! The date and the repository's state, and how they reach the model without spoiling its cache.

use qed_testkit::{Reply, Role, World, json};

use crate::world;

/// `git status` then answers only once `$TMPDIR/status` exists.
fn hold_git_status(world: &mut World) {
    world.set_env("QED_GIT_WAIT_MS", "");
    let git = world.sh("command -v git");
    let hold = r#"case "$*" in *status*) until [ -e "$TMPDIR/status" ]; do sleep 0.01; done;; esac"#;
    world.fake_program("git", &format!("{hold}\n{} \"$@\"", git.trim()));
}

/// Keeps the conversation going until the model has been told all of `facts`.
fn work_until_told(world: &World, facts: &'static [&'static str], flags: &[&str]) {
    world.server.script_with(|request| match facts.iter().all(|fact| request.mentions(fact)) {
        true => Reply::text("OK"),
        false => Reply::bash(&format!("touch $TMPDIR/status; sleep 0.05; echo {}", request.results().len())),
    });
    world.run(&[&["-p", "go", "--max-turns", "200"], flags].concat()).ok();
}

#[test]
fn the_model_learns_the_branch_the_state_and_the_last_five_commits() {
    let world = world();
    world.sh("git checkout -qb topic; for n in 1 2 3 4 5 6; do git commit -q --allow-empty -m change-$n; done; touch new.txt");
    work_until_told(&world, &["Branch: topic", "change-6", "change-2", "?? new.txt", "<date>"], &[]);
    let request = world.server.last_request();
    assert!(!request.mentions("change-1") && !request.system().contains("topic"));
}

#[test]
fn a_slow_status_delays_no_request_and_joins_a_later_one() {
    let mut world = world();
    world.write("new.txt", "");
    hold_git_status(&mut world);
    work_until_told(&world, &["?? new.txt"], &[]);
    let requests = world.server.requests();
    assert!(!requests[0].mentions("new.txt"));
    assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])));
}

#[test]
fn what_changed_between_runs_is_appended_and_the_rest_is_not_repeated() {
    let mut world = world();
    world.set_env("TZ", "AAA12").write("AGENTS.md", "Use tabs.");
    work_until_told(&world, &["Branch: main", "?? AGENTS.md"], &[]);
    let before = world.server.last_request();

    world.set_env("TZ", "BBB-12").write("AGENTS.md", "Use spaces.").sh("git checkout -q --detach");
    work_until_told(&world, &["detached at", "Use spaces."], &["-c"]);
    let after = world.server.last_request();
    let told = after.texts(Role::User).concat();
    assert!(after.extends(&before));
    assert_eq!((told.matches("<date>").count(), told.matches("<git_status>").count()), (2, 1));
}

#[test]
fn settings_cap_each_fact_or_turn_it_off() {
    let world = world();
    world.sh("touch a b c");
    world.settings(json!({"context": {"gitCommits": 0, "gitStatusLines": 1, "date": false}}));
    work_until_told(&world, &["Branch: main", "and 2 more"], &[]);
    assert!(!world.server.last_request().mentions("Latest commits") && !world.server.last_request().mentions("<date>"));

    world.play([Reply::text("OK")], &["--set", "context.git=false"]).ok();
    assert_eq!(world.server.last_request().user_text(), "go");
}

#[test]
fn a_worktree_an_unborn_branch_and_no_repository_all_work() {
    let world = world();
    world.sh("git worktree add -q -b side ../side; git init -q -b fresh ../unborn; mkdir ../plain");
    work_until_told(&world, &["Branch: side", "Latest commits"], &["-C", "../side"]);
    work_until_told(&world, &["Branch: fresh"], &["-C", "../unborn"]);
    world.play([Reply::text("OK")], &["-C", "../plain"]).ok().quiet();
    assert!(!world.server.last_request().mentions("Branch:"));
}
