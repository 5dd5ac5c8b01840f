//! One attempt at a task, behind the gate.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{CommandError, Hook, Outcome, Run, Stop, Verdict, async_trait};
use qed_gate::{Past, Receipt};
use qed_git::{Committed, Snapshot, Snapshots};
use qed_llm::{AssistantMessage, Message};
use qed_mission::{Class, Ending, Node};
use qed_roles::{Role, Roles};
use qed_runner::{brief, commit_message, resumption};

use super::job::Site;
use crate::setup::Extras;

pub async fn run(site: &mut Site, id: &str) -> Result<Ending, CommandError> {
    let record = site.record.clone();
    let node = record.mission.task(id).ok_or_else(|| CommandError::failed(format!("there is no task `{id}`")))?;
    let role = node.task.role.as_ref().map(|name| Roles::load(&site.config).get(name));
    let role = role.transpose().map_err(CommandError::failed)?;
    if node.setback.as_ref().is_some_and(|setback| setback.class == Class::Conflict) {
        site.bench.rebase(&site.job.head).await.map_err(CommandError::failed)?;
    }
    let session = site.session(id)?;
    let is_resumed = session.context().iter().any(|item| !matches!(*item.message, Message::System(_)));
    let mut prompt = prompt(site, node, is_resumed)?;
    match site.set_up().await? {
        // No agent has touched these files, so no agent is to blame.
        Err(failure) if !is_resumed && site.bench.worktree.start() == record.mission.base => {
            return Ok(Ending::fault(failure));
        }
        Err(failure) => prompt += &format!("\n\nThe mission's {failure}"),
        Ok(()) => {}
    }
    hold_to_contract(site, node);

    let start = if is_resumed { Some(site.baseline().await?) } else { None };
    let settings = &site.config.settings.missions;
    let extras = Extras {
        past: Past { start, checks: site.in_worktree(&record.mission.checks_of(node)[node.task.checks.len()..]) },
        model: settings.escalate_to.clone().filter(|_| node.is_escalated).or(node.task.model.clone()),
        hooks: vec![Arc::new(StallWatch::new(site.bench.worktree.root().to_owned(), settings.stall_turns))],
        role: role.clone(),
        ..Extras::default()
    };
    match site.converse(session, extras, prompt).await? {
        (_, Some(ending)) => Ok(ending),
        (outcome, None) => take_work(site, node, role.as_ref(), outcome).await.map_err(CommandError::failed),
    }
}

fn prompt(site: &Site, node: &Node, is_resumed: bool) -> Result<String, CommandError> {
    let text = match node.setback.as_ref().map(|setback| setback.class) {
        _ if !is_resumed => brief(&site.journal, &site.record, node)?,
        Some(Class::Replan) => {
            format!("Your task has been changed. It is now:\n\n{}", brief(&site.journal, &site.record, node)?)
        }
        _ => resumption(node.setback.as_ref()),
    };
    Ok(unmarked(site)
        .map_or(text.clone(), |conflict| format!("{text}\nThere was {conflict}. `git show HEAD:PATH` has the other.")))
}

fn unmarked(site: &Site) -> Option<String> {
    let files = site.bench.notes.unmarked.iter().map(|path| path.display().to_string());
    let files = files.reduce(|all, next| format!("{all}, {next}"))?;
    Some(format!("a conflict that no markers can show in {files}, where this task's version was kept"))
}

