//! A sum over the ledger that is brought up to date by reading only what has been appended since.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use memchr::memmem::Finder;
use qed_session::Session;

use super::{Ledger, MAX_LINE, file_name, parse};
use crate::summary::Summary;

const FILES_PER_THREAD: usize = 2;

/// The requests from `since` on, of one session or of all, by the days of `zone`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Query {
    pub since: Timestamp,
    pub session: Option<String>,
    pub zone: TimeZone,
}

#[derive(Debug)]
pub(super) struct Tally {
    query: Query,
    /// How many bytes of each file are in `saved`.
    counted: BTreeMap<PathBuf, u64>,
    saved: Summary,
}

impl Ledger {
    /// Goes on from `kept` if that answers the same query, and no file has shrunk or gone.
    pub(super) fn tally(&self, query: Query, kept: &mut Option<Tally>) -> io::Result<Summary> {
        self.enter_abandoned();
        let lengths = self.lengths_since(query.since)?;
        let still_holds = |tally: &Tally| {
            tally.query == query && tally.counted.iter().all(|(file, counted)| lengths.get(file) >= Some(counted))
        };
        let Tally { query, mut counted, mut saved } = (kept.take().filter(still_holds)).unwrap_or_else(|| Tally {
            query,
            counted: BTreeMap::new(),
            saved: Summary::default(),
        });

        let unread = lengths.into_iter().map(|(file, length)| (*counted.get(&file).unwrap_or(&0)..length, file));
        let unread = Vec::from_iter(unread.filter(|(range, _)| !range.is_empty()));
        let shares = qed_files::in_shares(&unread, FILES_PER_THREAD, |unread| {
            let (mut share, mut ends) = (Summary::default(), Vec::new());
            for (range, path) in unread {
                let mut file = File::open(path)?;
                file.seek(SeekFrom::Start(range.start))?;
                let settled = query.scan(BufReader::new(file.take(range.end - range.start)), &mut share)?;
                ends.push((path.clone(), range.start + settled));
            }
            io::Result::Ok((share, ends))
        });
        for share in shares {
            let (share, ends) = share?;
            saved.merge(share);
            counted.extend(ends);
        }

        let mut summary = saved.clone();
        query.scan(&self.unsaved.lock()[..], &mut summary)?;
        *kept = Some(Tally { query, counted, saved });
        Ok(summary)
    }

    fn lengths_since(&self, since: Timestamp) -> io::Result<BTreeMap<PathBuf, u64>> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if qed_files::is_absent(&error) => return Ok(BTreeMap::new()),
            entries => entries?,
        };
        let first = self.dir.join(file_name(since));
        let mut files = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        files.retain(|file| *file >= first && file.extension().is_some_and(|extension| extension == "jsonl"));
        files.into_iter().map(|file| fs::metadata(&file).map(|facts| (file, facts.len()))).collect()
    }
}

impl Query {
    /// Returns how many bytes are settled, which leaves out a last line that may be only half written.
    fn scan(&self, mut lines: impl BufRead, summary: &mut Summary) -> io::Result<u64> {
        // Spares the parsing of other sessions' lines.
        let needle = Finder::new(self.session.as_deref().unwrap_or_default());
        let (mut bytes, mut settled) = (Vec::new(), 0);
        while lines.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes)? > 0 {
            let mut is_whole = bytes.ends_with(b"\n");
            let skipped = if is_whole { 0 } else { lines.skip_until(b'\n')? };
            if !bytes.trim_ascii().is_empty() && needle.find(&bytes).is_some() {
                let line = parse(&bytes);
                is_whole |= line.is_some();
                match line {
                    Some(line)
                        if line.time < self.since
                            || self.session.as_ref().is_some_and(|id| id != Session::root_id(&line.session)) => {}
                    Some(line) => summary.add(&line, self.zone.to_datetime(line.time).date()),
                    None => summary.unreadable_lines += 1,
                }
            }
            if is_whole || skipped > 0 {
                settled += (bytes.len() + skipped) as u64;
            }
            bytes.clear();
        }
        Ok(settled)
    }
}
