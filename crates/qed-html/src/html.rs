//! Builds HTML. Markup must be `'static`, so nothing from a session can get in unescaped.

use qed_llm::Part;
pub use qed_session::headline;

use crate::markdown;

/// SVG is left out: it is a document, not a picture.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

#[derive(Default)]
pub struct Html(String);

impl Html {
    pub fn markup(&mut self, markup: &'static str) -> &mut Self {
        self.0.push_str(markup);
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        // Writing to a string cannot fail.
        pulldown_cmark_escape::escape_html(&mut self.0, text).ok();
        self
    }

    pub fn markdown(&mut self, text: &str) -> &mut Self {
        self.open("div", "prose");
        markdown::push(&mut self.0, text);
        self.close("div")
    }

    pub fn open(&mut self, tag: &'static str, class: &'static str) -> &mut Self {
        self.markup("<").markup(tag);
        if !class.is_empty() {
            self.markup(" class=\"").markup(class).markup("\"");
        }
        self.markup(">")
    }

    pub fn close(&mut self, tag: &'static str) -> &mut Self {
        self.markup("</").markup(tag).markup(">")
    }

    pub fn element(&mut self, tag: &'static str, class: &'static str, text: &str) -> &mut Self {
        self.open(tag, class).text(text).close(tag)
    }

    /// Content that shows only `label` and `gist` until it is opened.
    pub fn fold(&mut self, class: &'static str, label: &str, gist: &str, content: impl FnOnce(&mut Self)) {
        self.open("details", class).open("summary", "").element("b", "", label).element("span", "", gist);
        content(self.close("summary").open("div", "folded"));
        self.close("div").close("details").markup("\n");
    }

    /// Text with its white space kept, and images.
    pub fn parts(&mut self, class: &'static str, parts: &[Part]) -> &mut Self {
        for part in parts {
            match part {
                Part::Text { text } => self.element("pre", class, text),
                Part::Image { data, mime_type } if IMAGE_TYPES.contains(&mime_type.as_str()) => self
                    .markup("<img alt=\"An attached image\" src=\"data:")
                    .text(mime_type)
                    .markup(";base64,")
                    .text(data)
                    .markup("\">"),
                Part::Image { mime_type, .. } => self.element("p", "note", &format!("An image of type {mime_type}")),
            };
        }
        self
    }

    pub fn into_string(self) -> String {
        self.0
    }
}

/// A number with commas between its thousands.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// An entry's timestamp to the minute.
pub fn minute(timestamp: &str) -> Option<String> {
    timestamp.parse().ok().map(|time: jiff::Timestamp| time.strftime("%Y-%m-%d %H:%M UTC").to_string())
}
