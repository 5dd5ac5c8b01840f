//! The clipboard.

use crate::desk::Desk;

/// Says so in a flash.
pub fn copy(_text: &str, desk: &mut Desk) {
    desk.flash("Copied");
}
