//! A process's output on its way to the model: decoded, cleaned, masked, then cut to its two ends and stored.
//!
//! Every stage is a stream. What it yields does not depend on how the bytes were split, and its memory does not
//! depend on how many there are.

mod controls;
mod excerpt;

use encoding_rs::{Decoder, UTF_8};
use qed_secrets::MaskStream;
use qed_session::Store;

use self::controls::ControlFilter;
use self::excerpt::Excerpt;

pub struct Capture {
    decoder: Decoder,
    decoded: String,
    controls: ControlFilter,
    secrets: MaskStream,
    excerpt: Excerpt,
}

impl Capture {
    pub fn new(store: Store, secrets: MaskStream, head_chars: usize, tail_chars: usize) -> Self {
        Self {
            decoder: UTF_8.new_decoder_with_bom_removal(),
            decoded: String::new(),
            controls: ControlFilter::default(),
            secrets,
            excerpt: Excerpt::new(store, head_chars, tail_chars),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.pass(bytes, false);
    }

    /// The end of the output so far.
    pub(crate) fn latest(&self) -> &str {
        self.excerpt.latest()
    }

    pub fn finish(mut self) -> String {
        self.pass(&[], true);
        self.excerpt.finish()
    }

    fn pass(&mut self, bytes: &[u8], is_last: bool) {
        self.decoded.clear();
        self.decoded.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        // With room for the worst case, all of the input is taken.
        let _ = self.decoder.decode_to_string(bytes, &mut self.decoded, is_last);
        self.controls.apply(&mut self.decoded);
        self.secrets.apply(&mut self.decoded, is_last);
        self.excerpt.push(&self.decoded);
    }
}

#[cfg(test)]
mod tests;
