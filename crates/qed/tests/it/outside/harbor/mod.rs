//! Harbor itself runs trials through the adapter. Only its container is a stand-in.

use qed_testkit::{Reply, Value, Wire, World, json};

use super::installed;
use crate::world;

const TASK: &str = "--write $(what) 'is' `asked` to /app/answer";
const MODULES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../integrations/harbor:",
    env!("CARGO_MANIFEST_DIR"),
    "/tests/it/outside/harbor"
);

fn trial(world: &World, replies: impl IntoIterator<Item = Reply>, flags: &str) -> Value {
    world.server.script(replies);
    world.sh("rm -rf jobs");
    world.write("task/instruction.md", TASK).write("task/task.toml", "").write("task/environment/Dockerfile", "");
    world.write("task/tests/test.sh", "#!/bin/sh\ncat /app/answer | grep -c 42 >/logs/verifier/reward.txt\n");
    let args =
        "run --yes --quiet --path task --agent qed_harbor:Qed --env chroot:Chroot --model anthropic/claude-opus-4-5";
    let harbor = world.program(installed("harbor/bin/harbor"), &Vec::from_iter(args.split(' ')));
    let harbor = harbor.arg("--base-url").arg(world.server.base_url(Wire::Anthropic));
    let harbor = harbor.arg("--agent-kwarg").arg(format!("flags={flags}"));
    let harbor = harbor.env("PYTHONPATH", MODULES).env("PYTHONPYCACHEPREFIX", world.path("~/bytecode"));
    let harbor = harbor.env("HARBOR_TELEMETRY", "0").env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    harbor.env("CONTAINER_ROOT", world.path("~/container")).env("ANTHROPIC_API_KEY", "harbors-key").run().ok();
    world.read_json(world.sh("ls jobs/*/task__*/result.json").trim())
}

#[test]
#[ignore = "needs Harbor"]
fn a_trial_is_rewarded_and_billed_and_only_a_fault_of_the_set_up_is_an_exception() {
    let world = world();
    let work = Reply::bash("echo 42 >/app/answer").usage(100, 10).cached(50, 0);
    let solved = trial(&world, [work, Reply::text("Done.").usage(200, 5)], "");
    assert_eq!(solved["verifier_result"]["rewards"]["reward"], 1.0, "{solved:#}");
    assert_eq!(solved["agent_info"]["version"], env!("CARGO_PKG_VERSION"));
    let used = &solved["agent_result"];
    assert_eq!([&used["n_input_tokens"], &used["n_cache_tokens"], &used["n_output_tokens"]], [350, 50, 15]);
    assert!(used["cost_usd"].as_f64().unwrap() > 0.0 && world.server.last_request().mentions(TASK));

    let limited = trial(&world, [Reply::bash("true")], "--max-turns 1");
    assert_eq!(limited["verifier_result"]["rewards"]["reward"], 0.0, "{limited:#}");
    assert_eq!(
        [&limited["agent_result"]["metadata"]["status"], &limited["exception_info"]],
        [&json!("limit"), &json!(null)]
    );

    let refused = trial(&world, [Reply::bad_key()], "");
    assert!(refused["exception_info"]["exception_message"].as_str().unwrap().contains("401"), "{refused:#}");
}
