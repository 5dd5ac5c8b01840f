//! Takes in one event.

use qed_agent::Verdict;
use serde::{Deserialize, Serialize};

use crate::mission::Ruling;
use crate::slices::SLICE;
use crate::{
    Amounts, Class, Closing, Ending, Fence, Hold, Job, Mission, Node, Phase, Plan, Resource, Setback, Signature,
    TaskState, Work,
};

/// A longer silence means that the machine slept or the driver died, and is not charged in full.
const MAX_GAP_MS: u64 = 30_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// Starts the mission from `base`, or lets a held one go on.
    Start {
        base: String,
        caps: Amounts,
    },
    /// Replaces caps in the mission's budget, or in a task's.
    Raise {
        task: Option<String>,
        budget: Amounts,
    },
    /// Gives a failed or cancelled mission, and each failed task, a fresh count of retries.
    Reopen,
    Pause,
    Cancel,
    Sign(Signature),
    /// Voids the signature. The plan must have passed [`Plan::check`].
    Edit(Box<Plan>),
    /// A person's decision on what was staged, or on giving up.
    Close {
        closing: Closing,
    },
    Claim {
        fence: Fence,
        owner: String,
        caps: Amounts,
    },
    /// Comes before the use. Serials rise within a job.
    Reserve {
        fence: Fence,
        serial: u64,
        amounts: Amounts,
    },
    Settle {
        fence: Fence,
        serial: u64,
        used: Amounts,
    },
    Ended {
        fence: Fence,
        ending: Ending,
    },
    /// Reserves a slice of the budget, for a job on another host.
    Borrow {
        fence: Fence,
    },
    /// Ends a job that has borrowed. If it only has `Ended`, it is charged its whole slice.
    Returned {
        fence: Fence,
        used: Amounts,
        ending: Ending,
    },
    /// More tasks for a mission that is running, and has no gate or planner. They must have passed [`check_tasks`](crate::check_tasks).
    Add {
        tasks: Vec<crate::Task>,
    },
    /// Only time has passed. A driver sends one every few seconds while it works.
    Tick,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Run(Job),
    /// Stop the job. If it has an owner, it stays open until it has `Ended`.
    Revoke(Fence),
    /// Point the mission's branch at this commit.
    Publish(String),
}

/// The event has changed nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("the job is no longer this owner's")]
    Stale,
    #[error("{0}")]
    Spent(Hold),
    #[error("what is left of the budget `{0}` is reserved by other tasks")]
    Crowded(Resource),
    #[error("the contract has changed since it was shown")]
    OtherContract,
    #[error("the mission has no `sign` gate")]
    NoGate,
    #[error("there is no task `{0}`")]
    NoTask(String),
    #[error("not while the mission's state is {0}")]
    Phase(Phase),
}

impl Mission {
    /// `at` is when the event happened, in milliseconds.
    pub fn step(&mut self, at: u64, event: Event) -> Result<Vec<Command>, Refusal> {
        self.admit(&event)?;
        let mut commands = Vec::new();
        self.pass_time(at, matches!(event, Event::Ended { ending: Ending::Lost, .. }));
        match event {
            Event::Start { base, caps } => {
                if self.base.is_empty() {
                    (self.base, self.head) = (base.clone(), base);
                }
                commands.push(Command::Publish(self.head.clone()));
                self.start(caps);
            }
            Event::Raise { task: None, budget } => self.plan.budget.replace(&budget),
            Event::Raise { task: Some(id), budget } => {
                self.task_mut(&id).into_iter().for_each(|node| node.task.budget.replace(&budget))
            }
            Event::Reopen => self.reopen(),
            Event::Pause => self.halt(Hold::Paused, &mut commands),
            Event::Cancel => {
                self.revoke(|_| true, &mut commands);
                self.phase = Phase::Cancelled;
            }
            Event::Sign(signature) => (self.signature, self.phase) = (Some(signature), Phase::Ready),
            Event::Edit(plan) => self.edit(*plan),
            Event::Close { closing } => self.close(closing),
            Event::Claim { fence, owner, caps } => {
                self.caps = self.caps.tightened(&caps);
                self.jobs.get_mut(&fence).into_iter().for_each(|job| job.owner = Some(owner.clone()));
            }
            Event::Reserve { fence, serial, amounts } => {
                if let Some(job) = self.jobs.get_mut(&fence) {
                    job.last_serial = serial;
                    job.holds.insert(serial, amounts);
                }
            }
            Event::Settle { fence, serial, used } => {
                if let Some(job) = self.jobs.get_mut(&fence) {
                    job.holds.remove(&serial);
                    let work = job.work.clone();
                    self.charge(work.task(), &used);
                }
                self.uncrowd();
            }
            Event::Ended { fence, ending } => self.end(fence, ending, &mut commands),
            Event::Borrow { fence } => {
                let slice = self.jobs.get(&fence).and_then(|job| self.slice_for(job).ok()).unwrap_or_default();
                if let Some(job) = self.jobs.get_mut(&fence) {
                    job.last_serial = SLICE;
                    job.holds.insert(SLICE, slice);
                }
            }
            Event::Returned { fence, used, ending } => {
                self.take_back(fence, &used, &ending);
                self.uncrowd();
                self.end(fence, ending, &mut commands);
            }
            Event::Add { tasks } => self.tasks.extend(tasks.into_iter().map(|task| Node { task, ..Node::default() })),
            Event::Tick => {}
        }
        if self.phase == Phase::Running {
            self.advance(&mut commands);
        }
        Ok(commands)
    }

