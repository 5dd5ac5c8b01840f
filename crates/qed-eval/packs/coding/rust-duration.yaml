goal: |
  Let `seconds` read compound durations such as `1h30m`. The units are d, h, m and s, each at most once and in that
  order. Anything else is None, never a panic: empty text, a sign, a space, a number with no unit, or a total that
  overflows.
needs: cargo --version
files:
  Cargo.toml: |
    [package]
    name = "duration"
    version = "0.1.0"
    edition = "2021"

    [lib]
    doctest = false

    [workspace]
  .gitignore: |
    target/
    Cargo.lock
  src/lib.rs: |
    pub fn seconds(text: &str) -> Option<u64> {
        let (number, unit) = text.split_at(text.len() - 1);
        let scale = match unit {
            "h" => 3600,
            "m" => 60,
            "s" => 1,
            _ => return None,
        };
        Some(number.parse::<u64>().ok()? * scale)
    }
  tests/basic.rs: |
    use duration::seconds;

    #[test]
    fn basic() {
        assert_eq!(seconds("1h30m"), Some(5400));
    }
checks: cargo test --offline
hiddenChecks: |
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  rustc --edition 2021 --test -o "$scratch/hidden" - <<'END' && "$scratch/hidden"
  #[path = "src/lib.rs"]
  mod duration;
  use duration::seconds;

  #[test]
  fn hidden() {
      assert_eq!(seconds("2d3h4m5s"), Some(183_845));
      assert_eq!(seconds("0s"), Some(0));
      assert_eq!(seconds("90m"), Some(5400));
      for bad in ["", "h", "5", "1h5", "1m1h", "1s1s", "+1s", "1h 2m", "1µ", "999999999999999999d", "1m18446744073709551615s"] {
          assert_eq!(seconds(bad), None, "{bad}");
      }
  }
  END
solution:
  src/lib.rs: |
    pub fn seconds(text: &str) -> Option<u64> {
        let (mut rest, mut total) = (text, 0u64);
        for (unit, scale) in [('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)] {
            if let Some((number, after)) = rest.split_once(unit) {
                if !number.bytes().all(|byte| byte.is_ascii_digit()) {
                    return None;
                }
                total = total.checked_add(number.parse::<u64>().ok()?.checked_mul(scale)?)?;
                rest = after;
            }
        }
        (rest.is_empty() && !text.is_empty()).then_some(total)
    }
