//! A person's login at a provider: how it is obtained, stored and renewed.

mod account;
mod dpop;
pub(super) mod exchange;
mod file;
mod flows;
mod renewal;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use reqwest::{Method, Url};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

pub use self::account::{Account, Proof};
pub use self::exchange::Refusal;
use self::exchange::{Exchange, expiry, now, token};
pub use self::file::AuthFile;
pub use self::flows::{Browser, ClientId, Flow, Start};
use self::flows::{Grant, origin_in};
pub use self::renewal::{Renewing, renewals_saved};
use crate::models::Variables;
use crate::wire::codex;
use crate::{Failure, Http, http};

/// The largest integer that pi can read.
const NEVER: i64 = (1 << 53) - 1;
const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// An entry of `auth.json` in pi's shape, with whatever else was in it.
#[derive(Clone)]
pub struct Login {
    flow: &'static Flow,
    entry: Value,
}

impl Login {
    /// One that has no tokens yet.
    pub fn new(flow: &'static Flow) -> Self {
        let mut entry = json!({"type": "oauth", "access": "", "refresh": "", "expires": 0, "issuedTo": "qed"});
        // Noted, so that the tokens are never taken to a server that did not issue them.
        if let Some(origin) = flow.other_origin().or_else(|| origin_in(flow.gateway_variable?)) {
            entry["gateway"] = origin.into();
        }
        if let (Grant::CopilotToken(_), Some(host)) = (flow.grant, Variables(None).get("GH_HOST")) {
            entry["enterpriseUrl"] = host.trim().into();
        }
        Self { flow, entry }
    }

    /// `None` unless the entry is a login that qed may use: one issued to another program would make qed pass for it.
    ///
    /// pi drops qed's mark when it renews a login but may keep the client id, so `own_client` counts too.
    pub(crate) fn stored(provider: &str, entry: &Value, own_client: impl FnOnce() -> Option<String>) -> Option<Self> {
        let flow = Flow::of(provider).filter(|_| entry["type"] == "oauth" && token(entry, "access").is_ok())?;
        let is_own = flow.client == ClientId::Needless
            || entry["issuedTo"] == "qed"
            || entry["clientId"].as_str().is_some_and(|client| own_client().is_some_and(|own| own == client));
        is_own.then(|| Self { flow, entry: entry.clone() })
    }

