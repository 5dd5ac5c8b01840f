//! YAML as people save it.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Stands in for `!`, which YAML would take for a tag and drop, turning the check `! grep TODO` into its opposite.
const BANG: &str = "\u{f8f0}";

pub fn parse_yaml<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    // Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
    serde_saphyr::from_str(&text.replace('\u{a0}', " ")).map_err(|error| {
        error.without_snippet().to_string().replace(", set DuplicateKeyPolicy in Options if acceptable", "")
    })
}

/// For a file that holds commands: `!` is text wherever it stands.
pub fn parse_untagged_yaml(text: &str) -> Result<Value, String> {
    let value: Value = parse_yaml(&text.replace('!', BANG)).map_err(|fault| fault.replace(BANG, "!"))?;
    serde_json::from_str(&value.to_string().replace(BANG, "!")).map_err(|error| error.to_string())
}
