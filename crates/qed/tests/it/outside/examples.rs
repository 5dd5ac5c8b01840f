//! The library's examples, which `cargo test` builds unless it is told which tests to run.

use qed_testkit::{Launch, Reply, World, json};

use crate::world;

fn example(world: &World, name: &str, args: &[&str]) -> Launch {
    let program = world.binary.with_file_name("examples").join(name);
    assert!(program.exists(), "{} is missing: run cargo build --examples", program.display());
    world.program(program, args)
}

#[test]
#[ignore = "needs the examples built"]
fn the_custom_tool_example_streams_an_answer_from_its_tool() {
    let world = world();
    world.write("list.pdf", "%PDF-1.4\nnot really");
    let calls =
        Reply::bash("touch ran").call("stock", json!({"item": "pear"})).call("read", json!({"path": "list.pdf"}));
    world.server.script([calls, Reply::deltas(["There are ", "12."])]);
    example(&world, "custom_tool", &[]).run().ok().prints("There are 12.\nSuccess\n").quiet();
    let results = world.server.requests()[1].results();
    assert_eq!(results[..2], ["No shell.", "12"]);
    // Only the helper can tell, and it names the parser's complaint.
    assert!(results[2].contains("the PDF is damaged: "), "{}", results[2]);
    assert!(!world.exists("ran") && world.session_files().is_empty());
}

#[test]
#[ignore = "needs the examples built"]
fn the_verified_fix_example_exits_with_the_verdict() {
    let world = world();
    let fix = Reply::tool("write", json!({"path": "answer", "content": "42\n"}));
    world.server.script([Reply::bash("git push --force"), fix, Reply::text("Done.")]);
    let run = example(&world, "verified_fix", &["grep -q 42 answer"]).run().ok();
    run.stdout_has("Before: red").stdout_has("refused: git push --force").stdout_has("verified: ");
    assert!(world.server.requests()[1].mentions("needs no approval"));
}

#[test]
#[ignore = "needs the examples built"]
fn the_lines_example_answers_prompts_and_commands() {
    let world = world();
    world.server.script([Reply::text("Hi.")]);
    let run = example(&world, "lines", &[]).stdin("hello\n/name Greeting\n/nonsense\n").run().ok();
    run.stdout_has(r#""text":"Hi.""#).stdout_has("Greeting").stdout_has("/nonsense");
}
