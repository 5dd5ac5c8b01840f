//! What every step needs: the files, the network and the person.

use qed_agent::{Choice, ChoiceOption, CommandError, Event, Events, Person, Stop};
use qed_config::{Config, Dirs, Scope, Settings};
use qed_llm::{Account, AuthFile, Http, Registry};

pub(crate) type Result<T> = std::result::Result<T, CommandError>;

pub struct Desk {
    pub(crate) dirs: Dirs,
    /// The global ones alone: a project has no say in whom its user signs in to.
    pub(crate) settings: Settings,
    pub(crate) file: AuthFile,
    pub(crate) http: Http,
    pub(crate) person: Person,
    events: Events,
}

impl Desk {
    /// `overrides` are the `--set` flags.
    pub fn open(dirs: Dirs, overrides: &[String], person: Person, events: Events) -> Result<Self> {
        let Config { settings, .. } =
            Config::load(dirs.clone(), &dirs.agent, Some(false), overrides).map_err(CommandError::failed)?;
        let (file, http) = (AuthFile::new(&dirs.agent), Http::new(settings.http_proxy.clone()));
        Ok(Self { dirs, settings, file, http, person, events })
    }

    /// Read afresh, since the step before may have changed the files.
    pub(crate) fn registry(&self) -> Result<Registry> {
        let registry = Registry::load(&self.dirs.agent).map_err(CommandError::failed)?;
        Ok(registry.keeping(&self.dirs.state, qed_config::is_offline()))
    }

    pub(crate) fn account(&self, provider: &str) -> Result<Account> {
        let mut accounts = self.registry()?.accounts();
        if let Some(found) = accounts.iter().position(|account| account.provider.eq_ignore_ascii_case(provider)) {
            return Ok(accounts.swap_remove(found));
        }
        let advice = qed_files::suggestion(provider, accounts.iter().map(|account| account.provider.as_str()));
        Err(CommandError::failed(format!("there is no provider `{provider}`, built in or in models.json{advice}")))
    }

    /// Saves a global setting, or removes it.
    pub(crate) fn set(&self, key: &[&str], value: Option<&str>) -> Result<()> {
        let file = Scope::Global.file(&self.dirs, &self.dirs.agent);
        qed_files::edit_json(file, key, value.map(Into::into)).map(drop).map_err(CommandError::failed)
    }

    pub(crate) async fn tell(&self, message: impl Into<String>) {
        self.events.emit(Event::Notice { message: message.into() }).await;
    }

    pub(crate) fn require_person(&self) -> Result<()> {
        let absent = || Stop::needs_person("this needs a person at a terminal").into();
        self.person.is_present().then_some(()).ok_or_else(absent)
    }

    /// Anything but a yes cancels.
    pub(crate) async fn confirm(&self, question: String) -> Result<()> {
        Ok(self.person.confirm(question).await.filter(|yes| *yes).map(drop).ok_or_else(Stop::cancelled)?)
    }

    /// Trimmed, and empty if the person just pressed Enter.
    pub(crate) async fn line(&self, prompt: String) -> Result<String> {
        self.require_person()?;
        Ok(self.person.text(prompt).await.ok_or_else(Stop::cancelled)?.trim().to_owned())
    }

    /// The label of one of `options`, or whatever was typed in place of one. Skipping cancels.
    pub(crate) async fn pick(&self, question: &str, options: Vec<(String, String)>) -> Result<String> {
        self.require_person()?;
        let options = options.into_iter().map(|(label, description)| ChoiceOption { label, description }).collect();
        let choice = Choice { question: question.to_owned(), options, is_closed: true, ..Choice::default() };
        let selection = self.person.choose(vec![choice]).await.and_then(|mut selections| selections.pop());
        let picked = selection.and_then(|mut selection| selection.labels.pop().or(selection.other));
        Ok(picked.ok_or_else(Stop::cancelled)?.trim().to_owned())
    }
}
