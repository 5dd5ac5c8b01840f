//! What a person allowed "always in this project". It is kept in qed's state, where no command can add to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use qed_agent::{Arguments, Command, CommandError, CommandSpec, Host, Needs, Report, async_trait};
use qed_files::FileError;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const COMMANDS: &[CommandSpec] = &[CommandSpec {
    name: "approvals",
    usage: "[--clear]",
    summary: "List what is always allowed in this project, or forget it",
    needs: Needs::Nothing,
}];

#[derive(Clone)]
pub struct Grants {
    file: PathBuf,
    project: String,
    can_remember: bool,
}

/// The same words with other paths, as after a `cd` or through a new link, are another request.
#[derive(PartialEq, Serialize, Deserialize)]
struct Grant {
    subject: String,
    paths: Vec<String>,
}

impl Grant {
    fn new(subject: &str, paths: &[PathBuf]) -> Self {
        Self { subject: subject.to_owned(), paths: paths.iter().map(|path| path.display().to_string()).collect() }
    }
}

impl Grants {
    pub fn new(state_dir: &Path, project: &Path, can_remember: bool) -> Self {
        Self { file: state_dir.join("approvals.json"), project: project.display().to_string(), can_remember }
    }

    pub(crate) fn can_remember(&self) -> bool {
        self.can_remember
    }

    /// A file that cannot be read grants nothing.
    pub(crate) fn holds(&self, subject: &str, paths: &[PathBuf]) -> bool {
        self.load().is_ok_and(|grants| grants.contains(&Grant::new(subject, paths)))
    }

    pub(crate) fn remember(&self, subject: &str, paths: &[PathBuf]) -> Result<(), FileError> {
        let mut grants = self.load()?;
        grants.push(Grant::new(subject, paths));
        qed_files::edit_json(&self.file, &[&self.project], Some(json!(grants))).map(drop)
    }

    fn load(&self) -> Result<Vec<Grant>, FileError> {
        let projects = qed_files::read_json::<BTreeMap<String, Vec<Grant>>>(&self.file)?;
        Ok(projects.and_then(|mut projects| projects.value.remove(&self.project)).unwrap_or_default())
    }
}

#[async_trait]
impl Command for Grants {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, _: &str, _: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        if !arguments.words.is_empty() {
            return Err(CommandError::Arguments);
        }
        if arguments.has("--clear") {
            qed_files::edit_json(&self.file, &[&self.project], None).map_err(CommandError::failed)?;
        }
        let grants = self.load().map_err(CommandError::failed)?;
        if grants.is_empty() {
            return Ok(Report::text("Nothing is always allowed in this project", json!([])));
        }
        let rows = grants.iter().map(|grant| [grant.subject.clone(), grant.paths.join(" ")]);
        Ok(Report::table(["always allowed", "on"], rows, json!(grants)))
    }
}
