//! Tells the images that were dropped on the terminal from other pastes.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;

const EXTENSIONS: [&str; 6] = ["png", "jpg", "jpeg", "gif", "webp", "bmp"];
const MAX_PASTE_BYTES: usize = 16 << 10;

/// The files, if the paste is nothing but full paths of images: bare, quoted, escaped or as `file://`.
pub fn dropped(paste: &str) -> Option<Vec<PathBuf>> {
    let paste = Some(paste.trim()).filter(|paste| (1..=MAX_PASTE_BYTES).contains(&paste.len()))?;
    let by_lines: Option<_> = paste.lines().map(image).collect();
    let paths: Vec<_> = by_lines.or_else(|| shlex::split(paste)?.iter().map(|word| image(word)).collect())?;
    (!paths.is_empty()).then_some(paths)
}

fn image(word: &str) -> Option<PathBuf> {
    let path = match word.strip_prefix("file://") {
        Some(rest) => PathBuf::from(&*percent_decode_str(&rest[rest.find('/')?..]).decode_utf8().ok()?),
        None => qed_files::expand_home(word),
    };
    let is_named = EXTENSIONS.iter().any(|known| path.extension().is_some_and(|its| its.eq_ignore_ascii_case(known)));
    (is_named && path.is_absolute() && path.is_file()).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drop_is_known_however_the_terminal_spells_it() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("it's here.PNG");
        std::fs::write(&path, "").unwrap();
        for (paste, count) in [
            ("D/it's here.PNG", 1),
            ("\"D/it's here.PNG\" ", 1),
            ("'D/it'\\''s here.PNG' D/it\\'s\\ here.PNG", 2),
            ("file://D/it%27s%20here.PNG\nfile://localhostD/it's%20here.PNG\n", 2),
            ("see \"D/it's here.PNG\"", 0),
            ("D/absent.png", 0),
            ("# a comment", 0),
            (" ", 0),
        ] {
            let found = dropped(&paste.replace("D/", &format!("{}/", directory.path().display())));
            assert_eq!(found, (count > 0).then(|| vec![path.clone(); count]), "{paste}");
        }
    }
}
