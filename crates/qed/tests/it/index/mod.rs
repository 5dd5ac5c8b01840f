//! `qed search`, `qed index` and `workspace_search`, by word, symbol and path.

mod meaning;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;

use qed_testkit::{Reply, Value, World, eventually, json};

use crate::files::{assert_fails, assert_says, told_by};
use crate::subagents::{cast, child, results_of, spawn};

const RETRY: &str =
    "pub struct Policy;\n\nimpl Policy {\n    pub fn parse_retry_after(header: &str) -> u64 {\n        0\n    }\n}\n";

pub fn world() -> World {
    let world = crate::world();
    world.sh("git rm -q README.md && git commit -qm 'Start empty'");
    world
}

fn json_of(world: &World, arguments: &[&str]) -> Value {
    world.run(&[&["--json"], arguments].concat()).ok().json()
}

fn column(records: &Value, name: &str) -> Vec<String> {
    records.as_array().unwrap().iter().map(|record| record[name].as_str().unwrap().to_owned()).collect()
}

pub fn paths(world: &World, query: &[&str]) -> Vec<String> {
    column(&json_of(world, &[&["search"], query].concat()), "path")
}

fn status(world: &World) -> Value {
    json_of(world, &["index", "status"])
}

fn database(world: &World) -> PathBuf {
    status(world)["database"].as_str().unwrap().into()
}

/// Until then, qed trusts no file's times and reads it every time.
fn wait_until_settled(world: &World, path: &str) {
    let age = || world.path(path).metadata().unwrap().modified().unwrap().elapsed().unwrap_or_default();
    eventually("the file is no longer new", || age().as_millis() > 100);
}

#[test]
fn each_mode_finds_its_own_kind_of_match_and_shows_a_snippet() {
    let world = world();
    world.write("src/retry.rs", RETRY).write("src/client.rs", "fn send() { Policy::parse_retry_after(\"\"); }\n");
    world.write("tests/retry.py", "def test_retries():\n    pass\n").write("empty/__init__.py", "");

    let hits = json_of(&world, &["search", "symbol", "Policy::parseRetryAfter"]);
    assert_eq!(column(&hits, "symbol"), ["Policy.parse_retry_after"]);
    assert_eq!(
        [&hits[0]["startLine"], &hits[0]["endLine"], &hits[0]["kind"]],
        [&json!(4), &json!(6), &json!("function")]
    );
    world
        .run(&["search", "symbol", "retry_af"])
        .ok()
        .quiet()
        .stdout_has("src/retry.rs:4-6 function Policy.parse_retry_after\n4:     pub fn");
    assert_eq!(paths(&world, &["parse_retry_after"])[..2], ["src/retry.rs", "src/client.rs"]);
    assert_eq!(paths(&world, &["lexical", "the", "headers"]), ["src/retry.rs"]);
    assert_eq!(paths(&world, &["path", "retry"]), ["src/retry.rs", "tests/retry.py"]);
    assert_eq!(paths(&world, &["path", "tests/**/*.py"]), ["tests/retry.py"]);
    assert_eq!(paths(&world, &["path", "__init__.py"]), ["empty/__init__.py"]);
    for filter in [["--language", "py"], ["--class", "test"], ["--under", "tests"]] {
        assert_eq!(paths(&world, &["retry", filter[0], filter[1]]), ["tests/retry.py"]);
    }
    assert_eq!(paths(&world, &["retry", "--limit", "1"]).len(), 1);
    world.run(&["search", "lexical", "--", "-*\"'%"]).ok().prints("Nothing was found.\n");
    world
        .qed(&["search", "symbol", "send"])
        .dir(world.path("src"))
        .run()
        .ok()
        .stdout_has("client.rs:1-1")
        .stdout_lacks("src/");
}

#[test]
fn bad_input_is_refused_and_a_task_is_pointed_to_ask() {
    let world = world();
    world.run(&["search", "the", "web", "for", "bugs"]).exits(2).stderr_has("qed ask search the web for bugs");
    world.run(&["index", "the", "users", "table"]).exits(2).stderr_has("qed ask index the users table");
    world.run(&["search", " "]).exits(2).stderr_has("the query is empty");
    world.run(&["search", "x", "--limit", "0"]).exits(2);
    world.run(&["search", "x", "--class", "prose"]).exits(2).stderr_has("documentation");
    world.run(&["search", "x", "--under", ".."]).exits(2).stderr_has("outside the workspace");
    world.qed(&["search", "x"]).dir(&world.home).run().exits(2).stderr_has("home directory");
    assert!(!world.exists("~/.qed/index"));
}

