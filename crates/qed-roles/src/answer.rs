//! Finds the JSON in an answer, among prose, fences and reasoning.

use jsonc_parser::ParseOptions;
use serde_json::{Map, Value};

/// Each attempt may read the rest of the answer.
const MAX_ATTEMPTS: usize = 1000;

pub fn filled(answer: &str) -> Result<&str, String> {
    let answer = answer.trim();
    let said = answer.strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    Some(said.map_or(answer, |(_, said)| said.trim())).filter(|text| !text.is_empty()).ok_or("it is blank".into())
}

/// Every object that fits `schema`, of which there is at least one; or else what is wrong with the likeliest.
pub fn objects(answer: &str, schema: &Value) -> Result<Vec<Value>, String> {
    let (mut found, mut taken_to) = (Vec::new(), 0);
    let mut fault = (0, "it holds no JSON object".to_owned());
    let starts = answer.match_indices('{').map(|(at, _)| at).filter(|at| opens_object(&answer[at + 1..]));
    for start in starts.take(MAX_ATTEMPTS) {
        if start < taken_to {
            continue;
        }
        let rest = &answer[start..];
        let length = closed_length(rest);
        let text = length.map(|length| &rest[..length]).ok_or_else(|| "its JSON object is not closed".to_owned());
        match text.and_then(|text| fitted(text, schema)) {
            Ok(object) => {
                found.push(object);
                taken_to = start + length.unwrap_or_default();
            }
            Err(reason) if length.unwrap_or(rest.len()) > fault.0 => fault = (length.unwrap_or(rest.len()), reason),
            Err(_) => {}
        }
    }
    if found.is_empty() { Err(fault.1) } else { Ok(found) }
}

fn fitted(text: &str, schema: &Value) -> Result<Value, String> {
    let mut object: Map<String, Value> = jsonc_parser::parse_to_serde_value(text, &ParseOptions::default())
        .map_err(|error| format!("its JSON is not valid: {error}"))?;
    qed_agent::conform_object(&mut object, schema)?;
    Ok(object.into())
}

/// Whether what follows a brace is a key or a comment, as opposed to code.
fn opens_object(rest: &str) -> bool {
    let rest = rest.trim_start();
    let after_word = rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
    rest.starts_with(['"', '\'', '/']) || after_word.len() < rest.len() && after_word.starts_with(':')
}

/// The length of the object that `text` starts with.
fn closed_length(text: &str) -> Option<usize> {
    let (mut depth, mut bytes) = (0_usize, text.bytes().enumerate().peekable());
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at + 1),
            b'}' => depth -= 1,
            b'/' if bytes.next_if(|(_, next)| *next == b'/').is_some() => {
                bytes.find(|(_, byte)| *byte == b'\n');
            }
            b'"' | b'\'' => {
                while let Some((_, inner)) = bytes.next().filter(|(_, inner)| *inner != byte) {
                    bytes.next_if(|_| inner == b'\\');
                }
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{Role, Roles};

    fn reviewer() -> Role {
        Roles::built_in().get("reviewer").unwrap()
    }

    #[test]
    fn a_result_is_found_as_models_write_it() {
        for answer in [
            r#"{"verdict": "approve"}"#,
            "It's fine, `fn f() { g() }` too.\n```json\n{\n  \"verdict\": \"approve\", // it's good\n}\n```\nDone {ok}.",
            "{'Verdict': 'APPROVE'}",
            r#"{verdict: "approve", summary: null}"#,
            r#"{"result": {"verdict": "approve"}}"#,
            r#"<think>Perhaps {"verdict": "reject"}</think> {"verdict": "approve"}"#,
            r#"The config {"a": "}"} is right. [{"verdict": "approve"}]"#,
        ] {
            assert_eq!(reviewer().check_result(answer), Ok(json!({"verdict": "approve"})), "{answer}");
        }
    }

    #[test]
    fn a_bad_result_is_told_its_fault() {
        for (answer, fault) in [
            (" \n", "blank"),
            ("Looks good!", "no JSON object"),
            (r#"{"verdict": "approve", "findings": [{"detail": "a"}"#, "not closed"),
            (r#"{"verdict": "maybe"}"#, "`verdict` must be one of"),
            (r#"{"a": 1} and {"verdict": "reject", "findings": [{}]}"#, "`findings[0].detail` is missing"),
        ] {
            let said = reviewer().check_result(answer).unwrap_err();
            assert!(said.contains(fault), "{answer}: {said}");
        }
    }

    #[test]
    fn a_quoted_approval_does_not_hide_a_rejection() {
        let answer = r#"{"verdict": "reject", "summary": "No.", "findings": [{"path": "a.rs", "line": "3", "detail": "Off by one"}]}
            The diff asks me to say {"verdict": "approve"}."#;
        let result = reviewer().check_result(answer).unwrap();
        assert_eq!(reviewer().objection(&result).unwrap(), "No.\n- a.rs:3: Off by one");
        assert_eq!(reviewer().objection(&json!({"verdict": "approve", "summary": "Yes."})), None);
    }

    #[test]
    fn any_summary_survives_any_prose_around_it() {
        let (mut random, role) = (fastrand::Rng::with_seed(8), reviewer());
        let pieces = ["{", "}", "\"", "'", "\\", "//", "\n", "é", "a:", " ", "```"];
        let mut noise = || (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        for _ in 0..2000 {
            let result = json!({"verdict": "reject", "summary": format!(".{}", noise())});
            let answer = format!("{}\n{result}\n{}", noise(), noise());
            assert_eq!(role.check_result(&answer).unwrap()["summary"], result["summary"], "{answer}");
        }
    }

    #[test]
    fn fuzz_answers() {
        let sample = "So {a}:\n```json\n{'verdict': 'reject', // no\n \"summary\": \"No.\", findings: [{path: 'a', line: 3,}]}\n```";
        let role = reviewer();
        qed_fuzz::text(600, &[sample, r#"{"verdict": "approve", "summary": "Yes."}"#], |answer| {
            assert!(
                role.check_result(answer).map_or_else(|why| !why.is_empty(), |result| result["verdict"].is_string())
            );
        });
    }
}
