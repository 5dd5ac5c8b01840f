//! Random missions under random schedules, in which owners die, come back, and say things twice or late.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use qed_agent::Verdict;

use crate::*;

const SCHEDULES: u64 = 10_000;
const MAX_STEPS: usize = 20_000;
const METERED: [Resource; 4] = [Resource::Turns, Resource::Tokens, Resource::ToolCalls, Resource::Usd];

/// Knows what really happened, which the mission hears only through events.
struct World {
    rng: Rng,
    now: u64,
    mission: Mission,
    /// Those of owners that were given up for dead too.
    agents: Vec<Agent>,
    in_transit: Vec<Event>,
    used: Amounts,
    /// The tasks whose work each commit holds.
    commits: BTreeMap<String, Vec<String>>,
    /// The checks that passed on each commit, and whether a given one had been red.
    proofs: BTreeMap<String, (BTreeSet<String>, bool)>,
    published: String,
}

struct Agent {
    job: Job,
    serial: u64,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let count = rng.usize(..6);
        let mut budget: Amounts = Vec::from_iter(METERED.map(|it| (it, rng.u32(..40).into())))
            .into_iter()
            .filter(|_| rng.u8(..4) == 0)
            .collect();
        for resource in [Resource::Retries, Resource::FanOut, Resource::Minutes] {
            if rng.u8(..4) == 0 {
                budget.replace(&[(resource, rng.u32(1..4).into())].into());
            }
        }
        let plan = Plan {
            goal: "goal".into(),
            checks: vec!["all".into()],
            budget,
            tasks: tasks(&mut rng, "t", count),
            ..Plan::default()
        };
        let gates = rng.choice([vec![], vec![], vec![Gate::Review]]).unwrap();
        let mode = rng.choice([None, None, Some(Mode::Auto), Some(Mode::Manual)]).flatten();
        let mode = mode.filter(|_| plan.tasks.iter().all(|task| !task.optional));
        let plan = Plan { gates, mode, attempts: if count == 0 { rng.u32(..4) } else { 0 }, ..plan };
        plan.check().unwrap();
        let mission = if rng.u8(..4) == 0 { Mission::orchestrated(plan) } else { Mission::new(plan) };
        let (agents, in_transit, used, proofs, published) = Default::default();
        Self {
            rng,
            now: 0,
            mission,
            agents,
            in_transit,
            used,
            commits: [("base".into(), vec![])].into(),
            proofs,
            published,
        }
    }

    fn deliver(&mut self, event: Event) -> Result<(), Refusal> {
        self.now += self.rng.u64(..3000);
        let before = self.rng.bool().then(|| self.mission.clone());
        let stepped = self.mission.step(self.now, event);
        assert!(stepped.is_ok() || before.is_none_or(|before| before == self.mission), "a refusal changed the mission");
        for command in stepped? {
            match command {
                Command::Run(job) => assert_eq!(self.mission.jobs[&job.fence], job),
                Command::Revoke(_) => {}
                Command::Publish(commit) => self.published = commit,
            }
        }
        Ok(())
    }

    /// Sent again until it gets through, and sometimes once more.
    fn post(&mut self, event: Event) {
        self.in_transit.extend(std::iter::repeat_n(event, self.rng.usize(1..=2)));
    }

    fn act(&mut self) {
        let jobs: Vec<_> = self.mission.jobs.values().cloned().collect();
        let job = self.rng.choice(jobs);
        match (self.rng.u8(..100), job) {
            (0..20, Some(job)) => {
                let claim = Event::Claim { fence: job.fence, owner: "owner".into(), caps: Amounts::default() };
                if self.deliver(claim).is_ok() {
                    self.agents.push(Agent { job, serial: 0 });
                }
            }
            (20..23, Some(Job { fence, owner: Some(_), .. })) => {
                let is_really_dead = self.rng.bool();
                self.agents.retain(|agent| agent.job.fence != fence || !is_really_dead);
                self.post(Event::Ended { fence, ending: Ending::Lost });
            }
            (23..60, _) if !self.agents.is_empty() => {
                let agent = self.agents.swap_remove(self.rng.usize(..self.agents.len()));
                self.work(agent);
            }
            (60..97, _) if !self.in_transit.is_empty() => {
                let event = self.in_transit.swap_remove(self.rng.usize(..self.in_transit.len()));
                let _ = self.deliver(event);
            }
            (97, _) => self.mission = serde_json::from_str(&serde_json::to_string(&self.mission).unwrap()).unwrap(),
            (98, _) if self.rng.u8(..20) == 0 => {
                let event = self.rng.choice([Event::Pause, Event::Cancel]).unwrap();
                self.post(event);
            }
            (99, _) if self.mission.plan.mode.is_none() && self.rng.u8(..20) == 0 => {
                let tasks = tasks(&mut self.rng, &format!("late{}-", self.mission.tasks.len()), 1);
                let _ = self.deliver(Event::Add { tasks });
            }
            _ => self.deliver(Event::Tick).unwrap(),
        }
    }

    fn work(&mut self, mut agent: Agent) {
        let fence = agent.job.fence;
        if matches!(agent.job.work, Work::Merge { .. } | Work::Verify(_) | Work::Stage) || self.rng.bool() {
            let ending = self.ending(&agent.job);
            return self.post(Event::Ended { fence, ending });
        }
        agent.serial += 1;
        let (serial, amounts) =
            (agent.serial, Amounts::from(METERED.map(|resource| (resource, self.rng.u32(1..6).into()))));
        let reserve = Event::Reserve { fence, serial, amounts: amounts.clone() };
        let ending = match self.deliver(reserve.clone()) {
            Ok(()) => {
                let used: Amounts =
                    amounts.iter().map(|(it, most)| (it, self.rng.u32(..=most as u32).into())).collect();
                self.used.add(&used);
                self.post(reserve);
                self.post(Event::Settle { fence, serial, used });
                return self.agents.push(agent);
            }
            Err(Refusal::Spent(hold)) => Ending::Held { hold },
            Err(Refusal::Crowded(_)) => Ending::Crowded,
            Err(_) => Ending::Lost,
        };
        self.post(Event::Ended { fence, ending });
    }

    fn ending(&mut self, job: &Job) -> Ending {
        let commit = format!("commit {}", job.fence);
        let verdict = |rng: &mut Rng| match rng.u8(..12) {
            0 | 1 => Verdict::Failed,
            2 => Verdict::NeedsReview,
            3 => Verdict::Unbroken,
            _ => Verdict::Verified,
        };
        match (&job.work, self.rng.u8(..30)) {
            (_, 0) => Ending::setback(self.rng.choice([Class::Provider, Class::Crash]).unwrap(), "trouble"),
            (Work::Plan { .. }, _) => Ending::Planned { tasks: tasks(&mut self.rng, &format!("p{}-", job.fence), 3) },
            (Work::Grade, chance) => Ending::Graded { objection: (chance < 8).then(|| "unmet".into()), doubt: None },
            (Work::Stage, _) => Ending::Staged,
            (Work::Attempt { .. }, 1) => Ending::Blocked { reason: "cannot".into() },
            (Work::Attempt { .. }, 2) => Ending::setback(Class::Stall, "stuck"),
            (Work::Attempt { .. }, chance) => Ending::Worked {
                verdict: verdict(&mut self.rng),
                commit: (chance > 5).then_some(commit),
                lines: chance.into(),
                reason: None,
            },
            (Work::Merge { .. }, 1..6) => Ending::setback(Class::Conflict, "conflict"),
            (Work::Merge { task, .. }, _) => {
                self.commits
                    .insert(commit.clone(), [&self.commits[&job.head][..], std::slice::from_ref(task)].concat());
                Ending::Merged { commit }
            }
            (Work::Verify(group), _) => {
                let verdict = verdict(&mut self.rng);
                let (passed, was_red) = self.proofs.entry(job.head.clone()).or_default();
                passed.extend(group.checks.iter().filter(|_| verdict.is_acceptable()).cloned());
                *was_red |= verdict == Verdict::Verified && !group.is_proposed;
                Ending::Judged { verdict, reason: None }
            }
        }
    }

    fn run(&mut self) {
        self.deliver(Event::Start { base: "base".into(), caps: Amounts::default() }).unwrap();
        for _ in 0..MAX_STEPS {
            if self.mission.phase != Phase::Running {
                return self.audit();
            }
            assert!(!self.mission.jobs.is_empty(), "it runs with nothing to do");
            let working = self.mission.jobs.values().filter(|job| matches!(job.work, Work::Attempt { .. }));
            assert!(working.count() <= self.mission.fan_out());
            self.act();
        }
        panic!("it is stuck: {:#?}", self.mission);
    }

    fn audit(&self) {
        let mission = &self.mission;
        for resource in METERED.into_iter().chain([Resource::Retries]) {
            let counted = mission.spent.of(resource) + mission.held(resource, None);
            assert!(self.used.of(resource) <= counted, "{resource} went uncounted");
            assert!(mission.budget().cap(resource).is_none_or(|cap| counted <= cap), "{resource} is overspent");
        }
        assert_eq!(self.published, mission.head);
        assert!(mission.phase != Phase::Held || mission.obstacle().is_some(), "it is held for no reason");
        let merged = &self.commits[&mission.head];
        for Node { task, state, commit, .. } in &mission.tasks {
            let times = merged.iter().filter(|id| **id == task.id).count();
            assert_eq!(times, usize::from(*state == TaskState::Done && commit.is_some()), "merges of {}", task.id);
        }
        if mission.verdict.is_some_and(Verdict::is_acceptable) {
            let (passed, was_red) = &self.proofs[&mission.head];
            assert!(passed.contains("all") && (*was_red || mission.verdict != Some(Verdict::Verified)));
            for node in &mission.tasks {
                assert!(node.is_settled(), "{} was left out", node.task.id);
                let is_proved = node.task.checks.iter().all(|check| passed.contains(check));
                assert!(
                    node.state != TaskState::Done || (is_proved && node.verdict.is_some_and(Verdict::is_acceptable))
                );
            }
        }
    }
}

