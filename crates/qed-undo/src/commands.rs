//! `/undo`, `/redo` and `/diff`.

use qed_agent::{Arguments, Body, Command, CommandError, CommandSpec, Conversation, Host, Needs, Report, async_trait};
use qed_git::{Change, Restored, Snapshot, SnapshotError};
use qed_secrets::dotenv::is_dotenv;
use serde_json::json;

use crate::Undo;
use crate::history::{self, Files, Move, Record, State, Undone};
use crate::report::{self, Step};

pub const COMMANDS: &[CommandSpec] = &[
    CommandSpec {
        name: "undo",
        usage: "[N]",
        summary: "Take back the last N prompts, and what they did to files",
        needs: Needs::Writing,
    },
    CommandSpec { name: "redo", usage: "[N]", summary: "Bring back N prompts that were undone", needs: Needs::Writing },
    CommandSpec {
        name: "diff",
        usage: "[N] [--stat]",
        summary: "Show the changes of the last N prompts that changed files",
        needs: Needs::Reading,
    },
];

#[async_trait]
impl Command for Undo {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, name: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let conversation = host.conversation();
        let count = arguments.count()?.unwrap_or(1);
        let (mut steps, mut draft) = (Vec::new(), None);
        let moved = match name {
            "undo" => self.undo(conversation, count, &mut steps).await.map(|prompt| draft = prompt),
            "redo" => self.redo(conversation, count, &mut steps).await,
            _ => return self.diff(conversation, count, arguments.has("--stat")).await,
        };
        match moved {
            Ok(()) if steps.is_empty() => Err(CommandError::failed(format!("there is nothing to {name}"))),
            Ok(()) => Ok(Report::text(report::describe(&steps), json!({ "prompts": steps, "draft": draft }))),
            Err(error) if steps.is_empty() => Err(error),
            Err(error) => Err(CommandError::failed(format!("{error}\n{}", report::describe(&steps)))),
        }
    }
}

impl Undo {
    /// One prompt at a time, which spares what the user changed between them. Returns the earliest, in full.
    async fn undo(
        &self,
        conversation: &Conversation,
        count: usize,
        steps: &mut Vec<Step>,
    ) -> Result<Option<String>, CommandError> {
        let prompts = history::prompts(&conversation.session())?;
        let earliest = prompts.iter().rev().take(count).next_back();
        let draft = earliest.map(|prompt| conversation.session().reader()?.text_of(&prompt.id)).transpose()?;
        for prompt in prompts.into_iter().rev().take(count) {
            let mut step = Step::new("Undid", &prompt.text);
            let mut files = None;
            match prompt.files {
                Files::Untouched => {}
                Files::Unsaved => step.note("No snapshot was taken, so files stay as they are."),
                Files::Saved { workspace, before, after } if self.is_here(&workspace, &mut step) => {
                    let reverted = self.revert(conversation, before, after, &mut step).await;
                    let moved = reverted.map_err(|error| refusal("undo", &prompt.text, &error))?;
                    files = moved.map(|(from, to)| Move { workspace, from, to });
                }
                Files::Saved { .. } => {}
            }
            let mut session = conversation.session();
            let leaf = session.leaf().unwrap_or_default().to_owned();
            session.branch_to(prompt.parent.as_deref())?;
            Record::Undone(Undone { leaf, text: prompt.text, files }).save(&mut session)?;
            steps.push(step);
        }
        Ok(draft)
    }

    /// Returns the workspace as it was and as it is now, unless the prompt changed nothing.
    async fn revert(
        &self,
        conversation: &Conversation,
        before: State,
        after: Option<State>,
        step: &mut Step,
    ) -> Result<Option<(Snapshot, Snapshot)>, SnapshotError> {
        let commit = match &after {
            Some(after) => after.commit.clone(),
            None => self.commit().await,
        };
        if let Some(commit) = commit.filter(|commit| before.commit.as_ref() != Some(commit)) {
            let was = before.commit.map(|commit| format!(" from {commit:.12}")).unwrap_or_default();
            step.note(format!("It moved HEAD{was} to {commit:.12}. HEAD and any commits stay."));
        }
        if after.as_ref().is_some_and(|after| after.snapshot.is_identical_to(&before.snapshot)) {
            return Ok(None);
        }
        let present = self.snapshot(conversation).await?;
        if after.is_none() {
            step.note("Its end was not recorded, so every change since it began is taken back. /redo returns them.");
        }
        let after = after.as_ref().map_or(&present, |after| &after.snapshot);
        step.show(self.snapshots.restore(after, &before.snapshot).await?);
        // The files have moved, so the conversation must too. Failing a new snapshot, the old one is the nearest.
        Ok(Some((present, self.snapshot(conversation).await.unwrap_or(before.snapshot))))
    }

