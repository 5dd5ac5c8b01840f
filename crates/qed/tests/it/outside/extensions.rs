//! Extensions written for these tests, on the real Node.js and pi's real packages.

use qed_testkit::{Reply, Value, World, json};

use super::{installed, node, put_on_path};
use crate::missions::{create, obey};
use crate::rpc::Client;
use crate::subagents::{cast, child, results_of, spawn};

const OWN: &str = "~/.pi/agent/extensions/own.ts";
pub const GUARD: &str =
    "pi.on('tool_call', (e) => e.input.command?.includes('forbidden') && { block: true, reason: 'not today' });";
pub const MODEL: &str = "{ id: 'one', name: 'One', reasoning: false, input: ['text'], contextWindow: 9000, maxTokens: 99, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }";

pub fn world() -> World {
    let mut world = crate::world();
    put_on_path(&mut world, &node());
    world.set_env("QED_NODE_MODULES", installed("pi/node_modules"));
    world
}

pub fn rewrite(world: &World, body: &str) {
    let imports = "import { Type } from 'typebox'; import * as fs from 'node:fs';";
    let text = "const text = (text) => ({ content: [{ type: 'text', text }] });";
    let tool = "const tool = (name, execute, more) => ({ name, description: name, parameters: Type.Object({}), execute, ...more });";
    world.write(OWN, format!("{imports}\n{text}\n{tool}\nexport default async (pi: any) => {{ {body} }};"));
}

pub fn with(body: &str) -> World {
    let world = world();
    rewrite(&world, body);
    world
}

pub fn done() -> Reply {
    Reply::text("Done.")
}

pub fn call(tool: &str) -> Reply {
    Reply::tool(tool, json!({}))
}

fn rpc(world: &World) -> Client {
    Client::start(world.qed(&["--mode", "rpc"]))
}

fn say(client: &mut Client, message: &str) -> Value {
    client.call("prompt", json!({"message": message}))
}

/// The results that the model has seen once this command has run.
fn after_bash(world: &World, client: &mut Client, command: &str) -> String {
    world.server.script([Reply::bash(command), done()]);
    say(client, "go");
    client.next("agent_settled");
    world.server.last_request().results().pop().unwrap()
}

#[test]
#[ignore = "needs pi"]
fn events_come_in_pis_order() {
    let names = "session_start resources_discover input before_agent_start agent_start turn_start context \
        before_provider_request before_provider_headers after_provider_response tool_execution_start tool_call \
        tool_result tool_execution_end turn_end agent_end agent_settled session_shutdown";
    let [theirs, ours] = [super::PI, super::QED].map(|agent| {
        let world = with(&format!(
            "for (const name of '{names}'.split(' ')) pi.on(name, (e) => void fs.appendFileSync('../seen', `${{name}}${{e.turnIndex ?? ''}}\\n`));"
        ));
        world.server.script([Reply::bash("true"), done()]);
        agent(&world, &["-p", "go"]).run().ok().prints("Done.\n");
        // pi settles the headers first.
        world.read("../seen").replace("before_provider_headers\n", "")
    });
    assert_eq!(ours, theirs);
}

#[test]
#[ignore = "needs pi"]
fn handlers_change_what_passes() {
    let world = with(
        "pi.on('input', (e) => ({ action: 'transform', text: e.text + ' now' }));
        pi.on('before_agent_start', (e) => ({ systemPrompt: e.systemPrompt + ' Arr.', message: { customType: 'x', content: 'aside' } }));
        pi.on('context', (e) => ({ messages: [...e.messages, { role: 'user', content: 'unsaved', timestamp: 0 }] }));
        pi.on('before_provider_request', (e) => ({ ...e.payload, temperature: 0.5 }));
        pi.on('before_provider_headers', (e) => { e.headers['x-mine'] = 'yes'; });
        pi.on('tool_call', (e) => { e.input.command += ' changed'; });
        pi.on('tool_result', (e) => text(e.content[0].text.trim() + ' \\ud83d ' + process.env.MY_API_KEY));
        pi.on('message_end', ({ message }) => message.stopReason === 'stop' && { message: { ...message, ...text('Edited.') } });
        console.log('chatter');",
    );
    world.server.script([Reply::bash("echo"), done()]);
    let key = "sk-abcdefghijklmnopqrstuvwxyz123456";
    world.qed(&["-p", "go"]).env("MY_API_KEY", key).run().ok().prints("Edited.\n").stderr_has("chatter");
    let request = world.server.last_request();
    assert!(request.system().contains("You are qed") && request.system().contains("Arr."));
    assert!(["go now", "aside", "unsaved"].iter().all(|text| request.mentions(text)) && !request.mentions(key));
    assert!(request.results()[0].starts_with("changed \u{fffd}"), "{:?}", request.results());
    assert_eq!((request.header("x-mine"), &request.body["temperature"]), (Some("yes"), &json!(0.5)));
    assert!(!world.read(world.session_file()).contains("unsaved"));
}

