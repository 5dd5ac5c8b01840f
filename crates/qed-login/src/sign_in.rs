//! Signing in and out: which provider, in which way, and whether its vendor allows that.

use qed_agent::{CommandError, Report};
use qed_llm::{Account, ClientId, Flow, Login, Proof, Start};
use serde_json::{Value, json};

use crate::desk::{Desk, Result};

const GOOGLE: &str = "Google does not allow other programs to use a Gemini CLI or Antigravity login, and may suspend \
    the account. Use an API key: `qed /login google`";
const ANTHROPIC: &str = "Anthropic keeps Claude subscriptions for its own programs, so qed takes an API key";

/// The names by which people know the logins that vendors keep to themselves.
const FORBIDDEN: [(&str, &str); 4] =
    [("gemini-cli", GOOGLE), ("google-gemini-cli", GOOGLE), ("antigravity", GOOGLE), ("google-antigravity", GOOGLE)];

const ALIASES: [(&str, &str); 6] = [
    ("chatgpt", "openai"),
    ("claude", "anthropic"),
    ("codex", "openai-codex"),
    ("copilot", "github-copilot"),
    ("gemini", "google"),
    ("kimi", "kimi-coding"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Lets the person choose, where there is a choice.
    Ask,
    Key,
    /// A key all the same, where no account can be signed in to.
    Account {
        opens_browser: bool,
    },
}

impl Desk {
    pub async fn login(&self, provider: Option<&str>, method: Method) -> Result<Report> {
        let account = self.named_or_picked(provider).await?;
        let provider = &account.provider;
        let flow = Flow::of(provider).filter(|_| method != Method::Key);
        let login = match flow.map(|flow| self.prepare(flow)).transpose() {
            Err(lack) if account.takes_key => {
                self.tell(lack).await;
                None
            }
            prepared => prepared.map_err(CommandError::failed)?,
        };
        self.require_person()?;
        if account.has_foreign_login {
            self.confirm(format!("Replace the {provider} login that another program, such as pi, has stored")).await?;
        }
        if provider == "anthropic" && method != Method::Key {
            self.tell(ANTHROPIC).await;
        }
        match (login, method) {
            (Some(login), Method::Account { opens_browser }) => self.sign_in(login, opens_browser).await,
            (Some(login), _) if !account.takes_key || self.prefers_account(login.flow()).await? => {
                self.sign_in(login, true).await
            }
            _ => self.ask_for_key(&account).await,
        }
    }

    pub async fn logout(&self, provider: Option<&str>) -> Result<Report> {
        let entries = self.file.entries().map_err(CommandError::failed)?;
        let name = match provider {
            Some(name) => name.to_owned(),
            None if entries.is_empty() => return Ok(Report::text("Nothing is stored", json!({"removed": false}))),
            None => {
                let options = entries.iter().map(|(name, entry)| (name.clone(), noun(entry).to_owned())).collect();
                self.pick("Remove which?", options).await?
            }
        };
        // An entry is removable even if its provider is unknown, or it is what stops the others from loading.
        let is_stored = |name: &str| entries.keys().any(|stored| stored.eq_ignore_ascii_case(name));
        let provider =
            if is_stored(&name) { name.to_ascii_lowercase() } else { self.account_known_as(&name)?.provider };
        let removed = match is_stored(&provider) {
            true => self.file.change(&provider, |_| None).await.map_err(CommandError::failed)?,
            false => None,
        };
        // An issued client belongs to one account, and the next login may be another's.
        if Flow::of(&provider).is_some_and(|flow| matches!(flow.client, ClientId::IssuedThrough(_))) {
            self.set(&["oauthClientIds", &provider], None)?;
        }
        let mut text = match &removed {
            Some(entry) => format!("Removed the {} for {provider}", noun(entry)),
            None => format!("Nothing is stored for {provider}"),
        };
        if let Ok(Account { proof: Proof::Key(source), .. }) = self.account(&provider) {
            text += &format!("; it still has credentials from {source}");
        }
        Ok(Report::text(text, json!({"provider": provider, "removed": removed.is_some()})))
    }

    pub(crate) async fn named_or_picked(&self, provider: Option<&str>) -> Result<Account> {
        match provider {
            Some(name) => self.account_known_as(name),
            None => self.account_known_as(&self.pick_provider(None).await?),
        }
    }

    pub(crate) async fn pick_provider(&self, further: Option<(String, String)>) -> Result<String> {
        let describe = |account: Account| {
            let plan = Flow::of(&account.provider).map(|flow| format!("sign in with {}", flow.account));
            let description = match account.proof {
                Proof::Login(_) => "signed in".to_owned(),
                Proof::Key(source) => format!("ready, from {source}"),
                Proof::Missing | Proof::Needless if account.is_local => "a server of your own".to_owned(),
                Proof::Missing | Proof::Needless => plan.unwrap_or_default(),
            };
            (account.provider, description)
        };
        let options = self.registry()?.accounts().into_iter().map(describe).chain(further);
        self.pick("Which provider?", options.collect()).await
    }

    pub(crate) fn account_known_as(&self, name: &str) -> Result<Account> {
        let look_up =
            |table: &[(&str, &'static str)]| Some(table.iter().find(|row| row.0.eq_ignore_ascii_case(name))?.1);
        self.account(name).or_else(|unknown| match (look_up(&FORBIDDEN), look_up(&ALIASES)) {
            (Some(refusal), _) => Err(CommandError::failed(refusal)),
            (_, Some(provider)) => self.account(provider),
            _ => Err(unknown),
        })
    }

    /// A login with its client id, or else what is lacking.
    fn prepare(&self, flow: &'static Flow) -> std::result::Result<Login, String> {
        let Flow { provider, account, .. } = flow;
        let setting = self.settings.oauth_client_ids.iter().find(|(name, _)| name.eq_ignore_ascii_case(provider));
        let mut login = Login::new(flow);
        match (flow.client, setting.map(|(_, client)| client.trim()).filter(|client| !client.is_empty())) {
            (ClientId::Needless, _) => {}
            (_, Some(client)) | (ClientId::IssuedThrough(client), None) => login.set_client(client),
            (kind, None) => {
                let value = if kind == ClientId::SettingWithSecret { "ID:SECRET" } else { "ID" };
                return Err(format!(
                    "Signing in with {account} needs an OAuth client id that its vendor issued to you, since qed \
                     borrows no other program's: `qed /set oauthClientIds.{provider} {value}`"
                ));
            }
        }
        Ok(login)
    }

    async fn prefers_account(&self, flow: &Flow) -> Result<bool> {
        let ways = [(format!("Continue with {}", flow.account), true), ("API key".to_owned(), false)];
        let picked = self.pick("How?", ways.iter().map(|(way, _)| (way.clone(), String::new())).collect()).await?;
        // Not repeated, since it may be a key that was pasted too soon.
        let way = ways.iter().find(|(way, _)| way.eq_ignore_ascii_case(&picked));
        way.map(|(_, is_account)| *is_account).ok_or_else(|| CommandError::failed("that is not one of the choices"))
    }

    async fn sign_in(&self, mut login: Login, opens_browser: bool) -> Result<Report> {
        let flow @ Flow { provider, account, .. } = login.flow();
        // A provider has one entry, and few vendors show a key a second time.
        let entries = self.file.entries().map_err(CommandError::failed)?;
        if entries.iter().any(|(name, entry)| name.eq_ignore_ascii_case(provider) && entry["key"].is_string()) {
            self.confirm(format!("Replace the API key that is stored for {provider}")).await?;
        }
        if let Some(notice) = flow.notice {
            self.tell(notice).await;
        }
        let signed_in = match flow.start {
            Start::Browser(browser) => self.through_browser(&mut login, browser, opens_browser).await,
            Start::Device { url } => self.through_device(&mut login, url, opens_browser).await,
        };
        (signed_in.and_then(|()| login.require_scope()))
            .map_err(|failure| CommandError::failed(format!("cannot sign in with {account}: {failure}")))?;
        let issued = matches!(flow.client, ClientId::IssuedThrough(_)).then(|| login.client_id().to_owned());
        let change = |old: Option<&Value>| {
            let mut entry = login.into_entry();
            if let Some(variables) = old.and_then(|old| old.get("env")) {
                entry["env"] = variables.clone();
            }
            Some(entry)
        };
        self.file.change(provider, change).await.map_err(CommandError::failed)?;
        if let Some(client) = issued {
            self.set(&["oauthClientIds", provider], Some(&client))?;
        }
        let text = format!("Signed in with {account}; saved in {}", self.file.path().display());
        Ok(Report::text(text, json!({"provider": provider, "authType": "oauth"})))
    }
}

fn noun(entry: &Value) -> &'static str {
    if entry["type"] == "oauth" { "login" } else { "key" }
}
