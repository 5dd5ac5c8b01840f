//! Reading, mixing and comparing colours.

use anstyle::{Color, RgbColor};
use palette::color_difference::Wcag21RelativeContrast;
use palette::convert::FromColorUnclamped;
use palette::{FromColor, Mix, Okhsl, Oklch, Srgb};

pub type Rgb = (u8, u8, u8);

pub(super) const BLACK: Rgb = (0, 0, 0);
pub(super) const WHITE: Rgb = (255, 255, 255);

pub fn is_dark(background: Rgb) -> bool {
    contrast(background, WHITE) > contrast(background, BLACK)
}

/// WCAG's ratio, from 1 to 21.
pub(super) fn contrast(a: Rgb, b: Rgb) -> f32 {
    float(a).relative_contrast(float(b))
}

pub(super) fn mix(from: Rgb, to: Rgb, share: f32) -> Rgb {
    float(from).mix(float(to), share).into_format().into()
}

fn float(color: Rgb) -> Srgb {
    Srgb::<u8>::from(color).into_format()
}

/// `None` for the sixteen that each terminal chooses for itself.
pub(super) fn rgb(color: Color) -> Option<Rgb> {
    let is_fixed = matches!(color, Color::Rgb(_)) || matches!(color, Color::Ansi256(index) if index.0 >= 16);
    let RgbColor(red, green, blue) = anstyle_lossy::color_to_rgb(color, anstyle_lossy::palette::VGA);
    is_fixed.then_some((red, green, blue))
}

/// The nearest that a terminal of 256 colours has.
pub(super) fn indexed(color: Color) -> Color {
    if let Color::Rgb(color) = color { anstyle_lossy::rgb_to_xterm(color).into() } else { color }
}

/// Reads `#0af`, `#00aaff`, `oklch(62% 0.1 200)` or `okhsl(250 60% 55%)`.
pub(super) fn parse(text: &str) -> Option<Rgb> {
    let text = text.to_ascii_lowercase();
    if let Some(digits) = text.strip_prefix('#') {
        let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        return is_hex.then(|| digits.parse::<Srgb<u8>>().ok())?.map(Rgb::from);
    }
    let (function, arguments) = text.strip_suffix(')')?.split_once('(')?;
    let number = |text: &str| text.parse::<f32>().ok().filter(|number| number.is_finite());
    let hue = |text: &str| number(text.strip_suffix("deg").unwrap_or(text));
    let share = |text: &str| {
        let share = text.strip_suffix('%').map_or(number(text), |percent| Some(number(percent)? / 100.0));
        share.filter(|share| (0.0..=1.0).contains(share))
    };
    let color = match (function, &arguments.split_whitespace().collect::<Vec<_>>()[..]) {
        ("okhsl", [h, s, l]) => Srgb::from_color(Okhsl::new(hue(h)?, share(s)?, share(l)?)),
        ("oklch", [l, c, h]) => within_gamut(Oklch::new(share(l)?, number(c).filter(|c| *c >= 0.0)?, hue(h)?)),
        _ => return None,
    };
    Some(color.into_format().into())
}

/// Gives up as little chroma as it must, and keeps the lightness and the hue.
fn within_gamut(color: Oklch) -> Srgb {
    let with = |chroma| Srgb::from_color_unclamped(Oklch { chroma, ..color });
    let fits = |chroma| <[f32; 3]>::from(with(chroma)).iter().all(|channel| (-1e-4..=1.0001).contains(channel));
    let (mut inside, mut outside) = (if fits(color.chroma) { color.chroma } else { 0.0 }, color.chroma.min(1.0));
    while outside - inside > 1e-5 {
        let middle = inside.midpoint(outside);
        *(if fits(middle) { &mut inside } else { &mut outside }) = middle;
    }
    with(inside)
}
