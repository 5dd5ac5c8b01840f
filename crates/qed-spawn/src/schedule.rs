//! Which children may start: a mission in memory, which lasts for as long as any has not ended.

use std::collections::HashMap;

use qed_agent::Verdict;
use qed_mission::{Amounts, Command, Ending, Event, Fence, Mission, Plan, Resource, Task, Work};
use tokio::sync::oneshot;

#[derive(Default)]
pub struct Schedule {
    mission: Option<Mission>,
    /// By id, for the tasks that wait.
    starts: HashMap<String, oneshot::Sender<()>>,
}

impl Schedule {
    /// A task's id that is like `label`, and not in the mission or among `others`.
    pub fn id_for(&self, label: &str, others: &[String]) -> String {
        let plain: String = label
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' })
            .take(50)
            .collect();
        let stem = Some(plain.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("child");
        let is_free =
            |id: &String| !others.contains(id) && self.mission.as_ref().is_none_or(|it| it.task(id).is_none());
        std::iter::once(stem.to_owned()).chain((2..).map(|n| format!("{stem}-{n}"))).find(is_free).unwrap_or_default()
    }

    pub fn check(&self, tasks: &[Task]) -> Result<(), String> {
        let earlier: Vec<_> = self.mission.iter().flat_map(|it| &it.tasks).map(|node| node.task.id.as_str()).collect();
        qed_mission::check_tasks(tasks, &earlier)
    }

    /// Each receiver hears when its task may start. The tasks must have passed [`check`](Self::check).
    pub fn add(&mut self, tasks: Vec<Task>, fan_out: usize) -> Vec<oneshot::Receiver<()>> {
        let channel = |task: &Task| {
            let (sender, receiver) = oneshot::channel();
            self.starts.insert(task.id.clone(), sender);
            receiver
        };
        let receivers = tasks.iter().map(channel).collect();
        if self.mission.is_some() {
            self.step(Event::Add { tasks });
        } else {
            let budget = Amounts::from([(Resource::FanOut, fan_out as f64)]);
            self.mission = Some(Mission::new(Plan { tasks, budget, ..Plan::default() }));
            self.step(Event::Start { base: String::new(), caps: Amounts::default() });
        }
        receivers
    }

    /// One that has not started is passed over when its turn comes.
    pub fn end(&mut self, id: &str) {
        self.starts.remove(id);
        let job = self.mission.iter().flat_map(|it| it.jobs.values()).find(|job| job.work.task() == Some(id));
        if let Some(fence) = job.map(|job| job.fence) {
            self.step(ended(fence));
        }
    }

    fn step(&mut self, event: Event) {
        let mut events = vec![event];
        while let (Some(event), Some(mission)) = (events.pop(), &mut self.mission) {
            for command in mission.step(0, event).unwrap_or_default() {
                let Command::Run(job) = command else { continue };
                match job.work {
                    Work::Attempt { task } => {
                        let has_started = self.starts.remove(&task).is_some_and(|start| start.send(()).is_ok());
                        events.extend((!has_started).then(|| ended(job.fence)));
                    }
                    // All have ended, and it is the parent's gate that judges the work.
                    _ => self.mission = None,
                }
            }
        }
    }
}

/// How a child ended is for its parent to weigh, so none is tried again.
fn ended(fence: Fence) -> Event {
    Event::Ended { fence, ending: Ending::Worked { verdict: Verdict::Unchecked, commit: None, lines: 0, reason: None } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_is_added_or_given_up_order_and_fan_out_hold_and_all_get_their_turn() {
        for seed in 0..300 {
            let (mut random, mut schedule) = (fastrand::Rng::with_seed(seed), Schedule::default());
            let mut open: Vec<(Task, Option<oneshot::Receiver<()>>)> = Vec::new();
            for round in 0.. {
                if round < 12 && random.bool() {
                    let after = open.iter().filter(|_| random.u8(..4) == 0).map(|(task, _)| task.id.clone()).collect();
                    let task =
                        Task { id: schedule.id_for("a child", &[]), goal: "go".into(), after, ..Task::default() };
                    schedule.check(std::slice::from_ref(&task)).unwrap();
                    open.push((task.clone(), schedule.add(vec![task], 3).pop()));
                } else if !open.is_empty() {
                    schedule.end(&open.remove(random.usize(..open.len())).0.id);
                } else if round >= 12 {
                    break;
                }
                for (_, start) in &mut open {
                    start.take_if(|start| start.try_recv().is_ok());
                }
                let started: Vec<_> = open.iter().filter(|(_, start)| start.is_none()).collect();
                assert!(started.len() <= 3 && started.is_empty() == open.is_empty(), "seed {seed}");
                let is_open = |id: &String| open.iter().any(|(task, _)| task.id == *id);
                assert!(started.iter().all(|(task, _)| !task.after.iter().any(is_open)), "seed {seed}");
            }
            assert!(schedule.mission.is_none(), "seed {seed}");
        }
    }
}
