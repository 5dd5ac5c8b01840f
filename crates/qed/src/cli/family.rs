//! Sorts a command line into qed's usual flags and those of a family of subcommands.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Command, CommandFactory, FromArgMatches, Parser};

use super::{Action, Flags, Invocation, Profile, meant_instead_of_draft, usage};
use crate::families::{FAMILIES, Family};

/// In a family that has this subcommand, words that name no other are for it.
const IMPLIED: &str = "draft";

/// The family that the first word names, and where that word is.
pub fn named(arguments: &[OsString]) -> Option<(&'static Family, usize)> {
    let find = |(at, word): (usize, &OsString)| Some((FAMILIES.iter().find(|family| word == family.name)?, at));
    let is_first_word = |flags: Flags| flags.words.len() == 1 && !flags.io.print;
    let (family, at) = arguments.iter().enumerate().skip(1).find_map(find)?;
    let mut opening = arguments[..=at].to_vec();
    super::lengthen(&mut opening);
    Flags::try_parse_from(opening).is_ok_and(is_first_word).then_some((family, at))
}

pub fn parse(family: &'static Family, mut arguments: Vec<OsString>, at: usize) -> Result<Invocation, clap::Error> {
    let grammar = Command::new(family.name).bin_name(format!("qed {}", family.name));
    let grammar = (family.grammar)(grammar);
    let has_subcommands = grammar.has_subcommands();
    let grammar = grammar.subcommand_required(has_subcommands).arg_required_else_help(has_subcommands);
    let mut rest = arguments.split_off(at + 1).into_iter();
    let subcommand = rest.as_slice().iter().find_map(|word| grammar.find_subcommand(word));
    let mut own = Vec::new();
    while let Some(argument) = rest.next() {
        let text = argument.to_string_lossy().into_owned();
        let long = text.strip_prefix("--").and_then(|flag| flag.split('=').next());
        let is_short = |letter| text == format!("-{letter}");
        let flag = subcommand
            .into_iter()
            .chain(grammar.find_subcommand(IMPLIED))
            .chain((!has_subcommands).then_some(&grammar))
            .flat_map(Command::get_arguments)
            .find(|it| it.get_long().is_some_and(|it| Some(it) == long) || it.get_short().is_some_and(is_short));
        match flag {
            _ if text == "--" => own.extend([argument].into_iter().chain(&mut rest)),
            _ if text == "-h" || text == "--help" => own.push(argument),
            Some(flag) => {
                let has_next = flag.get_action().takes_values() && !text.contains('=');
                own.extend([argument].into_iter().chain(rest.by_ref().take(has_next.into())));
            }
            None => arguments.push(argument),
        }
    }

    super::lengthen(&mut arguments);
    let usual = Flags::command().try_get_matches_from(arguments)?;
    let mut flags = Flags::from_arg_matches(&usual)?;
    let mut words = std::mem::take(&mut flags.words);
    let is_unnamed = words
        .get(1)
        .map_or(own.iter().any(|it| it == "--"), |it| it != "help" && grammar.find_subcommand(it).is_none());
    if is_unnamed && grammar.find_subcommand(IMPLIED).is_some() {
        if let [name, word] = &words[..]
            && let Some(meant) = meant_instead_of_draft(&grammar, word)
        {
            let advice = format!("did you mean `qed {name} {meant}`? To have it drafted: qed {name} {IMPLIED} {word}");
            return Err(usage(advice));
        }
        words.insert(1, IMPLIED.into());
    }
    let parsed = grammar.clone().try_get_matches_from(words.iter().map(OsString::from).chain(own));
    let matches = parsed.map_err(|error| match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let known: Vec<_> =
                grammar.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name).collect();
            let (name, sentence) = (family.name, words.join(" "));
            let unknown = words.get(1).filter(|word| grammar.find_subcommand(word).is_none());
            let advice = match unknown.and_then(|word| qed_files::nearest(word, known.iter().copied())) {
                Some(near) => format!("did you mean `qed {name} {near}`?"),
                None => format!("usage: qed {name} {}.", known.join("|")),
            };
            usage(format!("{advice} To send these words as a prompt: qed ask {sentence}"))
        }
        ErrorKind::UnknownArgument if !has_subcommands => {
            usage(format!("too many arguments. To send them as a prompt: qed ask {}", words.join(" ")))
        }
        _ => error,
    })?;
    let profile = Profile::of(&usual);
    flags.matches = Some(usual.into());
    Ok(Invocation { flags, action: Action::Family { family, matches, profile } })
}
