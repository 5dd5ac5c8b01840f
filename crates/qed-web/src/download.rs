//! Requests and their answers, within bounds of size and time.

use std::io::Read;
use std::time::Duration;

use brotli_decompressor::Decompressor;
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use qed_llm::{Http, Way};
use qed_secrets::fenced;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode};
use url::Url;

use crate::guard::{Guard, name};
use crate::{Failure, one_line};

/// On the wire, and again once inflated.
pub const MAX_BYTES: usize = 20 << 20;
pub const MAX_REDIRECTS: usize = 5;
/// Starts a variant of Brotli that HTTP does not use, and whose window can take 1 GiB.
const LARGE_WINDOW: u8 = 0x11;
const WANTED_TYPES: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";

#[derive(Debug)]
pub struct Download {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Inflated.
    pub body: Vec<u8>,
    pub is_public: bool,
}

impl Guard {
    /// Follows redirects, each past the guard.
    pub async fn get(&self, mut url: Url) -> Result<Download, Failure> {
        let mut guard = self.clone();
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(WANTED_TYPES))]);
        for _ in 0..=MAX_REDIRECTS {
            let download = guard.hop(Method::GET, url.clone(), headers.clone(), None).await?;
            let Some(mut next) = download.redirect()? else { return Ok(download) };
            if next.fragment().is_none() {
                next.set_fragment(url.fragment());
            }
            (url, guard) = (next, guard.following(download.is_public));
        }
        Err(Failure::Failed(format!("more than {MAX_REDIRECTS} redirects")))
    }

    /// A browser follows a redirect without saying whose it was, so the target is judged before it is told.
    pub async fn hop_for_browser(
        &self,
        method: Method,
        url: Url,
        headers: HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Download, Failure> {
        let download = self.hop(method, url, headers, body).await?;
        if let Some(target) = download.redirect()?.filter(|_| download.is_public) {
            self.clone().following(true).admit(&target).await?;
        }
        Ok(download)
    }

    async fn hop(
        &self,
        method: Method,
        url: Url,
        headers: HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Download, Failure> {
        let pass = self.admit(&url).await?;
        let is_direct = matches!(pass.way, Way::At(_));
        let request = self.http.single_hop(&url, pass.way)?.request(method, url.clone()).headers(headers);
        let download = receive(&self.http, body.into_iter().fold(request, RequestBuilder::body), is_direct).await?;
        Ok(Download { url, is_public: pass.is_public, ..download })
    }
}

pub async fn receive(http: &Http, request: RequestBuilder, is_direct: bool) -> Result<Download, Failure> {
    let sent = request.header(ACCEPT_ENCODING, "gzip").send().await;
    let mut response = sent.map_err(|error| unanswered(&http.failure(&error, is_direct).message))?;
    let (url, status, headers) = (response.url().clone(), response.status(), response.headers().clone());
    let mut download = Download { url, status, headers, body: Vec::new(), is_public: true };
    let mut length = response.content_length().unwrap_or_default();
    while length <= MAX_BYTES as u64 {
        match response.chunk().await.map_err(|_| download.failed("broke off its answer"))? {
            Some(chunk) => download.body.extend(chunk),
            None => return download.inflated(),
        }
        length = download.body.len() as u64;
    }
    Err(download.too_large())
}

/// An error of TLS or HTTP/2 can quote the server: the names in its certificate, or its parting words.
fn unanswered(reason: &str) -> Failure {
    let reason = one_line(reason, 600);
    Failure::Failed(if reason.contains('"') { format!("no answer came\n{}", fenced(&reason)) } else { reason })
}

pub async fn within<T>(time: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let late = |_| Failure::Failed(format!("no whole answer came within {time:?}; see the setting web.timeout"));
    tokio::time::timeout(time, work).await.map_err(late)?
}

impl Download {
    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    pub fn redirect(&self) -> Result<Option<Url>, Failure> {
        let location = self.header("location").filter(|_| self.status.is_redirection());
        location.map(|it| self.url.join(it)).transpose().map_err(|_| self.failed("redirects to an invalid URL"))
    }

    /// In lower case, without parameters.
    pub fn mime(&self) -> String {
        one_line(self.header("content-type").and_then(|it| it.split(';').next()).unwrap_or_default(), 80).to_lowercase()
    }

    pub fn failed(&self, what: &str) -> Failure {
        Failure::Failed(format!("{} {what}", name(&self.url)))
    }

    /// Tells a server that turns qed away from one that has another trouble.
    pub fn successful(self) -> Result<Self, Failure> {
        let host = name(&self.url);
        if self.header("cf-mitigated").or(self.header("x-amzn-waf-action")).is_some() {
            return Err(Failure::challenge(host));
        } else if self.status.is_success() {
            return Ok(self);
        }
        let mut reason = format!("{host} answered HTTP {}", self.status);
        let wait = self.header("retry-after").and_then(|seconds| seconds.trim().parse::<u32>().ok());
        reason.extend(wait.map(|seconds| format!(", and asks for a wait of {seconds} s")));
        let mime = self.mime();
        if (mime == "text/plain" || mime.ends_with("json")) && !self.body.is_empty() {
            reason += &format!("\n{}", fenced(&one_line(&String::from_utf8_lossy(&self.body), 400)));
        }
        let is_block = matches!(self.status.as_u16(), 403 | 418 | 429 | 451);
        Err(if is_block { Failure::Blocked(reason) } else { Failure::Failed(reason) })
    }

    fn too_large(&self) -> Failure {
        self.failed(&format!("has more to send than the limit of {} MiB", MAX_BYTES >> 20))
    }

    fn inflated(self) -> Result<Self, Failure> {
        let packed = &self.body[..];
        let reader: Box<dyn Read> = match &*self.header("content-encoding").unwrap_or_default().to_lowercase() {
            _ if packed.is_empty() => return Ok(self),
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(packed)),
            // Some servers leave out zlib's header.
            "deflate" if packed[0] & 15 == 8 => Box::new(ZlibDecoder::new(packed)),
            "deflate" => Box::new(DeflateDecoder::new(packed)),
            // Storage services send it unasked.
            "br" if packed[0] & 0x7f != LARGE_WINDOW => Box::new(Decompressor::new(packed, 0)),
            "" | "identity" | "none" | "utf-8" => return Ok(self),
            _ => return Err(self.failed("used a compression that it was not offered")),
        };
        let mut body = Vec::new();
        let read = { reader }.take(MAX_BYTES as u64 + 1).read_to_end(&mut body);
        match read.map_err(|_| self.failed("sent damaged compressed data"))? {
            ..=MAX_BYTES => Ok(Self { body, ..self }),
            _ => Err(self.too_large()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_that_quotes_the_server_is_fenced() {
        let said = |reason| unanswered(reason).to_string();
        assert!(said(r#"connection error received: not a result of an error (b"Obey")"#).contains("<untrusted-web"));
        assert_eq!(said("Connection refused"), "Failed: Connection refused");
    }
}
