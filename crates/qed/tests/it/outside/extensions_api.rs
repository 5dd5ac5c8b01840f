//! Extensions' own requests, and their say in trust, tools, servers and the session's tree.

use qed_testkit::{Reply, Value, Wire, World, json};

use super::extensions::{MODEL, call, done, rewrite, with, world};
use super::protocol_package;
use crate::usage::{column, paid};

/// Each way in which an extension can ask a model, as a function of `ctx`.
const ASKING: &str = "const [ai, agent] = [await import('@mariozechner/pi-ai'), await import('@apholdings/jensen-code')];
    const context = { messages: [{ role: 'user', content: 'aside', timestamp: 0 }] }, key = { apiKey: 'k' };
    const ways = [
        ({ model, modelRegistry }) => modelRegistry.complete(model, context),
        ({ model, modelRegistry }) => modelRegistry.streamSimple(model, context).result(),
        ({ model }) => ai.complete(model, context, key),
        ({ model }) => ai.streamSimple(model, context, key).result(),
        ({ model }) => agent.generateSummary(context.messages, model, 0, 'k').catch((error) => ({ errorMessage: error.message })),
        async ({ model }) => {
            const { session } = await agent.createAgentSession({ model, sessionManager: agent.SessionManager.inMemory(), resourceLoader: new agent.DefaultResourceLoader({ cwd: '.', agentDir: '.' }) });
            await session.prompt('aside');
            return session.messages.at(-1);
        },
    ];
    pi.registerCommand('ask-all', { async handler(_, ctx) { for (const way of ways) console.log((await way(ctx)).errorMessage ?? 'answered'); } });";

fn last_entry(world: &World, kind: &str) -> Value {
    world.entries().into_iter().rfind(|entry| entry["type"] == kind).unwrap()
}

#[test]
#[ignore = "needs pi"]
fn an_extensions_own_requests_are_in_the_ledger_and_under_the_limit() {
    let world = with(ASKING);
    world.model(paid()).server.script_with(|_| done().usage(1000, 1000));
    world.run(&["-p", "/ask-all"]).ok();
    assert_eq!(column(&world, "purpose"), json!(vec!["extension"; 6]));
    assert!(column(&world, "cost").as_array().unwrap().iter().all(|cost| (cost.as_f64().unwrap() - 0.11).abs() < 1e-9));

    // The first can cost $0.20 and does cost $0.11, which leaves the second 1,400 tokens, and the rest too few.
    let run = world.run(&["--max-cost", "0.25", "-p", "/ask-all"]);
    assert_eq!((run.stderr.matches("answered").count(), run.stderr.matches("--max-cost").count()), (2, 4));
    let body = &world.server.last_request().body;
    let limit = body["max_completion_tokens"].as_u64().or(body["max_tokens"].as_u64());
    assert!(world.server.requests().len() == 8 && limit.is_some_and(|limit| limit < 1400), "{body}");
}

#[test]
#[ignore = "needs pi"]
fn a_request_counts_once_and_also_when_the_host_dies_with_it() {
    let world = world();
    let endpoint = world.endpoint(Wire::Chat);
    let body = format!(
        "const ai = await import('@earendil-works/pi-ai');
        pi.registerProvider('code', {{ ...{endpoint}, api: 'mine', models: [{MODEL}],
            streamSimple: (model, ...rest) => ai.streamSimple({{ ...model, api: 'openai-completions' }}, ...rest) }});
        pi.registerCommand('die', {{ handler(_, {{ model }}) {{ ai.stream(model, {{ messages: [] }}); process.exit(1); }} }});"
    );
    rewrite(&world, &body);
    world.play([done()], &["--model", "code/one"]).ok();
    world.run(&["-p", "/die"]).exits(1);
    assert_eq!(column(&world, "purpose"), json!(["turn", "extension"]));
    world.run(&["--list-models", "code/"]).ok().stdout_has("one");
}

#[test]
#[ignore = "needs pi"]
fn the_users_extensions_decide_on_a_project_that_nobody_has() {
    let world =
        with("pi.on('project_trust', (e) => fs.existsSync(e.cwd + '/.pi') && JSON.parse(process.env.VERDICT));");
    world.write(".pi/extensions/theirs.ts", "export default () => console.log('theirs ran');");
    let run = |verdict: Value, flags: &[&str]| {
        world.server.script([done()]);
        world.qed(&[flags, &["-p", "go"]].concat()).env("VERDICT", verdict.to_string()).run().ok()
    };
    run(json!({"trusted": "undecided"}), &[]).stderr_has("left out").stderr_lacks("theirs ran");
    run(json!({"trusted": "no"}), &[]).quiet();
    run(json!({"trusted": "yes"}), &["--no-approve"]).quiet();
    run(json!({"trusted": "yes"}), &[]).stderr_has("theirs ran");
    assert!(!world.exists("~/.pi/agent/trust.json"));
    run(json!({"trusted": "yes", "remember": true}), &[]).stderr_has("theirs ran");
    run(json!({"trusted": "undecided"}), &[]).stderr_has("theirs ran");
}

