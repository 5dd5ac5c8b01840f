//! The values that the interactive screen's settings take.

use serde::{Deserialize, Serialize};
use serde_json::Value;

macro_rules! words {
    ($($(#[$doc:meta])* $name:ident { $first:ident $($word:ident)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { #[default] $first, $($word,)* }
    )*};
}

words! {
    TuiMode { Fullscreen Regular }
    /// What a full screen leaves behind.
    ExitOutput { Transcript ResumeHint }
    Scrollbar { Auto Always Hidden }
    DoubleEscape { Tree Fork None }
    TreeFilter { Default NoTools UserOnly LabeledOnly All }
    /// Runs of calls folded into a row, each call on its own row, or each on a card.
    ToolCallDisplay { Auto Print Fullscreen }
    /// A command's report in a pager if it is long, in the transcript, or always in a pager.
    ReportDisplay { Auto Print Fullscreen }
}

/// `"auto"`, or a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected \"auto\" or one of the values that the manual lists")]
pub enum Auto<T> {
    Auto,
    #[serde(untagged)]
    Set(T),
}

impl<T> Auto<T> {
    pub fn set(self) -> Option<T> {
        if let Self::Set(value) = self { Some(value) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ImageProtocol {
    Kitty,
    Iterm2,
    /// `false`, for none.
    #[serde(untagged)]
    Any(bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum QuietStartup {
    No,
    /// Nothing but the header.
    Header,
    Wholly,
}

impl TryFrom<Value> for QuietStartup {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let is_it = |quiet: &Self| Value::from(*quiet) == value;
        let found = [Self::No, Self::Header, Self::Wholly].into_iter().find(is_it);
        found.ok_or_else(|| format!("expected true, false or \"header\", found {value}"))
    }
}

impl From<QuietStartup> for Value {
    fn from(quiet: QuietStartup) -> Self {
        if quiet == QuietStartup::Header { "header".into() } else { (quiet == QuietStartup::Wholly).into() }
    }
}