#[test]
fn after_any_changes_a_search_sees_exactly_the_files_as_they_are() {
    let (world, mut random) = (world(), fastrand::Rng::with_seed(3));
    let words = ["alpha", "bravo", "delta"];
    for _ in 0..25 {
        let [from, to] = [(); 2].map(|()| world.path(format!("{}/{}.txt", random.u8(..2), random.u8(..3))));
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        match random.u8(..4) {
            0 => drop(fs::remove_file(from)),
            1 => drop(fs::rename(from, to)),
            // Long enough for dead postings to be cleared away now and then.
            _ => fs::write(to, format!("{}\n{}", words[random.usize(..3)], "filler text\n".repeat(3_000))).unwrap(),
        }
        let word = words[random.usize(..3)];
        let expected = world.sh(&format!("grep -rl {word} 0 1 2>/dev/null || true"));
        assert_eq!(
            BTreeSet::from_iter(paths(&world, &["lexical", word])),
            expected.lines().map(String::from).collect()
        );
    }
    assert_eq!(json_of(&world, &["index", "verify"])["state"], "ready");
}

#[test]
fn a_change_that_keeps_a_files_size_and_time_is_seen() {
    let world = world();
    wait_until_settled(world.write("a.txt", "alpha\n"), "a.txt");
    assert_eq!(paths(&world, &["lexical", "alpha"]), ["a.txt"]);
    let modified = world.path("a.txt").metadata().unwrap().modified().unwrap();
    File::options()
        .write(true)
        .open(world.write("a.txt", "bravo\n").path("a.txt"))
        .unwrap()
        .set_modified(modified)
        .unwrap();
    assert_eq!(status(&world)["state"], "behind");
    assert_eq!(paths(&world, &["lexical", "bravo"]), ["a.txt"]);
}

#[test]
fn files_are_read_as_people_save_them() {
    let world = world();
    let utf16: Vec<_> = "\u{feff}class Größe {}\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    world.write("A.CS", utf16).write("b.py", "\u{feff}x = 1\r\n\r\ndef größe():\r\n    pass\r\n");
    world
        .write("c.txt", b"caf\xe9 \x1b[2Jlatin\n")
        .write("d.md", format!("{}needle {}", "é ".repeat(900), "z ".repeat(900)));
    let hits = json_of(&world, &["search", "symbol", "größe"]);
    assert_eq!(column(&hits, "snippet"), ["def größe():\n    pass", "class Größe {}"]);
    world.run(&["search", "lexical", "caf"]).ok().stdout_has("c.txt").stdout_lacks("\x1b");
    assert!(column(&json_of(&world, &["search", "needle"]), "snippet")[0].contains("é needle z"));
}

#[test]
fn what_is_ignored_secret_or_elsewhere_stays_out() {
    let world = world();
    let out =
        "git.txt own.txt old.txt .env a/prod.env tls.key secrets/db a.min.js node_modules/a.js Cargo.lock ~/far/a.txt";
    for path in out.split(' ').chain(["notes.md", ".github/ci.yml"]) {
        world.write(path, "zebrafish\n");
    }
    world.write(".gitignore", "git.txt\n").write(".qedignore", "own.txt\n").write(".jensenindexignore", "old.txt\n");
    world.write("binary.dat", "zebrafish\0").sh("ln -s ~/far far; ln -s .env link.txt; mkfifo pipe.txt");
    assert_eq!(paths(&world, &["lexical", "zebrafish"]), ["notes.md", ".github/ci.yml"]);
    world.write(".gitignore", "notes.md\n.github\n");
    assert_eq!(paths(&world, &["lexical", "zebrafish"]), ["git.txt"]);
}

#[test]
fn a_secret_in_code_can_be_neither_seen_nor_searched_for() {
    let (world, token, late) = (world(), format!("ghp_{}", "a1B2c3".repeat(6)), "qzjxkvw7hq93mmtp");
    world.write("app.py", format!("github = '{token}'\nother = '{late}'\npassword = 'Xk29fj3kLm0qPz'\n"));
    wait_until_settled(&world, "app.py");
    world.run(&["search", "lexical", "github"]).ok().stdout_has("[secret:").stdout_lacks(&token).stdout_lacks("Xk29");
    assert!(paths(&world, &["lexical", &token]).is_empty());

    // This one becomes known as a secret only after it was indexed.
    assert_eq!(paths(&world, &["lexical", late]), ["app.py"]);
    world.write(".env", format!("API_TOKEN={late}\n"));
    assert!(paths(&world, &["lexical", late]).is_empty());
    let stored = String::from_utf8_lossy(&fs::read(database(&world)).unwrap()).into_owned();
    assert!(!stored.contains(late) && !stored.contains(&token));
}

