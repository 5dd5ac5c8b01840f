//! What qed notes of a project's specs outside the project, where no agent can change it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use qed_agent::CommandError;
use qed_runner::gates::Lesson;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Notes {
    state_dir: PathBuf,
    pub project: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Noted {
    pub is_gate_off: bool,
    /// Each under a key of its own, so that two processes can add one at once.
    pub lessons: BTreeMap<String, Lesson>,
    /// For each mission, the time up to which its lessons are part of the project's file.
    pub distilled: BTreeMap<String, String>,
}

impl Notes {
    pub fn new(state_dir: &Path, project: &Path) -> Self {
        Self { state_dir: state_dir.to_owned(), project: project.to_owned() }
    }

    /// Notes that cannot be read leave it on.
    pub fn is_gate_off(&self) -> bool {
        self.read().is_ok_and(|noted| noted.is_gate_off)
    }

    pub fn set_gate_off(&self, is_off: bool) -> Result<(), CommandError> {
        self.set(&["isGateOff"], Some(json!(is_off)))
    }

    pub fn learn(&self, mission: &str, kind: &str, note: String) -> Result<(), CommandError> {
        let key = format!("{}-{:08x}", qed_llm::now_ms(), fastrand::u32(..));
        self.set(&["lessons", &key], Some(json!(lesson(mission, kind, note))))
    }

    /// The project's file now stands for these.
    pub(crate) fn hand_over(&self, lessons: &[Lesson]) -> Result<(), CommandError> {
        let mut own = self.read()?.lessons.into_iter().filter(|(_, lesson)| lessons.contains(lesson));
        own.try_for_each(|(key, _)| self.set(&["lessons", &key], None))?;
        let latest =
            BTreeMap::from_iter(lessons.iter().filter(|it| !it.mission.is_empty()).map(|it| (&it.mission, &it.at)));
        latest.into_iter().try_for_each(|(mission, at)| self.set(&["distilled", mission], Some(json!(at))))
    }

    pub(crate) fn read(&self) -> Result<Noted, CommandError> {
        let projects = qed_files::read_json::<BTreeMap<String, Noted>>(self.file()).map_err(CommandError::failed)?;
        Ok(projects.and_then(|mut all| all.value.remove(&*self.project.to_string_lossy())).unwrap_or_default())
    }

    pub(crate) fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    fn set(&self, path: &[&str], value: Option<Value>) -> Result<(), CommandError> {
        qed_files::create_private_dir(&self.state_dir).map_err(CommandError::failed)?;
        let project = self.project.to_string_lossy();
        let path = [&[&*project], path].concat();
        qed_files::edit_json(self.file(), &path, value).map(drop).map_err(CommandError::failed)
    }

    fn file(&self) -> PathBuf {
        self.state_dir.join("specs.json")
    }
}

pub(crate) fn lesson(mission: &str, kind: &str, note: String) -> Lesson {
    Lesson { at: format!("{:.0}", jiff::Timestamp::now()), mission: mission.into(), kind: kind.into(), note }
}
