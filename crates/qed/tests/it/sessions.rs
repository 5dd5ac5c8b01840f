//! Saving, choosing and recovering sessions.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use qed_testkit::{Gate, Reply, Role, Run, Signal, Terminal, Value, Wire, World, json};

use crate::world;

pub const SAMPLES: [&str; 3] = [
    include_str!("sessions/format-1.jsonl"),
    include_str!("sessions/format-2.jsonl"),
    include_str!("sessions/format-3.jsonl"),
];

/// Sends `prompt` from `dir`, and has it answered.
#[track_caller]
fn tell_in(world: &World, dir: &str, flags: &[&str], prompt: &str) -> Run {
    world.server.script([Reply::text("Noted.")]);
    world.qed(&[flags, &["-p", prompt]].concat()).dir(dir).run().ok()
}

#[track_caller]
fn tell(world: &World, flags: &[&str], prompt: &str) -> Run {
    tell_in(world, ".", flags, prompt)
}

/// The prompts of the last request, which are single words, without the notes that qed puts among them.
fn heard(world: &World) -> Vec<String> {
    let text = world.server.last_request().user_text();
    let mut depth = 0;
    let is_prompt = |line: &&str| {
        depth += line.matches('<').count() as isize - 2 * line.matches("</").count() as isize;
        depth == 0 && !line.is_empty() && !line.contains([' ', '<', '('])
    };
    text.lines().filter(is_prompt).map(str::to_owned).collect()
}

/// Makes the directory `../other`.
fn other_dir(world: &World) -> &'static str {
    world.write("../other/notes.txt", "");
    "../other"
}

fn header(world: &World, id: &str) -> String {
    let stamp = "2025-01-01T00:00:00.000Z";
    json!({"type": "session", "version": 3, "id": id, "timestamp": stamp, "cwd": world.project}).to_string()
}

#[test]
fn a_session_is_a_private_file_where_pi_looks_for_it() {
    let world = world();
    tell(&world, &["-n", "First try"], "alpha");
    let (file, entries) = (world.session_file(), world.entries());
    let folder = format!("-{}--", world.project.to_str().unwrap().replace('/', "-"));
    assert!(file.parent().unwrap().ends_with(folder), "{file:?}");
    assert!(file.to_str().unwrap().ends_with(&format!("Z_{}.jsonl", entries[0]["id"].as_str().unwrap())));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!((&entries[0]["version"], &entries[0]["cwd"]), (&json!(3), &json!(world.project)));
    assert_eq!(entries[1]["parentId"], Value::Null);
    assert!(entries[1..].windows(2).all(|pair| pair[1]["parentId"] == pair[0]["id"]));
    assert!(entries.iter().any(|entry| entry["type"] == "session_info" && entry["name"] == "First try"));
}

#[test]
fn continue_takes_the_latest_session_of_this_directory_or_starts_one() {
    let world = world();
    tell(&world, &["-c"], "alpha");
    tell(&world, &[], "beta");
    tell_in(&world, other_dir(&world), &["-c"], "gamma");
    assert_eq!(heard(&world), ["gamma"]);
    tell(&world, &["-c"], "delta");
    assert_eq!(heard(&world), ["beta", "delta"]);
    assert_eq!(world.session_files().len(), 3);
}

#[test]
fn session_takes_a_path_an_id_or_a_prefix() {
    let world = world();
    tell(&world, &["--session-id", "build-1"], "alpha");
    let file = world.session_file();
    tell(&world, &["--session-id", "build-2"], "other");
    tell(&world, &["--session-id", "build-1"], "beta");
    tell(&world, &["--session", "build-1"], "gamma");
    tell(&world, &["--session", file.to_str().unwrap()], "delta");
    assert_eq!(heard(&world), ["alpha", "beta", "gamma", "delta"]);

    world.play([], &["--session", "build"]).exits(2).stderr_has("build-1").stderr_has("build-2");
    world.play([], &["--session", "absent"]).exits(2).stderr_has("absent");
    fs::remove_file(file).unwrap();
    tell(&world, &["--session", "bu"], "epsilon");
    assert_eq!(heard(&world), ["other", "epsilon"]);
}

#[test]
fn a_session_path_may_be_new_or_an_empty_file() {
    let world = world();
    world.write("empty.jsonl", "");
    for path in ["logs/new.jsonl", "empty.jsonl"] {
        tell(&world, &["--session", path], "alpha");
        tell(&world, &["--session", path], "beta");
        assert_eq!(heard(&world), ["alpha", "beta"]);
    }
    assert!(world.session_files().is_empty());
}

