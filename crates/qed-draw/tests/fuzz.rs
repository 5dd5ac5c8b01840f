//! Whatever a model or a program writes is drawn, and none of its control codes reaches the terminal.

#![cfg(test)]

use qed_draw::theme::{Canvas, ThemeFile};
use qed_draw::{Line, Look, Role, Theme, ansi, code, diff, markdown};

fn assert_harmless(lines: &[Line]) {
    assert!(lines.iter().all(|line| line.text().chars().all(|it| it == '\t' || !it.is_control())), "a control code");
}

fn width_for(text: &str) -> usize {
    text.len() % 61
}

#[test]
fn fuzz_markdown() {
    let samples = [
        "# Title\n\nSome **bold** and `code`, [a link](http://a.b/c) ![b](c.png) <http://d.e> &amp; ~~x~~\nmore\n===\n",
        "1. one\n   - [x] two\n\n     > three\n     > ```rust\n     > fn a() {}\n10. four\n\n***\n\n    code\n",
        "| a | 日本 |\n|:-|--:|\n| `b \\| c` | some longer words 🦀 |\n| d |\n\n~~~diff\n-a\n+b\n~~~\n",
    ];
    qed_fuzz::text(600, &samples, |text| {
        let look = Look { width: width_for(text), height: 24, color: true, has_panels: false, cwd: "/project".into() };
        let (mut stream, (start, rest)) = (markdown::Stream::default(), text.split_at(text.floor_char_boundary(47)));
        let mut lines = stream.push(start, &look);
        assert_harmless(&stream.preview(&look));
        lines.extend(stream.push(rest, &look).into_iter().chain(stream.finish(&look)));
        assert_harmless(&lines);
        assert!(qed_draw::paint_all(&lines, true) == markdown::markdown(text, &look), "streaming changed it");
    });
}

#[test]
fn fuzz_the_output_of_programs() {
    let samples =
        ["\x1b[1;31ma\x1b[0m \x1b[38;5;200mb\x1b[48;2;1;2;3mc\x1b[38:2::1:2:3m\rd\x08\x1b[2K\x1b]8;;e\x07\tf\n"];
    qed_fuzz::text(1000, &samples, |text| {
        let lines = ansi::lines(text, Role::Text.text());
        assert_harmless(&lines);
        let width = width_for(text) + 8;
        for line in &lines {
            assert!(line.wrap(width).iter().all(|row| row.width() <= width), "a wrapped row is too wide");
            assert!([line.cut(width), line.cut_start(width)].iter().all(|row| row.width() <= width), "a cut one is");
        }
    });
}

#[test]
fn fuzz_diffs() {
    let samples = [
        "diff --git a/a.rs b/a.rs\n--- a/a.rs\n+++ b/a.rs\n@@ -1,2 +1,2 @@ fn f\n a\n-b - c\n+b + d\n\\ No newline\n",
        "    ...\n  9 fn f() {\n-10 \tlet sum = a - b;\n+10 \tlet sum = a + big_b;\n",
    ];
    qed_fuzz::text(600, &samples, |text| {
        assert_harmless(&diff::unified(text, width_for(text)));
        assert_harmless(&diff::numbered(text, "a.rs", width_for(text)));
    });
}

#[test]
fn fuzz_code() {
    let sample = "fn a<'b>(r#\"c\"#) /* d */ 0x1f // e\nf: '''g''' `h${i}` /j/ <<K\nK\n<l m=\"n\"> # o\n[[p]] @q $r\n";
    qed_fuzz::text(150, &[sample], |text| {
        for language in ["rust", "python", "js", "sh", "html", "yaml", "toml", "lua", "sql", "css"] {
            let shown = code::lines(text, language);
            assert!(shown.iter().map(Line::text).eq(text.lines().map(qed_draw::harmless)), "the text changed");
        }
    });
}

#[test]
fn fuzz_the_colours_of_themes() {
    qed_fuzz::text(500, &["#0af", "#00aaff", "oklch(62% 0.1 200)", "okhsl(250deg 60% 55%)"], |color| {
        let colors = serde_json::Value::from_iter(Role::NAMES.iter().map(|name| (*name, "leaf")));
        let file = serde_json::json!({"name": "a", "vars": {"leaf": color}, "colors": colors});
        match serde_json::from_value::<ThemeFile>(file).unwrap().scheme() {
            Ok(scheme) => assert!(Theme::new(&scheme, &Canvas { has_color: true, ..Canvas::default() }).has_color()),
            Err(fault) => assert!(fault.contains("`colors."), "{fault}"),
        }
    });
}
