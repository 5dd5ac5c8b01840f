//! What becomes of a mission's work: shown, applied or cleared away.

use std::path::PathBuf;

use qed_agent::{Body, CommandError, Report, Status, Stop};
use qed_git::{Applied, Worktree};
use qed_mission::Phase;
use qed_runner::{Journal, JournalError, Record, views};
use serde_json::json;

use super::desk::Desk;

const DAY_MS: i64 = 86_400_000;

pub fn show(desk: &Desk, id: Option<&str>) -> Result<Report, CommandError> {
    match id.map(|id| desk.journal.find(id).and_then(|id| desk.journal.get(&id))) {
        Some(Err(JournalError::Corrupt { id, fault })) => {
            let data = json!({"id": id, "state": "corrupt", "verdict": null, "reason": fault});
            Ok(Report::facts([("mission", format!("{id}, corrupt")), ("because", fault)], data))
        }
        _ => Ok(views::show(&desk.journal, &*desk.record(id)?)),
    }
}

/// For a task that is not done, what its worktree holds.
pub async fn diff(desk: &Desk, record: &Record, task: Option<&str>) -> Result<Report, CommandError> {
    let journal = &desk.journal;
    let has_worktree = |id: &&str| journal.places.worktree(&record.id, id).exists();
    let unfinished = record.mission.tasks.iter().filter(|node| node.commit.is_none()).map(|node| node.task.id.as_str());
    for id in unfinished.filter(has_worktree).filter(|_| task.is_none()) {
        desk.call
            .console
            .warn(&format!("the work of `{id}` is not on the branch; see `qed mission diff {} {id}`", record.id));
    }
    let patch = async {
        let (repository, mission) = (record.repository()?, &record.mission);
        let (from, to) = match task.map(|id| (id, mission.task(id).and_then(|node| node.commit.clone()))) {
            None => (mission.base.clone(), mission.head.clone()),
            Some((_, Some(commit))) => {
                (repository.lines(&["rev-parse", &format!("{commit}^")]).await?.concat(), commit)
            }
            Some((id, None)) => match Worktree::open(&repository, &journal.places.worktree(&record.id, id)).await {
                Some(worktree) => (worktree.start().to_owned(), worktree.commit("Unfinished work").await?.commit),
                None => Default::default(),
            },
        };
        if from == to { Ok(String::new()) } else { repository.diff(&from, &to).await }
    };
    let patch = patch.await.map_err(CommandError::failed)?;
    Ok(Report { data: json!({"id": record.id, "task": task, "diff": patch}), body: Body::Diff(patch) })
}

pub async fn apply(desk: &Desk, record: &Record, force: bool) -> Result<Report, CommandError> {
    let Record { id, mission, .. } = record;
    if !force && mission.phase == Phase::Ready && mission.base == mission.head {
        return Err(CommandError::failed(format!("{id} has no work to apply yet; `qed mission run {id}` starts it")));
    }
    if !force && mission.phase == Phase::Review {
        return Err(CommandError::failed(format!("{id} is staged already; `qed mission review {id}` goes on")));
    }
    if !force && mission.status() != Status::Success {
        let verdict = mission.verdict.filter(|_| mission.phase == Phase::Done && mission.review.closed.is_none());
        let state = verdict.map_or(mission.phase.to_string(), |verdict| verdict.to_string());
        let reason = format!(
            "{id} is {state}, so nothing was changed; look at `qed mission diff {id}`, and pass --force to apply it anyway"
        );
        let status = if mission.phase.has_ended() { Status::Unverified } else { Status::Error };
        return Err(Stop::new(status, reason).into());
    }
    if mission.base == mission.head && mission.phase != Phase::Done {
        return Err(CommandError::failed(format!(
            "no task's work is on the branch; `qed mission diff {id} TASK` has each as a patch"
        )));
    }
    let applied = async {
        if mission.base == mission.head {
            Ok(Applied::Changed(Vec::new()))
        } else {
            record.repository()?.apply(&mission.base, &mission.head).await
        }
    };
    let listed = |paths: &[PathBuf]| paths.iter().map(|path| format!("\n  {}", path.display())).collect::<String>();
    match applied.await.map_err(CommandError::failed)? {
        Applied::Changed(paths) => {
            let root = &record.origin.repository;
            let place = if desk.call.cwd.starts_with(root) { String::new() } else { format!(" in {}", root.display()) };
            let text = if paths.is_empty() {
                format!("The checkout{place} has all of it already.")
            } else {
                format!("Changed{place}:{}", listed(&paths))
            };
            Ok(Report::text(
                text,
                json!({"id": id, "changed": paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>()}),
            ))
        }
        Applied::Conflicts(paths) => Err(CommandError::failed(format!(
            "nothing was changed, since the checkout conflicts with {branch} in:{}\n\
             Put your changes there aside, or commit them and run `git merge {branch}`",
            listed(&paths),
            branch = record.branch(),
        ))),
    }
}

