//! `/setup`: a provider, its address, its key and a model. The default changes last, so giving up leaves it working.

use qed_agent::{CommandError, Report, Stop};
use qed_llm::{Account, Model, Proof, Registry, Wanted};
use serde_json::json;

use crate::Method;
use crate::desk::{Desk, Result};

/// Among the providers, stands for a server that qed knows nothing of.
const OTHER: &str = "other";
const NO_ADDRESS: &str = "a base URL starts with http:// or https://";

impl Desk {
    /// Every step, or only `step`. With a `value`, nothing is asked.
    pub(crate) async fn setup(&self, step: Option<&str>, value: Option<&str>) -> Result<Report> {
        match (step.map(|step| step.to_ascii_lowercase().replace('-', "_")).as_deref(), value) {
            (None, _) => self.set_up_all().await,
            (Some("provider"), _) => {
                let Account { provider, .. } = self.choose_provider(value).await?;
                Ok(Report::text(format!("New sessions start with {provider}"), json!({"provider": provider})))
            }
            (Some("key"), None) => self.login(Some(&self.usual().await?.provider), Method::Key).await,
            (Some("key"), Some(_)) => {
                Err(CommandError::Usage("a key does not belong in the shell's history; run `qed /setup key`".into()))
            }
            (Some("model"), Some(name)) => self.save_model(None, name).await,
            (Some("model"), None) => self.choose_model(&self.usual().await?.provider).await,
            (Some("base_url"), _) => self.choose_address(&self.usual().await?.provider, value).await,
            _ => Err(CommandError::Arguments),
        }
    }

    async fn set_up_all(&self) -> Result<Report> {
        let other = self.account(OTHER).is_err().then(|| (OTHER.into(), "any OpenAI-compatible server".into()));
        let Account { provider, proof, is_local, .. } = match self.pick_provider(other).await? {
            name if name == OTHER && self.account(OTHER).is_err() => return self.set_up_other().await,
            name => self.account_known_as(&name)?,
        };
        if is_local {
            self.choose_address(&provider, None).await?;
        }
        if matches!(proof, Proof::Missing) {
            self.login(Some(&provider), Method::Ask).await?;
        }
        self.choose_model(&provider).await
    }

    /// Nothing is saved until every question is answered.
    async fn set_up_other(&self) -> Result<Report> {
        let address = self.address("Base URL of the server, such as http://box:8000/v1:", &[]).await?;
        let prompt = "API key, $VARIABLE or !command; Enter if it needs none (not shown):";
        let key = self.person.secret(prompt.to_owned()).await.ok_or_else(Stop::cancelled)?;
        let key = Some(key.trim()).filter(|key| !key.is_empty());
        let ids = Registry::served_at(&address, key, &self.http).await.map_err(CommandError::failed)?;
        let doubt = format!("{address} lists no chat model. Is it running, is the key right, and is /v1 missing?");
        let id = self.pick_model(ids.iter().map(|id| (id.clone(), String::new())).collect(), doubt).await?;
        let others = ids.iter().filter(|other| **other != id);
        let models = Vec::from_iter([&id].into_iter().chain(others).map(|id| json!({"id": id})));

        // A name that has a stored key would send that key to this address.
        let stored = self.file.entries().map_err(CommandError::failed)?;
        let is_taken =
            |name: &str| self.account(name).is_ok() || stored.iter().any(|(other, _)| other.eq_ignore_ascii_case(name));
        let (mut provider, mut number) = ("custom".to_owned(), 1);
        while is_taken(&provider) {
            number += 1;
            provider = format!("custom-{number}");
        }
        let entry = json!({"baseUrl": address, "api": "openai-completions", "models": models});
        qed_files::edit_json(self.dirs.agent.join("models.json"), &["providers", &provider], Some(entry))
            .map_err(CommandError::failed)?;
        if let Some(key) = key {
            self.save_key(&provider, key).await?;
        }
        self.save_model(Some(&provider), &id).await
    }

    /// Asks until the answer is an address or one of `words`.
    async fn address(&self, prompt: &str, words: &[&str]) -> Result<String> {
        loop {
            match self.line(prompt.to_owned()).await? {
                answer if is_address(&answer) || words.contains(&answer.as_str()) => return Ok(answer),
                _ => self.tell(NO_ADDRESS).await,
            }
        }
    }

