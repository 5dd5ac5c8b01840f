//! Jensen's subcommands, where qed has the same thing under other words.

use std::ffi::OsString;

const SYNONYMS: [(&str, &str); 17] = [
    ("assignment list", "worker assignments"),
    ("executor list", "worker list"),
    ("executor status", "worker list"),
    ("inference resources", "inference status"),
    ("mission ownership", "mission attempts"),
    ("orchestrator cancel", "mission cancel"),
    ("orchestrator graph", "mission tree"),
    ("orchestrator join", "mission run"),
    ("orchestrator status", "mission show"),
    ("route preview", "route explain"),
    ("scheduler cancel", "mission cancel"),
    ("scheduler enqueue", "mission run --queue"),
    ("scheduler list", "worker queue"),
    ("scheduler preview", "route explain"),
    ("scheduler run", "worker run"),
    ("worker show", "worker list"),
    ("worker status", "worker list"),
];

pub fn replace(arguments: &mut Vec<OsString>) {
    let opens = |theirs: &str| arguments.get(1..3).is_some_and(|words| words.iter().eq(theirs.split(' ')));
    if let Some((_, ours)) = SYNONYMS.iter().find(|(theirs, _)| opens(theirs)) {
        arguments.splice(1..3, ours.split(' ').map(OsString::from));
    }
}
