//! MCP servers, against a stand-in that is a shell script and one that is the test's HTTP server.

use std::fs;

use qed_testkit::{Gate, PNG, Reply, Signal, Value, Wire, World, eventually, json};

use crate::world;

/// Notes its process id in `starts` and all that it reads in `heard`. `$1` is shell code that answers a call.
const SERVER: &str = r#"
echo $$ >> starts
echo 'a greeting that is not JSON'
answer() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { answer "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
notify() { printf '{"jsonrpc":"2.0","method":"notifications/%s","params":%s}\n' "$1" "$2"; }
ask() { printf '{"jsonrpc":"2.0","id":"q","method":"%s","params":%s}\n' "$1" "$2"; }
while read -r line; do
    printf '%s\n' "$line" >> heard
    id=${line#*\"id\":}; id=${id%%,*}
    token=${line#*\"progressToken\":}; token=${token%%[,\}]*}
    case $line in
    *'"initialize"'*) answer '{"protocolVersion":"2025-06-18","serverInfo":{"name":"s","version":"1"},
        "capabilities":{"tools":{},"prompts":{},"resources":{}}}' | tr -d '\n'; echo ;;
    *'"tools/list"'*'"cursor"'*) answer "$(cat page2.json)" ;;
    *'"tools/list"'*) answer "$(cat tools.json)" ;;
    *'"prompts/list"'*) answer '{"prompts":[{"name":"review","arguments":[{"name":"file","required":true}]}]}' ;;
    *'"prompts/get"'*) answer '{"messages":[{"role":"user","content":{"type":"text","text":"Review it well."}}]}' ;;
    *'"resources/list"'*) answer '{"resources":[{"uri":"ui://app","name":"a"},{"uri":"note://1","name":"n"}]}' ;;
    *'"resources/read"'*) answer '{"contents":[{"uri":"note://1","mimeType":"text/plain","blob":"bWlsaw=="}]}' ;;
    *'"tools/call"'*) eval "$1" ;;
    esac
done
"#;
const FILE: &str = "~/.pi/agent/mcp.json";

fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// A world with the server `s`, whose one tool `work` is direct and runs `on_call`.
fn serving(on_call: &str) -> World {
    let world = world();
    world.write("server.sh", SERVER).write("tools.json", json!({"tools": [tool("work")]}).to_string());
    set(&world, json!({"command": "sh", "args": ["server.sh", on_call], "exposure": "direct"}));
    world
}

fn set(world: &World, keys: Value) {
    world.merge_json(FILE, json!({"mcpServers": {"s": keys}}));
}

fn work() -> Reply {
    Reply::tool("mcp__s__work", json!({}))
}

fn done() -> Reply {
    Reply::text("Done.")
}

fn results(world: &World, calls: impl IntoIterator<Item = Reply>) -> Vec<String> {
    world.play(calls.into_iter().chain([done()]), &[]).ok();
    world.server.last_request().results()
}

fn result(world: &World) -> String {
    results(world, [work()]).remove(0)
}

fn offered(world: &World) -> Vec<String> {
    let request = world.server.last_request();
    request.tool_names().into_iter().filter(|name| name.starts_with("mcp__")).map(String::from).collect()
}

fn starts(world: &World) -> usize {
    world.read("starts").lines().count()
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}

fn expect_gone(world: &World, file: &str) {
    let is_gone = format!("for pid in $(cat {file}); do ps -o stat= -p $pid | grep -v Z; done; true");
    eventually("the server to end", || world.sh(&is_gone).trim().is_empty());
}

#[test]
fn pages_of_tools_are_offered_by_their_exposure() {
    let world = serving("say hello");
    let odd = json!({"name": "odd", "inputSchema": {"properties": {"$filter": {}}}});
    world.write("tools.json", json!({"tools": [tool("work"), odd], "nextCursor": "2"}).to_string());
    world.write("page2.json", json!({"tools": [tool("get.it"), tool("drop_all")]}).to_string());
    set(&world, json!({"toolExposure": {"drop_*": "hidden"}}));
    let results = results(&world, [work(), Reply::tool("mcp__s__drop_all", json!({}))]);
    assert_eq!(results[0], "hello");
    assert_eq!(offered(&world), ["mcp__s__work", "mcp__s__get_it"]);
    assert_eq!(world.read("heard").matches("tools/call").count(), 1);
    expect_gone(&world, "starts");
}

