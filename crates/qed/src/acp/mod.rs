//! The Agent Client Protocol, on the standard streams. Each of an editor's sessions has a host of its own.

mod calls;
mod content;
mod panel;
mod peer;
mod questions;
mod sessions;
mod thread;
mod transcript;
mod turn;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use qed_agent::{CancellationToken, CommandError};
use qed_config::Dirs;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use self::content::Block;
use self::peer::{Call, Code, Fault, Peer, params};
use self::sessions::Start;
use self::thread::Thread;
use crate::cli::Flags;
use crate::rpc::stdio::{self, BadLine, Lines, Output};
use crate::signals;

const PROTOCOL_VERSION: u16 = 1;
/// With this many requests and sessions in hand, no more input is read.
const MAX_IN_HAND: usize = 1024;
/// An editor that falls this many messages behind slows the runs, and costs no memory.
const BACKLOG: usize = 64;
/// How long an editor that has hung up is given to read the rest.
const GRACE: Duration = Duration::from_secs(3);

struct Agent<'a> {
    flags: &'a Flags,
    dirs: Dirs,
    cwd: PathBuf,
    peer: &'a Peer,
    quit: CancellationToken,
    has_forms: Cell<bool>,
    threads: RefCell<HashMap<String, Rc<Thread<'a>>>>,
}

/// Returns the exit code.
pub async fn serve(flags: &Flags, dirs: Dirs, cwd: PathBuf) -> Result<u8, CommandError> {
    let signalled = signals::cancellation().map_err(CommandError::failed)?;
    let (quit, (output, outgoing)) = (signalled.child_token(), mpsc::channel(BACKLOG));
    let serving = async {
        let (peer, has_forms, threads) = (&Peer::new(output), Cell::default(), RefCell::default());
        Agent { flags, dirs, cwd, peer, quit: quit.clone(), has_forms, threads }.listen().await;
    };
    let writing = async {
        let _quit = quit.drop_guard_ref();
        tokio::select! {
            written = write(outgoing) => written,
            () = quit.cancelled().then(|()| tokio::time::sleep(GRACE)) => Ok(()),
        }
    };
    stdio::exit_code(tokio::join!(serving, writing).1, &signalled)
}

async fn write(mut outgoing: mpsc::Receiver<Value>) -> io::Result<()> {
    let (output, mut messages) = (Output::open(), Vec::new());
    while outgoing.recv_many(&mut messages, BACKLOG).await > 0 {
        let mut bytes = Vec::new();
        for message in messages.drain(..) {
            serde_json::to_writer(&mut bytes, &message)?;
            bytes.push(b'\n');
        }
        output.write(&bytes).await?;
    }
    Ok(())
}

impl<'a> Agent<'a> {
    /// Until the input has ended and every session has wound up. Lines are begun in the order in which they come.
    async fn listen(&self) {
        let (mut lines, mut in_hand) = (Lines::open(), FuturesUnordered::new());
        loop {
            tokio::select! {
                biased;
                Some(()) = in_hand.next() => {}
                () = self.quit.cancelled() => break,
                line = lines.next(), if in_hand.len() < MAX_IN_HAND => match line {
                    Some(line) => in_hand.push(self.receive(line)),
                    None => self.quit.cancel(),
                },
            }
        }
        while in_hand.next().await.is_some() {}
    }

    async fn receive(&self, message: Result<Value, BadLine>) {
        let Some(Call { id, method, params }) = self.peer.receive(message).await else { return };
        match (id, method.as_str()) {
            (Some(id), "session/new") => self.hold(id, params, Start::New).await,
            (Some(id), "session/load") => self.hold(id, params, Start::Load).await,
            (Some(id), "session/resume") => self.hold(id, params, Start::Resume).await,
            (Some(id), _) => self.peer.reply(id.clone(), self.answer(id, &method, params).await).await,
            (None, "session/cancel") => self.thread(&params).iter().for_each(|thread| thread.cancel(|_| true)),
            (None, "$/cancel_request") => {
                self.threads.borrow().values().for_each(|thread| thread.cancel(|id| *id == params["requestId"]));
            }
            (None, _) => {}
        }
    }

    async fn answer(&self, id: Value, method: &str, given: Value) -> Result<Value, Fault> {
        #[derive(Deserialize)]
        struct Prompt {
            prompt: Vec<Block>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Setting {
            config_id: String,
            value: String,
        }
        let thread = self.thread(&given);
        match method {
            "initialize" => Ok(self.initialize(&given["clientCapabilities"])),
            "authenticate" => Err(Code::Params.because("qed signs in from a terminal: run `qed /login`")),
            "session/list" => self.list(given).await,
            "session/prompt" => thread?.prompt(id, params::<Prompt>(given)?.prompt).await,
            "session/set_config_option" => {
                let Setting { config_id, value } = params(given)?;
                thread?.set_option(&config_id, value).await
            }
            "session/close" => {
                thread?.close().await;
                Ok(json!({}))
            }
            _ => Err(Code::Method.because(format!("there is no method `{method}`"))),
        }
    }

    fn initialize(&self, editor: &Value) -> Value {
        self.has_forms.set(editor["elicitation"]["form"].is_object());
        let sign_in = json!({"type": "terminal", "id": "login", "name": "Sign in to a provider", "args": ["/login"]});
        json!({
            "protocolVersion": PROTOCOL_VERSION,
            "agentInfo": {"name": "qed", "version": env!("CARGO_PKG_VERSION")},
            "agentCapabilities": {
                "loadSession": true,
                "promptCapabilities": {"image": true, "embeddedContext": true},
                "mcpCapabilities": {"http": true},
                "sessionCapabilities": {"list": {}, "resume": {}, "close": {}},
            },
            "authMethods": Vec::from_iter((editor["auth"]["terminal"] == true).then_some(sign_in)),
        })
    }

    fn thread(&self, params: &Value) -> Result<Rc<Thread<'a>>, Fault> {
        let id = params["sessionId"].as_str().ok_or_else(|| Code::Params.because("missing field `sessionId`"))?;
        self.threads
            .borrow()
            .get(id)
            .cloned()
            .ok_or_else(|| Code::NotFound.because(format!("no session `{id}` is open")))
    }
}
