//! Damaged session files.

use std::fs;

use qed_session::{Session, Sessions};

use crate::{prompts, say};

const SAMPLES: [&str; 3] = [
    include_str!("../../../qed/tests/it/sessions/format-1.jsonl"),
    include_str!("../../../qed/tests/it/sessions/format-2.jsonl"),
    include_str!("../../../qed/tests/it/sessions/format-3.jsonl"),
];

#[test]
fn fuzz_a_file_is_left_alone_or_can_be_continued() {
    let dir = tempfile::tempdir().unwrap();
    let (path, sessions) = (dir.path().join("a.jsonl"), Sessions::new(dir.path().into(), Some(dir.path().into())));
    qed_fuzz::bytes(300, &SAMPLES, |bytes| {
        fs::write(&path, bytes).unwrap();
        assert!(sessions.list(None, 9).len() <= 1 && sessions.scan(None, "the", None, 9).sessions.len() <= 1);
        let Ok(mut session) = Session::open(&path) else {
            return assert!(fs::read(&path).unwrap() == bytes, "a refused file was written");
        };
        say(&mut session, "the newest");
        let said = prompts(&session);
        assert!(session.branch().is_ok() && session.page(None, 9).is_ok() && session.context_cache().is_ok());
        assert!(session.reader().unwrap().outline().is_ok());
        drop(session);
        assert!(prompts(&Session::open(&path).unwrap()) == said, "it reads differently once it is continued");
        assert_eq!(said.last().unwrap(), "the newest");
    });
}
