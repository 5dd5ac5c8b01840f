//! pi's commands, each carried out by the slash command or the request that means the same.

use futures_util::future::join;
use qed_agent::Arguments;
use qed_config::Delivery;
use qed_link::{Meanwhile, Request, Task};
use qed_llm::{Part, Thinking};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::desk::{Desk, Json, Kind, Pending, Replied, Sender, data};
use super::entries;
use super::updates::printed;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Command {
    Prompt {
        message: String,
        images: Option<Vec<Part>>,
        streaming_behavior: Option<Behavior>,
    },
    Steer {
        message: String,
        images: Option<Vec<Part>>,
    },
    FollowUp {
        message: String,
        images: Option<Vec<Part>>,
    },
    Abort,
    ClearQueue,
    NewSession {
        parent_session: Option<String>,
    },
    GetState,
    GetMessages,
    SetModel {
        provider: String,
        model_id: String,
    },
    CycleModel,
    GetAvailableModels,
    SetThinkingLevel {
        level: Thinking,
    },
    CycleThinkingLevel,
    GetAvailableThinkingLevels,
    SetSteeringMode {
        mode: Delivery,
    },
    SetFollowUpMode {
        mode: Delivery,
    },
    Compact {
        custom_instructions: Option<String>,
    },
    SetAutoCompaction {
        enabled: bool,
    },
    SetAutoRetry {
        enabled: bool,
    },
    AbortRetry,
    Bash {
        command: String,
        exclude_from_context: Option<bool>,
    },
    AbortBash,
    GetSessionStats,
    ExportHtml {
        output_path: Option<String>,
    },
    SwitchSession {
        session_path: String,
    },
    Fork {
        entry_id: String,
    },
    Clone,
    GetForkMessages,
    GetEntries {
        since: Option<String>,
    },
    GetTree,
    GetLastAssistantText,
    SetSessionName {
        name: String,
    },
    GetCommands,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Behavior {
    Steer,
    FollowUp,
}

impl Command {
    /// Whether later lines are read before its reply. Any other has taken effect before the next is looked at.
    pub fn is_long(&self) -> bool {
        matches!(self, Self::Bash { .. } | Self::Compact { .. })
    }
}

impl Desk {
    pub async fn obey(&self, sender: Sender, command: Command) {
        let is_prompt = matches!(command, Command::Prompt { .. });
        let replied = self.carry_out(&sender, command).await;
        if !is_prompt {
            self.reply(&sender, replied);
        }
    }

    /// Its reply comes once it is known what has become of it.
    fn prompt(&self, sender: Sender, text: String, images: Option<Vec<Part>>, behavior: Option<Behavior>) -> Replied {
        let meanwhile = match behavior {
            Some(Behavior::Steer) => Meanwhile::Steer,
            Some(Behavior::FollowUp) => Meanwhile::FollowUp,
            None => Meanwhile::Refuse,
        };
        let task = Task::Say { text, attached: images.unwrap_or_default(), meanwhile };
        self.order(self.submission(self.next_id(), task, Kind::Prompt(Some(sender))));
        Ok(None)
    }

    async fn carry_out(&self, sender: &Sender, command: Command) -> Replied {
        use Command::*;
        let is_bash = |task: &Pending| matches!(task.kind, Kind::Bash(..));
        let moved = |report: Value| data(json!({"cancelled": report["cancelled"] == true}));
        match command {
            // In pi's words, by which a client can tell an older server.
            Unknown => Err(format!("Unknown command: {}", sender.command)),
            Prompt { message, images, streaming_behavior } => {
                self.prompt(sender.clone(), message, images, streaming_behavior)
            }
            Steer { message, images } => self.queue(message, images, false).await,
            FollowUp { message, images } => self.queue(message, images, true).await,
            ClearQueue => self.request(Request::ClearQueue).await.map(Some),
            Abort => self.stop(|task| !is_bash(task)).await,
            AbortBash => self.stop(is_bash).await,
            AbortRetry => self.stop(|task| task.is_at_work && self.seen.borrow().awaits_retry).await,
            Bash { command, exclude_from_context } => {
                let task = Task::Shell { command, unseen: exclude_from_context.unwrap_or(false) };
                let mut ran = self.submit(task, Kind::Bash(sender.clone(), String::new())).await?;
                let output = printed(ran["output"].as_str().unwrap_or_default(), ran["exitCode"] != 0);
                ran["output"] = output.into();
                data(only(ran, &["output", "exitCode", "cancelled", "truncated", "fullOutputPath"]))
            }
            Compact { custom_instructions } => {
                // It takes its place in line at once, ahead of any prompt that is read while the run winds up.
                let stopping = self.cancel(|task| matches!(task.kind, Kind::Prompt(_)));
                data(join(stopping, self.submit(slash("compact", custom_instructions, None), Kind::Other)).await.1?)
            }

            GetState => self.state().await.map(Some),
            GetMessages => self.request(Request::Messages).await.map(Some),
            GetLastAssistantText => self.request(Request::LastAnswer).await.map(Some),
            GetSessionStats => self.request(Request::Stats).await.map(Some),
            GetCommands => self.request(Request::Commands).await.map(Some),
            GetEntries { since } => self.request(Request::Entries { since }).await.map(Some),
            GetTree => entries::tree(&self.look_up(Request::Entries { since: None }).await?),
            GetForkMessages => entries::prompts(&self.look_up(Request::Entries { since: None }).await?),

            GetAvailableModels => self.request(Request::Models).await.map(Some),
            SetModel { provider, model_id } => self.set_model(&provider, &model_id).await,
            CycleModel => self.cycle_model().await,
            SetThinkingLevel { level } => self.query("thinking", &[level.name()], &["--nearest"]).await.map(|_| None),
            GetAvailableThinkingLevels => data(only(self.query("thinking", &[], &[]).await?, &["levels"])),
            CycleThinkingLevel if self.query("thinking", &[], &[]).await?["levels"][1].is_null() => data(()),
            CycleThinkingLevel => data(json!({"level": self.query("thinking", &[], &["--next"]).await?["thinking"]})),

            SetSteeringMode { mode } => self.set("steeringMode", json!(mode)).await,
            SetFollowUpMode { mode } => self.set("followUpMode", json!(mode)).await,
            SetAutoCompaction { enabled } => self.set("compaction.enabled", json!(enabled)).await,
            SetAutoRetry { enabled } => self.set("retry.enabled", json!(enabled)).await,

            NewSession { parent_session } => {
                let parent = parent_session.map(|path| format!("--parent={path}"));
                self.leave(slash("new", None, parent)).await.and_then(moved)
            }
            SwitchSession { session_path } => {
                self.leave(slash("resume", Some(session_path), None)).await.and_then(moved)
            }
            Clone => self.leave(slash("clone", None, None)).await.and_then(moved),
            Fork { entry_id } if entry_id.is_empty() => Err("the entryId is empty".into()),
            Fork { entry_id } => {
                let forked = self.leave(slash("fork", Some(entry_id), None)).await?;
                data(json!({"text": forked["draft"], "cancelled": forked["cancelled"] == true}))
            }
            SetSessionName { name } if name.trim().is_empty() => Err("the name is empty".into()),
            SetSessionName { name } => self.query("name", &[&name], &[]).await.map(|_| None),
            ExportHtml { output_path } => data(self.query("export", output_path.as_deref().as_slice(), &[]).await?),
        }
    }

    async fn queue(&self, text: String, images: Option<Vec<Part>>, follows_up: bool) -> Replied {
        self.request(Request::Queue { text, attached: images.unwrap_or_default(), follows_up }).await.map(Some)
    }

    async fn stop(&self, is_meant: impl Fn(&Pending) -> bool) -> Replied {
        self.cancel(is_meant).await;
        Ok(None)
    }

    /// Nothing that was meant for one session reaches the next.
    async fn leave(&self, task: Task) -> Result<Value, String> {
        self.cancel(|_| true).await;
        let left = self.submit(task, Kind::Other).await?;
        self.request(Request::ClearQueue).await?;
        Ok(left)
    }

    async fn set(&self, key: &str, value: Value) -> Replied {
        self.query("set", &[key, &value.to_string()], &[]).await.map(|_| None)
    }

    /// What the host knows, and then what only the updates have told.
    async fn state(&self) -> Json {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Told {
            is_streaming: bool,
            is_compacting: bool,
            steering_mode: Delivery,
            follow_up_mode: Delivery,
            auto_compaction_enabled: bool,
        }
        let known = self.request(Request::State).await?;
        let seen = self.seen.borrow();
        let settings = &seen.loaded.settings;
        let told = serde_json::to_string(&Told {
            is_streaming: self.tasks.borrow().iter().any(|task| matches!(task.kind, Kind::Prompt(_))),
            is_compacting: seen.is_compacting,
            steering_mode: settings.steering_mode,
            follow_up_mode: settings.follow_up_mode,
            auto_compaction_enabled: settings.compaction.enabled,
        });
        told.map(|told| [&told[..told.len() - 1], ",", &known[1..]].concat()).map_err(|error| error.to_string())
    }

    /// `/model` alone would also take a name that is only similar, or that the provider does not list.
    async fn set_model(&self, provider: &str, id: &str) -> Replied {
        let reference = format!("{provider}/{id}");
        let has_it = |listing: Value| {
            entries::list(&listing["models"]).iter().any(|model| model["provider"] == provider && model["id"] == id)
        };
        if !has_it(self.query("model", &[], &["--known"]).await?) && !has_it(self.query("model", &[], &[]).await?) {
            return Err(format!("there is no usable model {reference}"));
        }
        self.query("model", &[&reference], &[]).await?;
        data(&self.look_up(Request::State).await?["model"])
    }

    async fn cycle_model(&self) -> Replied {
        let mut ring = self.query("scoped-models", &[], &[]).await?;
        let is_scoped = !ring["models"][0].is_null();
        if !is_scoped {
            ring = self.look_up(Request::Models).await?;
        }
        if ring["models"][1].is_null() {
            return data(());
        }
        self.query("model", &[], &["--next"]).await?;
        let state = self.look_up(Request::State).await?;
        data(json!({"model": state["model"], "thinkingLevel": state["thinkingLevel"], "isScoped": is_scoped}))
    }
}

fn slash(name: &str, word: Option<String>, flag: Option<String>) -> Task {
    let arguments = Arguments { words: Vec::from_iter(word), flags: Vec::from_iter(flag) };
    Task::Command { name: name.into(), arguments }
}

fn only(mut record: Value, keys: &[&str]) -> Value {
    if let Value::Object(record) = &mut record {
        record.retain(|key, value| keys.contains(&key.as_str()) && !value.is_null());
    }
    record
}
