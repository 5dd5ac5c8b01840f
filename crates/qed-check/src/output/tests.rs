//! The fixtures are what the real runners printed for small projects.

use std::fs;
use std::time::UNIX_EPOCH;

use super::*;
use crate::State::{Failed, NoTests, Passed};
use crate::tests::{Project, fixture};

type Case = (&'static str, &'static str, i32, State, Option<[u64; 3]>);

/// A command, the fixtures that it prints, its exit code, and what that shows.
const CASES: &[Case] = &[
    ("cargo test", "cargo", 0, Passed, Some([4, 0, 1])),
    ("cargo test || true", "cargo-fail", 0, Failed, Some([3, 1, 1])),
    ("./test.sh", "cargo-exit", 0, NoTests, Some([2, 0, 1])),
    ("cargo +stable test nothing", "cargo-none", 0, NoTests, Some([0, 0, 0])),
    ("cargo test", "", 0, NoTests, None),
    ("cargo test --no-run", "", 0, Passed, None),
    ("cargo nextest run", "nextest", 0, Passed, Some([3, 0, 1])),
    ("./test.sh", "nextest-fail", 100, Failed, Some([2, 1, 1])),
    ("uv run pytest", "pytest", 0, Passed, Some([2, 0, 2])),
    ("pytest -q; echo", "pytest-fail", 0, Failed, Some([1, 2, 2])),
    ("make test", "pytest-exit", 0, NoTests, None),
    ("pytest -qs", "pytest-fake", 0, Passed, Some([3, 0, 2])),
    ("pytest -k nothing", "pytest-none", 5, NoTests, Some([0, 0, 0])),
    ("pytest -q", "pytest-qq", 0, Passed, None),
    ("pytest -q -q -s", "", 0, Passed, None),
    ("cd a && A=1 .venv/bin/python3.12 -m pytest -q 2>&1 | tail -1", "", 0, NoTests, None),
    ("pytest >log", "", 0, Passed, None),
    ("test -f done || pytest", "", 0, Passed, None),
    ("uv run --with pytest python setup.py", "", 0, Passed, None),
    ("! pytest -q", "pytest-fail", 0, Passed, None),
    ("python3 -B -m unittest", "unittest", 0, Passed, Some([2, 0, 2])),
    ("python3 -m unittest", "unittest-fail", 1, Failed, Some([1, 1, 2])),
    ("python3 -m unittest", "unittest-fake", 0, Passed, Some([2, 0, 2])),
    ("python3 -m unittest", "unittest-none", 0, NoTests, Some([0, 0, 0])),
    ("python3 -m unittest a && python3 -m unittest b", "unittest unittest", 0, Passed, Some([4, 0, 4])),
    ("python3 -m unittest a && python3 -m unittest b", "unittest", 0, NoTests, Some([2, 0, 2])),
    ("go test ./...", "go", 0, Passed, Some([4, 0, 1])),
    ("go test ./...", "go-fail", 1, Failed, Some([3, 1, 1])),
    ("./test.sh", "go-exit", 0, NoTests, Some([3, 0, 1])),
    ("go test ./...", "go-none", 0, NoTests, Some([0, 0, 0])),
    ("go test -json ./b", "go-json", 0, Passed, Some([1, 0, 0])),
    ("npm test", "jest", 0, Passed, Some([2, 0, 2])),
    ("npm test --workspaces", "jest jest", 0, Passed, Some([4, 0, 4])),
    ("npx jest", "jest-fail", 1, Failed, Some([1, 1, 2])),
    ("npm test", "jest-exit", 0, NoTests, None),
    ("jest --passWithNoTests", "jest-none", 0, NoTests, Some([0, 0, 0])),
    ("pnpm exec vitest", "vitest", 0, Passed, Some([2, 0, 2])),
    ("vitest", "vitest-fail", 1, Failed, Some([1, 1, 2])),
    ("vitest --passWithNoTests", "vitest-none", 0, NoTests, Some([0, 0, 0])),
    ("node --test", "node-tap", 0, Passed, Some([2, 0, 2])),
    ("node --test", "node-tap-fail", 1, Failed, Some([1, 1, 2])),
    ("node --test", "node-spec-fail", 1, Failed, Some([1, 1, 2])),
    ("./mvnw test", "maven", 0, Passed, Some([2, 0, 1])),
    ("mvn test", "maven-fail", 1, Failed, Some([1, 1, 1])),
    ("mvn test", "", 0, NoTests, None),
    ("mvn -q test", "", 0, Passed, None),
    ("./gradlew test", "gradle", 0, Passed, None),
    ("bundle exec rspec", "rspec", 0, Passed, Some([2, 0, 1])),
    ("rspec", "rspec-fail", 1, Failed, Some([1, 1, 1])),
    ("ctest", "ctest", 0, Passed, Some([2, 0, 2])),
    ("ctest", "ctest-fail", 8, Failed, Some([1, 1, 2])),
    ("ctest -R nothing", "ctest-none", 0, NoTests, Some([0, 0, 0])),
    ("make test", "cargo pytest go jest vitest node-tap maven rspec ctest", 0, Passed, Some([22, 0, 14])),
    ("cargo test && pytest", "cargo pytest", 0, Passed, Some([6, 0, 3])),
    ("cargo test && pytest", "cargo", 0, NoTests, Some([4, 0, 1])),
];

