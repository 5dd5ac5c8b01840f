//! Home's side: one job's way to a host and back.

use std::io::{self, Seek, Write};
use std::time::Duration;

use qed_agent::CancellationToken;
use qed_config::Settings;
use qed_git::Repository;
use qed_mission::{Class, Ending, Job};
use qed_runner::errand::{Courier, Errand, Posting, Return, Word};
use qed_runner::{Address, Host, Journal, JournalError, Record};
use serde_json::json;

use crate::depot::Label;
use crate::ssh::{self, TRANSFER};

/// A result has cost too much to be given up at the first hitch.
const FETCH_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

struct Trip<'a> {
    journal: &'a Journal,
    record: &'a Record,
    job: &'a Job,
    name: &'a str,
    address: Address,
    repository: Repository,
    label: Label,
    /// The depot's.
    key: String,
}

/// Has a claimed job done on the host `name`, and ends it. Only this process can, so a host that is cut off has no way
/// to a second result.
pub async fn send(
    journal: &Journal,
    record: &Record,
    job: &Job,
    name: &str,
    settings: &Settings,
    cancel: &CancellationToken,
) -> Result<(), JournalError> {
    let end = |ending| journal.end(&record.id, job.fence, ending, None).map(drop);
    let address = match journal.hosts.get(name) {
        Ok(host) => host.address,
        // It has just been removed.
        Err(_) => return end(Ending::Lost),
    };
    let posting = Posting::new(record, settings, Duration::from_secs(address.patience.into()));
    let repository = record.repository()?;
    let label = Label { like: job.head.clone(), horizon: repository.horizon() };
    let trip = Trip { journal, record, job, name, address, key: label.key(&repository), repository, label };
    let errand = match journal.send(posting, job.fence).await? {
        Ok(errand) => errand,
        Err(ending) => return end(ending),
    };

    let back = match cancel.run_until_cancelled(trip.deliver(&errand)).await {
        None => Return::unbegun(Ending::Lost),
        Some(Err(trouble)) => Return::unbegun(trip.give_up(&trouble)),
        Some(Ok(())) => match trip.attend(&errand, cancel).await {
            Ok(back) => trip.collect(&errand, back).await,
            // What it has spent is not known, so it is charged all that it was lent.
            Err(error) => return end(Ending::setback(Class::Crash, format!("lost touch with {name}: {error}"))),
        },
    };
    let used = back.used.clone();
    let Err(error) = journal.receive(&record.id, job.fence, back).await else { return Ok(()) };
    journal.receive(&record.id, job.fence, Return { ending: trip.refuse(&error), used, parcel: None }).await
}

impl Trip<'_> {
    /// Sends the commits that the host lacks.
    async fn deliver(&self, errand: &Errand) -> io::Result<()> {
        self.say(&format!("→ on {}", self.name));
        if !self.record.mission.plan.carry.is_empty() {
            self.say("! what `carry` names is not sent to another host");
        }
        let stock: Vec<String> = crate::ask(&self.address, &["stock", &self.key]).await?;
        let (stock, mut lacking) = (Vec::from_iter(stock.iter().map(String::as_str)), errand.commits());
        lacking.retain(|commit| !stock.contains(commit));
        if !lacking.is_empty() {
            let mut load = tempfile::tempfile()?;
            writeln!(load, "{}", json!(self.label))?;
            self.repository.bundle(&lacking, &stock, &load).await?;
            self.say(&format!("sending {} bytes", load.stream_position()?));
            load.rewind()?;
            let take = ssh::command(&self.address, &["take", &self.key])?.descriptor(0, load);
            ssh::finish(&self.address, take, TRANSFER).await?;
        }
        self.note(None);
        Ok(())
    }

    /// Another host gets the job, if one fits. Otherwise a person has to see to this one.
    fn give_up(&self, trouble: &io::Error) -> Ending {
        let reason = format!("cannot use the host {}: {trouble}", self.name);
        let is_noted = self.note(Some(trouble.to_string()));
        let will_do = |host: &Host| !host.has_failed_lately() && host.worker().lacks(self.record, self.job).is_empty();
        if !(is_noted && self.journal.hosts.all().iter().any(will_do)) {
            return Ending::fault(reason);
        }
        self.say(&format!("! {reason}"));
        Ending::Lost
    }

    async fn attend(&self, errand: &Errand, cancel: &CancellationToken) -> io::Result<Return> {
        let mut courier = Courier::start(ssh::command(&self.address, &["errand", &self.key])?, errand).await?;
        let (mut pulse, mut is_recalled) =
            (tokio::time::interval(errand.posting.patience.max(Duration::from_secs(1)) / 6), false);
        loop {
            tokio::select! {
                word = courier.next() => match word? {
                    Word::Said(line) => self.say(&line),
                    Word::Done(back) => {
                        courier.finish().await;
                        return Ok(back);
                    }
                },
                _ = pulse.tick() => courier.reassure(),
                () = cancel.cancelled(), if !is_recalled => {
                    is_recalled = true;
                    courier.recall();
                }
            }
        }
    }

    /// With its parcel in the mission's repository, or else without one and as a setback.
    async fn collect(&self, errand: &Errand, back: Return) -> Return {
        let checked = async {
            match (&back.parcel, &back.ending) {
                (_, Ending::Merged { .. } | Ending::Staged) => {
                    Err(io::Error::other("it claims a step that only home takes"))
                }
                (Some(parcel), _) => self.fetch(errand, parcel).await,
                (None, Ending::Held { .. } | Ending::Lost | Ending::Setback(_)) => Ok(()),
                (None, _) => Err(io::Error::other("it has no evidence")),
            }
        };
        match checked.await {
            Ok(()) => back,
            Err(error) => Return { ending: self.refuse(&error), parcel: None, ..back },
        }
    }

    async fn fetch(&self, errand: &Errand, parcel: &str) -> io::Result<()> {
        let words = [&["give", &self.key, parcel], &errand.commits()[..]].concat();
        let mut pauses = FETCH_PAUSES.into_iter();
        let bundle = loop {
            let bundle = tempfile::tempfile()?;
            let give = ssh::command(&self.address, &words)?.descriptor(1, bundle.try_clone()?);
            match ssh::finish(&self.address, give, TRANSFER).await {
                Ok(_) => break bundle,
                Err(error) => tokio::time::sleep(pauses.next().ok_or(error)?).await,
            }
        };
        let is_named = self.repository.unbundle(&bundle, true).await? == [parcel];
        match is_named && self.repository.descends(parcel, &self.record.mission.base).await? {
            true => Ok(()),
            false => Err(io::Error::other("its commits are not of this mission")),
        }
    }

    fn refuse(&self, error: &dyn std::error::Error) -> Ending {
        Ending::setback(Class::Crash, format!("cannot take the result from {}: {error}", self.name))
    }

    /// Returns whether it could be saved.
    fn note(&self, trouble: Option<String>) -> bool {
        self.journal.hosts.update(self.name, |host| host.tried(trouble)).is_ok()
    }

    fn say(&self, text: &str) {
        // The work matters more than the log of it.
        let _ = self.journal.say(&self.record.id, self.job.work.task(), text);
    }
}
