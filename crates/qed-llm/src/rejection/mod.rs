//! Reads what a server says when it will not answer, and decides what can be done about it.

mod wording;

use std::fmt::Display;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use self::wording::{BEFORE_WINDOW, LIFTS_SOON, LONG_PERIODS, MONTHLY, NO_ACCESS, OVERFLOW, PASSING, SPENT, THROTTLED};
use crate::{Credentials, Failure, FailureKind, Model, http, quota};

/// How much of an error's body is read.
pub(crate) const MAX_BODY: usize = 64 << 10;
const MAX_MESSAGE: usize = 1000;
/// Anything shorter is a stand-in such as `ollama`, and hiding it would only garble the message.
const MIN_SECRET: usize = 7;
/// A limit that lifts sooner than this is waited out like any other passing trouble.
const LONG_WAIT: Duration = Duration::from_secs(300);

/// A response whose status is not a success.
pub(crate) fn of_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Failure {
    let header = |name: &str| http::header(headers, name);
    let heading = format!("HTTP {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    let heading = heading.trim_end();
    if status.is_redirection()
        && let Some(target) = header("location").and_then(|location| http::parse_url(&location).ok())
    {
        let origin = target.origin().ascii_serialization();
        return Failure::fatal(format!("{heading}: a redirect to {origin} was not followed, to keep the key from it"));
    }
    let complaint = Complaint { status: Some(status.as_u16()), ..Complaint::read(body) };
    let message = match complaint.message.as_str() {
        "" => heading.to_owned(),
        reason => format!("{heading}: {reason}"),
    };
    Failure { kind: complaint.kind(header), message }
}

/// Whether [`of_response`] made this failure of a refusal of the caller's credentials.
pub(crate) fn is_unauthorized(failure: &Failure) -> bool {
    failure.message.starts_with("HTTP 401 ")
}

/// An error event in a response that began well.
pub(crate) fn in_stream(data: &str) -> Failure {
    let complaint = Complaint::read(data);
    Failure { kind: complaint.kind(|name| quota::header_in_event(&complaint.body, name)), message: complaint.message }
}

/// What the text outside any event says about a stream that ended unfinished.
pub(crate) fn of_stray_text(text: &str, among_events: bool) -> Option<Failure> {
    if serde_json::from_str::<Value>(text).is_ok_and(|body| !body["error"].is_null() || body["object"] == "error") {
        return Some(in_stream(text));
    }
    let unexpected = || format!("expected a stream of events, but got {}", Complaint::read(text).message);
    (!among_events && !text.trim().is_empty()).then(|| Failure::fatal(unexpected()))
}

/// Skipping an event that cannot be read could drop part of a file that the model is writing.
pub(crate) fn garbled(error: impl Display) -> Failure {
    Failure::transient(format!("an event of the reply is garbled: {error}"))
}

/// Makes a failure fit to show and store: one short line that names the provider and holds no secret.
pub(crate) fn present(failure: Failure, model: &Model, credentials: &Credentials) -> Failure {
    let issued = credentials.authority.as_ref().map(|authority| authority.secrets()).unwrap_or_default();
    let values = credentials.key.iter().chain(&issued).chain(credentials.headers.iter().map(|(_, value)| value));
    // The last word, so as to find a token without its `Bearer`.
    let secrets = values.filter_map(|value| value.split_whitespace().last()).filter(|word| word.len() >= MIN_SECRET);
    let text = secrets.fold(failure.message, |text, secret| text.replace(secret, "[hidden]"));
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    let shown = &line[..line.floor_char_boundary(MAX_MESSAGE)];
    let ellipsis = if shown.len() < line.len() { "…" } else { "" };
    Failure { message: format!("{}: {shown}{ellipsis}", model.provider), ..failure }
}

#[derive(Default)]
struct Complaint {
    message: String,
    status: Option<u16>,
    body: Value,
    /// The part of the body that describes the error.
    error: Value,
}

impl Complaint {
    fn read(text: &str) -> Self {
        let text = text.trim();
        // Google may answer a request for a stream with an event, whatever the status.
        let json = text
            .strip_prefix("event: error")
            .and_then(|event| event.split_once("data:"))
            .map_or(text, |(_, data)| data);
        let Ok(body) = serde_json::from_str::<Value>(json) else {
            return Self { message: web_page(text).unwrap_or_else(|| text.to_owned()), ..Self::default() };
        };
        let places = ["/error", "/0/error", "/response/error", "/choices/0/error", "/detail", "/message/detail"];
        let error = places.iter().find_map(|place| body.pointer(place).filter(|error| !error.is_null()));
        let error = error.unwrap_or(&body).clone();
        let reason = [&error["message"], &error["Message"], &error].into_iter().find_map(Value::as_str);
        let mut message = reason.filter(|text| !text.is_empty()).map_or_else(|| error.to_string(), str::to_owned);
        // OpenRouter's own message says only that the provider behind it failed.
        if let Some(inner) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {inner}");
        }
        let status = [&error["code"], &body["status"], &body["status_code"]].into_iter().find_map(|code| {
            code.as_u64().or_else(|| code.as_str()?.parse().ok()).filter(|code| (400..600).contains(code))
        });
        Self { message, status: status.map(|status| status as u16), body, error }
    }

    fn kind(&self, header: impl Fn(&str) -> Option<String>) -> FailureKind {
        let (error, now) = (&self.error, Timestamp::now());
        let text = format!("{} {} {} {}", self.message, error["type"], error["code"], error["status"]);
        let text = text.to_lowercase().replace('_', " ");
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let wait = (header("retry-after-ms").and_then(|text| Some(seconds(&text)? / 1000)))
            .or_else(|| retry_after(&header("retry-after")?, now))
            .or_else(|| self.details().find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?)));

        let mut spent = quota::in_headers(&header);
        spent.retain(|window| window.used_percent >= 100.0 && matches!(self.status, Some(402 | 429)));
        let last_window = spent.iter().filter_map(|window| window.resets_at).max();
        let after = |wait: Duration| now.checked_add(wait).ok();
        let named_reset = (error["resets_at"].as_i64().and_then(|second| Timestamp::from_second(second).ok()))
            .or_else(|| after(Duration::from_secs(error["resets_in_seconds"].as_u64()?)));
        let resets_at = (named_reset.or_else(|| after(wait.filter(|&wait| wait >= LONG_WAIT)?)))
            .or_else(|| Timestamp::from_millisecond(last_window?.try_into().ok()?).ok());
        let is_brief =
            named_reset.is_none() && !says(MONTHLY) && wait.map_or(says(LIFTS_SOON), |wait| wait < LONG_WAIT);
        let is_long = |id: &str| LONG_PERIODS.iter().any(|period| id.contains(period));

        let transient = FailureKind::Transient { wait };
        match self.status {
            Some(401) => FailureKind::Fatal,
            // A model that the plan does not include has a quota of nothing.
            _ if self.violations("quotaValue").any(|value| value == "0") || says(&["limit: 0"]) => FailureKind::Fatal,
            _ if self.violations("quotaId").any(is_long) => FailureKind::Quota { resets_at },
            _ if !is_brief && (says(SPENT) || !spent.is_empty()) => FailureKind::Quota { resets_at },
            Some(402 | 403) => FailureKind::Fatal,
            _ if says(LIFTS_SOON) => transient,
            _ if says(NO_ACCESS) => FailureKind::Fatal,
            status if status == Some(429) || says(THROTTLED) => transient,
            status if status == Some(413) || says(OVERFLOW) => {
                FailureKind::Overflow { window: error["n_ctx"].as_u64().or_else(|| named_window(&text)) }
            }
            Some(501 | 505 | 511) => FailureKind::Fatal,
            Some(408 | 409 | 425 | 500..) => transient,
            None if says(PASSING) => transient,
            _ => FailureKind::Fatal,
        }
    }

    /// Google's.
    fn details(&self) -> impl Iterator<Item = &Value> {
        self.error["details"].as_array().into_iter().flatten()
    }

    /// One field of each quota that Google says was exceeded.
    fn violations(&self, field: &'static str) -> impl Iterator<Item = &str> {
        let violations = self.details().filter_map(|detail| detail["violations"].as_array()).flatten();
        violations.filter_map(move |violation| violation[field].as_str())
    }
}

