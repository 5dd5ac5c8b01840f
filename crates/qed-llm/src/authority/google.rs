//! Google's Application Default Credentials, and the project and region that go with them at Vertex AI.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use indexmap::IndexMap;
use parking_lot::Mutex;
use reqsign_core::{Context, Error, HttpSend, ProvideCredential};
use reqsign_google::{
    Credential, FileCredentialProvider, ServiceAccountTokenCredentialProvider, VmMetadataCredentialProvider,
};
use reqwest::header::AUTHORIZATION;
use reqwest::{Request, Url};

use super::Authority;
use super::context::{self, Network};
use super::login::exchange::{put, put_bearer};
use crate::models::Variables;
use crate::{Failure, Http};

const GLOBAL_HOST: &str = "aiplatform.googleapis.com";
/// As pi's own models have it.
const TEMPLATE_HOST: &str = "{location}-aiplatform.googleapis.com";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const SIGN_IN: &str = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS";

/// `None` if nothing is set up. Asks no server.
pub(crate) fn ambient(variables: Variables<'_>) -> Option<Arc<dyn Authority>> {
    (place(variables).is_ok() && credentials_file(variables).is_some()).then(|| chain(variables))
}

/// For a Vertex model that has no key. Without a file of credentials, it asks for the machine's own account.
pub(crate) fn chain(variables: Variables<'_>) -> Arc<dyn Authority> {
    Arc::new(Google { stored: variables.0.cloned(), ..Google::default() })
}

/// Whether this is one of the words that pi takes, in place of a key, to mean these credentials.
pub(crate) fn is_placeholder(key: &str) -> bool {
    key == "gcp-vertex-credentials" || (key.starts_with('<') && key.ends_with('>'))
}

#[derive(Default)]
struct Google {
    stored: Option<IndexMap<String, String>>,
    /// Locked during a renewal, so that parallel requests share it.
    credential: tokio::sync::Mutex<Option<Credential>>,
    secrets: Mutex<Vec<String>>,
}

#[async_trait::async_trait]
impl Authority for Google {
    async fn authorize(&self, request: &mut Request, http: &Http) -> Result<(), Failure> {
        let variables = Variables(self.stored.as_ref());
        address(request.url_mut(), variables)?;
        let headers = request.headers_mut();
        headers.remove("x-goog-api-key");
        if headers.contains_key(AUTHORIZATION) {
            return Ok(());
        }
        let mut held = self.credential.lock().await;
        let credential = match held.take().filter(Credential::has_valid_token) {
            Some(credential) => held.insert(credential),
            None => held.insert(fetch(http, variables).await?),
        };
        let token = credential.token().map_or("", |token| token.access_token());
        *self.secrets.lock() = vec![token.to_owned()];
        let payer = variables.get("GOOGLE_CLOUD_QUOTA_PROJECT");
        if let Some(payer) = payer.as_deref().or(credential.quota_project_id()) {
            put(request, "x-goog-user-project", payer.trim())?;
        }
        put_bearer(request, token.trim())
    }

    fn secrets(&self) -> Vec<String> {
        self.secrets.lock().clone()
    }
}

/// The project and the location.
fn place(variables: Variables<'_>) -> Result<[String; 2], Failure> {
    let project = variables.get("GOOGLE_CLOUD_PROJECT").or_else(|| variables.get("GCLOUD_PROJECT"));
    let (Some(project), Some(location)) = (project, variables.get("GOOGLE_CLOUD_LOCATION")) else {
        return Err(Failure::fatal("set GOOGLE_CLOUD_API_KEY, or both GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION"));
    };
    Ok([project, location].map(|name| name.trim().to_ascii_lowercase()))
}

