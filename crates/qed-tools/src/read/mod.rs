//! The `read` tool, and the same for files that the user attaches.

mod masked;
mod page;
mod pdf;
mod picture;
pub(crate) mod web;

use std::io::{self, ErrorKind, Read as _};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use qed_agent::ToolOutput;
use qed_llm::Part;
use qed_secrets::Secrets;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::masked::Masked;
use self::page::Window;
use self::picture::Picture;
pub use self::picture::received_image;
use crate::file_tool::{Access, FileTool, Job};
use crate::paths::{self, Cancellable};
use crate::text::size;

const MAX_LINES: usize = 2000;
/// A NUL this early makes a file binary, as it does for git.
const SNIFF_BYTES: u64 = 8000;

#[derive(Deserialize)]
pub(crate) struct Read {
    offset: Option<usize>,
    limit: Option<usize>,
    column: Option<usize>,
}

impl FileTool for Read {
    const NAME: &str = "read";
    const DESCRIPTION: &str =
        "Read a text file, PDF, image or a store: reference, up to 2000 lines or 50 KB at a time.";
    const ACCESS: Access = Access::Read;

    fn parameters() -> Value {
        json!({
            "type": "object",
            "properties": {
                "path": { "type": "string" },
                "offset": { "type": "integer", "description": "First line, from 1" },
                "limit": { "type": "integer", "description": "Number of lines" },
                "column": { "type": "integer", "description": "First byte, to continue a cut line" },
            },
            "required": ["path"],
        })
    }

    fn run(self, job: &Job) -> Result<ToolOutput, String> {
        let name = &job.name;
        let failed = |error| format!("Cannot read {name}: {error}");
        // Models that must fill in every argument send 0 for "none".
        let window = Window {
            line: self.offset.unwrap_or(1).max(1),
            column: self.column.unwrap_or(1).max(1),
            max_lines: self.limit.filter(|&limit| limit > 0).unwrap_or(MAX_LINES).min(MAX_LINES),
            max_bytes: job.max_bytes,
        };
        job.shared.seen.record(&job.path);
        Ok(match content(&job.path, &window, &job.shared.settings.secrets, &job.cancel).map_err(failed)? {
            Content::Empty => ToolOutput::text(format!("[{name} is empty.]")),
            Content::Text(text) => ToolOutput::text(text),
            Content::Image if !job.model_sees_images => {
                ToolOutput::text(format!("[{name} is an image, and this model cannot see images.]"))
            }
            Content::Image => {
                let Picture { image, note } =
                    Picture::load(&job.path, job.shared.settings.resize_images).map_err(failed)?;
                let caption = format!("Image {name}. {note}");
                ToolOutput { content: vec![Part::text(caption.trim_end()), image], ..ToolOutput::default() }
            }
        })
    }
}

/// A file as part of a prompt, wrapped as pi wraps it. Text past `max_bytes` is left for the model to read.
pub fn attach(path: &Path, max_bytes: u64, resize_images: bool, secrets: &Secrets) -> Result<Vec<Part>, String> {
    let failed = |error| format!("cannot attach {}: {error}", path.display());
    let name = path.to_string_lossy().replace('"', "&quot;");
    let wrap = |inside: &str| Part::text(format!("<file name=\"{name}\">{inside}</file>\n"));
    let window =
        Window { line: 1, column: 1, max_lines: usize::MAX, max_bytes: max_bytes.try_into().unwrap_or(usize::MAX) };
    Ok(match content(path, &window, secrets, &CancellationToken::new()).map_err(failed)? {
        Content::Empty => vec![wrap("")],
        Content::Text(text) => vec![wrap(&format!("\n{text}\n"))],
        Content::Image => {
            let Picture { image, note } = Picture::load(path, resize_images).map_err(failed)?;
            vec![wrap(&note), image]
        }
    })
}

/// An image as providers accept it, and a note on how it was scaled, which may be empty.
pub fn picture(bytes: &[u8], resize: bool) -> Result<(Part, String), String> {
    Picture::prepare(bytes, resize).map(|picture| (picture.image, picture.note)).map_err(|error| error.to_string())
}

enum Content {
    Empty,
    Text(String),
    Image,
}

fn content(path: &Path, window: &Window, secrets: &Secrets, cancel: &CancellationToken) -> io::Result<Content> {
    let file = paths::open(path)?;
    let length = file.metadata()?.len();
    let mut decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(Cancellable(file.try_clone()?, cancel));
    let mut start = Vec::new();
    decoded.by_ref().take(SNIFF_BYTES).read_to_end(&mut start)?;
    secrets.notice(path);
    let page = |text: &mut dyn io::Read| page::read(Masked::new(text, secrets.stream()), window).map(Content::Text);
    if start.is_empty() {
        Ok(Content::Empty)
    } else if pdf::is_pdf(path, &start) {
        page(&mut pdf::text(&file, cancel)?.as_bytes())
    } else if !start.contains(&0) {
        page(&mut start.chain(decoded))
    } else if picture::is_supported(&start) {
        Ok(Content::Image)
    } else {
        Err(io::Error::new(ErrorKind::InvalidData, format!("it is a binary file of {}", size(length))))
    }
}