fn named_window(text: &str) -> Option<u64> {
    BEFORE_WINDOW.iter().find_map(|lead| {
        let digits = text.split_once(lead)?.1.chars().filter(|&c| c != ',').take_while(char::is_ascii_digit);
        digits.collect::<String>().parse().ok().filter(|&window| window > 0)
    })
}

/// Describes HTML by its title, since its markup would bury the reason.
fn web_page(body: &str) -> Option<String> {
    let lower = body.starts_with('<').then(|| body.to_ascii_lowercase())?;
    let title = ["<title", "<h1"].iter().find_map(|tag| body[lower.find(tag)?..].split(['>', '<']).nth(2));
    Some(title.map_or_else(|| "a web page".to_owned(), |title| format!("a web page titled \"{}\"", title.trim())))
}

fn retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    seconds(header).or_else(|| {
        let then = DateTimeParser::new().relaxed_weekday(true).parse_timestamp(header).ok()?;
        Some(now.duration_until(then).try_into().unwrap_or_default())
    })
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_providers_wording_is_understood() {
        let (later, fatal) = (FailureKind::Transient { wait: None }, FailureKind::Fatal);
        let overflow = |window| FailureKind::Overflow { window };
        let spent = |second: Option<i64>| FailureKind::Quota { resets_at: second.map(|at| Timestamp::constant(at, 0)) };
        let google = |id, value| {
            let details = json!([{"violations": [{"quotaId": id, "quotaValue": value}]}, {"retryDelay": "7.5s"}]);
            json!({"message": "You exceeded your current quota. Please retry in 7.5s.", "details": details})
        };
        for (status, error, kind) in [
            (400, json!({"message": "prompt is too long: 210000 tokens > 200000 maximum"}), overflow(Some(200_000))),
            (400, json!({"message": "This model's maximum context length is 8,192 tokens."}), overflow(Some(8192))),
            (
                400,
                json!({"message": "too big", "type": "exceed_context_size_error", "n_ctx": 512}),
                overflow(Some(512)),
            ),
            (400, json!({"message": "Too much", "code": "context_length_exceeded"}), overflow(None)),
            (500, json!("the request exceeds the available context size (2048 tokens)"), overflow(Some(2048))),
            (400, json!({"message": "Provider error", "metadata": {"raw": "prompt is too long"}}), overflow(None)),
            (413, json!({"message": "Request too large on tokens per minute (TPM)"}), later),
            (429, json!({"message": "Rate limit reached. Upgrade at https://example.com/billing"}), later),
            (429, json!({"message": "You exceeded your current quota. Please retry in 7s."}), later),
            (429, json!({"message": "No.", "code": "insufficient_quota"}), fatal),
            (400, json!({"message": "Your credit balance is too low"}), fatal),
            (400, json!({"message": "max_tokens: 9999 > 8192, the most for this model"}), fatal),
            (404, json!({"message": "no such model"}), fatal),
            (529, json!({"message": "Overloaded"}), later),
            (
                400,
                json!({"message": "The input token count (9) exceeds the maximum number of tokens allowed (8)."}),
                overflow(Some(8)),
            ),
            (429, json!({"type": "usage_limit_reached", "resets_at": 1_800_000_000}), spent(Some(1_800_000_000))),
            (429, json!({"code": "subscription_sharing_usage_limit_exceeded"}), spent(None)),
            (429, json!({"type": "usage_not_included"}), fatal),
            (429, json!({"message": "Limit on requests per day. Please try again in 8s."}), later),
            (
                429,
                google("RequestsPerMinute", "10"),
                FailureKind::Transient { wait: Some(Duration::from_millis(7500)) },
            ),
            (429, google("RequestsPerDay", "250"), spent(None)),
            (429, google("RequestsPerDay", "0"), fatal),
        ] {
            let body = json!({"error": error}).to_string();
            let failure = of_response(StatusCode::from_u16(status).unwrap(), &HeaderMap::new(), &body);
            assert_eq!(failure.kind, kind, "{body}");
        }
    }

    #[test]
    fn a_full_window_makes_a_rate_limit_a_spent_quota_unless_the_wait_is_short() {
        let kind = |wait: Option<&str>| {
            let headers = json!({
                "anthropic-ratelimit-unified-5h-utilization": "1.0", "anthropic-ratelimit-unified-5h-reset": "1800000000",
                "anthropic-ratelimit-unified-7d-utilization": "0.4", "anthropic-ratelimit-unified-7d-reset": "1900000000",
                "retry-after": wait,
            });
            in_stream(&json!({"status": 429, "error": {"type": "rate_limit_error"}, "headers": headers}).to_string())
                .kind
        };
        assert_eq!(kind(None), FailureKind::Quota { resets_at: Some(Timestamp::constant(1_800_000_000, 0)) });
        assert_eq!(kind(Some("2")), FailureKind::Transient { wait: Some(Duration::from_secs(2)) });
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_or_ignored() {
        let now = "2026-10-21T07:28:00Z".parse().unwrap();
        let wait = |header| retry_after(header, now).map(|wait| wait.as_millis());
        assert_eq!(wait(" 1.5"), Some(1500));
        assert_eq!(wait("Wed, 21 Oct 2026 07:28:30 GMT"), Some(30_000));
        assert_eq!(wait("Wed, 21 Oct 2015 07:28:00 GMT"), Some(0));
        assert_eq!(["soon", "-1", "NaN", "1e99", ""].map(wait), [None; 5]);
    }
}