    pub fn flow(&self) -> &'static Flow {
        self.flow
    }

    pub fn client_id(&self) -> &str {
        self.text("clientId")
    }

    pub fn set_client(&mut self, client: &str) {
        match client.split_once(':').filter(|_| self.flow.client == ClientId::SettingWithSecret) {
            Some((id, secret)) => (self.entry["clientId"], self.entry["clientSecret"]) = (id.into(), secret.into()),
            None => self.entry["clientId"] = client.into(),
        }
    }

    pub fn into_entry(self) -> Value {
        self.entry
    }

    /// One of the flow's addresses, at the server that this login belongs to.
    pub fn url(&self, address: &str) -> Result<Url, Failure> {
        let github = self.entry["enterpriseUrl"].as_str().unwrap_or("github.com");
        let url = http::parse_url(&address.replace("{github}", github))?;
        match self.entry["gateway"].as_str().map(String::from).or_else(|| self.flow.other_origin()) {
            Some(origin) => http::parse_url(&format!("{origin}{}", url.path())),
            None => Ok(url),
        }
    }

    /// Posts a form in the client's name. Empty fields are left out.
    pub async fn post(&mut self, http: &Http, address: &str, fields: &[(&str, &str)]) -> Result<Value, Refusal> {
        let url = self.url(address)?;
        let client = ["clientId", "clientSecret"].map(|field| self.text(field).to_owned());
        let resource = self.flow.resource.unwrap_or_default();
        let own = [("client_id", &*client[0]), ("client_secret", &client[1]), ("resource", resource)];
        let form: Vec<_> = fields.iter().chain(&own).copied().filter(|(_, value)| !value.is_empty()).collect();
        let field = |name| form.iter().find(|field| field.0 == name).map_or("", |field| field.1);
        let sent = ["code", "code_verifier", "device_code", "refresh_token", "client_secret"].map(field);
        let (mut time, mut retries) = (now() / 1000, 0..2);
        loop {
            let request = match self.flow.grant {
                Grant::Key => Exchange::json(http, url.clone(), &form.iter().copied().collect())?,
                Grant::BoundTokens => {
                    Exchange::form(http, url.clone(), &form)?.header("dpop", self.proof(&url, field("code"), time)?)
                }
                _ => Exchange::form(http, url.clone(), &form)?,
            };
            let exchange = Exchange::send(http, request).await?;
            let header = |name| exchange.headers.get(name)?.to_str().ok();
            if let Some(nonce) = header("dpop-nonce") {
                self.entry["dpopNonce"] = nonce.into();
            }
            // A proof is refused for a stale nonce or a clock that is off, and the refusal gives the right ones.
            let date = header("date").and_then(|date| jiff::fmt::rfc2822::parse(date).ok());
            time = date.map_or(time, |date| date.timestamp().as_second());
            match exchange.answer(&sent) {
                Err(refusal) if refusal.code.contains("dpop") && retries.next().is_some() => {}
                answer => return answer,
            }
        }
    }

    /// Trades a code or a refresh token for what requests are to carry.
    pub async fn redeem(&mut self, http: &Http, fields: &[(&str, &str)]) -> Result<(), Refusal> {
        let answer = self.post(http, self.flow.token_url, fields).await?;
        match self.flow.grant {
            Grant::Key => self.set_access(token(&answer, "key")?, NEVER),
            Grant::Tokens | Grant::BoundTokens => self.take_tokens(&answer)?,
            Grant::CopilotToken(_) | Grant::DayKey(_) => {
                self.entry["refresh"] = token(&answer, "access_token")?.into();
                self.trade(http).await?;
            }
        }
        Ok(())
    }

    /// Fails if the person withheld the permission that the login is for.
    pub fn require_scope(&self) -> Result<(), Failure> {
        match (self.flow.vital_scope, self.entry["scopes"].as_array()) {
            (Some(vital), Some(granted)) if !granted.iter().any(|scope| scope == vital) => {
                Err(Failure::fatal(format!("the use of your plan was not granted (the scope {vital})")))
            }
            _ => Ok(()),
        }
    }

    async fn renew(&mut self, http: &Http) -> Result<(), Refusal> {
        let refresh = self.text("refresh").to_owned();
        self.entry["issuedTo"] = "qed".into();
        match self.flow.grant {
            _ if refresh.is_empty() => Err(Failure::fatal("it has no refresh token").into()),
            Grant::CopilotToken(_) | Grant::DayKey(_) => self.trade(http).await,
            _ => self.redeem(http, &[("grant_type", "refresh_token"), ("refresh_token", &refresh)]).await,
        }
    }

    fn take_tokens(&mut self, answer: &Value) -> Result<(), Failure> {
        // A server that does not rotate the refresh token leaves it out.
        if let Ok(refresh) = token(answer, "refresh_token") {
            self.entry["refresh"] = refresh.into();
        }
        self.set_access(token(answer, "access_token")?, expiry(answer));
        if let Some(scope) = answer["scope"].as_str() {
            self.entry["scopes"] = scope.split_whitespace().collect();
        }
        if let Some(account) = codex::account(self.text("access")).filter(|_| self.flow.provider == "openai-codex") {
            self.entry["accountId"] = account.into();
        }
        Ok(())
    }

    /// Gets a short-lived token for the lasting one.
    async fn trade(&mut self, http: &Http) -> Result<(), Refusal> {
        let request = match self.flow.grant {
            Grant::CopilotToken(address) => Exchange::request(http, Method::GET, self.url(address)?)?,
            Grant::DayKey(address) => {
                Exchange::json(http, self.url(address)?, &json!({}))?.header("x-api-version", "1.0.0")
            }
            _ => return Ok(()),
        };
        let lasting = self.text("refresh");
        let answer = Exchange::send(http, request.bearer_auth(lasting)).await?.answer(&[lasting])?;
        match (self.flow.grant, answer["expires_at"].as_i64()) {
            (Grant::DayKey(_), _) => self.set_access(token(&answer, "api_key")?, now() + DAY_MS),
            (_, Some(second)) => self.set_access(token(&answer, "token")?, second.saturating_mul(1000)),
            (_, None) => self.set_access(token(&answer, "token")?, expiry(&answer)),
        }
        Ok(())
    }

    fn proof(&mut self, url: &Url, code: &str, time: i64) -> Result<String, Failure> {
        if !code.is_empty() && self.entry["dpopKey"].is_null() {
            self.entry["dpopKey"] = dpop::new_key().into();
        }
        // Google ties the proof for a code to that code.
        let id = if code.is_empty() { random_token()? } else { hashed(code) };
        let mut claims = json!({"jti": id, "htm": "POST", "htu": url.as_str(), "iat": time});
        if let Some(nonce) = self.entry.get("dpopNonce") {
            claims["nonce"] = nonce.clone();
        }
        dpop::proof(&self.entry["dpopKey"], &claims).ok_or_else(|| Failure::fatal("its `dpopKey` is not a P-256 key"))
    }

    fn set_access(&mut self, access: &str, expires: i64) {
        (self.entry["access"], self.entry["expires"]) = (access.into(), expires.min(NEVER).into());
    }

    fn text(&self, field: &str) -> &str {
        self.entry[field].as_str().unwrap_or_default()
    }
}

/// 256 bits that nobody can guess, fit for a URL.
pub fn random_token() -> Result<String, Failure> {
    let bytes = ring::rand::generate::<[u8; 32]>(&ring::rand::SystemRandom::new());
    Ok(BASE64.encode(bytes.map_err(|_| Failure::fatal("the system gives no random numbers"))?.expose()))
}

/// PKCE's `S256`.
pub fn hashed(text: &str) -> String {
    BASE64.encode(digest(&SHA256, text.as_bytes()))
}
