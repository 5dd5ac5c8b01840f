use anstyle::Ansi256Color;
use serde_json::{Value, json};

use super::color::{BLACK, WHITE, contrast, parse, rgb};
use super::*;
use crate::Role::*;
use crate::style::PLAIN;

const SYNTAX: [Role; 7] = [SyntaxKeyword, SyntaxFunction, SyntaxString, SyntaxNumber, SyntaxType, SyntaxComment, Text];

fn on(background: Option<Rgb>) -> Canvas {
    Canvas { has_color: true, has_true_color: true, background, ..Canvas::default() }
}

fn color(theme: &Theme, role: Role) -> Option<Rgb> {
    theme.color(Ink::Role(role)).and_then(rgb)
}

/// A file in which all is grey but for `colors`.
fn file(vars: Value, colors: Value) -> Result<Theme, String> {
    let optional = ["ScrollbarTrack", "ScrollbarThumb", "SearchMatchBg", "SearchMatchText", "ThinkingMax"];
    let names = Role::NAMES[..AddedBg as usize].iter().filter(|name| !optional.contains(name));
    let mut all = colors.as_object().unwrap().clone();
    for name in names.map(|name| name[..1].to_lowercase() + &name[1..]) {
        all.entry(name).or_insert("#333".into());
    }
    all.retain(|_, value| !value.is_null());
    let file: ThemeFile = serde_json::from_value(json!({"name": "a", "vars": vars, "colors": all})).unwrap();
    Ok(Theme::new(&file.scheme()?, &on(None)))
}

#[test]
fn our_palettes_are_readable_on_common_backgrounds_and_on_every_panel() {
    let darks = [BLACK, (30, 30, 30), (40, 44, 52), (0, 43, 54)].map(|background| (Scheme::Dark, background));
    let lights = [WHITE, (253, 246, 227), (239, 241, 245)].map(|background| (Scheme::Light, background));
    let signets = darks.clone().map(|(_, background)| (Scheme::Signet, background));
    for (scheme, background) in darks.into_iter().chain(lights).chain(signets) {
        let theme = Theme::new(&scheme, &on(Some(background)));
        let check = |inks: &[Role], paper: Rgb, least: f32| {
            for &ink in inks {
                let found = contrast(color(&theme, ink).unwrap(), paper);
                assert!(found >= least, "{scheme:?} on {background:?}: {ink:?} on {paper:?} has {found}");
            }
        };
        let signals = [Accent, Success, Error, Warning, Muted, MdHeading, MdLink];
        check(&[&SYNTAX[..], &signals, &[Dim]].concat(), background, 4.5);
        for panel in [SelectedBg, UserMessageBg, CustomMessageBg, ToolPendingBg, ToolSuccessBg, ToolErrorBg] {
            check(&[Text], color(&theme, panel).unwrap(), 7.0);
            check(&signals, color(&theme, panel).unwrap(), 4.0);
        }
        for (tint, least) in [(AddedBg, 4.0), (RemovedBg, 4.0), (AddedWordBg, 3.0), (RemovedWordBg, 3.0)] {
            check(&SYNTAX, color(&theme, tint).unwrap(), least);
        }
        check(&[SearchMatchText], color(&theme, SearchMatchBg).unwrap(), 4.5);
    }
}

#[test]
fn the_system_theme_has_panels_only_on_a_background_that_it_knows() {
    let blind = Theme::new(&Scheme::System, &on(None));
    assert!(Role::ALL.iter().all(|role| color(&blind, *role).is_none()));
    for background in [BLACK, (0, 43, 54), WHITE] {
        let theme = Theme::new(&Scheme::System, &on(Some(background)));
        assert_eq!(theme.color(Ink::Role(Error)), blind.color(Ink::Role(Error)));
        assert!(contrast(color(&theme, Dim).unwrap(), background) >= 4.5);
        for panel in [UserMessageBg, SelectedBg, AddedBg, RemovedBg] {
            assert!((1.03..1.6).contains(&contrast(color(&theme, panel).unwrap(), background)), "{panel:?}");
        }
    }
}

#[test]
fn selections_matches_and_changed_words_show_without_colour() {
    let theme = Theme::new(&Scheme::Dark, &Canvas { has_color: false, ..on(Some(BLACK)) });
    let styles = [SelectedBg, SearchMatchBg, AddedWordBg].map(|role| theme.resolve(PLAIN.on(role)));
    assert!(styles.iter().all(|it| !it.is_plain() && it.get_fg_color().or(it.get_bg_color()).is_none()));
    assert_ne!(styles[0], styles[1]);
    assert!(theme.resolve(Style { fg: Ink::Exact((1, 2, 3).into()), ..PLAIN }).is_plain());
}

#[test]
fn a_terminal_of_256_colours_gets_no_others() {
    let theme = Theme::new(&Scheme::Dark, &Canvas { has_true_color: false, ..on(Some(BLACK)) });
    assert!(Role::ALL.iter().all(|role| !matches!(theme.color(Ink::Role(*role)), Some(Color::Rgb(_)))));
    assert_eq!(theme.color(Ink::Exact((250, 5, 5).into())), Some(Ansi256Color(196).into()));
}

#[test]
fn every_form_of_colour_is_read() {
    let forms = [
        ("#0aF", (0, 170, 255)),
        ("#123456", (0x12, 0x34, 0x56)),
        ("oklch(62.8% 0.2577 29.23)", (255, 0, 0)),
        ("OKLCH( 1 0.3 150deg )", WHITE),
        // As pi draws these two.
        ("oklch(62% 0.4 0)", (241, 0, 128)),
        ("okhsl(229 6% 67%)", (157, 165, 169)),
        ("okhsl(0 0% 100%)", WHITE),
        ("okhsl(-90deg 1 0)", BLACK),
    ];
    for (text, expected) in forms {
        assert_eq!(parse(text), Some(expected), "{text}");
    }
    for text in ["#12", "#12345g", "#+1+2+3", "#aé", "okhsl(1 2 3)", "oklch(50% -1 0)", "okhsl(nan 0 0)", "rgb(0 0 0)"]
    {
        assert_eq!(parse(text), None, "{text}");
    }
    let theme = file(json!({"a": "b", "b": "#00f"}), json!({"selectedBg": "a", "muted": 39, "text": ""})).unwrap();
    assert_eq!([SelectedBg, SearchMatchBg].map(|role| color(&theme, role)), [Some((0, 0, 255)); 2]);
    assert_eq!(theme.color(Ink::Role(ScrollbarTrack)), Some(Ansi256Color(39).into()));
    assert_eq!(theme.color(Ink::Role(Text)), None);
}

#[test]
fn a_fault_in_a_file_is_named() {
    let cases = [
        (json!({"accent": "a"}), "`colors.accent`: the variable \"a\" is defined by itself"),
        (json!({"mdHr": "blu"}), "`colors.mdHr`: \"blu\" is neither a colour nor one of `vars`"),
        (json!({"dim": 256}), "`colors.dim`: 256 is neither text nor a number from 0 to 255"),
        (json!({"text": null, "bashMode": null}), "`colors` lacks text, bashMode"),
    ];
    for (colors, expected) in cases {
        assert_eq!(file(json!({"a": "a"}), colors).unwrap_err(), expected);
    }
}
