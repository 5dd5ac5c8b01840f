use super::parse::{Scanner, split};

const LS: &str = r#"{"name": "ls", "arguments": {"path": "."}}"#;
const READ: &str = r#"ls {"path":"."}"#;

fn parsed(text: &str) -> (String, Vec<String>) {
    let (prose, calls) = split(&text.replace("CALL", LS), |_| false);
    (prose.replace(LS, "CALL"), calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect())
}

#[test]
fn calls_are_read_in_the_forms_that_models_write() {
    for (text, prose, calls) in [
        ("Look.\n<tool_call>\nCALL\n</tool_call>\n", "Look.\n", &[READ][..]),
        ("<tool_call>CALL</tool_call>\n<tool_call>CALL", "", &[READ, READ]),
        ("<tool_call>[CALL, CALL]</tool_call>Then we see.", "Then we see.", &[READ, READ]),
        ("CALL", "", &[READ]),
        ("```json\nCALL\n```", "", &[READ]),
        ("```xml\n<tool_call>CALL</tool_call>\n```", "", &[READ]),
        ("<tool_call>\n```json\nCALL\n```\n</tool_call>", "", &[READ]),
        (r#"<tool_call>{"name": "ls", "path": "."}</tool_call>"#, "", &[READ]),
        (r#"<tool_call>{"name": "ls", "parameters": "{\"path\":\".\"}"}</tool_call>"#, "", &[READ]),
        (r#"<tool_call>{"name": "w", "t": "</tool_call>"}</tool_call>"#, "", &[r#"w {"t":"</tool_call>"}"#]),
        ("<tool_call>CALL</tool_call><tool_response>a</tool_response>Done <tool_call>CALL</tool_call>", "", &[READ]),
        (r#"<tool_call>{"name": "ls", "arguments": {"pa"#, "", &[r#"ls {"name": "ls", "arguments": {"pa"#]),
    ] {
        assert_eq!(parsed(text), (prose.to_owned(), calls.iter().map(|call| call.to_string()).collect()), "{text}");
    }
}

#[test]
fn talk_of_a_call_is_prose() {
    for text in [
        "Write `<tool_call>CALL</tool_call>` to call it.",
        "For example:\n```\n<tool_call>CALL</tool_call>\n```",
        "It would be CALL",
        "The tag <tool_call> opens a call, and the rest of this answer matters.",
        r#"{"name": "my-package", "version": "1.0.0"}"#,
        "[1] 1 < 2 <tool",
    ] {
        assert_eq!(parsed(text), (text.to_owned(), Vec::new()));
    }
}

#[test]
fn what_is_shown_while_streaming_is_the_start_of_the_prose() {
    let pieces = ["<tool_call>", "</tool_call>", "<tool_response>", LS, "`", "```", "\n", "é", "word ", "<", "{", "\""];
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..3000 {
        let text: String = (0..random.usize(1..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let (mut scanner, (prose, _)) = (Scanner::default(), split(&text, |_| false));
        let ends = (0..text.len()).filter(|end| text.is_char_boundary(*end) && random.bool()).chain([text.len()]);
        let shown = ends.map(|end| scanner.prose(&text[..end])).max().unwrap();
        assert_eq!(shown, Scanner::default().prose(&text), "{text:?}");
        assert!(prose.starts_with(&text[..shown]), "{text:?}");
    }
}

#[test]
fn a_call_whose_result_was_lost_is_told_so_after_the_results_that_came() {
    use serde_json::json;

    let call = |id| json!({"type": "toolCall", "id": id, "name": "bash", "arguments": {}});
    let said = |text| json!([{"type": "text", "text": text}]);
    let messages = [
        json!({"role": "assistant", "content": [call("a"), call("b")], "api": "openai-completions", "provider": "p",
            "model": "m", "usage": crate::Usage::default(), "stopReason": "toolUse", "timestamp": 1}),
        json!({"role": "toolResult", "toolCallId": "a", "toolName": "bash", "content": said("first"),
            "isError": false, "timestamp": 2}),
        json!({"role": "user", "content": said("go on"), "timestamp": 3}),
    ];
    let messages = messages.map(|message| std::sync::Arc::new(serde_json::from_value(message).unwrap()));
    let lowered = Vec::from_iter(super::lower(&messages).iter().map(|message| json!(**message).to_string()));
    assert_eq!(lowered.len(), 4, "{lowered:?}");
    for (message, text) in lowered[1..].iter().zip(["first", super::NO_RESULT, "go on"]) {
        assert!(message.contains(text), "{message}");
    }
}

#[test]
fn fuzz_replies_that_hold_calls() {
    let samples = [
        "Look.\n<tool_call>\nCALL\n</tool_call>\nThen `<tool_call>` we see.<tool_response>a</tool_response>",
        "```xml\n<tool_call>[CALL, CALL]</tool_call>\n```",
        "```json\nCALL\n```",
        "\u{a0}CALL",
        r#"<tool_call>{"name": "ls", "parameters": "{\"path\":\".\"}"}"#,
    ];
    qed_fuzz::text(1500, &samples.map(|sample| sample.replace("CALL", LS)), |text| {
        let (mut scanner, (prose, _)) = (Scanner::default(), split(text, |_| false));
        let ends = text.char_indices().map(|(at, _)| at).step_by(7).chain([text.len()]);
        let shown = ends.map(|end| scanner.prose(&text[..end])).max().unwrap();
        assert!(prose.starts_with(&text[..shown]), "what was shown is no part of the answer");
    });
}
