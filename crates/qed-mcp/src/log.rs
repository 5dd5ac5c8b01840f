//! The end of what a server has said on the side: its stderr, its log messages, and why it went away.

use std::collections::VecDeque;

use parking_lot::Mutex;
use qed_secrets::Secrets;

const KEPT_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Log {
    tail: Mutex<VecDeque<u8>>,
    ending: Mutex<Option<String>>,
}

impl Log {
    pub fn write(&self, bytes: &[u8]) {
        let mut tail = self.tail.lock();
        tail.extend(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        let excess = tail.len().saturating_sub(KEPT_BYTES);
        tail.drain(..excess);
    }

    pub fn text(&self, secrets: &Secrets) -> String {
        let mut tail = self.tail.lock();
        let is_cut = tail.len() == KEPT_BYTES;
        let text = String::from_utf8_lossy(tail.make_contiguous());
        // The rest of a secret that was cut in two would not be masked.
        let whole = if is_cut { text.split_once('\n').unwrap_or_default().1 } else { &text };
        secrets.mask(whole.trim()).into_owned()
    }

    /// The first reason given is the cause of any others.
    pub fn end(&self, reason: String) {
        self.ending.lock().get_or_insert(reason);
    }

    pub fn ending(&self) -> Option<String> {
        self.ending.lock().clone()
    }
}