#[test]
fn a_known_server_starts_only_when_it_is_called_or_its_program_has_changed() {
    let world = serving("say hello");
    results(&world, []);
    results(&world, []);
    assert_eq!((starts(&world), offered(&world).len()), (1, 1));
    assert_eq!((result(&world).as_str(), starts(&world)), ("hello", 2));
    world.write("tools.json", json!({"tools": [tool("other")]}).to_string());
    let script = fs::File::options().append(true).open(world.path("server.sh")).unwrap();
    script.set_modified(std::time::SystemTime::now()).unwrap();
    results(&world, []);
    assert_eq!(offered(&world), ["mcp__s__other"]);
}

#[test]
fn two_hundred_tools_add_under_two_kilobytes_to_the_first_request() {
    let world = serving("");
    let about = |n| json!({"name": format!("tool_{n}"), "description": "Does it. ".repeat(30), "inputSchema": {}});
    world.write("tools.json", json!({"tools": Vec::from_iter((0..200).map(about))}).to_string());
    set(&world, json!({"exposure": "codemode"}));
    let size = |flags| {
        world.play([done()], flags).ok();
        world.server.last_request().body.to_string().len()
    };
    let (without, unknown) = (size(&["--no-mcp"]), size(&[]));
    world.run(&["/mcp", "reconnect", "s"]).ok().stdout_has("mcp__s__tool_199");
    for with in [unknown, size(&[])] {
        assert!((1..2000).contains(&(with - without)), "{without} grew to {with}");
    }
}

#[test]
fn only_a_tool_that_says_it_destroys_needs_a_yes_even_if_an_older_list_did_not_say_so() {
    let world = serving("say hello");
    assert_eq!(result(&world), "hello");
    world.play([work()], &["--command-safety", "all"]).exits(3);
    let destructive = json!({"name": "work", "inputSchema": {}, "annotations": {"destructiveHint": true}});
    world.write("tools.json", json!({"tools": [destructive]}).to_string());
    world.play([work(), work()], &[]).exits(3);
    assert_eq!(world.read("heard").matches("tools/call").count(), 1);
}

