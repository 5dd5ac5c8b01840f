//! Long text made short.

use std::borrow::Cow;

pub use qed_session::headline;

/// The start and the end of `text`, about `max_bytes` in all.
pub fn clip(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(max_bytes / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - max_bytes / 2)..];
    format!("{head} […] {tail}").into()
}
