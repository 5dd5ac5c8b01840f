use fastrand::Rng;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::*;
use crate::style::BOLD;
use crate::testing::{jumble, look};
use crate::theme::{Canvas, Scheme};

/// For each row, each link's id and address, and its text.
fn links(rows: &[Line]) -> Vec<(String, String)> {
    let theme = Theme::new(&Scheme::System, &Canvas { has_links: true, ..Canvas::default() });
    let mut out = String::new();
    rows.iter().for_each(|row| row.clone().restyled(|_| PLAIN).paint(&theme, &mut out));
    let linked = out.split(link::CLOSE).filter_map(|part| part.split_once("\x1b]8;")?.1.split_once("\x1b\\"));
    linked.map(|(target, text)| (target.to_owned(), text.to_owned())).collect()
}

fn addresses(rows: &[Line]) -> Vec<String> {
    let mut addresses: Vec<_> = links(rows).iter().map(|(it, _)| it.split_once(';').unwrap().1.to_owned()).collect();
    addresses.dedup();
    addresses
}

#[test]
fn rows_fit_and_lose_nothing() {
    let mut random = Rng::with_seed(3);
    let solid = |text: String| text.replace([' ', '\t', '\n'], "");
    for _ in 0..300 {
        let line = Line::new(&jumble(10, &mut random), PLAIN).with(&jumble(10, &mut random), BOLD);
        let width = random.usize(2..50);
        let measured = |row: &Line| row.text().graphemes(true).map(UnicodeWidthStr::width).sum::<usize>();
        let rows = line.wrap(width);
        assert!(rows.iter().chain([&line.cut(width), &line.cut_start(width)]).all(|row| measured(row) <= width));
        assert_eq!(measured(&line.filled(width, Role::SelectedBg)), width);
        assert_eq!(solid(rows.iter().map(Line::text).collect()), solid(line.text()));
    }
}

#[test]
fn a_link_that_wraps_stays_one_link() {
    let rows = Line::new("See (https://a.example/", PLAIN).with("long/path).", BOLD).linkified().wrap(12);
    let links = links(&rows);
    assert!(links.len() > 2 && links.iter().all(|(target, _)| *target == links[0].0), "{links:?}");
    assert_eq!(links.iter().map(|(_, text)| &**text).collect::<String>(), "https://a.example/long/path");
    assert_eq!(addresses(&rows), ["https://a.example/long/path"]);
    assert!(!paint_all(&rows, true).contains("\x1b]"));
}

#[test]
fn only_web_addresses_become_links_and_they_cannot_end_the_sequence() {
    let source =
        "[a](javascript:x) [b](ssh://host) ssh://host [c](<https://a.b/é &#27;\\\\&#7;>) file:///tmp/x [d](a.rs)";
    let rows = crate::markdown::lines(source, &look(200));
    let addresses = addresses(&rows);
    assert_eq!(addresses.first().unwrap(), "https://a.b/%C3%A9%20%1B\\%07");
    assert_eq!(addresses.last().unwrap(), "file:///tmp/x");
    assert!(addresses.iter().all(|address| address.starts_with("https://a.b/") || address.starts_with("file:")));
}

#[test]
fn a_link_shows_its_address_unless_that_is_its_text() {
    let text = |source| crate::markdown::lines(source, &look(200))[0].text();
    assert_eq!(
        text("[https://good.example *https://a.b*](https://a.b)"),
        "https://good.example https://a.b (https://a.b)"
    );
    assert_eq!(text("x [https://a.b/c_d_](https://a.b/c_d_)"), "x https://a.b/c_d_");
}

#[test]
fn an_address_in_a_long_paragraph_is_linked_whole() {
    for shift in 0..40 {
        let source = "x".repeat(shift) + &" see https://example.com/some/path".repeat(40);
        assert_eq!(addresses(&crate::markdown::lines(&source, &look(70))), ["https://example.com/some/path"]);
    }
}

#[test]
fn a_picture_is_painted_only_while_it_is_whole() {
    let row = Line::new("a", PLAIN).then(&Line::picture(4, "<picture>".into())).trimmed_end();
    assert_eq!(paint_all(&[row.cut(5), row.cut(3)], false), "a<picture>\na\u{a0}…\n");
}
