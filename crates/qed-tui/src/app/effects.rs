//! Does what components have asked for.

use std::io;

use qed_agent::{Answer, Document};
use qed_link::Order;

use super::App;
use crate::desk::{Component, Effect};
use crate::editor;

impl App {
    pub(super) async fn carry_out(&mut self, effect: Effect) -> io::Result<()> {
        match effect {
            Effect::Order(Order::Send { text, follows_up }) => self.run_line(text, follows_up),
            Effect::Order(order) => self.order(order),
            Effect::Run(line) => self.run_line(line, true),
            Effect::Open(dialog) => self.dialogs.push((None, dialog)),
            Effect::Close => drop(self.dialogs.pop()),
            Effect::Type(input) => drop(self.editor.input(&input, &mut self.desk)),
            Effect::Flash(text) => self.activity.flash(&text),
            Effect::Warn(text) => self.transcript.warn(&text),
            Effect::Write(sequence) => self.terminal.write(&sequence)?,
            Effect::Title(title) => self.terminal.set_title(&title)?,
            Effect::Progress(is_on) => self.terminal.set_progress(is_on)?,
            Effect::EditDraft => self.edit_draft().await?,
            Effect::EditAnswer(id, document) => {
                let answer = self.edit_outside(document).await?.map(Answer::Text);
                self.order(Order::Answer { id, answer });
            }
            Effect::Suspend => {
                self.vacate()?;
                self.terminal.suspend().await?;
                self.resize();
            }
            Effect::LendTerminal => self.lend_terminal().await?,
            Effect::Quit => self.is_done = true,
        }
        Ok(())
    }

    async fn edit_draft(&mut self) -> io::Result<()> {
        let draft = self.editor.text();
        if let Some(text) = self.edit_outside(Document { name: "prompt.md".into(), text: draft.clone() }).await? {
            // Queued lines may have come back meanwhile, in front of the draft.
            let now = self.editor.text();
            let returned = now.strip_suffix(&draft).unwrap_or_default().trim_end();
            self.editor.replace(&text);
            (!returned.is_empty()).then(|| self.editor.prepend(returned));
        }
        Ok(())
    }

    /// A run goes on meanwhile, so its updates are taken in.
    async fn edit_outside(&mut self, document: Document) -> io::Result<Option<String>> {
        self.vacate()?;
        self.terminal.release().await;
        let mut editing = std::pin::pin!(editor::edit_outside(&document, self.desk.settings().external_editor.clone()));
        let edited = loop {
            tokio::select! {
                edited = &mut editing => break edited,
                Some(update) = self.link.updates.recv() => drop(self.update(update)),
            }
        };
        let edited = edited.inspect_err(|fault| self.transcript.warn(fault)).ok();
        self.terminal.enter(self.screen.mode())?;
        self.resize();
        Ok(edited)
    }
}
