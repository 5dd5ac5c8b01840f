//! Random trees, against a plain reading of the format that has the whole tree at hand.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use qed_llm::{AssistantMessage, Block, Message, Part, SystemMessage, Thinking};
use qed_session::{Compaction, Entry, EntryKind, Replacement, Session};

#[test]
fn a_session_read_from_its_end_has_the_context_that_it_had_live() {
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let dir = tempfile::tempdir().unwrap();
        let saved = seed % 4 != 0;
        let mut live = Session::create(saved.then_some(dir.path()), Path::new("/project"), None).unwrap();
        live.materialize().unwrap();
        for step in 0..60 {
            if rng.u8(..8) == 0 {
                live.branch_to(any_id(&mut rng, &live.entries().unwrap()).as_deref()).unwrap();
            }
            let kind = any_entry(&mut rng, &live.branch().unwrap(), format!("text {step}"));
            live.append(kind).unwrap();
            let entries = live.entries().unwrap();
            check(&mut live, &entries, seed);
            if let Some(path) = live.path() {
                let mut reopened = Session::view(path).unwrap();
                assert_eq!(reopened.context(), live.context(), "seed {seed}");
                assert_eq!(reopened.warnings(), [""; 0]);
                check(&mut reopened, &entries, seed);
            }
        }
    }
}

fn any_id(rng: &mut Rng, entries: &[Entry]) -> Option<String> {
    entries.get(rng.usize(..=entries.len())).map(|entry| entry.id.clone())
}

fn any_entry(rng: &mut Rng, branch: &[Entry], text: String) -> EntryKind {
    let system = SystemMessage { content: text.clone(), ..SystemMessage::default() };
    let message = |message| EntryKind::Message { message: Arc::new(message) };
    match rng.u8(..15) {
        0 => message(Message::System(system)),
        1 | 2 => message(Message::Assistant(AssistantMessage {
            content: vec![Block::Text { text: text.clone(), text_signature: None }],
            model: text,
            ..AssistantMessage::default()
        })),
        3 | 4 => EntryKind::Compaction(Compaction {
            summary: text,
            first_kept_entry_id: if rng.u8(..8) == 0 { Some("absent".into()) } else { any_id(rng, branch) },
            system_message: rng.bool().then_some(system),
            ..Compaction::default()
        }),
        5 | 6 => EntryKind::ContextEdit {
            target_id: any_id(rng, branch).unwrap_or_default(),
            replacement: rng.bool().then(|| Replacement { content: text.into() }),
        },
        7 => EntryKind::BranchSummary { from_id: None, summary: text, usage: None, details: None },
        8 => {
            let content = vec![Part::text(text)];
            EntryKind::CustomMessage { custom_type: "note".into(), content, display: true, details: None }
        }
        9 => EntryKind::Custom { custom_type: "state".into(), data: text.into() },
        10 => EntryKind::ModelChange { provider: "test".into(), model_id: text },
        11 => EntryKind::ThinkingLevelChange { thinking_level: rng.choice(Thinking::ALL).unwrap() },
        12 => EntryKind::SessionInfo { name: text },
        _ => message(Message::user(vec![Part::text(text)])),
    }
}

fn check(session: &mut Session, entries: &[Entry], seed: u64) {
    let by_id: HashMap<_, _> = entries.iter().map(|entry| (&entry.id, entry)).collect();
    let up = std::iter::successors(entries.last(), |entry| Some(by_id[entry.parent_id.as_ref()?]));
    let mut path: Vec<_> = up.cloned().collect();
    path.reverse();
    assert_eq!(session.branch().unwrap(), path, "seed {seed}");

    let (mut model, mut thinking, mut state, mut name) = (None, None, None, None);
    for entry in &path {
        match &entry.kind {
            EntryKind::ModelChange { model_id, .. } => model = Some(model_id.clone()),
            EntryKind::Message { message } => model = message.as_assistant().map(|reply| reply.model.clone()).or(model),
            EntryKind::ThinkingLevelChange { thinking_level } => thinking = Some(*thinking_level),
            EntryKind::Custom { data, .. } => state = Some(data.clone()),
            _ => {}
        }
    }
    for entry in entries {
        if let EntryKind::SessionInfo { name: given } = &entry.kind {
            name = Some(given.clone());
        }
    }
    let found = (session.model().map(|model| model.1), session.thinking(), session.latest_custom("state"));
    assert_eq!((found, session.name()), ((model, thinking, state), name), "seed {seed}");

    let texts: Vec<_> = session.context().iter().map(|item| (item.entry_id.clone(), text(&item.message))).collect();
    assert_eq!(texts.split_at(session.fresh_from()), expected(&path).each_ref().map(Vec::as_slice).into(), "{seed}");
}

/// The ids and texts of the context up to the last compaction or edit, and after it.
fn expected(path: &[Entry]) -> [Vec<(String, String)>; 2] {
    let (mut kept, mut fresh) = (Vec::new(), Vec::new());
    for (index, entry) in path.iter().enumerate() {
        let EntryKind::Compaction(compaction) = &entry.kind else {
            fresh.push(entry);
            if matches!(entry.kind, EntryKind::ContextEdit { .. }) {
                kept.append(&mut fresh);
            }
            continue;
        };
        let range = path[..index].iter().skip_while(|kept| Some(&kept.id) != compaction.first_kept_entry_id.as_ref());
        let keeps = |kept: &&Entry| match &kept.kind {
            EntryKind::Message { message } => !matches!(**message, Message::System(_)),
            kind => !matches!(kind, EntryKind::Compaction(_)),
        };
        (kept, fresh) = ([entry].into_iter().chain(range.filter(keeps)).collect(), Vec::new());
    }
    let texts = |entry: &Entry| {
        let edit = path.iter().rev().find_map(|edit| match &edit.kind {
            EntryKind::ContextEdit { target_id, replacement } if *target_id == entry.id => Some(replacement.as_ref()),
            _ => None,
        });
        let (own, editable) = match &entry.kind {
            EntryKind::Message { message } => (vec![text(message)], !matches!(**message, Message::System(_))),
            EntryKind::CustomMessage { content, .. } => (vec![Part::join(content)], true),
            EntryKind::BranchSummary { summary, .. } => (vec![summary.clone()], false),
            EntryKind::Compaction(Compaction { summary, system_message, .. }) => {
                return system_message.iter().map(SystemMessage::text).chain([summary.clone()]).collect();
            }
            _ => (Vec::new(), false),
        };
        match edit {
            Some(None) => Vec::new(),
            Some(Some(replacement)) if editable => vec![replacement.content.as_str().unwrap().to_owned()],
            _ => own,
        }
    };
    let with_id = |entry: &Entry| texts(entry).into_iter().map(|text| (entry.id.clone(), text)).collect::<Vec<_>>();
    [&kept, &fresh].map(|entries| entries.iter().copied().flat_map(with_id).collect())
}

fn text(message: &Message) -> String {
    match message {
        Message::System(system) => system.text(),
        Message::User(prompt) => Part::join(&prompt.content),
        Message::Assistant(reply) => reply.text(),
        Message::Custom(custom) => Part::join(&custom.content),
        Message::BranchSummary(left) => left.summary.clone(),
        Message::CompactionSummary(earlier) => earlier.summary.clone(),
        other => panic!("{other:?} was never appended"),
    }
}
