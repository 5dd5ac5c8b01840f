//! qed as a Unix filter: arguments, standard streams, protocols and exit codes.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::time::Duration;

use qed_testkit::{Finish, Reply, Role, Value, eventually, json};

use crate::world;

fn long_answer() -> Reply {
    Reply::deltas((0..20_000).map(|n| format!("line {n}\n")))
}

#[test]
fn words_and_a_slow_pipe_both_arrive_whole() {
    let world = world();
    world.server.script([Reply::text("OK")]);
    world.sh("(echo early; sleep 0.3; seq 30000; echo late) | qed review this patch");
    let said = world.server.last_request().user_text();
    assert!(said.contains("early\n1\n") && said.ends_with("30000\nlate\n\nreview this patch"), "{said:.200}");
}

#[test]
fn endless_input_is_cut_and_both_sides_are_told() {
    let world = world();
    world.server.script([Reply::text("OK")]);
    let printed = world.sh("yes | qed --set context.maxStdinBytes=1000 count 2>&1");
    assert!(printed.contains("cut after 1000 bytes") && world.server.last_request().mentions("cut after 1000 bytes"));
}

#[test]
fn a_silent_pipe_is_named_and_can_be_skipped() {
    let world = world();
    world.server.script([Reply::text("Skipped."), Reply::text("Waited.")]);
    world.qed(&["-p", "go", "--no-stdin"]).open_stdin().start().wait_for_stdout("Skipped.");
    let mut qed = world.qed(&["-p", "go"]).open_stdin().start();
    qed.wait_for_stderr("--no-stdin");
    qed.close_stdin();
    qed.wait().ok().prints("Waited.\n");
}

#[test]
fn arguments_that_each_hold_spaces_are_separate_messages() {
    let world = world();
    world.server.script([Reply::text("One."), Reply::text("Two."), Reply::text("Three.")]);
    let result = world.run(&["-p", "first step", "second step", "--json"]).ok().json();
    assert_eq!((&result["text"], &result["turns"]), (&json!("Two."), &json!(2)));
    world.run(&["-p", "explain", "this phrase"]).ok();
    assert!(world.server.last_request().user_text().ends_with("explain this phrase"));
}

#[test]
fn attachments_and_a_prompt_file_open_the_first_message() {
    let world = world();
    let dot = b"GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;";
    world.model(json!({"input": ["text", "image"]}));
    world.write("notes.txt", "remember this").write("dot.gif", dot).write("ask.txt", "\u{feff}/help me");
    world.play([Reply::text("OK")], &["@notes.txt", "@dot.gif", "--prompt-file", "ask.txt"]).ok();
    let prompt = world.server.last_request().messages().pop().unwrap();
    assert!(prompt.text.contains("remember this") && prompt.text.contains("\n/help me\ngo"), "{}", prompt.text);
    assert_eq!(prompt.images, 1);
    world.run(&["-p", "@absent.txt", "go"]).exits(2).stderr_has("absent.txt");
}

#[test]
fn a_reader_that_leaves_stops_the_run_and_its_command_quietly() {
    let world = world();
    world.server.script([Reply::bash("echo $$ > pid; while :; do echo more; sleep 0.01; done")]);
    let mut qed = world.qed(&["-p", "go", "--mode", "json"]).command();
    let mut qed = qed.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(qed.stdout.take().unwrap()).lines();
    lines.find(|line| line.as_ref().unwrap().contains("more\\n")).unwrap().unwrap();
    drop(lines);
    let ended = qed.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr.as_slice()), (Some(130), &b""[..]));
    eventually("the command is gone", || world.sh("kill -0 $(cat pid) 2>/dev/null || echo gone") == "gone\n");

    world.server.script([long_answer()]);
    assert_eq!(world.sh("{ qed -p go | head -n 1; } 2>&1"), "line 0\n");
}

#[test]
fn a_slow_reader_gets_everything_and_nothing_else() {
    for flags in [&["--output-format", "text"], &["--output-format", "jsonl"], &["--mode", "json"]] {
        let world = world();
        world.settings(json!({"misspelt": 1})).server.script([Reply::error(503, "busy"), long_answer()]);
        let mut qed = world.qed(&[&["-p", "go", "--verbose"], &flags[..]].concat()).command();
        let mut qed = qed.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        world.server.wait_for_requests(2);
        std::thread::sleep(Duration::from_millis(300));
        let mut printed = String::new();
        qed.stdout.take().unwrap().read_to_string(&mut printed).unwrap();
        assert!(qed.wait().unwrap().success() && printed.contains("line 19999"));
        match flags[1] {
            "text" => assert!(printed.starts_with("line 0\n") && printed.lines().count() == 20_000),
            _ => printed.lines().for_each(|line| drop(serde_json::from_str::<Value>(line).unwrap())),
        }
    }
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let world = world();
    world.server.script([long_answer()]);
    let printed = world.sh("(ulimit -f 1; qed -p --incognito go 2>&1 >answer; echo code $?)");
    assert!(printed.contains("cannot write the output") && printed.ends_with("code 1\n"), "{printed}");
}

#[test]
fn no_answer_is_a_failure_with_a_reason_in_every_format() {
    let failures = || {
        [
            (Reply::error(401, "bad key"), "bad key"),
            (Reply::text(" \n"), "empty answer"),
            (Reply::text("Ha").finish(Finish::Length), "cut off"),
        ]
    };
    let world = world();
    for flags in [&[][..], &["--mode", "json"], &["--quiet"]] {
        for (reply, reason) in failures() {
            world.play([reply], flags).exits(1).stderr_has(reason);
        }
    }
    for (reply, reason) in failures() {
        let result = world.play([reply], &["--output-format", "json"]).exits(1).stderr_has(reason).json();
        assert!(result["error"].as_str().unwrap().contains(reason) && result["exit_code"] == 1, "{result}");
    }
    let result = world.run(&["-p", "go", "--model", "absent", "--output-format", "json"]).exits(2).json();
    assert_eq!((&result["status"], &result["exit_code"]), (&json!("error"), &json!(2)));
}

