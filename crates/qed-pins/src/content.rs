//! What is at a path, in a form that can be kept and put back.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use qed_files::os::{self, OsStrExt, OsStringExt, symlink};
use qed_git::{Snapshot, Snapshots};
use serde::{Deserialize, Serialize};

use crate::Result;

pub const MAX_BYTES: u64 = 32 << 20;
const KIND: u32 = 0o170_000;
const LINK: u32 = 0o120_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Absent,
    File {
        #[serde(with = "as_base64")]
        bytes: Vec<u8>,
        is_executable: bool,
    },
    Link(#[serde(with = "as_base64")] Vec<u8>),
    /// A directory, or a file that is too large or cannot be read.
    Unknown,
}

pub fn is_link(mode: u32) -> bool {
    mode & KIND == LINK
}

impl Content {
    pub fn new(mode: u32, bytes: Vec<u8>) -> Self {
        if is_link(mode) { Self::Link(bytes) } else { Self::File { bytes, is_executable: mode & 0o100 != 0 } }
    }

    pub fn read(path: &Path) -> Self {
        let read = || {
            let metadata = fs::symlink_metadata(path)?;
            Ok(match metadata.file_type() {
                kind if kind.is_symlink() => Self::Link(fs::read_link(path)?.into_os_string().into_vec()),
                kind if kind.is_file() && metadata.len() <= MAX_BYTES => {
                    Self::new(os::mode(&metadata), fs::read(path)?)
                }
                _ => Self::Unknown,
            })
        };
        read().unwrap_or_else(|error| if qed_files::is_absent(&error) { Self::Absent } else { Self::Unknown })
    }

    /// A file that can only be reached through a link is not there.
    pub fn read_under(root: &Path, path: &Path) -> Self {
        let is_reached = path.is_absolute() || make_way(root, path, false).unwrap_or(false);
        if is_reached { Self::read(&root.join(path)) } else { Self::Absent }
    }

    /// Those of `paths` that the snapshot holds.
    pub async fn held(snapshots: &Snapshots, of: &Snapshot, paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, Self>> {
        if paths.is_empty() {
            return Ok(BTreeMap::new());
        }
        let files = paths.iter().zip(snapshots.read_with_modes(of, paths).await?);
        Ok(files.filter_map(|(path, file)| file.map(|(mode, bytes)| (path.clone(), Self::new(mode, bytes)))).collect())
    }

    pub fn is_known_as(&self, other: &Self) -> bool {
        self == other && *self != Self::Unknown
    }

    /// The text of a file. Where there is none, it is empty.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Absent => Some(""),
            Self::File { bytes, .. } => str::from_utf8(bytes).ok(),
            Self::Link(_) | Self::Unknown => None,
        }
    }

    pub fn of_text(text: String) -> Self {
        Self::File { bytes: text.into(), is_executable: false }
    }

    /// Puts this at `path` under `root`. It follows no link, since one could lead into the user's tree.
    pub fn write(&self, root: &Path, path: &Path) -> io::Result<()> {
        if !make_way(root, path, *self != Self::Absent)? {
            return Ok(());
        }
        let path = root.join(path);
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_dir() => fs::remove_dir_all(&path)?,
            Ok(_) => fs::remove_file(&path)?,
            Err(_) => {}
        }
        match self {
            Self::Absent | Self::Unknown => Ok(()),
            Self::Link(target) => symlink(OsStr::from_bytes(target), path),
            Self::File { bytes, is_executable } => {
                let mut file = File::create_new(path)?;
                file.write_all(bytes)?;
                os::set_open_mode(&file, if *is_executable { 0o755 } else { 0o644 })?;
                // The file system's own clock is coarse, and `make` must find this newer than what was built from it.
                file.set_modified(SystemTime::now())
            }
        }
    }
}

/// Whether real directories lead to `path`. With `force`, they take the place of whatever is there.
pub fn make_way(root: &Path, path: &Path, force: bool) -> io::Result<bool> {
    let mut directory = root.to_owned();
    for step in path.parent().unwrap_or(path) {
        directory.push(step);
        match fs::symlink_metadata(&directory) {
            Ok(found) if found.is_dir() => continue,
            _ if !force => return Ok(false),
            Ok(_) => fs::remove_file(&directory)?,
            Err(_) => {}
        }
        fs::create_dir(&directory)?;
    }
    Ok(true)
}

/// A short name for some bytes.
pub fn digest(bytes: &[u8]) -> String {
    qed_files::short_sha256(bytes, 32)
}

mod as_base64 {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use super::{BASE64_STANDARD, Engine};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// A map as a list of pairs, since a key in JSON must be text and a path need not be.
pub mod by_path {
    use serde::{Deserializer, Serializer};

    use super::{BTreeMap, Deserialize, OsString, PathBuf, Serialize};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Spelling {
        Text(String),
        Bytes(OsString),
    }

    pub fn serialize<T: Serialize, S: Serializer>(map: &BTreeMap<PathBuf, T>, to: S) -> Result<S::Ok, S::Error> {
        let spell = |path: &PathBuf| OsString::from(path).into_string().map_or_else(Spelling::Bytes, Spelling::Text);
        to.collect_seq(map.iter().map(|(path, value)| (spell(path), value)))
    }

    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<BTreeMap<PathBuf, T>, D::Error> {
        let path = |spelling| match spelling {
            Spelling::Text(text) => PathBuf::from(text),
            Spelling::Bytes(bytes) => PathBuf::from(bytes),
        };
        Ok(Vec::<(Spelling, T)>::deserialize(from)?.into_iter().map(|(key, value)| (path(key), value)).collect())
    }
}
