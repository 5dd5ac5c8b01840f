//! From a file or a command line to a mission that is saved and signed.

use std::path::{Path, PathBuf};

use qed_agent::{Body, CommandError, Report, Stop};
use qed_config::Config;
use qed_files::os::Canonical;
use qed_gate::Contract;
use qed_git::Repository;
use qed_mission::{Amounts, Mission, Phase, Plan, Resource};
use qed_roles::Roles;
use qed_runner::{Journal, Origin, Record, gates};
use serde_json::json;

use super::desk::Desk;
use crate::cli::{Flags, Hidden, Profile};
use crate::families::Call;

#[derive(clap::Args)]
#[group(skip)]
pub struct Budget {
    /// turns, tokens, toolCalls, minutes, retries, usd, fanOut or depth
    #[arg(long, value_name = "NAME=CAP", value_delimiter = ',')]
    budget: Vec<String>,
}

impl Budget {
    pub fn amounts(&self) -> Result<Amounts, CommandError> {
        let parse = |text: &String| {
            let (name, cap) = text.split_once('=').ok_or_else(|| format!("give --budget as NAME=CAP, not `{text}`"))?;
            Ok((
                Resource::named(name)?,
                cap.trim().parse().map_err(|_| format!("--budget {name}: `{cap}` is not a number"))?,
            ))
        };
        let amounts: Amounts =
            self.budget.iter().map(parse).collect::<Result<_, String>>().map_err(CommandError::Usage)?;
        amounts.check().map(|()| amounts).map_err(CommandError::Usage)
    }
}

/// With the checks, scope and unpinned files of the command line.
pub fn flagged_plan(goal: String, Flags { gate, .. }: &Flags) -> Result<Plan, CommandError> {
    Ok(Plan {
        goal,
        checks: gate.check.clone(),
        hidden_checks: Hidden::read(&gate.hidden_check)?.checks,
        scope: gate.scope.clone(),
        unpin: gate.unpin.clone(),
        ..Plan::default()
    })
}

impl Desk {
    /// A mission file for the project around `cwd`.
    pub fn read(&self, file: &Path, cwd: &Path) -> Result<Plan, CommandError> {
        let plan = qed_runner::read_plan(file).map_err(CommandError::Usage)?;
        let is_inside = |root| file.canonical().is_ok_and(|file| file.starts_with::<PathBuf>(root));
        if !plan.hidden_checks.is_empty() && qed_git::workspace(cwd).is_some_and(is_inside) {
            return Err(CommandError::Usage(
                "move a file with hiddenChecks out of the project, where the model would see it".into(),
            ));
        }
        Ok(plan)
    }

    /// Returns the id.
    pub fn create(&self, plan: Plan, make: fn(Plan) -> Mission) -> Result<String, CommandError> {
        let Call { flags, profile, .. } = &self.call;
        if !flags.session.saves() {
            return Err(CommandError::Usage(
                "a mission is saved as it goes, so it cannot be run without a trace".into(),
            ));
        }
        create(&self.journal, &self.call.config()?, profile, plan, make)
    }

    pub async fn sign(&self, record: &Record, yes: bool) -> Result<Report, CommandError> {
        let (console, hash) = (&self.call.console, record.mission.contract_hash());
        if !yes && record.mission.phase == Phase::Draft {
            let spec = gates::spec(record);
            if !self.call.flags.io.json {
                self.call.print(&Report { data: json!(spec), body: Body::Markdown(spec) })?;
            }
            match console.confirm("Sign it?") {
                Some(true) => {}
                Some(false) => return Err(Stop::needs_person("it is not signed").into()),
                None => {
                    return Err(Stop::needs_person("it is not signed; pass --yes to sign without being asked").into());
                }
            }
        }
        gates::sign(&self.journal, &record.id, &hash).await
    }
}

/// Saves a mission for the repository around the settings' directory, and returns its id.
fn create(
    journal: &Journal,
    config: &Config,
    profile: &Profile,
    mut plan: Plan,
    make: fn(Plan) -> Mission,
) -> Result<String, CommandError> {
    let repository =
        qed_git::workspace(&config.cwd).filter(|root| Repository::discover(root).is_some_and(|it| it.root() == root));
    let repository = repository
        .ok_or_else(|| CommandError::Usage("a mission needs a git repository, since its result is a branch".into()))?;
    plan.check().and_then(|()| gates::add_denied(&mut plan, &repository)).map_err(CommandError::Usage)?;
    let mission = make(plan);
    vet(&mission, config).map_err(CommandError::Usage)?;
    let origin = Origin {
        repository,
        cwd: config.cwd.clone(),
        model_flags: without_passwords(&profile.model),
        flags: profile.other.clone(),
        home: None,
        away: None,
    };
    Ok(journal.create(&origin, &mission)?)
}

/// An address with a password in it is passed on like a key, and never saved.
pub fn without_passwords(flags: &[String]) -> Vec<String> {
    flags.iter().filter(|flag| !(flag.starts_with("--base-url=") && flag.contains('@'))).cloned().collect()
}

/// What the state machine cannot check: that checks, globs and roles mean something.
pub fn vet(mission: &Mission, config: &Config) -> Result<(), String> {
    let (plan, roles) = (&mission.plan, Roles::load(config));
    Contract::new(&plan.checks, &plan.hidden_checks, &plan.scope, &plan.unpin)?;
    mission.tasks.iter().try_for_each(|node| super::planner::writes(&node.task, &roles).map(drop))
}
