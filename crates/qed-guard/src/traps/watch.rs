//! Hears from Linux that something in a folder has changed, which is quicker than a look at each file.

use std::path::Path;

#[derive(Default)]
pub(super) struct Watch(#[cfg(target_os = "linux")] Option<std::os::fd::OwnedFd>);

#[cfg(target_os = "linux")]
impl Watch {
    /// Returns whether the folder's entries are watched from now on.
    pub fn add(&mut self, folder: &Path) -> bool {
        use rustix::fs::inotify::{CreateFlags, WatchFlags as On, add_watch, init};
        let changes = On::MODIFY | On::CLOSE_WRITE | On::ATTRIB | On::CREATE | On::DELETE | On::MOVE;
        self.0 = self.0.take().or_else(|| init(CreateFlags::CLOEXEC).ok());
        self.0.as_ref().is_some_and(|events| add_watch(events, folder, changes | On::DONT_FOLLOW).is_ok())
    }

    pub fn is_quiet(&self) -> bool {
        self.0.as_ref().is_none_or(|events| rustix::io::ioctl_fionread(events) == Ok(0))
    }
}

/// Elsewhere nothing is watched, so each file is looked at.
#[cfg(not(target_os = "linux"))]
impl Watch {
    pub fn add(&mut self, _: &Path) -> bool {
        false
    }

    pub fn is_quiet(&self) -> bool {
        true
    }
}
