//! The slots of one server and the queue for them, as files that count only while a process has them locked.
//!
//! A slot is a file that names its holder. A place in the queue is an empty file whose name sorts by when it is due.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::process;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use qed_files::os::Advisory;
use qed_files::os::FileExt;
use qed_llm::relay::Load;

/// Interactive work goes before background work that has not waited this much longer.
const HEAD_START: Duration = Duration::from_secs(120);
/// A process that has not looked for its turn for this long is suspended, and is passed over until it looks again.
const ABSENCE: Duration = Duration::from_secs(2);
const QUEUE: &str = "queue";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Priority {
    #[default]
    Interactive,
    Background,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    pub pid: u32,
    pub priority: Priority,
    /// When it got its slot, or began to wait.
    pub since: SystemTime,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    server: String,
    directory: PathBuf,
}

/// Free again when dropped.
#[derive(Debug)]
pub(crate) struct Slot(File);

/// Given up when dropped.
#[derive(Debug)]
pub(crate) struct Place {
    path: PathBuf,
    file: File,
}

impl Priority {
    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Interactive, Self::Background].into_iter().find(|priority| priority.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Interactive => "interactive",
            Self::Background => "background",
        }
    }
}

impl Request {
    pub(crate) fn now(priority: Priority) -> Self {
        Self { pid: process::id(), priority, since: SystemTime::now() }
    }

    fn encode(&self) -> String {
        format!("{}-{}-{}", self.pid, self.priority.name(), micros(self.since))
    }

    fn decode(text: &str) -> Option<Self> {
        let mut fields = text.split('-');
        let (pid, priority) = (fields.next()?.parse().ok()?, Priority::named(fields.next()?)?);
        Some(Self { pid, priority, since: UNIX_EPOCH + Duration::from_micros(fields.next()?.parse().ok()?) })
    }
}

impl Line {
    /// `server` is a host and a port.
    pub fn new(state_dir: &Path, server: &str) -> Self {
        Self { server: server.to_owned(), directory: state_dir.join("slots").join(server) }
    }

    /// Those that were ever used.
    pub fn all(state_dir: &Path) -> io::Result<Vec<Self>> {
        let servers = entries(&state_dir.join("slots"))?.into_iter().filter(|path| path.is_dir());
        Ok(servers.filter_map(|path| Some(Self::new(state_dir, path.file_name()?.to_str()?))).collect())
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// The requests that have a slot, oldest first.
    pub fn running(&self) -> io::Result<Vec<Request>> {
        let held = entries(&self.directory)?.into_iter().filter(|path| is_locked(path));
        let mut running: Vec<_> = held.filter_map(|path| Request::decode(&fs::read_to_string(path).ok()?)).collect();
        running.sort_by_key(|request| request.since);
        Ok(running)
    }

    /// The requests that wait, in the order in which they will be served.
    pub fn waiting(&self) -> io::Result<Vec<Request>> {
        let places = entries(&self.directory.join(QUEUE))?.into_iter().filter(|path| is_locked(path));
        Ok(places.filter_map(|path| Request::decode(path.file_name()?.to_str()?.split_once('-')?.1)).collect())
    }

    pub fn load(&self) -> io::Result<Load> {
        Ok(Load { running: self.running()?.len(), waiting: self.waiting()?.len() })
    }

    /// One of the first `slots`, if nobody waits.
    pub(crate) fn walk_in(&self, request: Request, slots: u32) -> io::Result<Option<Slot>> {
        match entries(&self.directory.join(QUEUE))?.is_empty() {
            true => self.free_slot(0, request.priority, slots),
            false => Ok(None),
        }
    }

    pub(crate) fn join(&self, request: Request) -> io::Result<Place> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let delay = if request.priority == Priority::Background { HEAD_START } else { Duration::ZERO };
        let (due, serial) = (micros(request.since + delay), SERIAL.fetch_add(1, Ordering::Relaxed));
        let path = self.directory.join(QUEUE).join(format!("{due:020}-{}-{serial}", request.encode()));
        let file = open(&path)?;
        file.hold()?;
        Ok(Place { path, file })
    }

    /// A slot, if one is left over by those ahead of `place`. Otherwise, about how many those are.
    pub(crate) fn look(&self, place: &Place, priority: Priority, slots: u32) -> io::Result<Result<Slot, usize>> {
        place.file.set_modified(SystemTime::now())?;
        let mut ahead = entries(&self.directory.join(QUEUE))?;
        ahead.retain(|path| *path < place.path);
        let present = ahead.iter().filter(|path| is_present(path)).take(slots as usize).count();
        Ok(self.free_slot(present, priority, slots)?.ok_or(ahead.len()))
    }

