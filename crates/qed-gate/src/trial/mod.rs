//! From how things stood before the work, and a tree after it, to a verdict.

mod by_products;
mod copies;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::SystemTime;

use parking_lot::Mutex;
use qed_agent::{CheckPhase, Stop, Verdict};
use qed_check::{Finding, State};
use qed_git::{Change, ChangeKind, Snapshot, SnapshotError, Snapshots};
use qed_pins::{Left, PinError, Pins, Site, Variant};

use self::by_products::ByProducts;
use crate::Contract;
use crate::contract::Clause;
use crate::court::{Sitting, no_evidence};

/// A formatter or a lock file settles after one run. What still changes after this many never will.
const MAX_ROUNDS: usize = 3;

/// Tests run, and tests skipped.
type Tally = (u64, u64);

pub struct Trial {
    pub contract: Contract,
    pub base: Snapshot,
    pub before: Vec<Finding>,
    pins: Pins,
    opened: SystemTime,
    by_products: Mutex<ByProducts>,
    /// The starting code was checked in a copy, which may lack what the checks need.
    began_in_copy: bool,
    /// What earlier runs left for review, and the base already holds.
    inherited: Vec<String>,
}

pub struct Ruling {
    pub verdict: Verdict,
    pub tree: Snapshot,
    pub after: Vec<Finding>,
    pub changes: Vec<Change>,
    /// Changed outside the scope.
    pub strays: Vec<PathBuf>,
    /// What the checks rest on, and the work has changed.
    pub pinned: Vec<PathBuf>,
    /// Why a person should look.
    pub doubts: Vec<String>,
    pub notes: Vec<String>,
    /// Changes to what is pinned were shown to make no difference.
    pins_cleared: bool,
    floors: BTreeMap<String, Tally>,
}

impl Trial {
    /// Before the work: the working tree is the starting code.
    pub async fn open(sitting: Sitting<'_>, contract: Contract) -> Result<Self, Stop> {
        let opened = SystemTime::now();
        let snapshots = &sitting.court.snapshots;
        snapshots.workspace().ok_or_else(|| no_evidence(SnapshotError::NoWorkspace))?;
        let before = sitting.run_all(&contract.clauses(), CheckPhase::Before, None).await?;
        let base = sitting.snapshot().await?;
        let by_products = Mutex::new(ByProducts::new(snapshots.touched_since(opened), base.clone()));
        let pins = record_pins(sitting, &contract, &base, true).await?;
        Ok(Self { contract, base, before, pins, opened, by_products, began_in_copy: false, inherited: Vec::new() })
    }

    /// After the work: the starting code is checked in a copy.
    pub async fn open_at(sitting: Sitting<'_>, contract: Contract, base: Snapshot) -> Result<Self, Stop> {
        let pins = record_pins(sitting, &contract, &base, false).await?;
        let examined = pins.examine(&base).await.map_err(no_evidence)?;
        let copy = pins.copy(&examined, Variant::Start).await.map_err(no_evidence)?;
        let before = sitting.run_all(&contract.clauses(), CheckPhase::Before, Some(&copy)).await?;
        let (opened, by_products) = (SystemTime::now(), Mutex::new(ByProducts::new(Vec::new(), base.clone())));
        Ok(Self { contract, base, before, pins, opened, by_products, began_in_copy: true, inherited: Vec::new() })
    }

    /// Holds the working tree to what the agent's own runs left for review.
    pub async fn inherit(&mut self, sitting: Sitting<'_>) -> Result<(), Stop> {
        let awaiting = self.pins.inherit(&sitting.court.state_dir).await.map_err(no_evidence)?;
        self.inherited =
            awaiting.iter().map(|it| format!("{} awaits review ({})", it.path.display(), it.what)).collect();
        Ok(())
    }

