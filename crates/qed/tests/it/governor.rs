//! Small windows: old results are swapped for references before anything is summarised.

use qed_testkit::{Reply, Value, World, json};

use crate::world;

fn world_of(window: usize) -> World {
    let world = world();
    world.model(json!({"contextWindow": window})).server.context_window(window);
    world
}

/// Answers every request for a summary, and runs `count` commands that each print about `tokens`.
fn work(world: &World, count: usize, tokens: usize, flags: &[&str]) {
    let command =
        move |n| Reply::bash(&format!("echo result-$((100 + {n})); yes 'some filler' | head -n {}", tokens / 3));
    let mut replies = (0..count).map(command);
    world.server.script_with(move |request| match request.tool_names().is_empty() {
        true => Reply::text("NOTES"),
        false => replies.next().unwrap_or_else(|| Reply::text("Done.")),
    });
    world.run(&[flags, &["-p", "keep the API stable"]].concat()).ok().prints("Done.\n");
}

fn entries(world: &World, kind: &str) -> Vec<Value> {
    world.entries().into_iter().filter(|entry| entry["type"] == kind).collect()
}

#[test]
fn old_results_are_swapped_in_batches_and_stay_swapped_and_can_be_read_back() {
    let world = world_of(32_000);
    work(&world, 30, 1000, &[]);
    let requests = world.server.requests();
    let misses = requests.array_windows().filter(|[before, after]| !after.extends(before)).count();
    assert!((1..=3).contains(&misses) && entries(&world, "context_edit").len() > 5 * misses, "{misses}");
    assert!(entries(&world, "compaction").is_empty());

    let last = world.server.last_request();
    let results = last.results();
    assert!(!last.mentions("result-100") && results[27].starts_with("result-127"), "{results:#?}");
    let reference = &results[0][results[0].find("store:").unwrap()..][..22];
    // A wider window keeps a further batch out of the comparison.
    world.model(json!({"contextWindow": 64_000}));
    world.play([Reply::tool("read", json!({"path": reference})), Reply::text("Seen.")], &["-c"]).ok();
    assert!(world.server.requests()[0].extends(&last));
    assert!(world.server.last_request().results()[30].contains("result-100"));
}

#[test]
fn a_tiny_window_keeps_working_and_the_model_sees_every_result() {
    for (window, tokens) in [(4096, 300), (4096, 4000), (8192, 4000)] {
        let world = world_of(window);
        work(&world, 30, tokens, &[]);
        let requests = world.server.requests();
        assert!((100..130).all(|n| requests.iter().any(|request| request.mentions(&format!("result-{n}")))));
        assert!(world.server.last_request().mentions("keep the API stable"));
        assert!(entries(&world, "compaction").len() <= 8, "{window} {tokens}: {}", entries(&world, "compaction").len());
    }
}

#[test]
fn a_later_summary_refers_to_the_results_themselves() {
    let world = world_of(16_000);
    work(&world, 10, 1000, &[]);
    assert!(!entries(&world, "context_edit").is_empty());
    world.run(&["-c", "/compact"]).ok();
    let evidence = &entries(&world, "compaction")[0]["details"]["toolEvidence"][0];
    assert!(evidence["excerpt"].as_str().unwrap().starts_with("result-100"), "{evidence}");
}

#[test]
fn compaction_takes_over_when_the_governor_is_off_or_the_model_cannot_read() {
    for flags in [["--set", "governor.enabled=false"], ["--tools", "bash"]] {
        let world = world_of(16_000);
        work(&world, 10, 1000, &flags);
        assert!(entries(&world, "context_edit").is_empty() && !entries(&world, "compaction").is_empty());
    }
}
