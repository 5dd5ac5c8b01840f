//! Input past a stated limit is refused without being held in memory.

use std::fs::File;

use qed_testkit::{Launch, Reply, World, json};

use crate::world;

/// A debug build maps a few hundred megabytes before it has read anything.
fn capped(world: &World, line: &str) -> Launch {
    world.qed(&Vec::from_iter(line.split(' '))).after("ulimit -v 1000000").env("MALLOC_ARENA_MAX", "2")
}

#[test]
fn a_file_of_gigabytes_is_refused_by_each_reader() {
    let header = |version| json!({"type": "session", "version": version, "id": "a", "timestamp": "", "cwd": "/"});
    let (session, old_session) = (format!("{}\n", header(3)), format!("{}\n", header(2)));
    let (text, png) = ("some text\n".repeat(1000), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR".as_slice());
    for (path, start, line, code, said) in [
        ("~/.pi/agent/settings.json", text.as_bytes(), "-p go", 1, "32 MiB"),
        ("~/.pi/agent/models.json", text.as_bytes(), "-p go", 1, "32 MiB"),
        ("~/.pi/agent/mcp.json", text.as_bytes(), "-p go", 0, "32 MiB"),
        ("~/.pi/agent/skills/a/SKILL.md", text.as_bytes(), "-p go", 0, "32 MiB"),
        ("AGENTS.md", text.as_bytes(), "-p go", 0, "32 MiB"),
        (".qed/evals/own/a.yaml", text.as_bytes(), "eval scenarios own", 2, "32 MiB"),
        (".qed/lessons.jsonl", text.as_bytes(), "spec memory", 1, "32 MiB"),
        ("a", text.as_bytes(), "mission create a", 2, "32 MiB"),
        ("a", text.as_bytes(), "-p --prompt-file a", 2, "32 MiB"),
        ("a", text.as_bytes(), "verify a", 1, "32 MiB"),
        ("a.jsonl", text.as_bytes(), "--session a.jsonl -p go", 1, "not a session file"),
        ("a.jsonl", session.as_bytes(), "--session a.jsonl -p go", 1, "256 MiB"),
        ("a.jsonl", session.as_bytes(), "--fork a.jsonl -p go", 1, "256 MiB"),
        ("a.jsonl", session.as_bytes(), "--export a.jsonl", 1, "256 MiB"),
        ("a.jsonl", old_session.as_bytes(), "--session a.jsonl -p go", 1, "256 MiB"),
        ("a.pdf", "%PDF-1.4\n".as_bytes(), "-p @a.pdf go", 2, "20 MiB"),
        ("a.png", png, "-p @a.png go", 2, "64 MiB"),
        ("a.png", png, "/attach a.png", 1, "50 MiB"),
    ] {
        let world = world();
        world.write(path, start).server.script([Reply::text("Done.")]);
        File::options().write(true).open(world.path(path)).unwrap().set_len(3 << 30).unwrap();
        capped(&world, line).run().exits(code).stderr_has(said);
    }
}

#[test]
fn a_file_that_would_swell_in_memory_is_refused() {
    let world = world();
    let aliases = (1..9).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(30)));
    for (path, text, said) in [
        ("deep.json", "[".repeat(100_000), "nesting depth"),
        ("dense.json", format!("[{}0]", "0,".repeat(10_000_000)), "more than 1000000 values"),
        ("aliases.yaml", format!("a0: &a0 x\n{}", String::from_iter(aliases)), "budget"),
    ] {
        world.write(path, text);
        capped(&world, &format!("mission create {path}")).run().exits(2).stderr_has(said);
    }
    world.write("commas.json", json!({"goal": format!("\"a{}", ",".repeat(1_000_001))}).to_string());
    capped(&world, "mission create commas.json").run().stderr_lacks("values");
}

#[test]
fn endless_input_is_cut_off() {
    let world = world();
    world.server.script([Reply::text("Done.")]);
    let piped = "ulimit -v 1000000; yes | MALLOC_ARENA_MAX=2 qed --set context.maxStdinBytes=1000 -p go 2>&1";
    assert!(world.sh(piped).contains("cut after 1000 bytes"));
    world.merge_json("~/.pi/agent/mcp.json", json!({"mcpServers": {"a": {"command": "cat", "args": ["/dev/zero"]}}}));
    capped(&world, "mcp list").run().exits(1).stdout_has("16 MiB");
}
