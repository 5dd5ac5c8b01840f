//! Digests and random names, in hexadecimal.

use std::io::{self, Write};

use ring::digest::{Context, SHA256};
use ring::rand::{SystemRandom, generate};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    let mut digest = Sha256::default();
    digest.update(bytes.as_ref());
    digest.finish()
}

/// The first `digits` of [`sha256`], for a name.
pub fn short_sha256(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    let mut name = sha256(bytes);
    name.truncate(digits);
    name
}

/// A [`sha256`] of bytes that come in pieces.
pub struct Sha256(Context);

impl Default for Sha256 {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Sha256 {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finish())
    }
}

impl Write for Sha256 {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Fit for a secret.
pub fn random_hex<const BYTES: usize>() -> io::Result<String> {
    let bytes = generate::<[u8; BYTES]>(&SystemRandom::new());
    Ok(hex::encode(bytes.map_err(|_| io::Error::other("the system has no randomness"))?.expose()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored files are named by these.
    #[test]
    fn a_digest_is_the_standard_one_whole_short_or_in_pieces() {
        const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        let mut pieces = Sha256::default();
        pieces.update(b"a");
        pieces.write_all(b"bc").unwrap();
        assert_eq!([sha256("abc"), pieces.finish(), short_sha256("abc", 12)], [ABC, ABC, &ABC[..12]]);
    }
}
