//! Saving an API key.

use qed_agent::{CommandError, Report, Stop};
use qed_llm::Account;
use serde_json::{Map, Value, json};

use crate::desk::{Desk, Result};

impl Desk {
    pub(crate) async fn ask_for_key(&self, account: &Account) -> Result<Report> {
        require_keys(account)?;
        self.require_person()?;
        let mut variables = Map::new();
        for name in &account.unset_variables {
            let value = self.line(format!("{name}:")).await?;
            variables.extend((!value.is_empty()).then(|| (name.clone(), value.into())));
        }
        let prompt = format!("API key for {}, $VARIABLE, or !command that prints it (not shown):", account.provider);
        let key = self.person.secret(prompt).await.ok_or_else(Stop::cancelled)?;
        self.store_key(&account.provider, &key, variables).await
    }

    /// For a key that a script gives. It may be a `!command` or name variables.
    pub async fn save_key(&self, provider: &str, key: &str) -> Result<Report> {
        let account = self.account_known_as(provider)?;
        require_keys(&account)?;
        self.store_key(&account.provider, key, Map::new()).await
    }

    async fn store_key(&self, provider: &str, key: &str, variables: Map<String, Value>) -> Result<Report> {
        let key = key.trim();
        let checked = match key {
            "" => Err("it is empty".to_owned()),
            _ => self.registry()?.try_key(provider, key).await,
        };
        checked.map_err(|reason| CommandError::failed(format!("the key was not saved: {reason}")))?;
        let change = |old: Option<&Value>| {
            let mut entry = match old {
                Some(Value::Object(fields)) if fields.get("type").is_none_or(|kind| kind != "oauth") => fields.clone(),
                _ => Map::new(),
            };
            entry.extend([("type".to_owned(), "api_key".into()), ("key".to_owned(), key.into())]);
            let mut env = old.and_then(|old| old["env"].as_object().cloned()).unwrap_or_default();
            env.extend(variables);
            entry.extend((!env.is_empty()).then(|| ("env".to_owned(), env.into())));
            Some(entry.into())
        };
        self.file.change(provider, change).await.map_err(CommandError::failed)?;
        let text = format!("Saved the key for {provider} in {}", self.file.path().display());
        Ok(Report::text(text, json!({"provider": provider, "authType": "api_key"})))
    }
}

fn require_keys(Account { provider, takes_key, .. }: &Account) -> Result<()> {
    takes_key.then_some(()).ok_or_else(|| CommandError::failed(format!("{provider} takes no API key")))
}
