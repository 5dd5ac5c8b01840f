//! The names of git objects.

use std::fmt;

use ring::digest::{self, Algorithm};

use crate::Repository;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Sha1,
    Sha256,
}

impl Format {
    pub fn of(repository: Option<&Repository>) -> Self {
        let marks = ["objectformat = sha256", "objectformat=sha256"];
        if repository.is_some_and(|repository| repository.config_mentions(&marks)) { Self::Sha256 } else { Self::Sha1 }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
        }
    }

    pub fn hash_bytes(self) -> usize {
        self.algorithm().output_len()
    }

    pub fn hash(self, parts: &[&[u8]]) -> Oid {
        let mut context = digest::Context::new(self.algorithm());
        parts.iter().for_each(|part| context.update(part));
        Oid::new(context.finish().as_ref())
    }

    fn algorithm(self) -> &'static Algorithm {
        match self {
            Self::Sha1 => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => &digest::SHA256,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Oid {
    bytes: [u8; 32],
    length: u8,
}

impl Oid {
    /// The name of no object.
    pub const NONE: Self = Self { bytes: [0; 32], length: 0 };

    fn new(hash: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes[..hash.len()].copy_from_slice(hash);
        Self { bytes, length: hash.len() as u8 }
    }

    /// Takes one off the front of `input`.
    pub fn split_off(input: &mut &[u8], format: Format) -> Option<Self> {
        input.split_off(..format.hash_bytes()).map(Self::new)
    }

    pub fn parse(hex: &str) -> Option<Self> {
        let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let hash: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?;
        matches!(hash.len(), 20 | 32).then(|| Self::new(&hash))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    /// Where a git directory has the object, unless it is packed.
    pub fn loose_path(&self) -> String {
        let hex = self.to_string();
        format!("objects/{}/{}", &hex[..2], &hex[2..])
    }

    pub fn format(&self) -> Format {
        if self.as_bytes().len() == Format::Sha1.hash_bytes() { Format::Sha1 } else { Format::Sha256 }
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_bytes().iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}
