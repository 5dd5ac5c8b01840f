//! The one place where a process is created.
//!
//! The standard library cannot start one inside a job, on a pseudo-console, or with more than three descriptors.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::windows::io::{AsRawHandle, OwnedHandle, RawHandle};
use std::path::{Path, PathBuf};
use std::{io, iter, ptr};

use qed_files::os::{self, check, wide};
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, INVALID_HANDLE_VALUE, SetHandleInformation};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_CHAR, FILE_TYPE_PIPE, GetFileType};
use windows_sys::Win32::System::Console::HPCON;
use windows_sys::Win32::System::Threading::*;

use super::{Pid, job, owned};
use crate::background::{MARKER, ledger};
use crate::{Command, command_line};

/// Starts `command` in a job of its own, with a console that nobody sees.
pub(crate) fn spawn(command: &Command) -> io::Result<Pid> {
    spawn_on(command, None)
}

pub(super) fn spawn_on(command: &Command, console: Option<HPCON>) -> io::Result<Pid> {
    ledger().start(|marker| {
        let job = job::create_tethered()?;
        let flags = if console.is_some() { 0 } else { CREATE_NO_WINDOW };
        let (pid, process) = create(command, Some(marker), flags, Some(&job), console)?;
        job::enter(pid, process, job).map(|()| pid)
    })
}

pub(crate) fn detach(command: &Command) -> io::Result<()> {
    // A job that qed itself is in may not let anything leave.
    let start = |flags| create(command, None, CREATE_NO_WINDOW | flags, None, None);
    start(CREATE_BREAKAWAY_FROM_JOB).or_else(|_| start(0)).map(drop)
}

fn create(
    command: &Command,
    marker: Option<&str>,
    flags: u32,
    job: Option<&OwnedHandle>,
    console: Option<HPCON>,
) -> io::Result<(Pid, OwnedHandle)> {
    let (program, line) = program_and_line(command)?;
    let (program, mut line, environment) = (wide(program)?, wide(line)?, environment(command, marker)?);
    let cwd = command.cwd.as_ref().map(|cwd| wide(std::path::absolute(cwd)?)).transpose()?;

    let mut files = BTreeMap::new();
    if console.is_none() {
        files.insert(0, OwnedHandle::from(File::open(os::NULL_DEVICE)?));
        for (&number, file) in &command.descriptors {
            files.insert(number, file.try_clone()?);
        }
    }
    let handles: Vec<_> = files.values().map(AsRawHandle::as_raw_handle).collect();
    let (mut table, jobs) = (descriptor_table(&files), job.map(|job| [job.as_raw_handle()]));
    let standard = |number| files.get(&number).map_or(ptr::null_mut(), AsRawHandle::as_raw_handle);

    let mut startup = STARTUPINFOEXW::default();
    let info = &mut startup.StartupInfo;
    // With no handles, this keeps a child on a pseudo-console from taking qed's.
    (info.cb, info.dwFlags) = (size_of::<STARTUPINFOEXW>() as u32, STARTF_USESTDHANDLES);
    (info.hStdInput, info.hStdOutput, info.hStdError) = (standard(0), standard(1), standard(2));
    if files.len() > 3 {
        (info.cbReserved2, info.lpReserved2) = (table.len() as u16, table.as_mut_ptr());
    }

    let (mut size, mut created) = (0, PROCESS_INFORMATION::default());
    // SAFETY: the list has the size that the system asked for, and is deleted once. All that it and `startup` point to
    // outlives the creation, and each text ends in NUL.
    unsafe {
        for &handle in &handles {
            check(SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))?;
        }
        InitializeProcThreadAttributeList(ptr::null_mut(), 2, 0, &mut size);
        let mut room = vec![0_usize; size.div_ceil(size_of::<usize>())];
        let list = room.as_mut_ptr().cast();
        check(InitializeProcThreadAttributeList(list, 2, 0, &mut size))?;
        startup.lpAttributeList = list;
        let set = |attribute: u32, value, size| {
            check(UpdateProcThreadAttribute(list, 0, attribute as usize, value, size, ptr::null_mut(), ptr::null()))
        };
        let mut start = || {
            match console {
                Some(console) => set(PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE, console as _, size_of::<HPCON>()),
                None => set(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, handles.as_ptr().cast(), size_of_val(&handles[..])),
            }?;
            if let Some(jobs) = &jobs {
                set(PROC_THREAD_ATTRIBUTE_JOB_LIST, jobs.as_ptr().cast(), size_of_val(jobs))?;
            }
            check(CreateProcessW(
                program.as_ptr(),
                line.as_mut_ptr(),
                ptr::null(),
                ptr::null(),
                console.is_none().into(),
                flags | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT,
                environment.as_ptr().cast(),
                cwd.as_ref().map_or(ptr::null(), Vec::as_ptr),
                (&raw const startup).cast(),
                &mut created,
            ))
        };
        let started = start();
        DeleteProcThreadAttributeList(list);
        started?;
    }
    drop(owned(created.hThread));
    Ok((Pid(created.dwProcessId), owned(created.hProcess)?))
}

