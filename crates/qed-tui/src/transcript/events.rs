//! How events and stored messages become blocks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use qed_agent::{Body, Event, Outcome, Report, Status, ToolOutput, Verdict};
use qed_config::ToolCallDisplay;
use qed_draw::Line;
use qed_draw::style::{ACCENT, BAD, CAUTION, DIM, PLAIN};
use qed_link::Page;
use qed_llm::{Block as Said, Delta, JsonObject, Message, Part, StopReason, Usage};
use serde::Deserialize;

use super::Transcript;
use super::block::{Block, Content};
use super::calls::{Call, SHELL, Step};
use super::prose::Prose;
use crate::notice::{self, notice};

impl Transcript {
    /// Shows the line that the host has begun work on.
    pub fn start(&mut self, line: &str) {
        self.is_prompt_shown = !line.is_empty();
        self.ahead_from = None;
        if !line.starts_with('!') && !line.is_empty() {
            self.push(Content::Prompt(vec![Part::text(line)]));
        }
    }

    /// For a prompt that the shell has shown.
    pub fn skip_prompt(&mut self) {
        self.is_prompt_shown = true;
    }

    pub fn echo(&mut self, line: &str) {
        self.note(Line::new("› ", ACCENT).with(line, DIM));
    }

    pub fn warn(&mut self, message: &str) {
        self.note(Line::new("! ", CAUTION).with(message.trim(), PLAIN));
    }

    /// For what would be told again at every change of settings.
    pub fn warn_once(&mut self, message: &str) {
        if !self.warned.iter().any(|told| told == message) {
            self.warned.push(message.to_owned());
            self.warn(message);
        }
    }

    pub fn fail(&mut self, message: &str) {
        self.note(Line::new("✗ ", BAD).with(message.trim(), BAD));
    }

    pub fn report(&mut self, report: Report) {
        self.push(receipt(&report).unwrap_or(Content::Report(report.body)));
    }

    pub fn end_run(&mut self) {
        let loose_from = self.loose_from.min(self.reply_from).min(self.len());
        self.blocks[loose_from..].iter_mut().for_each(Block::close);
        self.fold();
        (self.loose_from, self.reply_from) = (self.len(), self.len());
    }

    /// A receipt says itself why the work is not verified.
    pub fn conclude(&mut self, outcome: &Outcome, elapsed: Option<Duration>) {
        let receipt = outcome.receipt.as_deref().and_then(receipt);
        match (outcome.status, &outcome.error) {
            (Status::Cancelled, _) => self.note(Line::new("■ Cancelled", CAUTION)),
            (Status::InputRequired, Some(error)) if self.source(self.len().saturating_sub(1)).contains(error) => {
                self.note(Line::new("■ Stopped with no answer", CAUTION));
            }
            (Status::Unverified, _) if receipt.is_some() => {}
            (_, error) => error.iter().for_each(|error| self.fail(error)),
        }
        receipt.into_iter().for_each(|receipt| self.push(receipt));
        elapsed.into_iter().for_each(|elapsed| self.sum_up(elapsed, outcome.turns, &outcome.usage));
    }

    pub fn sum_up(&mut self, elapsed: Duration, turns: u32, usage: &Usage) {
        if turns > 0 {
            self.note(Line::new(&notice::summary(elapsed, turns, usage), DIM));
        }
    }