#[test]
fn bad_ids_and_flags_that_contradict_are_usage_errors() {
    let world = world();
    let cases: [&[&str]; 6] = [
        &["--session-id", "../outside"],
        &["--session-id", "dot."],
        &["--session-id", "a", "-c"],
        &["--session-id", "a", "--session", "b"],
        &["--fork", "a", "-c"],
        &["--fork", "a", "--no-session"],
    ];
    for flags in cases {
        world.play([], flags).exits(2);
    }
    assert!(world.session_files().is_empty());
}

#[test]
fn a_fork_starts_with_the_history_and_leaves_its_source_alone() {
    let world = world();
    tell(&world, &["--session-id", "source"], "alpha");
    let source = world.session_file();
    let before = world.read(&source);
    tell_in(&world, other_dir(&world), &["--fork", "source", "--session-id", "copy"], "beta");
    assert_eq!(heard(&world), ["alpha", "beta"]);
    assert_eq!(world.read(&source), before);

    let fork = world.session_files().into_iter().find(|file| *file != source).unwrap();
    let header = world.entries_of(&fork).remove(0);
    assert_eq!((&header["id"], &header["parentSession"]), (&json!("copy"), &json!(source)));
    assert_eq!(header["cwd"], json!(world.root.join("other")));
    assert!(world.read(fork).contains(before.split_once('\n').unwrap().1));
    world.run(&["-p", "--fork", "copy", "--session-id", "source", "gamma"]).exits(2).stderr_has("already");
}

#[test]
fn a_session_directory_comes_from_the_flag_then_the_environment_then_settings() {
    let mut world = world();
    world.settings(json!({"sessionDir": "~/by-setting"}));
    tell(&world, &[], "alpha");
    world.set_env("PI_CODING_AGENT_SESSION_DIR", world.path("~/by-variable"));
    tell(&world, &[], "beta");
    let flag = world.path("~/by-flag");
    let flags = ["--session-dir", flag.to_str().unwrap(), "-c"];
    tell(&world, &flags, "gamma");
    assert_eq!(["~/by-setting", "~/by-variable", "~/by-flag"].map(|dir| world.files(dir).len()), [1, 1, 1]);

    tell_in(&world, other_dir(&world), &flags, "delta");
    tell(&world, &flags, "epsilon");
    assert_eq!(heard(&world), ["gamma", "epsilon"]);
    assert!(world.session_files().is_empty());
}

#[test]
fn no_session_saves_none() {
    let world = world();
    tell(&world, &["--no-session"], "alpha");
    assert!(world.session_files().is_empty());
}

#[test]
fn incognito_leaves_no_file_behind_even_of_a_long_output() {
    let world = world();
    let files = || [&world.home, &world.tmp, &world.project].map(|dir| world.files(dir));
    let before = files();
    world.play([Reply::bash("seq 100000"), Reply::text("Done.")], &["--incognito"]).ok();
    assert!(world.server.last_request().results()[0].contains("store:"));
    assert_eq!(files(), before);
}

#[test]
fn resume_restores_the_directory_the_model_and_the_thinking_level() {
    let world = world();
    world.provider("second", Wire::Chat, json!([{"id": "thinker", "reasoning": true}]));
    tell(&world, &["--session-id", "work", "--model", "second/thinker:high"], "alpha");
    world.server.script([Reply::bash("pwd"), Reply::text("Done.")]);
    world.qed(&["resume", "work", "-p", "beta"]).dir(other_dir(&world)).run().ok();
    let request = world.server.last_request();
    assert_eq!(heard(&world), ["alpha", "beta"]);
    assert_eq!((request.model(), &request.body["reasoning_effort"]), ("thinker", &json!("high")));
    assert_eq!(request.results()[0].trim(), world.project.to_str().unwrap());
}

#[test]
fn a_session_whose_directory_is_gone_is_not_run_elsewhere() {
    let world = world();
    tell_in(&world, other_dir(&world), &["--session-id", "work"], "alpha");
    fs::remove_dir_all(world.root.join("other")).unwrap();
    world.server.script([]);
    world.run(&["resume", "work", "beta"]).exits(1).stderr_has("--fork");
}

#[test]
fn resume_without_an_id_offers_a_choice_to_a_person_only() {
    let world = world();
    tell(&world, &["-n", "The older"], "alpha");
    tell(&world, &[], "beta");
    world.play([], &["-r"]).exits(2).stderr_has("qed resume ID");

    world.server.script([Reply::text("Noted.")]);
    let terminal = world.qed(&["-r"]).env("TERM", "dumb").terminal(24, 200);
    terminal.expect("The older").expect("Resume which").enter("2").expect("›").enter("gamma").expect("Noted.");
    assert_eq!(heard(&world), ["alpha", "gamma"]);
}

/// Types a line at a shell, and waits until it has run.
#[track_caller]
fn type_line(world: &World, shell: &Terminal, line: &str) {
    world.server.script([Reply::text("Noted.")]);
    let mark = shell.raw().len();
    shell.enter(&format!("{line}; echo {mark}:$?")).expect(&format!("{mark}:0"));
}

