//! The authorization server, which rmcp finds and talks to through qed's HTTP clients.

use std::sync::Arc;
use std::time::Duration;

use qed_llm::Http;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, Request, Url};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, CredentialStore, InMemoryCredentialStore,
    OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest, OAuthTokenResponse, StoredCredentials,
    WWWAuthenticateParams,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::store::{Client, Entry, Tokens};
use super::{Result, Shared, is_secure};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const MAX_QUOTED_CHARS: usize = 300;

pub struct Authority {
    pub manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    /// Its issuer, or the MCP server's origin if it publishes no metadata.
    address: String,
    resource_metadata_url: Option<Url>,
    wire: Wire,
}

impl Shared {
    pub(super) async fn discover(&self, entry: &Entry) -> Result<Authority> {
        let wire = Wire(self.http.clone());
        let manager = AuthorizationManager::new_with_oauth_http_client(self.url.clone(), Arc::new(wire.clone()));
        let mut manager = manager.await.map_err(explain)?;
        // Many servers have their sign-in page on another origin and send no `iss`, which the specification allows.
        manager.set_allow_missing_response_issuer(true);
        // Left unsaid, the scope of a refresh is that of the grant.
        manager.set_refresh_scopes::<_, String>([]);

        let remembered = || Some(format!("Bearer resource_metadata={}", entry.discovery.get("resourceMetadataUrl")?));
        let challenge = self.challenge.lock().clone().or_else(remembered);
        let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await;
        let metadata: AuthorizationMetadata = match &self.settings.auth_server_metadata_url {
            Some(url) => wire.json(url, None).await?,
            None => found.map_err(explain)?.metadata,
        };
        manager.set_metadata(metadata.clone());
        let address = metadata.issuer.clone().unwrap_or_else(|| self.url.origin().ascii_serialization());
        let asked = WWWAuthenticateParams::parse(&challenge.unwrap_or_default(), &self.url);
        Ok(Authority { manager, metadata, address, resource_metadata_url: asked.resource_metadata_url, wire })
    }

    pub(super) async fn configured_client(&self) -> Result<Option<Client>> {
        let Some(client_id) = self.settings.client_id.clone() else { return Ok(None) };
        let mut client = Client { client_id, ..Client::default() };
        if let Some(written) = &self.settings.client_secret {
            let secret = qed_llm::resolve_value(written).await;
            (self.mask)(client.client_secret.insert(secret.map_err(|why| format!("oauth.clientSecret: {why}"))?));
        }
        Ok(Some(client))
    }
}

impl Authority {
    /// False if `entry` came from another server, since this one must not see its secrets.
    pub fn issued(&self, entry: &Entry) -> bool {
        let known = entry.discovery["authorizationServerUrl"].as_str();
        known.is_none_or(|known| known.trim_end_matches('/') == self.address.trim_end_matches('/'))
    }

    /// How it was found, in pi's form.
    pub fn discovery(&self, resource: Option<&str>) -> Value {
        json!({
            "authorizationServerUrl": self.address,
            "authorizationServerMetadata": self.metadata.issuer.as_ref().map(|_| &self.metadata),
            "resourceMetadata": resource.map(|resource| json!({"resource": resource})),
            "resourceMetadataUrl": self.resource_metadata_url.as_ref().map(Url::as_str),
        })
    }

    /// RFC 7591. rmcp's own call would drop most of the answer, which says how the client is to prove itself.
    pub async fn register(&self, name: &str, redirect: &str, scope: &str) -> Result<Client> {
        let endpoint = (self.metadata.registration_endpoint.as_ref())
            .ok_or("its authorization server does not register clients; set oauth.clientId")?;
        let mut request = json!({
            "client_name": name,
            "application_type": "native",
            "redirect_uris": [redirect],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        });
        if !scope.is_empty() {
            request["scope"] = scope.into();
        }
        let client = self.wire.json(endpoint, Some(request)).await;
        let mut client: Client = client.map_err(|reason| format!("qed could not register as a client: {reason}"))?;
        client.client_secret.take_if(|secret| secret.is_empty());
        Ok(client)
    }

