//! What the model may do with a goal and its steps. It can add to what a person set, and never take from it.

use std::path::Path;
use std::sync::Arc;

use qed_agent::{CallContext, Effect, Execution, Permit, Tool, ToolOutput, async_trait};
use qed_check::Check;
use qed_llm::JsonObject;
use qed_session::Session;
use qed_shell::Place;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::goal::{Goal, Party, Standing, State};
use crate::steps::{Stage, Steps};
use crate::store::{Stored, line};
use crate::{Terms, speech};

pub const CREATE_GOAL: &str = "create_goal";
const GET_GOAL: &str = "get_goal";
const UPDATE_GOAL: &str = "update_goal";
const GOAL: &str = "goal";
pub const TASK_STEPS: &str = "task_steps";
pub const FOR_GOALS: [&str; 4] = [CREATE_GOAL, GET_GOAL, UPDATE_GOAL, GOAL];

type Answer = Result<String, String>;

struct GoalTool {
    name: &'static str,
    description: &'static str,
    parameters: fn() -> Value,
    run: fn(JsonObject, &mut Session) -> Answer,
}

pub fn all() -> Vec<Arc<dyn Tool>> {
    let tools = [
        GoalTool {
            name: CREATE_GOAL,
            description: "Set the session's goal, if the user asks for one and none is unfinished.",
            parameters: || {
                let budget = json!({"type": "integer", "description": "Only if the user names one"});
                object(
                    json!({"objective": string(), "requirements": strings(), "token_budget": budget}),
                    &["objective"],
                )
            },
            run: create_goal,
        },
        GoalTool {
            name: GET_GOAL,
            description: "Show the goal with its notes, checks and budget.",
            parameters: || object(json!({}), &[]),
            run: get_goal,
        },
        GoalTool {
            name: UPDATE_GOAL,
            description: "Say that the goal is complete (its checks decide), blocked (give the reason) or active again.",
            parameters: || {
                object(json!({"status": one_of(&["complete", "blocked", "active"]), "reason": string()}), &["status"])
            },
            run: update_goal,
        },
        GoalTool {
            name: GOAL,
            description: "Add a requirement (text); satisfy, block or reopen one (id, text: your evidence or reason); or \
                          propose a check (text: a command, run when you finish).",
            parameters: || {
                let action = one_of(&["add", "satisfy", "block", "reopen", "propose_check"]);
                object(json!({"action": action, "id": string(), "text": string()}), &["action"])
            },
            run: amend_goal,
        },
        GoalTool {
            name: TASK_STEPS,
            description: "Keep a checklist for longer work. set and add take steps; update takes step and status; \
                          advance completes the current step and starts the next; compact drops closed ones.",
            parameters: || {
                let properties = json!({
                    "action": one_of(&["set", "add", "update", "advance", "list", "compact", "clear"]),
                    "steps": strings(),
                    "step": {"type": "string", "description": "An id, part of its text, or current"},
                    "status": one_of(&["pending", "in_progress", "completed", "blocked", "cancelled"]),
                    "note": string(),
                });
                object(properties, &["action"])
            },
            run: task_steps,
        },
    ];
    tools.map(|tool| Arc::new(tool) as _).into()
}

#[async_trait]
impl Tool for GoalTool {
    fn name(&self) -> &str {
        self.name
    }

    fn description(&self) -> String {
        self.description.to_owned()
    }

    fn parameters(&self) -> Value {
        (self.parameters)()
    }

    /// The gate runs a proposed check with no more questions, so to propose a command is judged like running it.
    fn effect(&self, arguments: &JsonObject, cwd: &Path) -> Effect {
        let check = match parse(arguments.clone()) {
            Ok(Amendment::ProposeCheck { text }) if self.name == GOAL => Check::parse(&text).ok(),
            _ => None,
        };
        check.as_ref().and_then(Check::command).map_or(Effect::Nothing, |command| {
            let analysis = qed_shell::analyze(command, &Place::new(cwd));
            Effect::Run(Execution { text: command.to_owned(), analysis, ordered: true, wants_out: false })
        })
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        // The check would run later, and no longer under this call's permit.
        if call.permit == Permit::ReadOnly {
            return ToolOutput::error("Not done: no check can be proposed while commands are read-only.");
        }
        let answer = (self.run)(arguments, &mut call.conversation.session());
        answer.map_or_else(|reason| ToolOutput::error(format!("Not done: {reason}.")), ToolOutput::text)
    }
}

fn create_goal(arguments: JsonObject, session: &mut Session) -> Answer {
    #[derive(Deserialize)]
    struct Arguments {
        objective: String,
        #[serde(default)]
        requirements: Vec<String>,
        token_budget: Option<u64>,
    }
    let Arguments { objective, requirements, token_budget } = parse(arguments)?;
    if let Some(goal) = Goal::current(session).filter(|goal| !goal.is_over()) {
        return Err(format!("there is a goal already ({}), and only the user can close it", goal.state));
    }
    let mut goal = Goal::new(&objective, Party::Model, Terms::default())?;
    goal.token_budget = token_budget.filter(|budget| *budget > 0);
    requirements.iter().try_for_each(|text| goal.require(text, Party::Model).map(drop))?;
    saved(&goal, session, "The goal is set.")
}

