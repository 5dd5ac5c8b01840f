//! From a URL to a stored page.

use std::sync::Arc;

use serde::Deserialize;
use url::Url;

use crate::download::{Download, MAX_REDIRECTS, within};
use crate::extract::{self, Extract, Format};
use crate::guard::{Guard, name};
use crate::page::{self, Page};
use crate::research::Expense;
use crate::{Failure, Web, browser};

/// A page with scripts and less text than this is taken for the shell of an app.
pub const MIN_TEXT_CHARS: usize = 240;
const KEPT_PAGES: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wish {
    pub url: Url,
    pub format: Option<Format>,
    pub render: Render,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Render {
    Never,
    #[default]
    Auto,
    Always,
}

impl Web {
    /// The page as it was last fetched, so that its lines are where they were.
    pub(crate) fn recall(&self, wish: &Wish) -> Option<Arc<Page>> {
        let fits = |page: &&Arc<Page>| {
            let is_rendered = page.is_rendered || page.wish.render == Render::Always;
            (page.wish.url == wish.url || page.url == wish.url)
                && wish.format.is_none_or(|format| format == page.format)
                && (wish.render == Render::Auto || is_rendered == (wish.render == Render::Always))
        };
        self.pages.lock().iter().find(fits).cloned()
    }

    pub(crate) async fn fetch(&self, wish: Wish) -> Result<Arc<Page>, Failure> {
        self.spend(Expense::Source)?;
        let page = Arc::new(self.read(wish).await.inspect_err(|_| self.refund(Expense::Source))?);
        self.counters.lock().downloaded_bytes += page.downloaded_bytes;
        let mut pages = self.pages.lock();
        pages.push_front(page.clone());
        // Research may cite any of its pages, and its budget bounds them.
        if self.budget.is_none() {
            pages.truncate(KEPT_PAGES);
        }
        Ok(page)
    }

    async fn read(&self, wish: Wish) -> Result<Page, Failure> {
        let (guard, download, format, mut extract) = self.follow(&wish).await?;
        let is_shell = extract.has_scripts && extract.text.chars().nth(MIN_TEXT_CHARS).is_none();
        let (mut url, mut notes, mut is_rendered) = (download.url.clone(), Vec::new(), false);
        if format == Format::Html && (wish.render == Render::Always || wish.render == Render::Auto && is_shell) {
            match self.render(&guard, &download, &mut notes).await {
                Ok(rendered) => ((url, extract), is_rendered) = (rendered, true),
                Err(failure) if wish.render == Render::Always => return Err(failure),
                Err(failure) => notes.push(format!("It may need its scripts, which were not run. {failure}.")),
            }
        }
        let (text, reference, is_capped) = page::keep(&self.store, &self.secrets, url.as_str(), &extract.text)?;
        if extract.is_cut || is_capped {
            notes.push("The end of it is missing: it is too large, or nested too deeply.".to_owned());
        }
        Ok(Page {
            wish,
            url,
            about: extract.about,
            mime: download.mime(),
            format,
            is_rendered,
            fetched_at: format!("{:.0}", jiff::Timestamp::now()),
            downloaded_bytes: download.body.len(),
            text,
            reference,
            anchor: extract.anchor.map(|line| line + 2),
            notes,
        })
    }

    /// Goes past pages that only forward to another. The guard is the one for what the last page asks for.
    async fn follow(&self, wish: &Wish) -> Result<(Guard, Download, Format, Extract), Failure> {
        let (mut guard, mut url, patience) = (self.guard()?, wish.url.clone(), self.settings.timeout);
        for _ in 0..=MAX_REDIRECTS {
            let download = within(patience, guard.get(url)).await?.successful()?;
            guard = guard.following(download.is_public);
            let format = wish.format.map_or_else(|| Format::of(&download), Ok)?;
            let extract = extract::extract(&download, format, patience).await?;
            let forward = extract.forward.as_ref().and_then(|target| Url::parse(target).ok());
            match forward.filter(|target| *target != download.url) {
                _ if extract.is_challenge => return Err(Failure::challenge(name(&download.url))),
                Some(target) => url = target,
                None => return Ok((guard, download, format, extract)),
            }
        }
        Err(Failure::Failed(format!("more than {MAX_REDIRECTS} redirects")))
    }

    async fn render(
        &self,
        guard: &Guard,
        shell: &Download,
        notes: &mut Vec<String>,
    ) -> Result<(Url, Extract), Failure> {
        let program = browser::find(&self.settings).map_err(Failure::Failed)?;
        self.spend(Expense::Render)?;
        let rendered = browser::render(&program, guard, shell, self.settings.timeout).await?;
        self.counters.lock().renders += 1;
        notes.extend(rendered.notes);
        let extract = extract::html(&rendered.html, &rendered.url, self.settings.timeout).await?;
        if extract.is_challenge { Err(Failure::challenge(name(&rendered.url))) } else { Ok((rendered.url, extract)) }
    }
}
