//! The built-in themes: a few hues each, and greys and panels that are mixed from the background.

use anstyle::{AnsiColor, Color, RgbColor};

use super::color::{BLACK, Rgb, WHITE, contrast, is_dark, mix, rgb};
use super::{Canvas, Scheme};
use crate::Role::{self, *};

pub(super) struct Palette {
    /// In the order of [`Hue`].
    hues: [Color; 7],
    tints: [Rgb; 7],
    text: Option<Color>,
    /// The foreground and the background.
    ground: Option<(Rgb, Rgb)>,
}

#[derive(Clone, Copy)]
enum Hue {
    Red,
    Orange,
    Yellow,
    Green,
    Cyan,
    Blue,
    Violet,
}

enum Recipe {
    Text,
    Hue(Hue),
    /// A share of the foreground, and the contrast that it must reach.
    Grey(f32, f32),
    /// A share of a hue, or of the foreground.
    Panel(Option<Hue>, f32),
}

pub(super) const DARK: Palette =
    Palette::of([0xf2848b, 0xeda775, 0xe3c47e, 0x98cf8b, 0x6fcfcf, 0x85b4f5, 0xc3a3f2], 0xdde1e8, 0x181a1f);
pub(super) const LIGHT: Palette =
    Palette::of([0xb3212f, 0x9a4300, 0x7a5600, 0x1c682c, 0x006670, 0x1858b8, 0x7040b8], 0x22262d, 0xfcfcfa);
/// Lime stands in for cyan, green for blue, and gold for violet.
pub(super) const SIGNET: Palette = Palette {
    tints: [TINTS[0], TINTS[1], TINTS[2], TINTS[3], (150, 200, 40), (40, 150, 80), TINTS[2]],
    ..Palette::of([0xf5897c, 0xf0ab5e, 0xf2d15c, 0x6fd68a, 0xb9e84e, 0x58c993, 0xe6bd55], 0xe2eadb, 0x0a0e0b)
};

/// Vivid, so that a little of each still has its hue.
const TINTS: [Rgb; 7] =
    [(240, 70, 80), (240, 140, 40), (240, 190, 30), (50, 190, 90), (30, 180, 190), (70, 135, 250), (160, 100, 240)];

fn recipe(role: Role) -> Recipe {
    use Hue::*;
    match role {
        Error | ToolDiffRemoved | ThinkingMax => Recipe::Hue(Red),
        SyntaxNumber | ThinkingXhigh => Recipe::Hue(Orange),
        Warning => Recipe::Hue(Yellow),
        Success | ToolDiffAdded | SyntaxString | BashMode => Recipe::Hue(Green),
        Accent | BorderAccent | MdCode | MdListBullet | SyntaxType | ThinkingMedium => Recipe::Hue(Cyan),
        Border | MdLink | SyntaxFunction | SyntaxVariable | ThinkingLow => Recipe::Hue(Blue),
        MdHeading | SyntaxKeyword | CustomMessageLabel | ThinkingHigh => Recipe::Hue(Violet),
        Muted | ThinkingText | ToolOutput | MdQuote | SyntaxComment | ScrollbarThumb => Recipe::Grey(0.65, 6.0),
        Dim | MdLinkUrl | ToolDiffContext | ThinkingMinimal => Recipe::Grey(0.5, 4.5),
        BorderMuted | MdCodeBlockBorder | MdQuoteBorder | MdHr | ScrollbarTrack | ThinkingOff => Recipe::Grey(0.3, 2.0),
        UserMessageBg => Recipe::Panel(None, 0.08),
        ToolPendingBg => Recipe::Panel(None, 0.05),
        ToolSuccessBg => Recipe::Panel(Some(Green), 0.09),
        ToolErrorBg => Recipe::Panel(Some(Red), 0.11),
        CustomMessageBg => Recipe::Panel(Some(Violet), 0.11),
        SelectedBg => Recipe::Panel(Some(Blue), 0.22),
        SearchMatchBg => Recipe::Panel(Some(Yellow), 0.3),
        Text | SearchMatchText | UserMessageText | CustomMessageText | ToolTitle | MdCodeBlock | SyntaxOperator
        | SyntaxPunctuation | AddedBg | AddedWordBg | RemovedBg | RemovedWordBg => Recipe::Text,
    }
}

pub(super) fn is_quiet(role: Role) -> bool {
    matches!(recipe(role), Recipe::Grey(..))
}

const fn split(hex: u32) -> Rgb {
    ((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

const fn exact(hex: u32) -> Color {
    let (red, green, blue) = split(hex);
    Color::Rgb(RgbColor(red, green, blue))
}

impl Palette {
    const fn of([a, b, c, d, e, f, g]: [u32; 7], text: u32, background: u32) -> Self {
        let hues = [exact(a), exact(b), exact(c), exact(d), exact(e), exact(f), exact(g)];
        Self { hues, tints: TINTS, text: Some(exact(text)), ground: Some((split(text), split(background))) }
    }

    pub fn system(canvas: &Canvas) -> Self {
        use AnsiColor::*;
        let opposite = |background| if is_dark(background) { WHITE } else { BLACK };
        let ground =
            canvas.background.map(|background| (canvas.foreground.unwrap_or(opposite(background)), background));
        Self {
            hues: [Red, Yellow, Yellow, Green, Cyan, Blue, Magenta].map(Color::Ansi),
            tints: TINTS,
            text: None,
            ground,
        }
    }

    /// On the terminal's background, if that is of the kind that it was made for.
    pub fn over(self, canvas: &Canvas) -> Self {
        Self { ground: self.ground.map(|(text, own)| (text, alike(canvas.background, own))), ..self }
    }

    /// Of the roles that a file would name.
    pub fn colors(&self) -> Vec<Option<Color>> {
        let color = |&role| match recipe(role) {
            Recipe::Text => self.text,
            Recipe::Hue(hue) => Some(self.hues[hue as usize]),
            Recipe::Grey(share, least) => self.ground.map(|(text, background)| {
                let mut greys = (0..20).map(|step| mix(background, text, share + step as f32 / 25.0));
                greys.find(|grey| contrast(*grey, background) >= least).unwrap_or(text).into()
            }),
            Recipe::Panel(hue, share) => self.ground.map(|(text, background)| {
                mix(background, hue.map_or(text, |hue| self.tints[hue as usize]), share).into()
            }),
        };
        Role::ALL[..AddedBg as usize].iter().map(color).collect()
    }
}

fn alike(reported: Option<Rgb>, own: Rgb) -> Rgb {
    reported.filter(|reported| is_dark(*reported) == is_dark(own)).unwrap_or(own)
}

/// Gives a diff's rows and words their backgrounds, if it is known what the theme is drawn on.
pub(super) fn tint_diffs(colors: &mut [Option<Color>], scheme: &Scheme, reported: Option<Rgb>) {
    let panel = colors[ToolPendingBg as usize].and_then(rgb);
    let Some(background) = panel.map(|panel| alike(reported, panel)).or(reported) else { return };
    for (row, word, sign, hue) in
        [(AddedBg, AddedWordBg, ToolDiffAdded, Hue::Green), (RemovedBg, RemovedWordBg, ToolDiffRemoved, Hue::Red)]
    {
        // A file may have its reasons not to use green and red.
        let chosen = colors[sign as usize].and_then(rgb).filter(|_| matches!(scheme, Scheme::Custom(_)));
        let tint = chosen.unwrap_or(TINTS[hue as usize]);
        colors[row as usize] = Some(mix(background, tint, 0.12).into());
        colors[word as usize] = Some(mix(background, tint, 0.28).into());
    }
}