    /// Leaves `spared` free slots to others, and takes the next.
    fn free_slot(&self, mut spared: usize, priority: Priority, slots: u32) -> io::Result<Option<Slot>> {
        if spared >= slots as usize {
            return Ok(None);
        }
        for number in 0..slots {
            let file = open(&self.directory.join(number.to_string()))?;
            let slot = match file.try_hold() {
                Ok(()) => Slot(file),
                Err(TryLockError::WouldBlock) => continue,
                Err(TryLockError::Error(error)) => return Err(error),
            };
            if spared == 0 {
                // Only for show, so a full disk does not matter. The dash ends it before what an earlier holder wrote.
                let _ = slot.0.write_all_at(format!("{}-", Request::now(priority).encode()).as_bytes(), 0);
                return Ok(Some(slot));
            }
            spared -= 1;
        }
        Ok(None)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // A child that is just being started shares the lock, and would keep it past the closing.
        let _ = self.0.unlock();
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn micros(time: SystemTime) -> u128 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros()
}

fn open(path: &Path) -> io::Result<File> {
    let open = || File::options().write(true).create(true).truncate(false).open(path);
    open().or_else(|_| qed_files::create_private_dir(path.parent().unwrap_or(path)).and_then(|()| open()))
}

fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = match fs::read_dir(directory) {
        Err(error) if qed_files::is_absent(&error) => Vec::new(),
        listed => listed?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    paths.sort();
    Ok(paths)
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Whether a place's owner lives and is looking. That of one who died is removed, once it is too old to be a new one
/// that is about to be locked.
fn is_present(place: &Path) -> bool {
    let unseen = place.metadata().and_then(|found| found.modified()).ok().and_then(|seen| seen.elapsed().ok());
    let (is_alive, is_absent) = (is_locked(place), unseen.is_some_and(|unseen| unseen > ABSENCE));
    if is_absent && !is_alive {
        let _ = fs::remove_file(place);
    }
    is_alive && !is_absent
}

#[cfg(test)]
mod tests {
    use super::Priority::{Background, Interactive};
    use super::*;

    fn since(priority: Priority, seconds_ago: u64) -> Request {
        Request { since: SystemTime::now() - Duration::from_secs(seconds_ago), ..Request::now(priority) }
    }

    /// However slow the test is, nobody counts as suspended.
    fn attend(place: &Place) {
        place.file.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
    }

    #[test]
    fn interactive_work_goes_first_then_the_oldest_and_nothing_starves() {
        let state = tempfile::tempdir().unwrap();
        let line = Line::new(state.path(), "localhost:1");
        let order = [(Background, 500), (Interactive, 20), (Interactive, 0), (Background, 60), (Background, 30)];
        let mut places: Vec<_> =
            order.iter().rev().map(|&(it, age)| (line.join(since(it, age)).unwrap(), it)).collect();
        let listed: Vec<_> = line.waiting().unwrap().iter().map(|request| request.priority).collect();
        assert_eq!(listed, order.map(|(priority, _)| priority));
        assert!(line.walk_in(Request::now(Interactive), 1).unwrap().is_none());
        while let Some((first, priority)) = places.pop() {
            attend(&first);
            assert!(places.iter().all(|(place, it)| line.look(place, *it, 1).unwrap().is_err()));
            let _slot = line.look(&first, priority, 1).unwrap().unwrap();
            assert_eq!(line.running().unwrap()[0].priority, priority);
        }
    }

    #[test]
    fn the_dead_and_the_suspended_hold_nobody_up() {
        let state = tempfile::tempdir().unwrap();
        let line = Line::new(state.path(), "localhost:1");
        let dead = line.join(since(Interactive, 30)).unwrap().path.clone();
        let suspended = line.join(since(Interactive, 20)).unwrap();
        for file in [&File::create(&dead).unwrap(), &suspended.file] {
            file.set_modified(SystemTime::now() - 2 * ABSENCE).unwrap();
        }
        let last = line.join(Request::now(Background)).unwrap();
        assert!(line.look(&last, Background, 1).unwrap().is_ok());
        assert!(!dead.exists() && suspended.path.exists());
    }

    #[test]
    fn no_schedule_overfills_a_server_or_leaves_it_idle() {
        let (state, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
        for slots in 1..=4 {
            let line = Line::new(state.path(), &format!("localhost:{slots}"));
            let (mut held, mut places) = (Vec::new(), Vec::new());
            for _ in 0..150 {
                let request = Request::now(if random.bool() { Interactive } else { Background });
                match random.u8(..5) {
                    0 | 1 if !held.is_empty() => drop(held.swap_remove(random.usize(..held.len()))),
                    2 if !places.is_empty() => drop(places.swap_remove(random.usize(..places.len()))),
                    _ => match line.walk_in(request, slots).unwrap() {
                        Some(slot) => held.push(slot),
                        None => places.push(line.join(request).unwrap()),
                    },
                }
                random.shuffle(&mut places);
                places.retain(|place| line.look(place, Interactive, slots).unwrap().map(|it| held.push(it)).is_err());
                assert!(held.len() == slots as usize || held.len() < slots as usize && places.is_empty());
                assert_eq!((line.running().unwrap().len(), line.waiting().unwrap().len()), (held.len(), places.len()));
            }
        }
    }
}
