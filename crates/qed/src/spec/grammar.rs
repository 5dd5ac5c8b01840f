//! What follows `qed spec` or `/spec`.

use clap::{Command, FromArgMatches, Subcommand, ValueEnum};
use qed_agent::CommandError;
use qed_mission::{Gate, Mode, Plan};

use crate::cli::{Flags, meant_instead_of_draft};
use crate::missions::{Budget, flagged_plan};

/// Work that you sign before and review after. Words that name no command are drafted
#[derive(Subcommand)]
pub enum Verb {
    /// Have a spec drafted, sign it, watch the work, and review it
    Draft(Request),
    /// Read a draft, and sign it
    #[command(alias = "sign")]
    Approve { id: Option<String> },
    /// The gate, its overrides, and how this repository's specs stand
    Status { id: Option<String> },
    /// Read the packet and the diff, and decide
    Review { id: Option<String> },
    /// Keep the staged work, and learn from what you changed of it
    Accept { id: Option<String> },
    /// Put the checkout back as it was before the review
    Discard { id: Option<String> },
    /// Give a spec up, and leave the checkout as it was
    Abandon { id: Option<String> },
    /// Go on from wherever a spec stands
    Resume {
        /// Its id, or words from its intent
        name: Vec<String>,
        #[command(flatten)]
        budget: Budget,
    },
    /// The end of the agents' log
    Agents { id: Option<String> },
    /// Switch the gate of spec.required, for this project
    Gate {
        #[arg(ignore_case = true)]
        state: Switch,
    },
    /// The lessons that feed the next draft
    Memory {
        #[arg(value_parser = ["json"])]
        format: Option<String>,
    },
    /// Condense the lessons
    Distill {
        /// Without being asked
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, ValueEnum)]
enum Long {
    /// Review once, at the end
    Auto,
    /// Review each phase
    Manual,
}

#[derive(clap::Args)]
pub struct Request {
    /// What you want
    #[arg(required = true)]
    words: Vec<String>,
    /// Tries side by side, of which the verified one with the smallest diff is kept
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    attempts: Option<u32>,
    /// The models of the tries, in turn
    #[arg(long, value_name = "MODEL,...", value_delimiter = ',')]
    models: Vec<String>,
    /// Plan it in phases, under one signature
    #[arg(long, value_name = "MODE", ignore_case = true, conflicts_with_all = ["attempts", "models"])]
    long: Option<Long>,
    /// A check of your own, beside the drafter's
    #[arg(long, value_name = "COMMAND")]
    check: Vec<String>,
    /// The files that may change, in place of the drafter's choice
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// Tests that may change
    #[arg(long, value_name = "GLOB")]
    unpin: Vec<String>,
    /// Run this in each new worktree
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// An ignored path that a worktree needs
    #[arg(long, value_name = "PATH")]
    carry: Vec<String>,
    #[command(flatten)]
    budget: Budget,
}

impl Request {
    pub fn plan(self, flags: &Flags) -> Result<Plan, CommandError> {
        let mut plan = Plan {
            attempts: self.attempts.unwrap_or_default(),
            models: self.models,
            mode: self.long.map(|long| if matches!(long, Long::Auto) { Mode::Auto } else { Mode::Manual }),
            setup: self.setup,
            carry: self.carry,
            budget: self.budget.amounts()?,
            ..wished(self.words.join(" "), flags)?
        };
        plan.checks.extend(self.check);
        plan.scope.extend(self.scope);
        plan.unpin.extend(self.unpin);
        Ok(plan)
    }
}

/// With the terms that qed itself was started with.
pub fn wished(goal: String, flags: &Flags) -> Result<Plan, CommandError> {
    Ok(Plan { gates: vec![Gate::Sign, Gate::Review], ..flagged_plan(goal, flags)? })
}

impl Verb {
    /// From a line that no shell has split. A draft's flags come first, and what follows them stays as it was typed.
    pub fn parse(line: &str) -> Result<Self, CommandError> {
        let grammar =
            Self::augment_subcommands(Command::new("/spec").no_binary_name(true)).disable_help_subcommand(true);
        // pi-zense has a long run's commands apart.
        let is_long_run = |rest: &&str| ["status", "resume", "abandon"].contains(&word(rest).0);
        let line = line.trim_start().strip_prefix("longrun ").filter(is_long_run).unwrap_or(line);
        let (first, rest) = word(line);
        let words = match grammar.find_subcommand(first).map(Command::get_name) {
            None if first.is_empty() => vec!["status"],
            None => match meant_instead_of_draft(&grammar, first).filter(|_| rest.trim().is_empty()) {
                Some(meant) => {
                    let advice = format!("did you mean /spec {meant}? To have it drafted: /spec draft {first}");
                    return Err(CommandError::Usage(advice));
                }
                None => draft_words(line),
            },
            Some("draft") => draft_words(rest),
            Some(_) => line.split_whitespace().collect(),
        };
        let hint = if words[0] == "draft" {
            String::new()
        } else {
            format!("\nTo have these words drafted: /spec draft {line}")
        };
        grammar.try_get_matches_from(words).and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| {
            let text = error.to_string();
            let fault = text.strip_prefix("error: ").and_then(|fault| fault.split("\n\n").next());
            CommandError::Usage(fault.map_or(text.clone(), |fault| format!("{fault}{hint}")))
        })
    }
}

fn draft_words(mut rest: &str) -> Vec<&str> {
    let mut words = vec!["draft"];
    while let Some(flag) = rest.trim_start().strip_prefix("--").map(|_| rest.trim_start()) {
        let (name, after) = flag.split_at(flag.find(|it: char| it == '=' || it.is_whitespace()).unwrap_or(flag.len()));
        rest = after;
        if name == "--" {
            break;
        }
        let (value, after) = word(after.strip_prefix('=').unwrap_or(after));
        words.extend([name, value]);
        rest = after;
    }
    words.extend(["--", rest.trim()].into_iter().filter(|word| !word.is_empty()));
    words
}

/// The first word, which may be in quotes, and the rest.
fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let quoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
    quoted.or(text.split_once(char::is_whitespace)).unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_come_first_and_the_rest_stays_as_it_was_typed() {
        let line = "--attempts=2 --check 'make \"a b\"' Don't  drop --csv\nor status";
        let Ok(Verb::Draft(request)) = Verb::parse(line) else { panic!() };
        assert_eq!((request.attempts, &request.check[..]), (Some(2), &["make \"a b\"".to_owned()][..]));
        assert_eq!(request.words, ["Don't  drop --csv\nor status"]);
        for (line, fault) in [
            ("review the parser", "/spec draft review the parser"),
            ("--tries 2 x", "--tries"),
            ("draft", "WORDS"),
            ("aprove", "/spec approve"),
            ("list", "/spec status"),
        ] {
            assert!(Verb::parse(line).is_err_and(|error| error.to_string().contains(fault)), "{line}");
        }
    }
}