    pub fn act_as(&mut self, client: &Client, redirect: &str) -> Result<()> {
        let (mut metadata, mut config) = (self.metadata.clone(), OAuthClientConfig::new(&client.client_id, redirect));
        config.client_secret = client.client_secret.clone();
        let methods = metadata.additional_fields.entry("token_endpoint_auth_methods_supported".into()).or_default();
        if let Some(own) = client.rest.get("token_endpoint_auth_method")
            && methods.as_array().is_none_or(|methods| methods.contains(own))
        {
            *methods = json!([own]);
            config.client_secret.take_if(|_| own == "none");
        }
        self.manager.set_metadata(metadata);
        self.manager.configure_client(config).map_err(explain)
    }

    pub async fn refresh(&mut self, client: &Client, old: &Tokens) -> std::result::Result<Tokens, AuthError> {
        let held = json!({"access_token": "", "token_type": "Bearer", "refresh_token": old.refresh_token});
        let issuer = self.metadata.issuer.as_ref().unwrap_or(&self.metadata.token_endpoint);
        let held = StoredCredentials::new(client.client_id.clone(), Some(convert(held)?), Vec::new(), None);
        let store = InMemoryCredentialStore::new();
        store.save(held.with_issuer(Some(issuer.clone()))).await?;
        self.manager.set_credential_store(store);
        tokens(&self.manager.refresh_token().await?, old.scope.as_deref().unwrap_or_default())
    }
}

/// An answer that names no scope grants the one that was `asked` for.
pub fn tokens(answer: &OAuthTokenResponse, asked: &str) -> std::result::Result<Tokens, AuthError> {
    let mut tokens: Tokens = convert(json!(answer))?;
    tokens.scope = tokens.scope.into_iter().chain([asked.to_owned()]).find(|scope| !scope.is_empty());
    Ok(tokens)
}

fn convert<T: DeserializeOwned>(value: Value) -> std::result::Result<T, AuthError> {
    serde_json::from_value(value).map_err(|_| AuthError::OAuthError("the tokens are malformed".into()))
}

pub fn explain(error: AuthError) -> String {
    match std::error::Error::source(&error).map(ToString::to_string) {
        Some(cause) if !error.to_string().contains(&cause) => format!("{error}: {cause}"),
        _ => error.to_string(),
    }
}

#[derive(Clone)]
struct Wire(Http);

impl Wire {
    /// Posts `body`, if there is one.
    async fn json<T: DeserializeOwned>(&self, url: &str, body: Option<Value>) -> Result<T> {
        let request = http::Request::builder().uri(url).header(ACCEPT, "application/json");
        let request = match body {
            Some(body) => request.method(Method::POST).header(CONTENT_TYPE, "application/json").body(body.to_string()),
            None => request.body(String::new()),
        };
        let answer = self.send(request.map_err(|error| format!("{url}: {error}"))?.map(Vec::from)).await?;
        if !answer.status().is_success() {
            let said: String = String::from_utf8_lossy(answer.body()).chars().take(MAX_QUOTED_CHARS).collect();
            return Err(format!("{url} answered {}{}", answer.status(), super::in_brackets(said.trim())));
        }
        serde_json::from_slice(answer.body()).map_err(|error| format!("the answer of {url} is unusable: {error}"))
    }

    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>> {
        let mut request = Request::try_from(request).map_err(|error| error.to_string())?;
        let url = request.url().clone();
        if request.method() == Method::POST && !is_secure(&url) {
            return Err(format!("credentials are not sent to {url}, since it is not https"));
        }
        *request.timeout_mut() = Some(TIMEOUT);
        let unreachable = |error| self.0.failure(&error, false).message;
        let client = self.0.client(&url).map_err(|failure| failure.message)?;
        let mut response = client.execute(request).await.map_err(unreachable)?;
        let mut answer = http::Response::new(Vec::new());
        (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
        // Discovery also tries the MCP server itself, whose stream of events never ends.
        if response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            return Ok(answer);
        }
        *answer.body_mut() = qed_llm::body_up_to(&mut response, MAX_ANSWER_BYTES).await.map_err(unreachable)?;
        if answer.body().len() > MAX_ANSWER_BYTES {
            return Err(format!("the answer of {url} is over 1 MiB"));
        }
        Ok(answer)
    }
}

impl OAuthHttpClient for Wire {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async { Ok(self.send(request.request).await?) })
    }
}
