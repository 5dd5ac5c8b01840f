//! Google's formats, after the types of the `@google/genai` SDK.

mod generate;
mod interactions;

use serde_json::{Value, json};

pub(super) use self::generate::Generate::{Gemini, Vertex};
pub(super) use self::interactions::Interactions;
use super::stream::Issued;
use crate::reply::Refusal;
use crate::rules::{Verdict, require};
use crate::{Reply, Request};

/// What Google takes as the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

/// Google refuses an unknown field at any depth.
fn check_fields(object: &Value, known: &str) -> Verdict {
    for field in object.as_object().into_iter().flat_map(|object| object.keys()) {
        require!(known.split_whitespace().any(|known| known == field), "unknown field `{field}`");
    }
    Ok(())
}

/// A signature is opaque bytes that stand for the reasoning, so it is not tied to the text of the summary.
fn check_signature(signature: &Value, request: &Request, issued: &Issued) -> Verdict {
    let valid = |signature| signature == UNSIGNED || issued.signed(request.model(), "", signature);
    require!(signature.as_str().is_none_or(valid), "a thought signature was not issued to this model");
    Ok(())
}

fn error(code: u16, message: &str, details: Value) -> Value {
    let status = match code {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        503 => "UNAVAILABLE",
        500.. => "INTERNAL",
        _ => "INVALID_ARGUMENT",
    };
    json!({"error": {"code": code, "message": message, "status": status, "details": details}})
}

/// The Gemini API's words. It names a wait in the body, not in a header.
fn refuse(refusal: &Refusal) -> Reply {
    let quota = "You exceeded your current quota, please check your plan and billing details.";
    let (code, message, details) = match refusal {
        Refusal::Other(status, message) => (*status, message.clone(), json!([])),
        Refusal::BadKey => (400, "API key not valid. Please pass a valid API key.".into(), json!([])),
        Refusal::SpentCredit => {
            (429, "Your prepayment credits are depleted. Please go to AI Studio to manage billing.".into(), json!([]))
        }
        Refusal::RateLimit(seconds) => {
            let violation = json!({"quotaId": "GenerateRequestsPerMinutePerProjectPerModel", "quotaValue": "10"});
            let details = json!([
                {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]},
                {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": format!("{seconds}s")},
            ]);
            (429, format!("{quota} Please retry in {seconds}.2s."), details)
        }
        Refusal::Overload => (503, "The model is overloaded. Please try again later.".into(), json!([])),
        Refusal::Overflow { tokens, window } => {
            let message =
                format!("The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).");
            (400, message, json!([]))
        }
    };
    Reply::json(error(code, &message, details)).status(code)
}
