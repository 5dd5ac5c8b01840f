//! The `subagent` tool.

use std::path::Path;
use std::sync::Arc;

use qed_agent::{CallContext, Effect, Status, Tool, ToolOutput, async_trait};
use qed_llm::JsonObject;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::CONTROL;
use crate::batch::{Batch, Order};
use crate::member::{Member, Record};
use crate::spawn::parse;
use crate::team::Team;

pub struct Control(pub Arc<Team>);

#[derive(Deserialize)]
struct Arguments {
    action: Action,
    #[serde(default)]
    labels: Vec<String>,
    message: Option<String>,
    #[serde(default)]
    background: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Wait,
    Send,
    Interrupt,
    Resume,
}

#[async_trait]
impl Tool for Control {
    fn name(&self) -> &str {
        CONTROL
    }

    fn description(&self) -> String {
        "List, wait for or interrupt your subagents (with no labels, all at work), send a message to ones at work, or \
         resume ones that have ended, with all that they knew."
            .into()
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "required": ["action"], "properties": {
            "action": {"type": "string", "enum": ["list", "wait", "send", "interrupt", "resume"]},
            "labels": {"type": "array", "items": {"type": "string"}},
            "message": {"type": "string"},
            "background": {"type": "boolean"},
        }})
    }

    fn normalize(&self, arguments: &mut JsonObject) {
        if let Some(label) = arguments.shift_remove("label") {
            arguments.entry("labels").or_insert(label);
        }
    }

    /// A child that is sent a message may have ended by then, and is resumed.
    fn effect(&self, arguments: &JsonObject, _: &Path) -> Effect {
        let Ok(Arguments { action: Action::Send | Action::Resume, labels, .. }) = parse(arguments.clone()) else {
            return Effect::Nothing;
        };
        let writes =
            |member: &Arc<Member>| self.order(member, None, &[]).is_ok_and(|it| self.0.writes(it.role.as_ref()));
        if self.named(&labels).unwrap_or_default().iter().any(writes) { Effect::Unknown } else { Effect::Nothing }
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        self.act(arguments, call).await.unwrap_or_else(|fault| ToolOutput::error(format!("Nothing was done: {fault}")))
    }
}

impl Control {
    async fn act(&self, arguments: JsonObject, call: &CallContext<'_>) -> Result<ToolOutput, String> {
        let (Arguments { action, labels, message, background }, team) = (parse(arguments)?, &self.0);
        let mut members = self.named(&labels)?;
        if matches!(action, Action::Send | Action::Resume) {
            let message = message.filter(|message| !message.trim().is_empty());
            if members.is_empty() || action == Action::Send && message.is_none() {
                return Err(format!("it needs {}", if members.is_empty() { "`labels`" } else { "a `message`" }));
            }
            return self.send(members, message, background || action == Action::Send, call).await;
        }
        if members.is_empty() {
            let is_open = |member: &Arc<Member>| !member.has_ended() || !member.record.lock().is_told;
            members = team.members().into_iter().filter(|member| action == Action::List || is_open(member)).collect();
        }
        match action {
            Action::List => return Ok(ToolOutput::text(members.iter().map(line).collect::<Vec<_>>().join("\n"))),
            _ if members.is_empty() => return Ok(ToolOutput::text("No subagent is at work.")),
            Action::Interrupt => members.iter().for_each(|member| member.live.lock().cancel.cancel()),
            _ => {}
        }
        tokio::select! {
            () = team.until(|| members.iter().all(|member| member.has_ended())) => {}
            () = call.conversation.inbox.interruption(), if action == Action::Wait => {}
            () = call.cancel.cancelled() => {}
        }
        Ok(ToolOutput::text(Team::tell(&members, call.max_result_bytes / 2)))
    }

    async fn send(
        &self,
        members: Vec<Arc<Member>>,
        message: Option<String>,
        background: bool,
        call: &CallContext<'_>,
    ) -> Result<ToolOutput, String> {
        let (mut lines, mut orders) = (Vec::new(), Vec::new());
        for member in &members {
            let mut record = member.record.lock();
            if record.ending.is_none() {
                member.live.lock().mail.extend(message.clone());
                let state = if message.is_some() { "gets it before its next step" } else { "has not ended" };
                lines.push(format!("{} {state}.", member.label));
                continue;
            }
            let is_told = std::mem::replace(&mut record.is_told, true);
            drop(record);
            lines.extend((!is_told).then(|| member.account(call.max_result_bytes / 4 / members.len())));
            let message = message.clone().unwrap_or_else(|| "Go on with your task.".into());
            orders.push(self.order(member, Some(message), &members)?);
        }
        let mut output = match orders.is_empty() {
            true => ToolOutput::default(),
            false => Batch { orders, background, timeout: None }.run(&self.0, call).await,
        };
        output.content.splice(..0, (!lines.is_empty()).then(|| qed_llm::Part::text(lines.join("\n"))));
        Ok(output)
    }

    /// One that never started goes ahead without a dependency that failed, unless that is resumed `beside` it.
    fn order(&self, member: &Arc<Member>, message: Option<String>, beside: &[Arc<Member>]) -> Result<Order, String> {
        let Record { role, deps, .. } = member.record.lock().clone();
        let mut deps = self.named(&deps)?;
        deps.retain(|dep| {
            dep.ending().is_none_or(|it| it.status == Status::Success) || beside.iter().any(|it| Arc::ptr_eq(it, dep))
        });
        Ok(Order { member: member.clone(), role: self.0.role(role.as_deref())?, deps, message, kit: None })
    }

    fn named(&self, labels: &[String]) -> Result<Vec<Arc<Member>>, String> {
        let mut members: Vec<Arc<Member>> = Vec::new();
        for label in labels {
            let member = self.0.roster.lock().find(label)?;
            if members.iter().all(|other| other.label != member.label) {
                members.push(member);
            }
        }
        Ok(members)
    }
}

fn line(member: &Arc<Member>) -> String {
    let detail = member.ending().map_or_else(|| member.live.lock().doing.clone(), |it| it.report.unwrap_or_default());
    format!("{}: {} {detail}", member.label, member.state()).trim_end().to_owned()
}
