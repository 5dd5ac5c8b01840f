//! What a line from the screen, or a program's task, stands for, and doing it.

use qed_agent::{Arguments, CancellationToken, CommandError, CommandSpec, Needs, Outcome, Report, Stop};
use qed_harness::Harness;
use qed_link::Task;
use qed_llm::Part;
use serde_json::{Value, json};

use crate::prompt;

pub enum Job {
    Line(String),
    /// One that is put together already.
    Prompt(Vec<Part>),
    Task(Task),
    /// What extensions have asked for while nothing was at work.
    Errands(std::sync::Arc<qed_ext::Extensions>),
}

pub fn command(line: &str, harness: &Harness) -> Option<CommandSpec> {
    harness.commands.find(line.split_whitespace().next()?).copied()
}

pub fn needs_no_turn(spec: &CommandSpec) -> bool {
    spec.needs != Needs::Writing || spec.switches_model()
}

pub async fn message(harness: &Harness, text: &str, attached: Vec<Part>) -> Result<Vec<Part>, CommandError> {
    let mut parts = prompt::typed(harness, text).await?;
    parts.extend(attached);
    prompt::checked(harness, parts).await
}

async fn deliver(
    harness: &Harness,
    agent: &str,
    id: i64,
    text: &str,
    cancel: &CancellationToken,
) -> Result<Report, CommandError> {
    let ending = match command(text, harness) {
        Some(spec) => {
            qed_fleet::mark(&mut harness.conversation.session(), agent, id, None)?;
            harness.command(spec.name, &Arguments::parse(&spec, text), cancel).await
        }
        None => {
            cancel.run_until_cancelled(harness.model()).await.transpose()?;
            match message(harness, text, Vec::new()).await {
                Ok(words) => {
                    qed_fleet::mark(&mut harness.conversation.session(), agent, id, Some(&words))?;
                    harness.prompt_from_afar(words, cancel).await.map(Report::from)
                }
                Err(fault) => Err(fault),
            }
        }
    };
    Ok(ending.unwrap_or_else(|fault| {
        let mut outcome = Outcome::default();
        outcome.stop(if let CommandError::Stopped(stop) = fault { stop } else { Stop::error(fault) });
        outcome.into()
    }))
}

/// The message that the session keeps of it, and where all of its output is, if that was cut.
fn last_command(harness: &Harness) -> Value {
    let mut ran = json!(harness.conversation.session().context().last().map(|item| &item.message));
    let output = ran["output"].as_str().unwrap_or_default();
    if let Some(note) = output.lines().find(|line| line.starts_with("[Output truncated: ")) {
        let path = note.split(' ').find_map(|word| harness.store.locate(word.trim_end_matches(':'))?.ok());
        (ran["truncated"], ran["fullOutputPath"]) = (true.into(), json!(path.map(|path| path.display().to_string())));
    }
    ran
}

impl Job {
    pub fn text(&self) -> String {
        match self {
            Self::Line(line) => line.clone(),
            Self::Prompt(parts) => Part::join(parts),
            Self::Task(task) => task.line(),
            Self::Errands(_) => String::new(),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Line(line) => line.len(),
            Self::Errands(_) => 0,
            Self::Prompt(parts) => qed_agent::Inbox::size_of(parts),
            Self::Task(Task::Say { text, attached, .. }) => text.len() + qed_agent::Inbox::size_of(attached),
            Self::Task(Task::Shell { command: text, .. } | Task::Deliver { text, .. }) => text.len(),
            Self::Task(Task::Command { arguments, .. }) => arguments.words.iter().map(String::len).sum(),
        }
    }

    pub fn is_prompt(&self, harness: &Harness) -> bool {
        match self {
            Self::Line(line) => !line.starts_with('!') && command(line, harness).is_none(),
            Self::Prompt(_) => true,
            Self::Task(Task::Say { text, .. } | Task::Deliver { text, .. }) => command(text, harness).is_none(),
            Self::Task(_) | Self::Errands(_) => false,
        }
    }

    pub async fn run(self, harness: &Harness, cancel: CancellationToken) -> Result<Report, CommandError> {
        let (text, attached) = match self {
            Self::Line(line) => match line.strip_prefix('!') {
                Some(rest) => {
                    let command = rest.strip_prefix('!').unwrap_or(rest).trim();
                    return Ok(harness.shell(command, rest.starts_with('!'), &cancel).await?.into());
                }
                None => (line, Vec::new()),
            },
            Self::Errands(extensions) => return Ok(extensions.run_errands(harness, &cancel).await),
            Self::Prompt(parts) => return Ok(harness.prompt(parts, &cancel).await?.into()),
            Self::Task(Task::Say { text, attached, .. }) => (text, attached),
            Self::Task(Task::Deliver { agent, message, text }) => {
                return deliver(harness, &agent, message, &text, &cancel).await;
            }
            Self::Task(Task::Shell { command, unseen }) => {
                harness.shell(&command, unseen, &cancel).await?;
                return Ok(Report::text("", last_command(harness)));
            }
            Self::Task(Task::Command { name, arguments }) => return harness.command(&name, &arguments, &cancel).await,
        };
        match command(&text, harness) {
            Some(spec) if attached.is_empty() => {
                harness.command(spec.name, &Arguments::parse(&spec, &text), &cancel).await
            }
            Some(spec) => Err(CommandError::Usage(format!("/{} takes no attachments", spec.name))),
            None => Ok(harness.prompt(message(harness, &text, attached).await?, &cancel).await?.into()),
        }
    }
}
