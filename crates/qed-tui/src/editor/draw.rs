//! The draft between two rules, with its menu.

use qed_config::TuiMode;
use qed_draw::style::{ACCENT, DIM, PLAIN};
use qed_draw::{Align, Line, Panel, Role};

use super::Editor;
use super::menu::Kind;
use crate::desk::Desk;
use crate::footer::thinking_role;

const MARK: &str = " › ";
const RULES: usize = 2;
/// In a narrower window, the draft gets every column.
const LEAST_WIDTH_WITH_MARGINS: usize = 16;

impl Editor {
    pub(super) fn panel(&mut self, height: usize, desk: &Desk) -> Panel {
        let (settings, width, shell) = (desk.settings(), desk.look.width, self.shell_mode());
        let (mark, padding) =
            if width < LEAST_WIDTH_WITH_MARGINS { ("", 0) } else { (MARK, settings.editor_padding_x.min(3)) };
        let indent = |cells| Line::default().padded(cells, Align::Left);
        let margin = indent(padding).with(mark, shell.map_or(ACCENT, |_| Role::BashMode.text()));

        let room = settings.autocomplete_max_visible.clamp(3, 20).min(height.saturating_sub(RULES + 1));
        let inset = margin.width().saturating_sub(2);
        let listed = self
            .menu
            .as_mut()
            .filter(|_| room > 0)
            .map(|menu| menu.rows((width.saturating_sub(2 * inset), room), desk));
        let listed = Panel::from(listed.unwrap_or_default()).behind(&indent(inset));

        self.wrap.set_width(width.saturating_sub(margin.width() + padding));
        self.wrap.follow(&mut self.buffer);
        let draft = self.wrap.draw(&self.buffer, height.saturating_sub(RULES + listed.rows.len()));
        let (is_more_above, is_more_below) = self.wrap.hidden(draft.rows.len());
        let first = draft.rows.first().filter(|_| !is_more_above).map(|row| margin.clone().then(row));
        let mut draft = draft.behind(&indent(margin.width()));
        if let Some(first) = first {
            draft.rows[0] = first.with(self.invitation(desk).unwrap_or_default(), DIM).cut(width);
        }

        let level = desk.status.model.as_ref().and_then(|model| model.thinking);
        let role = shell.map_or(thinking_role(level), |_| Role::BashMode);
        let is_searching = self.menu.as_ref().is_some_and(|menu| menu.kind == Kind::History);
        let title = if is_searching { Some("search earlier prompts") } else { shell };
        let position = self.menu.as_ref().and_then(|menu| menu.position(room));
        let mut panel =
            Panel::from(vec![rule(title, position.as_deref().or(is_more_above.then_some("↑ more")), role, desk)]);
        panel.append(draft);
        panel.push(rule(None, is_more_below.then_some("↓ more"), role, desk));

        // On whichever side leaves the draft where it was.
        let (mut above, below) =
            if settings.tui_mode == TuiMode::Fullscreen { (listed, panel) } else { (panel, listed) };
        above.append(below);
        above
    }

    /// What an empty draft is for, or what may follow a command that was just named.
    fn invitation<'a>(&self, desk: &'a Desk) -> Option<&'a str> {
        if self.buffer.end() == 0 && self.menu.is_none() {
            return Some(if desk.is_busy { "Type to steer, or to queue" } else { "Ask, or say what to do" });
        }
        let name = self.buffer.text().shown().strip_prefix('/')?.strip_suffix(' ')?;
        desk.loaded.commands.iter().find(|command| command.name == name).map(|command| command.usage.as_str())
    }
}

fn rule(title: Option<&str>, note: Option<&str>, role: Role, desk: &Desk) -> Line {
    let (width, stroke) = (desk.look.width, if desk.settings().borders { "─" } else { " " });
    let strokes = |count| Line::new(&stroke.repeat(count), role.text());
    let spaced = |words: &str, style| Line::new(" ", PLAIN).with(words, style).with(" ", PLAIN);
    let left = title.map(|title| strokes(2).then(&spaced(title, role.text()))).unwrap_or_default();
    let right = note.map(|note| spaced(note, DIM).then(&strokes(2))).unwrap_or_default();
    let between = strokes(width.saturating_sub(left.width() + right.width()));
    left.then(&between).then(&right).cut(width)
}
