//! Lists of files with their hashes: the user's index (see gitformat-index(5)), and qed's own of what it has hashed.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::name::Name;
use super::oid::{Format, Oid};
use super::stamp::{FILE, KIND, LINK, Stamp};
use crate::Repository;

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: Name,
    pub oid: Oid,
    /// A file with this stamp still has this hash. Without one, it has to be read.
    pub stamp: Option<Stamp>,
}

/// Flags such as assume-unchanged are passed over: a snapshot holds what is on the disk, whatever git was told.
#[derive(Debug, Default)]
pub struct Index {
    /// In the order of their names.
    pub entries: Vec<Entry>,
    /// Trees that the repository is known to hold.
    pub trees: HashSet<Oid>,
    /// The tree of all the entries, unless one has changed since git last wrote it.
    pub root: Option<Oid>,
    shared: Option<Oid>,
}

impl Index {
    pub fn of(repository: Option<&Repository>, format: Format) -> io::Result<Self> {
        let Some(git_dir) = repository.map(Repository::git_dir) else { return Ok(Self::default()) };
        let mut index = Self::read(&git_dir.join("index"), format)?;
        if let Some(shared) = index.shared {
            // Most entries of a split index are in a second file. One that was since replaced fails by its stamp.
            index.entries.extend(Self::read(&git_dir.join(format!("sharedindex.{shared}")), format)?.entries);
            index.entries.sort_by(|a, b| a.name.cmp(&b.name));
            index.root = None;
        }
        index.entries.dedup_by(|a, b| a.name == b.name);
        Ok(index)
    }

    /// Files with other hashes stay tracked, and have to be read and copied.
    pub fn keep_only(&mut self, objects: &HashSet<Oid>) {
        self.trees.retain(|tree| objects.contains(tree));
        for entry in self.entries.iter_mut().filter(|entry| !objects.contains(&entry.oid)) {
            (entry.oid, entry.stamp) = (Oid::NONE, None);
        }
    }

    fn read(path: &Path, format: Format) -> io::Result<Self> {
        let mut file = match File::open(path) {
            Err(error) if qed_files::is_absent(&error) => return Ok(Self::default()),
            file => file?,
        };
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Self::parse(&bytes, format, Stamp::of(&qed_files::os::Facts::of_open(&file)?).modified)
            .ok_or_else(|| io::Error::other(format!("{} is damaged, or in an unknown format", path.display())))
    }

    fn parse(bytes: &[u8], format: Format, written: [u32; 2]) -> Option<Self> {
        let input = &mut bytes.get(..bytes.len().checked_sub(format.hash_bytes())?)?.strip_prefix(b"DIRC")?;
        let [version @ 2..=4, count] = numbers(input)? else { return None };
        let (mut index, mut name) = (Self::default(), Name::new());
        for _ in 0..count {
            let start = input.len();
            let (changed, modified) = (numbers(input)?, numbers(input)?);
            let [_device, inode, mode, _user, _group, size] = numbers(input)?;
            let oid = Oid::split_off(input, format)?;
            let has_more_flags = input.split_off(..2)?[0] & 0x40 != 0;
            input.split_off(..if has_more_flags { 2 } else { 0 })?;
            let kept = if version == 4 { name.len().checked_sub(varint(input)?)? } else { 0 };
            name.truncate(kept);
            name.extend_from_slice(until(0, input)?);
            if version < 4 {
                let length = start - input.len();
                input.split_off(..length.next_multiple_of(8) - length)?;
            }
            // A file as new as the index may have changed again within the same tick. Git marks others so by size 0.
            let stamp =
                (changed.max(modified) < written && size > 0).then_some(Stamp { changed, modified, inode, size });
            if matches!(mode & KIND, FILE | LINK) && !name.is_empty() {
                index.entries.push(Entry { name: name.clone(), oid, stamp });
            }
        }
        while let Some(signature) = input.split_off(..4) {
            let [length] = numbers(input)?;
            let data = &mut input.split_off(..length as usize)?;
            match signature {
                b"link" => index.shared = Oid::split_off(data, format),
                b"TREE" => (index.root, index.trees) = trees(data, format)?,
                _ => {}
            }
        }
        Some(index)
    }
}

/// The root, which comes first, and all of them.
fn trees(input: &mut &[u8], format: Format) -> Option<(Option<Oid>, HashSet<Oid>)> {
    let mut trees = Vec::new();
    while until(0, input).is_some() {
        let is_stale = until(b'\n', input)?.starts_with(b"-");
        trees.push(if is_stale { None } else { Some(Oid::split_off(input, format)?) });
    }
    Some((trees.first().copied().flatten(), trees.into_iter().flatten().collect()))
}

/// The entry of this name among sorted ones.
pub fn find<'a>(entries: &'a [Entry], name: &[u8]) -> Option<&'a Entry> {
    entries.binary_search_by(|entry| entry.name.as_slice().cmp(name)).ok().map(|at| &entries[at])
}

/// Those of the sorted entries that lie below a directory.
pub fn below<'a>(entries: &'a [Entry], directory: &[u8]) -> &'a [Entry] {
    let prefix = [directory, b"/"].concat();
    let rest = &entries[entries.partition_point(|entry| entry.name < prefix)..];
    &rest[..rest.partition_point(|entry| entry.name.starts_with(&prefix))]
}

pub fn encode(entries: &[Entry]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for Entry { name, oid, stamp } in entries {
        let Some(Stamp { changed, modified, inode, size }) = *stamp else { continue };
        bytes.extend([changed, modified, [inode, size]].as_flattened().iter().flat_map(|number| number.to_be_bytes()));
        bytes.extend([oid.as_bytes(), name, b"\0"].into_iter().flatten());
    }
    bytes
}

pub fn decode(mut bytes: &[u8], format: Format) -> Vec<Entry> {
    let input = &mut bytes;
    let entry = || {
        let (changed, modified, [inode, size]) = (numbers(input)?, numbers(input)?, numbers(input)?);
        let (oid, name) = (Oid::split_off(input, format)?, until(0, input)?.to_owned());
        Some(Entry { name, oid, stamp: Some(Stamp { changed, modified, inode, size }) })
    };
    std::iter::from_fn(entry).collect()
}

fn numbers<const N: usize>(input: &mut &[u8]) -> Option<[u32; N]> {
    let (words, _) = input.split_off(..4 * N)?.as_chunks();
    Some(std::array::from_fn(|at| u32::from_be_bytes(words[at])))
}

fn until<'a>(end: u8, input: &mut &'a [u8]) -> Option<&'a [u8]> {
    input.split_off(..=memchr::memchr(end, input)?)?.strip_suffix(&[end])
}

fn varint(input: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *input.split_off_first()?;
        value = value.checked_mul(128)? + usize::from(byte & 127);
        if byte < 128 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}
