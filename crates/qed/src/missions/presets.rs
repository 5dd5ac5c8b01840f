//! Missions that need no file: `qed orchestrator` and `qed cavecrew`.

use std::path::Path;

use clap::Subcommand;
use qed_agent::{CommandError, Events, Report, Status};
use qed_mission::{Mission, Plan, Task};
use qed_roles::Roles;
use qed_routing::{Strategy, Topology};
use qed_session::Session;
use serde_json::{Value, json};

use super::desk::{Desk, How};
use super::intake::{Budget, flagged_plan, vet};
use super::planner::Planner;
use crate::families::{Call, Exit, Family};
use crate::setup::{self, Parts};
use crate::{routing, signals};

pub const ORCHESTRATOR: Family = Family {
    name: "orchestrator",
    grammar: Orchestrator::augment_subcommands,
    run: |call| Box::pin(orchestrate(call)),
};
pub const CAVECREW: Family =
    Family { name: "cavecrew", grammar: Cavecrew::augment_subcommands, run: |call| Box::pin(cavecrew(call)) };

const CAVECREW_TASKS: &str = include_str!("cavecrew.json");

/// Missions that a planner writes. --check, --hidden-check, --scope and --unpin apply to the whole
#[derive(Subcommand)]
enum Orchestrator {
    /// Print the mission file, and run nothing else
    Preview(Proposal),
    /// Plan the mission and run it; a plan that fails is made again
    Start {
        #[command(flatten)]
        proposal: Proposal,
        #[command(flatten)]
        how: How,
    },
}

/// A small change by investigators, a planner, a builder held to two files, and a reviewer
#[derive(Subcommand)]
enum Cavecrew {
    /// Run it as a mission
    Run {
        #[command(flatten)]
        job: Wish,
        #[command(flatten)]
        how: How,
    },
    /// Check that each of its roles exists and keeps to its part
    Validate,
}

#[derive(clap::Args)]
struct Wish {
    #[arg(required = true)]
    goal: Vec<String>,
    #[command(flatten)]
    budget: Budget,
    /// Run this in each new worktree
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// An ignored path that a worktree needs
    #[arg(long, value_name = "PATH")]
    carry: Vec<String>,
}

#[derive(clap::Args)]
struct Proposal {
    #[command(flatten)]
    job: Wish,
    /// The tasks, in place of a planner's
    #[arg(long, value_name = "JSON|FILE")]
    proposal: Option<String>,
}

impl Wish {
    fn plan(self, call: &Call) -> Result<Plan, CommandError> {
        let flagged = flagged_plan(self.goal.join(" "), &call.flags)?;
        let plan = Plan { setup: self.setup, carry: self.carry, budget: self.budget.amounts()?, ..flagged };
        plan.check().map(|()| plan).map_err(CommandError::Usage)
    }
}

impl Proposal {
    fn plan(self, call: &Call) -> Result<Plan, CommandError> {
        let mut plan = self.job.plan(call)?;
        if let Some(given) = self.proposal {
            let planner = Planner::new(&call.config()?, &Mission::orchestrated(plan.clone()))?;
            plan.tasks = proposed(&given)
                .and_then(|tasks| planner.admit(&tasks).map(|()| tasks))
                .map_err(CommandError::Usage)?;
        }
        Ok(plan)
    }
}

/// A list of tasks, or an object that has one.
fn proposed(given: &str) -> Result<Vec<Task>, String> {
    let mut value: Value = match given.trim_start().starts_with(['[', '{']) {
        true => serde_json::from_str(given).map_err(|error| format!("--proposal: {error}"))?,
        false => qed_runner::read_value(Path::new(given))?,
    };
    if let Some(key) =
        value.as_object().into_iter().flat_map(|it| it.keys()).find(|key| !matches!(key.as_str(), "tasks" | "goal"))
    {
        return Err(format!(
            "a proposal has only `tasks`, and no `{key}`; a whole mission file is for `qed mission create`"
        ));
    }
    qed_runner::from_value(value.get_mut("tasks").map(Value::take).unwrap_or(value), "--proposal")
}

async fn orchestrate(mut call: Call) -> Exit {
    let (proposal, how) = match call.subcommand()? {
        Orchestrator::Start { proposal, how } => (proposal, Some(how)),
        Orchestrator::Preview(proposal) => (proposal, None),
    };
    let mut plan = proposal.plan(&call)?;
    let crew = Crew::check(&call)?;
    let fits = |topology: &Topology| match topology {
        Topology::Orchestrator => true,
        Topology::Agent => plan.tasks.is_empty(),
        Topology::Cavecrew => plan.tasks.is_empty() && crew.is_fit(),
    };
    let topologies: Vec<_> = Topology::ALL.into_iter().filter(fits).collect();
    let routed = routing::steer(&mut call, &mut plan, &topologies).await?;
    let topology = routed.as_ref().map_or(Topology::Orchestrator, |strategy| strategy.topology);
    if topology == Topology::Cavecrew {
        crew.staff(&mut plan);
    }
    let is_planned = topology == Topology::Orchestrator;
    if let Some(how) = how {
        return launch(plan, if is_planned { Mission::orchestrated } else { Mission::new }, call, &how).await;
    }
    if is_planned && plan.tasks.is_empty() {
        plan.tasks = ask_planner(&mut call, &Mission::orchestrated(plan.clone())).await?;
    }
    if let Some(Strategy { model, .. }) = routed {
        plan.tasks.iter_mut().for_each(|task| _ = task.model.get_or_insert_with(|| model.clone()));
        plan.models.extend(plan.tasks.is_empty().then_some(model));
    }
    call.print(&Report::text(format!("{:#}", json!(plan)), json!(plan)))
}

