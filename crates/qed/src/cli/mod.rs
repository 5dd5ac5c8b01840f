//! From the words of a command line to what they ask for.

mod family;
mod flags;
mod foreign;
mod generate;
mod hidden;
mod profile;
mod sentence;
mod slips;
mod synonyms;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgMatches, CommandFactory, Parser};
use qed_agent::{Arguments, CommandSpec, Needs};

pub use self::flags::{Flags, Mode, OutputFormat};
pub use self::foreign::parse_with_foreign;
pub use self::generate::COMPLETIONS;
pub use self::hidden::{Hidden, erase_from_command_line};
pub use self::profile::Profile;
pub use self::slips::meant_instead_of_draft;
use crate::families::Family;

const MAX_USAGE_LINES: usize = 3;

/// The subcommands that have flags of their own.
const SUBCOMMANDS: [CommandSpec; 3] = [
    crate::auth::SPEC,
    CommandSpec { name: "jobs", usage: "[--all]", summary: "", needs: Needs::Nothing },
    CommandSpec { name: "init", usage: "[--yes]", summary: "", needs: Needs::Nothing },
];

pub struct Invocation {
    pub flags: Flags,
    pub action: Action,
}

pub enum Action {
    Talk { words: Vec<String>, style: Style },
    Command { spec: CommandSpec, arguments: Arguments },
    Jobs { words: Vec<String>, all: bool },
    Rpc,
    Acp,
    Mcp(Vec<OsString>),
    Family { family: &'static Family, matches: ArgMatches, profile: Profile },
    Auth(Arguments),
    Verify { what: Option<String> },
    Init { yes: bool },
    ListModels { search: Option<String> },
    Export { session: String, page: Option<String> },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Ask,
    Resume,
}

pub fn parse(arguments: impl Iterator<Item = OsString>, commands: &[CommandSpec]) -> Result<Invocation, clap::Error> {
    let mut arguments: Vec<_> = arguments.collect();
    synonyms::replace(&mut arguments);
    slips::spell_as_flag(&mut arguments);
    if let Some(at) = arguments.iter().position(|argument| argument == "mcp")
        && let Ok(flags) = Flags::try_parse_from(&arguments[..=at])
        && flags.words == ["mcp"]
        && !flags.io.print
    {
        return Ok(Invocation { flags, action: Action::Mcp(arguments.split_off(at + 1)) });
    }
    if let Some((family, at)) = family::named(&arguments) {
        return family::parse(family, arguments, at);
    }
    if let Some(advice) = synonyms::misunderstanding(&arguments).map(String::from).or_else(|| slips::advice(&arguments))
    {
        return Err(usage(advice));
    }
    let mut command_flags = Vec::new();
    let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    sentence::shield(&mut arguments[..end]);
    lengthen(&mut arguments[..end]);
    let spec_of = |word| SUBCOMMANDS.iter().find(|spec| spec.name == word).or(CommandSpec::find(commands, word));
    let named = arguments[..end].iter().enumerate().find_map(|(at, word)| Some((at, *spec_of(word.to_str()?)?)));
    // As a word of a prompt, `auth` leaves `--api-key` its usual meaning.
    let is_first_word = |at: usize| {
        at == 1 || Flags::try_parse_from(&arguments[..=at]).is_ok_and(|flags| flags.words.len() == 1 && !flags.io.print)
    };
    let has_own_flags = |(at, spec): &(usize, CommandSpec)| spec.name != "auth" || is_first_word(*at);
    if let Some((_, spec)) = named.filter(has_own_flags) {
        let own = arguments.extract_if(..end, |argument| argument.to_str().is_some_and(|word| spec.takes_flag(word)));
        command_flags.extend(own.filter_map(|flag| flag.into_string().ok()));
    }

    let matches = Flags::command().try_get_matches_from(&arguments)?;
    let mut flags: Flags = clap::FromArgMatches::from_arg_matches(&matches)?;
    flags.matches = Some(matches.into());
    if flags.model.has_stray_key() {
        return Err(usage("--api-key needs --model or --base-url, to say whose key it is".into()));
    }
    let mut before_words =
        arguments.iter().take_while(|argument| flags.words.first().is_none_or(|word| *argument != &**word));
    let is_sentence = before_words.any(|argument| argument == "-p" || argument == "--print");
    let action = action(&mut flags, is_sentence, commands, command_flags)?;
    Ok(Invocation { flags, action })
}

/// Flags that are given to an agent, and not to this process.
pub fn agent_flags(words: &[String]) -> Result<(Flags, Profile), String> {
    let mut arguments: Vec<_> = ["qed".into()].into_iter().chain(words.iter().map(OsString::from)).collect();
    lengthen(&mut arguments);
    let parse = |matches| Ok((clap::FromArgMatches::from_arg_matches(&matches)?, Profile::of(&matches)));
    Flags::command()
        .disable_help_flag(true)
        .try_get_matches_from(arguments)
        .and_then(parse)
        .map_err(|error| error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned())
}

fn lengthen(arguments: &mut [OsString]) {
    for argument in arguments {
        if let Some((_, long)) = flags::LONG_SHORTS.iter().find(|(short, _)| argument == short) {
            *argument = long.into();
        }
    }
}

/// Prints help or a usage error. In pi, a flag that `auth` does not know exits with 1.
pub fn refuse(mut error: clap::Error) -> ExitCode {
    // The list of every subcommand would push the fault off the screen.
    if error.get(ContextKind::Usage).is_some_and(|usage| usage.to_string().lines().count() > MAX_USAGE_LINES) {
        error.remove(ContextKind::Usage);
    }
    let _ = error.print();
    let is_auth = std::env::args_os().nth(1).is_some_and(|word| word == "auth");
    ExitCode::from(if is_auth && error.use_stderr() { 1 } else { error.exit_code() as u8 })
}

/// After `-p`, words are a sentence even if the first one names a subcommand.
fn action(
    flags: &mut Flags,
    is_sentence: bool,
    commands: &[CommandSpec],
    command_flags: Vec<String>,
) -> Result<Action, clap::Error> {
    let mut words: Vec<_> = flags.words.drain(..).map(sentence::unshield).collect();
    let first = words.first().cloned().unwrap_or_default();
    words.append(&mut flags.literal_words);

    if let Some(search) = flags.model.list_models.take() {
        return Ok(Action::ListModels { search });
    }
    if let Some(session) = flags.io.export.take() {
        return Ok(Action::Export { session, page: words.into_iter().next() });
    }
    match flags.io.mode {
        // An editor signs in by adding this to the arguments that it starts qed with.
        Some(Mode::Acp) if words == ["/login"] => {}
        Some(Mode::Rpc | Mode::Acp) if !words.is_empty() || flags.io.prompt_file.is_some() => {
            return Err(usage("in this mode, prompts come from the client and not from the command line".into()));
        }
        Some(Mode::Rpc) => return Ok(Action::Rpc),
        Some(Mode::Acp) => return Ok(Action::Acp),
        Some(Mode::Text | Mode::Json) | None => {}
    }
    let style = match first.as_str() {
        _ if is_sentence => Style::Plain,
        "ask" => {
            words.remove(0);
            Style::Ask
        }
        "jobs" => return Ok(Action::Jobs { words: words.split_off(1), all: !command_flags.is_empty() }),
        "auth" => return Ok(Action::Auth(Arguments { words: words.split_off(1), flags: command_flags })),
        "usage" if words.len() <= 2 => {
            words[0].insert(0, '/');
            Style::Plain
        }
        "verify" if words.len() <= 2 => return Ok(Action::Verify { what: words.into_iter().nth(1) }),
        "init" if words.len() == 1 => return Ok(Action::Init { yes: !command_flags.is_empty() }),
        "verify" | "init" => {
            return Err(usage(format!("too many arguments. To send them as a prompt: qed ask {}", words.join(" "))));
        }
        "resume" => {
            let id = words.drain(..words.len().min(2)).nth(1);
            flags.session.resume = id.is_none();
            flags.session.session = id;
            Style::Resume
        }
        _ => Style::Plain,
    };
    let escaped = first.is_empty();
    // The command may be quoted together with its arguments.
    let line = words.first().cloned().unwrap_or_default();
    match line.split_whitespace().next().and_then(|word| CommandSpec::find(commands, word)).filter(|_| !escaped) {
        Some(spec) => {
            let mut arguments = Arguments::parse(spec, &line);
            arguments.words.extend(words.drain(1..));
            arguments.flags.extend(command_flags);
            Ok(Action::Command { spec: *spec, arguments })
        }
        None if command_flags.is_empty() => Ok(Action::Talk { words, style }),
        None => Err(usage(format!("unexpected argument '{}' found", command_flags[0]))),
    }
}

fn usage(message: String) -> clap::Error {
    clap::Error::raw(ErrorKind::InvalidValue, message + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Flags::command().debug_assert();
    }
}
