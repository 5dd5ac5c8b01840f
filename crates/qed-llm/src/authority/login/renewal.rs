//! Keeps a stored login fresh, and puts its token in requests.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Url;
use tokio::sync::{RwLock, oneshot};

use super::exchange::{now, put, put_bearer};
use super::{AuthFile, Flow, Grant, Login};
use crate::{Authority, Failure, FailureKind, Http};

/// A token with less than this to live is renewed, as in pi.
const MARGIN: Duration = Duration::from_secs(5 * 60);
const COPILOT_HOST: &str = "api.individual.githubcopilot.com";

/// Each renewal holds it for reading.
static UNDER_WAY: RwLock<()> = RwLock::const_new(());

/// Waits for the renewals under way. A process that ended sooner might take the only valid refresh token with it.
pub async fn renewals_saved() {
    drop(UNDER_WAY.write().await);
}

#[derive(Clone)]
pub struct Renewing {
    file: AuthFile,
    login: Arc<Mutex<Login>>,
}

impl Renewing {
    pub(crate) fn new(file: AuthFile, login: Login) -> Self {
        Self { file, login: Arc::new(Mutex::new(login)) }
    }

    pub(crate) fn flow(&self) -> &'static Flow {
        self.login.lock().flow
    }

    /// The token as it is stored, however old.
    pub fn stored_token(&self) -> String {
        self.login.lock().text("access").to_owned()
    }

    /// A token that lasts for at least `needed`.
    pub async fn token(&self, http: &Http, needed: Duration) -> Result<String, Failure> {
        let wanted = needed.max(MARGIN);
        if !self.login.lock().lasts(wanted) {
            let renewed = self.renew(http, move |latest| !latest.lasts(wanted)).await;
            // While the old token still serves, a failure can wait for the next request.
            if !self.login.lock().lasts(needed) {
                let reason = renewed.err().unwrap_or_else(|| Failure::fatal("the new token expires too soon"));
                return Err(self.explain(reason));
            }
        }
        Ok(self.stored_token())
    }

    /// Takes up what is stored, which another program may have renewed, and renews that if it `is_due`.
    ///
    /// A caller that gives up ends only the wait for the lock: once asked, the server may have rotated the token.
    async fn renew(&self, http: &Http, is_due: impl FnOnce(&Login) -> bool + Send + 'static) -> Result<(), Failure> {
        let (Self { file, login }, http) = (self.clone(), http.clone());
        let (mut waiting, _caller) = oneshot::channel::<()>();
        let under_way = UNDER_WAY.read().await;
        let renewal = tokio::spawn(async move {
            let _under_way = under_way;
            let unusable = |error: qed_files::FileError| Failure::fatal(error.to_string());
            let held = tokio::select! {
                held = file.hold() => held.map_err(unusable)?,
                () = waiting.closed() => return Ok(()),
            };
            let known = login.lock().clone();
            let (name, entry) = held.entry(known.flow.provider).map_err(unusable)?;
            let own_client = || Some(known.client_id().to_owned());
            let latest = entry.and_then(|entry| Login::stored(&name, &entry, own_client));
            let mut latest = latest.ok_or_else(|| Failure::fatal("it is no longer in auth.json"))?;
            let mut renewed = Ok(());
            if is_due(&latest) {
                let before = latest.entry.clone();
                renewed = held.during(latest.renew(&http)).await.map_err(|refusal| refusal.failure);
                // Also after a failure: a faulty answer may still hold the next refresh token.
                if latest.entry != before {
                    held.write(&name, Some(latest.entry.clone())).map_err(unusable)?;
                }
            }
            *login.lock() = latest;
            renewed
        });
        renewal.await.map_err(|error| Failure::fatal(error.to_string()))?
    }

    fn explain(&self, Failure { kind, message }: Failure) -> Failure {
        let provider = self.flow().provider;
        let advice = if kind == FailureKind::Fatal { format!("; run `qed /login {provider}`") } else { String::new() };
        Failure { kind, message: format!("cannot renew the {provider} login: {message}{advice}") }
    }
}

#[async_trait::async_trait]
impl Authority for Renewing {
    async fn authorize(&self, request: &mut reqwest::Request, http: &Http) -> Result<(), Failure> {
        self.login.lock().require_issuer(request.url())?;
        put_bearer(request, &self.token(http, Duration::ZERO).await?)?;
        let login = self.login.lock();
        if let Some(account) = login.entry["accountId"].as_str() {
            put(request, "chatgpt-account-id", account)?;
        }
        if request.url().host_str() == Some(COPILOT_HOST)
            && let Some(host) = login.copilot_host()
        {
            let invalid = |_| Failure::fatal("the Copilot token names no valid server");
            request.url_mut().set_host(Some(&host)).map_err(invalid)?;
        }
        Ok(())
    }

    async fn replace_proof(&self, http: &Http) -> Result<bool, Failure> {
        if self.flow().grant == Grant::Key {
            return Ok(false);
        }
        let refused = self.stored_token();
        let renewed = self.renew(http, move |latest| latest.text("access") == refused).await;
        renewed.map(|()| true).map_err(|failure| self.explain(failure))
    }

    fn secrets(&self) -> Vec<String> {
        vec![self.stored_token()]
    }
}

impl Login {
    fn lasts(&self, time: Duration) -> bool {
        self.entry["expires"].as_f64().unwrap_or_default() - now() as f64 > time.as_secs_f64() * 1000.0
    }

    /// A gateway issues its own tokens, so they are for no other.
    fn require_issuer(&self, server: &Url) -> Result<(), Failure> {
        if self.flow.gateway_variable.is_none() {
            return Ok(());
        }
        match self.url(self.flow.token_url)?.origin() {
            issuer if issuer == server.origin() => Ok(()),
            issuer => Err(Failure::fatal(format!(
                "the login is for {}, and was not sent to {}; run `qed /login {}`",
                issuer.ascii_serialization(),
                server.origin().ascii_serialization(),
                self.flow.provider
            ))),
        }
    }

    /// Each Copilot plan has a server of its own, which the token names.
    fn copilot_host(&self) -> Option<String> {
        let proxy = self.text("access").split(';').find_map(|part| part.strip_prefix("proxy-ep="));
        let named = proxy.map(|host| host.strip_prefix("proxy.").map_or(host.to_owned(), |rest| format!("api.{rest}")));
        named.or_else(|| Some(format!("copilot-api.{}", self.entry["enterpriseUrl"].as_str()?)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_copilot_login_finds_the_servers_of_its_plan() {
        let login = |entry| Login { flow: Flow::of("github-copilot").unwrap(), entry };
        let business = login(json!({"access": "tid=1;proxy-ep=proxy.business.githubcopilot.com;exp=2"}));
        assert_eq!(business.copilot_host().unwrap(), "api.business.githubcopilot.com");
        let enterprise = login(json!({"access": "tid=1", "enterpriseUrl": "acme.ghe.com"}));
        assert_eq!(enterprise.copilot_host().unwrap(), "copilot-api.acme.ghe.com");
        assert_eq!(enterprise.url("https://api.{github}/token").unwrap().as_str(), "https://api.acme.ghe.com/token");
        assert_eq!(login(json!({"access": "tid=1"})).copilot_host(), None);
    }
}
