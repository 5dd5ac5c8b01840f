//! What a line from the screen stands for, and doing it.

use qed_agent::{Arguments, CancellationToken, CommandError, CommandSpec, Report};
use qed_harness::Harness;
use qed_llm::Part;

use crate::prompt;

pub enum Job {
    Line(String),
    /// One that is put together already.
    Prompt(Vec<Part>),
}

pub enum Meaning<'a> {
    Command(CommandSpec),
    Shell { command: &'a str, unseen: bool },
    Prompt,
}

pub fn meaning<'a>(line: &'a str, harness: &Harness) -> Meaning<'a> {
    let spec = line.split_whitespace().next().and_then(|word| harness.commands.find(word));
    match (spec, line.strip_prefix('!')) {
        (Some(spec), _) => Meaning::Command(*spec),
        (_, Some(rest)) => {
            Meaning::Shell { command: rest.strip_prefix('!').unwrap_or(rest).trim(), unseen: rest.starts_with('!') }
        }
        (None, None) => Meaning::Prompt,
    }
}

impl Job {
    pub fn text(&self) -> String {
        match self {
            Self::Line(line) => line.clone(),
            Self::Prompt(parts) => Part::join(parts),
        }
    }

    pub fn is_prompt(&self, harness: &Harness) -> bool {
        matches!(self, Self::Prompt(_)) || matches!(meaning(&self.text(), harness), Meaning::Prompt)
    }

    pub async fn run(self, harness: &Harness, cancel: CancellationToken) -> Result<Report, CommandError> {
        let parts = match self {
            Self::Prompt(parts) => parts,
            Self::Line(line) => match meaning(&line, harness) {
                Meaning::Command(spec) => {
                    return harness.command(spec.name, &Arguments::parse(&spec, &line), &cancel).await;
                }
                Meaning::Shell { command, unseen } => return Ok(harness.shell(command, unseen, &cancel).await?.into()),
                Meaning::Prompt => prompt::typed(harness, &line).await?,
            },
        };
        Ok(harness.prompt(parts, &cancel).await?.into())
    }
}
