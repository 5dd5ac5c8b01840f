//! What proves to a provider who is calling, and where it is looked for.

use std::fmt;
use std::sync::Arc;

use super::provider::Provider;
use super::vendors::KeyVariable;
use super::{Api, ModelError, Registry};
use crate::authority::{aws, federation, google};
use crate::{Account, Authority, Flow, Proof, Renewing};

#[derive(Clone, Default)]
pub struct Credentials {
    pub key: Option<String>,
    /// Sent with every request, after and in place of the adapter's own.
    pub headers: Vec<(String, String)>,
    /// The key goes in `Authorization: Bearer`, whatever the wire format's habit.
    pub bearer: bool,
    /// Has the last word on each request.
    pub authority: Option<Arc<dyn Authority>>,
    /// A plan that the person is signed in to pays for the requests.
    pub subscription: bool,
}

/// Headers carry secrets as often as keys do, so only their names show.
impl fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Credentials")
            .field("key", &self.key.as_ref().map(|_| "<hidden>"))
            .field("headers", &self.headers.iter().map(|(name, _)| name).collect::<Vec<_>>())
            .field("bearer", &self.bearer)
            .finish()
    }
}

/// A place that may hold a key.
#[derive(Clone, Copy)]
enum Source<'a> {
    Flag(&'a str),
    Login(&'a Renewing),
    AuthJson(&'a str),
    ModelsJson(&'a str),
    Variable(KeyVariable),
    /// The credentials that a cloud's own tools would find, by their name in the table of vendors.
    Ambient(&'static str),
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Flag(_) => "--api-key",
            Self::Login(_) | Self::AuthJson(_) => "auth.json",
            Self::ModelsJson(_) => "models.json",
            Self::Variable(variable) => variable.name,
            Self::Ambient("aws") => "AWS credentials",
            Self::Ambient("google") => "Google Cloud credentials",
            Self::Ambient(_) => "workload identity federation",
        })
    }
}

impl Registry {
    /// Runs no command and asks no server.
    pub fn accounts(&self) -> Vec<Account> {
        self.providers().iter().map(Provider::account).collect()
    }

    /// The provider's key, if it has one that is not a login.
    pub async fn key(&self, provider: &str) -> Result<Option<String>, ModelError> {
        let Some(provider) = self.provider(provider) else { return Ok(None) };
        provider.key(provider.source()).await
    }

    /// Whether `written`, as a provider's `key` in `auth.json`, would give a usable key, or else why not.
    pub async fn try_key(&self, provider: &str, written: &str) -> Result<(), String> {
        let environment = self.provider(provider).unwrap_or_default().environment();
        environment.resolve(written).await.and_then(one_line).map(drop)
    }
}

impl Provider<'_> {
    /// Whether a request could be made. It runs no command to find out.
    pub fn has_credentials(&self) -> bool {
        self.source().is_some() || self.needs_no_key()
    }

    pub async fn credentials(&self, model: &str, flag: Option<&str>) -> Result<Credentials, ModelError> {
        let source = flag.filter(|key| !key.trim().is_empty()).map(Source::Flag).or_else(|| self.source());
        let key = self.key(source).await?;
        let speaks = |api: Api| self.api(model) == Some(api.name());
        let authority = match source {
            Some(Source::Login(login)) => Some(Arc::new(login.clone()) as _),
            Some(Source::Ambient(name)) => self.ambient(name),
            // It finds the region too, and a machine's role cannot be known of before it is asked for.
            _ if speaks(Api::BedrockConverseStream) => Some(aws::chain(self.environment())),
            _ if speaks(Api::GoogleVertex) && key.as_deref().is_none_or(google::is_placeholder) => {
                Some(google::chain(self.environment()))
            }
            _ if self.id == "anthropic" => key.as_deref().and_then(federation::given),
            _ => None,
        };
        if source.is_none() && authority.is_none() && !self.needs_no_key() {
            return Err(self.missing_key());
        }
        let subscription = matches!(source, Some(Source::Login(login)) if login.flow().is_subscription());
        let bearer = matches!(source, Some(Source::Variable(KeyVariable { bearer: true, .. })))
            || self.config.is_some_and(|config| config.auth_header);
        Ok(Credentials { key, headers: self.headers(model).await?, bearer, authority, subscription })
    }

    fn api(&self, model: &str) -> Option<&str> {
        let own = self.model_configs(model).find_map(|config| config.api.as_deref());
        own.or_else(|| self.config?.api.as_deref()).or(self.vendor.map(|vendor| vendor.api))
    }

    fn account(&self) -> Account {
        let is_addressed = self.config.is_some_and(|config| config.base_url.is_some());
        let addresses = self.vendor.iter().filter(|_| !is_addressed).flat_map(|vendor| vendor.base_url.split('|'));
        Account {
            provider: self.id.to_owned(),
            proof: match self.source() {
                Some(Source::Login(login)) => Proof::Login(login.clone()),
                Some(source) => Proof::Key(source.to_string()),
                None if self.needs_no_key() => Proof::Needless,
                None => Proof::Missing,
            },
            takes_key: self.vendor.is_none() || self.key_variables().next().is_some(),
            is_local: self.is_local(),
            is_built_in: self.vendor.is_some() || self.server.is_some(),
            has_foreign_login: self.has_foreign_login(),
            unset_variables: (addresses.map(|address| self.environment().unset(address)).min_by_key(Vec::len))
                .unwrap_or_default(),
        }
    }

    /// The keys that the files give, which may still name a variable that is unset.
    fn written_keys(&self) -> impl Iterator<Item = (Source<'_>, &str)> {
        let stored = self.stored.and_then(|stored| stored.key.as_deref()).map(|key| (Source::AuthJson(key), key));
        let configured = self.config.and_then(|config| config.api_key.as_deref());
        let configured = configured.map(|key| (Source::ModelsJson(key), key));
        stored.into_iter().chain(configured).filter(|(_, key)| !key.trim().is_empty())
    }

    fn key_variables(&self) -> impl Iterator<Item = KeyVariable> {
        let local = self.server.and_then(|server| server.key_variable).map(|name| KeyVariable { name, bearer: false });
        let hosted = self.vendor.into_iter().flat_map(|vendor| vendor.key_variables());
        hosted.chain(local).filter(|variable| variable.name.starts_with(|first: char| first.is_ascii_uppercase()))
    }

    fn ambient(&self, name: &str) -> Option<Arc<dyn Authority>> {
        match name {
            "aws" => aws::ambient(self.environment()),
            "google" => google::ambient(self.environment()),
            _ => federation::ambient(self.environment()),
        }
    }

    fn source(&self) -> Option<Source<'_>> {
        if let Some(login) = self.stored.and_then(|stored| stored.login.as_ref()) {
            return Some(Source::Login(login));
        }
        let environment = self.environment();
        let written = self.written_keys().find(|(_, key)| environment.can_resolve(key)).map(|(source, _)| source);
        let is_set = |variable: &KeyVariable| environment.get(variable.name).is_some();
        written.or_else(|| self.key_variables().find(is_set).map(Source::Variable)).or_else(|| {
            let mut names = self.vendor?.key_variables().filter_map(|variable| variable.name.strip_prefix("ambient:"));
            names.find(|name| self.ambient(name).is_some()).map(Source::Ambient)
        })
    }

    fn needs_no_key(&self) -> bool {
        (self.vendor.is_none() || self.is_local()) && self.written_keys().next().is_none() && !self.has_foreign_login()
    }

    fn has_foreign_login(&self) -> bool {
        self.stored.is_some_and(|stored| stored.is_login() && stored.login.is_none())
    }

    async fn key(&self, source: Option<Source<'_>>) -> Result<Option<String>, ModelError> {
        let Some(source) = source else { return Ok(None) };
        let environment = self.environment();
        let key = match (source, self.stored) {
            (Source::Login(_) | Source::Ambient(_), _) => return Ok(None),
            (Source::Flag(key), _) => Ok(key.to_owned()),
            (Source::Variable(variable), _) => Ok(environment.get(variable.name).unwrap_or_default()),
            (Source::AuthJson(key), Some(stored)) => {
                stored.resolved.get_or_try_init(|| environment.resolve(key)).await.cloned()
            }
            (Source::AuthJson(key) | Source::ModelsJson(key), _) => environment.resolve(key).await,
        };
        key.and_then(one_line).map(Some).map_err(|reason| self.unusable_key(source, &reason))
    }

    fn unusable_key(&self, source: Source<'_>, reason: &str) -> ModelError {
        ModelError::Setup(format!("cannot use the key for {} from {source}: {reason}", self.id))
    }

    fn missing_key(&self) -> ModelError {
        let mut unset =
            self.written_keys().filter_map(|(source, key)| Some((source, self.environment().expand(key).err()?)));
        if let Some((source, reason)) = unset.next() {
            return self.unusable_key(source, &reason);
        }
        let id = self.id;
        let remedy = match self.key_variables().find(|variable| !variable.bearer) {
            Some(variable) => format!("run `qed /login {id}`, set {}", variable.name),
            None if Flow::of(id).is_some() => format!("run `qed /login {id}`"),
            None => "give it an `apiKey` in models.json".to_owned(),
        };
        let login = if self.has_foreign_login() { ", and its login in auth.json works only in pi" } else { "" };
        ModelError::Setup(format!("there is no API key for {id}{login}; {remedy} or pass --api-key"))
    }

    async fn headers(&self, model: &str) -> Result<Vec<(String, String)>, ModelError> {
        let of_provider = self.config.map(|config| &config.headers);
        let mut headers: Vec<(String, String)> = Vec::new();
        for layer in of_provider.into_iter().chain(self.model_configs(model).map(|config| &config.headers)) {
            for (name, value) in layer {
                let value = self.environment().resolve(value).await.and_then(one_line).map_err(|reason| {
                    ModelError::Setup(format!("cannot use the header `{name}` of {} in models.json: {reason}", self.id))
                })?;
                headers.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(name));
                headers.push((name.clone(), value));
            }
        }
        Ok(headers)
    }
}

fn one_line(value: String) -> Result<String, String> {
    match value.trim() {
        value if value.contains(char::is_control) => Err("it holds a line break or other control character".to_owned()),
        value => Ok(value.to_owned()),
    }
}
