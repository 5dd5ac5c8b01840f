use fastrand::Rng;

use super::language::TABLE;
use super::*;
use crate::testing::{jumble, look};

/// The tokens that have a role, each after its initial. A keyword is `K`, a comment `C`, and so on.
fn tokens(lines: &[Line]) -> String {
    use Role::*;
    let roles = [SyntaxKeyword, SyntaxComment, SyntaxString, SyntaxNumber, SyntaxType, SyntaxFunction, SyntaxVariable];
    let token = |(text, style): (&str, crate::Style)| {
        let role = roles.into_iter().find(|role| role.text() == style)?;
        Some(format!("{}:{}", &Role::NAMES[role as usize]["Syntax".len()..][..1], text.trim()))
    };
    lines.iter().flat_map(Line::parts).filter_map(token).collect::<Vec<_>>().join(" ")
}

fn names() -> impl Iterator<Item = &'static str> {
    TABLE.lines().filter_map(|line| line.strip_prefix('[')?.strip_suffix(']')).flat_map(|names| names.split(' '))
}

#[test]
fn tokens_get_their_roles() {
    let cases = [
        (
            "rust",
            "fn f<'a>(x: &'a Vec<u8>) { g!('\\'', \"a\\\"b\", MAX) } // é",
            r#"K:fn T:Vec T:u8 F:g S:'\'' S:"a\"b" N:MAX C:// é"#,
        ),
        ("src/a.RS", "/* a /* b */\nc */ r#\"x\"\n\"#; x.type", r##"C:/* a /* b */ C:c */ S:r#"x" S:"#"##),
        (
            "python",
            "@cache\ndef f():\n  '''a\n  if'''\n  return None # x",
            "V:@cache K:def F:f S:'''a S:if''' K:return N:None C:# x",
        ),
        (
            "ts title=a",
            "const a: string = `x\ny`.split(/['`]/), b = 4 / 2",
            "K:const T:string S:`x S:y` F:split S:/['`]/ N:4 N:2",
        ),
        (
            "sh",
            "A=1 git add -A a#b | wc $X # c\nif true; then cat <<'E'\nif\nE\nfi",
            "V:A F:git F:wc V:$X C:# c K:if F:true K:then F:cat S:<<'E' S:if S:E K:fi",
        ),
        ("json", r#"{"a": "b", "c": [1, null]}"#, r#"V:"a" S:"b" V:"c" N:1 N:null"#),
        ("ci.yml", "runs-on: it's http://a#b # c\nb: true", "V:runs-on C:# c V:b N:true"),
        ("html", "<a\nhref=\"x\">it's 1 < 2</a><!-- c -->", "K:<a V:href S:\"x\" K:> K:</a> C:<!-- c -->"),
        ("SQL", "Select count(*) FROM t -- c", "K:Select F:count K:FROM C:-- c"),
        ("my dir/Dockerfile.dev", "FROM a:1 AS b", "K:FROM K:AS"),
        ("notes.txt", "if 1", ""),
    ];
    for (language, code, expected) in cases {
        assert_eq!(tokens(&lines(code, language)), expected, "{language}");
    }
}

#[test]
fn a_fenced_block_is_highlighted_across_its_lines() {
    let rows = crate::markdown::lines("```c\n/* a\nb */ return\n```\n```c\n/* open\n```\n```c\nif\n```", &look(40));
    assert_eq!(tokens(&rows), "C:/* a C:b */ K:return C:/* open K:if");
}

#[test]
fn every_language_keeps_any_text_as_it_is() {
    const AWKWARD: &str = "\"'\\`/*#<>-[]{}($@é日 \tEr\n";
    let (mut random, awkward) = (Rng::with_seed(4), AWKWARD.chars().collect::<Vec<_>>());
    for name in names() {
        assert!(Language::named(name).is_some(), "a rule of {name} has no meaning");
        assert_eq!(names().filter(|other| *other == name).count(), 1, "{name}");
        let noise: String = (0..600).map(|_| awkward[random.usize(..awkward.len())]).collect();
        let text = jumble(20, &mut random) + &noise;
        let shown: Vec<_> = lines(&text, name).iter().map(Line::text).collect();
        assert_eq!(shown, text.lines().map(harmless).collect::<Vec<_>>(), "{name}");
    }
}

/// Were any of them quadratic, this would take hours.
#[test]
fn huge_lines_end() {
    for (language, unit) in [("rust", "'"), ("rust", "/*"), ("js", "/ "), ("sh", "<<"), ("html", "<"), ("yaml", "a ")] {
        let text = unit.repeat(100_000);
        assert_eq!(lines(&text, language)[0].width(), text.len());
    }
}
