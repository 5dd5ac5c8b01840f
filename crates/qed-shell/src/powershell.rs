//! What a PowerShell command would do. Only plain calls of known commands are read, each as the bash command that does
//! the same. All else is unclear, and so needs a yes.

use std::iter::Peekable;
use std::str::Chars;

use crate::{Analysis, Concern, ConcernKind, Place};

/// Programs that are no alias, and mean what they mean in bash.
const PROGRAMS: &str = "cargo dotnet gh git go gradle java javac make mvn node npm npx pnpm pytest python python3 rg \
                        rustc tsc uv yarn";

/// The names of a cmdlet, what does the same to the same paths in bash, and the parameters that change nothing in that.
/// One that ends in `=` takes a value.
const CMDLETS: [(&str, &str, &str); 9] = [
    ("get-content gc cat type", "cat --", "raw tail= totalcount= encoding="),
    ("get-childitem gci dir ls", "ls --", "recurse force name file directory depth= filter="),
    ("get-item gi test-path resolve-path", "ls -d --", "force"),
    ("set-location sl cd", "cd --", ""),
    ("remove-item ri del rm", "rm -r --", "recurse force"),
    ("write-output echo write-host", "echo", "nonewline"),
    ("get-location gl pwd get-date", "true", ""),
    ("select-object select sort-object measure-object", "true", "first= last= skip= unique descending line"),
    ("out-string out-null format-table ft format-list fl", "true", "autosize width="),
];

pub fn analyze_powershell(command: &str, place: &Place) -> Analysis {
    match translate(command) {
        Ok(script) if climbs_after_moving(&script) => unclear("`..` after a change of directory"),
        // A program of the same name must not get out of the sandbox.
        Ok(script) => Analysis { only_inspects_processes: false, ..crate::analyze(&script, place) },
        Err(what) => unclear(&what),
    }
}

fn unclear(what: &str) -> Analysis {
    let reason = format!("uses PowerShell that qed cannot follow: {what}");
    Analysis { concerns: vec![Concern { kind: ConcernKind::Unclear, reason }], ..Analysis::opaque() }
}

/// The directory may be a link, which a cmdlet leaves the way it came.
fn climbs_after_moving(script: &str) -> bool {
    script.split_once("cd -- '").is_some_and(|(_, later)| later.contains("'.."))
}

struct Word {
    text: String,
    is_quoted: bool,
}

fn translate(command: &str) -> Result<String, String> {
    let (mut chars, mut script, mut words) = (command.chars().peekable(), String::new(), Vec::new());
    let mut is_piped = false;
    while let Some(&next) = chars.peek() {
        let joint = match next {
            ' ' | '\t' => "",
            ';' | '\n' | '\r' => "\n",
            '|' | '&' if chars.clone().nth(1) == Some(next) => {
                chars.next().map_or("", |_| if next == '|' { "||" } else { "&&" })
            }
            '|' => "|",
            _ => {
                words.push(word(&mut chars)?);
                continue;
            }
        };
        chars.next();
        if !joint.is_empty() && !words.is_empty() {
            let line = call(&std::mem::take(&mut words), is_piped)?;
            // Unlike bash, PowerShell stays where it has gone.
            if joint == "|" && line.starts_with("cd ") {
                return Err("a change of directory in a pipeline".to_owned());
            }
            script += &(line + joint);
            is_piped = joint == "|";
        } else if joint.starts_with(['|', '&']) {
            return Err(joint.to_owned());
        }
    }
    Ok(if words.is_empty() { script } else { script + &call(&words, is_piped)? })
}

/// Wholly bare or wholly quoted, with nothing in it that PowerShell expands. It takes curly quotes for straight ones.
fn word(chars: &mut Peekable<Chars<'_>>) -> Result<Word, String> {
    const MERGE_ERRORS: &str = "2>&1";
    let is_bare = |c: &char| c.is_alphanumeric() || r"-_./\:=+*~".contains(*c);
    let (quote, mut text) = (chars.next_if(|c| matches!(c, '\'' | '"')), String::new());
    if let Some(quote) = quote {
        let is_literal =
            |c: &char| !matches!(c, '"' | '\u{2018}'..='\u{201e}') && (quote == '\'' || !"$`".contains(*c));
        text.extend(std::iter::from_fn(|| chars.next_if(|c| *c != quote && is_literal(c))));
        chars.next().filter(|end| *end == quote).ok_or("a quotation that is not plain text")?;
    } else if chars.clone().take(MERGE_ERRORS.len()).eq(MERGE_ERRORS.chars()) {
        chars.nth(MERGE_ERRORS.len() - 1);
    } else {
        text.extend(std::iter::from_fn(|| chars.next_if(is_bare)));
    }
    match chars.peek() {
        Some(&next) if !" \t\r\n;|".contains(next) => Err(next.escape_debug().to_string()),
        _ => Ok(Word { text, is_quoted: quote.is_some() }),
    }
}

