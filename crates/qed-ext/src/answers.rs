//! What the sidecar asks while it blocks. Each is answered at once.

use std::sync::Arc;

use qed_agent::Event;
use qed_config::{Config, Trust};
use qed_harness::{Harness, Models};
use qed_llm::{Llm, Model, Thinking};
use qed_session::EntryKind;
use serde_json::{Value, json};

use crate::extensions::{Context, Extensions, State, read};
use crate::sidecar::Answer;

impl Extensions {
    pub(crate) fn answer_at_once(&self, method: &str, params: Value) -> Answer {
        let context = self.context();
        let Context { conversation, config, describe, .. } = &*context;
        Ok(match method {
            "register" => json!(self.register(params)?),
            "session" => return session(&context, &params),
            "append" => return append(&context, read(params)?),
            "send" => json!(self.send(read(params)?)?),
            "environment" => json!(change_environment(&context, read(params)?)),
            "model" => json!(self.state.lock().model),
            "admit" => return self.admit(read(params)?),
            "record" => json!(self.record(read(params)?)),
            "models" => self.known_models()?.iter().map(describe).collect(),
            "scopedModels" => (self.models(config)?.scoped(&context.scope).iter())
                .map(|choice| json!({"model": describe(&choice.model), "thinkingLevel": choice.thinking}))
                .collect(),
            "settings" => config.with_unknown_keys(),
            "isTrusted" => matches!(config.trust, Trust::Trusted | Trust::NotNeeded).into(),
            "isIdle" => self.state.lock().run.is_none().into(),
            "hasPending" => (!conversation.inbox.sizes().is_empty() || self.state.lock().outbox.has_trigger()).into(),
            "tokens" => conversation.context_tokens().into(),
            "promptParts" => self.state.lock().prompt_parts.clone(),
            "commands" => self.state.lock().offered.clone(),
            "tools" => self.tool_list(),
            "setTools" => json!(self.switch_tools(&read::<Vec<String>>(params)?)),
            "abort" => json!(self.run_token().cancel()),
            "quit" => {
                self.state.lock().wants_to_quit = true;
                json!(self.bell.notify_waiters())
            }
            _ => return Err(format!("qed does not know `{method}`")),
        })
    }

    fn models<'a>(&self, config: &'a Config) -> Result<Models<'a>, String> {
        let providers = self.state.lock().registered.providers.clone();
        Ok(Models::load(config).map_err(|error| error.to_string())?.with_providers(providers))
    }

    pub(crate) fn known_models(&self) -> Result<Vec<Model>, String> {
        Ok(self.models(&self.context().config)?.known())
    }

    pub(crate) fn register_servers(&self, state: &State) {
        let Context { mcp: Some(hub), conversation, .. } = &*self.context() else { return };
        for message in hub.register(&state.registered.servers, state.run.is_some()) {
            conversation.events.offer(Event::Warning { message });
        }
    }

    fn register(&self, params: Value) -> Result<(), String> {
        let (mut state, registered) = (self.state.lock(), read(params)?);
        let earlier = std::mem::replace(&mut state.registered, registered);
        state.has_new_providers |= earlier.providers != state.registered.providers;
        if earlier.servers != state.registered.servers {
            self.register_servers(&state);
        }
        if earlier.commands != state.registered.commands {
            state.commands = crate::commands::specs(&state.registered.commands);
        }
        Ok(())
    }

    /// Keeps what the sidecar may ask of the harness, which is out of reach by then.
    pub(crate) fn describe(&self, harness: &Harness) {
        let resources = &harness.resources;
        let files =
            resources.instructions.iter().map(|it| json!({"path": it.path.to_string_lossy(), "content": it.text}));
        let skills = resources.skills.iter().map(|it| {
            json!({
                "name": it.name, "description": it.description, "disableModelInvocation": it.hidden,
                "filePath": it.path.to_string_lossy(), "baseDir": it.path.parent().map(|dir| dir.to_string_lossy()),
            })
        });
        let parts = json!({
            "sections": harness.opening().sections,
            "contextFiles": Value::from_iter(files),
            "skills": Value::from_iter(skills),
        });
        let offered = json!(harness.offered());
        let mut state = self.state.lock();
        (state.prompt_parts, state.offered, state.resources) = (parts, offered, resources.clone());
    }

    /// Looks at the model in use, and tells the extensions of a change that came from `source`.
    pub(crate) async fn follow_model(&self, harness: &Harness, source: Option<&str>) {
        if std::mem::take(&mut self.state.lock().has_new_providers) {
            harness.reconnect().await;
        }
        if let Ok((llm, thinking)) = harness.model().await {
            self.note_model(&llm, thinking, source).await;
        }
    }

    pub(crate) async fn note_model(&self, llm: &Llm, level: Thinking, source: Option<&str>) {
        let model = (self.context().describe)(llm.model());
        self.state.lock().llm = Some(llm.clone());
        let earlier = self.state.lock().model.replace((model.clone(), level));
        let (Some(source), (before, level_before)) = (source, earlier.unzip()) else { return };
        if level_before.is_some_and(|before| before != level) {
            self.announce("thinking_level_select", || json!({"level": level, "previousLevel": level_before})).await;
        }
        if before.as_ref().is_none_or(|before| ["provider", "id"].iter().any(|key| before[key] != model[key])) {
            self.announce("model_select", || json!({"model": model, "previousModel": before, "source": source})).await;
        }
    }
}

fn change_environment(context: &Context, changes: Vec<(String, Option<String>)>) {
    for (name, value) in &changes {
        value.iter().for_each(|value| context.shaper.secrets.learn_if_secret(name, value));
    }
    *context.conversation.environment.lock() = changes;
}

/// What the sidecar's copy lacks. It names the session that it has, and its last entry if it wants entries.
fn session(context: &Context, known: &Value) -> Answer {
    let mut session = context.conversation.session();
    let last = known["last"].as_str().filter(|_| known["id"] == session.id());
    let entries = match known["wantsEntries"] == true && (last.is_none() || last != session.leaf()) {
        true => session.entries_after(last).map_err(|error| error.to_string())?,
        false => Vec::new(),
    };
    Ok(json!({
        "name": session.name(), "header": session.header(), "leaf": session.leaf(), "entries": entries,
        "file": session.path().map(|path| path.to_string_lossy()),
    }))
}

pub(crate) fn append(context: &Context, kind: EntryKind) -> Answer {
    let event = match &kind {
        // Receipts, goals and acceptances are evidence, which only qed makes.
        EntryKind::Custom { custom_type, .. } if custom_type.starts_with("qed.") => {
            return Err(format!("the entry type `{custom_type}` is qed's own"));
        }
        EntryKind::Unknown => return Err("qed does not know this type of entry".into()),
        EntryKind::SessionInfo { name } => {
            Some(Event::SessionInfoChanged { name: Some(name.clone()).filter(|name| !name.is_empty()) })
        }
        _ => None,
    };
    let conversation = &context.conversation;
    let id = match kind {
        EntryKind::Message { message } => conversation.session().append_message(Arc::clone(&message)),
        kind => conversation.session().append(kind),
    };
    event.into_iter().for_each(|event| conversation.events.offer(event));
    id.map(Value::from).map_err(|error| error.to_string())
}
