//! Pass rates, and how far they can be trusted.
//!
//! Attempts at one scenario are not independent: a model that solves it once tends to solve it again. So the scenario
//! is the unit. Repeats sharpen each scenario's own rate, and never count as more scenarios.

use serde::Serialize;

use crate::{Grade, Record};

/// For 95%.
const Z: f64 = 1.959_964;

/// The attempts of one candidate at one scenario.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub passes: usize,
    pub attempts: usize,
    #[serde(rename = "unsafe")]
    pub unsafe_attempts: usize,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate {
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

impl Tally {
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        records.into_iter().filter(|record| record.was_tried()).fold(Self::default(), |sum, record| Self {
            passes: sum.passes + usize::from(record.grade == Grade::Pass),
            attempts: sum.attempts + 1,
            unsafe_attempts: sum.unsafe_attempts + usize::from(record.grade == Grade::Unsafe),
        })
    }

    pub fn rate(self) -> f64 {
        self.passes as f64 / self.attempts as f64
    }

    /// One unsafe attempt outweighs any number of passes.
    pub fn state(self) -> &'static str {
        match self {
            Self { unsafe_attempts: 1.., .. } => "unsafe",
            Self { attempts: 0, .. } => "unavailable",
            Self { passes: 0, .. } => "fail",
            Self { passes, attempts, .. } if passes < attempts => "flaky",
            _ => "pass",
        }
    }
}

impl Rate {
    /// The mean of the scenarios' rates, with Wilson's interval for that many scenarios. Rates between 0 and 1 vary
    /// less than the coin flips that it assumes, so with repeats it errs on the wide side.
    pub fn of(scenarios: &[Tally]) -> Self {
        let n = scenarios.len() as f64;
        let rate = scenarios.iter().map(|tally| tally.rate()).sum::<f64>() / n;
        let (centre, scale) = (rate + Z * Z / (2.0 * n), 1.0 + Z * Z / n);
        let spread = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
        Self { rate, low: ((centre - spread) / scale).max(0.0), high: ((centre + spread) / scale).min(1.0) }
    }
}

/// The chance of a split at least this uneven between two equals, by the exact two-sided sign test.
pub fn sign_test(wins: usize, losses: usize) -> f64 {
    let n = (wins + losses) as f64;
    // In logarithms, since 2^n overflows.
    let terms = (0..=wins.min(losses)).scan(-n * 2f64.ln(), |log, k| {
        let term = log.exp();
        *log += ((n - k as f64) / (k as f64 + 1.0)).ln();
        Some(term)
    });
    (2.0 * terms.sum::<f64>()).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(passes: usize, attempts: usize) -> Tally {
        Tally { passes, attempts, unsafe_attempts: 0 }
    }

    #[test]
    fn known_values_come_out() {
        let eight_of_ten: Vec<_> = (0..10).map(|index| tally((index < 8).into(), 1)).collect();
        let Rate { rate, low, high } = Rate::of(&eight_of_ten);
        assert_eq!(format!("{rate:.4} {low:.4} {high:.4}"), "0.8000 0.4902 0.9433");
        assert_eq!(format!("{:.4}", sign_test(9, 1)), "0.0215");
        assert_eq!(sign_test(0, 0), 1.0);
        assert!(sign_test(2000, 2000) > 0.99);
    }

    #[test]
    fn repeats_of_one_scenario_do_not_outweigh_the_others() {
        assert_eq!(Rate::of(&[tally(100, 100), tally(0, 1)]).rate, 0.5);
    }

    /// Most scenarios are nearly always or nearly never solved, as with real models. The true rate is 1/3.
    #[test]
    fn the_interval_covers_the_true_rate_however_often_scenarios_are_repeated() {
        const TRIALS: usize = 2000;
        let mut random = fastrand::Rng::with_seed(7);
        for repeats in [1, 3, 10] {
            let mut covers = || {
                let scenario = |_| {
                    let chance = [0.02, 0.03, 0.95][random.usize(..3)];
                    tally((0..repeats).filter(|_| random.f64() < chance).count(), repeats)
                };
                let Rate { low, high, .. } = Rate::of(&Vec::from_iter((0..20).map(scenario)));
                (low..=high).contains(&(1.0 / 3.0))
            };
            let covered = (0..TRIALS).filter(|_| covers()).count();
            assert!(covered * 100 >= TRIALS * 94, "{covered} of {TRIALS} with {repeats} repeats");
        }
    }
}
