//! `qed routing policy`.

use clap::Subcommand;
use qed_agent::{CommandError, Report, Stop};
use qed_routing::{Policy, Store};
use serde_json::json;

use super::family::{advisor, fetch, print_with};
use super::views;
use crate::families::{Call, Exit, table};

#[derive(Subcommand)]
pub enum Verb {
    /// Every policy, newest first
    List,
    /// Save the best routes on record as a policy, which changes nothing until it is promoted
    Generate,
    /// Hold a policy against the evidence as it is now; by default, the latest
    Validate { id: Option<String> },
    /// Make routing follow a policy. It takes a person at a terminal
    Promote { id: String },
    /// Go back to the policy before, or to none. It takes a person at a terminal
    Rollback,
}

pub async fn run(call: &Call, verb: Verb) -> Exit {
    let store = Store::new(&call.dirs.state);
    let named = |id: Option<&str>| fetch(&store.policies, id, "policy", "`qed routing policy generate` makes one");
    match verb {
        Verb::List => call.print(&list(&store)?),
        Verb::Generate => {
            let advisor = advisor(call).await?;
            let policy = Policy::generate(|kind| advisor.about(kind));
            if policy.routes.is_empty() {
                return Err(CommandError::failed(
                    "no strategy has the outcomes for a policy; see `qed routing status`",
                ));
            }
            let id = store.policies.put(&policy).map_err(CommandError::failed)?;
            let text = format!("Policy {id}. To follow it: qed routing policy promote {id}");
            print_with(call, Report::text(text, json!({"id": id})), "routes", routes(&policy))
        }
        Verb::Validate { id } => {
            let (id, policy) = named(id.as_deref())?;
            let faults = faults(call, &policy).await?;
            let text = if faults.is_empty() { format!("Policy {id} holds.") } else { faults.join("\n") };
            let report = Report::text(text, json!({"id": id, "valid": faults.is_empty(), "faults": faults}));
            Ok(call.print(&report)?.max((!faults.is_empty()).into()))
        }
        Verb::Promote { id } => {
            let (id, policy) = named(Some(&id))?;
            if let faults @ [_, ..] = &faults(call, &policy).await?[..] {
                return Err(CommandError::failed(format!(
                    "{id} does not hold; generate another\n{}",
                    faults.join("\n")
                )));
            }
            require_person(call, Some(routes(&policy)), &format!("Promote {id}?"))?;
            let promote = |ids: &mut Vec<String>| ids.extend((ids.last() != Some(&id)).then(|| id.clone()));
            store.change_promotions(promote).map_err(CommandError::failed)?;
            in_force(call, &store)
        }
        Verb::Rollback => {
            let last = store.promotions().map_err(CommandError::failed)?.pop();
            let id = last.ok_or_else(|| CommandError::failed("no policy is promoted"))?;
            require_person(call, None, &format!("Roll {id} back?"))?;
            store.change_promotions(|ids| drop(ids.pop_if(|last| *last == id))).map_err(CommandError::failed)?;
            in_force(call, &store)
        }
    }
}

async fn faults(call: &Call, policy: &Policy) -> Result<Vec<String>, CommandError> {
    let advisor = advisor(call).await?;
    Ok(policy.faults(|kind| advisor.about(kind)))
}

/// No flag stands in for the answer. The sandbox also keeps an agent's commands from the files.
fn require_person(call: &Call, shown: Option<Report>, question: &str) -> Result<(), CommandError> {
    let is_an_agent_s = qed_exec::is_started_by_qed() || std::env::var_os("AI_AGENT").is_some_and(|it| !it.is_empty());
    if is_an_agent_s || !call.console.has_person() {
        return Err(Stop::needs_person("only a person changes the policy, from a terminal of their own").into());
    }
    shown.filter(|_| !call.console.is_for_programs()).map(|report| call.print(&report)).transpose()?;
    match call.console.confirm(question) {
        Some(true) => Ok(()),
        _ => Err(Stop::needs_person("nothing was changed").into()),
    }
}

fn in_force(call: &Call, store: &Store) -> Exit {
    let id = store.promotions().map_err(CommandError::failed)?.pop();
    let text =
        id.as_ref().map_or("No policy is in force; the evidence decides.".into(), |id| format!("{id} is in force."));
    call.print(&Report::text(text, json!({"policy": id})))
}

fn list(store: &Store) -> Result<Report, CommandError> {
    let promoted = store.promotions().map_err(CommandError::failed)?;
    let record = |id: String| {
        let policy = store.policies.get(&id).ok();
        let state = match &policy {
            None => "damaged",
            _ if promoted.last() == Some(&id) => "promoted",
            _ if promoted.contains(&id) => "superseded",
            _ => "draft",
        };
        let routes = policy.map(|policy| policy.routes).unwrap_or_default();
        let models =
            std::collections::BTreeSet::from_iter(routes.values().flatten().map(|it| &*it.route.strategy.model));
        json!({"id": id, "state": state, "models": Vec::from_iter(models).join(", "), "routes": routes})
    };
    let records = store.policies.ids().into_iter().map(record).collect();
    Ok(table(["id", "state", "models"], records, "There is no policy; the evidence decides."))
}

fn routes(policy: &Policy) -> Report {
    let pins = policy.routes.iter().flat_map(|(kind, pins)| pins.iter().map(move |pin| (kind, pin)));
    let rows = pins.map(|(kind, pin)| {
        let route = &pin.route;
        [kind.to_string(), route.strategy.to_string(), route.turns.to_string(), views::dollars(pin.cost_per_verified)]
    });
    Report::table(["kind", "strategy", "turns", "per verified"], rows, json!(policy.routes))
}
