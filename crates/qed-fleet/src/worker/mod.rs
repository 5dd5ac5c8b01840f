//! An agent's process. It is given hosts to work with, and knows nothing of how one is made.

mod activity;
mod courier;
mod mark;
mod recorder;
mod screen;
mod shift;

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use qed_agent::{CancellationToken, Hook};
use qed_files::os::FileExt;
use qed_files::random_hex;
use qed_link::ScreenEnd;
use qed_runner::Sync;
use qed_secrets::{Secrets, Sources};
use qed_session::Session;
use tokio::sync::mpsc::UnboundedReceiver;

use self::activity::Activities;
use self::courier::Courier;
pub use self::mark::mark;
use self::recorder::Recorder;
use self::screen::Screen;
use self::shift::Shift;
use crate::door::Visitor;
use crate::status::Phase;
use crate::{Agent, Fleet, FleetError, Launch, Result};

/// What makes this program an agent's process.
pub const WORKER_ARGUMENT: &str = "--fleet-agent";
const SCREEN_PATIENCE: Duration = Duration::from_secs(5);

pub struct Worker {
    pub launch: Launch,
    lock: File,
    recorder: Recorder,
    courier: Arc<Courier>,
    visitors: UnboundedReceiver<Visitor>,
    screen: Screen,
    awaits_screen_until: Option<Instant>,
    is_held: bool,
}

impl Worker {
    /// Takes up the post whose lock is this process's standard input. `arguments` are those after [`WORKER_ARGUMENT`].
    pub fn start(mut arguments: impl Iterator<Item = OsString>) -> Result<Self> {
        let (Some(state_dir), Some(Ok(id))) = (arguments.next(), arguments.next().map(OsString::into_string)) else {
            return Err(FleetError::Invalid(format!("{WORKER_ARGUMENT} is for qed's own use")));
        };
        let (state_dir, password) = (Path::new(&state_dir), random_hex::<16>()?);
        // First of all, since the socket is how a process that hangs is found.
        let visitors = crate::post::Post::new(state_dir, &id).open_door(password.clone())?;
        // A child that took it for its input would keep the post manned.
        let lock = qed_exec::take_stdin()?;
        lock.write_all_at(format!("{} {password}\n", std::process::id()).as_bytes(), 0)?;

        let mut agent = Agent::new(Fleet::open(state_dir, None)?, id.clone(), id);
        let (row, launch) = (agent.row()?, agent.launch()?);
        if row.waiting == 0 {
            // The waker may still be writing its message to the disk, and a host made before that would be wasted.
            agent.change(Sync::Later, |_, _| Ok(()))?;
        }
        agent.name = row.name;
        launch.environment.apply_umask();
        let secrets = Secrets::new(Sources { workspace: Some(row.cwd), agent_dir: launch.agent_dir.clone() });
        Ok(Self {
            launch,
            lock,
            courier: Arc::new(Courier::new(agent.clone())),
            recorder: Recorder { agent, activities: Activities::new(secrets, random_hex::<4>()?), run: row.run },
            visitors,
            screen: Screen::default(),
            awaits_screen_until: arguments.next().map(|_| Instant::now() + SCREEN_PATIENCE),
            is_held: false,
        })
    }

    pub fn state_dir(&self) -> &Path {
        &self.recorder.agent.fleet.state_dir
    }

    /// Its directory, and its session's file.
    pub fn place(&self) -> Result<(PathBuf, PathBuf)> {
        self.recorder.agent.row().map(|row| (row.cwd, row.session))
    }

    /// Those that the next host must have.
    pub fn checks(&self) -> Result<Vec<String>> {
        let next = self.recorder.agent.next_letter(0)?.filter(|_| !self.is_held);
        Ok(next.map(|(_, letter)| letter.checks).unwrap_or_default())
    }

    /// Every host must have this, as its last hook.
    pub fn hook(&self) -> Arc<dyn Hook> {
        self.courier.clone()
    }

    /// Brings the journal up to what the session shows, and closes the run that an earlier process left open.
    pub fn recover(&mut self, session: Option<&mut Session>) -> Result<()> {
        let agent = self.recorder.agent.clone();
        let delivered = session.map(|session| mark::delivered(session, &agent.id)).transpose();
        let delivered = delivered.map_err(|error| FleetError::Unavailable(error.to_string()))?.unwrap_or_default();
        while let Some((id, letter)) = agent.next_letter(0)?.filter(|(id, _)| *id <= delivered) {
            self.recorder.prompt(Some(id), &letter.text)?;
        }
        if self.recorder.run.is_some() {
            agent.stop_orphans()?;
        }
        self.recorder.interrupt()
    }

    /// Works with one host, until that has nothing more to do, and then lets it wind up.
    pub async fn serve(&mut self, mut host: ScreenEnd, checks: &[String], quit: &CancellationToken) -> Result<()> {
        let worked = Shift::new(self, &mut host, checks).work(quit).await;
        drop(host.orders);
        while host.updates.recv().await.is_some() {}
        worked
    }

    /// Keeps the messages for a waker who has what it takes.
    pub fn hold(&mut self, reason: &str) -> Result<()> {
        self.is_held = true;
        let lacking = self.launch.environment.lacking();
        let named: Vec<_> = lacking.iter().copied().filter(|name| reason.contains(name)).collect();
        let advice = match if named.is_empty() { lacking } else { named }.join(", ") {
            names if names.is_empty() => "Once that is put right,".to_owned(),
            names => format!("It was made with {names} set, and woken without. Where that is set,"),
        };
        let name = &self.recorder.agent.name;
        let reason = format!("{name} holds its messages: {reason}\n{advice} `qed fleet wait {name}` delivers them");
        self.recorder.needs(Phase::Held, &reason)
    }

    /// Gives up the post, unless more has come.
    pub fn leave(&mut self, ending: Ending, keep: Option<Duration>) -> Result<bool> {
        if ending == Ending::Served && self.has_company() {
            return Ok(false);
        }
        let agent = &self.recorder.agent;
        keep.map_or(Ok(()), |age| agent.prune(age))?;
        agent.change(Sync::Later, |_, row| {
            let leaves = row.waiting == 0 || self.is_held;
            Ok(leaves && self.lock.unlock().map(|()| true)?)
        })
    }

    fn has_company(&self) -> bool {
        self.screen.is_attached() || self.awaits_screen_until.is_some_and(|until| Instant::now() < until)
    }
}

/// How a host's time ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Served,
    /// It could not be made.
    Failed,
}
