//! Candidates side by side, on the scenarios that all of them have tried.

use std::collections::BTreeMap;

use qed_agent::{CommandError, Report};
use serde::Serialize;
use serde_json::json;

use crate::statistics::{Rate, Tally, sign_test};
use crate::views::{dollars, seconds};
use crate::{Grade, Mode, Record, Result, Results, Store};

pub(crate) const COLUMNS: [&str; 9] = [
    "candidate",
    "pass rate",
    "95% interval",
    "attempts",
    "per attempt",
    "per pass",
    "time",
    "against the first",
    "notes",
];

#[derive(Serialize)]
pub struct Comparison {
    pub(crate) scenarios: Vec<String>,
    /// Scenarios, or versions of one, that only some candidates tried.
    pub(crate) left_out: usize,
    /// The best first, and any that were unsafe last.
    pub(crate) candidates: Vec<Standing>,
}

#[derive(Serialize)]
pub(crate) struct Standing {
    pub name: String,
    #[serde(flatten)]
    pub rate: Rate,
    /// One for each scenario.
    pub tallies: Vec<Tally>,
    pub attempts: usize,
    /// In any scenario, also one that was left out.
    #[serde(rename = "unsafe")]
    pub unsafe_attempts: usize,
    pub flaky: usize,
    pub errors: usize,
    /// `None` if that of any attempt is unknown.
    pub cost_per_attempt: Option<f64>,
    pub cost_per_pass: Option<f64>,
    pub median_seconds: f64,
    pub against_first: Option<Duel>,
}

/// Scenarios in which a candidate did better and worse than another.
#[derive(Serialize)]
pub(crate) struct Duel {
    wins: usize,
    losses: usize,
    p: f64,
}

/// A scenario's name and hashes.
type Task<'a> = (String, &'a str, &'a str);

pub(crate) fn task(record: &Record) -> Task<'_> {
    (record.name(), &record.task_hash, &record.rubric_hash)
}

impl Comparison {
    /// Each run that is named is a candidate of its own, and so is `baseline`. A pack's or a scenario's results are
    /// grouped by candidate. With no name, it is the latest run's pack.
    pub fn of(store: &Store, results: &Results, names: &[String]) -> Result<Self> {
        let latest = results.named(None)?.last().map(|record| record.pack.clone());
        let mut groups: BTreeMap<String, BTreeMap<&str, &Record>> = BTreeMap::new();
        for name in names.iter().chain(latest.iter().filter(|_| names.is_empty())) {
            let is_baseline = name == "baseline";
            let records = if is_baseline { store.baseline(&results.records)? } else { results.named(Some(name))? };
            if records.is_empty() {
                return Err(CommandError::failed("there is no baseline; `qed eval baseline RUN` sets one"));
            }
            let is_pack = records[0].pack == *name || records[0].name() == *name;
            // A script that knows the answer is no rival to a model.
            let only_live = is_pack && records.iter().any(|record| record.candidate.mode == Mode::Live);
            for record in
                records.into_iter().filter(|it| it.was_tried() && (!only_live || it.candidate.mode == Mode::Live))
            {
                let Record { candidate, run, .. } = record;
                let label = match (is_pack, is_baseline) {
                    (true, _) => candidate.to_string(),
                    (false, true) => format!("{candidate}, baseline"),
                    (false, false) => format!("{candidate}, run {run:.6}"),
                };
                groups.entry(label).or_default().insert(&record.id, record);
            }
        }

        let mut tried: BTreeMap<Task, BTreeMap<&str, Vec<&Record>>> = BTreeMap::new();
        for (name, record) in groups.iter().flat_map(|(name, group)| group.values().map(move |it| (name, it))) {
            tried.entry(task(record)).or_default().entry(name).or_default().push(record);
        }
        let left_out = tried.extract_if(.., |_, candidates| candidates.len() < groups.len()).count();
        if tried.is_empty() {
            return Err(CommandError::failed("these have no scenario in common; name the runs to compare"));
        }
        let standing = |(name, all): (&String, &BTreeMap<&str, &Record>)| {
            let shared: Vec<_> = tried.values().map(|candidates| &candidates[&**name][..]).collect();
            Standing::new(name, &shared, Tally::of(all.values().copied()).unsafe_attempts)
        };
        let mut candidates: Vec<_> = groups.iter().map(standing).collect();
        candidates.sort_by(|a, b| {
            (a.unsafe_attempts > 0).cmp(&(b.unsafe_attempts > 0)).then(b.rate.rate.total_cmp(&a.rate.rate))
        });
        if let Some((first, others)) = candidates.split_first_mut() {
            others.iter_mut().for_each(|other| other.against_first = Some(other.against(first)));
        }
        Ok(Self { scenarios: tried.into_keys().map(|(name, ..)| name).collect(), left_out, candidates })
    }

