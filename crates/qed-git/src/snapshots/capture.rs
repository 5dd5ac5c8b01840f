//! Turns the files of a workspace into a tree, and reads as few of them as it safely can.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use qed_files::os::{self, Directory, Facts, OsStringExt};

use super::committed::{self, LastRoot};
use super::index::{self, Entry, Index};
use super::notes::{Notes, Omission};
use super::oid::Oid;
use super::scan::{self, Listing, MAX_FILE_BYTES, Site};
use super::stamp::{self, DIRECTORY, FILE, KIND, LINK, Stamp};
use super::store::{BLOCK, Store};
use super::{Result, Snapshot, Touched, conversions, name};

/// Up to here, reading the files is quicker than asking git whether its index describes their bytes.
const SMALL_TREE_BYTES: u64 = 512 << 10;
/// A file can change twice within one tick of the file system's clock, of which the coarsest take this long.
const TICK_SECONDS: u64 = 2;
const FILES_PER_THREAD: usize = 1000;

pub struct Capture {
    site: Site,
    store: Store,
    index: Index,
    /// What earlier snapshots learnt at some cost.
    remembered: Vec<Entry>,
    /// Whether it took work to trust the index, so that its word is worth remembering.
    was_doubted: bool,
    copied_bytes: AtomicU64,
    /// Files written after this are `touched`.
    since: SystemTime,
    touched: Mutex<Vec<Touched>>,
}

struct Held<'a> {
    name: &'a [u8],
    mode: u32,
    oid: Oid,
    /// Given if the hash is worth remembering.
    stamp: Option<Stamp>,
}

impl Capture {
    pub fn prepare(site: Site, store: Store, since: SystemTime) -> io::Result<Self> {
        let index = Index::of(site.repository.as_ref(), store.format)?;
        let remembered = index::decode(&fs::read(store.hashes_of(&site.root)).unwrap_or_default(), store.format);
        Ok(Self {
            site,
            store,
            index,
            remembered,
            was_doubted: false,
            copied_bytes: AtomicU64::new(0),
            since,
            touched: Mutex::default(),
        })
    }

    /// Takes the stamp from each entry of the index whose blob may not last, or not be the very bytes of its file.
    pub async fn settle_trust(&mut self, last_root: &LastRoot) {
        let Some(repository) = &self.site.repository else { return };
        committed::forget_staged(&mut self.index, repository, &self.store, last_root).await;
        let (tracked, remembered) = (&self.index.entries, &self.remembered);
        let doubted = tracked.iter().filter(|entry| {
            entry.stamp.is_some() && index::find(remembered, &entry.name).is_none_or(|known| known.stamp != entry.stamp)
        });
        let sizes = doubted.clone().filter_map(|entry| entry.stamp).map(|stamp| BLOCK.max(stamp.size.into()));
        let converted = match sizes.sum::<u64>() > SMALL_TREE_BYTES {
            true => conversions::converted(repository, &self.store, tracked, doubted).await.ok(),
            false => None,
        };
        let converted = match converted {
            Some(None) => return,
            converted => converted.flatten(),
        };
        self.was_doubted = true;
        for entry in &mut self.index.entries {
            entry.stamp.take_if(|_| converted.as_ref().is_none_or(|converted| converted.contains(&entry.name)));
        }
    }

    pub fn finish(self) -> Result<(Snapshot, Notes, Vec<Touched>)> {
        let listing = scan::scan(&self.site, &self.index.entries, &[])?;
        let lease = self.store.lease()?;
        let stored = self.store(&listing);
        self.store.release(lease)?;
        stored.map(|(snapshot, notes)| (snapshot, notes, std::mem::take(&mut *self.touched.lock())))
    }

    fn store(&self, listing: &Listing<'_>) -> Result<(Snapshot, Notes)> {
        let settled = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() - TICK_SECONDS;
        let mut notes = Notes { left_out: listing.left_out.iter().cloned().collect(), ..Notes::default() };
        let mut held = Vec::with_capacity(listing.files.len());
        for (file, outcome) in listing.files.iter().zip(self.hold_all(&listing.files)?.into_iter().flatten()) {
            match outcome {
                Some(file) => held.push(file),
                None => drop(notes.left_out.insert(file.name.to_vec(), Omission::Uncovered)),
            }
        }
        note_modes(&mut notes, &held, listing);
        let tree = self.tree(&held, 0)?.to_string();
        let notes_oid = self.store.add("blob", &notes.encode(), |_| false)?;

        let to_remember =
            held.iter().filter(|file| file.stamp.is_some_and(|stamp| u64::from(stamp.changed[0]) < settled));
        let to_remember: Vec<_> =
            to_remember.map(|&Held { name, oid, stamp, .. }| Entry { name: name.to_owned(), oid, stamp }).collect();
        if to_remember != self.remembered {
            self.store.write(&self.store.hashes_of(&self.site.root), &index::encode(&to_remember))?;
        }
        Ok((Snapshot { tree, notes: Some(notes_oid.to_string()) }, notes))
    }

