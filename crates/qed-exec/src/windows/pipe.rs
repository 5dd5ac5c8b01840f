//! Named pipes, since no other kind can be waited for. Each item does what its namesake for Unix describes.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, PipeReader, Read};
use std::os::windows::fs::OpenOptionsExt;
pub use std::os::windows::io::OwnedHandle as Handle;
use std::os::windows::io::{AsRawHandle, IntoRawHandle};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

use qed_files::os::{Facts, check, wide};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::windows::named_pipe::{ClientOptions, ServerOptions};
pub use tokio::net::windows::named_pipe::{
    NamedPipeClient as Call, NamedPipeServer as Receiver, NamedPipeServer as Sender, NamedPipeServer as Duplex,
    NamedPipeServer as Visit,
};
use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX,
};
use windows_sys::Win32::System::Pipes::*;
use windows_sys::Win32::System::Threading::PROCESS_TERMINATE;

use super::{Pid, job, owned};

const BUFFER_BYTES: u32 = 64 << 10;
const PAUSE: Duration = Duration::from_millis(2);

pub type Reading = Box<dyn AsyncRead + Send + Sync + Unpin>;
pub type Writing = Box<dyn AsyncWrite + Send + Sync + Unpin>;
pub type TwoWay = tokio::io::Join<Receiver, Sender>;

#[derive(Debug)]
pub(crate) struct Captured(Handle);

impl Captured {
    pub(crate) fn new() -> io::Result<(Self, Handle)> {
        Self::with_flags(0)
    }

    /// The pipe has one instance, so if another process came first, the opening fails.
    fn with_flags(far_flags: u32) -> io::Result<(Self, Handle)> {
        let name = format!(r"\\.\pipe\qed-{}-{:x}", std::process::id(), RandomState::new().hash_one(()));
        let access = PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE;
        let (units, mode) = (wide(&name)?, PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS);
        // SAFETY: the name ends in NUL.
        let near = unsafe { CreateNamedPipeW(units.as_ptr(), access, mode, 1, BUFFER_BYTES, BUFFER_BYTES, 0, null()) };
        let near = Self(owned(near)?);
        Ok((near, File::options().read(true).write(true).custom_flags(far_flags).open(name)?.into()))
    }

    pub(crate) fn listen(self) -> io::Result<Receiver> {
        // SAFETY: it is the serving end of a pipe, open for overlapped use, and nothing else has it.
        unsafe { Receiver::from_raw_handle(self.0.into_raw_handle()) }
    }
}

pub fn from_child() -> io::Result<(Receiver, Handle)> {
    duplex()
}

pub fn to_child() -> io::Result<(Sender, Handle)> {
    duplex()
}

pub fn duplex() -> io::Result<(Duplex, Handle)> {
    Captured::new().and_then(|(near, far)| Ok((near.listen()?, far)))
}

/// On any other handle, a read that waits holds up every write.
pub fn evented_duplex() -> io::Result<(Duplex, Handle)> {
    Captured::with_flags(FILE_FLAG_OVERLAPPED).and_then(|(near, far)| Ok((near.listen()?, far)))
}

pub fn two_way() -> io::Result<(TwoWay, [Handle; 2])> {
    let ((sender, input), (receiver, output)) = (to_child()?, from_child()?);
    Ok((tokio::io::join(receiver, sender), [input, output]))
}

pub fn halves(stream: impl AsyncRead + AsyncWrite + Send + Sync + 'static) -> (Reading, Writing) {
    let (reading, writing) = tokio::io::split(stream);
    (Box::new(reading), Box::new(writing))
}

pub struct Impatient(PipeReader, Duration);

impl Impatient {
    pub fn new(patience: Duration) -> io::Result<(Self, Handle)> {
        io::pipe().map(|(near, far)| (Self(near, patience), far.into()))
    }
}

impl Read for Impatient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (began, pipe, mut held) = (Instant::now(), self.0.as_raw_handle(), 0);
        // SAFETY: the pipe is open, and only the count is asked for. It fails at the end, which the read then tells.
        while unsafe { PeekNamedPipe(pipe, null_mut(), 0, null_mut(), &mut held, null_mut()) } != 0 && held == 0 {
            if began.elapsed() > self.1 {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            std::thread::sleep(PAUSE);
        }
        self.0.read(buffer)
    }
}

/// By default, other users cannot write to a pipe.
pub struct Listener {
    name: String,
    next: Visit,
}

impl Listener {
    pub fn open(directory: &Path) -> io::Result<Self> {
        let name = address(directory)?;
        Ok(Self { next: ServerOptions::new().first_pipe_instance(true).create(&name)?, name })
    }

    /// Pipes have names of their own, so this one is made of the directory's identity.
    pub fn name(directory: &Path) -> io::Result<PathBuf> {
        let Facts { device, inode, .. } = Facts::of(directory, &directory.metadata()?);
        Ok(format!("qed-door-{device:x}-{inode:x}").into())
    }

    pub async fn accept(&mut self) -> io::Result<Visit> {
        let connected = self.next.connect().await;
        let visit = std::mem::replace(&mut self.next, ServerOptions::new().create(&self.name)?);
        connected.map(|()| visit)
    }
}

pub async fn call(directory: &Path) -> io::Result<Call> {
    const PATIENCE: Duration = Duration::from_secs(2);
    let (name, began) = (address(directory)?, Instant::now());
    loop {
        match ClientOptions::new().open(&name) {
            Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY.cast_signed()) && began.elapsed() < PATIENCE => {
                tokio::time::sleep(PAUSE).await;
            }
            called => return called,
        }
    }
}

pub fn stop_listener(call: &Call, _by_force: bool) -> io::Result<()> {
    let mut pid = 0;
    // SAFETY: the pipe is open.
    check(unsafe { GetNamedPipeServerProcessId(call.as_raw_handle(), &mut pid) })?;
    job::end(&job::open(Pid(pid), PROCESS_TERMINATE)?)
}

fn address(directory: &Path) -> io::Result<String> {
    Ok(format!(r"\\.\pipe\{}", Listener::name(directory)?.display()))
}
