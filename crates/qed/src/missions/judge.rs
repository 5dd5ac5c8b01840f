//! Runs the checks in a fresh worktree: on the mission's starting code, and then on the merged tree.

use qed_agent::{CommandError, Events, Stop, Verdict};
use qed_gate::Contract;
use qed_mission::{Ending, Group};

use super::job::Site;
use crate::setup::{self, Safety};

pub async fn run(site: &mut Site, group: &Group) -> Result<Ending, CommandError> {
    let (record, mut checks) = (site.record.clone(), group.checks.clone());
    let (mission, mut hidden) = (&record.mission, Vec::new());
    if group.is_main {
        checks.extend(site.config.settings.checks.iter().filter(|check| !group.checks.contains(check)).cloned());
        hidden = crate::cli::Hidden::read(&mission.plan.hidden_checks)?.checks;
    }
    if checks.is_empty() && hidden.is_empty() {
        return Ok(Ending::Judged { verdict: Verdict::Unchecked, reason: None });
    }
    let unpin: Vec<_> =
        mission.tasks.iter().flat_map(|node| &node.task.unpin).chain(&mission.plan.unpin).cloned().collect();
    let (checks, hidden) = (site.in_worktree(&checks), site.in_worktree(&hidden));
    let contract = Contract::new(&checks, &hidden, &[], &unpin).map_err(CommandError::failed)?;
    site.set_up().await?.map_err(CommandError::failed)?;

    let safety = Safety::new(&site.flags, &site.config)?;
    let (court, (events, mut received)) = (setup::court(&site.config, &safety), Events::channel());
    let (log, cancel, mut broken) = (site.log(), site.cancel.clone(), None);
    let merge = async {
        site.bench.reset().await.map_err(Stop::error)?;
        site.bench.rebase(&site.job.head).await.map_err(Stop::error)?;
        broken = site.set_up().await.map_err(Stop::error)?.err();
        broken.as_ref().map_or(Ok(()), |failure| Err(Stop::error(failure)))
    };
    let judged = log
        .of(&mut received, &safety.secrets, qed_gate::verify_around(&court, contract, merge, &events, &cancel))
        .await;
    if broken.is_some() {
        return Ok(Ending::Judged { verdict: Verdict::Failed, reason: broken });
    }
    let receipt = judged?;
    site.made.receipt = Some(receipt.report());
    Ok(Ending::Judged {
        verdict: receipt.verdict,
        reason: (!receipt.reasons.is_empty()).then(|| receipt.reasons.join("; ")),
    })
}
