//! `qed eval`, with scripted models and with the test's server as the live one.

mod harvest;
mod live;
mod results;
mod runtime;

use qed_testkit::{Launch, Reply, Run, Value, World, json};

use crate::world;

/// Writes the scenario `own/NAME`, in which a file must come to say 42.
fn scenario(world: &World, name: &str, more: Value) {
    let task = json!({
        "goal": "Write the answer.", "files": {"answer": "0\n"}, "checks": "grep -qx 42 answer",
        "solution": {"answer": "42\n"},
    });
    let file = format!(".qed/evals/own/{name}.json");
    world.write(&file, task.to_string()).merge_json(&file, more);
}

/// It has the scenario `own/a`, and models at a dollar for a million tokens.
fn lab() -> World {
    let world = world();
    let model =
        |id| json!({"id": id, "maxTokens": 1000, "cost": {"input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0}});
    world.provider("test", qed_testkit::Wire::Chat, json!([model("m"), model("weak")]));
    scenario(&world, "a", json!({}));
    world
}

pub fn eval(world: &World, line: &str) -> Run {
    launch(world, line).run()
}

fn launch(world: &World, line: &str) -> Launch {
    world.qed(&Vec::from_iter(["eval"].into_iter().chain(line.split_whitespace())))
}

fn live(world: &World, line: &str) -> Launch {
    launch(world, &format!("run --mode live --live {line}")).env("QED_EVAL_LIVE", "1")
}

/// One attempt's replies, for a cent each.
fn doing(command: &str) -> [Reply; 2] {
    [Reply::bash(command), Reply::text("Done.")].map(|reply| reply.usage(9900, 100))
}

fn giving_up() -> Reply {
    Reply::text("BLOCKED: it is too hard.").usage(9900, 100)
}

/// One field of each row.
pub fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}
