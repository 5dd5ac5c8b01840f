//! Telling one console from another, by the process that came first on it.

use windows_sys::Win32::System::Console::GetConsoleProcessList;

use super::Pid;
use crate::tree;

pub fn leader() -> Option<String> {
    let mut attached = [0; 256];
    // SAFETY: the count is that of the array. With more processes than that, nothing is written.
    let count = unsafe { GetConsoleProcessList(attached.as_mut_ptr(), attached.len() as u32) };
    // The newest come first.
    attached.get(..count as usize)?.last().map(u32::to_string)
}

/// The start time of a process, if it lives.
pub fn identity(pid: &str) -> Option<String> {
    Some(tree::entry(Pid(pid.parse().ok()?))?.identity.started.to_string())
}
