use anstream::adapter::strip_str;
use fastrand::Rng;
use vt100::Color;

use super::inline::Prose;
use super::*;
use crate::style::PLAIN;
use crate::testing::{chunks, emulator, jumble, look};

fn plain(source: &str, width: usize) -> String {
    strip_str(&markdown(source, &look(width))).to_string()
}

#[test]
fn blocks_are_laid_out() {
    let cases = [
        ("# Title\ntext\n## Next", "Title\ntext\n\nNext\n"),
        ("Title\n=====\ntext", "Title\ntext\n"),
        ("\n\none\ntwo\n\n\n\nthree\n\n", "one\ntwo\n\nthree\n"),
        ("one\r\ntwo\r\n\r\n- three\r\n", "one\ntwo\n\n• three\n"),
        ("the quick brown fox jumps over the dog", "the quick brown fox\njumps over the dog\n"),
        ("日本語の文章は空白が、なくても折り返す", "日本語の文章は空白\nが、なくても折り返す\n"),
        ("a 0123456789012345678901234", "a\n01234567890123456789\n01234\n"),
        ("a\n\n***\n\nb", "a\n\n────────────────────\n\nb\n"),
        ("> a\nlazy\n>\n> > b\n\nc", "│ a\n│ lazy\n│\n│ │ b\n\nc\n"),
        ("- one two three four five\n  - b\n\n    c\n- d", "• one two three four\n  five\n  ◦ b\n\n    c\n• d\n"),
        ("1. a\n  - b\n1. c\n10. d", "1. a\n   ◦ b\n2. c\n10. d\n"),
        ("- [ ] a\n- [x] b\n-\n- c", "☐ a\n☑ b\n•\n• c\n"),
        ("[docs](http://a.b)\n<http://c.d>", "docs (http://a.b)\nhttp://c.d\n"),
        ("<div>\nVec<T> &amp; \\*\n[1]: http://a.b", "<div>\nVec<T> & *\n[1]: http://a.b\n"),
        ("**a\nb** `c\nd`", "a\nb c d\n"),
        ("&#27;[2J `\x1b[2J`", "␛[2J ␛[2J\n"),
    ];
    for (source, expected) in cases {
        assert_eq!(plain(source, 20), expected, "{source:?}");
    }
}

#[test]
fn code_can_be_copied_as_it_was_written() {
    let code = "all:\n\tcc  *.c **x** # a line far longer than the terminal is wide  \n\n```\n- b\n";
    let indented: String = code.lines().map(|line| format!("   {line}\n")).collect();
    assert_eq!(plain(&format!("````make\n{code}````"), 20), format!("╭─ make\n{code}╰─\n"));
    assert_eq!(plain(&format!("1. Run\n   ~~~\n{indented}   ~~~\n2. b"), 20), format!("1. Run\n╭─\n{code}╰─\n2. b\n"));
    assert_eq!(plain("```\nunclosed", 20), "╭─\nunclosed\n╰─\n");
}

#[test]
fn code_on_a_panel_fills_every_row_and_has_its_language_at_the_right() {
    let rows = lines("```sh\n\tls\n\necho one two\n```", &Look { has_panels: true, ..look(10) });
    let texts = Vec::from_iter(rows.iter().map(Line::text));
    assert_eq!(texts, ["        sh", "    ls    ", "          ", "echo one  ", "two       ", "          "]);
    let panel = PLAIN.on(crate::Role::ToolPendingBg).bg;
    assert!(rows.iter().all(|row| row.inset(1).width() == 12 && row.inset(1).parts().all(|(_, it)| it.bg == panel)));
}

