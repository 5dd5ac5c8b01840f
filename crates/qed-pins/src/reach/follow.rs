//! Follows the checks from command to task to script.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use qed_files::os::Canonical;

use super::shell::{self, Simple};
use super::{Reach, tasks};
use crate::table::{self, Role, is_listed};

/// They run the command that follows, after any options of their own.
const WRAPPERS: &str = "if then else elif do while until ! { time env exec command nice timeout xvfb-run cross-env npx \
    bunx uv uvx poetry pdm pipenv hatch bundle run c8 nyc";
const INTERPRETERS: &str = "sh bash dash zsh source . python node tsx ts-node bun deno ruby perl php coverage";
const SHELLS: &str = "sh bash dash zsh";
const TEST_RUNNERS: &str = "pytest unittest nose2 jest vitest mocha ava tap tape rspec bats playwright --test";
const PACKAGE_MANAGERS: &str = "npm pnpm yarn bun run-s run-p npm-run-all turbo";
/// Options whose value sets a runner up.
const SETUP_OPTIONS: &str = "-c --config --config-file --rcfile -r --require --import --loader --setupFiles --file";
const SCRIPT_EXTENSIONS: &str = "sh bash py js mjs cjs ts mts rb pl php";
const TASK_FILES: &[(&str, &str)] = &[
    (PACKAGE_MANAGERS, "package.json"),
    ("make gmake", "GNUmakefile makefile Makefile"),
    ("just", "justfile Justfile .justfile"),
];

/// Gives a file of the workspace as it was before any work that awaits review.
type Reader<'a> = &'a dyn Fn(&Path) -> Option<Vec<u8>>;

struct Follower<'a> {
    root: &'a Path,
    read: Reader<'a>,
    reach: Reach,
    /// Shell text, and where it runs.
    waiting: Vec<(String, PathBuf)>,
}

impl Reach {
    pub fn of(commands: &[String], root: &Path, cwd: &Path, read: Reader<'_>) -> Self {
        let waiting = commands.iter().map(|command| (command.clone(), root.join(cwd))).collect();
        let (mut follower, mut seen) = (Follower { root, read, reach: Self::default(), waiting }, HashSet::new());
        follower.reach.directories.insert(String::new());
        while let Some((text, mut directory)) = follower.waiting.pop() {
            if seen.insert((text.clone(), directory.clone())) {
                shell::commands(&text).iter().for_each(|simple| follower.command(simple, &mut directory));
            }
        }
        follower.reach
    }
}

