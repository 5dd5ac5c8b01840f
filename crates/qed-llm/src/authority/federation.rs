//! Anthropic's OAuth tokens: one that is given, or one got through workload identity federation (RFC 7523).

use std::path::PathBuf;
use std::sync::Arc;

use reqwest::Request;
use serde_json::{Value, json};

use super::Authority;
use super::login::exchange::{Exchange, expiry, now, put, put_bearer, token};
use crate::models::Variables;
use crate::{Failure, Http};

const OAUTH_BETA: &str = "oauth-2025-04-20";
const FEDERATION_BETA: &str = "oidc-federation-2026-04-01";
const MARGIN_MS: i64 = 120_000;

/// `None` if nothing is set up. Asks no server.
pub(crate) fn ambient(variables: Variables<'_>) -> Option<Arc<dyn Authority>> {
    let get = |name: &str| variables.get(name).map(|value| value.trim().to_owned());
    let (rule, organization) = (get("ANTHROPIC_FEDERATION_RULE_ID")?, get("ANTHROPIC_ORGANIZATION_ID")?);
    let identity = qed_files::expand_home(&get("ANTHROPIC_IDENTITY_TOKEN_FILE")?);
    let mut grant = json!({
        "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer",
        "federation_rule_id": rule,
        "organization_id": organization,
    });
    let optional = [("service_account_id", "ANTHROPIC_SERVICE_ACCOUNT_ID"), ("workspace_id", "ANTHROPIC_WORKSPACE_ID")];
    for (field, variable) in optional {
        if let Some(value) = get(variable) {
            grant[field] = value.into();
        }
    }
    Some(Arc::new(Federation { identity, grant, issued: Default::default() }))
}

/// `None` unless `key` is one of Anthropic's OAuth tokens, which its API does not take as a key.
pub(crate) fn given(key: &str) -> Option<Arc<dyn Authority>> {
    key.starts_with("sk-ant-oat").then(|| Arc::new(Given(key.to_owned())) as _)
}

struct Given(String);

#[async_trait::async_trait]
impl Authority for Given {
    async fn authorize(&self, request: &mut Request, _: &Http) -> Result<(), Failure> {
        present(request, &self.0)
    }

    fn secrets(&self) -> Vec<String> {
        vec![self.0.clone()]
    }
}

struct Federation {
    /// Read for each exchange, since the platform replaces it.
    identity: PathBuf,
    grant: Value,
    /// A token, and when it expires.
    issued: parking_lot::Mutex<Option<(String, i64)>>,
}

impl Federation {
    async fn exchange(&self, request: &Request, http: &Http) -> Result<(String, i64), Failure> {
        let assertion = qed_files::read_text(&self.identity).map_err(|error| {
            Failure::fatal(format!("cannot read ANTHROPIC_IDENTITY_TOKEN_FILE ({}): {error}", self.identity.display()))
        })?;
        let mut grant = self.grant.clone();
        grant["assertion"] = assertion.trim().into();
        // The token endpoint is the neighbour of `/v1/messages`, wherever that is.
        let url = request.url().join("oauth/token").map_err(|error| Failure::fatal(error.to_string()))?;
        let ask =
            Exchange::json(http, url, &grant)?.header("anthropic-beta", format!("{OAUTH_BETA},{FEDERATION_BETA}"));
        let answer = Exchange::send(http, ask).await?.answer(&[assertion.trim()]).map_err(|refusal| refusal.failure)?;
        Ok((token(&answer, "access_token")?.to_owned(), expiry(&answer)))
    }
}

#[async_trait::async_trait]
impl Authority for Federation {
    async fn authorize(&self, request: &mut Request, http: &Http) -> Result<(), Failure> {
        let fresh = self.issued.lock().clone().filter(|(_, expires)| expires - now() > MARGIN_MS);
        let issued = match fresh {
            Some(issued) => issued,
            None => self.exchange(request, http).await.map_err(|Failure { kind, message }| Failure {
                kind,
                message: format!("workload identity federation failed: {message}"),
            })?,
        };
        present(request, &self.issued.lock().insert(issued).0)
    }

    fn secrets(&self) -> Vec<String> {
        self.issued.lock().iter().map(|(token, _)| token.clone()).collect()
    }
}

fn present(request: &mut Request, token: &str) -> Result<(), Failure> {
    let betas = match request.headers().get("anthropic-beta").and_then(|betas| betas.to_str().ok()) {
        Some(betas) => format!("{betas},{OAUTH_BETA}"),
        None => OAUTH_BETA.to_owned(),
    };
    request.headers_mut().remove("x-api-key");
    put(request, "anthropic-beta", &betas)?;
    put_bearer(request, token)
}
