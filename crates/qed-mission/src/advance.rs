//! Starts whatever can start, and ends the mission when nothing can.

use std::collections::{BTreeMap, BTreeSet};

use qed_agent::Verdict;

use crate::mission::Ruling;
use crate::{Class, Command, Group, Hold, Job, Mission, Node, Phase, Resource, Task, TaskState, Work};

impl Mission {
    pub(crate) fn advance(&mut self, commands: &mut Vec<Command>) {
        self.keep_time(commands);
        self.choose_among_rivals();
        // Work that is accepted costs nothing more to merge, so a spent budget does not keep it off the branch.
        if !matches!(self.hold, Some(Hold::Paused | Hold::Budget { resource: Resource::Minutes, .. })) {
            self.offer_merge(commands);
        }
        if self.hold.is_none() && !self.is_between_phases() {
            self.offer_attempts(commands);
        }
        if self.jobs.is_empty() && self.obstacle().is_none() {
            self.conclude(commands);
        }
        if self.jobs.is_empty() && self.phase == Phase::Running {
            self.phase = Phase::Held;
        }
    }

    fn keep_time(&mut self, commands: &mut Vec<Command>) {
        let resource = Resource::Minutes;
        if self.left(resource, None).is_some_and(|left| left <= 0.0) {
            return self.halt(Hold::Budget { resource, task: None }, commands);
        }
        for at in 0..self.tasks.len() {
            let Node { task, spent, .. } = &self.tasks[at];
            if task.budget.cap(resource).is_some_and(|cap| spent.of(resource) >= cap) {
                let work = Work::Attempt { task: task.id.clone() };
                self.revoke(|job| job.work == work, commands);
                if matches!(self.tasks[at].state, TaskState::Waiting | TaskState::Crowded) {
                    self.hold_task(at, Hold::Budget { resource, task: work.task().map(str::to_owned) });
                }
            }
        }
    }

    pub(crate) fn offer(&mut self, work: Work, needs: Vec<String>, commands: &mut Vec<Command>) {
        self.last_fence += 1;
        let job = Job {
            fence: self.last_fence,
            work,
            needs,
            head: self.head.clone(),
            offered_at: self.clock,
            owner: None,
            revoked: false,
            holds: BTreeMap::new(),
            last_serial: 0,
        };
        commands.push(Command::Run(job.clone()));
        self.jobs.insert(job.fence, job);
    }

    fn offer_merge(&mut self, commands: &mut Vec<Command>) {
        if self.tasks.iter().all(|node| node.state != TaskState::Merging)
            && let Some(node) = self.tasks.iter_mut().find(|node| node.state == TaskState::Accepted && !node.is_rival)
        {
            node.state = TaskState::Merging;
            let work = Work::Merge { task: node.task.id.clone(), commit: node.commit.clone().unwrap_or_default() };
            self.offer(work, Vec::new(), commands);
        }
    }

    fn offer_attempts(&mut self, commands: &mut Vec<Command>) {
        let working = self.tasks.iter().filter(|node| node.state == TaskState::Working).count();
        let room = self.fan_out().saturating_sub(working);
        if room == 0 {
            return;
        }
        let settled: BTreeSet<_> =
            self.tasks.iter().filter(|node| node.is_settled()).map(|node| &node.task.id).collect();
        let is_ready = |at: &usize| {
            let Node { task, state, .. } = &self.tasks[*at];
            *state == TaskState::Waiting && task.after.iter().all(|id| settled.contains(id))
        };
        let mut ready: Vec<_> = (0..self.tasks.len()).filter(is_ready).take(room).collect();
        // With nobody left to crowd it, one task at a time gets all that there is.
        if ready.is_empty() && working == 0 {
            ready.extend(self.tasks.iter().position(|node| node.state == TaskState::Crowded));
        }
        for at in ready {
            self.tasks[at].state = TaskState::Working;
            let task = &self.tasks[at].task;
            self.offer(Work::Attempt { task: task.id.clone() }, self.needs(task), commands);
        }
    }

