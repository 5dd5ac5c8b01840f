//! What the tests of drawing share, here and in `qed-tui`.

use crate::Look;

pub fn look(width: usize) -> Look {
    Look { width, height: 24, color: true, has_panels: false, cwd: "/project".into() }
}

/// `text` cut at random character boundaries.
pub fn chunks<'a>(mut text: &'a str, longest: usize, random: &mut fastrand::Rng) -> Vec<&'a str> {
    let mut chunks = Vec::new();
    while !text.is_empty() {
        let (chunk, rest) = text.split_at(text.ceil_char_boundary(random.usize(1..=longest)));
        chunks.push(chunk);
        text = rest;
    }
    chunks
}

/// A jumble of Markdown's punctuation and of characters that are awkward on a terminal.
pub fn jumble(pieces: usize, random: &mut fastrand::Rng) -> String {
    const PIECES: &str = "\n¦\n¦\n\n¦\r\n¦ ¦ ¦    ¦\t¦word¦two words ¦- ¦1. ¦- [x] ¦> ¦# ¦```¦\n```\n¦`¦*¦**¦_¦~~¦[¦](u)¦<b>¦\
        &amp;¦&#27;[2J¦\\¦---¦===¦|¦\n|a|b|\n|-|-:|\n¦日本語¦🦀¦e\u{301}¦\x1b[2J¦\x1b]0;x\x07¦\r¦\u{202e}";
    let choices: Vec<&str> = PIECES.split('¦').collect();
    let mut piece = || match random.usize(..30) {
        0 => "some long prose ".repeat(random.usize(..40)),
        _ => choices[random.usize(..choices.len())].to_owned(),
    };
    (0..pieces).map(|_| piece()).collect()
}

/// Tall enough never to scroll.
pub fn emulator(width: usize) -> vt100::Parser {
    let cells = |count: usize| (count as u16).try_into().expect("a screen has cells");
    vt100::Parser::new(cells(2000), cells(width), 0)
}
