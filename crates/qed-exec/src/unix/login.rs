//! Telling one terminal window from another, by the process that came first on it.

use std::fs;
use std::process::Command;

pub fn leader() -> Option<String> {
    if cfg!(target_os = "linux") {
        // In a container the leader can be outside, with the id 0, which `getsid` in rustix cannot return.
        stat_field(&fs::read("/proc/self/stat").ok()?, 6)
    } else {
        rustix::process::getsid(None).ok().map(|leader| leader.as_raw_nonzero().to_string())
    }
}

/// The terminal and start time of a process, if it lives and has a terminal.
pub fn identity(pid: &str) -> Option<String> {
    if cfg!(target_os = "linux") {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let (terminal, started) = (stat_field(&stat, 7).filter(|device| device != "0")?, stat_field(&stat, 22)?);
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        Some(format!("{terminal} {started} {}", boot.trim()))
    } else {
        let ps =
            Command::new("ps").args(["-o", "tty=", "-o", "lstart=", "-p", pid]).env("LC_ALL", "C").output().ok()?;
        let identity = String::from_utf8_lossy(&ps.stdout).trim().to_owned();
        identity.starts_with(char::is_alphabetic).then_some(identity)
    }
}

/// A field as proc_pid_stat(5) numbers them. The second is a name in brackets, which can hold anything.
fn stat_field(stat: &[u8], number: usize) -> Option<String> {
    let after_name = &stat[memchr::memrchr(b')', stat)? + 1..];
    str::from_utf8(after_name).ok()?.split_whitespace().nth(number - 3).map(str::to_owned)
}
