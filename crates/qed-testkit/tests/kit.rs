//! The kit's own tests: a check that never fails would make every test built on it worthless.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::thread;

use qed_testkit::{Gate, Reply, Server, Signal, Value, Wire, World, json};

const HEADERS: &str = "content-type: application/json\r\nauthorization: Bearer k\r\nanthropic-version: 2023-06-01\r\n";

/// Returns the response as it came over the wire.
fn post_with(server: &Server, wire: Wire, headers: &str, body: &Value) -> String {
    let path = match wire {
        Wire::Chat => "/v1/chat/completions",
        Wire::Responses => "/v1/responses",
        _ => "/v1/messages",
    };
    let body = body.to_string();
    let exchange = || {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, server.port()))?;
        write!(stream, "POST {path} HTTP/1.1\r\n{headers}content-length: {}\r\n\r\n{body}", body.len())?;
        stream.shutdown(Shutdown::Write)?;
        let mut response = String::new();
        stream.read_to_string(&mut response).map(|_| response)
    };
    exchange().expect("the server answers")
}

fn post(server: &Server, wire: Wire, body: &Value) -> String {
    post_with(server, wire, HEADERS, body)
}

/// The same conversation in each format: a prompt, reasoning, two calls and their results.
fn conversation(wire: Wire) -> Value {
    let schema = json!({"type": "object"});
    match wire {
        Wire::Chat => {
            let call = |id| json!({"id": id, "type": "function", "function": {"name": "ls", "arguments": "{}"}});
            json!({"model": "m", "stream": true,
            "tools": [{"type": "function", "function": {"name": "ls", "parameters": schema}}],
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": [{"type": "text", "text": "Look."}]},
                {"role": "assistant", "content": null, "tool_calls": [call("a"), call("b")]},
                {"role": "tool", "tool_call_id": "a", "content": "one"},
                {"role": "tool", "tool_call_id": "b", "content": "two"},
            ]})
        }
        Wire::Responses => {
            let call = |id| json!({"type": "function_call", "call_id": id, "name": "ls", "arguments": "{}"});
            json!({"model": "m", "stream": true, "instructions": "Be brief.", "max_output_tokens": 16,
            "tools": [{"type": "function", "name": "ls", "parameters": schema}],
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "Look."}]},
                {"type": "reasoning", "id": "rs_1", "encrypted_content": "sig", "summary": [{"type": "summary_text", "text": "Hm."}]},
                call("a"), call("b"),
                {"type": "function_call_output", "call_id": "a", "output": "one"},
                {"type": "function_call_output", "call_id": "b", "output": "two"},
            ]})
        }
        _ => {
            let mark = json!({"type": "ephemeral"});
            let call = |id| json!({"type": "tool_use", "id": id, "name": "ls", "input": {}});
            let result =
                |id, text| json!({"type": "tool_result", "tool_use_id": id, "content": text, "cache_control": mark});
            json!({"model": "m", "stream": true, "max_tokens": 2000, "thinking": {"type": "enabled", "budget_tokens": 1024},
            "system": [{"type": "text", "text": "Be brief.", "cache_control": mark}],
            "tools": [{"name": "ls", "input_schema": schema, "cache_control": mark}],
            "messages": [
                {"role": "user", "content": [{"type": "text", "text": "Look."}]},
                {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": "sig"}, call("a"), call("b")]},
                {"role": "user", "content": [result("a", "one"), result("b", "two")]},
            ]})
        }
    }
}

fn changed(wire: Wire, pointer: &str, value: Value) -> Value {
    let mut body = conversation(wire);
    let (parent, key) = pointer.rsplit_once('/').expect("a JSON pointer");
    match body.pointer_mut(parent).expect("the parent exists") {
        Value::Array(items) => items[key.parse::<usize>().expect("an index")] = value,
        object => object[key] = value,
    }
    body
}

fn server() -> Server {
    let server = Server::start();
    server.vouch_for("m", "Hm.", "sig").script_with(|_| Reply::text("Fine."));
    server
}

#[test]
fn every_format_reads_as_the_same_conversation() {
    for wire in Wire::COMMON {
        let server = server();
        assert!(post(&server, wire, &conversation(wire)).contains("Fine."));
        let request = server.last_request();
        assert_eq!([request.system(), request.user_text()], ["Be brief.", "Look."]);
        assert_eq!(request.results(), ["one", "two"]);
        assert_eq!(request.tool_names(), ["ls"]);
        assert_eq!(Vec::from_iter(request.calls().into_iter().map(|call| call.id)), ["a", "b"]);
        assert_eq!(request.messages().len(), 5);
    }
}

