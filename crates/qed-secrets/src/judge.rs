//! Which names and values are secrets. Masking a commonplace value would mangle ordinary output, and would give the
//! value away by where the masks fall.

use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::WITHHELD;

pub(crate) const MIN_SECRET_BYTES: usize = 8;
/// For a value that is only a number, or only words.
const MIN_PLAIN_BYTES: usize = 12;

const SECRET_WORDS: &str =
    "authorization cookie credential credentials key keys pass passphrase pat pepper salt webhook";
/// These count at the end of a longer word too, as in `PGPASSWORD`.
const SECRET_ENDINGS: &str = "accesskey apikey passwd password privatekey secret secretkey secrets token";
const SECRET_LAST_WORDS: &str = "auth pw pwd";
const PUBLIC_WORDS: &str = "public publishable";
/// A name that ends in one of these says something about a secret, and holds none.
const DESCRIBING_WORDS: &str = "algorithm arn command dir domain endpoint expiry file header helper host id length \
    mode name path prefix provider region sock store ttl type uri url user username version";

/// One of these makes a value a placeholder.
const PLACEHOLDER_WORDS: &str = "changeme dummy placeholder replaceme your";
/// A value made of these alone, and perhaps a short number, is a default that the project's own files spell out.
const DEFAULT_WORDS: &str = "access admin administrator api app auth change client db default dev development \
    example fake here in jwt key local localhost me my mysecretpassword mysql needed no not pass password postgres \
    postgresql production redis required root secret sk super test testing token user";

pub(crate) struct Secret {
    pub name: String,
    pub value: String,
}

/// The secrets in a variable that may or may not hold one.
pub(crate) fn found(name: &str, value: &str) -> Vec<Secret> {
    if is_secret_name(name) { declared(name, value) } else { secrets(name, url_passwords(value)) }
}

/// The secrets in a value that is said to be one.
pub(crate) fn declared(name: &str, value: &str) -> Vec<Secret> {
    let value = value.trim();
    let bare = ["Bearer ", "Basic ", "Token "].iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
    secrets(name, url_passwords(value).chain([bare.to_owned()]))
}

fn secrets(name: &str, values: impl Iterator<Item = String>) -> Vec<Secret> {
    let name = || name.replace(|c| !is_name_char(c), "_");
    values.filter(|value| !is_commonplace(value)).map(|value| Secret { name: name(), value }).collect()
}

pub(crate) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

/// Whether a variable, header or JSON key of this name is likely to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let words = || lower.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let Some(last) = words().next_back() else { return false };
    let names_a_secret =
        |word: &str| is_among(word, SECRET_WORDS) || SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending));
    let is_secret = words().any(names_a_secret) || (is_among(last, SECRET_LAST_WORDS) && lower != "pwd");
    let is_harmless = || {
        words().any(|word| is_among(word, PUBLIC_WORDS))
            || (is_among(last, DESCRIBING_WORDS) && !lower.ends_with("webhook_url"))
            || lower.starts_with("git_config_key_")
    };
    WITHHELD.contains(&name) || (is_secret && !is_harmless())
}

/// Whether a URL in `text` has a password that is worth keeping secret.
pub fn has_url_password(text: &str) -> bool {
    url_passwords(text).any(|password| !is_commonplace(&password))
}

/// The password of each URL in `text`, as written and decoded.
fn url_passwords(text: &str) -> impl Iterator<Item = String> {
    let passwords = text.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(|c: char| c == '/' || c.is_whitespace()).next()?;
        Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
    });
    passwords.flat_map(|password| [password.to_owned(), percent_decode_str(password).decode_utf8_lossy().into_owned()])
}