    fn admit(&self, event: &Event) -> Result<(), Refusal> {
        let job =
            |fence, fits: &dyn Fn(&Job) -> bool| self.jobs.get(fence).filter(|job| fits(job)).ok_or(Refusal::Stale);
        let in_phase = |fits: bool| if fits { Ok(()) } else { Err(Refusal::Phase(self.phase)) };
        match event {
            Event::Start { .. } if self.awaits_signature() => Err(Refusal::Phase(Phase::Draft)),
            Event::Start { .. } | Event::Cancel => in_phase(!self.phase.has_ended() && self.phase != Phase::Review),
            Event::Sign(_) if !self.plan.has(crate::Gate::Sign) => Err(Refusal::NoGate),
            Event::Sign(signature) if signature.hash != self.contract_hash() => Err(Refusal::OtherContract),
            Event::Sign(_) => in_phase(matches!(self.phase, Phase::Draft | Phase::Ready)),
            Event::Edit(_) => in_phase(self.jobs.is_empty() && !matches!(self.phase, Phase::Review | Phase::Done)),
            Event::Close { closing: Closing::Accepted } => in_phase(self.phase == Phase::Review),
            Event::Close { .. } => in_phase(self.jobs.is_empty() && self.phase != Phase::Done),
            Event::Raise { task: Some(id), .. } if self.task(id).is_none() => Err(Refusal::NoTask(id.clone())),
            Event::Raise { .. } | Event::Reopen => in_phase(self.phase != Phase::Done),
            Event::Pause => in_phase(self.phase == Phase::Running),
            Event::Add { .. } => {
                in_phase(self.phase == Phase::Running && self.contract.is_none() && !self.is_orchestrated)
            }
            Event::Claim { fence, .. } => job(fence, &|job| job.owner.is_none()).map(drop),
            Event::Reserve { fence, serial, amounts } => {
                self.afford(job(fence, &|job| !job.revoked && *serial > job.last_serial)?.work.task(), amounts)
            }
            Event::Settle { fence, serial, .. } => job(fence, &|job| job.holds.contains_key(serial)).map(drop),
            Event::Borrow { fence } => {
                self.slice_for(job(fence, &|job| !job.revoked && job.last_serial == 0)?).map(drop)
            }
            Event::Ended { fence, .. } | Event::Returned { fence, .. } => job(fence, &|_| true).map(drop),
            Event::Tick => Ok(()),
        }
    }

    fn afford(&self, task: Option<&str>, amounts: &Amounts) -> Result<(), Refusal> {
        for (resource, wanted) in amounts.iter() {
            if let Some((owner, ..)) = self.purses(resource, task).find(|(_, cap, spent)| spent + wanted > *cap) {
                return Err(Refusal::Spent(Hold::Budget { resource, task: owner.map(str::to_owned) }));
            }
        }
        let crowded =
            amounts.iter().find(|(resource, wanted)| self.left(*resource, task).is_some_and(|left| *wanted > left));
        crowded.map_or(Ok(()), |(resource, _)| Err(Refusal::Crowded(resource)))
    }

    fn pass_time(&mut self, at: u64, is_free: bool) {
        let gap = at.saturating_sub(self.clock).min(MAX_GAP_MS);
        self.clock = self.clock.max(at);
        let busy: Vec<_> = self.jobs.values().filter(|job| job.owner.is_some()).map(|job| job.work.clone()).collect();
        if is_free || gap == 0 || busy.is_empty() {
            return;
        }
        let time = Amounts::from([(Resource::Minutes, gap as f64 / 60_000.0)]);
        self.spent.add(&time);
        for id in busy.iter().filter_map(Work::task) {
            self.task_mut(id).into_iter().for_each(|node| node.spent.add(&time));
        }
    }