    /// Takes back the undo, and so returns even what the prompt never did.
    async fn redo(&self, conversation: &Conversation, count: usize, steps: &mut Vec<Step>) -> Result<(), CommandError> {
        while steps.len() < count {
            let Some(Undone { leaf, text, files }) = history::undone(&conversation.session())? else { break };
            let mut step = Step::new("Redid", &text);
            let restored = match files {
                Some(Move { workspace, from, to }) if self.is_here(&workspace, &mut step) => {
                    self.snapshots.restore(&to, &from).await.map_err(|error| refusal("redo", &text, &error))?
                }
                _ => Restored::default(),
            };
            step.show(restored);
            let mut session = conversation.session();
            session.branch_to(Some(&leaf))?;
            Record::Redone.save(&mut session)?;
            steps.push(step);
        }
        Ok(())
    }

    async fn diff(&self, conversation: &Conversation, count: usize, stat: bool) -> Result<Report, CommandError> {
        let (mut text, mut changes) = (String::new(), Vec::new());
        for (from, to) in self.spans(conversation, count).await?.iter().rev() {
            let diff =
                if stat { self.snapshots.diff_stat(from, to).await } else { self.snapshots.diff(from, to).await };
            text += &diff.map_err(CommandError::failed)?;
            let changed = self.snapshots.changes(from, to).await.map_err(CommandError::failed)?;
            self.learn_secrets([from, to], &changed).await.map_err(CommandError::failed)?;
            changes.extend(
                changed.iter().map(|change| json!({"path": change.path.to_string_lossy(), "kind": change.kind})),
            );
        }
        let text = self.secrets.mask(&text).into_owned();
        let data = json!({"changes": changes, "diff": text});
        Ok(match text.is_empty() {
            true => Report::text("No changes", data),
            false if stat => Report::text(text.trim_end(), data),
            false => Report { body: Body::Diff(text), data },
        })
    }

    /// A diff shows values that are no longer on the disk.
    async fn learn_secrets(&self, sides: [&Snapshot; 2], changes: &[Change]) -> Result<(), SnapshotError> {
        let files: Vec<_> = changes.iter().map(|change| change.path.clone()).filter(|path| is_dotenv(path)).collect();
        for side in sides.into_iter().filter(|_| !files.is_empty()) {
            for content in self.snapshots.read_many(side, &files).await?.iter().flatten() {
                self.secrets.learn_dotenv(&String::from_utf8_lossy(content));
            }
        }
        Ok(())
    }

    /// The last prompts that changed files, newest first. Those with no change of the user's between them are joined.
    async fn spans(
        &self,
        conversation: &Conversation,
        count: usize,
    ) -> Result<Vec<(Snapshot, Snapshot)>, CommandError> {
        let prompts = history::prompts(&conversation.session())?;
        let (mut spans, mut found, mut next) = (Vec::<(Snapshot, Snapshot)>::new(), 0, None);
        for prompt in prompts.into_iter().rev() {
            let Files::Saved { workspace, before, after } = prompt.files else { continue };
            if found == count || self.workspace() != Some(workspace) {
                break;
            }
            let to = match after.map(|after| after.snapshot).or(next.replace(before.snapshot.clone())) {
                Some(snapshot) => snapshot,
                None => self.snapshot(conversation).await.map_err(CommandError::failed)?,
            };
            found += usize::from(before.snapshot != to);
            match spans.last_mut() {
                _ if before.snapshot == to => {}
                Some((from, _)) if *from == to => *from = before.snapshot,
                _ => spans.push((before.snapshot, to)),
            }
        }
        Ok(spans)
    }

    /// A session can be forked into another directory, or its project moved.
    fn is_here(&self, workspace: &str, step: &mut Step) -> bool {
        let is_here = self.workspace().is_some_and(|here| here == workspace);
        if !is_here {
            step.note(format!("It worked on {workspace}, which has no snapshots here, so files stay as they are."));
        }
        is_here
    }
}

fn refusal(verb: &str, prompt: &str, error: &SnapshotError) -> CommandError {
    CommandError::failed(format!(
        "cannot {verb} “{prompt}”: {error}. Its files are untouched; /tree moves the conversation alone"
    ))
}
