//! Tasks on other hosts. Here `ssh` is a script that leads to a second world; `outside/ssh.rs` has the real one.

use qed_testkit::{Process, Signal, Value, World, eventually, json};

use crate::missions::{create, maker, obedient, on_branch, view};
use crate::world;

/// A task that only a host can run.
pub fn abroad(id: &str, after: &[&str]) -> Value {
    let mut task = maker(id, after);
    task["needs"] = json!(["gpu"]);
    task
}

/// Its one task hangs the first time.
pub fn hanging() -> Value {
    let goal = "«echo begun > draft.txt; test -e $TMPDIR/pid || { echo $$ > $TMPDIR/pid; sleep 600; }; touch a.txt»";
    json!({"goal": "Hang", "budget": {"turns": 40}, "tasks": [{"id": "a", "goal": goal, "checks": "test -f a.txt", "needs": "gpu"}]})
}

/// The id of the process that hangs.
pub fn wait_until_it_hangs(run: &Process, host: &World) -> String {
    let file = host.tmp.join("pid");
    run.wait_until("the task hangs", || host.exists(&file) && host.read(&file).ends_with('\n'));
    host.read(file).trim().to_owned()
}

pub fn wait_until_it_has_stopped(host: &World, pid: &str) {
    eventually("the agent has stopped", || {
        host.sh(&format!("ps -o stat= -p {pid} | grep -v Z || true")).trim().is_empty()
    });
    eventually("its files are gone", || host.path("~/.qed/errands").read_dir().unwrap().next().is_none());
}

/// The type of each attempt's ending.
pub fn endings(home: &World, id: &str) -> Vec<String> {
    let jobs = view(home, "attempts", id);
    let attempts = jobs.as_array().unwrap().iter().filter(|job| job["kind"] == "attempt");
    attempts.map(|job| job["ending"]["type"].as_str().unwrap_or("running").to_owned()).collect()
}