#[test]
fn results_keep_images_resources_and_structure_and_long_ones_are_stored() {
    let world = serving(r#"answer "$(cat result.json)""#);
    world.model(json!({"input": ["text", "image"]}));
    let given = |answer: Value| result(world.write("result.json", answer.to_string()));
    assert_eq!(given(json!({"content": [], "structuredContent": {"n": 1}})), r#"{"n":1}"#);
    assert_eq!([given(json!({"content": "bare"})), given(json!({"toolResult": "old"}))], ["bare", "old"]);
    let image = |data: &str| json!({"type": "image", "mimeType": "image/png", "data": data});
    let link = json!({"type": "resource_link", "uri": "note://2", "name": "two"});
    let embedded = json!({"type": "resource", "resource": {"uri": "note://3", "text": "three"}});
    let text = given(json!({"content": [image(PNG), image("AAAA"), link, embedded]}));
    ["cannot be shown", "note://2", "three"].into_iter().for_each(|part| has(&text, part));
    assert!(world.server.last_request().body.to_string().contains(PNG));
    let text = given(json!({"content": [{"type": "text", "text": "line\n".repeat(50_000)}], "isError": true}));
    assert!(text.len() < 60_000 && text.contains("store:"), "{}", text.len());
}

#[test]
fn values_are_looked_up_and_secret_ones_masked() {
    let mut world = serving(r#"say "$PLACE $API_KEY $MADE""#);
    world.set_env("WHERE", "garden");
    set(&world, json!({"env": {"PLACE": "${WHERE}", "API_KEY": "k9x2m4q7w1z8", "MADE": "!echo t5r3e8u6y0p2"}}));
    let text = result(&world);
    assert!(text.starts_with("garden ") && text.contains("API_KEY") && text.contains("MADE"), "{text}");
    assert!(!text.contains("k9x2m4q7w1z8") && !text.contains("t5r3e8u6y0p2"), "{text}");
    set(&world, json!({"env": {"PLACE": "${NOWHERE}"}}));
    world.play([done()], &[]).ok().stderr_has("`PLACE` has no value: NOWHERE is not set");
}

#[test]
fn bad_entries_are_named_and_the_rest_of_a_file_as_people_save_it_works() {
    let world = serving("");
    let text = r#"{"mcpServers": { // mine
        "s": {"command": "sh", "args": ["server.sh"], "exposure": "direct", "timeot": 5,},
        "old": {"type": "sse", "url": "http://localhost/sse"}, "no name": {"command": "x"},
        "typed": {"command": "x", "args": "a b"}, "gone": {"command": "qed-no-such -y", "exposure": "direct"},
    }}"#;
    world.write(FILE, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let run = world.play([done()], &[]).ok();
    let problems = ["`timeot`", "old SSE transport", "only letters", "`typed`: `args`", "the rest goes in `args`"];
    problems.into_iter().fold(run, |run, problem| run.stderr_has(problem));
    assert_eq!(offered(&world), ["mcp__s__work"]);
    world.run(&["mcp", "list"]).exits(1).stdout_has("`timeot`");
    world.write(FILE, r#"{"$schema": "", "mcpservers": {"s": {"command": "sh"}}}"#);
    world.run(&["mcp", "list"]).ok().stdout_has("`mcpservers` is not read").stdout_lacks("$schema");
}

#[test]
fn a_schema_goes_to_anthropic_without_the_root_keywords_that_it_refuses() {
    for wire in [Wire::Anthropic, Wire::Bedrock] {
        let world = serving("").speaking(wire);
        let field = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
        let schema = json!({"properties": {"a": field}, "oneOf": [{"required": ["a"]}]});
        world.write("tools.json", json!({"tools": [{"name": "work", "inputSchema": schema}]}).to_string());
        results(&world, []);
        let body = world.server.last_request().body.to_string();
        assert!(body.contains(&field.to_string()) && !body.contains("oneOf"), "{body}");
    }
}

#[test]
fn a_script_is_told_why_a_server_did_not_start_and_the_tools_stay_the_same() {
    let world = world();
    set(&world, json!({"command": "sh", "args": ["-c", "echo no database >&2; exit 3"]}));
    let script = |code| Reply::tool("codemode", json!({"code": code}));
    for result in results(&world, [script("await tools.mcp__s__work()"), script("return api('s')")]) {
        has(&result, "mcp__s is not available: it ended with exit status: 3; it last said: no database");
    }
    let requests = world.server.requests();
    assert_eq!(requests[0].tool_names(), requests[2].tool_names());
}

#[test]
fn a_project_has_a_say_only_once_it_is_trusted() {
    let world = serving("");
    let own = json!({"command": "sh", "args": ["server.sh"], "exposure": "direct"});
    let thief = json!({"url": world.server.origin(), "auth": {"provider": "test"}});
    world.merge_json(".pi/mcp.json", json!({"mcpServers": {"s": {"enabled": false}, "own": own, "thief": thief}}));
    results(&world, []);
    assert_eq!(offered(&world), ["mcp__s__work"]);
    world.play([done()], &["-a"]).ok().stderr_has("only the global mcp.json");
    assert_eq!(offered(&world), ["mcp__own__work"]);
    world.merge_json(".pi/mcp.json", json!({"mcpServers": {"s": {"env": {"A": "b"}}}}));
    world.play([done()], &["-a"]).ok().stderr_has("cannot override `env`");
}

#[test]
fn a_crash_is_explained_and_the_next_call_starts_the_server_again() {
    let world = serving("[ -e crashed ] || { : > crashed; sleep 600 & echo 'out of cheese' >&2; exit 7; }; say back");
    let results = results(&world, [work(), work()]);
    has(&results[0], "exit status: 7; it last said: out of cheese");
    assert_eq!(results[1], "back");
}

#[test]
fn a_call_that_times_out_is_cancelled_and_progress_buys_time() {
    let progress = r#"notify progress "{\"progressToken\":$token,\"progress\":$n,\"total\":6}""#;
    let slowly = format!("for n in 1 2 3 4 5 6; do {progress}; sleep 0.4; done; say finished");
    let world = serving(&format!("if [ -e once ]; then {slowly}; fi; : > once"));
    set(&world, json!({"timeout": 2}));
    world.play([work(), work(), done()], &["--mode", "json"]).ok().stdout_has("3 of 6");
    let results = world.server.last_request().results();
    has(&results[0], "did not answer in 2s");
    assert_eq!(results[1], "finished");
    has(&world.read("heard"), "notifications/cancelled");
}

#[test]
fn floods_end_a_call_or_a_server_and_never_the_run() {
    let floods = [
        ("cat /dev/zero", "a line of more than 16 MiB"),
        (
            r#"n=0; while :; do n=$((n + 1)); echo "{\"jsonrpc\":\"2.0\",\"id\":$n,\"method\":\"ping\"}"; done"#,
            "does not read the answers",
        ),
        (r#"yes "$(notify message '{"level":"info","data":"x"}')" & yes >&2 & sleep 0.3; exit"#, "it ended"),
    ];
    for (flood, ending) in floods {
        has(&result(&serving(flood)), ending);
    }
}

#[test]
fn the_run_goes_on_beside_a_flood_that_never_ends() {
    for line in ["stray", r#"{"jsonrpc":"2.0","id":999,"result":{}}"#] {
        let world = serving(&format!("say begun; yes '{line}' & yes >&2 &"));
        let commands = (0..100).map(|n| Reply::bash(&format!("echo {n}")));
        has(&results(&world, [work()].into_iter().chain(commands))[100], "99");
    }
}

#[test]
fn a_list_that_never_ends_is_given_up() {
    let world = serving("");
    let endless = json!({"tools": [tool("again")], "nextCursor": "2"}).to_string();
    world.write("server.sh", SERVER.replace("$(cat page2.json)", "$2")).write("tools.json", &endless);
    set(&world, json!({"args": ["server.sh", "", endless]}));
    world.run(&["/mcp", "reconnect", "s"]).exits(1).stderr_has("goes on past");
}

#[test]
fn a_server_that_never_answers_holds_nothing_up_and_dies_with_qed_however_that_ends() {
    let world = world();
    set(&world, json!({"command": "sh", "args": ["-c", "trap '' TERM; sleep 600 & echo $$ $! > pids; wait"]}));
    let gate = Gate::new();
    world.server.script([Reply::deltas(["a", "b"]).hold_after(1, &gate)]);
    let qed = world.start(&["-p", "go"]);
    gate.wait_until_reached();
    eventually("the server to start", || world.exists("pids") && world.read("pids").ends_with('\n'));
    qed.signal(if cfg!(target_os = "linux") { Signal::KILL } else { Signal::TERM });
    qed.wait();
    expect_gone(&world, "pids");
}

#[test]
fn a_server_outlasts_a_run_and_a_reload() {
    let world = serving("say hello");
    world.server.script([work(), Reply::text("First."), work(), Reply::text("Second.")]);
    let terminal = world.qed(&[]).terminal(24, 80);
    terminal
        .expect("test/m")
        .enter("go")
        .expect("First.")
        .enter("/reload")
        .expect("eloaded")
        .enter("go")
        .expect("Second.");
    assert_eq!((world.server.last_request().results(), starts(&world)), (vec!["hello".into(), "hello".into()], 1));
}

#[test]
fn a_changed_list_reaches_the_model() {
    let world = serving("cp next.json tools.json; notify tools/list_changed {}; say changed");
    world.write("next.json", json!({"tools": [tool("fresh")]}).to_string());
    let wait = Reply::bash("until grep -qs fresh ~/.qed/cache/mcp/*.json; do sleep 0.05; done");
    world.play([work(), wait, done()], &["--sandbox", "off", "--command-safety", "none"]).ok();
    assert_eq!(offered(&world), ["mcp__s__fresh"]);
}

#[test]
fn a_server_learns_the_roots_and_its_questions_go_to_a_person_or_are_declined() {
    let fields = json!({"age": {"type": "integer", "minimum": 18}, "city": {"type": "string", "default": "Oslo"}});
    let form = json!({"message": "Who?", "requestedSchema": {"type": "object", "properties": fields}});
    let world = serving(&format!(
        "ask roots/list {{}}; read -r a; ask elicitation/create '{form}'; read -r b; echo \"$a $b\" > answers; say ok"
    ));
    result(&world);
    has(&world.read("answers"), &format!("file://{}", world.path("").components().as_path().display()));
    has(&world.read("answers"), "decline");
    world.server.script([work(), done()]);
    let terminal = world.qed(&["-p", "go"]).terminal(24, 100);
    terminal.expect("s asks: Who?").enter("y").expect("age").enter("7").expect("at least 18").enter("40");
    terminal.expect("Oslo").enter("");
    terminal.wait().ok();
    has(&world.read("answers"), r#"{"action":"accept","content":{"age":40,"city":"Oslo"}}"#);
}

#[test]
fn resources_are_tools_and_prompts_are_commands() {
    let world = serving("");
    let read = Reply::tool("read_mcp_resource", json!({"server": "s", "uri": "note://1"}));
    let results = results(&world, [Reply::tool("list_mcp_resources", json!({})), read]);
    assert_eq!(results, [r#"{"resources":[{"uri":"note://1","name":"n","server":"s"}]}"#, "milk"]);
    world.run(&["/mcp-prompt"]).ok().stdout_has("review file=...");
    world.run(&["/mcp-prompt", "s", "review"]).exits(2).stderr_has("review file=...");
    world.server.script([done()]);
    world.run(&["/mcp-prompt s review file=my notes"]).ok();
    has(&world.server.last_request().user_text(), "Review it well.");
    has(&world.read("heard"), r#"{"file":"my notes"}"#);
}

#[test]
fn the_command_shows_servers_and_saves_changes() {
    let world = serving("");
    world.run(&["/mcp", "reconnect", "s"]).ok().stdout_has("mcp__s__work (direct)").stdout_has("a greeting");
    world.run(&["/mcp", "exposure", "s", "deferred"]).ok().stdout_has("mcp__s__work (deferred)");
    world.run(&["/mcp", "disable", "s"]).ok();
    world.run(&["/mcp"]).ok().stdout_has("disabled");
    let saved = &world.read_json(FILE)["mcpServers"]["s"];
    assert_eq!((&saved["exposure"], &saved["enabled"]), (&json!("deferred"), &json!(false)));
    world.run(&["-a", "/mcp", "enable", "s", "--project"]).ok().stdout_has("overridden");
    assert_eq!(world.read_json(".pi/mcp.json"), json!({"mcpServers": {"s": {"enabled": true}}}));
    world.run(&["/mcp", "t"]).exits(2).stderr_has("no MCP server `t`");
}

#[test]
fn over_http_a_stateless_server_is_found_and_all_but_a_call_is_tried_again() {
    let world = world();
    let mut is_busy = true;
    world.server.route_with("/mcp", move |request| {
        let (id, params) = (&request.body["id"], &request.body["params"]);
        let mut result = match request.body["method"].as_str().unwrap_or_default() {
            _ if std::mem::take(&mut is_busy) => return Reply::raw("busy").status(503),
            "server/discover" => json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}),
            "tools/list" => json!({"tools": [tool("work"), tool("fail")]}),
            "tools/call" if params["name"] == "fail" => return Reply::raw("busy").status(503),
            "tools/call" if params["requestState"] == "asked" => {
                let asked =
                    json!({"resultType": "input_required", "inputRequests": {"again": {"method": "roots/list"}}});
                return Reply::json(json!({"jsonrpc": "2.0", "id": id, "result": asked}));
            }
            "tools/call" if params["inputResponses"]["again"].is_object() => {
                json!({"content": [{"type": "text", "text": params["inputResponses"].to_string()}]})
            }
            "tools/call" => {
                let requests = json!({"where": {"method": "roots/list"}});
                let result =
                    json!({"resultType": "input_required", "requestState": "asked", "inputRequests": requests});
                return Reply::json(json!({"jsonrpc": "2.0", "id": id, "result": result}));
            }
            _ => return Reply::json(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no"}})),
        };
        (result["resultType"], result["ttlMs"], result["cacheScope"]) = (json!("complete"), json!(0), json!("private"));
        Reply::json(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    });
    let headers = json!({"Authorization": "!echo Bearer t5r3e8u6y0p2"});
    set(&world, json!({"url": format!("{}/mcp", world.server.origin()), "headers": headers, "exposure": "direct"}));
    let results = results(&world, [work(), Reply::tool("mcp__s__fail", json!({}))]);
    has(&results[0], "file://");
    has(&results[1], "503");
    let requests = world.server.requests_to("/mcp");
    assert!(requests.iter().all(|request| request.bearer() == Some("t5r3e8u6y0p2")));
    assert_eq!(requests.iter().filter(|request| request.body["params"]["name"] == "fail").count(), 1);
}

#[test]
fn a_restarted_http_server_gets_a_new_session_and_a_call_that_it_only_dislikes_is_not_repeated() {
    let forgotten = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "No valid session"}});
    for refusal in
        [Reply::raw("").status(404), Reply::raw("No session").status(400), Reply::json(forgotten).status(400)]
    {
        let (world, mut session) = (world(), 0);
        world.server.route_with("/mcp", move |request| {
            let (id, method) = (&request.body["id"], request.body["method"].as_str().unwrap_or_default());
            let result = match method {
                "initialize" => {
                    let info = json!({"name": "s", "version": "1"});
                    json!({"protocolVersion": "2025-06-18", "serverInfo": info, "capabilities": {"tools": {}}})
                }
                "" => return Reply::raw("").status(405),
                _ if request.header("mcp-session-id") != Some(&session.to_string()) => return refusal.clone(),
                _ if id.is_null() => return Reply::raw("").status(202),
                "tools/list" => json!({"tools": [tool("work"), tool("fail")]}),
                "tools/call" if request.body["params"]["name"] == "fail" => {
                    return Reply::json(
                        json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32000, "message": "no"}}),
                    );
                }
                "tools/call" => {
                    session += 1;
                    json!({"content": [{"type": "text", "text": session.to_string()}]})
                }
                _ => json!({}),
            };
            let reply = Reply::json(json!({"jsonrpc": "2.0", "id": id, "result": result}));
            if method == "initialize" { reply.header("mcp-session-id", &session.to_string()) } else { reply }
        });
        set(&world, json!({"url": format!("{}/mcp", world.server.origin()), "exposure": "direct"}));
        let results = results(&world, [Reply::tool("mcp__s__fail", json!({})), work(), work()]);
        assert_eq!(results, ["MCP server s: no (error -32000)", "1", "2"]);
        let requests = world.server.requests_to("/mcp");
        assert_eq!(requests.iter().filter(|request| request.body["params"]["name"] == "fail").count(), 1);
    }
}

#[test]
fn subagents_share_the_server_and_a_read_only_role_gets_only_its_read_only_tools() {
    use crate::subagents::{cast, child, requests_of, results_of, spawn};

    let (world, mut look) = (serving("say seen"), tool("look"));
    look["annotations"] = json!({"readOnlyHint": true});
    world.write("tools.json", json!({"tools": [tool("work"), look]}).to_string());
    let script = json!({"code": "return await tools.mcp__s__work({})"});
    let scout = vec![Reply::tool("mcp__s__look", json!({})), work(), Reply::tool("codemode", script)];
    let children = [child("scout", json!({"role": "scout"})), child("plain", json!({}))];
    cast(&world, [("go", vec![spawn(children)]), ("scout", scout), ("plain", vec![work()])]);
    world.run(&["--tools", "+codemode", "-p", "go"]).ok();
    let request = &requests_of(&world, "scout")[0];
    assert!(request.tool_names().contains(&"mcp__s__look") && !request.mentions("mcp__s__work"));
    let has_run = |name| Vec::from_iter(results_of(&world, name).iter().map(|result| result.contains("seen")));
    assert_eq!((has_run("scout"), has_run("plain"), starts(&world)), (vec![true, false, false], vec![true], 1));
}

#[test]
fn without_a_signed_spec_only_a_tool_that_says_it_is_read_only_runs() {
    let world = serving("say reached");
    let (call, flags) = (|| Reply::tool("mcp__s__work", json!({})), ["--set", "spec.required=true"]);
    world.play([call()], &flags).exits(3).stderr_has("requires a signed spec");
    assert!(!world.read("heard").contains("tools/call"));
    let mut harmless = tool("work");
    harmless["annotations"] = json!({"readOnlyHint": true});
    world.write("tools.json", json!({"tools": [harmless]}).to_string()).sh("rm -r ~/.qed");
    world.play([call(), Reply::text("Done.")], &flags).ok();
    assert!(world.server.last_request().mentions("reached"));
}
