//! Files that are damaged, shared or cut short.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use qed_llm::Thinking;
use qed_session::{Compaction, EntryKind, Session, SessionError};
use serde_json::{Value, json};

use crate::{prompts, say, start};

const HEADER: &str = r#"{"type":"session","version":3,"id":"s","timestamp":"2026-01-01T00:00:00.000Z","cwd":"/"}"#;

/// A prompt that says its own id.
fn prompt(id: &str, parent: Option<&str>) -> String {
    json!({"type": "message", "message": {"role": "user", "content": id}, "id": id, "parentId": parent}).to_string()
}

fn file_of(dir: &Path, lines: &[String]) -> PathBuf {
    let path = dir.join("session.jsonl");
    fs::write(&path, format!("{HEADER}\n{}\n", lines.join("\n"))).unwrap();
    path
}

#[test]
fn the_file_appears_with_the_first_prompt_and_holds_what_came_before() {
    let dir = tempfile::tempdir().unwrap();
    let mut session = start(&dir.path().join("new"));
    session.append(EntryKind::SessionInfo { name: "early".into() }).unwrap();
    session.sync().unwrap();
    assert!(!dir.path().join("new").exists());
    say(&mut session, "hello");
    assert_eq!(Session::view(session.path().unwrap()).unwrap().name().as_deref(), Some("early"));
}

#[test]
fn a_file_cut_at_any_byte_keeps_its_whole_entries_and_can_be_continued() {
    let dir = tempfile::tempdir().unwrap();
    let mut session = start(dir.path());
    let said = ["one", "twö", "three"];
    said.iter().for_each(|text| _ = say(&mut session, text));
    let whole = fs::read(session.path().unwrap()).unwrap();
    let ends: Vec<_> = (0..whole.len()).filter(|at| whole[*at] == b'\n').collect();
    let path = dir.path().join("cut.jsonl");
    for length in ends[0]..=whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        let mut cut = Session::open(&path).unwrap();
        assert_eq!(cut.warnings().is_empty(), ends.contains(&length) || ends.contains(&(length - 1)), "{length}");
        say(&mut cut, "after");
        let survivors = ends[1..].iter().filter(|end| **end <= length).count();
        assert_eq!(prompts(&Session::view(&path).unwrap()), [&said[..survivors], &["after"]].concat(), "{length}");
    }
}

#[test]
fn lines_of_any_length_are_read_whole() {
    let mut rng = fastrand::Rng::with_seed(1);
    let dir = tempfile::tempdir().unwrap();
    let mut session = start(dir.path());
    let said: Vec<_> = (0..60).map(|step| "x".repeat(rng.usize(..2 << (step % 20)))).collect();
    said.iter().for_each(|text| _ = say(&mut session, text));
    assert!(prompts(&Session::view(session.path().unwrap()).unwrap()) == said);
    let fork = Session::fork(session.path().unwrap(), None, Path::new("/"), None).unwrap();
    assert!(prompts(&fork) == said);
}

#[test]
fn a_page_reads_nothing_that_follows_it_and_steps_over_a_missing_parent() {
    let dir = tempfile::tempdir().unwrap();
    let early = [prompt("a", None), prompt("c", Some("b"))];
    let session = Session::view(file_of(dir.path(), &[&early[..], &[prompt("d", Some("c"))]].concat())).unwrap();
    let mut page = session.page(None, 1).unwrap();
    // A search from the end of the file would find this one first.
    file_of(dir.path(), &[&early[..], &[prompt("c", None)]].concat());
    for id in ["c", "a"] {
        page = session.page(Some(&page.earlier.unwrap()), 1).unwrap();
        assert!(json!(page.messages).to_string().contains(&format!("\"{id}\"")), "{page:?}");
    }
    assert_eq!(page.earlier, None);
}

#[test]
fn missing_parents_and_cycles_lose_no_history() {
    let dir = tempfile::tempdir().unwrap();
    for parents in [[None, Some("gone"), Some("lost")], [Some("c"), Some("a"), Some("b")], [None, Some("b"), Some("b")]]
    {
        let lines: Vec<_> = ["a", "b", "c"].into_iter().zip(parents).map(|(id, parent)| prompt(id, parent)).collect();
        let session = Session::view(file_of(dir.path(), &lines)).unwrap();
        assert_eq!(prompts(&session), ["a", "b", "c"]);
        assert!(session.warnings()[0].contains("is missing"));
    }
}

