//! What a plan must satisfy before anything runs.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Plan, Task};

const MAX_TASKS: usize = 1000;
pub const MAX_PLANNED_TASKS: usize = 20;
const MAX_ATTEMPTS: u32 = 16;
const MAX_ID_BYTES: usize = 64;
const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

impl Plan {
    pub fn check(&self) -> Result<(), String> {
        if self.goal.trim().is_empty() {
            return Err("the mission needs a `goal`".into());
        }
        self.budget.check()?;
        let mut ids = BTreeSet::new();
        if let Some(bad) =
            self.criteria.iter().find(|it| it.id.is_empty() || it.text.trim().is_empty() || !ids.insert(&it.id))
        {
            return Err(format!("each criterion needs a `text` and an `id` of its own; see `{}`", bad.id));
        }
        if self.attempts.max(self.models.len() as u32) > MAX_ATTEMPTS {
            return Err(format!("there can be {MAX_ATTEMPTS} attempts at most"));
        }
        if (self.attempts > 1 || !self.models.is_empty()) && !self.tasks.is_empty() {
            return Err("`attempts` and `models` are for a mission without `tasks`".into());
        }
        if self.mode.is_some() && self.tasks.iter().any(|task| task.optional) {
            return Err("a phase cannot be optional, since the next one builds on it".into());
        }
        check_tasks(&self.expanded_tasks(), &[])
    }
}

/// `earlier` are the ids that are taken, and that a task may come after.
pub fn check_tasks(tasks: &[Task], earlier: &[&str]) -> Result<(), String> {
    if tasks.len() + earlier.len() > MAX_TASKS {
        return Err(format!("there can be {MAX_TASKS} tasks at most"));
    }
    // An id names a directory, and some file systems ignore case.
    let mut taken: BTreeSet<_> = earlier.iter().map(|id| id.to_ascii_lowercase()).collect();
    for Task { id, goal, budget, .. } in tasks {
        let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if !is_plain || !id.starts_with(char::is_alphanumeric) || id.len() > MAX_ID_BYTES {
            return Err(format!("a task needs an id of up to {MAX_ID_BYTES} letters, digits, `_` and `-`, not `{id}`"));
        }
        if !taken.insert(id.to_ascii_lowercase()) {
            return Err(format!("the id `{id}` is taken"));
        }
        if goal.trim().is_empty() {
            return Err(format!("the task `{id}` needs a `goal`"));
        }
        budget.check().map_err(|fault| format!("the task `{id}`: {fault}"))?;
    }
    let known: BTreeSet<_> = tasks.iter().map(|task| task.id.as_str()).chain(earlier.iter().copied()).collect();
    for task in tasks {
        if let Some(unknown) = task.after.iter().find(|id| !known.contains(id.as_str())) {
            return Err(format!("`{}` comes after `{unknown}`, which is no task", task.id));
        }
    }
    in_order(tasks).map(drop)
}

/// The stricter rules for a planner's tasks. `writes` tells whether a task's role can write, if there is such a role.
pub fn check_proposal(
    tasks: &[Task],
    earlier: &[&str],
    writes: impl Fn(&Task) -> Result<bool, String>,
) -> Result<(), String> {
    if !(1..=MAX_PLANNED_TASKS).contains(&tasks.len()) {
        return Err(format!("a plan takes 1 to {MAX_PLANNED_TASKS} tasks, not {}", tasks.len()));
    }
    check_tasks(tasks, earlier)?;
    let mut before: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    let mut writers: Vec<&Task> = Vec::new();
    for task in in_order(tasks)? {
        let direct = task.after.iter().map(String::as_str);
        let all: BTreeSet<_> =
            direct.clone().filter_map(|id| before.get(id)).flatten().copied().chain(direct).collect();
        if writes(task)? {
            if let Some(other) = writers.iter().find(|other| !all.contains(other.id.as_str()) && overlap(task, other)) {
                let (first, second) = (&other.id, &task.id);
                return Err(format!(
                    "`{first}` and `{second}` may write the same files; give them separate scopes, or put one after the other"
                ));
            }
            writers.push(task);
        }
        before.insert(&task.id, all);
    }
    Ok(())
}

/// Each task after those that it waits for.
fn in_order(tasks: &[Task]) -> Result<Vec<&Task>, String> {
    let mut waiting: BTreeSet<_> = tasks.iter().map(|task| task.id.as_str()).collect();
    let (mut ordered, mut left) = (Vec::new(), Vec::from_iter(tasks));
    while !left.is_empty() {
        let placed = ordered.len();
        let is_free = |task: &mut &Task| task.after.iter().all(|id| !waiting.contains(id.as_str()));
        ordered.extend(left.extract_if(.., is_free));
        if ordered.len() == placed {
            return Err(format!("these tasks wait on a cycle: {}", Vec::from_iter(waiting).join(", ")));
        }
        for task in &ordered[placed..] {
            waiting.remove(task.id.as_str());
        }
    }
    Ok(ordered)
}

/// Errs towards yes: only the part of a glob before its first wildcard is compared.
fn overlap(one: &Task, other: &Task) -> bool {
    let meets = |a: String| other.scope.iter().map(stem).any(|b| a.starts_with(&b) || b.starts_with(&a));
    one.scope.is_empty() || other.scope.is_empty() || one.scope.iter().map(stem).any(meets)
}

/// Errs towards no. Anything is within an empty scope.
pub fn is_within(glob: &str, scope: &[String]) -> bool {
    let is_whole_directory = |outer: &&String| !outer.trim_end_matches("/**").contains(WILDCARDS);
    scope.is_empty()
        || scope.iter().any(|outer| outer == glob)
        || scope.iter().filter(is_whole_directory).any(|outer| stem(glob).starts_with(&stem(outer)))
}

/// What every path that a glob matches starts with.
fn stem(glob: impl AsRef<str>) -> String {
    let glob = glob.as_ref().trim_start_matches("./").trim_end_matches('/');
    glob.find(WILDCARDS).map_or_else(|| format!("{glob}/"), |wildcard| glob[..wildcard].to_owned())
}
