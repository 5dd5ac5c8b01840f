//! Hears from Linux that a file has been saved, with no thread and no timer.

use std::ffi::OsString;
use std::io;
use std::mem::MaybeUninit;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, Reader, WatchFlags};
use tokio::net::unix::pipe::Receiver;

pub struct Watch {
    events: Receiver,
    names: Vec<OsString>,
}

impl Watch {
    pub fn new(files: &[&Path]) -> io::Result<Self> {
        let (events, mut names) = (inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?, Vec::new());
        for file in files.iter().map(|file| qed_files::real(file)) {
            // The directory, because editors save by putting a new file in the old one's place.
            inotify::add_watch(
                &events,
                file.parent().unwrap_or(&file),
                WatchFlags::CLOSE_WRITE | WatchFlags::MOVED_TO,
            )?;
            names.extend(file.file_name().map(OsString::from));
        }
        Ok(Self { events: Receiver::from_owned_fd_unchecked(events)?, names })
    }

    /// Loses nothing if it is cancelled.
    pub async fn changed(&self) {
        while self.events.readable().await.is_ok() {
            let (mut buffer, mut is_ours) = ([MaybeUninit::uninit(); 1024], false);
            let mut reader = Reader::new(&self.events, &mut buffer);
            // It ends with the error that there are no more, which is what lets `readable` wait again.
            let _: io::Result<()> = self.events.try_io(|| {
                loop {
                    let name = reader.next()?.file_name().map(|name| name.to_bytes().to_owned());
                    is_ours |= self.names.iter().any(|ours| name.as_deref() == Some(ours.as_encoded_bytes()));
                }
            });
            if is_ours {
                return;
            }
        }
        std::future::pending().await
    }
}
