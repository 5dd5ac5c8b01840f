//! What a person may do with a goal and its steps.

use qed_agent::{Arguments, Body, Command, CommandError, CommandSpec, Conversation, Host, Needs, Report, async_trait};
use serde_json::{Value, json};

use crate::goal::{Goal, Party, Standing, State};
use crate::pursuit::Bounds;
use crate::steps::{Stage, Step, Steps};
use crate::store::{Stored, line};
use crate::{Goals, speech};

pub const COMMANDS: &[CommandSpec] = &[
    spec("goal", "[TEXT|ACTION]", "Set a goal and start on it; or status, check, require, pause, resume, close, ..."),
    spec("goal-continue", "[TURNS] [STALLS] [MINUTES]", "Work on the goal until nothing is open"),
    spec("task", "[ACTION]", "List the open steps; or all, add, start, done, block, cancel, reopen, compact, clear"),
    spec("steps", "[ACTION]", "The same as /task"),
];

const fn spec(name: &'static str, usage: &'static str, summary: &'static str) -> CommandSpec {
    CommandSpec { name, usage, summary, needs: Needs::Writing }
}

const NO_GOAL: &str = "there is no goal; /goal TEXT sets one";

type Answer = Result<Report, CommandError>;

#[async_trait]
impl Command for Goals {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, name: &str, host: &dyn Host, arguments: &Arguments) -> Answer {
        let conversation = host.conversation();
        let text = arguments.text();
        let text = text.trim();
        let (action, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let (action, rest) = (action.to_lowercase(), rest.trim_start());
        match name {
            "goal" => self.goal(conversation, &action, rest, text),
            "goal-continue" => self.continue_goal(conversation, text),
            _ => task(conversation, &action, rest),
        }
    }
}

impl Goals {
    /// A word is an action only if what follows fits it, so “close the leak” is a goal.
    fn goal(&self, conversation: &Conversation, action: &str, rest: &str, text: &str) -> Answer {
        let current = Goal::current(&mut conversation.session());
        let is_one_word = !rest.contains(char::is_whitespace);
        let change: fn(&mut Goal, &str) -> Result<(), String> = match (action, rest) {
            ("" | "status", "") => return Ok(current.map_or(Report::text("There is no goal.", Value::Null), status)),
            ("set", _) => return self.set(conversation, current, rest).map(status),
            ("check", _) => |goal, check| unfinished(goal)?.add_check(check, Party::Person),
            ("require", _) => |goal, text| unfinished(goal)?.require(text, Party::Person).map(drop),
            ("budget", _) if is_one_word => set_budget,
            ("reopen", _) if is_one_word => |goal, id| goal.mark(id, Standing::Open, None).and_then(|()| resume(goal)),
            ("resume", "") => |goal, _| resume(goal),
            ("pause", "") => |goal, _| leave(goal, State::Paused, None),
            ("close", "") => |goal, _| leave(goal, State::Cancelled, None),
            ("complete", "") => |goal, _| leave(goal, State::Completed, None),
            ("override", _) => |goal, why| leave(goal, State::Completed, Some(line("an override", why)?)),
            _ => return Ok(self.pursue(self.set(conversation, current, text)?.objective, Bounds::default())),
        };
        let mut goal = current.ok_or_else(|| CommandError::failed(NO_GOAL))?;
        change(&mut goal, rest).map_err(CommandError::failed)?;
        publish(&goal, conversation)?;
        Ok(status(goal))
    }

    fn set(&self, conversation: &Conversation, current: Option<Goal>, objective: &str) -> Result<Goal, CommandError> {
        if let Some(goal) = current.filter(|goal| !goal.is_over()) {
            return Err(CommandError::failed(format!("there is a goal already ({}); /goal close ends it", goal.state)));
        }
        let goal = Goal::new(objective, Party::Person, self.terms.clone()).map_err(CommandError::failed)?;
        publish(&goal, conversation)?;
        Ok(goal)
    }

