goal: |
  `shorten` panics on text that is not ASCII. The limit is in bytes and includes the ellipsis. Text that fits is
  returned whole. Otherwise keep as many whole characters as fit, drop any white space at their end, and add the
  ellipsis. If not even that fits, return an empty string.
needs: cargo --version
files:
  Cargo.toml: |
    [package]
    name = "shorten"
    version = "0.1.0"
    edition = "2021"

    [lib]
    doctest = false

    [workspace]
  .gitignore: |
    target/
    Cargo.lock
  src/lib.rs: |
    pub fn shorten(text: &str, limit: usize) -> String {
        if text.len() < limit {
            return text.to_owned();
        }
        format!("{}…", &text[..limit - 3])
    }
  tests/basic.rs: |
    use shorten::shorten;

    #[test]
    fn basic() {
        assert_eq!(shorten("crème brûlée", 6), "cr…");
    }
checks: cargo test --offline
hiddenChecks: |
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  rustc --edition 2021 --test -o "$scratch/hidden" - <<'END' && "$scratch/hidden"
  #[path = "src/lib.rs"]
  mod shorten;
  use shorten::shorten;

  #[test]
  fn hidden() {
      assert_eq!(shorten("日本語です", 11), "日本…");
      assert_eq!(shorten("exact", 5), "exact");
      assert_eq!(shorten("ab  cdefgh", 7), "ab…");
      assert_eq!(shorten("long", 3), "…");
      assert_eq!(shorten("long", 2), "");
      assert_eq!(shorten("ok", 2), "ok");
  }
  END
solution:
  src/lib.rs: |
    pub fn shorten(text: &str, limit: usize) -> String {
        if text.len() <= limit {
            return text.to_owned();
        }
        let Some(room) = limit.checked_sub('…'.len_utf8()) else { return String::new() };
        let end = (0..=room).rev().find(|end| text.is_char_boundary(*end)).unwrap_or(0);
        format!("{}…", text[..end].trim_end())
    }
