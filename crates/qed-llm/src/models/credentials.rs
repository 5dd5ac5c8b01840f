//! What proves to a provider who is calling, and where it is looked for.

use std::fmt;
use std::sync::Arc;

use super::ModelError;
use super::provider::Provider;
use super::vendors::KeyVariable;
use crate::Authority;

#[derive(Clone, Default)]
pub struct Credentials {
    pub key: Option<String>,
    /// Sent with every request, after and in place of the adapter's own.
    pub headers: Vec<(String, String)>,
    /// The key goes in `Authorization: Bearer`, whatever the wire format's habit.
    pub bearer: bool,
    /// Has the last word on each request.
    pub authority: Option<Arc<dyn Authority>>,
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
    AuthJson(&'a str),
    ModelsJson(&'a str),
    Variable(KeyVariable),
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Flag(_) => "--api-key",
            Self::AuthJson(_) => "auth.json",
            Self::ModelsJson(_) => "models.json",
            Self::Variable(variable) => variable.name,
        })
    }
}

impl Provider<'_> {
    /// Whether a request could be made. It runs no command to find out.
    pub fn has_credentials(&self) -> bool {
        self.source().is_some() || self.needs_no_key()
    }

    pub async fn credentials(&self, model: &str, flag: Option<&str>) -> Result<Credentials, ModelError> {
        let source = flag.filter(|key| !key.trim().is_empty()).map(Source::Flag).or_else(|| self.source());
        let key = match source {
            Some(source) => Some(self.key(source).await?),
            None if self.needs_no_key() => None,
            None => return Err(self.missing_key()),
        };
        let bearer = matches!(source, Some(Source::Variable(KeyVariable { bearer: true, .. })))
            || self.config.is_some_and(|config| config.auth_header);
        Ok(Credentials { key, headers: self.headers(model).await?, bearer, authority: None })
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
        self.vendor.into_iter().flat_map(|vendor| vendor.key_variables()).chain(local)
    }

    fn source(&self) -> Option<Source<'_>> {
        let environment = self.environment();
        let written = self.written_keys().find(|(_, key)| environment.can_resolve(key)).map(|(source, _)| source);
        let is_set = |variable: &KeyVariable| environment.get(variable.name).is_some();
        written.or_else(|| self.key_variables().find(is_set).map(Source::Variable))
    }

    fn needs_no_key(&self) -> bool {
        (self.vendor.is_none() || self.is_local()) && self.written_keys().next().is_none() && !self.has_login()
    }

    fn has_login(&self) -> bool {
        self.stored.is_some_and(|stored| stored.is_login())
    }

    async fn key(&self, source: Source<'_>) -> Result<String, ModelError> {
        let environment = self.environment();
        let key = match (source, self.stored) {
            (Source::Flag(key), _) => Ok(key.to_owned()),
            (Source::Variable(variable), _) => Ok(environment.get(variable.name).unwrap_or_default()),
            (Source::AuthJson(key), Some(stored)) => {
                stored.resolved.get_or_try_init(|| environment.resolve(key)).await.cloned()
            }
            (Source::AuthJson(key) | Source::ModelsJson(key), _) => environment.resolve(key).await,
        };
        key.and_then(one_line).map_err(|reason| self.unusable_key(source, &reason))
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
        let remedy = match self.key_variables().find(|variable| !variable.bearer) {
            Some(variable) => format!("set {}", variable.name),
            None => "give it an `apiKey` in models.json".to_owned(),
        };
        let login = if self.has_login() { ", and its login in auth.json works only in pi" } else { "" };
        ModelError::Setup(format!("there is no API key for {}{login}; {remedy} or pass --api-key", self.id))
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
