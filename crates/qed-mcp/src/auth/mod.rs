//! OAuth for a server that is reached over HTTP. Only [`OAuth::sign_in`] involves a person.

mod authority;
mod settings;
mod sign_in;
mod store;

use std::path::Path;
use std::sync::Arc;

use qed_llm::{Http, Proof, Registry};
use reqwest::Url;
use rmcp::transport::auth::{AuthError, WWWAuthenticateParams};
use tokio::sync::RwLock;

pub use self::settings::{OAuthSettings, is_secure};
use self::store::{Entry, Store};

type Result<T> = std::result::Result<T, String>;

/// Is told of each secret before it is used.
pub type Mask = Arc<dyn Fn(&str) + Send + Sync>;

/// Each renewal holds it for reading.
static UNDER_WAY: RwLock<()> = RwLock::const_new(());

/// Waits for the renewals under way. A process that ended sooner might take the only valid refresh token with it.
pub async fn renewals_saved() {
    drop(UNDER_WAY.write().await);
}

/// One server's sign-in. Clones share it.
#[derive(Clone)]
pub struct OAuth(Arc<Shared>);

struct Shared {
    name: String,
    url: Url,
    settings: OAuthSettings,
    store: Store,
    http: Http,
    mask: Mask,
    /// The server's latest `WWW-Authenticate`, which says where to sign in and for what.
    challenge: parking_lot::Mutex<Option<String>>,
}

impl OAuth {
    pub fn new(name: &str, url: Url, settings: OAuthSettings, agent_dir: &Path, http: Http, mask: Mask) -> Self {
        let store = Store::new(agent_dir, name, &url);
        Self(Arc::new(Shared { name: name.to_owned(), url, settings, store, http, mask, challenge: None.into() }))
    }

    /// What to send as the bearer token. It is read each time, since another process may have signed in or out.
    pub async fn token(&self) -> Option<String> {
        // Whatever goes wrong here is met again, and reported, if the server refuses the request.
        let entry = self.0.entry().await.ok()?;
        if !entry.is_due() {
            return entry.access_token();
        }
        let _ = self.renew(entry.access_token()).await;
        self.0.entry().await.ok()?.access_token()
    }

    /// Takes the server's refusal of the token `sent`. `Ok` means that there is now a better one to try.
    pub async fn refused(&self, sent: Option<&str>, challenge: &str) -> Result<()> {
        *self.0.challenge.lock() = Some(challenge.to_owned());
        let asked = self.0.asked();
        let outcome = match asked.is_insufficient_scope() {
            true => self.0.note_lack(asked.scope.unwrap_or_default()).await,
            false => self.renew(sent.map(String::from)).await,
        };
        outcome.map_err(|reason| format!("{reason}; run `qed mcp login {}`", self.0.name))
    }

    /// Whether the server has asked for more than the stored sign-in grants, though it may still let qed connect.
    pub async fn lacks_scope(&self) -> bool {
        self.0.entry().await.is_ok_and(|entry| entry.lacks_scope())
    }

    /// Returns whether anything was stored.
    pub async fn sign_out(&self) -> Result<bool> {
        let _turn = self.0.store.turn().await?;
        self.0.store.change(|_| None).await
    }

    /// A caller that gives up ends only the wait for the lock: once asked, the server may have rotated the token.
    async fn renew(&self, stale: Option<String>) -> Result<()> {
        if self.0.entry().await?.tokens.is_none() {
            return Err("it needs a sign-in".into());
        }
        let (turn, under_way, shared) = (self.0.store.turn().await?, UNDER_WAY.read().await, self.0.clone());
        let renewal = tokio::spawn(async move {
            let _under_way = under_way;
            turn.during(shared.renew(stale)).await
        });
        renewal.await.map_err(|error| error.to_string())?
    }
}

impl Shared {
    fn asked(&self) -> WWWAuthenticateParams {
        WWWAuthenticateParams::parse(self.challenge.lock().as_deref().unwrap_or_default(), &self.url)
    }

    async fn entry(&self) -> Result<Entry> {
        let entry = self.store.read().await?;
        entry.secrets().for_each(|secret| (self.mask)(secret));
        Ok(entry)
    }

    /// A refresh cannot widen a grant, so the scope is kept for the next sign-in, in whichever process that is.
    async fn note_lack(&self, scope: String) -> Result<()> {
        let reason = format!("it needs more access than was granted{}", in_brackets(&scope));
        self.store.change(|entry| Some(entry.wanting(scope))).await?;
        Err(reason)
    }

    async fn renew(&self, stale: Option<String>) -> Result<()> {
        let entry = self.entry().await?;
        if entry.access_token() != stale {
            return Ok(());
        }
        let ended = || "its sign-in has ended".to_owned();
        let tokens = entry.tokens.as_ref().filter(|tokens| tokens.refresh_token.is_some()).ok_or_else(ended)?;
        // pi stores no client when it goes by its own published identity, which is not qed's to use.
        let client = self.configured_client().await?.or(entry.client_information.clone()).ok_or_else(ended)?;
        let mut authority = self.discover(&entry).await?;
        if !authority.issued(&entry) {
            return Err("it has moved to another authorization server".into());
        }
        authority.act_as(&client, self.url.as_str())?;
        match authority.refresh(&client, tokens).await {
            Ok(fresh) => self.store.change(|entry| Some(entry.with(Some(fresh)))).await.map(drop),
            Err(AuthError::TokenRefreshRejected(_)) => {
                self.store.change(|entry| Some(entry.with(None))).await?;
                Err(ended())
            }
            Err(error) => Err(format!("its sign-in could not be renewed ({error})")),
        }
    }
}

fn in_brackets(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(" ({text})") }
}

/// A model provider's current token or key, for a server whose `auth` names that provider.
pub async fn provider_token(provider: &str, agent_dir: &Path, http: &Http) -> Result<String> {
    let registry = Registry::load(agent_dir).map_err(|error| error.to_string())?;
    let account = registry.accounts().into_iter().find(|account| account.provider.eq_ignore_ascii_case(provider));
    if let Some(Proof::Login(login)) = account.map(|account| account.proof) {
        return login.token(http, std::time::Duration::ZERO).await.map_err(|failure| failure.message);
    }
    let key = registry.key(provider).await.map_err(|error| error.to_string())?;
    key.ok_or_else(|| format!("it needs the credentials of {provider}; run `qed auth login {provider}`"))
}
