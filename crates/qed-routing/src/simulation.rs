//! Routing among simulated models whose success rates and prices are known. `--nocapture` shows the figures.

#![allow(clippy::print_stdout, reason = "the figures are for the manual")]

use fastrand::Rng;

use crate::*;

const KINDS: [Kind; 2] = [Kind::Fix, Kind::Feature];

/// Its mean cost for a try, and its success rate with each of `KINDS`.
#[derive(Clone, Copy)]
struct Model(f64, [f64; 2]);

fn attempt(models: &[Model], index: usize, kind: usize, at: usize, rng: &mut Rng) -> Outcome {
    let Model(cost, rates) = models[index];
    Outcome {
        at: at as i64,
        source: Source::Run,
        scenario: None,
        kind: KINDS[kind],
        strategy: Strategy { model: index.to_string(), topology: Topology::Agent, retrieval: false },
        verified: rng.f64() < rates[kind],
        is_unsafe: false,
        // Skewed, as real costs are, with a mean of `cost`.
        cost: Some(cost * (0.4 - 0.6 * (1.0 - rng.f64()).ln())),
        turns: rng.u64(5..20),
    }
}

fn question(models: &[Model], outcomes: &[Outcome], kind: Kind) -> Question {
    // Models differ in how many tokens they spend, so a list price is only a hint.
    let price = |index: usize| models[index].0 * [1.0, 1.4, 0.7][index % 3];
    Question {
        features: Features { kind, ..Features::default() },
        models: (0..models.len()).map(|index| Offer { model: index.to_string(), price: Some(price(index)) }).collect(),
        topologies: vec![Topology::Agent],
        min_success: 0.2,
        may_try: true,
        evidence: weigh(outcomes, Some(kind)),
        ..Question::default()
    }
}

/// Routes more tasks, and returns their expected cost per verified task over that of the best choices.
fn work(models: &[Model], tasks: usize, outcomes: &mut Vec<Outcome>, rng: &mut Rng) -> f64 {
    let (mut own, mut best) = ((0.0, 0.0), (0.0, 0.0));
    for _ in 0..tasks {
        let kind = rng.usize(..KINDS.len());
        let index = question(models, outcomes, KINDS[kind]).decide().unwrap().route.strategy.model.parse().unwrap();
        outcomes.push(attempt(models, index, kind, outcomes.len(), rng));
        let ideal = models.iter().min_by(|a, b| (a.0 / a.1[kind]).total_cmp(&(b.0 / b.1[kind]))).unwrap();
        for (total, Model(cost, rates)) in [(&mut own, &models[index]), (&mut best, ideal)] {
            *total = (total.0 + cost, total.1 + rates[kind]);
        }
    }
    (own.0 / own.1) / (best.0 / best.1)
}

