//! Telling from a command's output whether the sandbox stopped it.

use std::path::Path;

use qed_files::os::{self, Access as Mode};
use qed_files::real;

use super::table::{Access, Table};

/// Only so many lines from the end are looked at, and only so many refusals among them.
const MAX_LINES: usize = 2000;
const MAX_REFUSALS: usize = 20;
const MAX_LINE_BYTES: usize = 4096;

/// Some tools name the path up to this many lines above the cause.
const LINES_OF_CONTEXT: usize = 3;

const REFUSALS: &[&str] = &["permission denied", "operation not permitted", "eacces", "accessdenied", "cross-device"];

/// How the system's refusal reads in a line, as opposed to a server's or a database's.
const SYSTEM_REFUSALS: &[&str] = &[": permission denied", "eacces", "errno 13"];
const WRITES: &[&str] = &["creat", "touch", "remove", "move", "mkdir", "writ", "sh: line ", "errno 13", "eacces"];

/// Refusals that name no path: two parts of the line, and what was refused.
const PATHLESS: &[(&str, &str, &str)] = &[
    ("kill:", "operation not permitted", "signal a process that was started outside it"),
    ("sudo", "no new privileges", "gain privileges"),
    ("failed to connect to", "bus: permission denied", "talk to D-Bus or systemd"),
    ("bad system call", "", "run a program built for another architecture"),
];

pub(super) fn explain(table: &Table, output: &str) -> Option<String> {
    let lines: Vec<_> = output.lines().rev().take(MAX_LINES).filter(|line| line.len() <= MAX_LINE_BYTES).collect();
    let (mut refusals, mut guess) = (0, None);
    for (index, line) in lines.iter().enumerate() {
        let lower = line.to_ascii_lowercase();
        if let Some((.., act)) = PATHLESS.iter().find(|(one, two, _)| lower.contains(one) && lower.contains(two)) {
            return Some(note(act, ""));
        }
        // "Permission denied (publickey)" is a server's answer.
        if refusals == MAX_REFUSALS || !REFUSALS.iter().any(|text| lower.contains(text)) || lower.contains("(publickey")
        {
            continue;
        }
        refusals += 1;
        let named = lines[index..].iter().take(1 + LINES_OF_CONTEXT).map(|line| paths_in(line)).find(|p| !p.is_empty());
        if let Some(note) = named.iter().flatten().find_map(|path| blame(table, Path::new(path))) {
            return Some(note);
        }
        if [SYSTEM_REFUSALS, WRITES].iter().all(|texts| texts.iter().any(|text| lower.contains(text))) {
            guess = guess.or_else(|| paths_in(line).into_iter().find_map(|name| blame_elsewhere(table, name)));
        }
    }
    guess
}

/// A relative name that nothing in the workspace would have refused was likely meant for another directory.
fn blame_elsewhere(table: &Table, name: &str) -> Option<String> {
    let is_refused_in = |workspace: &Path| {
        let nearest = workspace.join(name).ancestors().find(|ancestor| ancestor.exists()).map(Path::to_owned);
        nearest.is_none_or(|nearest| os::access(nearest, Mode::Write).is_err())
    };
    // A shell says the same of a script that is not executable.
    let may_be_script = |workspace: &Path| name.contains('/') && workspace.join(name).is_file();
    let is_explained = table.workspace.as_deref().is_some_and(|here| is_refused_in(here) || may_be_script(here));
    (!is_explained && !name.starts_with('/') && !name.starts_with("./")).then(|| {
        let act = format!("write outside the workspace, which is likely why `{name}` was refused");
        note(&act, " add its directory to the setting `sandboxPaths.writable`, or")
    })
}

/// What is quoted, or else what has a slash, or else the `name` in `program: name: cause`.
fn paths_in(line: &str) -> Vec<&str> {
    let quoted: Vec<_> = line.split(['\'', '"', '`', '‘', '’']).collect();
    if quoted.len() % 2 == 1 && quoted.len() > 1 && !line.contains("unix://") {
        return quoted.into_iter().skip(1).step_by(2).collect();
    }
    let fields: Vec<_> = line.split(": ").collect();
    let after_program = &fields[usize::from(fields.len() > 2)..];
    let words = after_program.iter().flat_map(|field| field.split_whitespace());
    let words = words.map(|word| word.trim_start_matches("unix://").trim_matches(['(', ')', ',', ':', ';', '\'', '"']));
    let paths: Vec<_> = words.filter(|word| word.contains('/') && !word.contains("://")).collect();
    match after_program {
        [.., name, _] if paths.is_empty() && fields.len() > 2 => name.rsplit(' ').take(1).collect(),
        _ => paths,
    }
}

/// Blames the sandbox only where the file's own permissions would have allowed it.
fn blame(table: &Table, path: &Path) -> Option<String> {
    let path = real(&if path.is_absolute() { path.to_owned() } else { table.workspace.as_ref()?.join(path) });
    // If not even its first directory exists, it is more likely part of a URL.
    let mut known = path.ancestors().enumerate().filter(|(up, ancestor)| *up == 1 || ancestor.parent().is_some());
    let (_, nearest) = known.find(|(_, ancestor)| ancestor.exists())?;
    let permits = |mode| os::access(nearest, mode).is_ok();
    let shown = path.display();
    let setting = |name| format!(" add the path to the setting `sandboxPaths.{name}`, or");

    if path.metadata().is_ok_and(|found| os::is_socket(&found)) {
        let is_closed = !table.sockets.iter().any(|open| path.starts_with(open));
        return (is_closed && permits(Mode::Write)).then(|| note(&format!("connect to {shown}"), &setting("writable")));
    }
    match table.access(&path) {
        Access::Credential if permits(Mode::Read) => {
            Some(note(&format!("use {shown}, which holds credentials"), &setting("readable")))
        }
        Access::Private if permits(Mode::Read) => Some(note(&format!("use {shown}"), "")),
        Access::Read if permits(Mode::Write) => Some(note(&format!("write to {shown}"), &setting("writable"))),
        Access::Write if cfg!(target_os = "linux") => {
            let (closed, _) = table.inside(path.parent()?).find(|(_, access)| !access.writes())?;
            Some(note(&format!("create, remove or rename {shown}, beside the protected {}", closed.display()), ""))
        }
        _ => None,
    }
}

fn note(act: &str, setting: &str) -> String {
    format!(
        "The sandbox does not let commands {act}. If that is needed, use a tool that takes `outside_sandbox: true`, \
         which asks the user. The user can also{setting} start qed with `--sandbox off`."
    )
}