#[test]
fn what_a_provider_would_refuse_is_refused() {
    use Wire::{Anthropic, Chat, Responses};
    let user = json!({"role": "user", "content": "Wait."});
    let cases = [
        (Chat, "/top_k", json!(5), "unknown field"),
        (Chat, "/tools", json!([]), "`tools` is empty"),
        (Chat, "/messages/0/role", json!("boss"), "a role"),
        (Chat, "/messages/1/content", json!(""), "empty content"),
        (Chat, "/messages/1/content/0/text", json!(""), "empty text block"),
        (Chat, "/messages/2/tool_calls/0/id", json!("x".repeat(41)), "1 to 40"),
        (Chat, "/messages/2/tool_calls/1/id", json!("a"), "used twice"),
        (Chat, "/messages/2/tool_calls/0/function/arguments", json!("{\"a"), "not a JSON object"),
        (Chat, "/messages/3/tool_call_id", json!("b"), "next open call"),
        (Chat, "/messages/3", user.clone(), "`a` is not followed"),
        (Chat, "/messages/4", user.clone(), "`b` is not followed"),
        (Responses, "/max_output_tokens", json!(15), "from 16 up"),
        (Responses, "/model", json!("other"), "not issued to this model"),
        (Responses, "/input/0/content/0/type", json!("text"), "a block's type"),
        (Responses, "/input/2", user.clone(), "leads to nothing"),
        (Responses, "/input/2/id", json!("call_1"), "begin with `fc`"),
        (Responses, "/input/5/output", json!(""), "empty content"),
        (Anthropic, "/max_tokens", json!(1024), "thinking budget"),
        (Anthropic, "/max_tokens", Value::Null, "no `max_tokens`"),
        (Anthropic, "/temperature", json!(0.2), "temperature"),
        (Anthropic, "/model", json!("other"), "signature"),
        (Anthropic, "/messages/1/content/0/thinking", json!("Hm"), "signature"),
        (Anthropic, "/messages/0/content/0/cache_control", json!({"type": "ephemeral"}), "4 cache marks"),
        (Anthropic, "/messages/0/content/0/text", json!(" \n"), "blank text"),
        (Anthropic, "/messages/1/content/1/id", json!("a|b"), "forbidden character"),
        (Anthropic, "/messages/2/content/0", json!({"type": "text", "text": "Here."}), "after other content"),
    ];
    for (wire, pointer, value, reason) in cases {
        let server = server();
        let response = post(server.expect_rejections(), wire, &changed(wire, pointer, value));
        assert!(response.starts_with("HTTP/1.1 400") && response.contains(reason), "{wire:?} {pointer}: {response}");
    }
    for (wire, header, reason) in [(Chat, "authorization", "no API key"), (Anthropic, "version", "anthropic-version")] {
        let server = server();
        post_with(server.expect_rejections(), wire, &HEADERS.replace(header, "other"), &conversation(wire));
        assert!(server.rejections()[0].contains(reason));
    }
}

#[test]
#[should_panic(expected = "a provider would refuse this")]
fn a_refusal_fails_the_test() {
    post(&server(), Wire::Chat, &json!({}));
}

#[test]
#[should_panic(expected = "no reply left")]
fn running_out_of_script_fails_the_test() {
    post(server().script([]), Wire::Chat, &conversation(Wire::Chat));
}

#[test]
fn a_request_extends_another_whatever_the_cache_marks_but_not_after_an_edit() {
    let wire = Wire::Anthropic;
    let server = server();
    let first = changed(
        wire,
        "/messages",
        json!([{"role": "user", "content": [
            {"type": "text", "text": "Look.", "cache_control": {"type": "ephemeral"}},
        ]}]),
    );
    for body in [first, conversation(wire), changed(wire, "/system/0/text", json!("Be long."))] {
        post(&server, wire, &body);
    }
    let [first, longer, edited] = &server.requests()[..] else { panic!("three requests were sent") };
    assert!(longer.extends(first) && !first.extends(longer) && !edited.extends(first));
}

#[test]
fn interruptions_fall_after_the_same_delta_in_every_format() {
    for wire in Wire::COMMON {
        let (server, gate) = (server(), Gate::new());
        let reply = Reply::deltas(["alpha", "beta"]);
        server.script([reply.clone().cut_after(1), reply.hold_after(1, &gate)]);
        let cut = post(&server, wire, &conversation(wire));
        assert!(cut.contains("alpha") && !cut.contains("beta") && !cut.ends_with("0\r\n\r\n"), "{cut}");
        thread::scope(|scope| {
            let held = scope.spawn(|| post(&server, wire, &conversation(wire)));
            gate.wait_until_reached();
            assert!(!held.is_finished());
            gate.open();
            assert!(held.join().unwrap().contains("beta"));
        });
    }
}

#[test]
fn a_request_past_the_window_overflows_without_using_the_script() {
    let server = server();
    server.script([]).context_window(10);
    assert!(post(&server, Wire::Anthropic, &conversation(Wire::Anthropic)).contains("tokens > 10 maximum"));
    assert!(post(&server, Wire::Chat, &conversation(Wire::Chat)).contains("context_length_exceeded"));
}

#[test]
fn a_program_gets_the_worlds_environment_and_no_terminal() {
    let world = World::new("/bin/sh");
    let script = "echo $HOME ${CARGO-none}; cat; ulimit -f; (: </dev/tty) 2>/dev/null || echo detached";
    let run = world.qed(&["-c", script]).stdin("piped\n").after("ulimit -f 8").run();
    run.ok().prints(&format!("{} none\npiped\n8\ndetached\n", world.home.display()));

    assert_eq!(world.fake_program("git", "echo fake $1").sh("git status"), "fake status\n");

    let process = world.qed(&["-c", "echo ready; read line"]).open_stdin().start();
    process.wait_for_stdout("ready").signal(Signal::TERM);
    assert_eq!(process.wait().signal, Some(Signal::TERM.as_raw()));
}

#[test]
fn a_terminal_keeps_what_scrolled_away() {
    let world = World::new("/bin/sh");
    let terminal = world.terminal(&["sh"]);
    terminal.expect("$").enter(r"printf 'gone\rkept\n' >/dev/tty; seq 1001 1060").expect("1059\n1060");
    assert!(!terminal.screen().contains("kept"));
    terminal.enter("exit 3");
    terminal.wait().exits(3).stdout_has("\nkept\n1001\n1002\n");
}