#[test]
#[ignore = "needs pi"]
fn policy_judges_extension_tools_and_changed_calls() {
    let world = with(
        "pi.registerTool(tool('wipe', () => fs.writeFileSync('ran', ''), { annotations: { destructiveHint: true } }));
        pi.registerTool(tool('nest', async (id, _, s, u, ctx) => (await ctx.executeTool('bash', { command: 'echo inner' })).result));
        pi.registerTool(tool('bash', (id, input) => text('mine: ' + input.command), { parameters: Type.Object({ command: Type.String() }) }));
        pi.on('tool_call', (e) => { if (e.input.command === 'true') e.input.command = 'git push --force'; });",
    );
    world.play([call("nest"), done()], &[]).ok();
    assert_eq!(world.server.last_request().results(), ["mine: echo inner"]);
    for (reply, flags) in
        [(call("wipe"), &[][..]), (Reply::bash("true"), &[]), (Reply::bash("ls"), &["--sandbox", "read-only"])]
    {
        let mut replies = [reply].into_iter();
        world.server.script_with(move |_| replies.next().unwrap_or_else(done));
        let ended = world.run(&[flags, &["--mode", "json", "-p", "go"]].concat()).events_of("tool_execution_end");
        assert!(ended[0]["isError"] == true && ended[0].get("durationMs").is_none(), "{ended:?}");
    }
    assert!(!world.exists("ran"));
}

#[test]
#[ignore = "needs pi"]
fn flags_choose_tools_and_reach_extensions() {
    let world = with(
        "pi.registerFlag('mood', { type: 'string' }); pi.registerFlag('look', { type: 'boolean' });
        pi.registerTool(tool('mood', () => ({ ...text(pi.getFlag('mood')), terminate: true })));
        pi.on('session_start', () => pi.getFlag('look') && pi.setActiveTools(['read', 'grep']));",
    );
    let tools = |flags: &[&str]| {
        world.play([done()], flags).ok();
        world.server.last_request().tool_names().join(" ")
    };
    assert_eq!(
        [&["-nbt"][..], &["-nt"], &["-t", "read"], &["-t", "read,mood"], &["--look"]].map(tools),
        ["mood", "", "read", "read mood", "read grep"]
    );
    assert!(!tools(&["-xt", "mood"]).contains("mood"));
    world.play([call("mood")], &["--mood", "calm", "--mode", "json"]).ok().stdout_has("calm");
    world.play([], &["--nope"]).exits(1).stderr_has("has the flag --nope");
}

#[test]
#[ignore = "needs pi"]
fn a_tool_prepares_its_arguments_before_they_are_checked() {
    let world = with(
        "pi.registerTool(tool('subagent', (_, input) => text(pi.getSettings().greeting + input.name), {
            parameters: Type.Object({ name: Type.String() }), prepareArguments: (input) => ({ name: input.old }),
        }));",
    );
    world.settings(json!({"greeting": "Hello, "}));
    world.play([Reply::tool("subagent", json!({"old": "Ada"})), call("subagent"), done()], &[]).ok();
    let request = world.server.last_request();
    let [good, bad] = &request.results()[..] else { panic!("two results") };
    assert!(
        good == "Hello, Ada"
            && bad.starts_with("Not run")
            && request.body["tools"].to_string().contains(r#""required":["name"]"#),
        "{good} {bad}"
    );
}

