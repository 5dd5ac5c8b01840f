//! One model's vectors, in a file that only grows: the number of dimensions, then a record for each passage.
//!
//! A record is the passage's key, a scale, and a byte for each dimension. Readers take no lock, and pass over a last
//! record that is not whole.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::Index;

pub const PREFIX: &str = "vectors-";
pub const MAX_DIMENSIONS: usize = 8_192;
const HEADER_BYTES: u64 = 4;
const KEY_AND_SCALE_BYTES: usize = 12;

pub struct Vectors(pub PathBuf);

/// Of length 1.
pub struct Vector {
    scale: f32,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Record<'a> {
    key: u64,
    scale: f32,
    bytes: &'a [u8],
}

impl Vector {
    /// `None` if the numbers point in no direction.
    pub fn new(numbers: &[f32]) -> Option<Self> {
        let largest = numbers.iter().fold(0.0, |largest, number| number.abs().max(largest));
        let bytes: Vec<_> = numbers.iter().map(|number| (number / largest * 127.0).round() as i8 as u8).collect();
        let is_sound = numbers.len() <= MAX_DIMENSIONS && largest > 0.0 && numbers.iter().all(|it| it.is_finite());
        is_sound.then(|| Self { scale: dot(&bytes, &bytes).sqrt().recip(), bytes })
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        dot(&self.bytes, &other.bytes) * self.scale * other.scale
    }
}

fn dot(left: &[u8], right: &[u8]) -> f32 {
    left.iter().zip(right).map(|(a, b)| i32::from(*a as i8) * i32::from(*b as i8)).sum::<i32>() as f32
}

impl Record<'_> {
    fn is_sound(self) -> bool {
        (dot(self.bytes, self.bytes) * self.scale * self.scale - 1.0).abs() < 1e-4
    }

    fn write_to(self, out: &mut Vec<u8>) {
        out.extend([&self.key.to_le_bytes()[..], &self.scale.to_le_bytes(), self.bytes].concat());
    }
}

impl Index {
    pub(crate) fn vectors(&self, model: &str) -> Vectors {
        Vectors(self.folder.join(format!("{PREFIX}{:016x}", xxh3_64(model.as_bytes()))))
    }
}

impl Vectors {
    /// The cosine of each with `query`, by key.
    pub fn similarities(&self, query: &Vector) -> HashMap<u64, f32> {
        let records =
            self.0.metadata().map_or(0, |file| file.len() as usize / (KEY_AND_SCALE_BYTES + query.bytes.len()));
        let mut cosines = HashMap::with_capacity_and_hasher(records, Default::default());
        self.for_each(|Record { key, scale, bytes }| {
            let cosine = dot(bytes, &query.bytes) * scale * query.scale;
            if bytes.len() == query.bytes.len() && cosine.abs() < 1.01 {
                cosines.insert(key, cosine);
            }
        });
        cosines
    }

    /// Those that are sound, and the number of the others.
    pub fn keys(&self) -> (HashSet<u64>, usize) {
        let (mut keys, mut damaged) = (HashSet::default(), 0);
        self.for_each(|record| if record.is_sound() { keys.extend([record.key]) } else { damaged += 1 });
        (keys, damaged)
    }

    /// Vectors of another size replace all that there are, since the model behind the name must have changed.
    pub fn append(&self, vectors: &[(u64, Vector)]) -> io::Result<()> {
        let Some(size) = vectors.first().map(|(_, vector)| vector.bytes.len()) else { return Ok(()) };
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&self.0)?;
        file.lock()?;
        let (mut out, mut end) = (Vec::new(), file.metadata()?.len());
        if dimensions(&mut file) == Some(size) {
            end -= (end - HEADER_BYTES) % (KEY_AND_SCALE_BYTES + size) as u64;
        } else {
            (out, end) = ((size as u32).to_le_bytes().into(), 0);
        }
        for (key, Vector { scale, bytes }) in vectors {
            Record { key: *key, scale: *scale, bytes }.write_to(&mut out);
        }
        file.set_len(end)?;
        file.seek(SeekFrom::End(0))?;
        file.write_all(&out)
    }

    /// The file as it would be with only one sound record for each of `keys`.
    pub fn trimmed_to(&self, mut keys: HashSet<u64>) -> Vec<u8> {
        let mut out = Vec::new();
        self.for_each(|record| {
            if record.is_sound() && keys.remove(&record.key) {
                if out.is_empty() {
                    out.extend((record.bytes.len() as u32).to_le_bytes());
                }
                record.write_to(&mut out);
            }
        });
        out
    }

    /// What cannot be read counts as not embedded yet.
    fn for_each(&self, mut visit: impl FnMut(Record)) -> Option<()> {
        let mut file = BufReader::with_capacity(128 << 10, File::open(&self.0).ok()?);
        let mut record = vec![0; KEY_AND_SCALE_BYTES + dimensions(&mut file)?];
        loop {
            file.read_exact(&mut record).ok()?;
            let (key, rest) = record.split_first_chunk()?;
            let (scale, bytes) = rest.split_first_chunk()?;
            visit(Record { key: u64::from_le_bytes(*key), scale: f32::from_le_bytes(*scale), bytes });
        }
    }
}

fn dimensions(file: &mut impl Read) -> Option<usize> {
    let mut header = [0; HEADER_BYTES as usize];
    file.read_exact(&mut header).ok()?;
    Some(u32::from_le_bytes(header) as usize).filter(|size| *size <= MAX_DIMENSIONS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_was_cut_anywhere_loses_only_its_own_record() {
        let directory = tempfile::tempdir().unwrap();
        let vectors = Vectors(directory.path().join("v"));
        let vector = |x| Vector::new(&[x, 4.0]).unwrap();
        for cut in 0..32 {
            std::fs::write(&vectors.0, "").unwrap();
            vectors.append(&[(1, vector(0.0)), (2, vector(1.0))]).unwrap();
            File::options().write(true).open(&vectors.0).unwrap().set_len(cut).unwrap();
            vectors.append(&[(3, vector(3.0))]).unwrap();
            let cosines = vectors.similarities(&vector(0.0));
            assert_eq!(cosines.len(), if cut < 18 { 1 } else { 2 }, "{cut}");
            assert!((cosines[&3] - 0.8).abs() < 0.01);
        }
    }

    #[test]
    fn numbers_without_a_direction_are_no_vector() {
        assert!([&[][..], &[0.0], &[f32::NAN, 1.0]].iter().all(|numbers| Vector::new(numbers).is_none()));
    }
}