#[test]
fn bad_usage_exits_2_and_sends_nothing() {
    let world = world();
    for (arguments, named) in [
        (&["-p", "go", "--max-turns", "many"][..], "--max-turns"),
        (&["-p", "go", "--thinking", "deep"], "xhigh"),
        (&["-p", "go", "--timeout", "0"], "above zero"),
        (&["-p", "go", "--tools", "-wirte"], "wirte"),
        (&["-p", "go", "-C", "nowhere"], "nowhere"),
        (&["-p", "go", "--api-key", "k"], "--model"),
        (&["-p", "-z means what?"], "--"),
        (&["-p"], "no prompt"),
        (&["/hepl"], "/help"),
        (&["remove", "unused", "imports"], "qed ask remove unused imports"),
        (&["resume", "the", "work"], "qed ask"),
        (&["-p", "go", "--chek", "true"], "--check"),
        (&["/clear"], "/new"),
        (&["setup"], "`qed /setup`"),
        (&["login", "openai"], "`qed /login openai`"),
        (&["mision", "list", "--json"], "`qed mission list`"),
        (&["mission", "craete", "m.yaml"], "`qed mission create`"),
        (&["spec", "aprove"], "`qed spec approve`"),
        (&["spec", "list"], "`qed spec status`"),
    ] {
        world.run(arguments).exits(2).prints("").stderr_has(named).stderr_lacks("qed completions");
    }
    for (words, flags) in [("help", "--help"), ("help fleet", "fleet --help"), ("version", "--version")] {
        let [ours, usual] = [words, flags].map(|line| world.run(&Vec::from_iter(line.split(' '))).ok().stdout);
        assert_eq!(ours, usual);
    }
    assert!(world.server.requests().is_empty() && world.session_files().is_empty());
}

#[test]
fn after_two_dashes_everything_is_the_prompt() {
    let world = world();
    for prompt in ["-nt is a flag", "/help", "remove"] {
        world.server.script([Reply::text("OK")]);
        world.run(&["--", prompt]).ok();
        assert!(world.server.last_request().user_text().ends_with(prompt));
    }
}

#[test]
fn words_that_look_like_flags_or_commands_stay_in_a_sentence() {
    let world = world();
    for (arguments, sent) in [
        (
            &["ask", "-m", "m", "what", "does", "grep", "-n", "-a", "-nt", "do", "--no-stdin"][..],
            "what does grep -n -a -nt do",
        ),
        (&["-p", "---\ntitle: task\n---\nDo it."], "---\ntitle: task\n---\nDo it."),
        (&["-p", "/net is down"], "/net is down"),
    ] {
        world.server.script([Reply::text("OK")]);
        world.run(arguments).ok();
        assert!(world.server.last_request().user_text().ends_with(sent), "{sent}");
    }
}

#[test]
fn tools_are_chosen_as_in_pi() {
    let world = world();
    for (flags, expected) in [
        (&[][..], &["read", "bash", "edit", "write", "spawn"][..]),
        (&["--tools", "grep,run_command,subagent"], &["bash", "grep"]),
        (&["-t", "-write,+ls", "-xt", "e*"], &["read", "bash", "ls", "spawn"]),
        (&["-nt", "-ne", "--offline", "--no-themes"], &[]),
    ] {
        world.play([Reply::text("OK")], flags).ok();
        assert_eq!(world.server.last_request().tool_names(), expected);
    }
}

#[test]
fn json_lines_tell_each_step_and_end_with_the_result() {
    let world = world();
    let replies = [Reply::bash("echo hi"), Reply::deltas(["Lo", "st"]).cut_after(1), Reply::text("Done.")];
    let mut steps = world.play(replies, &["--output-format", "jsonl"]).ok().events();
    steps.retain(|step| step["text"] != "Lo");
    let kinds: Vec<_> = steps.iter().map(|step| step["type"].as_str().unwrap()).collect();
    assert_eq!(
        kinds,
        ["start", "turn_start", "tool_call", "tool_result", "turn_start", "retry", "text_delta", "result"]
    );
    assert_eq!((&steps[3]["output"], &steps[5]["turn"], &steps[6]["turn"]), (&json!("hi\n"), &json!(2), &json!(2)));
    assert_eq!((&steps[7]["verdict"], &steps[7]["session_id"]), (&json!("unchecked"), &world.entries()[0]["id"]));
}

#[test]
fn a_retry_is_told_in_pis_events() {
    let events = world().play([Reply::error(503, "busy"), Reply::text("OK")], &["--mode", "json"]).ok().events();
    let kinds = events.iter().map(|event| event["type"].as_str().unwrap());
    let kinds: Vec<_> = kinds.filter(|kind| kind.starts_with('a')).collect();
    assert_eq!(
        kinds,
        ["agent_start", "agent_end", "auto_retry_start", "agent_start", "auto_retry_end", "agent_end", "agent_settled"]
    );
}

#[test]
fn a_system_prompt_comes_as_text_or_from_a_file() {
    let world = world();
    world.write("role.txt", "You are a poet.");
    world.play([Reply::text("OK")], &["--system-file", "role.txt", "--append-system-prompt", "- Rhyme."]).ok();
    let request = world.server.last_request();
    assert!(request.system().starts_with("You are a poet.") && request.system().contains("- Rhyme."));
    assert_eq!(request.texts(Role::User).len(), 1);
}
