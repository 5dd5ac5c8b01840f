//! What an editor shows beside a conversation: the model, the commands, the plan and the usage.

use qed_agent::Offered;
use qed_link::Status;
use serde_json::{Value, json};

use super::peer::{Code, Fault};
use super::thread::Thread;

/// These would put another session behind the id that the editor holds.
const SWITCHES: [&str; 7] = ["new", "sessions", "resume", "import", "fork", "clone", "archive"];

pub fn switches_session(name: &str) -> bool {
    SWITCHES.iter().any(|switch| switch.eq_ignore_ascii_case(name))
}

impl Thread<'_> {
    /// Fails if there is no model at all to choose from.
    pub(super) async fn list_models(&self) -> Result<(), String> {
        let listing = self.query("model", None).await?.data;
        let offer = |model: &Value| {
            let [provider, id] = ["provider", "id"].map(|key| model[key].as_str().unwrap_or_default());
            let reference = format!("{provider}/{id}");
            json!({"value": reference, "name": reference, "description": model["name"]})
        };
        self.models.replace(listing["models"].as_array().into_iter().flatten().map(offer).collect());
        Ok(())
    }

    pub(super) async fn options(&self) -> Value {
        let in_use = self.query("thinking", None).await.map(|report| report.data).unwrap_or_default();
        let model = in_use["provider"].as_str().zip(in_use["model"].as_str());
        let model = model.map(|(provider, id)| format!("{provider}/{id}")).unwrap_or_default();
        let mut models = self.models.borrow().clone();
        if models.iter().all(|offer| offer["value"] != model) {
            models.insert(0, json!({"value": model, "name": if model.is_empty() { "Choose a model" } else { &model }}));
        }
        let thinking = in_use["levels"].as_array().filter(|levels| levels.len() > 1).map(|levels| {
            let levels = levels.iter().map(|level| json!({"value": level, "name": level})).collect();
            select("thinking", "Thinking", "thought_level", &in_use["thinking"], levels)
        });
        [select("model", "Model", "model", &json!(model), models)].into_iter().chain(thinking).collect()
    }

    pub(super) async fn set_option(&self, id: &str, value: String) -> Result<Value, Fault> {
        if !matches!(id, "model" | "thinking") {
            return Err(Code::Params.because(format!("there is no option `{id}`")));
        }
        self.query(id, Some(value)).await.map_err(|reason| Code::Params.because(reason))?;
        Ok(json!({"configOptions": self.options().await}))
    }

    /// A step that is blocked is still to do. One that was cancelled is not part of the plan.
    pub(super) async fn show_plan(&self) {
        let Ok(steps) = self.query("steps", None).await else { return };
        let entry = |step: &Value| {
            let (status, mark) = match step["state"].as_str()? {
                "cancelled" => return None,
                "blocked" => ("pending", "Blocked: "),
                state => (state, ""),
            };
            Some(
                json!({"content": format!("{mark}{}", step["text"].as_str()?), "status": status, "priority": "medium"}),
            )
        };
        let entries = Vec::from_iter(steps.data.as_array().into_iter().flatten().filter_map(entry));
        if self.plan.replace(entries.clone()) != entries {
            self.update(json!({"sessionUpdate": "plan", "entries": entries})).await;
        }
    }
}

fn select(id: &str, name: &str, category: &str, current: &Value, options: Vec<Value>) -> Value {
    json!({"type": "select", "id": id, "name": name, "category": category, "currentValue": current, "options": options})
}

pub fn commands(offered: &[Offered]) -> Value {
    let command = |Offered { name, usage, summary, .. }: &Offered| {
        let input = (!usage.is_empty()).then(|| json!({"hint": usage}));
        json!({"name": name, "description": summary, "input": input})
    };
    let commands = offered.iter().filter(|offer| !switches_session(&offer.name)).map(command);
    json!({"sessionUpdate": "available_commands_update", "availableCommands": Vec::from_iter(commands)})
}

pub fn usage(status: &Status) -> Option<Value> {
    let size = status.model.as_ref()?.context_window;
    let cost = status.current.known().map(|amount| json!({"amount": amount, "currency": "USD"}));
    Some(json!({"sessionUpdate": "usage_update", "used": status.context_tokens, "size": size, "cost": cost}))
}
