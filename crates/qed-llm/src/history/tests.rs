use std::collections::HashSet;

use fastrand::Rng;

use super::*;
use crate::{Api, CompactionSummary, ToolCall, ToolResultMessage};

const IDS: [&str; 7] = ["", "abcDEF123", "a", "b", "call00001", "a|fc_1", "functions.read:0"];

fn text(random: &mut Rng) -> String {
    random.choice(["", " \n", "words", "more words"]).unwrap().to_owned()
}

fn parts(random: &mut Rng) -> Vec<Part> {
    let image = || Part::Image { data: "AAAA".into(), mime_type: "image/png".into() };
    (0..random.usize(..3)).map(|_| if random.u8(..4) == 0 { image() } else { Part::text(text(random)) }).collect()
}

fn reply(random: &mut Rng, model: &Model) -> Message {
    let block = |random: &mut Rng| match random.u8(..3) {
        0 => Block::Text { text: text(random), text_signature: Some(text(random)) },
        1 => Block::Thinking { thinking: text(random), thinking_signature: Some(text(random)), redacted: false },
        _ => {
            let (id, name) = (random.choice(IDS).unwrap().into(), text(random));
            Block::ToolCall(ToolCall { id, name, ..ToolCall::default() })
        }
    };
    let reasons = [StopReason::Stop, StopReason::ToolUse, StopReason::Length, StopReason::Aborted, StopReason::Error];
    Message::Assistant(AssistantMessage {
        content: (0..random.usize(..4)).map(|_| block(random)).collect(),
        api: model.api.name().into(),
        provider: model.provider.clone(),
        model: if random.bool() { model.id.clone() } else { "another".into() },
        stop_reason: random.choice(reasons).unwrap(),
        ..AssistantMessage::default()
    })
}

fn patch(sections: &[(&str, Option<&str>)]) -> Message {
    let sections = sections.iter().map(|(name, text)| (name.to_string(), text.map(str::to_owned))).collect();
    Message::System(SystemMessage { sections, ..SystemMessage::default() })
}

fn conversation(random: &mut Rng, model: &Model) -> Vec<Arc<Message>> {
    let rest = (0..random.usize(..16)).map(|_| match random.u8(..10) {
        0 | 1 => Message::user(parts(random)),
        2..=4 => reply(random, model),
        5..=7 => Message::ToolResult(ToolResultMessage {
            tool_call_id: random.choice(IDS).unwrap().into(),
            content: parts(random),
            ..ToolResultMessage::default()
        }),
        8 => patch(&[("date", random.bool().then_some("<date>later</date>"))]),
        _ => Message::CompactionSummary(CompactionSummary::default()),
    });
    [patch(&[("preamble", Some("You help."))])].into_iter().chain(rest).map(Arc::new).collect()
}

fn model() -> Model {
    Model::new("provider", "model", Api::OpenaiCompletions, "http://localhost")
}

#[test]
fn any_history_becomes_a_well_formed_conversation() {
    let mut random = Rng::with_seed(7);
    for _ in 0..2000 {
        let model = Model { api: random.choice(Api::ALL).unwrap(), ..model() };
        let messages = conversation(&mut random, &model);
        let history = History::new(&messages, &model, random.bool());
        assert_eq!(history.turns.len() % 2, 1);
        let (mut used, mut awaited) = (HashSet::new(), Vec::new());
        for (at, turn) in history.turns.iter().enumerate() {
            match turn {
                Turn::Input(input) => {
                    assert!(at % 2 == 0 && *input != Input::default());
                    assert_eq!(input.results.iter().map(|result| &result.id).collect::<Vec<_>>(), awaited);
                    assert!(input.results.iter().all(|result| !result.content.is_empty()));
                    let pieces = input.results.iter().flat_map(|result| &result.content).chain(&input.content);
                    assert!(!pieces.filter_map(Piece::as_text).any(is_blank));
                }
                Turn::Reply(said) => {
                    assert!(at % 2 == 1 && said.iter().any(says_something));
                    assert!(
                        !said.iter().any(|said| matches!(said, Said::Text { text, signature: None } if is_blank(text)))
                    );
                    awaited.clear();
                    for call in said.iter().filter_map(Said::as_call) {
                        assert!(!call.id.is_empty() && used.insert(&call.id) && !call.name.contains(' '));
                        let short = call.id.len() == 9 && call.id.bytes().all(|byte| byte.is_ascii_alphanumeric());
                        assert!(short || model.api != Api::MistralConversations);
                        awaited.push(&call.id);
                    }
                }
            }
        }
    }
}

#[test]
fn every_request_begins_with_each_one_before_it() {
    let mut random = Rng::with_seed(8);
    for _ in 0..2000 {
        let model = Model { api: random.choice(Api::ALL).unwrap(), ..model() };
        let messages = conversation(&mut random, &model);
        let last = History::new(&messages, &model, true);
        for (at, _) in messages.iter().enumerate().filter(|(_, message)| message.as_assistant().is_some()) {
            let earlier = History::new(&messages[..at], &model, true);
            assert_eq!((&earlier.system, &earlier.tools), (&last.system, &last.tools));
            assert!(last.turns.starts_with(&earlier.turns), "{:#?}\nthen {:#?}", earlier.turns, last.turns);
        }
    }
}

#[test]
fn patches_fold_into_the_head_only_up_to_the_last_that_rewrites_it() {
    let messages = [
        patch(&[("preamble", Some("First.")), ("git", Some("<git/>"))]),
        Message::user(vec![Part::text("Hello.")]),
        patch(&[("date", Some("<monday/>"))]),
        patch(&[("preamble", Some("Second."))]),
        patch(&[("date", Some("<tuesday/>")), ("git", None)]),
    ];
    let (messages, model) = (messages.map(Arc::new), model());
    let history = History::new(&messages, &model, true);
    assert_eq!(history.system, "Second.\n\n<git/>\n\n<monday/>");
    let [Turn::Input(input)] = &history.turns[..] else { panic!("{:?}", history.turns) };
    let texts: Vec<_> = input.content.iter().filter_map(Piece::as_text).collect();
    assert_eq!(texts, ["Hello.", "<tuesday/>", "(The earlier `git` section no longer applies.)"]);
}

#[test]
fn a_signature_on_empty_text_goes_back_only_to_google() {
    for (api, blocks) in [(Api::GoogleVertex, 2), (Api::OpenaiResponses, 1)] {
        let model = Model { api, ..model() };
        let text = |text: &str| Block::Text { text: text.into(), text_signature: Some("c2ln".into()) };
        let messages = [Arc::new(Message::Assistant(AssistantMessage {
            content: vec![text("Hello."), text("")],
            api: api.name().into(),
            provider: model.provider.clone(),
            model: model.id.clone(),
            stop_reason: StopReason::Stop,
            ..AssistantMessage::default()
        }))];
        let history = History::new(&messages, &model, true);
        assert!(matches!(&history.turns[1], Turn::Reply(said) if said.len() == blocks), "{:?}", history.turns);
    }
}
