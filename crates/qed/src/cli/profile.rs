//! The flags that shape an agent, in a form that can be saved and given to another process.

use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory};

use super::Flags;

const MODEL: &str = "Model";
const HEADINGS: [&str; 3] = [MODEL, "Tools, safety and limits", "Context"];

/// Each flag is one word, `--name` or `--name=value`, with any path absolute. `--api-key` is in neither list.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub model: Vec<String>,
    pub other: Vec<String>,
}

impl Profile {
    pub fn of(matches: &ArgMatches) -> Self {
        let mut profile = Self::default();
        for flag in Flags::command().get_arguments() {
            let (id, heading) = (flag.get_id().as_str(), flag.get_help_heading().unwrap_or_default());
            let shapes = (HEADINGS.contains(&heading) || matches!(id, "set" | "offline")) && id != "api_key";
            if shapes && matches.value_source(id) == Some(ValueSource::CommandLine) {
                if heading == MODEL { &mut profile.model } else { &mut profile.other }.extend(spell(flag, matches));
            }
        }
        profile
    }
}

fn spell(flag: &Arg, matches: &ArgMatches) -> Vec<String> {
    let (id, name) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
    match matches.try_get_many::<PathBuf>(id) {
        _ if !flag.get_action().takes_values() => vec![format!("--{name}")],
        Ok(Some(paths)) => paths.map(|path| format!("--{name}={}", path.display())).collect(),
        _ => matches.get_raw(id).into_iter().flatten().map(|value| format!("--{name}={}", value.display())).collect(),
    }
}