    fn needs(&self, task: &Task) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(self.plan.needs.iter().chain(&task.needs).cloned()))
    }

    /// What a job needs of its worker, with the model that its task names.
    pub fn needs_of(&self, job: &Job) -> Vec<String> {
        let task = job.work.task().filter(|_| matches!(job.work, Work::Attempt { .. })).and_then(|id| self.task(id));
        job.needs.iter().cloned().chain(task.and_then(|node| node.task.model_need())).collect()
    }

    /// All that [`needs_of`](Self::needs_of) can come to. A task that a planner adds has no needs of its own.
    pub fn all_needs(&self) -> Vec<Vec<String>> {
        let of_task = |task: &Task| [self.needs(task), self.needs(task).into_iter().chain(task.model_need()).collect()];
        let own = [Vec::new(), self.plan.needs.clone(), self.needs(&Task::default())];
        Vec::from_iter(BTreeSet::from_iter(self.tasks.iter().flat_map(|node| of_task(&node.task)).chain(own)))
    }

    /// Nothing is at work, and no task can start.
    fn conclude(&mut self, commands: &mut Vec<Command>) {
        if self.tasks.is_empty() {
            return self.offer(Work::Plan { because: None }, self.plan.needs.clone(), commands);
        }
        let failed: Vec<_> =
            self.tasks.iter().filter(|node| node.state == TaskState::Failed && !node.task.optional).collect();
        if let Some(verdict) = failed.iter().filter_map(|node| node.verdict).min() {
            let reason = reasons(failed.into_iter());
            return match self.is_orchestrated && self.has_retry(Class::Replan) {
                true => self.offer(Work::Plan { because: reason }, self.plan.needs.clone(), commands),
                false => self.finish(Phase::Failed, verdict, reason),
            };
        }
        if self.is_between_phases() {
            return self.offer(Work::Stage, Vec::new(), commands);
        }
        let mut groups = self.groups();
        groups.retain(|(needs, group)| !self.rulings.iter().any(|it| it.needs == *needs && it.group == *group));
        if !groups.is_empty() {
            return groups.into_iter().for_each(|(needs, group)| self.offer(Work::Verify(group), needs, commands));
        }
        match self.rulings.iter().find(|ruling| ruling.verdict < Verdict::NeedsReview).cloned() {
            Some(ruling) if self.take_retry(Class::Repair) => {
                self.add_repair(ruling);
                self.advance(commands);
            }
            Some(_) if self.hold.is_some() => {}
            Some(Ruling { reason, .. }) => self.finish(Phase::Failed, Verdict::Failed, reason),
            None => self.pass(commands),
        }
    }

    /// The mission's checks and those of its tasks, by what they need. An optional task's count only if it is done.
    fn groups(&self) -> Vec<(Vec<String>, Group)> {
        let main = Group { checks: self.plan.checks.clone(), is_main: true, is_proposed: false };
        let mut groups = BTreeMap::from([((self.needs(&Task::default()), false), main)]);
        let counts = |node: &&Node| node.state == TaskState::Done || !(node.task.optional || node.is_proposed);
        let mut seen =
            BTreeSet::from_iter(self.plan.checks.iter().map(|it| (self.needs(&Task::default()), it.clone())));
        // A main task has only the mission's own checks.
        let (proposed, given): (Vec<_>, Vec<_>) =
            self.tasks.iter().filter(|node| !node.is_main).filter(counts).partition(|node| node.is_proposed);
        for &Node { ref task, is_proposed, .. } in given.into_iter().chain(proposed) {
            for check in task.checks_elsewhere() {
                if seen.insert((self.needs(task), check.clone())) {
                    let group = groups.entry((self.needs(task), is_proposed));
                    group.or_insert_with(|| Group { is_proposed, ..Group::default() }).checks.push(check);
                }
            }
        }
        groups.into_iter().map(|((needs, _), group)| (needs, group)).collect()
    }

    pub(crate) fn add_repair(&mut self, Ruling { group, needs, reason, .. }: Ruling) {
        let is_free = |id: &String| self.tasks.iter().all(|node| !node.task.id.eq_ignore_ascii_case(id));
        let id = (1..).map(|number| format!("repair-{number}")).find(is_free).unwrap_or_default();
        let goal =
            format!("The tasks are merged, and the result fails: {}\nPut that right.", reason.unwrap_or_default());
        let scopes = self.tasks.iter().map(|node| &node.task.scope);
        let scope = if scopes.clone().any(Vec::is_empty) { Vec::new() } else { scopes.flatten().cloned().collect() };
        let unpin = self.tasks.iter().flat_map(|node| &node.task.unpin).cloned().collect();
        let task = Task { id, goal, checks: group.checks, scope, unpin, needs, ..Task::default() };
        self.tasks.push(Node { task, is_main: group.is_main, is_proposed: group.is_proposed, ..Node::default() });
        self.rulings.clear();
    }

    fn pass(&mut self, commands: &mut Vec<Command>) {
        let is_doubtful = |verdict| verdict == Verdict::NeedsReview;
        let mut tasks = self
            .tasks
            .iter()
            .filter(|node| node.state == TaskState::Done && node.verdict.is_some_and(is_doubtful))
            .peekable();
        let ruling = self.rulings.iter().find(|ruling| is_doubtful(ruling.verdict));
        if tasks.peek().is_some() || ruling.is_some() {
            let reason = reasons(tasks).or(ruling.and_then(|ruling| ruling.reason.clone()));
            return self.deliver(Verdict::NeedsReview, reason, commands);
        }
        let proved = self.rulings.iter().filter(|ruling| !ruling.group.is_proposed).map(|ruling| ruling.verdict).max();
        self.deliver(proved.unwrap_or_default(), None, commands);
    }

    pub(crate) fn finish(&mut self, phase: Phase, verdict: Verdict, reason: Option<String>) {
        (self.phase, self.verdict, self.reason) = (phase, Some(verdict), reason);
    }
}

impl Task {
    fn model_need(&self) -> Option<String> {
        self.model.as_ref().map(|model| format!("model:{model}"))
    }
}

fn reasons<'a>(nodes: impl Iterator<Item = &'a Node>) -> Option<String> {
    let told = nodes.map(|node| format!("{}: {}", node.task.id, node.reason.as_deref().unwrap_or_default()));
    told.reduce(|all, next| format!("{all}; {next}"))
}
