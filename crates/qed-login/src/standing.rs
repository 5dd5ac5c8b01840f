//! What credentials there are, for people and for scripts.

use std::time::Duration;

use qed_agent::{CommandError, Report};
use qed_llm::{Account, Proof, Registry, Wanted};
use serde::Serialize;
use serde_json::{Value, json};

use crate::desk::{Desk, Result};

/// A provider, named outright or through one of its models.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub provider: Option<&'a str>,
    pub model: Option<&'a str>,
}

/// The discriminants are exit codes.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    Ready,
    NotReady,
    Invalid,
}

/// In the shape of pi's `auth check --json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub status: Readiness,
    provider: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    auth_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials: Option<String>,
}

impl Desk {
    pub async fn list(&self) -> Result<Report> {
        let accounts = self.inspect().await?.accounts();
        let entries = self.file.entries().map_err(CommandError::failed)?;
        let mut rows = Vec::new();
        for Account { provider, proof, has_foreign_login, .. } in &accounts {
            match proof {
                Proof::Login(_) => rows.push([provider, "oauth", "auth.json", "ready"]),
                Proof::Key(source) => rows.push([provider, "api_key", source, "ready"]),
                Proof::Missing | Proof::Needless => {}
            }
            rows.extend(has_foreign_login.then_some([provider, "oauth", "auth.json", "another_program"]));
        }
        for (name, entry) in &entries {
            if !rows
                .iter()
                .any(|[provider, _, source, _]| provider.eq_ignore_ascii_case(name) && *source == "auth.json")
            {
                let kind = if entry["type"] == "oauth" { "oauth" } else { "api_key" };
                rows.push([name, kind, "auth.json", "unused"]);
            }
        }
        let record = |[provider, kind, source, status]: &[&str; 4]| json!({"provider": provider, "authType": kind, "source": source, "status": status});
        let data: Value = rows.iter().map(record).collect();
        Ok(match rows.is_empty() {
            true => Report::text("No provider has a key or a login; run `qed /login`", data),
            false => Report::table(
                ["provider", "type", "from", "status"],
                rows.iter().map(|row| row.map(String::from)),
                data,
            ),
        })
    }

    /// Says why as a notice, if it is invalid. Without `refreshes`, a login is taken as it is.
    pub async fn check(&self, subject: Subject<'_>, refreshes: bool, reveals: bool) -> Check {
        let provider = subject.provider.or(subject.model).unwrap_or_default().to_owned();
        let mut check = Check { status: Readiness::Ready, provider, auth_type: None, reason: None, credentials: None };
        let lack = async {
            self.inspect().await?;
            let account = match self.account_of(subject).await {
                Err(_) if subject.model.is_none() => return Ok(Some("provider_not_found")),
                found => found?,
            };
            check.provider = account.provider;
            let (kind, secret) = match account.proof {
                Proof::Missing => return Ok(Some("credentials_not_configured")),
                Proof::Login(login) if refreshes => {
                    ("oauth", Some(login.token(&self.http, Duration::ZERO).await.map_err(CommandError::failed)?))
                }
                Proof::Login(login) => ("oauth", Some(login.stored_token())),
                _ if refreshes || reveals => ("api_key", self.key_of(&check.provider).await?),
                _ => ("api_key", None),
            };
            if reveals && secret.is_none() {
                return Ok(Some("credential_not_available"));
            }
            (check.auth_type, check.credentials) = (Some(kind), secret.filter(|_| reveals));
            Result::Ok(None)
        };
        match lack.await {
            Ok(None) => {}
            Ok(reason) => (check.status, check.reason) = (Readiness::NotReady, reason),
            Err(error) => {
                self.tell(error.to_string()).await;
                (check.status, check.reason) = (Readiness::Invalid, Some("invalid_state"));
            }
        }
        check
    }

    pub async fn api_key(&self, subject: Subject<'_>) -> Result<String> {
        let Account { provider, proof, .. } = self.account_of(subject).await?;
        let instead = if matches!(proof, Proof::Login(_)) { "; for its login, use print-bearer-token" } else { "" };
        self.key_of(&provider).await?.ok_or_else(|| CommandError::failed(format!("{provider} has no API key{instead}")))
    }

    /// A login's token, which lasts for at least `needed`.
    pub async fn bearer_token(&self, subject: Subject<'_>, needed: Duration) -> Result<String> {
        match self.account_of(subject).await? {
            Account { proof: Proof::Login(login), .. } => {
                login.token(&self.http, needed).await.map_err(CommandError::failed)
            }
            Account { provider, has_foreign_login, .. } => {
                let whose = if has_foreign_login { "; the one in auth.json is another program's" } else { "" };
                Err(CommandError::failed(format!("qed has no login for {provider}{whose}")))
            }
        }
    }

    /// Also tells of what was passed over in the files, which may be why a provider is not ready.
    async fn inspect(&self) -> Result<Registry> {
        let registry = self.registry()?;
        for warning in registry.warnings() {
            self.tell(warning).await;
        }
        Ok(registry)
    }

    async fn key_of(&self, provider: &str) -> Result<Option<String>> {
        self.registry()?.key(provider).await.map_err(CommandError::failed)
    }

    async fn account_of(&self, Subject { provider, model }: Subject<'_>) -> Result<Account> {
        if model.is_none() {
            return self.account(provider.unwrap_or_default());
        }
        let wanted =
            Wanted { provider: provider.map(String::from), model: model.map(String::from), ..Wanted::default() };
        self.account(&self.registry()?.choose(&wanted, &self.http).await.map_err(CommandError::failed)?.model.provider)
    }
}
