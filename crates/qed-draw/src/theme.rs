//! The colour of each role.

use anstyle::{AnsiColor, Color};

use crate::style::{Ink, Role, Style};

#[derive(Clone, Debug, PartialEq)]
pub struct Theme {
    /// By role. `None` for a terminal that is to get no colours at all.
    colors: Option<Vec<Option<Color>>>,
}

impl Theme {
    /// Of the terminal's own sixteen colours, which suit its background, light or dark.
    pub fn basic(color: bool) -> Self {
        let basic = |role: &Role| {
            use Role::*;
            Some(Color::Ansi(match role {
                Accent | BorderAccent | MdCode | MdListBullet | SyntaxType => AnsiColor::Cyan,
                Success | ToolDiffAdded | SyntaxString | BashMode => AnsiColor::Green,
                Error | ToolDiffRemoved => AnsiColor::Red,
                Warning | SyntaxNumber => AnsiColor::Yellow,
                MdHeading | SyntaxKeyword | CustomMessageLabel => AnsiColor::Magenta,
                Border | MdLink | SyntaxFunction => AnsiColor::Blue,
                _ => return None,
            }))
        };
        Self { colors: color.then(|| Role::ALL.iter().map(basic).collect()) }
    }

    pub fn has_color(&self) -> bool {
        self.colors.is_some()
    }

    /// A quiet role that has no colour of its own is faint.
    pub fn resolve(&self, style: Style) -> anstyle::Style {
        use Role::*;
        let color = |ink| match (ink, self.colors.as_ref()?) {
            (Ink::Default, _) => None,
            (Ink::Role(role), colors) => colors[role as usize],
            (Ink::Exact(color), _) => Some(color),
        };
        let resolved = anstyle::Style::new().fg_color(color(style.fg)).bg_color(color(style.bg)).effects(style.effects);
        match (style.fg, resolved.get_fg_color()) {
            (Ink::Role(Dim | Muted | BorderMuted | ThinkingText | ToolOutput | SyntaxComment), None) => {
                resolved.dimmed()
            }
            _ => resolved,
        }
    }
}
