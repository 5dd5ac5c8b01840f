//! An extension's questions to the person, which take their turn with qed's own.

use qed_agent::{CancellationToken, Choice, ChoiceOption, Document, Person};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::extensions::{Extensions, read};
use crate::sidecar::Incoming;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Dialog {
    Select {
        title: String,
        options: Vec<String>,
    },
    Confirm {
        title: String,
        message: String,
    },
    Input {
        title: String,
    },
    Secret {
        title: String,
    },
    Editor {
        title: String,
        prefill: String,
    },
    /// The sidecar draws it. It is open until it is withdrawn.
    Custom,
}

impl Dialog {
    async fn put(self, person: Person) -> Value {
        let pick = async |choice: Choice, labels: Vec<String>| {
            let options = labels.into_iter().map(|label| ChoiceOption { label, ..ChoiceOption::default() }).collect();
            person.choose(vec![Choice { options, is_closed: true, ..choice }]).await?.pop()?.labels.pop()
        };
        match self {
            Self::Select { options, .. } if options.is_empty() => Value::Null,
            Self::Select { title, options } => {
                json!(pick(Choice { question: title, ..Choice::default() }, options).await)
            }
            Self::Confirm { title, message } => {
                let question = format!("{title}\n{message}");
                let choice = Choice { id: Choice::CONFIRM.into(), question, ..Choice::default() };
                json!(pick(choice, vec!["Yes".into(), "No".into()]).await.is_some_and(|label| label == "Yes"))
            }
            Self::Input { title } => json!(person.text(title).await),
            Self::Secret { title } => json!(person.secret(title).await),
            Self::Editor { title, prefill } => json!(person.edit(Document { name: title, text: prefill }).await),
            Self::Custom => std::future::pending().await,
        }
    }
}

impl Extensions {
    pub(crate) fn open_dialog(&self, Incoming { id, params, .. }: Incoming) {
        let (open, me, person) =
            (self.run_token().child_token(), self.me.clone(), self.context().conversation.person.clone());
        self.state.lock().dialogs.extend(id.map(|id| (id, open.clone())));
        tokio::spawn(async move {
            let answer = match read::<Dialog>(params) {
                Ok(dialog) => Ok(open.run_until_cancelled(dialog.put(person)).await.unwrap_or_default()),
                Err(fault) => Err(fault),
            };
            if let Some(extensions) = me.upgrade() {
                extensions.close_dialog(id);
                extensions.sidecar().into_iter().next().inspect(|sidecar| sidecar.reply(id, answer));
            }
        });
    }

    pub(crate) fn close_dialogs(&self) {
        self.state.lock().dialogs.drain().for_each(|(_, open)| open.cancel());
    }

    pub(crate) fn close_dialog(&self, id: Option<u64>) {
        id.and_then(|id| self.state.lock().dialogs.remove(&id)).inspect(CancellationToken::cancel);
    }
}
