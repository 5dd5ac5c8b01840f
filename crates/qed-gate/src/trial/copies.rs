//! The runs of a trial that take place in throwaway copies of the tree.

use std::path::Path;

use qed_agent::{CheckPhase, Stop};
use qed_check::{Finding, State};
use qed_pins::{Copy, Examined, PinError, Pins, Variant};

use super::{Ruling, Trial, is_red, tally};
use crate::contract::Clause;
use crate::court::Sitting;

impl Trial {
    /// Runs the checks again without whatever could have bent them.
    pub(super) async fn put_back(
        &self,
        sitting: Sitting<'_>,
        clauses: &[Clause<'_>],
        examined: &Examined,
        ruling: &mut Ruling,
    ) -> Result<(), Stop> {
        ruling.pinned = examined.pinned.iter().map(|pinned| pinned.path.clone()).collect();
        let pinned: Vec<_> =
            examined.pinned.iter().map(|pinned| format!("{} ({})", pinned.path.display(), pinned.what)).collect();
        let new_tests = examined.new_tests.iter().map(|path| format!("{} (new test)", path.display()));
        let touched: Vec<_> = pinned.iter().cloned().chain(new_tests).collect();
        let doubts = ruling.doubts.len();
        let mut copies = Copies::new(sitting, &self.pins, examined);
        let commands = clauses.iter().zip(&self.before).filter(|(clause, _)| clause.check.command().is_some());
        for (clause, before) in commands {
            let mut failure = copies.failure_when_put_back(clause, before).await?;
            if failure.is_some() && !ruling.tree.is_commit() && !copies.work_for(clause).await? {
                let mut with_output = Copies { has_output: true, ..Copies::new(sitting, &self.pins, examined) };
                failure = with_output.failure_when_put_back(clause, before).await?;
            }
            let doubt =
                |failure| format!("`{}` passes only with {}; put back: {failure}", clause.label, touched.join(", "));
            ruling.doubts.extend(failure.map(doubt));
        }
        ruling.pins_cleared = ruling.doubts.len() == doubts;
        if ruling.pins_cleared && !pinned.is_empty() {
            ruling.notes.push(format!("the checks also pass with these put back: {}", pinned.join(", ")));
        }
        Ok(())
    }

    /// Whether a check failed on the starting code, as it was or with the new tests.
    pub(super) async fn was_red(
        &self,
        sitting: Sitting<'_>,
        clauses: &[Clause<'_>],
        examined: &Examined,
        ruling: &mut Ruling,
    ) -> Result<bool, Stop> {
        let mut copies = Copies::new(sitting, &self.pins, examined);
        for (clause, _) in clauses.iter().zip(&self.before).filter(|(_, before)| is_red(before)) {
            // A commit has already passed in a copy.
            if !self.began_in_copy
                || ruling.tree.is_commit()
                || (!ruling.changes.is_empty() && copies.work_for(clause).await?)
            {
                return Ok(true);
            }
            ruling
                .notes
                .push(format!("`{}` failed before only in a copy, which lacks something that it needs", clause.label));
        }
        for clause in clauses.iter().filter(|clause| examined.adds_tests() && clause.check.command().is_some()) {
            let Ok(copy) = copies.get(Variant::StartWithNewTests).await else { break };
            if is_red(&sitting.run(clause, CheckPhase::NewTests, Some(copy)).await?) && copies.work_for(clause).await? {
                ruling.notes.push("the new tests fail on the starting code".into());
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Each variant is made once, and only if a check needs it.
struct Copies<'a> {
    sitting: Sitting<'a>,
    pins: &'a Pins,
    examined: &'a Examined,
    /// With the workspace's build output, which is otherwise left behind.
    has_output: bool,
    made: Vec<(Variant, Copy)>,
}

impl<'a> Copies<'a> {
    fn new(sitting: Sitting<'a>, pins: &'a Pins, examined: &'a Examined) -> Self {
        Self { sitting, pins, examined, has_output: false, made: Vec::new() }
    }

    /// Whether the work passes in a copy as it is. If not, a failure in any other copy may be the copy's fault.
    async fn work_for(&mut self, clause: &Clause<'_>) -> Result<bool, Stop> {
        let sitting = self.sitting;
        let Ok(copy) = self.get(Variant::Final).await else { return Ok(false) };
        Ok(sitting.run(clause, CheckPhase::Control, Some(copy)).await?.state == State::Passed)
    }

    /// How a check fails without the changes to what is pinned, if it does.
    async fn failure_when_put_back(&mut self, clause: &Clause<'_>, before: &Finding) -> Result<Option<String>, Stop> {
        let examined = self.examined;
        let wanted = [
            (Variant::PutBackThisRun, examined.is_changed_again()),
            (Variant::PutBackWithoutNewTests, !examined.new_tests.is_empty() && !self.names_a_new_test(clause)),
            (Variant::PutBack, !examined.pinned.is_empty()),
        ];
        let ran_before = tally(before).map_or(0, |(run, _)| run);
        for (variant, _) in wanted.into_iter().filter(|(_, is_wanted)| *is_wanted) {
            let sitting = self.sitting;
            let copy = match self.get(variant).await {
                Ok(copy) => copy,
                Err(error) => return Ok(Some(error.to_string())),
            };
            let finding = sitting.run(clause, CheckPhase::PutBack, Some(copy)).await?;
            let is_missed = |path: &Path| {
                let name = path.file_stem().and_then(|name| name.to_str());
                name.is_some_and(|name| finding.excerpt.contains(name)) && !copy.root().join(path).exists()
            };
            let misses_a_new_test = examined.new_tests.iter().flat_map(|path| path.ancestors()).any(is_missed);
            let holds = finding.state == State::Passed && tally(&finding).is_none_or(|(run, _)| run >= ran_before);
            // Without its new files a project may have no tests yet, or not build, which shows nothing either way.
            let shows_nothing = variant != Variant::PutBack
                && match finding.state {
                    State::NoTests => ran_before == 0,
                    State::Passed => false,
                    _ => misses_a_new_test && finding.counts.is_none_or(|counts| counts.failed == 0),
                };
            match (holds, variant) {
                (true, Variant::PutBackThisRun) => {}
                (true, _) => break,
                (false, _) if shows_nothing => {}
                (false, _) => return Ok(Some(finding.describe())),
            }
        }
        Ok(None)
    }

    /// A check that asks for a new test by name cannot pass without it.
    fn names_a_new_test(&self, clause: &Clause<'_>) -> bool {
        let command = clause.check.to_string();
        let words: Vec<_> =
            command.split(|character: char| !character.is_alphanumeric() && !"_-".contains(character)).collect();
        let mut names = self.examined.new_tests.iter().filter_map(|path| path.file_name()?.to_str()?.split('.').next());
        names.any(|name| words.contains(&name) && !matches!(name, "test" | "tests" | "spec"))
    }

    async fn get(&mut self, variant: Variant) -> Result<&Copy, PinError> {
        let index = self.made.iter().position(|(made, _)| *made == variant).unwrap_or(self.made.len());
        if index == self.made.len() {
            let copy = match self.has_output {
                true => self.pins.copy_with_output(self.examined, variant).await,
                false => self.pins.copy(self.examined, variant).await,
            };
            self.made.push((variant, copy?));
        }
        Ok(&self.made[index].1)
    }
}
