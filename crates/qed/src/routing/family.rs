//! `qed routing`.

use clap::Subcommand;
use qed_agent::{CommandError, Report};
use qed_harness::Models;
use qed_routing::{Evidence, Saved, Shelf, Source, Store, Topology};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, json};

use super::{Advisor, policy, views};
use crate::families::{Call, Exit, Family};

pub const FAMILY: Family =
    Family { name: "routing", grammar: Routing::augment_subcommands, run: |call| Box::pin(run(call)) };

/// What --model auto chooses, and why. For where a task runs, see `qed route`
#[derive(Subcommand)]
enum Routing {
    /// The outcomes on record, the models on offer and the policy in force
    Status,
    /// Choose a model, a topology, retrieval and a budget, and run nothing
    Decide {
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        task: String,
    },
    /// A decision with the evidence that it had; by default, the latest
    Explain { id: Option<String> },
    /// Make a decision again from what it had, and from what there is now
    Replay { id: Option<String> },
    /// Rank the strategies, or put two decisions side by side
    Compare {
        #[arg(num_args = 2, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Routes that a person has fixed
    #[command(subcommand)]
    Policy(policy::Verb),
    /// Strategies whose outcomes have changed
    #[command(subcommand)]
    Drift(Drift),
}

#[derive(Subcommand)]
enum Drift {
    /// Exits with 1 if one has got worse
    Status,
}

async fn run(call: Call) -> Exit {
    let decisions = Store::new(&call.dirs.state).decisions;
    let saved = |id: Option<&str>| fetch(&decisions, id, "decision", "`qed routing decide --task TEXT` makes one");
    match call.subcommand()? {
        Routing::Status => status(&call, &advisor(&call).await?),
        Routing::Decide { task } if task.trim().is_empty() => Err(CommandError::Usage("--task is empty".into())),
        Routing::Decide { task } => {
            let config = call.config()?;
            let mut advisor = Advisor::find(&call.flags, &config, &Models::load(&config)?).await?;
            let (saved, id) = advisor.decide(&task, &Topology::ALL)?;
            config.warnings.iter().chain(&advisor.warnings).for_each(|warning| call.console.warn(warning));
            call.print(&views::decision(&saved, id.as_deref()))
        }
        Routing::Explain { id } => {
            let (id, saved) = saved(id.as_deref())?;
            let mut report = views::decision(&saved, Some(&id));
            report.data["offered"] = json!(saved.question.models);
            print_with(&call, report, "evidence", views::ranking(&saved.question))
        }
        Routing::Replay { id } => replay(&call, saved(id.as_deref())?).await,
        Routing::Compare { ids } => match &ids[..] {
            [one, other] => call.print(&side_by_side([saved(Some(one))?, saved(Some(other))?])),
            _ => call.print(&views::ranking(&advisor(&call).await?.overall())),
        },
        Routing::Policy(verb) => policy::run(&call, verb).await,
        Routing::Drift(Drift::Status) => drift(&call, &advisor(&call).await?.overall().evidence),
    }
}

/// What only shows the record also works with no model set up.
pub(super) async fn advisor(call: &Call) -> Result<Advisor, CommandError> {
    let config = call.config()?;
    let models = Models::load(&config)?;
    let advisor = match Advisor::find(&call.flags, &config, &models).await {
        Err(CommandError::Stopped(_)) => Advisor::load(&call.flags, &config, &models),
        found => found?,
    };
    config.warnings.iter().chain(&advisor.warnings).for_each(|warning| call.console.warn(warning));
    Ok(advisor)
}

/// The item whose id starts with `name`, or else the latest.
pub(super) fn fetch<T: Serialize + DeserializeOwned>(
    shelf: &Shelf<T>,
    name: Option<&str>,
    what: &str,
    hint: &str,
) -> Result<(String, T), CommandError> {
    let start = name.unwrap_or_default().trim().to_ascii_lowercase();
    let ids: Vec<_> = shelf.ids().into_iter().filter(|id| id.starts_with(&start)).collect();
    match (&ids[..], name) {
        ([], None) => Err(CommandError::Usage(format!("there is no {what} yet; {hint}"))),
        ([], Some(name)) => Err(CommandError::Usage(format!("there is no {what} `{name}`"))),
        ([id], _) | ([id, ..], None) => Ok((id.clone(), shelf.get(id).map_err(CommandError::failed)?)),
        ([one, other, ..], Some(name)) => Err(CommandError::Usage(format!("`{name}` could be {one} or {other}"))),
    }
}

/// Programs get one document, with the second report under `key`.
pub(super) fn print_with(call: &Call, mut first: Report, key: &str, second: Report) -> Exit {
    if call.console.is_for_programs() {
        first.data[key] = second.data;
        return call.print(&first);
    }
    call.print(&first).and(call.print(&views::blank_line())).and(call.print(&second))
}

fn status(call: &Call, advisor: &Advisor) -> Exit {
    let count = |source| advisor.outcomes.iter().filter(|outcome| outcome.source == source).count();
    let counts = [Source::Mission, Source::Evaluation, Source::Run].map(|source| (source.to_string(), count(source)));
    let (policy, latest) = (advisor.promoted()?.map(|(id, _)| id), advisor.store.decisions.ids().into_iter().next());
    let models: Vec<_> = advisor.models.iter().map(qed_llm::Model::reference).collect();
    let facts = [
        ("Outcomes", counts.each_ref().map(|(source, count)| format!("{count} from {source}s")).join(", ")),
        ("On offer", if models.is_empty() { "no model".into() } else { models.join(", ") }),
        ("Policy", policy.clone().unwrap_or("none; the evidence decides".into())),
        ("Last decision", latest.clone().unwrap_or("none".into())),
    ];
    let outcomes = Map::from_iter(counts.map(|(source, count)| (source, count.into())));
    let data = json!({"outcomes": outcomes, "offered": models, "policy": policy, "lastDecision": latest});
    print_with(call, Report::facts(facts, data), "evidence", views::ranking(&advisor.overall()))
}

/// Exits with 1 if the same question no longer has the same answer.
async fn replay(call: &Call, (id, Saved { decision, question }): (String, Saved)) -> Exit {
    let again = question.decide().map(|again| again.route);
    let is_same = again.as_ref() == Some(&decision.route);
    let now = advisor(call).await?.answer(question.task, question.features, &question.topologies)?.decision;
    let show = |route: &qed_routing::Route| format!("{}, within {} turns", route.strategy, route.turns);
    let facts = [
        ("Decision", id.clone()),
        ("Then", show(&decision.route)),
        ("Replayed", if is_same { "the same".into() } else { again.as_ref().map_or("nothing".into(), show) }),
        ("Now", format!("{}; {}", show(&now.route), now.reason)),
    ];
    let data = json!({"id": id, "same": is_same, "then": decision, "replayed": again, "now": now});
    Ok(call.print(&Report::facts(facts, data))?.max((!is_same).into()))
}

fn side_by_side(pair: [(String, Saved); 2]) -> Report {
    let [one, other] = pair.each_ref().map(|(id, saved)| views::facts(saved, Some(id)));
    let rows = one.into_iter().zip(other).skip(1).map(|((label, one), (_, other))| [label.to_owned(), one, other]);
    let data = pair.iter().map(|(id, saved)| views::decision(saved, Some(id)).data).collect();
    Report::table(["", &pair[0].0, &pair[1].0], rows, data)
}

fn drift(call: &Call, evidence: &[Evidence]) -> Exit {
    let drifts: Vec<_> = evidence.iter().filter_map(|it| Some((&it.strategy, it.drift.as_ref()?))).collect();
    let listed: Vec<_> = drifts.iter().map(|(strategy, drift)| json!({"strategy": strategy, "drift": drift})).collect();
    let lines: Vec<_> = drifts.iter().map(|(strategy, drift)| format!("{strategy}: {drift}")).collect();
    let text = match evidence.iter().map(Evidence::outcomes).sum::<usize>() {
        0 => views::NO_DATA.to_owned(),
        outcomes if lines.is_empty() => format!("No drift in {outcomes} outcomes."),
        _ => lines.join("\n") + "\nOnly the outcomes since then count.",
    };
    let is_worse = drifts.iter().any(|(_, drift)| drift.is_for_the_worse());
    Ok(call.print(&Report::text(text, json!({"watched": evidence.len(), "drifts": listed})))?.max(is_worse.into()))
}