impl Follower<'_> {
    fn command(&mut self, simple: &Simple, directory: &mut PathBuf) {
        let is_preamble = |word: &String| {
            is_listed(WRAPPERS, word) || word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_numeric())
        };
        let start = simple.words.iter().take_while(|word| is_preamble(word)).count();
        let [program, arguments @ ..] = &simple.words[start..] else { return };
        let tool = program.rsplit('/').next().unwrap_or(program);
        self.note_tools(tool, &simple.words);
        self.reach.directories.extend(self.within(directory, ".").map(|path| path.to_string_lossy().into()));

        if let ("cd", [to, ..]) = (tool, arguments) {
            return self.enter(directory, to);
        }
        if program.contains('/') {
            self.script(directory, program, simple.is_judged);
        }
        let interpreter = if tool.starts_with("python") { "python" } else { tool };
        let is_runner =
            simple.words.iter().any(|word| is_listed(TEST_RUNNERS, word.rsplit('/').next().unwrap_or(word)));
        if is_runner || is_listed(INTERPRETERS, interpreter) {
            self.arguments(directory, interpreter, arguments, is_runner, simple.is_judged);
        }
        for (_, files) in TASK_FILES.iter().filter(|(tools, _)| is_listed(tools, tool)) {
            self.tasks(directory.clone(), files, arguments);
        }
    }

    fn note_tools(&mut self, tool: &str, words: &[String]) {
        let is_known = |word: &&str| table::is_linter(word) || is_listed(TEST_RUNNERS, word);
        let doctest = words.iter().any(|word| word == "doctest" || word == "--doctest-modules").then_some("doctest");
        let is_name =
            tool.starts_with(char::is_alphabetic) && tool.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        let tools = words.iter().map(String::as_str).filter(is_known).chain(doctest).chain(is_name.then_some(tool));
        self.reach.tools.extend(tools.map(str::to_owned));
    }

    fn arguments(&mut self, directory: &Path, interpreter: &str, words: &[String], is_runner: bool, is_judged: bool) {
        let mut words = words.iter().flat_map(|word| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '='));
        while let Some(word) = words.next() {
            match word {
                _ if is_listed(SHELLS, interpreter) && is_listed("-c -ec -lc -euc", word) => {
                    return self.waiting.extend(words.next().map(|text| (text.to_owned(), directory.to_owned())));
                }
                "-m" if !is_runner => {
                    let module = words.next().unwrap_or_default().replace('.', "/");
                    return self.name_file(directory, &format!("{module}.py"), Role::Script, is_judged);
                }
                // What follows is a program's text, or a file that is only compiled.
                "-c" | "-e" | "-n" | "-p" | "--check" | "--eval" if !is_runner && !is_listed(SHELLS, interpreter) => {
                    return;
                }
                "-n" if !is_runner => return,
                "--cov" | "--ignore" | "--deselect" | "--doctest-modules" => drop(words.next()),
                _ if is_listed(SETUP_OPTIONS, word) => {
                    self.name_file(directory, words.next().unwrap_or_default(), Role::Hook, false);
                }
                _ if is_runner => {
                    let file = word.split("::").next().unwrap_or(word);
                    for file in [file.to_owned(), format!("{}.py", file.replace('.', "/"))] {
                        self.name_file(directory, &file, Role::Test, false);
                    }
                }
                _ if word.starts_with('-') || !self.script(directory, word, is_judged) => {}
                _ => return,
            }
        }
    }

    fn name_file(&mut self, directory: &Path, word: &str, role: Role, is_judged: bool) {
        if let Some(path) = self.within(directory, word).filter(|path| !is_judged && (self.read)(path).is_some()) {
            self.name(path, role);
        }
    }

    /// Pins a file that is run, and returns whether the word names one.
    fn script(&mut self, directory: &Path, word: &str, is_judged: bool) -> bool {
        // A script finds its neighbours through a variable, which is taken to be where it or the check runs.
        let word = word.strip_prefix('$').and_then(|word| word.split_once('/')).map_or(word, |(_, rest)| rest);
        let Some(path) = self.within(directory, word) else { return false };
        let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
        let text = match (self.read)(&path) {
            // A program that was compiled changes with its sources.
            Some(bytes) if bytes.contains(&0) => return true,
            Some(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            None if is_listed(SCRIPT_EXTENSIONS, extension) => String::new(),
            None => return false,
        };
        let says_so = ["check", "test", "verify", "lint"].iter().any(|hint| word.contains(hint));
        if is_judged && !says_so {
            return true;
        }
        let shebang = text.lines().next().filter(|line| line.starts_with("#!")).unwrap_or_default();
        if is_listed(SHELLS, extension) || shebang.split(['/', ' ']).any(|word| is_listed(SHELLS, word)) {
            // `$(dirname "$0")/other.sh` is cut at the bracket.
            let text = text.replace("$(dirname \"$0\")", "$here").replace("$(dirname $0)", "$here");
            let own = self.root.join(path.parent().unwrap_or(&path));
            self.waiting.extend([(text.clone(), directory.to_owned()), (text, own)]);
        }
        self.name(path, Role::Script);
        true
    }

    fn name(&mut self, path: PathBuf, role: Role) {
        let real = self.root.join(&path).canonical().ok();
        let real = real.and_then(|real| Some(real.strip_prefix(self.root).ok()?.to_owned()));
        self.reach.named.extend(real.into_iter().chain([path]).map(|path| (path, role)));
    }

    fn tasks(&mut self, mut directory: PathBuf, files: &str, arguments: &[String]) {
        let (mut files, mut wanted): (Vec<_>, Vec<String>) = (files.split(' ').collect(), Vec::new());
        let mut arguments = arguments.iter();
        while let Some(word) = arguments.next() {
            match word.as_str() {
                "-C" | "--prefix" | "--cwd" | "--dir" | "-w" => {
                    self.enter(&mut directory, arguments.next().map_or(".", String::as_str));
                }
                "-f" | "--justfile" => {
                    files = arguments.next().map(String::as_str).into_iter().collect();
                    files.iter().for_each(|file| self.name_file(&directory, file, Role::Hook, false));
                }
                "t" => wanted.extend(["t".into(), "test".into()]),
                _ if word.starts_with('-') || word.contains('=') => {}
                _ => wanted.push(word.clone()),
            }
        }
        let found = directory.ancestors().find_map(|directory| {
            files.iter().find_map(|file| Some((directory, *file, (self.read)(&self.within(directory, file)?)?)))
        });
        let Some((directory, file, bytes)) = found else { return };
        let parse = if file == "package.json" { tasks::of_package } else { tasks::of_recipes };
        let mut tasks = parse(&String::from_utf8_lossy(&bytes));
        if wanted.is_empty() && file != "package.json" {
            wanted.extend(tasks.first().into_iter().flat_map(|task| task.names.clone()));
        }
        while let Some(name) = wanted.pop() {
            let is_meant =
                |known: &String| name.strip_suffix('*').map_or(*known == name, |start| known.starts_with(start));
            for task in tasks.extract_if(.., |task| task.names.iter().any(is_meant)) {
                wanted.extend(task.after);
                self.waiting.push((task.text, directory.to_owned()));
            }
        }
    }

    /// Only into a directory that exists, so that a script that calls itself comes to an end.
    fn enter(&self, directory: &mut PathBuf, to: &str) {
        if let Ok(entered) = directory.join(to).canonical() {
            *directory = entered;
        }
    }

    fn within(&self, directory: &Path, word: &str) -> Option<PathBuf> {
        qed_files::resolve(directory, word).strip_prefix(self.root).ok().map(Path::to_owned)
    }
}
