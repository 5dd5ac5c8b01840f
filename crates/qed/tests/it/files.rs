//! `read`, `edit` and `write`, on files as they really are.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, PermissionsExt};

use qed_testkit::{Launch, Reply, Value, World, json};

use crate::world;

/// What the model is told of a call: `Err` if the call failed.
pub type Told = Result<String, String>;

/// Plays `replies` and then an answer to `launch`, a run in JSON mode, and returns the result of each call.
#[track_caller]
pub fn told_by<const N: usize>(world: &World, launch: Launch, replies: impl IntoIterator<Item = Reply>) -> [Told; N] {
    world.server.script(replies.into_iter().chain([Reply::text("Done.")]));
    let messages = launch.run().ok().events_of("message_end");
    let failed = messages.iter().filter_map(|event| event["message"]["isError"].as_bool());
    let texts = world.server.last_request().results();
    let told: Vec<_> = failed.zip(texts).map(|(failed, text)| if failed { Err(text) } else { Ok(text) }).collect();
    told.try_into().expect("a result for each call")
}

pub fn with_all_tools(world: &World) -> Launch {
    world.qed(&["--tools", "read,bash,edit,write,grep,find,ls", "--mode", "json", "-p", "go"])
}

/// Has the model make these calls, one a turn.
#[track_caller]
pub fn told<const N: usize>(world: &World, calls: [Reply; N]) -> [Told; N] {
    told_by(world, with_all_tools(world), calls)
}

#[track_caller]
pub fn assert_says(told: &Told, words: &str) {
    assert!(told.as_ref().is_ok_and(|text| text.contains(words)), "expected success with {words:?}: {told:?}");
}

#[track_caller]
pub fn assert_fails(told: &Told, words: &str) {
    assert!(told.as_ref().is_err_and(|text| text.contains(words)), "expected failure with {words:?}: {told:?}");
}

/// The first store reference in a result.
pub fn reference(text: &str) -> &str {
    &text[text.find("store:").expect("a reference")..][.."store:".len() + 16]
}

