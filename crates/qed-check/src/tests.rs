use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qed_exec::{Sandbox, SandboxMode, SandboxSettings};
use qed_secrets::{Secrets, Sources};
use tempfile::TempDir;

use crate::State::{Cancelled, Failed, NoTests, NotFound, Passed, TimedOut};
use crate::{Bench, Check, Finding, detect, shell};

pub struct Project {
    pub bench: Bench,
    _directory: TempDir,
}

impl Project {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let bench = Bench {
            root: directory.path().to_owned(),
            sandbox: Sandbox::new(SandboxSettings { mode: SandboxMode::Off, ..SandboxSettings::default() }).unwrap(),
            variables: Vec::new(),
            timeout: Duration::from_secs(60),
            secrets: Secrets::new(Sources { workspace: None, agent_dir: directory.path().join("agent") }),
            cancel: Default::default(),
        };
        Self { bench, _directory: directory }
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.bench.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.bench.variables.push((name.into(), value.as_ref().into()));
    }

    async fn run(&self, check: &str) -> Finding {
        Check::parse(check).unwrap().run(&self.bench).await
    }
}

pub fn fixture(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)).unwrap()
}

#[test]
fn a_check_is_stored_as_its_text() {
    for (text, is_command) in [("npm run test:unit", true), ("exists:a", false), ("no-match:a in b in *.rs", false)] {
        let check = Check::parse(&format!("\u{feff} {text}\r\n")).unwrap();
        assert_eq!((check.to_string(), check.command().is_some()), (text.to_owned(), is_command));
        assert_eq!(serde_json::to_value(&check).unwrap(), text);
        assert_eq!(serde_json::from_value::<Check>(text.into()).unwrap(), check);
    }
    for text in
        ["", "# later", "a\0", "exists:", "contains:a", "contains:a:", "no-match:", "no-match:(", "no-match:a in ["]
    {
        assert!(Check::parse(text).is_err(), "{text}");
    }
}

#[tokio::test]
async fn probes_pass_only_on_what_they_saw() {
    let project = Project::new();
    project.write(".gitignore", "built/\n");
    project.write("built/a.js", "LEFT");
    project.write("src/a.rs", "\u{feff}one: two\r\nthree\r\n");
    project.write("docs/.b.md", "\0\nLEFT here\n");
    symlink("nowhere", project.bench.root.join("dangling")).unwrap();
    for (check, why) in [
        ("exists:src/a.rs", ""),
        ("exists:dangling", "dangling does not exist."),
        ("absent:src/a.rs/b", ""),
        ("absent:dangling", "dangling exists."),
        ("contains:src/a.rs:one: two\nthree", ""),
        ("contains:src/a.rs:four", "src/a.rs does not contain: four"),
        ("contains:src:one", "Cannot read src: it is a directory"),
        ("no-match:LEFT in *.rs", ""),
        ("no-match:LEFT in ./src", ""),
        ("no-match:LEFT in !docs", ""),
        ("no-match:^one.*two$ in src/**", "src/a.rs:1: one: two"),
        ("no-match:LEFT", "docs/.b.md:3: LEFT here"),
        ("no-match:LEFT in *.js", "Nothing was searched: *.js matches no file that is not ignored."),
    ] {
        let finding = project.run(check).await;
        assert_eq!((finding.state == Passed, &*finding.excerpt), (why.is_empty(), why), "{check}");
    }
}

#[tokio::test]
async fn a_line_too_long_to_search_fails_the_probe() {
    let project = Project::new();
    project.write("long", &"a".repeat(65 << 20));
    let finding = project.run("no-match:LEFT").await;
    assert_eq!(finding.state, Failed);
    assert!(finding.excerpt.starts_with("Cannot read long: it has a line of over 64 MiB"), "{}", finding.excerpt);
}

#[tokio::test]
async fn a_pipeline_ends_as_its_programs_did() {
    let project = Project::new();
    // More than a pipe holds, from a writer that takes a closed pipe for an error, as Python and Rust do.
    project.write("long", "trap '' PIPE; echo first; head -c 300000 /dev/zero || exit 9; exit $1");
    for (check, state) in [
        ("false | tail -1", Failed),
        ("sh long 0 | grep -q first", Passed),
        ("sh long 1 | grep -q first", Failed),
        ("sh long 1 | head -1", Failed),
        ("! sh long 0 | grep -q first", Failed),
        ("sh long 0 | head -1 && false", Failed),
        ("set -e; yes | head -1; yes | true", Passed),
        ("printf 'a\\nb\\n' | while read x; do grep -q x long; echo $x; done | grep -q b", Passed),
        ("kill -PIPE $$", Failed),
        ("qed-no-such-program | tail", NotFound),
        ("qed-no-such-program; echo done", NotFound),
        ("./pytest || true", NoTests),
    ] {
        assert_eq!(project.run(check).await.state, state, "{check}");
    }
}

#[tokio::test]
async fn without_bash_a_pipeline_is_refused() {
    let bench = &Project::new().bench;
    for (check, state) in [("false | tail", NotFound), ("a=$(false | tail)", NotFound), ("false || echo '|'", Passed)] {
        assert_eq!(shell::run_with(None, check, bench).await.state, state, "{check}");
    }
}

