use std::sync::Arc;

use anstream::adapter::strip_str;
use fastrand::Rng;
use qed_agent::{CompactionReason, CompactionResult, Retry, ToolOutput};
use qed_llm::{AssistantMessage, Block, Cost, Part, ToolCall};
use serde_json::{Value, json};

use super::*;
use crate::progress_line;
use qed_draw::markdown::markdown;
use qed_draw::testing::{chunks, emulator, jumble, look};

const ANSWER: LiveOptions = LiveOptions { show_thinking: false, show_answer: true };

/// A view and the terminal that it draws on.
struct Terminal {
    live: Live,
    emulator: vt100::Parser,
}

impl Terminal {
    fn new(width: usize, options: LiveOptions) -> Self {
        Self { live: Live::new(look(width), options), emulator: emulator(width) }
    }

    fn write(&mut self, bytes: impl FnOnce(&mut Live) -> String) {
        self.emulator.process(bytes(&mut self.live).as_bytes());
    }

    fn send(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.live.event(&event);
            self.write(Live::frame);
        }
    }

    /// Without the clock's part of the spinner's row.
    fn text(&self) -> String {
        let steady = |row: &str| match row.strip_prefix(|c| ('⠀'..='⣿').contains(&c)) {
            Some(rest) => format!("*{}", rest.split(" ·").next().unwrap()),
            None => row.trim_end().to_owned(),
        };
        self.emulator.screen().contents().lines().map(steady).collect::<Vec<_>>().join("\n")
    }

    fn cleared(&mut self) -> String {
        self.write(Live::clear);
        self.text()
    }
}

fn update(delta: Delta) -> Event {
    Event::MessageUpdate { usage: Usage::default(), delta }
}

fn says(text: &str) -> Event {
    update(Delta::TextDelta { content_index: 1, delta: text.to_owned() })
}

fn ends(reply: AssistantMessage) -> Event {
    Event::MessageEnd { message: Arc::new(Message::Assistant(reply)) }
}

fn stops(stop_reason: StopReason) -> Event {
    ends(AssistantMessage { stop_reason, ..Default::default() })
}

fn user(text: &str) -> Event {
    Event::MessageEnd { message: Arc::new(Message::user(vec![Part::text(text)])) }
}

fn starts(tool: &str, args: Value) -> Event {
    let args = serde_json::from_value(args).unwrap();
    Event::ToolExecutionStart {
        tool_call_id: tool.to_owned(),
        tool_name: tool.to_owned(),
        args,
        parent_tool_call_id: None,
    }
}

fn prints(output: &str) -> Event {
    let (tool_call_id, tool_name) = ("bash".to_owned(), "bash".to_owned());
    Event::ToolExecutionUpdate {
        parent_tool_call_id: None,
        tool_call_id,
        tool_name,
        args: Arc::default(),
        partial_result: ToolOutput::text(output),
    }
}

fn returns(tool: &str, result: ToolOutput, millis: u64) -> Event {
    let (tool_call_id, tool_name) = (tool.to_owned(), tool.to_owned());
    Event::ToolExecutionEnd {
        tool_call_id,
        tool_name,
        is_error: result.is_error,
        result,
        duration_ms: Some(millis),
        parent_tool_call_id: None,
    }
}

fn retry() -> Event {
    Event::AutoRetryStart(Retry { attempt: 1, max_attempts: 3, delay_ms: 2000, error_message: "Overloaded".into() })
}

#[test]
fn a_running_command_shows_its_last_lines_and_leaves_one() {
    let mut terminal = Terminal::new(40, ANSWER);
    terminal.send([says("Let me **look**."), stops(StopReason::ToolUse), starts("bash", json!({"command": "make"}))]);
    terminal.send([prints("1\n2\n\x1b[31m3\x1b[0m\n\n10%\r90%\r\n\x1b]0;title\x07done\n")]);
    let running = terminal.text();
    assert!(running.starts_with("Let me look.\n\n→ bash make"), "{running}");
    assert!(running.ends_with("\n  │ 2\n  │ 3\n  │ 90%\n  │ done\n\n* Working"), "{running}");

    terminal.send([returns("bash", ToolOutput::text("done"), 1234), says("Built."), stops(StopReason::Stop)]);
    assert_eq!(terminal.cleared(), "Let me look.\n\n✓ bash make  1.2s\n\nBuilt.");
}

