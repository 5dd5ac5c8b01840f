//! What the gate says to the model, and the one thing that it listens for.

use std::fmt::Write;

use qed_check::State;

use crate::Contract;
use crate::trial::{Ruling, list};

const WAY_OUT: &str =
    "If it cannot be done honestly, that is a good answer too: end with a line `BLOCKED: <the reason>`.";

/// The model learns that hidden checks exist, and nothing more of them.
pub fn terms(contract: &Contract, met: &[String]) -> String {
    let mut terms = String::from("When you finish, qed itself checks the work:\n");
    let named = contract.checks.iter().map(ToString::to_string).filter(|check| !met.contains(check));
    terms.extend(named.map(|check| format!("- {check}\n")));
    terms.extend((!met.is_empty()).then_some("- the checks that earlier work has met\n"));
    terms.extend((!contract.hidden.is_empty()).then_some("- further checks, which you cannot see\n"));
    terms.extend(
        (!contract.scope.is_empty()).then(|| format!("- only these may change: {}\n", contract.scope.join(", "))),
    );
    terms += "Add tests freely. The checks must also pass with the existing tests and their configuration as they were";
    terms.extend((!contract.unpin.is_empty()).then(|| format!(", except for {}", contract.unpin.join(", "))));
    format!("{terms}.\n{WAY_OUT}")
}

/// `None` if there is nothing that the model should be sent back for.
pub fn rejection(contract: &Contract, ruling: &Ruling, number: u32, limit: u32) -> Option<String> {
    let mut faults = String::new();
    let failed =
        contract.clauses().into_iter().zip(&ruling.after).filter(|(_, finding)| finding.state != State::Passed);
    for (clause, finding) in failed {
        let _ = match clause.is_hidden {
            true => writeln!(
                faults,
                "\n{} failed. Solve the task in general, not only for the visible tests.",
                clause.label
            ),
            false => writeln!(faults, "\n`{}`: {}\n{}", clause.label, finding.describe(), finding.excerpt.trim_end()),
        };
    }
    let strays: Vec<_> = ruling
        .strays
        .iter()
        .filter(|path| ruling.changes.iter().any(|change| change.path == **path))
        .cloned()
        .collect();
    if !strays.is_empty() {
        let _ = writeln!(faults, "\nThese changes are out of scope; take them back: {}", list(&strays));
    }
    (!faults.is_empty())
        .then(|| format!("FINALIZATION_REJECTED ({number} of {limit}): the work is not done.\n{faults}\n{WAY_OUT}"))
}
