//! Passes each of the host's updates to whom it concerns.

use qed_agent::{Body, Event, Report};
use qed_link::{Reported, Update};

use super::{App, commands};
use crate::desk::{Component, Effect};
use crate::dialogs;

impl App {
    /// Returns whether it should be shown at once, rather than with others of its kind.
    pub(super) fn update(&mut self, update: Update) -> bool {
        let desk = &mut self.desk;
        match update {
            Update::Event(Event::Extension { method, params }) => self.hear_extension(&method, params),
            Update::Event(event) => {
                self.activity.event(&event);
                self.transcript.event(&event);
                self.attention.event(&event, desk);
                return matches!(event, Event::Notice { .. });
            }
            Update::Loaded(loaded) => {
                desk.loaded = *loaded;
                commands::offer(&mut desk.loaded.commands);
                let warnings = self.configure();
                self.show_header();
                warnings.iter().for_each(|warning| self.transcript.warn_once(warning));
            }
            Update::Session(page) => {
                self.editor.remember(&page);
                self.transcript.replace(page);
                self.viewport = Default::default();
            }
            Update::Earlier(page) => {
                let added = self.transcript.prepend(page);
                self.viewport.prepended(added, &mut self.transcript, desk);
            }
            Update::Status(status) => {
                desk.status = status;
                self.attention.title(desk);
            }
            Update::Started(line) => {
                desk.is_busy = true;
                self.activity.start();
                self.transcript.start(&line);
            }
            Update::Finished(reported) => {
                desk.is_busy = false;
                let elapsed = self.activity.stop();
                self.attention.finished(&reported, elapsed, desk);
                self.transcript.end_run();
                if let Ok(Report { body: Body::Ran(outcome), .. }) = &reported {
                    self.transcript.conclude(outcome, desk.settings().turn_summary.then_some(elapsed));
                }
                self.show(reported);
            }
            Update::Reported { line, reported } => {
                self.transcript.echo(&line);
                self.show(reported);
            }
            Update::Waiting(lines) => self.activity.waiting = lines,
            Update::Returned(lines) => self.editor.prepend(&lines.join("\n\n")),
            Update::Question { id, question } => {
                self.attention.asked(&question, desk);
                let dialog = dialogs::question(id, question, !self.editor.is_empty(), desk);
                self.dialogs.extend(dialog.map(|dialog| (Some(id), dialog)));
            }
            Update::Withdrawn { id } => self.dialogs.retain(|(asked, _)| *asked != Some(id)),
            Update::Replied { .. } => {}
            Update::Answered { id, reported } => {
                let is_taken = self.dialogs.iter_mut().any(|(_, dialog)| dialog.answered(id, &reported, desk))
                    || self.editor.answered(id, &reported, desk);
                match reported {
                    Ok(Report { body: Body::Text(text), .. }) if !is_taken => desk.flash(text),
                    Err(fault) if !is_taken => desk.push(Effect::Warn(fault)),
                    _ => {}
                }
            }
        }
        true
    }

    /// A report may carry a `draft`: a prompt that was taken back.
    fn show(&mut self, reported: Reported) {
        match reported {
            Err(fault) => self.transcript.fail(&fault),
            Ok(Report { body: Body::Ran(_), .. }) => {}
            Ok(report) if super::extensions::is_blank(&report) => {}
            Ok(report) => {
                let is_typing = !self.editor.is_empty();
                if let Some(draft) = report.data["draft"].as_str().filter(|_| !is_typing) {
                    self.editor.prepend(draft);
                }
                match dialogs::pager_for(&report.body, is_typing, &self.desk) {
                    Some(pager) => self.desk.push(Effect::Open(pager)),
                    None => self.transcript.report(report),
                }
            }
        }
    }
}
