//! `--mode rpc`.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use qed_testkit::{Gate, Launch, PNG, Process, Reply, Run, Signal, Value, World, eventually, json};

use crate::world;

pub struct Client {
    process: Process,
    /// How many records were read, and commands sent.
    read: usize,
    sent: usize,
}

impl Client {
    pub fn start(launch: Launch) -> Self {
        Self { process: launch.open_stdin().start(), read: 0, sent: 0 }
    }

    fn of(world: &World, flags: &[&str]) -> Self {
        Self::start(world.qed(&[&["--mode", "rpc"], flags].concat()))
    }

    /// Returns the id that it was given.
    pub fn send(&mut self, kind: &str, mut fields: Value) -> Value {
        self.sent += 1;
        let id = json!(self.sent.to_string());
        (fields["type"], fields["id"]) = (json!(kind), id.clone());
        self.process.send(format!("{fields}\n"));
        id
    }

    pub fn records(&self) -> Vec<Value> {
        let stdout = self.process.stdout();
        stdout.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(|line| line.parse().unwrap()).collect()
    }

    /// The first such record after the last one that this returned.
    #[track_caller]
    pub fn next(&mut self, kind: &str) -> Value {
        let is_wanted = |record: &Value| record["type"] == kind || record["method"] == kind;
        let find = || self.records().iter().skip(self.read).position(is_wanted);
        self.process.wait_until(kind, || find().is_some());
        self.read += find().unwrap() + 1;
        self.records().swap_remove(self.read - 1)
    }

    #[track_caller]
    pub fn reply_to(&self, id: &Value) -> Value {
        let find = || self.records().into_iter().find(|record| record["type"] == "response" && record["id"] == *id);
        self.process.wait_until(&format!("the reply to {id}"), || find().is_some());
        find().unwrap()
    }

    #[track_caller]
    pub fn call(&mut self, kind: &str, fields: Value) -> Value {
        let id = self.send(kind, fields);
        self.reply_to(&id)
    }

    #[track_caller]
    fn ok(&mut self, kind: &str, fields: Value) -> Value {
        let reply = self.call(kind, fields);
        assert_eq!(reply["success"], true, "{reply}");
        reply["data"].clone()
    }

    #[track_caller]
    fn get(&mut self, kind: &str) -> Value {
        self.ok(kind, json!({}))
    }

    #[track_caller]
    fn refuses(&mut self, kind: &str, fields: Value, reason: &str) {
        let reply = self.call(kind, fields);
        assert!(reply["success"] == false && reply["error"].as_str().unwrap().contains(reason), "{reply}");
    }

    /// Returns the disposition.
    #[track_caller]
    fn prompt(&mut self, message: &str) -> Value {
        self.ok("prompt", json!({"message": message}))["disposition"].clone()
    }

    /// The result of the run in hand, once it has settled.
    #[track_caller]
    fn result(&mut self) -> Value {
        let result = self.next("result");
        self.next("agent_settled");
        result
    }

    /// Returns the request.
    #[track_caller]
    pub fn answer(&mut self, method: &str, mut response: Value) -> Value {
        let request = self.next(method);
        (response["type"], response["id"]) = (json!("extension_ui_response"), request["id"].clone());
        self.process.send(format!("{response}\n"));
        request
    }

    #[track_caller]
    pub fn close(mut self) -> Run {
        self.process.close_stdin();
        self.process.wait().ok()
    }
}

fn done() -> Reply {
    Reply::text("Done.")
}

/// A client whose first prompt is held in mid-reply.
fn at_work(world: &World, later: impl IntoIterator<Item = Reply>) -> (Client, Gate) {
    let gate = Gate::new();
    world.server.script([Reply::deltas(["Half", " done."]).hold_after(1, &gate)].into_iter().chain(later));
    let mut client = Client::of(world, &[]);
    assert_eq!(client.prompt("first"), "started");
    client.next("message_update");
    (client, gate)
}

#[test]
fn a_prompt_is_accepted_before_its_events_and_settles_after_its_result() {
    let world = world();
    world.server.script([done()]);
    let mut client = Client::of(&world, &[]);
    assert_eq!(client.prompt("!touch ran\u{2028}and more"), "started");
    assert_eq!(client.result()["text"], "Done.");
    assert_eq!(client.get("get_last_assistant_text")["text"], "Done.");
    let stats = client.get("get_session_stats");
    assert!(stats["userMessages"] == 1 && stats["contextCache"].is_object(), "{stats}");
    assert_eq!(client.close().quiet().events()[0]["type"], "response");
    assert!(world.server.last_request().user_text().contains("!touch ran\u{2028}and more") && !world.exists("ran"));
}

