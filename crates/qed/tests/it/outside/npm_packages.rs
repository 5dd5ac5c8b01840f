//! Packages from npm do their main job. Each scene is played under pi too, which shows that it asks nothing new.

use qed_testkit::{Reply, Request, Role, Run, Value, Wire, World, json};

use super::{Agent, PI, QED, installed, node, protocol_package, put_on_path};
use crate::world;

struct Scene {
    world: World,
    agent: Agent,
}

#[expect(clippy::print_stderr, reason = "a failure should say whose it is")]
fn with(package: &str, play: impl Fn(&Scene)) {
    for (name, agent) in [("pi", PI), ("qed", QED)] {
        eprintln!("under {name}");
        let mut world = world();
        put_on_path(&mut world, &node());
        world.set_env("QED_NODE_MODULES", installed("pi/node_modules"));
        agent(&world, &["install"]).arg(installed(&format!("packages/node_modules/{package}"))).run().ok();
        play(&Scene { world, agent });
    }
}

impl Scene {
    fn run(&self, arguments: &[&str]) -> Run {
        (self.agent)(&self.world, arguments).run().ok()
    }

    /// The results of these calls, made one after another.
    fn results(&self, tool: &str, calls: impl IntoIterator<Item = Value>) -> Vec<String> {
        let calls = calls.into_iter().map(|arguments| Reply::tool(tool, arguments));
        self.world.server.script(calls.chain([Reply::text("Done.")]));
        self.run(&["-p", "go"]).prints("Done.\n");
        self.world.server.last_request().results()
    }

    /// The parent makes this call of `subagent`, whose child reads the README and reports its text.
    fn script_delegation(&self, arguments: Value) {
        self.world.write("README.md", "The password is swordfish.");
        self.world.server.script_with(move |request: &Request| {
            match (request.user_text().contains("Have it looked up"), request.results().first()) {
                (true, None) => Reply::tool("subagent", arguments.clone()),
                (true, Some(_)) => Reply::text("Done."),
                (false, None) => Reply::tool("read", json!({"path": "README.md"})),
                (false, Some(text)) => Reply::text(format!("I found: {text}")),
            }
        });
    }

    fn delegate(&self, arguments: Value) -> String {
        self.script_delegation(arguments);
        self.run(&["-p", "Have it looked up"]).prints("Done.\n");
        self.world.server.last_request().results().concat()
    }
}

#[test]
#[ignore = "needs pi and the packages"]
fn pi_subagents_delegates_to_a_child() {
    with("pi-subagents", |scene| {
        let call = json!({"agent": "delegate", "task": "Read the README", "async": false, "context": "fresh"});
        let result = scene.delegate(call);
        assert!(result.contains("I found: The password is swordfish."), "{result}");
    });
}

#[test]
#[ignore = "needs pi and the packages"]
fn pi_subagents_runs_a_workflow() {
    with("pi-subagents", |scene| {
        let script = "const found = await runs.run('a', {agent: 'delegate', task: 'Read the README', async: false});
            return found.output.toUpperCase();";
        scene.world.write("flow.js", script);
        let result = scene.delegate(json!({"workflow": "./flow.js", "async": false, "context": "fresh"}));
        assert!(result.contains("THE PASSWORD IS SWORDFISH."), "{result}");
    });
}

#[test]
#[ignore = "needs pi and the packages"]
fn pi_subagents_reports_from_the_background() {
    with("pi-subagents", |scene| {
        scene.script_delegation(
            json!({"agent": "delegate", "task": "Read the README", "async": true, "context": "fresh"}),
        );
        let screen = (scene.agent)(&scene.world, &["Have it looked up"]).terminal(60, 100);
        screen.expect("Done.");
        qed_testkit::eventually("the parent has the report", || {
            let request = scene.world.server.last_request();
            request.user_text().contains("Have it looked up") && request.mentions("I found: The password is swordfish.")
        });
    });
}

