//! A server over streamable HTTP: who qed says it is, and what it tries again.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use http::{HeaderName, HeaderValue};
use reqwest::{Client, Url};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, JsonRpcMessage, PingRequest, RequestId};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use sse_stream::{Error as SseError, Sse};
use tokio::sync::Notify;

use crate::auth::{self, OAuth};
use crate::server::Context;

const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

pub(crate) type WebError = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// Where the bearer token comes from.
#[derive(Clone)]
pub(crate) enum Bearer {
    /// From a configured header, if anywhere.
    Header,
    Provider(String),
    OAuth(Arc<OAuth>),
}

#[derive(Clone)]
pub(crate) struct Web {
    client: Client,
    bearer: Bearer,
    context: Arc<Context>,
    /// Told when the session is lost, since a server that has restarted may have other tools.
    lists_changed: Arc<Notify>,
}

impl Web {
    pub fn transport(
        url: &Url,
        headers: Vec<(String, String)>,
        bearer: Bearer,
        context: Arc<Context>,
        lists_changed: Arc<Notify>,
    ) -> Result<StreamableHttpClientTransport<Self>, String> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        for (name, value) in headers {
            let (Ok(header), Ok(mut value)) = (HeaderName::try_from(&name), HeaderValue::try_from(value)) else {
                return Err(format!("the header `{name}` holds a character that HTTP does not allow"));
            };
            value.set_sensitive(true);
            if header != http::header::AUTHORIZATION || matches!(bearer, Bearer::Header) {
                config.custom_headers.insert(header, value);
            }
        }
        let client = context.http.client(url).map_err(|failure| failure.message)?;
        Ok(StreamableHttpClientTransport::with_client(Self { client, bearer, context, lists_changed }, config))
    }

    /// Sends with the current token, and again if the server wants a new one or, given `pauses`, is busy.
    async fn send<T, Sent: Future<Output = Result<T, WebError>>>(
        &self,
        mut pauses: &[Duration],
        request: impl Fn(Option<String>) -> Sent,
    ) -> Result<T, WebError> {
        let mut is_renewed = false;
        loop {
            let token = self.token().await?;
            let error = match request(token.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            if let Some(challenge) = challenge(&error) {
                match &self.bearer {
                    Bearer::OAuth(oauth) if !is_renewed => {
                        oauth.refused(token.as_deref(), challenge).await.map_err(denied)?;
                    }
                    Bearer::OAuth(_) => return Err(denied("it refused a new token too; sign in again".into())),
                    Bearer::Provider(name) => return Err(denied(format!("it refused the key; run /login {name}"))),
                    Bearer::Header => return Err(io::Error::other("it refused the Authorization header").into()),
                }
                is_renewed = true;
            } else if let Some(pause) = pauses.split_off_first().filter(|_| is_transient(&error)) {
                tokio::time::sleep(*pause).await;
            } else if let WebError::Client(error) = &error {
                // Its own text has the whole URL, and so any key in the query.
                return Err(io::Error::other(self.context.http.failure(error, false).message).into());
            } else {
                return Err(error);
            }
        }
    }

    async fn token(&self) -> Result<Option<String>, WebError> {
        let Context { dirs, http, secrets, .. } = &*self.context;
        Ok(match &self.bearer {
            Bearer::Header => None,
            Bearer::OAuth(oauth) => oauth.token().await,
            Bearer::Provider(name) => {
                let token = auth::provider_token(name, &dirs.agent, http).await.map_err(denied)?;
                secrets.learn(name, &token);
                Some(token)
            }
        })
    }
}

fn denied(reason: String) -> WebError {
    io::Error::new(io::ErrorKind::PermissionDenied, reason).into()
}

pub(crate) fn status(error: &WebError) -> Option<u16> {
    match error {
        WebError::HttpStatus(error) => Some(error.status),
        WebError::Client(error) => Some(error.status()?.as_u16()),
        WebError::UnexpectedServerResponse(text) => text.strip_prefix("HTTP ")?.get(..3)?.parse().ok(),
        _ => None,
    }
}

/// The `WWW-Authenticate` of a refusal that another token could mend.
fn challenge(error: &WebError) -> Option<&str> {
    match error {
        WebError::AuthRequired(refusal) => Some(&refusal.www_authenticate_header),
        WebError::InsufficientScope(refusal) => {
            Some(&*refusal.www_authenticate_header).filter(|header| header.contains("insufficient_scope"))
        }
        _ => (status(error) == Some(401)).then_some(""),
    }
}

/// The words of an answer that might be about the session, and not the request.
fn objection(answer: &Result<StreamableHttpPostResponse, WebError>) -> Option<String> {
    match answer {
        Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _)) => {
            let about_request = [ErrorCode::METHOD_NOT_FOUND, ErrorCode::INVALID_PARAMS, ErrorCode::INTERNAL_ERROR];
            (!about_request.contains(&refusal.error.code)).then(|| refusal.error.message.to_string())
        }
        Err(error) if status(error) == Some(400) => Some(error.to_string()),
        _ => None,
    }
}

fn is_transient(error: &WebError) -> bool {
    status(error).map_or(matches!(error, WebError::Client(_)), |status| matches!(status, 408 | 429 | 500..))
}

impl StreamableHttpClient for Web {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, WebError> {
        // A call that seems to have failed may have been carried out.
        let is_call =
            matches!(&message, JsonRpcMessage::Request(it) if matches!(it.request, ClientRequest::CallToolRequest(_)));
        let post = |message: &ClientJsonRpcMessage, token| {
            self.client.post_message(uri.clone(), message.clone(), session.clone(), token, headers.clone())
        };
        let mut answer = self.send(if is_call { &[] } else { &RETRY_PAUSES }, |token| post(&message, token)).await;
        // Many servers answer a forgotten session with 400, not 404. They then refuse a ping in the same words.
        if let (Some(_), Some(words)) = (&session, objection(&answer)) {
            let ping = JsonRpcMessage::request(PingRequest::default().into(), RequestId::String("session".into()));
            if objection(&self.send(&[], |token| post(&ping, token)).await) == Some(words) {
                answer = Err(WebError::SessionExpired);
            }
        }
        if matches!(answer, Err(WebError::SessionExpired)) {
            self.lists_changed.notify_one();
        }
        answer
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), WebError> {
        self.client.delete_session(uri, session, self.token().await?, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, WebError> {
        let get =
            |token| self.client.get_stream(uri.clone(), session.clone(), last_event.clone(), token, headers.clone());
        self.send(&[], get).await
    }
}
