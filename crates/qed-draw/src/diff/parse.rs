//! Reads both forms of diff into the same rows.

use std::ops::Range;

use crate::harmless;

pub(super) enum Row<'a> {
    File(&'a str),
    /// Lines that are left out, and what those after them belong to.
    Gap(&'a str),
    Code(Code),
    Other(&'a str),
}

pub(super) struct Code {
    pub sign: Sign,
    pub number: usize,
    /// As it will be shown.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    Same,
    Removed,
    Added,
}

impl Row<'_> {
    fn of(sign: Sign, number: usize, text: &str) -> Self {
        Self::Code(Code { sign, number, text: harmless(text).replace('\t', "    ") })
    }

    pub fn code(&self) -> Option<&Code> {
        if let Self::Code(code) = self { Some(code) } else { None }
    }
}

fn signed(line: &str) -> Option<(Sign, &str)> {
    match line.split_at_checked(1).unwrap_or((line, "")) {
        ("+", text) => Some((Sign::Added, text)),
        ("-", text) => Some((Sign::Removed, text)),
        // Editors trim the space that is all of an empty line.
        (" " | "", text) => Some((Sign::Same, text)),
        _ => None,
    }
}

pub(super) fn numbered(text: &str) -> Vec<Row<'_>> {
    let row = |line| {
        let (sign, rest) = signed(line)?;
        let (number, text) = rest.trim_start().split_once(' ').unwrap_or((rest.trim_start(), ""));
        if number == "..." { Some(Row::Gap("")) } else { Some(Row::of(sign, number.parse().ok()?, text)) }
    };
    let mut rows: Vec<_> = text.lines().map(|line| row(line).unwrap_or(Row::Other(line))).collect();
    // The numbers tell that there is more above and below.
    rows.pop_if(|row| matches!(row, Row::Gap(_)));
    rows.drain(..usize::from(matches!(rows.first(), Some(Row::Gap(_)))));
    rows
}

pub(super) fn unified(text: &str) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    // The numbers that are still to come in the hunk. Only they tell a removed `-- x` from a file's header.
    let (mut old, mut new) = (0..0, 0..0);
    let (mut file, mut is_first_hunk) = ("", true);
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        let code = signed(line).and_then(|(sign, text)| {
            let number = match sign {
                Sign::Same => old.next().and(new.next()),
                Sign::Removed => old.next(),
                Sign::Added => new.next(),
            };
            Some(Row::of(sign, number?, text))
        });
        if let Some(code) = code {
            rows.push(code);
        } else if let Some((ranges, heading)) = hunk(line) {
            [old, new] = ranges;
            rows.extend((!std::mem::take(&mut is_first_hunk)).then_some(Row::Gap(heading)));
        } else if let Some((_, name)) = line.strip_prefix("diff --git ").and_then(|names| names.split_once(" b/")) {
            (file, is_first_hunk) = (name, true);
            rows.push(Row::File(name));
        } else if let Some(after) = lines.next_if(|next| line.starts_with("--- ") && next.starts_with("+++ ")) {
            let [before, after] = [line, after].map(|line| line[4..].split('\t').next().unwrap_or_default());
            let name = match (before, after) {
                (_, "/dev/null") => before.strip_prefix("a/").unwrap_or(before),
                _ if before == after => after,
                _ => after.strip_prefix("b/").unwrap_or(after),
            };
            rows.extend((name != file).then_some(Row::File(name)));
            (file, is_first_hunk) = (name, true);
        } else if !line.starts_with("index ") {
            rows.push(Row::Other(line));
        }
    }
    rows
}

/// Reads `@@ -1,2 +1,3 @@ heading`.
fn hunk(line: &str) -> Option<([Range<usize>; 2], &str)> {
    let (ranges, heading) = line.strip_prefix("@@ -")?.split_once(" @@")?;
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let start: usize = start.parse().ok()?;
        Some(start..start.checked_add(count.parse().ok()?)?)
    };
    let (old, new) = ranges.split_once(" +")?;
    Some(([range(old)?, range(new)?], heading.trim()))
}
