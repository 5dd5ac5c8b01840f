//! Putting a command's arguments into a template.

use std::collections::HashMap;
use std::ops::Range;

enum Piece<'a> {
    Text(&'a str),
    /// `$1`, `$@`, `${2:-default}`, `${@:2:3}` and so on: some of the arguments, joined by spaces.
    Words {
        range: Range<usize>,
        default: &'a str,
    },
    /// `{{name}}`, and how it was written.
    Named {
        name: &'a str,
        written: &'a str,
    },
}

/// Fills the placeholders of `template` from `input`. What is put in is never searched for placeholders itself.
pub fn fill(template: &str, input: &str) -> String {
    let pieces = parse(template);
    let mut values: HashMap<&str, Option<String>> = HashMap::new();
    let mut names = Vec::new();
    for piece in &pieces {
        if let Piece::Named { name, .. } = piece
            && values.insert(name, None).is_none()
        {
            names.push(*name);
        }
    }

    let mut words = Vec::new();
    let mut rest = input.trim_start();
    while !rest.is_empty() {
        let name = &rest[..name_length(rest)];
        let word;
        if let (Some(value), Some(after)) = (values.get_mut(name), rest[name.len()..].strip_prefix('=')) {
            (word, rest) = next_word(after);
            *value = Some(word);
        } else {
            (word, rest) = next_word(rest);
            words.push(word);
        }
        rest = rest.trim_start();
    }

    names.retain(|name| values[name].is_none());
    // Words that no placeholder would take go to the last name, so that none is lost.
    let keeps_surplus = !pieces.iter().any(|piece| matches!(piece, Piece::Words { .. }));
    for (index, name) in names.iter().enumerate().take(words.len()) {
        let end = if keeps_surplus && index + 1 == names.len() { words.len() } else { index + 1 };
        values.insert(name, Some(words[index..end].join(" ")));
    }

    let last_taken = pieces.iter().filter_map(|piece| match piece {
        Piece::Words { range, .. } => Some(range.end.max(names.len())),
        _ => None,
    });
    let surplus = match last_taken.max() {
        None if values.is_empty() => input.trim().to_owned(),
        None if !names.is_empty() => String::new(),
        taken => words.get(taken.unwrap_or(0)..).unwrap_or_default().join(" "),
    };

    let mut prompt = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => prompt += text,
            Piece::Named { name, written } => prompt += values[name].as_deref().unwrap_or(written),
            Piece::Words { range, default } => {
                let text = words.get(range.start..range.end.min(words.len())).unwrap_or_default().join(" ");
                prompt += if text.is_empty() { default } else { &text };
            }
        }
    }
    if surplus.is_empty() { prompt } else { format!("{prompt}\n\n{surplus}") }
}

/// The first word of `input`, and what follows it. A quote counts only at the start of a word, and only if it closes.
fn next_word(input: &str) -> (String, &str) {
    let (mut word, rest) = quoted(input).unwrap_or((String::new(), input));
    let (tail, rest) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
    word += tail;
    (word, rest)
}

fn quoted(input: &str) -> Option<(String, &str)> {
    let (quote, inner) = input.split_at_checked(1).filter(|(first, _)| matches!(*first, "\"" | "'"))?;
    let (end, _) = inner.match_indices(quote).find(|(at, _)| !inner[..*at].ends_with('\\'))?;
    Some((inner[..end].replace(&format!("\\{quote}"), quote), &inner[end + 1..]))
}

fn parse(template: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some(start) = rest.find(['$', '{']) {
        let (text, marked) = rest.split_at(start);
        // `${{ name }}` belongs to some other language, such as GitHub's workflows.
        let (literal, after) = marked.split_at(if marked.starts_with("${{") { 3 } else { 1 });
        let (piece, after) = positional(marked).or_else(|| named(marked)).unwrap_or((Piece::Text(literal), after));
        pieces.extend([Piece::Text(text), piece]);
        rest = after;
    }
    pieces.push(Piece::Text(rest));
    pieces
}

fn positional(text: &str) -> Option<(Piece<'_>, &str)> {
    let (range, default, rest) = if let Some((first, rest)) = text.strip_prefix("${@:").and_then(number) {
        let (length, rest) = rest.strip_prefix(':').and_then(number).unwrap_or((usize::MAX, rest));
        let start = first.saturating_sub(1);
        (start..start.saturating_add(length), "", rest.strip_prefix('}')?)
    } else if let Some((range, rest)) = text.strip_prefix("${").and_then(selector) {
        let (default, rest) = rest.strip_prefix(":-")?.split_once('}')?;
        (range, default, rest)
    } else {
        let (range, rest) = selector(text.strip_prefix('$')?)?;
        (range, "", rest)
    };
    Some((Piece::Words { range, default }, rest))
}