#[test]
fn the_tool_is_off_until_named_and_shows_nothing_that_read_may_not() {
    let world = world();
    world.write("src/retry.rs", RETRY).write("private/a.rs", RETRY).write("src/hidden.rs", RETRY);
    wait_until_settled(&world, "src/hidden.rs");
    world.play([Reply::text("Hi.")], &[]).ok();
    assert!(!world.server.last_request().tool_names().contains(&"workspace_search") && !world.exists("~/.qed/index"));
    assert_eq!(paths(&world, &["retry"]).len(), 3);

    world.settings(json!({"sandboxPaths": {"hidden": ["private", "src/hidden.rs"]}}));
    let calls = [
        json!({"query": "retry header"}),
        json!({"query": "parse_retry_after", "mode": "symbol", "path": "src"}),
        json!({"query": ".rs", "mode": "path"}),
        json!({"query": "retry", "path": "~"}),
    ];
    let names = "workspace_search_symbols,workspace_index_refresh";
    let launch = world.qed(&["--tools", names, "--sandbox", "read-only", "--mode", "json", "-p", "go"]);
    let [hybrid, symbol, path, outside] = told_by(&world, launch, calls.map(|it| Reply::tool("workspace_search", it)));
    assert_eq!(world.server.last_request().tool_names(), ["workspace_search"]);
    assert_says(&hybrid, "[searched by word and symbol only");
    for told in [hybrid, symbol, path] {
        assert_says(&told, "4:     pub fn parse_retry_after");
        assert_eq!(told.unwrap().matches(".rs:").count(), 1);
    }
    assert_fails(&outside, "outside the workspace");
}

#[test]
fn a_read_only_role_may_search() {
    let world = world();
    world.write("src/retry.rs", RETRY).settings(json!({"defaultTools": ["+workspace_search"]}));
    let search = Reply::tool("workspace_search", json!({"query": "retry"}));
    cast(&world, [("go", vec![spawn([child("kid", json!({"role": "scout"}))])]), ("kid", vec![search])]);
    world.run(&["-p", "go"]).ok();
    assert!(results_of(&world, "kid")[0].starts_with("src/retry.rs:1-7"));
}

fn with_many_files(count: usize) -> World {
    let world = world();
    for number in 0..count {
        world.write(format!("src/{number}.rs"), format!("fn only{number}x() {{}}\n{}", RETRY.repeat(20)));
    }
    world
}

#[test]
fn a_word_is_found_in_large_updates_and_small_ones_alike() {
    let (world, filler) = (world(), String::from_iter((0..250).map(|number| format!("{number} "))));
    for (number, lines) in [1, 1_000, 1].into_iter().enumerate() {
        world.write(format!("{number}.txt"), format!("zebrafish\n{}", format!("{filler}\n").repeat(lines)));
        assert_eq!(paths(&world, &["lexical", "zebrafish"]).len(), number + 1);
    }
    world.run(&["index", "verify"]).ok();
}

