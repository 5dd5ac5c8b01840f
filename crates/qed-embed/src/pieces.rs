//! How each family of tokenizers cuts a text into words, before it looks any of them up.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup as Group, UnicodeGeneralCategory};

const CONTRACTIONS: [&str; 7] = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d"];

/// Runs of letters, of digits, of other signs or of spaces. A space goes with the run that follows it.
pub fn gpt2_words(mut text: &str) -> Vec<Cow<'_, str>> {
    let class = |c: char| match c.general_category_group() {
        _ if c.is_whitespace() => None,
        group @ (Group::Letter | Group::Number) => Some(group),
        _ => Some(Group::Other),
    };
    let mut words = Vec::new();
    while !text.is_empty() {
        let body = text.strip_prefix(' ').unwrap_or(text);
        let run = body.chars().next().and_then(class);
        let rest = body.trim_start_matches(|c| class(c) == run);
        let mut end = text.len() - rest.len();
        if let Some(contraction) = CONTRACTIONS.iter().find(|it| text.starts_with(**it)) {
            end = contraction.len();
        } else if run.is_none() && !rest.is_empty() {
            end = text[..end].char_indices().next_back().map(|(last, _)| last).filter(|last| *last > 0).unwrap_or(end);
        }
        words.push(text[..end].into());
        text = &text[end..];
    }
    words
}

/// The letter that stands for each byte in a byte-level vocabulary.
pub fn byte_letters() -> impl Iterator<Item = (u8, char)> {
    let mut stand_ins = '\u{100}'..;
    (0..=u8::MAX).filter_map(move |byte| match byte {
        b'!'..=b'~' | 0xa1..=0xac | 0xae.. => Some((byte, char::from(byte))),
        _ => Some((byte, stand_ins.next()?)),
    })
}

/// What lies between spaces. Punctuation and ideographs stand alone, and control characters are dropped.
pub fn bert_words(text: &str) -> Vec<Cow<'_, str>> {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        let group = c.general_category_group();
        let is_ideograph =
            matches!(u32::from(c), 0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x2fa1f);
        if c.is_ascii_punctuation() || group == Group::Punctuation || is_ideograph {
            spaced.extend([' ', c, ' ']);
        } else if matches!(c, '\t' | '\n' | '\r') || (group != Group::Other && c != char::REPLACEMENT_CHARACTER) {
            spaced.push(c);
        }
    }
    spaced.split_whitespace().map(|word| word.to_owned().into()).collect()
}

pub fn lowercase_without_accents(text: &str) -> String {
    text.nfd()
        .filter(|c| c.general_category() != GeneralCategory::NonspacingMark)
        .flat_map(char::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_cut_as_gpt2_cuts_them() {
        let words = gpt2_words("it's  x2 +=\n\n\tnaïve ");
        assert_eq!(words, ["it", "'s", " ", " x", "2", " +=", "\n\n", "\t", "naïve", " "]);
    }
}