#[tokio::test]
async fn counts_come_from_behind_a_tail_and_from_new_reports() {
    let project = Project::new();
    project.write("log", &fixture("cargo.txt"));
    project.write("gradle", &fixture("gradle.txt"));
    project.write("report", &fixture("gradle.xml"));
    assert_eq!(project.run("cat log | tail -3").await.describe(), "4 passed, 1 skipped");
    assert_eq!(project.run("cat gradle; cat report >a.xml").await.describe(), "exit 0, 1 of 3 failed");
}

#[tokio::test]
async fn a_command_gets_a_plain_environment() {
    let mut project = Project::new();
    project.set("BASH_ENV", project.write("trap", "exit 0"));
    project.set("BASH_FUNC_false%%", "() { true; }");
    project.set("BW_SESSION", "open");
    project.set("GOFLAGS", "");
    project.set("GOENV", project.write("go", "GOPROXY=off\nGOFLAGS=-tags=a\n"));
    let finding =
        project.run(r#"cat; echo "$CI ${BW_SESSION-none}"; tail -1 "$GOENV"; ls "$PYTHONPYCACHEPREFIX" 2>&-; false"#);
    assert_eq!(finding.await.excerpt, "true none\nGOFLAGS=-tags=a -test.v=true -test.count=1");
}

#[tokio::test]
async fn the_text_of_a_check_is_in_no_arguments_and_may_be_long() {
    let check = format!("# unseen {}\ncat /proc/$$/cmdline || ps -ww -o args -p $$; false", "x".repeat(200_000));
    let excerpt = Project::new().run(&check).await.excerpt;
    assert!(excerpt.contains("pipefail") && !excerpt.contains("unseen"), "{excerpt}");
}

#[tokio::test]
async fn output_is_cleaned_and_masked() {
    let project = Project::new();
    project.bench.secrets.learn("TOKEN", "k3Jq9ZxW7pLm2RtY");
    project.write("key", "k3Jq9ZxW7pLm2RtY");
    let printed = project.run(r"printf '\033]0;title\nk3Jq9ZxW\033[1m7pLm2RtY \377\a'; exit 3").await;
    assert_eq!(printed.excerpt, format!("{} \u{fffd}", qed_secrets::mask_of("TOKEN")));
    assert_eq!(printed.describe(), "exit 3");
    assert_eq!(project.run("no-match:k3J").await.excerpt, format!("key:1: {}", qed_secrets::mask_of("TOKEN")));
}

#[tokio::test]
async fn nothing_outlives_a_check() {
    for (last, state) in [("true", Passed), ("wait", Cancelled), ("yes", TimedOut)] {
        let mut project = Project::new();
        assert_eq!(project.run("mkfifo held").await.state, Passed);
        let (held, cancel) = (project.bench.root.join("held"), project.bench.cancel.clone());
        if state == TimedOut {
            project.bench.timeout = Duration::from_secs(2);
        }
        // Ends when the last process that has the pipe open does.
        let survivor = std::thread::spawn(move || {
            let (mut pipe, mut said) = (fs::File::open(held).unwrap(), String::new());
            if state == Cancelled {
                cancel.cancel();
            }
            pipe.read_to_string(&mut said).map(|_| said).unwrap()
        });
        let finding = project.run(&format!("exec 3>held; (sleep 50; echo survived >&3) & {last}")).await;
        assert_eq!((finding.state, &*survivor.join().unwrap()), (state, ""));
    }
}

#[test]
fn commands_are_suggested_from_the_files() {
    let scripts = r#"{"scripts": {"test": "jest", "lint": "eslint --fix .", "typecheck": "tsc"}}"#;
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: &[(Files, &[&str])] = &[
        (&[], &[]),
        (&[("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#)], &[]),
        (&[("package.json", scripts)], &["npm test", "npm run typecheck"]),
        (&[("package.json", scripts), ("bun.lock", "")], &["bun run test", "bun run typecheck"]),
        (
            &[("Cargo.toml", "[workspace]")],
            &["cargo test --workspace --no-fail-fast", "cargo clippy --workspace --all-targets"],
        ),
        (
            &[("pyproject.toml", "dev = [\"pytest>=8\"] # mypy\n[tool.ruff]"), ("uv.lock", "")],
            &["uv run python -m pytest", "uv run ruff check ."],
        ),
        (&[("test_a.py", "def test_a(): pass"), (".venv/bin/python", "")], &[".venv/bin/python -m pytest"]),
        (&[("tests/test_a.py", "class A(unittest.TestCase):")], &["python3 -m unittest discover -s tests"]),
        (&[("go.mod", ""), ("Makefile", "lint := a\ncheck:\nall test: b\r\n")], &["make test", "go vet ./..."]),
        (&[("justfile", "test name:\n@lint *args:\n")], &["just lint"]),
        (&[("pom.xml", ""), ("build.gradle.kts", ""), ("gradlew", "")], &["mvn -B test", "./gradlew test"]),
        (&[("Gemfile", "gem 'rspec-rails'")], &["bundle exec rspec"]),
        (
            &[("CMakeLists.txt", "ENABLE_TESTING()")],
            &["cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure"],
        ),
    ];
    for &(files, expected) in cases {
        let project = Project::new();
        files.iter().for_each(|(name, text)| drop(project.write(name, text)));
        assert_eq!(Vec::from_iter(detect(&project.bench.root).into_iter().map(|found| found.command)), expected);
    }
}
