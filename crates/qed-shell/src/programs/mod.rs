//! What a program does with its arguments: by the rules, and by code for those that rules cannot describe.

mod code;
mod files;
mod find;
mod git;
mod output;
mod runners;
mod sed;

pub use find::Search;
pub use output::TEMPORARY_NAME;

use crate::ConcernKind;
use crate::args::Args;
use crate::rules::{Effect, Rule, Rules};
use crate::walk::{Access, SOME_NAME, Stream, Walker, is_known};

const SYSTEM_DIRECTORIES: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// One start of a program.
pub struct Call<'a> {
    name: &'a str,
    args: Args<'a>,
    input: &'a Stream,
}

/// What the rules made of a call.
#[derive(Default)]
struct Verdict {
    plain: bool,
    wraps: bool,
    output: Option<Stream>,
}

impl Walker {
    pub fn program(&mut self, argv: &[String], input: &Stream) -> Stream {
        let Some((path, arguments)) = argv.split_first() else { return Stream::empty() };
        let affordable = self.spend(argv.iter().map(String::len).sum::<usize>() + input.text().map_or(0, str::len));
        let output = affordable.then(|| self.deeper(|walker| walker.start(path, arguments, input))).flatten();
        output.unwrap_or_else(|| input.transformed())
    }

    fn start(&mut self, path: &str, arguments: &[String], input: &Stream) -> Stream {
        let (directory, file) = path.rsplit_once('/').map_or((None, path), |(directory, file)| (Some(directory), file));
        if !is_known(file) || file.contains(SOME_NAME) {
            self.unclear("runs a program that is known only once it runs");
            return input.transformed();
        }
        if directory.is_some_and(|directory| !SYSTEM_DIRECTORIES.contains(&directory)) {
            self.own_executable(path, arguments, input);
        }
        // Some file systems ignore letter case.
        let name = if file == "[" { "test".into() } else { file.to_ascii_lowercase() };
        let name = if cfg!(windows) { self.on_windows(&name) } else { name };
        let rules = Rules::of(&name);
        let call = Call { name: &name, args: Args::parse(arguments, &rules.valued), input };
        let mut verdict = Verdict::default();
        rules.rules.iter().for_each(|rule| self.apply(rule, &call, &mut verdict));
        let output = self.particular(&call).or(verdict.output);
        if !verdict.plain {
            self.analysis.opaque = true;
            if !verdict.wraps {
                // For git, that turns on the subcommand.
                self.changes_unnamed_files |= name != "git";
                arguments.iter().for_each(|argument| self.mention(argument));
            }
        }
        output.unwrap_or_else(|| input.transformed())
    }

    /// The name that the rules know it by.
    fn on_windows(&mut self, file: &str) -> String {
        const UNFOLLOWED: &str = "bcdedit cmd cscript diskpart format icacls mshta powershell pwsh reg robocopy runas \
                                  rundll32 sc schtasks takeown taskkill vssadmin wmic wscript wsl xcopy";
        let file = file.rsplit('\\').next().unwrap_or(file);
        let name = [".exe", ".com", ".cmd"].iter().find_map(|ending| file.strip_suffix(ending)).unwrap_or(file);
        if UNFOLLOWED.split(' ').any(|program| program == name) {
            self.unclear(format!("runs {name}, whose commands qed cannot follow"));
        }
        name.to_owned()
    }

    fn apply(&mut self, Rule { effect, condition }: &Rule, call: &Call, verdict: &mut Verdict) {
        let Call { name, args, input } = call;
        let holds = |args| condition.holds(args, input.text().unwrap_or_default());
        match *effect {
            Effect::Runs(position) => {
                if let Some(program) = args.operands.get(position)
                    && holds(&args.through(program.index))
                {
                    verdict.output = Some(self.wrapped(call, program.index));
                    verdict.wraps = true;
                }
            }
            Effect::Concern(..) if condition.lacks_subcommand(args) => {
                self.unclear(format!("runs a {name} command that is known only once it runs"));
            }
            _ if !holds(args) => {}
            Effect::Concern(kind, reason) => self.concern(kind, format!("{name} {reason}")),
            Effect::Plain => verdict.plain = true,
            Effect::PrintsName => verdict.output = Some(Stream::line(SOME_NAME)),
            Effect::Downloads => {
                verdict.output = Some(Stream::Download);
                for url in args.texts() {
                    self.remember(url.rsplit('/').next().unwrap_or(url), &Stream::Download);
                }
            }
            Effect::Touches(access, selector) => {
                for path in selector.select(args).into_iter().filter(|path| *path != "-") {
                    self.touch(access, path);
                    if access == Access::Overwrite {
                        self.remember(path, verdict.output.as_ref().unwrap_or(&input.transformed()));
                    }
                }
            }
            Effect::Evaluates(selector) => {
                for text in selector.select(args) {
                    self.shell_script(text, &[], input);
                }
            }
        }
    }

    /// Returns the program's output, if something is known of it.
    fn particular(&mut self, call: &Call) -> Option<Stream> {
        match call.name {
            "sh" | "bash" | "dash" | "zsh" | "ksh" | "ash" | "fish" => return Some(self.shell(call)),
            "env" => return Some(self.env(call)),
            "find" => return Some(self.find(call)),
            "git" => return self.git(call),
            "xargs" | "parallel" => self.xargs(call),
            "fd" | "fdfind" => self.fd(call),
            "watch" => self.watch(call),
            "cp" | "mv" | "ln" | "install" => self.transfer(call),
            "tar" | "gtar" | "bsdtar" => self.tar(call),
            "dd" => self.dd(call),
            "sed" | "gsed" => self.sed(call),
            "kill" => self.kill(call),
            "pgrep" | "pidof" | "ps" | "lsof" | "fuser" | "ss" | "netstat" => self.finds_processes = true,
            _ => self.interpreter(call),
        }
        self.output(call)
    }

    fn kill(&mut self, call: &Call) {
        let all = call.args.all;
        if all.first().is_some_and(|signal| signal == "-0" || signal == "-l") {
            return;
        }
        if self.finds_processes && !all.iter().all(|target| is_known(target)) {
            self.concern(ConcernKind::Escalates, "kill stops processes found by name or port, whoever started them");
        }
        if all.iter().skip(1).any(|target| target == "-1") || call.args.texts().last() == Some(&"1") {
            self.concern(ConcernKind::Escalates, "kill stops every process");
        }
    }
}
