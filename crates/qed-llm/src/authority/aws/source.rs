//! Where the keys that sign a request come from.

use bytes::Bytes;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ECSCredentialProvider,
    EnvCredentialProvider, IMDSv2CredentialProvider, ProcessCredentialProvider, ProfileCredentialProvider,
    SharedConfig,
};
use reqsign_core::{Context, Error, HttpSend, ProvideCredential, Result};

use crate::Http;
use crate::authority::context::{self, Network};
use crate::models::Variables;

/// How the host of each service that hands out credentials starts, and the variable that names another.
const SERVICES: [(&str, &str); 3] =
    [("sts.", "AWS_ENDPOINT_URL_STS"), ("portal.sso.", "AWS_ENDPOINT_URL_SSO"), ("oidc.", "AWS_ENDPOINT_URL_SSO_OIDC")];

/// Roles are assumed in `region`.
pub(super) fn context(http: &Http, variables: Variables<'_>, region: &str) -> Context {
    let mut environment = context::environment(variables);
    environment.envs.insert("AWS_REGION".into(), region.into());
    environment.envs.entry("AWS_STS_REGIONAL_ENDPOINTS".into()).or_insert_with(|| "regional".into());
    // A profile that was chosen for this provider counts for more than keys that were exported for anything.
    if variables.0.is_some_and(|stored| stored.contains_key("AWS_PROFILE")) {
        environment.envs.remove("AWS_ACCESS_KEY_ID");
    }
    let endpoints = SERVICES.map(|(_, name)| variables.get(name).or_else(|| variables.get("AWS_ENDPOINT_URL")));
    let network = Redirected { network: Network(http.clone()), endpoints };
    context::context(http, variables).with_env(environment).with_http_send(network)
}

/// Applies AWS's variables for endpoints, most of which the library does not read.
#[derive(Debug)]
struct Redirected {
    network: Network,
    endpoints: [Option<String>; SERVICES.len()],
}

impl HttpSend for Redirected {
    async fn http_send(&self, mut request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let uri = request.uri();
        let host = uri.host().filter(|host| host.ends_with(".amazonaws.com")).unwrap_or_default();
        let service = SERVICES.iter().position(|(start, _)| host.starts_with(start));
        if let Some((endpoint, path)) = service.and_then(|at| self.endpoints[at].as_ref()).zip(uri.path_and_query()) {
            *request.uri_mut() = format!("{}{path}", endpoint.trim().trim_end_matches('/')).parse()?;
        }
        self.network.http_send(request).await
    }
}

/// The first source that is set up, in AWS's order. If it fails, so does the request: the library's own chain would go
/// on in silence, and bill whatever account came next.
#[derive(Debug)]
pub(super) struct Source;

impl ProvideCredential for Source {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Credential>> {
        let profile = SharedConfig::new().load(context).await?;
        let has = |keys: &[&str]| keys.iter().any(|key| profile.get(key).is_some());
        let is_set = |names: &[&str]| names.iter().any(|name| context.env_var(name).is_some());
        let found = if let Some(keys) = EnvCredentialProvider::new().provide_credential(context).await? {
            Some(keys)
        } else if has(&["role_arn", "sso_session", "sso_start_url"]) {
            DefaultCredentialProvider::new().provide_credential(context).await?
        } else if has(&["aws_access_key_id"]) {
            ProfileCredentialProvider::new().provide_credential(context).await?
        } else if let Some(command) = profile.get("credential_process") {
            ProcessCredentialProvider::new().with_command(command).provide_credential(context).await?
        } else if is_set(&["AWS_WEB_IDENTITY_TOKEN_FILE"]) {
            AssumeRoleWithWebIdentityCredentialProvider::new().provide_credential(context).await?
        } else if profile.name() != "default" && !has(&["region"]) {
            return Err(Error::config_invalid(format!("the AWS profile `{}` is not set up", profile.name())));
        } else if is_set(&["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"]) {
            ECSCredentialProvider::new().provide_credential(context).await?
        } else {
            let of_instance = IMDSv2CredentialProvider::new().provide_credential(context).await;
            of_instance.map_err(|error| missing().with_source(error))?
        };
        found.map(Some).ok_or_else(missing)
    }
}

fn missing() -> Error {
    Error::credential_invalid(
        "found no AWS credentials in AWS_BEARER_TOKEN_BEDROCK, in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, in a \
         profile or in an instance's role",
    )
}
