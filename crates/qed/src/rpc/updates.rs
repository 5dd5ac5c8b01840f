//! What the host tells, as pi's events.

use qed_agent::{Body, Event, Report, ToolOutput};
use qed_link::{Reported, Update};
use qed_llm::Part;
use serde_json::json;

use super::desk::{Desk, Kind, Sender, data, merge};
use super::dialogs::Dialogs;
use crate::front::protocol;

impl Desk {
    pub fn take(&self, update: Update, dialogs: &mut Dialogs) {
        match update {
            Update::Loaded(loaded) => self.seen.borrow_mut().loaded = loaded,
            Update::Started(line) => {
                let mut tasks = self.tasks.borrow_mut();
                // One that is at work already goes on with the messages that joined it.
                if tasks.iter().all(|task| !task.is_at_work) {
                    tasks.iter_mut().filter(|task| task.line == line).take(1).for_each(|task| task.is_at_work = true);
                }
            }
            Update::Event(event) => self.tell(event),
            Update::Finished(Ok(Report { body: Body::Ran(outcome), .. })) => {
                self.accept_prompt();
                self.write(&protocol::outcome(&outcome));
                // A run that an extension started by itself is no task's.
                if self.tasks.borrow().iter().all(|task| !task.is_at_work) {
                    self.write(&Event::AgentSettled {
                        aborted: std::mem::take(&mut self.seen.borrow_mut().was_aborted),
                    });
                }
            }
            Update::Answered { id, reported } => self.answered(id, reported),
            Update::Replied { id, json } => self.replied(id, json),
            Update::Returned(lines) => drop(self.show("set_editor_text", json!({"text": lines.join("\n\n")}))),
            Update::Question { id, question } => dialogs.open(id, question, self),
            Update::Withdrawn { .. } => dialogs.close(self),
            Update::Finished(_)
            | Update::Session(_)
            | Update::Earlier(_)
            | Update::Status(_)
            | Update::Waiting(_)
            | Update::Reported { .. } => {}
        }
    }

    fn tell(&self, event: Event) {
        let mut seen = self.seen.borrow_mut();
        match &event {
            Event::Warning { message } => return self.notify("warning", message),
            Event::Notice { message } => return self.notify("info", message),
            Event::Extension { method, params } if method == "output" => {
                let text = params["text"].as_str().unwrap_or_default();
                return drop(crate::front::write_all(qed_files::os::AsFd::as_fd(&std::io::stderr()), text.as_bytes()));
            }
            Event::Extension { method, .. } if method == "reset" => return,
            Event::Extension { method, params } => return drop(self.show(method, params.clone())),
            // It comes when the task has ended, so that it follows the result, and a prompt may follow it.
            Event::AgentSettled { aborted } => return seen.was_aborted = *aborted,
            Event::QueueUpdate { steering, follow_up } => {
                let has_queue = steering.len() + follow_up.len() > 0;
                if !std::mem::replace(&mut seen.has_queue, has_queue) && !has_queue {
                    return;
                }
            }
            Event::SessionInfoChanged { .. } | Event::ThinkingLevelChanged { .. } => {}
            _ if self.streams_bash(&event) => return,
            event => {
                seen.awaits_retry = matches!(event, Event::AutoRetryStart(_) | Event::SummarizationRetryScheduled(_));
                seen.is_compacting |= matches!(event, Event::CompactionStart { .. });
                seen.is_compacting &= !matches!(event, Event::CompactionEnd { .. });
                self.accept_prompt();
            }
        }
        self.write(&event);
    }

    /// A prompt has started once it gives a sign of work. Until then it can still be refused.
    fn accept_prompt(&self) {
        let mut tasks = self.tasks.borrow_mut();
        if let Some(Kind::Prompt(sender)) = tasks.iter_mut().find(|task| task.is_at_work).map(|task| &mut task.kind)
            && let Some(sender) = sender.take()
        {
            self.reply(&sender, data(json!({"disposition": "started"})));
        }
    }

    /// A prompt that has no `sender` any more was said to have started, and so has to settle.
    pub fn conclude(&self, sender: Option<Sender>, reported: Reported) {
        match (&sender, reported) {
            (Some(sender), Err(error)) => self.reply(sender, Err(error)),
            (Some(sender), Ok(report)) if report.data == "queued" => {
                self.reply(sender, data(json!({"disposition": "queued"})));
            }
            (None, Err(error)) => self.notify("error", &error),
            (None, Ok(Report { body: Body::Ran(_), .. })) => {}
            (_, Ok(Report { body, data: report })) => {
                let message = words(body);
                if !(message.is_empty() && report.is_null()) {
                    self.show("notify", json!({"message": message, "notifyType": "info", "report": report}));
                }
                if let Some(sender) = &sender {
                    self.reply(sender, data(json!({"disposition": "handled", "report": report})));
                }
            }
        }
        if sender.is_none() {
            self.write(&Event::AgentSettled { aborted: std::mem::take(&mut self.seen.borrow_mut().was_aborted) });
        }
    }

    /// Whether the event is one of a `bash` command, which the host tells as a tool call.
    fn streams_bash(&self, event: &Event) -> bool {
        let mut tasks = self.tasks.borrow_mut();
        let Some(Kind::Bash(sender, shown)) = tasks.iter_mut().find(|task| task.is_at_work).map(|task| &mut task.kind)
        else {
            return false;
        };
        if let Event::ToolExecutionUpdate { partial_result: ToolOutput { content, .. }, .. }
        | Event::ToolExecutionEnd { result: ToolOutput { content, .. }, .. } = event
        {
            let has_failed = matches!(event, Event::ToolExecutionEnd { is_error: true, .. });
            let latest = printed(&Part::join(content), has_failed).to_owned();
            let delta = news(shown, &latest);
            if !delta.is_empty() {
                let mut update = json!({"type": "bash_execution_update", "delta": delta});
                merge(&mut update, sender.id.as_ref().map_or(json!({}), |id| json!({"id": id})));
                self.write(&update);
            }
            *shown = latest;
        }
        true
    }
}

/// A command's output without the last line, which tells a model of silence or failure.
pub fn printed(result: &str, has_failed: bool) -> &str {
    match result.rsplit_once('\n') {
        Some((output, _)) if has_failed => output,
        None if has_failed || result == "(no output)" => "",
        _ => result,
    }
}

/// What `latest` adds to `shown`. Each may have lost its start, if the output is long.
fn news<'a>(shown: &str, latest: &'a str) -> &'a str {
    let after_last_line = || Some(latest.rsplit_once(shown.split_inclusive('\n').next_back()?)?.1);
    latest.strip_prefix(shown).or_else(after_last_line).unwrap_or(latest)
}

fn words(body: Body) -> String {
    match body {
        Body::Text(text) | Body::Markdown(text) | Body::Diff(text) | Body::Prompt(text) => text,
        Body::Table { header, rows } => {
            qed_draw::table(&Vec::from_iter(header.iter().map(String::as_str)), &rows, None)
        }
        Body::Ran(outcome) => outcome.text,
    }
}
