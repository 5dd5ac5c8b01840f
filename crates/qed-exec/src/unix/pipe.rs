//! Ways to talk to another process. Each pair is qed's end, and what to give to [`crate::Command::descriptor`].

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
pub use std::os::fd::OwnedFd as Handle;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::net::UnixListener;
pub use tokio::net::unix::pipe::{Receiver, Sender};
pub use tokio::net::unix::{OwnedReadHalf as Reading, OwnedWriteHalf as Writing};
pub use tokio::net::{UnixStream as Duplex, UnixStream as TwoWay, UnixStream as Call, UnixStream as Visit};

use super::{Pid, Signal};

pub fn from_child() -> io::Result<(Receiver, Handle)> {
    let (sender, receiver) = tokio::net::unix::pipe::pipe()?;
    Ok((receiver, sender.into_blocking_fd()?))
}

pub fn to_child() -> io::Result<(Sender, Handle)> {
    let (sender, receiver) = tokio::net::unix::pipe::pipe()?;
    Ok((sender, receiver.into_blocking_fd()?))
}

/// For a child that reads and writes one descriptor, in turn.
pub fn duplex() -> io::Result<(Duplex, Handle)> {
    let (near, far) = std::os::unix::net::UnixStream::pair()?;
    near.set_nonblocking(true)?;
    Ok((Duplex::from_std(near)?, far.into()))
}

/// For a child that does both at once, from an event loop.
pub fn evented_duplex() -> io::Result<(Duplex, Handle)> {
    duplex()
}

/// For a child that reads one descriptor and writes another.
pub fn two_way() -> io::Result<(TwoWay, [Handle; 2])> {
    let (near, far) = duplex()?;
    Ok((near, [far.try_clone()?, far]))
}

/// Needs no runtime. A read fails with `WouldBlock` when nothing comes in time.
pub struct Impatient(std::os::unix::net::UnixStream);

impl Impatient {
    pub fn new(patience: Duration) -> io::Result<(Self, Handle)> {
        // A socket, since a pipe's reads have no timeout.
        let (near, far) = std::os::unix::net::UnixStream::pair()?;
        near.set_read_timeout(Some(patience))?;
        Ok((Self(near), far.into()))
    }
}

impl Read for Impatient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

/// Takes the calls of unrelated processes, which find it by a private directory.
pub struct Listener(UnixListener);

impl Listener {
    pub fn open(directory: &Path) -> io::Result<Self> {
        let (address, _directory) = address(directory)?;
        let _ = fs::remove_file(&address);
        UnixListener::bind(address).map(Self)
    }

    /// What another program's library for named pipes calls it.
    pub fn name(directory: &Path) -> io::Result<PathBuf> {
        Ok(directory.join("socket"))
    }

    pub async fn accept(&mut self) -> io::Result<Visit> {
        Ok(self.0.accept().await?.0)
    }
}

pub async fn call(directory: &Path) -> io::Result<Call> {
    let (address, _directory) = address(directory)?;
    Call::connect(address).await
}

/// Asks the process that listens to end, or kills it. The system says which that is, so no other can be hit.
pub fn stop_listener(call: &Call, by_force: bool) -> io::Result<()> {
    let pid = call.peer_cred()?.pid().filter(|pid| *pid > 0).and_then(Pid::from_raw).ok_or(io::ErrorKind::NotFound)?;
    Ok(rustix::process::kill_process(pid, if by_force { Signal::KILL } else { Signal::TERM })?)
}

/// A socket's path can have only some 100 bytes, so on Linux it leads through the open directory.
fn address(directory: &Path) -> io::Result<(PathBuf, File)> {
    let open = File::open(directory)?;
    let short = PathBuf::from(format!("/proc/self/fd/{}", open.as_raw_fd()));
    Ok((if cfg!(target_os = "linux") { &short } else { directory }.join("socket"), open))
}

pub fn halves(stream: Duplex) -> (Reading, Writing) {
    stream.into_split()
}