/// The program is found here, since Windows would look in the working directory first.
fn program_and_line(command: &Command) -> io::Result<(PathBuf, String)> {
    let named = Path::new(&command.program);
    let program = match named.components().count() {
        1 => crate::find_program(named),
        _ => os::executable(std::path::absolute(command.cwd.clone().unwrap_or_default().join(named))?),
    };
    let program = program.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, format!("no {}", named.display())))?;
    let words = iter::once(program.as_os_str()).chain(command.args.iter().map(OsString::as_os_str)).map(OsStr::to_str);
    let words = words.collect::<Option<Vec<_>>>().ok_or(io::ErrorKind::InvalidInput)?;
    if program.extension().is_some_and(|it| it.eq_ignore_ascii_case("cmd") || it.eq_ignore_ascii_case("bat")) {
        return Ok((os::system_root().join(r"System32\cmd.exe"), command_line::for_batch_file(words)?));
    }
    let line = command_line::for_program(words);
    Ok((program, line))
}

/// Sorted, and with one variable for names that differ only in case.
fn environment(command: &Command, marker: Option<&str>) -> io::Result<Vec<u16>> {
    let variables = command.environment().filter(|(name, _)| name != MARKER);
    let variables = variables.chain(marker.map(|marker| (MARKER.into(), marker.into())));
    let sorted: BTreeMap<_, _> = variables.map(|(name, value)| (name.to_ascii_uppercase(), [name, value])).collect();
    let entries = sorted.values().map(|pair| wide(pair.join(OsStr::new("="))));
    Ok(entries.chain([Ok(vec![0, 0])]).collect::<io::Result<Vec<_>>>()?.concat())
}

/// How the C runtime hands on descriptors: their count, a byte of flags for each, and then the handles.
fn descriptor_table(files: &BTreeMap<i32, OwnedHandle>) -> Vec<u8> {
    const OPEN: u8 = 0x01;
    const PIPE: u8 = 0x08;
    const DEVICE: u8 = 0x40;
    let count = files.keys().max().map_or(0, |highest| highest + 1);
    let handles = || (0..count).map(|number| files.get(&number).map(AsRawHandle::as_raw_handle));
    // SAFETY: the handle is open.
    let flags = |handle: RawHandle| match unsafe { GetFileType(handle) } {
        FILE_TYPE_PIPE => OPEN | PIPE,
        FILE_TYPE_CHAR => OPEN | DEVICE,
        _ => OPEN,
    };
    let table = count.to_ne_bytes().into_iter().chain(handles().map(|handle| handle.map_or(0, flags)));
    table.chain(handles().flat_map(|handle| handle.unwrap_or(INVALID_HANDLE_VALUE).addr().to_ne_bytes())).collect()
}