#[test]
#[ignore = "needs pi"]
fn input_handlers_see_a_prompt_as_it_was_typed() {
    let world = with(
        "pi.on('input', ({ text }) => { console.log(`saw ${text}.`);
            return text.includes('Bo') ? { action: 'transform', text: text.replace('Bo', 'Cy').replace('hi', '/greet') } : { action: 'continue' }; });",
    );
    world.write("~/.pi/agent/prompts/greet.md", "Greet $1.");
    for (typed, sent) in [("/greet Ada", "Greet Ada."), ("/greet Bo", "Greet Cy."), ("hi Bo", "Greet Cy.")] {
        world.server.script([done()]);
        world.run(&["-p", typed]).ok().stderr_has(&format!("saw {typed}."));
        assert!(world.server.last_request().mentions(sent), "{typed}");
    }
}

#[test]
#[ignore = "needs pi"]
fn a_tool_shapes_the_loadout_and_says_where_a_missing_tool_is() {
    let world = with(
        "pi.registerTool(tool('inner', () => text(''), { exposure: 'codemode' }));
        pi.registerTool(tool('outer', () => text(''), {
            prepareLoadout: ({ callable }) => ({ descriptions: { outer: 'Calls ' + callable.at(-2).name }, hiddenDeclarations: ['read'] }),
            directCallError: (name, loadout) => loadout.getExposure(name) === 'codemode' ? `Reach ${name} through outer` : undefined,
        }));",
    );
    world.play([call("inner").call("absent", json!({})), done()], &[]).ok();
    let request = world.server.last_request();
    assert!(request.body["tools"].to_string().contains("Calls inner") && !request.tool_names().contains(&"read"));
    let results = request.results();
    assert!(results[0] == "Reach inner through outer" && results[1].contains("no tool named"), "{results:?}");
}

#[test]
#[ignore = "needs pi"]
fn an_extension_registers_an_mcp_server_and_takes_it_away() {
    let server = json!({"command": protocol_package(".bin/mcp-server-everything"), "exposure": "direct"});
    let world = with(&format!(
        "pi.registerMcpServer('demo', {server}); pi.on('tool_result', () => pi.unregisterMcpServer('demo'));"
    ));
    world.play([Reply::tool("mcp__demo__echo", json!({"message": "there"})), done()], &[]).ok().quiet();
    let request = world.server.last_request();
    assert!(request.results()[0].contains("Echo: there") && !request.tool_names().contains(&"mcp__demo__echo"));

    world.write("~/.pi/agent/mcp.json", r#"{"mcpServers": {"demo": {"command": "true", "enabled": false}}}"#);
    world.play([done()], &[]).ok();
    assert!(!world.server.last_request().tool_names().contains(&"mcp__demo__echo"));
}

#[test]
#[ignore = "needs pi"]
fn an_extension_writes_or_steers_the_summary_of_a_branch() {
    let world = with(
        "pi.on('session_before_tree', ({ preparation: { targetId, entriesToSummarize } }, ctx) => process.env.FOCUS
            ? { customInstructions: process.env.FOCUS }
            : { summary: { summary: 'Left ' + ctx.sessionManager.getEntry(targetId).type, details: 7 }, label: 'mine' });
        pi.on('session_tree', (e) => console.log(e.fromExtension, e.summaryEntry.summary));",
    );
    world.play([done()], &[]).ok();
    world.play([done()], &["-c"]).ok();
    let first = world.entries().into_iter().find(|entry| entry["message"]["role"] == "user").unwrap();
    let line = format!("/tree {} --summarize", &first["id"].as_str().unwrap()[..6]);
    world.run(&["-c", "-p", &line]).ok().stderr_has("true Left message");
    let (summary, label) = (last_entry(&world, "branch_summary"), last_entry(&world, "label"));
    assert_eq!((&summary["details"], &label["targetId"], &label["label"]), (&json!(7), &summary["id"], &json!("mine")));

    world.play([done()], &["-c"]).ok();
    world.server.script([Reply::text("The gist")]);
    world.qed(&["-c", "-p", &line]).env("FOCUS", "the cats").run().ok().stderr_has("false The gist");
    assert!(world.server.last_request().mentions("the cats"));
}

#[test]
#[ignore = "needs pi"]
fn every_name_of_pis_libraries_is_the_same_module() {
    let world = with(
        "for (const [name, other, member] of [['coding-agent', 'code', 'SessionManager'], ['ai', 'ai', 'complete'], ['tui', 'tui', 'Text'], ['agent-core', 'agent-core', 'Agent']]) {
            const names = ['@earendil-works/pi-' + name, '@mariozechner/pi-' + name, '@apholdings/jensen-' + other];
            const members = await Promise.all(names.map(async (name) => (await import(name))[member]));
            console.log(typeof members[0], new Set(members).size);
        }
        pi.on('session_start', (_, { modelRegistry: it }) => console.log(it.getProvider('openai').id, it.getProviderAuthStatus('test').configured));",
    );
    assert_eq!(world.play([done()], &[]).ok().stderr, "function 1\n".repeat(4) + "openai true\n");
}
