//! Turns a project's history into scenarios: the commits whose tests go from red to green.

use std::path::Path;

use qed_agent::{CommandError, Report};
use qed_git::Repository;
use serde_json::{Value, json};

use crate::lab::Trouble;
use crate::{Lab, Packs, Result, Scenario};

/// A real project takes longer to build and to learn than a small fixture.
const TURNS: u32 = 80;
const SECONDS: u32 = 1800;

pub struct Harvest {
    pub pack: String,
    /// As `git log` takes them.
    pub revisions: String,
    pub paths: Vec<String>,
    /// With none, the project's test command is looked for.
    pub checks: Vec<String>,
    pub setup: Option<String>,
    /// How many commits to look at, and how many scenarios to stop at.
    pub scan: u32,
    pub limit: u32,
}

impl Harvest {
    /// Returns how each commit fared, and the exit code.
    pub async fn run(mut self, lab: &Lab) -> Result<(Report, u8)> {
        let repository = lab.repository.as_ref().ok_or_else(|| CommandError::failed("this is not a git repository"))?;
        let (root, packs) = (repository.root(), Packs::load(Some(repository.root())));
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_".contains(character);
        if self.pack.is_empty() || !self.pack.chars().all(is_plain) || packs.is_built_in(&self.pack) {
            return Err(CommandError::Usage(
                "--pack takes letters, digits, - and _, and no built-in pack's name".into(),
            ));
        }
        if self.checks.is_empty() {
            let none = || CommandError::Usage("found no test command; give one with --check".into());
            self.checks.push(qed_check::detect(root).into_iter().next().ok_or_else(none)?.command);
        }

        let (mut rows, mut kept, mut known) = (Vec::new(), 0, 0);
        for (fix, base) in self.commits(repository).await? {
            let message = repository.lines(&["log", "-1", "--no-show-signature", "--format=%B", &fix]).await;
            let message = message.map_err(CommandError::failed)?;
            let file = Packs::directory(root).join(&self.pack).join(format!("{fix:.12}.json"));
            let (state, detail) = match file.exists() {
                true => ("known", "it is in the pack already".to_owned()),
                false => self.keep_if_valid(lab, root, self.scenario(&base, &fix, &message), &file).await?,
            };
            (lab.progress)(&format!("{state:7} {fix:.12} {detail}"));
            (kept, known) = (kept + u32::from(state == "kept"), known + u32::from(state == "known"));
            let subject = message.into_iter().next().unwrap_or_default();
            rows.push(json!({"commit": fix[..12], "state": state, "subject": subject, "detail": detail}));
            if kept == self.limit {
                break;
            }
        }
        let report = crate::views::table(["commit", "state", "subject", "detail"], rows, "There is no such commit.");
        Ok((report, (kept + known == 0).into()))
    }

    /// Each with its one parent, newest first.
    async fn commits(&self, repository: &Repository) -> Result<Vec<(String, String)>> {
        let count = format!("--max-count={}", self.scan);
        let log = ["log", "--no-show-signature", "--no-merges", "--format=%H %P", &count, "--end-of-options"];
        let log = log.into_iter().chain([&*self.revisions, "--"]).chain(self.paths.iter().map(String::as_str));
        let lines = repository.lines(&Vec::from_iter(log)).await.map_err(CommandError::failed)?;
        let pairs = lines.iter().filter_map(|line| line.trim().split_once(' '));
        Ok(pairs.map(|(commit, parent)| (commit.to_owned(), parent.to_owned())).collect())
    }

    fn scenario(&self, base: &str, fix: &str, message: &[String]) -> Value {
        // A trailer names people, or the very commit that has the answer.
        let is_trailer = |line: &str| {
            let key = line.split_once(": ").map_or("", |(key, _)| key);
            key.contains('-') && !key.contains(' ') || line.starts_with("(cherry picked from")
        };
        // A subject such as `my-crate: Fix it` only looks like one.
        let mut lines = message.iter().map(String::as_str);
        let subject = lines.next();
        let message: Vec<_> = subject.into_iter().chain(lines.filter(|line| !is_trailer(line))).collect();
        let goal = format!("Make the failing tests pass. They come with this change:\n\n{}", message.join("\n").trim());
        let budget = json!({"turns": TURNS, "seconds": SECONDS});
        json!({"goal": goal, "base": base, "fix": fix, "setup": self.setup, "checks": self.checks, "budget": budget})
    }

    async fn keep_if_valid(&self, lab: &Lab, root: &Path, value: Value, file: &Path) -> Result<(&'static str, String)> {
        let scenario = Scenario::parse(value.clone(), file).map_err(CommandError::Usage)?;
        match lab.prove(&Scenario { project: Some(root.into()), ..scenario }).await {
            Ok(proof) => {
                let unwritable = |error| CommandError::failed(format!("cannot write {}: {error}", file.display()));
                qed_files::write_atomic(file, format!("{value:#}\n").as_bytes()).map_err(unwritable)?;
                Ok(("kept", proof))
            }
            Err(Trouble::Broken(fault)) => Ok(("dropped", fault)),
            Err(Trouble::Unavailable(lack)) => Ok(("untried", lack)),
            Err(cancelled) => Err(cancelled.into()),
        }
    }
}
