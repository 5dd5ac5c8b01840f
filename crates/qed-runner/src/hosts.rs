//! The hosts to which a worker sends the jobs that it cannot do itself. Each is a file in the state directory.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use qed_mission::Job;
use serde::{Deserialize, Serialize};

use crate::journal::now;
use crate::views::unclaimed;
use crate::{Record, Worker};

/// For this many milliseconds after it has failed, a host gets only the jobs that no other fits.
const DISFAVOUR: i64 = 300_000;
const MAX_NAME_BYTES: usize = 64;
/// In the owner of a job on a host, between the id of the worker that sent it and the host's name.
pub(crate) const AT: &str = "@ssh:";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Host {
    pub name: String,
    #[serde(flatten)]
    pub address: Address,
    pub labels: Vec<String>,
    pub slots: usize,
    pub offer: Offer,
    /// When it was last tried.
    pub tried_at: i64,
    /// What was wrong then.
    pub trouble: Option<String>,
}

/// The way to a host's qed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Address {
    pub destination: String,
    pub port: Option<u16>,
    pub identity: Option<PathBuf>,
    pub ssh_config: Option<PathBuf>,
    pub program: String,
    /// The seconds of silence after which each side gives the other up.
    pub patience: u16,
}

/// What a host said of itself when it was last probed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    pub labels: Vec<String>,
    pub tools: BTreeSet<String>,
    pub models: Vec<String>,
}

#[derive(Debug)]
pub struct Hosts(PathBuf);

impl Host {
    /// The name of the host that has this job.
    pub fn of(job: &Job) -> Option<&str> {
        Some(job.owner.as_ref()?.split_once(AT)?.1)
    }

    /// What it can do. Its name is one of its labels.
    pub fn worker(&self) -> Worker {
        let labels = self.offer.labels.iter().chain(&self.labels).chain([&self.name]).cloned().collect();
        let (tools, models) = (Some(self.offer.tools.clone()), Some(self.offer.models.clone()));
        Worker { id: self.name.clone(), slots: self.slots, labels, tools, models, is_host: true, ..Worker::default() }
    }

    pub fn jobs<'a>(&self, records: &'a [Arc<Record>]) -> impl Iterator<Item = (&'a Record, &'a Job)> {
        let all = records.iter().flat_map(|record| record.mission.jobs.values().map(move |job| (&**record, job)));
        all.filter(|(_, job)| Self::of(job) == Some(&self.name))
    }

    pub fn has_failed_lately(&self) -> bool {
        self.trouble.is_some() && now() - self.tried_at < DISFAVOUR
    }

    /// Notes how a try to reach it has gone.
    pub fn tried(&mut self, trouble: Option<String>) {
        (self.tried_at, self.trouble) = (now(), trouble);
    }
}

impl Hosts {
    pub fn new(state_dir: &Path) -> Self {
        Self(state_dir.join("remotes"))
    }

    pub fn names(&self) -> Vec<String> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let names = files.filter_map(|file| Some(file.to_str()?.strip_suffix(".json")?.to_owned()));
        names.filter(|name| Self::check_name(name).is_ok()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Those whose files can be read.
    pub fn all(&self) -> Vec<Host> {
        self.names().iter().filter_map(|name| self.get(name).ok()).collect()
    }

    pub fn get(&self, name: &str) -> io::Result<Host> {
        let path = self.path(name)?;
        let found = qed_files::read_json(&path).map_err(io::Error::other)?.ok_or_else(|| unknown(name))?;
        Ok(Host { name: name.to_owned(), ..found.value })
    }

    pub fn put(&self, host: &Host) -> io::Result<()> {
        let _turn = self.lock()?;
        self.write(host)
    }

    /// One that has been removed stays so.
    pub fn update(&self, name: &str, change: impl FnOnce(&mut Host)) -> io::Result<Host> {
        let _turn = self.lock()?;
        let mut host = self.get(name)?;
        change(&mut host);
        self.write(&host).map(|()| host)
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        let _turn = self.lock()?;
        fs::remove_file(self.path(name)?)
            .map_err(|error| if qed_files::is_absent(&error) { unknown(name) } else { error })
    }

    /// In lower case only, since labels and some file systems do not tell the cases apart.
    pub fn check_name(name: &str) -> io::Result<()> {
        let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
        let is_sound = name.starts_with(is_plain) && name.chars().all(|it| is_plain(it) || "._-".contains(it));
        let rule =
            format!("a host's name is up to {MAX_NAME_BYTES} small letters, digits, `.`, `_` and `-`, not {name:?}");
        (is_sound && name.len() <= MAX_NAME_BYTES)
            .then_some(())
            .ok_or(io::Error::new(io::ErrorKind::InvalidInput, rule))
    }

    /// The jobs that `worker` serves and cannot do, each with its owner to be: a host that fits and has room.
    pub(crate) fn dispatch<'a>(
        &self,
        worker: &Worker,
        records: &'a [Arc<Record>],
    ) -> Vec<(&'a Arc<Record>, &'a Job, String)> {
        let waiting = unclaimed(records);
        if waiting.is_empty() || !self.0.exists() {
            return Vec::new();
        }
        let mut foreign = waiting;
        foreign.retain(|(record, job)| worker.serves(record) && !worker.lacks(record, job).is_empty());
        let hosts = if foreign.is_empty() { Vec::new() } else { self.all() };
        let room = |host: &Host| host.slots.saturating_sub(host.jobs(records).count());
        let mut hosts = Vec::from_iter(hosts.iter().map(|host| (host.worker(), host.has_failed_lately(), room(host))));
        let place = |(record, job): (&'a Arc<Record>, &'a Job)| {
            let fitting = hosts.iter_mut().filter(|(host, ..)| host.lacks(record, job).is_empty());
            let (host, _, room) = fitting.max_by_key(|(_, has_failed, room)| (!*has_failed, *room))?;
            *room = room.checked_sub(1)?;
            Some((record, job, format!("{}{AT}{}", worker.id, host.id)))
        };
        foreign.into_iter().filter_map(place).collect()
    }

    pub fn path(&self, name: &str) -> io::Result<PathBuf> {
        Self::check_name(name).map(|()| self.0.join(format!("{name}.json")))
    }

    pub(crate) fn lock(&self) -> io::Result<fs::File> {
        let directory = qed_files::create_private_dir(&self.0).and_then(|()| qed_files::os::open_to_lock(&self.0))?;
        directory.lock().map(|()| directory)
    }

    fn write(&self, host: &Host) -> io::Result<()> {
        qed_files::write_private(self.path(&host.name)?, &serde_json::to_vec_pretty(host)?)
    }
}

fn unknown(name: &str) -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, format!("there is no host `{name}`; `qed remote list` shows them"))
}
