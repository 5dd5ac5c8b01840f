//! Responses as Azure and the Codex backend serve it.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::responses::{self, Responses};
use super::stream::{Issued, Stream};
use super::{Format, list};
use crate::reply::Refusal;
use crate::rules::{Verdict, require};
use crate::{Message, Reply, Request};

/// What both do as OpenAI does.
macro_rules! like_responses {
    () => {
        fn messages(&self, body: &Value) -> Vec<Message> {
            Responses.messages(body)
        }

        fn render(&self, stream: &mut Stream) {
            Responses.render(stream);
        }

        fn render_failure(&self, stream: &mut Stream, message: &str) {
            Responses.render_failure(stream, message);
        }
    };
}

pub(super) struct Azure;

impl Format for Azure {
    like_responses!();

    fn base_path(&self) -> &'static str {
        "/openai/v1"
    }

    fn serves(&self, route: &str) -> bool {
        route.ends_with("/openai/v1/responses")
    }

    fn fields(&self) -> &'static str {
        responses::FIELDS
    }

    fn key<'a>(&self, request: &'a Request) -> Option<&'a str> {
        request.header("api-key").or_else(|| request.bearer())
    }

    fn check(&self, request: &Request, issued: &Issued) -> Verdict {
        let version = request.query("api-version").unwrap_or("v1".into());
        require!(matches!(&*version, "v1" | "preview"), "API version `{version}` is not supported");
        Responses.check(request, issued)
    }

    fn refuse(&self, refusal: &Refusal) -> Reply {
        let (status, message) = match refusal {
            Refusal::BadKey => (401, "Access denied due to invalid subscription key or wrong API endpoint.".into()),
            Refusal::RateLimit(seconds) => {
                (429, format!("Requests have exceeded the token rate limit. Please retry after {seconds} seconds."))
            }
            _ => return Responses.refuse(refusal),
        };
        refusal.with_retry_after(status, json!({"error": {"code": status.to_string(), "message": message}}))
    }
}

pub(super) struct Codex;

const ACCOUNT: &str = "account-1";

impl Format for Codex {
    like_responses!();

    fn base_path(&self) -> &'static str {
        "/backend-api"
    }

    fn serves(&self, route: &str) -> bool {
        route.ends_with("/backend-api/codex/responses")
    }

    /// The backend calls any other an unsupported parameter.
    fn fields(&self) -> &'static str {
        "client_metadata include input instructions model parallel_tool_calls prompt_cache_key reasoning \
        service_tier store stream text tool_choice tools"
    }

    fn sample_key(&self) -> String {
        let claims = json!({"https://api.openai.com/auth": {"chatgpt_account_id": ACCOUNT}});
        format!("e30.{}.c2lnbmVk", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
    }

    fn tool_names<'a>(&self, body: &'a Value) -> Vec<&'a str> {
        Responses.tool_names(body)
    }

    /// On a socket, earlier replies are as the server wrote them, so the order of an item's keys cannot count.
    fn cached_prefix(&self, body: &Value) -> Vec<String> {
        let mut body = body.clone();
        body["input"].sort_all_objects();
        Responses.cached_prefix(&body)
    }

    fn check(&self, request: &Request, issued: &Issued) -> Verdict {
        require!(request.body["store"] == false, "Store must be set to false");
        let system = list(&request.body["input"]).iter().any(|item| item["role"] == "system");
        require!(!system, "System messages are not allowed");
        require!(request.header("originator").is_some(), "no originator");
        let account = request.header("chatgpt-account-id");
        require!(request.bearer() != Some(&self.sample_key()) || account == Some(ACCOUNT), "not the token's account");
        Responses.check(request, issued)
    }

    fn refuse(&self, refusal: &Refusal) -> Reply {
        let (status, body) = match refusal {
            Refusal::BadKey => (401, json!({"detail": "Could not parse your authentication token."})),
            Refusal::SpentCredit => {
                (429, json!({"error": {"type": "usage_limit_reached", "message": "The usage limit has been reached"}}))
            }
            _ => return Responses.refuse(refusal),
        };
        Reply::json(body).status(status)
    }
}
