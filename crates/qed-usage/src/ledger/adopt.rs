//! Taking in the requests that another program recorded.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader};

use super::{Ledger, Line, file_name, parse};

const BATCH_BYTES: usize = 1 << 20;

impl Ledger {
    /// Appends the lines that it does not have yet, and says how many were new and how many were not. A ledger that
    /// does not save only counts. Two requests may be alike in every field, so each line here stands for only one.
    pub fn adopt<'a>(&self, lines: impl Iterator<Item = io::Result<Line<'a>>>) -> io::Result<(usize, usize)> {
        let hasher = RandomState::new();
        let mark = |it: &Line<'_>| hasher.hash_one((it.time, &it.purpose, &it.model, it.input, it.output));
        let (mut days, mut unmatched) = (HashSet::new(), HashMap::<u64, usize>::new());
        let (mut day, mut batch, mut new, mut old) = (String::new(), Vec::new(), 0, 0);
        let flush =
            |day: &str, batch: Vec<u8>| if self.saves && !batch.is_empty() { self.save(day, &batch) } else { Ok(()) };
        for line in lines {
            let line = line?;
            let name = file_name(line.time);
            if name != day || batch.len() > BATCH_BYTES {
                flush(&std::mem::replace(&mut day, name), std::mem::take(&mut batch))?;
                if days.insert(day.clone()) && self.dir.join(&day).exists() {
                    for bytes in BufReader::new(File::open(self.dir.join(&day))?).split(b'\n') {
                        parse(&bytes?).inspect(|there| *unmatched.entry(mark(there)).or_default() += 1);
                    }
                }
            }
            if let Some(count) = unmatched.get_mut(&mark(&line)).filter(|count| **count > 0) {
                *count -= 1;
                old += 1;
            } else {
                serde_json::to_writer(&mut batch, &line)?;
                batch.push(b'\n');
                new += 1;
            }
        }
        flush(&day, batch).map(|()| (new, old))
    }
}
