use fastrand::Rng;

use super::*;
use crate::style::Ink;
use crate::testing::jumble;

/// With the words that are picked out in brackets.
fn shown(rows: &[Line]) -> String {
    let is_word = |style: &crate::Style| matches!(style.bg, Ink::Role(Role::AddedWordBg | Role::RemovedWordBg));
    let part = |(text, style): (&str, _)| if is_word(&style) { format!("«{text}»") } else { text.to_owned() };
    rows.iter()
        .map(|row| row.parts().map(part).collect::<String>().replace("»«", "").trim_end().to_owned() + "\n")
        .collect()
}

#[test]
fn an_edit_has_a_gutter_and_its_changed_words() {
    let diff = "    ...\n  9 fn f() {\n-10 \tlet sum = a - b;\n+10 \tlet sum = a + big_b;\n+11 \tall_new();\n    ...\n 40 \n    ...";
    let rows = numbered(diff, "a.rs", 40);
    let expected =
        " 9   fn f() {\n10 -     let sum = a «- b»;\n10 +     let sum = a «+ big_b»;\n11 +     all_new();\n ┆\n40\n";
    assert_eq!(shown(&rows), expected);
    assert!(rows[2].parts().any(|part| part == ("let ", Role::SyntaxKeyword.text().on(Role::AddedBg))));
    assert_eq!(rows[2].width(), 40);
    assert_eq!(crate::paint_all(&rows[3..4], false), "11 +     all_new();\n");
}

#[test]
fn a_patch_is_read_by_the_counts_of_its_hunks() {
    let patch = "diff --git a/q.sql b/q.sql\nindex 1..2\n--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@\n--- a note\n+++ a note\n\n\
        @@ -9 +9,0 @@ view\n-gone\n\\ No newline\n--- a/old\t2020\n+++ /dev/null\n@@ -1 +0,0 @@\n-one two three four five six\nBinary";
    let expected = "q.sql\n1 - «--» a note\n1 + «++» a note\n2\n┆   view\n9 - gone\n\\ No newline\n\nold\n\
        1 - one two three four\n    five six\nBinary\n";
    assert_eq!(shown(&unified(patch, 24)), expected);
}

#[test]
fn every_row_fits_and_no_text_is_lost() {
    let mut random = Rng::with_seed(5);
    let solid = |text: &str| text.replace(|c: char| c.is_whitespace() || c.is_ascii_digit() || "+-".contains(c), "");
    for _ in 0..200 {
        let (text, width) = (jumble(30, &mut random), random.usize(1..60));
        let sign = |line| format!("{}7 {line}\n", ["+", "-", " "][random.usize(..3)]);
        let diff: String = text.lines().map(sign).collect();
        let rows = numbered(&diff, "a.py", width);
        assert!(rows.iter().all(|row| row.width() <= width), "{diff:?}");
        let [kept, all] =
            [rows.iter().map(Line::text).collect(), diff.lines().map(crate::harmless).collect::<String>()];
        assert!(width < 3 || solid(&kept) == solid(&all), "{diff:?}");
    }
}

#[test]
fn a_huge_diff_stops_comparing_words() {
    let pair = |n| format!("-{n} {0}old\n+{n} {0}new\n {n} same\n", "a, ".repeat(100));
    let text = shown(&numbered(&(0..300).map(pair).collect::<String>(), "", 400));
    assert_eq!(text.matches("new").count(), 300);
    assert!((1..100).contains(&text.matches("«new»").count()));
}