async fn ask_planner(call: &mut Call, mission: &Mission) -> Result<Vec<Task>, CommandError> {
    let mut config = setup::settle_trust(&call.flags, call.config()?, &call.console)?;
    vet(mission, &config).map_err(CommandError::Usage)?;
    let budget =
        mission.plan.budget.tightened(&qed_runner::operator_caps(&config.settings).map_err(CommandError::Usage)?.0);
    config.settings.max_cost = budget.cap(qed_mission::Resource::Usd);
    let (planner, cancel) = (Planner::new(&config, mission)?, signals::cancellation().map_err(CommandError::failed)?);
    cancel.run_until_cancelled(crate::packages::provide(&config, &call.console)).await;
    let ((events, mut received), session) = (Events::channel(), Session::create(None, &config.cwd, None)?);
    let parts = Parts::unattended(config, session, events, planner.extras());
    // The checks are for the mission, and not for its plan.
    call.flags.gate = Default::default();
    let wired = setup::wire(&call.flags, parts)?;
    let work = async move { wired.prompt_once(planner.request(None), &cancel).await.map(|it| (it, planner)) };
    let show = async {
        while let Some(event) = received.recv().await {
            qed_tui::progress_line(&event, &call.cwd).inspect(|line| call.console.progress(line));
        }
    };
    match tokio::join!(work, show).0? {
        (outcome, planner) if outcome.status == Status::Success => {
            planner.tasks(&outcome.text).map_err(CommandError::failed)
        }
        (outcome, _) => Err(outcome.into_stop().into()),
    }
}

/// The cavecrew's tasks, each with what keeps its role from playing the part.
struct Crew(Vec<(Task, Option<String>)>);

impl Crew {
    fn check(call: &Call) -> Result<Self, CommandError> {
        let tasks: Vec<Task> = serde_json::from_str(CAVECREW_TASKS).map_err(CommandError::failed)?;
        let roles = Roles::load(&call.config()?);
        let judge = |task: &Task| {
            let role = roles.get(task.role.as_deref().unwrap_or_default())?;
            match (task.id == "build", role.read_only) {
                (true, false) if role.max_files.is_some_and(|files| files <= 2) => Ok(()),
                (true, _) => Err("it must be able to write, and to two files at most".to_owned()),
                (false, is_read_only) => is_read_only.then_some(()).ok_or("it must be read-only".to_owned()),
            }
        };
        Ok(Self(tasks.iter().map(|task| (task.clone(), judge(task).err())).collect()))
    }

    fn is_fit(&self) -> bool {
        self.0.iter().all(|(_, fault)| fault.is_none())
    }

    fn staff(self, plan: &mut Plan) {
        plan.tasks = self.0.into_iter().map(|(task, _)| task).collect();
        for build in plan.tasks.iter_mut().filter(|task| task.id == "build") {
            (build.goal, build.checks) = (format!("{}\n\n{}", plan.goal, build.goal), plan.checks.clone());
        }
        // A task that repairs the whole would not be held to two files.
        plan.retries.insert(qed_mission::Class::Repair, 0);
    }
}

async fn cavecrew(mut call: Call) -> Exit {
    let crew = Crew::check(&call)?;
    let Cavecrew::Run { job, how } = call.subcommand()? else {
        let data = crew.0.iter().map(|(task, fault)| json!({"task": task.id, "role": task.role, "fault": fault}));
        let rows = crew.0.iter().map(|(task, fault)| {
            [task.id.clone(), task.role.clone().unwrap_or_default(), fault.clone().unwrap_or("ok".into())]
        });
        let report = Report::table(["task", "role", "state"], rows, data.collect());
        return Ok(call.print(&report)?.max((!crew.is_fit()).into()));
    };
    if !crew.is_fit() {
        return Err(CommandError::failed("a role cannot play its part; `qed cavecrew validate` says which"));
    }
    let mut plan = job.plan(&call)?;
    routing::steer(&mut call, &mut plan, &[Topology::Cavecrew]).await?;
    crew.staff(&mut plan);
    launch(plan, Mission::new, call, &how).await
}

async fn launch(plan: Plan, make: fn(Plan) -> Mission, call: Call, how: &How) -> Exit {
    let desk = Desk::open(call)?;
    let id = desk.create(plan, make)?;
    desk.run(&id, how).await
}