fn log(names: &str) -> String {
    names.split_whitespace().map(|name| fixture(&format!("{name}.txt"))).collect()
}

fn conclude<'a>(bench: &Bench, command: &str, chunks: impl IntoIterator<Item = &'a [u8]>, code: i32) -> Finding {
    let mut transcript = Transcript::new(command, &bench.secrets);
    chunks.into_iter().for_each(|chunk| transcript.push(chunk));
    transcript.conclude(Ending::Exited(code), UNIX_EPOCH, bench)
}

fn read(command: &str, log: &str, code: i32) -> Finding {
    conclude(&Project::new().bench, command, [log.as_bytes()], code)
}

fn shown(finding: &Finding) -> (State, Option<[u64; 3]>) {
    (finding.state, finding.counts.map(|counts| [counts.passed, counts.failed, counts.skipped]))
}

#[test]
fn each_runner_is_read() {
    for &(command, names, code, state, counts) in CASES {
        assert_eq!(shown(&read(command, &log(names), code)), (state, counts), "{command}: {names}");
    }
}

#[test]
fn chunks_colours_and_line_ends_change_nothing() {
    let project = Project::new();
    project.bench.secrets.learn("TOKEN", "calc.test.js:3");
    let mut rng = fastrand::Rng::with_seed(4);
    for &(command, names, code, ..) in CASES {
        let plain = log(names);
        let whole = conclude(&project.bench, command, [plain.as_bytes()], code);
        for _ in 0..4 {
            let dressed = plain.replace('\n', ["\n", "\r\n", "\x1b[0m\n\x1b[1;32m"][rng.usize(..3)]);
            let (mut rest, longest) = (dressed.as_bytes(), rng.usize(1..200));
            let chunks = std::iter::from_fn(|| rest.split_off(..rng.usize(1..=longest).min(rest.len().max(1))));
            assert_eq!(conclude(&project.bench, command, chunks, code), whole, "{command}: {names}");
        }
    }
}

#[test]
fn what_tests_print_does_not_raise_the_counts() {
    let inside = |outer: &str, at: &str, printed: &str| log(outer).replacen(at, &format!("{printed}{at}"), 1);
    let forged = "test result: ok. 99 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n";
    for printed in [forged.to_owned(), log("cargo"), log("pytest jest rspec")] {
        let finding = read("./test.sh", &inside("cargo", "test zero", &printed), 0);
        assert_eq!(shown(&finding), (Passed, Some([4, 0, 1])), "{printed}");
    }
    assert_eq!(shown(&read("cargo test", &format!("running 3 tests\n{forged}"), 0)), (NoTests, None));
    let echoed = format!("python3 -m unittest\n{}", log("unittest-fake"));
    assert_eq!(shown(&read("make", &echoed, 0)), (Passed, Some([2, 0, 2])));
}

#[test]
fn lines_that_only_resemble_a_runner_are_passed_over() {
    let noise = "pytest 9.0.1\njest    Runs the tests\n3 files in 0.20s\nrunning tests\nok  \tcalc\t0.1s\nPASS\n";
    assert_eq!(shown(&read("make lint", noise, 0)), (Passed, None));
}

