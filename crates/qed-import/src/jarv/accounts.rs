//! Providers, their addresses and their keys. A key is never paired with an address that it was not used with.

use qed_config::Scope;
use qed_llm::AuthFile;
use serde_json::{Value, json};

use crate::{Fate, Import, Result, object, text};

/// The provider that stands for a hosted one at another address.
const GATEWAY: &str = "jarv";
const CHAT: &str = "openai-completions";

/// jarv's name, qed's, the wire format, the key's variable, and the usual address.
#[rustfmt::skip]
const PROVIDERS: [[&str; 5]; 11] = [
    ["openai", "openai", "openai-responses", "OPENAI_API_KEY", "https://api.openai.com/v1"],
    ["anthropic", "anthropic", "anthropic-messages", "ANTHROPIC_API_KEY", "https://api.anthropic.com"],
    ["gemini", "google", "google-generative-ai", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta"],
    ["openrouter", "openrouter", CHAT, "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"],
    ["groq", "groq", CHAT, "GROQ_API_KEY", "https://api.groq.com/openai/v1"],
    ["deepseek", "deepseek", CHAT, "DEEPSEEK_API_KEY", "https://api.deepseek.com"],
    ["together", "together", CHAT, "TOGETHER_API_KEY", "https://api.together.ai/v1"],
    ["fireworks", "fireworks", CHAT, "FIREWORKS_API_KEY", "https://api.fireworks.ai/inference/v1"],
    ["ollama", "ollama", CHAT, "", "http://localhost:11434/v1"],
    ["lm_studio", "lmstudio", CHAT, "", "http://localhost:1234/v1"],
    ["vllm", "vllm", CHAT, "", "http://localhost:8000/v1"],
];

fn row(jarvs: &str) -> Option<[&'static str; 5]> {
    PROVIDERS.into_iter().find(|[name, ..]| *name == jarvs)
}

pub fn renamed(jarvs: &str) -> &str {
    row(jarvs).map_or(jarvs, |[_, name, ..]| name)
}

pub fn is_local(jarvs: &str) -> bool {
    row(jarvs).is_some_and(|[.., variable, _]| variable.is_empty())
}

impl Import<'_> {
    pub(super) async fn accounts(&mut self, config: &Value) -> Result {
        let active = config["provider"].as_str().unwrap_or("openai");
        let mut keys = config["api_keys"].as_object().cloned().unwrap_or_default();
        keys.retain(|_, key| !text(key).trim().is_empty());
        if !text(&config["api_key"]).trim().is_empty() {
            keys.entry(active).or_insert(config["api_key"].clone());
        }
        keys.values().for_each(|key| self.secrets.learn("API_KEY", text(key).trim()));

        let [_, mut provider, api, variable, usual] = row(active).ok_or(format!("jarv has no provider `{active}`"))?;
        let (model, mut address) = (text(&config["model"]), text(&config["base_url"]).trim().trim_end_matches('/'));
        if address == usual {
            address = "";
        }
        let models_file = self.config.dirs.agent.join("models.json");
        let mut providers =
            object(&models_file)?.get("providers").and_then(Value::as_object).cloned().unwrap_or_default();
        if !address.is_empty() {
            let mut entry = json!({"baseUrl": address});
            if !is_local(active) {
                provider = GATEWAY;
                let (key, models) = (format!("${variable}"), [json!({"id": model})]);
                entry = json!({"baseUrl": address, "api": api, "apiKey": key, "models": models});
            }
            if !providers.contains_key(provider) {
                if self.writes {
                    qed_files::edit_json(&models_file, &["providers", provider], Some(entry.clone()))?;
                }
                providers.insert(provider.into(), entry);
                self.tell(Fate::Imported, "base_url", format!("the provider {provider} in models.json"));
            } else {
                self.tell(Fate::Kept, "base_url", format!("models.json has the provider {provider} already"));
            }
        }

        for (name, key) in &keys {
            let (own, address) = if name == active { (provider, address) } else { (renamed(name), "") };
            let (entry, what) = (providers.get(own).unwrap_or(&Value::Null), format!("key for {name}"));
            let has_variable = row(name).is_some_and(|[.., variable, _]| std::env::var_os(variable).is_some());
            if row(name).is_none() {
                self.tell(Fate::Skipped, what, "jarv has no such provider");
            } else if text(&entry["baseUrl"]) != address {
                self.tell(Fate::Skipped, what, format!("models.json gives {own} another address"));
            } else if own != GATEWAY && (has_variable || !entry["apiKey"].is_null()) {
                self.tell(Fate::Kept, what, format!("{own} has a key in the environment or in models.json"));
            } else {
                let result = self.key(&what, own, text(key).trim()).await;
                self.report(what, result);
            }
        }

        // Half of the pair would be no model at all.
        if self.has_setting(Scope::Global, "defaultModel")? || self.has_setting(Scope::Global, "defaultProvider")? {
            self.tell(Fate::Kept, "model", "defaultProvider or defaultModel is set already");
        } else if !model.is_empty() {
            self.setting("provider", Scope::Global, "defaultProvider", &provider.into());
            self.setting("model", Scope::Global, "defaultModel", &model.into());
        }
        Ok(())
    }

    async fn key(&mut self, what: &str, provider: &str, key: &str) -> Result {
        let file = AuthFile::new(&self.config.dirs.agent);
        if file.entries()?.keys().any(|name| name.eq_ignore_ascii_case(provider)) {
            self.tell(Fate::Kept, what, format!("auth.json has {provider} already"));
            return Ok(());
        }
        if self.writes {
            // There, `$` starts a variable, and `!` a command.
            let literal = format!("{}{}", if key.starts_with('!') { "$" } else { "" }, key.replace('$', "$$"));
            file.change(provider, |old| old.cloned().or(Some(json!({"type": "api_key", "key": literal})))).await?;
        }
        self.tell(Fate::Imported, what, format!("{provider} in auth.json"));
        Ok(())
    }
}
