//! URLs and stored web pages.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use qed_agent::{CallContext, ToolOutput};
use qed_llm::{JsonObject, Part};
use qed_secrets::{PAGE_MARK, fenced, is_untrusted};

const FETCH: &str = "web_fetch";

pub(crate) fn is_url(path: &str) -> bool {
    path.trim().split_once("://").is_some_and(|(scheme, _)| matches!(&*scheme.to_lowercase(), "http" | "https"))
}

/// Calls `web_fetch` as the model would, so only an agent that has that tool reaches the web, under the same policy.
pub(crate) async fn fetch(mut arguments: JsonObject, max_bytes: usize, call: &CallContext<'_>) -> ToolOutput {
    let Some(relay) = call.relay else { return ToolOutput::error(format!("To read a URL in a script, use {FETCH}.")) };
    let offers = relay.toolbox(|_| false).await.offers;
    let Some(offer) = offers.into_iter().find(|offer| offer.tool.name() == FETCH) else {
        return ToolOutput::error(format!("Cannot read a URL: the web is off until the user adds --tools +{FETCH}."));
    };
    let url = arguments.shift_remove("path").unwrap_or_default();
    // Characters take up to four bytes.
    arguments.extend([("url".to_owned(), url), ("maxCharacters".to_owned(), (max_bytes / 4).into())]);
    relay.call(offer.tool, arguments, call.cancel).await.output
}

/// A page from the web is no more to be trusted for having been `stored`.
pub(crate) fn fence_if_page(stored: &Path, mut output: ToolOutput) -> ToolOutput {
    let mut start = [0; PAGE_MARK.len()];
    if File::open(stored).and_then(|mut file| file.read_exact(&mut start)).is_ok() && is_untrusted(&start) {
        output.content = vec![Part::text(fenced(&Part::join(&output.content)))];
    }
    output
}
