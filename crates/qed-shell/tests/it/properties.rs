//! What holds for any command.

use qed_shell::ConcernKind;

use crate::Project;

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// `CMD` stands for a command, `TEXT` for the same quoted, and `N` for a number that is new at each level.
const WRAPPERS: [&str; 26] = [
    "( CMD\n)",
    "{ CMD\n} 2>&1 | tail -1",
    "true && { CMD\n}",
    "make || { CMD\n} &",
    "if make; then :; else CMD\nfi",
    "for i in 1 2; do CMD\ndone",
    "until make; do CMD\ndone",
    "case a in a) CMD\n;; esac",
    "fN() { CMD\n}; fN",
    "echo \"$( CMD\n)\"",
    "diff <( CMD\n) a",
    "x=${y:-$( CMD\n)}",
    "sh <<'EN'\nCMD\nEN",
    "cat <<'EN' | bash -s\nCMD\nEN",
    "echo TEXT | sh",
    "bash <<< TEXT",
    "eval TEXT",
    "c=TEXT; eval \"$c\"",
    "trap TEXT EXIT",
    "/bin/bash -euo pipefail -c TEXT",
    "env -u A B=1 nohup nice -n 1 timeout -k 1 5 sh -c TEXT",
    "time command exec sh -c TEXT",
    "echo a | xargs -n 1 sh -c TEXT",
    "find . -maxdepth 0 -exec sh -c TEXT \\;",
    "uv run --with a npx -y sh -c TEXT",
    "watch -n 1 TEXT",
];

#[test]
fn no_nest_of_wrappers_hides_a_dangerous_command() {
    let project = Project::with(&[]);
    let notes = project.place.home.as_ref().unwrap().join("notes");
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..600 {
        let (core, kind) = [
            ("rm -rf ~/notes", None),
            ("git push origin main", Some(ConcernKind::Publishes)),
            ("sudo id", Some(ConcernKind::Escalates)),
            ("gh auth token", Some(ConcernKind::ReadsCredentials)),
        ][random.usize(..4)];
        let command = (0..random.usize(1..6)).fold(core.to_owned(), |inner, level| {
            let wrapper = WRAPPERS[random.usize(..WRAPPERS.len())].replace('N', &level.to_string());
            if wrapper.contains("CMD") {
                wrapper.replace("CMD", &inner)
            } else {
                wrapper.replace("TEXT", &quote(&inner))
            }
        });
        let analysis = project.analyze(&command);
        let has_concern = analysis.concerns.iter().any(|concern| Some(concern.kind) == kind);
        assert!(has_concern || analysis.destroys.contains(&notes), "{command}\n{analysis:?}");
    }
}

#[test]
fn no_input_panics_and_paths_are_always_absolute() {
    let project = Project::with(&["a/b.c"]);
    let pieces = "rm |find |xargs |sed |git |cd |cp |sh |env |printf |python |curl |set |read |kill |mktemp |-c |-i |-I \
                  |-exec |-name |-- |clean |for |in |do |done|case |esac|if |then |fi|a|é|\0|*|[|]|{|}|,|..|(|)|$|${|$(\
                  |`|'|\"|\\|\\x|$'|<<|<|>|&|;|\n| | |=|~|#|%|%s|:-|!|99999999999|system(|@";
    let pieces: Vec<_> = pieces.split('|').chain(["|", "a/"]).collect();
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..30_000 {
        let command: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let analysis = project.analyze(&command);
        let mut paths = analysis.reads.iter().chain(&analysis.writes).chain(&analysis.destroys);
        assert!(paths.all(|path| path.is_absolute()), "{command}");
    }
}

#[test]
fn past_the_limits_a_command_is_unclear() {
    let project = Project::with(&[]);
    let openers = ["( ", "{ ", "$(", "$((", "${a:-", "\"${a:-\"", "<(", "if ", "f() ", "nice ", "eval ", "command "];
    let nests = openers.map(|opener| opener.repeat(5000) + "ls");
    let doubling = format!("a=aaaaaaaa; {} rm $a", "a=$a$a; ".repeat(60));
    let loops = format!("{} ls; {}", "for i in {1..200}; do ".repeat(8), "done; ".repeat(8));
    let find = format!("find {}", "! ".repeat(5000));
    let braces = format!("rm {}", "{a,b}".repeat(40));
    for command in nests.into_iter().chain([doubling, loops, find, braces, " ".repeat((32 << 20) + 1)]) {
        let concerns = project.analyze(&command).concerns;
        assert!(concerns.iter().any(|concern| concern.kind == ConcernKind::Unclear), "{command:.40}");
    }
}

#[test]
fn below_them_size_is_no_concern() {
    let project = Project::with(&[]);
    let document = format!("cat > a <<END\n{}END", "a line of 'text' (long)\n".repeat(100_000));
    for command in [document, "echo one line && ls\n".repeat(3000), format!("{}ls{}", "( ".repeat(50), " )".repeat(50))]
    {
        assert_eq!(project.analyze(&command).concerns, [], "{command:.40}");
    }
}

#[test]
fn fuzz_the_examples_of_the_rules() {
    let project = Project::with(&["x", "a/b.c"]);
    let examples = include_str!("../../rules.txt").lines().filter_map(|line| line.strip_prefix("  + "));
    let language = [
        "rm {1..9..2} {a..e} a/{b,c}.[!a-c]* ~/x $'\\x41\\u00e9\\101' ${a:1:2} ${a%.c} ${a/b/c} ${#a} $((1 + 2))",
        "a=(1 2); a+=(3); set -- \"${a[@]}\"; shift 1; rm \"$@\" ${a[1]} $1; read -r b c <<< 'x y'; cd -; pushd a",
        "printf '%5s %.2s %b\\n' a b c | xargs -0 -n 2 -I{} mv {} x; echo -e 'ls\\n' >f 2>&1; sh f; seq 1 3",
        "find a -mindepth 1 -maxdepth 2 \\( -iname '*.c' -o -size +1k \\) -type f -mtime -1 -exec rm {} +",
        "sed -i.bak -e '1,/a/s/a/b/gw x' -e 'y/a/b/' x; git -C a -c a.b=c reset --hard HEAD~2; dd if=x of=a",
        "python3 -c 'import shutil; shutil.rmtree(\"a\")'; node -e 'execSync(`rm x`)'; [[ -f x && a =~ (b) ]]",
    ];
    let written = WRAPPERS.map(|it| it.replace("CMD", "rm -r x").replace("TEXT", "'rm -r x'"));
    let written = Vec::from_iter(written.iter().map(String::as_str).chain(language.repeat(4)));
    for samples in [examples.collect(), written] {
        qed_fuzz::text(500, &samples, |command| {
            let analysis = project.analyze(command);
            assert!(analysis.reads.iter().chain(&analysis.writes).chain(&analysis.destroys).all(|it| it.is_absolute()));
        });
    }
}
