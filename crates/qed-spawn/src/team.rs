//! One conversation's children, and what they have in common.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use qed_agent::{CancellationToken, Hook, Offer, Stop, Tool, ToolSource, Toolbox};
use qed_config::Config;
use qed_llm::{Llm, Thinking, Usage};
use qed_roles::{Role, Roles};
use qed_session::{Session, Store};
use tokio::sync::{RwLock, Semaphore, watch};
use tokio_util::task::TaskTracker;

use crate::control::Control;
use crate::hooks::{Keeper, Waker};
use crate::member::Member;
use crate::roster::Roster;
use crate::schedule::Schedule;
use crate::spawn::Spawn;
use crate::{Allowance, Nursery};

/// Each is a checkout, and soon a build.
const MAX_WORKTREES: usize = 8;

/// What a conversation can give its children.
pub struct Terms<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
    /// Whether it has any way to change a file.
    pub can_write: bool,
    pub allowance: &'a Arc<Allowance>,
    /// It is nobody's child.
    pub is_root: bool,
}

/// The tools and hooks of one conversation. They come first, since the nursery is made from the finished list of tools.
#[derive(Clone, Default)]
pub struct Subagents(pub(crate) Arc<Team>);

#[derive(Default)]
pub(crate) struct Team {
    nursery: OnceLock<Arc<dyn Nursery>>,
    roles: OnceLock<Roles>,
    pub roster: Mutex<Roster>,
    pub schedule: Mutex<Schedule>,
    /// As of its latest call for children.
    pub parent: Mutex<Option<Parent>>,
    pub debts: Mutex<Debts>,
    /// Shared by the parent's own calls. A child has it alone while its changes go into the parent's files.
    pub checkout: Arc<RwLock<()>>,
    pub worktrees: Worktrees,
    /// Rings when any member changes.
    pub bell: watch::Sender<()>,
    pub tasks: TaskTracker,
}

pub(crate) struct Worktrees(pub Semaphore);

#[derive(Clone)]
pub(crate) struct Parent {
    pub model: (Llm, Thinking),
    pub cancel: CancellationToken,
}

/// What children have left for the parent's run to take on.
#[derive(Default)]
pub(crate) struct Debts {
    pub usage: Usage,
    pub stop: Option<Stop>,
    /// Those passed on already, since children tend to have the same ones.
    pub warnings: Vec<String>,
}

impl Default for Worktrees {
    fn default() -> Self {
        Self(Semaphore::new(MAX_WORKTREES))
    }
}

impl Subagents {
    pub fn spawn_tool(&self) -> Arc<dyn Tool> {
        Arc::new(Spawn(self.0.clone()))
    }

    pub fn control_tool(&self) -> Arc<dyn Tool> {
        Arc::new(Control(self.0.clone()))
    }

    /// Puts its hooks first and last. The nursery must not hold the tools above, which hold it.
    pub fn install(&self, nursery: Arc<dyn Nursery>, hooks: &mut Vec<Arc<dyn Hook>>) {
        self.0.nursery.get_or_init(|| nursery);
        hooks.insert(0, Arc::new(Waker(self.0.clone())));
        hooks.push(Arc::new(Keeper::new(self.0.clone())));
    }

    /// Before each prompt, since the conversation may have moved to another session.
    pub fn attend(&self, session: &Session) {
        let mut roster = self.0.roster.lock();
        if roster.session_id != session.id() {
            *roster = Roster::load(&self.0.terms().config.dirs.state, session);
        }
    }
}

/// Has the control tool once there are children.
impl ToolSource for Subagents {
    fn stock(&self, toolbox: &mut Toolbox) {
        toolbox.offers.extend((!self.is_idle()).then(|| Offer::direct(self.control_tool())));
    }

    fn is_idle(&self) -> bool {
        self.0.is_empty()
    }
}

impl Team {
    pub fn nursery(&self) -> &dyn Nursery {
        &**self.nursery.get().expect("the tools are offered only once they are installed")
    }

    pub fn terms(&self) -> Terms<'_> {
        self.nursery().terms()
    }

    pub fn role(&self, name: Option<&str>) -> Result<Option<Role>, String> {
        name.map(|name| self.roles.get_or_init(|| Roles::load(self.terms().config)).get(name)).transpose()
    }

    pub fn writes(&self, role: Option<&Role>) -> bool {
        self.terms().can_write && role.is_none_or(|role| !role.read_only)
    }

    pub fn is_empty(&self) -> bool {
        self.roster.lock().members.is_empty()
    }

    pub fn members(&self) -> Vec<Arc<Member>> {
        self.roster.lock().members.clone()
    }

    pub fn interrupt_all(&self) {
        self.members().iter().for_each(|member| member.live.lock().cancel.cancel());
    }

    pub fn ring(&self) {
        self.bell.send_replace(());
    }

    pub async fn until(&self, is_so: impl Fn() -> bool) {
        // The channel cannot close while `self` holds its sender.
        let _ = self.bell.subscribe().wait_for(|()| is_so()).await;
    }

    /// Tells of each member in `room` bytes between them, and notes that the parent knows.
    pub fn tell(members: &[Arc<Member>], room: usize) -> String {
        let tell = |member: &Arc<Member>| {
            let mut record = member.record.lock();
            record.is_told |= record.ending.is_some();
            drop(record);
            member.account(room / members.len())
        };
        members.iter().map(tell).collect::<Vec<_>>().join("\n\n")
    }
}
