//! The kinds of damage.

use std::ops::Range;

use fastrand::Rng;

/// Among them are letters whose other case has another length, and characters of no, one and two cells.
const AWKWARD: &str = "\0¦\n¦\r¦\r\n¦\t¦ ¦\x1b¦\x1b[¦\x7f¦\u{85}¦\u{9b}¦\u{a0}¦\u{feff}¦\u{2028}¦\u{202e}¦\u{200d}¦\u{301}¦\
    \u{fe0f}¦\u{3000}¦é¦İ¦ẞ¦\u{212a}¦٣¦漢¦🦀¦\"¦'¦`¦\\¦(¦)¦[¦]¦{¦}¦<¦>¦$¦%¦#¦*¦-¦:¦;¦,¦.¦/¦=¦|¦&¦!¦@¦~¦\\ud800";
/// What stands in for a whole word, number or string, so that the syntax around it survives.
const VALUES: &str = "0 1 -1 0.5 255 256 65536 4294967295 4294967296 9223372036854775807 18446744073709551615 \
    99999999999999999999999 1e308 -1e308 1e999 NaN null true [] {} [[]] [null] \"\" \"é\"";

pub fn mutant(samples: &[&[u8]], random: &mut Rng) -> Vec<u8> {
    let mut input = pick(samples, random).to_vec();
    for _ in 0..=random.usize(..4) * random.usize(..3) {
        let (donor, span) = (pick(samples, random), span(&input, random));
        let (place, there) = (span.start..span.start, &input[span.clone()]);
        let (range, new) = match random.u8(..16) {
            0 => (span.start..input.len(), Vec::new()),
            1 | 2 => (span, Vec::new()),
            3 => (place, vec![random.u8(..)]),
            4 if input.len() < 1 << 14 => (place, there[..there.len().min(40)].repeat(random.usize(..200))),
            5..=7 => (place, one_of(AWKWARD, '¦', random)),
            8 => (span, one_of(AWKWARD, '¦', random)),
            9..=11 => (token(&input, span.start), one_of(VALUES, ' ', random)),
            12 | 13 => (token(&input, span.start), donor[token(donor, random.usize(..=donor.len()))].to_vec()),
            _ => (place, donor[self::span(donor, random)].to_vec()),
        };
        input.splice(range, new);
    }
    input
}

fn pick<'a>(samples: &[&'a [u8]], random: &mut Rng) -> &'a [u8] {
    samples[random.usize(..samples.len())]
}

fn one_of(list: &str, separator: char, random: &mut Rng) -> Vec<u8> {
    list.split(separator).nth(random.usize(..list.split(separator).count())).unwrap_or_default().into()
}

/// A few bytes, or a whole line.
fn span(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let at = random.usize(..=bytes.len());
    match random.u8(..4) {
        0 => {
            let line = around(bytes, at, |byte| byte != b'\n');
            line.start..bytes.len().min(line.end + 1)
        }
        size => at..bytes.len().min(at + random.usize(1..=4_usize.pow(size.into()) / 2)),
    }
}

/// The word or number at `at`, with its quotes if it has both.
fn token(bytes: &[u8], at: usize) -> Range<usize> {
    let word = around(bytes, at, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_quoted = bytes[..word.start].ends_with(b"\"") && bytes[word.end..].starts_with(b"\"");
    if is_quoted { word.start - 1..word.end + 1 } else { word }
}

fn around(bytes: &[u8], at: usize, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    let before = bytes[..at].iter().rev().take_while(|byte| belongs(**byte)).count();
    at - before..at + bytes[at..].iter().take_while(|byte| belongs(**byte)).count()
}
