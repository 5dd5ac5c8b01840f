//! Text pasted from a web page is laid out with no-break spaces, which YAML takes for letters. One in a value is meant.

use std::borrow::Cow;

const NO_BREAK: char = '\u{a0}';
const BLANKS: [char; 2] = [' ', NO_BREAK];

/// Makes spaces of those that lay the text out.
pub fn mend_layout(text: &str) -> Cow<'_, str> {
    if !text.contains(NO_BREAK) {
        return text.into();
    }
    let mut mended = String::new();
    // The column of the key whose block of text is being read.
    let mut block = None;
    for line in text.split_inclusive('\n') {
        let indent = line.len() - line.trim_start_matches(' ').len();
        if block.is_some_and(|column| indent > column) || line.trim_ascii().is_empty() {
            mended += line;
            continue;
        }
        let (key, value) = split(line);
        let lead = &line[..line.len() - value.len()];
        if block.is_some_and(|column| line.chars().take_while(|it| BLANKS.contains(it)).count() > column) {
            let words = line.trim_start_matches(BLANKS);
            mended += &line[..line.len() - words.len()].replace(NO_BREAK, " ");
            mended += &if line.contains(' ') { words.into() } else { words.replace(NO_BREAK, " ") };
            continue;
        }
        block = value.starts_with(['|', '>']).then(|| {
            let column = line[..line.len() - key.len()].chars().count();
            if key.len() > value.len() { column } else { lead.chars().take_while(|it| BLANKS.contains(it)).count() }
        });
        // Some pages have no other kind of space.
        if lead.contains(NO_BREAK) && !line.contains(' ') {
            mended += &line.replace(NO_BREAK, " ");
        } else {
            mended += &lead.replace(NO_BREAK, " ");
            mend_value(value, &mut mended);
        }
    }
    mended.into()
}

/// The line from its key on, past the indentation and dashes, and from its value on. With no key they are the same.
fn split(line: &str) -> (&str, &str) {
    fn after_blanks(text: &str) -> Option<&str> {
        Some(text.strip_prefix(BLANKS)?.trim_start_matches(BLANKS))
    }
    let mut key = line.trim_start_matches(BLANKS);
    while let Some(rest) = key.strip_prefix('-').and_then(after_blanks) {
        key = rest;
    }
    let after_name = key.trim_start_matches(|it: char| it.is_alphanumeric() || "-_.".contains(it));
    (key, after_name.strip_prefix(':').and_then(after_blanks).unwrap_or(key))
}

/// Outside quotes, those after the value are layout, and so are those between the parts of `[a, b]` or `{a: b}`.
fn mend_value(value: &str, mended: &mut String) {
    let comment = [" # ", "\u{a0}#\u{a0}", "\u{a0}# "].into_iter().filter_map(|start| value.find(start)).min();
    let end = value[..comment.unwrap_or(value.len())].trim_end().len();
    let is_flow = value.starts_with(['[', '{']);
    let (mut quote, mut is_between) = (None, true);
    let mut letters = value.char_indices();
    while let Some((at, letter)) = letters.next() {
        let is_layout = letter == NO_BREAK && quote.is_none() && (is_between || at >= end);
        mended.push(if is_layout { ' ' } else { letter });
        match (quote, letter) {
            (Some('"'), '\\') => mended.extend(letters.next().map(|(_, escaped)| escaped)),
            (Some(opening), _) => quote = quote.filter(|_| letter != opening),
            (None, '"' | '\'') if is_between => quote = Some(letter),
            (None, ' ' | NO_BREAK) => {}
            (None, _) => is_between = is_flow && ",:[{".contains(letter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In each text, `_` is a no-break space that must go and `~` one that must stay.
    #[test]
    fn only_layout_changes() {
        for text in [
            "goal: Écris «~oui~»~: 1~000 et bug~#12\n",
            "checks:\n__- contains:a.txt:1~000\n__-_'grep \"a:~b\" c'_\r\n",
            "goal:_Mend_it\ntasks:\n__-_id:_a\n____goal:_|\n______Do_it\n____after:_[b,_c]\n",
            "checks: [a~b,_\"c,~\\\"~d\", 'e''~,~f']_ _# why\nturns: 5_\n",
            "goal: |\n  ~a:~b~\n\n  -~c\nturns:_5\n",
            "tasks:\n  - goal: >\n      a:~b\n    id:_a\n  - |\n   ~a\n",
            "goal: |\n__a:~b 1~000\n",
        ] {
            let (given, wanted) = (text.replace(['_', '~'], "\u{a0}"), text.replace('_', " ").replace('~', "\u{a0}"));
            assert_eq!(mend_layout(&given), wanted);
        }
    }
}
