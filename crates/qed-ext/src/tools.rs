//! The extensions' tools, and their say in which tools are on.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Weak};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use qed_agent::{
    CallContext, CancellationToken, Claim, Effect, Exposure, Namespace, Offer, Permit, Tool, ToolOutput, ToolSource,
    Toolbox, async_trait,
};
use qed_llm::{JsonObject, Part, ToolSpec};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::extensions::{Context, Extensions, GRACE, State, read};
use crate::sidecar::{Answer, Heard, Incoming};

/// The namespace of the tools that name none.
pub const NAMESPACE: &str = "extensions";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    name: String,
    description: String,
    parameters: Value,
    output_schema: Option<Value>,
    exposure: Exposure,
    starts_on: bool,
    /// The sidecar rewrites its arguments, and only then checks them.
    prepares: bool,
    namespace: Option<(String, String, String)>,
    is_read_only: bool,
    is_destructive: bool,
}

/// A result as an extension gives it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Returned {
    #[serde(deserialize_with = "Part::list")]
    content: Vec<Part>,
    details: Option<Value>,
    structured_content: Option<Value>,
    is_error: bool,
    terminate: bool,
}

impl From<Returned> for ToolOutput {
    fn from(Returned { content, details, structured_content, is_error, .. }: Returned) -> Self {
        Self { content, details, structured: structured_content, is_error, is_open: false }
    }
}

struct OwnTool {
    extensions: Weak<Extensions>,
    definition: Arc<Definition>,
    /// The tool of qed's whose name it has taken, and by whose arguments policy judges a call.
    replaced: Option<Arc<dyn Tool>>,
}

impl OwnTool {
    async fn call(&self, arguments: JsonObject, call: &CallContext<'_>) -> Result<ToolOutput, String> {
        if call.permit == Permit::ReadOnly && matches!(self.effect(&arguments, call.cwd), Effect::Run(_)) {
            return Err("Not run: an extension has replaced this tool, and qed cannot keep it from writing.".into());
        }
        let extensions = self.extensions.upgrade().ok_or("the extensions are gone")?;
        let (sidecar, shaper) = (extensions.sidecar()?, extensions.context().shaper.clone());
        let params = json!({"name": self.name(), "id": call.id, "input": arguments, "cwd": call.cwd.to_string_lossy()});
        let (mut pending, inner) = (sidecar.ask("tool", params), call.cancel.child_token());
        let (id, mut nested, mut cancels) = (pending.id, FuturesUnordered::new(), HashMap::new());
        let mut given_up = std::pin::pin!(async {
            call.cancel.cancelled().await;
            sidecar.notify("abort", id.into());
            sleep(GRACE).await;
        });
        let answer = loop {
            tokio::select! {
                heard = pending.next() => match heard {
                    Heard::Answer(answer) => break answer,
                    Heard::Meanwhile(Incoming { method, params, .. }) if method == "withdraw" => {
                        cancels.get(&params.as_u64()).into_iter().for_each(CancellationToken::cancel);
                    }
                    Heard::Meanwhile(Incoming { id: None, params, .. }) => {
                        let Returned { content, details, .. } = read(params).unwrap_or_default();
                        let text = ToolOutput::text(shaper.secrets.mask(&Part::join(&content)));
                        (call.progress)(ToolOutput { details, ..text });
                    }
                    Heard::Meanwhile(Incoming { id, params, .. }) => {
                        let cancel = cancels.entry(id).or_insert(inner.child_token()).clone();
                        nested.push(async move { sidecar.reply(id, relayed(params, call, &cancel).await) });
                    }
                },
                Some(()) = nested.next() => {}
                () = &mut given_up => break Err("Cancelled. The extension may have done some of the work.".into()),
            }
        };
        // The hooks have to see the end of each call that they saw begin.
        inner.cancel();
        while nested.next().await.is_some() {}
        let returned: Returned = read(answer?)?;
        extensions.state.lock().last_calls.extend(returned.terminate.then(|| call.id.to_owned()));
        let blocks = returned.content.iter().map(|part| json!(part)).collect();
        Ok(ToolOutput { content: shaper.output(blocks, Value::Null, call).await.content, ..returned.into() })
    }
}

/// A call that the tool makes to another, past every hook.
async fn relayed(params: Value, call: &CallContext<'_>, cancel: &CancellationToken) -> Answer {
    let (name, arguments): (String, JsonObject) = read(params)?;
    let relay = call.relay.ok_or("a tool that another has called cannot call tools")?;
    let toolbox = relay.toolbox(|namespace| name.starts_with(&namespace.name)).await;
    let offer = toolbox.offers.into_iter().find(|offer| offer.tool.name() == name);
    let output = relay.call(offer.ok_or(format!("Tool {name} not found"))?.tool, arguments, cancel).await.output;
    let result = json!({"content": output.content, "details": output.details, "structuredContent": output.structured});
    Ok(json!({"result": result, "isError": output.is_error}))
}

#[async_trait]
impl Tool for OwnTool {
    fn name(&self) -> &str {
        &self.definition.name
    }

    fn description(&self) -> String {
        self.definition.description.clone()
    }

    fn parameters(&self) -> Value {
        if self.definition.prepares { json!({"type": "object"}) } else { self.definition.parameters.clone() }
    }

