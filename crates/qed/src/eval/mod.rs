//! `qed eval`: wires the user's settings, keys and consent to the evaluator.

mod grammar;

use std::path::{Path, PathBuf};

use clap::Subcommand;
use qed_agent::{CommandError, Report};
use qed_eval::{Comparison, Harvest, Lab, Live, Mode, Packs, Record, Store, Suite, views};
use qed_git::Repository;

use self::grammar::{Eval, Run};
use crate::families::{Call, Exit, Family};
use crate::{setup, signals};

pub const FAMILY: Family =
    Family { name: "eval", grammar: Eval::augment_subcommands, run: |call| Box::pin(eval(call)) };

const CONSENT: &str = "QED_EVAL_LIVE";
/// Flags that say which model it is, and not how it works.
const ADDRESS: [&str; 4] = ["--model=", "--models=", "--provider=", "--base-url="];
/// A scenario has its own limits, and the evaluator decides the sandbox.
const REFUSED: [&str; 4] = ["--max-turns", "--run-timeout", "--sandbox", "--approve"];

async fn eval(call: Call) -> Exit {
    let project = qed_git::workspace(&call.cwd).map(|root| qed_files::real(&root));
    let store = Store::new(&call.dirs.state);
    let packs = || Packs::load(project.as_deref());
    let results = || {
        let results = store.results().of(project.as_deref());
        results.damaged.iter().for_each(|(file, fault)| call.console.warn(&format!("{}: {fault}", file.display())));
        results
    };
    let (command, gate) = (call.subcommand()?, &call.flags.gate);
    let has_stray_check = !gate.check.is_empty() && !matches!(command, Eval::Harvest(_));
    if has_stray_check || [&gate.hidden_check, &gate.scope, &gate.unpin].iter().any(|terms| !terms.is_empty()) {
        return Err(CommandError::Usage("checks, scope and pins go in a scenario; only harvest takes --check".into()));
    }
    let (report, code) = match command {
        Eval::Packs => {
            let packs = packs();
            packs.faults.iter().for_each(|fault| call.console.warn(&fault.message));
            (views::packs(&packs), 0)
        }
        Eval::Scenarios(named) => (views::scenarios(&packs().select(&named.names)?), 0),
        Eval::Validate(named) => lab(&call, None)?.validate(&packs().select(&named.names)?).await?,
        Eval::Run(options) => {
            let live = consent(&call, &options)?;
            let Run { names, mode, repeat, label, program, .. } = options;
            let (packs, lab) = (packs(), lab(&call, program.as_deref())?);
            let (scenarios, earlier) = (packs.select(&names)?, results());
            let baseline = store.baseline(&earlier.records)?;
            let label = label.or(program.map(|program| program.display().to_string()));
            let run = Suite { lab: &lab, mode, live, repeat, label }.run(&scenarios).await?;
            return show(&call, &store, &Vec::from_iter(&run.records), &baseline, run.stopped);
        }
        Eval::Harvest(grammar::Harvest { revisions, path, setup, pack, limit, scan }) => {
            let asked = Some(gate.check.clone()).filter(|checks| !checks.is_empty());
            let checks = asked.unwrap_or(call.config()?.settings.checks);
            Harvest { pack, revisions, paths: path, checks, setup, scan, limit }.run(&lab(&call, None)?).await?
        }
        Eval::Runs { run: None } => (views::runs(&Vec::from_iter(&results().records), "There is no run yet."), 0),
        Eval::Runs { run } => {
            let results = results();
            return show(&call, &store, &results.named(run.as_deref())?, &store.baseline(&results.records)?, None);
        }
        Eval::Replay(stored) => lab(&call, None)?.replay(&packs(), &results().named(stored.name.as_deref())?).await?,
        Eval::Rescore(stored) => qed_eval::rescore(&store, &packs(), &results().named(stored.name.as_deref())?)?,
        Eval::Compare { names, html } => return compare(&call, &Comparison::of(&store, &results(), &names)?, html),
        Eval::Stability { name: None } => views::stability(&Vec::from_iter(&results().records)),
        Eval::Stability { name } => views::stability(&results().named(name.as_deref())?),
        Eval::Baseline { run } => {
            let results = results();
            run.map_or(Ok(()), |run| store.set_baseline(&results.named(Some(&run))?))?;
            (views::runs(&store.baseline(&results.records)?, "There is no baseline."), 0)
        }
        Eval::Prune { older_than, dry_run } => {
            (views::runs(&Vec::from_iter(&store.prune(older_than, dry_run)?), "No run is that old."), 0)
        }
    };
    Ok(call.print(&report)?.max(code))
}

