//! Providers agree on no codes for their refusals, so their wording decides. Phrases are in lower case, `_` as a space.

/// A limit that lifts by itself, whatever else the message says about quotas or tokens.
pub const LIFTS_SOON: &[&str] = &["per min", "perminute", "try again in", "retry in"];
/// An allowance that is renewed after hours or days.
pub const SPENT: &[&str] =
    &["usage limit", "usagelimit", "allowance", "per day", "per-day", "per month", "weekly limit"];
/// Google asks for a short wait even then.
pub const MONTHLY: &[&str] = &["your monthly", "per month"];
/// A long period, in the id of one of Google's quotas. Its advice to retry in some seconds is then wrong.
pub const LONG_PERIODS: &[&str] = &["PerDay", "Week", "Month", "Per30Days"];
pub const NO_ACCESS: &[&str] = &[
    "insufficient quota",
    "insufficient credit",
    "insufficient balance",
    "insufficient funds",
    "credit balance",
    "out of credit",
    "available credits",
    "credits are depleted",
    "exceeded your current quota",
    "billing hard limit",
    "billing not active",
    "billing details",
    "budget exceeded",
    "budget has been exceeded",
    "spending limit",
    "usage not included",
    "invalid api key",
    "incorrect api key",
    "authentication error",
];
pub const THROTTLED: &[&str] = &["rate limit", "too many requests", "throttl", "resource exhausted"];
pub const OVERFLOW: &[&str] = &[
    "context length",
    "context window",
    "context size",
    "context limit",
    "maximum model length",
    "maximum prompt length",
    "maximum allowed input length",
    "range of input length",
    "prompt is too long",
    "prompt too long",
    "prompt exceeds max length",
    "input is too long",
    "input token count",
    "input tokens exceed",
    "prompt token count",
    "model token limit",
    "reduce the length of the messages",
    "request too large",
    "too many input tokens",
    "too large for model with",
];
/// What stands just before the size of the window in an overflow's message.
pub const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is ",
    "maximum context length of ",
    "maximum model length of ",
    "maximum prompt length is ",
    "context length of only ",
    "context length is only ",
    "context length (",
    "context size (",
    "limit of ",
    "tokens allowed (",
    "tokens allowed ",
    "only supports up to ",
    "too large for model with ",
    " > ",
];
/// Marks an error that came without a status as the server's own passing trouble.
pub const PASSING: &[&str] = &[
    "overloaded",
    "server error",
    "internal error",
    "api error",
    "unavailable",
    "timeout",
    "timed out",
    "deadline exceeded",
    "upstream",
    "network error",
    "connection",
    "disconnected",
    "capacity",
    "try again",
];
