//! The `ask_question` tool.

use std::path::Path;

use async_trait::async_trait;
use qed_agent::{CallContext, Choice, Effect, Selection, Tool, ToolOutput};
use qed_llm::JsonObject;
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_QUESTIONS: usize = 4;
const MAX_OPTIONS: usize = 4;

pub(crate) struct AskQuestion;

#[derive(Deserialize)]
struct Arguments {
    questions: Vec<Choice>,
}

#[async_trait]
impl Tool for AskQuestion {
    fn name(&self) -> &str {
        "ask_question"
    }

    fn description(&self) -> String {
        "Ask the user up to 4 questions that only they can decide, each with 2 to 4 options. They may also type an \
         answer or skip."
            .to_owned()
    }

    fn parameters(&self) -> Value {
        let text = json!({ "type": "string" });
        let option =
            json!({ "type": "object", "properties": { "label": text, "description": text }, "required": ["label"] });
        let question = json!({
            "type": "object",
            "properties": {
                "id": text,
                "header": text,
                "question": text,
                "options": { "type": "array", "items": option },
                "multiSelect": { "type": "boolean" },
            },
            "required": ["question"],
        });
        json!({ "type": "object", "properties": { "questions": { "type": "array", "items": question } }, "required": ["questions"] })
    }

    /// Takes a lone question, and options that are bare labels.
    fn normalize(&self, arguments: &mut JsonObject) {
        if !arguments.contains_key("questions") && arguments.contains_key("question") {
            let lone = std::mem::take(arguments);
            arguments.insert("questions".into(), json!([lone]));
        }
        let questions = arguments.get_mut("questions").and_then(Value::as_array_mut).into_iter().flatten();
        let options = questions.filter_map(|question| question.get_mut("options")?.as_array_mut()).flatten();
        options.filter(|option| option.is_string()).for_each(|option| *option = json!({ "label": option.take() }));
    }

    fn effect(&self, _: &JsonObject, _: &Path) -> Effect {
        Effect::Nothing
    }

    fn reopens(&self) -> bool {
        true
    }

    async fn run(&self, arguments: JsonObject, call: &CallContext<'_>) -> ToolOutput {
        let questions = match crate::parse(arguments).and_then(checked) {
            Ok(questions) => questions,
            Err(fault) => return ToolOutput::error(fault),
        };
        match call.cancel.run_until_cancelled(call.person.choose(questions.clone())).await.flatten() {
            Some(selections) => {
                let answers: Vec<_> = questions.iter().zip(&selections).map(answer).collect();
                ToolOutput::text(answers.join("\n\n")).with_details(json!({ "selections": selections }))
            }
            None => {
                let asked: Vec<_> = questions.iter().map(open).collect();
                let text = format!(
                    "the model has a question, which stays open until the session goes on:\n{}",
                    asked.join("\n")
                );
                ToolOutput { is_open: true, ..ToolOutput::error(text) }
            }
        }
    }
}

fn checked(Arguments { mut questions }: Arguments) -> Result<Vec<Choice>, String> {
    questions.iter_mut().for_each(|choice| choice.is_closed = false);
    let is_sound = |choice: &Choice| !choice.question.trim().is_empty() && choice.options.len() <= MAX_OPTIONS;
    match (1..=MAX_QUESTIONS).contains(&questions.len()) && questions.iter().all(is_sound) {
        true => Ok(questions),
        false => Err(format!("Not asked: give 1 to {MAX_QUESTIONS} questions, each with up to {MAX_OPTIONS} options.")),
    }
}

fn answer((choice, selection): (&Choice, &Selection)) -> String {
    let chosen: Vec<_> = selection.labels.iter().chain(&selection.other).map(String::as_str).collect();
    match chosen.is_empty() {
        true => format!("{}\nThe user skipped this. Do not take that for any answer.", choice.question),
        false => format!("{}\nThe user answered: {}", choice.question, chosen.join("; ")),
    }
}

fn open(choice: &Choice) -> String {
    let labels: Vec<_> = choice.options.iter().map(|option| option.label.as_str()).collect();
    if labels.is_empty() { choice.question.clone() } else { format!("{} ({})", choice.question, labels.join(" / ")) }
}
