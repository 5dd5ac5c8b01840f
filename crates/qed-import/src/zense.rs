//! A project's `.zense` directory: lessons, decision records and the helpers' models.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use qed_agent::CommandError;
use qed_config::Scope::Project;
use qed_runner::gates::{DECISIONS, LESSONS, Lesson, append_lessons, own_file};
use serde_json::Value;

use crate::{Fate, Import, Result, names, object};

/// The present place, and an earlier one.
const PLACES: [&str; 2] = [".zense", ".pi/zense"];
/// How a note starts, and its kind in qed.
const KINDS: [(&str, &str); 4] =
    [("eval: distilled · ", "distilled"), ("eval: ", "verdict"), ("flag: ", "flag"), ("escalation: ", "escalation")];
/// Notes of progress, which would only crowd out the lessons.
const BOOKKEEPING: [&str; 4] = ["signed spec ", "worktree created: ", "worktree merged: ", "review packet: "];
/// The grader has the reviewer's model. Its usual class is also the workers'.
const REVIEWER: &str = "---\nextends: reviewer\nmodel: review\n---\n";

impl Import<'_> {
    /// Into the project that the configuration is of.
    pub fn zense(&mut self, dir: Option<PathBuf>) -> std::result::Result<(), CommandError> {
        let root = &self.config.cwd;
        let places = dir.map_or_else(|| PLACES.map(|place| root.join(place)).into(), |dir| vec![dir]);
        let is_zenses =
            |dir: &&PathBuf| ["memory.jsonl", "adr", "models.json", "spec.json"].iter().any(|it| dir.join(it).exists());
        let none = || CommandError::failed(format!("{} holds none of pi-zense's files", places[0].display()));
        let dir = places.iter().find(is_zenses).ok_or_else(none)?;
        let result = self.lessons(dir);
        self.report("lessons", result);
        let result = self.decisions(dir);
        self.report("decisions", result);
        let result = self.helpers(dir);
        self.report("settings", result);
        if matches!(self.has_setting(Project, "spec.required"), Ok(false)) {
            self.tell(Fate::Skipped, "the gate", "to allow only signed work: qed /set spec.required true --local");
        }
        Ok(())
    }

    fn lessons(&mut self, dir: &Path) -> Result {
        let (root, distilled) = (&self.config.cwd, self.config.dirs.state.join("lessons"));
        let mut there = HashMap::<(String, String), usize>::new();
        let put_away = names(&distilled, "", ".jsonl")?.into_iter().map(|name| distilled.join(name));
        for file in put_away.chain([root.join(LESSONS)]) {
            for lesson in read(&file)?.lines().filter_map(|line| serde_json::from_str::<Lesson>(line).ok()) {
                *there.entry((lesson.at, lesson.note)).or_default() += 1;
            }
        }
        let mut lessons = Vec::from_iter(read(&dir.join("memory.jsonl"))?.lines().filter_map(|line| self.lesson(line)));
        let all = lessons.len();
        lessons.retain(|lesson| {
            let twins = there.get_mut(&(lesson.at.clone(), lesson.note.clone())).filter(|twins| **twins > 0);
            twins.map(|twins| *twins -= 1).is_none()
        });
        if self.writes && !lessons.is_empty() {
            append_lessons(root, &lessons)?;
        }
        self.count("lessons", (lessons.len(), all - lessons.len()));
        Ok(())
    }

    /// As in pi-zense, a line that is not JSON is a note all the same.
    fn lesson(&self, line: &str) -> Option<Lesson> {
        let record: Value = serde_json::from_str(line).unwrap_or_default();
        let note = record["note"].as_str().unwrap_or(line).trim();
        if note.is_empty() || BOOKKEEPING.iter().any(|start| note.starts_with(start)) {
            return None;
        }
        let sorted = KINDS.iter().find_map(|(start, kind)| Some((*kind, note.strip_prefix(start)?)));
        let (kind, note) = sorted.unwrap_or(("note", note));
        let at = jiff::Timestamp::from_second(record["at"].as_i64().unwrap_or_default() / 1000).unwrap_or_default();
        Some(Lesson {
            at: at.to_string(),
            mission: String::new(),
            kind: kind.into(),
            note: self.secrets.mask(note).into(),
        })
    }

    fn decisions(&mut self, dir: &Path) -> Result {
        for name in names(&dir.join("adr"), "", ".md")? {
            let mut copy = || {
                let record: String =
                    read(&dir.join("adr").join(&name))?.lines().map(|line| with_glob(line) + "\n").collect();
                self.file("decision", &own_file(&self.config.cwd, &format!("{DECISIONS}/{name}"))?, &record)
            };
            let result = copy();
            self.report(format!("decision {name}"), result);
        }
        Ok(())
    }

    fn helpers(&mut self, dir: &Path) -> Result {
        let (root, mut models) = (&self.config.cwd, object(&dir.join("models.json"))?);
        for (class, roles) in [("strong", ["requirements", "planner"]), ("review", ["grader", "reviewer"])] {
            let Some((role, model)) = roles.iter().find_map(|role| models.shift_remove_entry(*role)) else { continue };
            own_file(root, ".pi/settings.json")?;
            let (what, key) = (format!("model of {role}"), format!("modelClasses.{class}"));
            self.setting(&what, Project, &key, &model);
            if class == "review" && (!self.writes || self.has_setting(Project, &key)?) {
                self.file(what, &own_file(root, ".pi/agents/reviewer.md")?, REVIEWER)?;
            }
        }
        for role in models.keys() {
            self.tell(Fate::Skipped, format!("model of {role}"), "it shares a class of model with another role");
        }
        for key in object(&dir.join("config.json"))?.keys() {
            self.tell(Fate::Skipped, key, "qed has no such setting");
        }
        Ok(())
    }
}

