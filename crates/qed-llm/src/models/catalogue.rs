//! What models.dev says of hosted models: the snapshot that is built in, beneath the last download.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use jiff::civil::Date;
use reqwest::StatusCode;
use reqwest::header::{ETAG, IF_NONE_MATCH};

use super::listing::{Listing, Listings, are_namesakes};
use super::table::Table;
use super::{models_dev, probe};
use crate::Http;

const SNAPSHOT: Listings<'_> = Table(include_str!("../../data/catalogue.tsv"));
const FILE: &str = "catalogue.tsv";
const ADDRESS_VARIABLE: &str = "QED_MODELS_DEV_URL";
const ADDRESS: &str = "https://models.dev/api.json";
const FRESH_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// The heading of a table is the date of its data and the ETag that they came with.
#[derive(Default)]
pub(super) struct Catalogue {
    /// Where downloads are kept.
    directory: Option<PathBuf>,
    /// Neither models.dev nor a hosted provider may be asked.
    pub offline: bool,
    kept: OnceLock<String>,
    fetched: OnceLock<String>,
}

impl Catalogue {
    pub fn new(directory: PathBuf, offline: bool) -> Self {
        Self { directory: Some(directory), offline, ..Self::default() }
    }

    /// The models of one of models.dev's providers.
    pub fn listings(&self, source: &str) -> impl Iterator<Item = Listing<'_>> {
        let table = [self.download(), SNAPSHOT].into_iter().find(|table| table.has(source));
        table.into_iter().flat_map(move |table| table.section(source)).map(Listing::from_row)
    }

    /// The same model at any provider. Of several, the one that promises least is the likeliest to hold.
    pub fn namesake(&self, id: &str) -> Option<Listing<'_>> {
        [self.download(), SNAPSHOT].into_iter().find_map(|table| {
            let namesakes = table.rows().map(Listing::from_row).filter(|listing| are_namesakes(listing.id, id));
            namesakes.min_by_key(|listing| listing.context.parse::<u64>().ok())
        })
    }

    /// Empty if there is none, or if this build's snapshot is newer.
    fn download(&self) -> Listings<'_> {
        let table = Table(self.fetched.get().unwrap_or_else(|| self.kept.get_or_init(|| self.read(FILE))));
        if date_and_etag(table).0 >= date_and_etag(SNAPSHOT).0 { table } else { Table("") }
    }

    /// A kept table. One that is missing or cut short is empty.
    pub fn read(&self, name: &str) -> String {
        let text = self.directory.as_ref().and_then(|directory| fs::read_to_string(directory.join(name)).ok());
        text.filter(|text| text.ends_with('\n')).unwrap_or_default()
    }

    pub fn keep(&self, name: &str, table: &str) -> Result<(), String> {
        let Some(path) = self.directory.as_ref().map(|directory| directory.join(name)) else { return Ok(()) };
        qed_files::write_private(&path, table.as_bytes())
            .map_err(|error| format!("cannot write {}: {error}", path.display()))
    }

    pub fn was_kept_within(&self, name: &str, span: Duration) -> bool {
        let age = |directory: &PathBuf| directory.join(name).metadata().ok()?.modified().ok()?.elapsed().ok();
        self.directory.as_ref().and_then(age).is_some_and(|age| age < span)
    }

    pub fn is_stale(&self) -> bool {
        self.download().0.is_empty() || !self.was_kept_within(FILE, FRESH_FOR)
    }

    /// Asks models.dev for what changed. Returns the number of models, or why the catalogue stays as it was.
    pub async fn refresh(&self, http: &Http, timeout: Duration) -> Result<usize, String> {
        let address = std::env::var(ADDRESS_VARIABLE).ok().filter(|address| !address.trim().is_empty());
        let address = address.as_deref().unwrap_or(ADDRESS);
        let client = http.client(address).map_err(|failure| format!("{ADDRESS_VARIABLE}: {failure}"))?;
        let mut request = client.get(address).timeout(timeout);
        let (_, known) = date_and_etag(self.download());
        if !known.is_empty() {
            request = request.header(IF_NONE_MATCH, known);
        }
        let response = request.send().await.map_err(|error| http.failure(&error, false).message)?;
        if response.status() == StatusCode::NOT_MODIFIED && !known.is_empty() {
            self.directory.iter().for_each(|directory| mark_fresh(&directory.join(FILE)));
            return Ok(self.download().rows().count());
        }
        let etag = response.headers().get(ETAG).and_then(|etag| etag.to_str().ok()).unwrap_or_default().to_owned();
        let body = probe::body(response).await?;
        let converted = tokio::task::spawn_blocking(move || models_dev::convert(&body)).await;

        let mut table = format!("# {} {etag}\n{}", jiff::Timestamp::now().strftime("%F"), models_dev::LEGEND);
        for (source, rows) in converted.map_err(|error| error.to_string())?? {
            // A provider that the download lacks keeps what is known of it.
            if rows.is_empty() {
                table.extend(self.listings(source).map(|listing| listing.to_string()));
            }
            table.extend(rows);
        }
        let (kept, count) = (self.keep(FILE, &table), Listings::rows(Table(&table)).count());
        self.fetched.get_or_init(|| table);
        kept.map(|()| count)
    }
}

fn date_and_etag(table: Listings<'_>) -> (Option<Date>, &str) {
    let (date, etag) = table.heading().split_once(' ').unwrap_or((table.heading(), ""));
    (date.parse().ok(), etag)
}

/// Failing costs only another conditional request.
fn mark_fresh(path: &Path) {
    File::open(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Api;

    #[test]
    fn every_row_of_the_snapshot_parses_and_can_be_found() {
        let catalogue = Catalogue::default();
        assert!(date_and_etag(SNAPSHOT).0.is_some());
        for row in SNAPSHOT.rows() {
            let listing = catalogue.listings(row[0]).find(|listing| listing.id == row[1]).unwrap();
            assert!(listing.context.parse::<u64>().unwrap() > 0, "{row:?}");
            assert_eq!(listing.parse_prices().is_none(), listing.prices.is_empty(), "{row:?}");
            assert!(listing.api.is_empty() || Api::named(listing.api).is_some(), "{row:?}");
        }
    }
}