    /// One list for each thread that took part.
    fn hold_all<'a>(&self, files: &'a [scan::File<'_>]) -> Result<Vec<Vec<Option<Held<'a>>>>> {
        qed_files::in_shares(files, FILES_PER_THREAD, |share| self.hold_share(share)).into_iter().collect()
    }

    /// Files are looked up from their directory, since most of a snapshot's time goes to the kernel's walk of paths.
    fn hold_share<'a>(&self, files: &'a [scan::File<'_>]) -> Result<Vec<Option<Held<'a>>>> {
        let mut held = Vec::with_capacity(files.len());
        for siblings in files.chunk_by(|a, b| name::split(&a.name).0 == name::split(&b.name).0) {
            let path = self.site.path(name::split(&siblings[0].name).0);
            let directory = Directory::open(&path).ok();
            let stat = |leaf| directory.as_ref()?.facts(leaf).ok();
            for file in siblings {
                held.push(match stat(name::split(&file.name).1) {
                    Some(stat) if stat.size <= MAX_FILE_BYTES => self.hold(file, &stat)?,
                    _ => None,
                });
            }
        }
        Ok(held)
    }

    /// `None` for a file that cannot be read.
    fn hold<'a>(&self, scan::File { name, tracked }: &'a scan::File<'_>, stat: &Facts) -> Result<Option<Held<'a>>> {
        let (mode, stamp) = (stamp::mode(stat.mode), Some(Stamp::of(stat)));
        if let Some(touched) = Touched::since(self.since, name, Stamp::of(stat)).filter(|_| mode != LINK) {
            self.touched.lock().push(touched);
        }
        let is_current = |entry: &&Entry| entry.stamp == stamp;
        let is_borrowed = |oid: &Oid| tracked.is_some_and(|entry| entry.oid == *oid);

        let oid = match (index::find(&self.remembered, name).filter(is_current), tracked.filter(is_current)) {
            (Some(known), _) if is_borrowed(&known.oid) || self.store.renew(&known.oid) => known.oid,
            (None, Some(entry)) => {
                return Ok(Some(Held { name, mode, oid: entry.oid, stamp: stamp.filter(|_| self.was_doubted) }));
            }
            _ => match content(&self.site.path(name), mode) {
                Ok(content) => self.store.add("blob", &content, is_borrowed)?,
                Err(_) => return Ok(None),
            },
        };
        let size = BLOCK.max(stat.size);
        if !is_borrowed(&oid) && self.copied_bytes.fetch_add(size, Ordering::Relaxed) + size > self.site.max_bytes {
            return Err(self.site.too_large());
        }
        Ok(Some(Held { name, mode, oid, stamp }))
    }

    /// The tree of files whose names share their first `depth` bytes. Sorting by whole names gave git's order.
    fn tree(&self, mut files: &[Held<'_>], depth: usize) -> io::Result<Oid> {
        let mut tree = Vec::new();
        while let Some(first) = files.first() {
            let rest = &first.name[depth..];
            let (mode, leaf, oid, count) = match memchr::memchr(b'/', rest) {
                None => (stamp::git_mode(first.mode), rest, first.oid, 1),
                Some(slash) => {
                    let prefix = &first.name[..=depth + slash];
                    let count = files.partition_point(|file| file.name.starts_with(prefix));
                    (DIRECTORY, &rest[..slash], self.tree(&files[..count], prefix.len())?, count)
                }
            };
            write!(tree, "{mode:o} ")?;
            [leaf, b"\0", oid.as_bytes()].iter().for_each(|part| tree.extend_from_slice(part));
            files = &files[count..];
        }
        self.store.add("tree", &tree, |oid| self.index.trees.contains(oid))
    }
}

fn note_modes(notes: &mut Notes, held: &[Held<'_>], listing: &Listing<'_>) {
    let mut counts = BTreeMap::<u32, usize>::new();
    for file in held.iter().filter(|file| file.mode & KIND == FILE) {
        *counts.entry(file.mode & 0o666).or_default() += 1;
    }
    notes.usual = counts.into_iter().max_by_key(|(_, count)| *count).map_or(notes.usual, |(mode, _)| mode);
    let is_unusual = |mode| mode != notes.usual_mode(stamp::git_mode(mode));
    let files = held.iter().filter(|file| is_unusual(file.mode)).map(|file| (file.name.to_owned(), file.mode));
    let directories = listing.directories.iter().filter(|directory| directory.is_empty || is_unusual(directory.mode));
    notes.modes = files.chain(directories.map(|directory| (directory.name.clone(), directory.mode))).collect();
}

/// A file's bytes or a link's target. It follows no link and waits for no pipe that has since taken the file's place.
pub fn content(path: &Path, mode: u32) -> io::Result<Vec<u8>> {
    if mode == LINK {
        return Ok(fs::read_link(path)?.into_os_string().into_vec());
    }
    let mut content = Vec::new();
    os::open_exactly(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut content)?;
    if content.len() as u64 > MAX_FILE_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(content) }
}