#[test]
fn searches_at_the_same_time_build_one_index() {
    let world = with_many_files(40);
    let searches = Vec::from_iter((0..6).map(|number| world.start(&["search", "symbol", &format!("only{number}x")])));
    for (number, search) in searches.into_iter().enumerate() {
        search.wait().ok().stdout_has(&format!("src/{number}.rs:1-1"));
    }
    assert_eq!(json_of(&world, &["index", "generations"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_killed_build_leaves_an_index_that_works() {
    let world = with_many_files(400);
    let (build, journal) = (world.start(&["index", "build"]), database(&world).with_extension("sqlite-journal"));
    eventually("the build has begun", || journal.exists() || status(&world)["state"] == "ready");
    build.signal(qed_testkit::Signal::KILL);
    build.wait();
    assert_eq!(paths(&world, &["symbol", "only399x"]), ["src/399.rs"]);
    assert_eq!(json_of(&world, &["index", "verify"])["files"], 400);
}

#[test]
fn a_wait_for_another_process_is_shown_on_a_terminal_and_then_erased() {
    let world = world();
    world.write("a.rs", RETRY).run(&["index", "build"]).ok();
    let lock = File::open(database(&world).with_extension("lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!(status(&world)["state"], "busy");
    let terminal = world.qed(&["search", "symbol", "Policy"]).terminal(24, 80);
    terminal.expect("Waiting for another qed");
    lock.unlock().unwrap();
    assert!(terminal.expect("struct Policy").screen().starts_with("a.rs:1-1"));
}

#[test]
fn damage_fails_verify_and_a_search_repairs_it() {
    let world = world();
    world.write("a.rs", RETRY).run(&["index", "build"]).ok();
    let (path, whole) = (database(&world), fs::read(database(&world)).unwrap());
    for damaged in [b"not a database, but long enough to be taken for one".repeat(9), whole[..whole.len() / 2].into()] {
        fs::write(&path, &damaged).unwrap();
        world.run(&["index", "verify"]).exits(1).stdout_has("corrupt");
        assert_eq!(fs::read(&path).unwrap(), damaged, "a look changes nothing");
        assert_eq!(paths(&world, &["retry"]), ["a.rs"]);
        world.run(&["index", "verify"]).ok().stdout_has("ready");
    }
}

#[test]
fn the_index_accounts_for_itself() {
    let world = world();
    world.write("a.rs", RETRY).write("b.md", "# B\n");
    assert!(status(&world)["state"] == "missing" && !world.exists("~/.qed"));
    world.run(&["index", "build"]).ok().prints("Files indexed: 2 (2 added, 0 changed, 0 removed).\n");
    world.write("b.md", "# Bee\n\nText.\n").run(&["index", "refresh"]).ok().stdout_has("0 added, 1 changed");
    assert_eq!(column(&json_of(&world, &["index", "inspect", "2"]), "path"), ["b.md"]);
    world.run(&["index", "inspect", "3"]).exits(1).stderr_has("no such generation");
    assert_eq!(column(&json_of(&world, &["index", "files"]), "class"), ["source", "documentation"]);
    assert_eq!(column(&json_of(&world, &["index", "symbols"]), "name"), ["Policy", "parse_retry_after"]);
    assert_eq!(
        json_of(&world, &["index", "stats"])[0],
        json!({"language": "markdown", "files": 1, "lines": 3, "chunks": 1})
    );
    world.run(&["index", "rebuild"]).ok().stdout_has("2 added");

    let id = column(&json_of(&world, &["search", "retry"]), "id").remove(0);
    let origin = || json_of(&world, &["retrieval", "explain", &id]);
    assert!(origin()["path"] == "a.rs" && origin()["current"] == true);
    world.write("a.rs", "");
    assert_eq!(origin()["current"], false);
    world.run(&["retrieval", "explain", "nonsense"]).exits(1);
    let shape = |query| json_of(&world, &["retrieval", "plan", query])["shape"].clone();
    assert_eq!(["parseRetry", "src/a.rs", "wait and retry"].map(shape), ["identifier", "path", "concept"]);
    assert_eq!(world.sh("git status --short"), "?? a.rs\n?? b.md\n");
}

#[test]
fn prune_removes_only_the_indexes_of_workspaces_that_are_gone() {
    let world = world();
    world.write("a.rs", RETRY).write("~/other/b.rs", RETRY).run(&["index", "build"]).ok();
    assert_eq!(paths(&world, &["retry", "--root", world.path("~/other").to_str().unwrap()]), ["b.rs"]);
    fs::remove_dir_all(world.path("~/other")).unwrap();
    let listed = column(&json_of(&world, &["index", "prune"]), "path");
    assert!(listed.len() == 1 && world.exists(&listed[0]));
    world.run(&["index", "prune", "--execute"]).ok();
    assert!(!world.exists(&listed[0]) && status(&world)["state"] == "ready");
}

#[test]
fn a_new_worktree_clears_away_the_indexes_of_those_that_are_gone() {
    let world = world();
    world.write("a.rs", RETRY).run(&["index", "build"]).ok();
    for name in ["~/first", "~/second"] {
        world.sh(&format!("git worktree add -q {name}"));
        world.qed(&["index", "build"]).dir(world.path(name)).run().ok();
        world.sh(&format!("git worktree remove {name}"));
    }
    assert_eq!(column(&json_of(&world, &["index", "prune"]), "path").len(), 1);
    assert_eq!(status(&world)["state"], "ready");
}
