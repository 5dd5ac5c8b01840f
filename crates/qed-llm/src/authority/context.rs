//! Lends qed's own HTTP client, processes and cryptography to `reqsign`, which finds the clouds' credentials.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, Result, StaticEnv};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use ring::{digest, hmac};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;

use crate::models::Variables;
use crate::{Failure, Http};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Outside its cloud, a metadata service's address never answers.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
/// Long enough to sign in with a browser.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) fn context(http: &Http, variables: Variables<'_>) -> Context {
    Context::new()
        .with_env(environment(variables))
        .with_http_send(Network(http.clone()))
        .with_file_read(System)
        .with_command_execute(System)
        .with_crypto(Ring)
}

pub(super) fn environment(variables: Variables<'_>) -> StaticEnv {
    let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let names = inherited.chain(variables.0.into_iter().flat_map(|stored| stored.keys().cloned()));
    let envs: HashMap<_, _> =
        names.filter_map(|name| variables.get(&name).map(|value| (name, value.trim().to_owned()))).collect();
    StaticEnv { home_dir: qed_files::home(), envs }
}

pub(super) fn failure(error: &Error) -> Failure {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
    if error.is_retryable() { Failure::transient(message) } else { Failure::fatal(message) }
}

#[derive(Debug)]
pub(super) struct Network(pub Http);

impl HttpSend for Network {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let mut request = reqwest::Request::try_from(request).map_err(|_| Error::config_invalid("an invalid URL"))?;
        // Only metadata services speak plain HTTP. A proxy would answer with its own machine's identity.
        let direct = request.url().scheme() == "http";
        *request.timeout_mut() = Some(if direct { METADATA_TIMEOUT } else { TIMEOUT });
        let client = if direct { self.0.direct_client(request.url()) } else { self.0.client(request.url()) };
        let client = client.map_err(|failure| Error::config_invalid(failure.message))?;
        let unanswered = |error| Error::unexpected(self.0.failure(&error, direct).message).set_retryable(true);
        let response = client.execute(request).await.map_err(unanswered)?;
        let mut answer = http::Response::new(Bytes::new());
        (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
        *answer.body_mut() = response.bytes().await.map_err(unanswered)?;
        Ok(answer)
    }
}

#[derive(Debug)]
struct System;

impl FileRead for System {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let unreadable = |error| Error::config_invalid(format!("cannot read {path}")).with_source(error);
        qed_files::read_text(path).map(|text| outdented(&text).into_bytes()).map_err(unreadable)
    }
}

/// AWS's own tools let a section's keys be indented, which `reqsign` refuses. JSON and tokens mean the same either way.
fn outdented(text: &str) -> String {
    let mut margin = None;
    let lines = text.split_inclusive('\n').map(|line| {
        let bare = line.trim_start_matches([' ', '\t']);
        let depth = line.len() - bare.len();
        margin.take_if(|_| bare.starts_with('['));
        let is_key = !bare.starts_with(['[', '#', ';', '\r', '\n']);
        if is_key && depth > *margin.get_or_insert(depth) { line } else { bare }
    });
    lines.collect()
}

impl CommandExecute for System {
    async fn command_execute(&self, program: &str, args: &[&str]) -> Result<CommandOutput> {
        let output = qed_exec::Command::new(program).args(args).output(COMMAND_TIMEOUT).await;
        let output = output.map_err(|error| Error::config_invalid(format!("cannot run {program}: {error}")))?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let reason = stderr.trim().lines().next_back().map(|line| format!(": {line}")).unwrap_or_default();
            return Err(Error::credential_invalid(format!("{program} failed ({}){reason}", output.status)));
        }
        Ok(CommandOutput { status: 0, stdout: output.stdout, stderr: output.stderr })
    }
}

#[derive(Debug)]
struct Ring;

impl CryptoProvider for Ring {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn rsa_pkcs1v15_sha256_sign(&self, pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        let unusable = || Error::credential_invalid("the private key is not an RSA key in PKCS #8 PEM");
        let der = PrivatePkcs8KeyDer::from_pem_slice(pem).map_err(|_| unusable())?;
        let key = RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).map_err(|_| unusable())?;
        let mut signature = vec![0; key.public().modulus_len()];
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature).map_err(|_| unusable())?;
        Ok(signature)
    }
}

fn sized<const N: usize>(digest: impl AsRef<[u8]>) -> Result<[u8; N]> {
    digest.as_ref().try_into().map_err(|_| Error::unexpected("a digest of the wrong length"))
}
