//! `qed completions`: what a shell and `man` know of qed, from the grammar that parses its command line.

use clap::{Args, Command, CommandFactory, ValueEnum};
use clap_complete::Shell;
use qed_agent::{CommandError, Report};

use super::Flags;
use crate::families::{Call, Exit, FAMILIES, Family};

pub const COMPLETIONS: Family =
    Family { name: "completions", grammar: Completions::augment_args, run: |call| Box::pin(async { print(call) }) };

/// Print completions for a shell, or the man page
#[derive(Args)]
struct Completions {
    reader: Reader,
}

#[derive(Clone, ValueEnum)]
enum Reader {
    Bash,
    Zsh,
    Fish,
    Powershell,
    Man,
}

fn print(call: Call) -> Exit {
    let mut text = Vec::new();
    let mut complete = |shell: Shell| clap_complete::generate(shell, &mut grammar(), "qed", &mut text);
    match call.subcommand::<Completions>()?.reader {
        Reader::Bash => complete(Shell::Bash),
        Reader::Zsh => complete(Shell::Zsh),
        Reader::Fish => complete(Shell::Fish),
        Reader::Powershell => complete(Shell::PowerShell),
        Reader::Man => clap_mangen::Man::new(manual()).render(&mut text).map_err(CommandError::failed)?,
    }
    let text = String::from_utf8_lossy(&text);
    call.print(&Report::text(text.trim_end(), text.as_ref().into()))
}

/// The page's own synopsis would name no subcommand.
fn manual() -> Command {
    let mut flags = Flags::command();
    let usage = flags.render_usage().to_string();
    let forms = usage.lines().map(|line| format!(" {}", line.trim_start_matches("Usage:").trim()));
    flags.long_about(Vec::from_iter(forms).join("\n"))
}

/// As one tree, which the parser has no use for: it would cost every start, and take prompts for subcommands.
fn grammar() -> Command {
    let families = FAMILIES.iter().map(|family| (family.grammar)(Command::new(family.name)));
    let mut grammar = Flags::command().subcommands(families).subcommand(qed_mcp::cli::Command::command().name("mcp"));
    for (name, about) in super::flags::first_words() {
        if grammar.find_subcommand(name).is_none() {
            grammar = grammar.subcommand(Command::new(name).about(about));
        }
    }
    grammar.disable_help_subcommand(true)
}
