//! From the bytes of a download to text for a model.

mod article;
mod formats;
mod helper;
mod markdown;
mod results;
mod writer;

use std::io::{self, Write};
use std::time::Duration;

use qed_agent::CancellationToken;
use scraper::Selector;
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::formats::{Format, decode};
use self::helper::Job;
pub use self::helper::serve_if_asked;
pub use self::results::ResultsPage;
use crate::Failure;
use crate::download::Download;

const MAX_TEXT_BYTES: usize = 7 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Extract {
    pub text: String,
    pub about: About,
    /// The line, from 0, that the URL's fragment points to.
    pub anchor: Option<usize>,
    /// Where a `refresh` sends the reader.
    pub forward: Option<String>,
    pub has_scripts: bool,
    pub is_challenge: bool,
    /// A limit on size or nesting was reached.
    pub is_cut: bool,
}

/// What a page says of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct About {
    pub title: Option<String>,
    pub author: Option<String>,
    pub published: Option<String>,
    pub canonical: Option<String>,
}

pub async fn extract(download: &Download, format: Format, patience: Duration) -> Result<Extract, Failure> {
    let source = || decode(download);
    let mut text = match format {
        Format::Html => return html(&source(), &download.url, patience).await,
        Format::Pdf => pdf(&download.body).await?,
        Format::Json => formats::json(&source()),
        Format::Xml => formats::xml(&source()),
        Format::Text => source(),
    };
    Ok(Extract { is_cut: cut(&mut text), text, ..Extract::default() })
}

pub async fn html(source: &str, url: &Url, patience: Duration) -> Result<Extract, Failure> {
    helper::ask(Job::Article, source, url, patience).await
}

pub async fn results(download: &Download, patience: Duration) -> Result<ResultsPage, Failure> {
    helper::ask(Job::Results, &decode(download), &download.url, patience).await
}

async fn pdf(bytes: &[u8]) -> io::Result<String> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    let abandoned = CancellationToken::new();
    let _on_drop = abandoned.clone().drop_guard();
    tokio::task::spawn_blocking(move || qed_pdf::text(&file, &|| abandoned.is_cancelled())).await?
}

/// Returns whether there was too much.
fn cut(text: &mut String) -> bool {
    let is_long = text.len() > MAX_TEXT_BYTES;
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    is_long
}

fn css(selectors: &str) -> Selector {
    Selector::parse(selectors).expect("qed's own selectors are valid")
}