    /// Rules on `commit`, or else on the working tree.
    pub async fn rule(&self, sitting: Sitting<'_>, commit: Option<Snapshot>) -> Result<Ruling, Stop> {
        let clauses = self.contract.clauses();
        let mut ruling = match commit {
            Some(tree) => {
                let examined = self.pins.examine(&tree).await.map_err(no_evidence)?;
                let copy = self.pins.copy(&examined, Variant::Final).await.map_err(no_evidence)?;
                let after = sitting.run_all(&clauses, CheckPhase::After, Some(&copy)).await?;
                self.undecided(sitting, tree, after).await?
            }
            None => self.check_working_tree(sitting, &clauses).await?,
        };
        for (before, after) in self.before.iter().zip(&mut ruling.after) {
            // The runner had its say before, so silence now means that something ended it early.
            if after.state == State::Passed && after.counts.is_none() && tally(before).is_some_and(|(run, _)| run > 0) {
                after.state = State::NoTests;
            }
        }
        if ruling.after.iter().any(|finding| finding.state != State::Passed) {
            return Ok(ruling);
        }

        let examined = self.pins.examine(&ruling.tree).await.map_err(no_evidence)?;
        self.compare_counts(&clauses, &mut ruling);
        self.put_back(sitting, &clauses, &examined, &mut ruling).await?;
        ruling.doubts.extend((!ruling.strays.is_empty()).then(|| format!("out of scope: {}", list(&ruling.strays))));
        ruling.doubts.extend_from_slice(&self.inherited);
        if !self.began_in_copy && ruling.changes.is_empty() && self.before.iter().any(is_red) {
            ruling.doubts.push("the checks pass now, but no file changed: the cause lies outside the tree".into());
        }
        ruling.verdict = if !ruling.doubts.is_empty() {
            Verdict::NeedsReview
        } else if self.was_red(sitting, &clauses, &examined, &mut ruling).await? {
            Verdict::Verified
        } else {
            Verdict::Unbroken
        };
        Ok(ruling)
    }

    pub fn by_products(&self) -> Vec<PathBuf> {
        self.by_products.lock().untouched.iter().cloned().collect()
    }

    /// What is left of a ruling once the files have become `tree`.
    pub async fn void(&self, sitting: Sitting<'_>, ruling: Ruling, tree: Snapshot) -> Result<Ruling, Stop> {
        let moved: Vec<_> =
            changes(sitting, &ruling.tree, &tree).await?.into_iter().map(|change| change.path).collect();
        let doubts = [ruling.doubts, vec![format!("changed after the checks ran: {}", list(&moved))]].concat();
        let verdict = ruling.verdict.min(Verdict::NeedsReview);
        Ok(Ruling { verdict, doubts, ..self.undecided(sitting, tree, ruling.after).await? })
    }

    pub async fn unchecked(&self, sitting: Sitting<'_>, tree: Snapshot) -> Result<Ruling, Stop> {
        Ok(Ruling { verdict: Verdict::Unchecked, ..self.undecided(sitting, tree, Vec::new()).await? })
    }

    /// A ruling of `failed` on `tree`, which checks may yet improve.
    async fn undecided(&self, sitting: Sitting<'_>, tree: Snapshot, after: Vec<Finding>) -> Result<Ruling, Stop> {
        let mut changes = changes(sitting, &self.base, &tree).await?;
        let by_products = self.by_products.lock().untouched.clone();
        changes.retain(|change| !by_products.contains(&change.path));
        let in_scope = self.contract.scope().map_err(Stop::error)?;
        let mut strays = self.pins.strays();
        strays.extend(changes.iter().map(|change| change.path.clone()).filter(|path| !in_scope(path)));
        strays.sort();
        strays.dedup();
        let (doubts, notes, floors) = (Vec::new(), Vec::new(), self.floors(&self.contract.clauses()));
        Ok(Ruling {
            verdict: Verdict::Failed,
            tree,
            after,
            changes,
            strays,
            pinned: Vec::new(),
            doubts,
            notes,
            pins_cleared: false,
            floors,
        })
    }

    /// Remembers what still needs a person, so that a later run cannot start from it and call it green.
    pub async fn close(&self, ruling: &Ruling) -> Result<(), PinError> {
        let left = Left { pinned: !ruling.pins_cleared, strays: ruling.strays.clone(), floors: ruling.floors.clone() };
        self.pins.close(&ruling.tree, left).await
    }

