//! Fetches a file from a host that hands large ones over to another origin.

use std::io;
use std::time::Duration;

use reqwest::{Response, Url};
use tokio::time::timeout;

use crate::http::{header, host_and_port, parse_url};
use crate::{Failure, Http, is_loopback};

const MAX_ORIGINS: usize = 6;
const MAX_SILENCE: Duration = Duration::from_secs(60);

pub struct Download<'a> {
    pub url: &'a str,
    /// Shown to the first origin alone.
    pub token: Option<&'a str>,
    pub max_mib: usize,
}

impl Download<'_> {
    /// `keep` is given each piece, and the length of the whole if the server tells it.
    pub async fn run(
        &self,
        http: &Http,
        mut keep: impl FnMut(&[u8], Option<usize>) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let mut response = self.open(http).await?;
        let (total, mut done) = (response.content_length().map(|length| length as usize), 0);
        let url = response.url().clone();
        while let Some(piece) = patiently(http, &url, response.chunk()).await? {
            done += piece.len();
            if done.max(total.unwrap_or(0)) > self.max_mib << 20 {
                return Err(Failure::fatal(format!("it is larger than {} MiB", self.max_mib)));
            }
            keep(&piece, total).map_err(|error| Failure::fatal(error.to_string()))?;
        }
        Ok(())
    }

    async fn open(&self, http: &Http) -> Result<Response, Failure> {
        let mut url = parse_url(self.url)?;
        let first = url.origin();
        for _ in 0..MAX_ORIGINS {
            let request = http.client_for(&url, is_loopback(&url), false)?.get(url.clone());
            let token = self.token.filter(|_| url.origin() == first);
            let request = token.iter().fold(request, |request, token| request.bearer_auth(token));
            let response = patiently(http, &url, request.send()).await?;
            let next = header(response.headers(), "location").filter(|_| response.status().is_redirection());
            url = match next.and_then(|next| response.url().join(&next).ok()) {
                Some(next) if url.scheme() == "https" && next.scheme() != "https" => {
                    return Err(Failure::fatal("the server redirects to an address without TLS"));
                }
                Some(next) => next,
                None if response.status().is_success() => return Ok(response),
                None => return Err(Failure::fatal(format!("{} answered {}", host_and_port(&url), response.status()))),
            };
        }
        Err(Failure::fatal("too many redirects"))
    }
}

async fn patiently<T>(http: &Http, url: &Url, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
    let stepped = timeout(MAX_SILENCE, step).await.map_err(|_| Failure::fatal("the server went silent"))?;
    stepped.map_err(|error| http.failure(&error, is_loopback(url)))
}
