//! Verifies AWS's Signature Version 4, from its specification and with no library that a client signs with.
//!
//! The secret of the key `ID` is `secret-of-ID`. An id that starts with `ASIA` needs the token `token-of-ID`.

use ring::{digest, hmac};

use crate::Request;
use crate::rules::{Verdict, require};

/// A part of the `Authorization` header.
fn part<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    let parts = request.header("authorization")?.strip_prefix("AWS4-HMAC-SHA256 ")?;
    parts.split(',').find_map(|part| part.trim().strip_prefix(name)?.strip_prefix('='))
}

pub(super) fn key_id(request: &Request) -> Option<&str> {
    part(request, "Credential")?.split('/').next()
}

/// Passes a request that has no signature.
pub(super) fn verify(request: &Request) -> Verdict {
    let Some((id, scope)) = part(request, "Credential").and_then(|text| text.split_once('/')) else { return Ok(()) };
    let time = request.header("x-amz-date").ok_or("no x-amz-date")?;
    let is_todays = time.split_once('T').is_some_and(|(day, _)| scope.starts_with(day));
    require!(is_todays && scope.ends_with("/bedrock/aws4_request"), "the signature has the wrong scope, {scope}");
    let token = id.starts_with("ASIA").then(|| format!("token-of-{id}"));
    require!(request.header("x-amz-security-token") == token.as_deref(), "the wrong session token");

    let signed = part(request, "SignedHeaders").unwrap_or_default();
    let names = Vec::from_iter(signed.split(';'));
    let amazons = request.headers.iter().map(|(name, _)| name.as_str()).filter(|name| name.starts_with("x-amz-"));
    let needed = amazons.filter(|name| *name != "x-amz-user-agent").chain(["host"]);
    require!(names.is_sorted() && needed.into_iter().all(|name| names.contains(&name)), "only {signed} are signed");
    let value = |name| Vec::from_iter(request.header(name).unwrap_or_default().split_whitespace()).join(" ");
    let headers = String::from_iter(names.iter().map(|name| format!("{name}:{}\n", value(name))));
    // The path is encoded once more, and `check` has seen that `%` is all that this changes.
    let path = request.route().replace('%', "%25");
    let canonical = format!("POST\n{path}\n\n{headers}\n{signed}\n{}", sha256(&request.bytes));

    let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256(canonical.as_bytes()));
    let sign = |key: Vec<u8>, data: &str| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), data.as_bytes());
    let secret = format!("AWS4secret-of-{id}").into_bytes();
    let signature = scope.split('/').chain([text.as_str()]).fold(secret, |key, data| sign(key, data).as_ref().to_vec());
    require!(part(request, "Signature") == Some(&hex::encode(signature)), "the signature does not match {canonical:?}");
    Ok(())
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}