/// Puts in the project and the region. Any other base URL than Google's or its variable's is complete, as in pi.
fn address(url: &mut Url, variables: Variables<'_>) -> Result<(), Failure> {
    let [project, location] = place(variables)?;
    let check = |what: &str, name: &str, others: &str| {
        let valid = name.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
        valid.then_some(()).ok_or_else(|| Failure::fatal(format!("`{name}` is not a Google Cloud {what}")))
    };
    check("project", &project, "-.:")?;
    check("location", &location, "-")?;
    let at_google = matches!(url.host_str(), Some(GLOBAL_HOST | TEMPLATE_HOST));
    let relay = variables.get("GOOGLE_VERTEX_BASE_URL").and_then(|base| Url::parse(&base).ok());
    if at_google {
        let host = match location.as_str() {
            "global" => GLOBAL_HOST.to_owned(),
            "us" | "eu" => format!("aiplatform.{location}.rep.googleapis.com"),
            _ => format!("{location}-{GLOBAL_HOST}"),
        };
        url.set_host(Some(&host)).map_err(|error| Failure::fatal(format!("cannot use the host {host}: {error}")))?;
    }
    if (at_google || relay.is_some_and(|relay| relay.origin() == url.origin())) && !url.path().contains("/projects/") {
        let within = format!("/projects/{project}/locations/{location}/publishers/");
        url.set_path(&url.path().replacen("/publishers/", &within, 1));
    }
    Ok(())
}

/// A file that is named outright counts even if it is missing, lest another account be used in its place.
fn credentials_file(variables: Variables<'_>) -> Option<PathBuf> {
    let path = |text: String| qed_files::expand_home(text.trim());
    variables.get("GOOGLE_APPLICATION_CREDENTIALS").map(path).or_else(|| {
        let directory = variables.get("CLOUDSDK_CONFIG").unwrap_or_else(|| "~/.config/gcloud".to_owned());
        Some(path(directory).join("application_default_credentials.json")).filter(|file| file.exists())
    })
}

async fn fetch(http: &Http, variables: Variables<'_>) -> Result<Credential, Failure> {
    let unanswered = Arc::default();
    let token_url = variables.get("QED_GOOGLE_TOKEN_URL");
    let relay = Relay { network: Network(http.clone()), token_url, unanswered: Arc::clone(&unanswered) };
    let context = context::context(http, variables).with_http_send(relay);
    let file = credentials_file(variables);
    let found = match &file {
        Some(file) => from_file(&file.to_string_lossy(), &context).await,
        None => VmMetadataCredentialProvider::new().provide_credential(&context).await,
    };
    let failure = match found {
        Ok(Some(credential)) => return Ok(credential),
        Ok(None) => Failure::fatal("it gave no token"),
        Err(error) => {
            let failure = context::failure(&error);
            let details = error.context().iter().cloned().chain(unanswered.lock().take());
            Failure { message: details.fold(failure.message, |all, more| format!("{all}, {more}")), ..failure }
        }
    };
    let cause = failure.message;
    Err(match file {
        Some(file) => Failure { message: format!("cannot use {} ({cause}); {SIGN_IN}", file.display()), ..failure },
        None => Failure::fatal(format!("no credentials in a file or at the metadata server ({cause}); {SIGN_IN}")),
    })
}

async fn from_file(path: &str, context: &Context) -> reqsign_core::Result<Option<Credential>> {
    let credential = FileCredentialProvider::new(path).provide_credential(context).await?;
    let Some(account) = credential.as_ref().and_then(Credential::service_account) else { return Ok(credential) };
    let exchange = ServiceAccountTokenCredentialProvider::new(account.clone());
    exchange.with_token_uri(account.token_uri().unwrap_or(TOKEN_URL))?.provide_credential(context).await
}

/// Lets the token endpoint be moved, and keeps the reason for an unanswered request, which `reqsign` drops.
#[derive(Debug)]
struct Relay {
    network: Network,
    token_url: Option<String>,
    unanswered: Arc<Mutex<Option<String>>>,
}

impl HttpSend for Relay {
    async fn http_send(&self, mut request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let sent = match self.token_url.as_ref().filter(|_| request.uri() == TOKEN_URL).map(|url| url.trim().parse()) {
            Some(Err(_)) => Err(Error::config_invalid("QED_GOOGLE_TOKEN_URL is not a URL")),
            Some(Ok(url)) => {
                *request.uri_mut() = url;
                self.network.http_send(request).await
            }
            None => self.network.http_send(request).await,
        };
        sent.inspect_err(|error| *self.unanswered.lock() = Some(error.to_string()))
    }
}