/// The agent has finished, and the gate has ruled.
async fn take_work(site: &mut Site, node: &Node, role: Option<&Role>, outcome: Outcome) -> io::Result<Ending> {
    let (record, gate) = (site.record.clone(), &site.flags.gate);
    let is_checked = !(gate.check.is_empty() && gate.hidden_check.is_empty());
    let receipt: Option<Receipt> = outcome.receipt.and_then(|report| serde_json::from_value(report.data).ok());
    let reason = receipt.as_ref().map(|receipt| receipt.reasons.join("; ")).filter(|reasons| !reasons.is_empty());
    match (outcome.verdict, qed_goal::blocked(&site.made.answer)) {
        (Verdict::Blocked, said) => return Ok(Ending::Blocked { reason: reason.or(said).unwrap_or_default() }),
        (Verdict::Unchecked, Some(reason)) => return Ok(Ending::Blocked { reason }),
        (Verdict::Failed, _) => return Ok(Ending::setback(Class::Checks, reason.unwrap_or_default())),
        _ => {}
    }

    let by_products = receipt.map(|receipt| receipt.by_products).unwrap_or_default();
    let Committed { commit, changed } =
        site.bench.commit(&record, &commit_message(&record.id, &node.task), &by_products).await?;
    let allowed = role.and_then(|role| if role.read_only { Some(0) } else { role.max_files });
    if let Some(allowed) = allowed.filter(|allowed| changed.len() > *allowed) {
        site.bench.reset().await?;
        return Ok(Ending::setback(
            Class::Rollback,
            format!("they were to {} files, and the role allows {allowed}", changed.len()),
        ));
    }
    let is_denied = qed_gate::matcher(&record.mission.plan.deny).map_err(io::Error::other)?;
    if let Some(path) = changed.iter().find(|path| is_denied(path)) {
        return Ok(Ending::setback(
            Class::Checks,
            format!("a decision of this project forbids changing {}; take that back", path.display()),
        ));
    }
    if node.retries.contains_key(&Class::Conflict)
        && let [marked, ..] = &*site.bench.worktree.unresolved(&changed).await?
    {
        return Ok(Ending::setback(Class::Conflict, format!("{} still has conflict markers", marked.display())));
    }

    let objection = role.and_then(|role| role.objection(&role.check_result(&site.made.answer).ok()?));
    let (verdict, reason) = match objection.or_else(|| unmarked(site)) {
        Some(doubt) => (Verdict::NeedsReview, Some(doubt)),
        None if !is_checked && outcome.verdict.is_acceptable() => (Verdict::Unchecked, None),
        None => (outcome.verdict, reason),
    };
    let lines = if node.is_rival { size(site, &commit).await? } else { 0 };
    Ok(Ending::Worked { verdict, commit: (!changed.is_empty()).then_some(commit), lines, reason })
}

fn hold_to_contract(site: &mut Site, node @ Node { task, is_main, .. }: &Node) {
    let (plan, gate, standing) = (&site.record.mission.plan, &mut site.flags.gate, &mut site.config.settings.checks);
    gate.check = site.record.mission.checks_of(node);
    gate.scope.clone_from(if task.scope.is_empty() { &plan.scope } else { &task.scope });
    gate.unpin = [&plan.unpin[..], &task.unpin].concat();
    // The project's own checks may well fail until the other tasks are in.
    let standing = std::mem::take(standing);
    if *is_main {
        gate.check.extend(standing);
        gate.hidden_check.clone_from(&plan.hidden_checks);
    }
    site.flags.gate.check = site.in_worktree(&site.flags.gate.check);
    site.flags.gate.hidden_check = site.in_worktree(&site.flags.gate.hidden_check);
}

/// Lines added and removed. A binary file counts as one.
async fn size(site: &Site, commit: &str) -> io::Result<u64> {
    let files =
        site.record.repository()?.lines(&["diff-tree", "-r", "--numstat", site.bench.worktree.start(), commit]).await?;
    Ok(files
        .iter()
        .map(|line| line.split('\t').take(2).filter_map(|count| count.parse::<u64>().ok()).sum::<u64>().max(1))
        .sum())
}

/// Stops an agent whose files have stayed the same for a whole stretch of turns. Time does not come into it.
struct StallWatch {
    turns: u32,
    snapshots: Snapshots,
    last: Mutex<Option<Snapshot>>,
}

impl StallWatch {
    fn new(root: PathBuf, turns: u32) -> Self {
        Self { turns, snapshots: Snapshots::temporary(Some(root), u64::MAX), last: Mutex::default() }
    }
}

#[async_trait]
impl Hook for StallWatch {
    async fn after_reply(&self, run: &Run<'_>, reply: &AssistantMessage) {
        // The first look is put off a little, since most tasks are over by then.
        const FIRST_LOOK: u32 = 3;
        let (Some(since), 1..) = (run.turns().checked_sub(FIRST_LOOK), self.turns) else { return };
        if since % self.turns != 0 || !reply.is_complete() || reply.calls().next().is_none() {
            return;
        }
        let now = self.snapshots.take().await.ok();
        if std::mem::replace(&mut *self.last.lock(), now.clone()) == now && now.is_some() {
            run.stop(Stop::limit(format!("no file has changed in {} turns", self.turns)));
        }
    }
}
