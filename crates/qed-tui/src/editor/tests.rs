use qed_term::{Code, Keymap};
use unicode_segmentation::UnicodeSegmentation;

use super::*;
use qed_draw::testing::jumble;

/// Types `script`, in which `<name>` is a key and `§` a chip. In the outcome `|` is the cursor.
fn after(script: &str) -> String {
    let (mut buffer, mut wrap, keys) = (Buffer::default(), Wrap::default(), Keymap::default());
    wrap.set_width(11);
    for (index, part) in script.split(['<', '>']).enumerate() {
        match part {
            "up" | "down" => assert!(wrap.step(&mut buffer, if part == "up" { -1 } else { 1 })),
            _ if index % 2 == 1 => assert!(buffer.key(part.parse().unwrap(), &keys)),
            _ => part.chars().for_each(|letter| match letter {
                '§' => buffer.insert(&Text::chip("[c]".into(), "chip text".into())),
                _ => assert!(buffer.key(Code::Char(letter).into(), &keys)),
            }),
        }
        wrap.follow(&mut buffer);
    }
    buffer.insert(&"|".into());
    buffer.text().pieces().collect()
}

#[test]
fn keys_edit_as_in_a_shell() {
    for (script, outcome) in [
        ("ae\u{301}👩‍💻<backspace><left>", "a|e\u{301}"),
        ("🇫🇷🇩🇪<home><delete>", "|🇩🇪"),
        ("foo.bar  <alt+b><alt+b>", "foo|.bar  "),
        ("a\n  naïve_one two<ctrl+a><alt+f>", "a\n  naïve_one| two"),
        ("one two three<ctrl+w><ctrl+w><home><ctrl+y>", "two three|one "),
        ("one\ntwo<ctrl+u><ctrl+u>", "one|"),
        ("one\ntwo<up><home><ctrl+k><ctrl+k><end><ctrl+y>", "twoone\n|"),
        ("one<ctrl+w>two<ctrl+w><ctrl+y><alt+y>", "one|"),
        ("one<ctrl+w>two<alt+y>", "two|"),
        ("one two<home><alt+d>", "| two"),
        ("one two three<ctrl+->", "one two|"),
        ("one<left><backspace><end><ctrl+->", "on|e"),
        ("a-b-c<home><ctrl+]>-<ctrl+]>-", "a-b|-c"),
        ("a-b-c<ctrl+alt+]>b<ctrl+]><escape>x", "a-x|b-c"),
        ("a§b<left><left>", "a|chip textb"),
        ("a§<backspace>", "a|"),
        ("a§<backspace><ctrl+->", "achip text|"),
        ("§ a§<ctrl+w><home><ctrl+y>", "chip text|chip text a"),
        ("abcdef\nx\n日本語ab<left><up><up>", "abcdef|\nx\n日本語ab"),
        ("日本語\nabc<up>", "日|本語\nabc"),
        ("one two abcdefghij<up>", "one two| abcdefghij"),
        ("abcde\nx\nabcde<left><up><up><down><down>", "abcde\nx\nabcd|e"),
    ] {
        assert_eq!(after(script), outcome, "{script}");
    }
}

/// Makes a random edit or move.
fn stir(buffer: &mut Buffer, random: &mut fastrand::Rng) {
    const KEYS: &str =
        "left right alt+b alt+f home end backspace delete ctrl+w alt+d ctrl+u ctrl+k ctrl+y alt+y ctrl+-";
    const LETTERS: [char; 10] = ['a', ' ', '\u{301}', '\u{200d}', '\u{fe0f}', '👩', '❤', '🇫', '語', '\0'];
    static KEYMAP: std::sync::LazyLock<Keymap> = std::sync::LazyLock::new(Keymap::default);
    match random.usize(..10) {
        0 => buffer.insert(&jumble(2, random).chars().take(40).collect::<String>().as_str().into()),
        1 => buffer.insert(&Text::chip("[a chip]".into(), "its\ntext".into())),
        2 => buffer.move_to(buffer.text().shown().floor_char_boundary(random.usize(..=buffer.end()))),
        3..=6 => assert!(buffer.key(Code::Char(random.choice(LETTERS).unwrap()).into(), &KEYMAP)),
        _ => assert!(buffer.key(KEYS.split(' ').nth(random.usize(..15)).unwrap().parse().unwrap(), &KEYMAP)),
    }
}

#[test]
fn the_cursor_stays_between_graphemes_and_every_edit_can_be_undone() {
    let mut random = fastrand::Rng::with_seed(63);
    for _ in 0..150 {
        let start = jumble(3, &mut random);
        let mut buffer = Buffer::new(&start);
        for _ in 0..40 {
            stir(&mut buffer, &mut random);
            let (shown, cursor) = (buffer.text().shown(), buffer.cursor());
            assert!(cursor == shown.len() || shown.grapheme_indices(true).any(|(at, _)| at == cursor), "{shown:?}");
            assert!(!buffer.text().pieces().any(|piece| piece.contains("[a chip]")));
        }
        (0..40).for_each(|_| buffer.act(Action::Undo));
        assert_eq!(*buffer.text(), start.as_str().into());
    }
}

#[test]
fn rows_that_follow_edits_are_those_of_a_fresh_wrapping_and_lose_nothing() {
    let mut random = fastrand::Rng::with_seed(66);
    for _ in 0..120 {
        let (mut buffer, mut wrap, width) = (Buffer::default(), Wrap::default(), random.usize(..24));
        wrap.set_width(width);
        for _ in 0..50 {
            stir(&mut buffer, &mut random);
            wrap.follow(&mut buffer);
            wrap.step(&mut buffer, random.isize(-1..=1));
            let few = wrap.draw(&buffer, 2);
            assert!(few.cursor.is_some_and(|cursor| cursor.row < few.rows.len() && cursor.column < width.max(2)));

            let mut fresh = Wrap::default();
            fresh.set_width(width);
            let all = fresh.draw(&buffer, 10_000);
            assert_eq!(wrap.clone().draw(&buffer, 10_000), all, "{:?}", buffer.text());
            assert!(all.rows.iter().all(|row| row.width() <= width.max(2)));
            if width > "[a chip]".len() {
                let faces: String = buffer.text().units(0..buffer.end()).map(|unit| unit.face).collect();
                assert_eq!(all.rows.iter().map(|row| row.text()).collect::<String>(), faces.replace('\n', ""));
            }
        }
    }
}
