//! One attempt at a task, behind the gate.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{CommandError, Hook, Run, Stop, Verdict, async_trait};
use qed_gate::Receipt;
use qed_git::{Committed, Snapshot, Snapshots};
use qed_llm::{AssistantMessage, Message};
use qed_mission::{Class, Ending, Node};
use qed_roles::Roles;
use qed_runner::{brief, commit_message, resumption};

use super::job::Site;
use crate::setup::Extras;

pub async fn run(site: &mut Site, id: &str) -> Result<Ending, CommandError> {
    let record = site.record.clone();
    let node = record.mission.task(id).ok_or_else(|| CommandError::failed(format!("there is no task `{id}`")))?;
    let role = node
        .task
        .role
        .as_ref()
        .map(|name| Roles::load(&site.config).get(name))
        .transpose()
        .map_err(CommandError::failed)?;
    let setback = node.setback.as_ref();
    if setback.is_some_and(|setback| setback.class == Class::Conflict) {
        site.worktree.rebase(&site.job.head).await.map_err(CommandError::failed)?;
    }
    site.set_up().await?;
    hold_to_contract(site, node);

    let session = site.session(id)?;
    let is_resumed = session.context().iter().any(|item| !matches!(*item.message, Message::System(_)));
    let prompt = match setback.map(|setback| setback.class) {
        _ if !is_resumed => brief(&site.journal, &record, node)?,
        Some(Class::Replan) => {
            format!("Your task has been changed. It is now:\n\n{}", brief(&site.journal, &record, node)?)
        }
        _ => resumption(setback),
    };
    let settings = &site.config.settings;
    let stall = StallWatch::new(site.worktree.root().to_owned(), settings.missions.stall_turns);
    let extras = Extras {
        since: is_resumed.then(|| site.worktree.start().to_owned()),
        model: settings.missions.escalate_to.clone().filter(|_| node.is_escalated).or(node.task.model.clone()),
        hooks: vec![Arc::new(stall)],
        role: role.clone(),
        ..Extras::default()
    };
    let (outcome, cut_short) = site.converse(session, extras, prompt).await?;
    if let Some(ending) = cut_short {
        return Ok(ending);
    }

    let receipt: Option<Receipt> = outcome.receipt.and_then(|report| serde_json::from_value(report.data).ok());
    let reason = receipt.as_ref().map(|receipt| receipt.reasons.join("; ")).filter(|reasons| !reasons.is_empty());
    match (outcome.verdict, qed_goal::blocked(&site.made.answer)) {
        (Verdict::Blocked, said) => return Ok(Ending::Blocked { reason: reason.or(said).unwrap_or_default() }),
        (Verdict::Unchecked, Some(reason)) => return Ok(Ending::Blocked { reason }),
        (Verdict::Failed, _) => return Ok(Ending::setback(Class::Checks, reason.unwrap_or_default())),
        _ => {}
    }
    let by_products = receipt.map(|receipt| receipt.by_products).unwrap_or_default();
    let Committed { commit, changed } = commit(site, node, &by_products).await.map_err(CommandError::failed)?;
    let allowed = role.as_ref().and_then(|role| if role.read_only { Some(0) } else { role.max_files });
    match allowed.filter(|allowed| changed.len() > *allowed) {
        // It had no way to write, so these come from `setup`.
        Some(0) => {}
        Some(allowed) => {
            site.worktree.reset().await.map_err(CommandError::failed)?;
            return Ok(Ending::setback(
                Class::Rollback,
                format!("they were to {} files, and the role allows {allowed}", changed.len()),
            ));
        }
        None => {}
    }
    let is_denied = qed_gate::matcher(&record.mission.plan.deny).map_err(CommandError::failed)?;
    if let Some(path) = changed.iter().find(|path| is_denied(path)) {
        return Ok(Ending::setback(
            Class::Checks,
            format!("a decision of this project forbids changing {}; take that back", path.display()),
        ));
    }
    if node.retries.contains_key(&Class::Conflict)
        && let [marked, ..] = &*site.worktree.unresolved(&changed).await.map_err(CommandError::failed)?
    {
        return Ok(Ending::setback(Class::Conflict, format!("{} still has conflict markers", marked.display())));
    }
    let lines = if node.is_rival { size(site, &commit).await.map_err(CommandError::failed)? } else { 0 };
    let commit = (!changed.is_empty() && allowed != Some(0)).then_some(commit);
    Ok(match role.and_then(|role| role.objection(&role.check_result(&site.made.answer).ok()?)) {
        Some(objection) => Ending::Worked { verdict: Verdict::NeedsReview, commit, lines, reason: Some(objection) },
        None if site.flags.gate.check.is_empty()
            && site.flags.gate.hidden_check.is_empty()
            && outcome.verdict.is_acceptable() =>
        {
            Ending::Worked { verdict: Verdict::Unchecked, commit, lines, reason: None }
        }
        None => Ending::Worked { verdict: outcome.verdict, commit, lines, reason },
    })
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
}

/// Lines added and removed. A binary file counts as one.
async fn size(site: &Site, commit: &str) -> io::Result<u64> {
    let files =
        site.record.repository()?.lines(&["diff-tree", "-r", "--numstat", site.worktree.start(), commit]).await?;
    Ok(files
        .iter()
        .map(|line| line.split('\t').take(2).filter_map(|count| count.parse::<u64>().ok()).sum::<u64>().max(1))
        .sum())
}

/// New files that only the checks have written are left out.
async fn commit(site: &Site, node: &Node, by_products: &[PathBuf]) -> io::Result<Committed> {
    let (message, worktree) = (commit_message(&site.record, &node.task), &site.worktree);
    let committed = worktree.commit(&message).await?;
    if !by_products.iter().any(|path| committed.changed.contains(path)) {
        return Ok(committed);
    }
    let list = ["diff-tree", "-r", "--name-only", "--diff-filter=A", worktree.start(), &committed.commit];
    let added = site.record.repository()?.lines(&list).await?.into_iter().map(PathBuf::from);
    added
        .filter(|path| by_products.contains(path))
        .try_for_each(|path| std::fs::remove_file(worktree.root().join(path)))?;
    worktree.commit(&message).await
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
