//! The record of every request: JSON lines that are only ever appended, in a file for each day of UTC.

mod adopt;
mod in_flight;

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use memchr::memmem::Finder;
use parking_lot::Mutex;
use qed_llm::{CostStatus, StopReason, Tier};
use qed_session::Session;
use serde::{Deserialize, Serialize};

use crate::summary::{Summary, Total};

pub const VERSION: u32 = 1;
/// Far more than any line that qed writes. A longer one is damage, and is not held in memory.
const MAX_LINE: u64 = 64 << 10;
const FILES_PER_THREAD: usize = 2;

#[derive(Debug, Serialize, Deserialize)]
pub struct Line<'a> {
    pub v: u32,
    pub time: Timestamp,
    #[serde(borrow)]
    pub session: Cow<'a, str>,
    #[serde(borrow)]
    pub provider: Cow<'a, str>,
    #[serde(borrow)]
    pub model: Cow<'a, str>,
    #[serde(borrow)]
    pub purpose: Cow<'a, str>,
    pub stop_reason: StopReason,
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
    pub requested_tier: Option<Tier>,
    pub served_tier: Option<Cow<'a, str>>,
    pub cost_status: CostStatus,
    /// US dollars, where there is a price.
    pub cost: Option<f64>,
}

#[derive(Debug)]
pub struct Ledger {
    dir: PathBuf,
    saves: bool,
    /// Lines that may not or could not be saved. They count until the process ends.
    unsaved: Mutex<Vec<u8>>,
}

impl Ledger {
    /// Touches nothing on disk.
    pub fn new(state_dir: &Path, saves: bool) -> Self {
        Self { dir: state_dir.join("usage"), saves, unsaved: Mutex::default() }
    }

    /// Since local midnight. Reads two files at most.
    pub fn today(&self) -> io::Result<Total> {
        let midnight = jiff::ZonedDateTime::now().start_of_day().map_err(io::Error::other)?;
        Ok(self.summary(midnight.timestamp(), None, midnight.time_zone())?.total)
    }

    /// All of it, and its subagents' part. Reads only the days since the session began.
    pub fn session(&self, session: &Session) -> io::Result<(Total, Total)> {
        let Summary { total, subagents, .. } = self.summary(start_of(session), Some(session.id()), &TimeZone::UTC)?;
        Ok((total, subagents))
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn saves(&self) -> bool {
        self.saves
    }

    pub(crate) fn append(&self, line: &Line<'_>) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        let saved = if self.saves { self.save(&file_name(line.time), &bytes) } else { Ok(()) };
        if !self.saves || saved.is_err() {
            self.unsaved.lock().extend(bytes);
        }
        saved
    }

    /// One write in append mode, which the system keeps apart from those of other processes.
    fn save(&self, name: &str, line: &[u8]) -> io::Result<()> {
        let open = || File::options().read(true).append(true).create(true).open(self.dir.join(name));
        let mut file = open().or_else(|_| qed_files::create_private_dir(&self.dir).and_then(|()| open()))?;
        let mut last = [b'\n'];
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        // A line that a crash or a full disk tore must not take this one with it.
        if last == *b"\n" { file.write_all(line) } else { file.write_all(&[b"\n", line].concat()) }
    }

    /// The requests from `since` on, of one session or of all, by the days of `zone`.
    pub(crate) fn summary(&self, since: Timestamp, session: Option<&str>, zone: &TimeZone) -> io::Result<Summary> {
        let query = Query { since, session, needle: Finder::new(session.unwrap_or_default()), zone };
        self.enter_abandoned();
        let mut summary = Summary::default();
        query.scan(&self.unsaved.lock()[..], &mut summary)?;
        let shares = qed_files::in_shares(&self.files_since(since)?, FILES_PER_THREAD, |files| {
            let mut share = Summary::default();
            files.iter().try_for_each(|file| query.scan(BufReader::new(File::open(file)?), &mut share)).map(|()| share)
        });
        for share in shares {
            summary.merge(share?);
        }
        Ok(summary)
    }

    fn files_since(&self, since: Timestamp) -> io::Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if qed_files::is_absent(&error) => return Ok(Vec::new()),
            entries => entries?,
        };
        let first = self.dir.join(file_name(since));
        let mut files = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        files.retain(|file| *file >= first && file.extension().is_some_and(|extension| extension == "jsonl"));
        files.sort();
        Ok(files)
    }
}

pub(crate) fn start_of(session: &Session) -> Timestamp {
    session.header().timestamp.parse().unwrap_or(Timestamp::UNIX_EPOCH)
}

fn file_name(time: Timestamp) -> String {
    format!("{}.jsonl", Offset::UTC.to_datetime(time).date())
}

struct Query<'a> {
    since: Timestamp,
    session: Option<&'a str>,
    /// Spares the parsing of other sessions' lines.
    needle: Finder<'a>,
    zone: &'a TimeZone,
}

