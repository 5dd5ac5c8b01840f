//! One `qed spec` or `/spec`, whichever front end it came from.

use std::sync::Arc;

use qed_agent::{CancellationToken, CommandError, Events, Person, Report, Status, Stop};
use qed_config::Config;
use qed_git::Repository;
use qed_harness::Models;
use qed_mission::{Event, Mission, Phase, Plan};
use qed_runner::{JournalError, Record, gates};
use qed_spec::{Notes, Wish};
use qed_usage::Accounts;

use super::grammar::Verb;
use crate::missions::Desk;

pub struct Sitting {
    pub desk: Desk,
    pub config: Config,
    pub person: Person,
    pub events: Events,
    pub cancel: CancellationToken,
    /// Those of the conversation, if there is one.
    pub accounts: Option<Arc<Accounts>>,
    /// The end of that conversation.
    pub said: String,
    /// How this person starts a command: `qed spec` or `/spec`.
    pub command: &'static str,
}

pub type Ending = Result<(Report, Status), CommandError>;

pub fn notes(config: &Config) -> Notes {
    Notes::new(&config.dirs.state, qed_git::workspace(&config.cwd).as_ref().unwrap_or(&config.cwd))
}

impl Sitting {
    pub async fn obey(&self, verb: Verb) -> Ending {
        let journal = &*self.desk.journal;
        let in_review = |id| self.choose(id, "awaits review", |mission| mission.phase == Phase::Review);
        let is_unfinished = |mission: &Mission| mission.phase != Phase::Done && mission.review.closed.is_none();
        let report = match verb {
            Verb::Draft(request) => return self.begin(request.plan(&self.desk.call.flags)?).await,
            Verb::Approve { id } => {
                let record = self.choose(id, "awaits a signature", |mission| mission.phase == Phase::Draft)?;
                return self.proceed(&record.id, None).await;
            }
            Verb::Review { id } => match in_review(id)? {
                record if record.mission.phase == Phase::Review => return self.proceed(&record.id, None).await,
                record => gates::packet(journal, &record)?,
            },
            Verb::Accept { id } => {
                let id = &in_review(id)?.id;
                gates::accept(journal, id, &self.config.dirs.agent).await?;
                return self.proceed(id, None).await;
            }
            Verb::Discard { id } => {
                self.closed(gates::discard(journal, &in_review(id)?.id, &self.config.dirs.agent).await?)
            }
            Verb::Abandon { id } => {
                self.closed(gates::abandon(journal, &self.choose(id, "is unfinished", is_unfinished)?.id).await?)
            }
            Verb::Resume { name, budget } => {
                let record = self.choose((!name.is_empty()).then(|| name.join(" ")), "is unfinished", is_unfinished)?;
                if record.mission.phase != Phase::Done {
                    journal.apply_all(
                        &record.id,
                        [Event::Raise { task: None, budget: budget.amounts()? }, Event::Reopen],
                        None,
                    )?;
                }
                return self.proceed(&record.id, None).await;
            }
            Verb::Status { id } => self.status(id)?,
            Verb::Agents { id } => self.log(id)?,
            Verb::Gate { state } => self.switch(state)?,
            Verb::Memory { format } => self.show_memory(format.is_some()).await?,
            Verb::Distill { yes } => self.distill(yes).await?,
        };
        Ok((report, Status::Success))
    }

    /// Whatever can be refused is refused before a model is paid.
    pub async fn begin(&self, mut plan: Plan) -> Ending {
        let repository = self.repository()?;
        if !self.desk.call.flags.session.saves() {
            return Err(CommandError::Usage("a spec is saved as it goes, so it cannot be run without a trace".into()));
        }
        if plan.goal.trim().is_empty() {
            return Err(CommandError::Usage(format!("say what you want: {} add CSV export", self.command)));
        }
        gates::add_denied(&mut plan, repository.root()).and_then(|()| self.vet(&plan)).map_err(CommandError::Usage)?;
        // A bare id is for the server in the flags.
        for pattern in plan.models.iter().filter(|it| it.contains('/') || self.desk.call.flags.model.base_url.is_none())
        {
            let named = Models::load(&self.config)?.named(pattern).await;
            named.map_err(|error| CommandError::Usage(format!("--models: {error}")))?;
        }
        let (plan, findings) =
            self.draft(Wish { plan, remark: None, conversation: self.said.clone() }, &repository).await?;
        let id = self.desk.create(plan, Mission::new)?;
        self.proceed(&id, Some(findings)).await
    }

    /// This repository's, newest first.
    pub fn specs(&self) -> Result<Vec<Arc<Record>>, CommandError> {
        let (project, records) = (notes(&self.config).project, self.desk.journal.list()?.into_iter().flatten());
        Ok(records.filter(|record| record.origin.repository == project && record.mission.contract.is_some()).collect())
    }

    /// By its id or by words from its intent, or else the only one that `fits`.
    pub fn choose(
        &self,
        name: Option<String>,
        what: &str,
        fits: impl Fn(&Mission) -> bool,
    ) -> Result<Arc<Record>, CommandError> {
        let (journal, mut specs) = (&self.desk.journal, self.specs()?);
        match name.as_deref().map(|name| (journal.find(name), name.to_lowercase())) {
            Some((Ok(id), _)) => return Ok(journal.current(&id)?),
            Some((Err(JournalError::NotFound(_)), name)) => {
                let is_named = |text: String| name.split_whitespace().all(|word| text.contains(word));
                specs.retain(|record| is_named(format!("{} {}", record.id, record.mission.plan.goal.to_lowercase())));
            }
            Some((Err(error), _)) => return Err(error.into()),
            None => {}
        }
        specs.retain(|record| fits(&record.mission));
        let named = name.map(|name| format!(" named `{name}`")).unwrap_or_default();
        match &specs[..] {
            [only] => Ok(journal.current(&only.id)?),
            [] => Err(CommandError::Usage(format!("no spec{named} {what}; `{} status` lists them", self.command))),
            many => Err(CommandError::Usage(format!(
                "say which: {}",
                Vec::from_iter(many.iter().map(|it| &*it.id)).join(" or ")
            ))),
        }
    }

    pub fn vet(&self, plan: &Plan) -> Result<(), String> {
        plan.check().and_then(|()| crate::missions::vet(&Mission::new(plan.clone()), &self.config))
    }

    /// `None` if nobody answers.
    pub async fn ask<T>(&self, question: impl Future<Output = Option<T>>) -> Result<Option<T>, Stop> {
        self.cancel.run_until_cancelled(question).await.ok_or_else(Stop::cancelled)
    }

    fn repository(&self) -> Result<Repository, CommandError> {
        let workspace = qed_git::workspace(&self.config.cwd);
        let found = Repository::discover(&self.config.cwd).filter(|found| Some(found.root()) == workspace.as_deref());
        found.ok_or_else(|| {
            CommandError::Usage("a spec needs a git repository, since its work is done in a worktree".into())
        })
    }
}
