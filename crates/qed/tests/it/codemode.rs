//! Scripts that call tools, and the tools that are not declared.

use qed_testkit::{Reply, Request, Role, Signal, Value, World, eventually, json};

use crate::world;

const ON: &[&str] = &["--tools", "+codemode"];
const KEPT: &str = "~/notes/keep.txt";

/// An MCP server whose tools answer with their name. It notes each call in `calls`, and starts only once `go` exists.
const SERVER: &str = r#"
until [ -e go ]; do sleep 0.02; done
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  name=$(printf %s "$line" | sed -n 's/.*"name":"\([a-z_0-9]*\)".*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *'"tools/list"'*) result=$(cat tools.json) ;;
    *'"tools/call"'*) echo "$name" >> calls; result='{"content":[{"type":"text","text":"from '$name'"}]}' ;;
    *) [ -n "$id" ] && echo '{"jsonrpc":"2.0","id":'$id',"error":{"code":-32601,"message":"no"}}'; continue ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;

fn script(code: &str) -> Reply {
    Reply::tool("codemode", json!({"code": code}))
}

fn last_result(world: &World) -> String {
    world.server.last_request().results().pop().unwrap()
}

/// The result of each script, without the time that it took.
fn results<const N: usize>(world: &World, flags: &[&str], scripts: [&str; N]) -> [String; N] {
    world.play(scripts.map(script).into_iter().chain([Reply::text("Done.")]), flags).ok();
    let all = world.server.last_request().results();
    let untimed = |result: &String| match result.split_once(" in ").filter(|_| result.starts_with("Script")) {
        Some((word, rest)) => format!("{word}{}", rest.split_once(" s").unwrap().1),
        None => result.clone(),
    };
    all[all.len() - N..].iter().map(untimed).collect::<Vec<_>>().try_into().unwrap()
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// With 200 tools in the namespace `mcp__shop`.
fn shop(entry: Value) -> World {
    let tool = |name: &str, description: &str| {
        let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
        json!({"name": name, "description": description, "inputSchema": schema, "annotations": {"destructiveHint": name == "wipe"}})
    };
    let mut tools = vec![tool("forecast", "The weather in a city."), tool("wipe", "Deletes every order.")];
    tools.extend((2..200).map(|number| tool(&format!("order_{number}"), "Looks an order up in the ledger.")));
    let world = world();
    world.write("server.sh", SERVER).write("tools.json", json!({"tools": tools}).to_string()).write("go", "");
    for server in [json!({"command": "sh", "args": ["server.sh"], "description": "Orders."}), entry] {
        world.merge_json("~/.pi/agent/mcp.json", json!({"mcpServers": {"shop": server}}));
    }
    world
}

#[test]
fn a_script_chains_tools_and_only_its_output_reaches_the_model() {
    let world = world();
    world.write("a.txt", "apple\npear");
    let code = "const fruit = await tools.read({path: 'a.txt'});
        await tools.Write({path: 'b.txt', content: fruit.toUpperCase()});
        const {output, exit_code} = await tools.bash({command: 'wc -l < b.txt; exit 3'});
        console.log('lines', Number(output), {exit_code}); text('😀'.slice(0, 1)); return new Set([1n]);";
    let run = world.play([script(code), Reply::text("Done.")], &[ON, &["--mode", "json"]].concat()).ok();
    let expected = "\n==> text 1/2 <==\n\u{fffd}\n==> text 2/2 <==\n[\"1\"]\n<console_output>\nlines 1 {\"exit_code\":3}\n</console_output>";
    has(&last_result(&world), expected);
    assert!(!world.server.last_request().mentions("apple"));
    assert_eq!(world.read("b.txt"), "APPLE\nPEAR");

    let starts = run.events_of("tool_execution_start");
    let parent = starts[0]["toolCallId"].as_str().unwrap();
    assert_eq!(starts[2]["toolCallId"], format!("{parent}/2"));
    assert_eq!((&starts[2]["toolName"], &starts[2]["parentToolCallId"]), (&json!("write"), &json!(parent)));
    assert_eq!(run.events_of("tool_execution_end").len(), 4);
}

#[test]
fn calls_overlap_unless_they_touch_the_same_file() {
    let world = world();
    let [many, order] = results(
        &world,
        ON,
        [
            "const write = (n) => tools.write({path: `f/${n}`, content: `${n}`});
             return (await Promise.all([...Array(40).keys()].map(write))).length",
            "const [, text] = await Promise.all([tools.write({path: 'f/1', content: 'new'}), tools.read({path: 'f/1'})]);
             return text",
        ],
    );
    assert_eq!([many, order], ["Script completed\n40", "Script completed\nnew"]);

    let both = "await Promise.all([1, 2].map((n) => tools.bash({command: `sleep 0.${n}`})))";
    let events = world.play([script(both), Reply::text("Done.")], &[ON, &["--mode", "json"]].concat()).ok().events();
    let of_bash = events.iter().filter(|event| event["toolName"] == "bash" && event["type"] != "tool_execution_update");
    assert_eq!(of_bash.map(|event| &event["type"]).nth(1).unwrap(), "tool_execution_start");
}

#[test]
fn errors_name_their_line_and_keep_the_output_so_far() {
    let world = world();
    let [thrown, syntax, failed_call, bad_argument] = results(
        &world,
        ON,
        [
            "// @options: {}\ntext('so far');\nnull.x",
            "1;\n\n\nconst = 2",
            "\nawait tools.read({path: 'missing'})",
            "return await tools.read('a.txt').catch((error) => error.message)",
        ],
    );
    has(&thrown, "Script failed\nso far\nScript error: line 3: TypeError");
    has(&syntax, "line 4: SyntaxError");
    has(&failed_call, "line 2: Error: ");
    has(&failed_call, "missing");
    has(&bad_argument, "completed\nbad arguments");
}

#[test]
fn no_script_can_hang_crash_or_bloat_qed() {
    let faults = [
        ("// @options: {\"timeout_ms\": 200}\n/(a+)+$/.test('a'.repeat(99) + 'b')", "over 200 ms"),
        ("const all = []; for (;;) all.push(new ArrayBuffer(1 << 24))", "out of memory"),
        ("const down = () => down() + 1; down()", "stack"),
        ("await new Promise(() => {})", "nothing will settle"),
        ("text('x'.repeat(17 << 20))", "output is over 16 MiB"),
        ("throw 'y'.repeat(1 << 20)", "yyy"),
        ("await tools.read({path: Array(1e6).fill(0)})", "over 100000 values"),
        ("await import('fs')", "fs"),
        ("setTimeout(() => {})", "setTimeout is not defined"),
    ];
    for (result, (_, fault)) in results(&world(), ON, faults.map(|(code, _)| code)).iter().zip(faults) {
        has(result, "Script failed");
        has(result, fault);
        assert!(result.len() < 5000);
    }
}

#[test]
fn a_long_output_is_cut_and_stored() {
    let world = world();
    let [cut] = results(
        &world,
        ON,
        ["// @options: {\"max_output_tokens\": 10}\nreturn 'é'.repeat(99) + 'core' + 'z'.repeat(99)"],
    );
    assert!(!cut.contains("core"));
    let reference = cut.split(' ').find(|word| word.starts_with("store:")).unwrap();
    world.play([Reply::tool("read", json!({"path": reference})), Reply::text("Done.")], &[]).ok();
    has(&last_result(&world), "écorez");
}

#[test]
fn what_a_script_leaves_running_ends_with_it_or_with_the_run() {
    let world = world();
    let [left] = results(&world, ON, ["tools.bash({command: 'sleep 600'}); try { exit() } finally { text('after') }"]);
    has(&left, "Script completed");
    has(&left, "Cancelled as the script ended: 1 of");
    assert!(!left.contains("after"));

    world.server.script([script("tools.bash({command: 'touch begun; sleep 600'}); for (;;);")]);
    let qed = world.start(&[ON, &["-p", "go"]].concat());
    eventually("the command has begun", || world.exists("begun"));
    qed.signal(Signal::INT);
    qed.wait().exits(130);
}

#[test]
fn an_approval_that_nobody_gives_ends_the_run_even_if_the_script_catches_it() {
    let world = world();
    world.write(KEPT, "mine");
    let code = "await tools.bash({command: 'rm ~/notes/keep.txt'}).catch((error) => text('caught ' + error.message));
        for (;;) await tools.write({path: 'after', content: ''}).catch(() => {})";
    world.play([script(code)], ON).exits(3).stderr_has("rm ~/notes/keep.txt");
    assert!(world.exists(KEPT) && !world.exists("after"));
    has(&world.read(world.session_file()), "caught Not run: it needs the user's approval");
}

#[test]
fn the_deadline_stands_still_while_a_person_is_asked_and_a_no_reaches_the_model() {
    let world = world();
    world.write(KEPT, "mine");
    let code =
        "// @options: {\"timeout_ms\": 3000}\nawait tools.bash({command: 'rm ~/notes/keep.txt'}).catch(() => {})";
    world.server.script([script(code), Reply::text("Done.")]);
    let terminal = world.terminal(&[&["qed", "ask"], ON, &["go"]].concat());
    terminal.expect("y once");
    std::thread::sleep(std::time::Duration::from_millis(3100));
    terminal.enter("n");
    terminal.wait().ok();
    has(&last_result(&world), "Script completed");
    has(&last_result(&world), "[bash: Not run: the user said no.]");
}

#[test]
fn a_script_is_masked_repaired_and_undone_like_the_model() {
    let mut world = world();
    world.set_env("SHOP_API_KEY", "sk-0123456789abcdefghijklmnop").write("a.txt", "old");
    let code = "await tools.write({file_path: 'a.txt', content: 'new'});
        return [...(await tools.bash({command: 'echo $SHOP_API_KEY'})).output].join(' ')";
    let [result] = results(&world, ON, [code]);
    has(&result, "S H O P");
    has(&result, "was repaired");
    assert_eq!(world.read("a.txt"), "new");
    world.run(&["-c", "/undo"]).ok();
    assert_eq!(world.read("a.txt"), "old");
}

#[test]
fn a_script_reaches_neither_itself_nor_a_tool_that_is_off() {
    let code = "return (await Promise.allSettled([tools.codemode({code: '1'}), tools.bash({command: 'touch ran'})]))
        .map((it) => it.reason.message.split('.')[0]).concat(ALL_TOOLS.map((it) => it.name)).join()";
    let [result] = results(&world(), &["--tools", "read,codemode"], [code]);
    assert_eq!(result, "Script completed\nThere is no tool named `codemode`,There is no tool named `bash`,read");
}

#[test]
fn stored_values_outlive_a_restart_unless_their_script_failed() {
    let world = world();
    let scripts =
        ["store('a', {n: 1}); store('b', 2)", "store('a', 0); throw 1", "store('b'); store('c', 'x'.repeat(1e6))"];
    has(&results(&world, ON, scripts)[2], "RangeError");
    let resumed = results(
        &world,
        &[ON, &["-c"]].concat(),
        ["text([load('a'), load('b')]); store('b')", "return typeof load('b')"],
    );
    assert_eq!(resumed, ["Script completed\n[{\"n\":1},2]", "Script completed\nundefined"]);
}

#[test]
fn a_script_shows_an_image_unless_it_is_broken() {
    let world = world();
    world.model(json!({"input": ["text", "image"]})).write_image("a.png");
    let [result] =
        results(&world, ON, ["image(await tools.read({path: 'a.png'})); image('data:image/png;base64,AAAA')"]);
    assert_eq!(result.matches("An image is left out").count(), 1, "{result}");
    assert!(world.server.last_request().body.to_string().contains("data:image/png;base64,iVBOR"));
}

#[test]
fn in_only_mode_the_other_tools_are_signatures_in_the_prompt() {
    let world = world();
    world.settings(json!({"codemode": {"mode": "only"}, "defaultTools": ["+codemode"]})).write("a.txt", "apple");
    assert_eq!(results(&world, &[], ["return tools.read({path: 'a.txt'})"]), ["Script completed\napple"]);
    let request = world.server.last_request();
    assert_eq!(request.tool_names(), ["codemode"]);
    has(&request.system(), "tools.read(args: {path: string");
}

fn first_request(world: &World, flags: &[&str]) -> std::sync::Arc<Request> {
    world.play([Reply::text("Done.")], flags).ok();
    world.server.last_request()
}

#[test]
fn two_hundred_tools_add_under_two_kilobytes_and_scripts_find_them() {
    let world = shop(json!({"toolExposure": {"order_1*": "deferred", "order_2": "hidden"}}));
    let (without, with) = (first_request(&world, &["--no-mcp"]), first_request(&world, &[]));
    assert!(with.body.to_string().len() < without.body.to_string().len() + 2000);
    assert_eq!(with.tool_names()[5..], ["codemode", "tool_search"]);
    has(&with.texts(Role::System).concat(), "- mcp__shop: Orders.");

    let [called, found, listed, looked_up, hidden] = results(
        &world,
        &[],
        [
            "return (await tools.MCP.Shop.Forecast({})).content[0].text",
            "return api({query: 'weather'})",
            "return api('shop')",
            "return [(await searchTools('deleting orders', {namespace: 'shop', limit: 1})).length, ALL_TOOLS.length,
                (await describeNamespace('shop')).tools[0], await describeTool('mcp__shop__order_2')]",
            "await tools.mcp__shop__order_2()",
        ],
    );
    has(&called, "from forecast");
    has(&found, "/** The weather in a city. */ tools.mcp__shop__forecast(args: {city?: string})");
    has(&listed, "mcp__shop__order_199");
    has(&looked_up, r#"[1,204,"mcp__shop__forecast",null]"#);
    has(&hidden, "There is no tool named");
    assert_eq!(world.read("calls"), "forecast\n");
}

#[test]
fn a_loaded_tool_stays_declared_after_a_restart_while_its_server_is_still_starting() {
    let world = shop(json!({"exposure": "deferred"}));
    let forecast = || Reply::tool("mcp__shop__forecast", json!({}));
    world.play([forecast(), Reply::tool("tool_search", json!({"query": "weather"})), Reply::text("Done.")], &[]).ok();
    let before = world.server.last_request();
    has(&before.results()[0], "There is no tool named");
    assert_eq!(before.tool_names()[5..], ["tool_search", "mcp__shop__forecast"]);

    world.sh("rm go");
    world.server.script([forecast(), Reply::text("Done.")]);
    let qed = world.start(&["-c", "-p", "again"]);
    assert!(world.server.wait_for_requests(1)[0].extends(&before));
    world.write("go", "");
    qed.wait().ok();
    has(&last_result(&world), "from forecast");
    assert!(world.server.last_request().extends(&before));
}

#[test]
fn flags_and_settings_narrow_the_tools_of_a_namespace() {
    let world = shop(json!({}));
    world.settings(json!({"disabledTools": ["mcp__shop__wipe"]}));
    let count = "await api('shop'); return (await describeNamespace('shop')).tools.length";
    for (flags, left) in [
        (&[][..], 199),
        (&["--exclude-tools", "mcp__shop__order_*"], 1),
        (&["--tools", "-mcp__shop__forecast"], 198),
        (&["--tools", "read,codemode"], 199),
        (&["--tools", "read,mcp__shop__wipe"], 1),
    ] {
        assert_eq!(results(&world, flags, [count]), [format!("Script completed\n{left}")], "{flags:?}");
    }
    assert_eq!(first_request(&world, &["--tools", "read"]).tool_names(), ["read"]);
    assert!(first_request(&world, &["--no-tools"]).tool_names().is_empty());
    assert_eq!(first_request(&world, &["--exclude-tools", "codemode"]).tool_names()[5..], ["tool_search"]);
}

#[test]
fn a_destructive_tool_asks_from_a_script_and_always_covers_the_tool() {
    let world = shop(json!({}));
    let wipe = |city: &str| script(&format!("await tools.mcp__shop__wipe({{city: '{city}'}})"));
    world.play([wipe("a")], &[]).exits(3).stderr_has("can destroy data");
    assert!(!world.exists("calls"));

    world.server.script([wipe("a"), Reply::text("Done.")]);
    let terminal = world.terminal(&["qed", "ask", "go"]);
    terminal.expect("y once").enter("a");
    terminal.wait().ok();
    world.play([wipe("b"), Reply::text("Done.")], &[]).ok();
    assert_eq!(world.read("calls"), "wipe\nwipe\n");

    let [refused] = results(&world, &["--sandbox", "read-only"], ["await tools.mcp__shop__forecast()"]);
    has(&refused, "the sandbox is read-only");
}