impl Query<'_> {
    fn scan(&self, mut lines: impl BufRead, summary: &mut Summary) -> io::Result<()> {
        let mut bytes = Vec::new();
        while lines.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes)? > 0 {
            if !bytes.ends_with(b"\n") {
                lines.skip_until(b'\n')?;
            }
            if !bytes.trim_ascii().is_empty() && self.needle.find(&bytes).is_some() {
                match parse(&bytes) {
                    Some(line)
                        if line.time < self.since
                            || self.session.is_some_and(|id| id != Session::root_id(&line.session)) => {}
                    Some(line) => summary.add(&line, self.zone.to_datetime(line.time).date()),
                    None => summary.unreadable_lines += 1,
                }
            }
            bytes.clear();
        }
        Ok(())
    }
}

fn parse(bytes: &[u8]) -> Option<Line<'_>> {
    let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    serde_json::from_str(text).ok().filter(|line: &Line<'_>| line.v == VERSION)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(time: &str, session: &'static str) -> Line<'static> {
        Line {
            v: VERSION,
            time: time.parse().unwrap(),
            session: session.into(),
            provider: "p".into(),
            model: "a \"quoted\"\nname".into(),
            purpose: "turn".into(),
            stop_reason: StopReason::Stop,
            input: 10,
            output: 1,
            cache_read: 0,
            cache_write: 0,
            reasoning: 0,
            requested_tier: None,
            served_tier: None,
            cost_status: CostStatus::Estimated,
            cost: Some(0.25),
        }
    }

    fn all(ledger: &Ledger) -> Summary {
        ledger.summary(Timestamp::UNIX_EPOCH, None, &TimeZone::UTC).unwrap()
    }

    #[test]
    fn writers_at_once_lose_nothing() {
        let state = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let ledger = Ledger::new(state.path(), true);
                    (0..200).for_each(|_| ledger.append(&line("2027-01-01T12:00Z", "s")).unwrap());
                });
            }
        });
        let Summary { total, unreadable_lines, .. } = all(&Ledger::new(state.path(), true));
        assert_eq!((total.requests, total.cost, unreadable_lines), (1600, 400.0, 0));
    }

    #[test]
    fn a_line_torn_anywhere_costs_only_itself() {
        let whole = serde_json::to_vec(&line("2027-01-01T12:00Z", "s")).unwrap();
        let (state, cuts) = (tempfile::tempdir().unwrap(), 1..whole.len());
        let ledger = Ledger::new(state.path(), true);
        let newer = serde_json::to_vec(&Line { v: VERSION + 1, ..line("2027-01-01T12:00Z", "s") }).unwrap();
        for damage in cuts.clone().map(|cut| &whole[..cut]).chain([&newer[..], &[0xff; 200_000]]) {
            ledger.save("2027-01-01.jsonl", damage).unwrap();
            ledger.append(&line("2027-01-01T12:00Z", "s")).unwrap();
        }
        let (summary, damaged) = (all(&ledger), cuts.len() as u64 + 2);
        assert_eq!((summary.total.requests, summary.unreadable_lines), (damaged, damaged));
    }

    #[test]
    fn today_and_a_session_count_their_own_requests_though_nothing_is_saved() {
        let state = tempfile::tempdir().unwrap();
        let ledger = Ledger::new(state.path(), false);
        let session = Session::create(None, state.path(), Some("mine".into())).unwrap();
        // A minute ahead, so that midnight may pass meanwhile.
        let time = Timestamp::now() + jiff::SignedDuration::from_mins(1);
        for id in ["mine", "other"] {
            ledger.append(&line("2020-01-01T12:00Z", id)).unwrap();
            ledger.append(&line(&time.to_string(), id)).unwrap();
        }
        assert_eq!((ledger.today().unwrap().cost, ledger.session(&session).unwrap().0.cost), (0.5, 0.25));
        assert!(!ledger.dir().exists());
    }

    #[test]
    fn a_query_opens_no_earlier_day_and_counts_by_local_days() {
        let state = tempfile::tempdir().unwrap();
        let ledger = Ledger::new(state.path(), true);
        for (time, session) in [("01T01", "a"), ("01T12", "a"), ("01T23", "ab"), ("02T01", "a")] {
            ledger.append(&line(&format!("2027-01-{time}:00Z"), session)).unwrap();
        }
        ledger.save("2026-12-31.jsonl", b"never read\n").unwrap();
        let (since, tokyo) = ("2027-01-01T06:00Z".parse().unwrap(), TimeZone::fixed(jiff::tz::offset(9)));
        let summary = ledger.summary(since, None, &tokyo).unwrap();
        assert_eq!(Vec::from_iter(summary.days.values().map(|day| day.requests)), [1, 2]);
        assert_eq!(summary.unreadable_lines, 0);
        assert_eq!(ledger.summary(since, Some("a"), &tokyo).unwrap().total.requests, 2);
    }
}
