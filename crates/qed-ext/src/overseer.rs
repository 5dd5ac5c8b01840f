//! The extensions' say in prompts, commands, `!` lines and summaries.

use qed_agent::{
    Arguments, Body, CallContext, CancellationToken, Command, CommandError, CommandSpec, Needs, Outcome, Report, Run,
    Stop, Tool, ToolOutput, async_trait,
};
use qed_harness::{Cut, Harness, Overseer};
use qed_llm::{JsonObject, Message, Part};
use qed_session::Compaction;
use serde_json::{Value, json};

use crate::errands::sum;
use crate::extensions::{Extensions, named, read};

/// From the shell, a command that only looks or mends needs no Node.
pub fn needs_extensions(spec: &CommandSpec, arguments: &Arguments) -> bool {
    spec.takes_prompt() || spec.name == "compact" || arguments.has("--summarize")
}

#[async_trait]
impl Overseer for Extensions {
    async fn arrive(&self) {
        self.load().await;
    }

    fn providers(&self) -> JsonObject {
        self.state.lock().registered.providers.clone()
    }

    fn expanded(&self, line: &str, expansion: &str) {
        self.note_expansion(line, expansion);
    }

    async fn prompt(
        &self,
        harness: &Harness,
        content: Vec<Part>,
        cancel: &CancellationToken,
    ) -> Result<Outcome, CommandError> {
        cancel.run_until_cancelled(self.start(harness)).await.ok_or_else(Stop::cancelled)??;
        // The command line is read before any extension has named its commands.
        let line = Part::join(&content);
        if let Some(spec) = line.split_whitespace().next().and_then(|word| CommandSpec::find(self.specs(), word)) {
            let report = self.command(harness, spec.name, &Arguments::parse(spec, &line), cancel).await?;
            return Ok(if let Body::Ran(outcome) = report.body { outcome } else { Outcome::default() });
        }
        let work = async {
            if content.is_empty() {
                return self.converse(harness, Some(content), cancel).await;
            }
            let screened = cancel.run_until_cancelled(self.screen(content, None)).await.ok_or_else(Stop::cancelled)?;
            let content = screened.map_err(|fault| CommandError::failed(format!("not sent: {fault}")))?;
            self.converse(harness, Some(content).filter(|content| !content.is_empty()), cancel).await
        };
        let (own, further) = self.attending(harness, Some(cancel), work).await;
        Ok(sum(own?, further).unwrap_or_default())
    }

    async fn command(
        &self,
        harness: &Harness,
        name: &str,
        arguments: &Arguments,
        cancel: &CancellationToken,
    ) -> Result<Report, CommandError> {
        let spec = harness.commands.find(&format!("/{name}")).copied();
        if !self.has_started() {
            if !spec.is_some_and(|spec| needs_extensions(&spec, arguments)) {
                return harness.plain_command(name, arguments, cancel).await;
            }
            self.start(harness).await?;
        }
        let is_own = self.specs().iter().any(|spec| spec.name == name);
        let has_turn = is_own || spec.is_some_and(|spec| spec.needs == Needs::Writing && !spec.switches_model());
        let work = self.watch_command(harness, name, arguments, cancel);
        let (report, outcome) = self.attending(harness, has_turn.then_some(cancel), work).await;
        let cancelled = || Report::text("An extension cancelled it", json!({"cancelled": true}));
        let report = report?.unwrap_or_else(cancelled);
        Ok(outcome.filter(|_| is_own).map_or(report, Report::from))
    }

    async fn shell(
        &self,
        harness: &Harness,
        command: &str,
        unseen: bool,
        cancel: &CancellationToken,
    ) -> Result<Outcome, CommandError> {
        self.start(harness).await?;
        let mut ran = Value::Null;
        if self.wants("user_bash") {
            let event = named("user_bash", json!({"command": command, "excludeFromContext": unseen}));
            let answer = self.beside(harness, self.errand("event", event, cancel)).await;
            ran = answer.map_err(|fault| CommandError::failed(format!("not run: {fault}")))?;
        }
        let stand_in = (!ran.is_null()).then_some(Ran(ran));
        harness.plain_shell(stand_in.as_ref().map(|ran| ran as _), command, unseen, cancel).await
    }

    async fn compact(&self, run: &Run<'_>, cut: Cut<'_>) -> Result<Option<Compaction>, Stop> {
        const EVENT: &str = "session_before_compact";
        if !self.wants(EVENT) {
            return Ok(None);
        }
        let is_said = |message: &&Message| !matches!(message, Message::System(_) | Message::CompactionSummary(_));
        let previous = run.conversation.session().last_compaction().map(|previous| previous.summary.clone());
        let fields = json!({
            "messages": Vec::from_iter(cut.old.iter().map(|item| &*item.message).filter(is_said)),
            "firstKeptEntryId": cut.first_kept_entry_id, "tokensBefore": run.conversation.context_tokens(),
            "previousSummary": previous, "reason": cut.reason, "focus": cut.focus,
        });
        let mut said = self.errand("event", named(EVENT, fields), &run.cancel).await.map_err(Stop::error)?;
        if said["cancel"] == true {
            return Err(Stop::error("an extension cancelled it"));
        }
        let given: Option<Compaction> = read(said["compaction"].take()).map_err(Stop::error)?;
        if let Some(kept) = given.as_ref().and_then(|given| given.first_kept_entry_id.as_ref())
            && run.conversation.session().branch()?.iter().all(|entry| entry.id != *kept)
        {
            return Err(Stop::error(format!("an extension wants to keep the entry `{kept}`, which is not there")));
        }
        Ok(given)
    }
}

/// A `!` line that an extension has run, as the `bash` tool would tell of it.
struct Ran(Value);

#[async_trait]
impl Tool for Ran {
    fn name(&self) -> &str {
        "bash"
    }

    fn description(&self) -> String {
        String::new()
    }

    fn parameters(&self) -> Value {
        Value::Null
    }

    async fn run(&self, _: JsonObject, _: &CallContext<'_>) -> ToolOutput {
        let output = self.0["output"].as_str().unwrap_or_default();
        match self.0["exitCode"].as_i64() {
            Some(0) => ToolOutput::text(output),
            Some(code) => ToolOutput::error(format!("{output}\nCommand exited with code {code}")),
            None => ToolOutput::error(format!("{output}\nCommand was cut short")),
        }
    }
}
