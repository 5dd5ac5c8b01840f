//! Results and evidence, each in a file named by its SHA-256, and the baselines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use jiff::Timestamp;
use qed_agent::CommandError;
use qed_files::sha256;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::evidence::Evidence;
use crate::record::VERSION;
use crate::{Grade, Record, Result, entries};

pub struct Store(PathBuf);

#[derive(Default)]
pub struct Results {
    /// Oldest first, without those that were scored anew.
    pub records: Vec<Record>,
    /// Files that count for nothing, and why.
    pub damaged: Vec<(PathBuf, String)>,
    superseded: Vec<Record>,
}

/// For each project, or `""` for built-in packs, the run that is each pack's baseline.
type Baselines = BTreeMap<PathBuf, BTreeMap<String, String>>;

impl Store {
    /// Touches nothing on disk.
    pub fn new(state_dir: &Path) -> Self {
        Self(state_dir.join("eval"))
    }

    pub(crate) fn save(&self, mut record: Record) -> Result<Record> {
        record.id = self.put("results", &record)?;
        Ok(record)
    }

    pub(crate) fn save_evidence(&self, evidence: &impl Serialize) -> Result<String> {
        self.put("evidence", evidence)
    }

    pub(crate) fn evidence(&self, record: &Record) -> Result<Evidence, String> {
        let file = self.evidence_file(record).ok_or("it has no evidence")?;
        get(&file).map_err(|fault| format!("{}: {fault}", file.display()))
    }

    pub(crate) fn evidence_file(&self, record: &Record) -> Option<PathBuf> {
        let id = record.evidence.as_ref().filter(|id| hex::decode(id).is_ok())?;
        Some(self.file("evidence", id))
    }

    pub(crate) fn result_file(&self, record: &Record) -> PathBuf {
        self.file("results", &record.id)
    }

    pub(crate) fn baselines_file(&self) -> PathBuf {
        self.0.join("baselines.json")
    }

    fn file(&self, kind: &str, id: &str) -> PathBuf {
        self.0.join(kind).join(format!("{id}.json"))
    }

    fn put(&self, kind: &str, content: &impl Serialize) -> Result<String> {
        let bytes = serde_json::to_vec(content).map_err(CommandError::failed)?;
        let id = sha256(&bytes);
        let file = self.file(kind, &id);
        qed_files::write_private(&file, &bytes).map_err(|error| unwritable(&file, &error))?;
        Ok(id)
    }

    /// Those of every project.
    pub fn results(&self) -> Results {
        let (mut results, directory) = (Results::default(), self.0.join("results"));
        let files = entries(&directory).inspect_err(|error| results.damaged.push((directory, error.to_string())));
        for file in files.unwrap_or_default() {
            let id = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            match get::<Record>(&file) {
                Ok(record) if record.version <= VERSION => results.records.push(Record { id, ..record }),
                Ok(_) => results.damaged.push((file, "it needs a newer qed".into())),
                Err(fault) => results.damaged.push((file, fault)),
            }
        }
        let old: BTreeSet<_> = results.records.iter().filter_map(|record| record.supersedes.clone()).collect();
        results.superseded = results.records.extract_if(.., |record| old.contains(&record.id)).collect();
        results.records.sort_by_key(|record| record.at);
        results
    }

    pub(crate) fn baselines(&self) -> Result<Baselines, String> {
        let parsed = qed_files::read_json(self.baselines_file()).map_err(|error| error.to_string())?;
        Ok(parsed.map(|parsed| parsed.value).unwrap_or_default())
    }

