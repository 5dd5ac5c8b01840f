//! Where a package comes from, as pi spells it.

use std::path::{Path, PathBuf};

use nodejs_semver::{Range, Version};

const URL_SCHEMES: [&str; 4] = ["https://", "http://", "ssh://", "git://"];
/// pi keeps `www.HOST` in the folder of `HOST` for these.
const FORGES: [&str; 3] = ["github.com", "gitlab.com", "bitbucket.org"];

#[derive(Clone, Debug, PartialEq)]
pub enum PackageSource {
    Npm(NpmSource),
    Git(GitSource),
    Path(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct NpmSource {
    pub name: String,
    /// A version, a range, a tag, or whatever else npm takes after the name.
    pub wanted: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GitSource {
    pub url: String,
    pub host: String,
    /// On the host, without `.git`.
    pub path: String,
    pub reference: Option<String>,
}

impl PackageSource {
    /// A relative path starts from `base`. No part of what is accepted can pass for a flag or leave its folder.
    pub fn parse(text: &str, base: &Path) -> Result<Self, String> {
        let text = text.trim();
        let refusal = |form| format!("`{text}` is not a package source; expected {form}");
        if let Some(spec) = text.strip_prefix("npm:") {
            return NpmSource::parse(spec.trim()).map(Self::Npm).ok_or_else(|| refusal("npm:NAME[@VERSION]"));
        }
        if let Some(address) = if is_url(text) { Some(text) } else { text.strip_prefix("git:") } {
            let source = GitSource::parse(address.trim());
            return source.map(Self::Git).ok_or_else(|| refusal("git:HOST/OWNER/REPOSITORY[@REF], or such a URL"));
        }
        let path = match text.starts_with("file://") {
            true => url::Url::parse(text).ok().and_then(|url| url.to_file_path().ok()),
            false => (!text.is_empty()).then(|| qed_files::resolve(base, text)),
        };
        path.map(Self::Path).ok_or_else(|| refusal("npm:NAME, git:ADDRESS, a URL or a path"))
    }

    /// Whether both name one package, in whatever version and over whatever protocol.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Npm(one), Self::Npm(other)) => one.name == other.name,
            (Self::Git(one), Self::Git(other)) => (&one.host, &one.path) == (&other.host, &other.path),
            _ => self == other,
        }
    }
}

impl NpmSource {
    fn parse(spec: &str) -> Option<Self> {
        let at = spec.match_indices('@').map(|(at, _)| at).find(|&at| at > 0);
        let (name, wanted) = at.map_or((spec, None), |at| (&spec[..at], Some(&spec[at + 1..])));
        let is_word = |word: &str| {
            !word.is_empty()
                && !word.starts_with(['.', '-'])
                && word.chars().all(|it| it.is_ascii_alphanumeric() || "-._~".contains(it))
        };
        let is_scoped = |(scope, name): (&str, &str)| scope.strip_prefix('@').is_some_and(is_word) && is_word(name);
        (name.split_once('/').map_or(is_word(name), is_scoped) && wanted != Some(""))
            .then(|| Self { name: name.into(), wanted: wanted.map(Into::into) })
    }

    pub fn is_pinned(&self) -> bool {
        // The parser fills in missing numbers, where npm sees a range.
        self.wanted.as_ref().is_some_and(|wanted| wanted.matches('.').count() >= 2 && Version::parse(wanted).is_ok())
    }

