//! Stands in for a format that is not written yet.

use serde_json::{Value, json};

use super::{Format, Issued, Stream};
use crate::reply::Refusal;
use crate::rules::Verdict;
use crate::{Message, Reply, Request};

pub(crate) struct Vacant;

impl Format for Vacant {
    fn serves(&self, _: &str) -> bool {
        false
    }

    fn fields(&self) -> &'static str {
        ""
    }

    fn messages(&self, _: &Value) -> Vec<Message> {
        Vec::new()
    }

    fn check(&self, _: &Request, _: &Issued) -> Verdict {
        Ok(())
    }

    fn render(&self, _: &mut Stream) {}

    fn render_failure(&self, _: &mut Stream, _: &str) {}

    fn refuse(&self, _: &Refusal) -> Reply {
        Reply::json(json!({})).status(404)
    }
}
