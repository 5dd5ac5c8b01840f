//! Windows gives a program one line of text, which the program takes apart again.

use std::io;

/// Each word is read back as it is by the C runtime, and is not expanded by Git's bash.
pub(crate) fn for_program<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_bare =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || r"-_=+:,./\".contains(c));
    let words = words.into_iter().map(|word| if is_bare(word) { word.to_owned() } else { quote(word) });
    words.collect::<Vec<_>>().join(" ")
}

/// For `cmd`, which runs batch files. It has no sure way to escape some characters, so a word with one is refused.
pub(crate) fn for_batch_file<'a>(words: impl IntoIterator<Item = &'a str>) -> io::Result<String> {
    let quoted = words.into_iter().map(|word| match word.contains(['"', '%', '\r', '\n']) {
        true => Err(io::Error::new(io::ErrorKind::InvalidInput, "a batch file cannot be given \", % or a line break")),
        false => Ok(quote(word)),
    });
    Ok(format!("cmd.exe /e:on /v:off /d /s /c \"{}\"", quoted.collect::<io::Result<Vec<_>>>()?.join(" ")))
}

/// Backslashes escape each other only where a quote follows them.
fn quote(word: &str) -> String {
    let double_last = |piece: &str| format!("{piece}{}", &piece[piece.trim_end_matches('\\').len()..]);
    format!("\"{}\"", word.split('"').map(double_last).collect::<Vec<_>>().join("\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_quoted_as_the_c_runtime_reads_them() {
        let words = [r"C:\git.exe", "", "a b", r#"say "hi""#, r"C:\a b\", r#"\""#, "*.rs", "it's"];
        assert_eq!(for_program(words), r#"C:\git.exe "" "a b" "say \"hi\"" "C:\a b\\" "\\\"" "*.rs" "it's""#);
    }

    #[test]
    fn a_batch_file_gets_no_word_that_cmd_would_run() {
        assert_eq!(for_batch_file(["npm.cmd", "a&b"]).unwrap(), r#"cmd.exe /e:on /v:off /d /s /c ""npm.cmd" "a&b"""#);
        for word in ["\"&calc", "%PATH%", "a\nb"] {
            assert!(for_batch_file(["npm.cmd", word]).is_err());
        }
    }
}
