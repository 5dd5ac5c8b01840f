//! Peak memory of a tree of processes, from Linux's `/proc`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, process, thread};

const INTERVAL: Duration = Duration::from_millis(10);

/// Does `work`, and returns the most megabytes that the descendants of `root` held meanwhile, this process aside.
///
/// It sums proportional set sizes, which count a page that several processes share only once.
pub fn peak_during<T>(root: u32, work: impl FnOnce() -> T) -> (T, f64) {
    let (working, done) = mpsc::channel::<()>();
    let sampler = thread::spawn(move || {
        let mut peak = 0;
        while done.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            peak = peak.max(of_agent(root).filter_map(own_memory).sum());
        }
        peak
    });
    let outcome = work();
    drop(working);
    let kilobytes: u32 = sampler.join().expect("the sampler does not panic");
    (outcome, f64::from(kilobytes) / 1024.0)
}

pub fn of_agent(root: u32) -> impl Iterator<Item = u32> {
    descendants(root).into_iter().filter(|&id| id != process::id())
}

/// Between `vfork` and `exec` a child shows its parent's memory as its own.
fn own_memory(id: u32) -> Option<u32> {
    let sizes = |id| ["VmSize:", "VmRSS:"].map(|label| field(id, "status", label));
    let parent = field(id, "status", "PPid:")?;
    let is_borrowed = sizes(id) == sizes(parent);
    field(id, "smaps_rollup", "Pss:").filter(|_| !is_borrowed)
}

fn descendants(root: u32) -> Vec<u32> {
    let ids =
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|e| e.file_name().to_str()?.parse().ok());
    let parents: Vec<(u32, u32)> = ids.filter_map(|id| Some((id, field(id, "status", "PPid:")?))).collect();
    let mut found = Vec::new();
    let mut unvisited = vec![root];
    while let Some(next) = unvisited.pop() {
        let children = parents.iter().filter(|(_, parent)| *parent == next).map(|(id, _)| *id);
        found.extend(children.clone());
        unvisited.extend(children);
    }
    found
}

/// `None` once the process has gone.
fn field(id: u32, file: &str, label: &str) -> Option<u32> {
    let text = fs::read_to_string(format!("/proc/{id}/{file}")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
