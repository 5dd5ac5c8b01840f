//! Extensions' own requests, and their say in trust, tools, servers and the session's tree.

use std::collections::BTreeSet;

use qed_testkit::{Reply, Value, Wire, World, json};

use super::extensions::{MODEL, call, done, rewrite, with, world};
use super::{PI, QED, installed, protocol_package};
use crate::subagents::{cast, child, results_of, spawn};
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

#[test]
#[ignore = "needs pi"]
fn commands_get_what_an_extension_changes_in_the_environment() {
    let mut world = with(
        "Object.assign(process.env, { MOOD: 'calm', OWN_TOKEN: 'Zq8vN3pLw7Xk2mRt5', PATH: '/mine:' + process.env.PATH });
        pi.on('tool_call', () => void delete process.env.DOOMED);",
    );
    world.set_env("DOOMED", "here");
    let look = Reply::bash("echo $MOOD ${DOOMED-gone} $OWN_TOKEN $PATH");
    cast(&world, [("go", vec![look.clone(), spawn([child("kid", json!({}))])]), ("kid", vec![look])]);
    world.run(&["-p", "go"]).ok();
    for said in ["go", "kid"].map(|agent| results_of(&world, agent).remove(0)) {
        assert!(said.starts_with("calm gone ") && said.contains(" /mine:"), "{said}");
        assert!(!said.contains("Zq8") && !said.contains("sidecar"), "{said}");
    }
}

#[test]
#[ignore = "needs pi"]
fn a_tool_lists_follows_and_cancels_the_calls_that_it_makes() {
    for agent in [QED, PI] {
        let world = with(
            "pi.registerTool(tool('shy', () => text('ran'), { exposure: 'model-only' }));
            pi.registerTool(tool('inner', (id, _, signal, update) => new Promise((resolve) => {
                signal.addEventListener('abort', () => resolve(text('stopped')));
                update(text('half'));
            }), { exposure: 'codemode' }));
            pi.registerTool(tool('outer', async (id, _, s, u, ctx) => {
                const stop = new AbortController(), said = ctx.tools.map((it) => it.name).filter((it) => /shy|inner/.test(it));
                const onUpdate = (partial) => (said.push(partial.content[0].text), stop.abort());
                const { toolCall } = await ctx.executeTool('inner', {}, { signal: stop.signal, onUpdate });
                return text([...said, toolCall.id.replace(id, ''), (await ctx.executeTool('shy', {})).isError].join(' '));
            }));",
        );
        world.server.script([call("outer"), done()]);
        agent(&world, &["-p", "go"]).run().ok();
        assert_eq!(world.server.last_request().results(), ["inner half /1 true"]);
    }
}

#[test]
#[ignore = "needs pi"]
fn a_command_names_the_focus_and_the_label_of_a_summary() {
    let world = with(
        "pi.on('session_before_tree', ({ preparation }) => ({ summary: { summary: preparation.customInstructions } }));
        pi.registerCommand('back', { handler: (_, ctx) => ctx.navigateTree(
            ctx.sessionManager.getBranch().find((it) => it.message?.role === 'assistant').id,
            { summarize: true, customInstructions: 'the cats', label: 'mine' }) });",
    );
    world.play([done()], &[]).ok();
    world.play([done()], &["-c"]).ok();
    world.run(&["-c", "-p", "/back"]).ok();
    let summary = last_entry(&world, "branch_summary");
    assert_eq!((&summary["summary"], &last_entry(&world, "label")["targetId"]), (&json!("the cats"), &summary["id"]));
}

#[test]
#[ignore = "needs pi"]
fn events_and_contexts_have_the_fields_that_they_have_under_pi() {
    let types = installed("pi/node_modules/@earendil-works/pi-coding-agent/dist/core/extensions/types.d.ts");
    let body = format!(
        r#"const note = (name, object) => {{ for (const key in object) if (object[key] !== undefined) fs.appendFileSync('../seen', `${{name}}.${{key}}\n`); }};
        for (const [, name] of fs.readFileSync({types:?}, 'utf8').matchAll(/ on\(event: "(\w+)"/g))
            pi.on(name, (event) => void [event, event.preparation, event.systemPromptOptions, event.context].forEach((it) => note(name, it)));
        pi.registerTool(tool('own', (id, _, s, update, ctx) => (note('tool', ctx), update(text('')), text('Ran.'))));
        pi.registerCommand('tour', {{ async handler(_, ctx) {{
            Object.entries({{ pi, ctx, ui: ctx.ui, model: ctx.model }}).forEach((it) => note(...it));
            pi.setSessionName('A name');
            const {{ id }} = ctx.sessionManager.getBranch().find((it) => it.message?.role === 'assistant');
            const file = ctx.sessionManager.getSessionFile();
            await new Promise((onComplete, onError) => ctx.compact({{ customInstructions: 'Briefly', onComplete, onError }}));
            await ctx.navigateTree(id, {{ summarize: true, customInstructions: 'Briefly' }});
            await ctx.fork(id, {{ position: 'at', withSession: (next) => next.switchSession(file) }});
        }} }});"#
    );
    let [ours, theirs] = [QED, PI].map(|agent| {
        let (world, mut replies) = (with(&body), [done(), call("own")].into_iter());
        world.settings(json!({"compaction": {"keepRecentTokens": 1}}));
        world.server.script_with(move |_| replies.next().unwrap_or_else(done));
        for words in [&["-p", "go"][..], &["-c", "-p", "go"], &["-c", "-p", "/tour"]] {
            agent(&world, words).run().ok();
        }
        BTreeSet::from_iter(world.read("../seen").lines().map(str::to_owned))
    });
    assert!(theirs.contains("session_before_switch.reason") && theirs.contains("session_compact.reason"));
    assert_eq!(Vec::from_iter(theirs.difference(&ours)), [""; 0]);
}