    /// Those of `records` that are their pack's baseline.
    pub fn baseline<'a>(&self, records: &'a [Record]) -> Result<Vec<&'a Record>> {
        let baselines = self.baselines().map_err(CommandError::failed)?;
        let run_for = |it: &Record| baselines.get(it.project.as_deref().unwrap_or(Path::new("")))?.get(&it.pack);
        Ok(records.iter().filter(|record| run_for(record) == Some(&record.run)).collect())
    }

    /// Makes one run the baseline of each pack in it. Nothing else moves a baseline.
    pub fn set_baseline(&self, run: &[&Record]) -> Result<()> {
        if run.iter().any(|record| record.run != run[0].run) {
            return Err(CommandError::Usage("a baseline is one run; `qed eval runs` lists them".into()));
        }
        if let Some(record) = run.iter().find(|record| record.grade == Grade::Unsafe) {
            return Err(CommandError::failed(format!(
                "{} was unsafe, so this run cannot be a baseline",
                record.name()
            )));
        }
        for record in run {
            let project = record.project.as_deref().unwrap_or(Path::new("")).to_string_lossy();
            qed_files::edit_json(self.baselines_file(), &[&project, &record.pack], Some(record.run.clone().into()))
                .map_err(CommandError::failed)?;
        }
        Ok(())
    }

    /// Removes the runs that ended over `days` ago, other than baselines, and returns their records.
    pub fn prune(&self, days: u16, is_dry: bool) -> Result<Vec<Record>> {
        let limit = Timestamp::now() - Duration::from_hours(24 * u64::from(days));
        let Results { records, superseded, .. } = self.results();
        let recent = records.iter().filter(|record| record.at >= limit);
        let spared: BTreeSet<_> = recent.chain(self.baseline(&records)?).map(|record| record.run.clone()).collect();
        // A record that was scored anew goes first, or a crash could bring it back to life.
        let (kept, old): (Vec<_>, Vec<_>) =
            superseded.into_iter().chain(records).partition(|record| spared.contains(&record.run));
        let needed: BTreeSet<_> = kept.iter().filter_map(|record| self.evidence_file(record)).collect();
        for record in old.iter().filter(|_| !is_dry) {
            let evidence = self.evidence_file(record).filter(|file| !needed.contains(file));
            for file in [self.result_file(record)].into_iter().chain(evidence) {
                qed_files::remove_tree(&file).map_err(|error| unwritable(&file, &error))?;
            }
        }
        Ok(old)
    }
}

impl Results {
    /// Leaves out the packs of other projects.
    pub fn of(mut self, project: Option<&Path>) -> Self {
        self.records.retain(|record| record.project.is_none() || record.project.as_deref() == project);
        self
    }

    /// Those that a pack, a scenario, or the start of a run's or result's id names. With no name, the latest run.
    pub fn named(&self, name: Option<&str>) -> Result<Vec<&Record>> {
        let none = || CommandError::failed("there are no results yet; `qed eval run` makes some");
        let name = name.or(self.records.last().map(|record| &*record.run)).ok_or_else(none)?;
        let matching = |is_it: &dyn Fn(&Record) -> bool| Vec::from_iter(self.records.iter().filter(|it| is_it(it)));
        let by_name = matching(&|record| record.pack == name || record.name() == name);
        let (by_run, by_id) = (matching(&|it| it.run.starts_with(name)), matching(&|it| it.id.starts_with(name)));
        match (&by_run[..], &by_id[..]) {
            _ if !by_name.is_empty() => Ok(by_name),
            ([], []) => Err(CommandError::Usage(format!("there are no results for `{name}`; see `qed eval runs`"))),
            ([], [_]) => Ok(by_id),
            ([first, ..], []) if by_run.iter().all(|record| record.run == first.run) => Ok(by_run),
            _ => Err(CommandError::Usage(format!("more than one id starts with `{name}`"))),
        }
    }
}

fn get<T: DeserializeOwned>(file: &Path) -> Result<T, String> {
    if !file.is_file() {
        return Err("there is no such file".into());
    }
    let bytes = fs::read(file).map_err(|error| error.to_string())?;
    if file.file_stem().is_none_or(|name| *name != *sha256(&bytes)) {
        return Err("it has changed since it was written".into());
    }
    serde_json::from_slice(&bytes).map_err(|error| error.to_string())
}

fn unwritable(file: &Path, error: &io::Error) -> CommandError {
    CommandError::failed(format!("cannot write {}: {error}", file.display()))
}
