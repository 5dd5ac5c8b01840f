//! `/toolhealth`, `/toolprobe`, and the commands that forget.

use qed_agent::{Arguments, Command, CommandError, CommandSpec, Host, Needs, Report, Stop, async_trait};
use serde_json::json;

use crate::health::{Health, Protocol, Verdict};
use crate::{Coach, probe};

pub const COMMANDS: &[CommandSpec] = &[
    spec("toolhealth", "", "Show each model's tool repairs, standing rules and protocol"),
    spec("toolprobe", "[MODEL]", "Find out whether a model needs the text protocol for tools"),
    spec("toolrule-remove", "MODEL RULE", "Forget a model's standing rule"),
    spec("toolprotocol-reset", "MODEL", "Forget what /toolprobe found"),
];

const fn spec(name: &'static str, usage: &'static str, summary: &'static str) -> CommandSpec {
    CommandSpec { name, usage, summary, needs: Needs::Nothing }
}

#[async_trait]
impl Command for Coach {
    fn specs(&self) -> &'static [CommandSpec] {
        COMMANDS
    }

    async fn run(&self, name: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        match (name, arguments.words.as_slice()) {
            ("toolhealth", []) => self.report(),
            ("toolprobe", named @ ([] | [_])) => self.probe(host, named.first().map(String::as_str)).await,
            ("toolrule-remove", [model, rule]) => {
                let name = rule.to_ascii_lowercase();
                let remove = move |health: &mut Health| {
                    health.repairs.extract_if(.., |repair, _| repair.to_string() == name).count() > 0
                };
                self.forget(model, &format!("rule `{rule}`"), remove).await
            }
            ("toolprotocol-reset", [model]) => {
                self.forget(model, "verdict", |health| health.probe.take().is_some()).await
            }
            _ => Err(CommandError::Arguments),
        }
    }
}

impl Coach {
    fn report(&self) -> Result<Report, CommandError> {
        let (mut rows, mut records) = (Vec::new(), Vec::new());
        for (model, health) in self.records.load().map_err(CommandError::failed)? {
            let rules = health.rules();
            let counts = health.repairs.iter().map(|(repair, tally)| format!("{repair} {}", tally.count));
            let probed = health.probe.map_or("-", outcome).to_owned();
            rows.push([model.clone(), probed, list(rules.iter().map(ToString::to_string)), list(counts)]);
            records.push(json!({
                "model": model, "protocol": health.probe.and_then(Verdict::protocol), "probe": health.probe,
                "rules": rules, "repairs": health.repairs,
            }));
        }
        Ok(match rows.is_empty() {
            true => Report::text("No model has needed a repair or been probed.", records.into()),
            false => Report::table(["model", "protocol", "rules", "repairs"], rows, records.into()),
        })
    }

    async fn probe(&self, host: &dyn Host, named: Option<&str>) -> Result<Report, CommandError> {
        let llm = host.llm(named).await?.with_purpose("probe");
        let verdict = probe::probe(host, &llm).await;
        if host.cancel().is_cancelled() {
            return Err(Stop::cancelled().into());
        }
        let verdict = verdict.map_err(CommandError::failed)?;
        let model = llm.model().reference();
        self.records
            .update(model.clone(), move |health| health.probe = Some(verdict))
            .await
            .map_err(CommandError::failed)?;

        let score = |passed| format!("{passed} of {} trials passed", probe::FILES.len());
        let facts = [
            ("Model", model.clone()),
            ("Native", score(verdict.native)),
            ("Text", verdict.text.map_or("not needed".into(), score)),
            ("Protocol", outcome(verdict).into()),
        ];
        Ok(Report::facts(facts, json!({"model": model, "protocol": verdict.protocol(), "probe": verdict})))
    }

    /// `model` is looked up among the records, since it may be one that can no longer be reached.
    async fn forget(
        &self,
        model: &str,
        what: &str,
        remove: impl FnOnce(&mut Health) -> bool + Send + 'static,
    ) -> Result<Report, CommandError> {
        let unknown = || CommandError::failed(format!("{model} has no {what}; /toolhealth lists what is known"));
        let mut known: Vec<_> = self.records.load().map_err(CommandError::failed)?.into_keys().collect();
        let is_exact = known.iter().any(|name| name == model);
        known.retain(
            |name| if is_exact { name == model } else { name.split_once('/').is_some_and(|(_, id)| id == model) },
        );
        match known.as_slice() {
            [] => Err(unknown()),
            [model] => match self.records.update(model.clone(), remove).await.map_err(CommandError::failed)? {
                true => Ok(Report::text(format!("Forgot the {what} of {model}."), json!({"model": model}))),
                false => Err(unknown()),
            },
            _ => Err(CommandError::Usage(format!("`{model}` could be {}", known.join(" or ")))),
        }
    }
}

fn outcome(verdict: Verdict) -> &'static str {
    match verdict.protocol() {
        Some(Protocol::Native) => "native",
        Some(Protocol::Text) => "text",
        None => "neither works",
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.reduce(|list, item| format!("{list}, {item}")).unwrap_or("-".into())
}
