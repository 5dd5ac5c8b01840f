use std::sync::Arc;

use fastrand::Rng;
use qed_agent::{CheckPhase, Event, ToolOutput};
use qed_llm::{AssistantMessage, Delta, Message, StopReason, Usage};

use super::*;
use qed_draw::testing::{jumble, look};

fn layout(width: usize, tools: ToolCallDisplay) -> Layout {
    Layout { look: Look { has_panels: true, ..look(width) }, padding: 1, tools, output_rows: 3, ..Layout::default() }
}

fn display(random: &mut Rng) -> ToolCallDisplay {
    random.choice([ToolCallDisplay::Auto, ToolCallDisplay::Print, ToolCallDisplay::Fullscreen]).unwrap()
}

fn message(random: &mut Rng) -> Arc<Message> {
    let stop_reason = random.choice([StopReason::Stop, StopReason::Error, StopReason::Aborted]).unwrap();
    Arc::new(match random.bool() {
        true => Message::user(vec![Part::text(jumble(3, random))]),
        false => Message::Assistant(AssistantMessage { stop_reason, ..Default::default() }),
    })
}

/// With no regard to what came before.
fn event(random: &mut Rng) -> Event {
    let update = |delta| Event::MessageUpdate { usage: Usage::default(), delta };
    let tool_name = random.choice(["read", "ls", "edit", "!"]).unwrap().to_owned();
    let (tool_call_id, text) = (tool_name.clone(), jumble(3, random));
    let (check, phase) = (random.u8(..2).to_string(), CheckPhase::After);
    match random.usize(..14) {
        0 | 1 => update(Delta::TextDelta { content_index: 0, delta: text }),
        2 => update(Delta::ThinkingDelta { content_index: 0, delta: text }),
        3 => Event::MessageStart { message: message(random) },
        4 => Event::MessageEnd { message: message(random) },
        5 | 6 => {
            Event::ToolExecutionStart { tool_call_id, tool_name, args: Default::default(), parent_tool_call_id: None }
        }
        7..11 => {
            let (result, is_error) = (ToolOutput::text(text), random.u8(..5) == 0);
            Event::ToolExecutionEnd {
                tool_call_id,
                tool_name,
                result,
                is_error,
                duration_ms: None,
                parent_tool_call_id: None,
            }
        }
        11 => Event::CheckStart { check, phase },
        12 => Event::CheckEnd { check, phase, passed: true, summary: text },
        _ => Event::Warning { message: text },
    }
}

#[test]
fn nothing_panics_whatever_happens_in_whatever_order() {
    let mut random = Rng::with_seed(63);
    for _ in 0..400 {
        let mut transcript = Transcript::default();
        transcript.lay_out(layout(30, display(&mut random)));
        for _ in 0..80 {
            let messages = (0..random.usize(..3)).map(|_| message(&mut random)).collect();
            let page = Page { messages, earlier: random.bool().then(Bookmark::default) };
            let place = Place { block: random.usize(..=transcript.len()), row: random.usize(..4) };
            match random.usize(..40) {
                0 => transcript.start("go"),
                1 => transcript.end_run(),
                2 => transcript.replace(page),
                3 => _ = (transcript.ask_for_earlier(), transcript.prepend(page)),
                4 => transcript.head(Vec::new()),
                5 => transcript.lay_out(layout(random.usize(1..30), display(&mut random))),
                6 => transcript.toggle_tools(),
                7 => transcript.toggle_thinking(),
                8 => _ = transcript.toggle(place.block),
                9 => transcript.unprint(),
                10 => transcript.set_anchor(Some(place)),
                11..15 => _ = (transcript.take_settled(), transcript.unsettled(5)),
                15 | 16 => {
                    let top = transcript.anchor().unwrap_or_else(|| transcript.above(transcript.end(), 5));
                    assert!(transcript.rows_from(top, 5).1.len() <= 5);
                }
                _ => transcript.event(&event(&mut random)),
            }
        }
    }
}

#[test]
fn what_is_printed_bit_by_bit_is_what_would_be_printed_at_once() {
    let texts = |rows: Vec<Line>| Vec::from_iter(rows.iter().map(Line::text));
    for seed in 0..500 {
        let (mut random, mut transcript, mut printed) = (Rng::with_seed(seed), Transcript::default(), Vec::new());
        transcript.lay_out(layout(30, display(&mut random)));
        for _ in 0..random.usize(..30) {
            transcript.event(&event(&mut random));
            printed.extend(transcript.take_settled());
            transcript.unsettled(10);
        }
        transcript.end_run();
        printed.extend(transcript.take_settled());
        transcript.unprint();
        assert_eq!(texts(printed), texts(transcript.take_settled()), "seed {seed}");
    }
}

#[test]
fn a_note_wraps_clear_of_its_mark() {
    let mut transcript = Transcript::default();
    transcript.lay_out(layout(12, ToolCallDisplay::Auto));
    transcript.warn("one two three");
    assert_eq!(Vec::from_iter(transcript.rows(0).iter().map(Line::text)), ["", " ! one two", "   three"]);
}
