//! Pasted text, and images from the clipboard or dropped on the terminal.

use std::path::PathBuf;

use qed_link::Reported;
use qed_term::Input;
use tempfile::NamedTempFile;
use tokio::sync::oneshot;

use super::text::Text;
use super::{Awaited, Editor, images};
use crate::clipboard::{self, Pasted};
use crate::desk::{Desk, Effect};

/// A larger paste becomes a chip.
const MOST_LINES: usize = 10;
const MOST_CHARACTERS: usize = 1000;

/// An image that the host is asked to keep.
pub struct Attaching {
    pub query: u64,
    path: String,
    /// Lasts until the host has its copy.
    from_clipboard: Option<NamedTempFile>,
}

impl Editor {
    pub(super) fn paste(&mut self, text: &str, desk: &mut Desk) {
        // A command wants the path itself.
        let is_command = self.shell_mode().is_some() || self.buffer.text().shown().starts_with("/attach ");
        match (!is_command).then(|| images::dropped(text)).flatten().as_deref() {
            Some([first, others @ ..]) => {
                others.iter().rev().for_each(|path| self.held.push_front(Input::Paste(path.display().to_string())));
                self.attach(first.clone(), None, desk);
            }
            _ => self.buffer.insert(&Text::folded(text.into(), MOST_LINES, MOST_CHARACTERS)),
        }
    }

    pub(super) fn ask_clipboard(&mut self, desk: &Desk) {
        let ((tell, told), waker) = (oneshot::channel(), desk.waker.clone());
        tokio::spawn(async move {
            tell.send(clipboard::paste().await).ok();
            waker.notify_one();
        });
        self.awaited = Some(Awaited::Clipboard(told));
    }

    pub(super) fn paste_clipboard(&mut self, pasted: Result<Pasted, &str>, desk: &mut Desk) {
        match pasted {
            Ok(Pasted::Image(file)) => self.attach(file.path().to_owned(), Some(file), desk),
            Ok(Pasted::Text(text)) => self.held.push_front(Input::Paste(text)),
            Err(fault) => desk.flash(fault),
        }
    }

    fn attach(&mut self, path: PathBuf, from_clipboard: Option<NamedTempFile>, desk: &mut Desk) {
        let path = path.display().to_string();
        let query = desk.query("attach", &[&path], &[]);
        self.awaited = Some(Awaited::Attachment(Attaching { query, path, from_clipboard }));
    }

    /// A dropped file that the host refuses stays in the draft as its path.
    pub(super) fn attached(&mut self, image: Attaching, reported: &Reported, desk: &mut Desk) {
        let written = match reported {
            Ok(report) => {
                if let Some(model) = desk.status.model.as_ref().filter(|model| !model.sees_images) {
                    desk.flash(format!("{} cannot see images; /model picks another", model.id));
                }
                let name = format!("[image #{}]", report.data["number"]);
                Text::chip(name.clone(), name.into())
            }
            Err(fault) => {
                desk.push(Effect::Warn(fault.clone()));
                if image.from_clipboard.is_some() {
                    return;
                }
                image.path.as_str().into()
            }
        };
        let is_apart = self.buffer.before_cursor().chars().next_back().is_none_or(char::is_whitespace);
        self.buffer.insert(&Text::from(if is_apart { "" } else { " " }).then(&written).then(&" ".into()));
    }
}
