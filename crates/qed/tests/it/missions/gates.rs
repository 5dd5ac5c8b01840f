//! The sign and review gates from the shell, rival tries, and long runs.

use qed_testkit::{Gate, Reply, Signal, Wire, json};

use super::*;

/// Its grader fails each criterion whose id is in `unmet`.
fn judged(unmet: &'static [&'static str]) -> impl FnMut(&Request) -> Reply + Send {
    move |request| {
        let grade = |id: &str| json!({"id": id, "pass": !unmet.contains(&id), "evidence": "a.txt:1"});
        match request.system() {
            role if role.contains("role is grader") => {
                Reply::text(json!({"grades": [grade("made"), grade("tidy")]}).to_string())
            }
            role if role.contains("role is reviewer") => {
                Reply::text(r#"{"summary": "It adds a file.", "risks": ["a-risk"]}"#)
            }
            _ => obey(request),
        }
    }
}

fn spec(command: &str) -> Value {
    let criteria =
        json!([{"id": "made", "text": "It is there", "check": "test -f a.txt"}, {"id": "tidy", "text": "It is tidy"}]);
    json!({"goal": format!("«{command}»"), "criteria": criteria, "debt": "Does it look right?", "gates": ["sign", "review"]})
}

fn signed(world: &World, plan: Value) -> String {
    let id = create(world, plan);
    world.run(&["mission", "sign", &id, "--yes"]).ok();
    id
}

fn in_review(plan: Value) -> (World, String) {
    let world = crate::world();
    world.server.script_with(judged(&[]));
    world
        .write("old.txt", "1\n2\n3\n4\n5\n6\n")
        .write("test_old.py", "")
        .write("lib.rs", "")
        .sh("git add -A && git commit -qm start");
    let id = signed(&world, plan);
    (world, id)
}

#[test]
fn nothing_runs_until_a_person_has_signed_this_very_contract() {
    let world = obedient();
    let id = create(&world, spec("touch a.txt"));
    world.run(&["mission", "run", &id]).exits(3).stdout_has("qed mission sign");
    world.run(&["mission", "sign", &id]).exits(3).stdout_has("It is tidy").stdout_has("Does it look right?");
    world.qed(&["mission", "sign", &id, "--yes"]).env("QED_PROCESS", "1/1").run().exits(3).stderr_has("only a person");
    let terminal = world.qed(&["mission", "sign", &id]).terminal(40, 100);
    terminal.expect("Sign it?").enter("y").expect("with no key");
    terminal.wait().ok();
    assert_eq!(view(&world, "show", &id)["state"], "ready");

    world.write("~/weaker.json", json!({"goal": "Less", "checks": "true"}).to_string());
    world.run(&["mission", "edit", &id, world.path("~/weaker.json").to_str().unwrap()]).ok();
    world.run(&["mission", "resume", &id]).exits(3);
    assert!(world.server.requests().is_empty());
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_signature_made_with_an_ssh_key_is_one_that_git_verifies() {
    let world = obedient();
    world.sh(r#"mkdir ~/.ssh && ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519 && echo "me $(cat ~/.ssh/id_ed25519.pub)" > ~/signers"#);
    let shown = view(&world, "show", &signed(&world, spec("true")));
    let proof = shown["signature"]["proof"].as_str().unwrap();
    assert!(proof.contains(shown["contractHash"].as_str().unwrap()));
    world
        .write("~/proof", proof)
        .sh("git -c gpg.ssh.allowedSignersFile=~/signers verify-commit $(git hash-object -t commit -w ~/proof)");
}

#[test]
fn a_pass_is_staged_with_its_packet_and_accept_learns_from_edits() {
    let (world, id) = in_review(spec("echo theirs > a.txt; echo > test_old.py; echo > lib.rs"));
    let packet = world.run(&["mission", "run", &id]).exits(3).stdout;
    let places = [
        "It adds a file.",
        "Does it look right?",
        "set-up was changed: test_old.py",
        "a-risk",
        "## Rollback",
        "a.txt:1",
    ];
    assert!(places.map(|text| packet.find(text).unwrap()).is_sorted(), "{packet}");
    assert_eq!(
        world.sh("git status --porcelain; git log -1 --format=%s"),
        "A  a.txt\nM  lib.rs\nM  test_old.py\nstart\n"
    );
    assert!(!packet.contains("changed: lib.rs"));
    world.run(&["mission", "prune", &id]).ok().stdout_has("awaits review");

    world.write("a.txt", "mine\n");
    world.run(&["mission", "discard", &id]).exits(1).stderr_has("you have changed a.txt");
    world.sh("git commit -qam reviewed");
    world.run(&["mission", "discard", &id]).exits(1).stderr_has("you have committed");
    world.run(&["mission", "accept", &id]).ok();
    world.run(&["mission", "run", &id]).ok().stdout_has("accepted");
    let lessons = world.read(".qed/lessons.jsonl");
    assert!(["+mine", "test_old.py", "accepted, verified"].iter().all(|text| lessons.contains(text)), "{lessons}");
    assert!(
        world.read(format!(".qed/specs/{id}/spec.md")).contains("is signed by")
            && world.sh("git for-each-ref refs/qed").is_empty()
    );
}

#[test]
fn work_that_has_left_the_checkout_is_not_accepted_until_it_is_back() {
    let (world, id) = in_review(spec("touch a.txt; sed -i s/1/one/ old.txt"));
    world.run(&["mission", "run", &id]).exits(3);
    world.run(&["mission", "apply", &id]).exits(1).stderr_has("staged already");
    world.sh("git stash -q");
    world.run(&["mission", "accept", &id]).exits(1).stderr_has("none of the work");
    world.run(&["mission", "apply", &id, "--force"]).ok();
    world.run(&["mission", "accept", &id]).ok();
    assert!(world.exists("a.txt") && !world.read(".qed/lessons.jsonl").contains("a person changed"));
}

#[test]
fn discard_restores_a_dirty_checkout_exactly_and_a_conflict_changes_nothing() {
    let (world, id) = in_review(spec("touch a.txt; sed -i s/1/one/ old.txt; mv draft.txt final.txt"));
    world
        .write("old.txt", "1\n2\n3\n4\n5\nsix\n")
        .write("draft.txt", "draft\n")
        .write("mine.txt", "staged\n")
        .sh("git add mine.txt");
    let state = || world.sh("git status --porcelain -- . ':!.qed'; git diff; git diff --cached; cat *.txt");
    let before = state();
    world.run(&["mission", "run", &id]).exits(3);
    assert_eq!(world.read("old.txt"), "one\n2\n3\n4\n5\nsix\n");
    world.run(&["mission", "discard", &id]).ok();
    assert_eq!(state(), before);

    world.write("old.txt", "uno\n2\n3\n4\n5\nsix\n");
    let before = state();
    world.run(&["mission", "resume", &id]).exits(3).stderr_has("old.txt");
    assert_eq!((state(), view(&world, "show", &id)["state"].take()), (before, json!("held")));
    world.write("old.txt", "1\n2\n3\n4\n5\nsix\n");
    world.run(&["mission", "run", &id]).exits(3).stdout_has("# Review");
}

#[test]
fn a_grader_can_send_work_back_and_cannot_overrule_a_check() {
    let (world, id) = in_review(spec("touch a.txt"));
    world.server.script_with(judged(&["tidy"]));
    world.run(&["mission", "run", &id]).exits(3).stdout_has("needs_review").stdout_has("✗ **tidy**");
    assert_eq!(states(&world, &id), ["done", "done"]);

    let (world, id) = in_review(spec("touch b.txt"));
    world.run(&["mission", "run", &id]).exits(4);
    assert!(
        world.server.requests().iter().all(|request| !request.system().contains("grader")) && !world.exists("b.txt")
    );
}

#[test]
fn a_decision_record_denies_paths() {
    let world = obedient();
    world.write(".qed/decisions/1.MD", "\u{feff}# Frozen\r\n\r\n- **Deny:** `api/**` since clients depend on it\r\n");
    let id = create(&world, json!({"goal": "«mkdir api; touch api/v1 a.txt» ‹rm -r api›", "checks": "test -f a.txt"}));
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
    assert!(world.server.last_request().mentions("forbids changing api/v1") && !on_branch(&world, &id).contains("api"));
}

#[test]
fn of_several_tries_the_smallest_verified_one_is_kept() {
    let world = World::new(env!("CARGO_BIN_EXE_qed"));
    world.provider("p", Wire::Chat, json!([{"id": "wordy"}, {"id": "terse"}, {"id": "wrong"}]));
    // A worker learns its models when it starts.
    let world = crate::outside::cluster::on_chosen_driver(world);
    world.server.script_with(|request| match request.model() {
        _ if !request.results().is_empty() => Reply::text("Done."),
        "wordy" => Reply::bash("seq 9 > a.txt"),
        "terse" => Reply::bash("seq 2 > a.txt"),
        _ => Reply::bash("true"),
    });
    let id =
        create(&world, json!({"goal": "Make", "checks": "test -f a.txt", "models": ["p/wordy", "p/terse", "p/wrong"]}));
    world.run(&["mission", "run", &id]).ok().stdout_has("verified");
    assert_eq!(states(&world, &id), ["dropped", "done", "dropped"]);
    assert_eq!(world.sh(&format!("git show qed/{id}:a.txt")), "1\n2\n");
}

fn phases(mode: &str, count: usize) -> Value {
    let tasks: Vec<_> = (1..=count).map(|number| maker(&format!("p{number}"), &[])).collect();
    json!({"goal": "A long run", "mode": mode, "gates": ["sign", "review"], "tasks": tasks})
}

#[test]
fn an_auto_run_killed_in_every_phase_stages_what_an_undisturbed_one_does() {
    let (calm, id) = in_review(phases("auto", 5));
    calm.run(&["mission", "run", &id]).exits(3);
    let openings: Vec<_> =
        calm.server.requests().iter().filter(|it| it.calls().is_empty()).map(|it| it.tokens()).take(5).collect();
    assert!(openings[2..].iter().all(|tokens| *tokens <= openings[1]), "{openings:?}");
    let digest = calm.read(view(&calm, "review", &id)["digest"].as_str().unwrap());
    assert!(digest.contains("## p5: verified") && digest.contains("`p1.txt` added"), "{digest}");

    let ((world, id), never, mut judge, mut stalled) = (in_review(phases("auto", 5)), Gate::new(), judged(&[]), 0);
    let (stalls, stall) = std::sync::mpsc::channel();
    world.server.script_with(move |request| {
        if request.mentions(&format!("part, `p{}`", stalled + 1)) && !request.results().is_empty() {
            stalled += 1;
            stalls.send(()).unwrap();
            return Reply::text("Never").hold_after(0, &never);
        }
        judge(request)
    });
    for _ in 0..5 {
        let run = world.start(&["mission", "run", "a-long-run"]);
        stall.recv_timeout(std::time::Duration::from_secs(90)).unwrap();
        run.signal(Signal::KILL);
        run.wait();
        assert!(world.sh("git status --porcelain").is_empty());
    }
    world.run(&["mission", "run", "a-long-run"]).exits(3).stdout_has("verified");
    assert_eq!(world.sh("git diff --cached"), calm.sh("git diff --cached"));
    world.run(&["mission", "accept", &id]).ok();
    assert!(world.exists(format!(".qed/specs/{id}/digest.md")));
}

#[test]
fn a_phase_is_held_to_the_checks_of_earlier_ones() {
    let mut plan = phases("auto", 2);
    plan["tasks"][1]["goal"] = json!("«mv p1.txt p2.txt» ‹touch p1.txt›");
    let (world, id) = in_review(plan);
    world.run(&["mission", "run", &id]).exits(3);
    assert_eq!(states(&world, &id), ["done", "done"]);
    assert!(world.server.requests().iter().any(|request| request.mentions("FINALIZATION_REJECTED")));
}

#[test]
fn a_manual_run_stops_after_each_phase_and_abandon_leaves_the_checkout() {
    let (world, id) = in_review(phases("manual", 3));
    world.run(&["mission", "run", &id]).exits(3).stdout_has("The phase p1 is");
    assert_eq!(world.sh("git diff --cached --name-only"), "p1.txt\n");
    world.run(&["mission", "accept", &id]).ok().stdout_has("qed mission run");
    world.sh("git add -A && git commit -qm first");

    world.run(&["mission", "run", &id]).exits(3);
    assert_eq!(world.sh("git diff --cached --name-only"), "p2.txt\n");
    world.run(&["mission", "abandon", &id]).ok().stdout_has("abandoned");
    assert!(world.sh("git status --porcelain").is_empty() && on_branch(&world, &id).contains("p2.txt"));
}

#[test]
fn discard_restores_what_git_does_not_record() {
    let work = "touch a.txt; echo z >> dos.txt; echo y >> private.txt; chmod +x private.txt; : > .gitignore; \
        echo kept > local.ini; rm link; mkdir link; touch link/in; mv old.txt new.txt";
    let (world, id) = in_review(spec(work));
    world.write("dos.txt", "a\r\nb\r\n").write("private.txt", "x\n").write(".gitignore", "local.ini\n");
    world.sh(
        "git config core.autocrlf input; chmod 600 private.txt; ln -s old.txt link; git add -A; git commit -qm more",
    );
    world.write("local.ini", "kept\n");
    let state =
        || world.sh("git status --porcelain -- . ':!.qed'; cat *.txt link local.ini; ls -l *.txt link | cut -c-10");
    let before = state();
    world.run(&["mission", "run", &id]).exits(3).stdout_has("# Review");
    assert!(world.sh("ls -l private.txt").starts_with("-rwx------"));
    world.run(&["mission", "discard", &id]).ok();
    assert_eq!((state(), world.sh("find .git -name 'qed-*'")), (before, String::new()));
}

#[test]
fn staging_that_was_cut_short_can_be_taken_back_and_loses_no_later_edit() {
    let half_staged = || {
        let (world, id) = in_review(spec("touch a.txt; sed -i s/1/one/ old.txt"));
        world.write(".git/index.lock", "").run(&["mission", "run", &id]).exits(1);
        world.sh("rm .git/index.lock");
        (world, id)
    };
    let (world, id) = half_staged();
    world.run(&["mission", "abandon", &id]).ok();
    assert_eq!(world.sh("git status --porcelain"), "");

    let (world, id) = half_staged();
    world.sh("sed -i s/6/mine/ old.txt");
    world.run(&["mission", "resume", &id]).exits(3).stdout_has("gained meanwhile, in old.txt");
    world.run(&["mission", "discard", &id]).exits(1).stderr_has("you have changed old.txt");
    assert_eq!(world.read("old.txt"), "one\n2\n3\n4\n5\nmine\n");
}

#[test]
fn a_criterion_that_nobody_judged_is_not_verified_and_no_change_is_reviewed_too() {
    let (world, id) = in_review(spec("touch a.txt"));
    world.server.script_with(|request| {
        if request.system().contains("Your role is") { Reply::text("Hm.") } else { obey(request) }
    });
    world.run(&["mission", "run", &id]).exits(3).stdout_has("**needs_review**: no check and no grade covers tidy");
    assert_eq!(states(&world, &id), ["done"]);

    let (world, id) = in_review(json!({"goal": "«true»", "gates": ["sign", "review"]}));
    world.run(&["mission", "run", &id]).exits(3).stdout_has("no file was changed");
    world.run(&["mission", "accept", &id]).ok();
}

#[test]
fn the_project_keeps_no_secret_or_hidden_check_and_no_link_is_followed() {
    let (key, mut plan) = ("k7Qe9xWz2mZp4vTn8abc", spec("touch a.txt"));
    (plan["checks"], plan["hiddenChecks"]) = (json!(format!("true {key}")), json!("test ! -e unseen.txt"));
    let (world, id) = in_review(plan);
    world.run(&["mission", "run", &id]).exits(3);
    world.qed(&["mission", "accept", &id]).env("SHOP_API_KEY", key).run().ok();
    let kept = world.sh("cat .qed/lessons.jsonl .qed/specs/*/*");
    assert!(kept.contains("It is tidy") && !kept.contains(key) && !kept.contains("unseen"), "{kept}");

    let (world, id) = in_review(spec("touch a.txt"));
    world.run(&["mission", "run", &id]).exits(3);
    world.sh("mkdir -p .qed; ln -s ~/outside .qed/lessons.jsonl");
    world.run(&["mission", "accept", &id]).exits(1).stderr_has("is a link");
    assert!(!world.exists("~/outside"));
}

#[test]
fn a_signer_sees_what_markdown_would_hide() {
    let world = obedient();
    let id = create(&world, json!({"goal": "[a](b \"titled\")", "debt": "x\u{e0041}y", "gates": "sign"}));
    let terminal = world.qed(&["mission", "sign", &id]).terminal(40, 100);
    terminal.expect("titled").expect("x\\u{e0041}y").expect("review: none").expect("Sign it?").enter("n");
    terminal.wait().exits(3);
}

#[test]
fn discard_leaves_a_file_made_in_review_where_it_is() {
    let (world, id) = in_review(spec("touch a.txt; mv old new; rm README.md; mkdir README.md; touch README.md/in"));
    world.write("old/moved.txt", "moved\n").sh("git add -A && git commit -qm more");
    world.run(&["mission", "run", &id]).exits(3);
    world.write("new/mine.txt", "mine\n").write("README.md/mine.txt", "mine\n");
    world.run(&["mission", "discard", &id]).exits(1).stderr_has("README.md/mine.txt");
    world.sh("rm README.md/mine.txt");
    world.run(&["mission", "discard", &id]).ok();
    assert_eq!(world.sh("git status --porcelain -uall -- . ':!.qed'"), "?? new/mine.txt\n");
}
