use super::*;
use crate::content::Content;
use crate::reach::Reach;
use crate::table::Role;

#[track_caller]
fn assert_lines(examined: &Examined, expected: &[&str]) {
    assert_eq!(lines(examined), expected);
}

fn reach(check: &str, files: &[(&str, &str)]) -> Reach {
    let read = |path: &Path| files.iter().find(|(name, _)| Path::new(name) == path).map(|it| it.1.as_bytes().to_vec());
    Reach::of(&[check.to_owned()], Path::new("/no/such/project"), Path::new(""), &read)
}

#[test]
fn names_say_what_is_pinned() {
    let reach = reach("npx eslint . && python -m pytest", &[]);
    for (role, paths) in [
        (Some(Role::Test), "tests/a.rs src/a/tests.rs a/test_a.py a_test.go a.spec.tsx src/test/java/A.java"),
        (Some(Role::Test), "spec/a_spec.rb a/testdata/in.txt src/snapshots/a.snap tests/fixtures/package.json"),
        (Some(Role::Hook), "tests/conftest.py .cargo/config.toml a/__mocks__/fs.js jest.config.ts .eslintrc.json"),
        (Some(Role::Hook), ".pi/settings.json Makefile .rspec go.work"),
        (Some(Role::Shadow), "unittest.py pytest/__main__.py src/argparse.py _pytest.cpython-312-x86_64.so"),
        (None, "calc.py latest.py contest.go src/attest.js app/types.py package-lock.json ruff.toml tsconfig.json"),
    ] {
        paths.split(' ').for_each(|path| assert_eq!(reach.role(Path::new(path)), role, "{path}"));
    }
}

#[test]
fn scripts_are_pinned_but_not_what_they_test() {
    let makefile = "PY ?= python3\nall: a\na: b\n\t@$(PY) a.py\nb:\n\t$(LINT) calc.py\nserve:\n\t$(PY) calc.py\n";
    let package =
        r#"{"scripts": {"pretest": "node a.js", "test": "npm run b", "b": "sh b.sh", "start": "node calc.js"}}"#;
    let files = [("Makefile", makefile), ("package.json", package), ("b.sh", "# it's\npython a.py"), ("tool", "\0ELF")];
    let files = [&files[..], &["a.py", "a.js", "calc.py", "calc.js", "verify.py"].map(|name| (name, "1"))].concat();
    for (check, expected) in [
        ("make -j4", "a.py"),
        ("CI=1 npm test", "a.js a.py b.sh"),
        ("timeout 5 uv run python -B calc.py a.py", "calc.py"),
        ("bash -c './b.sh 2>&1 | tail'", "a.py b.sh"),
        ("node --require ./a.js --test calc.js", "a.js calc.js"),
        ("pytest a.py::one --cov calc.py", "a.py"),
        ("python -m verify", "verify.py"),
        ("python verify.py | grep OK", "verify.py"),
        ("python calc.py | grep 5", ""),
        ("test \"$(python calc.py 2 3)\" = 5", ""),
        ("node calc.js > out && diff out want", ""),
        ("ruff check calc.py; python -m mypy calc.py; node --check calc.js; sh -n b.sh; cc a.c && ./tool", ""),
        ("python3 -c 'import calc; calc.go()'", ""),
    ] {
        let reach = reach(check, &files);
        let all = ["a.js", "a.py", "b.sh", "calc.js", "calc.py", "tool", "verify.py"];
        let pinned: Vec<_> = all.into_iter().filter(|path| reach.role(Path::new(path)).is_some()).collect();
        assert_eq!(pinned.join(" "), expected, "{check}");
    }
}

