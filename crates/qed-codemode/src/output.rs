//! What a script has put out, and the result that the model gets of it.

use qed_llm::Part;
use qed_session::Store;

pub(crate) const MAX_BYTES: usize = 16 << 20;
const MAX_ITEMS: usize = 100_000;
const MAX_IMAGES: usize = 20;
const MAX_REMARKS: usize = 20;

#[derive(Default)]
pub(crate) struct Output {
    texts: Vec<String>,
    console: Vec<String>,
    /// In base64.
    pub images: Vec<String>,
    /// What the model should hear of the calls, whatever the script made of them.
    pub remarks: Vec<Part>,
    bytes: usize,
}

impl Output {
    pub fn text(&mut self, text: String) -> Result<(), String> {
        self.count(&text).map(|()| self.texts.push(text))
    }

    pub fn log(&mut self, line: String) -> Result<(), String> {
        self.count(&line).map(|()| self.console.push(line))
    }

    pub fn image(&mut self, data: String) -> Result<(), String> {
        if self.images.len() == MAX_IMAGES {
            return Err(format!("a script can show at most {MAX_IMAGES} images"));
        }
        self.count(&data).map(|()| self.images.push(data))
    }

    pub fn remark(&mut self, remark: Part) {
        if self.remarks.len() < MAX_REMARKS && !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    fn count(&mut self, item: &str) -> Result<(), String> {
        self.bytes += item.len();
        if self.bytes > MAX_BYTES || self.texts.len() + self.console.len() >= MAX_ITEMS {
            Err(too_much())
        } else {
            Ok(())
        }
    }

    /// The text, of which a long one keeps its start and end and goes whole to `store`.
    pub fn render(&self, max_bytes: usize, store: &Store) -> String {
        let mut text = String::new();
        for (index, item) in self.texts.iter().enumerate() {
            if self.texts.len() > 1 {
                text += &format!("\n==> text {}/{} <==", index + 1, self.texts.len());
            }
            text += &format!("\n{item}");
        }
        if !self.console.is_empty() {
            text += &format!("\n<console_output>\n{}\n</console_output>", self.console.join("\n"));
        }
        if text.len() <= max_bytes {
            return text;
        }
        let (head, tail) =
            (text.floor_char_boundary(max_bytes / 2), text.ceil_char_boundary(text.len() - max_bytes / 2));
        let kept = match store.put(&text.as_bytes()[1..]) {
            Ok(reference) => format!("read {reference} for all of it"),
            Err(error) => format!("they could not be stored: {error}"),
        };
        format!("{}\n[{} bytes left out; {kept}]\n{}", &text[..head], tail - head, &text[tail..])
    }
}

pub(crate) fn too_much() -> String {
    format!("the output is over {} MiB or {MAX_ITEMS} items; filter it, or write it to a file", MAX_BYTES >> 20)
}
