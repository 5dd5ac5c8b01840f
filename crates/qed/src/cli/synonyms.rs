//! Other agents' command lines, which would otherwise reach a model as a prompt.

use std::ffi::OsString;

/// Jensen's words, and qed's for the same thing.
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

/// The other verbs of Jensen's `executor` and `assignment`.
const PLACEMENT: &str =
    "show register activate heartbeat deactivate retire create release reassign compatibility accept start";

pub fn misunderstanding(arguments: &[OsString]) -> Option<&'static str> {
    let words = Vec::from_iter(arguments.iter().skip(1).map_while(|it| it.to_str()).take_while(|it| *it != "--"));
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|it| it.is_ascii_lowercase() || it == '_');
    let is_override = |word: &str| !word.contains(' ') && word.split_once('=').is_some_and(|(key, _)| is_key(key));
    // After `ask`, a short flag may be part of the sentence.
    let flags = words.split(|word| ["ask", "/btw"].contains(word)).next().unwrap_or_default();
    match words[..] {
        ["executor" | "assignment" | "scheduler", verb, ..] if PLACEMENT.split(' ').any(|known| known == verb) => {
            Some("workers register and claim tasks by themselves: see `qed worker`. For a prompt, use `qed ask`")
        }
        _ if flags.windows(2).any(|pair| pair[0] == "-c" && is_override(pair[1])) => {
            Some("-c goes on with a session. Override a setting with --set KEY=VALUE, or put a prompt after --")
        }
        _ => None,
    }
}

pub fn replace(arguments: &mut Vec<OsString>) {
    let opens = |theirs: &str| arguments.get(1..3).is_some_and(|words| words.iter().eq(theirs.split(' ')));
    if let Some((_, ours)) = SYNONYMS.iter().find(|(theirs, _)| opens(theirs)) {
        arguments.splice(1..3, ours.split(' ').map(OsString::from));
    }
}
