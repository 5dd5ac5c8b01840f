use super::*;
use crate::style::PLAIN;
use crate::testing::look;
use crate::{Look, Theme};

fn lines(texts: &[String]) -> Vec<Line> {
    texts.iter().map(|text| Line::new(text, PLAIN)).collect()
}

fn emulator(look: &Look) -> vt100::Parser {
    vt100::Parser::new((look.height as u16).try_into().unwrap(), (look.width as u16).try_into().unwrap(), 0)
}

fn shown(terminal: &vt100::Parser) -> String {
    terminal.screen().rows(0, u16::MAX).collect::<Vec<_>>().join("\n").trim_end().to_owned()
}

#[test]
fn a_full_screen_shows_each_frame_and_scrolls_without_repainting() {
    let (look, theme, mut random) = (look(20), Theme::basic(true), fastrand::Rng::with_seed(5));
    let (mut screen, mut terminal, mut top) = (Fullscreen::default(), emulator(&look), 500_usize);
    for step in 0..300 {
        let moved = random.isize(-25..25);
        top = top.saturating_add_signed(moved);
        let texts: Vec<_> = (top..top + 22).map(|row| format!("row {row}")).chain([format!("step {step}")]).collect();
        let bytes = screen.draw(lines(&texts).into(), 22, &look, &theme);
        terminal.process(bytes.as_bytes());
        assert_eq!(shown(&terminal), texts.join("\n"));
        assert!(step == 0 || moved.abs() > 18 || bytes.matches("row").count() <= moved.unsigned_abs(), "{bytes:?}");
    }
}

#[test]
fn an_overlay_stays_in_place_while_the_rows_under_it_scroll() {
    let (look, theme, mut random) = (look(20), Theme::basic(true), fastrand::Rng::with_seed(7));
    let (mut screen, mut terminal) = (Fullscreen::default(), emulator(&look));
    for top in 0..100 {
        let texts: Vec<_> = (top..top + 24).map(|row| format!("{row:.<20}")).collect();
        let mut patches = vec![String::new(); 24];
        patches[random.usize(..24)] = "#".repeat(random.usize(..4));
        screen.overlay(lines(&patches));
        let bytes = screen.draw(lines(&texts).into(), 24, &look, &theme);
        terminal.process(bytes.as_bytes());
        let covered = texts.iter().zip(&patches).map(|(text, patch)| [&text[..20 - patch.len()], patch].concat());
        assert_eq!(shown(&terminal), covered.collect::<Vec<_>>().join("\n"));
        assert!(top == 0 || bytes.matches('.').count() < 2 * 20, "{bytes:?}");
    }
}

#[test]
fn inline_rows_change_below_what_was_printed_for_good() {
    let (look, theme) = (Look { height: 2000, ..look(20) }, Theme::basic(true));
    let (mut screen, mut terminal, mut printed) = (Inline::default(), emulator(&look), Vec::new());
    let mut random = fastrand::Rng::with_seed(6);
    for step in 0..100 {
        let finished: Vec<_> = (0..random.usize(..3) / 2).map(|_| format!("done {step}")).collect();
        let live: Vec<_> = (0..random.usize(..6)).map(|_| format!("live {}", random.usize(..2))).collect();
        let cursor = random.choice(0..live.len()).map(|row| Cell { row, column: random.usize(..5) });
        let panel = Panel { rows: lines(&live), cursor };
        terminal.process(screen.draw(&lines(&finished), panel, &look, &theme).as_bytes());
        printed.extend(finished);
        assert_eq!(shown(&terminal), [&printed[..], &live].concat().join("\n"));
        let cursor = cursor.unwrap_or_default();
        assert_eq!(terminal.screen().cursor_position(), ((printed.len() + cursor.row) as u16, cursor.column as u16));
    }
}
