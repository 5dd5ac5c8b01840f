//! The part of the system prompt that stays the same from one prompt to the next.

use std::path::Path;
use std::sync::Arc;

use qed_agent::{Conversation, Tool, Toolbox};
use qed_config::{Instructions, Resources, Skill};
use qed_llm::SystemMessage;
use qed_session::Session;

const PREAMBLE: &str = "\
You are qed, a coding agent in the user's terminal. Do what is asked with the tools you have, then answer briefly.
- Look at code before you change it, and keep changes to what the task needs.
- Check your work by running it. Say what you ran, and what is untested or still fails.
- Never weaken a test to make it pass.
- Calls in one reply may run at the same time, so batch those that do not depend on each other.";

/// What the command line says about the system prompt. It outranks `SYSTEM.md` and `APPEND_SYSTEM.md`.
#[derive(Clone, Debug, Default)]
pub struct PromptFlags {
    pub replace: Option<String>,
    pub append: Vec<String>,
    /// Is added to the rest, and replaces nothing.
    pub role: Option<String>,
}

pub fn build(flags: &PromptFlags, resources: &Resources, tools: &[Arc<dyn Tool>], cwd: &Path) -> SystemMessage {
    let preamble = flags.replace.as_deref().or(resources.system.as_deref()).unwrap_or(PREAMBLE);
    let addendum = match flags.append.is_empty() {
        true => resources.append_system.clone().unwrap_or_default(),
        false => flags.append.join("\n\n"),
    };
    let can_read = tools.iter().any(|tool| matches!(tool.name(), "read" | "bash"));
    let sections = [
        ("addendum", addendum),
        ("project_context", resources.instructions.iter().map(instructions).collect::<Vec<_>>().join("\n")),
        ("skills", if can_read { skills(&resources.skills) } else { String::new() }),
        ("role", flags.role.clone().unwrap_or_default()),
        ("cwd", cwd.display().to_string()),
    ];

    let mut prompt = SystemMessage::default();
    prompt.sections.insert(SystemMessage::PREAMBLE.to_owned(), Some(preamble.to_owned()));
    for (name, text) in sections.iter().filter(|(_, text)| !text.is_empty()) {
        prompt.sections.insert((*name).to_owned(), Some(SystemMessage::tagged(name, text)));
    }
    prompt.tools_added = tools.iter().map(|tool| tool.spec()).collect();
    prompt
}

/// What the session has to be told for `wanted` to be in force. With sources of tools, the loop declares the tools.
pub fn patch(session: &Session, mut wanted: SystemMessage, has_sources: bool) -> Option<SystemMessage> {
    let mut told = SystemMessage::replay(session.context().iter().map(|item| &*item.message));
    let is_left_over = |fact: &str| fact == Toolbox::SECTION && !has_sources;
    told.sections.retain(|name, _| name.strip_prefix(Conversation::TOLD).is_none_or(is_left_over));
    if has_sources {
        wanted.tools_added.clone_from(&told.tools_added);
    }
    told.patch_to(&wanted)
}

fn instructions(file: &Instructions) -> String {
    match &file.text {
        Some(text) => format!("<instructions path={:?}>\n{}\n</instructions>", file.path, text.trim_end()),
        None => format!("Instructions for this work are in {:?}; read them first.", file.path),
    }
}

fn skills(skills: &[Skill]) -> String {
    let line = |skill: &Skill| format!("\n- {} ({}): {}", skill.name, skill.path.display(), skill.description.trim());
    let listed: String = skills.iter().filter(|skill| !skill.hidden).map(line).collect();
    if listed.is_empty() {
        return listed;
    }
    format!("When a task fits one of these skills, read its file first. Paths in it start from its directory.{listed}")
}