fn read(path: &str) -> Reply {
    Reply::tool("read", json!({"path": path}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::tool("write", json!({"path": path, "content": content}))
}

fn edits(path: &str, pairs: &[(&str, &str)]) -> Value {
    let edits: Vec<_> = pairs.iter().map(|(old, new)| json!({"oldText": old, "newText": new})).collect();
    json!({"path": path, "edits": edits})
}

fn edit(path: &str, pairs: &[(&str, &str)]) -> Reply {
    Reply::tool("edit", edits(path, pairs))
}

#[track_caller]
fn assert_edits(before: impl AsRef<[u8]>, pairs: &[(&str, &str)], after: impl AsRef<[u8]>) {
    let world = world();
    world.write("a", before);
    let [result] = told(&world, [edit("a", pairs)]);
    assert_says(&result, "Made");
    assert_eq!(world.read_bytes("a").escape_ascii().to_string(), after.as_ref().escape_ascii().to_string());
}

/// A black 24-bit bitmap, one pixel high. `width` is a multiple of 4.
fn bitmap(width: u32) -> Vec<u8> {
    let header = [54 + width * 3, 0, 54, 40, width, 1, 24 << 16 | 1, 0, 0, 0, 0, 0, 0];
    [b"BM".to_vec(), header.map(u32::to_le_bytes).concat(), vec![0; width as usize * 3]].concat()
}

#[test]
fn the_default_tools_cost_few_tokens() {
    let world = world();
    world.play([Reply::text("Hi.")], &["--tools", "read,bash,edit,write"]).ok();
    let tools = world.server.last_request().body["tools"].to_string();
    assert!(tools.len() < 2000, "{} bytes: {tools}", tools.len());
}

#[test]
fn edits_are_accepted_in_every_plain_shape() {
    let world = world();
    world.write("a", "a b c d e f g");
    let pair = |old: &str| json!({"oldText": old, "newText": old.to_uppercase()});
    let shapes = [
        json!({"path": "a", "edits": json!([pair("a")]).to_string(), "why": "extra"}),
        json!({"path": "a", "edits": pair("b")}),
        json!({"path": "a", "oldText": "c", "newText": "C", "edits": null}),
        json!({"path": "a", "oldText": "d", "newText": "D", "edits": json!([pair("e")]).to_string()}),
        json!({"path": "a", "oldText": "f", "newText": "F", "edits": [pair("f")]}),
        json!({"path": "a", "oldText": "", "newText": "", "edits": [pair("g")]}),
    ];
    let results = told(&world, shapes.map(|arguments| Reply::tool("edit", arguments)));
    assert_eq!(world.read("a"), "A B C D E F G", "{results:?}");
}

#[test]
fn new_lines_end_as_their_neighbours_do() {
    assert_edits("a\r\nb\r\nc\r\n", &[("a\nb", "a\nnew\nB")], "a\r\nnew\r\nB\r\nc\r\n");
    assert_edits("a\r\nb\nc\r\nd\n", &[("a\nb\nc\n", "a\nb\nb2\nc\nc2\n")], "a\r\nb\nb2\nc\r\nc2\r\nd\n");
}

#[test]
fn a_byte_order_mark_and_a_missing_final_newline_survive() {
    assert_edits("\u{feff}first\nlast", &[("first", "1"), ("last", "2")], "\u{feff}1\n2");
    assert_edits("\u{feff}first\r\nlast", &[("\u{feff}first", "1"), ("last\n", "2\n3\n")], "\u{feff}1\r\n2\r\n3");
}

#[test]
fn utf16_is_read_as_text_and_edited_as_utf16() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let encode = |text: &str| text.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
        let world = world();
        let broken = [encode("\u{feff}one"), to_bytes(0xd800).into()].concat();
        world.write("a", encode("\u{feff}oné 😀\r\ntwo\r\n")).write("broken", &broken);
        let [text, _, refused] =
            told(&world, [read("a"), edit("a", &[("two", "2\n€")]), edit("broken", &[("one", "1")])]);
        assert_eq!(text.unwrap(), "oné 😀\r\ntwo\r\n");
        assert_eq!(world.read_bytes("a"), encode("\u{feff}oné 😀\r\n2\r\n€\r\n"));
        assert_fails(&refused, "not valid UTF-16");
        assert_eq!(world.read_bytes("broken"), broken);
    }
}

#[test]
fn a_byte_that_is_not_utf8_is_never_rewritten() {
    let world = world();
    world.write("a", b"n = 1\n# caf\xe9 noir\n");
    let quoting_it = edit("a", &[("# caf\u{fffd} noir", "# caf\u{fffd} vert")]);
    let [text, refused, _] = told(&world, [read("a"), quoting_it, edit("a", &[("n = 1", "n = 2")])]);
    assert_says(&text, "not UTF-8");
    assert_fails(&refused, "either side");
    assert_eq!(world.read_bytes("a"), b"n = 2\n# caf\xe9 noir\n");
}

#[test]
fn links_and_modes_survive_and_read_only_files_are_refused() {
    let world = world();
    world.write("script", "one").write("locked", "one").sh("chmod 755 script; chmod 444 locked; ln -s script link");
    let change = [("one", "two")];
    let [_, _, edited, written] =
        told(&world, [write("link", "one!"), edit("link", &change), edit("locked", &change), write("locked", "two")]);
    assert!(world.path("link").is_symlink());
    assert_eq!(world.read("script"), "two!");
    assert_eq!(fs::metadata(world.path("script")).unwrap().permissions().mode() & 0o777, 0o755);
    assert_fails(&edited, "read-only");
    assert_fails(&written, "read-only");
    assert_eq!(world.read("locked"), "one");
}

#[test]
fn a_huge_line_is_cut_between_characters_and_can_be_continued() {
    let world = world();
    world.write("a", format!("short\n{}end\nnext\n", "€".repeat(3_500_000)));
    let at = |column: usize| Reply::tool("read", json!({"path": "a", "offset": 2, "column": column}));
    let [first, second, last, past] = told(&world, [read("a"), at(1), at(10_499_998), at(20_000_000)]);
    assert_eq!(first.unwrap(), "short\n\n[Lines 1-1 of 3. Continue with offset=2.]");
    assert_eq!(second.unwrap(), "€".repeat(17_066) + "\n\n[Line 2 is cut. Continue with offset=2 column=51199.]");
    assert_eq!(last.unwrap(), "€end\nnext\n");
    assert_fails(&past, "past the end of line 2");
}

