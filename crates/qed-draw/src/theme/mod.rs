//! The colour of each role.

mod color;
mod file;
mod palettes;
#[cfg(test)]
mod tests;

use anstyle::{Color, Effects};

pub use self::color::{Rgb, is_dark};
pub use self::file::ThemeFile;
use self::palettes::Palette;
use crate::style::{Ink, Role, Style};

/// Where a theme's colours come from.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Scheme {
    /// The terminal's own sixteen, which suit its background, light or dark.
    #[default]
    System,
    Dark,
    Light,
    Signet,
    /// By role. `None` is the terminal's default.
    Custom(Vec<Option<Color>>),
}

/// What is known of the terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Canvas {
    pub has_color: bool,
    pub has_true_color: bool,
    pub has_links: bool,
    pub foreground: Option<Rgb>,
    pub background: Option<Rgb>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Theme {
    /// By role. `None` for a terminal that is to get no colours at all.
    colors: Option<Vec<Option<Color>>>,
    has_true_color: bool,
    pub(crate) has_links: bool,
}

impl Theme {
    /// For a terminal that has not been asked anything.
    pub fn basic(color: bool) -> Self {
        Self::new(&Scheme::System, &Canvas { has_color: color, has_true_color: true, ..Canvas::default() })
    }

    pub fn new(scheme: &Scheme, canvas: &Canvas) -> Self {
        let mut colors = match scheme {
            Scheme::System => Palette::system(canvas).colors(),
            Scheme::Dark => palettes::DARK.over(canvas).colors(),
            Scheme::Light => palettes::LIGHT.over(canvas).colors(),
            Scheme::Signet => palettes::SIGNET.over(canvas).colors(),
            Scheme::Custom(colors) => colors.clone(),
        };
        colors.resize(Role::ALL.len(), None);
        if canvas.has_true_color {
            palettes::tint_diffs(&mut colors, scheme, canvas.background);
        } else {
            // Among 256 colours, the nearest to a faint green and to a faint red is the same grey.
            colors.iter_mut().flatten().for_each(|color| *color = color::indexed(*color));
        }
        let Canvas { has_color, has_true_color, has_links, .. } = *canvas;
        Self { colors: has_color.then_some(colors), has_true_color, has_links }
    }

    pub fn has_panels(&self) -> bool {
        self.resolve(Style::default().on(Role::ToolPendingBg)).get_bg_color().is_some()
    }

    pub fn has_color(&self) -> bool {
        self.colors.is_some()
    }

    /// Where a role has no colour, something else takes over its job.
    pub fn resolve(&self, style: Style) -> anstyle::Style {
        use Role::*;
        let background = self.color(style.bg);
        let (ink, effects) = match (style.bg, background) {
            (Ink::Role(SelectedBg), None) => (Ink::Default, Effects::INVERT),
            (Ink::Role(SearchMatchBg), None) => (Ink::Role(Warning), Effects::BOLD | Effects::UNDERLINE),
            (Ink::Role(AddedBg), None) => (Ink::Role(ToolDiffAdded), Effects::new()),
            (Ink::Role(AddedWordBg), None) => (Ink::Role(ToolDiffAdded), Effects::INVERT),
            (Ink::Role(RemovedBg), None) => (Ink::Role(ToolDiffRemoved), Effects::new()),
            (Ink::Role(RemovedWordBg), None) => (Ink::Role(ToolDiffRemoved), Effects::INVERT),
            // A theme's panels were made for its own text, which the terminal's may not be like.
            (Ink::Role(_), Some(_)) if style.fg == Ink::Default => (Ink::Role(Text), Effects::new()),
            _ => (style.fg, Effects::new()),
        };
        let foreground = self.color(ink);
        let is_faint = foreground.is_none() && matches!(ink, Ink::Role(role) if palettes::is_quiet(role));
        let effects =
            (style.effects | effects).set(Effects::DIMMED, is_faint || style.effects.contains(Effects::DIMMED));
        anstyle::Style::new().fg_color(foreground).bg_color(background).effects(effects)
    }

    fn color(&self, ink: Ink) -> Option<Color> {
        match (ink, self.colors.as_ref()?) {
            (Ink::Default, _) => None,
            (Ink::Role(role), colors) => colors[role as usize],
            (Ink::Exact(color), _) => Some(if self.has_true_color { color } else { color::indexed(color) }),
        }
    }
}
