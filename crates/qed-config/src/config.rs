//! The settings in force in a directory, and changes to them.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::dirs::{project_dir, project_shared_skills};
use crate::layer::{self, Layer, Source};
use crate::{ConfigError, Dirs, Package, Settings, Trust, keys, safety, trust};

#[derive(Clone, Debug)]
pub struct Config {
    pub dirs: Dirs,
    pub cwd: PathBuf,
    pub settings: Settings,
    pub trust: Trust,
    pub warnings: Vec<String>,
    /// Those that `-e` names.
    pub named_packages: Vec<Package>,
    /// Where the settings were read. Their packages stay there when the work moves to a worktree.
    pub(crate) origin: PathBuf,
    /// From the weakest to the strongest.
    pub(crate) layers: Vec<Layer>,
    /// The project's `.agents/skills` directories, whether or not it is trusted.
    pub(crate) shared_skills: Vec<PathBuf>,
}

/// One line of `/config`.
#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    pub key: String,
    /// `null` if it is not set.
    pub value: Value,
    pub source: Source,
}

/// Which settings file to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Global,
    Project,
}

impl From<Scope> for Source {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::Global => Self::Global,
            Scope::Project => Self::Project,
        }
    }
}

impl Scope {
    pub fn file(self, dirs: &Dirs, cwd: &Path) -> PathBuf {
        match self {
            Self::Global => dirs.agent.join(layer::FILE_NAME),
            Self::Project => project_dir(cwd).join(layer::FILE_NAME),
        }
    }
}

impl Config {
    /// Merges the global settings, the project's if it is trusted, and `overrides`, each of the form `KEY=VALUE`.
    pub fn load(dirs: Dirs, cwd: &Path, trust_flag: Option<bool>, overrides: &[String]) -> Result<Self, ConfigError> {
        let merged = |layers: &[Layer]| layer::typed(layers.iter().map(|layer| &layer.values), "settings");
        let mut warnings = Vec::new();
        let mut layers = overrides.iter().map(|text| Layer::from_override(text, cwd)).collect::<Result<Vec<_>, _>>()?;
        layers.insert(0, Layer::read(Source::Global, &dirs.agent, &mut warnings)?);
        let mut settings = merged(&layers)?.value;

        let shared_skills = project_shared_skills(cwd);
        let trust = if trust::has_project_files(cwd) || !shared_skills.is_empty() {
            let trust = trust::decide(&dirs, cwd, trust_flag, settings.default_project_trust)?;
            if trust == Trust::Trusted {
                let mut project = Layer::read(Source::Project, &project_dir(cwd), &mut warnings)?;
                for key in safety::remove_loosening(&mut project.values, &settings) {
                    let why = "a project can only tighten safety";
                    warnings.push(format!("the project's `{key}` is ignored, because {why}"));
                }
                layers.insert(1, project);
                settings = merged(&layers)?.value;
            }
            trust
        } else {
            Trust::NotNeeded
        };

        let text = |path: Option<PathBuf>| path?.into_os_string().into_string().ok().filter(|text| !text.is_empty());
        settings.session_dir = text(settings.session_dir).map(|path| qed_files::resolve(cwd, &path));
        settings.shell_path = text(settings.shell_path).map(|path| qed_files::expand_home(&path));
        Ok(Self {
            dirs,
            origin: cwd.to_owned(),
            cwd: cwd.to_owned(),
            settings,
            trust,
            warnings,
            named_packages: Vec::new(),
            layers,
            shared_skills,
        })
    }

    /// Records whether this directory and those under it are trusted, for the next [`Config::load`].
    pub fn save_trust(&self, trusted: bool) -> Result<(), ConfigError> {
        Ok(trust::save(&self.dirs, &self.cwd, trusted)?)
    }

    /// The folder of this name in the agent directory, and then in the project if it is trusted.
    pub fn folders(&self, name: &str) -> Vec<PathBuf> {
        let project = (self.trust == Trust::Trusted).then(|| project_dir(&self.cwd));
        let mut folders: Vec<_> =
            [self.dirs.agent.clone()].into_iter().chain(project).map(|it| it.join(name)).collect();
        folders.dedup();
        folders
    }

    /// Every setting, with the keys that qed does not know. Of those, the strongest file's whole value counts.
    pub fn with_unknown_keys(&self) -> Value {
        let known = serde_json::json!(self.settings);
        let all = self.layers.iter().flat_map(|layer| &layer.values).chain(known.as_object().into_iter().flatten());
        all.map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// The entry files of the extensions that `-e` names, and if `discover` of those in the usual places, with warnings.
    pub fn extension_files(&self, discover: bool) -> (Vec<PathBuf>, Vec<String>) {
        crate::resources::extension_files(self, discover)
    }

    /// The theme files among `named`, and if `discover` also in the usual places.
    pub fn theme_files(&self, named: &[PathBuf], discover: bool) -> Vec<PathBuf> {
        crate::resources::theme_files(self, named, discover)
    }

    /// Every setting, with its value and where that comes from.
    pub fn effective(&self) -> Vec<Setting> {
        let describe = |(key, value): (String, Value)| {
            let setter = self.layers.iter().rfind(|layer| layer.get(&key).is_some());
            Setting { key, value, source: setter.map_or(Source::Default, |layer| layer.source) }
        };
        keys::flatten(&self.settings).into_iter().map(describe).collect()
    }

    /// Checks `value`, saves it and returns it as saved.
    ///
    /// It needs no loaded `Config`, so it can mend the setting that stops one from loading.
    pub fn set(dirs: &Dirs, cwd: &Path, scope: Scope, key: &str, value: &str) -> Result<Value, ConfigError> {
        if scope == Scope::Project && keys::GLOBAL_ONLY.contains(&keys::split(key)[0]) {
            return Err(ConfigError::Usage(format!("only global settings can set `{key}`")));
        }
        let value = layer::parse_value(key, value).map_err(ConfigError::Usage)?;
        qed_files::edit_json(scope.file(dirs, cwd), &keys::split(key), Some(value.clone()))?;
        Ok(value)
    }

    /// Removes a key, misspelt or not, and returns whether it was there.
    pub fn unset(dirs: &Dirs, cwd: &Path, scope: Scope, key: &str) -> Result<bool, ConfigError> {
        let removed = qed_files::edit_json(scope.file(dirs, cwd), &keys::split(key), None)?;
        if !removed {
            layer::require_known(key).map_err(ConfigError::Usage)?;
        }
        Ok(removed)
    }
}
