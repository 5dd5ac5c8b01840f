//! The `spawn` tool.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use qed_agent::{CallContext, Effect, Tool, ToolOutput, async_trait};
use qed_llm::JsonObject;
use qed_session::Session;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::batch::{Batch, Order};
use crate::member::{Member, Record};
use crate::team::Team;
use crate::{SPAWN, brief};

const MAX_CHILDREN: usize = 100;
const MAX_LABEL_CHARS: usize = 64;

pub struct Spawn(pub Arc<Team>);

#[derive(Deserialize)]
struct Arguments {
    children: Vec<Wish>,
    #[serde(default)]
    background: bool,
    timeout: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wish {
    label: String,
    task: String,
    role: Option<String>,
    #[serde(default)]
    deps: Vec<String>,
    sterile: Option<bool>,
    #[serde(default)]
    fork_turns: usize,
}

impl Wish {
    fn role(&self) -> Option<&str> {
        self.role.as_deref().map(str::trim).filter(|name| !name.is_empty())
    }
}

#[async_trait]
impl Tool for Spawn {
    fn name(&self) -> &str {
        SPAWN
    }

    fn description(&self) -> String {
        "Run subagents in parallel. Each knows only its task, the results of its deps (labels) and your last forkTurns \
         prompts. Optional role: scout (read-only, starts fastest), reviewer, security. sterile:false lets it spawn."
            .into()
    }

    fn parameters(&self) -> Value {
        let [text, truth] = ["string", "boolean"].map(|kind| json!({"type": kind}));
        let child = json!({"type": "object", "required": ["label", "task"], "properties": {
            "label": text, "task": text, "role": text, "deps": {"type": "array", "items": text},
            "sterile": truth, "forkTurns": {"type": "integer"},
        }});
        json!({"type": "object", "required": ["children"], "properties": {
            "children": {"type": "array", "items": child}, "background": truth, "timeout": {"type": "number"},
        }})
    }

    fn normalize(&self, arguments: &mut JsonObject) {
        let children = arguments.get_mut("children").and_then(Value::as_array_mut).into_iter().flatten();
        for child in children.filter_map(Value::as_object_mut) {
            if let Some(deps) = ["dependsOn", "depends_on", "after"].into_iter().find_map(|key| child.shift_remove(key))
            {
                child.entry("deps").or_insert(deps);
            }
            match child.get_mut("forkTurns") {
                Some(turns) if turns == "all" => *turns = u32::MAX.into(),
                Some(turns) if turns == "none" => *turns = 0.into(),
                _ => {}
            }
        }
    }

    fn effect(&self, arguments: &JsonObject, _: &Path) -> Effect {
        let wishes = parse::<Arguments>(arguments.clone()).map(|it| it.children).unwrap_or_default();
        let writes = |wish: &Wish| self.0.role(wish.role()).is_ok_and(|role| self.0.writes(role.as_ref()));
        if wishes.iter().any(writes) { Effect::Unknown } else { Effect::Nothing }
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        match parse(arguments).and_then(|arguments| self.batch(arguments, call)) {
            Ok(batch) => batch.run(&self.0, call).await,
            Err(fault) => Batch::refusal(fault),
        }
    }
}

impl Spawn {
    fn batch(&self, arguments: Arguments, call: &CallContext<'_>) -> Result<Batch, String> {
        let (Arguments { children, background, timeout }, team) = (arguments, &self.0);
        if !(1..=MAX_CHILDREN).contains(&children.len()) {
            return Err(format!("one call takes 1 to {MAX_CHILDREN} children, not {}", children.len()));
        }
        let timeout = timeout.map(|seconds| Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero()));
        let timeout = timeout.map(|time| time.ok_or("`timeout` must be a number of seconds above 0")).transpose()?;
        let mut orders: Vec<Order> = Vec::new();
        for wish in &children {
            let label = wish.label.trim();
            if !(1..=MAX_LABEL_CHARS).contains(&label.chars().count()) || label.contains(char::is_control) {
                return Err(format!("a label takes 1 to {MAX_LABEL_CHARS} characters on one line, unlike {label:?}"));
            }
            if team.roster.lock().find(label).is_ok()
                || orders.iter().any(|it| it.member.label.eq_ignore_ascii_case(label))
            {
                return Err(format!("the label `{label}` is taken in this session"));
            }
            if wish.task.trim().is_empty() {
                return Err(format!("`{label}` has no task"));
            }
            let (role, session) = (team.role(wish.role())?, call.conversation.session());
            let record = Record {
                label: label.to_owned(),
                session_id: Session::child_id(session.id()),
                task: wish.task.clone(),
                role: role.as_ref().map(|role| role.name.clone()),
                may_spawn: wish.sterile == Some(false),
                deps: wish.deps.clone(),
                past: brief::recent_turns(&session, wish.fork_turns),
                ..Record::default()
            };
            orders.push(Order {
                member: Arc::new(Member::new(record)),
                role,
                deps: Vec::new(),
                message: None,
                kit: None,
            });
        }
        let newcomers: Vec<_> = orders.iter().map(|order| order.member.clone()).collect();
        let find = |label: &String| {
            let newcomer = newcomers.iter().find(|member| member.label.eq_ignore_ascii_case(label.trim()));
            newcomer.cloned().map_or_else(|| team.roster.lock().find(label), Ok)
        };
        for (order, wish) in orders.iter_mut().zip(&children) {
            order.deps = wish.deps.iter().map(find).collect::<Result<_, _>>()?;
        }
        Ok(Batch { orders, background, timeout })
    }
}

pub fn parse<T: serde::de::DeserializeOwned>(arguments: JsonObject) -> Result<T, String> {
    serde_json::from_value(arguments.into()).map_err(|error| error.to_string())
}