/// Every destination leads to `host`, after `prelude`, which finds it in `$to` and the command in `$command`.
fn connect(home: &World, host: &World, prelude: &str) {
    let variables =
        Vec::from_iter(host.env.iter().map(|(name, value)| format!("{name}='{}'", value.display()))).join(" ");
    let there = format!(r#"there() {{ cd '{}' && env -i {variables} sh -c "$command"; }}"#, host.home.display());
    let parse = r#"echo "$*" >>~/ssh.log; while [ "$1" != -- ]; do shift; done; to=$2 command=$3"#;
    home.fake_program("ssh", &format!("{parse}\n{there}\n{prelude}\nthere"));
}

/// Home has no script for its model, so a request from there fails the test.
fn pair() -> (World, World) {
    let (home, host) = (world(), obedient());
    connect(&home, &host, "");
    home.run(&["remote", "register", "box", "--label", "gpu"]).ok();
    (home, host)
}

fn remote(home: &World, words: &[&str]) -> Value {
    home.run(&[&["remote"], words, &["--json"]].concat()).ok().json()
}

#[test]
fn hosts_are_registered_probed_listed_and_removed() {
    let (home, host) = pair();
    let listed = &remote(&home, &["list"])[0];
    assert_eq!(listed["labels"], json!([std::env::consts::OS, std::env::consts::ARCH, "gpu", "box"]));
    assert_eq!([&listed["destination"], &listed["models"]], [&json!("box"), &json!(["test/m"])]);
    assert!(
        ["BatchMode=yes", "StrictHostKeyChecking=yes", "ForwardAgent=no"]
            .iter()
            .all(|it| home.read("~/ssh.log").contains(it))
    );

    host.settings(json!({"missions": {"labels": ["fast"]}}));
    assert_eq!(remote(&home, &["probe"])[0]["state"], "ready");
    home.run(&["worker", "list"]).ok().stdout_has("fast,gpu,box");
    connect(&home, &host, "echo 'ssh: connect to host box port 22: No route to host' >&2; exit 255");
    home.run(&["remote", "probe", "box"]).exits(1).stdout_has("No route to host");
    assert_eq!(remote(&home, &["status", "box"])[0]["state"], "failed");

    home.write("~/.qed/remotes/box.json", "{ torn");
    home.run(&["remote", "list"]).exits(1).stderr_has("box.json");
    remote(&home, &["remove", "box"]);
    assert_eq!(remote(&home, &["list"]), json!([]));
    for verb in ["remove", "status", "probe"] {
        home.run(&["remote", verb, "box"]).exits(2).stderr_has("there is no host `box`");
    }
}

#[test]
fn what_could_be_an_option_or_a_command_never_reaches_ssh() {
    let home = world();
    home.fake_program("ssh", "touch ~/called");
    for words in [
        &["../box"][..],
        &["Box"],
        &["box", "$(id)@there"],
        &["box", "--", "-oProxyCommand=id"],
        &["box", "--qed", "qed'; id; '"],
        &["box", "--label", "a,b"],
        &["box", "--identity", "absent"],
    ] {
        home.run(&[&["remote", "register"], words].concat()).exits(2);
    }
    assert!(!home.exists("~/called") && !home.exists("~/.qed/remotes"));
}

#[test]
fn a_missing_or_different_qed_is_named_and_the_host_is_not_saved() {
    let (home, host) = (world(), world());
    let answer =
        |version, protocol| format!("echo '{}'; exit", json!({"qed": version, "protocol": protocol, "body": 0}));
    for (prelude, why) in [
        (answer("9.9.9", 1), "it has qed 9.9.9"),
        (answer(env!("CARGO_PKG_VERSION"), 0), "another build"),
        ("echo 'error: usage: qed mission create|run' >&2; exit 2".into(), "too old"),
        ("echo Welcome; exit".into(), "did not answer as qed does"),
    ] {
        connect(&home, &host, &prelude);
        home.run(&["remote", "register", "box"]).exits(1).stderr_has(why);
    }
    connect(&home, &host, "");
    home.run(&["remote", "register", "box", "--qed", "/absent/qed"]).exits(1).stderr_has("--qed PATH");
    assert_eq!(remote(&home, &["list"]), json!([]));
    host.sh("mkdir ~/'my $bin' && ln -s \"$(command -v qed)\" ~/'my $bin/qed'");
    home.run(&["remote", "register", "box", "--qed", "~/my $bin/qed"]).ok();
}

#[test]
fn only_what_home_cannot_run_goes_to_the_host_and_all_of_it_comes_home() {
    let (home, host) = pair();
    // Login scripts talk, and all that is sent is kept.
    connect(&home, &host, "printf 'Welcome\\nto box'; case $command in *errand*) tee -a ~/sent | there; exit;; esac");
    home.server.script_with(crate::missions::obey);
    home.sh("head -c 300000 /dev/urandom >large && git add large && git commit -qm large && echo draft >untracked.txt");
    let refs = home.sh("git for-each-ref");
    let mut second = abroad("c", &["b"]);
    second["checks"] = json!(["test -f c.txt", "test -f b.txt -a -f untracked.txt", "git log --stat | grep -q large"]);
    let id = create(&home, json!({"goal": "Three", "tasks": [abroad("a", &[]), maker("b", &["a"]), second]}));
    home.run(&["mission", "run", &id, "--model", "test/m", "--api-key", "sk-only-for-home"]).ok();

    assert_eq!(view(&home, "show", &id)["verdict"], "verified");
    assert_eq!(on_branch(&home, &id), "README.md a.txt b.txt c.txt large untracked.txt");
    assert_eq!(home.sh(&format!("git fsck --no-dangling && git for-each-ref | grep -v refs/heads/qed/{id}")), refs);
    assert_eq!([home.server.requests().len(), host.server.requests().len()], [2, 4]);
    assert_eq!(view(&home, "show", &id)["spent"]["turns"], 6.0);
    assert!(!(home.read("~/sent") + &home.read("~/ssh.log")).contains("only-for-home"));

    let jobs = view(&home, "attempts", &id);
    let sent = jobs.as_array().unwrap().iter().filter(|job| job["owner"].as_str().unwrap().ends_with("@ssh:box"));
    assert_eq!(Vec::from_iter(sent.map(|job| job["task"].as_str().unwrap_or("checks"))), ["a", "c", "checks"]);
    let log = home.run(&["mission", "logs", &id]).ok().stdout_has("a: → on box").stdout_has("test -f c.txt").stdout;
    let sizes = Vec::from_iter(
        log.split("sending ").skip(1).map(|rest| rest.split(' ').next().unwrap().parse::<u32>().unwrap()),
    );
    assert!(sizes[0] > 300_000 && sizes[1..].iter().all(|size| *size < 5000), "{sizes:?}");
    assert!(home.read(format!("~/.qed/missions/{id}/a.jsonl")).contains("Report:"));
    home.run(&["mission", "evidence", &id, "a"]).ok().stdout_has("test -f a.txt");
}

#[test]
fn a_shallow_clone_travels_too() {
    let (home, _host) = pair();
    home.sh("git commit -qm second --allow-empty && git clone -q --depth 1 file://$PWD ../cut && rm -rf .git && mv ../cut/.git .");
    let id = create(&home, json!({"goal": "One", "tasks": [abroad("a", &[])]}));
    home.run(&["mission", "run", &id]).ok();
    assert_eq!(on_branch(&home, &id), "README.md a.txt");
}

#[test]
fn explain_knows_the_hosts_and_one_that_is_registered_late_is_used() {
    let (home, host) = pair();
    host.fake_program("nvcc", "true");
    let mut task = maker("a", &[]);
    task["needs"] = json!(["tool:nvcc", "gpu", "model:test/m"]);
    let id = create(&home, json!({"goal": "One", "tasks": [task]}));
    let why = || home.run(&["route", "explain", &id, "--json"]).ok().json()[0]["reason"].as_str().unwrap().to_owned();
    home.run(&["mission", "run", &id, "--queue"]).ok();
    assert_eq!(why(), "no worker is running, and no host fits: box lacks tool:nvcc");
    let run = home.start(&["mission", "run", &id]);
    run.wait_for_stderr("box lacks tool:nvcc");
    home.run(&["remote", "probe"]).ok();
    run.wait().ok();
}

#[test]
fn a_host_that_is_down_gives_way_to_another_or_else_holds_the_mission_and_costs_nothing() {
    let (home, host) = pair();
    home.run(&["remote", "register", "big", "--label", "gpu", "--slots", "9"]).ok();
    let id = create(&home, json!({"goal": "One", "budget": {"turns": 10}, "tasks": [abroad("a", &[])]}));
    connect(&home, &host, "echo Connection refused >&2; exit 255");
    home.run(&["mission", "run", &id]).exits(1).stderr_has("cannot use the host box: Connection refused");
    assert_eq!(view(&home, "show", &id)["spent"]["turns"].as_f64().unwrap_or_default(), 0.0);

    connect(&home, &host, "");
    home.run(&["remote", "probe"]).ok();
    connect(&home, &host, "[ $to = big ] && echo Connection refused >&2 && exit 255");
    home.run(&["mission", "run", &id]).ok();
    home.run(&["mission", "logs", &id]).ok().stdout_has("cannot use the host big");
}

#[test]
fn a_damaged_result_is_not_accepted() {
    let (home, host) = pair();
    connect(
        &home,
        &host,
        "case $command in *give*) there >~/whole; head -c $(($(wc -c <~/whole) - 30)) ~/whole; exit;; esac",
    );
    let id = create(&home, json!({"goal": "One", "retries": {"crash": 0}, "tasks": [abroad("a", &[])]}));
    home.run(&["mission", "run", &id]).exits(1).stdout_has("cannot take the result from box");
    assert_eq!(
        (on_branch(&home, &id).as_str(), &view(&home, "show", &id)["spent"]["turns"]),
        ("README.md", &json!(2.0))
    );
}

#[test]
fn the_budget_holds_on_the_host() {
    let (home, host) = pair();
    let mut turns = 0;
    host.server.script_with(move |_| {
        turns += 1;
        qed_testkit::Reply::bash(&format!("echo {turns} > turn.txt"))
    });
    let id = create(&home, json!({"goal": "Endless", "budget": {"turns": 5}, "tasks": [abroad("a", &[])]}));
    home.run(&["mission", "run", &id]).exits(1).stderr_has("the budget `turns` is spent");
    assert_eq!(host.server.requests().len(), 5);
}

#[test]
fn an_interrupt_stops_the_agent_and_brings_its_work_home() {
    let (home, host) = pair();
    let id = create(&home, hanging());
    let run = home.start(&["mission", "run", &id]);
    let pid = wait_until_it_hangs(&run, &host);
    home.run(&["route", "explain", &id]).ok().stdout_has("the host box has it");
    assert_eq!(remote(&home, &["status"])[0]["jobs"], json!([format!("{id}/a")]));
    run.signal(Signal::INT);
    run.wait().exits(130);
    wait_until_it_has_stopped(&host, &pid);
    home.run(&["mission", "diff", &id, "a"]).ok().stdout_has("+begun");
    home.run(&["mission", "run", &id]).ok();
    assert!(host.server.last_request().calls().len() > 1, "it went on in the same session");
}

#[test]
fn a_task_that_needs_a_yes_there_is_held_with_its_session_at_home() {
    let (home, _host) = pair();
    let task = json!({"id": "a", "goal": "«git push nowhere --force»", "checks": "true", "needs": "gpu"});
    let id = create(&home, json!({"goal": "One", "tasks": [task]}));
    let session = home.path(format!("~/.qed/missions/{id}/a.jsonl"));
    home.run(&["mission", "run", &id]).exits(3).stderr_has(&format!("qed resume {}", session.display()));
    assert!(session.exists());
}

#[test]
fn a_conflict_goes_back_to_the_host_with_the_tasks_own_work() {
    let (home, _host) = pair();
    let goal = "«echo $QED_TASK > same.txt» ‹grep -q '^<<<<<<<' same.txt && echo both > same.txt›";
    let task = |id| json!({"id": id, "goal": goal, "checks": "test -f same.txt", "needs": "box"});
    let id = create(&home, json!({"goal": "Two", "tasks": [task("a"), task("b")]}));
    home.run(&["mission", "run", &id]).ok();
    assert_eq!(home.sh(&format!("git show qed/{id}:same.txt")).trim(), "both");
}

#[test]
fn a_host_gets_no_more_than_its_slots_and_takes_none_of_the_workers() {
    let (home, host) = pair();
    home.run(&["remote", "register", "box", "--label", "gpu", "--slots", "1"]).ok();
    home.server.script_with(crate::missions::obey);
    let mut plan = hanging();
    plan["tasks"].as_array_mut().unwrap().extend([abroad("b", &[]), maker("c", &[]), maker("d", &["c"])]);
    let id = create(&home, plan);
    home.run(&["mission", "run", &id, "--queue"]).ok();
    let worker = home.start(&["worker", "run", "--slots", "1"]);
    let pid = wait_until_it_hangs(&worker, &host);
    worker.wait_until("home has done its own", || on_branch(&home, &id) == "README.md c.txt d.txt");
    home.run(&["route", "explain", &id, "b"]).ok().stdout_has("a free slot on a host such as box");
    home.run(&["mission", "cancel", &id]).ok();
    wait_until_it_has_stopped(&host, &pid);
}

#[test]
fn workers_that_claim_at_the_same_instant_keep_to_a_hosts_slots() {
    let (home, host) = (world(), obedient());
    connect(&home, &host, "");
    home.run(&["remote", "register", "box", "--label", "gpu", "--slots", "1"]).ok();
    let goal = "«mkdir $TMPDIR/busy || touch $TMPDIR/crowded; sleep 1; rmdir $TMPDIR/busy; touch a.txt»";
    let plan = json!({"goal": "Work", "tasks": [{"id": "a", "goal": goal, "checks": "test -f a.txt", "needs": "gpu"}]});
    let ids = [create(&home, plan.clone()), create(&home, plan)];

    // Held until each has seen the slot free.
    let lock = std::fs::File::open(home.path("~/.qed/remotes")).unwrap();
    lock.lock().unwrap();
    let runs = ids.each_ref().map(|id| home.start(&["mission", "run", id]));
    for run in &runs {
        let waits = |line: &str| line.contains("->") && line.contains(&format!(" {} ", run.id()));
        run.wait_until("it waits its turn", || home.sh("cat /proc/locks").lines().any(waits));
    }
    lock.unlock().unwrap();
    for run in runs {
        run.wait().ok();
    }
    assert!(!host.exists(host.tmp.join("crowded")));
}