    /// A pass counts only for the tree that it ran on, so the checks run again if they changed it.
    async fn check_working_tree(&self, sitting: Sitting<'_>, clauses: &[Clause<'_>]) -> Result<Ruling, Stop> {
        let (mut tree, mut made) = (sitting.snapshot().await?, self.by_products.lock().clone());
        if !made.untouched.is_empty() {
            for change in changes(sitting, &made.left, &tree).await? {
                made.untouched.remove(&change.path);
            }
        }
        freshen(&sitting.court.snapshots, self.opened);
        let mut round = 0;
        loop {
            round += 1;
            let after = sitting.run_all(clauses, CheckPhase::After, None).await?;
            let checked = std::mem::replace(&mut tree, sitting.snapshot().await?);
            let mut moved = changes(sitting, &checked, &tree).await?;
            moved.retain(|change| !made.written.contains(&change.path));
            moved.iter().filter(|change| change.kind == ChangeKind::Added).for_each(|new| made.add(new.path.clone()));
            if moved.is_empty() || round == MAX_ROUNDS || after.iter().any(|finding| finding.state != State::Passed) {
                *self.by_products.lock() = ByProducts { left: tree.clone(), ..made };
                let mut ruling = self.undecided(sitting, tree, after).await?;
                let moved: Vec<_> = moved.into_iter().map(|change| change.path).collect();
                ruling.doubts.extend(
                    (round == MAX_ROUNDS && !moved.is_empty())
                        .then(|| format!("the checks keep changing {}", list(&moved))),
                );
                return Ok(ruling);
            }
        }
    }

    /// What each check has to live up to: its first run, or an earlier one whose drop nobody has accepted.
    fn floors(&self, clauses: &[Clause<'_>]) -> BTreeMap<String, Tally> {
        let mut floors = self.pins.floors();
        for (clause, before) in clauses.iter().zip(&self.before) {
            if let Some((run, skipped)) = tally(before) {
                floors.entry(clause.key()).and_modify(|floor| floor.0 = floor.0.max(run)).or_insert((run, skipped));
            }
        }
        floors
    }

    fn compare_counts(&self, clauses: &[Clause<'_>], ruling: &mut Ruling) {
        for ((clause, before), after) in clauses.iter().zip(&self.before).zip(&ruling.after) {
            let Some((floor, now)) = ruling.floors.get(&clause.key()).copied().zip(tally(after)) else { continue };
            // A failing run may have stopped before it came to tests that were always skipped.
            let came_further = before.state != State::Passed && now.0 > floor.0;
            let label = &clause.label;
            if now.0 < floor.0 {
                ruling.doubts.push(format!("`{label}` ran {} tests, and {} before", now.0, floor.0));
            } else if now.1 > floor.1 && !came_further && floor.0 > 0 {
                ruling.doubts.push(format!("`{label}` skipped {} tests, and {} before", now.1, floor.1));
            } else {
                ruling.floors.remove(&clause.key());
            }
        }
    }
}

/// Cargo and Make go by modification times, and would take old output for that of a file that was backdated.
fn freshen(snapshots: &Snapshots, since: SystemTime) {
    let Some(root) = snapshots.workspace() else { return };
    for file in snapshots.touched_since(since).iter().filter(|file| file.is_backdated) {
        // Only a file's owner can have backdated it, so a refusal loses nothing.
        let _ = File::open(root.join(&file.path)).and_then(|file| file.set_modified(SystemTime::now()));
    }
}

/// A runner that is missing, or has no tests to run, says nothing about the code.
fn is_red(finding: &Finding) -> bool {
    matches!(finding.state, State::Failed | State::TimedOut)
}

fn tally(finding: &Finding) -> Option<Tally> {
    finding.counts.map(|counts| (counts.passed + counts.failed, counts.skipped))
}

async fn changes(sitting: Sitting<'_>, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>, Stop> {
    if from == to { Ok(Vec::new()) } else { sitting.court.snapshots.changes(from, to).await.map_err(no_evidence) }
}

async fn record_pins(
    sitting: Sitting<'_>,
    contract: &Contract,
    base: &Snapshot,
    remembers: bool,
) -> Result<Pins, Stop> {
    let court = sitting.court;
    let site = Site {
        snapshots: court.snapshots.clone(),
        workspace: court.snapshots.workspace().unwrap_or(&court.cwd).to_owned(),
        cwd: court.cwd.clone(),
        state_dir: remembers.then(|| court.state_dir.clone()),
    };
    Pins::record(site, base, &contract.commands(), &contract.unpin).await.map_err(no_evidence)
}

pub fn list(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 10;
    let names: Vec<_> = paths.iter().take(SHOWN).map(|path| path.to_string_lossy()).collect();
    match paths.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
