use std::collections::BTreeMap;

use qed_mission::{Hold, Mission, Phase};
use serde_json::{from_value, json};

use super::*;

fn books(tasks: usize, turns: u32) -> Books {
    let tasks = Vec::from_iter((0..tasks).map(|number| json!({"id": format!("t{number}"), "goal": "g"})));
    let plan = json!({"goal": "g", "checks": "all", "budget": {"turns": turns}, "tasks": tasks});
    let mut mission = Mission::new(from_value(plan).unwrap());
    mission.step(0, Event::Start { base: "base".into(), caps: Amounts::default() }).unwrap();
    Books::new(Charter {
        trip: "trip".into(),
        posting: Default::default(),
        lease: Duration::from_secs(60),
        history_events: 100,
        mission,
        parcels: BTreeMap::new(),
        heard: 0,
        losses: BTreeMap::new(),
    })
}

fn offered(books: &Books) -> Vec<Fence> {
    books.offers().map(|job| job.fence).collect()
}

/// The turns that the job is lent.
fn claim(books: &mut Books, fence: Fence) -> Option<f64> {
    let grant = books.claim(0, Claim { fence, worker: "w".into(), caps: Amounts::default() })?;
    Some(grant.errand.excerpt.plan.budget.of(Resource::Turns))
}

fn succeed(books: &mut Books, fence: Fence, turns: f64) {
    let ending = match books.charter.mission.jobs.get(&fence).map(|job| &job.work) {
        Some(Work::Merge { .. }) => json!({"type": "merged", "commit": format!("merge {fence}")}),
        Some(Work::Verify(_)) => json!({"type": "judged", "verdict": "verified"}),
        _ => json!({"type": "worked", "verdict": "verified", "commit": format!("work {fence}"), "lines": 1}),
    };
    let back = Return { ending: from_value(ending).unwrap(), used: [(Resource::Turns, turns)].into(), parcel: None };
    books.settle(0, fence, Some(Outcome { worker: "w".into(), back: Some(back) }));
}

fn spent(books: &Books) -> f64 {
    books.charter.mission.spent.of(Resource::Turns)
}

#[test]
fn in_any_order_of_claims_losses_and_late_results_the_budget_holds_and_a_task_merges_once() {
    let mut finished = 0;
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let cap = random.u32(5..400);
        let (mut books, mut lent, mut used) = (books(12, cap), BTreeMap::new(), 0.0);
        while !books.is_at_rest() {
            let job = random.choice(books.charter.mission.jobs.values()).unwrap().clone();
            match lent.remove(&job.fence) {
                None if matches!(job.work, Work::Merge { .. }) => succeed(&mut books, job.fence, 0.0),
                None => lent.extend(claim(&mut books, job.fence).map(|turns| (job.fence, turns))),
                Some(slice) => {
                    let turns = f64::from(random.u32(0..=slice as u32));
                    used += turns;
                    if random.u8(..6) == 0 {
                        books.settle(0, job.fence, None);
                    }
                    succeed(&mut books, job.fence, turns);
                }
            }
            assert!(used <= spent(&books) && spent(&books) + lent.values().sum::<f64>() <= cap.into(), "seed {seed}");
        }
        let merged = Vec::from_iter(books.happenings.iter().filter_map(|it| match it {
            Happening::Ended { work, ending: Ending::Merged { .. }, .. } => work.task(),
            _ => None,
        }));
        assert_eq!(merged.len(), std::collections::BTreeSet::from_iter(&merged).len(), "seed {seed}");
        if books.charter.mission.phase == Phase::Done {
            assert_eq!(merged.len(), 12, "seed {seed}");
            finished += 1;
        }
    }
    assert!((1..200).contains(&finished), "{finished}");
}

#[test]
fn a_job_is_granted_once_and_one_that_is_handed_back_is_offered_again() {
    let mut books = books(1, 20);
    books.settle(0, 1, Some(Outcome { worker: "full".into(), back: None }));
    assert_eq!(offered(&books), [1]);
    assert_eq!([claim(&mut books, 1), claim(&mut books, 1)], [Some(10.0), None]);
}

#[test]
fn a_task_that_has_outgrown_the_budget_gets_its_whole_share_once_that_is_raised() {
    let mut books = books(1, 1);
    claim(&mut books, 1).unwrap();
    let resource = Resource::Turns;
    let back = Return { ending: Ending::Outgrown { resource }, used: [(resource, 1.0)].into(), parcel: None };
    books.settle(0, 1, Some(Outcome { worker: "w".into(), back: Some(back) }));
    assert!(claim(&mut books, 2).is_none() && books.is_at_rest());
    books.step(0, Event::Raise { task: None, budget: [(resource, 9.0)].into() });
    books.step(0, Event::Start { base: "base".into(), caps: Amounts::default() });
    assert_eq!(claim(&mut books, 3), Some(8.0));
}

#[test]
fn a_task_whose_workers_keep_dying_is_held() {
    let mut books = books(1, 1 << 20);
    for fence in 1..=MAX_KILLS.into() {
        claim(&mut books, fence).unwrap();
        books.settle(0, fence, None);
    }
    assert!(books.is_at_rest() && matches!(books.charter.mission.obstacle(), Some(Hold::Fault { .. })));
}

#[test]
fn an_event_that_home_sends_twice_counts_once() {
    let mut books = books(1, 20);
    for (serial, turns) in [(0, 30.0), (1, 40.0), (0, 30.0)] {
        books.hear(0, serial, Event::Raise { task: None, budget: [(Resource::Turns, turns)].into() });
    }
    assert_eq!(books.charter.mission.budget().of(Resource::Turns), 40.0);
}

#[test]
fn a_long_history_waits_for_its_jobs_until_it_nears_the_limit() {
    let mut books = books(2, 40);
    claim(&mut books, 1).unwrap();
    books.count(100);
    assert!(offered(&books).is_empty() && claim(&mut books, 2).is_none());
    assert!(books.is_wanted(1) && !books.is_ready_to_renew());
    books.count(LAST_EVENT);
    assert!(!books.is_wanted(1));
    books.settle(0, 1, Some(Outcome { worker: "w".into(), back: Some(Return::unbegun(Ending::Lost)) }));
    assert!(books.is_ready_to_renew() && books.charter.losses.is_empty());
    assert_eq!(offered(&Books::new(books.charter)), [2, 3]);
}

#[test]
fn news_comes_in_pages_and_the_state_with_the_last() {
    let mut books = books(PAGE / 2, 1000);
    while let Some(&fence) = offered(&books).first() {
        claim(&mut books, fence).unwrap();
        succeed(&mut books, fence, 0.0);
    }
    let pages = [0, PAGE, 2 * PAGE].map(|from| books.news(from));
    assert_eq!(pages.each_ref().map(|page| page.state.is_some()), [false, false, true]);
    assert_eq!(pages.map(|page| page.happenings).concat(), books.happenings);
}
