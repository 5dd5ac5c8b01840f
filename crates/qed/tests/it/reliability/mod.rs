//! Damaged and oversized input, old data, and long runs with faults.

#[cfg(target_os = "linux")]
mod formats;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod soak;
mod streams;

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use qed_testkit::{Value, World, json};

/// An RPC client that keeps nothing of what it has read. qed is killed when this is dropped.
struct Driver {
    qed: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Driver {
    fn start(world: &World, flags: &[&str]) -> Self {
        let mut command = world.qed(&[&["--mode", "rpc", "--non-interactive"], flags].concat()).command();
        let mut qed = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(qed.stdout.take().unwrap()).lines(), qed }
    }

    fn send(&mut self, command: &Value) {
        self.qed.stdin.as_ref().unwrap().write_all(format!("{command}\n").as_bytes()).unwrap();
    }

    fn next(&mut self) -> Value {
        self.lines.next().expect("qed has ended").unwrap().parse().unwrap()
    }

    /// The run's result, or the response that refused it.
    fn prompt(&mut self, message: &str) -> Value {
        self.send(&json!({"type": "prompt", "message": message}));
        let mut result = Value::Null;
        loop {
            match self.next() {
                refusal if refusal["type"] == "response" && refusal["success"] == false => return refusal,
                record if record["type"] == "result" => result = record,
                record if record["type"] == "agent_settled" => return result,
                _ => {}
            }
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.qed.kill().and_then(|()| self.qed.wait()).ok();
    }
}

#[test]
fn a_number_sign_does_not_cut_a_goal_short() {
    let world = crate::world();
    world.write("~/m.yaml", "#1 of 2\ngoal: Mend bug #12 and #13 today # a remark\nbudget:\n  turns: 5 #3 at least\n");
    let id = world.run(&["mission", "create", world.path("~/m.yaml").to_str().unwrap()]).ok().stdout;
    world.run(&["mission", "show", id.trim()]).ok().stdout_has("Mend bug #12 and #13 today\n");
}

#[test]
fn a_no_break_space_in_a_check_is_kept_and_one_in_the_layout_is_a_space() {
    let text = "goal:\u{a0}Group digits\nchecks:\n\u{a0}\u{a0}- contains:a.txt:1\u{a0}000\n";
    let plan = qed_runner::checked_plan(qed_files::parse_untagged_yaml(text).unwrap(), "the file").unwrap();
    assert_eq!([&*plan.goal, &*plan.checks[0]], ["Group digits", "contains:a.txt:1\u{a0}000"]);
}

#[test]
fn fuzz_mission_files() {
    let sample = "goal: A\nchecks: [! b, c]\nbudget: {turns: 9, usd: 1.5}\nretries: {checks: 3}\npriority: 1\ntasks:\n  \
        - {id: d, goal: E, scope: [\"f/**\"], needs: g}\n  - id: h\n    goal: |\n      I #2\n    after: [d]\n";
    let read = |text: &str| qed_runner::checked_plan(qed_files::parse_untagged_yaml(text)?, "the file");
    assert_eq!(read(sample).unwrap().tasks.len(), 2);
    qed_fuzz::text(500, &[sample], |text| {
        let Ok(plan) = read(text) else { return };
        assert!(plan.tasks.iter().flat_map(|task| &task.after).all(|id| plan.tasks.iter().any(|it| it.id == *id)));
    });
}
