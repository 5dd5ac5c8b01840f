//! What qed does when a server speaks first.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Url;
use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, ProgressNotificationParam, ProgressToken, ProtocolVersion,
    ServerNotification, ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc, oneshot};

use crate::elicit::text;
use crate::log::Log;

/// What a request hears while it waits for its answer.
pub(crate) enum Note {
    Progress(ProgressNotificationParam),
    Question(Value, oneshot::Sender<Value>),
}

pub(crate) struct Listener {
    pub token: ProgressToken,
    pub notes: mpsc::Sender<Note>,
    pub has_person: bool,
}

#[derive(Clone)]
pub(crate) struct Client {
    pub roots: Value,
    pub log: Arc<Log>,
    pub listeners: Arc<Mutex<Vec<Listener>>>,
    pub lists_changed: Arc<Notify>,
}

impl Client {
    pub fn new(cwd: &Path, log: Arc<Log>) -> Self {
        let name = cwd.file_name().unwrap_or_default().to_string_lossy();
        let root = Url::from_file_path(cwd).ok().map(|url| json!({"uri": url.as_str(), "name": name}));
        let (listeners, lists_changed) = Default::default();
        Self { roots: json!({"roots": Vec::from_iter(root)}), log, listeners, lists_changed }
    }

    /// A question does not say which request it belongs to, so the newest one that can ask a person does.
    async fn elicit(&self, question: Value) -> Value {
        let (reply, answer) = oneshot::channel();
        let notes = self.listeners.lock().iter().rfind(|it| it.has_person).map(|it| it.notes.clone());
        match notes.map(|notes| notes.try_send(Note::Question(question, reply)).is_ok()) {
            Some(true) => answer.await.unwrap_or_else(|_| json!({"action": "cancel"})),
            _ => json!({"action": "decline"}),
        }
    }
}

#[expect(deprecated, reason = "roots and log messages are on their way out of the protocol, but servers use them")]
impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let answer = match request {
            ServerRequest::PingRequest(_) => json!({}),
            ServerRequest::ListRootsRequest(_) => self.roots.clone(),
            ServerRequest::ElicitRequest(request) => {
                context.ct.run_until_cancelled(self.elicit(json!(request.params))).await.unwrap_or_default()
            }
            other => return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, other.method().to_owned(), None)),
        };
        Ok(ClientResult::CustomResult(CustomResult(answer)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        match notification {
            ServerNotification::ProgressNotification(note) => {
                if let Some(listener) = self.listeners.lock().iter().find(|it| it.token == note.params.progress_token) {
                    let _ = listener.notes.try_send(Note::Progress(note.params));
                }
            }
            ServerNotification::ToolListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_) => self.lists_changed.notify_one(),
            ServerNotification::LoggingMessageNotification(note) => {
                self.log.write(format!("{:?}: {}\n", note.params.level, text(&note.params.data)).as_bytes());
            }
            _ => {}
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info.client_info = rmcp::model::Implementation::new("qed", env!("CARGO_PKG_VERSION"));
        let capabilities = json!({"roots": {}, "elicitation": {"form": {}, "url": {}}});
        info.capabilities = serde_json::from_value(capabilities).unwrap_or_default();
        info
    }
}
