//! The gate with no model: on a working tree, on a range of commits, or on a receipt again.

use qed_agent::{CancellationToken, Events, Stop};
use qed_git::Snapshot;

use crate::court::Sitting;
use crate::trial::Trial;
use crate::{Contract, Court, Receipt, receipt};

pub enum Subject {
    /// What changed since `base`: up to `head`, or else in the working tree.
    Changes { base: String, head: Option<String> },
    /// What `head` changed since it parted from `base`.
    Branch { base: String, head: String },
    /// The working tree, from the receipt's starting code and by its contract.
    Receipt(Box<Receipt>),
}

pub async fn verify(
    court: &Court,
    contract: Contract,
    subject: Subject,
    events: &Events,
    cancel: &CancellationToken,
) -> Result<Receipt, Stop> {
    let sitting = Sitting { court, events, cancel };
    match subject {
        Subject::Changes { base, head } => {
            let head = match head {
                Some(head) => Some(commit(court, &head).await?),
                None => None,
            };
            judge(sitting, contract, commit(court, &base).await?, head).await
        }
        Subject::Branch { base, head } => {
            let repository = court.snapshots.repository().ok_or_else(|| Stop::error("this is not a git repository"))?;
            let fork = repository.lines(&["merge-base", "--", &base, &head]).await;
            let fork =
                fork.map_err(|error| Stop::error(format!("`{base}` and `{head}` have no common commit. {error}")))?;
            judge(sitting, contract, commit(court, &fork.concat()).await?, Some(commit(court, &head).await?)).await
        }
        Subject::Receipt(given) => again(sitting, contract, *given).await,
    }
}

/// Judges what `work` does to the working tree.
pub async fn verify_around(
    court: &Court,
    contract: Contract,
    work: impl Future<Output = Result<(), Stop>>,
    events: &Events,
    cancel: &CancellationToken,
) -> Result<Receipt, Stop> {
    let sitting = Sitting { court, events, cancel };
    let trial = Trial::open(sitting, contract).await?;
    work.await?;
    Ok(Receipt::new(&trial, &trial.rule(sitting, None).await?))
}

/// Nothing in a receipt is believed but what it was about.
async fn again(sitting: Sitting<'_>, flags: Contract, given: Receipt) -> Result<Receipt, Stop> {
    if given.version > receipt::VERSION {
        return Err(Stop::error(format!("this receipt has version {}, and needs a newer qed", given.version)));
    }
    let contract = Contract { hidden: flags.hidden.clone(), ..given.contract };
    if contract.hash() != given.contract_hash {
        return Err(Stop::error(
            "this is not the contract that the receipt names; give its hidden checks again, if it had any",
        ));
    }
    let tree = sitting.snapshot().await?;
    let mut receipt = judge(sitting, contract.and(&flags), given.base, None).await?;
    if tree != given.tree {
        receipt
            .doubt(format!("the receipt is void: it is for tree {:.12}, and the files have changed", given.tree.id()));
    } else if receipt.verdict != given.verdict {
        receipt.notes.push(format!("the receipt said {}", given.verdict));
    }
    Ok(receipt)
}

async fn judge(
    sitting: Sitting<'_>,
    contract: Contract,
    base: Snapshot,
    head: Option<Snapshot>,
) -> Result<Receipt, Stop> {
    let mut trial = Trial::open_at(sitting, contract, base).await?;
    if head.is_none() {
        trial.inherit(sitting).await?;
    }
    Ok(Receipt::new(&trial, &trial.rule(sitting, head).await?))
}

async fn commit(court: &Court, revision: &str) -> Result<Snapshot, Stop> {
    court.snapshots.of_commit(revision).await.map_err(|error| Stop::error(format!("cannot read `{revision}`: {error}")))
}
