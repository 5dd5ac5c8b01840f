//! Missions through the binary. A task's goal tells the scripted model what to do.

mod budgets;
mod crashes;
mod furnishing;
mod gates;
mod planning;
mod results;
mod running;
mod workers;

use qed_testkit::{Reply, Request, Role, Value, World, json};

/// Runs what a goal has between `«` and `»`. Sent back to work, it runs what is between `‹` and `›`, if anything is.
pub fn obey(request: &Request) -> Reply {
    let texts = request.texts(Role::User);
    let goal = texts.iter().find_map(|text| text.lines().find(|line| line.starts_with('«'))).unwrap_or_default();
    let between = |open: char, close: char| Some(goal.split_once(open)?.1.split_once(close)?.0);
    let is_answered = request.ends_with_result();
    let again = between('‹', '›').filter(|_| !request.calls().is_empty());
    match again.or(between('«', '»')) {
        Some(command) if !is_answered => Reply::bash(command),
        _ => Reply::text(format!("Report: {}", request.results().concat().trim())),
    }
}

pub fn obedient() -> World {
    let world = crate::world();
    world.server.script_with(obey);
    world
}

/// A task that writes `ID.txt`, and is checked for that.
pub fn maker(id: &str, after: &[&str]) -> Value {
    json!({"id": id, "goal": "«echo $QED_TASK > $QED_TASK.txt»", "checks": format!("test -f {id}.txt"), "after": after})
}

pub fn create(world: &World, plan: Value) -> String {
    world.write("~/mission.json", plan.to_string());
    world.run(&["mission", "create", world.path("~/mission.json").to_str().unwrap()]).ok().stdout.trim().to_owned()
}

pub fn view(world: &World, what: &str, id: &str) -> Value {
    world.run(&["mission", what, id, "--json"]).ok().json()
}

pub fn states(world: &World, id: &str) -> Vec<String> {
    let tasks = view(world, "show", id)["tasks"].take();
    tasks.as_array().unwrap().iter().map(|task| task["state"].as_str().unwrap().to_owned()).collect()
}

pub fn on_branch(world: &World, id: &str) -> String {
    world.sh(&format!("git ls-tree -r --name-only qed/{id}")).split_whitespace().collect::<Vec<_>>().join(" ")
}