#[test]
fn an_ended_call_shows_its_change_or_its_error() {
    let mut terminal = Terminal::new(30, ANSWER);
    let diff = json!({"diff": "  9 same\n-10 old\n+10 new\n    ..."});
    terminal.send([
        starts("edit", json!({"path": "/project/src/a.rs"})),
        returns("edit", ToolOutput::text("Edited").with_details(diff), 1),
        starts("grep", json!({"pattern": "(", "path": "/elsewhere"})),
        returns("grep", ToolOutput::error("Unclosed group\nat 1"), 1),
        starts("bash", json!({"command": "cd somewhere\nmake a-long-target"})),
        returns("bash", ToolOutput::error("no rule\n\nExit code 2"), 250),
    ]);
    let text = terminal.cleared();
    assert!(text.starts_with("✓ edit src/a.rs  +1 −1\n") && text.contains(" old") && text.contains(" new"), "{text}");
    let errors = "\
✗ grep ( in /elsewhere
  Unclosed group
  at 1
✗ bash cd somewhere ↵ …  250ms
  │ no rule
  │ Exit code 2";
    assert!(text.ends_with(errors), "{text}");
}

#[test]
fn a_failed_reply_is_marked_and_its_open_block_does_not_run_on() {
    let mut terminal = Terminal::new(40, ANSWER);
    terminal.send([says("```\nhalf"), stops(StopReason::Error), retry()]);
    assert!(terminal.text().ends_with("* Waiting to retry"));
    terminal.send([says("**Whole**"), stops(StopReason::Stop)]);
    let expected = "╭─\nhalf\n╰─\n\n↑ This reply failed and was dropped\n↻ Retry 1 of 3 in 2.0s: Overloaded\n\nWhole";
    assert_eq!(terminal.cleared(), expected);
}

#[test]
fn a_steering_message_goes_from_draft_to_queue_to_transcript() {
    let mut terminal = Terminal::new(20, ANSWER);
    let queue = |steering| Event::QueueUpdate { steering, follow_up: Vec::new() };
    terminal.live.draft("no, wait, please use tabs");
    terminal.send([user("the prompt"), says("Spaces")]);
    assert_eq!(terminal.text(), "Spaces\n\n* Writing\n› … please use tabs");
    terminal.live.draft("");
    terminal.send([queue(vec!["use tabs".into()])]);
    assert_eq!(terminal.text(), "Spaces\n\n↳ steers: use tabs\n* Writing");
    terminal.send([stops(StopReason::Aborted), queue(Vec::new()), user("use tabs")]);
    assert_eq!(terminal.text(), "Spaces\n\n↑ Interrupted\n\n› use tabs\n\n* Working");
}

#[test]
fn thinking_is_shown_only_when_asked_for() {
    for (show_thinking, expected) in [(true, "┆ Hmm\n\nYes"), (false, "Yes")] {
        let mut terminal = Terminal::new(20, LiveOptions { show_thinking, ..ANSWER });
        terminal.send([update(Delta::ThinkingDelta { content_index: 0, delta: "Hmm".into() })]);
        assert!(terminal.text().ends_with("* Thinking"));
        terminal.send([says("Yes"), stops(StopReason::Stop)]);
        assert_eq!(terminal.cleared(), expected);
    }
}

#[test]
fn without_the_answer_the_words_between_calls_are_still_shown() {
    let mut terminal = Terminal::new(20, LiveOptions { show_answer: false, ..ANSWER });
    for (text, call) in [("Looking", Some(Block::ToolCall(ToolCall::default()))), ("Answer", None)] {
        let content = [Block::Text { text: text.into(), text_signature: None }].into_iter().chain(call).collect();
        terminal.send([says(text), ends(AssistantMessage { content, ..Default::default() })]);
    }
    assert_eq!(terminal.cleared(), "Looking");
}