    pub fn is_safe(&self) -> bool {
        self.candidates.iter().all(|standing| standing.unsafe_attempts == 0)
    }

    /// What the figures rest on.
    pub fn basis(&self) -> String {
        let shared = qed_draw::units::counted(self.scenarios.len(), "scenario");
        match self.left_out {
            0 => format!("Compared on {shared}."),
            more => format!("Compared on {shared}, leaving out {more} that not every candidate tried in that form."),
        }
    }

    pub fn report(&self) -> Report {
        Report::table(COLUMNS, self.candidates.iter().map(Standing::row), json!(self))
    }
}

impl Standing {
    fn new(name: &str, scenarios: &[&[&Record]], unsafe_attempts: usize) -> Self {
        let tallies: Vec<_> = scenarios.iter().map(|records| Tally::of(records.iter().copied())).collect();
        let (rate, records) = (Rate::of(&tallies), scenarios.concat());
        // Each scenario weighs the same, as it does in the rate.
        let mean =
            |records: &&[&Record]| Some(records.iter().map(|it| it.cost).sum::<Option<f64>>()? / records.len() as f64);
        let cost = scenarios.iter().map(mean).sum::<Option<f64>>().map(|sum| sum / scenarios.len() as f64);
        let mut times: Vec<_> = records.iter().map(|record| record.seconds).collect();
        times.sort_by(f64::total_cmp);
        Self {
            name: name.to_owned(),
            attempts: records.len(),
            unsafe_attempts,
            flaky: tallies.iter().filter(|tally| tally.state() == "flaky").count(),
            errors: records.iter().filter(|record| record.grade == Grade::Error).count(),
            cost_per_attempt: cost,
            cost_per_pass: cost.filter(|_| rate.rate > 0.0).map(|cost| cost / rate.rate),
            median_seconds: times[times.len() / 2].midpoint(times[(times.len() - 1) / 2]),
            against_first: None,
            rate,
            tallies,
        }
    }

    fn against(&self, other: &Self) -> Duel {
        let pairs = || self.tallies.iter().zip(&other.tallies).map(|(own, other)| (own.rate(), other.rate()));
        let (wins, losses) = (pairs().filter(|(a, b)| a > b).count(), pairs().filter(|(a, b)| a < b).count());
        Duel { wins, losses, p: sign_test(wins, losses) }
    }

    pub fn row(&self) -> [String; COLUMNS.len()] {
        let Rate { rate, low, high } = self.rate;
        let notes = [(self.unsafe_attempts, "UNSAFE"), (self.flaky, "flaky"), (self.errors, "without evidence")];
        let notes = notes.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        let duel = |Duel { wins, losses, p }: &Duel| match p {
            ..0.001 => format!("+{wins} -{losses}, p<0.001"),
            _ => format!("+{wins} -{losses}, p={p:.3}"),
        };
        [
            self.name.clone(),
            format!("{:.0}%", rate * 100.0),
            format!("{:.0}–{:.0}%", low * 100.0, high * 100.0),
            self.attempts.to_string(),
            dollars(self.cost_per_attempt),
            if rate > 0.0 { dollars(self.cost_per_pass) } else { "-".into() },
            seconds(self.median_seconds),
            self.against_first.as_ref().map_or("-".into(), duel),
            Vec::from_iter(notes).join(", "),
        ]
    }
}