    pub(crate) fn charge(&mut self, task: Option<&str>, used: &Amounts) {
        self.spent.add(used);
        task.and_then(|id| self.task_mut(id)).into_iter().for_each(|node| node.spent.add(used));
    }

    fn start(&mut self, caps: Amounts) {
        // Whoever set the caps of a running mission may still be running it.
        let caps = if self.phase == Phase::Running { self.caps.tightened(&caps) } else { caps };
        (self.phase, self.caps, self.hold, self.verdict) = (Phase::Running, caps, None, None);
        self.tasks.iter_mut().filter(|node| matches!(node.state, TaskState::Held(_))).for_each(Node::requeue);
    }

    fn reopen(&mut self) {
        for node in self.tasks.iter_mut().filter(|node| node.state == TaskState::Failed) {
            (node.state, node.verdict, node.reason) = (TaskState::Waiting, None, None);
            node.retries.clear();
        }
        self.retries.clear();
        self.rulings.clear();
        if self.phase.has_ended() {
            self.phase = if self.awaits_signature() { Phase::Draft } else { Phase::Held };
            (self.hold, self.verdict, self.reason, self.review.closed) = (Some(Hold::Paused), None, None, None);
        }
    }

    pub(crate) fn halt(&mut self, hold: Hold, commands: &mut Vec<Command>) {
        self.hold.get_or_insert(hold);
        self.revoke(|_| true, commands);
    }

    pub(crate) fn revoke(&mut self, is_chosen: impl Fn(&Job) -> bool, commands: &mut Vec<Command>) {
        let mut unowned = Vec::new();
        for job in self.jobs.values_mut().filter(|job| !job.revoked && is_chosen(job)) {
            job.revoked = true;
            commands.push(Command::Revoke(job.fence));
            unowned.extend(job.owner.is_none().then_some(job.fence));
        }
        unowned.into_iter().for_each(|fence| self.end(fence, Ending::Lost, commands));
    }

    fn uncrowd(&mut self) {
        self.tasks.iter_mut().filter(|node| node.state == TaskState::Crowded).for_each(Node::requeue);
    }

    fn end(&mut self, fence: Fence, ending: Ending, commands: &mut Vec<Command>) {
        let Some(Job { work, needs, head, holds, revoked, .. }) = self.jobs.remove(&fence) else { return };
        // Nobody can say how much of it was used.
        holds.values().for_each(|hold| self.charge(work.task(), hold));
        if ending != Ending::Crowded || !holds.is_empty() {
            self.uncrowd();
        }
        match (work, if revoked { Ending::Lost } else { ending }) {
            (Work::Attempt { task } | Work::Merge { task, .. }, ending) => self.end_task(&task, head, ending, commands),
            (Work::Plan { because }, Ending::Planned { tasks }) => self.adopt(tasks, because.is_some()),
            (Work::Verify(group), Ending::Judged { verdict, reason }) if head == self.head => {
                self.rulings.push(Ruling { group, needs, verdict, reason });
            }
            (Work::Grade, Ending::Graded { objection, doubt }) => {
                (self.review.graded, self.review.objection, self.review.doubt) = (Some(head), objection, doubt)
            }
            (Work::Stage, Ending::Staged) => self.phase = Phase::Review,
            (_, Ending::Held { hold }) => drop(self.hold.get_or_insert(hold)),
            (_, Ending::Setback(Setback { class, reason })) => {
                let fault = (!self.take_retry(class)).then_some(Hold::Fault { reason });
                self.hold = self.hold.take().or(fault);
            }
            (_, Ending::Blocked { reason }) => drop(self.hold.get_or_insert(Hold::Person { reason })),
            _ => {}
        }
    }