    /// Text that was not streamed.
    pub fn answer(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.push(Content::Answer(Prose::whole(text)));
        }
    }

    pub fn event(&mut self, event: &Event) {
        match event {
            Event::MessageUpdate { delta, .. } => self.delta(delta),
            Event::MessageStart { message } if message.as_assistant().is_some() => self.reply_from = self.len(),
            Event::MessageEnd { message } => {
                self.end_message(message);
                self.claim_words(self.len().saturating_sub(self.reply_from));
            }
            Event::ToolExecutionStart { tool_call_id, tool_name, args, .. } => {
                self.push_step(Step::Call(Call::new(tool_call_id, tool_name, args.clone())));
                self.claim(tool_call_id);
            }
            Event::ToolExecutionUpdate { tool_call_id, partial_result, .. } => {
                self.change_call(tool_call_id, |call| call.output = partial_result.clone());
            }
            Event::ToolExecutionEnd { tool_call_id, result, is_error, duration_ms, .. } => {
                self.change_call(tool_call_id, |call| call.end(result.clone(), *is_error, *duration_ms));
            }
            Event::CheckStart { check, phase } => {
                self.push(Content::Check(check.clone(), *phase, Instant::now()));
                // A call that is on show already waits for it.
                if let Some(waiting) = (self.loose_from..self.len()).find(|index| self.blocks[*index].is_open()) {
                    Block::move_last_to_front(&mut self.blocks[waiting..]);
                }
            }
            Event::CheckEnd { check, phase, .. } => {
                let is_it =
                    |block: &&mut Block| matches!(&block.content, Content::Check(c, p, _) if c == check && p == phase);
                let result = Content::Note(notice(event).unwrap_or_default());
                match self.blocks[self.printed..].iter_mut().rfind(is_it) {
                    Some(block) => block.change(|content| *content = result),
                    None => self.push(result),
                }
            }
            Event::CompactionEnd { result: Some(result), .. } => {
                self.push(Content::Summary(notice(event).unwrap_or_default(), result.summary.clone()));
            }
            Event::Board(board) if board.is_final => self.push(Content::Board(board.clone())),
            Event::Notice { message } => self.push(Content::Report(Body::Text(message.clone()))),
            _ => notice(event).into_iter().for_each(|line| self.note(line)),
        }
    }

    pub(super) fn replay(&mut self, page: Page) {
        self.earlier = page.earlier;
        page.messages.iter().for_each(|message| self.message(message));
        self.end_run();
        self.claim_words(self.len());
    }

    pub(super) fn push(&mut self, content: Content) {
        let is_step = matches!(content, Content::Steps(_));
        let gap = self.blocks.last().is_none_or(|last| !last.content.sits_above(&content));
        if !is_step && !self.blocks[self.loose_from..].iter().any(Block::is_open) {
            self.fold();
            self.loose_from = self.len();
        }
        self.blocks.push(Block::new(content, gap));
    }

    fn note(&mut self, line: Line) {
        self.push(Content::Note(line));
    }

    fn push_step(&mut self, step: Step) {
        self.fold();
        self.push(Content::Steps(vec![step]));
    }

    /// Merges the quiet steps that have ended with those before them.
    fn fold(&mut self) {
        if self.layout.tools != ToolCallDisplay::Auto {
            let loose = self.blocks[self.loose_from..].iter();
            return self.loose_from += loose.take_while(|block| !block.is_open()).count();
        }
        for block in self.blocks.split_off(self.loose_from) {
            let is_loose = self.len() > self.loose_from;
            match is_loose && block.is_quiet() && self.blocks.last().is_some_and(Block::is_quiet) {
                true => self.absorb(block),
                false => self.blocks.push(block),
            }
        }
        self.reply_from = self.reply_from.min(self.len());
        // Only the last block, or one beside a running call, can take in more.
        let first_open = self.blocks[self.loose_from..].iter().position(Block::is_open);
        self.loose_from += first_open.unwrap_or(self.len() - self.loose_from).saturating_sub(1);
    }

    fn change_call(&mut self, id: &str, change: impl FnOnce(&mut Call)) {
        if let Some(call) = self.blocks[self.loose_from..].iter_mut().rev().find_map(|block| block.running_call(id)) {
            change(call);
        }
    }

    fn delta(&mut self, delta: &Delta) {
        let (text, is_thinking) = match delta {
            Delta::TextDelta { delta, .. } => (delta, false),
            Delta::ThinkingDelta { delta, .. } => (delta, true),
            Delta::TextStart { .. } | Delta::ToolcallStart { .. } => return self.close_reply(),
            _ => return,
        };
        let from = self.reply_from.min(self.loose_from);
        if self.blocks[from..].iter_mut().any(|block| block.extend(text, is_thinking)) || text.trim().is_empty() {
            return;
        }
        self.close_reply();
        match is_thinking {
            true => self.push_step(Step::Thought(Prose::new(text))),
            false => self.push(Content::Answer(Prose::new(text))),
        }
    }

    fn close_reply(&mut self) {
        let from = self.reply_from.min(self.loose_from);
        self.blocks[from..].iter_mut().for_each(Block::close);
    }

    fn end_message(&mut self, message: &Message) {
        match message {
            Message::User(user) if std::mem::take(&mut self.is_prompt_shown) => {
                let images = user.content.iter().filter(|part| part.as_text().is_none()).cloned().collect::<Vec<_>>();
                (!images.is_empty()).then(|| self.push(Content::Pictures(images)));
            }
            Message::Assistant(reply) => {
                let has_text = self.blocks[self.reply_from..].iter().any(|block| block.answer().is_some());
                self.close_reply();
                match reply.stop_reason {
                    StopReason::Error if has_text => {
                        self.note(Line::new("↑ This reply failed and was dropped", CAUTION))
                    }
                    StopReason::Aborted if has_text => self.note(Line::new("↑ Interrupted", CAUTION)),
                    _ => {}
                }
            }
            Message::User(_) | Message::Custom(_) => self.message(message),
            _ => {}
        }
    }

    fn message(&mut self, message: &Message) {
        let summary =
            |title: &str, text: &str| Content::Summary(Line::new("≡ ", ACCENT).with(title, PLAIN), text.to_owned());
        match message {
            Message::User(user) => {
                self.end_run();
                self.push(Content::Prompt(user.content.clone()));
            }
            Message::Assistant(reply) if reply.stop_reason == StopReason::Error => {
                self.fail(reply.error_message.as_deref().unwrap_or("The reply failed"));
            }
            Message::Assistant(reply) => reply.content.iter().for_each(|said| self.said(said)),
            Message::ToolResult(result) => {
                let output = ToolOutput {
                    content: result.content.clone(),
                    details: result.details.clone(),
                    ..ToolOutput::default()
                };
                self.change_call(&result.tool_call_id, |call| call.end(output, result.is_error, None));
            }
            Message::BashExecution(ran) => {
                let arguments = JsonObject::from_iter([
                    ("command".into(), ran.command.clone().into()),
                    ("unseen".into(), ran.exclude_from_context.into()),
                ]);
                let mut call = Call::new("", SHELL, Arc::new(arguments));
                call.end(ToolOutput::text(&ran.output), ran.exit_code != Some(0), None);
                self.push_step(Step::Call(call));
            }
            Message::Custom(custom) if custom.display => {
                let text = Part::join(&custom.content);
                self.push(summary(
                    text.lines().next().unwrap_or_default(),
                    text.split_once('\n').unwrap_or_default().1,
                ));
                let key = format!("{}:{text}", custom.custom_type);
                self.blocks.last_mut().into_iter().for_each(|block| block.key = Some(key.clone()));
                self.claim(&key);
            }
            Message::CompactionSummary(compaction) => {
                self.push(summary("Compacted the conversation", &compaction.summary))
            }
            Message::BranchSummary(branch) => {
                self.push(summary("Summary of the branch that was left", &branch.summary))
            }
            _ => {}
        }
    }

    fn said(&mut self, said: &Said) {
        match said {
            Said::Text { text, .. } => self.answer(text),
            Said::Thinking { thinking, .. } if !thinking.trim().is_empty() => {
                self.push_step(Step::Thought(Prose::whole(thinking)))
            }
            Said::ToolCall(call) => {
                self.push_step(Step::Call(Call::new(&call.id, &call.name, Arc::new(call.arguments.clone()))))
            }
            _ => {}
        }
    }
}

fn receipt(report: &Report) -> Option<Content> {
    let (Body::Text(text), Some(_)) = (&report.body, report.data.get("contract_hash")) else { return None };
    Some(Content::Receipt(text.clone(), Verdict::deserialize(&report.data["verdict"]).ok()?))
}