#[test]
fn a_few_lines_of_a_vast_log_are_read_without_the_rest() {
    let world = world();
    let lines: String = (1..=5000).map(|number| format!("line {number}\n")).collect();
    world.settings(json!({"commandSafety": "none"}));
    let log = File::create(world.path("log")).unwrap();
    log.write_all_at(lines.as_bytes(), 0).unwrap();
    log.set_len(5 << 30).unwrap();
    let some = Reply::tool("read", json!({"path": "log", "offset": 10, "limit": 2}));
    let [some, page, edited] = told(&world, [some, read("log"), edit("log", &[("line 5000", "")])]);
    assert_eq!(some.unwrap(), "line 10\nline 11\n\n[Lines 10-11 of at least 5001. Continue with offset=12.]");
    assert_says(&page, "line 2000\n\n[Lines 1-2000 of");
    assert_fails(&edited, "larger than 32 MiB");
}

#[test]
fn a_failed_edit_changes_nothing_and_says_which_and_where() {
    let world = world();
    let source = "fn one() {\n    same();\n}\n\nfn total(items: &[Item]) -> u32 {\n    same();\n}\n";
    world.write("a", source);
    let [empty, twice, third, overlap, unlike, idle, none, missing] = told(
        &world,
        [
            edit("a", &[("", "x")]),
            edit("a", &[("same();", "x")]),
            edit("a", &[("one", "1"), ("u32", "u64"), ("fn totals(items: &[Item]) {\n  same();", "x")]),
            edit("a", &[("fn one", "x"), ("one() {", "y")]),
            edit("a", &[("quite unlike", "x")]),
            edit("a", &[("one", "one")]),
            edit("a", &[]),
            edit("b", &[("one", "1")]),
        ],
    );
    assert_fails(&empty, "edits[0].oldText is empty");
    assert_fails(&twice, "at lines 2, 6.");
    assert_fails(
        &third,
        "edits[2].oldText was not found. The nearest match is:\n5: fn total(items: &[Item]) -> u32 {\n6: ",
    );
    assert_fails(&overlap, "edits[0] and edits[1] overlap at line 1");
    assert!(unlike.unwrap_err().ends_with("was not found."));
    assert_fails(&idle, "same as the old");
    assert_fails(&none, "edits is empty");
    assert_fails(&missing, "No such file");
    assert_eq!(world.read("a"), source);
}

#[test]
fn a_relaxed_match_changes_only_its_span_and_takes_new_text_literally() {
    let before = "keep “this”  \n‘a’ say(“hi”)  \nend ‘b’ \n";
    assert_edits(before, &[("say(\"hi\")\nend", "$1 $& \\1\nEND")], "keep “this”  \n‘a’ $1 $& \\1\nEND ‘b’ \n");
}

#[test]
fn an_edit_reports_its_diff_to_front_ends() {
    let world = world();
    world.write("a", "one\ntwo\n");
    let run = world.play([edit("a", &[("two", "2")]), Reply::text("Done.")], &["--mode", "json"]).ok();
    let details = &run.events_of("tool_execution_end")[0]["result"]["details"];
    assert_eq!((&details["diff"], &details["firstChangedLine"]), (&json!(" 1 one\n-2 two\n+2 2"), &json!(2)));
    assert_eq!(details["patch"], "--- a\n+++ a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n");
}

#[test]
fn calls_on_one_file_apply_in_order_under_any_of_its_names() {
    let world = world();
    world.sh("ln -s . here");
    let batch = write("a", "0")
        .call("edit", edits("here/a", &[("0", "1")]))
        .call("edit", edits("./a", &[("1", "2")]))
        .call("read", json!({"path": "a"}));
    let [_, _, _, text] = told_by(&world, with_all_tools(&world), [batch]);
    assert_eq!(text.unwrap(), "2");
}

