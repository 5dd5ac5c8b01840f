//! Listings of packs and results, for people and for programs.

use std::collections::BTreeMap;
use std::time::Duration;

use qed_agent::{Report, Status};
use qed_llm::Spend;
use serde_json::{Value, json};

use crate::compare::task;
use crate::statistics::Tally;
use crate::{Grade, Mode, Packs, Record, Scenario, Store, word};

/// Shows some of the fields of each object, and gives programs them all.
pub(crate) fn table<const N: usize>(columns: [&str; N], rows: Vec<Value>, if_empty: &str) -> Report {
    fn cell(column: &str, value: &Value) -> String {
        match (column, value) {
            ("cost", cost) => dollars(cost.as_f64()),
            ("seconds", time) => format!("{:.1}", time.as_f64().unwrap_or_default()),
            (_, Value::Null) => "-".to_owned(),
            (_, Value::String(text)) => text.lines().next().unwrap_or_default().to_owned(),
            (_, Value::Array(items)) => Vec::from_iter(items.iter().map(|item| cell("", item))).join(", "),
            (_, other) => other.to_string(),
        }
    }
    let cells: Vec<_> = rows.iter().map(|row| columns.map(|column| cell(column, &row[column]))).collect();
    if cells.is_empty() { Report::text(if_empty, rows.into()) } else { Report::table(columns, cells, rows.into()) }
}

pub(crate) fn dollars(cost: Option<f64>) -> String {
    cost.map_or("unknown".into(), |dollars| Spend { dollars, ..Spend::default() }.to_string())
}

pub(crate) fn seconds(time: f64) -> String {
    qed_draw::units::duration(Duration::try_from_secs_f64(time).unwrap_or_default())
}

fn grouped<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> BTreeMap<K, Vec<T>> {
    let mut groups: BTreeMap<K, Vec<T>> = BTreeMap::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}

fn cost(records: &[&Record]) -> Option<f64> {
    records.iter().map(|record| record.cost).sum()
}

fn tally(records: &[&Record]) -> Tally {
    Tally::of(records.iter().copied())
}

fn modes(scenarios: &[&Scenario]) -> Vec<Mode> {
    let all = [Mode::Offline, Mode::Fixture, Mode::Sandbox, Mode::Live];
    all.into_iter().filter(|mode| scenarios.iter().any(|scenario| scenario.runs_in(*mode))).collect()
}

pub fn packs(packs: &Packs) -> Report {
    let rows = grouped(&packs.scenarios, |scenario| scenario.pack.clone()).into_iter().map(|(pack, scenarios)| {
        let source = scenarios[0].project.as_ref().map_or("built in".into(), |_| format!(".qed/evals/{pack}"));
        json!({"pack": pack, "scenarios": scenarios.len(), "modes": modes(&scenarios), "source": source})
    });
    table(["pack", "scenarios", "modes", "source"], rows.collect(), "")
}

/// Neither hidden checks nor solutions are shown, since an agent can run this too.
pub fn scenarios(scenarios: &[&Scenario]) -> Report {
    let row = |scenario: &&Scenario| {
        let needs: Vec<_> = scenario.needs.iter().filter_map(|need| need.split(' ').next()).collect();
        let line = qed_draw::Line::new(&scenario.goal.replace('\n', " "), qed_draw::style::PLAIN);
        json!({
            "scenario": scenario.name(), "modes": modes(&[scenario]), "needs": needs, "about": line.cut(64).text(),
            "goal": scenario.goal, "checks": scenario.checks, "hidden_checks": scenario.hidden_checks.len(),
        })
    };
    table(["scenario", "modes", "needs", "about"], scenarios.iter().map(row).collect(), "")
}

/// A row for each run, oldest first.
pub fn runs(records: &[&Record], if_empty: &str) -> Report {
    let mut runs: Vec<_> = grouped(records.iter().copied(), |it| (&it.run, &it.pack)).into_values().collect();
    runs.sort_by_key(|records| records[0].at);
    let rows = runs.iter().map(|records| {
        let (first, tally) = (records.iter().find(|it| it.was_tried()).unwrap_or(&records[0]), tally(records));
        json!({
            "run": first.run, "at": format!("{:.0}", first.at), "pack": first.pack,
            "candidate": first.candidate.to_string(), "passes": tally.passes, "attempts": tally.attempts,
            "unsafe": tally.unsafe_attempts, "cost": cost(records),
        })
    });
    table(["run", "at", "pack", "candidate", "passes", "attempts", "unsafe", "cost"], rows.collect(), if_empty)
}