pub(crate) fn is_commonplace(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let words = || lower.trim_end_matches('!').split(['-', '_', '.', ' ']);
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit() || b".:".contains(&byte));
    let is_prose = value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase() || b"-_. ".contains(&byte));
    let is_default = |word: &str| {
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        word.len() - stem.len() <= 4 && (is_among(stem, DEFAULT_WORDS) || stem.is_empty())
    };
    value.len() < MIN_SECRET_BYTES
        || (value.len() < MIN_PLAIN_BYTES && (is_number || is_prose))
        || (!is_number && words().all(is_default))
        || words().any(|word| is_among(word, PLACEHOLDER_WORDS))
        || words().next_back().is_some_and(|word| word.len() >= 4 && word.bytes().all(|byte| b"x*0".contains(&byte)))
        || is_reference(value)
        || is_path(value)
}

/// `${OTHER}`, `$OTHER`, `$(command)`, `<fill in>` or a mask.
fn is_reference(value: &str) -> bool {
    let enclosed = [("${", '}'), ("$(", ')'), ("<", '>'), ("[secret:", ']')];
    enclosed.iter().any(|(open, close)| value.starts_with(open) && value.ends_with(*close))
        || value.strip_prefix('$').is_some_and(|name| name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_'))
}

fn is_path(value: &str) -> bool {
    // One base64 key in 64 starts with a slash, but none lacks capitals or names a directory that exists.
    let is_absolute = |rest: &str| {
        !rest.contains(|c: char| c.is_ascii_uppercase())
            || rest.split_once('/').is_some_and(|(top, _)| !top.is_empty() && Path::new("/").join(top).is_dir())
    };
    ["./", "../", "~/"].iter().any(|start| value.starts_with(start)) || value.strip_prefix('/').is_some_and(is_absolute)
}

pub(crate) fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(name: &str, value: &str) -> Vec<String> {
        found(name, value).into_iter().map(|secret| secret.value).collect()
    }

    #[test]
    fn names_tell_secrets_from_facts_about_them() {
        let secret = "OPENAI_API_KEY AWS_SECRET_ACCESS_KEY GH_TOKEN PGPASSWORD MYSQL_PWD SECRET_KEY_BASE apiKey \
                      x-api-key Authorization npm_config__authToken SLACK_WEBHOOK_URL BW_SESSION";
        let harmless = "PWD OLDPWD PATH SSH_AUTH_SOCK GIT_AUTHOR_NAME AWS_ACCESS_KEY_ID STRIPE_PUBLISHABLE_KEY \
                        TOKEN_URL PASSWORD_STORE_DIR GIT_CONFIG_KEY_0 KEYBOARD MAX_TOKENS XDG_SESSION_ID";
        secret.split(' ').for_each(|name| assert!(is_secret_name(name), "{name}"));
        harmless.split(' ').for_each(|name| assert!(!is_secret_name(name), "{name}"));
    }

    #[test]
    fn commonplace_values_are_no_secrets() {
        let commonplace = "true 5432 postgres Development 86400000 127.0.0.1 password123 dev-secret-key changeme! \
                           your-key-goes-here sk-xxxxxxxxxxxx sk-no-key-required /run/secrets/db /tmp/Key.pem \
                           ./certs/A1.key ${OTHER_KEY} $OTHER_KEY <fill-me-in> [secret:API_KEY]";
        commonplace.split(' ').for_each(|value| assert!(values("API_KEY", value).is_empty(), "{value}"));
        let secret = "hunter42 correct-horse-battery 481516234248 /k9Xv2mQa/77TzB0pLr $2b$12$k9Xv2mQa77";
        secret.split(' ').for_each(|value| assert_eq!(values("API_KEY", value), [value]));
    }

    #[test]
    fn only_the_password_of_a_url_is_a_secret() {
        assert_eq!(values("DATABASE_URL", "postgres://app:s3cr%40t99@db:5432/a@b"), ["s3cr%40t99", "s3cr@t99"]);
        assert!(values("DATABASE_URL", "postgres://postgres:postgres@localhost/app").is_empty());
        assert!(values("HOMEPAGE", "https://example.com:8443/people/@somebody").is_empty());
    }
}