fn call(words: &[Word], is_piped: bool) -> Result<String, String> {
    let mut words = words.iter().filter(|word| word.is_quoted || !word.text.is_empty());
    let name = words.next().filter(|name| !name.is_quoted).ok_or("an expression")?.text.to_ascii_lowercase();
    // What a cmdlet prints is not known, and these would run it.
    if is_piped && matches!(name.trim_end_matches(".exe"), "node" | "python" | "python3") {
        return Err(format!("{name} of what comes through a pipe"));
    }
    let has = |list: &str, entry: &str| list.split(' ').any(|listed| listed == entry);
    if has(PROGRAMS, name.trim_end_matches(".exe")) {
        return Ok(name.trim_end_matches(".exe").to_owned() + &words.map(argument).collect::<Result<String, _>>()?);
    }
    let (_, equal, harmless) = CMDLETS.iter().find(|(names, ..)| has(names, &name)).ok_or_else(|| name.clone())?;
    let takes_paths = equal.ends_with("--");
    if takes_paths && is_piped {
        return Err(format!("{name} of what comes through a pipe"));
    }
    let mut line = (*equal).to_owned();
    while let Some(word) = words.next() {
        match word.text.strip_prefix('-').filter(|_| !word.is_quoted).map(str::to_ascii_lowercase) {
            Some(flag) if has("path literalpath", &flag) || !flag.is_empty() && has(harmless, &flag) => {}
            Some(flag) if has(harmless, &format!("{flag}=")) => _ = words.next(),
            Some(_) => return Err(format!("{name} {}", word.text)),
            None if takes_paths => line += &format!(" {}", path(&word.text)?),
            None => line += &format!(" {}", quoted(&word.text)),
        }
    }
    Ok(line)
}

/// Of a program, which must get it as it is written.
fn argument(word: &Word) -> Result<String, String> {
    let text = word.text.as_str();
    let is_expanded = text.starts_with('~') || text.contains('*');
    // `-f.env` is passed as `-f` and `.env`.
    let is_split = text.starts_with('-') && !text.starts_with("--") && text.contains('.');
    // Windows PowerShell passes a closing backslash on so that it joins the words around it.
    let joins = text.contains(' ') && text.ends_with('\\');
    // Even in quotes, `--%` has the words after it split at their spaces.
    if text == "--%" || joins || !word.is_quoted && (is_expanded || is_split) {
        return Err(format!("the argument {text}"));
    }
    Ok(format!(" {}", if cfg!(windows) { quoted(&text.replace('\\', "/")) } else { quoted(text) }))
}

/// Of one file. Wildcards, quoted or not, match otherwise than in bash, and `Env:` and `HKCU:` are no disks.
fn path(text: &str) -> Result<String, String> {
    let text = text.replace('\\', "/");
    let on_disk = text.get(3..).filter(|_| cfg!(windows) && text.get(1..3) == Some(":/")).unwrap_or(&text);
    let is_odd = on_disk.contains(['*', '?', '[', ':']) || cfg!(windows) && text.starts_with('/');
    // To a cmdlet `link/..` is where the link is, and `~name` is no home.
    let climbs = text.split('/').skip_while(|part| *part == "..").any(|part| part == "..");
    let is_unlike_bash = climbs || text.starts_with('~') && text != "~" && !text.starts_with("~/");
    match text.strip_prefix('~') {
        _ if is_odd || is_unlike_bash || matches!(&*text, "" | "-" | "+") => Err(format!("the path {text}")),
        Some(rest) => Ok(format!("~/{}", quoted(rest.trim_start_matches('/')))),
        None => Ok(quoted(&text)),
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn analyze(command: &str) -> Analysis {
        analyze_powershell(command, &Place { home: Some("/home/u".into()), ..Place::new("/w") })
    }

    #[test]
    fn plain_calls_are_read_as_in_bash() {
        let listing = analyze("Get-Content -Path ~\\.ssh\\id -Tail 3 | Select-Object -First 1; echo 'a $b'\r\n");
        assert_eq!((listing.may_write(), listing.reads), (false, vec!["/home/u/.ssh/id".into()]));
        assert_eq!(
            analyze(r#"REMOVE-ITEM -Recurse -Force "..\my data""#).destroys,
            ["/my data"].map(std::path::PathBuf::from)
        );
        assert_eq!(analyze("cargo test --all 2>&1 && git status").concerns, []);
        assert_eq!(
            analyze("git.exe push --force").concerns,
            crate::analyze("git push --force", &Place::new("/w")).concerns
        );
    }

    #[test]
    fn all_else_is_unclear() {
        for command in [
            "Format-Volume -DriveLetter D",
            "cmd /c del x",
            "echo $(rm x)",
            "echo \"$(rm x)\"",
            "echo (rm x)",
            "echo 'a\u{2019}; rm x; \u{2018}b'",
            "echo a > x",
            "& git status",
            "'git' status",
            "rm a,b",
            "Remove-Item link/../x",
            "cd link; Remove-Item ../x",
            "Remove-Item ~x",
            "rm *.db",
            "rm -Include x .",
            "ls | rm",
            "cd / | Out-Null; Remove-Item -Recurse data",
            "echo 'code' | Out-String | python",
            "ls |\n rm",
            "ls\n| rm",
            "rm HKCU:\\Software",
            "git --% status",
            "git '--%' 'push --force'",
            "rg key ~/.ssh/id",
            "rg key .en*",
            "git -C.. clean -fd",
            "git st`atus",
            "echo 'open",
        ] {
            assert_eq!(analyze(command).concerns.first().map(|it| it.kind), Some(ConcernKind::Unclear), "{command}");
        }
    }
}