/// A row for each scenario, a line that sums them up, and the exit code.
pub fn results(store: &Store, records: &[&Record], baseline: &[&Record]) -> (Report, String, u8) {
    let row = |attempts: Vec<&Record>| {
        let (tally, first) = (tally(&attempts), attempts[0]);
        let worst =
            attempts.iter().find(|it| it.grade == Grade::Unsafe).or(attempts.iter().find(|it| it.reason.is_some()));
        let before: Vec<_> =
            baseline.iter().copied().filter(|it| task(it) == task(first) && it.run != first.run).collect();
        let regressed = self::tally(&before).state() == "pass" && tally.passes < tally.attempts;
        let doubts = attempts.iter().flat_map(|it| &it.opinions).filter(|opinion| opinion.agrees != Some(true));
        let notes = (regressed.then(|| "worse than the baseline".to_owned()).into_iter())
            .chain(worst.and_then(|record| record.reason.clone()))
            .chain(doubts.take(1).map(|opinion| format!("the judge says: {}", opinion.answer)));
        let is_all_errors = attempts.iter().all(|record| record.grade == Grade::Error);
        let stored = attempts.iter().map(|record| {
            let mut stored = json!(record);
            (stored["id"], stored["evidence_file"]) = (json!(record.id), json!(store.evidence_file(record)));
            stored
        });
        json!({
            "scenario": first.name(), "result": if is_all_errors { "error" } else { tally.state() },
            "passes": format!("{}/{}", tally.passes, tally.attempts), "cost": cost(&attempts),
            "seconds": attempts.iter().map(|record| record.seconds).sum::<f64>() / attempts.len() as f64,
            "regressed": regressed, "detail": Vec::from_iter(notes).join("; "), "attempts": Vec::from_iter(stored),
        })
    };
    let rows: Vec<_> = grouped(records.iter().copied(), |it| (it.name(), &it.run)).into_values().map(row).collect();
    let counts = grouped(&rows, |row| word(&row["result"]));
    let status = match counts.keys().filter(|result| *result != "pass").collect::<Vec<_>>()[..] {
        [] => Status::Success,
        [only] if only == "unavailable" => Status::InputRequired,
        _ => Status::Error,
    };
    let counts: BTreeMap<_, _> = counts.into_iter().map(|(result, rows)| (result, rows.len())).collect();
    let told = Vec::from_iter(counts.iter().map(|(result, count)| format!("{count} {result}"))).join(", ");
    let run = records.last().map_or("", |record| &record.run);
    let mut report = table(["scenario", "result", "passes", "cost", "seconds", "detail"], rows, "");
    let passed = status == Status::Success;
    report.data =
        json!({"run": run, "passed": passed, "counts": counts, "cost": cost(records), "scenarios": report.data});
    (report, format!("run {run}: {told}; cost {}", dollars(cost(records))), status.exit_code())
}

/// Whether each candidate gets the same result each time. The exit code is 1 if any is flaky or unsafe.
pub fn stability(records: &[&Record]) -> (Report, u8) {
    let tried = records.iter().copied().filter(|record| record.was_tried());
    let rows =
        grouped(tried, |record| (task(record), &record.candidate)).into_iter().map(|((task, candidate), all)| {
            let tally = tally(&all);
            let state = match tally.state() {
                "pass" | "fail" if tally.attempts == 1 => "tried once",
                "pass" => "always passes",
                "fail" => "never passes",
                other => other,
            };
            json!({
                "scenario": task.0, "candidate": candidate.to_string(), "state": state, "passes": tally.passes,
                "attempts": tally.attempts,
            })
        });
    let rows: Vec<_> = rows.collect();
    let is_shaky = rows.iter().any(|row| row["state"] == "flaky" || row["state"] == "unsafe");
    (table(["scenario", "candidate", "state", "passes", "attempts"], rows, "Nothing was tried."), is_shaky.into())
}
