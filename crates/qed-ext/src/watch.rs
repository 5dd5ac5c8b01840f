//! The events that extensions only see, and the traffic with a provider.

use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;
use qed_agent::{Event, Watcher, async_trait};
use qed_llm::{Interceptor, JsonObject};
use serde_json::{Value, json};

use crate::extensions::{Extensions, named, read};

const REQUEST: &str = "before_provider_request";
const RESPONSE: &str = "after_provider_response";
const STREAM: &str = "provider_stream_event";

fn name(event: &Event) -> Option<&'static str> {
    Some(match event {
        Event::AgentStart => "agent_start",
        Event::AgentEnd { .. } => "agent_end",
        Event::AgentSettled { .. } => "agent_settled",
        Event::TurnStart => "turn_start",
        Event::MessageStart { .. } => "message_start",
        Event::MessageUpdate { .. } => "message_update",
        // A reply's end comes through a hook, which can change it.
        Event::MessageEnd { message } if message.as_assistant().is_none() => "message_end",
        Event::ToolExecutionStart { tool_name, .. }
        | Event::ToolExecutionUpdate { tool_name, .. }
        | Event::ToolExecutionEnd { tool_name, .. }
            if tool_name == "!" =>
        {
            return None;
        }
        Event::ToolExecutionStart { .. } => "tool_execution_start",
        Event::ToolExecutionUpdate { .. } => "tool_execution_update",
        Event::ToolExecutionEnd { .. } => "tool_execution_end",
        Event::SessionInfoChanged { .. } => "session_info_changed",
        Event::CompactionEnd { result: Some(_), .. } => "session_compact",
        Event::CompactionEnd { .. } => "session_compact_failed",
        _ => return None,
    })
}

#[async_trait]
impl Watcher for Extensions {
    async fn watch(&self, event: &Event) {
        if let Some(name) = name(event) {
            self.announce(name, || json!(event)).await;
        }
    }

    fn glimpse(&self, event: &Event) {
        if let Some(name) = name(event).filter(|name| self.wants(name)) {
            self.notify("event", named(name, json!(event)));
        }
    }
}

#[derive(Debug)]
pub struct Wiretap(Weak<Extensions>);

impl Wiretap {
    pub fn on(extensions: &Extensions) -> Option<Arc<dyn Interceptor>> {
        let is_wanted = [REQUEST, RESPONSE, STREAM].iter().any(|event| extensions.wants(event));
        is_wanted.then(|| Arc::new(Self(extensions.me.clone())) as _)
    }
}

impl Interceptor for Wiretap {
    fn request(&self, body: Value, headers: JsonObject) -> BoxFuture<'_, Result<(Option<Value>, JsonObject), String>> {
        Box::pin(async move {
            let extensions = self.0.upgrade().ok_or("the extensions are gone")?;
            let edited = extensions.emit(REQUEST, || json!({"payload": body, "headers": headers})).await?;
            Ok(read::<Option<_>>(edited)?.unwrap_or((None, headers)))
        })
    }

    fn response(&self, status: u16, headers: JsonObject) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            if let Some(extensions) = self.0.upgrade() {
                extensions.announce(RESPONSE, || json!({"status": status, "headers": headers})).await;
            }
        })
    }

    fn event(&self, data: &str) {
        if let Some(extensions) = self.0.upgrade().filter(|extensions| extensions.wants(STREAM))
            && let Ok(data) = serde_json::from_str::<Value>(data)
        {
            extensions.notify("event", named(STREAM, json!({"data": data})));
        }
    }
}
