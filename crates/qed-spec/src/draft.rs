//! What the drafter is asked, and how its answer becomes a mission.

use std::fs;
use std::path::Path;

use qed_mission::Plan;
use qed_roles::{Limits, Role};
use qed_runner::gates::DECISIONS;
use serde_json::{Map, Value, json};

use crate::Memory;

/// The other keys of a mission are the user's to give.
const KEYS: [&str; 10] =
    ["goal", "approach", "scope", "constraints", "criteria", "debt", "unpin", "setup", "carry", PHASES];
const PHASES: &str = "tasks";
const PHASE_KEYS: [&str; 4] = ["id", "goal", "checks", "scope"];
const MAX_PHASES: usize = 12;
const MAX_CRITERIA: usize = 50;

#[derive(Clone)]
pub struct Wish {
    /// What the draft starts from: the user's words as its goal and their flags, or else an earlier draft.
    pub plan: Plan,
    /// Why the earlier draft was sent back.
    pub remark: Option<String>,
    /// What was said before.
    pub conversation: String,
}

impl Wish {
    pub fn role(&self) -> Role {
        let (text, list) = (json!({"type": "string"}), json!({"type": "array", "items": {"type": "string"}}));
        let objects = |required: [&str; 2], properties| json!({"type": "array", "items": {"type": "object", "required": required, "properties": properties}});
        let mut schema = json!({"type": "object", "required": ["goal", "criteria"], "properties": {
            "goal": text, "approach": text, "scope": list, "constraints": list,
            "criteria": objects(["id", "text"], json!({"id": text, "text": text, "check": text})),
            "debt": list, "unpin": list, "setup": text, "carry": list,
        }});
        if self.plan.mode.is_some() {
            schema["properties"][PHASES] =
                objects(["id", "goal"], json!({"id": text, "goal": text, "checks": list, "scope": list}));
        }
        Role {
            name: "drafter".into(),
            instructions: include_str!("drafter.md").trim_end().into(),
            read_only: true,
            tools: ["read", "grep", "find", "ls", "workspace_search", "bash", "ask_question", "mcp__*"]
                .map(String::from)
                .into(),
            model_class: Some("strong".into()),
            // The time includes a person's, while they answer.
            limits: Limits { turns: 30, tool_calls: 100, seconds: 3600 },
            result_schema: Some(schema),
            ..Role::default()
        }
    }

    /// `standing` are the project's own checks.
    pub fn request(&self, root: &Path, standing: &[String], memory: &Memory) -> String {
        let plan = &self.plan;
        let listed = |items: &[String]| items.iter().map(|item| format!("- {item}\n")).collect::<String>();
        let files = fs::read_dir(root.join(DECISIONS)).into_iter().flatten().flatten();
        let mut decisions = Vec::from_iter(files.map(|file| file.path().display().to_string()));
        decisions.sort();
        let detected = Vec::from_iter(qed_check::detect(root).into_iter().map(|found| found.command));
        let phases = plan.mode.map(|_| format!(
            "Give 2 to {MAX_PHASES} phases as `{PHASES}`, in order. Each is done by an agent that has seen nothing else, and \
             has `checks` that fail until it is done and keep passing afterwards. The criteria are for the whole."
        ));
        let (wanted, earlier) = match &self.remark {
            None => (("What the person wants", plan.goal.clone()), String::new()),
            Some(remark) => (
                ("The person sent the draft back. Write all of it anew, minding this", remark.clone()),
                self.own_part(),
            ),
        };
        let sections = [
            ("The conversation so far", self.conversation.clone()),
            ("The earlier draft", earlier),
            wanted,
            ("This is a long run", phases.unwrap_or_default()),
            ("Checks that apply in any case", listed(&[&plan.checks, standing].concat())),
            ("The scope, which the person has set", listed(&plan.scope).repeat(self.remark.is_none().into())),
            ("Commands that seem to test this project", listed(&detected)),
            ("Decision records", listed(&decisions)),
            ("Paths that they deny to any work", listed(&plan.deny)),
            ("Lessons from earlier specs", memory.recalled()),
        ];
        let sections = sections.iter().filter(|(_, text)| !text.trim().is_empty());
        Vec::from_iter(sections.map(|(title, text)| format!("## {title}\n\n{}", text.trim_end()))).join("\n\n")
    }

    /// The mission that `answer` describes, or what to tell the drafter.
    pub fn read(&self, answer: &str) -> Result<Plan, String> {
        let Value::Object(mut proposed) = self.role().check_result(answer)? else {
            return Err("it is no object".into());
        };
        let is_long = self.plan.mode.is_some();
        let keys = &KEYS[..KEYS.len() - usize::from(!is_long)];
        proposed.retain(|_, value| !is_blank(value));
        known(&proposed, keys, "a spec")?;
        let phases = proposed.get(PHASES).and_then(Value::as_array).into_iter().flatten();
        phases.filter_map(Value::as_object).try_for_each(|phase| known(phase, &PHASE_KEYS, "a phase"))?;

        let mut merged = json!(self.plan);
        for key in keys {
            let is_users = self.remark.is_none() && *key != "goal" && !is_blank(&merged[key]);
            if !is_users {
                merged[key] = proposed.remove(*key).unwrap_or_default();
            }
        }
        let mut plan: Plan = qed_runner::from_value(merged, "the spec")?;
        plan.criteria.iter_mut().for_each(|criterion| drop(criterion.check.take_if(|check| check.trim().is_empty())));
        if !(1..=MAX_CRITERIA).contains(&plan.criteria.len()) {
            return Err(format!("give 1 to {MAX_CRITERIA} criteria, not {}", plan.criteria.len()));
        }
        if is_long && !(2..=MAX_PHASES).contains(&plan.tasks.len()) {
            return Err(format!("give 2 to {MAX_PHASES} phases as `{PHASES}`, not {}", plan.tasks.len()));
        }
        match plan.tasks.iter().flat_map(|task| &task.scope).find(|glob| !qed_mission::is_within(glob, &plan.scope)) {
            Some(wider) => Err(format!("`{wider}` is not within the scope, {}", plan.scope.join(", "))),
            None => plan.check().map(|()| plan),
        }
    }

    /// Hidden checks are not for a model's eyes.
    fn own_part(&self) -> String {
        let mut plan = json!(self.plan);
        plan.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| KEYS.contains(&key.as_str())));
        format!("{plan:#}")
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_str().is_some_and(|it| it.trim().is_empty())
}

fn known(fields: &Map<String, Value>, keys: &[&str], what: &str) -> Result<(), String> {
    let unknown = fields.keys().find(|key| !keys.contains(&key.as_str()));
    unknown.map_or(Ok(()), |key| Err(format!("{what} has no `{key}`; its keys are {}", keys.join(", "))))
}