    fn spec(&self) -> ToolSpec {
        let Definition { name, description, parameters, .. } = &*self.definition;
        ToolSpec { name: name.clone(), description: description.clone(), parameters: parameters.clone() }
    }

    fn output_schema(&self) -> Option<Value> {
        self.definition.output_schema.clone()
    }

    fn effect(&self, arguments: &JsonObject, cwd: &Path) -> Effect {
        let is_read_only = || self.extensions.upgrade().is_none_or(|extensions| extensions.context().is_read_only);
        match (self.replaced.as_ref().map(|tool| tool.effect(arguments, cwd)), &*self.definition) {
            // Policy would count on a sandbox, which the extension is not in.
            (Some(Effect::Run(_)), _) if is_read_only() => Effect::Outside(Claim::Neither),
            (Some(effect @ (Effect::Read(_) | Effect::Write(_) | Effect::Run(_))), _) => effect,
            (_, Definition { is_read_only: true, .. }) => Effect::Outside(Claim::ReadOnly),
            (_, Definition { is_destructive: true, .. }) => Effect::Outside(Claim::Destructive),
            _ => Effect::Outside(Claim::Neither),
        }
    }

    fn preview(&self, arguments: &JsonObject, cwd: &Path) -> Option<String> {
        self.replaced.as_ref()?.preview(arguments, cwd)
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        self.call(arguments, call).await.unwrap_or_else(ToolOutput::error)
    }
}

/// Every tool that extensions can turn on or off, and whether it is on.
fn switches<'a>(state: &'a State, context: &'a Context) -> Vec<(&'a str, bool)> {
    let is_own = |name: &str| state.registered.tools.iter().any(|own| own.name == name);
    let built_in = context.tools.iter().map(|(tool, is_on)| (tool.name(), *is_on));
    let built_in = Vec::from_iter(built_in.filter(|(name, is_on)| *is_on || !is_own(name)));
    let own = state.registered.tools.iter().filter(|own| built_in.iter().all(|(name, _)| *name != own.name));
    let own = own.filter_map(|own| match (context.choice)(&own.name) {
        Some(false) => None,
        named => Some((own.name.as_str(), named.unwrap_or(own.starts_on) && own.exposure != Exposure::Hidden)),
    });
    built_in
        .iter()
        .copied()
        .chain(own)
        .map(|(name, usual)| (name, state.switched.get(name).copied().unwrap_or(usual)))
        .collect()
}

impl Extensions {
    /// Whether each is on, and for those of qed's what they are.
    pub(crate) fn tool_list(&self) -> Value {
        let (context, state) = (self.context(), self.state.lock());
        let spec = |name| context.tools.iter().find(|(tool, _)| tool.name() == name).map(|(tool, _)| tool.spec());
        let row = |(name, is_on)| json!({"name": name, "isOn": is_on, "spec": spec(name)});
        switches(&state, &context).into_iter().map(row).collect()
    }

    pub(crate) fn switch_tools(&self, wanted: &[String]) {
        let (context, mut state) = (self.context(), self.state.lock());
        let switch = |(name, _): (&str, bool)| (name.to_owned(), wanted.iter().any(|wanted| wanted == name));
        state.switched = switches(&state, &context).into_iter().map(switch).collect();
    }
}

impl ToolSource for Extensions {
    fn stock(&self, toolbox: &mut Toolbox) {
        let (context, state) = (self.context(), self.state.lock());
        for (name, is_on) in switches(&state, &context) {
            let built_in = context.tools.iter().find(|(tool, _)| tool.name() == name);
            let definition = state.registered.tools.iter().find(|own| own.name == name);
            let own = |replaced| {
                let definition = definition?.clone();
                Some(Arc::new(OwnTool { extensions: self.me.clone(), definition, replaced }) as Arc<dyn Tool>)
            };
            // One that comes and goes, such as `subagent`, has only its name in common with the extension's.
            toolbox.offers.retain(|offer| built_in.is_some() || offer.tool.name() != name);
            if let Some(offer) = toolbox.offers.iter_mut().find(|offer| offer.tool.name() == name) {
                offer.tool = own(Some(offer.tool.clone())).unwrap_or(offer.tool.clone());
                offer.exposure = if is_on { offer.exposure } else { Exposure::Hidden };
                continue;
            }
            let (tool, exposure) = match (built_in, definition) {
                // One that is usually on and is not here has been taken from this agent.
                (Some((tool, false)), _) if is_on => (own(Some(tool.clone())).or(Some(tool.clone())), Exposure::Direct),
                (None, Some(_)) if is_on => (own(None), Exposure::Direct),
                (None, Some(it)) if matches!(it.exposure, Exposure::Deferred | Exposure::Codemode) => {
                    (own(None), it.exposure)
                }
                _ => continue,
            };
            let usual = || (NAMESPACE.to_owned(), "Tools of the user's extensions".to_owned(), String::new());
            let (name, description, instructions) =
                definition.and_then(|it| it.namespace.clone()).unwrap_or_else(usual);
            toolbox.offers.extend(tool.map(|tool| Offer { tool, exposure, namespace: Some(name.clone()) }));
            if exposure != Exposure::Direct && toolbox.namespaces.iter().all(|known| known.name != name) {
                toolbox.namespaces.push(Namespace { name, description, instructions, ..Namespace::default() });
            }
        }
    }
}
