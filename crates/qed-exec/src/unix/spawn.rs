//! The one place where a process is created.
//!
//! The standard library can start a new session only through `pre_exec`, which makes it fork, at a cost that grows
//! with the heap. `posix_spawn` costs the same at any size, so only a process that is to have a terminal is forked.
#![expect(unsafe_code, reason = "no safe wrapper of posix_spawn offers both a new session and a working directory")]

use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_short};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::ptr;

use rustix::process::{Pid, WaitOptions, ioctl_tiocsctty, setsid, waitpid};
use rustix::termios::isatty;

use crate::Command;
use crate::background::{MARKER, ledger};

#[cfg(not(target_vendor = "apple"))]
const NEW_SESSION: c_short = libc::POSIX_SPAWN_SETSID as c_short;
/// `POSIX_SPAWN_SETSID` in `<sys/spawn.h>`.
#[cfg(target_vendor = "apple")]
const NEW_SESSION: c_short = 0x400;
const CLASSIC_SIGNALS: std::ops::Range<c_int> = 1..32;

/// Starts `command` as the leader of a new session, with every signal unblocked and at its default.
///
/// A terminal given as its standard input becomes the session's controlling terminal.
pub(crate) fn spawn(command: &Command) -> io::Result<Pid> {
    ledger().start(|marker| {
        let environment = command.environment().filter(|(name, _)| name != MARKER);
        let environment = environment.chain([(MARKER.into(), marker.into())]);
        match command.descriptors.get(&libc::STDIN_FILENO).filter(|input| isatty(input)) {
            Some(terminal) => fork_onto(terminal, command, environment),
            None => posix_spawn(command, environment, &[]),
        }
    })
}

pub(crate) fn detach(command: &Command) -> io::Result<()> {
    let environment = command.environment().filter(|(name, _)| name != MARKER);
    // It would keep the caller's pipes open and its locks taken for as long as it lives.
    let pid = ledger().disown(|| posix_spawn(command, environment, &inherited()))?;
    // Should it end before this process does, it would be left a zombie.
    std::thread::Builder::new().spawn(move || waitpid(Some(pid), WaitOptions::empty())).map(drop)
}

/// The descriptors besides the standard three that a new process would get from this one.
fn inherited() -> Vec<c_int> {
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let numbers = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    // SAFETY: asking for a descriptor's flags changes nothing, and only fails if it has been closed.
    numbers
        .filter(|&number| number > libc::STDERR_FILENO && unsafe { libc::fcntl(number, libc::F_GETFD) } == 0)
        .collect()
}

/// `posix_spawn` could take a terminal only by opening it by name, which a sandbox forbids.
fn fork_onto(
    terminal: &OwnedFd,
    command: &Command,
    environment: impl Iterator<Item = (OsString, OsString)>,
) -> io::Result<Pid> {
    if command.descriptors.keys().any(|&number| number > libc::STDERR_FILENO) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "a process on a terminal gets no other descriptor"));
    }
    let mut child = std::process::Command::new(&command.program);
    child.args(&command.args).env_clear().envs(environment);
    child.stdin(terminal.try_clone()?).stdout(terminal.try_clone()?).stderr(terminal.try_clone()?);
    if let Some(cwd) = &command.cwd {
        child.current_dir(cwd);
    }
    let terminal = terminal.try_clone()?;
    let mut none = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set. Between fork and exec there are only async-signal-safe system calls.
    unsafe {
        libc::sigemptyset(none.as_mut_ptr());
        let none = none.assume_init();
        child.pre_exec(move || {
            for signal in CLASSIC_SIGNALS {
                libc::signal(signal, libc::SIG_DFL);
            }
            libc::sigprocmask(libc::SIG_SETMASK, &raw const none, ptr::null_mut());
            setsid()?;
            Ok(ioctl_tiocsctty(&terminal)?)
        });
    }
    child.spawn().map(|child| Pid::from_child(&child))
}

fn posix_spawn(
    command: &Command,
    environment: impl Iterator<Item = (OsString, OsString)>,
    withheld: &[c_int],
) -> io::Result<Pid> {
    let program = c_string(&command.program)?;
    let args = [&command.program].into_iter().chain(&command.args).map(c_string).collect::<io::Result<Vec<_>>>()?;
    let environment = environment.map(|(mut entry, value)| {
        entry.extend([OsStr::new("="), &value]);
        CString::new(entry.into_vec())
    });
    let environment = environment.collect::<Result<Vec<_>, _>>()?;
    let cwd = command.cwd.as_ref().map(c_string).transpose()?;

    // Copies above every target number, so that no `dup2` overwrites the source of a later one.
    let above = command.descriptors.keys().max().map_or(0, |highest| highest + 1);
    let mut descriptors = Vec::new();
    for (&number, file) in &command.descriptors {
        descriptors.push((number, rustix::io::fcntl_dupfd_cloexec(file, above)?));
    }

    let (mut actions, mut attributes, mut signals) =
        (MaybeUninit::uninit(), MaybeUninit::uninit(), MaybeUninit::uninit());
    let (actions, attributes, signals) = (actions.as_mut_ptr(), attributes.as_mut_ptr(), signals.as_mut_ptr());
    let mut pid = 0;
    // SAFETY: each of the three structures is initialised before it is used, never moves, and is destroyed once. The
    // strings, the null-terminated arrays of them and the descriptors all outlive the call to `posix_spawnp`.
    unsafe {
        check(libc::posix_spawn_file_actions_init(actions))?;
        let _destroy = Defer(|| libc::posix_spawn_file_actions_destroy(actions));
        check(libc::posix_spawn_file_actions_addopen(actions, 0, c"/dev/null".as_ptr(), libc::O_RDONLY, 0))?;
        for &number in withheld {
            check(libc::posix_spawn_file_actions_addclose(actions, number))?;
        }
        for (number, file) in &descriptors {
            check(libc::posix_spawn_file_actions_adddup2(actions, file.as_raw_fd(), *number))?;
        }
        if let Some(cwd) = &cwd {
            check(libc::posix_spawn_file_actions_addchdir_np(actions, cwd.as_ptr()))?;
        }

        check(libc::posix_spawnattr_init(attributes))?;
        let _destroy = Defer(|| libc::posix_spawnattr_destroy(attributes));
        libc::sigemptyset(signals);
        check(libc::posix_spawnattr_setsigmask(attributes, signals))?;
        libc::sigfillset(signals);
        check(libc::posix_spawnattr_setsigdefault(attributes, signals))?;
        let resets = (libc::POSIX_SPAWN_SETSIGMASK | libc::POSIX_SPAWN_SETSIGDEF) as c_short;
        check(libc::posix_spawnattr_setflags(attributes, NEW_SESSION | resets))?;

        let (args, environment) = (pointers(&args), pointers(&environment));
        check(libc::posix_spawnp(
            &mut pid,
            program.as_ptr(),
            actions,
            attributes,
            args.as_ptr(),
            environment.as_ptr(),
        ))?;
    }
    Pid::from_raw(pid).ok_or_else(|| io::Error::other("posix_spawn gave no process id"))
}

fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    Ok(CString::new(text.as_ref().as_bytes())?)
}

fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
}

fn check(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
}

struct Defer<F: FnMut() -> c_int>(F);

impl<F: FnMut() -> c_int> Drop for Defer<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
