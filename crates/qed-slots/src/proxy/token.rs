//! The secret that lets a worker in.

use std::io;
use std::path::Path;

use hyper::HeaderMap;
use qed_files::{random_hex, sha256};
use subtle::ConstantTimeEq;

const MIN_LENGTH: usize = 16;

/// Only its digest is kept, so that a comparison does not even tell its length.
pub struct Token(String);

impl Token {
    pub fn new(text: &str) -> io::Result<Self> {
        let text = text.trim();
        match text.len() >= MIN_LENGTH && text.bytes().all(|byte| byte.is_ascii_graphic()) {
            true => Ok(Self(sha256(text))),
            false => Err(io::Error::other(format!("a token is {MIN_LENGTH} or more ASCII characters, with no space"))),
        }
    }

    /// The one in this file, which is made if there is none.
    pub fn kept_at(path: &Path) -> io::Result<Self> {
        qed_files::create_private_dir(path.parent().unwrap_or(path))?;
        let _lock = qed_files::Lock::acquire(path)?;
        if !path.exists() {
            qed_files::write_private(path, format!("{}\n", random_hex::<32>()?).as_bytes())?;
        }
        Self::new(&qed_files::read_text(path)?)
    }

    /// Whether it is where OpenAI's or Anthropic's format has the key.
    pub(super) fn is_in(&self, headers: &HeaderMap) -> bool {
        let text = |name| headers.get(name)?.to_str().ok();
        let bearer = text("authorization").and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
        let is_it = |shown: &str| sha256(shown.trim()).as_bytes().ct_eq(self.0.as_bytes()).into();
        bearer.into_iter().chain(text("x-api-key")).any(is_it)
    }
}