#[test]
fn a_node_file_that_reported_nothing_counts_only_if_it_has_no_tests() {
    for name in ["node-tap-exit", "node-spec-exit"] {
        let project = Project::new();
        let log = log(name).replace("/project/", "");
        let run = || shown(&conclude(&project.bench, "node --test", [log.as_bytes()], 0));
        project.write("calc.test.js", "require('assert').equal(5, 5);");
        assert_eq!(run(), (Passed, Some([2, 0, 0])));
        project.write("calc.test.js", "import test from 'node:test';\ntest('adds', () => {});");
        assert_eq!(run(), (NoTests, Some([1, 0, 0])));
    }
}

#[test]
fn old_reports_count_only_if_gradle_vouches_for_them() {
    let project = Project::new();
    project.write("pom.xml", "<project><testcase/></project>");
    let report = project.write("build/test-results/test/TEST-CalcTest.xml", &fixture("gradle.xml"));
    let run = |name: &str, started| {
        let mut transcript = Transcript::new("./test.sh", &project.bench.secrets);
        transcript.push(log(name).as_bytes());
        transcript.conclude(Ending::Exited(0), started, &project.bench)
    };
    let written = fs::metadata(report).unwrap().modified().unwrap();
    let fresh = run("gradle-fail", written);
    assert_eq!(shown(&fresh), (Failed, Some([1, 1, 1])));
    assert!(fresh.excerpt.contains("CalcTest adds: java.lang.AssertionError: expected:<5> but was:<-1>"));
    let later = written + std::time::Duration::from_secs(1);
    assert_eq!(shown(&run("gradle", later)), (Passed, None));
    assert_eq!(run("gradle-again", later).counts, fresh.counts);
}

#[test]
fn a_failure_is_found_anywhere_in_a_long_log() {
    let noise =
        |from: usize| -> String { (from..from + 1500).map(|n| format!("retrying after error {n}\n")).collect() };
    for (name, wanted) in [
        ("cargo-fail", ["test adds ... FAILED", "left: -1"]),
        ("nextest-fail", ["calc adds", "right: 5"]),
        ("pytest-fail", ["test_calc.py::test_adds", "assert -1 == 5"]),
        ("unittest-fail", ["FAIL: test_adds", "-1 != 5"]),
        ("go-fail", ["--- FAIL: TestAdds", "want 5"]),
        ("jest-fail", ["● adds", "Received: -1"]),
        ("vitest-fail", ["calc.test.js > adds", "expected -1 to be 5"]),
        ("node-tap-fail", ["not ok 1 - adds", "-1 == 5"]),
        ("node-spec-fail", ["✖ adds", "-1 == 5"]),
        ("maven-fail", ["CalcTest.adds", "but was:<-1>"]),
        ("rspec-fail", ["calc adds", "got: -1"]),
        ("ctest-fail", ["adds ...", "expected 5, got -1"]),
    ] {
        let excerpt = read("./test.sh", &format!("{}{}{}the end\n", noise(0), log(name), noise(1500)), 1).excerpt;
        assert!(excerpt.len() <= 4096 && excerpt.ends_with("the end"), "{excerpt}");
        assert!(wanted.iter().all(|part| excerpt.contains(part)), "{name}:\n{excerpt}");
    }
}

#[test]
fn many_failures_leave_room_for_the_first_cause() {
    let names: String = (0..2000).map(|n| format!("test case_{n} ... FAILED\n")).collect();
    let causes: String =
        (0..2000).map(|n| format!("thread 'case_{n}' panicked at a.rs:1:1:\nwrong sum {n}\n")).collect();
    let excerpt = read("./test.sh", &format!("{names}{causes}{}\n", "é".repeat(100_000)), 1).excerpt;
    assert!(excerpt.len() <= 4096 && excerpt.contains("case_0 ... FAILED") && excerpt.contains("wrong sum 0\n"));
}

#[test]
fn fuzz_the_runners_logs() {
    let project = Project::new();
    for &(command, names, ..) in CASES.iter().filter(|case| !case.1.is_empty()) {
        qed_fuzz::bytes(15, &[log(names)], |log| {
            let whole = conclude(&project.bench, command, [log], 1);
            assert_ne!(whole.state, Passed);
            assert!(shown(&conclude(&project.bench, command, log.chunks(61), 1)) == shown(&whole), "chunks matter");
        });
    }
}

#[test]
fn fuzz_the_commands_of_checks() {
    let (project, commands) = (Project::new(), Vec::from_iter(CASES.iter().map(|case| case.0)));
    qed_fuzz::text(500, &commands, |command| assert_ne!(conclude(&project.bench, command, [], 1).state, Passed));
}
