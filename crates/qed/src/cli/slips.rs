//! Commands that are not quite right, which would otherwise reach a model as a prompt.

use std::ffi::OsString;

use clap::Command;

use super::flags::first_words;
use crate::families::FAMILIES;

/// More words than these are taken for a sentence.
const MAX_WORDS: usize = 4;

/// `qed help`, `qed help mission` and `qed version` mean what they do in most programs.
pub fn spell_as_flag(arguments: &mut [OsString]) {
    match arguments {
        [_, word] if word == "help" => *word = "--help".into(),
        [_, word] if word == "version" => *word = "--version".into(),
        [_, help, topic] if help == "help" && first_words().any(|(name, _)| topic == name) => {
            *help = std::mem::replace(topic, "--help".into());
        }
        _ => {}
    }
}

pub fn advice(arguments: &[OsString]) -> Option<String> {
    let words = arguments.iter().skip(1).map_while(|it| it.to_str());
    let words = Vec::from_iter(words.take_while(|it| !it.starts_with('-')));
    let meant = match words[..] {
        [name @ ("setup" | "login" | "logout")] => format!("/{name}"),
        [name @ ("login" | "logout"), provider] => format!("/{name} {provider}"),
        [name, verb, ..] if words.len() <= MAX_WORDS && !name.starts_with('/') => {
            let near = qed_files::nearest(name, FAMILIES.iter().map(|family| family.name))?;
            let family = FAMILIES.iter().find(|family| family.name == near)?;
            (family.grammar)(Command::new(near)).find_subcommand(verb)?;
            format!("{near} {}", words[1..].join(" "))
        }
        _ => return None,
    };
    Some(format!("did you mean `qed {meant}`? To send these words as a prompt: qed ask {}", words.join(" ")))
}

/// The subcommand that a lone `word` was meant for, where other words are drafted.
pub fn meant_instead_of_draft<'a>(grammar: &'a Command, word: &str) -> Option<&'a str> {
    let word = if ["list", "ls", "show"].contains(&word) { "status" } else { word };
    qed_files::nearest(word, grammar.get_subcommands().map(Command::get_name))
}