fn get_goal(_: JsonObject, session: &mut Session) -> Answer {
    let Some(goal) = Goal::current(session) else { return Ok("There is no goal.".to_owned()) };
    Ok(speech::facts(&goal).iter().map(|(label, fact)| format!("{label}: {fact}\n")).collect())
}

fn update_goal(arguments: JsonObject, session: &mut Session) -> Answer {
    #[derive(Deserialize)]
    #[serde(tag = "status", rename_all = "snake_case")]
    enum Update {
        Complete,
        Blocked { reason: String },
        Active,
    }
    let mut goal = goal_at_hand(session)?;
    goal.enter(State::Active, Party::Model, None);
    let answer = match parse(arguments)? {
        Update::Complete => {
            let unmet: Vec<_> = goal.unmet().map(|requirement| requirement.id.as_str()).collect();
            if !unmet.is_empty() {
                return Err(format!("these requirements are not satisfied: {}", unmet.join(", ")));
            }
            goal.is_claimed = true;
            match goal.checks.is_empty() {
                true => "Noted as your claim, since the goal has no checks. Give your final answer.",
                false => "Proposed. Give your final answer; the goal's checks then decide.",
            }
        }
        Update::Blocked { reason } => {
            goal.enter(State::Blocked, Party::Model, Some(line("the reason", &reason)?));
            "The goal is blocked. Tell the user why."
        }
        Update::Active => "The goal is active.",
    };
    saved(&goal, session, answer)
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Amendment {
    Add { text: String },
    Satisfy { id: String, text: String },
    Block { id: String, text: String },
    Reopen { id: String },
    ProposeCheck { text: String },
}

fn amend_goal(arguments: JsonObject, session: &mut Session) -> Answer {
    let mut goal = goal_at_hand(session)?;
    let mut answer = "Noted.".to_owned();
    match parse(arguments)? {
        Amendment::Add { text } => answer = format!("Added as {}.", goal.require(&text, Party::Model)?),
        Amendment::Satisfy { id, text } => goal.mark(&id, Standing::Satisfied, Some(line("the evidence", &text)?))?,
        Amendment::Block { id, text } => goal.mark(&id, Standing::Blocked, Some(line("the reason", &text)?))?,
        Amendment::Reopen { id } => goal.mark(&id, Standing::Open, None)?,
        Amendment::ProposeCheck { text } => goal.add_check(&text, Party::Model)?,
    }
    saved(&goal, session, &answer)
}

fn task_steps(arguments: JsonObject, session: &mut Session) -> Answer {
    #[derive(Deserialize)]
    #[serde(tag = "action", rename_all = "snake_case")]
    enum Action {
        Set { steps: Vec<String> },
        Add { steps: Vec<String> },
        Update { step: Option<String>, status: Stage, note: Option<String> },
        Advance { note: Option<String> },
        List,
        Compact,
        Clear,
    }
    let mut list = Steps::current(session);
    match parse(arguments)? {
        Action::Set { steps } => {
            list.clear(Party::Model);
            steps.iter().try_for_each(|text| list.add(text, Party::Model))?;
        }
        Action::Add { steps } => steps.iter().try_for_each(|text| list.add(text, Party::Model))?,
        Action::Update { step, status, note } => {
            list.mark(&step.unwrap_or_default(), status, note.as_deref(), Party::Model)?
        }
        Action::Advance { note } => list.advance(note.as_deref())?,
        Action::List => return Ok(speech::list(&list, |_| true)),
        Action::Compact => list.compact(),
        Action::Clear => list.clear(Party::Model),
    }
    saved(&list, session, &speech::tally(&list))
}

/// A blocked goal was active when the run began, so the gate holds its checks. Any other is out of the model's reach.
fn goal_at_hand(session: &mut Session) -> Result<Goal, String> {
    let goal = Goal::current(session).ok_or("there is no goal")?;
    match goal.state {
        State::Active | State::Blocked => Ok(goal),
        state => Err(format!("the goal is {state}, and only the user can resume it")),
    }
}

fn saved(value: &impl Stored, session: &mut Session, answer: &str) -> Answer {
    value.save(session).map(|()| answer.to_owned()).map_err(|error| error.to_string())
}

fn parse<T: DeserializeOwned>(arguments: JsonObject) -> Result<T, String> {
    serde_json::from_value(arguments.into()).map_err(|error| error.to_string())
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn string() -> Value {
    json!({"type": "string"})
}

fn strings() -> Value {
    json!({"type": "array", "items": string()})
}

fn one_of(choices: &[&str]) -> Value {
    json!({"type": "string", "enum": choices})
}
