//! `qed mission`.

use std::path::{Path, PathBuf};

use clap::Subcommand;
use qed_agent::{CommandError, Report};
use qed_mission::{Event, Fence, Mission, Phase};
use qed_runner::{Journal, gates, views};
use serde_json::json;

use super::desk::{Desk, How};
use super::intake::{Budget, vet};
use super::{errand, job, results, watch};
use crate::families::{Call, Exit, Family};
use crate::remote;

pub const MISSION: Family =
    Family { name: "mission", grammar: Verb::augment_subcommands, run: |call| Box::pin(run(call)) };

/// Large jobs that run in worktrees, survive crashes, and end verified on a branch
#[derive(Subcommand)]
enum Verb {
    /// Save a mission file, in YAML or JSON, and print its id
    Create { file: PathBuf },
    /// Run a mission or go on with it, and exit by its verdict
    Run {
        id: String,
        #[command(flatten)]
        budget: Budget,
        #[command(flatten)]
        how: How,
    },
    /// Go on with a mission that was held, failed or cancelled
    Resume {
        id: String,
        #[command(flatten)]
        budget: Budget,
        /// Set that task's own budget
        #[arg(long, requires = "budget")]
        task: Option<String>,
        #[command(flatten)]
        how: How,
    },
    /// Show a mission's spec, and sign it
    Sign {
        id: String,
        /// Without being asked
        #[arg(long)]
        yes: bool,
    },
    /// Replace a mission's file, which voids its signature
    Edit { id: String, file: PathBuf },
    /// The packet for work that awaits review
    Review { id: Option<String> },
    /// Keep the staged work, and learn from what you changed of it
    Accept { id: String },
    /// Put the checkout back as it was before the review
    Discard { id: String },
    /// Give a mission up and remove its worktrees; its branch stays
    Abandon { id: String },
    /// Stop a mission, and keep its work
    Cancel { id: String },
    /// Every mission, newest first
    List,
    /// How a mission stands
    #[command(alias = "status")]
    Show { id: Option<String> },
    /// The graph of tasks, with state, time and cost
    Tree {
        id: Option<String>,
        /// Keep it up to date until the mission comes to rest
        #[arg(long)]
        follow: bool,
    },
    /// Each job that was started, and how it ended
    Attempts(Part),
    /// The receipts of the checks
    Evidence(Part),
    /// The verdict, and what the agents reported
    Result(Part),
    /// What the agents and checks did
    Logs {
        #[command(flatten)]
        part: Part,
        /// Go on until the mission comes to rest
        #[arg(long)]
        follow: bool,
    },
    /// The changes, as a patch
    Diff(Part),
    /// Bring the changes into the checkout
    Apply {
        id: String,
        /// Also if the work is unfinished or not verified
        #[arg(long)]
        force: bool,
    },
    /// Free the work of dead processes, and go on with it in the background
    Recover { id: Option<String> },
    /// Remove this repository's ended missions and their worktrees; branches stay
    Prune {
        id: Option<String>,
        /// Only those that ended so long ago
        #[arg(long, value_name = "DAYS", default_value_t = 0)]
        older_than: u32,
        /// Also a mission that is held or corrupt, and work that is on no branch
        #[arg(long, requires = "id")]
        force: bool,
    },
    #[command(hide = true)]
    Job {
        id: String,
        fence: Fence,
        /// The directory of an errand's journal
        #[arg(long)]
        journal: Option<PathBuf>,
    },
    #[command(hide = true)]
    Follow { id: String },
    #[command(hide = true)]
    Errand,
    #[command(hide = true, subcommand)]
    Host(remote::Guest),
}

#[derive(clap::Args)]
pub struct Part {
    /// By default, this repository's latest
    pub id: Option<String>,
    pub task: Option<String>,
}

