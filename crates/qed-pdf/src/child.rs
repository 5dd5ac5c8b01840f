//! The child's side: parses the PDF on its standard input.
//!
//! It writes records: first the number of pages or why it refuses the file, then the text of each page.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process;

use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use qed_files::os::AsFd;

use crate::{MAX_FILE_BYTES, MAX_MEMORY_BYTES, MAX_PAGES, MAX_TIME};

/// Followed by the page to start with.
pub(crate) const ARGUMENT: &str = "--internal-pdf-text";
/// Ends a record. UTF-8 never holds this byte.
pub(crate) const END: u8 = 0xff;

/// Does the child's work and exits, if that is what this process was started for.
pub fn serve_if_asked() {
    if let Some(mut args) = qed_exec::helper::started_with(ARGUMENT) {
        let first_page = args.next().and_then(|page| page.to_str()?.parse().ok()).unwrap_or(1);
        qed_exec::helper::limit(Some(MAX_MEMORY_BYTES), MAX_TIME.as_secs());
        process::exit(serve(first_page, &mut io::stdout().lock()).is_err().into());
    }
}

/// `out` is flushed at every line, so what a page has yielded outlives a crash.
fn serve(first_page: u32, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let (document, count) = match load(&input()?) {
        Ok(loaded) => loaded,
        Err(refusal) => {
            write!(out, "{refusal}")?;
            return Ok(end_record(out)?);
        }
    };
    write!(out, "{count}")?;
    end_record(out)?;
    for page in first_page..=count.try_into()? {
        output_doc_page(&document, &mut PlainTextOutput::new(out as &mut dyn Write), page)?;
        end_record(out)?;
    }
    Ok(())
}

fn input() -> io::Result<Vec<u8>> {
    let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    // The position is shared with the parent and with any earlier child.
    file.rewind()?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn load(bytes: &[u8]) -> Result<(Document, usize), String> {
    // Loading decrypts a file that opens with the empty password.
    let document = Document::load_mem(bytes).map_err(|error| format!("the PDF is damaged: {error}"))?;
    if document.is_encrypted() {
        return Err("the PDF is encrypted, and needs a password".to_owned());
    }
    match document.page_iter().count() {
        0 => Err("the PDF is damaged: it has no pages".to_owned()),
        count @ ..=MAX_PAGES => Ok((document, count)),
        count => Err(format!("the PDF has {count} pages, and the limit is {MAX_PAGES}")),
    }
}

fn end_record(out: &mut impl Write) -> io::Result<()> {
    out.write_all(&[END])?;
    out.flush()
}
