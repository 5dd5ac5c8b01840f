//! The builtins that change the shell itself, or run more of its language.

use std::mem;
use std::path::Path;

use super::paths::normalize;
use super::{SOME_NAME, Stream, UNKNOWN, Walker, is_known};
use crate::args::Args;
use crate::syntax::{declares, is_name};

impl Walker {
    /// Follows a builtin, or else the program of that name.
    pub(super) fn builtin(&mut self, argv: &[String], input: &Stream) -> Stream {
        let Some((name, rest)) = argv.split_first() else { return Stream::empty() };
        let args = Args::parse(rest, if name == "read" { &["-d", "-n", "-N", "-p", "-t", "-u"] } else { &[] });
        let operands = args.texts();
        match (name.as_str(), operands.as_slice()) {
            ("cd" | "pushd", [path, ..]) => self.cd(path),
            ("cd", []) => self.cd(&self.variable("HOME")),
            ("popd", _) => self.cd("-"),
            ("exit", _) => self.state.unreachable = true,
            ("eval", _) => {
                let words = rest.strip_prefix(&["--".to_owned()]).unwrap_or(rest);
                return self.script(&words.join(" "), input);
            }
            ("source" | ".", [path, ..]) => {
                if let Some(text) = self.script_in(path, input) {
                    return self.script(&text, input);
                }
            }
            ("trap", [handler, _, ..]) if *handler != "-" => drop(self.aside(|walker| walker.script(handler, input))),
            ("alias", _) => {
                for (_, text) in operands.iter().filter_map(|operand| operand.split_once('=')) {
                    self.aside(|walker| walker.script(text, input));
                }
            }
            ("command" | "builtin", [program, ..]) => {
                let index = args.operands[0].index;
                if args.through(index).has("-v|-V") {
                    return Stream::line(&format!("{UNKNOWN}/{program}"));
                }
                return self.deeper(|walker| walker.builtin(&rest[index..], input)).unwrap_or(Stream::Unknown);
            }
            ("read", [name]) if !args.has("-a|-n|-N|-u") => {
                let line = input.text().map(str::trim).filter(|line| !line.contains(['\n', '\\']));
                self.state.set(name, line.unwrap_or(UNKNOWN));
            }
            ("read" | "mapfile" | "readarray" | "getopts" | "unset", names) => self.forget(names),
            ("printf", names) if rest.first().is_some_and(|first| first == "-v") => self.forget(names),
            ("let", sums) => sums.iter().for_each(|sum| self.calculate(sum)),
            ("shift", _) => {
                let left = self.state.elements("@").and_then(|all| all.get(1..)).filter(|_| operands.is_empty());
                self.state.set_elements("@", left.map_or_else(|| vec![UNKNOWN.into()], <[String]>::to_vec));
            }
            ("set", _) if args.has("--") || !(operands.is_empty() || rest[0].starts_with(['-', '+'])) => {
                self.state.set("@", UNKNOWN);
            }
            ("shopt", options) => {
                self.state.expands_oddly |= options.iter().any(|name| name.contains("glob") && *name != "nullglob");
            }
            (name, names) if declares(name) => self.declare(name == "export", names),
            _ => return self.program(argv, input),
        }
        Stream::empty()
    }

    fn declare(&mut self, exports: bool, names: &[&str]) {
        for name in names {
            match name.split_once('=') {
                Some((name, value)) => self.set_environment(name, value),
                None if exports => self.state.export(name),
                None => self.forget(&[name]),
            }
            self.analysis.opaque |= !is_known(name);
        }
    }

    fn forget(&mut self, names: &[&str]) {
        names.iter().filter(|name| is_name(name)).for_each(|name| self.state.set(name, UNKNOWN));
    }

    /// Arithmetic may assign to any variable that it names.
    pub(super) fn calculate(&mut self, sum: &str) {
        if sum.contains('=') || sum.contains("++") || sum.contains("--") {
            let words = sum.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            words.filter(|word| is_name(word)).for_each(|name| self.state.set(name, SOME_NAME));
        }
    }

    pub fn set_environment(&mut self, name: &str, value: &str) {
        self.state.export_as(name, value);
        self.note_variable(name);
    }

    /// Such a variable can make even `cat` or `git diff` run something else.
    pub(super) fn note_variable(&mut self, name: &str) {
        const POTENT: [&str; 10] = ["PATH", "LD_", "GIT_", "PAGER", "ENV", "CONFIG", "OPTS", "OPTIONS", "HOME", "PS4"];
        self.analysis.opaque |= POTENT.iter().any(|part| name.contains(part));
    }

    pub fn cd(&mut self, path: &str) {
        let previous = self.variable("OLDPWD");
        let path = if path == "-" { &previous } else { path };
        let mut stayed = self.state.clone();
        self.state.set("OLDPWD", stayed.directory_text());
        let bases = mem::take(&mut self.state.directories);
        self.state.directories = match path {
            _ if !is_known(path) || path.contains(SOME_NAME) => Vec::new(),
            _ if path.starts_with('/') => vec![normalize(super::paths::native(path).as_ref().as_ref())],
            _ => bases.iter().map(|base| normalize(&base.join(path))).collect(),
        };
        let exists = |directory: &Path| self.analysis.writes.iter().any(|made| made == directory) || directory.is_dir();
        stayed.unreachable |= self.state.directory().is_some_and(exists);
        self.on_failure = Some(stayed);
    }
}