#[test]
#[ignore = "needs pi and the packages"]
fn pi_processes_runs_a_command_in_the_background() {
    with("@aliou/pi-processes", |scene| {
        let mut step = 0;
        scene.world.server.script_with(move |request: &Request| {
            let last = request.results().pop().unwrap_or_default();
            let id = || {
                request.results()[0]
                    .split(|it: char| it != '_' && !it.is_alphanumeric())
                    .find(|word| word.starts_with("proc_"))
                    .map(str::to_owned)
            };
            step += 1;
            match step {
                1 => Reply::tool(
                    "process",
                    json!({"action": "start", "name": "server", "command": "echo up-$((6*7)); sleep 600"}),
                ),
                _ if last.contains("up-42") => Reply::tool("process", json!({"action": "stop", "id": id()})),
                _ if request.mentions("up-42") || step > 50 => Reply::text("Done."),
                _ => Reply::tool("process", json!({"action": "output", "id": id(), "tailLines": step})),
            }
        });
        scene.run(&["-p", "go"]).prints("Done.\n");
        let results = scene.world.server.last_request().results();
        assert!(results.concat().contains("up-42") && results.last().unwrap().contains("Stopped"), "{results:?}");
    });
}

#[test]
#[ignore = "needs pi and the packages"]
fn pi_mcp_adapter_calls_a_servers_tool() {
    with("pi-mcp-adapter", |scene| {
        let server = json!({"command": node(), "args": [protocol_package(".bin/mcp-server-everything")]});
        scene.world.merge_json("~/.config/mcp/mcp.json", json!({"mcpServers": {"every": server}}));
        let calls = [json!({"connect": "every"}), json!({"tool": "every_echo", "args": {"message": "hello"}})];
        let results = scene.results("mcp", calls);
        assert!(results[1].contains("Echo: hello"), "{results:?}");
    });
}

#[test]
#[ignore = "needs pi and the packages"]
fn pi_prompt_template_model_switches_the_model_for_one_prompt() {
    with("pi-prompt-template-model", |scene| {
        scene.world.provider("other", Wire::Anthropic, json!([{"id": "deep"}]));
        scene.world.write("~/.pi/agent/prompts/ponder.md", "---\nmodel: other/deep\n---\nPonder $@\n");
        scene.world.server.script([Reply::text("Pondered."), Reply::text("Done.")]);
        scene.run(&["-p", "/ponder the sea", "and now go on"]);
        let requests = scene.world.server.requests();
        assert_eq!(Vec::from_iter(requests.iter().map(|request| request.model())), ["deep", "m"]);
        assert!(requests[0].mentions("Ponder the sea"));
    });
}

#[test]
#[ignore = "needs pi and the packages"]
fn pi_aliases_clears_the_conversation_and_exits() {
    with("pi-aliases", |scene| {
        scene.world.server.script([Reply::text("Noted."), Reply::text("Afresh.")]);
        let screen = (scene.agent)(&scene.world, &["remember the milk"]).terminal(40, 100);
        screen.expect("Noted.").enter("/clear");
        qed_testkit::eventually("the conversation is gone", || !screen.screen().contains("Noted."));
        screen.enter("hello").expect("Afresh.").enter("/exit");
        screen.wait().ok();
        assert!(!scene.world.server.last_request().texts(Role::User).concat().contains("milk"));
    });
}

#[test]
#[ignore = "needs pi and the packages"]
fn pi_mermaid_draws_a_diagram() {
    with("pi-mermaid", |scene| {
        scene.world.server.script_with(|request: &Request| match request.mentions("graph LR") {
            false => Reply::text("```mermaid\ngraph LR\n  Seed --> Tree\n```"),
            true => Reply::text("Done."),
        });
        let screen = (scene.agent)(&scene.world, &["draw it"]).terminal(60, 100);
        screen.expect("Mermaid (ASCII)").expect("►│ Tree │");
    });
}

#[test]
#[ignore = "needs pi and the packages"]
fn pi_collaborating_agents_reserves_files_and_passes_messages() {
    with("@baochunli/pi-collaborating-agents", |scene| {
        scene.world.server.script_with(|request: &Request| {
            let message = |arguments| Reply::tool("agent_message", arguments);
            match (request.user_text().contains("Hold the README"), request.results().len()) {
                (true, 0) => message(json!({"action": "reserve", "paths": ["README.md"], "reason": "a rewrite"})),
                (true, _) if request.mentions("May I?") => Reply::text("Asked."),
                (true, _) => Reply::text("Held."),
                (false, 0) => Reply::tool("write", json!({"path": "README.md", "content": "Mine."})),
                (false, 1) => message(json!({"action": "broadcast", "message": "May I?"})),
                (false, _) => Reply::text(request.results().concat()),
            }
        });
        let holder = (scene.agent)(&scene.world, &["Hold the README"]).terminal(40, 100);
        holder.expect("Held.");
        scene.run(&["-p", "Write it"]).stdout_has("a rewrite");
        assert_ne!(scene.world.read("README.md"), "Mine.");
        holder.expect("Asked.");
    });
}
