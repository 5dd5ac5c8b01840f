//! Runs the checks again on the merged tree, from the mission's starting code.

use qed_agent::{CommandError, Events, Verdict};
use qed_gate::{Contract, Subject};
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
    let contract = Contract::new(&checks, &hidden, &[], &unpin).map_err(CommandError::failed)?;
    site.set_up().await?;

    let safety = Safety::new(&site.flags, &site.config)?;
    let (court, (events, mut received)) = (setup::court(&site.config, &safety), Events::channel());
    let subject = Subject::Changes { base: mission.base.clone(), head: None };
    let work = qed_gate::verify(&court, contract, subject, &events, &site.cancel);
    let receipt = site.logged(&mut received, &safety.secrets, work).await?;
    site.made.receipt = Some(receipt.report());
    Ok(Ending::Judged {
        verdict: receipt.verdict,
        reason: (!receipt.reasons.is_empty()).then(|| receipt.reasons.join("; ")),
    })
}
