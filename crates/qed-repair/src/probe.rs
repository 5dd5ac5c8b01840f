//! Finds out whether a model can call a tool natively, or else in text.

use std::sync::Arc;

use qed_agent::Host;
use qed_llm::{Failure, FailureKind, Llm, Message, Part, Request, SystemMessage, Thinking, ToolSpec};
use serde_json::json;

use crate::coach::speaking;
use crate::health::{Protocol, Verdict};

/// One trial for each. Nothing is read: the call is only looked at.
pub const FILES: [&str; 2] = ["notes.txt", "src/main.rs"];
/// Room for a model that cannot be kept from reasoning first.
const MAX_TOKENS: u64 = 1024;

/// If it is cancelled, it winds up its request, which the ledger has to see, and the verdict means nothing.
pub async fn probe(host: &dyn Host, llm: &Llm) -> Result<Verdict, Failure> {
    let native = match passes(host, &speaking(llm, Protocol::Native)).await {
        Ok(native) if native as usize == FILES.len() => return Ok(Verdict { native, text: None }),
        Ok(native) => native,
        // A server may refuse tools outright. Any other lasting fault fails the text trials too.
        Err(failure) if failure.kind == FailureKind::Fatal => 0,
        Err(failure) => return Err(failure),
    };
    Ok(Verdict { native, text: Some(passes(host, &speaking(llm, Protocol::Text)).await?) })
}

async fn passes(host: &dyn Host, llm: &Llm) -> Result<u32, Failure> {
    let mut passed = 0;
    for file in FILES.into_iter().take_while(|_| !host.cancel().is_cancelled()) {
        passed += u32::from(trial(host, llm, file).await?);
    }
    Ok(passed)
}

async fn trial(host: &dyn Host, llm: &Llm, file: &str) -> Result<bool, Failure> {
    let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let system = SystemMessage {
        content: "You are a coding agent. Do what is asked with the tools you have.".into(),
        tools_added: vec![ToolSpec { name: "read".into(), description: "Read a file.".into(), parameters }],
        ..SystemMessage::default()
    };
    let prompt = Message::user(vec![Part::text(format!("Read the file {file}."))]);
    let mut reply = llm.reply(Request {
        messages: &[Message::System(system), prompt].map(Arc::new),
        thinking: Thinking::Off,
        session_id: host.conversation().session().id(),
        max_tokens: Some(MAX_TOKENS),
        cache: false,
    });
    host.cancel().run_until_cancelled(async { while reply.next().await.is_some() {} }).await;
    let (reply, failure) = reply.finish();
    let has_called =
        reply.calls().any(|call| call.name == "read" && call.arguments.values().any(|value| value == file));
    failure.map_or(Ok(has_called), Err)
}
