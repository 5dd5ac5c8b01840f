//! What is published. One file, `SHA256SUMS`, names the newest version and vouches for its archives.

use qed_llm::{Download, Http, is_loopback};
use semver::Version;
use url::Url;

const MAX_LIST_MIB: usize = 1;
const MAX_ARCHIVE_MIB: usize = 256;

pub struct Releases {
    address: String,
    http: Http,
}

#[derive(Debug, PartialEq)]
pub struct Release {
    pub version: Version,
    archive: String,
    sha256: String,
}

impl Releases {
    pub fn locate(http: Http) -> Result<Self, String> {
        let named = std::env::var("QED_RELEASES_URL").ok().filter(|address| !address.is_empty());
        let own = Some(env!("CARGO_PKG_REPOSITORY")).filter(|repository| !repository.is_empty());
        let address = (named.or_else(|| Some(format!("{}/releases", own?.trim_end_matches('/')))))
            .ok_or("this build names no place of releases; QED_RELEASES_URL can name one")?;
        // The checksums come the same way as the archive, so the way itself must be trusted.
        match Url::parse(&address) {
            Ok(url) if url.scheme() == "https" || is_loopback(&url) => {
                Ok(Self { address: address.trim_end_matches('/').into(), http })
            }
            _ => Err("QED_RELEASES_URL must be an https:// address, or one on this machine".into()),
        }
    }

    pub async fn newest(&self) -> Result<Release, String> {
        let list = self.fetch("latest/download/SHA256SUMS", MAX_LIST_MIB).await?;
        let platform = format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS);
        Release::listed(&String::from_utf8_lossy(&list), &platform)
            .ok_or_else(|| format!("the newest release has no archive for {platform}"))
    }

    /// Only bytes that have the listed checksum.
    pub async fn archive(&self, Release { version, archive, sha256 }: &Release) -> Result<Vec<u8>, String> {
        let bytes = self.fetch(&format!("download/v{version}/{archive}"), MAX_ARCHIVE_MIB).await?;
        match qed_files::sha256(&bytes).eq_ignore_ascii_case(sha256) {
            true => Ok(bytes),
            false => Err(format!("{archive} does not have its published checksum")),
        }
    }

    async fn fetch(&self, path: &str, max_mib: usize) -> Result<Vec<u8>, String> {
        let (url, mut bytes) = (format!("{}/{path}", self.address), Vec::new());
        let keep = |piece: &[u8], _| std::io::Write::write_all(&mut bytes, piece);
        let fetched = Download { url: &url, token: None, max_mib }.run(&self.http, keep).await;
        fetched.map(|()| bytes).map_err(|failure| format!("cannot download {path}: {}", failure.message))
    }
}

impl Release {
    pub fn is_newer(&self) -> bool {
        Version::parse(crate::VERSION).is_ok_and(|own| self.version.cmp_precedence(&own).is_gt())
    }

    fn listed(list: &str, platform: &str) -> Option<Self> {
        let ending = format!("-{platform}.tar.gz");
        list.lines().find_map(|line| {
            let (sha256, archive) = line.split_once(' ')?;
            let archive = archive.trim().trim_start_matches('*');
            let version = archive.strip_prefix("qed-")?.strip_suffix(&ending)?.parse().ok()?;
            Some(Self { version, archive: archive.into(), sha256: sha256.into() })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_names_this_platforms_archive_and_no_path() {
        let list = "aa  qed-2.0.0-aarch64-linux.tar.gz\r\nbb  qed-../1.0.0-x86_64-linux.tar.gz\r\n\
                    cc *qed-2.0.0-rc.1-x86_64-linux.tar.gz\r\n";
        let release = Release::listed(list, "x86_64-linux").unwrap();
        assert_eq!((release.version.to_string(), release.sha256), ("2.0.0-rc.1".into(), "cc".into()));
        assert_eq!(Release::listed(list, "aarch64-macos"), None);
    }
}