fn tasks(rng: &mut Rng, prefix: &str, count: usize) -> Vec<Task> {
    let task = |number: usize| Task {
        id: format!("{prefix}{number}"),
        goal: "goal".into(),
        checks: vec![format!("check {prefix}{number}")],
        after: (0..number).filter(|_| rng.u8(..3) == 0).map(|earlier| format!("{prefix}{earlier}")).collect(),
        needs: rng.choice([None, None, Some("gpu".to_owned())]).flatten().into_iter().collect(),
        budget: [(Resource::Turns, 6.0), (Resource::Minutes, 0.5)].into_iter().filter(|_| rng.u8(..12) == 0).collect(),
        optional: rng.u8(..4) == 0,
        ..Task::default()
    };
    (0..count).map(task).collect()
}

#[test]
fn no_schedule_verifies_what_was_not_proved_overspends_or_gets_stuck() {
    let mut ends = BTreeMap::<String, u32>::new();
    for seed in 0..SCHEDULES {
        let mut world = World::new(seed);
        world.run();
        while world.mission.phase == Phase::Review {
            world.deliver(Event::Close { closing: Closing::Accepted }).unwrap();
            if world.mission.phase == Phase::Ready {
                world.run();
            }
        }
        if world.mission.phase != Phase::Done && world.rng.bool() {
            let budget = Resource::ALL.into_iter().map(|resource| (resource, 500.0)).collect();
            world.deliver(Event::Raise { task: None, budget }).unwrap();
            world.deliver(Event::Reopen).unwrap();
            world.run();
        }
        *ends.entry(format!("{} {:?}", world.mission.phase, world.mission.verdict)).or_default() += 1;
    }
    for end in ["done Some(Verified)", "done Some(NeedsReview)", "failed Some(Failed)", "held None", "cancelled None"] {
        assert!(ends.get(end).is_some_and(|count| *count > 50), "too few end as {end}: {ends:?}");
    }
}
