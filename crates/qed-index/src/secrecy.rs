//! What the index keeps out besides the secrets that qed masks everywhere.
//!
//! It goes through files that nobody asked for, and may send them to an endpoint, so here a likely secret is enough.

use std::path::Path;

use qed_secrets::dotenv::is_dotenv;

use crate::kinds::{is_among, is_data};
use crate::words::parts;

pub const DIRECTORIES: &str = ".ssh .gnupg .aws .kube";
const NAMES: &str = ".netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials .dockercfg kubeconfig .env.json";
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const EXTENSIONS: &str = "pem key p8 p12 pfx jks keystore kdbx ppk gpg tfstate tfvars secret secrets";
const COPY_EXTENSIONS: &str = "bak backup old orig save";
/// In the name of a data file, or as that of its directory. `secrets.rs` is a program.
const DATA_WORDS: &str = "secret secrets credential credentials tfvars";

const MIN_LITERAL_BYTES: usize = 12;
/// Unlike a mask, it stands for no value that qed knows.
const BLANK: &str = "[withheld]";

pub fn is_secret_file(directory: &str, name: &str) -> bool {
    let name = name.trim_end_matches('~').to_ascii_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((&name, ""));
    if is_among(extension, COPY_EXTENSIONS) {
        return is_secret_file(directory, stem);
    }
    let words = || stem.split(['.', '_', '-']).chain([directory.trim_start_matches('.')]);
    is_dotenv(Path::new(&name.replace(".env-", ".env.").replace(".env_", ".env.")))
        || is_among(&name, NAMES)
        || is_among(extension, EXTENSIONS)
        || extension.is_empty() && SSH_KEYS.iter().any(|key| name.starts_with(key))
        || extension == "json" && stem.replace(['-', '_'], "").contains("serviceaccount")
        || (matches!(extension, "" | "txt" | "csv") || is_data(extension)) && words().any(|it| is_among(it, DATA_WORDS))
}

/// Blanks each value that looks random and is given to a name like `password` or `apiKey`.
pub fn without_literals(text: &str) -> String {
    let (mut kept, mut done, mut at) = (String::with_capacity(text.len()), 0, 0);
    // With a type, as in `KEY: &str = "…"`, the name comes before the sign before.
    let mut earlier = "";
    while let Some(sign) = text[at..].bytes().position(|byte| matches!(byte, b'=' | b':')) {
        let before = &text[at..at + sign];
        let (rest, value) = literal(text[at + sign..].trim_start_matches(['=', ':', '>', ' ', '\t']));
        let is_named = || names_a_secret(before) || !before.contains(['\n', ',', ';']) && names_a_secret(earlier);
        at = text.len() - rest.len();
        if value.len() >= MIN_LITERAL_BYTES && is_random(value) && is_named() {
            kept.extend([&text[done..at], BLANK]);
            at += value.len();
            done = at;
        }
        earlier = before;
    }
    kept + &text[done..]
}

/// `text` without an opening quote, and the value that it starts with.
fn literal(text: &str) -> (&str, &str) {
    let (rest, signs) = match text.strip_prefix(['"', '\'', '`']) {
        Some(quoted) => (quoted.strip_prefix("Bearer ").unwrap_or(quoted), "+/_-.!#$%&*?@^~"),
        None => (text, "+/_-"),
    };
    (rest, rest.split(|c: char| !c.is_ascii_alphanumeric() && !signs.contains(c)).next().unwrap_or_default())
}

/// It changes between cases and digits more often than a name made of words does.
fn is_random(value: &str) -> bool {
    let runs = value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| !run.is_empty());
    let may_be = value.bytes().any(|byte| byte.is_ascii_digit()) || value.len() >= 2 * MIN_LITERAL_BYTES;
    may_be && runs.map(|run| parts(run).len() - 1).sum::<usize>() * 4 >= value.len()
}

fn names_a_secret(before: &str) -> bool {
    let mut names = before.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
    names.find(|name| !name.is_empty()).is_some_and(|name| qed_secrets::is_secret_name(&parts(name).join("_")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_but_code_about_them_is_not() {
        let secret = ".env prod.env .env-prod ID_RSA id_rsa_work tls.KEY tls.key.old .npmrc~ credentials a.tfstate.backup \
                      client_secret.json prod-secrets.yaml prod.tfvars.json serviceAccountKey.json";
        for name in secret.split(' ') {
            assert!(is_secret_file("app", name), "{name}");
        }
        for name in ".env.example credentials.rb secrets.md keys.json Makefile id_rsa.pub .bak".split(' ') {
            assert!(!is_secret_file("app", name), "{name}");
        }
        assert!(is_secret_file("secrets", "db") && !is_secret_file("secrets", "vault.rb"));
    }

    #[test]
    fn a_random_value_with_a_secrets_name_is_blanked() {
        for (before, value, after) in [
            ("password = \"", "Xk29fj3!kLm0qPz", "\"\n"),
            ("é\naws_secret_access_key=", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzzzzAbCdKEY", "\r\n"),
            ("{\"id\": 1, \"auth\": \"", "dXNlcjpodW50ZXIyaHVudGVyMg", "==\"}"),
            ("const SIGNING_KEY: &str = \"", "9f86d081884c7d659a2feaa0c55ad015", "\";"),
            ("{ signingKey: '", "9f86d081884c7d659a2feaa0c55ad015", "' }"),
            ("'Authorization' => 'Bearer ", "a1B2c3D4e5F6.g7", "'"),
        ] {
            assert_eq!(without_literals(&[before, value, after].concat()), [before, BLANK, after].concat());
        }
    }

    #[test]
    fn code_and_other_values_stay() {
        let text = "token = parseBase64Token(x)\nkey: 'aes-128-gcm-sha256'\nsecret = hmac_sha256_secret\n\
                    key: a, commit = \"9f86d081884c7d659a2feaa0c55ad015\"\nKey::Ed25519Signature\npassword = \"\né:";
        assert_eq!(without_literals(text), text);
    }
}
