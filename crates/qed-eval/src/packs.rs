//! Where scenarios come from: the program itself, and a project's `.qed/evals/PACK/`.

use std::io;
use std::path::{Path, PathBuf};

use flate2::read::DeflateDecoder;
use qed_agent::CommandError;
use serde_json::Value;

use crate::{Result, Scenario, entries};

/// Written by `build.rs`.
static BUILT_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/packs.deflate"));

#[derive(Default)]
pub struct Packs {
    pub scenarios: Vec<Scenario>,
    pub faults: Vec<Fault>,
}

/// A file that holds no usable scenario.
pub struct Fault {
    pub pack: String,
    pub file: PathBuf,
    /// It names the file too.
    pub message: String,
}

impl Packs {
    pub fn load(project: Option<&Path>) -> Self {
        let mut packs = Self::default();
        let built_in = io::read_to_string(DeflateDecoder::new(BUILT_IN)).unwrap_or_default();
        let mut parts = built_in.split('\0');
        while let Some((file, text)) = parts.next().zip(parts.next()) {
            packs.add(Path::new(file), qed_files::parse_untagged_yaml(text), None);
        }
        if let Some(project) = project {
            packs.add_those_of(project);
        }
        packs
    }

    pub(crate) fn directory(project: &Path) -> PathBuf {
        project.join(".qed/evals")
    }

    pub(crate) fn is_built_in(&self, pack: &str) -> bool {
        self.scenarios.iter().any(|scenario| scenario.project.is_none() && scenario.pack.eq_ignore_ascii_case(pack))
    }

    fn add_those_of(&mut self, project: &Path) {
        for pack in self.list(&Self::directory(project)) {
            if pack.is_dir() && self.is_built_in(&name_of(&pack)) {
                self.refuse(&pack, &pack, "a built-in pack has this name");
            } else if pack.is_dir() {
                for file in self.list(&pack) {
                    read(&file).into_iter().for_each(|value| self.add(&file, value, Some(project)));
                }
            } else if read(&pack).is_some() {
                self.refuse(&pack, &pack, "a scenario belongs in a pack's directory");
            }
        }
    }

    fn list(&mut self, directory: &Path) -> Vec<PathBuf> {
        entries(directory).inspect_err(|error| self.refuse(directory, directory, error)).unwrap_or_default()
    }

    fn add(&mut self, file: &Path, value: Result<Value, String>, project: Option<&Path>) {
        let directory = file.parent().unwrap_or(file);
        let (pack, id) = (name_of(directory), file.file_stem().unwrap_or_default().to_string_lossy().into_owned());
        match value.map(|value| Scenario::parse(value, file)) {
            _ if self.scenarios.iter().any(|other| other.pack == pack && other.id == id) => {
                self.refuse(directory, file, "another file has the same name");
            }
            Ok(Ok(scenario)) => {
                self.scenarios.push(Scenario { pack, id, project: project.map(Into::into), ..scenario })
            }
            Ok(Err(message)) => self.faults.push(Fault { pack, file: file.into(), message }),
            Err(fault) => self.refuse(directory, file, fault.trim_start_matches(&format!("{}: ", file.display()))),
        }
    }

    fn refuse(&mut self, pack: &Path, file: &Path, fault: impl std::fmt::Display) {
        let message = format!("{}: {fault}", file.display());
        self.faults.push(Fault { pack: name_of(pack), file: file.into(), message });
    }

    /// The scenarios that `PACK` or `PACK/SCENARIO` name, or all. A pack with a bad file is refused whole, since
    /// its score would be of fewer scenarios than its author meant.
    pub fn select(&self, names: &[String]) -> Result<Vec<&Scenario>> {
        let is_wanted = |pack: &str| names.is_empty() || names.iter().any(|it| it.split('/').next() == Some(pack));
        let faults: Vec<_> = self.faults.iter().filter(|it| is_wanted(&it.pack)).map(|it| &*it.message).collect();
        if !faults.is_empty() {
            return Err(CommandError::Usage(faults.join("\n")));
        }
        let is_named = |scenario: &Scenario, name: &String| scenario.pack == *name || scenario.name() == *name;
        if let Some(name) = names.iter().find(|name| !self.scenarios.iter().any(|it| is_named(it, name))) {
            let known: Vec<_> = self.scenarios.iter().flat_map(|it| [it.pack.clone(), it.name()]).collect();
            let hint = qed_files::nearest(name, known.iter().map(String::as_str))
                .map_or("`qed eval scenarios` lists them".into(), |near| format!("did you mean `{near}`?"));
            return Err(CommandError::Usage(format!("there is no pack or scenario `{name}`; {hint}")));
        }
        Ok(self.scenarios.iter().filter(|it| names.is_empty() || names.iter().any(|name| is_named(it, name))).collect())
    }
}

fn name_of(directory: &Path) -> String {
    directory.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `None` for a file of another kind, such as a README.
fn read(file: &Path) -> Option<Result<Value, String>> {
    Some(match file.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "yaml" | "yml" => (qed_files::read_text(file).map_err(|error| error.to_string()))
            .and_then(|text| qed_files::parse_untagged_yaml(&text)),
        "json" | "jsonc" => (qed_files::read_json(file).map_err(|error| error.to_string()))
            .map(|parsed| parsed.map(|parsed| parsed.value).unwrap_or_default()),
        _ => return None,
    })
}