async fn run(call: Call) -> Exit {
    let gate = &call.flags.gate;
    if [&gate.check, &gate.hidden_check, &gate.scope, &gate.unpin].iter().any(|given| !given.is_empty()) {
        return Err(CommandError::Usage("a mission's checks, scope and unpin go in its file".into()));
    }
    let verb = call.subcommand()?;
    let desk = match &verb {
        Verb::Errand => return errand::run(call).await,
        Verb::Host(guest) => return guest.run(call).await,
        Verb::Job { journal: Some(directory), .. } => Desk { journal: Journal::open_passing(directory)?.into(), call },
        _ => Desk::open(call)?,
    };
    let journal = &*desk.journal;
    if !matches!(verb, Verb::Create { .. } | Verb::Run { .. } | Verb::Job { .. } | Verb::Follow { .. }) {
        desk.catch_up().await?;
    }
    let report = match verb {
        Verb::Create { file } => {
            let id = desk.create(desk.read(&file, &desk.call.cwd)?, Mission::new)?;
            Report::text(&id, json!({"id": id}))
        }
        Verb::Run { id, .. } if journal.find(&id).is_err() && Path::new(&id).is_file() => {
            return Err(CommandError::Usage(format!("{id} is a file; `qed mission create {id}` prints the id to run")));
        }
        Verb::Run { id, budget, how } => {
            let (id, budget) = (journal.find(&id)?, budget.amounts()?);
            if !budget.is_empty() {
                journal.apply(&id, Event::Raise { task: None, budget })?;
            }
            return desk.run(&id, &how).await;
        }
        Verb::Resume { id, budget, task, how } => {
            let id = journal.find(&id)?;
            if journal.current(&id)?.mission.phase != Phase::Done {
                journal.apply_all(&id, [Event::Raise { task, budget: budget.amounts()? }, Event::Reopen], None)?;
            }
            return desk.run(&id, &how).await;
        }
        Verb::Sign { id, yes } => desk.sign(&*desk.record(Some(&id))?, yes).await?,
        Verb::Edit { id, file } => {
            let record = desk.record(Some(&id))?;
            let plan = desk.read(&file, &record.origin.cwd)?;
            vet(&Mission::new(plan.clone()), &desk.call.config()?).map_err(CommandError::Usage)?;
            gates::edit(journal, &record.id, plan)?
        }
        Verb::Review { id } => gates::packet(journal, &*desk.record(id.as_deref())?)?,
        Verb::Accept { id } => gates::accept(journal, &journal.find(&id)?, &desk.call.dirs.agent).await?,
        Verb::Discard { id } => gates::discard(journal, &journal.find(&id)?, &desk.call.dirs.agent).await?,
        Verb::Abandon { id } => gates::abandon(journal, &journal.find(&id)?).await?,
        Verb::Cancel { id } => {
            journal.cancel(&journal.find(&id)?).await?;
            results::show(&desk, Some(&id))?
        }
        Verb::List => views::list(journal)?,
        Verb::Show { id } => results::show(&desk, id.as_deref())?,
        Verb::Tree { id, follow } => return watch::tree(&desk, &*desk.record(id.as_deref())?, follow).await,
        Verb::Attempts(part) => views::attempts(journal, &desk.part(&part)?.id, part.task.as_deref())?,
        Verb::Evidence(part) => views::evidence(journal, &desk.part(&part)?.id, part.task.as_deref())?,
        Verb::Result(part) => views::result(journal, &*desk.part(&part)?, part.task.as_deref())?,
        Verb::Logs { part, follow } => {
            return watch::logs(&desk, &desk.part(&part)?.id, part.task.as_deref(), follow).await;
        }
        Verb::Diff(part) => results::diff(&desk, &*desk.part(&part)?, part.task.as_deref()).await?,
        Verb::Apply { id, force } => results::apply(&desk, &*desk.record(Some(&id))?, force).await?,
        Verb::Recover { id } => desk.recover(id.as_deref()).await?,
        Verb::Prune { id, older_than, force } => results::prune(&desk, id.as_deref(), older_than, force).await?,
        Verb::Job { id, fence, journal: None } if remote::has(&desk, &id, fence) => {
            return remote::job(desk, &id, fence).await;
        }
        Verb::Job { id, fence, .. } => return job::run(desk, &id, fence).await,
        Verb::Follow { id } => return desk.follow(&id, &Default::default()).await.map(|_| 0),
        Verb::Errand | Verb::Host(_) => return Ok(0),
    };
    desk.call.print(&report)
}
