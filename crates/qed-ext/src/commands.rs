//! The extensions' slash commands, and their say in qed's own.

use qed_agent::{
    Arguments, CancellationToken, Command, CommandError, CommandSpec, Host, Needs, Report, Stop, async_trait,
};
use qed_harness::Harness;
use serde_json::{Value, json};

use crate::extensions::{Extensions, named, read};

/// The table of commands holds text that lasts. Little is lost: this runs only when the list has changed.
pub fn specs(commands: &[(String, String)]) -> &'static [CommandSpec] {
    let spec = |(name, summary): &(String, String)| CommandSpec {
        name: name.clone().leak(),
        usage: "[TEXT]",
        summary: summary.clone().leak(),
        // As in pi, it runs at once, also while a prompt is at work.
        needs: Needs::Reading,
    };
    Vec::from_iter(commands.iter().map(spec)).leak()
}

#[async_trait]
impl Command for Extensions {
    fn specs(&self) -> &'static [CommandSpec] {
        self.state.lock().commands
    }

    async fn run(&self, name: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let ran = self.errand("command", json!({"name": name, "text": arguments.text()}), host.cancel()).await;
        match ran {
            Ok(_) => Ok(Report::text("", Value::Null)),
            Err(_) if host.cancel().is_cancelled() => {
                self.close_dialogs();
                Err(Stop::cancelled().into())
            }
            Err(fault) => Err(CommandError::failed(format!("/{name}: {fault}"))),
        }
    }
}

/// The event that can cancel a command, its fields, and the reason of the session that the command then starts.
fn foretell(harness: &Harness, name: &str, arguments: &Arguments) -> Option<(&'static str, Value, &'static str)> {
    let fork = |entry, position| Some(("session_before_fork", json!({"entryId": entry, "position": position}), "fork"));
    match (name, arguments.words.first()) {
        ("new" | "archive", None) => Some(("session_before_switch", json!({"reason": "new"}), "new")),
        ("resume" | "sessions" | "import", Some(target)) => {
            Some(("session_before_switch", json!({"reason": "resume", "targetSessionFile": target}), "resume"))
        }
        ("fork", Some(entry)) => fork(entry.clone(), if arguments.has("--at") { "at" } else { "before" }),
        ("clone", None) => fork(harness.conversation.session().leaf()?.to_owned(), "at"),
        ("tree", Some(target)) if !arguments.has("--show") => {
            let (summarizes, focus) = (arguments.has("--summarize"), arguments.words[1..].join(" "));
            let fields = json!({"targetId": target, "userWantsSummary": summarizes, "focus": focus});
            Some(("session_before_tree", fields, ""))
        }
        _ => None,
    }
}

/// A person may name an entry by the start of its id.
async fn with_whole_ids(harness: &Harness, mut fields: Value, cancel: &CancellationToken) -> Value {
    for key in ["entryId", "targetId"] {
        let Some(typed) = fields[key].as_str() else { continue };
        let arguments = Arguments { words: vec![typed.into()], flags: vec!["--show".into()] };
        if let Ok(mut shown) = harness.plain_command("tree", &arguments, cancel).await {
            fields[key] = shown.data["id"].take();
        }
    }
    fields
}

impl Extensions {
    /// Runs a command with the events that belong to it. `None` if an extension cancelled it.
    pub(crate) async fn watch_command(
        &self,
        harness: &Harness,
        name: &str,
        arguments: &Arguments,
        cancel: &CancellationToken,
    ) -> Result<Option<Report>, CommandError> {
        let Some((event, fields, reason)) = foretell(harness, name, arguments).filter(|_| !harness.is_running()) else {
            let report = harness.plain_command(name, arguments, cancel).await?;
            if matches!(name, "model" | "thinking" | "setup" | "login" | "logout") {
                let cycles = arguments.has("--next") || arguments.has("--previous");
                self.follow_model(harness, Some(if cycles { "cycle" } else { "set" })).await;
            }
            return Ok(Some(report));
        };
        let ending = json!({"reason": reason, "targetSessionFile": fields["targetSessionFile"]});
        let mut said = Value::Null;
        if self.wants(event) {
            let fields = with_whole_ids(harness, fields, cancel).await;
            said = self.errand("event", named(event, fields), cancel).await.map_err(CommandError::failed)?;
            if said["cancel"] == true {
                return Ok(None);
            }
        }
        if reason.is_empty() {
            let wishes = read::<Option<_>>(said).map_err(CommandError::failed)?.unwrap_or_default();
            return self.climb(harness, arguments.clone(), wishes, cancel).await.map(Some);
        }
        let file = harness.conversation.session().path().map(|path| path.to_string_lossy().into_owned());
        if !self.is_alive() {
            return harness.plain_command(name, arguments, cancel).await.map(Some);
        }
        // The old session must still be there when it ends, so one that is not left after all starts again.
        if let Err(fault) = self.request("end", ending, "session_shutdown").await {
            self.warn(fault).await;
        }
        let report = harness.plain_command(name, arguments, cancel).await;
        {
            let mut state = self.state.lock();
            (state.switched, state.outbox) = Default::default();
        }
        let reason = if report.is_ok() { reason } else { "reload" };
        self.begin(harness, json!({"reason": reason, "previousSessionFile": file})).await;
        report.map(Some)
    }
}
