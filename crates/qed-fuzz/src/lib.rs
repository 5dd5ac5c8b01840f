//! Seeded mutation tests for parsers.
//!
//! ```
//! qed_fuzz::text(500, &["key = 1\nother = \"two\""], |text| {
//!     assert!(text.lines().count() <= text.len());
//! });
//! ```
//!
//! `QED_FUZZ_ROUNDS` multiplies the number of inputs, and `QED_FUZZ_SEED` chooses other ones.

mod mutate;

use std::collections::BTreeMap;
use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// A run ends after so many inputs have failed.
const MAX_FAILURES: usize = 40;
/// Tries at making a failing input shorter.
const SHRINKS: usize = 150;

/// Calls `check` on each sample, and on `count` damaged copies. Fails with the shortest input for each kind of panic.
pub fn bytes(count: usize, samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&[u8])) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    assert!(!samples.is_empty(), "there is no sample to damage");
    samples.iter().for_each(|sample| check(sample));

    let mut random = Rng::with_seed(variable("QED_FUZZ_SEED") as u64);
    let inputs = (0..count * variable("QED_FUZZ_ROUNDS")).map(|_| mutate::mutant(&samples, &mut random));
    let failures = inputs.filter_map(|input| Some((fault(&mut check, &input)?, input))).take(MAX_FAILURES);
    let kinds: BTreeMap<_, _> = failures.collect();
    let report = kinds.into_iter().map(|(kind, input)| {
        let input = shrunk(input, |shorter| fault(&mut check, shorter).as_ref() == Some(&kind));
        format!("{kind}: b\"{}\"\n", input.escape_ascii())
    });
    let report: String = report.collect();
    assert!(report.is_empty(), "these inputs fail:\n{report}");
}

/// As [`bytes`], for a parser that takes text.
pub fn text(count: usize, samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&str)) {
    bytes(count, samples, |input| check(&String::from_utf8_lossy(input)));
}

fn variable(name: &str) -> usize {
    env::var(name).map_or(1, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// The start of the panic's message, without its figures.
fn fault(check: &mut impl FnMut(&[u8]), input: &[u8]) -> Option<String> {
    let panic = catch_unwind(AssertUnwindSafe(|| check(input))).err()?;
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Some(
        message
            .unwrap_or("a panic")
            .chars()
            .take_while(|it| *it != '\n')
            .filter(|it| !it.is_numeric())
            .take(40)
            .collect(),
    )
}

fn shrunk(mut input: Vec<u8>, mut fails: impl FnMut(&[u8]) -> bool) -> Vec<u8> {
    let (mut size, mut at) = (input.len() / 2, 0);
    for _ in 0..SHRINKS {
        if at >= input.len() {
            (size, at) = (size / 2, 0);
        }
        if size == 0 {
            break;
        }
        let shorter = [&input[..at], input.get(at + size..).unwrap_or_default()].concat();
        if fails(&shorter) { input = shorter } else { at += size }
    }
    input
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic = r#"b"\x00""#]
    fn a_fault_is_found_and_its_input_is_cut_down() {
        super::bytes(1000, &["some plain words"], |input| assert!(!input.contains(&0)));
    }
}
