//! Requests to a connected server. Dropping one cancels it.

use std::io;
use std::time::Duration;

use qed_agent::Person;
use rmcp::model::{
    CallToolRequest, CancelledNotificationParam, ClientRequest, CustomRequest, GetPromptRequest, ListToolsRequest,
    ProgressNotificationParam, ReadResourceRequest,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::transport::DynamicTransportError;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Map, Value, from_value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use crate::client::{Client, Listener, Note};
use crate::elicit::elicit;
use crate::log::Log;
use crate::web::WebError;

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_PAGES: usize = 1000;
/// How often a server may answer one request by asking for more.
const MAX_ROUNDS: usize = 10;
/// Progress starts the timeout afresh, up to this many times its length.
const MAX_TIMEOUTS: u32 = 60;
const MAX_NOTES: usize = 16;

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    NeedsSignIn(String),
    Failed(String),
}

/// Whoever waits for an answer.
#[derive(Clone, Copy, Default)]
pub(crate) struct Caller<'a> {
    pub person: Option<&'a Person>,
    pub progress: Option<&'a (dyn Fn(ProgressNotificationParam) + Sync)>,
}

pub(crate) struct Link {
    pub name: String,
    pub peer: Peer<RoleClient>,
    pub client: Client,
    pub timeout: Duration,
}

impl Link {
    pub async fn request(&self, method: &str, mut params: Value, caller: Caller<'_>) -> Result<Value, Fault> {
        for _ in 0..MAX_ROUNDS {
            let mut result = self.exchange(method, params.clone(), caller).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            let mut answers = Map::new();
            for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
                let answer = match request["method"].as_str().unwrap_or_default() {
                    "roots/list" => self.client.roots.clone(),
                    "elicitation/create" => elicit(&self.name, &request["params"], caller.person).await,
                    other => return Err(format!("it needs `{other}`, which qed does not offer").into()),
                };
                answers.insert(key.clone(), answer);
            }
            params["inputResponses"] = if answers.is_empty() { Value::Null } else { answers.into() };
            params["requestState"] = result["requestState"].take();
            params.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        }
        Err(format!("it asked for more input {MAX_ROUNDS} times").into())
    }

    /// The items under `key` on every page. The timeout and the limit on size hold for all pages together.
    pub async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, Fault> {
        let (mut items, mut params, mut bytes) = (Vec::new(), json!({}), 0);
        let deadline = Instant::now() + self.timeout;
        for _ in 0..MAX_PAGES {
            let page = timeout_at(deadline, self.request(method, params, Caller::default())).await;
            let mut page = page.map_err(|_| Fault::timeout(self.timeout))??;
            bytes += page.to_string().len();
            if bytes > MAX_MESSAGE_BYTES {
                break;
            }
            items.append(page[key].as_array_mut().unwrap_or(&mut Vec::new()));
            match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => return Ok(items),
            }
        }
        Err(format!("its list of {key} goes on past {MAX_PAGES} pages or {} MiB", MAX_MESSAGE_BYTES >> 20).into())
    }

    async fn exchange(&self, method: &str, params: Value, caller: Caller<'_>) -> Result<Value, Fault> {
        let request = typed(method, params).map_err(|error| error.to_string())?;
        let handle = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        let handle = handle.map_err(|error| self.fault(error))?;
        let (notes, heard) = mpsc::channel(MAX_NOTES);
        let has_person = caller.person.is_some_and(Person::is_present);
        self.client.listeners.lock().push(Listener { token: handle.progress_token.clone(), notes, has_person });
        let mut pending = Pending { handle, client: &self.client };
        tokio::select! {
            biased;
            answer = &mut pending.handle.rx => match answer.unwrap_or(Err(ServiceError::TransportClosed)) {
                Ok(result) => Some(json!(result)).filter(Value::is_object).ok_or("its answer is not an object".into()),
                Err(error) => Err(self.fault(error)),
            },
            waited = self.attend(heard, caller) => Err(Fault::timeout(waited)),
        }
    }

    /// Passes on progress and questions until time is up. The time that a person takes does not count.
    async fn attend(&self, mut heard: mpsc::Receiver<Note>, caller: Caller<'_>) -> Duration {
        let longest = self.timeout * MAX_TIMEOUTS;
        let mut limit = Instant::now() + longest;
        while let Ok(Some(note)) = tokio::time::timeout(self.timeout, heard.recv()).await {
            match note {
                Note::Progress(_) if Instant::now() > limit => return longest,
                Note::Progress(progress) => caller.progress.into_iter().for_each(|show| show(progress.clone())),
                Note::Question(question, mut reply) => {
                    tokio::select! {
                        answer = elicit(&self.name, &question, caller.person) => drop(reply.send(answer)),
                        () = reply.closed() => {}
                    }
                    limit = Instant::now() + longest;
                }
            }
        }
        self.timeout
    }

    fn fault(&self, error: ServiceError) -> Fault {
        match error {
            ServiceError::McpError(error) => format!("{} (error {})", error.message, error.code.0).into(),
            ServiceError::TransportSend(error) => Fault::of_transport(&error),
            ServiceError::TransportClosed => Fault::closed(&self.client.log),
            other => other.to_string().into(),
        }
    }
}

/// The SDK derives HTTP headers from these requests, so it has to recognise them.
fn typed(method: &str, params: Value) -> serde_json::Result<ClientRequest> {
    Ok(match method {
        "tools/list" => ListToolsRequest::with_param(from_value(params)?).into(),
        "tools/call" => CallToolRequest::new(from_value(params)?).into(),
        "prompts/get" => GetPromptRequest::new(from_value(params)?).into(),
        "resources/read" => ReadResourceRequest::new(from_value(params)?).into(),
        _ => CustomRequest::new(method, Some(params)).into(),
    })
}

struct Pending<'a> {
    handle: RequestHandle<RoleClient>,
    client: &'a Client,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.client.listeners.lock().retain(|listener| listener.token != self.handle.progress_token);
        if let (false, Ok(runtime)) = (self.handle.rx.is_terminated(), tokio::runtime::Handle::try_current()) {
            let (peer, id) = (self.handle.peer.clone(), self.handle.id.clone());
            runtime.spawn(async move { peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
        }
    }
}

impl Fault {
    pub fn timeout(waited: Duration) -> Self {
        format!("it did not answer in {waited:?}").into()
    }

    pub fn closed(log: &Log) -> Self {
        log.ending().unwrap_or_else(|| "it closed the connection".into()).into()
    }

    pub fn of_transport(error: &DynamicTransportError) -> Self {
        match error.error.downcast_ref() {
            Some(WebError::Io(error)) if error.kind() == io::ErrorKind::PermissionDenied => {
                Self::NeedsSignIn(error.to_string())
            }
            Some(WebError::Io(error)) => error.to_string().into(),
            Some(WebError::UnexpectedServerResponse(text)) => {
                String::from_iter(text.lines().take(1).flat_map(str::chars).take(300)).into()
            }
            _ => error.error.to_string().into(),
        }
    }

    pub fn reason(&self) -> &str {
        let (Self::NeedsSignIn(reason) | Self::Failed(reason)) = self;
        reason
    }
}

impl<Text: Into<String>> From<Text> for Fault {
    fn from(reason: Text) -> Self {
        Self::Failed(reason.into())
    }
}