/// The words that `@`, `ARGUMENTS` or a number counted from 1 stands for.
fn selector(text: &str) -> Option<(Range<usize>, &str)> {
    match text.strip_prefix('@').or_else(|| text.strip_prefix("ARGUMENTS")) {
        Some(rest) => Some((0..usize::MAX, rest)),
        None => number(text).map(|(position, rest)| (position.saturating_sub(1)..position, rest)),
    }
}

fn number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (!digits.is_empty()).then(|| (digits.parse().unwrap_or(usize::MAX), rest))
}

fn named(text: &str) -> Option<(Piece<'_>, &str)> {
    let inner = text.strip_prefix("{{")?.trim_start_matches(' ');
    let (name, rest) = inner.split_at(name_length(inner));
    let rest = rest.trim_start_matches(' ').strip_prefix("}}").filter(|_| !name.is_empty())?;
    Some((Piece::Named { name, written: &text[..text.len() - rest.len()] }, rest))
}

fn name_length(text: &str) -> usize {
    text.find(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | '-')).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::fill;

    fn check(cases: &[(&str, &str, &str)]) {
        for (template, input, prompt) in cases {
            assert_eq!(fill(template, input), *prompt, "{template} with {input}");
        }
    }

    #[test]
    fn positions_slices_and_defaults() {
        check(&[
            ("$2|$1|$3|$0", "a b", "b|a||"),
            ("$@|$ARGUMENTS", " a \n b ", "a b|a b"),
            ("${1:-x}|${2:-y}|${3:-$1}", "a ''", "a|y|$1"),
            ("${@:-none}|${ARGUMENTS:-nil}", "", "none|nil"),
            ("${@:2}|${@:2:1}|${@:0:2}|${@:9}|${@:1:0}", "a b c", "b c|b|a b||"),
            ("$99999999999999999999999|${@:2:99999999999999999999999}", "a b", "|b"),
            ("$HOME ${1} ${@:x} ${1:-open $", "", "$HOME ${1} ${@:x} ${1:-open $"),
        ]);
    }

    #[test]
    fn a_quote_counts_at_the_start_of_a_word_if_it_closes() {
        check(&[
            ("$1|$2", r#""a b" 'c "d"'"#, r#"a b|c "d""#),
            ("$1|$2", "doesn't won't", "doesn't|won't"),
            ("$1|$2", r#""open ended"#, r#""open|ended"#),
            ("$1|$2", r#""a \"b\" \c"d é"#, r#"a "b" \cd|é"#),
        ]);
    }

    #[test]
    fn names_are_filled_by_name_then_in_order() {
        check(&[
            ("{{a}}|{{ b }}|{{a}}", "1 2", "1|2|1"),
            ("{{a}}|{{b}}", "1 a='x y'", "x y|1"),
            ("{{a}}|{{ b }}", "1", "1|{{ b }}"),
            ("{{a}}|{{b}}", "1 2 3", "1|2 3"),
            ("{{a}}|{{b}}", "a= c=1", "|c=1"),
            ("{{a}}|$@", "1 2", "1|1 2"),
            ("${{ a }} {{}} {{a.b}} {{{c}}}", "1", "${{ a }} {{}} {{a.b}} {1}"),
        ]);
    }

    #[test]
    fn what_is_past_the_last_placeholder_follows_the_text() {
        check(&[
            ("Review.", "only 'the  parser'", "Review.\n\nonly 'the  parser'"),
            ("Review $1.", "a.rs but gently", "Review a.rs.\n\nbut gently"),
            ("Review {{a}}.", "a=1 gently", "Review 1.\n\ngently"),
        ]);
    }

    #[test]
    fn arguments_arrive_as_typed_whatever_they_hold() {
        let mut random = fastrand::Rng::with_seed(7);
        let parts = ["$", "1", "@", "{", "}", "{{", "}}", "x", ":", "-", "é", "'", " ", "ARGUMENTS", "=", "\n"];
        let mut noise = || (0..random.usize(..10)).map(|_| parts[random.usize(..parts.len())]).collect::<String>();
        for _ in 0..2000 {
            let (first, second) = (noise(), noise());
            assert_eq!(fill("<$1|{{x}}>", &format!("\"{first}\" x=\"{second}\"")), format!("<{first}|{second}>"));
            assert!(fill(&format!("{first}."), &second).contains('.'));
        }
    }

    #[test]
    fn fuzz_a_template_and_its_arguments() {
        let sample = "$1 $@ ${2:-b} ${@:2} ${@:1:3} {{ c }} $ARGUMENTS\nx 'y z' c=\"d\\\"e\"";
        qed_fuzz::text(2000, &[sample], |text| {
            let (template, input) = text.split_once('\n').unwrap_or((text, ""));
            assert!(fill(&format!("{template}."), input).contains('.'));
        });
    }
}
