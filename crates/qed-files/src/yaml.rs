//! YAML as people save it.

mod no_break;

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Stands in for `!`, which YAML would take for a tag and drop, turning the check `! grep unwrap` into its opposite.
const BANG: &str = "\u{f8f0}";
/// Stands in for a `#` before a digit, which YAML would take for a comment, cutting the goal `Fix bug #12` short.
const NUMBER_SIGN: &str = "\u{f8f1}";

pub fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_saphyr::from_str(&no_break::mend_layout(text)).map_err(|error| {
        error.without_snippet().to_string().replace(", set DuplicateKeyPolicy in Options if acceptable", "")
    })
}

/// For a file that holds commands and goals: `!` is text wherever it stands, and so is `#12` after a word.
pub fn parse_untagged_yaml(text: &str) -> Result<Value, String> {
    let mut guarded = String::new();
    for piece in text.replace('!', BANG).split_inclusive('#') {
        let follows_word = |before: &str| before.trim_end_matches(' ').ends_with(char::is_alphabetic);
        if piece.starts_with(|it: char| it.is_ascii_digit()) && guarded.strip_suffix('#').is_some_and(follows_word) {
            guarded.replace_range(guarded.len() - 1.., NUMBER_SIGN);
        }
        guarded += piece;
    }
    let restored = |text: String| text.replace(BANG, "!").replace(NUMBER_SIGN, "#");
    let value: Value = parse_yaml(&guarded).map_err(restored)?;
    serde_json::from_str(&restored(value.to_string())).map_err(|error| error.to_string())
}