/// The leave to spend money, which takes four separate things, or else the assurance that none was meant.
fn consent(call: &Call, options: &Run) -> Result<Option<Live>, CommandError> {
    let (model, budget) = (&call.flags.model, call.flags.tools.max_cost);
    let name = model.model.as_deref().filter(|name| !name.trim().is_empty());
    if options.mode != Mode::Live {
        let names_a_model = !call.profile.model.is_empty() || model.api_key.is_some() || options.judge.is_some();
        let means_live = options.live || options.way.is_some() || budget.is_some() || names_a_model;
        let fault = "a model, --live, --way and --max-cost are for --mode live; no other mode uses a real model";
        return if means_live { Err(CommandError::Usage(fault.into())) } else { Ok(None) };
    }
    let needs = [
        (std::env::var_os(CONSENT).is_some_and(|value| value == "1"), "QED_EVAL_LIVE=1"),
        (options.live, "--live"),
        (name.is_some(), "--model NAME"),
        (budget.is_some(), "--max-cost USD"),
    ];
    let missing: Vec<_> = needs.iter().filter(|(is_met, _)| !is_met).map(|(_, need)| *need).collect();
    let Some(budget) = budget.filter(|_| missing.is_empty()) else {
        return Err(CommandError::Usage(format!("live mode spends money, and still needs {}", missing.join(", "))));
    };
    let address = call.profile.model.iter().filter(|flag| is_address(flag)).cloned();
    Ok(Some(Live {
        model: address.chain(model.api_key.iter().map(|key| format!("--api-key={key}"))).collect(),
        thinking: name.and_then(|name| name.rsplit_once(':')?.1.parse().ok()).filter(|_| model.thinking.is_none()),
        way: options.way.unwrap_or_default(),
        budget,
        judge: options.judge.clone(),
    }))
}

fn is_address(flag: &str) -> bool {
    ADDRESS.iter().any(|start| flag.starts_with(start))
}

fn lab(call: &Call, program: Option<&Path>) -> Result<Lab, CommandError> {
    let is_refused = |flag: &&String| {
        REFUSED.contains(&flag.split('=').next().unwrap_or_default())
            || flag.to_ascii_lowercase().starts_with("--set=sandbox")
    };
    if let Some(flag) = call.profile.other.iter().find(is_refused) {
        return Err(CommandError::Usage(format!(
            "{flag} is not for evaluations, whose scenarios set their own bounds"
        )));
    }
    let flags = call.profile.model.iter().chain(&call.profile.other);
    let flags = flags.filter(|flag| !is_address(flag) && !flag.starts_with("--max-cost=")).cloned().collect();
    let (safety, console) = (setup::Safety::new(&call.flags, &call.config()?)?, call.console);
    call.flags.model.api_key.iter().for_each(|key| safety.secrets.learn("API_KEY", key));
    let program = program.map_or_else(qed_exec::helper::this_program, std::path::absolute);
    Ok(Lab {
        program: program.map_err(CommandError::failed)?,
        flags,
        dirs: call.dirs.clone(),
        repository: Repository::discover(&call.cwd),
        sandbox: safety.sandbox,
        secrets: safety.secrets,
        cancel: signals::cancellation().map_err(CommandError::failed)?,
        progress: Box::new(move |line| console.progress(&qed_draw::harmless(line))),
    })
}

/// A run that `stopped` early has not passed, however its attempts went.
fn show(call: &Call, store: &Store, records: &[&Record], baseline: &[&Record], stopped: Option<CommandError>) -> Exit {
    let (mut report, summary, code) = views::results(store, records, baseline);
    let Some(error) = stopped else { return Ok(print_with(call, &report, &summary)?.max(code)) };
    (report.data["passed"], report.data["stopped"]) = (false.into(), error.to_string().into());
    print_with(call, &report, &summary)?;
    call.console.tell(&format!("the run stopped early: {error}"));
    Ok(if let CommandError::Stopped(stop) = error { stop.status.exit_code() } else { 1 })
}

fn compare(call: &Call, comparison: &Comparison, page: Option<PathBuf>) -> Exit {
    if let Some(file) = page {
        qed_files::write_atomic(&file, comparison.page().as_bytes())
            .map_err(|error| CommandError::failed(format!("cannot write {}: {error}", file.display())))?;
    }
    Ok(print_with(call, &comparison.report(), &comparison.basis())?.max((!comparison.is_safe()).into()))
}

/// People get a line below the table, which programs find in its data.
fn print_with(call: &Call, report: &Report, line: &str) -> Exit {
    let code = call.print(report)?;
    if call.console.is_for_programs() { Ok(code) } else { call.print(&Report::text(format!("\n{line}"), ().into())) }
}
