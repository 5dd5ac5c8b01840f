//! The parent's side of a script: starts the child, and answers its requests, one line of JSON each.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use qed_agent::{CallContext, CancellationToken, Person, Relay, Relayed, ToolOutput};
use qed_exec::pipe::{self, TwoWay};
use qed_exec::{Command, Process};
use qed_llm::{JsonObject, Part};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::catalog::{Catalog, Query, Topic, entry};
use crate::child::{ARGUMENT, MAX_CPU_SECONDS};
use crate::memory::{self, Changes};
use crate::output::{self, Output};
use crate::signature::{shorten, signature};

/// The child keeps further requests to itself, where they count against its memory.
const MAX_OPEN_REQUESTS: usize = 16;
const MAX_REQUESTS: usize = 10_000;
const MAX_LINE_BYTES: usize = output::MAX_BYTES;
const MAX_UNREAD_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 4000;
const TICK: Duration = Duration::from_millis(20);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Said {
    Text(String),
    Log(String),
    Image(String),
    /// The request is parsed later, so that a bad one is an error that the script can catch.
    Ask(u64, String),
    Completed(Changes),
    Failed(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    Call(String, JsonObject),
    Api(Vec<Topic>),
    SearchTools(Query),
    DescribeTool(String),
    DescribeNamespace(String),
}

/// Every call that the script made has ended when this returns.
pub(crate) async fn run(
    code: &str,
    timeout: Option<Duration>,
    relay: &Relay<'_>,
    call: &CallContext<'_>,
    output: &mut Output,
) -> Result<(), String> {
    let lost = |error: io::Error| format!("the script cannot run: {error}");
    let catalog = match code.contains("ALL_TOOLS") {
        true => call.cancel.run_until_cancelled(Catalog::whole(relay)).await.ok_or("cancelled")?,
        false => Catalog::now(relay).await,
    };
    let stored = memory::recall(&mut call.conversation.session()).map_err(|error| error.to_string())?;
    let tools: Vec<_> = catalog.offers().map(entry).collect();
    let opening = json!({ "code": code, "tools": tools, "stored": stored, "maxOpen": MAX_OPEN_REQUESTS });
    let mut unsent = VecDeque::from(format!("{opening}\n").into_bytes());

    let (process, stream) = spawn().map_err(lost)?;
    let (reader, mut writer) = pipe::halves(stream);
    let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
    let (cancel, mut open, mut requests) = (call.cancel.child_token(), FuturesUnordered::new(), 0);
    let mut deadline = std::pin::pin!(deadline(timeout, call.person));
    let ending = loop {
        let mut rest = (&mut reader).take((MAX_LINE_BYTES - line.len()) as u64);
        tokio::select! {
            () = cancel.cancelled() => break Err("cancelled".to_owned()),
            fault = &mut deadline => break Err(fault),
            // A child that takes nothing more has ended, and its last lines say how.
            written = writer.write(unsent.as_slices().0), if !unsent.is_empty() => {
                unsent.drain(..written.unwrap_or(unsent.len()));
            }
            Some((id, answer, remarks)) = open.next() => {
                Vec::into_iter(remarks).for_each(|remark| output.remark(remark));
                let reply = match answer {
                    Ok(value) => json!({ "id": id, "value": value }),
                    Err(error) => json!({ "id": id, "error": error }),
                };
                unsent.extend(format!("{reply}\n").as_bytes());
            }
            _ = rest.read_until(b'\n', &mut line) => {
                if !line.ends_with(b"\n") {
                    let is_too_long = line.len() == MAX_LINE_BYTES;
                    break Err(if is_too_long { output::too_much() } else { cause_of_death(&process).await });
                }
                let heard = match serde_json::from_slice(&std::mem::take(&mut line)) {
                    Ok(Said::Text(text)) => output.text(text),
                    Ok(Said::Log(text)) => output.log(text),
                    Ok(Said::Image(data)) => output.image(data),
                    Ok(Said::Ask(..)) if requests == MAX_REQUESTS => Err(format!("it made over {MAX_REQUESTS} calls")),
                    Ok(Said::Ask(..)) if open.len() == MAX_OPEN_REQUESTS || unsent.len() > MAX_UNREAD_BYTES => {
                        Err("it makes calls faster than it takes their results".to_owned())
                    }
                    // The script has had the error that ended the run, and is not to carry on by catching it.
                    Ok(Said::Ask(id, request)) => relay.proceed().map_err(|stop| stop.reason).map(|()| {
                        requests += 1;
                        open.push(answer(id, request, relay, &cancel));
                    }),
                    Ok(Said::Completed(changes)) => break Ok(changes),
                    Ok(Said::Failed(error)) => Err(error[..error.floor_char_boundary(MAX_ERROR_BYTES)].to_owned()),
                    Err(error) => Err(format!("what the script put out cannot be read: {error}")),
                };
                if let Err(fault) = heard {
                    break Err(fault);
                }
            }
        }
    };
    drop(process);
    cancel.cancel();
    if !open.is_empty() {
        output.remark(Part::text(format!("[Cancelled as the script ended: {} of its calls.]", open.len())));
    }
    while let Some((.., remarks)) = open.next().await {
        remarks.into_iter().for_each(|remark| output.remark(remark));
    }
    ending?.save(&mut call.conversation.session()).map_err(|error| error.to_string())
}

fn spawn() -> io::Result<(Process, TwoWay)> {
    let (ours, [input, output]) = pipe::two_way()?;
    let command = Command::new(qed_exec::helper::this_program()?).arg(ARGUMENT).env_clear().descriptor(0, input);
    Ok((command.descriptor(1, output).descriptor(2, qed_files::os::nowhere()?).spawn()?, ours))
}

async fn cause_of_death(process: &Process) -> String {
    match process.wait().await {
        Ok(status) if qed_exec::helper::is_out_of_time(status) => {
            format!("it computed for over {MAX_CPU_SECONDS} s")
        }
        Ok(status) => format!("the JavaScript engine stopped ({status})"),
        Err(error) => format!("the JavaScript engine is lost: {error}"),
    }
}

/// The clock stands still while a person is being asked.
async fn deadline(timeout: Option<Duration>, person: &Person) -> String {
    let Some(timeout) = timeout else { return std::future::pending().await };
    let mut left = timeout;
    while !left.is_zero() {
        let since = Instant::now();
        tokio::time::sleep(left.min(TICK)).await;
        if !person.is_being_asked() {
            left = left.saturating_sub(since.elapsed());
        }
    }
    format!("it took over {} ms (timeout_ms)", timeout.as_millis())
}

async fn answer(
    id: u64,
    request: String,
    relay: &Relay<'_>,
    cancel: &CancellationToken,
) -> (u64, Result<Value, String>, Vec<Part>) {
    let mut remarks = Vec::new();
    let answer = async {
        let cancelled = || "cancelled".to_owned();
        let request = serde_json::from_str(&request).map_err(|error| format!("bad arguments: {error}"))?;
        let Request::Call(name, arguments) = request else {
            return cancel.run_until_cancelled(look_up(request, relay)).await.ok_or_else(cancelled)?;
        };
        let catalog = cancel.run_until_cancelled(Catalog::with(relay, &name)).await.ok_or_else(cancelled)?;
        let tool = catalog.tool(&name)?.tool.clone();
        let Relayed { output, remarks: added, has_run } = relay.call(tool, arguments, cancel).await;
        remarks = added;
        if !has_run && !cancel.is_cancelled() {
            remarks.push(Part::text(format!("[{name}: {}]", shorten(&Part::join(&output.content), MAX_ERROR_BYTES))));
        }
        value_of(output)
    };
    (id, answer.await, remarks)
}

async fn look_up(request: Request, relay: &Relay<'_>) -> Result<Value, String> {
    Ok(match request {
        Request::Call(name, _) | Request::DescribeTool(name) => {
            json!(Catalog::with(relay, &name).await.tool(&name).ok().map(|offer| signature(&*offer.tool, usize::MAX)))
        }
        Request::DescribeNamespace(name) => json!(Catalog::with(relay, &name).await.describe_namespace(&name)),
        Request::SearchTools(query) => {
            Catalog::for_query(relay, &query).await.search(&query)?.into_iter().map(entry).collect()
        }
        Request::Api(topics) => {
            let mut answers = Vec::new();
            for topic in topics {
                answers.push(Catalog::explain(relay, topic).await?);
            }
            answers.join("\n\n").into()
        }
    })
}

fn value_of(ToolOutput { content, structured, is_error, .. }: ToolOutput) -> Result<Value, String> {
    let text = content.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n");
    match (structured, content.into_iter().find(|part| part.as_text().is_none())) {
        (Some(value), _) => Ok(value),
        _ if is_error => Err(text),
        (_, Some(Part::Image { data, mime_type })) => {
            Ok(json!({ "type": "image", "data": data, "mimeType": mime_type, "note": text }))
        }
        _ => Ok(text.into()),
    }
}
