//! What a wire format has to supply. The defaults are the habits that most formats share.

use serde_json::Value;

use super::stream::{Issued, Stream};
use super::{list, string};
use crate::reply::Refusal;
use crate::rules::{Verdict, check_name, require};
use crate::{Message, Reply, Request};

pub(crate) trait Format {
    /// What the base URL ends with.
    fn base_path(&self) -> &'static str {
        "/v1"
    }

    /// Whether a POST to this path, which has lost its query, asks a model.
    fn serves(&self, route: &str) -> bool;

    /// The top-level fields of a request, separated by spaces.
    fn fields(&self) -> &'static str;

    fn key<'a>(&self, request: &'a Request) -> Option<&'a str> {
        request.bearer()
    }

    /// A key that the client will accept.
    fn sample_key(&self) -> String {
        "test-key".into()
    }

    fn model<'a>(&self, request: &'a Request) -> &'a str {
        string(&request.body["model"])
    }

    fn streams(&self, request: &Request) -> bool {
        request.body["stream"] == true
    }

    /// The name of each tool on offer, empty where there is none.
    fn tool_names<'a>(&self, body: &'a Value) -> Vec<&'a str> {
        list(&body["tools"]).iter().map(|tool| string(&tool.get("function").unwrap_or(tool)["name"])).collect()
    }

    /// The whole conversation, system prompt first, with one `Tool` message for each result.
    fn messages(&self, body: &Value) -> Vec<Message>;

    /// The pieces that a prompt cache goes by, in order and without cache marks. The model is not among them.
    fn cached_prefix(&self, body: &Value) -> Vec<String> {
        let body = super::without(body, "cache_control");
        let head = ["tools", "instructions"].map(|field| &body[field]);
        head.into_iter().chain(list(&body["messages"])).chain(list(&body["input"])).map(Value::to_string).collect()
    }

    /// The format's own rules. Those of every format are in [`crate::rules`].
    fn check(&self, request: &Request, issued: &Issued) -> Verdict;

    fn check_call_id(&self, id: &str) -> Verdict {
        check_name("call id", id, 64)
    }

    /// Calls that are told apart by their position may go without ids.
    fn check_call_ids(&self, ids: &[&str]) -> Verdict {
        for (index, id) in ids.iter().enumerate() {
            self.check_call_id(id)?;
            require!(!ids[..index].contains(id), "call id `{id}` is used twice");
        }
        Ok(())
    }

    fn content_type(&self) -> &'static str {
        "text/event-stream"
    }

    /// Writes `stream.reply` as a stream that ends well.
    fn render(&self, stream: &mut Stream);

    /// Writes the event with which the vendor ends a stream when its own side breaks down.
    fn render_failure(&self, stream: &mut Stream, message: &str);

    /// The vendor's status, headers and words for this refusal, as a [`Reply::json`] or [`Reply::raw`].
    fn refuse(&self, refusal: &Refusal) -> Reply;
}
