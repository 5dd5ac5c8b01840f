//! Moves the tests of one version of a Rust file into another.

mod items;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;

use items::{Body, Item};

/// `code` with the tests of `tests` in place of its own, or `None` if they are the same.
pub fn splice(tests: &str, code: &str) -> Option<String> {
    if !may_have_tests(tests) && !may_have_tests(code) {
        return None;
    }
    // The work may be to mend a syntax error, which leaves the tests at the end of the file readable.
    let tail = || tests.find("#[cfg(test)]").map_or("", |start| &tests[start..]);
    let readable = items::parse(tests).map(|body| (tests, body)).or_else(|| {
        let has_no_others = !tests[..tests.len() - tail().len()].contains("#[test]");
        Some((tail(), items::parse(tail()).filter(|_| has_no_others)?))
    });
    let spliced = match (readable, items::parse(code)) {
        (Some((tests, from)), Some(into)) if !from.is_all_tests() => Splice { tests, code }.text(&from, &into),
        _ => tests.to_owned(),
    };
    (spliced != code).then_some(spliced)
}

/// As [`splice`], but only if both can be read, so that nothing of `tests` comes along except its tests.
pub fn graft_rust_tests(tests: &str, code: &str) -> Option<String> {
    items::parse(tests).and(items::parse(code)).and_then(|_| splice(tests, code))
}

pub fn has_tests(text: &str) -> bool {
    splice(text, "").is_some()
}

/// The names of a file's tests, by which it is known again under another name.
pub fn test_names(text: &str) -> BTreeSet<String> {
    let mut open: Vec<_> = items::parse(text).into_iter().collect();
    let mut names = BTreeSet::new();
    while let Some(body) = open.pop() {
        for item in body.items {
            let has_examples = !examples(text, &item.docs).is_empty();
            names.extend((has_examples || item.is_test && item.key.starts_with("fn ")).then_some(item.key));
            open.extend(item.body);
        }
    }
    names
}

fn may_have_tests(text: &str) -> bool {
    ["test", "```", "~~~", "#![cfg", "macro_rules", " as ", "quickcheck", "bench"]
        .iter()
        .any(|mark| text.contains(mark))
}

struct Splice<'a> {
    tests: &'a str,
    code: &'a str,
}

type Edits = Vec<(Range<usize>, String)>;