    fn continue_goal(&self, conversation: &Conversation, text: &str) -> Answer {
        let mut bounds = Bounds::default();
        let mut words = text.split_whitespace();
        for (bound, word) in [&mut bounds.rounds, &mut bounds.stalls, &mut bounds.minutes].into_iter().zip(&mut words) {
            *bound = limit(word).map_err(|_| CommandError::Arguments)?;
        }
        if words.next().is_some() {
            return Err(CommandError::Arguments);
        }
        let mut goal = Goal::current(&mut conversation.session()).ok_or_else(|| CommandError::failed(NO_GOAL))?;
        if !goal.is_active() {
            unfinished(&mut goal).and_then(resume).map_err(CommandError::failed)?;
            publish(&goal, conversation)?;
        }
        Ok(self.pursue("Continue with the goal.".to_owned(), bounds))
    }

    fn pursue(&self, prompt: String, bounds: Bounds) -> Report {
        *self.next_bounds.lock() = Some(bounds);
        Report { body: Body::Prompt(prompt), data: Value::Null }
    }
}

fn status(goal: Goal) -> Report {
    Report::facts(speech::facts(&goal), json!(goal))
}

fn unfinished(goal: &mut Goal) -> Result<&mut Goal, String> {
    if goal.is_over() { Err(format!("the goal is {}; /goal resume takes it up again", goal.state)) } else { Ok(goal) }
}

fn leave(goal: &mut Goal, state: State, reason: Option<String>) -> Result<(), String> {
    unfinished(goal).map(|goal| goal.enter(state, Party::Person, reason))
}

fn resume(goal: &mut Goal) -> Result<(), String> {
    if let Some(budget) = goal.spent_budget(0) {
        return Err(format!("the goal has used its budget of {budget} tokens; /goal budget N raises it"));
    }
    goal.enter(State::Active, Party::Person, None);
    Ok(())
}

fn set_budget(goal: &mut Goal, word: &str) -> Result<(), String> {
    goal.token_budget = limit(word)?;
    if goal.state == State::BudgetLimited { resume(goal) } else { Ok(()) }
}

fn limit(word: &str) -> Result<Option<u64>, String> {
    match word.parse() {
        Ok(0) => Ok(None),
        Ok(count) => Ok(Some(count)),
        Err(_) if word.eq_ignore_ascii_case("unlimited") => Ok(None),
        Err(_) => Err(format!("a limit is a whole number or “unlimited”, not “{word}”")),
    }
}

fn task(conversation: &Conversation, action: &str, rest: &str) -> Answer {
    let mut steps = Steps::current(&mut conversation.session());
    let listing = |steps: &Steps, shows| Report::text(speech::list(steps, shows), json!(steps.all()));
    let mut mark = |stage| steps.mark(rest, stage, None, Party::Person);
    let changed = match (action, rest) {
        ("" | "list", "") => return Ok(listing(&steps, Step::is_open)),
        ("all", "") => return Ok(listing(&steps, |_| true)),
        ("add", _) => steps.add(rest, Party::Person),
        ("start", _) => mark(Stage::InProgress),
        ("done", _) => mark(Stage::Completed),
        ("block", _) => mark(Stage::Blocked),
        ("cancel", _) => mark(Stage::Cancelled),
        ("reopen", _) => mark(Stage::Pending),
        ("compact", "") => {
            steps.compact();
            Ok(())
        }
        ("clear", "") => {
            steps.clear(Party::Person);
            Ok(())
        }
        _ => {
            let usage = "usage: /task [all|compact|clear], /task add TEXT, /task start|done|block|cancel|reopen [STEP]";
            return Err(CommandError::Usage(usage.to_owned()));
        }
    };
    changed.map_err(CommandError::failed)?;
    publish(&steps, conversation)?;
    Ok(listing(&steps, Step::is_open))
}

fn publish(value: &impl Stored, conversation: &Conversation) -> Result<(), CommandError> {
    let mut session = conversation.session();
    value.save(&mut session)?;
    session.materialize()?;
    // The system prompt has to come first. Its run tells the rest, before anything can be compacted.
    let has_begun = !session.context().is_empty();
    drop(session);
    if has_begun { Ok(speech::tell(conversation)?) } else { Ok(()) }
}
