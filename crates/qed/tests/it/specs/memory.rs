use qed_testkit::Gate;

use super::*;

const FILE: &str = ".qed/lessons.jsonl";

fn line(note: &str) -> String {
    json!({"at": "2020-01-01T00:00:00Z", "mission": "m", "kind": "flag", "note": note}).to_string()
}

fn notes(world: &World) -> Vec<String> {
    let lessons = world.run(&["spec", "memory", "json"]).ok().json();
    lessons.as_array().unwrap().iter().map(|lesson| lesson["note"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn lessons_feed_the_next_draft_and_the_latest_win_where_there_is_no_room() {
    let world = staffed([]);
    world.run(&["spec", "memory"]).ok().stdout_has("no lessons");
    let many: String = (0..3000).map(|number| line(&format!("lesson {number}.")) + "\r\n").collect();
    world.write(FILE, format!("\u{feff}{many}<<<<<<< HEAD\r\n\r\n{}", line("lesson 2999.")));
    world.run(&["spec", "memory"]).ok().stdout_has("2      lesson 2999.").stderr_has("lessons.jsonl:3001");
    signed(&world, &["Greet"]);
    world.run(&["spec", "abandon"]).ok();
    world.run(&["spec", "Greet again"]).exits(3);
    let request = drafters(&world).pop().unwrap();
    assert!(request.mentions("lesson 2999.") && request.mentions("abandoned") && !request.mentions("lesson 0."));
}

#[test]
fn distilling_deletes_nothing_unless_it_succeeds() {
    let (gate, none) = (Gate::new(), || says(json!({"lessons": []})));
    let condensed = says(json!({"lessons": ["Keep it small."]})).hold_after(0, &gate);
    let world = staffed([says(draft()), none(), none(), none(), condensed]);
    world.settings(json!({"spec": {"required": true}}));
    let text = format!("{}\nnot a lesson\n{}\n", line("one"), line("two"));
    world.write(FILE, &text).run(&["spec", "gate", "off"]).ok();
    signed(&world, &["Greet"]);
    world.run(&["spec", "abandon"]).ok();

    world.run(&["spec", "distill"]).exits(3).stderr_has("--yes");
    world.run(&["spec", "distill", "--yes"]).exits(1).stderr_has("1 to 50 lessons");
    assert_eq!((world.read(FILE), notes(&world).len()), (text.clone(), 4));

    let terminal = world.qed(&["spec", "distill"]).terminal(24, 120);
    terminal.expect("condense 4 lessons").expect("›").enter("y");
    world.server.wait_for_requests(5);
    world.write(FILE, text + &line("meanwhile"));
    gate.open();
    terminal.expect("4 lessons became 1");
    terminal.wait().ok();
    assert_eq!(notes(&world), ["meanwhile", "Keep it small."]);
    assert!(world.read(FILE).contains("not a lesson") && world.sh("cat ~/.qed/lessons/*").lines().count() == 4);
}
