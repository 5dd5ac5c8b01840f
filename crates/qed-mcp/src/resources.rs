//! The three tools that reach servers' resources.

use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use qed_agent::{CallContext, Claim, Effect, Tool, ToolOutput, async_trait};
use qed_llm::JsonObject;
use serde_json::{Value, json};

use crate::content::Shaper;
use crate::link::Caller;
use crate::server::Server;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    List,
    ListTemplates,
    Read,
}

pub(crate) struct Resources {
    pub action: Action,
    pub servers: Vec<Arc<Server>>,
    pub shaper: Arc<Shaper>,
}

impl Resources {
    async fn answer(&self, arguments: Value, call: &CallContext<'_>) -> Result<ToolOutput, String> {
        let named = arguments["server"].as_str().map(|name| self.server(name)).transpose()?;
        if let (Action::Read, Some(server)) = (self.action, named) {
            let (uri, caller) = (&arguments["uri"], Caller { person: Some(call.person), progress: None });
            let contents = server.request("resources/read", json!({"uri": uri}), caller).await?["contents"].take();
            let blocks = contents.as_array().cloned().unwrap_or_default();
            let whole = json!({"server": server.config().name, "uri": uri, "contents": contents});
            return Ok(self.shaper.output(blocks, whole, call).await);
        }
        let (method, key) = match self.action {
            Action::ListTemplates => ("resources/templates/list", "resourceTemplates"),
            _ => ("resources/list", "resources"),
        };
        let mut listing = json!({});
        let mut items = Vec::new();
        if let Some(server) = named {
            let params = arguments.get("cursor").map_or_else(|| json!({}), |cursor| json!({"cursor": cursor}));
            let mut page = server.request(method, params, Caller::default()).await?;
            items.extend(labelled(server, page[key].as_array_mut().map(std::mem::take).unwrap_or_default()));
            listing["server"] = server.config().name.clone().into();
            if let Some(cursor) = page.get("nextCursor") {
                listing["nextCursor"] = cursor.clone();
            }
        } else {
            let lists = join_all(self.servers.iter().map(|server| server.list(method, key))).await;
            let mut errors = Vec::new();
            for (server, list) in self.servers.iter().zip(lists) {
                items.extend(labelled(server, list.map_err(|error| errors.push(error)).unwrap_or_default()));
            }
            if !errors.is_empty() {
                listing["errors"] = errors.into();
            }
        }
        listing[key] = items.into();
        Ok(self.shaper.output(vec![json!({"text": listing.to_string()})], listing, call).await)
    }

    fn server(&self, name: &str) -> Result<&Arc<Server>, String> {
        let namespace = format!("mcp__{}", name.trim_start_matches("mcp__").replace('-', "_"));
        self.servers.iter().find(|server| server.config().namespace() == namespace).ok_or_else(|| {
            let names = Vec::from_iter(self.servers.iter().map(|server| server.config().name.clone()));
            format!("No server `{name}` has resources. These do: {}.", names.join(", "))
        })
    }
}

/// Names the server in each item, and leaves out what only a graphical client could use.
fn labelled(server: &Server, items: Vec<Value>) -> impl Iterator<Item = Value> {
    let name = server.config().name.clone();
    items.into_iter().filter_map(move |item| {
        let is_app =
            ["uri", "uriTemplate"].iter().any(|key| item[key].as_str().is_some_and(|it| it.starts_with("ui://")))
                || item["mimeType"].as_str().is_some_and(|kind| kind.contains("profile=mcp-app"));
        let (false, Value::Object(mut fields)) = (is_app, item) else { return None };
        fields.retain(|key, _| key != "icons" && key != "_meta");
        fields.insert("server".into(), name.clone().into());
        Some(fields.into())
    })
}

#[async_trait]
impl Tool for Resources {
    fn name(&self) -> &str {
        match self.action {
            Action::List => "list_mcp_resources",
            Action::ListTemplates => "list_mcp_resource_templates",
            Action::Read => "read_mcp_resource",
        }
    }

    fn description(&self) -> String {
        match self.action {
            Action::List => "List the resources of all MCP servers, or one page of one server's.",
            Action::ListTemplates => "List the URI templates of all MCP servers, or one page of one server's.",
            Action::Read => "Read a resource of an MCP server.",
        }
        .into()
    }

    fn parameters(&self) -> Value {
        let text = json!({"type": "string"});
        match self.action {
            Action::Read => {
                json!({"type": "object", "properties": {"server": text, "uri": text}, "required": ["server", "uri"]})
            }
            _ => json!({"type": "object", "properties": {"server": text, "cursor": text}}),
        }
    }

    fn output_schema(&self) -> Option<Value> {
        let key = match self.action {
            Action::List => "resources",
            Action::ListTemplates => "resourceTemplates",
            Action::Read => "contents",
        };
        Some(
            json!({"type": "object", "properties": {key: {"type": "array", "items": {"type": "object"}}}, "required": [key]}),
        )
    }

    fn effect(&self, _: &JsonObject, _: &Path) -> Effect {
        Effect::Outside(Claim::ReadOnly)
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        self.shaper.finish(self.answer(arguments.into(), call), call).await
    }
}
