//! `--mode acp`, driven as an editor would.

use std::cell::Cell;
use std::collections::HashSet;
use std::path::Path;

use qed_testkit::{Finish, Gate, PNG, Process, Reply, Value, Wire, World, json};

use crate::world;

const PERMISSION: &str = "session/request_permission";
const ASKS_ALWAYS: &[&str] = &["--command-safety", "all"];

pub struct Editor {
    qed: Process,
    last_id: Cell<u64>,
    /// How many messages have been looked through for requests.
    seen: Cell<usize>,
}

impl Editor {
    pub fn start(world: &World, flags: &[&str]) -> Self {
        Self::able_to(world, flags, json!({}))
    }

    fn able_to(world: &World, flags: &[&str], capabilities: Value) -> Self {
        let qed = world.qed(&[&["--mode", "acp"], flags].concat()).open_stdin().start();
        let editor = Self { qed, last_id: Cell::default(), seen: Cell::default() };
        editor.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
        editor
    }

    pub fn send(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.qed.send(format!("{message}\n"));
    }

    fn request(&self, method: &str, params: Value) -> u64 {
        self.last_id.set(self.last_id.get() + 1);
        self.send(json!({"id": self.last_id.get(), "method": method, "params": params}));
        self.last_id.get()
    }

    fn messages(&self) -> Vec<Value> {
        let output = self.qed.stdout();
        output.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(|line| line.parse().unwrap()).collect()
    }

    fn find(&self, what: &str, from: usize, fits: impl Fn(&Value) -> bool) -> (usize, Value) {
        let find = || self.messages().into_iter().enumerate().skip(from).find(|(_, message)| fits(message));
        self.qed.wait_until(what, || find().is_some());
        find().unwrap()
    }

    fn response(&self, id: u64) -> Value {
        self.find("a response", 0, |message| message["id"] == id && message["method"].is_null()).1
    }