#[test]
fn what_the_user_saves_meanwhile_is_never_lost_in_silence() {
    let world = world();
    world.write("a", "one\n");
    let path = world.path("a");
    world.server.script_with(move |request| match request.results().as_slice() {
        [] => read("a"),
        [_] => {
            fs::write(&path, "one\nmine\n").unwrap();
            edit("a", &[("one", "two")])
        }
        [_, _] => write("a", "three\n"),
        [_, _, overwritten] => read(reference(overwritten)),
        [_, _, _, _] => write("a", "four\n"),
        _ => Reply::text("Done."),
    });
    world.run(&["-p", "go"]).ok();
    assert_eq!(world.server.last_request().results()[3..], ["two\nmine\n", "Wrote 5 bytes to a."]);
}

#[test]
fn the_literal_name_wins_and_parents_are_created() {
    let world = world();
    world.write("types/a.d.ts", "decoy").write("a b", "decoy");
    for name in ["@types/a.d.ts", "-n.txt", "a\u{3000}b", "new/deep/er.txt", "~x"] {
        let [_, _, text] = told(&world, [write(name, "one"), edit(name, &[("one", "two")]), read(name)]);
        assert_eq!((text.unwrap().as_str(), world.read(name).as_str()), ("two", "two"), "{name}");
    }
    assert_eq!(world.read("types/a.d.ts") + &world.read("a b"), "decoydecoy");
}

#[test]
fn a_name_that_does_not_exist_is_read_as_it_was_meant() {
    let world = world();
    world.write("~/notes", "home").write("Shot 9.41\u{202f}AM.txt", "shot");
    let results = told(&world, [read("@README.md"), read("~/notes"), read("Shot 9.41 AM.txt")]);
    assert_eq!(results.map(Result::unwrap), ["A project for tests.\n", "home", "shot"]);
}

#[test]
fn what_cannot_be_read_gets_a_specific_answer() {
    let world = world();
    world.write("blob", b"\x7fELF\0\0\x01").write("empty", "").write("two", "a\nb\n").sh("mkdir dir; mkfifo fifo");
    let past = Reply::tool("read", json!({"path": "two", "offset": 3}));
    let [directory, fifo, device, binary, empty, past, missing, stored, fifo_written] = told(
        &world,
        [
            read("dir"),
            read("fifo"),
            read("/dev/zero"),
            read("blob"),
            read("empty"),
            past,
            read("gone"),
            read("store:0123456789abcdef"),
            write("fifo", "x"),
        ],
    );
    assert_fails(&directory, "is a directory");
    assert_fails(&fifo, "not a regular file");
    assert_fails(&device, "not a regular file");
    assert_fails(&binary, "binary file of 7 bytes");
    assert_says(&empty, "is empty");
    assert_fails(&past, "the last line is 2");
    assert_fails(&missing, "No such file");
    assert_fails(&stored, "not in the store");
    assert_fails(&fifo_written, "not a regular file");
}

#[test]
fn a_full_disk_leaves_the_old_content() {
    let world = world();
    world.write("dir/a", "old");
    let large = "x".repeat(100_000);
    let launch = with_all_tools(&world).arg("--no-session").after("ulimit -f 64");
    let [written, edited] = told_by(&world, launch, [write("dir/a", &large), edit("dir/a", &[("old", &large)])]);
    assert_fails(&written, "File too large");
    assert_fails(&edited, "File too large");
    assert_eq!((world.read("dir/a").as_str(), world.files("dir").len()), ("old", 1));
}

#[test]
fn an_image_is_scaled_and_shown_only_to_a_model_that_sees() {
    let world = world();
    world.write("wide.bmp", bitmap(4000)).write("cut.bmp", &bitmap(4000)[..99]).write("cars.txt", "BMW\n");
    let images = || world.server.last_request().messages().iter().map(|message| message.images).sum::<usize>();

    world.model(json!({"input": ["text", "image"]}));
    let [wide, cut, text] = told(&world, [read("wide.bmp"), read("cut.bmp"), read("cars.txt")]);
    assert_says(&wide, "Scaled from 4000x1 to 2000x1");
    assert_fails(&cut, "damaged");
    assert_eq!((text.unwrap().as_str(), images()), ("BMW\n", 1));

    world.model(json!({"input": ["text"]}));
    let [wide] = told(&world, [read("wide.bmp")]);
    assert_says(&wide, "cannot see images");
    assert_eq!(images(), 0);
}