    fn end_task(&mut self, id: &str, head: String, ending: Ending, commands: &mut Vec<Command>) {
        let Some(at) = self.tasks.iter().position(|node| node.task.id == id) else { return };
        let node = &mut self.tasks[at];
        match (node.state == TaskState::Merging, ending) {
            (false, Ending::Worked { verdict, commit, lines, reason }) if verdict >= Verdict::NeedsReview => {
                node.state = if commit.is_some() { TaskState::Accepted } else { TaskState::Done };
                (node.verdict, node.commit, node.reason, node.setback) = (Some(verdict), commit, reason, None);
                node.lines = lines;
            }
            (false, Ending::Worked { reason, .. }) => {
                self.set_back(at, Setback { class: Class::Checks, reason: reason.unwrap_or_default() });
            }
            (true, Ending::Merged { commit }) if head == self.head => {
                node.state = TaskState::Done;
                self.head.clone_from(&commit);
                self.rulings.clear();
                commands.push(Command::Publish(commit));
            }
            (_, Ending::Setback(setback)) => self.set_back(at, setback),
            (_, Ending::Blocked { reason }) => node.fail(Verdict::Blocked, reason),
            (_, Ending::Held { hold }) => self.hold_task(at, hold),
            (false, Ending::Crowded) => node.state = TaskState::Crowded,
            _ => node.requeue(),
        }
    }

    pub(crate) fn hold_task(&mut self, at: usize, hold: Hold) {
        let node = &mut self.tasks[at];
        match &hold {
            Hold::Budget { task: Some(_), .. } if node.task.optional => node.fail(Verdict::Failed, hold.to_string()),
            Hold::Budget { task: None, .. } => {
                node.requeue();
                self.hold.get_or_insert(hold);
            }
            _ => node.state = TaskState::Held(hold),
        }
    }

    fn set_back(&mut self, at: usize, setback: Setback) {
        let (id, class) = (self.tasks[at].task.id.clone(), setback.class);
        let one = Amounts::from([(Resource::Retries, 1.0)]);
        let (affordable, allowed) = (self.afford(Some(&id), &one), self.plan.retries(class));
        let node = &mut self.tasks[at];
        (node.setback, node.commit, node.verdict, node.reason) = (Some(setback.clone()), None, None, None);
        let made = node.retries.entry(class).or_default();
        if *made >= allowed {
            // An outage says nothing of the work, so the task can go on once it is over.
            return match class {
                Class::Provider | Class::Crash => node.state = TaskState::Held(Hold::Fault { reason: setback.reason }),
                _ => node.fail(Verdict::Failed, setback.reason),
            };
        }
        *made += 1;
        node.is_escalated |= matches!(class, Class::Stall | Class::Checks);
        node.state = TaskState::Waiting;
        match affordable {
            Ok(()) => self.charge(Some(&id), &one),
            Err(_) => self.hold_task(at, self.spent_retries(Some(&id))),
        }
    }

    fn spent_retries(&self, task: Option<&str>) -> Hold {
        let tightest = self.purses(Resource::Retries, task).min_by(|a, b| (a.1 - a.2).total_cmp(&(b.1 - b.2)));
        Hold::Budget { resource: Resource::Retries, task: tightest.and_then(|(owner, ..)| owner.map(str::to_owned)) }
    }

    /// Whether the mission as a whole may try again. If only its budget forbids that, it is held.
    pub(crate) fn take_retry(&mut self, class: Class) -> bool {
        let one = Amounts::from([(Resource::Retries, 1.0)]);
        if !self.has_retry(class) {
            return false;
        }
        if self.afford(None, &one).is_err() {
            self.hold.get_or_insert(Hold::Budget { resource: Resource::Retries, task: None });
            return false;
        }
        *self.retries.entry(class).or_default() += 1;
        self.charge(None, &one);
        true
    }

    pub(crate) fn has_retry(&self, class: Class) -> bool {
        self.retries.get(&class).copied().unwrap_or_default() < self.plan.retries(class)
    }

    fn adopt(&mut self, tasks: Vec<crate::Task>, is_replan: bool) {
        let earlier: Vec<_> = self.tasks.iter().map(|node| node.task.id.as_str()).collect();
        let checked =
            if tasks.is_empty() { Err("the plan has no tasks".into()) } else { crate::check_tasks(&tasks, &earlier) };
        if let Err(reason) = checked {
            self.hold.get_or_insert(Hold::Fault { reason });
        } else if !is_replan || self.take_retry(Class::Replan) {
            self.tasks.iter_mut().filter(|node| !node.is_settled()).for_each(|node| node.state = TaskState::Dropped);
            self.tasks.extend(tasks.into_iter().map(|task| Node { task, is_proposed: true, ..Node::default() }));
        }
    }
}

impl Node {
    fn requeue(&mut self) {
        self.state = if self.commit.is_some() { TaskState::Accepted } else { TaskState::Waiting };
    }

    fn fail(&mut self, verdict: Verdict, reason: String) {
        (self.state, self.verdict, self.reason, self.commit) = (TaskState::Failed, Some(verdict), Some(reason), None);
    }
}
