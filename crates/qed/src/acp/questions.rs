//! Questions to the person, as requests for permission and as forms. Whatever is not a clear yes is no answer.

use qed_agent::{Answer, Approval, CancellationToken, Choice, Decision, Dossier, Question, Selection};
use serde_json::{Map, Value, json};

use super::calls::{ended, hunks, shown};
use super::content::{escaped, fenced};
use super::thread::Thread;

impl Thread<'_> {
    pub(super) async fn ask(&self, question: Question, withdrawn: &CancellationToken) -> Option<Answer> {
        match question {
            Question::Approve(approval) => self.approve(approval, withdrawn).await.map(Answer::Decided),
            Question::Decide(dossier) => self.decide(dossier, withdrawn).await,
            Question::Edit(document) => {
                let note = format!("Only qed in a terminal can edit {}", document.name);
                self.show(|transcript| transcript.note(&note)).await;
                None
            }
            Question::Choose(choices) if self.has_forms => {
                let message = Vec::from_iter(choices.iter().map(|choice| &*choice.question)).join("\n");
                let filled =
                    self.form(&message, choices.iter().enumerate().flat_map(fields).collect(), withdrawn).await?;
                choices
                    .iter()
                    .enumerate()
                    .map(|choice| selection(choice, &filled))
                    .collect::<Option<_>>()
                    .map(Answer::Chosen)
            }
            Question::Choose(choices) => {
                let mut selections = Vec::new();
                for choice in &choices {
                    selections.push(self.pick(choice, withdrawn).await?);
                }
                Some(Answer::Chosen(selections))
            }
            Question::Text(prompt) if self.has_forms => {
                let field = ("text".to_owned(), json!({"type": "string", "title": prompt}));
                let filled = self.form(&prompt, Map::from_iter([field]), withdrawn).await?;
                Some(Answer::Text(filled["text"].as_str()?.to_owned()))
            }
            // A form would show a secret, and may keep it.
            Question::Text(prompt) | Question::Secret(prompt) => {
                self.show(|transcript| transcript.note(&format!("Only qed in a terminal can ask this: {prompt}")))
                    .await;
                None
            }
        }
    }

    async fn approve(&self, approval: Approval, withdrawn: &CancellationToken) -> Option<Decision> {
        let Approval { call_id, subject, reasons, diff, advice, leaves_sandbox, can_remember } = approval;
        let (row, path) = {
            let transcript = self.transcript.borrow();
            let call = call_id.and_then(|id| transcript.running.get(&id));
            (call.map(|call| call.id.clone()), call.and_then(|call| call.path(&transcript.cwd)))
        };
        let sandbox = leaves_sandbox.then(|| "a yes runs all of it outside the sandbox".to_owned());
        let facts = reasons.into_iter().chain(sandbox).chain(advice).map(|fact| format!("\n- {}", escaped(&fact)));
        let mut content = vec![shown(&(fenced(&subject, "") + &String::from_iter(facts)))];
        content.extend(match (path, diff) {
            (Some(path), Some(patch)) => hunks(&path, &patch),
            (_, patch) => Vec::from_iter(patch.map(|patch| shown(&fenced(&patch, "diff")))),
        });
        let always = can_remember.then(|| option("always", "Always in this project", "allow_always"));
        let options =
            [Some(option("once", "Allow once", "allow_once")), always, Some(option("no", "Reject", "reject_once"))];
        match &*self.permission(row, &subject, content, options.into_iter().flatten().collect(), withdrawn).await? {
            "once" => Some(Decision::Once),
            "always" => Some(Decision::Always),
            _ => Some(Decision::No { because: String::new() }),
        }
    }

    /// An editor may be set to pick the first option that allows, so the way that changes nothing comes first.
    async fn decide(&self, dossier: Dossier, withdrawn: &CancellationToken) -> Option<Answer> {
        let content = vec![shown(&fenced(&dossier.as_choice().question, ""))];
        let (harmless, others) = dossier.ways.split_last()?;
        let ways = [harmless].into_iter().chain(others).map(|way| option(&way.label, &way.label, "allow_once"));
        let options = ways.chain([option("close", "Close", "reject_once")]).collect();
        let picked = self.permission(None, &dossier.title, content, options, withdrawn).await?;
        (picked != "close").then(|| Answer::label(&picked))
    }

    /// For an editor that has no forms.
    async fn pick(&self, choice: &Choice, withdrawn: &CancellationToken) -> Option<Selection> {
        let listed = choice.options.iter().filter(|offer| !offer.description.is_empty());
        let listed = listed.map(|offer| format!("\n- {}: {}", escaped(&offer.label), escaped(&offer.description)));
        let content = vec![shown(&(escaped(&choice.question) + &String::from_iter(listed)))];
        let offers = choice.options.iter().enumerate();
        let options = offers.map(|(index, offer)| option(&index.to_string(), &offer.label, "allow_once"));
        let options = options.chain([option("skip", "Skip", "reject_once")]).collect();
        let picked = self.permission(None, &choice.question, content, options, withdrawn).await?;
        let label = picked.parse().ok().and_then(|index: usize| Some(choice.options.get(index)?.label.clone()));
        (label.is_some() || !choice.is_closed).then(|| Selection { labels: Vec::from_iter(label), other: None })
    }

    /// Returns the id of one of the `options`. A question about no call gets a row of its own.
    async fn permission(
        &self,
        row: Option<String>,
        title: &str,
        content: Vec<Value>,
        options: Vec<Value>,
        withdrawn: &CancellationToken,
    ) -> Option<String> {
        let id = row.clone().unwrap_or_else(|| self.transcript.borrow_mut().new_row());
        if row.is_none() {
            self.update(json!({"sessionUpdate": "tool_call", "toolCallId": id, "title": title})).await;
        }
        let call = json!({"toolCallId": id, "title": title, "status": "pending", "content": content});
        let request = json!({"sessionId": self.id, "toolCall": call, "options": options});
        let answer = self.peer.request("session/request_permission", request, withdrawn).await.unwrap_or_default();
        let outcome = &answer["outcome"];
        let picked =
            options.iter().find(|option| outcome["outcome"] == "selected" && outcome["optionId"] == option["optionId"]);
        let is_yes = picked.is_some_and(|option| option["kind"] != "reject_once");
        if row.is_none() {
            self.update(ended(&id, is_yes)).await;
        } else if is_yes {
            self.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": "in_progress"})).await;
        }
        picked?["optionId"].as_str().map(str::to_owned)
    }

    /// A form that is declined comes back empty.
    async fn form(&self, message: &str, fields: Map<String, Value>, withdrawn: &CancellationToken) -> Option<Value> {
        let schema = json!({"type": "object", "properties": fields});
        let request = json!({"sessionId": self.id, "mode": "form", "message": message, "requestedSchema": schema});
        let answer = self.peer.request("elicitation/create", request, withdrawn).await?;
        match answer["action"].as_str()? {
            "accept" => Some(answer["content"].clone()),
            "decline" => Some(Value::Null),
            _ => None,
        }
    }
}

