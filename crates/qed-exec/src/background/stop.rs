//! Ending a set of processes that may still be growing. `find` tells who is in it now, parents first.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use super::{Entry, Identity};
use crate::system::Signal;
use crate::tree;

/// How long a process has to wind up after TERM, and then to disappear after KILL.
const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
/// Only processes that fork faster than they can be found use these up.
const MAX_ROUNDS: usize = 100;

/// Sends TERM, and KILL to what that does not end. Waits, and tells whether all are gone.
pub(super) fn politely(find: impl Fn() -> Vec<Entry>) -> bool {
    let found = find();
    let mut asked = Vec::new();
    for process in &found {
        // Waiting would be in vain for one that ignores TERM, and a suspended one has to run to hear it.
        let signal = if process.ignores_term { Signal::KILL } else { Signal::TERM };
        if tree::signal(process.identity, signal) && tree::signal(process.identity, Signal::CONT) {
            asked.push(process.identity);
        }
    }
    let stubborn = outlast(asked);
    outlast(at_once(stubborn, &find));
    !found.iter().any(|process| process.identity.is_alive())
}

/// Kills `known` and all that is found, and returns those that the signal reached.
///
/// Everything is frozen before anything dies, so that nothing forks away, or sees a child die and goes on to its next
/// command.
pub(super) fn at_once(known: Vec<Identity>, find: impl Fn() -> Vec<Entry>) -> Vec<Identity> {
    let mut frozen: HashSet<_> = known.into_iter().filter(|&process| tree::signal(process, Signal::STOP)).collect();
    for _ in 0..MAX_ROUNDS {
        let before = frozen.len();
        let found = find().into_iter().map(|entry| entry.identity);
        frozen.extend(found.filter(|&process| tree::signal(process, Signal::STOP)));
        if frozen.len() == before {
            break;
        }
    }
    frozen.into_iter().filter(|&process| tree::signal(process, Signal::KILL)).collect()
}

/// Waits for the processes to die, and returns those that did not in time.
fn outlast(mut processes: Vec<Identity>) -> Vec<Identity> {
    let started = Instant::now();
    loop {
        processes.retain(|process| process.is_alive());
        if processes.is_empty() || started.elapsed() > PATIENCE {
            return processes;
        }
        thread::sleep(started.elapsed().min(LONGEST_PAUSE));
    }
}