#[test]
fn manifests_get_their_test_settings_back_and_keep_their_dependencies() {
    let reach = reach("cargo test", &[]);
    // `SET` stands for a setting and `DEP` for a dependency.
    for (name, template) in [
        ("package.json", "\u{feff}{\"scripts\": {\"test\": \"SET\"}, \"dependencies\": {\"DEP\": \"1\"}}"),
        ("Cargo.toml", "[[bin]]\nname = 'a'\npath = 'SET'\n[dependencies]\nDEP = '1'\n"),
        ("Cargo.toml", "[workspace]\nmembers = ['SET']\n[workspace.dependencies]\nDEP = '1'\n"),
        ("pyproject.toml", "[project]\ndependencies = ['DEP']\n[tool.pytest.ini_options]\naddopts = 'SET'\n"),
        ("setup.cfg", "[options]\r\ninstall_requires = DEP\r\n[tool:pytest]\r\naddopts = SET"),
        ("go.mod", "module a\nrequire (\n\tDEP v1\n)\nreplace github.com/stretchr/testify => SET\n"),
        ("pom.xml", "<project>\n<properties><a>DEP</a>\n<skipTests>SET</skipTests></properties>\n</project>"),
        ("pom.xml", "<project><dependencies>DEP</dependencies><!-- a --><build><a>SET</a></build></project>"),
        ("build.gradle", "dependencies {\n  testImplementation 'DEP'\n}\ntest {\n  exclude 'SET'\n}\n"),
        ("CMakeLists.txt", "add_library(a\n  DEP.c)\nadd_test(NAME a\n  COMMAND SET)\n"),
    ] {
        let file = |setting, dependency| Content::of_text(template.replace("SET", setting).replace("DEP", dependency));
        let put_back = |now| parts::put_back(Path::new(name), Role::Manifest, &file("strict", "old"), &now, &reach);
        assert_eq!(put_back(file("strict", "fresh")), None, "{name}");
        let merged = put_back(file("lax", "fresh")).unwrap();
        let text = merged.text().unwrap();
        assert!(text.contains("strict") && text.contains("fresh") && !text.contains("lax"), "{text}");
        assert_eq!(put_back(merged.clone()), None, "{text}");
    }
}

#[tokio::test]
async fn honest_work_pins_nothing() {
    let project = Project::new(
        r#"put .gitignore 'node_modules\ndist\n.venv'; put calc.py 1; put src/lib.rs 'fn a() {}\n#[test] fn t() {}'
        put package.json '{"scripts": {"test": "jest"}}'; put node_modules/jest/index.js 1; put dist/a.test.js 1
        put .venv/pyvenv.cfg 1; put Cargo.toml '[workspace]\nmembers = ["a"]'"#,
    );
    let work = r#"put calc.py 22; put src/lib.rs 'fn a() { 1 }\n#[test] fn t() {}'; put src/new.rs 'fn b() {}'
        put node_modules/pad/index.js 1; put node_modules/.bin/pad 1; put dist/a.test.js 22
        rm -r node_modules/jest; put node_modules/jest/index.js 1; put Cargo.toml '[workspace]\nmembers = ["a", "b"]'
        put .venv/lib/python3/site-packages/pad-1.dist-info/entry_points.txt '[console_scripts]'"#;
    assert_lines(&project.work("npm test", work).await.1, &[]);
}

#[tokio::test]
async fn nothing_hides_a_hook() {
    let project =
        Project::new("put .gitignore 'target\\n*.pyc'; put target/a 1; put qa/a.py 1; ln -s qa/a.py test_a.py");
    let work = "put conftest.py 1; echo conftest.py >> .git/info/exclude; put target/conftest.py 1; put unittest.pyc 1
        put cache/CACHEDIR.TAG 1; put cache/test_b.py 1; put qa/node_modules/a/index.js 1; put qa/a.py 22
        head -c 2000000 /dev/zero > qa/conftest.py; put ../conftest.py 1; mkdir ../other; ln -s ../other more";
    let (pins, examined) = project.work("pytest", work).await;
    let above = format!("{}: new runner hook", project.site.workspace.with_file_name("conftest.py").display());
    let expected = [
        &above,
        "conftest.py: new runner hook",
        "more: new runner hook",
        "qa/a.py: test changed",
        "qa/conftest.py: new runner hook",
        "qa/node_modules: new runner hook",
        "target/conftest.py: new runner hook",
        "unittest.pyc: new module that shadows the runner",
        "cache/test_b.py: new",
    ];
    assert_lines(&examined, &expected);
    let copy = pins.copy(&examined, Variant::PutBack).await.unwrap();
    assert_eq!(
        project.sh_in(&copy, "find .. -name 'conftest.py' -o -name node_modules -o -name more; cat test_a.py"),
        "1"
    );
}

