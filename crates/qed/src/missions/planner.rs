//! A read-only agent proposes tasks, and the host decides whether they make a plan.

use std::sync::Arc;

use qed_agent::CommandError;
use qed_config::Config;
use qed_gate::Contract;
use qed_mission::{Ending, Mission, Task, check_proposal};
use qed_roles::{ResultCheck, Role, Roles};
use serde_json::Value;

use super::job::Site;
use crate::setup::Extras;

/// The other keys of a task are the user's to give: they loosen the gate, or choose where and at what price it runs.
const KEYS: [&str; 7] = ["id", "goal", "checks", "scope", "after", "role", "optional"];

#[derive(Clone)]
pub struct Planner {
    role: Role,
    roles: Arc<Roles>,
    mission: Arc<Mission>,
}

pub async fn run(site: &mut Site, because: Option<&str>) -> Result<Ending, CommandError> {
    site.config.settings.checks.clear();
    let planner = Planner::new(&site.config, &site.record.mission)?;
    let (outcome, cut_short) =
        site.converse(site.session("planner")?, planner.extras(), planner.request(because)).await?;
    Ok(cut_short
        .unwrap_or_else(|| planner.tasks(&outcome.text).map_or_else(Ending::fault, |tasks| Ending::Planned { tasks })))
}

impl Planner {
    pub fn new(config: &Config, mission: &Mission) -> Result<Self, CommandError> {
        let roles = Arc::new(Roles::load(config));
        Ok(Self {
            role: roles.get("planner").map_err(CommandError::failed)?,
            roles,
            mission: Arc::new(mission.clone()),
        })
    }

    /// A plan that is refused is asked for again, with the reason.
    pub fn extras(&self) -> Extras {
        let planner = self.clone();
        let check = ResultCheck::new(move |answer| planner.tasks(answer).map(drop));
        Extras { role: Some(self.role.clone()), result_check: Some(check), ..Extras::default() }
    }

    pub fn request(&self, because: Option<&str>) -> String {
        let roles: Vec<_> = self.roles.iter().map(|role| format!("- {}: {}", role.name, role.summary)).collect();
        let Mission { plan, tasks, .. } = &*self.mission;
        qed_runner::plan_request(
            &plan.goal,
            &plan.checks,
            &roles.join("\n"),
            because.map(|because| (&tasks[..], because)),
        )
    }

    pub fn tasks(&self, answer: &str) -> Result<Vec<Task>, String> {
        let mut proposed = self.role.check_result(answer)?["tasks"].take();
        let objects = proposed.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut);
        if let Some(key) = objects.flat_map(|task| task.keys()).find(|key| !KEYS.contains(&key.as_str())) {
            return Err(format!("a task has no `{key}`; its keys are {}", KEYS.join(", ")));
        }
        let tasks: Vec<Task> = qed_runner::from_value(proposed, "tasks")?;
        self.admit(&tasks).map(|()| tasks)
    }

    pub fn admit(&self, tasks: &[Task]) -> Result<(), String> {
        // A task's scope takes the place of the mission's, which the user has set.
        let scope = &self.mission.plan.scope;
        if let Some(wider) = tasks.iter().flat_map(|task| &task.scope).find(|glob| !qed_mission::is_within(glob, scope))
        {
            return Err(format!("`{wider}` is not within the mission's scope, {}", scope.join(", ")));
        }
        let earlier: Vec<_> = self.mission.tasks.iter().map(|node| node.task.id.as_str()).collect();
        check_proposal(tasks, &earlier, |task| writes(task, &self.roles))
    }
}

/// Whether a task can write. Fails if its checks, globs or role mean nothing.
pub fn writes(task: &Task, roles: &Roles) -> Result<bool, String> {
    let checked = Contract::new(&task.checks, &[], &task.scope, &task.unpin)
        .and_then(|_| task.role.as_ref().map(|name| roles.get(name)).transpose());
    Ok(checked.map_err(|fault| format!("the task `{}`: {fault}", task.id))?.is_none_or(|role| !role.read_only))
}
