//! What a mission's agents are told.

use std::fmt::Write;

use qed_mission::{Class, MAX_PLANNED_TASKS, Node, Plan, Setback, Task, TaskState};

use crate::journal::Result;
use crate::{Journal, Record};

/// For the reports of all the tasks that one comes after.
const REPORT_BYTES: usize = 32_000;
const CAPSULE_BYTES: usize = 1000;
const SUBJECT_BYTES: usize = 68;

const PLANNER_RULES: &str = "\
Study the repository, and split the goal into tasks for other agents. Each works alone in a copy of the repository, and \
knows only the goal, its task and the reports of the tasks that it comes after. Use few tasks: one, if the work is small.
Put them in the `tasks` of your result. Each has `id` (one word) and `goal`, and may have `checks` (shell commands that \
pass once it is done), `scope` (globs of the files that it may change), `after` (ids), `role` and `optional`.
Two tasks that write must have separate scopes, unless one comes after the other.";

pub fn brief(journal: &Journal, record: &Record, node: &Node) -> Result<String> {
    let (mission, task) = (&record.mission, &node.task);
    let mut text = task.goal.clone();
    if mission.plan.goal != task.goal {
        let _ = write!(
            text,
            "\n\nThis is your part, `{}`, of a larger job that others share in:\n{}",
            task.id, mission.plan.goal
        );
    }
    text += &terms(&mission.plan);
    // The same list for every phase, and one short report, so that the context does not grow.
    let room = if mission.plan.mode.is_some() { CAPSULE_BYTES } else { REPORT_BYTES };
    for phase in mission.tasks.iter().filter(|_| mission.plan.mode.is_some()) {
        let mark = if phase.state == TaskState::Done { 'x' } else { ' ' };
        let _ = write!(text, "\n- [{mark}] {}: {}", phase.task.id, crate::views::headline(&phase.task.goal));
    }
    for earlier in task.after.iter().filter_map(|id| mission.task(id)) {
        let report = match earlier.state {
            TaskState::Done => journal.answer(&record.id, &earlier.task.id)?,
            _ => format!("It was not done: {}", earlier.reason.as_deref().unwrap_or_default()),
        };
        let report = &report[..report.floor_char_boundary(room / task.after.len())];
        let _ = write!(text, "\n\n<report task=\"{}\">\n{report}\n</report>", earlier.task.id);
    }
    if mission.base != mission.head {
        let _ = write!(text, "\n\n`git diff {:.12} HEAD` shows what the others have changed so far.", mission.base);
    }
    Ok(
        text + "\n\nYou are in a copy of the repository, and nobody is there to ask. qed commits your changes. End with a short report."
    )
}

/// What a spec adds to its goal.
pub fn terms(plan: &Plan) -> String {
    let criteria: Vec<_> =
        plan.criteria.iter().map(|criterion| format!("{}: {}", criterion.id, criterion.text)).collect();
    let lists = [
        ("Approach", plan.approach.as_slice()),
        ("Constraints", &plan.constraints),
        ("The whole will be judged by", &criteria),
        ("Never change", &plan.deny),
    ];
    let filled = lists.into_iter().filter(|(_, items)| !items.is_empty());
    filled.map(|(title, items)| format!("\n\n{title}:\n- {}", items.join("\n- "))).collect()
}

/// For a session that has had its brief.
pub fn resumption(setback: Option<&Setback>) -> String {
    match setback {
        None => "You were interrupted, perhaps in the middle of a command. See how things stand, and finish the task."
            .into(),
        Some(Setback { class: Class::Conflict, reason }) => format!(
            "Your work could not be merged: {reason}. Their work is now in your files, with conflict markers where the two \
             meet. Resolve each conflict so that both changes do what they were meant to."
        ),
        Some(Setback { class: Class::Rollback, reason }) => {
            format!("Your changes were rolled back: {reason}. Try again.")
        }
        Some(Setback { reason, .. }) => format!("The task is not done: {reason}. See how things stand, and finish it."),
    }
}

/// `earlier` are the tasks of a plan that has failed, and why it did.
pub fn plan_request(goal: &str, checks: &[String], roles: &str, earlier: Option<(&[Node], &str)>) -> String {
    let mut text =
        format!("{goal}\n\n{PLANNER_RULES} There can be {MAX_PLANNED_TASKS} at most.\nRoles, if one fits:\n{roles}");
    if !checks.is_empty() {
        let _ = write!(text, "\nThe whole must pass: {}", checks.join("; "));
    }
    if let Some((nodes, because)) = earlier {
        let _ =
            write!(text, "\n\nAn earlier plan failed: {because}\nPlan what remains, under new ids. Its tasks were:");
        for node in nodes {
            let state = if node.state == TaskState::Done { "done, and in the files" } else { "not done" };
            let _ = write!(text, "\n- {} ({state}): {}", node.task.id, node.task.goal);
        }
    }
    text
}

pub fn commit_message(mission: &str, task: &Task) -> String {
    let line = task.goal.trim().lines().next().unwrap_or_default();
    let subject = &line[..line.floor_char_boundary(SUBJECT_BYTES)];
    let body = if subject == task.goal.trim() { String::new() } else { format!("{}\n\n", task.goal.trim()) };
    format!("{subject}\n\n{body}Qed-Mission: {mission}\nQed-Task: {}\n", task.id)
}
