//! The record of every request: JSON lines that are only ever appended, in a file for each day of UTC.

mod adopt;
mod in_flight;
mod tally;

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use parking_lot::Mutex;
use qed_llm::{CostStatus, StopReason, Tier};
use qed_session::Session;
use serde::{Deserialize, Serialize};

use self::tally::{Query, Tally};
use crate::summary::{Summary, Total};

pub const VERSION: u32 = 1;
/// Far more than any line that qed writes. A longer one is damage, and is not held in memory.
const MAX_LINE: u64 = 64 << 10;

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
    /// These two are asked for after every request.
    of_today: Mutex<Option<Tally>>,
    of_session: Mutex<Option<Tally>>,
}

impl Ledger {
    /// Touches nothing on disk.
    pub fn new(state_dir: &Path, saves: bool) -> Self {
        Self {
            dir: state_dir.join("usage"),
            saves,
            unsaved: Mutex::default(),
            of_today: Mutex::default(),
            of_session: Mutex::default(),
        }
    }

    /// Since local midnight. Reads two files at most.
    pub fn today(&self) -> io::Result<Total> {
        let midnight = jiff::ZonedDateTime::now().start_of_day().map_err(io::Error::other)?;
        let query = Query { since: midnight.timestamp(), session: None, zone: TimeZone::UTC };
        Ok(self.tally(query, &mut self.of_today.lock())?.total)
    }

    /// All of it, and its subagents' part. Reads only the days since the session began.
    pub fn session(&self, session: &Session) -> io::Result<(Total, Total)> {
        let query = Query { since: start_of(session), session: Some(session.id().into()), zone: TimeZone::UTC };
        let Summary { total, subagents, .. } = self.tally(query, &mut self.of_session.lock())?;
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
        self.tally(Query { since, session: session.map(Into::into), zone: zone.clone() }, &mut None)
    }
}

pub(crate) fn start_of(session: &Session) -> Timestamp {
    session.header().timestamp.parse().unwrap_or(Timestamp::UNIX_EPOCH)
}

fn file_name(time: Timestamp) -> String {
    format!("{}.jsonl", Offset::UTC.to_datetime(time).date())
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
    fn a_kept_tally_counts_each_line_once_wherever_the_file_has_grown_to() {
        let state = tempfile::tempdir().unwrap();
        let (ledger, mut kept) = (Ledger::new(state.path(), true), None);
        let query = Query { since: Timestamp::UNIX_EPOCH, session: Some("mine".into()), zone: TimeZone::UTC };
        let mut requests = || ledger.tally(query.clone(), &mut kept).unwrap().total.requests;
        for session in ["mine", "other", "mine"] {
            ledger.append(&line("2027-01-01T12:00Z", session)).unwrap();
        }
        let file = ledger.dir().join("2027-01-01.jsonl");
        let mut bytes = std::fs::read(&file).unwrap();
        for length in 0..=bytes.len() {
            std::fs::write(&file, &bytes[..length]).unwrap();
            assert_eq!(requests(), ledger.tally(query.clone(), &mut None).unwrap().total.requests, "{length}");
        }
        bytes.fill(b' ');
        std::fs::write(&file, bytes).unwrap();
        assert_eq!(requests(), 2, "what was counted is not read again");
        std::fs::remove_file(file).unwrap();
        assert_eq!(requests(), 0);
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