    pub fn result(&self, id: u64) -> Value {
        let response = self.response(id);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    fn call(&self, method: &str, params: Value) -> Value {
        self.result(self.request(method, params))
    }

    fn error(&self, method: &str, params: Value) -> Value {
        self.response(self.request(method, params))["error"].clone()
    }

    pub fn open(&self, cwd: &Path) -> Value {
        self.call("session/new", json!({"cwd": cwd, "mcpServers": []}))["sessionId"].clone()
    }

    pub fn begin(&self, session: &Value, text: &str) -> u64 {
        self.request("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]}))
    }

    pub fn say(&self, session: &Value, text: &str) -> Value {
        self.result(self.begin(session, text))
    }

    fn cancel(&self, session: &Value) {
        self.send(json!({"method": "session/cancel", "params": {"sessionId": session}}));
    }

    pub fn asked(&self, method: &str) -> Value {
        let (at, request) = self.find(method, self.seen.get(), |message| message["method"] == method);
        self.seen.set(at + 1);
        request
    }

    /// Returns the request's parameters.
    fn answer(&self, method: &str, result: Value) -> Value {
        let request = self.asked(method);
        self.send(json!({"id": request["id"], "result": result}));
        request["params"].clone()
    }

    fn pick(&self, option: &str) -> Value {
        self.answer(PERMISSION, json!({"outcome": {"outcome": "selected", "optionId": option}}))
    }

    fn updates(&self, kind: &str) -> Vec<Value> {
        let updates = self.messages().into_iter().map(|message| message["params"]["update"].clone());
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn update(&self, kind: &str) -> Value {
        self.find(kind, 0, |message| message["params"]["update"]["sessionUpdate"] == kind).1["params"]["update"].clone()
    }

    fn text(&self, kind: &str) -> String {
        self.updates(kind).iter().filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }

    fn said(&self) -> String {
        self.text("agent_message_chunk")
    }

    pub fn leave(mut self) {
        self.qed.close_stdin();
        self.qed.wait().ok();
    }
}

fn opened(world: &World, flags: &[&str]) -> (Editor, Value) {
    let editor = Editor::start(world, flags);
    let session = editor.open(&world.project);
    (editor, session)
}

fn done() -> Reply {
    Reply::text("Done.")
}

fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}

#[test]
fn a_turn_streams_thoughts_calls_diffs_and_the_answer() {
    let world = world();
    world.write("a.txt", "one\ntwo\n");
    let edit = json!({"path": "a.txt", "edits": [{"oldText": "two", "newText": "2"}]});
    world.server.script([
        Reply::new().thinking("Hmm.", "").call("edit", edit),
        Reply::tool("write", json!({"path": "b.txt", "content": "new\n"})),
        Reply::bash("echo '```'; echo live; while ! test -e go; do sleep 0.02; done; false"),
        Reply::deltas(["All ", "done."]),
    ]);
    let (editor, session) = opened(&world, &["--command-safety", "none"]);
    let prompt = editor.begin(&session, "go");
    editor.qed.wait_for_stdout(r"````\n```\nlive\n````");
    world.write("go", "");
    assert_eq!(editor.result(prompt)["stopReason"], "end_turn");

    assert_eq!(editor.text("agent_thought_chunk"), "Hmm.");
    assert!(editor.said().starts_with("All done."));
    let (calls, updates) = (json!(editor.updates("tool_call")), editor.updates("tool_call_update"));
    assert_eq!(each(&calls, "kind"), json!(["edit", "edit", "execute"]));
    assert_eq!(calls[0]["title"], "edit a.txt");
    let path = world.path("a.txt");
    assert_eq!(
        updates[0]["content"],
        json!([{"type": "diff", "path": path, "oldText": "one\ntwo\n", "newText": "one\n2\n"}])
    );
    assert_eq!(updates[0]["locations"], json!([{"path": path, "line": 2}]));
    assert_eq!(updates[1]["content"][0]["newText"], "new\n");
    assert_eq!(updates.last().unwrap()["status"], "failed");
    editor.find("usage", 0, |message| message["params"]["update"]["used"].as_u64() > Some(0));
    editor.leave();
}

#[test]
fn a_file_that_is_written_over_is_a_diff_unless_it_held_a_secret() {
    let world = world();
    world.write("a.txt", "one\ntwo\n").write(".env", "API_TOKEN=hunter2-hunter2-hunter2\n");
    world.write("b.txt", "hunter2-hunter2-hunter2\n");
    let write = |path| Reply::tool("write", json!({"path": path, "content": "one\n2\n"}));
    world.server.script([write("a.txt"), write("b.txt"), done()]);
    let (editor, session) = opened(&world, &["--command-safety", "none"]);
    editor.say(&session, "go");
    let diffs = Value::from_iter(editor.updates("tool_call_update").iter().map(|update| update["content"][0].clone()));
    assert_eq!(each(&diffs, "oldText"), json!(["one\ntwo\n", null]));
    assert_eq!(each(&diffs, "newText"), json!(["one\n2\n", "one\n2\n"]));
}

#[test]
fn a_prompt_carries_images_links_and_files_with_their_secrets_masked() {
    let world = world();
    world.model(json!({"input": ["text", "image"]})).write(".env", "API_TOKEN=hunter2-hunter2-hunter2\n");
    world.server.script([done()]);
    let (editor, session) = opened(&world, &[]);
    let image = |data: &str| json!({"type": "image", "mimeType": "image/png", "data": data});
    for bad in [json!([]), json!([image(&PNG[..48])]), json!([image("d29yZHM=")]), json!([{"type": "audio"}])] {
        assert_eq!(editor.error("session/prompt", json!({"sessionId": session, "prompt": bad}))["code"], -32602);
    }
    let prompt = json!([
        {"type": "text", "text": "Compare"},
        {"type": "resource_link", "name": "a b.rs", "uri": "file:///src/a%20b.rs"},
        {"type": "text", "text": " with "},
        {"type": "resource", "resource": {"uri": "file:///src/c.rs#L1:2", "text": "unsaved hunter2-hunter2-hunter2"}},
        image(PNG),
    ]);
    editor.call("session/prompt", json!({"sessionId": session, "prompt": prompt}));
    let request = world.server.last_request();
    assert!(request.user_text().contains("Compare /src/a b.rs with /src/c.rs#L1:2"));
    assert!(request.user_text().contains("<file name=\"/src/c.rs#L1:2\">\nunsaved "));
    assert!(request.body.to_string().contains(PNG));
    assert!(!request.mentions("hunter2"));
}

#[test]
fn only_an_option_that_allows_lets_a_call_run() {
    let world = world();
    world.server.script_with(|request| match request.ends_with_result() {
        true => done(),
        false => Reply::bash("echo ran >> log"),
    });
    let (editor, session) = opened(&world, ASKS_ALWAYS);
    let selected = |option: &str| json!({"outcome": {"outcome": "selected", "optionId": option}});
    let refusals = [
        json!({"result": selected("no")}),
        json!({"result": selected("never offered")}),
        json!({"result": {"outcome": {"outcome": "cancelled", "optionId": "once"}}}),
        json!({"result": null}),
        json!({"error": {"code": -32601, "message": "unknown"}}),
    ];
    for mut refusal in refusals {
        let prompt = editor.begin(&session, "go");
        refusal["id"] = editor.asked(PERMISSION)["id"].clone();
        editor.send(refusal);
        editor.result(prompt);
        assert!(!world.exists("log"));
    }

    for option in ["once", "always"] {
        let prompt = editor.begin(&session, "go");
        let asked = editor.pick(option);
        assert_eq!(each(&asked["options"], "kind"), json!(["allow_once", "allow_always", "reject_once"]));
        assert_eq!(asked["toolCall"]["toolCallId"], editor.updates("tool_call").pop().unwrap()["toolCallId"]);
        editor.result(prompt);
    }
    editor.say(&session, "go");
    assert_eq!(world.read("log"), "ran\n".repeat(3));
}

#[test]
fn a_cancel_stops_a_reply_a_question_and_the_prompts_behind_them() {
    let (world, gate) = (world(), Gate::new());
    let write = Reply::tool("write", json!({"path": "a.txt", "content": "new\n"}));
    world.write("a.txt", "old\r");
    world.server.script([Reply::deltas(["Half", " done"]).hold_after(1, &gate), write, done()]);
    let (editor, session) = opened(&world, ASKS_ALWAYS);
    let prompts = [editor.begin(&session, "first"), editor.begin(&session, "never sent")];
    gate.wait_until_reached();
    editor.cancel(&session);
    assert_eq!(prompts.map(|prompt| editor.result(prompt)["stopReason"].clone()), ["cancelled"; 2]);

    let prompt = editor.begin(&session, "second");
    let asked = editor.asked(PERMISSION);
    assert_eq!(asked["params"]["toolCall"]["content"][1]["newText"], "new\n");
    editor.cancel(&session);
    assert_eq!(editor.result(prompt)["stopReason"], "cancelled");
    assert_eq!(editor.asked("$/cancel_request")["params"]["requestId"], asked["id"]);
    editor.send(json!({"id": asked["id"], "result": {"outcome": {"outcome": "selected", "optionId": "once"}}}));

    assert_eq!(editor.say(&session, "third")["stopReason"], "end_turn");
    assert!(world.read("a.txt") == "old\r" && !world.server.last_request().mentions("never sent"));
}

#[test]
fn a_request_that_is_cancelled_leaves_the_next_alone() {
    let (world, gate) = (world(), Gate::new());
    world.server.script([Reply::deltas(["Half", " done"]).hold_after(1, &gate), done()]);
    let (editor, session) = opened(&world, &[]);
    let prompts = [editor.begin(&session, "first"), editor.begin(&session, "second")];
    gate.wait_until_reached();
    editor.send(json!({"method": "$/cancel_request", "params": {"requestId": prompts[0]}}));
    assert_eq!(prompts.map(|prompt| editor.result(prompt)["stopReason"].clone()), ["cancelled", "end_turn"]);
}

#[test]
fn limits_have_their_stop_reasons_and_a_failure_is_an_error() {
    let world = world();
    world.server.script([Reply::bash("true"), Reply::bad_key(), Reply::text("Cut").finish(Finish::Length)]);
    let (editor, session) = opened(&world, &["--max-turns", "1"]);
    assert_eq!(editor.say(&session, "go")["stopReason"], "max_turn_requests");
    assert!(editor.said().contains("--max-turns"));
    assert_eq!(editor.response(editor.begin(&session, "go"))["error"]["data"]["status"], "error");
    assert_eq!(editor.say(&session, "go")["stopReason"], "max_tokens");
}

#[test]
fn the_models_questions_are_forms_or_else_options() {
    let world = world();
    let question = || Reply::tool("ask_question", json!({"question": "Which?", "options": ["Red", "Blue"]}));
    world.server.script([question(), done(), question(), done()]);
    let answer = || world.server.last_request().results().pop().unwrap();

    let (editor, session) = opened(&world, &[]);
    let prompt = editor.begin(&session, "go");
    assert_eq!(each(&editor.pick("1")["options"], "name"), json!(["Red", "Blue", "Skip"]));
    editor.result(prompt);
    assert!(answer().contains("Blue"));

    let editor = Editor::able_to(&world, &[], json!({"elicitation": {"form": {}}}));
    let prompt = editor.begin(&editor.open(&world.project), "go");
    editor.answer("elicitation/create", json!({"action": "accept", "content": {"choice0": "Red", "other0": "darker"}}));
    editor.result(prompt);
    assert!(answer().contains("Red") && answer().contains("darker"));
}

#[test]
fn checks_are_rows_and_the_verdict_ends_the_answer() {
    let world = world();
    world.server.script_with(|_| done());
    let (editor, session) = opened(&world, &["--check", "test -f done"]);
    let meta = editor.say(&session, "go")["_meta"]["qed"].clone();
    assert_eq!((&meta["verdict"], &meta["receipt"]["verdict"]), (&json!("failed"), &json!("failed")));
    assert!(editor.said().contains("## Verdict: failed"));
    let check = editor.updates("tool_call_update").pop().unwrap();
    assert!(check["status"] == "failed" && check["title"].as_str().unwrap().contains("test -f done"));

    let wanted = json!({"sessionId": session, "cwd": world.project});
    editor.call("session/resume", wanted.clone());
    editor.say(&session, "again");
    let rows = Vec::from_iter(editor.updates("tool_call").into_iter().map(|row| row["toolCallId"].clone()));
    assert_eq!(HashSet::<_>::from_iter(&rows).len(), rows.len(), "{rows:?}");
    editor.call("session/load", wanted);
    assert_eq!(editor.said().matches("## Verdict: failed").count(), 3);
}

#[test]
fn commands_are_announced_and_run_and_steps_are_the_plan() {
    let world = world();
    world.write("~/.pi/agent/prompts/greet.md", "Greet $1");
    world.server.script([Reply::tool("task_steps", json!({"action": "advance"})), done()]);
    let (editor, session) = opened(&world, &[]);
    let names = each(&editor.update("available_commands_update")["availableCommands"], "name");
    let offers = |name: &str| names.as_array().unwrap().contains(&json!(name));
    assert!(offers("compact") && offers("greet") && !offers("new"));
    assert_eq!(editor.response(editor.begin(&session, "/NEW"))["error"]["code"], -32602);

    editor.say(&session, "/steps add Say hello");
    assert!(editor.said().contains("Say hello"));
    editor.say(&session, "/greet Ada");
    assert!(world.server.requests()[0].mentions("Greet Ada"));
    let plans = editor.updates("plan").into_iter().map(|plan| each(&plan["entries"], "status"));
    assert_eq!(Value::from_iter(plans), json!([["pending"], ["completed"]]));

    editor.say(&session, "/name Greetings");
    assert_eq!(editor.update("session_info_update")["title"], "Greetings");
}

#[test]
fn the_model_and_its_thinking_are_options() {
    let world = world();
    world.provider("other", Wire::Chat, json!([{"id": "deep", "reasoning": true}]));
    world.server.script([done()]);
    let editor = Editor::start(&world, &[]);
    let new = editor.call("session/new", json!({"cwd": world.project, "mcpServers": []}));
    assert_eq!(each(&new["configOptions"], "currentValue"), json!(["test/m"]));
    assert!(new["configOptions"][0]["options"].to_string().contains("other/deep"));

    let setting = |id: &str, value: &str| json!({"sessionId": new["sessionId"], "configId": id, "value": value});
    editor.call("session/set_config_option", setting("model", "other/deep"));
    let options = editor.call("session/set_config_option", setting("thinking", "high"));
    assert_eq!(each(&options["configOptions"], "currentValue"), json!(["other/deep", "high"]));
    for bad in [setting("thinking", "harder"), setting("delete", "x")] {
        assert_eq!(editor.error("session/set_config_option", bad)["code"], -32602);
    }
    editor.say(&new["sessionId"], "go");
    assert_eq!(world.server.last_request().model(), "deep");

    editor.say(&new["sessionId"], "/model test/m");
    assert_eq!(each(&editor.update("config_option_update")["configOptions"], "currentValue"), json!(["test/m"]));
}

#[test]
fn with_no_model_the_editor_is_told_to_sign_in() {
    let world = world();
    world.write("~/.pi/agent/models.json", "{}").write("~/.pi/agent/settings.json", "{}");
    let editor = Editor::able_to(&world, &["--offline"], json!({"auth": {"terminal": true}}));
    assert_eq!(editor.result(1)["authMethods"][0]["args"], json!(["/login"]));
    assert_eq!(editor.error("session/new", json!({"cwd": world.project, "mcpServers": []}))["code"], -32000);
    assert_eq!(Editor::start(&world, &[]).result(1)["authMethods"], json!([]));
}

#[test]
fn a_session_is_listed_replayed_in_full_and_continued() {
    let world = world();
    let steps = (0..110).map(|step| Reply::tool("read", json!({"path": "a.txt", "offset": step + 1})));
    world.write("a.txt", "line\n".repeat(110)).settings(json!({"compaction": {"enabled": false}}));
    world.play(steps.chain([done()]), &["--max-turns", "200"]).ok();
    world.server.script([done()]);

    let editor = Editor::start(&world, &[]);
    let listed = editor.call("session/list", json!({"cwd": world.project}))["sessions"].clone();
    assert_eq!(each(&listed, "title"), json!(["go"]));
    assert_eq!(editor.call("session/list", json!({"cwd": world.home}))["sessions"], json!([]));
    let wanted = json!({"sessionId": listed[0]["sessionId"], "cwd": world.project, "mcpServers": []});
    editor.call("session/load", wanted.clone());
    editor.call("session/resume", wanted.clone());
    assert_eq!([editor.text("user_message_chunk"), editor.said()], ["go", "Done."]);
    let offsets = editor.updates("tool_call").into_iter().map(|call| call["rawInput"]["offset"].clone());
    assert_eq!(Value::from_iter(offsets), Value::from_iter(1..=110));

    editor.say(&wanted["sessionId"], "more");
    assert_eq!(world.server.last_request().results().len(), 110);
    editor.call("session/close", wanted.clone());
    assert_eq!(editor.response(editor.begin(&wanted["sessionId"], "go"))["error"]["code"], -32002);
    world.run(&["-c", "/name Free again"]).ok();
}

#[test]
fn sessions_work_side_by_side_and_one_ending_stops_nothing_of_anothers() {
    let world = world();
    world.write("~/other/keep", "");
    let wait = "touch started; while ! test -e go; do sleep 0.02; done; pwd > where";
    let leave = "(while ! test -e go; do sleep 0.02; done; touch survived) >/dev/null 2>&1 &";
    let until = "while ! test -e survived; do sleep 0.02; done";
    let there = [Reply::bash(leave), Reply::bash(wait)];
    world.server.script(there.into_iter().chain([Reply::bash("pwd > where"), done(), Reply::bash(until), done()]));
    let (editor, here) = opened(&world, &["--command-safety", "none"]);
    let slow = editor.begin(&editor.open(&world.path("~/other")), "slow");
    editor.qed.wait_until("the command starts", || world.exists("~/other/started"));
    editor.say(&here, "quick");
    world.write("~/other/go", "");
    assert_eq!(editor.result(slow)["stopReason"], "end_turn");
    assert_eq!(Path::new(world.read("where").trim()), world.project);
    assert_eq!(Path::new(world.read("~/other/where").trim()), world.path("~/other"));
}

#[test]
fn bad_lines_get_errors_and_the_process_lives_on() {
    let world = world();
    let editor = Editor::start(&world, &[]);
    editor.qed.send(b"{oops\n\xff\n\r\n[1]\n{\"id\":\"x\",\"method\":\"initialize\"}\n");
    editor.qed.send("[".repeat(1000) + "\n");
    editor.send(json!({"method": "unknown/notification"}));
    editor.send(json!({"id": 99, "result": {}}));
    assert_eq!(editor.error("unknown", json!({}))["code"], -32601);
    let codes = editor.messages().into_iter().skip(1).map(|message| json!([message["id"], message["error"]["code"]]));
    let expected = json!([[null, -32700], [null, -32700], [null, -32600], ["x", -32600], [null, -32700], [2, -32601]]);
    assert_eq!(Value::from_iter(codes), expected);

    editor.qed.send("\u{feff}");
    let long = json!({"sessionId": "none", "prompt": [{"type": "text", "text": "x".repeat(33 << 20)}]});
    assert_eq!(editor.error("session/list", json!({"cursor": 1}))["code"], -32602);
    assert!(editor.error("session/prompt", long)["message"].as_str().unwrap().contains("32 MiB"));
    assert_eq!(editor.error("session/new", json!({"cwd": "."}))["code"], -32602);
    assert_eq!(editor.error("session/load", json!({"cwd": world.project, "sessionId": "../x.jsonl"}))["code"], -32002);
    assert!(editor.open(&world.project).is_string());
    editor.leave();
}

#[test]
fn the_end_of_input_stops_the_work() {
    let world = world();
    world.server.script([Reply::bash("mkfifo alive; exec sleep 600 > alive")]);
    let (editor, session) = opened(&world, &["--command-safety", "none"]);
    editor.begin(&session, "go");
    editor.qed.wait_until("the command starts", || world.exists("alive"));
    let mut alive = std::fs::File::open(world.path("alive")).unwrap();
    editor.leave();
    assert_eq!(std::io::read_to_string(&mut alive).unwrap(), "");
}

#[test]
fn an_editor_that_hangs_up_without_reading_is_not_waited_for() {
    let world = world();
    world.play([Reply::text("words ".repeat(50_000))], &["--session-id", "long"]).ok();
    let (_unread, output) = std::io::pipe().unwrap();
    let params = json!({"sessionId": "long", "cwd": world.project});
    let load = json!({"jsonrpc": "2.0", "id": 1, "method": "session/load", "params": params});
    world.qed(&["--mode", "acp"]).stdin(format!("{load}\n")).stdout(output).run().ok();
}

#[test]
fn the_editors_http_server_is_reached_with_its_headers() {
    let world = world();
    world.server.route("/mcp", Reply::error(500, "down")).script([done()]);
    let headers = json!([{"name": "X-Key", "value": "!echo $HOME"}]);
    let server = json!({"type": "http", "name": "web", "url": world.server.origin() + "/mcp", "headers": headers});
    let editor = Editor::start(&world, &[]);
    let new = editor.call("session/new", json!({"cwd": world.project, "mcpServers": [server]}));
    assert_eq!(editor.say(&new["sessionId"], "go")["stopReason"], "end_turn");
    editor.qed.wait_until("the server is reached", || !world.server.requests_to("/mcp").is_empty());
    assert_eq!(world.server.requests_to("/mcp")[0].header("x-key"), Some("!echo $HOME"));
}

#[test]
fn a_project_that_is_not_trusted_says_so_in_the_first_turn() {
    let world = world();
    world.write(".pi/prompts/greet.md", "Greet $1").server.script([done()]);
    let (editor, session) = opened(&world, &[]);
    editor.say(&session, "go");
    assert_eq!(editor.said().matches("/trust").count(), 1);
    editor.say(&session, "/trust");
    editor.find("the template", 0, |message| message.to_string().contains(r#""name":"greet""#));
}

#[test]
fn an_editor_that_allows_whatever_asks_signs_nothing() {
    let world = crate::specs::staffed([]);
    let (editor, session) = opened(&world, &[]);
    let turn = editor.begin(&session, "/spec Greet");
    let asked = editor.pick("Later");
    assert!(asked["options"][0]["optionId"] == "Later" && asked["toolCall"].to_string().contains("Is it friendly?"));
    editor.result(turn);
    assert_eq!(crate::specs::state(&world), "draft");
    let turn = editor.begin(&session, "/spec approve");
    editor.pick("Sign");
    editor.pick("no such option");
    editor.result(turn);
    assert_eq!(crate::specs::state(&world), "review");
}