#[test]
fn bad_lines_get_errors_and_later_lines_their_replies() {
    let world = world();
    let (long, deep) = (vec![b'x'; 33 << 20], vec![b'['; 100_000]);
    let bad: [&[u8]; 8] = [
        b"{oops",
        b"\"\xff\xfe\"",
        &long,
        &deep,
        b"[]",
        br#"{"id":7,"type":"dance"}"#,
        br#"{"id":8,"type":"prompt"}"#,
        br#"{"id":9,"type":"prompt","message":" "}"#,
    ];
    let good = "\n\r\n\u{feff}{\"type\":\"get_state\"}\r\n{\"type\":\"get_messages\"}";
    let input = [bad.join(&b'\n'), good.into()].concat();
    let replies = world.qed(&["--mode", "rpc"]).stdin(input).run().ok().events_of("response");
    let told = |reply: &Value| format!("{} {} {}", reply["command"], reply["id"], reply["error"]);
    let expected =
        ["not JSON", "not JSON", "32 MiB", "recursion", "`type`", "7 \"Unknown command: dance", "`message`", "empty"];
    for reason in expected {
        assert!(replies.iter().any(|reply| told(reply).contains(reason)), "{reason}: {replies:?}");
    }
    let count = |success: bool| replies.iter().filter(|reply| reply["success"] == success).count();
    assert_eq!((count(false), count(true)), (8, 2));
}

