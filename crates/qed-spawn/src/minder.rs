//! Holds a child to the family's allowance and to its own files, and gives it its parent's messages.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use qed_agent::{Admission, Effect, Hook, Outcome, Run, Stop, ToolOutput, async_trait};
use qed_llm::{AssistantMessage, Message, Part, ToolCall};

use crate::allowance::{Allowance, Hold};
use crate::member::Member;
use crate::place::Place;

pub struct Minder {
    member: Arc<Member>,
    allowance: Arc<Allowance>,
    /// The parent's, and its own.
    roots: Option<(PathBuf, PathBuf)>,
    state: Mutex<Minded>,
}

#[derive(Default)]
struct Minded {
    /// A request that fails does not use up its turn.
    has_turn: bool,
    hold: Option<Hold>,
    written: Vec<PathBuf>,
}

impl Minder {
    pub fn new(member: Arc<Member>, allowance: Arc<Allowance>, place: &Place<'_>) -> Self {
        let roots = place.worktree().map(|(theirs, own)| (theirs.to_owned(), own.to_owned()));
        Self { member, allowance, roots, state: Mutex::default() }
    }

    /// By `edit` and `write`.
    pub fn written(&self) -> Vec<PathBuf> {
        self.state.lock().written.clone()
    }

    fn deliver(&self, run: &Run<'_>) -> Result<(), Stop> {
        let mail = std::mem::take(&mut self.member.live.lock().mail);
        mail.into_iter().try_for_each(|message| run.say(Message::user(vec![Part::text(message)])))
    }
}

#[async_trait]
impl Hook for Minder {
    async fn before_request(&self, run: &Run<'_>) -> Result<(), Stop> {
        if !std::mem::replace(&mut self.state.lock().has_turn, true) {
            self.allowance.take_turn()?;
        }
        self.deliver(run)?;
        let hold = self.allowance.hold(run).await?;
        self.state.lock().hold = hold;
        Ok(())
    }

    async fn after_reply(&self, _: &Run<'_>, reply: &AssistantMessage) {
        let mut state = self.state.lock();
        (state.hold, state.has_turn) = (None, !reply.is_complete());
    }

    async fn before_call(&self, _: &Run<'_>, admission: &mut Admission<'_>) -> Result<(), String> {
        let paths = match &admission.effect {
            Effect::Write(path) => vec![path],
            Effect::Run(execution) => execution.analysis.writes.iter().chain(&execution.analysis.destroys).collect(),
            _ => Vec::new(),
        };
        if let Some((theirs, own)) = &self.roots
            && paths.iter().any(|path| path.starts_with(theirs) && !path.starts_with(own))
        {
            return Err(format!("Not run: {} is not yours to change. Work in {}.", theirs.display(), own.display()));
        }
        Ok(())
    }

    async fn after_call(&self, run: &Run<'_>, call: &ToolCall, output: &mut ToolOutput) {
        let path = call.arguments.get("path").and_then(|path| path.as_str());
        if let (Some(path), "edit" | "write", false) = (path, call.name.as_str(), output.is_error) {
            let (path, written) = (qed_files::resolve(&run.conversation.cwd, path), &mut self.state.lock().written);
            written.extend((!written.contains(&path)).then_some(path));
        }
    }

    async fn before_finish(&self, run: &Run<'_>) -> Result<(), Stop> {
        self.deliver(run)
    }

    async fn after_run(&self, _: &Run<'_>, _: &mut Outcome) {
        self.state.lock().hold = None;
    }
}