#[test]
fn a_file_full_of_orphans_is_read_in_one_pass_with_few_warnings() {
    let dir = tempfile::tempdir().unwrap();
    let lines: Vec<_> = (0..20_000).map(|n| prompt(&n.to_string(), Some(&format!("gone{n}")))).collect();
    let session = Session::view(file_of(dir.path(), &lines)).unwrap();
    assert_eq!(session.context().len(), 20_000);
    assert!(session.warnings().last().unwrap().contains("19995 more"));
}

#[test]
fn opening_reads_no_further_back_than_the_first_kept_entry() {
    let dir = tempfile::tempdir().unwrap();
    let compaction = json!({"type": "compaction", "id": "c", "parentId": "b", "firstKeptEntryId": "b"}).to_string();
    let lines = ["rubbish that would be warned of".into(), prompt("b", Some("a")), compaction];
    let session = Session::view(file_of(dir.path(), &lines)).unwrap();
    assert_eq!((prompts(&session), session.warnings()), (vec!["b".to_owned()], &[][..]));
}

#[test]
fn a_compaction_is_stored_as_pi_expects_and_followed_by_the_settings() {
    let dir = tempfile::tempdir().unwrap();
    let mut session = start(dir.path());
    session.append(EntryKind::ModelChange { provider: "test".into(), model_id: "m".into() }).unwrap();
    session.append(EntryKind::ThinkingLevelChange { thinking_level: Thinking::High }).unwrap();
    say(&mut session, "hello");
    let compaction = Compaction { system_message: Some(Default::default()), ..Compaction::default() };
    let id = session.append(EntryKind::Compaction(compaction)).unwrap();
    let text = fs::read_to_string(session.path().unwrap()).unwrap();
    let lines: Vec<Value> = text.lines().skip(4).map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&lines[0]["firstKeptEntryId"], &lines[0]["systemMessage"]["role"]), (&json!(id), &json!("system")));
    assert_eq!((&lines[1]["modelId"], &lines[2]["thinkingLevel"]), (&json!("m"), &json!("high")));
}

#[test]
fn what_another_program_appends_meanwhile_becomes_a_branch() {
    let dir = tempfile::tempdir().unwrap();
    let mut session = start(dir.path());
    let first = say(&mut session, "shared");
    let mut file = fs::File::options().append(true).open(session.path().unwrap()).unwrap();
    file.write_all(prompt("theirs", Some(&first)).as_bytes()).unwrap();
    say(&mut session, "ours");
    let mut view = Session::view(session.path().unwrap()).unwrap();
    assert_eq!(prompts(&view), ["shared", "ours"]);
    view.branch_to(Some("theirs")).unwrap();
    assert_eq!(prompts(&view), ["shared", "theirs"]);
    assert!(matches!(view.branch_to(Some("nobody's")), Err(SessionError::NoSuchEntry(_))));
}

#[test]
fn a_failed_append_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let mut session = start(dir.path());
    let first = say(&mut session, "hello");
    let mut view = Session::view(session.path().unwrap()).unwrap();
    fs::remove_file(session.path().unwrap()).unwrap();
    for (session, reason) in [(&mut session, "deleted"), (&mut view, "read-only")] {
        for kind in [EntryKind::SessionInfo { name: "x".into() }, EntryKind::Compaction(Compaction::default())] {
            assert!(session.append(kind).unwrap_err().to_string().contains(reason));
        }
        assert_eq!((session.name(), session.leaf(), session.context().len()), (None, Some(&*first), 1));
    }
}

#[test]
fn a_file_that_appears_before_the_first_prompt_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("notes.jsonl");
    let mut session = Session::create_at(&path, dir.path()).unwrap();
    fs::write(&path, "mine").unwrap();
    assert!(session.materialize().is_err());
    assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
}

#[test]
fn a_byte_order_mark_blank_lines_and_crlf_change_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("edited.jsonl");
    let lines = ["\u{FEFF}".to_owned() + HEADER, String::new(), prompt("a", None), prompt("b", Some("a")), " ".into()];
    fs::write(&path, lines.join("\r\n")).unwrap();
    say(&mut Session::open(&path).unwrap(), "c");
    let session = Session::view(&path).unwrap();
    assert_eq!(prompts(&session), ["a", "b", "c"]);
    assert_eq!(session.warnings(), [""; 0]);
}