#[test]
fn the_summary_adds_up_replies_and_compactions() {
    let mut terminal = Terminal::new(70, ANSWER);
    let cost = Cost { total: 0.01, ..Default::default() };
    let usage = Usage { input: 100, cache_read: 900, output: 50, cost, ..Default::default() };
    let result = Some(CompactionResult {
        summary: String::new(),
        first_kept_entry_id: String::new(),
        tokens_before: 120_000,
        estimated_tokens_after: 8000,
        usage,
        details: Value::Null,
    });
    let reason = CompactionReason::Threshold;
    let reply = ends(AssistantMessage { usage, ..Default::default() });
    let compacted = Event::CompactionEnd { reason, result, aborted: false, will_retry: false, error_message: None };
    terminal.send([reply.clone(), compacted, reply]);
    terminal.emulator.process(terminal.live.finish().as_bytes());
    let text = terminal.emulator.screen().contents();
    assert!(text.starts_with("≡ Compacted the conversation from 120k to about 8.0k tokens\n"), "{text}");
    assert!(text.ends_with("s · 2 turns · 3.0k in, 150 out · 90% cached · $0.0300"), "{text}");
}

#[test]
fn the_live_area_stays_within_half_the_screen() {
    let mut terminal = Terminal::new(40, ANSWER);
    terminal.live.draft("typing");
    terminal.send([says(&format!("|a|\n|-|\n{}", "|row|\n".repeat(50)))]);
    assert_eq!(terminal.text().lines().count(), 12);
    terminal.send((0..30).map(|_| starts("bash", json!({"command": "sleep 1"}))));
    assert_eq!(terminal.text().lines().count(), 12);
    assert!(terminal.text().ends_with("* Writing\n› typing"));
    assert_eq!(terminal.cleared(), "");
}

#[test]
fn nothing_is_left_of_the_live_area_whatever_streams_through_it() {
    let mut random = Rng::with_seed(3);
    for _ in 0..40 {
        let (source, width) = (jumble(40, &mut random), random.usize(4..50));
        let mut terminal = Terminal::new(width, ANSWER);
        for chunk in chunks(&source, 60, &mut random) {
            terminal.live.draft(&jumble(random.usize(..3), &mut random));
            terminal.send([says(chunk)]);
        }
        terminal.send([stops(StopReason::Stop)]);

        let mut whole = Terminal::new(width, ANSWER);
        whole.write(|live| markdown(&source, &live.look).replace('\n', "\r\n"));
        assert_eq!(terminal.cleared(), whole.text(), "{source:?} at {width}");
    }
}

#[test]
fn no_live_row_is_wider_than_a_tiny_window() {
    for width in 0..4 {
        let mut live = Live::new(Look { height: 8 * width, ..look(width) }, ANSWER);
        live.draft("👩‍💻\t日本");
        [says("> - 👩‍💻\t日本"), starts("bash", json!({"command": "日本"})), prints("日本")]
            .iter()
            .for_each(|e| live.event(e));
        let frame = strip_str(&live.frame()).to_string();
        assert!(frame.split(['\r', '\n']).all(|row| Line::new(row, PLAIN).width() <= width), "{frame:?}");
    }
}

#[test]
fn progress_lines_are_single_and_plain() {
    let events = [
        starts("bash", json!({"command": "echo \x1b[2J\nfalse"})),
        prints("partial"),
        returns("bash", ToolOutput::error("text\nExit code 1"), 1500),
        says("text"),
        Event::Warning { message: "two\nlines".into() },
    ];
    let lines: Vec<String> = events.iter().filter_map(|event| progress_line(event, "/".as_ref())).collect();
    assert_eq!(lines, ["→ bash echo ␛[2J ↵ false", "✗ bash  1.5s  Exit code 1", "! two lines"]);
}
