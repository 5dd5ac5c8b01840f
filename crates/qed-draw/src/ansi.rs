//! A program's output, with its colours and without its other control sequences.

use anstyle::{Ansi256Color, Color, Effects, RgbColor};
use anstyle_parse::{Params, Parser, Perform, Utf8Parser};

use crate::style::Ink;
use crate::{Line, Style};

/// Each with the codes that turn it on and off.
const EFFECTS: [(Effects, u16, u16); 6] = [
    (Effects::BOLD, 1, 22),
    (Effects::DIMMED, 2, 22),
    (Effects::ITALIC, 3, 23),
    (Effects::UNDERLINE, 4, 24),
    (Effects::INVERT, 7, 27),
    (Effects::STRIKETHROUGH, 9, 29),
];

/// `base` is the style of what the program leaves plain. Of a line that was written over, the last state is kept.
pub fn lines(text: &str, base: Style) -> Vec<Line> {
    let mut printer = Printer { base, style: base, row: Vec::new(), is_stale: false };
    let line = |text: &str| {
        if !text.bytes().any(|byte| byte.is_ascii_control()) {
            return Line::new(text, printer.style);
        }
        // Anew for each line, so that a sequence that never ends hides no other.
        let mut parser = Parser::<Utf8Parser>::new();
        text.bytes().for_each(|byte| parser.advance(&mut printer, byte));
        printer.take()
    };
    text.lines().map(line).collect()
}

struct Printer {
    base: Style,
    style: Style,
    row: Vec<(char, Style)>,
    /// Whether the cursor is back at the start, so that the row goes if anything more is printed.
    is_stale: bool,
}

impl Printer {
    fn take(&mut self) -> Line {
        let mut line = Line::default();
        for run in self.row.chunk_by(|a, b| a.1 == b.1) {
            line.push(&run.iter().map(|(c, _)| c).collect::<String>(), run[0].1);
        }
        self.row.clear();
        line
    }

    fn restyle(&mut self, params: &Params) {
        let (base, style) = (self.base, &mut self.style);
        let numbered =
            |index: u16| Ansi256Color(index as u8).into_ansi().map_or(Ink::Default, |it| Ink::Exact(it.into()));
        let mut params = params.iter();
        while let Some(&[code, ref details @ ..]) = params.next() {
            match code {
                0 => *style = base,
                4 if details == [0] => style.effects -= Effects::UNDERLINE,
                30..=37 => style.fg = numbered(code - 30),
                90..=97 => style.fg = numbered(code - 82),
                40..=47 => style.bg = numbered(code - 40),
                100..=107 => style.bg = numbered(code - 92),
                39 => style.fg = base.fg,
                49 => style.bg = base.bg,
                38 | 48 | 58 => match (code, extended(details, &mut params)) {
                    (38, Some(color)) => style.fg = Ink::Exact(color),
                    (48, Some(color)) => style.bg = Ink::Exact(color),
                    _ => {}
                },
                _ => {
                    for (effect, on, _) in EFFECTS.into_iter().filter(|(_, on, off)| [*on, *off].contains(&code)) {
                        style.effects = style.effects.set(effect, code == on);
                    }
                }
            }
        }
    }
}

/// A colour whose parts come after colons, as `details`, or else after semicolons.
fn extended<'a>(details: &[u16], rest: &mut impl Iterator<Item = &'a [u16]>) -> Option<Color> {
    let byte = |value: &u16| u8::try_from(*value).ok();
    let mut next = || byte(rest.next()?.first()?);
    Some(match details {
        [5, index] => Ansi256Color(byte(index)?).into(),
        [2, .., red, green, blue] => RgbColor(byte(red)?, byte(green)?, byte(blue)?).into(),
        [] => match next()? {
            5 => Ansi256Color(next()?).into(),
            2 => RgbColor(next()?, next()?, next()?).into(),
            _ => return None,
        },
        _ => return None,
    })
}

impl Perform for Printer {
    fn print(&mut self, c: char) {
        if std::mem::take(&mut self.is_stale) {
            self.row.clear();
        }
        self.row.push((c, self.style));
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\t' => self.print('\t'),
            b'\r' => self.is_stale = true,
            b'\x08' => drop(self.row.pop()),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: u8) {
        match (action, intermediates, params.iter().next()) {
            (b'm', [], _) => self.restyle(params),
            (b'G', [], Some([0 | 1])) | (b'K', [], Some([1 | 2])) => self.is_stale = true,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::paint_all;
    use crate::style::{MUTED, PLAIN};

    #[test]
    fn colours_stay_from_line_to_line() {
        let exact = |color: Color| Style { fg: Ink::Exact(color), ..PLAIN };
        let red = exact(anstyle::AnsiColor::Red.into());
        let text =
            "a\x1b[1;31mb\nc\n\x1b[22md\x1b[38;5;99me\x1b[38:2::1:2:3mf\x1b[58;2;1;1;1;39mg\x1b[>4;1m\x1b[4m\x1b[mh";
        let last = Line::new("d", red).with("e", exact(Ansi256Color(99).into())).with("f", exact((1, 2, 3).into()));
        let expected =
            [Line::new("a", MUTED).with("b", red.bold()), Line::new("c", red.bold()), last.with("gh", MUTED)];
        assert_eq!(lines(text, MUTED), expected);
    }

    #[test]
    fn all_else_is_dropped_and_a_bar_keeps_its_last_state() {
        let cases = [
            ("\x1b]0;title\x07a\x1b[2J\x1b[Hb\x1bPq#0\x1b\\\x1b(Bc\x07\t日本", "abc\t日本\n"),
            ("\x1b]52;c;never ended\nnext", "\nnext\n"),
            ("10% of it\r50%\r100%\r\r\ndone\r\n", "100%\ndone\n"),
            ("one\x1b[2K\x1b[1Gtwo\x1b[K |\x08/\x08-", "two -\n"),
            ("\x1b[8mnot hidden \u{202e}", "not hidden �\n"),
        ];
        for (text, expected) in cases {
            assert_eq!(paint_all(&lines(text, PLAIN), true), expected, "{text:?}");
        }
    }
}
