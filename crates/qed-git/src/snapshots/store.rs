//! qed's own objects, for all workspaces, and their pruning.
//!
//! There are no refs. Each snapshot renews the date of every object that it needs, and pruning takes the oldest first,
//! so it always breaks an older snapshot before a newer one.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use tempfile::NamedTempFile;

use super::name;
use super::oid::{Format, Oid};

/// What the smallest file takes of a disk.
pub const BLOCK: u64 = 4096;

pub struct Store {
    pub format: Format,
    /// A bare repository, so that git can read the objects.
    pub git_dir: PathBuf,
    root: PathBuf,
    max_bytes: u64,
    new_blocks: AtomicU64,
}

/// Keeps other processes from pruning. Its file holds one byte for each block in the store, so that any process can
/// add to the count in one append, and learn the size without a look at the objects.
pub struct Lease(File);

impl Store {
    pub fn open(root: PathBuf, format: Format, max_bytes: u64) -> io::Result<Self> {
        let git_dir = root.join(format.name());
        if !git_dir.join("HEAD").exists() {
            ["objects", "refs"].iter().try_for_each(|part| qed_files::create_private_dir(git_dir.join(part)))?;
            let extension = format!("[extensions]\nobjectformat = {}\n", format.name());
            let config = format!("[core]\nbare = true\nrepositoryformatversion = 1\n{extension}");
            put(&git_dir.join("config"), config.as_bytes())?;
            put(&git_dir.join("HEAD"), b"ref: refs/heads/none\n")?;
        }
        Ok(Self { format, git_dir, root, max_bytes, new_blocks: AtomicU64::new(0) })
    }

    pub fn lease(&self) -> io::Result<Lease> {
        let file = File::options().read(true).append(true).create(true).open(self.root.join("size"))?;
        file.lock_shared()?;
        Ok(Lease(file))
    }

    /// Returns the object's name, and holds it unless `is_borrowed` says that the user's repository does.
    pub fn add(&self, kind: &str, content: &[u8], is_borrowed: impl FnOnce(&Oid) -> bool) -> io::Result<Oid> {
        let header = format!("{kind} {}\0", content.len());
        let oid = self.format.hash(&[header.as_bytes(), content]);
        if !is_borrowed(&oid) && !self.renew(&oid) {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(header.as_bytes())?;
            encoder.write_all(content)?;
            self.write(&self.object(&oid), &encoder.finish()?)?;
        }
        Ok(oid)
    }

    /// The content of an object that was added here, unless it has been pruned or damaged.
    pub fn read(&self, oid: &Oid) -> Option<Vec<u8>> {
        let mut object = Vec::new();
        ZlibDecoder::new(File::open(self.object(oid)).ok()?).read_to_end(&mut object).ok()?;
        let header = memchr::memchr(0, &object)?;
        (self.format.hash(&[&object]) == *oid).then(|| object.split_off(header + 1))
    }

    /// Puts an object last in line for pruning, and returns whether it is there.
    pub fn renew(&self, oid: &Oid) -> bool {
        let path = self.object(oid);
        // A power cut can leave a file empty.
        fs::metadata(&path).is_ok_and(|metadata| metadata.len() > 0) && qed_files::os::touch(&path).is_ok()
    }

    /// Where the hashes of a workspace's files are remembered.
    pub fn hashes_of(&self, workspace: &Path) -> PathBuf {
        self.git_dir.join("objects/hashes").join(self.format.hash(&[&name::of(workspace)]).to_string())
    }

    pub fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.new_blocks.fetch_add((content.len() as u64).div_ceil(BLOCK), Ordering::Relaxed);
        put(path, content)
    }

    /// Counts what was written, and prunes if that makes too much and no other snapshot is under way.
    pub fn release(&self, Lease(mut count): Lease) -> io::Result<()> {
        count.write_all(&vec![0; self.new_blocks.swap(0, Ordering::Relaxed) as usize])?;
        count.unlock()?;
        if count.metadata()?.len() * BLOCK > self.max_bytes && count.try_lock().is_ok() {
            count.set_len(self.prune()?)?;
        }
        Ok(())
    }

    /// Frees a quarter of the allowance, so that it is seldom due. Returns the number of blocks left.
    fn prune(&self) -> io::Result<u64> {
        let list =
            |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<(SystemTime, u64, PathBuf)> = list(self.root.clone())
            .flat_map(|git_dir| list(git_dir.join("objects")))
            .flat_map(list)
            .filter_map(|path| {
                let metadata = fs::metadata(&path).ok()?;
                Some((metadata.modified().ok()?, metadata.len().div_ceil(BLOCK), path))
            })
            .collect();
        files.sort_unstable();
        let mut total: u64 = files.iter().map(|(_, blocks, _)| blocks).sum();
        for (_, blocks, path) in files {
            if total * BLOCK <= self.max_bytes / 4 * 3 {
                break;
            }
            fs::remove_file(path)?;
            total -= blocks;
        }
        Ok(total)
    }

    fn object(&self, oid: &Oid) -> PathBuf {
        self.git_dir.join(oid.loose_path())
    }
}

/// Like git with its loose objects, it does not wait for the disk.
fn put(path: &Path, content: &[u8]) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    qed_files::create_private_dir(directory)?;
    let mut draft = NamedTempFile::new_in(directory)?;
    draft.write_all(content)?;
    draft.persist(path)?;
    Ok(())
}
