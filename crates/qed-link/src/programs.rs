//! What a program can order besides. It has no editor to take a line back, so each of its orders gets an answer.

use qed_agent::Arguments;
use qed_llm::Part;
use serde::{Deserialize, Serialize};

/// Work that takes its turn.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    /// A prompt or a slash command, and never a shell command. If it joins a run, its report's data is `"queued"`.
    Say {
        text: String,
        attached: Vec<Part>,
        meanwhile: Meanwhile,
    },
    /// A prompt or a slash command from an agent's inbox, which the session is to show that it has had. Its answer is
    /// an error only if the fault is not the message's own, so that it can be tried again.
    Deliver {
        agent: String,
        message: i64,
        text: String,
    },
    /// Its report's data is the message that the session keeps.
    Shell {
        command: String,
        unseen: bool,
    },
    Command {
        name: String,
        arguments: Arguments,
    },
}

impl Task {
    /// What `Update::Started` will say of it.
    pub fn line(&self) -> String {
        match self {
            Self::Say { text, .. } | Self::Deliver { text, .. } => text.clone(),
            Self::Shell { command, .. } => format!("!{command}"),
            Self::Command { name, .. } => format!("/{name}"),
        }
    }
}

/// What becomes of a prompt that finds another at work.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Meanwhile {
    Wait,
    Refuse,
    Steer,
    FollowUp,
}

/// What is answered at once, as pi's RPC mode spells it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    State,
    Models,
    /// The commands, templates and skills, with where each comes from.
    Commands,
    /// The context.
    Messages,
    LastAnswer,
    /// Those of every branch, and the leaf.
    Entries {
        since: Option<String>,
    },
    Stats,
    /// Leaves a message for the run in hand, or else for the next.
    Queue {
        text: String,
        attached: Vec<Part>,
        follows_up: bool,
    },
    ClearQueue,
}