    /// Any version answers to a tag.
    pub fn accepts(&self, version: &str) -> bool {
        let range = self.wanted.as_ref().filter(|wanted| *wanted != "*").and_then(|wanted| Range::parse(wanted).ok());
        range.is_none_or(|range| Version::parse(version).is_ok_and(|version| range.satisfies(&version)))
    }
}

impl GitSource {
    fn parse(address: &str) -> Option<Self> {
        let (scheme, rest, separator) = match address.split_once("://") {
            Some((scheme, rest)) if is_url(address) => (format!("{scheme}://"), rest, '/'),
            Some(_) => return None,
            None if address.starts_with("git@") => (String::new(), address, ':'),
            None => ("https://".into(), address, '/'),
        };
        let (authority, rest) = rest.split_once(separator)?;
        let (path, reference) = rest.split_once(['@', '#']).map_or((rest, None), |(path, name)| (path, Some(name)));
        let path = path.trim_end_matches('/');
        let url = format!("{scheme}{authority}{separator}{path}");

        let host = authority.rsplit('@').next()?.to_ascii_lowercase();
        let host = if is_url(address) { host.split(':').next()? } else { &host };
        let host = host.strip_prefix("www.").filter(|host| FORGES.contains(host)).unwrap_or(host);
        let path = path.strip_suffix(".git").unwrap_or(path);
        let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(['/', '\\', '\0']);
        let is_valid = (is_url(address) || scheme.is_empty() || host.contains('.') || host == "localhost")
            && is_plain(host)
            && !authority.starts_with('-')
            && path.contains('/')
            && path.split('/').all(is_plain)
            && reference.is_none_or(|name| !name.is_empty() && !name.starts_with(['-', '+']) && !name.contains(':'));
        is_valid.then(|| Self { url, host: host.into(), path: path.into(), reference: reference.map(Into::into) })
    }
}

fn is_url(text: &str) -> bool {
    URL_SCHEMES.iter().any(|scheme| text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<PackageSource, String> {
        PackageSource::parse(text, Path::new("/base"))
    }

    #[test]
    fn every_spelling_of_a_repository_is_one_package() {
        for (text, url, reference) in [
            ("git:github.com/a/b", "https://github.com/a/b", None),
            ("git:github.com/a/b@topic/x", "https://github.com/a/b", Some("topic/x")),
            ("git:git@github.com:a/b.git@v1", "git@github.com:a/b.git", Some("v1")),
            ("https://www.GitHub.com/a/b/", "https://www.GitHub.com/a/b", None),
            ("https://me@github.com/a/b.git#v1", "https://me@github.com/a/b.git", Some("v1")),
            ("git:ssh://git@github.com:22/a/b@v1", "ssh://git@github.com:22/a/b", Some("v1")),
            ("git://github.com/a/b", "git://github.com/a/b", None),
        ] {
            let (host, path, reference) = ("github.com".into(), "a/b".into(), reference.map(Into::into));
            assert_eq!(parse(text), Ok(PackageSource::Git(GitSource { url: url.into(), host, path, reference })));
        }
    }

    #[test]
    fn versions_follow_npms_rules() {
        for (spec, is_pinned, accepted) in [
            ("@a/b", false, [true, true, true]),
            ("@a/b@1.2.0", true, [true, false, false]),
            ("b@1.2", false, [true, false, false]),
            ("b@1.2.x", false, [true, false, false]),
            ("b@^1.2.0", false, [true, true, false]),
            ("b@>=1.2.1 <2 || 2", false, [false, true, true]),
            ("b@next", false, [true, true, true]),
        ] {
            let source = NpmSource::parse(spec).unwrap();
            assert_eq!(source.is_pinned(), is_pinned, "{spec}");
            assert_eq!(["1.2.0", "1.3.0", "2.0.0"].map(|version| source.accepts(version)), accepted, "{spec}");
        }
    }

    #[test]
    fn no_source_leaves_its_folder_or_passes_for_a_flag() {
        let pieces = ["a", "a/b", "b.c", "b.c/d", "b.c:d", "/", "/", "..", ".", "@", "-", ":", "#", ".git", "é"];
        let is_inside = |path: &str| path.split('/').all(|part| !matches!(part, "" | "." | ".."));
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..20_000 {
            let start = ["npm:", "npm:@", "git:", "git:git@", "ssh://", "https://a.b/"][random.usize(..6)];
            let rest: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let (folder, words) = match parse(&format!("{start}{rest}")) {
                Ok(PackageSource::Npm(npm)) => (npm.name.clone(), vec![npm.name]),
                Ok(PackageSource::Git(git)) => {
                    (format!("{}/{}", git.host, git.path), [git.url].into_iter().chain(git.reference).collect())
                }
                _ => continue,
            };
            assert!(is_inside(&folder) && !words.iter().any(|word| word.starts_with('-')), "{start}{rest}");
            accepted += 1;
        }
        assert!(accepted > 500);
    }
}
