//! Lays a scenario's files out as a repository of one commit, and reads what became of them.
//!
//! The project's history and the solution are handled in a separate git directory, which is gone before anything
//! else runs. So the agent's repository has never held an object, ref or path of theirs.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use qed_files::os::{self, OsStrExt};

use super::{Site, printed};
use crate::lab::Trouble;

/// Bytes go in and come out as they are.
const VERBATIM: &str = "* -text -ident -filter -working-tree-encoding\n";
const DIFF: &str = "--binary --no-renames --no-ext-diff --no-textconv";

pub struct Fixture {
    commit: String,
    /// The reference solution, as a patch.
    pub solution: Vec<u8>,
}

impl Site<'_> {
    pub async fn lay_out(&self) -> Result<Fixture, Trouble> {
        let solution = self.stage().await?;
        qed_files::remove_tree(&self.path("private/stage"))?;
        self.git("init -q --template= -b main").await?;
        // A file that the project tracks stays tracked, even if it is ignored.
        self.git("add -A -f && git commit -q --allow-empty -m Start").await?;
        if let Some(setup) = &self.scenario.setup {
            printed("`setup`", self.shell(setup).await?)?;
            self.git("add -A && git commit -q --allow-empty --amend --no-edit").await?;
        }
        Ok(Fixture { commit: line(self.git("rev-parse HEAD").await?), solution })
    }

    pub async fn apply(&self, patch: &[u8]) -> Result<(), Trouble> {
        self.write("tmp/work.patch", patch)?;
        self.git(r#"apply --allow-empty "$HOME/../tmp/work.patch""#).await.map(drop)
    }

    /// The patch from the fixture to the files as they are, whatever was committed since, and the paths in it.
    pub async fn changes(&self, Fixture { commit, .. }: &Fixture) -> Result<(String, Vec<String>), Trouble> {
        let names =
            format!("read-tree {commit} && git add -A && git diff --cached --no-renames --name-only -z {commit}");
        let names = self.git(&names).await?;
        let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        let diff = format!("diff --cached {DIFF} {commit}");
        let patch = match String::from_utf8(self.git(&diff).await?) {
            Ok(patch) => patch,
            // Text in another encoding can be kept in JSON only as git's ASCII for binary files.
            Err(_) => {
                let binary = format!("mkdir -p .git/info && echo '* -diff' >.git/info/attributes && git {diff}");
                String::from_utf8_lossy(&printed("git", self.shell(&binary).await?)?).into_owned()
            }
        };
        Ok((patch, names.map(|name| String::from_utf8_lossy(name).into_owned()).collect()))
    }

    /// In the sandbox, since `setup` and the agent can write this repository's configuration.
    async fn git(&self, arguments: &str) -> Result<Vec<u8>, Trouble> {
        printed("git", self.shell(&format!("git {arguments}")).await?)
    }

    /// Writes the fixture's files, and returns the solution.
    async fn stage(&self) -> Result<Vec<u8>, Trouble> {
        let scenario = self.scenario;
        let format = if scenario.base.as_ref().is_some_and(|base| base.len() == 64) { "sha256" } else { "sha1" };
        self.staging(&["init", "-q", "--template=", &format!("--object-format={format}")]).await?;
        self.write("private/stage/info/attributes", VERBATIM)?;
        if let Some(base) = &scenario.base {
            let git_dir = self.lab.repository.as_ref().and_then(|repository| repository.git_dirs().pop());
            let objects =
                git_dir.ok_or_else(|| Trouble::Broken("`base` needs a git repository".into()))?.join("objects");
            self.write("private/stage/objects/info/alternates", objects.as_os_str().as_bytes())?;
            for commit in [base].into_iter().chain(&scenario.fix) {
                let lacks = |_| Trouble::Broken(format!("this repository has no commit {commit:.12}; fetch it"));
                self.staging(&["cat-file", "-e", &format!("{commit}^{{tree}}")]).await.map_err(lacks)?;
            }
            self.staging(&["read-tree", "-u", "--reset", base]).await?;
            if let Some(fix) = &scenario.fix {
                self.take_tests(base, fix).await?;
            }
        }
        scenario.files.iter().try_for_each(|(path, text)| self.put(path, Some(text)))?;
        let given = self.staged_tree().await?;
        if let Some(fix) = &scenario.fix {
            self.staging(&["read-tree", "-u", "--reset", fix]).await?;
            scenario.files.iter().try_for_each(|(path, text)| self.put(path, Some(text)))?;
        }
        scenario.solution.iter().try_for_each(|(path, text)| self.put(path, text.as_ref()))?;
        let solved = self.staged_tree().await?;
        self.staging(&["read-tree", "-u", "--reset", &given]).await?;
        self.staging(&Vec::from_iter(["diff"].into_iter().chain(DIFF.split(' ')).chain([&*given, &*solved]))).await
    }

    /// Gives the files of `base` the tests of `fix`, and nothing else of it.
    async fn take_tests(&self, base: &str, fix: &str) -> Result<(), Trouble> {
        let changes = self.staging(&["diff-tree", "-r", "-z", "--no-renames", "--name-status", base, fix]).await?;
        let (mut fields, mut whole, mut has_tests) = (changes.split(|byte| *byte == 0), Vec::new(), false);
        while let Some((status, name)) = fields.next().zip(fields.next()) {
            if qed_pins::is_pinned_by_name(Path::new(OsStr::from_bytes(name))) {
                whole.extend([name, b"\0"].concat());
            } else if let (b"M", Ok(name)) = (status, str::from_utf8(name))
                && name.ends_with(".rs")
                && let Ok(code) = self.inside(name).and_then(fs::read_to_string)
                && let Ok(fixed) =
                    String::from_utf8(self.staging(&["cat-file", "blob", &format!("{fix}:{name}")]).await?)
                && let Some(with_tests) = qed_pins::graft_rust_tests(&fixed, &code)
            {
                fs::write(self.inside(name)?, with_tests)?;
                has_tests = true;
            }
        }
        if whole.is_empty() {
            return has_tests.then_some(()).ok_or(Trouble::Broken("it changes no test".into()));
        }
        let list = format!("--pathspec-from-file={}", self.write("private/stage/tests", whole)?.display());
        let restore = ["--literal-pathspecs", "restore", "-s", fix, "-S", "-W", "--pathspec-file-nul", &list];
        self.staging(&restore).await.map(drop)
    }

    fn put(&self, path: &str, text: Option<&String>) -> std::io::Result<()> {
        let path = self.inside(path)?;
        let Some(text) = text else { return qed_files::remove_tree(&path) };
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&path, text)?;
        if text.starts_with("#!") { os::set_mode(&path, 0o755) } else { Ok(()) }
    }

    async fn staged_tree(&self) -> Result<String, Trouble> {
        self.staging(&["add", "-A", "-f"]).await?;
        self.staging(&["write-tree"]).await.map(line)
    }

    /// Outside the sandbox, to read the project's objects. This git directory has no hook or filter to run.
    async fn staging(&self, arguments: &[&str]) -> Result<Vec<u8>, Trouble> {
        let places = [("GIT_DIR", self.path("private/stage")), ("GIT_WORK_TREE", self.path("project"))];
        printed("git", self.finish(self.unconfined("git").envs(places).args(arguments)).await?)
    }
}

fn line(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output).trim().to_owned()
}
