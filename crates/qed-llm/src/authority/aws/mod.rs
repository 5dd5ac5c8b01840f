//! Sends each request to Bedrock in the right region, and signs it unless it has a bearer token.

mod region;
mod source;

use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use reqsign_aws_v4::{Credential, PercentEncodingMode, RequestSigner, SharedConfig};
use reqsign_core::Signer;
use reqwest::Request;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use tokio::sync::OnceCell;

use super::{Authority, context};
use crate::models::Variables;
use crate::{Failure, Http};

const SERVICE: &str = "bedrock";
/// Each shows that someone set up credentials for this shell. A default profile or an instance's role does not.
const SIGNS: [&str; 5] = [
    "AWS_PROFILE",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
];

/// `None` if nothing is set up. Asks no server.
pub(crate) fn ambient(variables: Variables<'_>) -> Option<Arc<dyn Authority>> {
    SIGNS.iter().any(|name| variables.get(name).is_some()).then(|| chain(variables))
}

/// For any request to Bedrock, with a key or without. It looks for nothing until the first one.
pub(crate) fn chain(variables: Variables<'_>) -> Arc<dyn Authority> {
    Arc::new(Aws { stored: variables.0.cloned(), ..Aws::default() })
}

#[derive(Default)]
struct Aws {
    stored: Option<IndexMap<String, String>>,
    profile_region: OnceCell<Option<String>>,
    /// Keeps the credentials until they are about to expire.
    signer: OnceCell<Signer<Credential>>,
    secrets: Mutex<Vec<String>>,
}

#[async_trait::async_trait]
impl Authority for Aws {
    async fn authorize(&self, request: &mut Request, http: &Http) -> Result<(), Failure> {
        let variables = Variables(self.stored.as_ref());
        let load = || async {
            let region = SharedConfig::new().resolve_region(&context::context(http, variables)).await;
            region.map_err(|error| context::failure(&error))
        };
        let profile_region = self.profile_region.get_or_try_init(load).await?;
        let region = region::settle(request.url_mut(), variables, profile_region.as_deref())?;
        let skip = variables.get("AWS_BEDROCK_SKIP_AUTH").is_some_and(|skip| skip == "1");
        if skip || request.headers().contains_key(AUTHORIZATION) {
            return Ok(());
        }
        let scope = || RequestSigner::new(SERVICE, &region).with_percent_encoding_mode(PercentEncodingMode::Double);
        let open = || async { Signer::new(source::context(http, variables, &region), source::Source, scope()) };
        let signer = self.signer.get_or_init(open).await.clone().with_request_signer(scope());
        self.sign(request, &signer).await.map_err(|error| context::failure(&error))
    }

    fn secrets(&self) -> Vec<String> {
        self.secrets.lock().clone()
    }
}

impl Aws {
    async fn sign(&self, request: &mut Request, signer: &Signer<Credential>) -> reqsign_core::Result<()> {
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        let hash = HeaderValue::try_from(qed_files::sha256(body))?;
        // Only AWS's own headers are signed, because a gateway on the way may change the others.
        let head = http::Request::post(request.url().as_str()).header("x-amz-content-sha256", hash);
        let (mut head, ()) = head.body(())?.into_parts();
        let is_amazons = |(name, _): &(&http::HeaderName, _)| name.as_str().starts_with("x-amz");
        head.headers.extend(request.headers().iter().filter(is_amazons).map(|(k, v)| (k.clone(), v.clone())));
        signer.sign(&mut head, None).await?;
        // The client sends its own, and HTTP/2 takes none.
        head.headers.remove(http::header::HOST);
        // AWS repeats the token when it refuses a signature.
        let token = head.headers.get("x-amz-security-token").and_then(|token| token.to_str().ok());
        *self.secrets.lock() = Vec::from_iter(token.map(str::to_owned));
        request.headers_mut().extend(head.headers);
        Ok(())
    }
}
