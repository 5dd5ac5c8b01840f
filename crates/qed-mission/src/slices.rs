//! A job on another host cannot ask before each request, so it borrows a slice of the budget and meters itself.

use crate::{Amounts, Ending, Fence, Hold, Job, Mission, Refusal, Resource, Work};

/// What an agent spends. Time is kept by the driver.
pub const METERED: [Resource; 5] =
    [Resource::Turns, Resource::Tokens, Resource::ToolCalls, Resource::Retries, Resource::Usd];
/// A slice is the job's only hold.
pub(crate) const SLICE: u64 = 1;

impl Job {
    /// What it has borrowed. A resource that is left out has no cap.
    pub fn slice(&self) -> Amounts {
        self.holds.get(&SLICE).cloned().unwrap_or_default()
    }

    fn borrower(&self) -> String {
        self.work.task().unwrap_or_default().to_owned()
    }
}

impl Mission {
    /// Half of a fair share, so that a job that is lost does not take it all, or more once that has been too little.
    pub(crate) fn slice_for(&self, job: &Job) -> Result<Amounts, Refusal> {
        let (task, shortfall) = (job.work.task(), self.shortfalls.get(&job.borrower()));
        let unsettled = self.tasks.iter().filter(|node| !node.is_settled()).count();
        let sharers = if task.is_some() { unsettled.min(self.fan_out()).max(1) as f64 } else { 1.0 };
        let lend = |resource| {
            let left = self.left(resource, task)?;
            let is_needed = matches!(resource, Resource::Turns | Resource::Tokens);
            let too_little = shortfall.and_then(|it| it.cap(resource));
            let shares = self.purses(resource, task).map(|(owner, cap, spent)| match owner {
                Some(_) => cap - spent,
                None => (cap - spent) / sharers,
            });
            let share = shares.reduce(f64::min)?;
            let wanted = match (resource, too_little) {
                _ if matches!(job.work, Work::Verify(_)) => return Some(Ok((resource, 0.0))),
                // Few jobs need one, and the others' setbacks are paid for with them.
                (Resource::Retries, too_little) => too_little.map_or(0.0, |_| 1.0),
                (_, None) => share / 2.0,
                (_, Some(too_little)) => share.max(4.0 * too_little),
            };
            let slice = if resource == Resource::Usd { wanted.min(left) } else { wanted.ceil().min(left.floor()) };
            Some(match too_little.or(is_needed.then_some(0.0)) {
                Some(too_little) if slice <= too_little => Err(self.shortage(resource, task, too_little)),
                _ => Ok((resource, slice.max(0.0))),
            })
        };
        METERED.into_iter().filter_map(lend).collect()
    }

    fn shortage(&self, resource: Resource, task: Option<&str>, too_little: f64) -> Refusal {
        let whole = |amount: f64| if resource == Resource::Usd { amount } else { amount.floor() };
        match self.purses(resource, task).find(|(_, cap, spent)| whole(cap - spent) <= too_little) {
            Some((owner, ..)) => Refusal::Spent(Hold::Budget { resource, task: owner.map(str::to_owned) }),
            None => Refusal::Crowded(resource),
        }
    }

    /// Frees what was not used, and remembers what was too little.
    pub(crate) fn take_back(&mut self, fence: Fence, used: &Amounts, ending: &Ending) {
        let Some(job) = self.jobs.get_mut(&fence) else { return };
        let (slice, borrower, work) = (job.slice(), job.borrower(), job.work.clone());
        job.holds.clear();
        self.charge(work.task(), &METERED.map(|resource| (resource, used.of(resource).max(0.0))).into());
        match ending {
            Ending::Outgrown { resource } => {
                let rest = (slice.of(*resource) - used.of(*resource)).max(0.0);
                self.shortfalls.entry(borrower).or_default().replace(&[(*resource, rest)].into());
            }
            _ => drop(self.shortfalls.remove(&borrower)),
        }
    }

    /// The mission as the host of one job needs it: with that job alone, and its slice for a budget.
    pub fn excerpt(&self, fence: Fence) -> Option<Self> {
        let job = self.jobs.get(&fence)?;
        let own = job.work.task().and_then(|id| self.task(id)).map(|node| &node.task);
        let shape = self.budget().tightened(&own.map(|task| task.budget.clone()).unwrap_or_default());
        let mut plan = self.plan.clone();
        plan.budget = job.slice();
        plan.budget.replace(&shape.iter().filter(|(resource, _)| *resource == Resource::Depth).collect());
        plan.budget.replace(&[(Resource::FanOut, self.fan_out() as f64)].into());
        // Whether to try again is decided at home.
        plan.retries = crate::Class::ALL.map(|class| (class, 0)).into();

        let concerns =
            |id: &String| own.is_none_or(|own| plan.mode.is_some() || own.id == *id || own.after.contains(id));
        let mut tasks: Vec<_> = self.tasks.iter().filter(|node| concerns(&node.task.id)).cloned().collect();
        for node in &mut tasks {
            (node.task.budget, node.spent) = Default::default();
        }
        let job = Job { holds: Default::default(), last_serial: 0, ..job.clone() };
        let (base, head) = (self.base.clone(), self.head.clone());
        Some(Self {
            plan,
            base,
            head,
            tasks,
            jobs: [(fence, job)].into(),
            phase: crate::Phase::Held,
            ..Self::default()
        })
    }
}

impl From<Refusal> for Ending {
    /// How a job ends that is refused what it asks for.
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Spent(hold) => Self::Held { hold },
            Refusal::Crowded(_) => Self::Crowded,
            _ => Self::Lost,
        }
    }
}