impl Splice<'_> {
    fn text(&self, from: &Body, into: &Body) -> String {
        let mut edits = Edits::new();
        self.body(from, into, &mut edits);
        edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut text, mut done) = (String::new(), 0);
        for (range, replacement) in edits {
            text.extend([&self.code[done..range.start.max(done)], &replacement]);
            done = done.max(range.end);
        }
        text + &self.code[done..]
    }

    fn body(&self, from: &Body, into: &Body, edits: &mut Edits) {
        self.docs(&from.docs, &into.docs, into.range.start, edits);
        let mut namesakes = HashMap::<_, [VecDeque<usize>; 2]>::new();
        for (at, item) in from.items.iter().enumerate() {
            namesakes.entry(&item.key).or_default()[usize::from(item.is_test)].push_back(at);
        }
        let mut take = |item: &Item, is_test: bool| namesakes.get_mut(&item.key)?[usize::from(is_test)].pop_front();
        // Like goes with like. What is then left may be a test that lost its attribute.
        let alike: Vec<_> = into.items.iter().map(|item| take(item, item.is_test)).collect();
        let mut is_placed = vec![false; from.items.len()];
        for (item, alike) in into.items.iter().zip(alike) {
            let partner = alike.or_else(|| take(item, !item.is_test));
            partner.into_iter().for_each(|at| is_placed[at] = true);
            match partner.map(|at| &from.items[at]) {
                Some(old) if old.is_test || item.is_test => {
                    edits.push((item.range.clone(), self.with_moved_imports(old, item, from)));
                }
                None if item.is_test => edits.push((self.with_its_lines(&item.range), String::new())),
                old => {
                    self.docs(old.map_or(&None, |old| &old.docs), &item.docs, item.range.start, edits);
                    if let Some(inner) = &item.body {
                        self.body(old.and_then(|old| old.body.as_ref()).unwrap_or(&Body::default()), inner, edits);
                    }
                }
            }
        }
        let end = into.items.last().map_or(into.range.end, |item| item.range.end);
        for (item, _) in from.items.iter().zip(is_placed).filter(|(_, is_placed)| !is_placed) {
            if let Some(lost) = self.tests_of(item) {
                let after = if into.items.is_empty() { "\n" } else { "" };
                edits.push((end..end, format!("\n\n{}{lost}{after}", indent(self.tests, item.range.start))));
            }
        }
    }

    /// What has to come back of an item that is gone. A condition on the whole module does not.
    fn tests_of(&self, item: &Item) -> Option<String> {
        if item.is_test {
            return (!item.key.starts_with("#![")).then(|| self.tests[item.range.clone()].to_owned());
        }
        let body = item.body.as_ref()?;
        let tests: Vec<_> = body.items.iter().filter_map(|item| self.tests_of(item)).collect();
        let head = &self.tests[item.range.start..body.range.start];
        (!tests.is_empty()).then(|| format!("{head}\n{}\n}}", tests.join("\n")))
    }

    /// Prose may change and new examples may come, but those that were there stay.
    fn docs(&self, from: &Option<Range<usize>>, into: &Option<Range<usize>>, start: usize, edits: &mut Edits) {
        let now = examples(self.code, into);
        if let Some(old) = from.as_ref().filter(|_| !examples(self.tests, from).iter().all(|old| now.contains(old))) {
            let range = into.clone().unwrap_or(start..start);
            let after = if self.ends_line(&range) { String::new() } else { format!("\n{}", indent(self.code, start)) };
            edits.push((range, format!("{}{after}", &self.tests[old.clone()])));
        }
    }

    /// The `old` tests, with the imports that have moved into their module from its parent, which no longer needs
    /// them. No other new import comes along, since it could shadow what is being tested.
    fn with_moved_imports(&self, old: &Item, new: &Item, parent: &Body) -> String {
        let (before, now) = (&self.tests[old.range.clone()], &self.code[new.range.clone()]);
        let Some(open) = before.strip_suffix('}').filter(|_| old.key.starts_with("mod ")) else {
            return before.to_owned();
        };
        let imports =
            parent.items.iter().filter(|item| item.key.starts_with("use ")).map(|item| &self.tests[item.range.clone()]);
        let moved: String = imports.filter(|import| now.contains(import) && !before.contains(import)).collect();
        format!("{open}{moved}}}")
    }

    /// Takes the blank lines before it too, unless that would pull other code up into a comment.
    fn with_its_lines(&self, range: &Range<usize>) -> Range<usize> {
        if self.ends_line(range) { self.code[..range.start].trim_end().len()..range.end } else { range.clone() }
    }

    fn ends_line(&self, range: &Range<usize>) -> bool {
        self.code[range.end..].starts_with(['\r', '\n'])
    }
}

fn indent(text: &str, at: usize) -> &str {
    &text[text[..at].trim_end_matches([' ', '\t']).len()..at]
}

/// The fenced blocks of a doc comment, each with its opening line, which says how it is run.
fn examples<'a>(text: &'a str, docs: &Option<Range<usize>>) -> Vec<Vec<&'a str>> {
    let (mut examples, mut open) = (Vec::new(), None::<Vec<_>>);
    for line in text[docs.clone().unwrap_or_default()].lines() {
        let line = line.trim().trim_start_matches(['/', '!', '*', ' ']);
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        match &mut open {
            Some(_) if is_fence => examples.extend(open.take()),
            Some(example) => example.push(line),
            None => open = is_fence.then(|| vec![line]),
        }
    }
    examples.extend(open);
    examples
}