fn read(path: &Path) -> Result<String> {
    match qed_files::read_text(path) {
        Err(error) if qed_files::is_absent(&error) => Ok(String::new()),
        text => Ok(text.map_err(|error| format!("cannot read {}: {error}", path.display()))?),
    }
}

/// pi-zense denies a path that contains the text after `DENY:`, and qed one that matches it as a glob.
fn with_glob(line: &str) -> String {
    let Some((_, rule)) = line.trim().split_once(':').filter(|(word, _)| word.eq_ignore_ascii_case("deny")) else {
        return line.to_owned();
    };
    let (part, reason) = rule.split_at(rule.find('→').unwrap_or(rule.len()));
    let part = part.trim().trim_matches('`').trim_start_matches("./");
    // A glob ends at a space, and one letter of any kind stands for what it cannot spell.
    let plain = part.replace(|it: char| it.is_whitespace() || "[]{}\\".contains(it), "?");
    let glob = match plain.strip_prefix('/') {
        _ if plain.is_empty() => return String::new(),
        _ if plain.contains('*') => plain,
        Some(rest) => format!("**/{rest}*"),
        None if plain.contains('/') => format!("**/*{plain}*"),
        None => format!("*{plain}*"),
    };
    format!("DENY: `{glob}` {reason}").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_denies_the_paths_that_contain_its_text() {
        let paths =
            ["src/gen/a.rs", "lib/src/gen/a.rs", "src/general.rs", "a/.env.local", "my docs/[id].md", "src/a.rs"];
        for part in ["src/gen/", "src/gen", ".env", "/gen/", "gen", "my docs/", "[id]", "a.rs"] {
            let project = tempfile::tempdir().unwrap();
            let record = with_glob(&format!("  deny: {part} → it is generated"));
            qed_files::write_atomic(project.path().join(DECISIONS).join("1.md"), record.as_bytes()).unwrap();
            let denies = qed_gate::matcher(&qed_runner::gates::denied(project.path()).unwrap()).unwrap();
            for path in paths {
                assert!(denies(Path::new(path)) || !path.contains(part), "{record} lets {path} pass");
            }
            assert!(!denies(Path::new("README.md")), "{record}");
        }
    }
}