#[test]
fn each_terminal_has_its_own_ongoing_session() {
    let world = world();
    let (left, right) = (world.terminal(&["sh"]), world.terminal(&["sh"]));
    type_line(&world, &left, "qed ask alpha");
    type_line(&world, &right, "qed ask beta");
    assert_eq!(heard(&world), ["beta"]);
    type_line(&world, &left, &format!("cd {} && (echo gamma | qed ask)", other_dir(&world)));
    assert_eq!(heard(&world), ["alpha", "gamma"]);

    type_line(&world, &left, "qed ask --new delta");
    type_line(&world, &left, "qed ask --incognito aside");
    assert_eq!(heard(&world), ["aside"]);
    type_line(&world, &left, "qed -p apart");
    assert_eq!(heard(&world), ["apart"]);
    type_line(&world, &left, "qed ask epsilon");
    assert_eq!(heard(&world), ["delta", "epsilon"]);
    type_line(&world, &right, "qed ask zeta");
    assert_eq!(heard(&world), ["beta", "zeta"]);
}

#[test]
fn a_closed_terminal_hands_nothing_on_and_is_forgotten() {
    let world = world();
    for prompt in ["alpha", "beta"] {
        world.server.script([Reply::text("Noted.")]);
        world.terminal(&["qed", "ask", prompt]).wait().ok();
        assert_eq!(heard(&world), [prompt]);
        assert_eq!(world.files("~/.qed/terminals").len(), 1);
    }
}

#[test]
fn a_script_with_no_terminal_inherits_no_history() {
    let world = world();
    world.server.script([Reply::text("One."), Reply::text("Two.")]);
    world.sh("qed ask alpha && qed ask beta");
    assert_eq!(heard(&world), ["beta"]);
}