#[test]
fn a_bad_line_is_answered_under_its_id_and_half_an_emoji_is_no_fault() {
    let world = world();
    let mut client = Client::of(&world, &[]);
    for (id, message) in [("long", vec![b'x'; 33 << 20]), ("latin", b"caf\xe9, ".into()), ("half", br"\ud83d".into())] {
        client
            .process
            .send([format!(r#"{{"id":"{id}","type":"steer","message":""#).as_bytes(), &message, b"\"}\n"].concat());
        assert_eq!(client.reply_to(&json!(id))["success"], id == "half");
    }
    assert_eq!(client.get("clear_queue")["steering"], json!(["\u{fffd}"]));
}

#[test]
fn a_prompt_that_follows_a_compaction_runs_after_it() {
    let world = world();
    world.settings(json!({"compaction": {"keepRecentTokens": 1}}));
    let mut first = [Reply::text("Words. ".repeat(500)), Reply::deltas(["Half", " done"]).stall_after(1)].into_iter();
    world.server.script_with(move |_| first.next().unwrap_or_else(done));
    let mut client = Client::of(&world, &[]);
    client.prompt("first");
    client.result();
    client.prompt("second");
    client.next("message_update");
    client.process.send("{\"type\":\"compact\"}\n{\"type\":\"prompt\",\"message\":\"third\"}\n");
    assert_eq!(client.result()["status"], "cancelled");
    client.next("compaction_end");
    assert_eq!(client.result()["status"], "success");
}

#[test]
fn entries_are_read_from_a_cursor() {
    let world = world();
    let mut client = Client::of(&world, &[]);
    client.ok("bash", json!({"command": "echo one"}));
    let since = client.get("get_entries")["leafId"].clone();
    client.ok("bash", json!({"command": "echo two"}));
    let newer = client.ok("get_entries", json!({"since": since}));
    assert!(newer["entries"][0]["message"]["output"] == "two\n" && newer["entries"][0]["id"] == newer["leafId"]);
    client.refuses("get_entries", json!({"since": "missing"}), "missing");
}

#[test]
fn commands_from_a_file_take_effect_in_order() {
    let world = world();
    let script = [
        json!({"type": "set_follow_up_mode", "mode": "all"}),
        json!({"type": "follow_up", "message": "later"}),
        json!({"type": "set_auto_compaction", "enabled": false}),
        json!({"type": "get_state"}),
        json!({"type": "new_session"}),
        json!({"type": "get_state"}),
    ];
    world.write("in", script.map(|command| format!("{command}\n")).concat());
    world.sh("qed --mode rpc < in > out");
    let states = world.entries_of("out").into_iter().filter(|record| record["command"] == "get_state");
    let [before, after] = Vec::from_iter(states.map(|reply| reply["data"].clone())).try_into().unwrap();
    assert!(before["followUpMode"] == "all" && before["autoCompactionEnabled"] == false, "{before}");
    assert!(before["pendingMessageCount"] == 1 && after["pendingMessageCount"] == 0, "{before} {after}");
    assert_ne!(before["sessionId"], after["sessionId"]);
}

#[test]
fn a_prompt_during_a_run_is_queued_only_if_it_says_how() {
    let world = world();
    let (mut client, gate) = at_work(&world, [done()]);
    client.refuses("prompt", json!({"message": "rude"}), "streamingBehavior");
    client.refuses("steer", json!({"message": "/undo"}), "cannot be queued");
    assert_eq!(client.prompt("/session"), "handled");
    let queued = client.ok("prompt", json!({"message": "second", "streamingBehavior": "followUp"}));
    assert_eq!(queued["disposition"], "queued");
    assert_eq!(client.get("get_state")["isStreaming"], true);
    gate.open();
    assert_eq!(client.result()["turns"], 2);
    assert_eq!(client.close().events_of("agent_settled").len(), 1);
    let request = world.server.last_request();
    assert!(request.mentions("second") && !request.mentions("rude"));
}

#[test]
fn an_abort_is_answered_once_all_is_still_and_hands_back_the_queue() {
    let world = world();
    let (mut client, _gate) = at_work(&world, [done()]);
    client.ok("follow_up", json!({"message": "unsent"}));
    client.get("abort");
    let records = client.records();
    assert_eq!(records[records.len() - 2], json!({"type": "agent_settled", "aborted": true}));
    assert_eq!(client.next("set_editor_text")["text"], "unsent");
    assert_eq!(client.result()["status"], "cancelled");
    assert_eq!(client.prompt("again"), "started");
    assert_eq!(client.result()["status"], "success");
}

#[test]
fn the_queue_has_a_limit() {
    let world = world();
    let mut client = Client::of(&world, &[]);
    client.process.send("{\"type\":\"follow_up\",\"message\":\"x\"}\n".repeat(256));
    client.refuses("steer", json!({"message": "x"}), "256 messages");
    assert_eq!(client.get("clear_queue")["followUp"].as_array().unwrap().len(), 256);
    client.ok("steer", json!({"message": "x"}));
}

#[test]
fn a_retry_can_be_aborted() {
    let world = world();
    world.server.script([Reply::rate_limit(50)]);
    let mut client = Client::of(&world, &[]);
    client.prompt("go");
    client.next("auto_retry_start");
    client.get("abort_retry");
    assert_eq!(client.next("auto_retry_end")["success"], false);
}

#[test]
fn images_reach_the_model_and_a_broken_one_is_refused() {
    let world = world();
    world.model(json!({"input": ["text", "image"]})).server.script([done()]);
    let mut client = Client::of(&world, &[]);
    let with = |data| json!({"message": "look", "images": [{"type": "image", "data": data, "mimeType": "image/png"}]});
    client.refuses("prompt", with("bm90IGFuIGltYWdl"), "damaged");
    client.ok("prompt", with(PNG));
    client.result();
    assert!(world.server.last_request().body.to_string().contains(PNG));
}

#[test]
fn without_a_model_a_prompt_is_refused_and_nothing_is_asked() {
    let world = world();
    world.write("~/.pi/agent/models.json", "{}").write("~/.pi/agent/settings.json", "{}");
    world.write(".pi/settings.json", "{}");
    let mut client = Client::of(&world, &[]);
    assert!(client.next("notify")["message"].as_str().unwrap().contains("/trust"));
    assert!(client.get("get_state").get("model").is_none());
    client.refuses("prompt", json!({"message": "go"}), "model");
    assert!(client.close().events_of("extension_ui_request").iter().all(|request| request["method"] == "notify"));
}

#[test]
fn bash_streams_under_its_id_and_gives_only_what_was_printed() {
    let world = world();
    let mut client = Client::of(&world, &[]);
    let id =
        client.send("bash", json!({"command": "echo one; until [ -e go ]; do sleep 0.02; done; echo two; exit 3"}));
    assert_eq!(
        client.next("bash_execution_update"),
        json!({"type": "bash_execution_update", "delta": "one\n", "id": id})
    );
    world.write("go", "");
    assert_eq!(client.next("bash_execution_update")["delta"], "two\n");
    let expected = json!({"output": "one\ntwo\n", "exitCode": 3, "cancelled": false, "truncated": false});
    assert_eq!(client.reply_to(&id)["data"], expected);
    assert_eq!(client.ok("bash", json!({"command": "true", "excludeFromContext": true}))["output"], "");
    for long in ["seq 100000", "seq -s , 100000"] {
        let ran = client.ok("bash", json!({"command": long}));
        assert_eq!(ran["truncated"], true);
        assert!(world.read(ran["fullOutputPath"].as_str().unwrap()) == world.sh(long), "{long}");
    }

    let id = client.send("bash", json!({"command": "sleep 600"}));
    client.get("abort");
    client.get("abort_bash");
    assert_eq!(client.reply_to(&id)["data"]["cancelled"], true);
}

/// A client that is about to be asked whether `made` may be made.
fn asked_to_approve(world: &World, flags: &[&str]) -> Client {
    world.server.script([Reply::bash("touch made"), done()]);
    let mut client = Client::of(world, &[&["--command-safety", "all"], flags].concat());
    client.prompt("go");
    client
}

#[test]
fn an_approval_is_a_select() {
    let world = world();
    let mut client = asked_to_approve(&world, &[]);
    let request = client.answer("select", json!({"value": "Deny", "reason": "not today"}));
    assert!(request["title"].as_str().unwrap().contains("touch made") && request["timeout"] == 600_000, "{request}");
    client.result();
    assert!(!world.exists("made") && world.server.last_request().mentions("not today"));

    let mut client = asked_to_approve(&world, &[]);
    client.answer("select", json!({"value": request["options"][0]}));
    assert!(client.result()["status"] == "success" && world.exists("made"));
}

#[test]
fn anything_but_a_clear_yes_runs_nothing() {
    let world = world();
    let unclear =
        [json!({"cancelled": true, "value": "Allow once"}), json!({"value": "yes"}), json!({"confirmed": true})];
    for response in unclear {
        let mut client = asked_to_approve(&world, &[]);
        client.answer("select", response);
        assert_eq!(client.result()["status"], "input_required");
    }
    for flags in [&["--answer-timeout", "1"][..], &["--non-interactive"]] {
        assert_eq!(asked_to_approve(&world, flags).result()["status"], "input_required");
    }

    let mut client = asked_to_approve(&world, &[]);
    let request = client.next("select");
    client.get("abort");
    assert_eq!(client.next("extension_ui_withdrawn")["requestId"], request["id"]);
    let late = json!({"type": "extension_ui_response", "id": request["id"], "value": "Allow once"});
    client.process.send(format!("{late}\n"));
    client.close();

    let mut client = asked_to_approve(&world, &[]);
    client.next("select");
    client.close();
    assert!(!world.exists("made"));
}

#[test]
fn questions_come_one_dialog_at_a_time() {
    let world = world();
    let question =
        |text| json!({"question": text, "multiSelect": text == "Many?", "options": ["Red", "Blue", "Green"]});
    let questions = ["One?", "Many?", "Other?", "Skip?"].map(question);
    world.server.script([Reply::tool("ask_question", json!({"questions": questions})), done()]);
    let mut client = Client::of(&world, &[]);
    client.prompt("go");
    let request = client.answer("select", json!({"value": "Red"}));
    assert_eq!(request["options"], json!(["Red", "Blue", "Green", "Other…", "Skip"]));
    client.answer("select", json!({"values": ["Blue", "Green"]}));
    client.answer("select", json!({"value": "Other…"}));
    client.answer("input", json!({"value": "Mauve"}));
    client.answer("select", json!({"value": "Skip"}));
    client.result();
    let told = world.server.last_request().results().remove(0);
    assert!(["Red", "Blue", "Green", "Mauve"].iter().all(|word| told.matches(word).count() == 1), "{told}");
}

#[test]
fn a_secret_is_asked_for_as_one_and_never_echoed() {
    let world = world();
    let mut client = Client::of(&world, &[]);
    let id = client.send("prompt", json!({"message": "/login groq"}));
    assert_eq!(client.answer("input", json!({"value": "gsk-very-private"}))["secret"], true);
    client.reply_to(&id);
    client.close().stdout_lacks("very-private");
    assert!(world.read("~/.pi/agent/auth.json").contains("gsk-very-private"));
}

#[test]
fn a_goal_is_set_by_commands_and_ends_in_a_verdict_with_a_receipt() {
    let world = world();
    world.write("state.txt", "broken").sh("git add -A && git commit -qm Break");
    let fix = Reply::tool("write", json!({"path": "state.txt", "content": "fixed"}));
    world.server.script([fix, Reply::tool("update_goal", json!({"status": "complete"})), done()]);
    let mut client = Client::of(&world, &[]);
    client.refuses("prompt", json!({"message": "/goal-continue"}), "there is no goal");
    assert_eq!(client.prompt("/goal set Mend it"), "handled");
    assert_eq!(client.prompt("/goal check grep -q fixed state.txt"), "handled");
    assert_eq!(client.prompt("/goal-continue"), "started");
    let result = client.result();
    assert_eq!(result["verdict"], "verified", "{result}");
    assert_eq!(client.ok("prompt", json!({"message": "/receipt"}))["report"], result["receipt"]);
}

#[test]
fn a_switch_stops_the_run_and_a_new_session_names_its_parent() {
    let world = world();
    let (mut client, _gate) = at_work(&world, [done()]);
    let first = client.get("get_state")["sessionFile"].clone();
    client.ok("new_session", json!({"parentSession": first}));
    assert_eq!(client.result()["status"], "cancelled");
    client.prompt("second");
    client.result();
    let second = client.get("get_state")["sessionFile"].clone();
    assert_eq!(world.entries_of(second.as_str().unwrap())[0]["parentSession"], first);
    client.ok("switch_session", json!({"sessionPath": first}));
    assert_eq!(client.get("get_fork_messages")["messages"][0]["text"], "first");
}

#[test]
fn the_tree_of_a_long_session_is_whole() {
    let world = world();
    let header = json!({"type": "session", "version": 3, "id": "long", "cwd": world.project});
    let entry = |n: usize| {
        let parent = n.checked_sub(1).map(|n| n.to_string());
        format!("{}\n", json!({"type": "custom", "customType": "x", "id": n.to_string(), "parentId": parent}))
    };
    world.write("long.jsonl", format!("{header}\n") + &String::from_iter((0..20_000).map(entry)));
    let run = world.qed(&["--mode", "rpc", "--session", "long.jsonl"]).stdin(r#"{"type":"get_tree"}"#).run().ok();
    assert_eq!(run.stdout.matches(r#""children":["#).count(), 20_000);
    assert!(run.stdout.contains(&"]}".repeat(20_001)));
}

#[test]
fn the_end_of_input_or_a_signal_leaves_nothing_running() {
    let world = world();
    for signal in [None, Some(Signal::TERM)] {
        world.sh("rm -f pid");
        world.server.script([Reply::bash("echo $$ > pid.new; mv pid.new pid; exec sleep 600")]);
        let mut client = Client::of(&world, &["--sandbox", "off"]);
        client.prompt("go");
        eventually("the command runs", || world.exists("pid"));
        match signal {
            Some(signal) => client.process.signal(signal),
            None => client.process.close_stdin(),
        }
        client.process.wait().exits(signal.map_or(0, |_| 130)).stdout_has(r#""aborted":true"#);
        assert_eq!(world.sh("kill -0 $(cat pid) 2>/dev/null || echo gone"), "gone\n");
    }
}

#[test]
fn a_client_that_does_not_read_is_not_read_from_and_loses_nothing() {
    const COMMANDS: usize = 20_000;
    let world = world();
    world.write("in", "{\"type\":\"get_state\"}\n".repeat(COMMANDS));
    let mut input = File::open(world.path("in")).unwrap();
    let mut command = world.qed(&["--mode", "rpc"]).command();
    let mut qed = command.stdin(input.try_clone().unwrap()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(qed.stdout.take().unwrap()).lines();
    assert_eq!(lines.by_ref().take(1000).count(), 1000);
    // The two share one place in the file.
    assert!(std::io::Seek::stream_position(&mut input).unwrap() < input.metadata().unwrap().len() / 2);
    assert_eq!(lines.count(), COMMANDS - 1000);
    assert!(qed.wait().unwrap().success());
}

#[test]
fn a_client_that_closes_the_output_ends_qed() {
    let world = world();
    let mut command = world.qed(&["--mode", "rpc"]).command();
    let mut qed = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    drop(qed.stdout.take());
    let mut stdin = qed.stdin.take().unwrap();
    eventually("it ends", || stdin.write_all(b"{\"type\":\"get_state\"}\n").is_err());
    assert!(qed.wait().unwrap().success());
}