    /// With no `options`, says `doubt` and takes an id on trust.
    async fn pick_model(&self, options: Vec<(String, String)>, doubt: String) -> Result<String> {
        if !options.is_empty() {
            return self.pick("Which model?", options).await;
        }
        self.require_person()?;
        self.tell(doubt).await;
        let id = self.line("The id of a model to use all the same (Enter gives up):".into()).await?;
        Ok(Some(id).filter(|id| !id.is_empty()).ok_or_else(Stop::cancelled)?)
    }

    /// The default provider, which is chosen now if there is none.
    async fn usual(&self) -> Result<Account> {
        match &self.settings.default_provider {
            Some(provider) => self.account(provider),
            None => self.choose_provider(None).await,
        }
    }

    async fn choose_provider(&self, given: Option<&str>) -> Result<Account> {
        let account = self.named_or_picked(given).await?;
        if self.settings.default_provider.as_ref() != Some(&account.provider) {
            self.set(&["defaultModel"], None)?;
            self.set(&["defaultProvider"], Some(&account.provider))?;
        }
        Ok(account)
    }

    async fn choose_address(&self, provider: &str, given: Option<&str>) -> Result<Report> {
        let address = match given {
            Some(address) => address.to_owned(),
            None => {
                let prompt = format!("Base URL of {provider} (Enter keeps it, `default` resets it):");
                self.address(&prompt, &["", "default"]).await?
            }
        };
        let (text, address) = match address.as_str() {
            "" => return Ok(Report::text("Nothing changed", json!({"provider": provider}))),
            "default" if !self.account(provider)?.is_built_in => {
                return Err(CommandError::Usage(format!("{provider} has no usual address to go back to; give a URL")));
            }
            "default" => (format!("{provider} is back at its usual address"), None),
            url if is_address(url) => (format!("Saved the address of {provider} in models.json"), Some(url)),
            _ => return Err(CommandError::Usage(NO_ADDRESS.into())),
        };
        let file = self.dirs.agent.join("models.json");
        let edit = |key: &[&str], value| qed_files::edit_json(&file, key, value).map_err(CommandError::failed);
        edit(&["providers", provider, "baseUrl"], address.map(Into::into))?;
        // pi refuses an entry that says nothing.
        let models = qed_files::read_json::<serde_json::Value>(&file).map_err(CommandError::failed)?;
        if models.is_some_and(|models| models.value["providers"][provider] == json!({})) {
            edit(&["providers", provider], None)?;
        }
        Ok(Report::text(text, json!({"provider": provider, "baseUrl": address})))
    }

    async fn choose_model(&self, provider: &str) -> Result<Report> {
        let (models, warnings) = self.registry()?.survey(Some(&format!("{provider}/")), &self.http).await;
        for warning in warnings {
            self.tell(warning).await;
        }
        let options = models.into_iter().filter(|model| model.provider == provider).map(|model| (model.id, model.name));
        let doubt = format!(
            "{provider} lists no chat model. Is it running? For another kind of server, choose `{OTHER}` in /setup."
        );
        self.save_model(Some(provider), &self.pick_model(options.collect(), doubt).await?).await
    }

    async fn save_model(&self, provider: Option<&str>, name: &str) -> Result<Report> {
        let registry = self.registry()?;
        let at = |provider: Option<&str>| Wanted {
            provider: provider.map(String::from),
            model: Some(name.to_owned()),
            ..Wanted::default()
        };
        // A bare name is the default provider's; only `PROVIDER/ID` leads to another.
        let names_provider = name.split_once('/').is_some_and(|(first, _)| self.account(first).is_ok());
        let provider = provider.or(self.settings.default_provider.as_deref().filter(|_| !names_provider));
        let choice = registry.choose(&at(provider), &self.http).await.map_err(CommandError::failed)?;
        let Model { provider, id, warnings, .. } = choice.model;
        for warning in warnings {
            self.tell(warning).await;
        }
        self.set(&["defaultProvider"], Some(&provider))?;
        self.set(&["defaultModel"], Some(&id))?;
        Ok(Report::text(format!("New sessions start with {provider}/{id}"), json!({"provider": provider, "model": id})))
    }
}

fn is_address(text: &str) -> bool {
    reqwest::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}
