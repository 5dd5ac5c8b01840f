//! Tables of tab-separated text, read where they lie.

use memchr::memmem;

/// The first line is a comment, so every row follows a line break.
#[derive(Clone, Copy)]
pub(super) struct Table<'a, const COLUMNS: usize>(pub &'a str);

impl<'a, const COLUMNS: usize> Table<'a, COLUMNS> {
    pub fn rows(self) -> impl Iterator<Item = [&'a str; COLUMNS]> {
        self.0.lines().filter(|line| !line.starts_with('#')).map(|line| {
            let mut cells = line.split('\t');
            std::array::from_fn(|_| cells.next().unwrap_or_default())
        })
    }

    /// The rows whose first cell is `key`, which lie together.
    pub fn section(self, key: &str) -> impl Iterator<Item = [&'a str; COLUMNS]> {
        Self(self.start_of(key).map_or("", |start| &self.0[start..])).rows().take_while(move |row| row[0] == key)
    }

    pub fn has(self, key: &str) -> bool {
        self.start_of(key).is_some()
    }

    fn start_of(self, key: &str) -> Option<usize> {
        memmem::find(self.0.as_bytes(), format!("\n{key}\t").as_bytes()).map(|line_break| line_break + 1)
    }

    /// The words of the first line.
    pub fn heading(self) -> &'a str {
        self.0.lines().next().and_then(|line| line.strip_prefix("# ")).unwrap_or_default()
    }
}