#[test]
fn every_format_is_continued_and_keeps_what_qed_does_not_know() {
    for sample in SAMPLES {
        let world = world();
        world.write("old.jsonl", sample.replace("$PROJECT", world.project.to_str().unwrap()));
        for _ in 0..2 {
            tell(&world, &["--session", "old.jsonl"], "alpha").quiet();
            let request = world.server.last_request();
            for text in ["the summary", "kept question", "kept answer", "from an extension"] {
                assert!(request.mentions(text), "{text} of {sample}");
            }
            assert!(!request.mentions("forgotten"), "{sample}");
        }
        let saved = world.read("old.jsonl");
        assert_eq!(world.entries_of("old.jsonl")[0]["version"], 3);
        assert_eq!(saved.matches(r#""futureField":"kept""#).count(), 3);
        assert!(saved.contains("forgotten question") && !saved.contains("hookMessage"));
    }
}

#[test]
fn a_file_that_is_no_session_or_too_new_is_never_written() {
    let world = world();
    let newer = header(&world, "next").replace(r#""version":3"#, r#""version":4"#);
    let cases = [("my notes", "not a session"), (r#"{"type":"row","id":"1"}"#, "not a session"), (&newer, "format 4")];
    for (content, complaint) in cases {
        world.write("data.jsonl", content);
        world.play([], &["--session", "data.jsonl"]).exits(1).stderr_has(complaint);
        assert_eq!(world.read("data.jsonl"), content);
    }
}

#[test]
fn a_torn_or_unended_last_line_costs_no_whole_entry() {
    for tail in ["", "\n{\"type\":\"message\",\"id\":\"torn\",\"parentId\":null,\"mess"] {
        let world = world();
        tell(&world, &[], "alpha");
        let before = format!("{}{tail}", world.read(world.session_file()).trim_end());
        world.write(world.session_file(), &before);
        assert_eq!(tell(&world, &["-c"], "beta").stderr.contains("damaged"), !tail.is_empty());
        assert!(world.read(world.session_file()).starts_with(&format!("{before}\n{{")));
        tell(&world, &["-c"], "gamma").quiet();
        assert_eq!(heard(&world), ["alpha", "beta", "gamma"]);
        assert_eq!(world.server.last_request().texts(Role::Assistant).len(), 2);
    }
}

#[test]
fn a_damaged_line_in_the_middle_is_reported_and_cuts_nothing_off() {
    let world = world();
    for prompt in ["alpha", "beta", "gamma"] {
        tell(&world, &["-c"], prompt);
    }
    let whole = world.read(world.session_file());
    let victim = whole.lines().find(|line| line.contains(r#""beta""#)).unwrap();
    world.write(world.session_file(), whole.replace(victim, "\0\0\0\0"));
    tell(&world, &["-c"], "delta").stderr_has("damaged");
    assert_eq!(heard(&world), ["alpha", "gamma", "delta"]);
}

#[test]
fn line_separators_and_half_a_surrogate_pair_stay_in_their_entry() {
    let world = world();
    let entry = r#"{"type":"message","id":"a","parentId":null,"message":{"role":"user","content":"a|b\ud83d"}}"#;
    world.write("odd.jsonl", format!("{}\n{}\n", header(&world, "odd"), entry.replace('|', "\u{2028}")));
    tell(&world, &["--session", "odd.jsonl"], "c\u{2029}d").quiet();
    tell(&world, &["--session", "odd.jsonl"], "e").quiet();
    assert_eq!(heard(&world), ["a\u{2028}b\u{FFFD}", "c\u{2029}d", "e"]);
}

#[test]
fn a_session_in_use_is_refused_until_its_holder_dies_and_its_prompt_survives() {
    let world = world();
    let gate = Gate::new();
    world.server.script([Reply::text("Never sent.").hold_after(0, &gate)]);
    let holder = world.start(&["--session-id", "busy", "-p", "alpha"]);
    gate.wait_until_reached();
    let before = world.read(world.session_file());
    world.play([], &["-c"]).exits(1).stderr_has("in use").stderr_has("--fork");
    assert_eq!(world.read(world.session_file()), before);
    tell(&world, &["--fork", "busy"], "beta");
    assert_eq!(heard(&world), ["alpha", "beta"]);

    holder.signal(Signal::KILL);
    holder.wait();
    tell(&world, &["--session", "busy"], "gamma");
    assert_eq!(heard(&world), ["alpha", "gamma"]);
}

#[test]
fn a_command_cut_off_by_a_crash_has_an_unknown_outcome_and_is_not_run_again() {
    let world = world();
    world.server.script([Reply::bash("echo ran >> log; sleep 30")]);
    let qed = world.start(&["-p", "alpha"]);
    qed.wait_until("the command to start", || world.exists("log") && !world.read("log").is_empty());
    qed.signal(Signal::KILL);
    qed.wait();
    tell(&world, &["-c"], "beta");
    let results = world.server.last_request().results();
    assert!(results[0].contains("unknown"), "{results:?}");
    assert_eq!(world.read("log"), "ran\n");
}

#[test]
fn a_failed_append_is_reported_and_no_entry_points_at_it() {
    let world = world();
    tell(&world, &[], "alpha");
    // `ulimit` counts in blocks of 512 or 1,024 bytes: either way there is room for a prompt, and none for the reply.
    let blocks = world.read(world.session_file()).len() / 512 + 8;
    world.server.script([Reply::text("long ".repeat(blocks * 1024)).call("bash", json!({"command": "touch ran"}))]);
    let full_disk = format!("trap '' XFSZ && ulimit -f {blocks}");
    world.qed(&["-c", "-p", "beta"]).after(&full_disk).run().exits(1).stderr_has("cannot save the session");
    assert!(!world.exists("ran"));

    tell(&world, &["-c"], "gamma");
    assert_eq!(heard(&world), ["alpha", "beta", "gamma"]);
    let mut saved = HashSet::from([Value::Null]);
    for entry in world.read(world.session_file()).lines().filter_map(|line| line.parse::<Value>().ok()) {
        assert!(saved.contains(&entry["parentId"]), "{entry}");
        saved.insert(entry["id"].clone());
    }
}

#[test]
fn a_branch_of_two_hundred_thousand_entries_is_followed_to_its_root() {
    let world = world();
    let root = r#"{"type":"message","id":"0","parentId":null,"message":{"role":"user","content":"alpha"}}"#;
    let state = |n| format!(r#"{{"type":"custom","id":"{n}","parentId":"{}","customType":"x"}}"#, n - 1);
    let lines: Vec<_> = [header(&world, "long"), root.into()].into_iter().chain((1..200_000).map(state)).collect();
    world.write("long.jsonl", lines.join("\n"));
    tell(&world, &["--session", "long.jsonl"], "beta");
    assert_eq!(heard(&world), ["alpha", "beta"]);
}

#[test]
fn thousands_of_sessions_are_listed_and_found_whatever_their_bodies_hold() {
    let world = world();
    tell(&world, &["--session-id", "real"], "alpha");
    let folder = world.session_file().parent().unwrap().to_owned();
    for n in 0..3000 {
        world.write(folder.join(format!("old_{n}.jsonl")), header(&world, &n.to_string()) + "\nnot JSON\n");
    }
    assert_eq!(world.run(&["/sessions", "--all", "--json"]).ok().json().as_array().unwrap().len(), 3001);
    tell(&world, &["--session", "real"], "beta");
    tell(&world, &["-c"], "gamma");
    assert_eq!(heard(&world), ["alpha", "beta", "gamma"]);
}
