//! Programs that run other programs.

use std::rc::Rc;

use super::Call;
use crate::ConcernKind;
use crate::args::Args;
use crate::syntax::is_name;
use crate::walk::{Access, Stream, UNKNOWN, Walker};

impl Walker {
    /// The command that starts at `index` of a wrapper's arguments, after any `NAME=value`.
    pub(super) fn wrapped(&mut self, call: &Call, index: usize) -> Stream {
        let own = call.args.through(index);
        self.aside(|walker| {
            own.values("--chdir|--directory|--cwd").for_each(|directory| walker.cd(directory));
            let mut argv = call.args.all[index..].to_vec();
            let settings = argv.iter().map_while(|word| word.split_once('=').filter(|(name, _)| is_name(name)));
            let count = settings.map(|(name, value)| walker.set_environment(name, value)).count();
            argv.drain(..count);
            // Package runners take `name@version`.
            if let Some(program) = argv.first_mut()
                && let Some(at) = program.rfind('@').filter(|at| *at > 0 && !program[*at..].contains('/'))
            {
                program.truncate(at);
            }
            walker.program(&argv, call.input)
        })
    }

    pub(super) fn env(&mut self, call: &Call) -> Stream {
        let program = call.args.operands.iter().find(|operand| operand.text != "-").map(|operand| operand.index);
        let own = program.map(|index| call.args.through(index));
        let own = own.as_ref().unwrap_or(&call.args);
        self.aside(|walker| {
            own.values("-C").for_each(|directory| walker.cd(directory));
            own.values("-u|--unset").for_each(|name| walker.state.set(name, UNKNOWN));
            if own.has("-i|--ignore-environment") {
                ["HOME", "TMPDIR", "QED_TASK"].iter().for_each(|name| walker.state.set(name, UNKNOWN));
            }
            match (own.value("-S|--split-string"), program) {
                (Some(line), _) => walker.script(&format!("env {line} {}", call.args.texts().join(" ")), call.input),
                (None, Some(index)) => walker.wrapped(call, index),
                (None, None) => Stream::Unknown,
            }
        })
    }

    pub(super) fn shell(&mut self, call: &Call) -> Stream {
        let mut operands = call.args.operands.iter().filter(|operand| !operand.text.starts_with('+'));
        let first = operands.find(|operand| operand.text != "-").map(|operand| operand.index);
        let own = first.map(|index| call.args.through(index));
        let own = own.as_ref().unwrap_or(&call.args);
        let rest = &call.args.all[first.unwrap_or(call.args.all.len())..];
        // Start-up files run who knows what, and `-O` changes how words expand.
        self.analysis.opaque |= own.has("-l|-i|--login|-O");
        let (script, arguments, input) = match rest {
            _ if own.has("-n|--version") => (None, rest, call.input),
            [text, arguments @ ..] if own.has("-c") => {
                (Some(text.as_str().into()), arguments.get(1..).unwrap_or_default(), call.input)
            }
            [path, arguments @ ..] if !own.has("-s") => (self.script_in(path, call.input), arguments, call.input),
            _ => (self.code_in(call.input), rest, &Stream::Unknown),
        };
        script.map_or(Stream::Unknown, |text| self.shell_script(&text, arguments, input))
    }

    /// The code in a file, if this very command put it there. An existing script is only opaque.
    pub fn script_in(&mut self, path: &str, input: &Stream) -> Option<Rc<str>> {
        if matches!(path, "/dev/stdin" | "/dev/fd/0" | "-") {
            return self.code_in(input);
        }
        self.touch(Access::Read, path);
        let content = self.content(path).unwrap_or(Stream::Outside);
        self.code_in(&content)
    }

    pub(super) fn code_in(&mut self, stream: &Stream) -> Option<Rc<str>> {
        match stream {
            Stream::Text(text) => return Some(text.clone()),
            Stream::Outside => self.analysis.opaque = true,
            Stream::Download => self.concern(ConcernKind::Escalates, "runs code straight from a download"),
            Stream::Unknown | Stream::Found(_) => self.unclear("runs code that another program prints"),
        }
        None
    }

    /// A program outside the system's directories, which can be anything whatever its name.
    pub(super) fn own_executable(&mut self, path: &str, arguments: &[String], input: &Stream) {
        self.analysis.opaque = true;
        let Some(text) = self.content(path).and_then(|content| self.code_in(&content)) else { return };
        match text.lines().next().filter(|line| line.starts_with("#!")) {
            Some(interpreter) if !interpreter.split(' ').any(|word| word.ends_with("sh")) => self.code(&text),
            _ => drop(self.shell_script(&text, arguments, input)),
        }
    }

    pub(super) fn watch(&mut self, call: &Call) {
        let Some(program) = call.args.operands.first() else { return };
        if call.args.through(program.index).has("-x|--exec") {
            self.wrapped(call, program.index);
        } else {
            self.shell_script(&call.args.all[program.index..].join(" "), &[], call.input);
        }
    }

    pub(super) fn xargs(&mut self, call: &Call) {
        let Some(program) = call.args.operands.first() else { return };
        let own = call.args.through(program.index);
        let command = &call.args.all[program.index..];
        let items = self.items(call, &own);
        if call.name == "parallel" {
            let line = command.split(|word| word == ":::").next().unwrap_or_default().join(" ");
            let line = if line.contains("{}") { line.replace("{}", UNKNOWN) } else { format!("{line} {UNKNOWN}") };
            self.shell_script(&line, &[], &Stream::Outside);
        } else if let Some(mark) = own.value("-I|-J|--replace").or(own.has("-i|--replace").then_some("{}")) {
            self.run_for_each(command, mark, &items);
        } else {
            self.program(&[command, &items].concat(), &Stream::Outside);
        }
    }

    fn items(&mut self, call: &Call, own: &Args) -> Vec<String> {
        let by_line = own.has("-I|-J|-i|--replace");
        let items = match call.input {
            _ if own.has("-a|--arg-file|-d|--delimiter") => Vec::new(),
            Stream::Found(search) => self.found(search),
            Stream::Text(text) if text.contains(['\'', '"', '\\']) => Vec::new(),
            Stream::Text(text) if by_line => text.lines().map(|line| line.trim_start().into()).collect(),
            Stream::Text(text) => text.split_whitespace().map(String::from).collect(),
            _ => Vec::new(),
        };
        if items.is_empty() { vec![UNKNOWN.into()] } else { items }
    }

    pub(super) fn run_for_each(&mut self, command: &[String], mark: &str, items: &[String]) {
        let marks: usize = command.iter().map(|word| word.matches(mark).count()).sum();
        for item in items {
            if !self.spend(marks * item.len()) {
                return;
            }
            let argv: Vec<_> = command.iter().map(|word| word.replace(mark, item)).collect();
            self.program(&argv, &Stream::Outside);
        }
    }

    pub(super) fn fd(&mut self, call: &Call) {
        let starts_command = |word: &String| matches!(word.as_str(), "-x" | "-X" | "--exec" | "--exec-batch");
        for command in call.args.all.split(starts_command).skip(1) {
            let mut command = command.to_vec();
            command.push("{}".into());
            self.run_for_each(&command, "{}", &[UNKNOWN.into()]);
        }
    }
}
