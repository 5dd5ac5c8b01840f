//! The shapes that a plan can stand for: one task, rival tries at it, or a chain of phases.

use std::cmp::Reverse;

use crate::{Gate, Mission, Node, Phase, Plan, Task, TaskState};

const SOLE_TASK: &str = "main";

impl Plan {
    /// Its own, and those of its criteria.
    pub fn all_checks(&self) -> Vec<String> {
        let mut checks = self.checks.clone();
        for check in self.criteria.iter().filter_map(|criterion| criterion.check.as_ref()) {
            checks.extend((!checks.contains(check)).then(|| check.clone()));
        }
        checks
    }

    pub(crate) fn expanded_tasks(&self) -> Vec<Task> {
        let mut tasks = self.tasks.clone();
        if self.mode.is_some() {
            for (earlier, task) in self.tasks.iter().zip(tasks.iter_mut().skip(1)) {
                task.after.extend((!task.after.contains(&earlier.id)).then(|| earlier.id.clone()));
            }
        }
        let tries = if tasks.is_empty() { self.models.len().max(self.attempts as usize).max(1) } else { 0 };
        let mut models = self.models.iter().cycle();
        tasks.extend((1..=tries).map(|number| Task {
            id: if tries == 1 { SOLE_TASK.into() } else { format!("try-{number}") },
            goal: self.goal.clone(),
            checks: self.all_checks(),
            model: models.next().cloned(),
            ..Task::default()
        }));
        tasks
    }
}

impl Mission {
    /// The plan must have passed [`Plan::check`].
    pub fn new(plan: Plan) -> Self {
        let (tasks, is_main) = (plan.expanded_tasks(), plan.tasks.is_empty());
        let is_rival = is_main && tasks.len() > 1;
        Self {
            tasks: tasks.into_iter().map(|task| Node { task, is_main, is_rival, ..Node::default() }).collect(),
            phase: if plan.has(Gate::Sign) { Phase::Draft } else { Phase::Ready },
            contract: (plan.has(Gate::Sign) || plan.has(Gate::Review)).then(|| Box::new(plan.clone())),
            plan: Plan { checks: plan.all_checks(), tasks: Vec::new(), ..plan },
            ..Self::default()
        }
    }

    /// A planner writes the tasks, if the plan has none, and replaces those that fail.
    pub fn orchestrated(plan: Plan) -> Self {
        let is_planned = !plan.tasks.is_empty();
        let mut mission = Self { is_orchestrated: true, ..Self::new(plan) };
        mission.tasks.retain(|_| is_planned);
        mission
    }

    /// A phase is held to the checks of the earlier ones too.
    pub fn checks_of(&self, node: &Node) -> Vec<String> {
        let earlier = self.tasks.iter().take_while(|other| self.plan.mode.is_some() && other.task.id != node.task.id);
        let mut checks = node.task.checks.clone();
        for check in earlier.flat_map(|earlier| earlier.task.checks_elsewhere()) {
            checks.extend((!checks.contains(&check)).then_some(check));
        }
        checks
    }

    /// Once no try can come any further, keeps the one with the best verdict, and of those the smallest.
    pub(crate) fn choose_among_rivals(&mut self) {
        let rivals = || self.tasks.iter().enumerate().filter(|(_, node)| node.is_rival);
        if rivals().any(|(_, node)| matches!(node.state, TaskState::Waiting | TaskState::Crowded | TaskState::Working))
        {
            return;
        }
        let finished = rivals().filter(|(_, node)| matches!(node.state, TaskState::Accepted | TaskState::Done));
        let Some((best, _)) = finished.min_by_key(|(_, node)| (Reverse(node.verdict), node.lines)) else { return };
        for (at, node) in self.tasks.iter_mut().enumerate() {
            if std::mem::take(&mut node.is_rival) && at != best {
                node.state = TaskState::Dropped;
            }
        }
    }
}

impl Task {
    /// Its checks, for where `QED_TASK` would not name it.
    pub(crate) fn checks_elsewhere(&self) -> impl Iterator<Item = String> {
        let portable = |check: &String| match check.contains("QED_TASK") {
            true => format!("export QED_TASK={}; {check}", self.id),
            false => check.clone(),
        };
        self.checks.iter().map(portable)
    }
}
