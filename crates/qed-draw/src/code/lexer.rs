//! Splits one line into tokens, and gives each its role.

use super::language::{Kind, Language, Region};
use crate::Line;
use crate::Role::{self, *};

/// What a line leaves open for the next.
#[derive(Clone, Default)]
pub(super) struct State {
    /// With its depth.
    region: Option<(Region, usize)>,
    /// The word that ends it.
    heredoc: Option<String>,
    in_tag: bool,
    /// Whether a shell's command has had its name.
    in_command: bool,
}

pub(super) struct Lexer<'a> {
    language: &'a Language,
    state: &'a mut State,
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(language: &'a Language, state: &'a mut State, text: &'a str) -> Self {
        Self { language, state, text, at: 0 }
    }

    pub fn run(mut self) -> Line {
        if let Some(role) = self.whole_line() {
            return Line::new(self.text, role.text());
        }
        let mut line = Line::default();
        while self.at < self.text.len() {
            let start = self.at;
            let role = self.token();
            // Spaces go with the token before them, which halves the spans.
            self.skip_while(char::is_whitespace);
            line.push(&self.text[start..self.at], role.map_or(crate::style::PLAIN, Role::text));
        }
        self.state.in_command &= self.text.ends_with('\\');
        line
    }

    fn whole_line(&mut self) -> Option<Role> {
        if let Some(end) = self.state.heredoc.take() {
            self.state.heredoc = (self.text.trim().trim_end_matches(';') != end).then_some(end);
            return Some(SyntaxString);
        }
        let start = self.language.starts.iter().find(|(start, _)| self.text.starts_with(start));
        start.filter(|_| self.state.region.is_none()).map(|(_, role)| *role)
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn skip_while(&mut self, is_in: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !is_in(c)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Moves past at least one character.
    fn token(&mut self) -> Option<Role> {
        let (language, rest, before) = (self.language, self.rest(), &self.text[..self.at]);
        if let Some((region, depth)) = self.state.region.take() {
            return Some(self.region(region, depth));
        }
        if let Some(&region) = language.regions.iter().find(|region| self.opens(region)) {
            self.at += region.open.len();
            let role = self.region(region, 1);
            return Some(if role == SyntaxString && self.is_key() { SyntaxVariable } else { role });
        }
        let first = rest.chars().next()?;
        let after = &rest[first.len_utf8()..];
        if language.has_tags && !self.state.in_tag {
            self.state.in_tag = first == '<' && after.starts_with(|c: char| c.is_alphabetic() || "/!?".contains(c));
            self.at += first.len_utf8();
            let is_tag = self.state.in_tag;
            self.skip_while(|c| if is_tag { is_letter(c) || "/!?-:.".contains(c) } else { c != '<' });
            return is_tag.then_some(SyntaxKeyword);
        }
        if is_letter(first) {
            return self.word(first);
        }
        if let Some(length) = self.character().or_else(|| self.heredoc()) {
            self.at += length;
            return Some(SyntaxString);
        }
        self.at += first.len_utf8();
        if language.sigils.contains(first) && after.starts_with(is_letter) {
            self.skip_while(is_letter);
            return Some(SyntaxVariable);
        }
        match first {
            '>' | '/' if self.state.in_tag => {
                self.state.in_tag = first != '>';
                return Some(SyntaxKeyword);
            }
            // A quote that is escaped opens nothing.
            '\\' if after.starts_with(['"', '\'', '`']) => self.at += 1,
            '|' | ';' | '(' | '&' if !before.ends_with('>') => self.state.in_command = false,
            _ => {}
        }
        match first {
            _ if first.is_whitespace() || language.is_prose => None,
            '(' | ')' | '[' | ']' | '{' | '}' | ',' | ';' | '.' | ':' => Some(SyntaxPunctuation),
            _ => Some(SyntaxOperator),
        }
    }

    fn opens(&self, region: &Region) -> bool {
        let (language, before) = (self.language, &self.text[..self.at]);
        self.rest().starts_with(region.open)
            && match region.kind {
                Kind::Comment | Kind::Nested => !language.is_spaced || !before.ends_with(|c: char| !c.is_whitespace()),
                // Elsewhere it divides.
                Kind::Regex => before.trim_end().ends_with(['(', ',', '=', ':', '[', '!', '&', '|', '?', '~']),
                _ if language.has_tags => self.state.in_tag,
                // In prose, that is an apostrophe.
                _ => !(language.is_prose && before.ends_with(is_letter)),
            }
    }

    /// Moves to the region's end, or else to the line's.
    fn region(&mut self, region: Region, mut depth: usize) -> Role {
        let Region { kind, open, close } = region;
        let has_escapes = matches!(kind, Kind::String | Kind::Text | Kind::Regex);
        while depth > 0 && self.at < self.text.len() {
            let rest = &self.text.as_bytes()[self.at..];
            let (length, change) = match rest {
                [b'\\', ..] if has_escapes => (2, 0),
                _ if !close.is_empty() && rest.starts_with(close.as_bytes()) => (close.len(), -1),
                _ if kind == Kind::Nested && rest.starts_with(open.as_bytes()) => (open.len(), 1),
                _ => (1, 0),
            };
            (self.at, depth) = (self.text.len().min(self.at + length), depth.saturating_add_signed(change));
        }
        let goes_on = depth > 0 && !close.is_empty() && !matches!(kind, Kind::String | Kind::Regex);
        self.state.region = goes_on.then_some((region, depth));
        if matches!(kind, Kind::Comment | Kind::Nested) { SyntaxComment } else { SyntaxString }
    }

    fn word(&mut self, first: char) -> Option<Role> {
        let (language, start) = (self.language, self.at);
        let is_member = self.text[..start].ends_with('.') && !self.text[..start].ends_with("..");
        let word = self.skip_while(|c| is_letter(c) || language.joiners.contains(c));
        let known = match language.ignores_case {
            true => language.words.get(word.to_ascii_lowercase().as_str()),
            false => language.words.get(word),
        };
        let known = known.copied().filter(|_| !is_member);
        if language.has_commands {
            let is_setting = self.rest().starts_with('=');
            let is_first = !self.state.in_command && !self.text[..start].ends_with(['=', '{']);
            let leads_on = known.is_some() && !matches!(word, "for" | "case" | "select" | "export" | "local");
            self.state.in_command |= is_first && !is_setting && !leads_on;
            return if is_setting { Some(SyntaxVariable) } else { is_first.then_some(known.unwrap_or(SyntaxFunction)) };
        }
        match known {
            _ if self.state.in_tag || self.is_key() => Some(SyntaxVariable),
            Some(role) => Some(role),
            None if first.is_ascii_digit() => Some(SyntaxNumber),
            None if language.is_prose => None,
            None if self.rest().starts_with('(') || self.rest().starts_with("!(") => Some(SyntaxFunction),
            None if !language.has_capital_types || !first.is_uppercase() => None,
            None => Some(if word.len() == 1 || word.contains(char::is_lowercase) { SyntaxType } else { SyntaxNumber }),
        }
    }

    /// Whether the token that ends here names a value.
    fn is_key(&self) -> bool {
        let after = self.rest().trim_start().strip_prefix(|c| self.language.key_marks.contains(c));
        after.is_some_and(|after| !after.starts_with("//"))
    }

    /// The length of a literal such as `'a'` or `'\u{1b}'`, where a lone quote means something else.
    fn character(&self) -> Option<usize> {
        let inside = self.rest().strip_prefix('\'').filter(|_| self.language.has_characters)?;
        let (skipped, most) = if inside.starts_with('\\') { (2, 9) } else { (1, 1) };
        inside.char_indices().skip(skipped).take(most).find(|(_, c)| *c == '\'').map(|(end, _)| end + 2)
    }

    /// The length of an opener such as `<<-'END'`.
    fn heredoc(&mut self) -> Option<usize> {
        let rest = self.rest().strip_prefix("<<").filter(|_| self.language.has_heredocs)?;
        let rest = rest.strip_prefix(['<', '-', '~']).unwrap_or(rest);
        let rest = rest.strip_prefix(' ').filter(|_| self.language.has_commands).unwrap_or(rest);
        let name = rest.strip_prefix(['\'', '"']).unwrap_or(rest);
        let after = name.trim_start_matches(|c: char| c.is_ascii_uppercase() || c == '_');
        let end = &name[..name.len() - after.len()];
        let is_string =
            self.language.has_commands && self.rest().starts_with("<<<") || self.text[..self.at].ends_with('<');
        (!end.is_empty() && !after.starts_with(is_letter) && !is_string).then(|| {
            self.state.heredoc = Some(end.to_owned());
            self.rest().len() - after.strip_prefix(['\'', '"']).unwrap_or(after).len()
        })
    }
}

/// Whatever is not ASCII counts, so that no grapheme is split.
fn is_letter(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii()
}