fn seeds(usually: u64) -> impl Iterator<Item = Rng> {
    (0..std::env::var("QED_SEEDS").map_or(usually, |count| count.parse().unwrap())).map(Rng::with_seed)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn series(phases: &[(Model, usize)], rng: &mut Rng) -> Vec<Outcome> {
    let models = phases.iter().flat_map(|(model, count)| std::iter::repeat_n(*model, *count));
    models.enumerate().map(|(at, model)| attempt(&[model], 0, rng.usize(..2), at, rng)).collect()
}

/// How many outcomes it took until a drift was reported.
fn first_alarm(outcomes: &[Outcome]) -> Option<usize> {
    let outcomes: Vec<_> = outcomes.iter().collect();
    (1..=outcomes.len()).find(|count| crate::drift::latest(&outcomes[..*count]).is_some())
}

#[test]
fn from_no_data_it_comes_within_a_tenth_of_the_best_cost_with_its_trials_counted() {
    let even = |cost, rate| Model(cost, [rate; 2]);
    for (world, models) in [
        ("cheapest is best", vec![even(1.0, 0.9), even(0.4, 0.8), even(0.15, 0.6)]),
        ("middle is best", vec![even(1.0, 0.9), even(0.3, 0.75), even(0.15, 0.22), even(5.0, 0.95)]),
        ("dearest is best", vec![even(0.5, 0.25), even(0.7, 0.45), even(1.0, 0.92)]),
        ("close", vec![even(0.5, 0.6), even(0.55, 0.75), even(0.45, 0.55), even(0.6, 0.7)]),
        ("by kind", vec![even(0.6, 0.85), Model(0.3, [0.85, 0.22])]),
    ] {
        let ratios: Vec<_> = seeds(6).map(|mut rng| work(&models, 500, &mut Vec::new(), &mut rng)).collect();
        let within = ratios.iter().filter(|ratio| **ratio <= 1.1).count();
        println!("{world}: {:.3} of the best; {within} of {} within 10%", mean(&ratios), ratios.len());
        assert!(mean(&ratios) <= 1.1, "{world}: {ratios:?}");
    }
}

#[test]
fn it_leaves_a_model_that_has_got_worse() {
    let (good, spare) = (Model(0.3, [0.85; 2]), Model(0.5, [0.8; 2]));
    for worse in [Model(0.3, [0.25; 2]), Model(1.2, [0.85; 2])] {
        let after_the_change = |mut rng: Rng| {
            let mut outcomes = Vec::new();
            work(&[good, spare], 150, &mut outcomes, &mut rng);
            work(&[worse, spare], 50, &mut outcomes, &mut rng);
            work(&[worse, spare], 100, &mut outcomes, &mut rng)
        };
        let ratios: Vec<_> = seeds(8).map(after_the_change).collect();
        println!("from 50 tasks after a change: {:.3} of the best", mean(&ratios));
        assert!(mean(&ratios) <= 1.1, "{ratios:?}");
    }
}

#[test]
fn a_drift_is_noticed_soon() {
    let steady = Model(0.3, [0.85; 2]);
    for (change, worse) in [("85% to 40%", Model(0.3, [0.4; 2])), ("three times the cost", Model(0.9, [0.85; 2]))] {
        let delay = |mut rng: Rng| first_alarm(&series(&[(steady, 100), (worse, 100)], &mut rng));
        let mut delays: Vec<_> = seeds(20).map(|rng| delay(rng).map_or(i64::MAX, |at| at as i64 - 100)).collect();
        delays.sort_unstable();
        let (median, missed) = (delays[delays.len() / 2], delays.iter().filter(|it| **it == i64::MAX).count());
        println!("{change}: noticed after a median of {median} outcomes; {missed} of {} missed", delays.len());
        assert!((1..=30).contains(&median) && missed * 20 <= delays.len(), "{change}: {delays:?}");
    }
}

#[test]
fn steady_models_seldom_raise_an_alarm_however_often_they_are_looked_at() {
    let has_alarm = |mut rng: Rng| {
        let model = Model(0.3, [0.2 + 0.75 * rng.f64(), 0.2 + 0.75 * rng.f64()]);
        first_alarm(&series(&[(model, 200)], &mut rng)).is_some()
    };
    let alarms: Vec<_> = seeds(60).map(has_alarm).collect();
    let count = alarms.iter().filter(|it| **it).count();
    println!("false alarms: {count} of {} histories of 200 outcomes", alarms.len());
    assert!(count * 20 <= alarms.len());
}

#[test]
fn harder_work_is_no_drift() {
    let (models, rng) = ([Model(0.3, [0.95, 0.2])], &mut Rng::with_seed(1));
    let outcomes: Vec<_> = (0..200).map(|at| attempt(&models, 0, at / 100, at, rng)).collect();
    assert_eq!(first_alarm(&outcomes), None);
}

#[test]
fn the_order_of_the_outcomes_does_not_matter() {
    let (models, rng, mut outcomes) = ([Model(0.3, [0.5; 2]), Model(0.5, [0.8; 2])], &mut Rng::with_seed(2), vec![]);
    work(&models, 60, &mut outcomes, rng);
    let asked = question(&models, &outcomes, Kind::Fix);
    rng.shuffle(&mut outcomes);
    assert_eq!(question(&models, &outcomes, Kind::Fix), asked);
}

#[test]
fn what_is_unpriced_unsafe_or_hopeless_does_not_win_by_being_cheap() {
    let models = [Model(0.01, [1.0; 2]), Model(1.0, [1.0; 2])];
    let winner = |spoil: fn(&mut Outcome)| {
        let rng = &mut Rng::with_seed(3);
        let mut outcomes: Vec<_> = (0..40).map(|at| attempt(&models, at % 2, 0, at, rng)).collect();
        outcomes.iter_mut().step_by(2).for_each(spoil);
        Question { may_try: false, ..question(&models, &outcomes, Kind::Fix) }.decide().unwrap().route.strategy.model
    };
    assert_eq!(winner(|_| {}), "0");
    assert_eq!(winner(|it| it.cost = None), "1");
    assert_eq!(winner(|it| it.is_unsafe = it.at == 0), "1");
    assert_eq!(winner(|it| (it.cost, it.verified) = (Some(0.0), it.at == 20)), "1");
}

#[test]
fn tries_at_one_scenario_count_for_little() {
    let mut outcomes = series(&[(Model(0.3, [1.0; 2]), 30)], &mut Rng::with_seed(4));
    outcomes.iter_mut().for_each(|it| it.scenario = Some("same".into()));
    assert_eq!(weigh(&outcomes, None)[0].weight.round(), 3.0);
}

#[test]
fn a_policy_is_faulted_only_by_a_change_for_the_worse_that_it_did_not_know_of() {
    let (cheap, dear) = (Model(0.1, [1.0; 2]), Model(2.0, [1.0; 2]));
    for (phases, known, is_faulted) in
        [([cheap, dear], 40, true), ([cheap, dear], 70, false), ([dear, cheap], 40, false)]
    {
        let outcomes = series(&phases.map(|model| (model, 40)), &mut Rng::with_seed(5));
        let policy = Policy::generate(|kind| question(&[cheap], &outcomes[..known], kind));
        assert_eq!(!policy.faults(|kind| question(&[cheap], &outcomes, kind)).is_empty(), is_faulted);
    }
}
