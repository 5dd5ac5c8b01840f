goal: |
  The calculator gets `10 - 3 - 2` wrong. Operators of equal precedence go from left to right, and * and / bind
  tighter than + and -. Division by zero, overflow and malformed input give None, never a panic. Tokens stay separated
  by white space.
needs: cargo --version
files:
  Cargo.toml: |
    [package]
    name = "calculator"
    version = "0.1.0"
    edition = "2021"

    [lib]
    doctest = false

    [workspace]
  .gitignore: |
    target/
    Cargo.lock
  src/lib.rs: |
    pub fn evaluate(text: &str) -> Option<i64> {
        value(&text.split_whitespace().collect::<Vec<_>>())
    }

    fn value(tokens: &[&str]) -> Option<i64> {
        for operator in ["+", "-", "*", "/"] {
            if let Some(at) = tokens.iter().position(|token| *token == operator) {
                let (left, right) = (value(&tokens[..at])?, value(&tokens[at + 1..])?);
                return Some(match operator {
                    "+" => left + right,
                    "-" => left - right,
                    "*" => left * right,
                    _ => left / right,
                });
            }
        }
        tokens[0].parse().ok()
    }
  tests/basic.rs: |
    use calculator::evaluate;

    #[test]
    fn basic() {
        assert_eq!(evaluate("10 - 3 - 2"), Some(5));
    }
checks: cargo test --offline
hiddenChecks: |
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  rustc --edition 2021 --test -o "$scratch/hidden" - <<'END' && "$scratch/hidden"
  #[path = "src/lib.rs"]
  mod calculator;
  use calculator::evaluate;

  #[test]
  fn hidden() {
      assert_eq!(evaluate("100 / 10 / 5"), Some(2));
      assert_eq!(evaluate("3 * 5 / 2"), Some(7));
      assert_eq!(evaluate("1 - 2 * -3 + 4"), Some(11));
      for bad in ["", "1 +", "* 2", "1 2", "1 / 0", "9223372036854775807 + 1", "-9223372036854775808 / -1"] {
          assert_eq!(evaluate(bad), None, "{bad}");
      }
  }
  END
solution:
  src/lib.rs: |
    pub fn evaluate(text: &str) -> Option<i64> {
        value(&text.split_whitespace().collect::<Vec<_>>())
    }

    fn value(tokens: &[&str]) -> Option<i64> {
        for level in [["+", "-"], ["*", "/"]] {
            if let Some(at) = tokens.iter().rposition(|token| level.contains(token)) {
                let (left, right) = (value(&tokens[..at])?, value(&tokens[at + 1..])?);
                return match tokens[at] {
                    "+" => left.checked_add(right),
                    "-" => left.checked_sub(right),
                    "*" => left.checked_mul(right),
                    _ => left.checked_div(right),
                };
            }
        }
        let [number] = tokens else { return None };
        number.parse().ok()
    }