#[test]
fn a_table_takes_the_form_that_fits() {
    let source =
        "Sizes:\n| Name | Note | n |\n|---|---|--:|\n| 日本 | a rather long `a\\|b` | 12 |\n| b | c | 3 |\nEnd";
    let wide = "\
Sizes:
Name │ Note              │  n
─────┼───────────────────┼───
日本 │ a rather long a|b │ 12
b    │ c                 │  3
End
";
    let wrapped = "\
Sizes:
Name │ Note     │  n
─────┼──────────┼───
日本 │ a rather │ 12
     │ long a|b │
─────┼──────────┼───
b    │ c        │  3
End
";
    let records = "Sizes:\nName: 日本\nNote: a rather\nlong a|b\nn: 12\n\nName: b\nNote: c\nn: 3\nEnd\n";
    assert_eq!([40, 20, 15].map(|width| plain(source, width)), [wide, wrapped, records]);
}

#[test]
fn styles_stay_and_colours_go_without_colour() {
    for (color, expected, ink) in [(true, "a b c d", Color::Idx(6)), (false, "a b `c` d", Color::Default)] {
        let mut terminal = emulator(20);
        terminal.process(markdown("**a** *b* `c` d", &Look { color, ..look(20) }).as_bytes());
        let cell = |column: usize| terminal.screen().cell(0, column as u16).unwrap();
        assert_eq!(terminal.screen().contents(), expected);
        assert!(cell(0).bold() && cell(2).italic() && !cell(2).bold());
        assert_eq!((cell(4).fgcolor(), cell(expected.len() - 1).fgcolor()), (ink, Color::Default));
    }
}

#[test]
fn the_result_does_not_depend_on_how_the_text_arrived() {
    let mut random = Rng::with_seed(1);
    for _ in 0..300 {
        let (source, look) = (jumble(60, &mut random), look(random.usize(..60)));
        let mut stream = Stream::default();
        let mut lines = Vec::new();
        for chunk in chunks(&source, random.usize(1..400), &mut random) {
            lines.extend(stream.push(chunk, &look));
        }
        lines.extend(stream.finish(&look));
        assert_eq!(paint_all(&lines, true), markdown(&source, &look), "{source:?}");
        assert!(lines.iter().all(|line| line.text().chars().all(|c| c == '\t' || !c.is_control())), "{source:?}");
    }
}

#[test]
fn a_paragraph_rendered_in_pieces_equals_one_rendered_at_once() {
    const WORDS: &str =
        "plain,some more words,**very bold**,*a b*,`x * y`,[a link](http://a.b/c),snake_case,&amp;,日本語,a\nb";
    let words: Vec<&str> = WORDS.split(',').collect();
    let mut random = Rng::with_seed(2);
    for _ in 0..20 {
        let source = (0..600).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ");
        let (source, look) = (source.replacen('\n', " ", random.usize(..100)), look(random.usize(10..100)));
        let at_once = Prose::new(&source).styled(PLAIN, &look).wrap(look.width);
        assert_eq!(markdown(&source, &look), paint_all(&at_once, true));
    }
}

#[test]
fn only_a_bounded_part_of_a_huge_block_is_held_back() {
    let blocks = [
        ("", "word ", 50_000),
        ("", "日本語", 5000),
        ("**", "never closed ", 3000),
        ("", "*.", 10_000),
        ("> ", "a line\n", 3000),
        ("", "- item\n", 3000),
        ("- a\n  ```\n", "  code\n", 10_000),
        ("|a|b|\n|-|-|\n", "| a cell with some words in it | and another one beside it |\n", 1000),
    ];
    let look = look(80);
    for (start, unit, count) in blocks {
        let mut stream = Stream::default();
        stream.push(start, &look);
        let printed: usize = (0..count).map(|_| stream.push(unit, &look).len()).sum();
        let held = stream.preview(&look).len();
        assert!(held < 300 && printed > 2 * held, "{unit:?}: {printed} printed, {held} held");
    }
}

#[test]
fn nesting_past_the_limit_is_shown_as_text() {
    let rendered = plain(&format!("{}end", "> ".repeat(20_000)), 80);
    assert_eq!(rendered.matches('>').count(), 20_000 - 16);
    assert!(rendered.ends_with("end\n"));
}
