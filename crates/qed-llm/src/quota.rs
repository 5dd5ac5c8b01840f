//! How much of a subscription's allowance is used, as providers report it beside a reply. It is not money.

use jiff::Timestamp;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QuotaWindow {
    /// Its length, such as `5h`, or else the provider's name for it.
    pub name: String,
    pub used_percent: f64,
    pub minutes: Option<u64>,
    /// Milliseconds since the Unix epoch.
    pub resets_at: Option<u64>,
}

const CODEX_WINDOWS: [&str; 2] = ["primary", "secondary"];
const CLAUDE_WINDOWS: [(&str, f64); 2] = [("5h", 300.0), ("7d", 10_080.0)];

impl QuotaWindow {
    /// A plan that lacks a window reports it as all zeros.
    fn new(name: &str, used_percent: f64, minutes: Option<f64>, reset_second: Option<f64>) -> Option<Self> {
        let minutes = minutes.map(|minutes| minutes as u64).filter(|&minutes| minutes > 0);
        let resets_at = reset_second.map(|second| (second * 1000.0) as u64).filter(|&time| time > 0);
        let name = match minutes {
            None if used_percent == 0.0 && resets_at.is_none() => return None,
            None => name.to_owned(),
            Some(minutes) if minutes % 1440 == 0 => format!("{}d", minutes / 1440),
            Some(minutes) if minutes % 60 == 0 => format!("{}h", minutes / 60),
            Some(minutes) => format!("{minutes}m"),
        };
        used_percent.is_finite().then(|| Self {
            name,
            used_percent: used_percent.clamp(0.0, 100.0),
            minutes,
            resets_at,
        })
    }

    /// Written like a query: `ent` is the entitlement, -1 if unlimited, and `rem` the percentage that remains.
    fn of_copilot(snapshot: &str) -> Option<Self> {
        let url = Url::parse(&format!("snapshot:?{snapshot}")).ok()?;
        let field = |name| url.query_pairs().find_map(|(key, value)| (key == name).then_some(value));
        field("ent")?.parse().ok().filter(|&entitlement: &f64| entitlement > 0.0)?;
        let reset = field("rst").and_then(|time| time.parse().ok()).map(|time: Timestamp| time.as_second() as f64);
        Self::new("premium requests", 100.0 - field("rem")?.parse::<f64>().ok()?, None, reset)
    }
}

pub(crate) fn in_headers(header: impl Fn(&str) -> Option<String>) -> Vec<QuotaWindow> {
    let number = |name: String| header(&name)?.trim().parse::<f64>().ok();
    let codex = CODEX_WINDOWS.into_iter().filter_map(|name| {
        let field = |field| number(format!("x-codex-{name}-{field}"));
        QuotaWindow::new(name, field("used-percent")?, field("window-minutes"), field("reset-at"))
    });
    let claude = CLAUDE_WINDOWS.into_iter().filter_map(|(name, minutes)| {
        let field = |field| number(format!("anthropic-ratelimit-unified-{name}-{field}"));
        QuotaWindow::new(name, field("utilization")? * 100.0, Some(minutes), field("reset"))
    });
    let copilot = header("x-quota-snapshot-premium_interactions").and_then(|text| QuotaWindow::of_copilot(&text));
    codex.chain(claude).chain(copilot).collect()
}

/// A socket has headers only once, so Codex sends a `codex.rate_limits` event, and repeats the headers in an error.
pub(crate) fn in_event(event: &Value) -> Vec<QuotaWindow> {
    let stated = CODEX_WINDOWS.into_iter().filter_map(|name| {
        let field = |field| event["rate_limits"][name][field].as_f64();
        QuotaWindow::new(name, field("used_percent")?, field("window_minutes"), field("reset_at"))
    });
    stated.chain(in_headers(|name| header_in_event(event, name))).collect()
}

pub(crate) fn header_in_event(event: &Value, name: &str) -> Option<String> {
    let (_, value) = event["headers"].as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_vendors_headers_are_read_and_empty_or_senseless_windows_are_not() {
        let read = |headers: Value| {
            let windows = in_event(&json!({"headers": headers})).into_iter();
            Vec::from_iter(windows.map(|window| (window.name, window.used_percent, window.resets_at)))
        };
        let codex = json!({
            "X-Codex-Primary-Used-Percent": "12.5", "x-codex-primary-window-minutes": 10080,
            "x-codex-primary-reset-at": "1800000000",
            "x-codex-secondary-used-percent": "0", "x-codex-secondary-window-minutes": "0",
        });
        assert_eq!(read(codex), [("7d".into(), 12.5, Some(1_800_000_000_000))]);
        let claude = json!({
            "anthropic-ratelimit-unified-5h-utilization": "1.04", "anthropic-ratelimit-unified-7d-utilization": "NaN",
        });
        assert_eq!(read(claude), [("5h".into(), 100.0, None)]);
        let copilot = |snapshot| read(json!({"x-quota-snapshot-premium_interactions": snapshot}));
        let limited = copilot("ent=300&rem=75.0&rst=2027-01-15T08%3A00%3A00Z");
        assert_eq!(limited, [("premium requests".into(), 25.0, Some(1_800_000_000_000))]);
        assert_eq!(copilot("ent=-1&rem=100"), []);
    }
}
