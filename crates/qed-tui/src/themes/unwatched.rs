//! Where there is no inotify, a theme's file is read again only by `/reload`.

use std::io;
use std::path::Path;

pub enum Watch {}

impl Watch {
    pub fn new(_: &[&Path]) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn changed(&self) {
        match *self {}
    }
}
