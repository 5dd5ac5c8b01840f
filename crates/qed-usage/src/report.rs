//! `/usage`.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use qed_agent::{Arguments, Command, CommandError, CommandSpec, Host, Needs, Report, async_trait};
use qed_draw::{table, units};
use qed_llm::{QuotaWindow, now_ms};
use serde_json::{Value, json};

use crate::ledger::start_of;
use crate::quotas::Reading;
use crate::summary::{Summary, Total};
use crate::{Accounts, bar, fullness, window};

pub(crate) const SPEC: CommandSpec = CommandSpec {
    name: "usage",
    usage: "[session|day|week|month|all]",
    summary: "What was spent, by day and by model",
    needs: Needs::Reading,
};
/// The most days that a person is shown.
const TREND_DAYS: usize = 31;

#[async_trait]
impl Command for Accounts {
    fn specs(&self) -> &'static [CommandSpec] {
        &[SPEC]
    }

    async fn run(&self, _: &str, host: &dyn Host, arguments: &Arguments) -> Result<Report, CommandError> {
        let conversation = host.conversation();
        let context_tokens = conversation.context_tokens();
        let period = match arguments.text().to_lowercase() {
            named if !named.is_empty() => named,
            _ if context_tokens > 0 => "session".into(),
            _ => "day".into(),
        };
        let days_ago = |days: i64| Timestamp::now() - SignedDuration::from_hours(24 * days);
        let (title, since) = match period.as_str() {
            "session" => ("this session", start_of(&conversation.session())),
            "day" => ("the last 24 hours", days_ago(1)),
            "week" => ("the last 7 days", days_ago(7)),
            "month" => ("the last 30 days", days_ago(30)),
            "all" => ("all time", Timestamp::UNIX_EPOCH),
            _ => return Err(CommandError::Arguments),
        };
        let session_id = (period == "session").then(|| conversation.session().id().to_owned());
        let (ledger, wanted) = (self.ledger.clone(), session_id.clone());
        let read = move || ledger.summary(since, wanted.as_deref(), &TimeZone::system());
        let summary = tokio::task::spawn_blocking(read)
            .await
            .map_err(CommandError::failed)?
            .map_err(|error| CommandError::failed(format!("cannot read {}: {error}", self.ledger.dir().display())))?;
        let readings = match self.quotas.current() {
            Ok(readings) => readings,
            Err(error) => {
                conversation.events.warn(error.to_string()).await;
                Default::default()
            }
        };
        let quotas = Vec::from_iter(readings.iter().flat_map(|(provider, reading)| {
            reading.windows.iter().map(move |window| Quota { provider, reading, window })
        }));
        let window = window(host).await;

        let context = (context_tokens > 0).then(|| fullness(context_tokens, window));
        let parts = [totals(title, &summary, context), trend(&summary), models(&summary), quota_table(&quotas)];
        let text = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n");

        let mut data = summary.total.record(json!({"period": period, "session_id": session_id}));
        let models =
            summary.by_model().map(|(provider, id, total)| total.record(json!({"provider": provider, "model": id})));
        data["context_tokens"] = context_tokens.into();
        data["context_left"] = window.map(|window| window.saturating_sub(context_tokens)).into();
        data["days"] = summary.days.iter().map(|(day, total)| total.record(json!({"date": day}))).collect();
        data["models"] = models.collect();
        data["quotas"] = quotas.iter().map(Quota::record).collect();
        data["unreadable_lines"] = summary.unreadable_lines.into();
        Ok(Report::text(text.trim_end(), data))
    }
}

fn totals(title: &str, Summary { total, unreadable_lines, .. }: &Summary, context: Option<String>) -> String {
    let kinds = [
        (total.exact_requests, "exact"),
        (total.estimated_requests, "estimated"),
        (total.contract_requests, "on a plan"),
        (total.local_requests, "local"),
        (total.unpriced_requests, "unpriced"),
    ];
    let kinds = kinds.iter().filter(|(count, _)| *count > 0).map(|(count, kind)| format!("{count} {kind}"));
    let requests = match total.requests {
        0 => "0".to_owned(),
        count => format!("{count} ({})", Vec::from_iter(kinds).join(", ")),
    };
    let [input, output, read, written] =
        [total.input_tokens, total.output_tokens, total.cache_read_tokens, total.cache_write_tokens].map(units::tokens);
    let facts = [
        ("period", Some(title.to_owned())),
        ("spend", Some(total.spend().to_string())),
        ("requests", Some(requests)),
        ("tokens", Some(format!("{input} in, {output} out, {read} from cache, {written} to cache"))),
        ("context", context),
        ("left out", (*unreadable_lines > 0).then(|| units::counted(*unreadable_lines as usize, "unreadable line"))),
    ];
    table(&[], &Vec::from_iter(facts.into_iter().filter_map(|(label, fact)| Some(vec![label.into(), fact?]))), None)
}

fn trend(summary: &Summary) -> String {
    let days = summary.days.iter().skip(summary.days.len().saturating_sub(TREND_DAYS));
    chart("day", days.map(|(day, total)| (day.to_string(), total)).collect())
}

fn models(summary: &Summary) -> String {
    let mut rows = Vec::from_iter(summary.by_model().map(|(provider, id, total)| (format!("{provider}/{id}"), total)));
    rows.sort_by(|(_, one), (_, other)| other.cost.total_cmp(&one.cost).then(other.tokens().cmp(&one.tokens())));
    chart("model", rows)
}

/// The bars show dollars, or tokens where there are no dollars to show.
fn chart(label: &str, rows: Vec<(String, &Total)>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let by_cost = rows.iter().any(|(_, total)| total.cost > 0.0);
    let weight = |total: &Total| if by_cost { total.cost } else { total.tokens() as f64 };
    let heaviest = rows.iter().map(|(_, total)| weight(total)).fold(0.0, f64::max);
    let rows = rows.into_iter().map(|(name, total)| {
        let (requests, tokens) = (total.requests.to_string(), units::tokens(total.tokens()));
        vec![name, requests, tokens, bar(weight(total), heaviest), total.spend().to_string()]
    });
    table(&[label, "requests", "tokens", "", "spend"], &Vec::from_iter(rows), None)
}

struct Quota<'a> {
    provider: &'a str,
    reading: &'a Reading,
    window: &'a QuotaWindow,
}

impl Quota<'_> {
    fn record(&self) -> Value {
        let time = |millis: u64| Timestamp::from_millisecond(millis.try_into().ok()?).ok();
        json!({
            "provider": self.provider, "window": self.window.name, "used_percent": self.window.used_percent,
            "resets_at": self.window.resets_at.and_then(time), "as_of": time(self.reading.time),
        })
    }
}

fn quota_table(quotas: &[Quota<'_>]) -> String {
    if quotas.is_empty() {
        return String::new();
    }
    let from_now = |millis: u64| units::whole_seconds(Duration::from_millis(millis.abs_diff(now_ms())));
    let rows = quotas.iter().map(|Quota { provider, reading, window }| {
        vec![
            format!("{provider} {}", window.name),
            format!("{:.0}%", window.used_percent),
            bar(window.used_percent, 100.0),
            window.resets_at.map(|reset| format!("in {}", from_now(reset))).unwrap_or_default(),
            format!("{} ago", from_now(reading.time)),
        ]
    });
    table(&["quota", "used", "", "resets", "as of"], &Vec::from_iter(rows), None)
}
