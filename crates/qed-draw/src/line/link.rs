//! Text that can be clicked, by OSC 8.

use std::fmt::Write;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use linkify::{LinkFinder, LinkKind};

use super::{Extra, Line};

pub(super) const CLOSE: &str = "\x1b]8;;\x1b\\";
/// A click on any other could start a program of the text's choosing.
const SCHEMES: [&str; 3] = ["http", "https", "file"];
/// Terminals drop what is longer.
const MAX_ADDRESS: usize = 2048;

impl Line {
    /// Makes each web address in it a link.
    pub fn linkified(self) -> Self {
        let text = self.text();
        if !text.contains("://") {
            return self;
        }
        let found = LinkFinder::new().kinds(&[LinkKind::Url]).links(&text);
        let (ranges, links): (Vec<_>, Vec<_>) =
            found.filter_map(|found| Some((found.start()..found.end(), link(found.as_str())?))).unzip();
        self.changed(&ranges, |span, index| span.extra = span.extra.take().or_else(|| Some(links[index].clone())))
    }

    /// Makes all of it a link, if `address` is a web address.
    pub(crate) fn linked(mut self, address: &str) -> Self {
        let link = link(address);
        self.spans.iter_mut().for_each(|span| span.extra = link.clone().or(span.extra.take()));
        self
    }
}

fn link(address: &str) -> Option<Arc<Extra>> {
    let (scheme, _) = address.split_once("://")?;
    if address.len() > MAX_ADDRESS || !SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme)) {
        return None;
    }
    // By its id, a terminal knows the rows of a wrapped link for one.
    let id = BuildHasherDefault::<DefaultHasher>::new().hash_one(address) as u32;
    let mut open = format!("\x1b]8;id={id:x};");
    for byte in address.bytes() {
        let _ = if byte.is_ascii_graphic() { open.write_char(byte.into()) } else { write!(open, "%{byte:02X}") };
    }
    Some(Arc::new(Extra::Link(open + "\x1b\\")))
}
