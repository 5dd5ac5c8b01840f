//! The options line of a script.

use std::num::NonZeroU32;

use serde::Deserialize;

const PREFIX: &str = "// @options:";

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub(crate) struct Options {
    pub max_output_tokens: Option<usize>,
    pub timeout_ms: Option<NonZeroU32>,
}

/// To JavaScript the line is a comment, so the script runs as it is and its lines keep their numbers.
pub(crate) fn options(code: &str) -> Result<Options, String> {
    let lines = code.lines().map(str::trim).enumerate().skip_while(|(_, line)| line.is_empty());
    let mut lines = lines.map(|(index, line)| (index + 1, line.strip_prefix(PREFIX)));
    let (_, first) = lines.next().ok_or("the script is empty")?;
    if let Some((number, _)) = lines.find(|(_, options)| options.is_some()) {
        return Err(format!("`{PREFIX}` is on line {number}, and has to be the first line"));
    }
    first.map_or(Ok(Options::default()), serde_json::from_str).map_err(|error| format!("bad `{PREFIX}` line: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_count_only_on_the_first_line_and_only_if_known() {
        let given = options("\n // @options: {\"timeout_ms\": 5}\r\nreturn 1").unwrap();
        assert_eq!(given, Options { timeout_ms: NonZeroU32::new(5), max_output_tokens: None });
        for (code, fault) in [
            (" \n", "empty"),
            ("text(1)\n// @options: {}", "line 2"),
            ("// @options: {\"timeout\": 5}\n1", "unknown field `timeout`"),
            ("// @options: {\"timeout_ms\": 0}\n1", "nonzero"),
        ] {
            assert!(options(code).unwrap_err().contains(fault), "{code}");
        }
    }
}