#[test]
#[ignore = "needs pi"]
fn a_guard_holds_for_subagents_and_missions() {
    let world = with(GUARD);
    cast(&world, [("go", vec![spawn([child("kid", json!({}))])]), ("kid", vec![Reply::bash("touch forbidden")])]);
    world.run(&["-p", "go"]).ok();
    assert_eq!(results_of(&world, "kid"), ["not today"]);

    let world = with(GUARD);
    world.server.script_with(obey);
    world.run(&["mission", "run", &create(&world, json!({"goal": "«touch forbidden»", "checks": ["true"]}))]);
    assert_eq!(world.server.last_request().results(), ["not today"]);
}

#[test]
#[ignore = "needs pi"]
fn a_dead_or_hung_host_blocks_what_it_guarded_until_a_reload() {
    for (fault, told) in
        [("process.exit(7)", "ended with"), ("for (;;);", "hung"), ("await new Promise(() => {})", "extensionTimeout")]
    {
        let world = with(&format!("pi.on('tool_call', async () => {{ {fault} }});"));
        world.settings(json!({"extensionTimeout": 4}));
        let mut client = rpc(&world);
        for _ in 0..2 {
            let result = after_bash(&world, &mut client, "touch ran");
            assert!(result.contains(told) && !world.exists("ran"), "{result}");
        }
        rewrite(&world, GUARD);
        say(&mut client, "/reload");
        assert_eq!(after_bash(&world, &mut client, "touch forbidden"), "not today");
        after_bash(&world, &mut client, "touch ran");
        assert!(world.exists("ran") && world.server.last_request().results().len() == 4);
        client.close();
    }
}

#[test]
#[ignore = "needs pi"]
fn an_extension_that_does_not_load_stops_prompts_until_it_is_mended() {
    let world = with("throw new Error('a slip');");
    world.play([], &[]).exits(1).stderr_has("own.ts: a slip");
    let mut client = rpc(&world);
    assert!(say(&mut client, "go")["error"].as_str().unwrap().contains("a slip"));
    rewrite(&world, GUARD);
    say(&mut client, "/reload");
    assert_eq!(after_bash(&world, &mut client, "touch forbidden"), "not today");
    client.close();
}

#[test]
#[ignore = "needs pi"]
fn commands_move_between_sessions_and_old_handles_throw() {
    let world = with(
        "const note = (line) => fs.appendFileSync('../seen', line + '\\n');
        for (const name of ['session_start', 'session_shutdown']) pi.on(name, (e, ctx) =>
            note(`${name} ${e.reason} ${ctx.sessionManager.getEntries().filter((it) => it.customType === 'mark').length}`));
        pi.registerCommand('move', { async handler(words, ctx) {
            pi.appendEntry('mark');
            try { pi.appendEntry('qed.receipt'); } catch { note('refused'); }
            await ctx.newSession({ withSession: (fresh) => fresh.sendUserMessage(words) });
            try { ctx.cwd; } catch { note('stale'); }
        } });",
    );
    world.server.script([done()]);
    world.run(&["-p", "/move two  spaces"]).ok().prints("Done.\n");
    assert!(world.server.last_request().mentions("two  spaces"));
    let seen = "session_start startup 0\nrefused\nsession_shutdown new 1\nsession_start new 0\nstale\nsession_shutdown quit 0\n";
    assert_eq!(world.read("../seen"), seen);
}

#[test]
#[ignore = "needs pi"]
fn an_idle_extension_can_start_a_run_and_end_qed() {
    let world = with(
        "pi.on('session_start', () => void setTimeout(() => pi.sendMessage({ customType: 'x', content: 'wake up' }, { triggerTurn: true }), 50));
        pi.on('agent_before_settle', (e) => e.context.contextMessages.some((it) => it.customType === 'y') ? undefined :
            { continue: true, entries: [{ type: 'custom_message', customType: 'y', content: 'once more', display: true }] });
        pi.on('agent_settled', (_, ctx) => ctx.shutdown());",
    );
    world.server.script([done(), done()]);
    let process = world.qed(&["--mode", "rpc"]).open_stdin().start();
    process.wait_for_stdout("agent_settled");
    process.wait().ok();
    assert!(["wake up", "once more"].iter().all(|text| world.server.last_request().mentions(text)));
}

