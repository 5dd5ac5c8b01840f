//! Enforcement on macOS: each command runs under `sandbox-exec`, with a profile made from the table.

use std::ffi::OsString;
use std::path::Path;

use super::table::{Access, Table};

/// A later rule overrides an earlier one. The first denials are the ways to have launchd or an app run something.
const PRELUDE: &str = r#"(version 1)
(allow default)
(deny appleevent-send lsopen job-creation)
(deny network-outbound (remote unix-socket))
"#;

/// The system marks the terminals that a sandboxed process opened itself with an extension.
const DEVICES: &str = r#"(allow file-read-data (literal "/dev") (literal "/dev/autofs_nowait"))
(allow file-read-data file-write* (subpath "/dev/fd") (literal "/dev/dtracehelper"))
(allow file-read-data file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"#;

#[cfg(target_os = "macos")]
#[derive(Debug)]
pub(super) struct Enforcer {
    arguments: Vec<OsString>,
}

#[cfg(target_os = "macos")]
impl Enforcer {
    pub const NAME: &str = "Seatbelt";
    const PROGRAM: &str = "/usr/bin/sandbox-exec";

    pub fn probe() -> Result<Option<&'static str>, &'static str> {
        if Path::new(Self::PROGRAM).exists() { Ok(None) } else { Err("this system has no /usr/bin/sandbox-exec") }
    }

    pub fn new(table: &Table) -> std::io::Result<Self> {
        Ok(Self { arguments: arguments(table) })
    }

    pub fn spawn(&mut self, _: &Table, mut command: crate::Command) -> std::io::Result<rustix::process::Pid> {
        let program = std::mem::replace(&mut command.program, Self::PROGRAM.into());
        command.args.splice(..0, self.arguments.iter().cloned().chain([program]));
        crate::system::spawn::spawn(&command)
    }
}

/// The arguments of `sandbox-exec` that come before the program. Paths go as parameters, so none needs escaping.
fn arguments(table: &Table) -> Vec<OsString> {
    let mut arguments = Vec::new();
    let mut parameter = |path: &Path| {
        let name = format!("P{}", arguments.len());
        let mut definition = OsString::from(format!("-D{name}="));
        definition.push(path);
        arguments.push(definition);
        format!("(param \"{name}\")")
    };

    let mut profile = PRELUDE.to_owned();
    for (path, &access) in &table.rules {
        let verb = |allowed: bool| if allowed || access == Access::Terminal { "allow" } else { "deny" };
        let (read, write, path) = (verb(access.reads()), verb(access.writes()), parameter(path));
        profile +=
            &format!("({read} file-read-data (subpath {path}))\n({write} file-write* file-link (subpath {path}))\n");
    }
    // Rules go by name, so renaming a directory would uncover what is protected in it.
    for (path, _) in table.rules.iter().filter(|(_, access)| !access.writes()) {
        for above in path.ancestors().skip(1).filter(|above| table.access(above).writes()) {
            profile += &format!("(deny file-write-unlink (literal {}))\n", parameter(above));
        }
    }
    for path in &table.sockets {
        profile += &format!("(allow network-outbound (remote unix-socket (subpath {})))\n", parameter(path));
    }
    arguments.extend(["-p".into(), (profile + DEVICES).into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use crate::sandbox::tests::Fixture;

    #[test]
    fn paths_are_parameters_and_the_deepest_rule_comes_last() {
        let mut fixture = Fixture::new();
        let workspace = fixture.path("a \"quoted\" (project)");
        fixture.settings.hidden.push(workspace.join("deep/secret"));
        fixture.settings.workspace = Some(workspace.clone());
        let arguments = super::arguments(fixture.sandbox().table());
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.to_str().unwrap()).collect();
        let [definitions @ .., "-p", profile, "--"] = &arguments[..] else { panic!("{arguments:?}") };
        assert!(!profile.contains("quoted"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());

        let expanded = definitions.iter().fold((*profile).to_owned(), |profile, definition| {
            let (name, path) = definition.strip_prefix("-D").unwrap().split_once('=').unwrap();
            profile.replace(&format!("(param \"{name}\")"), &path.replace(workspace.to_str().unwrap(), "W"))
        });
        assert!(!expanded.contains("(param"));
        let in_order = [
            "(deny file-write* file-link (subpath /))",
            "(allow file-write* file-link (subpath W))",
            "(deny file-read-data (subpath W/deep/secret))",
            "(deny file-write-unlink (literal W/deep))",
            "(allow network-outbound (remote unix-socket (subpath W)))",
        ];
        assert!(in_order.map(|rule| expanded.find(rule).expect(rule)).is_sorted());
    }
}