pub async fn prune(desk: &Desk, id: Option<&str>, days: u32, force: bool) -> Result<Report, CommandError> {
    let journal = &*desk.journal;
    let is_here = |record: &Record| {
        let root = &record.origin.repository;
        desk.call.cwd.starts_with(root) || !root.exists()
    };
    let only = id.map(|id| journal.find(id)).transpose()?;
    journal.survey()?;
    let newest = qed_llm::now_ms() as i64 - i64::from(days) * DAY_MS;
    let (mut lines, mut rows) = (Vec::new(), Vec::new());
    for listed in journal.list()? {
        let id = listed.as_ref().map_or_else(|(id, _)| id.clone(), |record| record.id.clone());
        let is_due = listed
            .as_ref()
            .is_ok_and(|record| record.mission.phase.has_ended() && record.updated <= newest && is_here(record));
        if only.as_ref().map_or(!is_due, |only| *only != id) {
            continue;
        }
        let branch = listed.as_ref().ok().filter(|it| it.mission.base != it.mission.head).map(|it| it.branch());
        let kept = match listed {
            Ok(record) if record.is_open() => Some("it has not ended; cancel it first".into()),
            _ if force => None,
            Err((_, fault)) => Some(format!("it is corrupt ({fault}); --force removes it")),
            Ok(record) if record.mission.phase == Phase::Review => {
                Some("it awaits review; accept or discard it first".into())
            }
            Ok(record) if record.mission.phase == Phase::Held => {
                Some("it is held, and can go on; --force removes it".into())
            }
            Ok(record) => unsaved(journal, &record).await,
        };
        if kept.is_none() {
            journal.places.erase(&id).map_err(CommandError::failed)?;
            journal.forget(&id)?;
        }
        lines.push(match (&kept, branch.filter(|_| !force)) {
            (Some(why), _) => format!("Kept {id}: {why}"),
            (None, Some(branch)) => format!("Removed {id}, but not its branch, {branch}."),
            (None, None) => format!("Removed {id}."),
        });
        rows.push(json!({"id": id, "removed": kept.is_none(), "reason": kept}));
    }
    let text = if lines.is_empty() { "No mission of this repository has ended.".into() } else { lines.join("\n") };
    Ok(Report::text(text, rows.into()))
}

/// Removes the worktrees whose work is on the branch, and says what else there is.
async fn unsaved(journal: &Journal, record: &Record) -> Option<String> {
    let (branch, mission) = (record.branch(), &record.mission);
    let is_held = async {
        std::io::Result::Ok(mission.base == mission.head || record.repository()?.has_published(&mission.head).await?)
    };
    if is_held.await.is_ok_and(|is_held| !is_held) {
        return Some(format!(
            "its result, {:.12}, is not on {branch} or any other branch; --force removes it",
            mission.head
        ));
    }
    match journal.places.tidy(record, |_| true).await {
        Ok(kept) => kept
            .iter()
            .map(|(path, reason)| format!("{}: {reason}", path.display()))
            .reduce(|all, next| format!("{all}; {next}")),
        Err(error) => Some(error.to_string()),
    }
}