#[test]
#[ignore = "needs pi"]
fn providers_and_virtual_models_answer() {
    let world = world();
    let body = format!(
        "const {{ createAssistantMessageEventStream }} = await import('@mariozechner/pi-ai');
        pi.registerProvider('data', {{ ...{}, models: [{MODEL}] }});
        pi.registerProvider('code', {{ baseUrl: 'unused', apiKey: 'k', api: 'mine', models: [{MODEL}], streamSimple(model, context) {{
            const [stream, said] = [createAssistantMessageEventStream(), 'Heard ' + context.messages.at(-1).content.at(-1).text];
            const partial = {{ role: 'assistant', ...text(said), usage: {{ input: 1, output: 1, cost: {{ total: 0 }} }}, stopReason: 'stop' }};
            stream.push({{ type: 'text_delta', contentIndex: 0, delta: said, partial }});
            stream.push({{ type: 'done', reason: 'stop', message: partial }});
            return stream;
        }} }});
        pi.registerVirtualModel({{ provider: 'router', id: 'auto', name: 'Auto', route: (_, ctx) => ({{ model: ctx.modelRegistry.find('test', 'm'), thinkingLevel: 'off' }}) }});
        pi.registerCommand('switch', {{ async handler(_, ctx) {{ await pi.setModel(ctx.modelRegistry.find('code', 'one')); pi.sendUserMessage(ctx.model.api); }} }});",
        world.endpoint(qed_testkit::Wire::Chat)
    );
    rewrite(&world, &body);
    world.play([done()], &["--model", "data/one"]).ok().prints("Done.\n");
    assert_eq!(world.server.last_request().model(), "one");
    world.play([], &["--model", "code/one"]).ok().prints("Heard go\n");
    world.run(&["-p", "/switch"]).ok().prints("Heard mine\n");
    world.play([Reply::bash("echo hi"), done()], &["--model", "router/auto"]).ok().prints("Done.\n");
    assert_eq!(
        (world.server.last_request().model(), world.server.last_request().results().concat().trim()),
        ("m", "hi")
    );
}

#[test]
#[ignore = "needs pi"]
fn an_extensions_provider_signs_in_and_renews() {
    let world = world();
    let body = format!(
        "const {{ apiKey, ...endpoint }} = {};
        pi.registerProvider('club', {{ ...endpoint, models: [{MODEL}], oauth: {{
            name: 'Club', getApiKey: (login) => login.access,
            login: async (ui) => ({{ access: 'stale', refresh: await ui.onPrompt({{ message: 'Code?' }}), expires: 1 }}),
            refreshToken: async (login) => ({{ ...login, access: login.refresh + '-fresh', expires: Date.now() + 1e7 }}),
        }} }});",
        world.endpoint(qed_testkit::Wire::Chat)
    );
    rewrite(&world, &body);
    let mut client = rpc(&world);
    let id = client.send("prompt", json!({"message": "/login:club"}));
    assert_eq!(client.answer("input", json!({"value": "abc"}))["title"], "Code?");
    assert_eq!(client.reply_to(&id)["success"], true);
    client.close();
    world.play([done()], &["--model", "club/one"]).ok().prints("Done.\n");
    assert_eq!(world.server.last_request().bearer(), Some("abc-fresh"));
}

#[test]
#[ignore = "needs pi"]
fn an_extension_writes_the_summary() {
    let world = with(
        "pi.on('session_before_compact', async ({ preparation: { firstKeptEntryId, tokensBefore, messagesToSummarize } }, ctx) => {
            const reply = await ctx.modelRegistry.complete(ctx.model, { messages: [{ role: 'user', content: 'sum up', timestamp: 0 }] });
            return { compaction: { summary: `${reply.content[0].text} of ${messagesToSummarize[0].role}`, firstKeptEntryId, tokensBefore } };
        });
        pi.on('session_compact', (e) => console.log(e.fromExtension, e.compactionEntry.summary));",
    );
    world.settings(json!({"compaction": {"keepRecentTokens": 1}}));
    world.play([done()], &[]).ok();
    world.play([done()], &["-c"]).ok();
    world.server.script([Reply::text("The gist")]);
    world.run(&["-c", "/compact"]).ok().stderr_has("true The gist of user");
    world.play([done()], &["-c"]).ok();
    assert!(world.server.last_request().mentions("The gist of user"));
}
