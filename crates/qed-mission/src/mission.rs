//! How a mission stands.

use std::collections::BTreeMap;
use std::fmt;

use qed_agent::{Status, Verdict};
use serde::{Deserialize, Serialize};

use crate::plan::is_default;
use crate::{Amounts, Class, Closing, Fence, Group, Hold, Job, Plan, Resource, Review, Setback, Signature, Task};

const FAN_OUT: f64 = 8.0;

/// Only [`Mission::step`] changes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mission {
    /// Its tasks have moved to `tasks`.
    pub plan: Plan,
    /// The plan as it was written, if it has a gate.
    pub contract: Option<Box<Plan>>,
    pub signature: Option<Signature>,
    pub review: Review,
    pub phase: Phase,
    pub verdict: Option<Verdict>,
    /// Why the verdict is no better.
    pub reason: Option<String>,
    /// A planner may replace the tasks that fail.
    pub is_orchestrated: bool,
    /// The operator's.
    pub caps: Amounts,
    pub spent: Amounts,
    pub base: String,
    pub head: String,
    pub tasks: Vec<Node>,
    pub jobs: BTreeMap<Fence, Job>,
    /// Nothing new starts while it is set.
    pub hold: Option<Hold>,
    pub retries: BTreeMap<Class, u32>,
    /// Of the checks on `head`.
    pub(crate) rulings: Vec<Ruling>,
    /// What was left of a slice when it was too little, by task. The mission's own jobs have the empty name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) shortfalls: BTreeMap<String, Amounts>,
    pub(crate) last_fence: Fence,
    pub(crate) clock: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ruling {
    pub group: Group,
    pub needs: Vec<String>,
    pub verdict: Verdict,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Draft,
    #[default]
    Ready,
    Running,
    Held,
    Review,
    Done,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub task: Task,
    pub state: TaskState,
    /// A model chose its checks.
    #[serde(skip_serializing_if = "is_default")]
    pub is_proposed: bool,
    /// It is held to the hidden checks too.
    #[serde(skip_serializing_if = "is_default")]
    pub is_main: bool,
    /// One of several tries, of which none has been chosen yet.
    #[serde(skip_serializing_if = "is_default")]
    pub is_rival: bool,
    /// A stronger model is called for.
    #[serde(skip_serializing_if = "is_default")]
    pub is_escalated: bool,
    #[serde(skip_serializing_if = "Amounts::is_empty")]
    pub spent: Amounts,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub retries: BTreeMap<Class, u32>,
    /// What the next attempt has to put right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setback: Option<Setback>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The work that the gate let through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The size of a try's diff.
    #[serde(skip_serializing_if = "is_default")]
    pub lines: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    #[default]
    Waiting,
    /// Until another job settles or ends.
    Crowded,
    Working,
    Accepted,
    Merging,
    Held(Hold),
    Done,
    Failed,
    /// A new plan, or a better try, took its place.
    Dropped,
}

impl Mission {
    pub fn task(&self, id: &str) -> Option<&Node> {
        self.tasks.iter().find(|node| node.task.id == id)
    }

    pub(crate) fn task_mut(&mut self, id: &str) -> Option<&mut Node> {
        self.tasks.iter_mut().find(|node| node.task.id == id)
    }

    /// The plan's, within the operator's caps.
    pub fn budget(&self) -> Amounts {
        self.plan.budget.tightened(&self.caps)
    }

    pub fn fan_out(&self) -> usize {
        let wanted = self.plan.budget.cap(Resource::FanOut).unwrap_or(FAN_OUT);
        self.caps.cap(Resource::FanOut).map_or(wanted, |cap| cap.min(wanted)) as usize
    }

    /// What `task`'s jobs have reserved, or with `None` all jobs.
    pub fn held(&self, resource: Resource, task: Option<&str>) -> f64 {
        let jobs = self.jobs.values().filter(|job| task.is_none() || job.work.task() == task);
        jobs.flat_map(|job| job.holds.values()).fold(0.0, |sum, hold| sum + hold.of(resource))
    }

    /// The most that a job for `task` can still reserve, if there is a cap.
    pub fn left(&self, resource: Resource, task: Option<&str>) -> Option<f64> {
        let left = |(owner, cap, spent)| cap - spent - self.held(resource, owner);
        self.purses(resource, task).map(left).reduce(f64::min)
    }

    /// Each cap on a job for `task`: whose it is, how high, and how much of it is spent.
    pub(crate) fn purses<'a>(
        &'a self,
        resource: Resource,
        task: Option<&'a str>,
    ) -> impl Iterator<Item = (Option<&'a str>, f64, f64)> {
        let own = task
            .and_then(|id| self.task(id))
            .and_then(|it| Some((task, it.task.budget.cap(resource)?, it.spent.of(resource))));
        self.budget().cap(resource).map(|cap| (None, cap, self.spent.of(resource))).into_iter().chain(own)
    }

    /// What keeps the mission, or else one of its tasks, from going on.
    pub fn obstacle(&self) -> Option<&Hold> {
        let of_task = self.tasks.iter().find_map(|node| match &node.state {
            TaskState::Held(hold) => Some(hold),
            _ => None,
        });
        self.hold.as_ref().or(of_task)
    }

    /// What a run that ends here exits with.
    pub fn status(&self) -> Status {
        match (self.phase, self.obstacle()) {
            (Phase::Draft | Phase::Review, _) => Status::InputRequired,
            (Phase::Done, _) if self.review.closed == Some(Closing::Accepted) => Status::Success,
            (Phase::Done, _) if self.verdict.is_some_and(Verdict::is_acceptable) => Status::Success,
            (Phase::Done | Phase::Failed, _) => Status::Unverified,
            (Phase::Cancelled, _) | (_, Some(Hold::Paused)) => Status::Cancelled,
            (_, Some(Hold::Budget { .. })) => Status::Limit,
            (_, Some(Hold::Person { .. })) => Status::InputRequired,
            (_, Some(Hold::Fault { .. }) | None) => Status::Error,
        }
    }
}

impl Phase {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Node {
    /// Whether the tasks that come after it may start.
    pub fn is_settled(&self) -> bool {
        matches!(self.state, TaskState::Done | TaskState::Dropped)
            || (self.state == TaskState::Failed && self.task.optional)
    }
}