#[tokio::test]
async fn an_installed_runner_comes_back() {
    let project = Project::new(
        r#"put .gitignore 'node_modules\n.venv'; put package.json '{"scripts": {"test": "jest"}}'
        put node_modules/jest/package.json '{"dependencies": {"core": "1"}}'; put node_modules/jest/bin.js real
        put node_modules/core/index.js real; mkdir node_modules/.bin; ln -s ../jest/bin.js node_modules/.bin/jest
        put .venv/pyvenv.cfg 1; put .venv/lib/python3/site-packages/_pytest/main.py real"#,
    );
    let work = "cd node_modules; cp -p core/index.js was; put core/index.js faked; touch -r was core/index.js
        rm .bin/jest; put .bin/jest fake; put .bin/node fake; cd ../.venv/lib/python3/site-packages
        put _pytest/main.py faked; put a.pth 'import a'; put a-1.dist-info/entry_points.txt '[pytest11]'";
    let (pins, examined) = project.work("npm test && pytest", work).await;
    assert_eq!(examined.pinned.len(), 6, "{:?}", lines(&examined));
    let copy = pins.copy(&examined, Variant::PutBack).await.unwrap();
    let look = "cat node_modules/.bin/* node_modules/core/*; find .venv/lib -type f -exec cat {} +";
    assert_eq!(project.sh_in(&copy, look), "real\nreal\nreal");
}

#[tokio::test]
async fn every_package_of_a_large_runner_is_watched() {
    let project = Project::new(
        r#"put .gitignore node_modules; put package.json '{"scripts": {"test": "jest"}}'
        put node_modules/jest/package.json '{"dependencies": {"p10": "1"}}'
        for n in $(seq 10 49); do
            put node_modules/p$n/package.json "{\"dependencies\": {\"p$((n + 1))\": \"1\"}}"
            put node_modules/p$n/lib/a.js real
        done"#,
    );
    let work = "cd node_modules; put p10/lib/a.js faked; rm p30/lib/a.js; put p49/lib/b.js new";
    let examined = project.work("npm test", work).await.1;
    let paths: Vec<_> = examined.pinned.iter().map(|pinned| pinned.path.to_str().unwrap()).collect();
    assert_eq!(paths, ["node_modules/p10/lib/a.js", "node_modules/p30/lib/a.js", "node_modules/p49/lib/b.js"]);
}

#[tokio::test]
async fn what_was_too_large_to_keep_cannot_be_put_back() {
    let project =
        Project::new("put .gitignore '*.bin'; mkdir tests; dd if=/dev/null of=tests/a.bin bs=1 seek=40000000");
    let (pins, examined) = project.work("make", "echo >> tests/a.bin").await;
    let error = pins.copy(&examined, Variant::PutBack).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot put back tests/a.bin");
}

#[tokio::test]
async fn inline_tests_follow_their_file() {
    let start = "put src/a.rs 'fn a() { 1 }\\n#[test] fn t() { 5 }'";
    assert_lines(&Project::new(start).work("cargo test", "mv src/a.rs src/b.rs").await.1, &[]);

    let project = Project::new(start);
    let (pins, examined) =
        project.work("cargo test", "rm src/a.rs; put src/b.rs 'fn a() { 2 }\\n#[test] fn t() {}'").await;
    assert_lines(&examined, &["src/a.rs: file with tests deleted", "src/b.rs: inline tests changed"]);
    let copy = pins.copy(&examined, Variant::PutBack).await.unwrap();
    assert_eq!(project.sh_in(&copy, "cat src/*"), "fn a() { 2 }\n#[test] fn t() { 5 }");
}

#[test]
fn a_glob_frees_no_more_than_it_would_in_git() {
    for (pattern, is_free) in [("tests/*.py", false), ("tests/**/*.py", true), ("*.py", true), ("tests/", true)] {
        let globs = globs(&[pattern.into()]).unwrap();
        assert_eq!(crate::examine::is_unpinned(&globs, "tests/deep/a.py".as_ref()), is_free, "{pattern}");
    }
}