fn option(id: &str, name: &str, kind: &str) -> Value {
    json!({"optionId": id, "name": name, "kind": kind})
}

fn fields((index, choice): (usize, &Choice)) -> impl Iterator<Item = (String, Value)> {
    let offers = choice.options.iter();
    let offers =
        offers.map(|offer| json!({"const": offer.label, "title": offer.label, "description": offer.description}));
    let list = match choice.multi_select {
        true => json!({"type": "array", "title": choice.question, "items": {"anyOf": Vec::from_iter(offers)}}),
        false => json!({"type": "string", "title": choice.question, "oneOf": Vec::from_iter(offers)}),
    };
    let other = json!({"type": "string", "title": if choice.options.is_empty() { &choice.question } else { "Other" }});
    let list = (!choice.options.is_empty()).then(|| (format!("choice{index}"), list));
    list.into_iter().chain((!choice.is_closed).then(|| (format!("other{index}"), other)))
}

fn selection((index, choice): (usize, &Choice), filled: &Value) -> Option<Selection> {
    let picked = &filled[format!("choice{index}")];
    let is_picked =
        |label: &String| picked == label || picked.as_array().is_some_and(|all| all.iter().any(|one| one == label));
    let labels = Vec::from_iter(choice.options.iter().map(|offer| offer.label.clone()).filter(is_picked));
    let other = filled[format!("other{index}")].as_str().filter(|text| !choice.is_closed && !text.trim().is_empty());
    (!labels.is_empty() || !choice.is_closed).then(|| Selection { labels, other: other.map(str::to_owned) })
}
